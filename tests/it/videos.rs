//! From a folder of clips to captions.

use std::process::Command;

use crate::support::{CARELESS, SMALL, Workspace, json};

/// Classes, each with the word that its captions must have, and its clips' colour.
const CLASSES: [(&str, &str, [u8; 3]); 3] = [
    ("golf", "golf", [0, 200, 0]),
    ("ride_horse", "horse", [200, 0, 0]),
    ("PeelingTurnips", "turnips", [0, 0, 200]),
];

fn shade(colour: [u8; 3], number: u8) -> [u8; 3] {
    colour.map(|value| value + 5 * number)
}

fn with_pictures() -> Workspace {
    let workspace = Workspace::with_backbone();
    for (class, _, colour) in CLASSES {
        (0..4).for_each(|number| {
            workspace.draw(&format!("clips/{class}/{number}.png"), shade(colour, number))
        });
    }
    workspace
}

#[test]
#[ignore = "needs ffmpeg"]
fn the_walkthroughs_commands_work() {
    let workspace = Workspace::with_backbone();
    for (class, _, colour) in CLASSES {
        let name = |number| format!("(a)_clip+!_{class}_{number}.avi");
        (0..8).for_each(|number| {
            workspace.film(&format!("hmdb51/{class}/{}", name(number)), shade(colour, number))
        });
        let list: String = (0..8)
            .map(|number| format!("{} {} \n", name(number), if number == 3 { 2 } else { 1 }))
            .collect();
        workspace.write(format!("testTrainMulti_7030_splits/{class}_test_split1.txt"), list);
    }
    workspace.film("new.mp4", shade(CLASSES[2].2, 3));
    workspace.write("sentences.txt", "A zookeeper is riding a horse. A zookeeper rides a camel.\n");

    let page = include_str!("../../docs/walkthrough.md").replace("\\\n", "");
    let run = |line: &str| {
        let small = if line.starts_with("capsprout train") { SMALL } else { "" };
        let script = format!("capsprout() {{ \"$PROGRAM\" \"$@\"; }}; {line} {small}");
        let mut shell = Command::new("sh");
        let output = workspace
            .confine(shell.args(["-c", &script]).env("PROGRAM", env!("CARGO_BIN_EXE_capsprout")))
            .output()
            .unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let said: Vec<String> =
        page.lines().filter(|line| line.starts_with("capsprout ")).map(run).collect();
    let [check, train, caption, _, again] = &said[..] else { panic!("{said:?}") };
    assert!(check.contains("to ride + horse") && check.contains("to extract 42 frames"), "{check}");
    assert!(
        train.contains("3 clips are not in the training split") && train.contains("embedding"),
        "{train}"
    );
    assert!(caption.starts_with("new\t") && caption.contains(" peeling turnips"), "{caption}");
    let golf = json(&workspace.read("golf.json"));
    assert!(golf["(a)_clip+!_golf_3"].as_str().unwrap().contains("golf"), "{golf}");
    assert!(again.contains("from 6157 sentences") && !again.contains("extracting"), "{again}");
}

#[test]
fn class_folders_are_enough_and_a_bad_clip_stops_nothing() {
    let workspace = with_pictures();
    workspace.write("clips/golf/empty.png", "");
    workspace.write("clips/golf/text.jpg", "no picture");
    let check = workspace.expect("check --videos clips", 1).out;
    assert!(
        check.contains("empty.png: the file is empty")
            && check.contains("text.jpg: the image cannot"),
        "{check}"
    );
    let train = format!("train --videos clips --out run {SMALL} --set clips.frames=2");
    assert!(workspace.expect(&train, 1).err.contains("error: 2 clips could not be read"));
    assert_eq!(workspace.run(&train).err, "this run is already finished\n");

    let captions =
        json(&workspace.expect("caption run clips --set clips.image_folders=stills --json", 1).out);
    assert_eq!(captions.as_object().unwrap().len(), 12);
    for (class, word, _) in CLASSES {
        assert!(captions[format!("{class}/2")].as_str().unwrap().contains(word), "{captions}");
    }
    assert_eq!(json(&workspace.run("caption run --features run/features --json").out), captions);

    // The run takes two frames of a folder, and so sees only the second and the fourth.
    for (number, class) in [0, 1, 0, 1].into_iter().enumerate() {
        workspace.draw(&format!("frames/{number}.png"), shade(CLASSES[class].2, 2));
    }
    assert_eq!(
        json(&workspace.run("caption run frames --set clips.image_folders=frames --json").out)["frames"],
        captions["ride_horse/2"]
    );
    workspace.draw("clips/golf/0.png", [1; 3]);
    workspace.refuses(&train, 1, "the clips changed");
}

#[test]
fn a_shared_stores_clip_never_stands_in_for_another_file_of_its_name() {
    let workspace = with_pictures();
    workspace.draw("other/same.png", [1; 3]);
    workspace.draw("clips/golf/same.png", [2; 3]);
    workspace.run("extract other --out shared");
    let inputs = format!("--videos clips --features shared --out run {SMALL} {CARELESS}");
    assert!(
        workspace
            .expect(&format!("check {inputs}"), 1)
            .out
            .contains("the store has the id \"same\"")
    );
    workspace.refuses(&format!("check {inputs} --set clips.frames=8"), 1, "use its settings");
    workspace.expect(&format!("train {inputs}"), 1);
    let records = workspace.records("run/iterations/2.jsonl");
    assert!(records.len() == 12 && records.iter().all(|record| record["clip"] != "same"));
}

#[test]
fn a_backbone_may_be_a_folder_and_must_be_the_runs_own() {
    let workspace = with_pictures();
    workspace.add_fixture("backbones/dinov2", "light");
    workspace.add_fixture("backbones/siglip", "other");
    let said = workspace
        .run(&format!("train --videos clips --backbone light --out run {SMALL} {CARELESS}"))
        .err;
    assert!(!said.contains("embedding") && !workspace.path("run/model/text.safetensors").exists());
    let captions = workspace.run("caption run clips/golf/0.png").out;
    std::fs::rename(workspace.path("light"), workspace.path("moved")).unwrap();
    workspace.refuses("caption run clips/golf/0.png", 1, "give --backbone a folder");
    workspace.refuses("caption run clips/golf/0.png --backbone other", 1, "not from siglip@");
    workspace.refuses(
        "caption run clips/golf/0.png --set clips.frames=1",
        2,
        "a trained model takes only",
    );
    assert_eq!(workspace.run("caption run clips/golf/0.png --backbone moved").out, captions);
}

#[test]
fn the_text_tower_counts_is_cached_and_can_be_done_without() {
    let workspace = with_pictures();
    workspace.run("extract clips --out store --set clips.image_folders=stills");
    workspace.write("labels.csv", "golf/0,golf\ngolf/1,golf\nride_horse/0,horse\n");
    let train = |options: &str| {
        let said = workspace
            .run(&format!(
                "train --features store --labels labels.csv {SMALL} {CARELESS} {options}"
            ))
            .err;
        (
            said,
            workspace.read(&format!("{}/iterations/1.jsonl", options.split(' ').nth(1).unwrap())),
        )
    };
    let (first, cached, without) =
        (train("--out a"), train("--out b"), train("--out c --set text.tower=false"));
    assert!(first.0.contains("embedding") && !cached.0.contains("embedding"));
    assert!(workspace.files("a/model") == workspace.files("b/model") && first.1 != without.1);

    std::fs::remove_dir_all(workspace.path("hub")).unwrap();
    let offline = train("--out d");
    assert!(
        offline.0.contains("warning: this run goes without the text tower")
            && offline.1 == without.1
    );
    workspace.run("caption a --features store");
    workspace.refuses("caption a clips", 1, "HF_HUB_OFFLINE is set");
}

#[test]
fn a_run_with_the_text_tower_resumes_to_the_same_bytes() {
    let workspace = with_pictures();
    let train = |out: &str, iterations: u8| {
        workspace.run(&format!("train --videos clips --out {out} {SMALL} {CARELESS} --set refine.iterations={iterations}")).err
    };
    train("whole", 3);
    // As a run of three iterations stands after its second.
    train("broken", 2);
    workspace.write("broken/config.toml", workspace.read("whole/config.toml"));
    let mut progress = json(&workspace.read("broken/progress.json"));
    progress["stopped_because"].take();
    workspace.write("broken/progress.json", progress.to_string());
    let said = train("broken", 3);
    assert!(
        said.contains("resuming at iteration 3") && !said.contains("reading the corpus"),
        "{said}"
    );
    assert!(workspace.files("whole/model") == workspace.files("broken/model"));
    assert_eq!(
        workspace.read("whole/iterations/3.jsonl"),
        workspace.read("broken/iterations/3.jsonl")
    );
}

#[test]
fn later_iterations_learn_from_captions_and_ignored_labels_teach_nothing() {
    let workspace = with_pictures();
    let train = format!("train --videos clips --features store {SMALL}");
    workspace.run(&format!("{train} --out run --set refine.iterations=3"));
    let sources = |iteration: u8| {
        let records = workspace.records(&format!("run/iterations/{iteration}.jsonl"));
        let lessons = records.iter().flat_map(|record| record["lessons"].as_array().unwrap());
        let sources = lessons.map(|lesson| lesson["source"].as_str().unwrap().to_owned());
        Vec::from_iter(std::collections::BTreeSet::from_iter(sources))
    };
    assert_eq!([sources(2), sources(3)], [["corpus", "tree"], ["caption", "tree"]]);

    let ignoring =
        format!("{train} {CARELESS} --set labels.ignore=true --set clips.image_folders=stills");
    workspace.refuses(
        &format!("{ignoring} --out a --set text.tower=false"),
        1,
        "nothing to learn from",
    );
    workspace.run(&format!("{ignoring} --out a"));
    let ids = workspace.read("store/ids.txt");
    workspace.write("other.csv", ids.lines().map(|id| format!("{id},emu\n")).collect::<String>());
    workspace.run(&format!("{ignoring} --out b --labels other.csv"));
    assert!(workspace.files("a/model") == workspace.files("b/model"));
}
