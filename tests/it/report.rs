//! The report, `inspect` and `caption` give one answer, with a reason for each word; and the rules
//! that are made in the page steer the run.

use serde_json::Value;

use crate::classes::paint_classes;
use crate::support::{SMALL, Workspace, json};

fn train(workspace: &Workspace, options: &str) -> crate::support::Printed {
    workspace
        .run(&format!("train --videos clips --out run {SMALL} --set refine.min_steps=30 {options}"))
}

/// One red truck is filed as a blue one.
fn trained() -> Workspace {
    let workspace = Workspace::with_backbone();
    paint_classes(&workspace);
    let [from, to] = ["red_truck/red_truck-3.png", "blue_truck/stray.png"]
        .map(|own| workspace.path(format!("clips/{own}")));
    std::fs::rename(from, to).unwrap();
    train(&workspace, "");
    workspace
}

fn printed(workspace: &Workspace, command: &str) -> Value {
    json(&workspace.run(&format!("{command} --json")).out)
}

#[test]
fn inspect_gives_the_captions_that_users_get_with_their_reasons() {
    let workspace = trained();
    let (told, free) = (
        printed(&workspace, "caption run clips --labels folders"),
        printed(&workspace, "caption run clips --set clips.image_folders=stills"),
    );
    let listed = printed(&workspace, "inspect run --clips");
    assert_eq!(listed["clips"].as_array().unwrap().len(), 32);
    for row in listed["clips"].as_array().unwrap() {
        let id = row["clip"].as_str().unwrap();
        assert!(row["caption"] == told[id] && row["caption_without_label"] == free[id], "{row}");
    }
    assert!(told["stray"] != free["stray"]);

    let source = |reasoned: &Value, word: &str| {
        let words = reasoned["words"].as_array().unwrap();
        words.iter().find(|own| own["word"] == word).unwrap()["source"].clone()
    };
    let stray = printed(&workspace, "inspect run --clip stray");
    assert_eq!(source(&stray["captions"]["with_label"], "blue"), "label");
    assert_eq!(source(&stray["captions"]["without_label"], "red"), "class");
    let explained = printed(&workspace, "caption run new/no_vest --explain");
    assert_eq!(source(&explained["no_vest"]["choice"], "vest"), "class");
    let drawn = workspace.run("caption run new/no_vest --explain").out;
    assert!(drawn.contains("the name of the class that the clip looks like"), "{drawn}");

    let drawn = workspace.run("inspect run --clip solarpanels-0 --iteration 2").out;
    let named =
        drawn.lines().filter(|line| line.ends_with("there are solar panels") && line.contains('.'));
    assert!(
        named.clone().any(|line| line.contains("class's name"))
            && !named.clone().any(|line| line.contains("corpus")),
        "{drawn}"
    );
    assert!(workspace.run("export run").out.contains(r#""made_by":"class_name""#));
    let overview = printed(&workspace, "inspect run");
    assert_eq!(overview["to_fix"]["misnamed"][0]["clip"], "stray");
    let thin = overview["to_fix"]["thin_labels"].as_array().unwrap();
    assert!(
        thin.iter().any(|own| own["label"] == "solarpanels" && own["sentences"] == 1),
        "{thin:?}"
    );

    workspace.refuses("caption run --report new/no_vest/no_vest.png new", 1, "ends in .html");
}

#[test]
fn a_round_of_steering_says_what_it_changed_and_warns_of_harm() {
    let workspace = trained();
    workspace.write(
        "rules.csv",
        "rule,what,label\nsentence,a fire engine is waiting,red_truck\nban,vests,\n",
    );
    let said = train(&workspace, "--steer rules.csv");
    assert!(said.out.contains("→ a fire engine is waiting"), "{}", said.out);
    assert!(
        said.err.contains("0 of 8 held-out captions name \"no_vest\", where 8 did"),
        "{}",
        said.err
    );
    assert_eq!(printed(&workspace, "inspect run")["round"]["harms"].as_array().unwrap().len(), 1);
    let listed = printed(&workspace, "inspect run --label red_truck");
    assert_eq!(listed["clips"][0]["caption"], "a fire engine is waiting");
}

#[test]
#[ignore = "needs CAPSPROUT_PYTHON"]
fn rules_made_in_the_page_outlast_a_reload_and_change_a_new_clips_caption() {
    let workspace = trained();
    workspace
        .write("told.json", printed(&workspace, "caption run clips --labels folders").to_string());
    workspace.run("caption run new --report new.html");
    workspace.python("classes.py", &["run/report.html", "told.json"]);
    workspace.python("new_clips.py", &["new.html"]);
    workspace.python("steer.py", &["run/report.html", "steering.csv"]);
    workspace.run(&format!("check --videos clips {SMALL} --steer steering.csv"));
    train(&workspace, "--steer steering.csv");
    assert_eq!(printed(&workspace, "caption run new")["red_truck"], "a fire engine is waiting");
}
