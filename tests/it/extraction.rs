//! `capsprout extract`

use std::process::Stdio;

use capsprout::FeatureStore;

use crate::support::{CARELESS, SMALL, Workspace, json};

#[test]
fn finished_clips_are_skipped_and_changed_ones_done_again() {
    let workspace = Workspace::with_backbone();
    let extract = |status| {
        let outcome = json(&workspace.expect("extract clips --out store --json", status).out);
        (outcome["added"].as_u64().unwrap(), outcome["present"].as_u64().unwrap())
    };
    workspace.draw("clips/007.png", [1; 3]);
    workspace.write("clips/b.png", "broken");
    assert_eq!(extract(1), (1, 0));
    workspace.draw("clips/b.png", [90; 3]);
    assert_eq!((extract(0), extract(0)), ((1, 1), (0, 2)));
    workspace.draw("clips/007.png", [200; 3]);
    assert_eq!(extract(0), (1, 1));
    workspace.run("extract clips --out fresh");
    assert_eq!(
        std::fs::read(workspace.path("store/frames.npy")).unwrap(),
        std::fs::read(workspace.path("fresh/frames.npy")).unwrap()
    );
    assert_eq!(FeatureStore::open(workspace.path("store")).unwrap().ids(), ["007", "b"]);

    workspace.draw("elsewhere/b.png", [5; 3]);
    assert!(
        workspace
            .expect("extract elsewhere --out store", 1)
            .err
            .contains("the store has the id \"b\" from")
    );
    workspace.refuses(
        "extract clips --out store --set clips.frames=8",
        1,
        "clips.frames=3), not of",
    );
    workspace.refuses("extract clips --out elsewhere", 1, "holds files, but no feature store");
    workspace.refuses("extract store --out copy", 1, "a feature store already");
    workspace.write("packed/a.rar", "x");
    workspace.refuses("extract packed --out store", 1, "unpack its archives");
}

#[test]
fn a_killed_extraction_goes_on_to_the_same_store() {
    let workspace = Workspace::with_backbone();
    (10..90).for_each(|number| workspace.draw(&format!("clips/{number}.png"), [number; 3]));
    (0..1500).for_each(|number| workspace.write(format!("clips/49z{number}.png"), "bad"));
    let extract = |out: &str| format!("extract clips --out {out} --threads 1");
    workspace.expect(&extract("whole"), 1);
    // Each bad clip is a warning. They fill the pipe that nobody reads, which holds the command.
    let mut child = workspace
        .command(&extract("killed"))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    while workspace.path("killed/ids.txt").metadata().map_or(true, |file| file.len() == 0) {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    let kept = FeatureStore::open(workspace.path("killed")).unwrap().ids().len();
    assert!(kept <= 40, "{kept}");
    assert_eq!(json(&workspace.expect(&(extract("killed") + " --json"), 1).out)["present"], kept);
    for (killed, whole) in workspace.files("killed").into_iter().zip(workspace.files("whole")) {
        assert!(killed == whole || killed.0.ends_with("sources.jsonl"), "{}", killed.0.display());
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_video_its_frames_and_a_still_give_the_same_features() {
    let (workspace, colour) = (Workspace::with_backbone(), [200, 100, 30]);
    workspace.film("clips/a.mp4", colour);
    (1..4).for_each(|number| workspace.draw(&format!("clips/b/{number}.jpg"), colour));
    workspace.draw("clips/c.png", colour);
    workspace.draw("clips/d.png", [30, 100, 200]);
    workspace.run("extract clips --out store --set clips.frames=1");
    assert_eq!(workspace.read("store/ids.txt"), "a\nc\nd\nb\n");
    let bytes = std::fs::read(workspace.path("store/frames.npy")).unwrap();
    let values: Vec<f32> = bytes[128..]
        .as_chunks()
        .0
        .iter()
        .map(|&value| half::f16::from_le_bytes(value).into())
        .collect();
    let cosine = |row: &[f32]| row.iter().zip(&values).map(|(a, b)| a * b).sum::<f32>();
    let cosines: Vec<f32> = values.chunks(20).map(cosine).collect();
    assert!(cosines[1] > 0.999 && cosines[3] > 0.999 && cosines[2] < 0.99, "{cosines:?}");
}

#[test]
fn missing_tools_are_named_and_leave_nothing_behind() {
    let workspace = Workspace::new();
    workspace.write("a.mp4", "x");
    workspace.draw("b.png", [0; 3]);
    let output = workspace
        .command("extract a.mp4 --out store")
        .env("CAPSPROUT_FFMPEG", workspace.path("absent"))
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stderr).contains("apt install ffmpeg")
    );
    workspace.refuses("extract b.png --out store", 1, "name it with --backbone");
    workspace.refuses(
        "extract b.png --out store --backbone nothing",
        1,
        "neither a folder nor a name",
    );
    assert!(!workspace.path("store").exists());
}

#[test]
fn own_arrays_train_and_caption_with_or_without_importing() {
    let workspace = Workspace::new();
    workspace.add_fixture("arrays", "arrays");
    workspace.write("labels.csv", "007.avi,dog\nb,cat\n");
    assert!(
        workspace
            .run("extract arrays/all.h5 --out store --backbone resnet")
            .out
            .contains("2 clips added")
    );
    workspace
        .run(&format!("train --features store --labels labels.csv --out run {SMALL} {CARELESS}"));
    let (stored, direct) = (
        workspace.run("caption run --features store"),
        workspace.run("caption run --features arrays/npy"),
    );
    assert!(
        stored.out == direct.out && direct.err.contains("is taken to be from resnet"),
        "{}",
        direct.err
    );
    assert_eq!(workspace.run("caption run --features arrays/streams").out.lines().count(), 2);
    workspace.draw("a.png", [0; 3]);
    workspace.refuses("caption run a.png", 1, "\"resnet\" is not on the hub");
    workspace.refuses("extract a.png arrays/all.h5 --out mixed", 1, "not both");
}
