use base::random;
use rand::Rng;

use super::*;
use crate::concepts::{Kept, Source};
use crate::job::Events;
use crate::knowledge::tests::{graph_of, number, small_graph};
use crate::knowledge::{Lexicon, LinkModel, LinkSettings, Voice};
use crate::retrieval::SentenceIndex;

const LEFT: [f32; 2] = [1.0, 0.0];
const RIGHT: [f32; 2] = [0.0, 1.0];

struct World {
    graph: Graph,
    links: LinkScorer,
    corpus: SentenceIndex,
}

impl World {
    fn new() -> Self {
        Self::of(small_graph())
    }

    fn of((graph, sentences): (Graph, Vec<String>)) -> Self {
        let settings = LinkSettings {
            dimensions: 16,
            batch: 32,
            steps: 300,
            learning_rate: 0.02,
            ..Default::default()
        };
        let (folder, device) = (tempfile::tempdir().unwrap(), &candle_core::Device::Cpu);
        let events = &mut Events(&mut |_| {});
        let links =
            LinkModel::train(graph.triplet_set(), &settings, 1, folder.path(), device, events);
        let retrieval = TreeSettings { references: 1, ..Default::default() }.retrieval();
        let corpus = SentenceIndex::new(sentences, &Lexicon::new(&graph), retrieval);
        Self { corpus, links: links.unwrap().scorer().unwrap(), graph }
    }

    /// The first concept is the label.
    fn evidence(&self, seen: &[(&str, [f32; 2])]) -> Evidence {
        let mut lifts = vec![-3.0; self.graph.concepts.len()];
        let mut kept = Vec::new();
        for (name, map) in seen {
            let (concept, attention) = (number(&self.graph, name), map.to_vec());
            let source = if kept.is_empty() { Source::Label } else { Source::Model };
            lifts[concept as usize] = 1.0;
            kept.push(Kept { concept, source, probability: 0.1, lift: 1.0, attention });
        }
        kept.sort_by_key(|kept| kept.concept);
        Evidence { lifts, nearest: vec![], kept }
    }

    fn grow(
        &self,
        evidence: &Evidence,
        caption_roots: &[(u32, u32)],
        settings: &TreeSettings,
    ) -> GrownTrees {
        let grower = Grower {
            is_on_topic: &|_| true,
            graph: &self.graph,
            lexicon: &Lexicon::new(&self.graph),
            links: &self.links,
            rules: &ClipRules::default(),
            settings,
        };
        let retrieved = self.corpus.retrieve(&evidence.lifts, &evidence.nearest);
        grower.grow(evidence, &retrieved, caption_roots, &mut random::stream(1, "", 0))
    }

    fn sentences(&self, seen: &[(&str, [f32; 2])], settings: &TreeSettings) -> Vec<String> {
        let trees = self.grow(&self.evidence(seen), &[], settings).trees;
        trees.into_iter().map(|tree| tree.sentence).collect()
    }
}

fn paper() -> TreeSettings {
    let (growth, selection) = (Growth::Best, Selection::Links);
    TreeSettings { growth, selection, max_distance: 0.1, ..Default::default() }
}

#[test]
fn the_distance_is_jensen_shannon_in_bits() {
    assert_eq!(roots::jensen_shannon(&LEFT, &LEFT), 0.0);
    assert_eq!(roots::jensen_shannon(&LEFT, &RIGHT), 1.0);
    // H(¾, ¼) − ½
    assert!((roots::jensen_shannon(&LEFT, &[0.5, 0.5]) - 0.311_278).abs() < 1e-5);
}

#[test]
fn the_noun_that_is_where_the_verb_is_becomes_its_subject() {
    let world = World::new();
    let gate = TreeSettings { max_distance: 0.1, consistency: 0.0, ..Default::default() };
    for settings in [gate, TreeSettings { consistency: 5.0, ..Default::default() }] {
        for (map, subject) in [(LEFT, "a woman"), (RIGHT, "a group of people")] {
            let seen = [("to dance", map), ("woman", LEFT), ("group", RIGHT), ("people", RIGHT)];
            assert!(world.sentences(&seen, &settings)[0].starts_with(subject));
        }
    }
}

