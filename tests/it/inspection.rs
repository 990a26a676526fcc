//! `inspect`, `caption --explain`, `export`, the report and TensorBoard's scalars.

use capsprout::{Config, Device, Event, Inputs, Query};
use serde_json::Value;

use crate::support::{CARELESS, QUICK, SMALL, Workspace, json};

const TRAIN: &str =
    "train small.toml --features features --corpus corpus.conllu --labels labels.csv --out run";
const HOSTILE: &str = "</script><img onerror=document.title=1 src=x> dog <!--";

fn trained(options: &str) -> Workspace {
    let workspace = Workspace::with_data();
    workspace.run(&format!("{TRAIN} --set refine.iterations=3 --set refine.epochs=5 {options}"));
    workspace
}

fn inspect(workspace: &Workspace, options: &str) -> Value {
    json(&workspace.run(&format!("inspect run --json {options}")).out)
}

fn texts<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    let text = |item: &'a Value| if key.is_empty() { item.as_str() } else { item[key].as_str() };
    list.as_array().unwrap().iter().map(|item| text(item).unwrap()).collect()
}

#[test]
fn a_clip_is_followed_through_its_iterations_with_a_reason_for_each_edge() {
    let workspace = trained("");
    let (clip, drawn) =
        (inspect(&workspace, "--clip train7.mp4"), workspace.run("inspect run --clip train7").out);
    let mut given = Vec::new();
    for iteration in 1..=3 {
        let record = workspace.records(&format!("run/iterations/{iteration}.jsonl")).swap_remove(7);
        let trace = &clip["iterations"][iteration - 1];
        assert!(["concepts", "roots", "caption"].iter().all(|&key| trace[key] == record[key]));
        assert_eq!(texts(&trace["trees"], "sentence"), texts(&record["trees"], "sentence"));
        assert_eq!(record["concepts"][0]["attention"].as_array().unwrap().len(), 16);
        given.extend(texts(&record["lessons"], "sentence").into_iter().map(str::to_owned));
        let sentences = texts(&trace["sentences"], "sentence");
        assert!(
            given
                .iter()
                .all(|sentence| sentences.contains(&sentence.as_str()) && drawn.contains(sentence))
        );
    }
    let root = &clip["iterations"][1]["trees"][0]["root"];
    let subject = &root["children"][0];
    let (noun, reason) =
        (subject["concept"].as_str().unwrap(), &clip["reasons"][subject["fact"].as_str().unwrap()]);
    assert_eq!(subject["fact"], format!("{noun} + to {}", root["concept"].as_str().unwrap()));
    let corpus = workspace.read("run/model/sentences.txt");
    let sources = texts(&reason["sentences"], "");
    assert!(reason["basis"] == "corpus" && sources.len() == 3, "{reason}");
    assert!(
        sources
            .iter()
            .all(|source| source.contains(noun) && corpus.lines().any(|line| line == *source))
    );
    assert!(
        drawn.contains(&format!("─ subject → {noun}")) && drawn.contains(sources[0]),
        "{drawn}"
    );
    assert_eq!(
        inspect(&workspace, "--clip train7 --iteration 3")["iterations"][0],
        clip["iterations"][2]
    );

    for (options, message) in [
        ("--clip trian7", "the nearest is \"train7\""),
        ("--iteration 4", "name one from 1 to 3"),
        ("--since 3", "iteration 3 is not before 3"),
        ("--label dig", "the nearest is \"dog\""),
        ("--concept robut", "the nearest is \"robot\""),
    ] {
        workspace.refuses(&format!("inspect run {options}"), 1, message);
    }
    workspace.refuses("inspect features", 1, "not a run folder");
    let lines = workspace.read("run/iterations/2.jsonl");
    workspace
        .write("run/iterations/2.jsonl", lines.split_inclusive('\n').take(9).collect::<String>());
    workspace.refuses(
        "inspect run --clip train7",
        1,
        "2.jsonl: the file is damaged (it is cut short)",
    );
}

