//! A small corpus, which the tests of later stages use too.

use std::collections::BTreeSet;

use super::*;
use crate::inputs::ConceptKind::{Action, Object};
use crate::job::Events;

/// Each line is how often a sentence occurs, then its words: `form/TAG/head/label`, with `/lemma`
/// if that differs.
const SENTENCES: &str = "\
1 dancing/NN/0/root
5 a/DT/2/det man/NN/4/nsubj is/VBZ/4/aux/be playing/VBG/0/root/play a/DT/6/det guitar/NN/4/obj
25 a/DT/2/det man/NN/4/nsubj is/VBZ/4/aux/be playing/VBG/0/root/play video/NN/6/compound \
  games/NNS/4/obj/game
3 a/DT/2/det man/NN/4/nsubj is/VBZ/4/aux/be walking/VBG/0/root/walk his/PRP$/6/nmod:poss \
  dog/NN/4/obj
3 a/DT/2/det woman/NN/3/nsubj brushes/VBZ/0/root/brush her/PRP$/5/nmod:poss hair/NN/3/obj
3 a/DT/2/det woman/NN/4/nsubj is/VBZ/4/aux/be dancing/VBG/0/root/dance on/IN/7/case a/DT/7/det \
  stage/NN/4/obl
3 a/DT/2/det group/NN/6/nsubj of/IN/4/case people/NNS/2/nmod are/VBP/6/aux/be \
  dancing/VBG/0/root/dance
3 dogs/NNS/2/nsubj/dog run/VBP/0/root in/IN/5/case the/DT/5/det park/NN/2/obl
3 an/DT/3/det old/JJ/3/amod car/NN/5/nsubj:pass is/VBZ/5/aux:pass/be shown/VBN/0/root/show
2 an/DT/2/det animal/NN/3/nsubj watches/VBZ/0/root/watch a/DT/5/det dance/NN/3/obj
1 a/DT/2/det robot/NN/3/nsubj dances/VBZ/0/root/dance";

fn corpus() -> Corpus {
    let mut text = String::new();
    for (count, sentence) in SENTENCES.lines().map(|line| line.split_once(' ').unwrap()) {
        let line = |(word, number): (&str, usize)| {
            let cells: Vec<&str> = word.split('/').collect();
            let [form, tag, head, label, ..] = cells[..] else { panic!("{word}") };
            let class = match &tag[..2] {
                _ if label.starts_with("aux") => "AUX",
                "NN" => "NOUN",
                "VB" => "VERB",
                _ => "_",
            };
            let lemma = cells.get(4).unwrap_or(&form);
            format!("{number}\t{form}\t{lemma}\t{class}\t{tag}\t_\t{head}\t{label}\t_\t_\n")
        };
        let conllu = sentence.split(' ').zip(1..).map(line).collect::<String>() + "\n";
        text += &conllu.repeat(count.parse().unwrap());
    }
    Corpus::parse(&text).unwrap()
}

fn settings() -> GraphSettings {
    GraphSettings { prune_hypernyms: false, ..Default::default() }
}

fn graph_with(corpus: &Corpus, settings: &GraphSettings, required: &[Term]) -> Graph {
    let dictionary = Dictionary::new(corpus, &BTreeSet::new());
    let required = required.iter().cloned().collect();
    build_graph(corpus, &dictionary, &required, settings, &mut Events(&mut |_| {})).unwrap()
}

/// The graph, with two labels that the corpus lacks ("emu" and "to juggle"), and its sentences.
pub(crate) fn small_graph() -> (Graph, Vec<String>) {
    let (corpus, labels) = (corpus(), [(Object, "emu".into()), (Action, "juggle".into())]);
    (graph_with(&corpus, &settings(), &labels), corpus.sentences)
}

/// The graph of plain sentences, each said three times; and those sentences.
pub(crate) fn graph_of(sentences: &[&str]) -> (Graph, Vec<String>) {
    let file = base::testing::file_with((sentences.join("\n") + "\n").repeat(3));
    let corpus = Corpus::read(&[file.path().into()], &|_| false, &mut Events(&mut |_| {})).unwrap();
    (graph_with(&corpus, &settings(), &[]), corpus.sentences)
}

/// The index of a concept, named as in triplet files.
pub(crate) fn number(graph: &Graph, name: &str) -> u32 {
    let index = graph.entity_names().iter().position(|entity| entity == name);
    index.unwrap_or_else(|| panic!("no {name}")) as u32
}

#[test]
fn triplets_are_counted_from_pairs_verbs_and_nouns_and_survive_storage() {
    let folder = tempfile::tempdir().unwrap();
    small_graph().0.save(folder.path()).unwrap();
    let table = export(folder.path(), Format::Tsv, 1).unwrap();
    for row in [
        "man + to play\tobject\tguitar\t5",
        "to play\tobject\tvideo game\t25",
        "group\tof\tpeople\t3",
        "dog + to run\tin\tpark\t3",
    ] {
        assert!(table.lines().any(|line| line == row), "{row} is not in\n{table}");
    }
    let names = Graph::load(folder.path()).unwrap().entity_names();
    assert!(!names.contains(&"robot".into()), "seen once, below min_count");
}

