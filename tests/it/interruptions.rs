//! Ctrl-C while ffmpeg reads a clip.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;

use crate::support::{CARELESS, QUICK, SMALL, Workspace, json};

/// Runs a command with an ffmpeg that, once its arguments hold `trigger`, acts as a terminal's
/// Ctrl-C does: the signal reaches the command, and ffmpeg fails.
fn assert_stops_cleanly(workspace: &Workspace, arguments: &str, trigger: &str) {
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *{trigger}*) kill -INT $PPID; exit 255;; esac\nexec ffmpeg \"$@\"\n"
    );
    let (ffmpeg, scratch) = (workspace.path("ffmpeg.sh"), workspace.path("scratch"));
    workspace.write(&ffmpeg, script);
    std::fs::set_permissions(&ffmpeg, std::fs::Permissions::from_mode(0o755)).unwrap();
    std::fs::create_dir_all(&scratch).unwrap();
    let mut command = workspace.command(arguments);
    let output = command.env("CAPSPROUT_FFMPEG", ffmpeg).env("TMPDIR", &scratch).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(130), "`{arguments}` said:\n{said}");
    assert!(output.stdout.is_empty() && !said.contains(".mp4"), "{said}");
    assert_eq!(scratch.read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "needs ffmpeg"]
fn an_interrupted_caption_blames_no_clip_and_leaves_nothing() {
    let workspace = Workspace::new();
    workspace.run(&format!("train demo --out run {QUICK}"));
    workspace.film("a.mp4", [200, 0, 0]);
    for trigger in ["framecrc", "select"] {
        assert_stops_cleanly(&workspace, "caption run a.mp4", trigger);
        assert_stops_cleanly(&workspace, "caption run a.mp4 --window 0.5", trigger);
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn interrupted_thumbnails_blame_no_clip_and_are_made_the_next_time() {
    let workspace = Workspace::with_backbone();
    for (name, red) in [("dog/a", 250), ("dog/b", 240), ("cat/c", 10), ("cat/d", 20)] {
        workspace.film(&format!("clips/{name}.mp4"), [red, 0, 0]);
    }
    let train = format!("train --videos clips --out run {SMALL} {CARELESS}");
    // Only a thumbnail keeps its frame's shape.
    for command in [&train, "report run --videos clips"] {
        assert_stops_cleanly(&workspace, command, "aspect_ratio");
        assert!(!workspace.path("run/thumbnails.json").exists());
        assert!(!workspace.path("run/report.html").exists());
    }
    workspace.run(&train);
    let thumbnails = json(&workspace.read("run/thumbnails.json"));
    assert_eq!(thumbnails["pictures"].as_object().unwrap().len(), 4);
}
