//! Labels and captions as archives keep them, and how `check`, `score` and `init` understand them.

use serde_json::Value;

use crate::support::{Workspace, json};

pub const CORPUS: &str = "A dog runs on the grass.\nA cat sleeps on a sofa.\nA dog chases a cat.\n";
pub const TINY_CORPUS: &str =
    "--corpus corpus.txt --set graph.min_count=1 --set graph.prune_hypernyms=false";

/// With a picture of its own colour under each name in `clips`.
fn with_clips(names: &[&str]) -> Workspace {
    let workspace = Workspace::with_backbone();
    workspace.write("corpus.txt", CORPUS);
    for (name, shade) in names.iter().zip(1..) {
        workspace.draw(&format!("clips/{name}"), [20 * shade, 0, 0]);
    }
    workspace
}

/// The training clips that `check --json` gives, as in `a=dog+ball; tape@1-2=a cat sleeps`.
#[track_caller]
pub fn understood(workspace: &Workspace, arguments: &str) -> String {
    let report = json(&workspace.run(&format!("check {arguments} {TINY_CORPUS} --json")).out);
    let clip = |clip: &Value| {
        let texts =
            ["labels", "captions"].into_iter().flat_map(|key| clip[key].as_array().unwrap());
        let texts = Vec::from_iter(texts.map(|text| text.as_str().unwrap()));
        format!("{}={}", clip["id"].as_str().unwrap(), texts.join("+"))
    };
    let mut clips = Vec::from_iter(report["clips"].as_array().unwrap().iter().map(clip));
    clips.sort();
    clips.join("; ")
}

#[test]
fn numbered_classes_need_their_names() {
    let workspace = with_clips(&["train/a.png", "train/b.png"]);
    workspace.write("list.txt", "clips/train/a.png 0\nclips/train/b.png 1\n");
    workspace.write("numbers.csv", "a,0\nb,1\n");
    workspace.write("label_map.txt", "dog\nSleeping Cat\n");
    for labels in ["list.txt", "numbers.csv"] {
        let inputs = format!("--videos clips --labels {labels}");
        workspace.refuses(&format!("check {inputs}"), 1, "give their names with --classes");
        let named = understood(&workspace, &format!("{inputs} --classes label_map.txt"));
        assert_eq!(named, "a=dog; b=Sleeping Cat");
    }
    let config = workspace.run("init .").out;
    assert!(config.contains("classes = ") && config.contains("label_map.txt"), "{config}");
    assert_eq!(understood(&workspace, "capsprout.toml"), "a=dog; b=Sleeping Cat");
}

#[test]
fn check_shows_each_training_clip_with_its_labels() {
    let workspace = with_clips(&["a.png", "b.png", "c.png"]);
    workspace.write(
        "labels.csv",
        "video,labels,subset\na.png,dog|grass,training\nb.png,cat,validation\nc.png,cat,testing\n",
    );
    let report =
        workspace.run(&format!("check --videos clips --labels labels.csv {TINY_CORPUS} --json"));
    let expected =
        r#"[{"id": "a", "labels": ["dog", "grass"], "captions": [], "start": null, "end": null}]"#;
    assert_eq!(json(&report.out)["clips"], json(expected));
    assert!(report.err.contains("2 clips are not in the training split"), "{}", report.err);

    workspace
        .write("captions.tsv", "clip\tcaption\tset\na\ta dog runs\ttrain\nb\ta cat sleeps\ttest\n");
    assert_eq!(understood(&workspace, "--captions captions.tsv"), "a=a dog runs");
    workspace.write("quote.csv", "clip,caption\na,a dog runs\nb,\"a cat\nc,a dog\n");
    workspace.refuses("check --captions quote.csv", 1, "quote.csv:3: a quote opens");
}

#[test]
fn a_few_captions_need_no_corpus() {
    let workspace = with_clips(&["yard.png", "sofa.png"]);
    workspace.write("captions.csv", "clip,caption\nyard,a dog runs\nsofa,a cat sleeps\n");
    let checked = workspace.run("check --videos clips --captions captions.csv --json");
    assert_eq!(json(&checked.out)["clips"].as_array().unwrap().len(), 2);
    assert!(checked.err.contains("using the shipped corpus"), "{}", checked.err);
}

#[test]
fn the_exports_of_other_tools_find_their_clips() {
    let workspace = with_clips(&["yard.png", "sofa.png"]);
    let captions = "sofa=a cat sleeps; yard=a dog runs";
    let labels = "sofa=Cat; yard=Dog";
    for (option, name, content, expected) in [
        (
            "captions",
            "clips/metadata.jsonl",
            "{\"file_name\": \"yard.png\", \"text\": \"a dog runs\"}\n{\"file_name\": \"sofa.png\", \"text\": \"a cat sleeps\"}\n",
            captions,
        ),
        (
            "captions",
            "karpathy.json",
            r#"{"images": [{"filename": "yard.png", "cocoid": 1, "split": "train", "sentences": [{"raw": "a dog runs"}]},
                {"filename": "sofa.png", "cocoid": 2, "split": "restval", "sentences": [{"raw": "a cat sleeps"}]}]}"#,
            captions,
        ),
        (
            "labels",
            "studio.csv",
            "annotator,choice,id,lead_time,video\n1,Dog,1,2.5,/data/upload/1/00ff00aa-yard.png\n1,Cat,2,2.5,/data/upload/1/00ff00ab-sofa.png\n",
            labels,
        ),
        (
            "labels",
            "studio.json",
            r#"[{"id": 1, "data": {"image": "/data/upload/1/00ff00aa-yard.png"}, "annotations": [{"result": [{"value": {"choices": ["Dog"]}}]}]},
                {"id": 2, "data": {"image": "/data/upload/1/00ff00ab-sofa.png"}, "annotations": [{"result": [{"value": {"choices": ["Cat"]}}]}]}]"#,
            labels,
        ),
    ] {
        workspace.write(name, content);
        assert_eq!(understood(&workspace, &format!("--videos clips --{option} {name}")), expected);
    }
}

