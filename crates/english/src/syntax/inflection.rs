//! Which form of a verb a clause uses. The spelling outranks the tag, which is often wrong.

use super::lexicon::UNCHANGING_VERBS;
use super::tree::{Role, Tag, Tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inflection {
    /// "is playing"; "a man playing".
    Progressive,
    /// "plays".
    ThirdPerson,
    /// "men play"; "to play".
    Base,
    /// "played".
    Past,
    /// "is shown"; "is being shown"; "a man dressed in".
    Passive,
}

/// The verb's inflection, and the form to use when a sentence is generated with that inflection.
pub(super) fn inflection_and_form(tree: &Tree, verb: usize) -> (Inflection, &str) {
    let word = &tree[verb];
    let (form, lemma) = (word.form.as_str(), word.lemma.as_str());
    if lemma == "be" {
        return match form {
            "being" => (Inflection::Progressive, form),
            "was" | "were" => (Inflection::Past, form),
            "is" | "'s" | "s" => (Inflection::ThirdPerson, "is"),
            _ => (Inflection::Base, "are"),
        };
    }
    if is_ing_form(form) {
        return (Inflection::Progressive, form);
    }
    let ends_in_s = form.ends_with('s') && !form.ends_with("ss");
    if ends_in_s && (form != lemma || word.tag == Tag::ThirdPerson) {
        return (Inflection::ThirdPerson, form);
    }
    // A conjoined verb with no auxiliary or subject of its own shares those of the first.
    let stands_alone = tree.has_child(verb, Role::Auxiliary) || tree.has_child(verb, Role::Subject);
    let first = if stands_alone { verb } else { tree.first_conjunct(verb) };
    let has_auxiliary = |lemmas: &[&str]| {
        tree.children(first, Role::Auxiliary).any(|word| lemmas.contains(&&*tree[word].lemma))
    };
    let has_passive_auxiliary = has_auxiliary(&["be", "get"]);
    let is_tagged_past = matches!(word.tag, Tag::Past | Tag::PastParticiple);
    let can_be_past = UNCHANGING_VERBS.contains(&form) || form.ends_with("ed");
    if form == lemma && !(can_be_past && (is_tagged_past || has_passive_auxiliary)) {
        return (Inflection::Base, form);
    }
    if has_passive_auxiliary {
        return (Inflection::Passive, form);
    }
    if has_auxiliary(&["have"]) {
        // "has eaten" would be generated as "a man eaten".
        return if can_be_past { (Inflection::Past, form) } else { (Inflection::Base, lemma) };
    }
    let is_participle = word.tag == Tag::PastParticiple
        || tree[first].role == Role::NounClause
        || tree.children(verb, Role::Preposition).any(|word| tree[word].form == "by");
    let is_passive = is_participle && !tree.has_child(verb, Role::Object);
    (if is_passive { Inflection::Passive } else { Inflection::Past }, form)
}

/// True of "singing" and "lying", and false of "sing" and "bring".
pub fn is_ing_form(form: &str) -> bool {
    form.strip_suffix("ing").is_some_and(|stem| stem.contains(['a', 'e', 'i', 'o', 'u', 'y']))
}
