use nn::fused::values;
use nn::testing::*;

use super::*;
use crate::retrieval::{TextSpace, text_vectors};

const READOUTS: [Readout; 2] = [Readout::Ranked, Readout::Threshold];

/// Three objects and two actions.
fn model(settings: &ConceptSettings, seed: u64) -> ConceptModel {
    model_with_classes(settings, seed, vec![])
}

fn model_with_classes(settings: &ConceptSettings, seed: u64, classes: Vec<u32>) -> ConceptModel {
    let eye = Tensor::eye(5, candle_core::DType::F32, &Device::Cpu).unwrap();
    let words = WordVectors { values: values(&eye).unwrap(), width: 5 };
    let priors = Priors { objects: 3, counts: vec![9, 3, 1, 2, 2], words, classes };
    let backbone = Backbone {
        name: "test".into(),
        grid: 2,
        frame_width: 3,
        region_width: 6,
        regions: Default::default(),
    };
    ConceptModel::new(&priors, &backbone, 2, settings, seed, &device()).unwrap()
}

fn settings(readout: Readout) -> ConceptSettings {
    ConceptSettings { readout, attended: 8, objects: 1, ..Default::default() }
}

fn batch() -> ClipBatch {
    ClipBatch {
        frames: reference_tensor("frames", &[3, 3]),
        regions: reference_tensor("regions", &[3, 4, 6]),
        dynamics: Some(reference_tensor("dynamics", &[3, 2])),
        movement: Some(reference_tensor("movement", &[3, 4])),
    }
}

fn loss(model: &ConceptModel) -> Tensor {
    let targets = [vec![(0, 1.0), (3, 0.5)], vec![(1, 1.0), (4, 0.5)], vec![(2, 1.0), (3, 1.0)]];
    model.loss(&batch(), &targets.each_ref()).unwrap()
}

#[test]
fn every_parameter_learns() {
    for readout in READOUTS {
        let model = model_with_classes(&settings(readout), 1, vec![2, 4]);
        assert_every_parameter_learns(&model.parameters, &loss(&model));
    }
}

#[test]
fn a_gpu_gives_the_same_scores_and_gradients() {
    for readout in READOUTS {
        assert_same_on_a_gpu(|| {
            let model = model_with_classes(&settings(readout), 1, vec![2, 4]);
            let gradients = loss_and_gradients(&model.parameters, &loss(&model));
            [gradients, model.log_probabilities(&batch()).unwrap()].concat()
        });
    }
}

#[test]
fn a_few_clips_are_learnt_and_the_weights_carry_over() {
    for readout in READOUTS {
        let (trained, copy) = (model(&settings(readout), 1), model(&settings(readout), 2));
        overfit(&trained.parameters, 0.1, || loss(&trained));
        copy.parameters.restore(&trained.parameters.snapshot().unwrap()).unwrap();
        let scores = copy.log_probabilities(&batch()).unwrap();
        assert_eq!(scores, trained.log_probabilities(&batch()).unwrap());
        let is_learnt = |&(clip, concept): &(usize, usize)| scores[clip][concept].exp() > 0.95;
        assert!([(0, 0), (1, 1), (2, 2), (1, 4)].iter().all(is_learnt), "{scores:?}");
    }
}

#[test]
fn scoring_all_concepts_at_once_equals_scoring_each() {
    for readout in READOUTS {
        let model = model(&settings(readout), 1);
        let scores = model.log_probabilities(&batch()).unwrap();
        let each = |concept| {
            let loss = model.loss(&batch(), &[&vec![], &vec![(concept, 1.0)], &vec![]]).unwrap();
            -loss.to_scalar::<f32>().unwrap()
        };
        assert_close(&scores[1], &[0, 1, 2, 3, 4].map(each), "scores");
    }
}

