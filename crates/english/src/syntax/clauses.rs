//! Splits a parsed sentence into clauses: a subject, a verb and what the verb links to.

use super::conllu::Sentence;
use super::inflection::{Inflection, inflection_and_form};
use super::lexicon::LEADING_VERBS;
use super::phrases::{
    Link, NounPhrase, is_noun, links_to, noun_phrase, nouns_of, prepositional_phrases,
};
use super::subjects::{own_subject, subjects};
use super::tree::Role::*;
use super::tree::{Class, Tree};
use super::{repairs, schemes};

/// One statement. It has a subject or a verb, and all its strings are lower case.
#[derive(Clone, Debug, PartialEq)]
pub struct Clause {
    /// `None` for a personal or demonstrative pronoun. A passive keeps its surface subject.
    pub subject: Option<NounPhrase>,
    /// `None` for "a scene from a movie", whose links are all in the subject's `links`.
    pub verb: Option<VerbPhrase>,
    /// The links of the verb.
    pub links: Vec<Link>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct VerbPhrase {
    /// With its particle: "pick up".
    pub lemma: String,
    /// With its particle: "picking up".
    pub form: String,
    pub inflection: Inflection,
    /// The verb has a complement that no link shows ("says that…", "holds it", "looks happy"),
    /// so this is no evidence that it can do without one.
    pub has_other_complement: bool,
}

/// The clauses of a sentence, in the order of their verbs or, lacking one, their subjects.
pub fn clauses(sentence: &Sentence) -> Vec<Clause> {
    let mut tree = Tree::new(sentence);
    schemes::normalise(&mut tree);
    repairs::repair(&mut tree);
    let tree = &tree;

    let mut found = Vec::new();
    let mut has_clause = vec![false; tree.words.len()];
    for verb in tree.indices().filter(|&word| heads_clause(tree, word)) {
        let links = verb_links(tree, verb);
        if tree[verb].lemma == "be" && (links.is_empty() || only_presents(tree, verb)) {
            continue;
        }
        let phrase = verb_phrase(tree, verb, &links);
        let clause = Clause { subject: None, verb: Some(phrase), links };
        let subjects = subjects(tree, verb);
        for &noun in &subjects {
            has_clause[noun] = true;
            found.push((verb, Clause { subject: Some(noun_phrase(tree, noun)), ..clause.clone() }));
        }
        if subjects.is_empty() {
            found.push((verb, clause));
        }
    }
    for word in tree.indices() {
        let Some((argument, links)) = verbless_topic(tree, word) else { continue };
        for noun in nouns_of(tree, argument) {
            if !std::mem::replace(&mut has_clause[noun], true) {
                let mut subject = noun_phrase(tree, noun);
                subject.links.extend(links.iter().cloned());
                found.push((noun, Clause { subject: Some(subject), verb: None, links: vec![] }));
            }
        }
    }
    found.sort_by_key(|&(position, _)| position);
    found.into_iter().map(|(_, clause)| clause).collect()
}

fn heads_clause(tree: &Tree, word: usize) -> bool {
    if tree[word].class != Class::Verb || only_leads_to_another_verb(tree, word) {
        return false;
    }
    let first = tree.first_conjunct(word);
    let is_clausal = matches!(tree[first].role, Root | OpenComplement | ClausalComplement)
        || matches!(tree[first].role, AdverbialClause | NounClause | RelativeClause);
    is_clausal || tree.has_child(word, Subject) || (first != word && is_noun(tree, first))
}

fn only_leads_to_another_verb(tree: &Tree, verb: usize) -> bool {
    LEADING_VERBS.contains(&tree[verb].lemma.as_str())
        && tree.has_child(verb, OpenComplement)
        && !tree.has_child(verb, Object)
}

/// Whether "be" only introduces a noun: "there is a dog", "this is a video".
fn only_presents(tree: &Tree, copula: usize) -> bool {
    tree.has_child(copula, Expletive)
        || own_subject(tree, copula).is_some_and(|noun| tree[noun].role == Predicate)
}

/// If `word` heads a caption with no action: the caption's topic, and the links to add to it.
fn verbless_topic(tree: &Tree, word: usize) -> Option<(usize, Vec<Link>)> {
    if tree[word].class != Class::Verb {
        let is_topic = tree[word].role == Root && is_noun(tree, word);
        return is_topic.then(|| (word, Vec::new()));
    }
    if tree[word].lemma != "be" || tree[word].role == RelativeClause {
        return None;
    }
    Some((own_subject(tree, word)?, prepositional_links(tree, word)))
}

fn verb_links(tree: &Tree, verb: usize) -> Vec<Link> {
    let objects = objects(tree, verb).flat_map(|object| links_to(tree, "object", object));
    // "gives a dog a bone" is stored as "gives a bone to a dog".
    let receivers = tree.children(verb, IndirectObject);
    let relation = if tree.has_child(verb, Object) { "to" } else { "object" };
    let receivers = receivers.flat_map(|receiver| links_to(tree, relation, receiver));
    objects.chain(receivers).chain(prepositional_links(tree, verb)).collect()
}

/// The objects, or else the predicate: "becomes a chef".
fn objects(tree: &Tree, verb: usize) -> impl Iterator<Item = usize> {
    let role = if tree.has_child(verb, Object) { Object } else { Predicate };
    tree.children(verb, role)
}

fn prepositional_links(tree: &Tree, verb: usize) -> Vec<Link> {
    let phrases = prepositional_phrases(tree, verb).into_iter();
    phrases.flat_map(|(preposition, object)| links_to(tree, preposition, object)).collect()
}

fn verb_phrase(tree: &Tree, verb: usize, links: &[Link]) -> VerbPhrase {
    let mut particles = tree.children(verb, Particle).map(|word| tree[word].form.as_str());
    let particle = particles.find(|form| form.starts_with(char::is_alphabetic));
    let with_particle = |word: &str| match particle {
        Some(particle) => format!("{word} {particle}"),
        None => word.to_owned(),
    };
    let (inflection, form) = inflection_and_form(tree, verb);
    let has_object = links.iter().any(|link| link.relation == "object");
    let lost_its_only_link = links.is_empty() && !prepositional_phrases(tree, verb).is_empty();
    VerbPhrase {
        lemma: with_particle(&tree[verb].lemma),
        form: with_particle(form),
        inflection,
        has_other_complement: !has_object && (lost_its_only_link || has_complement(tree, verb)),
    }
}

fn has_complement(tree: &Tree, verb: usize) -> bool {
    let complements = [Object, IndirectObject, Predicate, OpenComplement, ClausalComplement];
    // "the song a girl sings" leaves its object unsaid.
    let has_gap = tree[verb].role == RelativeClause
        && !tree.has_child(verb, Adverb)
        && !tree.children(verb, Preposition).any(|preposition| preposition < verb)
        && own_subject(tree, verb).is_some_and(|subject| {
            tree[verb].head.is_some_and(|noun| nouns_of(tree, subject) != [noun])
        });
    has_gap || tree.dependents(verb).any(|word| complements.contains(&tree[word].role))
}
