//! A further round of training obeys bans, pins and corrections.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use capsprout::{Config, Device, Event, Inputs};
use serde_json::Value;

use crate::support::{Workspace, json};

const INPUTS: &str = "small.toml --features features --corpus corpus.conllu --labels labels.csv --set refine.epochs=25";

fn steer(workspace: &Workspace, rules: &str) -> Value {
    workspace.write("rules.csv", rules);
    json(&workspace.run(&format!("train {INPUTS} --out run --steer rules.csv --json")).out)
}

/// Of all clips, those for testing too.
fn captions(workspace: &Workspace) -> Vec<(String, String)> {
    let printed = workspace.run("caption run --features features").out;
    printed
        .lines()
        .map(|line| line.split_once('\t').unwrap())
        .map(|(id, text)| (id.into(), text.into()))
        .collect()
}

fn clips(workspace: &Workspace, options: &str) -> Vec<Value> {
    json(&workspace.run(&format!("inspect run --clips --json {options}")).out)["clips"]
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn bans_hold_in_trees_sentences_and_captions_until_they_are_lifted() {
    let workspace = Workspace::with_data();
    workspace.run(&format!("train {INPUTS} --out run"));
    let banned = ["robot", "dog is jumping", "dog is running"];
    let breaches = || {
        let said = format!(
            "{:?} {:?}",
            clips(&workspace, "")
                .iter()
                .map(|clip| [&clip["sentences"], &clip["best_tree"], &clip["caption"]])
                .collect::<Vec<_>>(),
            captions(&workspace)
        );
        banned.map(|words| said.contains(words))
    };
    assert_eq!(breaches(), [true; 3]);
    let outcome = steer(&workspace, "ban,Robot\nban,dog + to jump\nban,dog + running\n");
    assert!(outcome["best_iteration"] == 3 && outcome["iterations"][2]["round"] == 1, "{outcome}");
    assert_eq!(breaches(), [false; 3]);
    assert!(workspace.run("inspect run --since 2").out.contains("- a robot"));

    let files = workspace.files("run");
    steer(&workspace, "rule,what\nban,dog + running\nban,Robot\nban,dog + to jump\n");
    workspace.run(&format!("train {INPUTS} --out run"));
    assert!(files == workspace.files("run"));
    assert_eq!(steer(&workspace, "# no rules\n")["best_iteration"], 4);
    assert_eq!(breaches(), [true; 3]);
}

#[test]
fn pins_and_corrections_follow_their_clips_and_are_learnt() {
    let workspace = Workspace::with_data();
    workspace.run(&format!("train {INPUTS} --out run"));
    let lacks_a_cat = |(id, caption): &&(String, String)| {
        id.starts_with("train") && id != "train0" && !caption.contains("cat")
    };
    let other = captions(&workspace).iter().find(lacks_a_cat).unwrap().0.clone();
    let correction = "two zebras are grazing";
    steer(
        &workspace,
        &format!(
            "sentence,Two zebras are grazing.,train0\npin,cat + spin > in > kitchen,{other}\npin,jump > on > street\n"
        ),
    );
    let found = captions(&workspace);
    let caption = |clip: &str| found.iter().find(|entry| entry.0 == clip).unwrap().1.as_str();
    assert_eq!(caption("train0"), correction);
    assert!(
        ["a cat ", "spin", "in a kitchen"].iter().all(|part| caption(&other).contains(part)),
        "{}",
        caption(&other)
    );
    let jumping: Vec<_> = found.iter().filter(|entry| entry.1.contains("jump")).collect();
    assert!(
        jumping.len() > 10 && jumping.iter().all(|entry| entry.1.contains("on a street")),
        "{jumping:?}"
    );
    assert!(found.iter().filter(|entry| entry.1 == correction).count() < 20);
    assert_eq!(clips(&workspace, "")[0]["sentences"], serde_json::json!([correction]));
    assert!(
        workspace
            .run(&format!("inspect run --clip {other} --iteration 3"))
            .out
            .contains("pinned; ")
    );

    // The decoder itself has learnt the new words: untrained, each of the four would cost over 3.
    workspace.write("one.ids", "train0\n");
    let best =
        json(&workspace.run("caption run --features features --ids one.ids --n-best 1 --json").out);
    assert!(best["train0"][0]["log_probability"].as_f64().unwrap() > -8.0, "{best}");
}

#[test]
fn a_bad_rule_is_named_and_changes_nothing() {
    let workspace = Workspace::with_data();
    let inputs =
        "small.toml --features features --corpus corpus.conllu --labels labels.csv --out run";
    workspace.run(&format!("train {inputs}"));
    let (model, progress) = (workspace.files("run/model"), workspace.read("run/progress.json"));
    for (rules, message) in [
        (
            "ban,dog\npin,robut\n",
            "rules.csv:2: the graph has no concept \"robut\"; the nearest is \"robot\"",
        ),
        ("sentence,a dog,test0\n", "rules.csv:1: no training clip has the id \"test0\""),
        ("drop,dog\n", "rules.csv:1: the rule \"drop\" is not"),
    ] {
        workspace.write("rules.csv", rules);
        for command in ["check", "train"] {
            workspace.refuses(&format!("{command} {inputs} --steer rules.csv"), 1, message);
        }
    }
    assert!(
        model == workspace.files("run/model") && progress == workspace.read("run/progress.json")
    );
}

#[test]
fn a_round_that_was_stopped_ends_with_the_same_bytes() {
    let workspace = Workspace::with_data();
    workspace.write("rules.csv", "ban,cat\nsentence,a zebra naps,train1\n");
    let mut config = Config::load(workspace.path("small.toml")).unwrap();
    config.set("refine.iterations", "4").unwrap();
    let train = |folder: &str, rules: Option<&str>, stop_at: &str| {
        let mut inputs = Inputs::default();
        (inputs.features, inputs.labels) =
            (Some(workspace.path("features")), Some(workspace.path("labels.csv")));
        (inputs.corpus, inputs.steering) =
            (vec![workspace.path("corpus.conllu")], rules.map(|name| workspace.path(name)));
        let watch = |event: &Event| {
            if matches!(event, Event::Stage { name, .. } if name == stop_at) {
                resume_unwind(Box::new(()));
            }
        };
        catch_unwind(AssertUnwindSafe(|| {
            capsprout::train(&config, &inputs, workspace.path(folder), Device::Cpu, watch).unwrap()
        }))
        .is_ok()
    };
    assert!(["whole", "broken"].iter().all(|folder| !train(
        folder,
        None,
        "iteration 3: captioning"
    )));
    assert!(train("whole", Some("rules.csv"), ""));
    assert!(!train("broken", Some("rules.csv"), "iteration 3: captioning"));
    // Its weights are from before the new words, and it obeys already.
    assert!(!workspace.run("caption broken --features features").out.contains("cat"));
    assert!(!train("broken", None, "iteration 4: captioning"));
    assert!(train("broken", Some("rules.csv"), ""));
    assert!(workspace.results("whole") == workspace.results("broken"));
}
