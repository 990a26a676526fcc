//! Other languages, and the streams and encoders that came with them.

use crate::support::{CARELESS, SMALL, Workspace, json, start_until};

const TRAIN: &str =
    "train small.toml --features features --labels labels.csv --corpus corpus.conllu --out run";
/// Makes a transfer take a second or two, and learn little.
pub const HASTY: &str = "--keep-unusable --set translator.width=16 --set translator.epochs=2 \
    --set translator.min_steps=0 --set mce.width=16 --set injection.decoder_epochs=2";
const TO_SPANISH: &str = "transfer run --to es --parallel p.en p.es";
const CAPTION: &str = "caption run --features features --ids test.ids";

/// The demo's parallel text as `p.en` and `p.es`, and a gloss in Chinese characters as `p.zh`.
pub fn add_parallel_text(workspace: &Workspace) {
    let english = include_str!("../../corpora/demo-parallel.en.txt");
    workspace.write("p.en", english);
    workspace.write("p.es", include_str!("../../corpora/demo-parallel.es.txt"));
    workspace.write("p.zh", Vec::from_iter(english.lines().map(chinese)).join("\n"));
}

fn chinese(sentence: &str) -> String {
    let words = "dog小狗 cat猫 bird鸟 robot机器人 is正在 jump跳 run跑 spin旋转 near靠近 park公园 beach海滩 street街道 kitchen厨房";
    let of_word = |word: &str| {
        let mut pairs = words
            .split(' ')
            .map(|pair| pair.split_at(pair.find(|letter: char| !letter.is_ascii()).unwrap()));
        pairs.find(|pair| word.starts_with(pair.0)).map(|pair| pair.1)
    };
    sentence.split(' ').filter_map(of_word).chain(["。"]).collect()
}

pub fn trained() -> Workspace {
    let workspace = Workspace::with_data();
    add_parallel_text(&workspace);
    workspace.run(TRAIN);
    workspace
}

pub fn captions(workspace: &Workspace, options: &str) -> Vec<String> {
    let printed = workspace.run(&format!("{CAPTION} {options}")).out;
    printed.lines().map(|line| line.split_once('\t').unwrap().1.to_owned()).collect()
}

fn write_chinese_captions(workspace: &Workspace, split: &str) {
    let mut references = json(&workspace.read(&format!("refs-{split}.json")));
    for caption in references
        .as_object_mut()
        .unwrap()
        .values_mut()
        .flat_map(|list| list.as_array_mut().unwrap())
    {
        *caption = chinese(caption.as_str().unwrap()).into();
    }
    workspace.write(format!("{split}.zh.json"), references.to_string());
}

#[test]
fn a_language_is_added_and_leaves_the_others_as_they_were() {
    let workspace = trained();
    let (english, model) = (captions(&workspace, ""), workspace.files("run/model"));
    workspace.run(&format!("{TO_SPANISH} {HASTY}"));
    let spanish = workspace.files("run/languages/es");
    write_chinese_captions(&workspace, "val");
    let to_chinese = format!(
        "transfer run --to zh --parallel p.en p.zh --target-text p.zh --val val.zh.json {HASTY} \
         --set translator.epochs=15 --set injection.native_sentences=2 --set injection.pool_weight=1 --json"
    );
    let outcome = json(&workspace.run(&to_chinese).out);
    assert_eq!(
        (captions(&workspace, "--language en"), workspace.files("run/model")),
        (english, model)
    );
    assert_eq!(workspace.files("run/languages/es"), spanish);

    workspace
        .write("val.ids", Vec::from_iter((0..100).map(|number| format!("val{number}"))).join("\n"));
    for (route, figure) in [("--direct", "validation_cider"), ("--pipeline", "pipeline_cider")] {
        let said = captions(&workspace, &format!("--language zh {route}"));
        assert!(
            said.len() == 100
                && said.iter().all(|caption| caption.ends_with('。') && !caption.contains(' ')),
            "{said:?}"
        );
        let command =
            format!("caption run --features features --ids val.ids --json --language zh {route}");
        workspace.write("said.json", workspace.run(&command).out);
        let cider =
            json(&workspace.run("score said.json val.zh.json --language zh --json").out)["cider"]
                .as_f64()
                .unwrap();
        assert!(
            cider > 0.0 && (cider - outcome[figure].as_f64().unwrap()).abs() < 1e-6,
            "{cider} {outcome}"
        );
    }
    assert!(workspace.run("score said.json val.zh.json").err.contains("pass --language zh"));
    let short = captions(&workspace, "--language es --max-words 3 --n-best 2");
    assert!(
        short.len() > 100 && short.iter().all(|line| line.split(' ').count() <= 3),
        "{short:?}"
    );

    let before = workspace.results("run");
    assert!(workspace.run(&to_chinese).err.contains("already has zh"));
    workspace.run(TRAIN);
    assert_eq!(workspace.results("run"), before);
    workspace.refuses(&format!("{TO_SPANISH} {HASTY} --seed 3"), 1, "seed was 0, is 3");
    workspace.refuses(
        &format!("transfer run --to es --parallel p.en p.zh {HASTY}"),
        1,
        "the parallel text changed",
    );
    workspace.refuses(&format!("{CAPTION} --language fr"), 1, "it has en, es, zh; add it with");
}