#[test]
fn a_distant_root_is_recorded_as_rejected_unless_the_last_caption_has_it() {
    let world = World::new();
    let evidence = world.evidence(&[("to dance", LEFT), ("woman", RIGHT)]);
    let grown = world.grow(&evidence, &[], &paper());
    assert_eq!((grown.roots[0].accepted, grown.roots[0].distance), (false, Some(1.0)));
    assert!(grown.trees.iter().any(|tree| tree.sentence.starts_with("someone is dancing")));
    let root = (number(&world.graph, "woman"), number(&world.graph, "to dance"));
    assert_eq!(world.grow(&evidence, &[root], &paper()).trees[0].sentence, "a woman is dancing");
}

#[test]
fn rotate_chooses_the_links_of_the_papers_trees() {
    let seen = [("to run", LEFT), ("dog", LEFT), ("park", RIGHT), ("hair", RIGHT)];
    assert_eq!(World::new().sentences(&seen, &paper()), ["dogs are running in the park"]);
}

#[test]
fn a_verb_that_needs_an_object_gets_one() {
    let sentences = World::new()
        .sentences(&[("guitar", LEFT), ("man", LEFT), ("to play", LEFT)], &TreeSettings::default());
    assert_eq!(sentences[0], "a man is playing a guitar");
    assert!(!sentences.contains(&"a man is playing".into()));
}

#[test]
fn a_label_that_the_corpus_lacks_is_named_all_the_same() {
    let (world, settings) = (World::new(), TreeSettings { keep: 1, ..Default::default() });
    let others = [("man", LEFT), ("to play", LEFT), ("guitar", LEFT)];
    let with_label = |label| world.sentences(&[&[(label, LEFT)], &others[..]].concat(), &settings);
    assert_eq!(with_label("to juggle"), ["a man is juggling"]);
    assert!(with_label("emu")[0].contains("an emu"));
}

#[test]
fn sentences_agree_in_number_owner_and_article() {
    let (graph, _) = small_graph();
    let link = |relation: &str, tail: &str| {
        let relation = graph.relations.iter().position(|name| name == relation).unwrap() as u32;
        vec![Branch { relation, tail: number(&graph, tail), score: 0.0, branches: vec![] }]
    };
    let tree = |noun: &str, verb: &str| {
        let [noun, verb] =
            [noun, verb].map(|name| (!name.is_empty()).then(|| number(&graph, name)));
        Tree::new(noun, verb)
    };
    let with_object =
        |noun, verb, object| Tree { of_verb: link("object", object), ..tree(noun, verb) };
    let brushes = |noun| Tree { voice: Voice::Simple, ..with_object(noun, "to brush", "hair") };
    let shown = |ongoing| Tree { voice: Voice::Passive, ongoing, ..tree("car", "to show") };
    let group = Tree { of_noun: link("of", "people"), ..tree("group", "to run") };
    for (tree, expected) in [
        (with_object("woman", "to walk", "dog"), "a woman is walking her dog"),
        (brushes("dog"), "dogs brush their hair"),
        (brushes("man"), "a man brushes his hair"),
        (group, "a group of people are running"),
        (shown(false), "a car is shown"),
        (shown(true), "a car is being shown"),
        (Tree { of_noun: link("in", "park"), ..tree("dog", "") }, "there are dogs in the park"),
        (with_object("", "to juggle", "emu"), "someone is juggling an emu"),
    ] {
        assert_eq!(tree.sentence(&graph), expected);
    }
}

#[test]
fn utility_is_ten_for_a_copy_and_nothing_without_shared_words() {
    let sentences =
        ["a man is playing a guitar", "a man is playing a guitar", "dogs run"].map(String::from);
    let world = World::new();
    let copies = ["dogs run in the park"; 2].map(String::from);
    assert!((world.corpus.consensus(&copies)[0] - 10.0).abs() < 1e-4);
    let utilities = world.corpus.consensus(&sentences);
    assert!(utilities[0] > 3.0 && utilities[2] == 0.0, "{utilities:?}");
}

