//! The options of `caption`.

use crate::support::{Workspace, json};

const CAPTION: &str = "caption run --features features --ids test.ids";

fn trained() -> Workspace {
    let workspace = Workspace::with_data();
    workspace.run("train small.toml --features features --corpus corpus.conllu --labels labels.csv --out run --set refine.epochs=10");
    workspace
}

#[test]
fn the_n_best_are_ranked_distinct_and_led_by_the_caption() {
    let workspace = trained();
    let captions = json(&workspace.run(&format!("{CAPTION} --beam 8 --json")).out);
    // The run's beam of 5 is widened to find them.
    let lists = json(&workspace.run(&format!("{CAPTION} --n-best 8 --json")).out);
    for (clip, list) in lists.as_object().unwrap() {
        let list = list.as_array().unwrap();
        assert!(list.len() == 8 && list[0]["caption"] == captions[clip], "{list:?}");
        for (place, pair) in list.windows(2).enumerate() {
            assert!(pair[0]["score"].as_f64() >= pair[1]["score"].as_f64());
            assert!(pair[0]["log_probability"].as_f64().unwrap() < 0.0);
            assert!(list[..=place].iter().all(|other| other["caption"] != pair[1]["caption"]));
        }
    }
    let lines = workspace.run(&format!("{CAPTION} --n-best 2")).out;
    assert_eq!(lines.lines().count(), 200);
    assert!(lines.lines().all(|line| line.split('\t').nth(2).unwrap().parse::<f32>().is_ok()));
}

#[test]
fn length_limits_hold_and_options_that_clash_are_refused() {
    let workspace = trained();
    for (options, lengths) in [("--max-words 4", 1..=4), ("--min-words 12 --beam 1", 12..=20)] {
        for line in workspace.run(&format!("{CAPTION} {options}")).out.lines() {
            assert!(lengths.contains(&line.split(' ').count()), "{line}");
            assert!(!line.ends_with(" a") && !line.ends_with(" is"), "{line}");
        }
    }
    for (options, status, message) in [
        ("--min-words 5 --max-words 4", 2, "--min-words is over --max-words"),
        ("--min-words 21", 1, "at least 21 words and at most 20"),
        ("--beam 2 --n-best 3", 2, "--n-best is over --beam"),
        ("--beam 0", 2, "1..=100"),
        ("--window 5", 2, "cannot be used with"),
        ("--format srt", 2, "--window"),
        ("--out captions", 2, "gives no format"),
        ("--coco-images refs.json", 2, "goes with --format coco"),
    ] {
        workspace.refuses(&format!("{CAPTION} {options}"), status, message);
    }
}
