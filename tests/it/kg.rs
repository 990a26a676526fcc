//! The graph commands.

use crate::support::{Workspace, json};

fn mrr(workspace: &Workspace, folder: &str) -> f64 {
    workspace.run(&format!("kg train {folder} --out model"));
    json(&workspace.run(&format!("kg eval model {folder} --json")).out)["mrr"].as_f64().unwrap()
}

#[test]
#[ignore = "needs CAPSPROUT_DATA"]
fn the_defaults_reach_the_published_level_on_umls() {
    let folder = base::testing::research_data("kg/umls");
    let mrr = mrr(&Workspace::new(), &folder.display().to_string().replace(' ', "~"));
    assert!(mrr >= 0.70, "{mrr}");
}

#[test]
fn the_defaults_learn_inverse_symmetric_and_composed_relations() {
    let workspace = Workspace::new();
    let mut files = [String::new(), String::new(), String::new()];
    let steps = [("next", 1), ("previous", 59), ("after next", 2), ("opposite", 30), ("fifth", 5)];
    for (index, (hour, (relation, step))) in
        (0..60).flat_map(|hour| steps.map(|step| (hour, step))).enumerate()
    {
        files[(index % 13).saturating_sub(10)] +=
            &format!("{hour}\t{relation}\t{}\n", (hour + step) % 60);
    }
    ["train", "valid", "test"]
        .iter()
        .zip(files)
        .for_each(|(name, text)| workspace.write(format!("clock/{name}.txt"), text));
    let mrr = mrr(&workspace, "clock");
    assert!(mrr >= 0.9, "{mrr}");
    let answers = json(&workspace.run("kg query model --head 7 --relation after~next --json").out);
    assert_eq!(answers[0]["text"], "9");

    assert_eq!(workspace.run("kg train clock --out model").err, "this model is already trained\n");
    workspace.refuses("kg train clock --out model --seed 1", 1, "other triplets or settings");
    workspace.refuses("kg query model --head 7 --relation nxt", 1, "the nearest is \"next\"");
    workspace.write("clock/test.txt", "7\tnext\tnoon\n");
    workspace.refuses("kg eval model clock", 1, "names that the model lacks");
    workspace.write("clock/test.txt", "7\tnext\t8\n7\tnext\n");
    workspace.refuses("kg eval model clock", 1, "test.txt:2: ");
}

#[test]
fn a_corpus_becomes_a_graph_that_answers_in_words() {
    let workspace = Workspace::with_data();
    workspace.run("kg build corpus.conllu --out graph");
    let lines: usize = ["train", "valid", "test"]
        .iter()
        .map(|name| workspace.read(&format!("graph/{name}.txt")).lines().count())
        .sum();
    assert_eq!(workspace.run("kg export graph").out.lines().count(), 1 + lines);
    assert_eq!(
        workspace.run("kg export graph --format graphml").out.matches("<edge ").count(),
        lines
    );

    workspace.run("kg train graph --out model --set links.steps=200 --set links.dimensions=32 --set links.learning_rate=0.02");
    let answers = json(&workspace.run("kg query model what~does~a~dog~jump~on? --json").out);
    let mut best = [0, 1].map(|rank| answers[rank]["text"].as_str().unwrap());
    best.sort_unstable();
    assert_eq!(best, ["beach", "street"]);
    assert!(
        answers[0]["count"] == 2 && answers[0]["score"].as_f64() > answers[7]["score"].as_f64()
    );

    workspace.run("kg build corpus.conllu --out other --set graph.min_count=30");
    workspace.refuses("kg train graph --out other", 1, "holds another graph");
    workspace.write("mine/train.txt", "a\tb\tc\n");
    workspace.refuses("kg build corpus.conllu --out mine", 1, "holds other triplets");
}

#[test]
fn a_header_says_which_column_is_the_head() {
    let workspace = Workspace::new();
    workspace.write("graph/train.txt", "tail\trelation\thead\nhorse\tride\tman\npark\tin\tdog\n");
    workspace.write("graph/valid.csv", "Subject;Object;Predicate\r\ncat;park;in\r\n");
    let exported = workspace.run("kg export graph").out;
    assert_eq!(
        exported,
        "head\trelation\ttail\tcount\ncat\tin\tpark\t1\ndog\tin\tpark\t1\nman\tride\thorse\t1\n"
    );
    workspace.write("again/train.txt", &exported);
    assert_eq!(workspace.run("kg export again").out, exported);

    workspace.write("graph/test.txt", "horse\tride\tdog\n");
    workspace.refuses("kg train graph --out model", 1, "test.txt: this file has no header");
}

#[test]
fn a_graph_is_built_again_unless_its_triplets_were_edited() {
    let workspace = Workspace::new();
    workspace.write("corpus.conllu", include_str!("../../corpora/demo.en.conllu"));
    let build = "kg build corpus.conllu --out graph --set graph.prune_hypernyms=false";
    workspace.run(&format!("{build} --seed 1"));
    let first = workspace.read("graph/train.txt");
    workspace.run(build);
    assert_ne!(workspace.read("graph/train.txt"), first);
    std::fs::remove_file(workspace.path("graph/splits.json")).unwrap();
    workspace.run(build);

    for name in ["graph/train.txt", "graph/test.txt"] {
        let built = workspace.read(name);
        workspace.write(name, built.clone() + "dog\tin\tboat\n");
        let edited = workspace.files("graph");
        workspace.refuses(build, 1, &format!("{name}: this file was edited"));
        assert!(workspace.files("graph") == edited);
        workspace.write(name, built);
    }
}

#[test]
fn a_corpus_in_another_language_is_refused() {
    let workspace = Workspace::new();
    workspace.write("de.txt", "Ein Hund springt ins Wasser.\nEine Frau reitet auf einem Pferd.\n");
    workspace.write("labels.csv", "a,dog\nb,horse\n");
    for command in ["kg build de.txt --out graph", "check --labels labels.csv --corpus de.txt"] {
        workspace.refuses(command, 1, "de.txt: this text is not English (from about \"Ein Hund");
    }
}