#[test]
fn any_evidence_gives_distinct_trees_of_kept_concepts_that_name_the_label() {
    let (world, mut generator) = (World::new(), random::stream(3, "", 0));
    let (names, lexicon) = (world.graph.entity_names(), Lexicon::new(&world.graph));
    for case in 0..300 {
        let chosen = rand::seq::index::sample(&mut generator, names.len(), 1 + case % 7);
        let mut side = || if generator.random() { LEFT } else { RIGHT };
        let seen = Vec::from_iter(chosen.iter().map(|name| (names[name].as_str(), side())));
        let settings = if case % 2 == 0 { paper() } else { TreeSettings::default() };
        let trees = world.grow(&world.evidence(&seen), &[], &settings).trees;
        let label = number(&world.graph, seen[0].0);
        assert!(trees.iter().any(|chosen| chosen.tree.concepts().contains(&label)), "{seen:?}");
        for (index, ChosenTree { tree, sentence, score }) in trees.iter().enumerate() {
            assert!(score.is_finite());
            assert!(trees[..index].iter().all(|other| other.sentence != *sentence));
            let is_chosen = |&concept: &u32| chosen.iter().any(|name| name as u32 == concept);
            assert!(tree.concepts().iter().all(is_chosen));
            let mentions = lexicon.mentions(&Vec::from_iter(sentence.split(' ')));
            assert_eq!(mentions.len(), tree.concepts().len(), "{sentence}");
        }
    }
}

#[test]
fn a_tree_takes_the_adjectives_counts_and_partners_of_its_retrieved_sentences() {
    let corpus = [
        "a man is driving a car",
        "a man is driving a car",
        "a woman is driving a car",
        "a man is driving a red car",
        "an old man is driving a car",
        "two women are driving a car",
        "a man and a woman are driving a car",
    ];
    let world = World::of(graph_of(&corpus));
    let seen = [("to drive", LEFT), ("man", LEFT), ("woman", LEFT), ("car", LEFT)];
    for (index, expected) in corpus.into_iter().enumerate() {
        let evidence = Evidence { nearest: vec![(index as u32, 1.0)], ..world.evidence(&seen) };
        let best = |details| {
            let settings = TreeSettings { details, ..Default::default() };
            world.grow(&evidence, &[], &settings).trees.remove(0).sentence
        };
        assert_eq!(best(true), expected);
        assert_eq!(best(false) == expected, index < 3, "{expected}");
    }
}

#[test]
fn retrieval_favours_the_label_and_typical_sentences_resemble_the_others() {
    let corpus = [
        "a man is driving a red car",
        "a man is driving a car",
        "a woman is driving a car",
        "a dog is running",
    ];
    let world = World::of(graph_of(&corpus));
    let mut nearest = [0, 1, 2, 3].map(|index| (index, 0.25));
    world.corpus.favour(&mut nearest, &[number(&world.graph, "dog")], 0.2);
    let weights = nearest.map(|entry| entry.1);
    nn::testing::assert_close(&weights, &[0.2, 0.2, 0.2, 0.4], "weights");
    let retrieved = world.corpus.retrieve(&[], &nearest);
    let typical = |is_valid: fn(&str) -> bool| retrieved.typical(1, is_valid)[0].0;
    assert_eq!(typical(|_| true), "a man is driving a car");
    assert_eq!(typical(|sentence| !sentence.starts_with("a man")), "a woman is driving a car");
}

#[test]
fn without_rotate_or_selection_links_or_trees_have_no_scores() {
    let world = World::new();
    let evidence = world.evidence(&[("guitar", LEFT), ("man", LEFT), ("to play", LEFT)]);
    let best = |settings| {
        let ChosenTree { tree, score, .. } = world.grow(&evidence, &[], &settings).trees.remove(0);
        (tree.of_verb[0].score != 0.0, score > 0.0)
    };
    assert_eq!(best(TreeSettings::default()), (true, true));
    assert_eq!(best(TreeSettings { rotate: false, ..Default::default() }), (false, true));
    let unranked = TreeSettings { selection: Selection::None, ..Default::default() };
    assert_eq!(best(unranked), (true, false));
}
