//! Gives UD's trees and spaCy's one shape: copulas and prepositions head their phrases.

use std::ops::Range;

use super::lexicon::{LONG_PREPOSITIONS, RECIPROCALS};
use super::tree::{Class, Role, Tag, Tree};

/// Each step is a no-op on a tree that already has the target shape, so no scheme is detected.
pub(super) fn normalise(tree: &mut Tree) {
    for step in [raise_last_name, raise_copula, raise_preposition, lower_clause_marker] {
        for word in tree.indices() {
            step(tree, word);
        }
    }
    for word in tree.indices() {
        join_fixed_phrase(tree, word);
        relabel(tree, word);
    }
}

/// UD heads a name with its first word, spaCy with its last.
fn raise_last_name(tree: &mut Tree, first: usize) {
    let Some(last) = tree.children(first, Role::Flat).last() else { return };
    if tree[first].class == Class::Noun && tree[last].class == Class::Noun {
        tree.promote(last, first, Role::Compound);
        tree.move_dependents(first, last, |_, _| true);
    }
}

fn raise_copula(tree: &mut Tree, predicate: usize) {
    let Some(copula) = tree.child(predicate, Role::Copula) else { return };
    let is_verb = tree[predicate].class == Class::Verb;
    tree.promote(copula, predicate, if is_verb { Role::OpenComplement } else { Role::Predicate });
    tree.move_dependents(predicate, copula, |tree, word| match tree[word].role {
        _ if is_verb => word < copula,
        Role::Subject | Role::Expletive | Role::Auxiliary | Role::Marker => true,
        Role::AdverbialClause => true,
        Role::Oblique => word < copula || tree[predicate].class == Class::Noun,
        Role::Conjunct => tree[word].class == Class::Verb || tree.has_child(word, Role::Copula),
        _ => false,
    });
}

fn raise_preposition(tree: &mut Tree, noun: usize) {
    let is_preposition = |&word: &usize| !matches!(tree[word].form.as_str(), "'s" | "s" | "'");
    let Some(preposition) = tree.children(noun, Role::Case).filter(is_preposition).last() else {
        return;
    };
    tree.promote(preposition, noun, Role::PrepositionObject);
    // In "on a bed and under a table", the second phrase hangs where the first does.
    let mut head = tree[preposition].head;
    if tree[preposition].role == Role::Conjunct {
        let first = tree.first_conjunct(preposition);
        if tree[first].role == Role::PrepositionObject {
            head = tree[first].head.and_then(|first_preposition| tree[first_preposition].head);
        }
    }
    tree.attach(preposition, head, Role::Preposition);
}

/// spaCy hangs "cooking" in "talks about cooking" on the preposition, UD on the verb.
fn lower_clause_marker(tree: &mut Tree, verb: usize) {
    if tree[verb].role != Role::PrepositionClause || tree[verb].class != Class::Verb {
        return;
    }
    let Some(preposition) = tree[verb].head else { return };
    tree.promote(verb, preposition, Role::Marker);
    tree.words[verb].role = match tree[verb].head {
        Some(head) if tree[head].class == Class::Noun => Role::NounClause,
        Some(_) => Role::AdverbialClause,
        None => Role::Root,
    };
}

/// Parsers disagree on the structure of "in front of" and "each other", so these match by words.
fn join_fixed_phrase(tree: &mut Tree, start: usize) {
    let span_of = |phrase: &&str| {
        let mut forms = tree.words[start..].iter().map(|word| word.form.as_str());
        let matches = phrase.split(' ').all(|part| forms.next() == Some(part));
        matches.then(|| start..start + phrase.split(' ').count())
    };
    if let Some(span) = RECIPROCALS.iter().find_map(span_of) {
        let top = highest(tree, span.clone());
        // In "each other person", the two words only modify the noun.
        if !matches!(tree[top].role, Role::Determiner | Role::Other) {
            join(tree, span, top);
            let word = &mut tree.words[top];
            (word.lemma, word.class, word.tag) = ("each other".into(), Class::Noun, Tag::Other);
        }
    } else if let Some(span) = LONG_PREPOSITIONS.iter().find_map(span_of) {
        let top = highest(tree, span.clone());
        let has_object =
            |word| tree.children(word, Role::PrepositionObject).any(|object| object >= span.end);
        if span.clone().any(has_object) {
            join(tree, span, top);
            if tree[top].role != Role::Conjunct {
                tree.words[top].role = Role::Preposition;
            }
            tree.words[top].class = Class::Other;
        }
    }
}

fn highest(tree: &Tree, span: Range<usize>) -> usize {
    let start = span.start;
    span.min_by_key(|&word| tree.path_to_root(word).count()).unwrap_or(start)
}

fn join(tree: &mut Tree, span: Range<usize>, top: usize) {
    let forms: Vec<String> =
        span.clone().map(|word| std::mem::take(&mut tree.words[word].form)).collect();
    for word in span.filter(|&word| word != top) {
        tree.move_dependents(word, top, |_, _| true);
        tree.attach(word, Some(top), Role::Other);
        tree.words[word].class = Class::Other;
    }
    tree.words[top].form = forms.join(" ");
}

fn relabel(tree: &mut Tree, word: usize) {
    tree.words[word].role = match tree[word].role {
        // spaCy calls the "to" of "gives it to a man" a dative.
        Role::IndirectObject if tree.has_child(word, Role::PrepositionObject) => Role::Preposition,
        // "to" before a verb is an auxiliary for spaCy and a marker for UD.
        Role::Auxiliary if tree[word].form == "to" => Role::Marker,
        // UD calls the "chef" of "becomes a chef" an open complement.
        Role::OpenComplement if tree[word].class != Class::Verb => Role::Predicate,
        role => role,
    };
}
