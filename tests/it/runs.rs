//! Run folders: kinds of training, resuming, copying and damage.

use capsprout::{Config, Device, Event, Inputs};

use crate::support::{Workspace, json};

const DATA: &str = "--features features --corpus corpus.conllu";
pub const WEAK: &str =
    "train small.toml --features features --corpus corpus.conllu --labels labels.csv";
const CAPTION: &str = "--features features --ids test.ids --json";

pub fn inputs(workspace: &Workspace) -> Inputs {
    let mut inputs = Inputs::default();
    inputs.features = Some(workspace.path("features"));
    inputs.labels = Some(workspace.path("labels.csv"));
    inputs.corpus.push(workspace.path("corpus.conllu"));
    inputs
}

#[test]
fn a_finished_run_is_left_alone_and_a_changed_one_is_refused() {
    let workspace = Workspace::with_data();
    let first = workspace.run(&format!("{WEAK} --out run"));
    std::fs::create_dir(workspace.path("run/checkpoints")).unwrap();
    workspace.write("run/checkpoints/my-own-copy", "weights");
    let files = workspace.files("run");
    let again = workspace.run(&format!("{WEAK} --out run"));
    assert_eq!((again.out, again.err.as_str()), (first.out, "this run is already finished\n"));

    workspace.refuses(&format!("{WEAK} --out run --seed 3"), 1, "seed was 0, is 3");
    workspace.refuses(
        &format!("{WEAK} --out run --val refs-val.json"),
        1,
        "it had no validation references",
    );
    workspace.write("labels.csv", workspace.read("labels.csv") + "test1,dog,object\n");
    workspace.refuses(&format!("{WEAK} --out run"), 1, "the labels changed");
    workspace.refuses(&format!("{WEAK} --out features"), 1, "holds files, but no run");
    assert!(files == workspace.files("run"));
}

#[test]
fn two_processes_cannot_train_in_one_folder() {
    let workspace = Workspace::with_data();
    let (config, mut tried) = (Config::load(workspace.path("small.toml")).unwrap(), false);
    let intrude = |_: &Event| {
        if !std::mem::replace(&mut tried, true) {
            workspace.refuses(&format!("{WEAK} --out run"), 1, "another process is training here");
        }
    };
    capsprout::train(&config, &inputs(&workspace), workspace.path("run"), Device::Cpu, intrude)
        .unwrap();
    assert!(tried);
}

#[test]
fn the_best_iteration_is_kept_and_captions_without_the_training_data() {
    let workspace = Workspace::with_data();
    let train = format!("{WEAK} --set refine.epochs=10");
    workspace.run(&format!("{train} --out short"));
    // With the second iteration's own captions as references, no later one can beat it.
    let captions = workspace.run(&format!("caption short {CAPTION}")).out;
    workspace.write("own.json", &captions);
    let outcome = json(
        &workspace
            .run(&format!("{train} --set refine.iterations=9 --val own.json --out run --json"))
            .out,
    );
    assert!(outcome["best_iteration"] == 2 && outcome["iterations"][2].is_object(), "{outcome}");
    assert!(workspace.files("run/model") == workspace.files("short/model"));

    let elsewhere = Workspace::with_data();
    for name in ["labels.csv", "corpus.conllu"] {
        std::fs::remove_file(elsewhere.path(name)).unwrap();
    }
    for (path, content) in workspace.files("run") {
        if ["model", "run.json", "config.toml"].iter().any(|needed| path.starts_with(needed)) {
            elsewhere.write(std::path::Path::new("copy").join(path), content);
        }
    }
    assert_eq!(elsewhere.run(&format!("caption copy {CAPTION}")).out, captions);
}

#[test]
fn validation_references_change_nothing_that_is_learnt() {
    let workspace = Workspace::with_data();
    workspace.run(&format!("{WEAK} --out without"));
    workspace.run(&format!("{WEAK} --out with --val refs-val.json"));
    assert!(workspace.files("with/model") == workspace.files("without/model"));
    workspace.run(&format!("{WEAK} --out other --seed 1"));
    assert_ne!(
        workspace.read("other/iterations/2.jsonl"),
        workspace.read("without/iterations/2.jsonl")
    );
}