#[test]
fn hypernyms_are_pruned_unless_common_or_labels() {
    let folder = tempfile::tempdir().unwrap();
    english::wordnet::write_tiny_database(folder.path());
    let has_animal = |spare_commonest, required: &[Term]| {
        let wordnet = folder.path().display().to_string();
        let settings =
            GraphSettings { prune_hypernyms: true, spare_commonest, wordnet, ..settings() };
        graph_with(&corpus(), &settings, required).entity_names().contains(&"animal".into())
    };
    assert!(!has_animal(0, &[]));
    assert!(has_animal(99, &[]) && has_animal(0, &[(Object, "animal".into())]));
}

#[test]
fn labels_resolve_to_the_corpus_terms() {
    let dictionary = Dictionary::new(&corpus(), &BTreeSet::new());
    for (label, kind, expected, known) in [
        ("Dogs", None, vec![(Object, "dog")], true),
        ("guitars", None, vec![(Object, "guitar")], true),
        ("running", None, vec![(Action, "run")], true),
        ("dance", Some(Object), vec![(Object, "dance")], true),
        ("dance", None, vec![(Action, "dance")], true),
        ("brush_hair", None, vec![(Action, "brush"), (Object, "hair")], true),
        ("PlayingGuitar", Some(Action), vec![(Action, "play"), (Object, "guitar")], true),
        ("video-game", None, vec![(Object, "video game")], true),
        ("dancing", None, vec![(Action, "dance")], true),
        ("playing the trombone", None, vec![(Action, "play"), (Object, "trombone")], false),
        ("dance in park", Some(Action), vec![(Action, "dance"), (Object, "park")], true),
        ("watch dance", None, vec![(Action, "watch"), (Object, "dance")], true),
        ("abseiling", None, vec![(Action, "abseiling")], false),
        ("tai chi", None, vec![(Object, "tai chi")], false),
        ("juggle", Some(Action), vec![(Action, "juggle")], false),
    ] {
        let expected = expected.into_iter().map(|(kind, name)| (kind, name.to_owned())).collect();
        let found = dictionary.resolve(&super::labels::normalised(label), kind);
        assert_eq!(found, (expected, known), "{label}");
    }
}

#[test]
fn plain_sentences_give_their_concepts_and_roots() {
    let (graph, _) = small_graph();
    let (lexicon, names) = (Lexicon::new(&graph), graph.entity_names());
    let words = |sentence: &'static str| sentence.split(' ').collect::<Vec<_>>();
    let name = |(_, concept): (usize, u32)| names[concept as usize].as_str();
    let concepts = |text| Vec::from_iter(lexicon.mentions(&words(text)).into_iter().map(name));
    assert_eq!(concepts("dogs are playing video games"), ["dog", "to play", "video game"]);
    assert_eq!(concepts("an emu is juggling at a dance"), ["emu", "to juggle", "dance"]);
    let roots = lexicon.roots(&words("a man with a dog is playing"), &graph);
    assert_eq!(roots, [(number(&graph, "man"), number(&graph, "to play"))]);
}

#[test]
fn questions_are_answered_or_refused_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    small_graph().0.save(folder.path()).unwrap();
    let ask = |text: &str| match query(folder.path(), &Question::Words(text.into())) {
        Ok(answers) => Vec::from_iter(answers.into_iter().map(|answer| answer.text)).join(", "),
        Err(error) => error.to_string(),
    };
    assert_eq!(ask("What does a man play?"), "video game, guitar");
    assert_eq!(ask("what is the woman dancing on"), "stage");
    assert_eq!(ask("where do dogs run?"), "in park");
    assert_eq!(ask("who plays video games?"), "man");
    assert_eq!(ask("who is dancing on a stage?"), "woman");
    assert_eq!(ask("who's dancing?"), "group, woman");
    assert_eq!(ask("what does a man do?"), "to play, to walk");
    assert_eq!(ask("what does someone brush?"), "hair");
    assert!(ask("what does a zebra play?").contains("does not know \"zebra\""));
    for unclear in ["", "what", "why?", "what does a man?"] {
        assert!(ask(unclear).contains("ask as in"), "{unclear}");
    }
}

#[test]
fn every_edge_and_root_has_the_sentences_that_gave_it() {
    let (corpus, graph) = (corpus(), small_graph().0);
    let sources = Sources::new(&corpus, &Dictionary::new(&corpus, &BTreeSet::new()), &graph);
    assert!(graph.edges().all(|edge| !sources.of(Fact::Link(edge.triplet)).is_empty()));
    let [man, play, guitar] = ["man", "to play", "guitar"].map(|name| number(&graph, name));
    let expected = ["a man is playing a guitar", "a man is playing video games"];
    assert_eq!(sources.of(Fact::Root(man, play)), expected);
    let link = |tail| Fact::Link(Triplet { head: Head::Pair(man, play), relation: OBJECT, tail });
    assert_eq!(sources.of(link(guitar)), ["a man is playing a guitar"]);
    assert!(sources.of(link(man)).is_empty());
}
