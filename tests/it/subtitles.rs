//! Videos that are cut into windows or shots.

use crate::support::{QUICK, Workspace, json};

const GREEN_THEN_RED: &str =
    "color=s=32x32:r=10:d=5.5,format=rgb24,geq=r=205*gte(T\\,2):g=205*lt(T\\,2):b=0";

/// Each row's id and label.
fn labels(rows: &str) -> Vec<String> {
    let of_row =
        |row: serde_json::Value| format!("{} {}", row["id"], row["label"]).replace('"', "");
    rows.lines().map(json).map(of_row).collect()
}

#[test]
#[ignore = "needs ffmpeg"]
fn each_window_of_a_video_gets_the_caption_of_what_it_shows() {
    let workspace = Workspace::with_colour_model();
    workspace.film_from("long.mp4", GREEN_THEN_RED);
    let cues = json(&workspace.run("caption run long.mp4 --window 2 --json").out);
    let [first, second, third] = [0, 1, 2].map(|cue| cues[cue]["caption"].as_str().unwrap());
    assert!(
        first.contains("golf") && second.contains("horse") && third.contains("horse"),
        "{cues}"
    );
    assert_eq!(
        workspace.run("caption run long.mp4 --window 2").out,
        format!(
            "WEBVTT\n\n00:00:00.000 --> 00:00:02.000\n{first}\n\n\
             00:00:02.000 --> 00:00:04.000\n{second}\n\n00:00:04.000 --> 00:00:05.500\n{third}\n"
        )
    );
    let subrip = workspace.run("caption run long.mp4 --window 60 --format srt").out;
    assert!(
        subrip.starts_with("1\n00:00:00,000 --> 00:00:05,500\n") && subrip.lines().count() == 4
    );
    workspace.refuses("caption run clips --window 2", 1, "only a video has times");
    workspace.refuses("caption run gone.mp4 --window 2", 1, "gone.mp4");
    workspace.refuses("caption run long.mp4 --window nan", 2, "0.1 or more");
}

#[test]
#[ignore = "needs ffmpeg"]
fn shots_follow_the_cuts_and_equal_neighbours_are_joined() {
    let workspace = Workspace::with_colour_model();
    // The red shot is too long for one clip, and its parts get the same caption.
    workspace.film_from("a.mp4", &GREEN_THEN_RED.replace("5.5", "30"));
    let rows = workspace.run("caption run a.mp4 --shots --format jsonl").out;
    assert_eq!(labels(&rows), ["a@0-2 golf", "a@2-30 ride_horse"]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_blank_stretch_is_silent() {
    let workspace = Workspace::new();
    workspace.run(&format!("train demo --out run {QUICK}"));
    workspace.film_from(
        "a.mp4",
        "testsrc=s=64x64:r=10:d=6,drawbox=t=fill:c=black:enable='between(t,2,3.95)'",
    );
    let shots = workspace.run("caption run a.mp4 --shots");
    let times = Vec::from_iter(shots.out.lines().filter(|line| line.contains("-->")));
    assert_eq!(times, ["00:00:00.000 --> 00:00:02.000", "00:00:04.000 --> 00:00:06.000"]);
    assert!(!shots.err.contains("warning"), "{}", shots.err);
}

#[test]
#[ignore = "needs ffmpeg"]
fn several_videos_share_a_table_and_each_gets_its_own_subtitles() {
    let workspace = Workspace::with_colour_model();
    workspace.film_from("films/a.mp4", GREEN_THEN_RED);
    workspace.film("films/old/b.mp4", [0, 205, 0]);
    workspace.write("films/broken.mp4", "no video");
    let expected = ["a@0-2 golf", "a@2-5.5 ride_horse", "b@0-1 golf"];
    let rows = workspace.expect("caption run films --shots --format jsonl", 1);
    assert!(labels(&rows.out) == expected && rows.err.contains("broken.mp4"), "{}", rows.out);
    std::fs::remove_file(workspace.path("films/broken.mp4")).unwrap();

    // As if it had been stopped after the first shot.
    workspace.run("caption run films --shots --out shots.jsonl");
    for (name, lines) in [("shots.jsonl", 1), (".shots.jsonl.capsprout", 2)] {
        workspace
            .write(name, String::from_iter(workspace.read(name).split_inclusive('\n').take(lines)));
    }
    workspace.run("caption run films --shots --out shots.jsonl");
    assert_eq!(labels(&workspace.read("shots.jsonl")), expected);
    assert!(!workspace.run("caption run films --shots --out shots.jsonl").err.contains("cutting"));
    let check = json(&workspace.run("check --videos films --captions shots.jsonl --json").out);
    assert_eq!(
        (&check["clips"][1]["start"], &check["clips"][1]["end"]),
        (&2.0.into(), &5.5.into())
    );

    workspace.refuses("caption run films --shots --format srt", 2, "name a folder");
    workspace.write("films/old/b.srt", "mine");
    workspace.run("caption run films --shots --format srt --out films");
    assert_eq!(
        workspace.read("films/a.srt"),
        workspace.run("caption run films/a.mp4 --shots --format srt").out
    );
    assert_eq!(workspace.read("films/old/b.srt"), "mine");
}
