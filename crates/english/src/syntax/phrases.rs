//! Noun phrases, and the links that lead to them.

use super::lexicon::{ACTORS, INDEFINITE_PRONOUNS, RELATIVE_PRONOUNS};
use super::tree::{Class, Role, Tag, Tree};

/// How deep noun phrases nest: "a video of a group of people" has depth 2.
const MAX_LINK_DEPTH: usize = 8;
/// The most words read from one conjunction, since subjects, verbs and objects multiply.
const MAX_CONJUNCTS: usize = 16;
/// Adjectives that make no sense without another word or a context: "a few", "long haired".
const DEPENDENT_ADJECTIVES: [&str; 13] = [
    "haired", "colored", "sleeved", "few", "other", "same", "own", "more", "most", "first",
    "second", "next", "last",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NounPhrase {
    /// The singular, except that "people" stays "people".
    pub lemma: String,
    pub form: String,
    pub plural: bool,
    /// As written ("", "a", "some", "his", "two"), with "the" for a possessor noun.
    pub determiner: String,
    /// Whether the determiner is a number.
    pub is_counted: bool,
    /// The adjective directly before the head or its compound.
    pub adjective: Option<String>,
    /// The lemma of the first noun that is conjoined to it.
    pub partner: Option<String>,
    /// The noun compounded directly before the head: "video" in "video game".
    pub compound: Option<String>,
    /// Links of the noun itself: group –of→ people.
    pub links: Vec<Link>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// "object", or a preposition such as "on" or "in front of".
    pub relation: String,
    pub tail: NounPhrase,
}

pub(super) fn is_noun(tree: &Tree, word: usize) -> bool {
    tree[word].class == Class::Noun || INDEFINITE_PRONOUNS.contains(&tree[word].form.as_str())
}

pub(super) fn is_actor(tree: &Tree, word: usize) -> bool {
    ACTORS.contains(&tree[word].lemma.as_str())
}

/// The word and those conjoined after it, whether they hang in a chain or on the first.
/// Verbs are left out, as they head clauses of their own.
pub(super) fn conjuncts(tree: &Tree, first: usize) -> Vec<usize> {
    let mut found = vec![first];
    let mut next = 0;
    while next < found.len() && found.len() < MAX_CONJUNCTS {
        let conjoined = tree.children(found[next], Role::Conjunct);
        found.extend(conjoined.filter(|&word| tree[word].class != Class::Verb));
        next += 1;
    }
    found.sort_unstable();
    found.truncate(MAX_CONJUNCTS);
    found
}

/// The nouns that an argument stands for: its conjuncts, or what a relative pronoun refers to.
pub(super) fn nouns_of(tree: &Tree, argument: usize) -> Vec<usize> {
    let mut nouns = match antecedent(tree, argument) {
        Some(noun) => vec![noun],
        None => conjuncts(tree, argument),
    };
    nouns.retain(|&word| is_noun(tree, word));
    nouns
}

fn antecedent(tree: &Tree, pronoun: usize) -> Option<usize> {
    if !RELATIVE_PRONOUNS.contains(&tree[pronoun].form.as_str()) {
        return None;
    }
    // The path stops at a noun, or "the top of which" would lead back to itself.
    let mut path = tree.path_to_root(pronoun).skip(1).take_while(|&word| !is_noun(tree, word));
    let verb = path.find(|&word| tree[word].role == Role::RelativeClause)?;
    let precedes_its_verb = pronoun < verb || tree[pronoun].form != "that";
    tree[verb].head.filter(|_| precedes_its_verb)
}

pub(super) fn noun_phrase(tree: &Tree, noun: usize) -> NounPhrase {
    nested_noun_phrase(tree, noun, 0)
}

/// A link to each noun that `argument` stands for.
pub(super) fn links_to(tree: &Tree, relation: &str, argument: usize) -> Vec<Link> {
    nested_links_to(tree, relation, argument, 0)
}

/// Each preposition that depends on `head`, with its object.
pub(super) fn prepositional_phrases(tree: &Tree, head: usize) -> Vec<(&str, usize)> {
    let mut phrases = Vec::new();
    let mut holders = vec![head];
    while let Some(holder) = holders.pop() {
        for word in tree.dependents(holder) {
            match tree[word].role {
                _ if matches!(tree[word].class, Class::Noun | Class::Verb) && holder == head => {}
                // "walks back to a car" and "from behind a wall" hang one on the other.
                Role::Preposition | Role::Adverb | Role::Particle => holders.push(word),
                Role::Conjunct if holder != head => holders.push(word),
                Role::PrepositionObject if holder != head => {
                    phrases.push((tree[holder].form.as_str(), word));
                }
                _ => {}
            }
        }
    }
    phrases.retain(|(preposition, _)| preposition.starts_with(char::is_alphabetic));
    phrases.sort_unstable_by_key(|&(_, object)| object);
    phrases
}

fn nested_links_to(tree: &Tree, relation: &str, argument: usize, depth: usize) -> Vec<Link> {
    let link_to =
        |noun| Link { relation: relation.into(), tail: nested_noun_phrase(tree, noun, depth) };
    nouns_of(tree, argument).into_iter().map(link_to).collect()
}

fn nested_noun_phrase(tree: &Tree, noun: usize, depth: usize) -> NounPhrase {
    let word = &tree[noun];
    let plural = word.form == "people" || word.tag == Tag::Plural;
    let mut links = Vec::new();
    if depth < MAX_LINK_DEPTH {
        for (preposition, object) in prepositional_phrases(tree, noun) {
            links.extend(nested_links_to(tree, preposition, object, depth + 1));
        }
    }
    let mut compounds = tree.children(noun, Role::Compound);
    let compound =
        compounds.find(|&before| before + 1 == noun && tree[before].class == Class::Noun);
    let start = compound.unwrap_or(noun);
    let adjective = tree.children(noun, Role::Adjective).find(|&before| before + 1 == start);
    let adjective = adjective.map(|word| tree[word].form.clone()).filter(|form| {
        form.chars().all(char::is_alphabetic) && !DEPENDENT_ADJECTIVES.contains(&form.as_str())
    });
    let partner = tree.children(noun, Role::Conjunct).find(|&other| is_noun(tree, other));
    let determiner = determiner(tree, noun, plural);
    NounPhrase {
        lemma: lemma(tree, noun),
        form: word.form.clone(),
        plural,
        determiner: determiner.into(),
        is_counted: plural
            && tree.children(noun, Role::Numeral).any(|number| tree[number].form == determiner),
        adjective,
        partner: partner.map(|other| lemma(tree, other)),
        compound: compound.map(|before| tree[before].form.clone()),
        links,
    }
}

fn lemma(tree: &Tree, noun: usize) -> String {
    let word = &tree[noun];
    if word.tag == Tag::Plural && word.form != "people" { &word.lemma } else { &word.form }.clone()
}

fn determiner(tree: &Tree, noun: usize, plural: bool) -> &str {
    let own = tree.dependents(noun).take_while(|&word| word < noun).find_map(|word| {
        let form = tree[word].form.as_str();
        match tree[word].role {
            _ if !form.starts_with(char::is_alphabetic) => None,
            // The "a" of "a few people" is not the noun's.
            Role::Determiner if plural && matches!(form, "a" | "an") => None,
            Role::Possessor if is_noun(tree, word) => Some("the"),
            Role::Determiner | Role::Possessor => Some(form),
            Role::Numeral if tree[word].class == Class::Number => Some(form),
            _ => None,
        }
    });
    // "a man and woman" is no evidence that "woman" goes without an article.
    let shared = || {
        let needs_one = !plural && tree[noun].class == Class::Noun && is_actor(tree, noun);
        let article = tree.child(tree.first_conjunct(noun), Role::Determiner)?;
        Some(tree[article].form.as_str()).filter(|&form| needs_one && matches!(form, "a" | "the"))
    };
    own.or_else(shared).unwrap_or_default()
}
