//! What makes a language trustworthy: its classes, its own measurement, and the steering rules.

use std::path::PathBuf;

use serde_json::Value;

use crate::languages::captions;
use crate::support::{Printed, Workspace, json};

const SPANISH: &str = include_str!("../../corpora/demo-parallel.es.txt");
const TINY: &str = "--set translator.width=32 --set translator.min_steps=300 --set mce.width=16 --set injection.beam=3";
const TRAIN: &str = "train small.toml --features features --captions refs-train.json --out run --set refine.epochs=30";
const ANIMALS: [[&str; 2]; 4] =
    [["dog", "perro"], ["cat", "gato"], ["bird", "pájaro"], ["robot", "robot"]];

fn talkative() -> Workspace {
    let workspace = Workspace::with_data();
    crate::languages::add_parallel_text(&workspace);
    workspace.run(TRAIN);
    workspace
}

/// The share of the Spanish captions that name an animal which their English ones name.
fn agreement(workspace: &Workspace, route: &str) -> f64 {
    let pairs = captions(workspace, "")
        .into_iter()
        .zip(captions(workspace, &format!("--language es {route}")));
    let agrees = |(own, other): &(String, String)| {
        ANIMALS.iter().any(|[en, es]| own.contains(en) && other.contains(es))
    };
    pairs.filter(agrees).count() as f64 / 100.0
}

#[test]
fn nonsense_is_refused_and_a_good_language_says_how_good_it_is() {
    let workspace = talkative();
    let transfer = "transfer run --to es --parallel p.en p.es";
    let hasty = crate::languages::HASTY.replace("--keep-unusable", "");
    workspace.refuses(&format!("{transfer} {hasty}"), 1, "its captions are not usable");
    assert!(!workspace.path("run/languages/es").exists());
    workspace.write("other.en", "the weather is fine today\nwe like to read books\n".repeat(20));
    workspace.write("other.es", "hoy hace buen tiempo\nnos gusta leer libros\n".repeat(20));
    let said = workspace.expect("transfer run --to es --parallel other.en other.es", 1).err;
    assert!(
        said.contains("has these words in es")
            && said.contains("dog")
            && !said.contains("training"),
        "{said}"
    );
    workspace.refuses("transfer run --to es --target-text p.en", 1, "this text is English");

    let outcome = json(&workspace.run(&format!("{transfer} {TINY} --json")).out);
    assert!(
        outcome["route"] == "pipeline" && outcome["pipeline"]["meaning"].as_f64() > Some(80.0),
        "{outcome}"
    );
    assert_eq!(
        captions(&workspace, "--language es"),
        captions(&workspace, "--language es --pipeline")
    );
    assert!(agreement(&workspace, "") > 0.9);
}

#[test]
fn a_ban_reaches_a_language_that_is_older_than_it() {
    let workspace = talkative();
    workspace.run(&format!("transfer run --to es --parallel p.en p.es {TINY}"));
    let dogs = |route: &str| {
        captions(&workspace, &format!("--language es {route}"))
            .iter()
            .filter(|own| own.contains("perro"))
            .count()
    };
    assert!(
        dogs("--direct") > 5 && workspace.read("run/languages/es/showcase.json").contains("perro")
    );
    workspace.write("rules.csv", "ban,dog\n");
    assert!(
        workspace.run(&format!("{TRAIN} --steer rules.csv")).err.contains("bringing es up to date")
    );
    assert_eq!([dogs("--direct"), dogs("--pipeline")], [0, 0]);
    assert!(!workspace.read("run/languages/es/showcase.json").contains("perro"));
    // As in a language of version 1.
    std::fs::remove_file(workspace.path("run/languages/es/dictionary.json")).unwrap();
    assert_eq!(dogs("--direct"), 0);
}

