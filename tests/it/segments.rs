//! Timed rows are clips: for checking, extracting, training, validating and scoring.

use std::process::Command;

use crate::records::{CORPUS, TINY_CORPUS, understood};
use crate::support::{CARELESS, SMALL, Workspace, json};

/// With `clips/v_tape.mp4`: four seconds at ten frames each, and no two frames alike.
fn with_tape() -> Workspace {
    let workspace = Workspace::with_backbone();
    workspace.write("corpus.txt", CORPUS);
    workspace.write("clips/v_tape.mp4", "");
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(["-loglevel", "error", "-y", "-f", "lavfi", "-i", "testsrc=s=64x64:r=10:d=4"]);
    assert!(ffmpeg.arg(workspace.path("clips/v_tape.mp4")).status().unwrap().success());
    workspace
}

#[test]
#[ignore = "needs ffmpeg"]
fn each_timed_row_is_a_clip() {
    let workspace = with_tape();
    for labels in [
        "video,start,end,label\nv_tape.mp4,0,1.5,dog\nv_tape.mp4,2,4,cat\n",
        "video_id,start_timestamp,stop_timestamp,noun\nv_tape,00:00:00.00,00:00:01.50,dog\nv_tape,00:00:02.00,00:00:04.00,cat\n",
        "video,start_frame,end_frame,label\nv_tape,0,15,dog\nv_tape,20,40,cat\n",
        r#"{"database": {"tape": {"annotations": [{"segment": [0, 1.5], "label": "dog"}, {"segment": [2, 4], "label": "cat"}]}}}"#,
    ] {
        workspace.write("labels", labels);
        let clips = understood(&workspace, "--videos clips --labels labels");
        assert_eq!(clips, "v_tape@0-1.5=dog; v_tape@2-4=cat", "{labels}");
    }
    workspace.write("labels", "video,start,end,label\nv_tape,3,9,dog\nv_tape,20,30,cat\n");
    let report =
        workspace.expect(&format!("check --videos clips --labels labels {TINY_CORPUS} --json"), 1);
    let clips = &json(&report.out)["clips"];
    assert_eq!([&clips[0]["start"], &clips[0]["end"]], [3.0, 4.0]);
    assert!(clips[1].is_null() && report.err.contains("labels:3: "), "{}", report.err);
}

#[test]
#[ignore = "needs ffmpeg"]
fn kinetics_times_name_files_that_are_cut() {
    let workspace = with_tape();
    workspace.film("clips/b_000030_000040.mp4", [9; 3]);
    workspace.write(
        "labels.csv",
        "label,youtube_id,time_start,time_end\ndog,v_tape,100,110\ncat,b,30,40\n",
    );
    assert_eq!(
        understood(&workspace, "--videos clips --labels labels.csv"),
        "b_000030_000040=cat; v_tape=dog"
    );
}

#[test]
#[ignore = "needs ffmpeg"]
fn stretches_are_extracted_trained_on_validated_and_scored() {
    let workspace = with_tape();
    workspace.write(
        "labels.csv",
        "video,start_frame,end_frame,label\nv_tape,0,10,dog\nv_tape,10,15,cat\n",
    );
    workspace.write(
        "val.json",
        r#"{"v_tape": {"timestamps": [[2, 3], [3, 4]], "sentences": ["A dog runs.", "A cat sleeps."]}}"#,
    );
    let tables = "--labels labels.csv --val val.json";
    workspace.run("extract clips --out whole");
    workspace.refuses(
        &format!("check --features whole {tables}"),
        1,
        "the feature store has whole videos",
    );
    assert_eq!(
        json(&workspace.run(&format!("extract clips {tables} --out store --json")).out)["added"],
        4
    );
    assert_eq!(
        understood(&workspace, &format!("--features store {tables}")),
        "v_tape@0-1=dog; v_tape@1-1.5=cat"
    );

    let train = format!("train --videos clips {tables} --out run {TINY_CORPUS} {SMALL} {CARELESS}");
    let said = workspace.run(&train).err;
    assert!(said.contains("2 labelled and 0 captioned clips, and validating on 2"), "{said}");
    let records = workspace.records("run/iterations/1.jsonl");
    assert_eq!(
        Vec::from_iter(records.iter().map(|record| &record["clip"])),
        ["v_tape@0-1", "v_tape@1-1.5"]
    );

    workspace.write("val.ids", "v_tape@2-3\nv_tape.mp4@3.0-4.0\n");
    workspace
        .write("hyps.json", workspace.run("caption run --features store --ids val.ids --json").out);
    assert_eq!(json(&workspace.run("score hyps.json val.json --json").out)["clips"], 2);
    workspace.write("hyps.csv", "video,start,end,caption\nv_tape.mp4,0:03,0:04,a cat sleeps\nv_tape.mp4,0:02,0:03,a dog runs\n");
    assert_eq!(json(&workspace.run("score hyps.csv val.json --json").out)["rouge_l"], 100.0);
}
