//! Data sets as they come: `init`, `check`, their lists, and several in one run.

use crate::support::{CARELESS, SMALL, Workspace, json};

#[test]
#[ignore = "needs CAPSPROUT_DATA"]
fn every_class_of_hmdb51_and_ucf101_resolves_to_concepts_of_the_shipped_corpus() {
    let formats = base::testing::research_data("formats");
    let (workspace, corpus) = (Workspace::new(), include_str!("../../corpora/actions.en.txt"));
    for (name, classes) in [("hmdb51", 51), ("ucf101", 101)] {
        let report = json(
            &workspace
                .run(&format!("check {name} --labels {} --json", formats.join(name).display()))
                .out,
        );
        let labels = report["sets"][0]["labels"].as_array().unwrap();
        assert_eq!(labels.len(), classes);
        for label in labels {
            assert!(label["concepts"][0].as_str().unwrap().starts_with("to "), "{label}");
            let words: Vec<&str> = label["phrase"]
                .as_str()
                .unwrap()
                .split(' ')
                .filter(|word| word.len() > 3 && *word != "something")
                .collect();
            assert!(
                corpus.lines().any(|line| words.iter().all(|word| line.contains(word))),
                "{label}"
            );
        }
    }
}

#[test]
fn several_data_sets_feed_one_run() {
    let workspace = Workspace::with_backbone();
    for (name, value) in [("a", 10), ("b", 120), ("c", 250)] {
        workspace.draw(&format!("sets/actions/brush_hair/{name}.png"), [value, 0, 0]);
        workspace.draw(&format!("sets/photos/{name}.png"), [0, value, 0]);
    }
    workspace.run("extract sets/photos --out sets/store --set backbone.grid=2");
    workspace.write("sets/captions.tsv", "a\tA quokka eats a leaf.\nb\tA quokka sleeps.\n");
    let config = "[[data]]\nname = 'actions'\nvideos = 'actions'\n\n[[data]]\nfeatures = 'store'\ncaptions = 'captions.tsv'\n";
    workspace.write("sets/both.toml", config);
    let train = format!("train sets/both.toml --out run {SMALL} {CARELESS}");
    let said = workspace.run(&train).err;
    assert!(
        said.contains("3 labelled and 2 captioned")
            && workspace.read("run/model/graph.json").contains("quokka"),
        "{said}"
    );
    let records = workspace.records("run/iterations/2.jsonl");
    let clips: Vec<&str> = records.iter().map(|record| record["clip"].as_str().unwrap()).collect();
    assert_eq!(clips, ["actions/a", "actions/b", "actions/c", "data2/a", "data2/b"]);
    assert_eq!(workspace.run("caption run --features sets/store").out.lines().count(), 3);
    assert!(workspace.run(&train.replacen("train", "check", 1)).out.contains("would go on"));

    workspace.write("sets/captions.tsv", "a\tA quokka.\n");
    workspace.refuses(&train, 1, "the captions of data2 changed");
    workspace.write("sets/both.toml", config.replace("'actions'\nv", "'../x'\nv"));
    workspace.refuses("check sets/both.toml", 1, "give each its own name");
    workspace.write("sets/both.toml", config.replace("videos", "video"));
    workspace.refuses(
        "check sets/both.toml",
        1,
        "both.toml:3: there is no setting or section \"data.video\"; did you mean data.videos?",
    );
}

#[test]
fn captions_are_their_own_corpus_but_never_a_labelled_clips() {
    let workspace = Workspace::with_data();
    workspace.run("train small.toml --features features --captions refs-train.json --out run");
    assert_eq!(workspace.read("run/model/sentences.txt").lines().count(), 3 * 60);

    workspace
        .write("mixed.tsv", "train0\ta quokka eats\nval0\ta quokka eats\nother\ta wombat eats\n");
    let weak =
        "train small.toml --features features --labels labels.csv --val refs-val.json --out weak";
    let said = workspace.run(&format!("{weak} --corpus corpus.conllu --corpus mixed.tsv")).err;
    let sentences = workspace.read("weak/model/sentences.txt");
    assert!(
        said.contains("left out the captions of 2 clips")
            && sentences.contains("wombat")
            && !sentences.contains("quokka")
    );
}

#[test]
fn a_file_with_its_own_split_serves_training_and_validation() {
    let workspace = Workspace::with_data();
    let rows = |parts: [&str; 3]| {
        let row = |number: usize| {
            format!("train{number},a dog is running near a cat,{}\n", parts[number % 3])
        };
        "video_id,caption,split\n".to_owned() + &(0..9).map(row).collect::<String>()
    };
    let check = "check small.toml --features features --captions all.csv --val all.csv";
    workspace.write("all.csv", rows(["train", "validate", "test"]));
    assert!(workspace.run(check).out.contains("0 labelled, 3 captioned and 3 validation clips"));
    workspace.write("all.csv", rows(["train"; 3]));
    workspace.refuses(check, 1, "marks no clip for validation");
}

#[test]
fn init_writes_a_config_that_check_accepts_from_anywhere() {
    let workspace = Workspace::with_data();
    let config = workspace.run("init . --out deep.toml").out;
    assert_eq!(workspace.read("deep.toml"), config);
    assert!(config.contains("refs-val.json") && !config.contains("refs-test"), "{config}");
    assert!(
        workspace
            .run("check deep.toml")
            .out
            .contains("60 labelled, 0 captioned and 100 validation")
    );

    let workspace = Workspace::with_backbone();
    ["ucf/UCF-101/YoYo/v_1.png", "ucf/UCF-101/Biking/v_2.png"]
        .into_iter()
        .for_each(|name| workspace.draw(name, [0; 3]));
    workspace.write("ucf/label_map.csv", "id,label\n0,YoYo\n");
    workspace.run("init ucf");
    let report = workspace.run("check capsprout.toml").out;
    assert!(report.contains("2 labelled") && report.contains("to ride + bike"), "{report}");
    workspace.write("ucf/lists/trainlist01.txt", "YoYo/v_1.avi 101\n");
    workspace.refuses("init ucf", 1, "already exists");
    workspace.run("init ucf --out lists.toml");
    assert!(workspace.run("check lists.toml").out.contains("1 labelled"));
    workspace.refuses("init ucf/lists --out none.toml", 1, "no video or image here");
    assert!(!workspace.path("cache").exists());
}

#[test]
fn scores_match_ids_with_and_without_a_files_ending() {
    let workspace = Workspace::new();
    workspace.write("captions.tsv", "a\ta dog runs on grass\nb\ta cat sleeps all day\n");
    workspace.write("refs.json", r#"[{"id": "a.avi", "caption": ["A dog runs on grass."]}, {"id": "b.avi", "caption": ["A cat sleeps all day."]}]"#);
    assert_eq!(json(&workspace.run("score captions.tsv refs.json --json").out)["rouge_l"], 100.0);
}
