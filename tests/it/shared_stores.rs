//! A store that outlives its clips' changes, and that several commands use.

use capsprout::FeatureStore;

use crate::clip_folders::{PIXELS, paint};
use crate::support::{Workspace, json};

/// One clip of eight frames. They are bitmaps, so a changed one keeps its size.
fn with_frames() -> Workspace {
    let workspace = Workspace::new();
    (1..=8).for_each(|number| paint(&workspace, &format!("clips/a/frame{number}.bmp"), 0, number));
    assert_eq!(added(&workspace, "store"), 1);
    workspace
}

fn replace_middle(workspace: &Workspace) {
    (2..8).for_each(|number| paint(workspace, &format!("clips/a/frame{number}.bmp"), 1, number));
}

fn added(workspace: &Workspace, store: &str) -> u64 {
    let outcome = workspace.run(&format!("extract clips --out {store} {PIXELS} --json")).out;
    json(&outcome)["added"].as_u64().unwrap()
}

fn regions(workspace: &Workspace, store: &str) -> Vec<u8> {
    std::fs::read(workspace.path(store).join("regions.npy")).unwrap()
}

#[test]
fn a_folder_whose_middle_frames_changed_is_extracted_again() {
    let workspace = with_frames();
    let before = regions(&workspace, "store");
    replace_middle(&workspace);
    assert_eq!(["store", "store", "fresh"].map(|store| added(&workspace, store)), [1, 0, 1]);
    let after = regions(&workspace, "store");
    assert!(after != before && after == regions(&workspace, "fresh"));
}

#[test]
fn an_earlier_store_keeps_its_clips_and_notices_changes_from_then_on() {
    let workspace = with_frames();
    let mut source = workspace.records("store/sources.jsonl").remove(0);
    assert_eq!(source["path"], "../clips/a");
    source.as_object_mut().unwrap().remove("inside").unwrap();
    source["path"] = workspace.path("clips/a").to_str().into();
    workspace.write("store/sources.jsonl", format!("{source}\n"));
    assert_eq!(added(&workspace, "store"), 0);
    replace_middle(&workspace);
    assert_eq!(added(&workspace, "store"), 1);
}

#[test]
fn a_store_that_is_being_read_may_grow_but_keeps_its_rows() {
    let workspace = with_frames();
    let reader = FeatureStore::open(workspace.path("store")).unwrap();
    paint(&workspace, "clips/b.png", 2, 0);
    assert_eq!(added(&workspace, "store"), 1);
    let before = workspace.files("store");
    replace_middle(&workspace);
    workspace.refuses("extract clips --out store", 1, "another command is reading this store");
    assert!(workspace.files("store") == before);
    drop(reader);
    assert_eq!(added(&workspace, "store"), 1);
}

#[test]
fn a_store_whose_rows_are_being_replaced_is_not_read() {
    let workspace = with_frames();
    replace_middle(&workspace);
    let (store, mut refusal) = (workspace.path("store"), None);
    let read_meanwhile = |event: &capsprout::Event| {
        if matches!(event, capsprout::Event::Stage { .. }) {
            refusal = FeatureStore::open(&store).err();
        }
    };
    let (clips, config) = ([workspace.path("clips")], capsprout::Config::default());
    capsprout::extract(&clips, &store, &config, capsprout::Device::Cpu, read_meanwhile).unwrap();
    assert!(refusal.unwrap().to_string().contains("another command is replacing clips"));
    assert!(FeatureStore::open(&store).is_ok());
}

#[cfg(unix)]
#[test]
fn a_read_only_store_serves_until_a_clip_is_new() {
    use std::os::unix::fs::MetadataExt;
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    const NOBODY: u32 = 65534;
    let workspace = with_frames();
    // Another user may not reach the built one. A copy that this process wrote could be busy.
    let mut copy = Command::new("cp");
    copy.arg(env!("CARGO_BIN_EXE_capsprout")).arg(workspace.path("program"));
    assert!(copy.status().unwrap().success());
    let permit = |modes: &str, folder: &str| {
        let mut chmod = Command::new("chmod");
        assert!(
            workspace.confine(&mut chmod).args(["-R", modes, folder]).status().unwrap().success()
        );
    };
    let extract = || {
        permit("a+rX", ".");
        let mut command = Command::new(workspace.path("program"));
        // Permissions do not bind root.
        if workspace.path("store").metadata().unwrap().uid() == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        let output =
            workspace.confine(&mut command).args(["extract", "clips", "--out", "store"]).output();
        let std::process::Output { status, stdout, stderr } = output.unwrap();
        (status.code(), String::from_utf8([stdout, stderr].concat()).unwrap())
    };
    permit("a-w", "store");
    let unchanged = extract();
    paint(&workspace, "clips/b.png", 2, 0);
    let with_new = extract();
    permit("u+w", "store");
    assert!(unchanged.0 == Some(0) && unchanged.1.contains("1 already there"), "{unchanged:?}");
    assert!(with_new.0 == Some(1) && with_new.1.contains("store is read-only"), "{with_new:?}");
}
