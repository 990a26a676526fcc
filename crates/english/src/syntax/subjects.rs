//! Finds a verb's subjects, also where it inherits them: in "tries to cook" or "a man cooking".

use super::inflection::is_ing_form;
use super::lexicon::OBJECT_CONTROL_VERBS;
use super::phrases::{is_actor, is_noun, nouns_of};
use super::tree::{Class, Role, Tree};

/// How many governing words are searched for a subject.
const MAX_STEPS: usize = 32;

/// The nouns that are the verb's subjects; none if it is a pronoun or unknown.
pub(super) fn subjects(tree: &Tree, verb: usize) -> Vec<usize> {
    for word in tree.path_to_root(verb).take(MAX_STEPS) {
        if let Some(subject) = own_subject(tree, word) {
            return nouns_of(tree, subject);
        }
        let Some(head) = tree[word].head else { break };
        match tree[word].role {
            Role::Root => break,
            // "a way to cook" and "a video about cooking" do not say who cooks.
            Role::NounClause | Role::RelativeClause if tree.has_child(word, Role::Marker) => break,
            Role::OpenComplement if OBJECT_CONTROL_VERBS.contains(&tree[head].lemma.as_str()) => {
                let object = tree.child(head, Role::IndirectObject);
                if let Some(object) = object.or(tree.child(head, Role::Object)) {
                    return nouns_of(tree, object);
                }
            }
            _ => {}
        }
        if is_noun(tree, head) {
            return modified_nouns(tree, word, head);
        }
        if tree[head].class == Class::Pronoun {
            break;
        }
    }
    Vec::new()
}

/// The subject, or for "there is a man" and "this is a man", the man.
pub(super) fn own_subject(tree: &Tree, verb: usize) -> Option<usize> {
    let subject = tree.children(verb, Role::Subject).last();
    let predicate = tree.child(verb, Role::Predicate).filter(|&word| is_noun(tree, word));
    let names_a_noun = subject.is_some_and(|subject| !nouns_of(tree, subject).is_empty());
    if tree[verb].lemma == "be" && !names_a_noun { predicate.or(subject) } else { subject }
}

/// The nouns described by a verb that hangs on `noun`.
fn modified_nouns(tree: &Tree, verb: usize, noun: usize) -> Vec<usize> {
    let is_participle = is_ing_form(&tree[verb].form) && tree[verb].role != Role::RelativeClause;
    let noun = if is_participle { actor_behind(tree, noun).unwrap_or(noun) } else { noun };
    // "a man and a woman talking" has two talkers, whichever of them the parser chose.
    let first = tree.first_conjunct(noun);
    let opens_caption = matches!(tree[first].role, Role::Root | Role::Predicate | Role::Subject);
    let mut nouns = nouns_of(tree, if opens_caption { first } else { noun });
    let has_own_verb = |other| tree.has_child(other, Role::NounClause);
    nouns.retain(|&other| other == noun || (other < verb && !has_own_verb(other)));
    if nouns.contains(&noun) { nouns } else { vec![noun] }
}

/// Parsers hang a participle on the nearest noun, but in "a man in a suit talking" and "a man
/// sits at a desk talking" it belongs to the man.
fn actor_behind(tree: &Tree, noun: usize) -> Option<usize> {
    for word in tree.path_to_root(noun).take(MAX_STEPS) {
        if is_actor(tree, word) {
            return Some(word);
        }
        if let Some(subject) = own_subject(tree, word) {
            return is_actor(tree, subject).then_some(subject);
        }
        let head = &tree[tree[word].head?];
        let leads_to_actor = match tree[word].role {
            Role::PrepositionObject => !matches!(&*head.form, "of" | "about" | "to" | "for" | "by"),
            Role::Object => head.lemma == "wear",
            Role::Preposition => !matches!(&*head.lemma, "look" | "watch" | "comment"),
            role => matches!(role, Role::NounClause | Role::Conjunct),
        };
        if !leads_to_actor {
            break;
        }
    }
    None
}
