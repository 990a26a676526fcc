//! A job goes on after the user does what a message says, or changes what it does not use.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use capsprout::{Config, Device, Event, Inputs, TransferInputs};

use crate::languages::{self, HASTY};
use crate::runs::{WEAK, inputs};
use crate::support::{CARELESS, SMALL, Workspace};

/// Ends a job as the `stage` begins, as a crash would.
fn stop_at<T>(stage: &str, job: impl FnOnce(&mut dyn FnMut(&Event)) -> capsprout::Result<T>) {
    let mut watch = |event: &Event| match event {
        Event::Stage { name, .. } if name.ends_with(stage) => resume_unwind(Box::new(())),
        _ => {}
    };
    let ended = catch_unwind(AssertUnwindSafe(|| job(&mut watch).map(drop)));
    assert!(ended.is_err(), "it never came to {stage}: {ended:?}");
}

/// Trains `small.toml` into `run`, until its captioner is to learn.
fn begin(workspace: &Workspace, inputs: &Inputs) {
    let config = Config::load(workspace.path("small.toml")).unwrap();
    stop_at("iteration 2: training the captioner", |watch| {
        capsprout::train(&config, inputs, workspace.path("run"), Device::Cpu, watch)
    });
}

/// Two classes of three pictures, whose names repeat.
fn with_pictures() -> Workspace {
    let workspace = Workspace::with_backbone();
    for number in 0..3 {
        workspace.draw(&format!("clips/dog/{number}.png"), [200, 9 * number, 0]);
        workspace.draw(&format!("clips/cat/{number}.png"), [0, 9 * number, 200]);
    }
    workspace.write("corpus.conllu", include_str!("../../corpora/demo.en.conllu"));
    let tiny = "--set text.tower=false --set clips.image_folders=stills";
    workspace.write("small.toml", workspace.run(&format!("config {SMALL} {CARELESS} {tiny}")).out);
    workspace
}

#[test]
fn a_run_goes_on_with_other_batches_and_beams() {
    let workspace = Workspace::with_data();
    begin(&workspace, &inputs(&workspace));
    let first = workspace.read("run/iterations/1.jsonl");
    let lower = "--out run --set refine.batch=3 --set concepts.batch=5 --set links.batch=7 \
        --set backbone.batch=2 --set captioner.beam=2";
    let check = format!("{WEAK} {lower}").replacen("train", "check", 1);
    assert!(workspace.run(&check).out.contains("would go on"));
    workspace.refuses(&format!("{WEAK} {lower} --seed 1"), 1, "another run (seed was 0, is 1)");

    let said = workspace.run(&format!("{WEAK} {lower}")).err;
    assert!(said.contains("resuming at iteration 2") && said.contains(", is 3)"), "{said}");
    assert_eq!(workspace.read("run/iterations/1.jsonl"), first);
    assert!(workspace.read("run/config.toml").contains("\nrefine.batch = 3\n"));
    assert_eq!(workspace.run(&format!("{WEAK} {lower}")).err, "this run is already finished\n");

    let files = workspace.files("run");
    let said = workspace.run(&format!("{WEAK} --out run")).err;
    assert!(said.contains("keeps the sizes") && said.contains("refine.batch was 3"), "{said}");
    assert!(workspace.files("run") == files);
}

#[test]
fn a_transfer_goes_on_with_other_batches_and_beams() {
    let workspace = languages::trained();
    let mut config = Config::of_run(workspace.path("run")).unwrap();
    for (key, value) in HASTY.split_whitespace().filter_map(|change| change.split_once('=')) {
        config.set(key, value).unwrap();
    }
    let mut texts = TransferInputs::default();
    texts.keep_unusable = true;
    texts.parallel = Some(["p.en", "p.es"].map(|name| workspace.path(name)));
    stop_at("training through the decoder", |watch| {
        capsprout::transfer(workspace.path("run"), "es", &config, &texts, Device::Cpu, watch)
    });
    let transfer = format!("transfer run --to es --parallel p.en p.es {HASTY}");
    workspace.refuses(&format!("{transfer} --set injection.sentences=1"), 1, "another transfer");
    let said =
        workspace.run(&format!("{transfer} --set injection.batch=3 --set injection.beam=2")).err;
    assert!(
        said.contains("going on with other sizes") && !said.contains("the multimodal encoder"),
        "{said}"
    );
    assert!(workspace.read("run/languages/es/config.toml").contains("\ninjection.batch = 3\n"));
    assert!(workspace.run(&transfer).err.contains("injection.batch was 3"));
}

