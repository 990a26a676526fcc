//! What the commands say of odd and wrong input.

use std::process::Stdio;

use crate::support::{Workspace, json};

const TRAIN: &str =
    "train small.toml --features features --corpus corpus.conllu --labels labels.csv --out run";

#[test]
fn usage_errors_exit_with_two() {
    let workspace = Workspace::new();
    for (arguments, message) in [
        ("train --out run", "CONFIG"),
        ("train --features f --corpus c --out run", "--labels"),
        ("train --captions c --out run", "--videos"),
        ("caption run", "PATH"),
        ("caption run a.mp4 --features f", "cannot be used with"),
        ("train demo --out run --set trees.kep=1", "no such setting"),
        ("train demo --out run --set trees.keep", "has no value"),
        ("train demo --out run --device tpu", "no device"),
        ("train demo --out run --threads 0", "--threads"),
        ("kg query folder", "QUESTION"),
    ] {
        workspace.refuses(arguments, 2, message);
    }
    workspace.refuses("train paper --out run", 1, "needs a feature store");
    assert!(!workspace.path("run").exists());
}

#[test]
fn a_fault_names_its_file_and_line_and_the_mended_command_works() {
    let workspace = Workspace::with_data();
    for (name, faulty, message) in [
        ("labels.csv", "clip,label,kind\ntrain0,dog,object\ntrain1,dog,colour\n", "labels.csv:3: "),
        ("labels.csv", "clip,label\nother,dog\n", "labels.csv: none of its clips (\"other\")"),
        ("corpus.conllu", "a dog is running\n", "corpus.conllu:1: "),
        ("small.toml", "[trees]\nkeep = 0\n", "small.toml:2: "),
        ("refs-val.json", "{\"val0\": [\"a dog\"]}", "refs-val.json: CIDEr of one clip"),
        ("refs-val.json", "{\"val0\": [\"...\"]}", "refs-val.json: no caption has a word"),
    ] {
        let sound = workspace.read(name);
        workspace.write(name, faulty);
        workspace.refuses(&format!("{TRAIN} --val refs-val.json"), 1, message);
        workspace.write(name, sound);
    }
    workspace.refuses(&format!("{TRAIN} --set graph.min_count=999"), 1, "lower graph.min_count");
    workspace.refuses(
        &format!("{TRAIN} --set graph.prune_hypernyms=true --set graph.wordnet=nowhere"),
        1,
        "nowhere",
    );
    workspace.write("other.tsv", "train0\tein Hund springt\n");
    let supervised = TRAIN.replace("--labels labels.csv", "--captions other.tsv");
    workspace.refuses(&supervised, 1, "no caption has a noun or a verb of the corpus");
    workspace.run(TRAIN);
}

#[test]
fn odd_labels_are_reported_and_the_rest_trains() {
    let workspace = Workspace::with_data();
    workspace.write("labels.csv", "clip;label\ntrain0.mp4;Dogs_Running\ntrain1;=SUM(A1)\ntrain2;jumping\ntrain2;Cat\ngone;dog\n");
    workspace.write("vectors.txt", "dog 1 0\ncat 0 1\n");
    let said = workspace
        .run(&format!("{TRAIN} --set words.file=vectors.txt --set labels.class_names=false"))
        .err;
    for part in [
        "left out 1 clips that have no features (\"gone\")",
        "dogs running = dog + run",
        "the corpus lacks 1 labels",
        "no vector for 10 concepts",
    ] {
        assert!(said.contains(part), "{part}:\n{said}");
    }
    let labels: Vec<String> = workspace
        .records("run/iterations/2.jsonl")
        .iter()
        .map(|record| record["labels"].to_string())
        .collect();
    assert_eq!(labels, [r#"["dog","run"]"#, r#"["=sum(a1)"]"#, r#"["cat","jump"]"#]);
}

#[test]
fn captioning_refuses_unknown_ids_and_other_backbones() {
    let workspace = Workspace::with_data();
    workspace.run(TRAIN);
    workspace.write("some.ids", "test3\nabsent\n");
    workspace.refuses(
        "caption run --features features --ids some.ids",
        1,
        "1 of the 2 ids (\"absent\")",
    );
    #[cfg(not(feature = "cuda"))]
    workspace.refuses("caption run --features features --device cuda", 1, "--features cuda");
    workspace.write("features/features.toml", "backbone = \"other\"\ngrid = 4\n");
    workspace.refuses("caption run --features features", 1, "from other (frames of width 67, 4 × 4 regions of width 67), but the model reads capsprout/pixels");
}

#[test]
fn labels_are_drawn_from_each_clips_own_captions() {
    let workspace = Workspace::with_data();
    let draw = |seed: u32| {
        workspace.run(&format!("labels refs-val.json --corpus corpus.conllu --seed {seed}")).out
    };
    let (table, references) = (draw(1), json(&workspace.read("refs-val.json")));
    let rows: Vec<Vec<&str>> = table.lines().skip(1).map(|row| row.split(',').collect()).collect();
    assert_eq!(rows.len(), 100);
    assert!(rows.iter().all(|row| references[row[0]].to_string().contains(row[1])));
    assert!(["object", "action"].iter().all(|kind| rows.iter().any(|row| row[2] == *kind)));
    assert!(table == draw(1) && table != draw(2));
    let verbs = workspace
        .run("labels refs-val.json --corpus corpus.conllu --set labels.draw_actions=true")
        .out;
    assert_eq!(verbs.lines().filter(|row| row.ends_with(",action")).count(), 100);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let workspace = Workspace::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output =
        workspace.command("config").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