#[test]
fn the_pool_only_chooses_among_the_beams_captions() {
    let workspace = Workspace::with_data();
    let agreement = |out: &str, beam: u32, weight: u32| {
        let settings = format!(
            "--set refine.epochs=10 --set captioner.beam={beam} --set captioner.pool_weight={weight}"
        );
        let outcome = json(&workspace.run(&format!("{WEAK} {settings} --out {out} --json")).out);
        outcome["iterations"][1]["agreement"].as_f64().unwrap()
    };
    assert!(agreement("a", 10, 1000) > agreement("b", 10, 0));
    assert_eq!(agreement("c", 1, 1000), agreement("d", 1, 0));
}

#[test]
fn captions_teach_their_own_wording_alone_or_beside_labels() {
    let workspace = Workspace::with_data();
    let references = json(&workspace.read("refs-val.json"));
    let reworded = references.as_object().unwrap().iter().map(|(clip, texts)| {
        format!("{clip}\tLook, the {}!\n", texts[0].as_str().unwrap().split(' ').nth(1).unwrap())
    });
    workspace.write("captions.tsv", reworded.collect::<String>());
    let train = format!("train small.toml {DATA} --captions captions.tsv --set refine.epochs=15");
    workspace.run(&format!("{train} --out supervised"));
    let captions = json(&workspace.run(&format!("caption supervised {CAPTION}")).out);
    assert!(
        captions
            .as_object()
            .unwrap()
            .values()
            .all(|caption| caption.as_str().unwrap().starts_with("look the ")),
        "{captions}"
    );

    let mixed = workspace.run(&format!("{train} --labels labels.csv --out mixed --json"));
    assert!(mixed.err.contains("60 labelled and 100 captioned clips"));
    let records = workspace.records("mixed/iterations/2.jsonl");
    let grown: usize =
        records[..60].iter().map(|record| record["trees"].as_array().unwrap().len()).sum();
    assert_eq!(json(&mixed.out)["iterations"][1]["sentences"], 100 + grown);
    // A captioned clip's trees grow as a new clip's do, with nothing given away.
    assert!(records[60..].iter().all(|record| {
        record["concepts"].as_array().unwrap().iter().all(|concept| concept["source"] == "model")
    }));
}

#[test]
fn a_few_clips_still_get_enough_steps_to_write_sentences() {
    let workspace = Workspace::with_data();
    workspace.write("labels.csv", "train0,dog\ntrain1,jump\ntrain2,park\n");
    workspace.run(&format!("train labels-only {DATA} --labels labels.csv --out run --set refine.iterations=2 --set links.steps=50 --set labels.class_names=false"));
    for line in workspace.run("caption run --features features --ids test.ids").out.lines() {
        assert!(line.contains("\ta ") && line.contains(" is ") && line.contains("ing "), "{line}");
    }
}

#[test]
fn the_papers_config_runs_to_its_end() {
    let workspace = Workspace::with_data();
    let small = "--set links.steps=20 --set captioner.hidden=32 --set captioner.graph_hidden=16 --set refine.epochs=1";
    let printed =
        workspace.run(&format!("train paper {DATA} --labels labels.csv --out run {small}"));
    assert!(printed.out.contains("Stopped because"));
    assert_eq!(
        json(&workspace.run(&format!("caption run {CAPTION}")).out).as_object().unwrap().len(),
        100
    );
}

#[test]
fn a_damaged_or_newer_file_is_named() {
    let workspace = Workspace::with_data();
    workspace.run(&format!("{WEAK} --out run"));
    for name in [
        "run.json",
        "model/model.json",
        "model/graph.json",
        "model/links.json",
        "model/links.safetensors",
        "model/weights.safetensors",
    ] {
        let path = format!("run/{name}");
        let whole = std::fs::read(workspace.path(&path)).unwrap();
        workspace.write(&path, &whole[..whole.len() / 2]);
        workspace.refuses(
            &format!("caption run {CAPTION}"),
            1,
            &format!("{name}: the file is damaged"),
        );
        if let Ok(text) = str::from_utf8(&whole) {
            workspace.write(&path, text.replacen("\"version\":", "\"version\":9", 1));
            workspace.refuses(&format!("caption run {CAPTION}"), 1, "upgrade capsprout");
        }
        workspace.write(&path, whole);
    }
    let permissions = |name| workspace.path(name).metadata().unwrap().permissions();
    assert_eq!(permissions("run/checkpoint-2.safetensors"), permissions("run/config.toml"));
    std::fs::remove_file(workspace.path("run/model/weights.safetensors")).unwrap();
    workspace.refuses(&format!("{WEAK} --out run"), 1, "weights are missing");
    workspace.refuses(&format!("caption features {CAPTION}"), 1, "not a run folder");
}