#[test]
fn a_killed_transfer_ends_with_the_same_weights() {
    let [whole, killed] = [(); 2].map(|()| trained());
    let command =
        format!("{TO_SPANISH} {HASTY} --set translator.epochs=6 --set injection.decoder_epochs=8");
    whole.run(&command);
    for stage in
        ["training the translator", "pseudo-supervised training", "training through the decoder"]
    {
        let (mut child, _said) = start_until(&mut killed.command(&command), stage);
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    killed.run(&command);
    assert!(killed.files("run/languages") == whole.files("run/languages"));
}

#[test]
fn wrong_inputs_are_refused_before_anything_is_stored() {
    let workspace = trained();
    workspace.write("short.es", "Un perro.\nUn gato.\n");
    workspace.write("strangers.json", r#"{"nobody": ["Un perro."]}"#);
    for (options, status, message) in [
        ("--to es --parallel p.en short.es", 1, "p.en has 384 lines, but short.es has 2;"),
        ("--to es --parallel p.es p.en", 1, "swapped: p.en is in the run's language (en)"),
        ("--to zh --parallel p.zh p.en", 1, "give --parallel p.en p.zh"),
        ("--to zh --parallel p.es p.zh", 1, "p.es: this text is not English"),
        ("--to es", 1, "a language needs text"),
        ("--to en --parallel p.en p.es", 1, "own language"),
        ("--to ../x --parallel p.en p.es", 1, "not a language tag"),
        ("--to es --parallel p.en p.es --val strangers.json", 1, "none of its clips"),
        ("--to es --parallel p.en", 2, "--parallel"),
        ("--to es --parallel p.en p.es --set trees.keep=1", 2, "only settings of [mce]"),
    ] {
        workspace.refuses(&format!("transfer run {options}"), status, message);
    }
    assert!(!workspace.path("run/languages").exists());
    workspace.refuses(&format!("{CAPTION} --pipeline"), 2, "--language");

    std::fs::rename(workspace.path("features"), workspace.path("moved")).unwrap();
    workspace.refuses(TO_SPANISH, 1, "name its training clips' store with --features");
    workspace.refuses(
        &format!("{TO_SPANISH} --features moved --translator nowhere"),
        1,
        "neither a folder nor a name",
    );
    workspace.run(&format!("{TO_SPANISH} --features moved {HASTY}"));
}

#[test]
fn a_translator_may_be_pretrained_or_reused_and_the_papers_stages_run_alone() {
    let workspace = trained();
    workspace.add_fixture("backbones/t5", "t5");
    workspace
        .run(&format!("transfer run --to de --translator t5 {HASTY} --set injection.sentences=1"));
    std::fs::rename(workspace.path("t5"), workspace.path("elsewhere")).unwrap();
    workspace.refuses(&format!("{CAPTION} --language de"), 1, "neither a folder nor a name");
    assert_eq!(captions(&workspace, "--language de --set translator.model=elsewhere").len(), 100);

    workspace.run(&format!("{TO_SPANISH} {HASTY}"));
    let reuse = format!(
        "--translator run/languages/es {HASTY} --set injection.adversarial_epochs=1 --set injection.decoder_epochs=0 --set mce.enabled=false"
    );
    workspace.refuses(
        &format!("transfer run --to fr {reuse}"),
        1,
        "translates en to es, not en to fr",
    );
    assert!(
        !workspace
            .run(&format!("transfer run --to es-mx {reuse}"))
            .err
            .contains("training the translator")
    );
    assert_eq!(
        captions(&workspace, "--language es-mx --pipeline"),
        captions(&workspace, "--language es --pipeline")
    );
}

#[test]
fn a_packed_run_captions_alike_and_holds_no_paths_or_clips() {
    let workspace = Workspace::with_data();
    add_parallel_text(&workspace);
    workspace.add_fixture("backbones/t5", "t5");
    workspace.write("names.tsv", "situp\tsitting up\n");
    workspace
        .run(&format!("{TRAIN} --set labels.lexicon={}", workspace.path("names.tsv").display()));
    workspace.run(&format!("{TO_SPANISH} {HASTY}"));
    workspace
        .run(&format!("transfer run --to de --translator t5 {HASTY} --set injection.sentences=1"));
    workspace.run("pack run --out packed");

    let files = workspace.files("packed");
    let own_folder = workspace.path("x").parent().unwrap().file_name().unwrap().to_owned();
    for (path, content) in &files {
        let text = String::from_utf8_lossy(content);
        let is_ours = ["run.json", "config.toml", "model", "languages", "README.md"]
            .map(|name| path.starts_with(name));
        assert!(is_ours.contains(&true), "{path:?}");
        assert!(
            !text.contains(own_folder.to_str().unwrap()) && !text.contains("train0"),
            "{path:?}"
        );
    }
    assert!(workspace.files("packed/model") == workspace.files("run/model"));
    for options in ["", "--language es", "--language de --set translator.model=t5"] {
        let command = format!("{CAPTION} {options}");
        let packed = workspace.run(&command.replace("caption run", "caption packed")).out;
        assert_eq!(packed, workspace.run(&command).out);
    }
    workspace.refuses("pack run --out packed", 1, "holds files");
    workspace.refuses("pack run --out run/model/copy", 1, "inside the run");
}

#[test]
fn a_run_and_its_features_may_move_together_and_absolute_paths_still_open() {
    let workspace = trained();
    let material = workspace.read("run/material.json");
    assert_eq!(json(&material)["stores"][0][1], "../features");
    std::fs::create_dir(workspace.path("moved")).unwrap();
    for name in ["run", "features"] {
        std::fs::rename(workspace.path(name), workspace.path("moved").join(name)).unwrap();
    }
    workspace.run(&format!("transfer moved/run --to es --parallel p.en p.es {HASTY}"));

    std::fs::rename(workspace.path("moved/run"), workspace.path("run")).unwrap();
    let absolute = serde_json::to_string(&workspace.path("moved/features")).unwrap();
    workspace.write("run/material.json", material.replace("\"../features\"", &absolute));
    workspace.run(&format!("transfer run --to zh --parallel p.en p.zh {HASTY}"));
}

#[test]
fn a_translator_that_only_the_run_names_is_not_downloaded() {
    let workspace = trained();
    workspace.add_fixture("backbones/t5", "t5");
    workspace
        .run(&format!("transfer run --to de --translator t5 {HASTY} --set injection.sentences=1"));
    let mut translator = json(&workspace.read("run/languages/de/translator.json"));
    translator["pretrained"]["model"] = "stranger/t5".into();
    workspace.write("run/languages/de/translator.json", translator.to_string());
    let mut config = capsprout::Config::of_run(workspace.path("run")).unwrap();
    config.set("translator.model", "stranger/t5").unwrap();
    workspace.write("run/config.toml", config.to_toml());
    for (command, naming) in [
        (format!("{CAPTION} --language de"), "--set translator.model=stranger/t5"),
        ("transfer run --to fr".into(), "--translator stranger/t5"),
    ] {
        workspace.refuses(
            &command,
            1,
            "\"stranger/t5\", which is not downloaded unless you name it",
        );
        workspace.refuses(
            &format!("{command} {naming}"),
            1,
            "cannot get config.json of stranger/t5",
        );
    }
}

#[test]
fn a_supervised_run_may_have_another_pivot_and_its_own_mce() {
    let workspace = Workspace::with_data();
    add_parallel_text(&workspace);
    write_chinese_captions(&workspace, "train");
    let in_chinese = "--set captioner.language=zh";
    workspace.refuses(&format!("{TRAIN} {in_chinese}"), 1, "labels grow only English");
    workspace.run(&format!(
        "train small.toml --features features --captions train.zh.json --out run {in_chinese} --set mce.width=16 \
         --set captioner.encoder=streams --set captioner.decoder=transformer --set refine.min_steps=100"
    ));
    let said = captions(&workspace, "");
    assert!(
        said.iter().all(|caption| caption.contains(['跳', '跑', '旋'])
            && caption.ends_with('。')
            && !caption.contains(' ')),
        "{said:?}"
    );
    let found = json(&workspace.run("inspect run --word 小狗正在 --json").out);
    let clips = found["clips"].as_array().unwrap();
    assert!(
        !clips.is_empty()
            && clips.iter().all(|clip| clip["caption"].as_str().unwrap().contains("小狗正在"))
    );
    workspace.refuses(
        "transfer run --to en --parallel p.en p.zh",
        1,
        "p.zh is in the run's language (zh)",
    );
    let log = workspace
        .run(&format!(
            "transfer run --to en --parallel p.zh p.en {HASTY} --set translator.epochs=15"
        ))
        .err;
    assert!(!log.contains("training the MCE") && !log.contains("warning"), "{log}");
    assert!(
        captions(&workspace, "--language en")
            .iter()
            .all(|caption| caption.starts_with("A ") && caption.ends_with('.'))
    );
}

#[test]
#[ignore = "needs ffmpeg"]
fn motion_and_sound_are_extracted_where_clips_have_them_and_new_files_are_heard() {
    let workspace = Workspace::with_backbone();
    add_parallel_text(&workspace);
    workspace.add_fixture("backbones/whisper", "whisper");
    workspace.film("clips/ride_horse/silent.mp4", [200, 0, 0]);
    workspace.draw("clips/chop_wood/still.png", [0, 0, 200]);
    for name in ["ride_horse/a", "chop_wood/b"] {
        let options = format!(
            "-loglevel error -f lavfi -i testsrc=s=64x64:d=1 -f lavfi -i sine=d=1 -pix_fmt yuv420p clips/{name}.mp4"
        );
        assert!(
            workspace
                .confine(&mut std::process::Command::new("ffmpeg"))
                .args(options.split(' '))
                .status()
                .unwrap()
                .success()
        );
    }
    // As classes, the two equal videos would fit both, and get a translation that hears nothing.
    let options =
        "--set labels.class_names=false --set streams.motion=true --set streams.audio=whisper";
    workspace.run(&format!("train --videos clips --out run {SMALL} {CARELESS} {options}"));
    assert_eq!(workspace.read("run/features/motion/ids.txt"), "b\na\nsilent\n");
    assert_eq!(workspace.read("run/features/audio/ids.txt"), "b\na\n");
    workspace.run(&format!("{TO_SPANISH} {HASTY}"));
    let from = |source: &str| {
        json(
            &workspace
                .run(&format!("caption run {source} --language es --direct --n-best 1 --json"))
                .out,
        )
    };
    let stored = from("--features run/features");
    assert_eq!(from("clips"), stored);
    std::fs::remove_dir_all(workspace.path("run/features/audio")).unwrap();
    let deaf = from("--features run/features");
    assert!(deaf["a"] != stored["a"] && deaf["silent"] == stored["silent"], "{deaf} {stored}");

    let mut language = json(&workspace.read("run/languages/es/language.json"));
    let streams = language["streams"].as_array_mut().unwrap();
    streams.last_mut().unwrap()["name"] = "stranger/whisper".into();
    workspace.write("run/languages/es/language.json", language.to_string());
    let caption = "caption run clips --language es --direct";
    workspace.refuses(caption, 1, "\"stranger/whisper\", which is not downloaded unless");
    let named = format!("{caption} --set streams.audio=stranger/whisper");
    workspace.refuses(&named, 1, "cannot get config.json of stranger/whisper");
}

#[test]
#[ignore = "needs CAPSPROUT_PYTHON"]
fn the_report_shows_both_routes() {
    let workspace = trained();
    workspace.write("p.es", workspace.read("p.es").replace("Un ", "</script><img onerror=x> "));
    workspace.run(&format!("{TO_SPANISH} {HASTY} --set translator.epochs=15"));
    let direct =
        &json(&workspace.run("caption run --features features --language es --direct --json").out)
            ["train0"];
    let shown = workspace.python("languages.py", &["run/report.html"]);
    assert_eq!(shown.trim(), direct);
}
