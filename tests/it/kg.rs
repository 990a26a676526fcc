//! The graph commands.

use crate::support::{Workspace, json, research_data};

fn mrr(workspace: &Workspace, folder: &str) -> f64 {
    workspace.run(&format!("kg train {folder} --out model"));
    json(&workspace.run(&format!("kg eval model {folder} --json")).out)["mrr"].as_f64().unwrap()
}

#[test]
fn the_defaults_reach_the_published_level_on_umls() {
    let Some(folder) = research_data("kg/umls") else { return };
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

    workspace.run("kg build corpus.conllu --out other --set graph.max_objects=5");
    workspace.refuses("kg train graph --out other", 1, "holds another graph");
    workspace.write("mine/train.txt", "a\tb\tc\n");
    workspace.refuses("kg build corpus.conllu --out mine", 1, "holds other triplets");
}
