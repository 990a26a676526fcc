//! A corpus that is written from the clips, and the detail and neutrality of captions.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use capsprout::{Config, Device, Event, Inputs};

use crate::classes::paint_classes;
use crate::support::{CARELESS, SMALL, Workspace, json};

const TRAIN: &str = "--videos clips --corpus written --set text.writer=writer";

fn with_writer() -> Workspace {
    let workspace = Workspace::with_backbone();
    workspace.add_fixture("backbones/smolvlm", "writer");
    paint_classes(&workspace);
    workspace
}

#[test]
fn a_written_corpus_is_saved_marked_and_not_needed_afterwards() {
    let workspace = with_writer();
    let said = workspace.run(&format!("check {TRAIN}")).out;
    assert!(
        said.contains("writer: writer") && said.contains("to write a corpus from 32 clips"),
        "{said}"
    );
    workspace.run(&format!("train {TRAIN} --out run {SMALL} {CARELESS}"));
    let (written, corpus) =
        (workspace.read("run/written.txt"), workspace.read("run/model/sentences.txt"));
    let (mark, sentences) = written.split_once('\n').unwrap();
    assert_eq!(mark, "# model-written from 32 clips");
    assert!(!sentences.is_empty() && !corpus.contains("model-written"));
    assert!(
        sentences
            .lines()
            .all(|own| own.starts_with("a ") && corpus.lines().any(|line| line == own)),
        "{written}"
    );
    let marked = json(&workspace.read("run/model/sources.json"))["written"].to_string();
    assert!(sentences.lines().all(|own| marked.contains(own)), "{marked}");
    std::fs::remove_dir_all(workspace.path("writer")).unwrap();
    assert_eq!(workspace.run("caption run new").out.lines().count(), 4);

    // As an editor on Windows saves it.
    workspace.write("edited.txt", format!("\u{feff}{mark}\r\na walrus is driving a red truck\r\n"));
    workspace.run(&format!(
        "train --videos clips --corpus shipped --corpus edited.txt --out other {SMALL} {CARELESS}"
    ));
    let marked = &json(&workspace.read("other/model/sources.json"))["written"];
    assert_eq!(*marked, serde_json::json!(["a walrus is driving a red truck"]));
}

#[test]
fn without_the_hub_the_shipped_corpus_serves_but_a_named_writer_must_be_there() {
    let workspace = Workspace::with_backbone();
    paint_classes(&workspace);
    let inputs = format!("--videos clips --corpus written {SMALL} {CARELESS}");
    assert!(workspace.run(&format!("check {inputs}")).out.contains("to be downloaded (2 GB)"));
    let said = workspace.run(&format!("train {inputs} --out run")).err;
    assert!(
        said.contains("the shipped one serves") && !workspace.path("run/written.txt").exists(),
        "{said}"
    );
    workspace.refuses(
        &format!("train {inputs} --out other --set text.writer=clips"),
        1,
        "there is no config.json here",
    );
}

#[test]
fn writing_goes_on_where_it_was_stopped() {
    let workspace = with_writer();
    for (path, content) in workspace.files("clips") {
        let name = path.file_stem().unwrap().to_string_lossy();
        for copy in ["a", "b"] {
            workspace.write(
                format!("clips/{}/{name}{copy}.png", path.parent().unwrap().display()),
                &content,
            );
        }
    }
    let (mut config, mut inputs) = (Config::default(), Inputs::default());
    for (key, folder) in [
        ("text.writer", "writer"),
        ("backbone.model", "hub/models--google--siglip-base-patch16-224/snapshots/tiny"),
    ] {
        config.set(key, workspace.path(folder).to_str().unwrap()).unwrap();
    }
    (inputs.videos, inputs.corpus) = (Some(workspace.path("clips")), vec!["written".into()]);
    let first_progress = || {
        let (mut is_writing, mut progress) = (false, 0);
        let stop = |event: &Event| match event {
            Event::Stage { name, .. } => is_writing = name.starts_with("writing a corpus"),
            Event::Progress { done, .. } if is_writing => {
                progress = *done;
                resume_unwind(Box::new(()));
            }
            _ => {}
        };
        let train = || capsprout::train(&config, &inputs, workspace.path("run"), Device::Cpu, stop);
        assert!(catch_unwind(AssertUnwindSafe(train)).is_err());
        progress
    };
    assert_eq!([first_progress(), first_progress()], [64, 96]);
}

#[test]
fn captions_can_be_brief_and_neutral_in_any_english_run() {
    let workspace = Workspace::with_data();
    let people = |file: &str| workspace.read(file).replace("cat", "woman").replace("robot", "man");
    ["labels.csv", "corpus.conllu"].iter().for_each(|file| workspace.write(file, people(file)));
    workspace.run("train small.toml --features features --corpus corpus.conllu --labels labels.csv --out run --set refine.epochs=25");
    let caption = |options: &str| {
        workspace.run(&format!("caption run --features features --ids test.ids {options}"))
    };
    let (normal, neutral) = (caption("").out, caption("--set captioner.neutral_people=true").out);
    assert!(normal.contains("woman") && normal.contains(" in a "), "{normal}");
    assert!(!neutral.contains("man ") && neutral.contains("a person is"), "{neutral}");
    let brief = caption("--detail brief").out;
    assert!(brief.len() < normal.len() && !brief.contains(" in a "), "{brief}");
    let full = caption("--detail full");
    assert!(full.out == normal && full.err.contains("cannot check details"), "{}", full.err);
}
