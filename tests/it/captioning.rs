//! The options of `caption`.

use std::process::Command;

use crate::support::{SMALL, Workspace, json};

const CAPTION: &str = "caption run --features features --ids test.ids";

fn trained() -> Workspace {
    let workspace = Workspace::with_data();
    workspace.run("train small.toml --features features --corpus corpus.conllu --labels labels.csv --out run --set refine.epochs=10");
    workspace
}

#[test]
fn the_n_best_are_ranked_distinct_and_led_by_the_caption() {
    let workspace = trained();
    let captions = json(&workspace.run(&format!("{CAPTION} --beam 8 --json")).out);
    // The run's beam of 5 is widened to find them.
    let lists = json(&workspace.run(&format!("{CAPTION} --n-best 8 --json")).out);
    for (clip, list) in lists.as_object().unwrap() {
        let list = list.as_array().unwrap();
        assert!(list.len() == 8 && list[0]["caption"] == captions[clip], "{list:?}");
        for (place, pair) in list.windows(2).enumerate() {
            assert!(pair[0]["score"].as_f64() >= pair[1]["score"].as_f64());
            assert!(pair[0]["log_probability"].as_f64().unwrap() < 0.0);
            assert!(list[..=place].iter().all(|other| other["caption"] != pair[1]["caption"]));
        }
    }
    let lines = workspace.run(&format!("{CAPTION} --n-best 2")).out;
    assert_eq!(lines.lines().count(), 200);
    assert!(lines.lines().all(|line| line.split('\t').nth(2).unwrap().parse::<f32>().is_ok()));
}

#[test]
fn length_limits_hold_and_options_that_clash_are_refused() {
    let workspace = trained();
    for (options, lengths) in [("--max-words 4", 1..=4), ("--min-words 12 --beam 1", 12..=20)] {
        for line in workspace.run(&format!("{CAPTION} {options}")).out.lines() {
            assert!(lengths.contains(&line.split(' ').count()), "{line}");
            assert!(!line.ends_with(" a") && !line.ends_with(" is"), "{line}");
        }
    }
    for (options, status, message) in [
        ("--min-words 5 --max-words 4", 2, "--min-words is over --max-words"),
        ("--min-words 21", 1, "at least 21 words and at most 20"),
        ("--beam 2 --n-best 3", 2, "--n-best is over --beam"),
        ("--beam 0", 2, "1..=100"),
        ("--window 5", 2, "cannot be used with"),
        ("--format srt", 2, "--window"),
    ] {
        workspace.refuses(&format!("{CAPTION} {options}"), status, message);
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn each_window_of_a_video_gets_the_caption_of_what_it_shows() {
    let workspace = Workspace::with_backbone();
    for number in 0..4 {
        workspace.draw(&format!("clips/golf/{number}.png"), [0, 200 + 5 * number, 0]);
        workspace.draw(&format!("clips/ride_horse/{number}.png"), [200 + 5 * number, 0, 0]);
    }
    workspace.run(&format!("train --videos clips --out run {SMALL}"));
    let green_then_red =
        "color=s=32x32:r=10:d=5.5,format=rgb24,geq=r=205*gte(T\\,2):g=205*lt(T\\,2):b=0";
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(["-loglevel", "error", "-f", "lavfi", "-i", green_then_red]);
    assert!(ffmpeg.arg(workspace.path("long.mp4")).status().unwrap().success());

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
    workspace.refuses("caption run long.mp4 long.mp4 --window 2", 2, "takes one video");
    workspace.refuses("caption run long.mp4 --window nan", 2, "0.1 or more");
}
