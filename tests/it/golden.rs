//! Recorded losses and captions of small runs, so that a change which should not affect training
//! is seen not to. After a change that should, record them again with `CAPSPROUT_RECORD=1`.

use std::path::Path;

use capsprout::{Config, Device, Event, TransferInputs};
use serde::{Deserialize, Serialize};

use crate::classes::paint_classes;
use crate::languages::{HASTY, trained};
use crate::support::{SMALL, Workspace, json};

/// Relative. CPUs round sums differently, and training magnifies the difference.
const LOSS_TOLERANCE: f64 = 0.005;
/// Rounding can also swap two captions whose scores are nearly equal.
const EQUAL_CAPTIONS: f64 = 0.9;
const TRAIN: &str = "train small.toml --features features --corpus corpus.conllu --out run \
    --set refine.iterations=3 --set refine.epochs=20";
const CAPTION: &str = "caption run --features features --ids test.ids";

#[derive(Debug, Serialize, Deserialize)]
struct Results {
    losses: Vec<f64>,
    captions: Vec<String>,
}

#[track_caller]
fn assert_as_recorded(name: &str, found: &Results) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/golden/{name}.json"));
    if std::env::var_os("CAPSPROUT_RECORD").is_some() {
        std::fs::write(&path, serde_json::to_string_pretty(found).unwrap() + "\n").unwrap();
    }
    let recorded: Results = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let sizes = |results: &Results| [results.losses.len(), results.captions.len()];
    assert_eq!(sizes(found), sizes(&recorded), "{found:#?}");
    for (loss, expected) in found.losses.iter().zip(&recorded.losses) {
        let is_close = (loss - expected).abs() <= LOSS_TOLERANCE * expected.abs();
        assert!(is_close, "{:?} is not {:?}", found.losses, recorded.losses);
    }
    let equal = found.captions.iter().zip(&recorded.captions).filter(|(a, b)| a == b).count();
    assert!(equal as f64 >= EQUAL_CAPTIONS * found.captions.len() as f64, "{found:#?}");
}

/// The loss of each iteration.
fn train(workspace: &Workspace, arguments: &str) -> Vec<f64> {
    let outcome = json(&workspace.run(&format!("{arguments} --json")).out);
    let iterations = outcome["iterations"].as_array().unwrap();
    iterations.iter().map(|summary| summary["loss"].as_f64().unwrap()).collect()
}

fn caption(workspace: &Workspace, arguments: &str) -> Vec<String> {
    workspace.run(arguments).out.lines().take(20).map(str::to_owned).collect()
}

#[test]
fn a_run_on_labels() {
    let workspace = Workspace::with_data();
    // The demo's config turns these off, and the default one has them on.
    let retrieval = "--set refine.folds=2 --set refine.corpus_sentences=2 --set refine.guided_beam=3 \
        --set refine.own_captions=3 --set captioner.pool_weight=1";
    let losses = train(&workspace, &format!("{TRAIN} --labels labels.csv {retrieval}"));
    assert_as_recorded("labels", &Results { losses, captions: caption(&workspace, CAPTION) });
}

#[test]
fn a_run_on_classes() {
    let workspace = Workspace::with_backbone();
    paint_classes(&workspace);
    let command = format!("train --videos clips --out run {SMALL} --set refine.min_steps=30");
    let losses = train(&workspace, &command);
    let captions = caption(&workspace, "caption run new");
    assert_as_recorded("classes", &Results { losses, captions });
}

#[test]
fn a_run_on_captions() {
    let workspace = Workspace::with_data();
    // A third iteration magnifies two CPUs' rounding a thousandfold, which changes captions.
    let command = format!("{TRAIN} --captions refs-train.json --set refine.iterations=2");
    let losses = train(&workspace, &command);
    assert_as_recorded("captions", &Results { losses, captions: caption(&workspace, CAPTION) });
}

#[test]
fn a_transfer() {
    let workspace = trained();
    let mut config = Config::of_run(workspace.path("run")).unwrap();
    let longer =
        ["translator.epochs=15", "injection.decoder_epochs=8", "injection.adversarial_epochs=1"];
    for (key, value) in HASTY.split(' ').chain(longer).filter_map(|word| word.split_once('=')) {
        config.set(key, value).unwrap();
    }
    let mut inputs = TransferInputs::default();
    inputs.keep_unusable = true;
    inputs.parallel = Some(["p.en", "p.es"].map(|name| workspace.path(name)));

    // The last loss of each stage that trains.
    let mut stages = Vec::new();
    let on_event = |event: &Event| match event {
        Event::Stage { .. } => stages.push(None),
        Event::Progress { loss, .. } => *stages.last_mut().unwrap() = *loss,
        _ => {}
    };
    capsprout::transfer(workspace.path("run"), "es", &config, &inputs, Device::Cpu, on_event)
        .unwrap();
    let losses = stages.into_iter().flatten().map(f64::from).collect();
    let routes = ["--direct", "--pipeline"].map(|route| format!("{CAPTION} --language es {route}"));
    let captions = routes.iter().flat_map(|command| caption(&workspace, command)).collect();
    assert_as_recorded("transfer", &Results { losses, captions });
}
