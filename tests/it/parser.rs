//! `capsprout parse`, `capsprout parser`, and what ships in `corpora/` and `kg/`.

use std::collections::BTreeSet;

use crate::support::{Workspace, json};

#[test]
fn each_line_is_one_sentence_and_the_output_is_a_corpus() {
    let workspace = Workspace::new();
    let lines = "a man playing guitar on a stage\r\n\r\nA man plays a guitar. It's loud!\n# tag\n";
    workspace.write("plain.txt", lines);
    let parsed = workspace.run("parse plain.txt").out;
    assert_eq!(parsed.matches("# text = ").count(), 3);
    assert!(parsed.contains("\n3\tplaying\tplay\tVERB\tVBG\t_\t2\tacl\t"), "{parsed}");
    workspace.write("parsed", workspace.run("parse plain.txt --paragraphs").out);
    assert_eq!(workspace.read("parsed").matches("# text = ").count(), 4);
    let graph = |corpus: &str| {
        workspace.run(&format!("kg build {corpus} --out {corpus}.graph"));
        workspace.run(&format!("kg export {corpus}.graph")).out
    };
    assert!(
        graph("plain.txt") == graph("parsed")
            && graph("parsed").contains("man + to play\tobject\tguitar\t2")
    );

    workspace.write("gold.conllu", "1\tNew York\t_\t_\t_\t_\t0\troot\t_\t_\n");
    assert!(workspace.run("parse gold.conllu").out.contains("1\tNew York\t"));
    workspace.write("long.txt", format!("a\n{}", "a,".repeat(600)));
    assert!(
        workspace
            .expect("parse long.txt", 1)
            .err
            .contains("long.txt:2: a sentence is over the limit")
    );
}

#[test]
fn a_trained_model_is_used_and_replaces_no_other_file() {
    let workspace = Workspace::new();
    let treebank = "1\tzorb\tzorb\tVERB\tVB\t_\t0\troot\t_\t_\n2\tblick\tblick\tADV\tRB\t_\t1\tadvmod\t_\t_\n\n";
    workspace.write("bank.conllu", treebank.repeat(40));
    workspace.refuses("parser train bank.conllu --out bank.conllu", 1, "it is not replaced");
    workspace.run("parser train bank.conllu --out own.bin");
    let las = |model: &str| {
        json(&workspace.run(&format!("parser eval bank.conllu --json {model}")).out)["las"]
            .as_f64()
            .unwrap()
    };
    assert!(las("--model own.bin") == 100.0 && las("") < 100.0);
    workspace.refuses("parse bank.conllu --model bank.conllu", 1, "no parser's model");
}

#[test]
#[ignore = "needs CAPSPROUT_DATA"]
fn the_shipped_model_is_what_its_command_trains() {
    let treebank = base::testing::research_data("treebank/ewt-train.conllu.gz");
    let workspace = Workspace::new();
    workspace.run(&format!("parser train {} --out model", treebank.display()));
    let model = std::fs::read(workspace.path("model")).unwrap();
    assert!(model == include_bytes!("../../kg/parser.en.bin") && model.len() <= 6_000_000);
}

#[test]
fn the_shipped_corpus_is_varied_and_its_triplets_are_up_to_date() {
    let corpus = concat!(
        include_str!("../../corpora/actions.en.txt"),
        include_str!("../../corpora/everyday.en.txt"),
        include_str!("../../corpora/topics.en.txt")
    );
    let (sentences, words) =
        (BTreeSet::from_iter(corpus.lines()), BTreeSet::from_iter(corpus.split_whitespace()));
    assert!(sentences.len() >= 3000 && words.len() >= 2000, "{}", words.len());
    let workspace = Workspace::new();
    workspace.run("kg build shipped --out graph --set graph.prune_hypernyms=false");
    assert!(
        workspace.run("kg export graph").out == include_str!("../../kg/triplets.en.tsv"),
        "see kg/README.md"
    );
}
