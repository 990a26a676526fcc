use nn::kernels::unit_length;
use rand::Rng;

use super::*;
use crate::encoders::features::ClipViews;
use crate::job::{Event, Events};
use crate::knowledge::parse_class_names;

const WIDTH: usize = 12;

/// A still that points along some axes, and along the last, which all training clips share.
fn still(axes: &[usize], seed: usize) -> ClipViews {
    still_of_width(WIDTH, axes, seed)
}

fn still_of_width(width: usize, axes: &[usize], seed: usize) -> ClipViews {
    let mut generator = base::random::stream(1, "clip", seed);
    let mut look = Vec::from_iter((0..width).map(|_| generator.random_range(-0.3..0.3)));
    axes.iter().for_each(|&axis| look[axis] += 1.0);
    ClipViews::of_frames(&unit_length(look, width), width)
}

fn fitted(
    labels: &[Vec<u32>],
    count: usize,
    look: impl Fn(usize) -> ClipViews + Sync,
) -> (Classifier, Vec<Option<Posterior>>) {
    let (look, names) = (|clip| Ok(look(clip)), NameVectors::default());
    fit(labels, count, look, names, &mut Events(&mut |_: &Event| {})).unwrap()
}

fn three_classes() -> (Classifier, Vec<Option<Posterior>>) {
    let labels = Vec::from_iter((0..90).map(|clip| vec![clip % 3]));
    fitted(&labels, 3, |clip| still(&[clip % 3, WIDTH - 1], clip))
}

fn classes(labels: &[&str]) -> Vec<Class> {
    let mut names =
        parse_class_names(labels.iter().map(|&label| (label.to_owned(), None)).collect()).unwrap();
    let class = |&label: &&str| Class {
        name: names.remove(&(label.to_owned(), None)).unwrap(),
        concepts: vec![],
        tied: vec![],
        is_described: false,
    };
    labels.iter().map(class).collect()
}

#[test]
fn it_learns_its_classes_doubts_a_foreign_clip_and_survives_saving() {
    let (classifier, posteriors) = three_classes();
    let is_right = |(clip, posterior): &(usize, &Posterior)| {
        posterior.topic() == Topic::Classes(vec![*clip as u32 % 3])
    };
    assert!(posteriors.iter().flatten().enumerate().filter(is_right).count() >= 85);
    let folder = tempfile::tempdir().unwrap();
    let catalogue = Catalogue { classes: classes(&["dog", "cat", "cow"]), classifier };
    catalogue.save(folder.path()).unwrap();
    let loaded = Classes::load(folder.path(), &[], 0, WIDTH).unwrap().classifier;
    for (axes, topic) in [([1, WIDTH - 1], Topic::Classes(vec![1])), ([5, 6], Topic::Unknown)] {
        let [own, again] =
            [&catalogue.classifier, &loaded].map(|own| own.posterior(&still(&axes, 1000)));
        assert_eq!((own.topic(), own.confidence(None)), (again.topic(), again.confidence(None)));
        assert_eq!((own.confidence(None) > 0.5, own.topic()), (topic != Topic::Unknown, topic));
    }
    assert!(Classes::load(folder.path(), &[], 0, WIDTH + 1).is_err());
}

#[test]
fn confidence_is_the_share_that_is_right() {
    // A quarter of the labels are of the other class, so three in four is all that can be known.
    let labels = Vec::from_iter((0..1200).map(|clip| vec![(clip + u32::from(clip % 8 < 2)) % 2]));
    // With so much noise, few clips are taken for twins.
    let look = |clip: usize| still_of_width(32, &[clip % 2, 31], clip);
    let classifier = fitted(&labels, 2, look).0;
    let confidence = |clip: usize| classifier.posterior(&look(clip)).confidence(None);
    let mean = (2000..2200).map(confidence).sum::<f32>() / 200.0;
    assert!((0.62..0.8).contains(&mean), "{mean}");
}

#[test]
fn change_is_used_where_only_that_tells_classes_apart() {
    let moving = |clip: usize| {
        let first = if clip.is_multiple_of(2) { [0, 1] } else { [1, 0] };
        let frames = first.map(|axis| still(&[axis, WIDTH - 1], clip).appearance().to_vec());
        ClipViews::of_frames(&frames.concat(), WIDTH)
    };
    let classifier = fitted(&Vec::from_iter((0..40).map(|clip| vec![clip % 2])), 2, moving).0;
    let likeliest = |clip| classifier.posterior(&moving(clip)).likeliest().next().unwrap().0;
    assert!((100..110).all(|clip| likeliest(clip) == clip as u32 % 2));
    assert!(three_classes().0.views.described().is_empty());
}