#[test]
fn classes_that_the_text_lacks_are_named_and_a_glossary_gives_them() {
    let workspace = Workspace::with_colour_model();
    crate::languages::add_parallel_text(&workspace);
    let transfer = format!("transfer run --to es --parallel p.en p.es {TINY}");
    workspace.refuses(&transfer, 1, "has no sure words for 2 of the 2 classes");
    let draft = "run/languages/es.glossary.csv";
    let filled = workspace.read(draft).replace("golf,,", "golf,Alguien juega al golf,");
    workspace.write(draft, filled.replace("horse,,", "horse,Alguien monta a caballo,"));
    let outcome = json(&workspace.run(&format!("{transfer} --glossary {draft} --json")).out);
    assert_eq!(outcome["pipeline"]["named"], 100.0);

    let rows = |options: &str| {
        Vec::from_iter(
            workspace
                .run(&format!("caption run clips --format jsonl {options}"))
                .out
                .lines()
                .map(json),
        )
    };
    for route in ["", "--direct"] {
        for (own, other) in rows("").iter().zip(rows(&format!("--language es {route}"))) {
            let expected = if own["label"] == "golf" {
                "Alguien juega al golf."
            } else {
                "Alguien monta a caballo."
            };
            assert_eq!(
                (&other["caption"], &other["label"], &other["confidence"]),
                (&expected.into(), &own["label"], &own["confidence"])
            );
        }
    }

    workspace.write("typo.csv", "golf,Golf\nride_hors,Equitación\n");
    workspace.refuses(
        "transfer run --to es --glossary typo.csv",
        1,
        "typo.csv:2: \"ride_hors\" is no class",
    );
    workspace.write("names.csv", "golf,Golf\nRide Horse,Equitación\n");
    assert!(!workspace.run("transfer run --to es --glossary names.csv").err.contains("training"));
    assert_eq!(rows("--language es")[7]["caption"], "Equitación.");
    workspace.run(&format!("transfer run --to gl --glossary names.csv {TINY}"));
    assert_eq!(rows("--language gl")[7]["caption"], "Equitación.");
}

#[test]
#[ignore = "needs the model hub"]
fn a_language_is_learnt_from_its_own_sentences_alone() {
    let workspace = talkative();
    workspace.write("own.es", Vec::from_iter(SPANISH.lines().rev()).join("\n"));
    let transfer = format!("transfer run --to es --target-text own.es {TINY} --json");
    workspace.refuses(&transfer, 1, "name it with --text-encoder");
    run_with_the_hub(&workspace, &transfer);
    assert!(agreement(&workspace, "--pipeline") > 0.9);
}

#[test]
#[ignore = "needs the model hub"]
fn what_t5_gets_wrong_stays_untranslated() {
    let workspace = Workspace::with_data();
    let references = json(&workspace.read("refs-train.json"));
    let clips = Vec::from_iter(references.as_object().unwrap().keys().map(String::as_str));
    let (rap, song) = ("a man is rapping on the street", "a woman is singing");
    let others = [song, "a man is talking", "a man is playing soccer"];
    let sentences = clips.iter().map(|&clip| (clip, others));
    workspace.write("refs-train.json", Value::from_iter(sentences).to_string());
    let rules = format!("sentence,{rap},{}\nsentence,{song},{}\n", clips[0], clips[1]);
    workspace.write("rules.csv", rules);
    workspace.write("two.ids", clips[..2].join("\n"));
    workspace.run(TRAIN);
    workspace.run(&format!("{TRAIN} --steer rules.csv"));
    let transfer = "transfer run --to de --translator google-t5/t5-small";
    run_with_the_hub(&workspace, transfer);
    let caption = "caption run --features features --ids two.ids --language de --json";
    let assert_checked = || {
        let Printed { out, err } = run_with_the_hub(&workspace, caption);
        assert_eq!([0, 1].map(|at| json(&out)[clips[at]].clone()), [rap, "Eine Frau singt."]);
        assert!(err.contains("1 captions stay in en"), "{err}");
    };
    assert_checked();

    // A language of format 1 has neither these fields nor a dictionary to fall back on.
    let path = "run/languages/de/language.json";
    let mut language = json(&workspace.read(path));
    for field in ["has_judge", "is_checked"] {
        language.as_object_mut().unwrap().remove(field).unwrap();
    }
    workspace.write(path, language.to_string());
    std::fs::remove_file(workspace.path("run/languages/de/dictionary.json")).unwrap();
    assert_checked();

    // A language that was added without the multilingual encoder is checked once that can be had.
    #[cfg(unix)]
    {
        let t5 = "models--google-t5--t5-small";
        std::fs::create_dir_all(workspace.path("hub")).unwrap();
        std::os::unix::fs::symlink(hub_cache().join(t5), workspace.path("hub").join(t5)).unwrap();
        std::fs::remove_dir_all(workspace.path("run/languages/de")).unwrap();
        let warned = workspace.run(transfer).err;
        assert!(warned.contains("nothing checks what its translations mean"), "{warned}");
        assert_checked();
    }
}

fn hub_cache() -> PathBuf {
    let usual = std::env::home_dir().unwrap().join(".cache/huggingface");
    let home = std::env::var_os("HF_HOME").map_or(usual, PathBuf::from);
    std::env::var_os("HF_HUB_CACHE").map_or(home.join("hub"), PathBuf::from)
}

fn run_with_the_hub(workspace: &Workspace, arguments: &str) -> Printed {
    let mut command = workspace.command(arguments);
    let offline = std::env::var_os("HF_HUB_OFFLINE").unwrap_or_default();
    command.env("HF_HUB_OFFLINE", offline).env("HF_HUB_CACHE", hub_cache());
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{err}");
    Printed { out, err }
}
