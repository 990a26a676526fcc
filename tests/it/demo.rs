//! The method, on clips whose truth is known.

use serde_json::Value;

use crate::support::{QUICK, Workspace, json};

/// The actor, action, bystander and place of a clip, from its first reference.
fn truth<'a>(references: &'a Value, clip: &str) -> [&'a str; 4] {
    let words: Vec<&str> = references[clip][0].as_str().unwrap().split(' ').collect();
    [words[1], words[3], words[6], words[9]]
}

fn share(results: impl Iterator<Item = bool>) -> f64 {
    let results: Vec<bool> = results.collect();
    assert!(results.len() >= 50);
    results.iter().filter(|&&result| result).count() as f64 / results.len() as f64
}

/// The share of new clips whose caption has the actor as its subject.
fn actors_found(workspace: &Workspace) -> f64 {
    let captions = json(
        &workspace
            .run("caption run --features run/demo/features --ids run/demo/test.ids --json")
            .out,
    );
    let references = json(&workspace.read("run/demo/refs-test.json"));
    let captions = captions.as_object().unwrap().iter();
    share(captions.map(|(clip, caption)| {
        caption.as_str().unwrap().split(' ').nth(1) == Some(truth(&references, clip)[0])
    }))
}

#[test]
fn captions_name_what_the_label_did_not_and_who_acts() {
    let workspace = Workspace::new();
    let printed = workspace.run("train configs/demo.toml --out run").out;
    let best =
        json(&workspace.run("train configs/demo.toml --out run --json").out)["best_iteration"]
            .clone();
    let records = workspace.records(&format!("run/iterations/{best}.jsonl"));
    for shown in
        [&records[0]["labels"][0], &records[0]["trees"][0]["sentence"], &records[0]["caption"]]
    {
        assert!(printed.contains(shown.as_str().unwrap()), "{printed}");
    }

    // A label is one word, so three true things and nothing false is two beyond the label.
    let references = json(&workspace.read("run/demo/refs-train.json"));
    let says_more = share(records.iter().map(|record| {
        let truth = truth(&references, record["clip"].as_str().unwrap());
        let words = record["caption"].as_str().unwrap().split(' ');
        let things: Vec<&str> =
            words.filter(|word| !["a", "is", "in", "on", "near"].contains(word)).collect();
        things.len() >= 3 && things.iter().all(|thing| truth.contains(thing))
    }));
    assert!(says_more > 0.9, "{says_more}");

    let root_is = |record: &Value, role: usize, accepted: bool| {
        let truth = truth(&references, record["clip"].as_str().unwrap());
        let is_it = |root: &&Value| {
            root["noun"] == truth[role]
                && truth[1].starts_with(root["verb"].as_str().unwrap_or("-"))
        };
        record["roots"]
            .as_array()
            .unwrap()
            .iter()
            .find(is_it)
            .is_some_and(|root| root["accepted"] == accepted && root["distance"].is_number())
    };
    let told_apart =
        share(records.iter().map(|record| root_is(record, 0, true) && root_is(record, 2, false)));
    assert!(told_apart > 0.85, "{told_apart}");
    let found = actors_found(&workspace);
    assert!(found > 0.9, "{found}");
    for route in ["", "--pipeline"] {
        let right = right_in_spanish(&workspace, route);
        assert!(right > 0.8, "{right} {route}");
    }
}

/// The share of new clips whose Spanish caption is a sentence of the language, with the right
/// subject and verb.
fn right_in_spanish(workspace: &Workspace, route: &str) -> f64 {
    let command = format!(
        "caption run --features run/demo/features --ids run/demo/test.ids --json --language es {route}"
    );
    let (captions, references) =
        (json(&workspace.run(&command).out), json(&workspace.read("run/demo/refs-test.json")));
    let [english, spanish] =
        ["en", "es"].map(|tag| workspace.read(&format!("run/demo/parallel.{tag}")));
    share(captions.as_object().unwrap().iter().map(|(clip, caption)| {
        let [actor, action, ..] = truth(&references, clip);
        let meaning = spanish.lines().zip(english.lines()).find(|pair| caption == pair.0);
        meaning.is_some_and(|pair| pair.1.starts_with(&format!("A {actor} is {action}")))
    }))
}

#[test]
fn the_clips_that_the_demo_leaves_get_the_captions_of_their_stored_features() {
    let workspace = Workspace::new();
    workspace.run(&format!("train demo --out run {QUICK} --set refine.epochs=10"));
    let stored = json(&workspace.run("caption run --features run/demo/features --json").out);
    let saved = json(&workspace.run("caption run run/demo/new-clips --json").out);
    assert_eq!(saved.as_object().unwrap().len(), 8);
    for (clip, caption) in saved.as_object().unwrap() {
        assert_eq!(*caption, stored[clip], "{clip}");
    }
    let still = workspace.run("caption run run/demo/new-clips/test0/frame1.png").out;
    assert!(still.starts_with("frame1\t"), "{still}");
}

#[test]
fn without_spatial_consistency_the_actor_is_a_guess() {
    let workspace = Workspace::new();
    workspace.run("train demo --out run --set demo.spanish=false --set trees.max_distance=1 --set trees.consistency=0 --set refine.iterations=2");
    let found = actors_found(&workspace);
    assert!((0.3..0.75).contains(&found), "{found}");
}

#[cfg(feature = "cuda")]
#[test]
fn the_demo_finds_the_actor_on_a_gpu() {
    let workspace = Workspace::new();
    workspace.run("train demo --out run --device cuda");
    let found = actors_found(&workspace);
    assert!(found > 0.9, "{found}");
}