#[test]
fn a_clip_without_the_motion_that_was_learnt_is_classified_by_its_frames_also_after_saving() {
    // Appearance tells the first two classes from the third, and only motion the first from the second.
    let frames = |clip: usize| still(&[usize::from(clip % 3 == 2), WIDTH - 1], clip);
    let moving = |clip: usize| {
        frames(clip).with_motion(still(&[clip % 3 % 2], 500 + clip).appearance(), WIDTH)
    };
    let classifier = fitted(&Vec::from_iter((0..90).map(|clip| vec![clip % 3])), 3, moving).0;
    assert_eq!(classifier.views.described(), ["optical flow"]);
    let folder = tempfile::tempdir().unwrap();
    Catalogue { classes: classes(&["dog", "cat", "cow"]), classifier }.save(folder.path()).unwrap();
    let loaded = Classes::load(folder.path(), &[], 0, WIDTH).unwrap().classifier;
    let is_right = |&clip: &usize| {
        loaded.posterior(&moving(clip)).topic() == Topic::Classes(vec![clip as u32 % 3])
    };
    assert!((99..129).filter(is_right).count() >= 27);
    let of_frames = loaded.without_streams.as_ref().unwrap().posterior(&frames(101));
    assert_eq!(of_frames.topic(), Topic::Classes(vec![2]));
    assert_eq!(loaded.posterior(&frames(101)).confidence(None), of_frames.confidence(None));
}

#[test]
fn clips_like_those_without_a_class_are_open() {
    let labels =
        Vec::from_iter((0..60).map(|clip| Vec::from_iter(Some(clip % 3).filter(|&own| own < 2))));
    let (classifier, posteriors) = fitted(&labels, 2, |clip| still(&[clip % 3], clip));
    assert_eq!(classifier.posterior(&still(&[2], 1000)).topic(), Topic::Open);
    assert!(
        posteriors
            .iter()
            .zip(&labels)
            .all(|(posterior, own)| posterior.is_none() == own.is_empty())
    );
}

#[test]
fn two_classes_fit_only_if_they_are_close_and_likely() {
    let topic = |probabilities: [f32; 4]| Posterior::new(&probabilities, 4, 1.0).topic();
    assert_eq!(topic([0.1, 0.42, 0.45, 0.03]), Topic::Either(2, 1));
    assert_eq!(topic([0.1, 0.3, 0.57, 0.03]), Topic::Classes(vec![2]));
    assert_eq!(topic([0.24, 0.26, 0.28, 0.22]), Topic::Classes(vec![2]));
}

#[test]
fn a_class_that_the_corpus_calls_otherwise_gets_those_sentences() {
    let texts = ["a dog runs", "a cow eats", "a kitten sleeps", "a dog chases a cow", "rain falls"];
    let sentences = Vec::from_iter(texts.iter().flat_map(|&text| vec![text.to_owned(); 4]));
    let like =
        |class| Vec::from_iter((0..20).map(|number| if number / 4 == class { 0.2 } else { 0.0 }));
    let mut all = classes(&["dog", "cow", "feline"]);
    let cosines =
        ClassCosines { of_clips: [0, 1, 2].map(like).into(), of_names: vec![vec![0.0; 20]; 3] };
    tie(&mut all, &sentences, &cosines);
    let tied = Vec::from_iter(all.iter().map(|class| class.tied.clone()));
    assert_eq!(tied, [vec![], vec![], vec![8, 9, 10, 11]]);

    let (mut unseen, none) = (classes(&["dog", "cow", "feline"]), vec![0.0; 20]);
    let cosines = ClassCosines {
        of_clips: vec![like(0), like(1), none.clone()],
        of_names: vec![none.clone(), none, like(2)],
    };
    tie(&mut unseen, &sentences, &cosines);
    assert_eq!(unseen[2].tied, [8, 9, 10, 11], "its name alone ties them too");

    let classes = Classes::new(all, three_classes().0, &sentences);
    let retrieved = |topic| {
        let retrieved = classes.retrieve(&topic, |_| 0.0, 100).into_iter();
        std::collections::BTreeSet::from_iter(retrieved.map(|member| texts[member.0 as usize / 4]))
    };
    assert_eq!(retrieved(Topic::Classes(vec![0])), ["a dog runs"].into());
    assert_eq!(retrieved(Topic::Classes(vec![2])), ["a kitten sleeps"].into());
    assert_eq!(retrieved(Topic::Unknown), ["rain falls"].into());
    assert_eq!(classes.matches("a kitten sleeps").only(), Some(2));
}

#[test]
fn a_thing_that_other_text_names_in_passing_keeps_half_of_the_weight_for_its_name() {
    let mut sentences = vec!["people walk on the beach".to_owned(); 180];
    sentences.push("there is a beach".into());
    for (is_described, expected) in [(false, 0.5), (true, 0.1)] {
        let mut all = classes(&["beach", "cow", "dog"]);
        all[0].is_described = is_described;
        let classes = Classes::new(all, three_classes().0, &sentences);
        let retrieved = classes.retrieve(&Topic::Classes(vec![0]), |_| 0.0, 200);
        let plain = retrieved.iter().find(|member| member.0 == 180).unwrap().1;
        assert!((plain - expected).abs() < 1e-3, "{plain}");
    }
}

#[test]
fn a_clip_of_no_class_ignores_how_often_a_corpus_about_the_classes_says_something() {
    let sentences = ["a field", "a field", "rain falls"].map(String::from);
    let mut all = classes(&["beach", "cow", "dog"]);
    all.iter_mut().for_each(|class| class.is_described = true);
    let classes = Classes::new(all, three_classes().0, &sentences);
    assert_eq!(classes.retrieve(&Topic::Unknown, |_| 0.0, 9), [(1, 0.5), (2, 0.5)]);
}
