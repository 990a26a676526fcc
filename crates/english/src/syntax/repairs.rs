//! Corrects errors that parsers often make on lower-case captions, where that is safe.

use super::inflection::is_ing_form;
use super::lexicon::COMMON_VERBS;
use super::phrases::is_actor;
use super::tree::{Class, Role, Tag, Tree};

pub(super) fn repair(tree: &mut Tree) {
    for step in [mend_lemma, action_after_actor, verb_after_actor, action_after_verb] {
        for word in tree.indices() {
            step(tree, word);
        }
    }
}

fn mend_lemma(tree: &mut Tree, word: usize) {
    let word = &mut tree.words[word];
    match (word.class, word.form.as_str()) {
        (Class::Verb, "is" | "are" | "was" | "were" | "am" | "being" | "been" | "s" | "'re") => {
            word.lemma = "be".into();
        }
        (Class::Verb, "lay") => (word.lemma, word.tag) = ("lay".into(), Tag::Other),
        (Class::Noun, "one") => word.class = Class::Pronoun,
        // "riding" is no form of "rid", nor "singing" of "singe".
        (Class::Verb, form) => {
            if let Some(lemma) = common_verb_of(form) {
                word.lemma = lemma.into();
            }
        }
        (Class::Noun, "men" | "women") => {
            (word.lemma, word.tag) = (word.form.replace("men", "man"), Tag::Plural);
        }
        _ => {}
    }
}

/// "a girl singing", read as a compound noun.
fn action_after_actor(tree: &mut Tree, action: usize) {
    let Some(actor) = action.checked_sub(1) else { return };
    let is_compound = tree[actor].role == Role::Compound && tree[actor].head == Some(action);
    if is_compound && is_actor(tree, actor) && retag_as_verb(tree, action) {
        tree.promote(actor, action, Role::NounClause);
        tree.move_dependents(action, actor, |_, word| word < actor);
    }
}

/// "a man talks", read as a compound noun, although "a" cannot go with a plural.
fn verb_after_actor(tree: &mut Tree, verb: usize) {
    let Some(actor) = verb.checked_sub(1) else { return };
    let is_indefinite = |word: usize| matches!(&*tree[word].form, "a" | "an");
    let is_misread = tree[verb].role == Role::Root
        && tree[verb].tag == Tag::Plural
        && (tree[actor].role, tree[actor].head) == (Role::Compound, Some(verb))
        && is_actor(tree, actor)
        && COMMON_VERBS.contains(&tree[verb].lemma.as_str())
        && tree.children(verb, Role::Determiner).any(is_indefinite);
    if is_misread {
        tree.move_dependents(verb, actor, |tree, word| {
            word < actor && tree[word].role != Role::Preposition
        });
        tree.words[actor].role = Role::Subject;
        (tree.words[verb].class, tree.words[verb].tag) = (Class::Verb, Tag::ThirdPerson);
    }
}

/// "is singing and dancing", with either action read as a noun.
fn action_after_verb(tree: &mut Tree, action: usize) {
    let Some(head) = tree[action].head else { return };
    let modifies =
        |word: usize| word < action && !matches!(tree[word].role, Role::Other | Role::Adverb);
    if tree[head].class != Class::Verb || tree.dependents(action).any(modifies) {
        return;
    }
    let follows_copula = tree[head].lemma == "be" && head + 1 == action;
    let role = tree[action].role;
    match role {
        Role::Conjunct => _ = retag_as_verb(tree, action),
        Role::Predicate if follows_copula && retag_as_verb(tree, action) => {
            tree.promote(action, head, Role::Auxiliary);
            tree.move_dependents(head, action, |_, _| true);
        }
        _ => {}
    }
}

/// Makes a verb of a noun that is a common verb's "-ing" form, and says whether it was one.
fn retag_as_verb(tree: &mut Tree, word: usize) -> bool {
    let word = &mut tree.words[word];
    let Some(lemma) = common_verb_of(&word.form).filter(|_| word.class == Class::Noun) else {
        return false;
    };
    (word.class, word.lemma) = (Class::Verb, lemma.into());
    true
}

fn common_verb_of(form: &str) -> Option<&'static str> {
    let stem = form.strip_suffix("ing").filter(|_| is_ing_form(form))?;
    COMMON_VERBS.iter().copied().find(|lemma| match stem.strip_prefix(lemma) {
        Some(doubled) => doubled.len() <= 1 && lemma.ends_with(doubled),
        None => lemma.strip_suffix('e') == Some(stem),
    })
}
