//! Classes that only time tells apart: a small actor that rises or sinks in a fixed scene.

use std::fs;

use crate::support::{CARELESS, SMALL, Workspace, json};

const SIDE: u32 = 96;
const ACTOR: u32 = 14;
const FRAMES: u32 = 10;

/// A folder of frames. The actor is in the column of regions that `seed` picks, and in the second or
/// third row.
fn film(workspace: &Workspace, clip: &str, rises: bool, seed: u32) {
    let left = 24 * (seed % 4) + 2 + seed % 7;
    for frame in 0..FRAMES {
        let top = 30 + seed % 5 + 2 * if rises { FRAMES - 1 - frame } else { frame };
        let pixel = |x: u32, y: u32| {
            let is_actor = (left..left + ACTOR).contains(&x) && (top..top + ACTOR).contains(&y);
            let (y, shade) = if is_actor { (y - top, 180.0) } else { (y, 80.0) };
            [(shade + 30.0 * ((x as f32 / 2.0).sin() + (y as f32 / 2.5).sin())) as u8; 3].into()
        };
        let name = format!("{clip}/frame{frame}.png");
        workspace.write(&name, "");
        image::RgbImage::from_fn(SIDE, SIDE, pixel).save(workspace.path(name)).unwrap();
    }
}

/// Each clip of one class is a clip of the other, played backwards.
fn with_clips(folder: &str, seeds: std::ops::Range<u32>, workspace: Workspace) -> Workspace {
    for seed in seeds {
        film(&workspace, &format!("{folder}/stand/up{seed}"), true, seed);
        film(&workspace, &format!("{folder}/sit/down{seed}"), false, seed);
    }
    workspace
}

#[test]
fn a_run_finds_that_it_needs_motion_and_its_action_attends_to_the_actor() {
    let workspace =
        with_clips("new", 20..24, with_clips("clips", 0..8, Workspace::with_backbone()));
    let said = workspace.run(&format!("train --videos clips --out run {SMALL} {CARELESS}")).err;
    assert!(said.contains("so they are used too") && said.contains("optical flow"), "{said}");
    assert!(
        said.contains("16 clips show another of the classes") && !said.contains("warning"),
        "{said}"
    );

    let printed = workspace.run("caption run new --format jsonl").out;
    assert_eq!(printed.lines().count(), 8);
    for row in printed.lines().map(json) {
        let rises = row["id"].as_str().unwrap().starts_with("up");
        assert_eq!(row["label"], if rises { "stand" } else { "sit" }, "{row}");
    }
    workspace.run("extract new --out store");
    let of =
        |clips: &str| json(&workspace.run(&format!("caption run {clips} --n-best 1 --json")).out);
    assert_eq!(of("new"), of("--features store"));

    for record in workspace.records("run/iterations/2.jsonl") {
        let id = record["clip"].as_str().unwrap();
        let seed: usize = id.trim_start_matches(char::is_alphabetic).parse().unwrap();
        let is_its_action =
            |own: &&serde_json::Value| own["kind"] == "action" && own["source"] == "label";
        let action = record["concepts"].as_array().unwrap().iter().find(is_its_action).unwrap();
        let map: Vec<f32> = serde_json::from_value(action["attention"].clone()).unwrap();
        let total: f32 = map.iter().sum();
        assert!(map[4 + seed % 4] + map[8 + seed % 4] > 0.6 * total, "{id}: {map:?}");
    }

    // Features without the streams, and a still, are captioned from their frames.
    ["motion", "video"]
        .iter()
        .for_each(|own| fs::remove_dir_all(workspace.path("store").join(own)).unwrap());
    let bare = workspace.run("caption run --features store");
    assert!(
        bare.out.lines().count() == 8 && bare.err.contains("without the motion stream"),
        "{}",
        bare.err
    );
    assert!(workspace.run("caption run new/sit/down20/frame0.png").out.starts_with("frame0\t"));
}

#[test]
fn a_store_without_streams_gains_them_and_keeps_its_frames_and_its_kind_of_regions() {
    let workspace = with_clips("clips", 0..2, Workspace::with_backbone());
    workspace.run("extract clips --out whole --set clips.frames=4");
    // As the last release wrote it.
    let settings = "version = 2\nbackbone = \"google/siglip-base-patch16-224\"\ngrid = 4\nsampled_frames = 4\n";
    workspace.write("old/features.toml", settings);
    workspace.run("extract clips --out old --set streams.motion=false --set streams.video=");
    let before = workspace.files("old");

    let printed = workspace.run("extract clips --out old");
    assert!(printed.err.contains("extracting the motion and video of 4 clips"), "{}", printed.err);
    assert!(printed.out.contains("0 clips added, 4 already"), "{}", printed.out);
    let after = workspace.files("old");
    assert!(before.iter().all(|file| after.contains(file)));
    let is_same = |name: &str| {
        let [old, whole] =
            ["old", "whole"].map(|own| fs::read(workspace.path(own).join(name)).unwrap());
        old == whole
    };
    assert!(["frames.npy", "motion/frames.npy", "video/frames.npy"].into_iter().all(is_same));
    assert!(!is_same("regions.npy"));
    assert!(!workspace.run("extract clips --out old").err.contains("loading"));
}

#[test]
fn only_a_video_encoder_that_was_asked_for_must_be_there() {
    let workspace = with_clips("clips", 0..1, Workspace::with_backbone());
    fs::rename(
        workspace.path("hub/models--microsoft--xclip-base-patch32/snapshots/tiny"),
        workspace.path("mine"),
    )
    .unwrap();
    let said = workspace.run("extract clips --out a").err;
    assert!(
        said.contains("go without the video encoder") && said.contains("--set streams.video"),
        "{said}"
    );
    assert!(workspace.path("a/motion").exists() && !workspace.path("a/video").exists());
    let named = "extract clips --out b --set streams.video=microsoft/xclip-base-patch32";
    workspace.refuses(named, 1, "cannot get config.json of microsoft/xclip-base-patch32");
    workspace.run("extract clips --out a --set streams.video=mine");
    assert!(workspace.read("a/video/features.toml").contains("xclip@"));
}

#[test]
fn data_sets_whose_motion_is_from_different_models_train_together() {
    let workspace = with_clips("b", 4..6, with_clips("a", 0..4, Workspace::with_backbone()));
    workspace.write(
        "second/motion/features.toml",
        "version = 2\nbackbone = \"capsprout/flow-1\"\ngrid = 1\nsampled_frames = 3\n",
    );
    workspace.write("second/features.toml", "version = 2\nbackbone = \"google/siglip-base-patch16-224\"\ngrid = 4\nsampled_frames = 3\n");
    workspace.write(
        "sets.toml",
        "[[data]]\nvideos = \"a\"\n[[data]]\nvideos = \"b\"\nfeatures = \"second\"\n",
    );
    workspace.run(&format!("train sets.toml --out run {SMALL} {CARELESS}"));
    assert_eq!(workspace.read("second/motion/ids.txt").lines().count(), 4);
    assert!(workspace.read("second/motion/features.toml").contains("flow-1"));
}
