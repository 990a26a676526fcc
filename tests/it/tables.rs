//! Captions as tables: their formats, resuming, paths from standard input, and packs.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::support::{Workspace, json};

#[test]
fn every_format_is_read_back_as_captions_and_as_labels() {
    let workspace = Workspace::with_colour_model();
    // Windows allows no quotation mark in a file's name.
    let awkward = if cfg!(windows) { "-1, a" } else { "-1, \"a\"" };
    workspace.draw(&format!("clips/golf/{awkward}.png"), [0, 210, 0]);
    let captions = json(&workspace.run("caption run clips --json").out);
    for name in ["all.jsonl", "all.csv", "all.json"] {
        workspace.run(&format!("caption run clips --out {name}"));
        let read = |role| {
            json(&workspace.run(&format!("check --videos clips --{role} {name} --json")).out)
        };
        let (captioned, labelled) = (read("captions"), read("labels"));
        assert_eq!(captioned["clips"].as_array().unwrap().len(), 9, "{name}");
        for clip in captioned["clips"].as_array().unwrap() {
            assert_eq!(clip["captions"][0], captions[clip["id"].as_str().unwrap()], "{name}");
        }
        assert_eq!(labelled["clips"][0]["labels"][0], "golf", "{name}");
    }
    let printed = workspace.run("caption run clips --format jsonl").out;
    assert_eq!(json(printed.lines().last().unwrap())["file_name"], "ride_horse/hd.png");
    assert_eq!(workspace.records("all.jsonl")[8]["file_name"], "clips/ride_horse/hd.png");
}

#[test]
fn a_table_that_was_cut_anywhere_is_finished_alike() {
    let workspace = Workspace::with_colour_model();
    for name in ["a.jsonl", "a.csv", "a.json"] {
        let (command, ledger) =
            (format!("caption run clips --out {name}"), format!(".{name}.capsprout"));
        workspace.run(&command);
        let (whole, recorded) = (workspace.read(name), workspace.read(&ledger));
        let [some, most] = [recorded.len() / 2, recorded.len() - 9];
        for (table, of_ledger) in
            [(0, 20), (70, some), (whole.len() / 2, most), (whole.len(), recorded.len())]
        {
            // The ledger is always ahead of the table.
            workspace.write(name, &whole[..table]);
            workspace.write(&ledger, &recorded[..of_ledger]);
            workspace.run(&command);
            assert_eq!(workspace.read(name), whole, "{table} {of_ledger}");
        }
    }
}

#[test]
fn a_table_takes_new_clips_and_nothing_that_would_spoil_it() {
    let workspace = Workspace::with_colour_model();
    workspace.run("caption run clips/golf --out a.jsonl");
    // What is done is not read again, however its path is spelt.
    workspace.write("clips/golf/ga.png", "damaged");
    workspace.draw("new/gb.png", [205, 0, 0]);
    assert!(
        workspace.run("caption run run/../clips/golf --out a.jsonl").err.contains("kept the 4")
    );
    workspace.run("caption run new --out a.jsonl");
    let rows = workspace.records("a.jsonl");
    assert!(rows.len() == 5 && rows[4]["id"] == "new/gb.png" && rows[4]["label"] == "ride_horse");

    workspace.refuses(
        "caption run new --out a.jsonl --max-words 3",
        1,
        "another model, format or options",
    );
    let edited = workspace.read("a.jsonl").replace("golf", "gulf");
    workspace.write("a.jsonl", &edited);
    workspace.refuses("caption run new --out a.jsonl", 1, "was changed");
    workspace.write("mine.csv", "clip,label\n");
    workspace.refuses("caption run new --out mine.csv", 1, "did not begin it");
    assert!(workspace.read("a.jsonl") == edited && workspace.read("mine.csv") == "clip,label\n");
    std::fs::remove_file(workspace.path("a.jsonl")).unwrap();
    workspace.run("caption run new --out a.jsonl --max-words 5");
    assert_eq!(workspace.records("a.jsonl").len(), 1);
}

#[test]
fn each_line_of_standard_input_is_answered_before_the_next_is_sent() {
    let workspace = Workspace::with_colour_model();
    workspace.draw("other folder/ga.png", [205, 0, 0]);
    let mut command = workspace.command("caption run - --format jsonl");
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let mut answers = BufReader::new(output).lines();
    for (lines, id, label) in [
        ("\u{feff}clips/golf/ga.png\r\n", "ga", "golf"),
        ("\ngone.png\nclips/ride_horse/hb.png\n", "hb", "ride_horse"),
        ("other folder/ga.png\n", "other folder/ga.png", "ride_horse"),
    ] {
        input.write_all(lines.as_bytes()).unwrap();
        let row = json(&answers.next().unwrap().unwrap());
        assert!(row["id"] == id && row["label"] == label, "{row}");
    }
    drop(input);
    let ended = child.wait_with_output().unwrap();
    assert!(
        ended.status.code() == Some(1)
            && String::from_utf8_lossy(&ended.stderr).contains("gone.png")
    );
}

#[test]
fn a_pack_has_a_card_and_opens_from_the_hub_s_cache() {
    let workspace = Workspace::with_colour_model();
    workspace.run("pack run --out packed");
    let card = workspace.read("packed/README.md");
    for expected in [
        "---\nlibrary_name: capsprout\n",
        "8 clips, of which 8 have labels",
        "capsprout's own corpus",
        "| ride\\_horse | 4 | 100% |",
        "siglip-base-patch16-224 | Not included | Apache-2.0 |",
    ] {
        assert!(card.contains(expected), "{expected} is not in:\n{card}");
    }
    workspace.run("pack packed --out again");
    assert_eq!(workspace.read("again/README.md"), card);

    #[cfg(unix)]
    for (model, status) in [("models--me--mine", 0), ("elsewhere", 1)] {
        for ((path, content), number) in workspace.files("packed").into_iter().zip(0..) {
            let (blob, link) = (
                format!("{model}/blobs/{number}"),
                workspace.path(format!("{model}/snapshots/a")).join(path),
            );
            workspace.write(&blob, content);
            std::fs::create_dir_all(link.parent().unwrap()).unwrap();
            std::os::unix::fs::symlink(workspace.path(blob), link).unwrap();
        }
        workspace.expect(&format!("caption {model}/snapshots/a clips/golf/ga.png"), status);
    }
}