#[test]
fn a_text_beside_each_clip_is_its_caption_unless_it_holds_boxes() {
    let workspace = with_clips(&["yard.png", "sofa.png"]);
    ["yard", "sofa"]
        .iter()
        .for_each(|name| workspace.write(format!("clips/{name}.txt"), "0 0.5 0.5 0.1 0.1\n"));
    workspace.refuses("check --videos clips", 1, "the clips have no labels");
    workspace.write("clips/yard.txt", "a dog runs\na dog plays\n");
    workspace.write("clips/sofa.txt", "a cat sleeps");
    for inputs in ["--videos clips", "--videos clips --captions clips"] {
        assert_eq!(
            understood(&workspace, inputs),
            "sofa=a cat sleeps; yard=a dog runs+a dog plays"
        );
    }
}

const SHIFTED_COCO: &str = r#"{"images": [{"id": 1, "file_name": "2.png"}, {"id": 2, "file_name": "1.png"}],
    "annotations": [{"id": 0, "image_id": 1, "caption": "a dog runs"}, {"id": 1, "image_id": 2, "caption": "the cat sleeps"}]}"#;

#[test]
fn a_coco_image_goes_by_its_file_or_else_by_its_number() {
    let workspace = with_clips(&["1.png", "2.png"]);
    workspace.write("coco.json", SHIFTED_COCO);
    assert_eq!(
        understood(&workspace, "--videos clips --captions coco.json"),
        "1=the cat sleeps; 2=a dog runs"
    );
    for hypotheses in [
        r#"{"2": "a dog runs", "1": "the cat sleeps"}"#,
        r#"[{"image_id": 1, "caption": "a dog runs"}, {"image_id": 2, "caption": "the cat sleeps"}]"#,
    ] {
        workspace.write("hyps.json", hypotheses);
        assert_eq!(json(&workspace.run("score hyps.json coco.json --json").out)["rouge_l"], 100.0);
    }
    workspace.write("coco.json", SHIFTED_COCO.replace("1.png", "cat.png"));
    workspace.write("hyps.json", r#"{"1": "a dog runs", "2": "the cat sleeps"}"#);
    workspace.refuses("score hyps.json coco.json", 1, "could go by either");
}

#[test]
fn a_corpus_never_shows_a_labelled_clips_captions_under_another_name() {
    let workspace = with_clips(&["yard.png"]);
    workspace.write("labels.csv", "yard,dog\n");
    workspace.write("coco.json", SHIFTED_COCO.replace("2.png", "yard.png"));
    workspace.write(
        "timed.csv",
        "video,start,end,caption\nyard,0,1,a dog runs\nhall,0,1,a cat sleeps\n",
    );
    for corpus in ["coco.json", "timed.csv"] {
        let check =
            format!("check --videos clips --labels labels.csv {TINY_CORPUS} --corpus {corpus}");
        let said = workspace.run(&check).err;
        assert!(said.contains("left out the captions of 1 clips"), "{said}");
    }
}

#[test]
fn references_score_the_same_in_columns_as_in_rows() {
    let workspace = Workspace::new();
    workspace.write("hyps.tsv", "a\ta brown dog swims\nb\tan old cat yawns\n");
    workspace.write(
        "wide.csv",
        "video,caption,caption 2\na,a pet,a brown dog swims\nb,a pet,an old cat yawns\n",
    );
    workspace.write(
        "long.csv",
        "video,caption\na,a pet\na,a brown dog swims\nb,a pet\nb,an old cat yawns\n",
    );
    let [wide, long] = ["wide", "long"]
        .map(|name| json(&workspace.run(&format!("score hyps.tsv {name}.csv --json")).out));
    assert!(wide == long && wide["rouge_l"] == 100.0, "{wide}");
}

#[test]
fn copies_of_training_clips_are_not_validated_on() {
    let workspace =
        with_clips(&["train/dog/a.png", "train/cat/b.png", "val/dog/x.png", "val/cat/y.png"]);
    std::fs::copy(workspace.path("clips/train/dog/a.png"), workspace.path("clips/val/dog/z.png"))
        .unwrap();
    workspace.write("val.json", r#"{"x": "a dog runs", "y": "a cat sleeps", "z": "a dog runs"}"#);
    let report = workspace.run(&format!("check --videos clips --val val.json {TINY_CORPUS}"));
    assert!(report.out.contains("2 labelled, 0 captioned and 2 validation"), "{}", report.out);
    assert!(
        report.err.contains("copies of training clips, and are left out (\"z = a\")"),
        "{}",
        report.err
    );
}
