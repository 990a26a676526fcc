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
