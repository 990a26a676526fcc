//! Labels that are classes govern the captions.

use serde_json::Value;

use crate::support::{SMALL, Workspace, json};

/// Each with what its captions must have, and the colour of its pictures.
const CLASSES: [(&str, &str, [u8; 3]); 4] = [
    ("red_truck", "red truck", [200, 20, 20]),
    ("blue_truck", "blue truck", [20, 20, 200]),
    ("no_vest", "no vest", [20, 200, 20]),
    ("solarpanels", "solar panels", [200, 200, 20]),
];

/// With stripes, so that it is not blank.
fn paint(workspace: &Workspace, name: &str, colour: [u8; 3], shade: u8) {
    let pixel =
        |column: u32, _| colour.map(|value| value + 3 * shade + (column / 4 % 2) as u8 * 25).into();
    workspace.write(name, "");
    image::RgbImage::from_fn(32, 32, pixel).save(workspace.path(name)).unwrap();
}

/// Eight pictures of each class in `clips`, and one in `new`.
pub fn paint_classes(workspace: &Workspace) {
    for (class, _, colour) in CLASSES {
        (0..8).for_each(|shade| {
            paint(workspace, &format!("clips/{class}/{class}-{shade}.png"), colour, shade)
        });
        paint(workspace, &format!("new/{class}/{class}.png"), colour, 4);
    }
}

fn rows(workspace: &Workspace, arguments: &str) -> Vec<Value> {
    workspace
        .run(&format!("caption run {arguments} --format jsonl"))
        .out
        .lines()
        .map(json)
        .collect()
}

fn assert_names(row: &Value, class: usize) {
    let caption = row["caption"].as_str().unwrap();
    let named = Vec::from_iter((0..CLASSES.len()).filter(|&own| caption.contains(CLASSES[own].1)));
    assert!(named == [class] && row["label"] == CLASSES[class].0, "{row}");
}

#[test]
fn classes_govern_lessons_and_captions() {
    let workspace = Workspace::with_backbone();
    paint_classes(&workspace);
    let said = workspace
        .run(&format!("train --videos clips --out run {SMALL} --set refine.min_steps=30"))
        .out;
    assert!(said.contains("On 32 held-out clips, 100% of captions name their class"), "{said}");
    let table = json(&workspace.run("inspect run --classes --json").out);
    assert!(table["classes"].as_array().unwrap().iter().all(|row| row["named"] == 8), "{table}");

    for record in workspace.records("run/iterations/2.jsonl") {
        let own = CLASSES.iter().position(|class| record["written_labels"][0] == class.0).unwrap();
        let lessons = record["lessons"].as_array().unwrap();
        assert!(!lessons.is_empty());
        for sentence in lessons.iter().map(|lesson| lesson["sentence"].as_str().unwrap()) {
            let has = |class: usize| sentence.contains(CLASSES[class].1);
            assert!((0..CLASSES.len()).all(|class| has(class) == (class == own)), "{sentence}");
        }
    }
    new_clips_are_named_with_a_confidence(&workspace);
    given_labels_overrule_the_model(&workspace);
    a_blank_clip_and_a_foreign_one_get_no_class(&workspace);
    a_rule_for_a_label_reaches_its_new_clips(&workspace);
}

fn new_clips_are_named_with_a_confidence(workspace: &Workspace) {
    for (class, (name, ..)) in CLASSES.iter().enumerate() {
        let row = &rows(workspace, &format!("new/{name}"))[0];
        assert_names(row, class);
        assert!(
            row["id"] == *name && row["path"].as_str().unwrap().ends_with(&format!("{name}.png"))
        );
        assert!(
            (0.5..1.0).contains(&row["confidence"].as_f64().unwrap()) && row.get("start").is_none(),
            "{row}"
        );
    }
}

fn given_labels_overrule_the_model(workspace: &Workspace) {
    paint(workspace, "filed/no_vest/a.png", CLASSES[0].2, 4);
    for place in ["filed", "filed/no_vest"] {
        let row = &rows(workspace, &format!("{place} --labels folders"))[0];
        assert_names(row, 2);
        assert!(row["confidence"].as_f64().unwrap() < 0.2, "{row}");
    }
    workspace.write("known.csv", "clip,label\nred_truck,Blue Truck\nblue_truck,grey_heron\n");
    let found = rows(workspace, "new --labels known.csv");
    let row = |id: &str| found.iter().find(|row| row["id"] == id).unwrap();
    assert_names(row("red_truck"), 1);
    assert_names(row("no_vest"), 2);
    assert!(row("blue_truck")["caption"].as_str().unwrap().contains("grey heron"), "{found:?}");

    workspace.run("extract new --out store");
    workspace.write("ids.txt", "red_truck\n");
    let found = rows(workspace, "--features store --ids ids.txt --labels known.csv");
    assert_names(&found[0], 1);
    assert!(found.len() == 1 && found[0]["path"].is_null());
    workspace.refuses("caption run --features store --labels folders", 1, "give a file of labels");
}

fn a_blank_clip_and_a_foreign_one_get_no_class(workspace: &Workspace) {
    workspace.draw("black.png", [0; 3]);
    let said = workspace.run("caption run black.png");
    assert!(said.out == "black\t\n" && said.err.contains("1 clips are blank"), "{}", said.err);
    let pixel = |column: u32, row: u32| [255 * ((column / 2 + row / 2) % 2) as u8; 3].into();
    image::RgbImage::from_fn(32, 32, pixel).save(workspace.path("chequered.png")).unwrap();
    let row = &rows(workspace, "chequered.png")[0];
    let caption = row["caption"].as_str().unwrap();
    assert!(row["label"].is_null() && row["confidence"].as_f64().unwrap() < 0.5, "{row}");
    assert!(!caption.is_empty() && CLASSES.iter().all(|class| !caption.contains(class.1)), "{row}");
}

fn a_rule_for_a_label_reaches_its_new_clips(workspace: &Workspace) {
    workspace.write("rules.csv", "rule,what,label\nsentence,a fire engine is waiting,red_truck\n");
    workspace.run(&format!(
        "train --videos clips --out run {SMALL} --set refine.min_steps=30 --steer rules.csv"
    ));
    let row = &rows(workspace, "new/red_truck")[0];
    assert!(row["caption"] == "a fire engine is waiting" && row["label"] == "red_truck", "{row}");
}

#[test]
fn check_shows_how_names_are_read_and_how_to_give_a_phrase() {
    let workspace = Workspace::new();
    workspace.write("labels.csv", "clip,label\na,corn_dog\nb,dog\nc,not_dog\nd,k9\n");
    let said = workspace.run("check --labels labels.csv");
    for phrase in ["\"a corn dog\"", "\"a dog\"", "\"no dog\""] {
        assert!(said.out.contains(phrase), "{}", said.out);
    }
    assert!(
        said.err.contains("cannot be read as English") && said.err.contains("labels.lexicon"),
        "{}",
        said.err
    );
    workspace.write("phrases.tsv", "k9\ta police van\n");
    let said = workspace.run("check --labels labels.csv --set labels.lexicon=phrases.tsv");
    assert!(
        said.out.contains("\"a police van\"") && !said.err.contains("cannot be read"),
        "{}",
        said.out
    );
}
