//! What earlier releases stored. Never remake these fixtures: they stand for users' folders.

use crate::support::{Workspace, json};

#[test]
fn a_run_of_format_1_still_captions_and_answers() {
    let workspace = Workspace::new();
    workspace.add_fixture("run-v1", ".");
    assert_eq!(workspace.run("caption . --features features").out, workspace.read("captions.tsv"));
    assert!(
        workspace.run("caption . --features features --explain").out.contains("× in the corpus")
    );
    assert!(workspace.run("inspect .").out.starts_with("Finished"));
    workspace.run("report .");
    let answers = json(&workspace.run("kg query . where~does~a~dog~jump? --json").out);
    assert!(
        answers[0]["text"] == "near cat"
            && answers[0]["count"] == 3
            && answers[0]["score"].is_number()
    );
}

/// The release that began it had no text tower, and read labels word by word.
#[test]
fn an_unfinished_run_of_format_1_goes_on() {
    let workspace = Workspace::new();
    workspace.add_fixture("unfinished-v1", ".");
    workspace.add_fixture("run-v1/features", "features");
    let said = workspace.run("train tiny.toml --features features --labels labels.csv --corpus corpus.conllu --out run").err;
    assert!(said.contains("resuming at iteration 2"), "{said}");
    let labels = |iteration| {
        let records = workspace.records(&format!("run/iterations/{iteration}.jsonl"));
        records.iter().map(|record| record["labels"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(labels(2), labels(1));
    assert!(workspace.read("run/report.html").contains("shown_clips"));
    assert!(workspace.run("inspect run --since 1").out.contains("of 3 clips"));
    assert_eq!(workspace.run("caption run --features features").out.lines().count(), 6);
}

#[test]
fn a_run_and_a_store_of_format_2_still_caption() {
    let workspace = Workspace::with_backbone();
    workspace.add_fixture("run-v2", "run");
    for source in ["--features run/features", "run/pictures"] {
        let printed = workspace.run(&format!("caption run {source}")).out;
        let lines = std::collections::BTreeSet::from_iter(printed.lines());
        assert!(lines.into_iter().eq(workspace.read("run/captions.tsv").lines()), "{printed}");
    }
    workspace.draw("new.png", [9; 3]);
    assert!(
        workspace
            .run("extract run/pictures new.png --out run/features --set backbone.grid=2")
            .out
            .contains("1 clips added, 4 already")
    );
}

#[test]
fn a_run_of_format_3_keeps_its_classes() {
    let workspace = Workspace::with_backbone();
    workspace.add_fixture("run-v3", "run");
    assert_eq!(workspace.run("caption run run/pictures").out, workspace.read("run/captions.tsv"));
    let row = json(&workspace.run("caption run run/pictures/no_vest/na.png --format jsonl").out);
    assert!(row["label"] == "no_vest" && row["confidence"].as_f64().unwrap() > 0.5, "{row}");
    let table = json(&workspace.run("inspect run --classes --json").out);
    assert_eq!(table["classes"][1]["named"], 3, "{table}");
}

#[test]
fn a_language_of_format_1_still_captions_by_both_routes() {
    let workspace = Workspace::new();
    workspace.add_fixture("language-v1", "run");
    workspace.add_fixture("run-v1/features", "features");
    for (route, expected) in [("", "run/direct.tsv"), ("--pipeline", "run/pipeline.tsv")] {
        let printed =
            workspace.run(&format!("caption run --features features --language es {route}"));
        assert_eq!(printed.out, workspace.read(expected));
    }
    assert!(!workspace.run("report run").err.contains("warning"));
}

/// It was interrupted in its third iteration, as it trained the captioner.
#[test]
fn a_run_of_format_2_goes_on_from_the_middle_of_a_stage() {
    let workspace = Workspace::new();
    workspace.add_fixture("stopped-v2", "run");
    workspace.add_fixture("run-v1/features", "features");
    workspace.add_fixture("unfinished-v1", "inputs");
    let inputs = "--features features --labels inputs/labels.csv --corpus inputs/corpus.conllu";
    let said = workspace.run(&format!("train run/config.toml {inputs} --out run")).err;
    assert!(said.contains("training the captioner at step") && !said.contains("warning"), "{said}");
    assert!(workspace.run("inspect run").out.starts_with("Finished"));
}

#[test]
fn a_graph_of_format_2_is_still_read_and_a_newer_graph_or_store_is_named() {
    let workspace = Workspace::new();
    workspace.add_fixture("run-v2/model", "graph");
    workspace.add_fixture("run-v2/features", "store");
    assert!(workspace.run("kg export graph").out.contains("horse"));
    for (name, from, to, command) in [
        ("graph/graph.json", "\"version\":2", "\"version\":3", "kg export graph"),
        (
            "store/features.toml",
            "version = 2",
            "version = 3",
            "check --features store --labels labels.csv",
        ),
    ] {
        workspace.write("labels.csv", "a,dog\n");
        workspace.write(name, workspace.read(name).replacen(from, to, 1));
        workspace.refuses(command, 1, "upgrade capsprout");
    }
}