#[test]
fn clips_are_filtered_compared_and_written_as_tables() {
    let workspace = trained("");
    let [before, records] =
        [2, 3].map(|iteration| workspace.records(&format!("run/iterations/{iteration}.jsonl")));
    let ids = |keep: &dyn Fn(usize, &Value) -> bool| -> Vec<&str> {
        let kept = records.iter().enumerate().filter(|(place, record)| keep(*place, record));
        let ids: Vec<&str> = kept.map(|(_, record)| record["clip"].as_str().unwrap()).collect();
        assert!(!ids.is_empty() && ids.len() < records.len());
        ids
    };
    let listed =
        |options: &str| inspect(&workspace, &format!("--iteration 3 {options}"))["clips"].clone();
    assert_eq!(
        texts(&listed("--label Dog"), "clip"),
        ids(&|_, record| record["labels"][0] == "dog")
    );
    let has_robot = |_, record: &Value| {
        record["labels"][0] == "robot" || record["trees"].to_string().contains("robot")
    };
    assert_eq!(texts(&listed("--concept Robot"), "clip"), ids(&has_robot));
    let says_it = |place: usize, record: &Value| {
        [&before[place]["lessons"], &record["lessons"], &record["caption"]]
            .iter()
            .any(|said| said.to_string().contains("a beach"))
    };
    assert_eq!(texts(&listed("--word a~beach"), "clip"), ids(&says_it));

    let changes = listed("--since 2");
    let reworded = changes
        .as_array()
        .unwrap()
        .iter()
        .filter(|change| change["caption"] != change["caption_before"]);
    let expected = (0..60).filter(|&place| before[place]["caption"] != records[place]["caption"]);
    assert_eq!(reworded.count(), expected.count());
    let added: usize = changes
        .as_array()
        .unwrap()
        .iter()
        .map(|change| texts(&change["sentences_added"], "").len())
        .sum();
    assert!(added > 0 && inspect(&workspace, "")["iterations"][2]["new_sentences"] == added);

    for (options, rows) in [("", 3), ("--clips", 60), ("--clip train0", 3), ("--since 1", 60)] {
        let table = workspace.run(&format!("inspect run --csv {options}")).out;
        assert_eq!(
            csv::Reader::from_reader(table.as_bytes()).records().flatten().count(),
            rows,
            "{options}"
        );
    }
}

#[test]
fn a_wrong_label_a_rare_one_and_a_shared_caption_are_found_and_stay_text() {
    let workspace = Workspace::with_data();
    let references = json(&workspace.read("refs-val.json"));
    let place =
        |clip: &str| references[clip][1].as_str().unwrap().rsplit(' ').next().unwrap().to_owned();
    let label = |number| match (format!("val{number}"), number) {
        (clip, 0) => format!("{clip},{}\n", if place(&clip) == "park" { "beach" } else { "park" }),
        (clip, _) => format!("{clip},{}\n", place(&clip)),
    };
    workspace.write(
        "labels.csv",
        (0..100).map(label).collect::<String>() + "train0,emu\ntrain1,=dog\u{1b}[2J\n",
    );
    workspace.run(&format!("{TRAIN} --set concepts.epochs=60 --set refine.folds=4"));
    let found = &inspect(&workspace, "")["to_fix"];
    assert!(
        texts(&found["thin_labels"], "label").contains(&"emu")
            && !found["thin_labels"].to_string().contains("park"),
        "{found}"
    );
    let doubted = texts(&found["disbelieved"], "clip");
    assert_eq!(
        doubted.into_iter().filter(|clip| clip.starts_with("val")).collect::<Vec<_>>(),
        ["val0"],
        "{found}"
    );
    let (shared, listed) = (&found["collapsed"][0], inspect(&workspace, "--clips"));
    let captions = texts(&listed["clips"], "caption").into_iter();
    assert_eq!(shared["clips"], captions.filter(|own| shared["caption"] == *own).count());

    assert!(workspace.run("inspect run --clip train1").out.contains("=dog\\u{1b}[2J"));
    assert!(workspace.run("inspect run --clips --csv").out.contains(",'=dog"));
}

#[test]
fn a_run_is_read_while_it_trains() {
    let workspace = Workspace::with_data();
    let (mut inputs, run, mut seen) = (Inputs::default(), workspace.path("run"), Vec::new());
    (inputs.features, inputs.labels) =
        (Some(workspace.path("features")), Some(workspace.path("labels.csv")));
    inputs.corpus.push(workspace.path("corpus.conllu"));
    let look = |event: &Event| {
        if let Event::Stage { name, .. } = event
            && ["reading the inputs", "iteration 2: captioning"].contains(&name.as_str())
        {
            let overview = capsprout::inspect(&run, &Query::default()).unwrap().to_string();
            assert!(overview.starts_with("Unfinished") && overview.contains(name), "{overview}");
            assert!(capsprout::report(&run, &[], |_| {}).unwrap().exists());
            seen.push(
                workspace.command("inspect run --clip train0").output().unwrap().status.success(),
            );
        }
    };
    capsprout::train(
        &Config::load(workspace.path("small.toml")).unwrap(),
        &inputs,
        &run,
        Device::Cpu,
        look,
    )
    .unwrap();
    assert_eq!(seen, [false, true]);
}

