//! What earlier releases stored. Never remake these fixtures: they stand for users' folders.

use std::collections::BTreeSet;

use crate::support::{Workspace, json};

/// What commit 699d8ca wrote, and the captions that it gave.
fn released() -> Workspace {
    let workspace = Workspace::with_backbone();
    for (fixture, to) in [
        ("699d8ca", "."),
        ("store-v1", "features"),
        ("inputs", "."),
        ("run-v2/pictures", "pictures"),
    ] {
        workspace.add_fixture(fixture, to);
    }
    workspace
}

#[test]
fn released_runs_and_their_language_caption_as_they_did() {
    let workspace = released();
    for (arguments, expected) in [
        ("run --features features", "en.tsv"),
        // That release's direct captions broke the run's ban of "robot", and translations obey it.
        ("run --features features --language es", "es-pipeline.tsv"),
        ("run --features features --language es --pipeline", "es-pipeline.tsv"),
        ("tower-run --features store", "tower-run.tsv"),
        ("tower-run pictures", "tower-run.tsv"),
    ] {
        let (printed, expected) =
            (workspace.run(&format!("caption {arguments}")).out, workspace.read(expected));
        assert_eq!(BTreeSet::from_iter(printed.lines()), expected.lines().collect(), "{arguments}");
    }
    std::fs::remove_file(workspace.path("run/model/steering.json")).unwrap();
    let direct = workspace.run("caption run --features features --language es").out;
    assert_eq!(BTreeSet::from_iter(direct.lines()), workspace.read("es.tsv").lines().collect());
}

#[test]
fn a_released_run_can_be_inspected_and_steered_further() {
    let workspace = released();
    assert!(workspace.run("inspect run").out.starts_with("Finished"));
    let clip = json(&workspace.run("inspect run --clip test94 --json").out);
    assert!(clip["iterations"][2]["sentences"][0]["sentence"].is_string(), "{clip}");
    assert!(
        workspace.run("caption run --features features --explain").out.contains("× in the corpus")
    );
    workspace.run("report run");
    assert!(workspace.read("run/report.html").contains("shown_clips"));
    workspace.write("rules.csv", "rule,what\nban,street\n");
    let inputs = "--features features --labels labels.csv --corpus corpus.conllu";
    workspace.run(&format!("train run/config.toml {inputs} --out run --steer rules.csv"));
    assert!(workspace.read("en.tsv").contains("street"));
    assert!(!workspace.run("caption run --features features").out.contains("street"));
}

#[test]
fn a_released_graph_and_its_rotate_model_answer_as_they_did() {
    let workspace = released();
    assert_eq!(workspace.run("kg eval rotate graph --json").out, workspace.read("rotate.json"));
    let sizes = "--set links.dimensions=4 --set links.steps=20 --set links.batch=4";
    let said = workspace.run(&format!("kg train graph --out rotate {sizes}")).err;
    assert!(said.contains("already trained"), "{said}");
    let answers = json(&workspace.run("kg query rotate where~does~a~dog~jump? --json").out);
    assert!(answers[0]["text"] == "near cat" && answers[0]["count"] == 2, "{answers}");
}

#[test]
fn released_configs_mean_what_they_did_and_a_removed_setting_is_named() {
    let workspace = released();
    for name in ["demo", "paper", "uvc-vi", "labels-only"] {
        let stored = workspace.run(&format!("config configs/{name}.toml"));
        // These defaults have changed, and a stored config keeps its own values.
        let changed =
            "--set clips.frames=4 --set streams.motion=false --set injection.adversarial_epochs=1";
        let former = if name == "uvc-vi" { "" } else { changed };
        let has_own = ["demo", "paper"].contains(&name);
        let iterations = if has_own { "" } else { "--set refine.iterations=5" };
        let built_in = format!("config {name} {former} {iterations} --set text.sentences=8000");
        assert_eq!((stored.out, stored.err), (workspace.run(&built_in).out, String::new()));
    }
    workspace.write(
        "mine.toml",
        workspace.read("configs/paper.toml").replace("fluency = 0.7", "fluency = 2"),
    );
    let said = workspace.run("config mine.toml").err;
    assert!(said.contains("trees.fluency is no longer a setting, and 0.7 is used"), "{said}");
    workspace.run("config --set trees.fluency=0.70");
    workspace.refuses("config --set trees.fluency=2", 2, "trees.fluency is no longer a setting");
}

#[test]
fn a_run_and_a_store_of_format_2_still_caption() {
    let workspace = Workspace::with_backbone();
    workspace.add_fixture("run-v2", "run");
    for source in ["--features run/features", "run/pictures"] {
        let printed = workspace.run(&format!("caption run {source}")).out;
        let lines = BTreeSet::from_iter(printed.lines());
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

/// It was interrupted in its third iteration, as it trained the captioner.
#[test]
fn a_run_of_format_2_goes_on_from_the_middle_of_a_stage() {
    let workspace = Workspace::new();
    workspace.add_fixture("stopped-v2", "run");
    workspace.add_fixture("store-v1", "features");
    workspace.add_fixture("inputs", "inputs");
    let inputs = "--features features --labels inputs/labels.csv --corpus inputs/corpus.conllu";
    let said = workspace.run(&format!("train ./run/config.toml {inputs} --out run")).err;
    assert!(said.contains("training the captioner at step"), "{said}");
    let warnings = Vec::from_iter(said.lines().filter(|line| line.starts_with("warning")));
    assert!(warnings.len() == 1 && warnings[0].contains("has links.negatives = 2, but"), "{said}");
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

#[test]
fn a_run_of_format_4_keeps_its_word_vectors_questions_and_captions() {
    let workspace = Workspace::with_backbone();
    workspace.add_fixture("run-v4", "run");
    workspace.add_fixture("run-v3/pictures", "pictures");
    let said = workspace.run("caption run pictures --detail full");
    assert!(said.out == workspace.read("run/captions.tsv") && !said.err.contains("cannot check"));
    let clip = json(&workspace.run("inspect run --clip na --json").out);
    assert_eq!(clip["captions"]["with_label"]["words"][3]["source"], "label", "{clip}");
}

/// Its corpus was larger than its sample, so its word vectors come with their own vocabulary.
#[test]
fn a_packed_model_of_format_5_keeps_its_captions() {
    let workspace = Workspace::with_backbone();
    workspace.add_fixture("packed-v5", "packed");
    workspace.add_fixture("run-v3/pictures", "pictures");
    assert_eq!(workspace.run("caption packed pictures").out, workspace.read("packed/captions.tsv"));
}

#[test]
fn a_language_of_format_2_keeps_its_route_and_its_glossary() {
    let workspace = released();
    std::fs::remove_dir_all(workspace.path("run/languages/es")).unwrap();
    workspace.add_fixture("language-v2", "run/languages/es");
    for (route, name) in [("", "pipeline"), ("--direct", "direct")] {
        let said = workspace.run(&format!("caption run --features features --language es {route}"));
        assert_eq!(said.out, workspace.read(&format!("run/languages/es/{name}.tsv")));
    }
}