#[test]
fn labels_and_the_last_caption_are_kept_whatever_their_scores() {
    let scores = vec![[0.7f32, 0.2, 0.1, 0.4, 0.6].map(f32::ln).to_vec(); 3];
    let first = Hints { labels: vec![2], last_caption: vec![3], ..Hints::default() };
    let hints = [first, Hints::default(), Hints::default()];
    let kept = |threshold, clip: usize| {
        let model = model(&ConceptSettings { threshold, ..settings(Readout::Ranked) }, 1);
        let assessments = model.assess(&batch().frames, scores.clone(), None).unwrap();
        let kept = model.evidence(&batch(), assessments, &hints).unwrap().remove(clip).kept;
        assert!(kept.iter().all(|kept| (kept.attention.iter().sum::<f32>() - 1.0).abs() < 1e-5));
        kept.iter().map(|kept| (kept.concept, kept.source)).collect::<Vec<_>>()
    };
    assert_eq!(
        kept(0.0, 0),
        [(0, Source::Model), (2, Source::Label), (4, Source::Model), (3, Source::Caption)]
    );
    assert_eq!(kept(0.99, 0), [(2, Source::Label), (3, Source::Caption)]);
    assert_eq!(kept(0.99, 1), [(0, Source::Model)], "a new clip keeps its likeliest");
}

#[test]
fn a_class_gets_a_larger_bonus_and_leaves_room_for_other_objects() {
    let model = model_with_classes(&settings(Readout::Ranked), 1, vec![2, 4]);
    assert_eq!(model.lifts(&model.log_priors, &[1, 2]), [0.0, 1.5, 4.0, 0.0, 0.0]);
    let scores = vec![[0.001, 0.001, 0.998, 0.1, 0.9].map(f32::ln).into(); 3];
    let scores = model.assess(&batch().frames, scores, None).unwrap().remove(0).scores;
    // The other two share the 14 in 16 that the corpus gives them.
    let expected = [7.0 / 16.0, 7.0 / 16.0, 0.998, 0.1, 0.9];
    assert_close(&scores.iter().map(|score| score.exp()).collect::<Vec<_>>(), &expected, "scores");
}

#[test]
fn the_text_tower_raises_concepts_by_their_names_and_by_the_nearest_sentences() {
    let (model, axes) =
        (model(&settings(Readout::Ranked), 1), [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]);
    // The actions' names say nothing. Corpus sentence 1 is not embedded.
    let texts = ["one", "two", "three"].map(String::from);
    let vectors =
        text_vectors([&axes, &[1.0; 6], &axes[..6], &axes], &[2, 0], &texts, None, 3).unwrap();
    let space = |count: usize| TextSpace::new(&vectors, &texts[..count], 5, 3, &Device::Cpu);
    assert!(space(2).is_none());
    let (corpus, settings) = ([vec![3], vec![0], vec![4]], TextSettings::default());
    let text = TextModel::new(space(3).unwrap(), &corpus, 5, &settings, &Device::Cpu).unwrap();
    let clips =
        ClipBatch { frames: Tensor::from_slice(&axes, (3, 3), &Device::Cpu).unwrap(), ..batch() };
    text.fit_hubness([Ok(clips.frames.clone())].into_iter()).unwrap();
    text.fit_mix(&model, &[], true).unwrap();
    text.fit_share(0.9).unwrap();

    let assessments =
        model.assess(&clips.frames, vec![model.log_priors.clone(); 3], Some(&text)).unwrap();
    let raised = |clip: usize| -> Vec<usize> {
        let lifts = model.lifts(&assessments[clip].scores, &[]);
        (0..5).filter(|&concept| lifts[concept] > 0.01).collect()
    };
    assert_eq!([0, 1, 2].map(raised), [vec![0, 4], vec![1, 3], vec![2]]);
    let weights = Vec::from_iter(assessments[0].nearest.iter().map(|entry| entry.1));
    assert_close(&weights, &[0.0, 0.5], "weights");
    assert_eq!(assessments[0].nearest[1].0, 2);
}

#[test]
fn an_action_attends_to_what_moves_and_an_object_to_what_is_like_its_name() {
    let mut model = model(&settings(Readout::Ranked), 1);
    let axes = |count| {
        Tensor::eye(6, candle_core::DType::F32, &Device::Cpu).unwrap().narrow(0, 0, count).unwrap()
    };
    model.place_objects_by(&axes(5));
    let movement = Tensor::new(&[[-4f32, -4.0, -4.0, 0.0]; 3], &Device::Cpu).unwrap();
    let regions = axes(4).unsqueeze(0).unwrap().repeat((3, 1, 1)).unwrap();
    let batch = ClipBatch { regions, movement: Some(movement), ..batch() };
    let map = |kind: usize, concept| {
        values(&model.kinds[kind].attend(&batch, &[(1, concept)]).unwrap().0).unwrap()
    };
    assert!(map(0, 2)[2] > 0.9 && map(1, 4)[3] > 0.9, "{:?} {:?}", map(0, 2), map(1, 4));
}