#[test]
fn a_new_clip_is_explained_with_the_caption_that_it_gets() {
    let workspace = trained("");
    let caption = |options: &str| {
        workspace.run(&format!("caption run --features features --ids test.ids {options}")).out
    };
    let (captions, explained, drawn) =
        (json(&caption("--json")), json(&caption("--explain --json")), caption("--explain"));
    for (id, caption) in captions.as_object().unwrap() {
        let clip = &explained[id];
        let fact = clip["trees"][0]["root"]["children"][0]["fact"].as_str();
        assert!(
            clip["caption"] == *caption
                && fact.is_none_or(|fact| clip["reasons"][fact].is_object()),
            "{clip}"
        );
        assert!(drawn.contains(clip["trees"][0]["sentence"].as_str().unwrap()));
    }
    assert!(drawn.contains("the concept models see it"), "{drawn}");
    assert!(["attention", "distance", "in the corpus"].iter().all(|part| drawn.contains(part)));
}

#[test]
#[ignore = "needs CAPSPROUT_PYTHON"]
fn exported_sentences_train_another_run_and_others_tools_read_our_files() {
    let workspace = trained("--val refs-val.json");
    workspace.write("coco.json", workspace.run("export run --iteration 3").out);
    let (captions, run) =
        (capsprout::read_captions(&workspace.path("coco.json")).unwrap(), inspect(&workspace, ""));
    assert_eq!(run["iterations"][2]["sentences"], captions.values().map(Vec::len).sum::<usize>());
    assert_eq!(
        json(&workspace.run("export run --most 1").out)["annotations"].as_array().unwrap().len(),
        60
    );
    workspace.refuses("export run --iteration 1", 1, "has no pseudo sentences");
    let said =
        workspace.run("train small.toml --features features --captions coco.json --out other").err;
    assert!(said.contains("60 captioned clips"), "{said}");

    let read = json(&workspace.python("read_back.py", &["run/tensorboard", "coco.json"]));
    assert_eq!(read["captions"], serde_json::to_value(captions).unwrap());
    for (tag, key) in [
        ("validation CIDEr", "validation_cider"),
        ("caption loss", "loss"),
        ("sentences", "sentences"),
    ] {
        let point = &read["scalars"][format!("by iteration/{tag}")][1];
        assert!(
            point[0] == 3
                && (point[1].as_f64().unwrap() - run["iterations"][2][key].as_f64().unwrap()).abs()
                    < 1e-3,
            "{tag}"
        );
    }
    assert_eq!(
        read["scalars"]["loss by step/iteration 2: training the captioner"]
            .as_array()
            .unwrap()
            .len(),
        20
    );
}

#[test]
#[ignore = "needs CAPSPROUT_PYTHON"]
fn the_report_works_in_a_browser_and_its_rules_steer_the_run() {
    let workspace = Workspace::with_data();
    workspace.write("labels.csv", workspace.read("labels.csv") + &format!("val0,{HOSTILE},\n"));
    workspace.run(TRAIN);
    let page = workspace.read("run/report.html");
    assert!(!page.contains("<img onerror") && page.contains("\\u003cimg onerror"));
    workspace.run("report run");
    assert!(page == workspace.read("run/report.html"));
    workspace.python("browse.py", &["run/report.html", "val0", HOSTILE, "steering.csv"]);
    workspace.run(&format!("{TRAIN} --steer steering.csv"));
    assert_eq!(texts(&inspect(&workspace, "")["steering"], "what")[1], "=an emu, \"running\"");
}

/// The lines of a report's pictures.
fn pictures(workspace: &Workspace) -> Vec<String> {
    let page = workspace.read("run/report.html");
    let block =
        page.split_once("id=\"pictures-data\">").unwrap().1.split_once("</script>").unwrap().0;
    block.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

#[test]
fn thumbnails_are_made_where_the_files_are_at_hand_and_kept() {
    let workspace = Workspace::with_backbone();
    for (name, colour) in
        [("dog/a", 0), ("dog/b", 80), ("ride_horse/c", 160), ("ride_horse/d", 240)]
    {
        workspace.draw(&format!("clips/{name}.png"), [colour; 3]);
    }
    workspace.run(&format!("train --videos clips --out run {SMALL} {CARELESS}"));
    let made = pictures(&workspace);
    assert_eq!(made.len(), 4);
    assert_eq!(inspect(&workspace, "--label RideHorse")["clips"].as_array().unwrap().len(), 2);
    assert!(workspace.run("caption run clips/dog/a.png --explain").out.contains("best tree"));
    std::fs::rename(workspace.path("clips"), workspace.path("moved")).unwrap();
    workspace.run("report run");
    assert_eq!(pictures(&workspace), made);
    workspace.write("run/thumbnails.json", r#"{"version": 1, "pictures": {"a": "</script><b>"}}"#);
    workspace.run("report run");
    assert!(pictures(&workspace).is_empty());
    workspace.run("report run --videos moved");
    assert_eq!(pictures(&workspace), made);

    let demo = Workspace::new();
    demo.run(&format!("train demo --out run {QUICK}"));
    assert_eq!(pictures(&demo).len(), 60);
}
