//! Scoring through the public API, against recorded scores of pycocoevalcap 1.2.

use std::collections::BTreeMap;

use capsprout::{ScoreOptions, Scores, score};
use serde_json::Value;

use crate::support::folder_from;

/// Our scores and the recorded ones, for each data set.
fn scored_and_recorded(options: &ScoreOptions) -> Vec<(Scores, Value)> {
    let folders = ["metrics/msvd", "metrics/flickr8k"].map(base::testing::research_data);
    folders
        .map(|folder| {
            let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
            let hypotheses = serde_json::from_str(&read("hyps.json")).unwrap();
            let references = serde_json::from_str(&read("refs.json")).unwrap();
            let recorded = serde_json::from_str(&read("expected.json")).unwrap();
            (score(&hypotheses, &references, options).unwrap(), recorded)
        })
        .into()
}

fn is_near(ours: f64, recorded: &Value, tolerance: f64) -> bool {
    (ours - recorded.as_f64().unwrap()).abs() < tolerance
}

fn score_texts(
    hypotheses: &[(&str, &str)],
    references: &[(&str, &[&str])],
    options: &ScoreOptions,
) -> capsprout::Result<Scores> {
    let hypotheses: BTreeMap<String, String> =
        hypotheses.iter().map(|&(id, text)| (id.into(), text.into())).collect();
    let references: BTreeMap<String, Vec<String>> = (references.iter())
        .map(|&(id, texts)| (id.into(), texts.iter().map(|&text| text.into()).collect()))
        .collect();
    score(&hypotheses, &references, options)
}

fn has_note(scores: &Scores, part: &str) -> bool {
    scores.notes.iter().any(|note| note.contains(part))
}

#[test]
#[ignore = "needs CAPSPROUT_DATA"]
fn bleu_rouge_and_cider_equal_coco_caption() {
    for (scores, recorded) in scored_and_recorded(&ScoreOptions::default()) {
        let totals = serde_json::to_value(&scores).unwrap();
        for metric in ["bleu1", "bleu2", "bleu3", "bleu4", "rouge_l", "cider"] {
            let ours = totals[metric].as_f64().unwrap();
            assert!(is_near(ours, &recorded[metric], 1e-4), "{metric} is {ours}");
        }
        for (id, clip) in &scores.per_clip {
            assert!(is_near(clip.rouge_l, &recorded["items"][id]["rouge_l"], 1e-4), "{id}");
            assert!(is_near(clip.cider, &recorded["items"][id]["cider"], 1e-4), "{id}");
        }
        assert!(has_note(&scores, "not the papers' METEOR"));
    }
}

#[test]
#[ignore = "needs CAPSPROUT_DATA, CAPSPROUT_METEOR and WordNet"]
fn meteor_with_its_own_files_agrees_with_coco_caption() {
    let folder = folder_from("CAPSPROUT_METEOR");
    let mut options = ScoreOptions::default();
    options.meteor_data = Some(folder);
    for (scores, recorded) in scored_and_recorded(&options) {
        assert_eq!(scores.meteor_matchers, ["exact", "stem", "synonym", "paraphrase"]);
        assert!(scores.notes.is_empty(), "{:?}", scores.notes);
        assert!(is_near(scores.meteor, &recorded["meteor"], 0.05), "{}", scores.meteor);
        let differing = (scores.per_clip.iter())
            .filter(|&(id, clip)| !is_near(clip.meteor, &recorded["items"][id]["meteor"], 1e-4))
            .count();
        assert!(differing * 100 <= scores.clips, "{differing} clips differ");
    }
}

#[test]
fn one_clip_has_no_cider_until_frequencies_are_supplied() {
    let run = |options: &ScoreOptions| {
        score_texts(&[("007", "a dog runs home")], &[("007", &["A dog runs home."])], options)
    };
    let mut options = ScoreOptions::default();
    let alone = run(&options).unwrap();
    assert_eq!(alone.cider.to_string(), "0");
    assert!(has_note(&alone, "--frequencies-from"));

    options.frequencies_from = Some(vec!["A cat sleeps.".into(), "A dog barks.".into()]);
    assert!((run(&options).unwrap().cider - 1000.0).abs() < 1e-9);
    options.frequencies_from = Some(Vec::new());
    assert!(run(&options).unwrap_err().to_string().contains("at least two sentences"));
}

#[test]
fn ids_on_one_side_are_named_and_left_out_only_on_request() {
    let run = |options: &ScoreOptions| {
        let hypotheses = [("a", "a dog"), ("b", "a cat"), ("empty", "a cow")];
        let references: [(_, &[_]); 4] =
            [("a", &["a dog"]), ("b", &["a cat"]), ("c", &["a hen"]), ("empty", &[])];
        score_texts(&hypotheses, &references, options)
    };
    let mut options = ScoreOptions::default();
    assert_eq!(
        run(&options).unwrap_err().to_string(),
        "found 1 clip with a caption but no references (\"empty\") and 1 clip with references \
         but no caption (\"c\"); pass --allow-missing to score only the 2 clips with both"
    );
    options.allow_missing = true;
    let scores = run(&options).unwrap();
    assert_eq!(scores.clips, 2);
    assert!(has_note(&scores, "Left out 1 clip"));
    assert!(score_texts(&[("a", "a dog")], &[("b", &["a dog"])], &options).is_err());
    assert!(score_texts(&[], &[], &options).is_err());
}

#[test]
fn a_line_break_is_a_space() {
    let references: [(_, &[_]); 2] = [("a", &["a dog runs"]), ("b", &["two cats sleep"])];
    let run = |first| {
        let hypotheses = [("a", first), ("b", "two cats")];
        score_texts(&hypotheses, &references, &ScoreOptions::default()).unwrap().per_clip
    };
    assert_eq!(run("a dog\r\nruns"), run("a dog runs"));
}

#[test]
fn captions_without_words_score_zero_and_are_reported() {
    let references: [(_, &[_]); 2] = [("a", &["a dog", ""]), ("b", &["a cat"])];
    let scores =
        score_texts(&[("a", ""), ("b", "...")], &references, &ScoreOptions::default()).unwrap();
    let all = [scores.bleu1, scores.bleu4, scores.meteor, scores.rouge_l, scores.cider];
    assert_eq!(all.map(|score| score.to_string()), ["0"; 5]);
    assert!(has_note(&scores, "2 clips with no word in the caption"));
    assert!(has_note(&scores, "1 clip with a reference that has no word"));
}

#[test]
fn a_long_caption_is_scored_up_to_the_limit() {
    let run = |words: usize| {
        let text = "dog ".repeat(words);
        score_texts(&[("long", &text)], &[("long", &[&text])], &ScoreOptions::default())
    };
    assert!((run(1000).unwrap().rouge_l - 100.0).abs() < 1e-9);
    let message = run(1001).unwrap_err().to_string();
    assert!(message.contains("\"long\"") && message.contains("4000 characters"), "{message}");
}
