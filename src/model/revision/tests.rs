use english::editing::{Parsed, mended};

use super::*;
use crate::concepts::questions::shipped_answers;
use crate::concepts::questions::tests::answers_for;
use crate::inputs::built_in_parser;
use crate::retrieval::WordSpace;

fn parsed(sentence: &str) -> Parsed {
    Parsed::new(sentence, built_in_parser())
}

/// The caption of a clip that shows an axe, snow and wood, and looks like the answers in `seen`.
fn finished(sentence: &str, seen: &[&str], change: impl FnOnce(&mut Reviser)) -> String {
    let corpus = ["axe beach chopping red snow wood".to_owned()];
    let vectors = vec![1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 0.0];
    let (words, answers) =
        (WordSpace::new(&corpus, &[0], vectors, 2).unwrap(), shipped_answers().0);
    let evidence =
        Evidence { words: &words, direction: vec![1.0, 0.0], answers: answers_for(&answers, seen) };
    let mut reviser = Reviser {
        evidence: Some(evidence),
        is_valid: &|sentence| !sentence.contains("kitchen"),
        is_of_a_class: false,
        trusts_details: false,
        guesses_people: false,
        style: Style { detail: Detail::Normal, neutral_people: false, has_runners_up: false },
        min_words: 1,
    };
    change(&mut reviser);
    let draft = Draft {
        sentence: sentence.into(),
        score: 0.0,
        fluency: 0.0,
        donors: vec![],
        answers: vec![],
    };
    reviser.finished(draft, &[]).sentence
}

#[test]
fn a_detail_stays_only_if_the_clip_supports_it() {
    let caption =
        finished("a man is chopping wood with a red axe on a beach", &["of a man"], |_| {});
    assert_eq!(caption, "a man is chopping wood with an axe");
    let sentence = "a person is chopping wood on a beach";
    assert_eq!(finished(sentence, &[], |reviser| reviser.trusts_details = true), sentence);
}

#[test]
fn a_class_keeps_a_place_only_if_the_question_agrees() {
    let at = |seen| {
        finished("a person is chopping wood in the snow", seen, |own| own.is_of_a_class = true)
    };
    assert_eq!(at(&["in the snow"]), "a person is chopping wood in the snow");
    assert_eq!(at(&["in a garage"]), "a person is chopping wood in a garage");
}

#[test]
fn people_are_named_and_counted_only_on_evidence() {
    for (sentence, seen, expected) in [
        ("a man is chopping his wood", &["of a woman"][..], "a woman is chopping her wood"),
        ("a man is chopping wood", &["of a woman", "of a man"], "a person is chopping wood"),
        ("a white man is chopping wood", &["of a man"], "a man is chopping wood"),
        ("a boy is chopping wood", &["of hands"], "a person is chopping wood"),
        ("a person is chopping wood", &["of a little girl"], "a girl is chopping wood"),
        ("two men are chopping wood", &["of a man", "of one person"], "men are chopping wood"),
        (
            "a man and a woman are chopping",
            &["of a man", "of two people"],
            "two people are chopping",
        ),
    ] {
        assert_eq!(finished(sentence, seen, |_| {}), expected);
    }
    let neutral = |reviser: &mut Reviser| reviser.style.neutral_people = true;
    assert_eq!(
        finished("a man is chopping wood", &["of a man"], neutral),
        "a person is chopping wood"
    );
}

#[test]
fn each_level_of_detail_adds_only_what_is_seen_and_allowed() {
    let (sentence, seen) =
        ("a man is chopping wood with an axe", ["of a man", "in a yard", "in a blue shirt"]);
    let at = |detail| finished(sentence, &seen, |reviser| reviser.style.detail = detail);
    assert_eq!(at(Detail::Brief), "a man is chopping wood");
    assert_eq!(at(Detail::Normal), sentence);
    assert_eq!(at(Detail::Full), "a man in a blue shirt is chopping wood with an axe in a yard");
    assert_eq!(
        finished(sentence, &seen, |reviser| reviser.min_words = 9),
        format!("{sentence} in a yard")
    );

    let of_class =
        |seen| finished("a person is chopping wood", seen, |own| own.is_of_a_class = true);
    assert_eq!(of_class(&["of a group of people"]), "people are chopping wood");
    assert_eq!(of_class(&["in a yard"]), "a person is chopping wood in a yard");
    assert_eq!(of_class(&["in a yard", "in a park"]), "a person is chopping wood outdoors");
    assert_eq!(of_class(&["in a kitchen"]), "a person is chopping wood indoors");
    assert_eq!(of_class(&["in a yard", "in a garage"]), "a person is chopping wood");
}

#[test]
fn edits_keep_a_sentence_whole() {
    let own = parsed("a man is putting an old box on a table");
    let shorter = Vec::from_iter(own.details().into_iter().map(|detail| own.without(detail)));
    assert_eq!(shorter, ["a man is putting a box on a table"]);

    let longer = |donor| parsed("a woman is riding a horse").with_details_of(&parsed(donor));
    assert_eq!(
        longer("a man is riding a brown horse on a beach"),
        ["a woman is riding a brown horse", "a woman is riding a horse on a beach"]
    );
    assert!(longer("a man is riding a bike on a road").is_empty());
    assert!(longer("a man is feeding a horse in a barn").is_empty());
}

#[test]
fn loose_captions_are_mended() {
    for (loose, plain) in [
        ("there is a man playing a guitar", "a man is playing a guitar"),
        ("two dogs running in a park", "two dogs are running in a park"),
        ("a man and a woman dancing", "a man and a woman are dancing"),
        ("a man in red shorts running", "a man in red shorts is running"),
        ("the old woman is cooking", "an old woman is cooking"),
        ("a man talks while playing a game", "a man talks while playing a game"),
        ("there is a tall building", "there is a tall building"),
    ] {
        assert_eq!(mended(loose, built_in_parser()), plain);
    }
}