#[test]
fn a_width_that_the_heads_do_not_divide_is_refused_before_it_is_stored() {
    let workspace = languages::trained();
    let transformer = "--set captioner.decoder=transformer --set captioner.heads=7";
    workspace.refuses(&format!("{WEAK} --out new {transformer}"), 1, "make captioner.hidden a");
    let transfer = "transfer run --to es --parallel p.en p.es --set mce.heads=7";
    workspace.refuses(transfer, 1, "make mce.width a multiple of mce.heads");
    assert!(!workspace.path("new").exists() && !workspace.path("run/languages").exists());
}

#[test]
fn a_run_goes_on_once_its_bad_clips_are_removed_or_mended() {
    let workspace = with_pictures();
    // The library, which runs in this process, does not see the workspace's hub.
    workspace.add_fixture("backbones/siglip", "siglip");
    let backbone = format!("--set backbone.model={}", workspace.path("siglip").display());
    workspace.write("small.toml", workspace.run(&format!("config small.toml {backbone}")).out);
    // Removing the first turns the id `cat/2` into `2`.
    workspace.write("clips/dog/2.png", "no picture");
    workspace.write("clips/cat/empty.png", "");
    let train = "train small.toml --videos clips --corpus corpus.conllu --out";
    workspace.expect(&format!("{train} whole"), 1);
    let mut inputs = Inputs::default();
    inputs.videos = Some(workspace.path("clips"));
    inputs.corpus.push(workspace.path("corpus.conllu"));
    begin(&workspace, &inputs);

    fs::remove_file(workspace.path("clips/dog/2.png")).unwrap();
    workspace.draw("clips/cat/empty.png", [9; 3]);
    workspace.draw("clips/dog/new.png", [9; 3]);
    workspace.refuses(&format!("{train} run"), 1, "(the clips changed, for \"new\")");
    fs::remove_file(workspace.path("clips/dog/new.png")).unwrap();

    let stays_out = "1 clips were skipped when this run began, and stay out of it (\"empty\")";
    let said = workspace.run(&format!("{train} run")).err;
    assert!(said.contains("resuming at iteration 2") && said.contains(stays_out), "{said}");
    assert!(workspace.files("run/model") == workspace.files("whole/model"));
    assert!(workspace.files("run/iterations") == workspace.files("whole/iterations"));
    assert!(workspace.run(&format!("{train} whole")).err.contains(stays_out));

    fs::remove_file(workspace.path("clips/cat/0.png")).unwrap();
    workspace.refuses(&format!("{train} run"), 1, "(the clips changed, for \"cat/0\")");
}

#[test]
fn a_run_goes_on_when_its_store_grows_or_its_labels_are_saved_again() {
    let workspace = with_pictures();
    workspace.run("extract clips --out features --set clips.image_folders=stills");
    workspace.write("labels.csv", "dog/0,dog\ndog/1,dog\ncat/0,cat\ncat/1,cat\ngone,cat\n");
    workspace.run(&format!("{WEAK} --out whole"));
    begin(&workspace, &inputs(&workspace));

    workspace.draw("new.png", [9; 3]);
    workspace.run("extract new.png --out features");
    let saved = "\u{feff}clip;label\r\ncat/0;cat\r\ncat/1;cat\r\ndog/0;dog\r\ndog/1;dog\r\n";
    workspace.write("labels.csv", format!("{saved}new;dog\r\n"));
    workspace.refuses(&format!("{WEAK} --out run"), 1, "the labels changed, for \"new\")");
    workspace.write("labels.csv", saved);
    assert!(workspace.run(&format!("{WEAK} --out run")).err.contains("resuming at iteration 2"));
    assert!(workspace.files("run/model") == workspace.files("whole/model"));

    workspace.draw("clips/dog/1.png", [90; 3]);
    workspace.run("extract clips --out features --set clips.image_folders=stills");
    workspace.refuses(&format!("{WEAK} --out run"), 1, ", for \"dog/1\")");
}
