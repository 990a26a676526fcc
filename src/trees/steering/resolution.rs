//! From the rules as the user wrote them to each clip's `ClipRules`.

use std::collections::BTreeMap;

use base::{nearest, quoted};
use english::grammar::{is_function_word, present_participle, third_person};
use english::language::Language;

use super::ClipRules;
use crate::inputs::ids::IdIndex;
use crate::inputs::{Rule, RuleKind, built_in_parser};
use crate::knowledge::{Fact, Head, Names, Triplet, marked_kind};

/// A training clip, as rules may name it.
pub(crate) struct Target<'a> {
    pub(crate) id: &'a String,
    /// As written, and as concepts.
    pub(crate) labels: Vec<&'a str>,
}

pub(crate) struct Resolved {
    /// The distinct sets of rules. The first has those that hold for every clip.
    pub(crate) rule_sets: Vec<ClipRules>,
    /// For each clip, an index into `rule_sets`.
    pub(crate) of_clips: Vec<usize>,
    /// For each class, the index of the rules for its new clips.
    pub(crate) of_classes: Vec<usize>,
    /// Bans of words that neither the graph nor the captioner knows, which may be misspelt.
    pub(crate) idle: Vec<RuleError>,
}

#[derive(Debug)]
pub(crate) struct RuleError {
    /// The rule's index in its list.
    pub(crate) rule: usize,
    pub(crate) problem: String,
}

/// `brush_hair`, `BrushHair` and "brush hair" are one label.
pub(crate) fn has_label<'a>(labels: impl IntoIterator<Item = &'a str>, wanted: &str) -> bool {
    fn letters(label: &str) -> impl Iterator<Item = char> {
        label.chars().filter(|letter| !" _-".contains(*letter)).flat_map(char::to_lowercase)
    }
    labels.into_iter().any(|label| letters(label).eq(letters(wanted)))
}

/// `classes` has each class's labels. `can_write` says whether a word is one that the model
/// can say. Rules are cut into words as its `language` is, and `most_words` is its limit on length.
pub(crate) fn resolve(
    rules: &[Rule],
    clips: &[Target],
    classes: &[Vec<&str>],
    names: Names,
    can_write: &dyn Fn(&str) -> bool,
    (language, most_words): (&Language, usize),
) -> Result<Resolved, RuleError> {
    let ids = IdIndex::new(clips.iter().map(|clip| clip.id));
    let (mut parsed, mut idle) = (Vec::new(), Vec::new());
    let (mut everywhere, mut own) = (Vec::new(), vec![Vec::new(); clips.len() + classes.len()]);
    for (number, rule) in rules.iter().enumerate() {
        let error = |problem| RuleError { rule: number, problem };
        let effect = match rule.rule {
            RuleKind::Ban => ban(&rule.what, language, names),
            RuleKind::Pin => pin(rule, names),
            RuleKind::Sentence => sentence(&language.segmented(&rule.what), most_words),
        };
        let effect = effect.map_err(error)?;
        let is_writable = |run: &String| run.split(' ').all(can_write);
        let is_idle = effect.banned.is_empty() && !effect.banned_words.iter().any(is_writable);
        if rule.rule == RuleKind::Ban && is_idle {
            idle.extend(names.concepts(&rule.what).err().map(error));
        }
        parsed.push(effect);
        match scope(rule, clips, &ids).map_err(error)? {
            Some(indices) => indices.into_iter().for_each(|clip| own[clip].push(number)),
            None => everywhere.push(number),
        }
        let Some(label) = rule.label.as_ref().filter(|_| rule.clip.is_none()) else { continue };
        for (labels, own) in classes.iter().zip(&mut own[clips.len()..]) {
            own.extend(has_label(labels.iter().copied(), label).then_some(number));
        }
    }
    let mut indices: BTreeMap<&[usize], usize> = BTreeMap::from([(&[][..], 0)]);
    let mut rule_sets = vec![joined(&everywhere, &parsed, rules, names)?];
    for own in &own {
        if !indices.contains_key(&own[..]) {
            indices.insert(own, rule_sets.len());
            rule_sets.push(joined(&[&everywhere[..], own].concat(), &parsed, rules, names)?);
        }
    }
    let mut of_clips = Vec::from_iter(own.iter().map(|own| indices[&own[..]]));
    let of_classes = of_clips.split_off(clips.len());
    Ok(Resolved { rule_sets, of_clips, of_classes, idle })
}

/// The clips that a rule is for; `None` for all.
fn scope(rule: &Rule, clips: &[Target], ids: &IdIndex) -> Result<Option<Vec<usize>>, String> {
    if let Some(id) = &rule.clip {
        let unknown = || {
            let nearest = nearest(id, clips.iter().map(|clip| clip.id.as_str()));
            format!("no training clip has the id {}; the nearest is {nearest}", quoted(id))
        };
        return Ok(Some(vec![ids.find(id).ok_or_else(unknown)?]));
    }
    let Some(label) = &rule.label else { return Ok(None) };
    let is_labelled = |&clip: &usize| has_label(clips[clip].labels.iter().copied(), label);
    let indices: Vec<usize> = (0..clips.len()).filter(is_labelled).collect();
    if indices.is_empty() {
        let nearest = nearest(label, clips.iter().flat_map(|clip| clip.labels.iter().copied()));
        let label = quoted(label);
        return Err(format!("no training clip has the label {label}; the nearest is {nearest}"));
    }
    Ok(Some(indices))
}

/// A bare word is banned as a noun, as a verb, in every inflection and within longer names.
fn ban(what: &str, language: &Language, names: Names) -> Result<ClipRules, String> {
    let run = metrics::words_of(&what.replace('_', " "), language);
    let facts = names.facts(what);
    let is_bare =
        !what.contains(['>', '→', '+']) && (marked_kind(&run).0.is_none() || facts.is_err());
    if !is_bare || run.is_empty() {
        return Ok(ClipRules { banned: facts?, ..ClipRules::default() });
    }
    let mut banned = facts.unwrap_or_default();
    let mut banned_words = vec![run];
    // A rare word is no concept, so the corpus has not shown its forms.
    if language.is_english()
        && banned.is_empty()
        && !banned_words[0].contains(' ')
        && !is_function_word(&banned_words[0])
    {
        let lemmas = ["NNS", "VBG"].map(|tag| built_in_parser().lemma(&banned_words[0], tag));
        banned_words.extend(
            lemmas.into_iter().flat_map(|own| [third_person(&own), present_participle(&own), own]),
        );
    }
    for concept in super::lone_concepts(&banned) {
        let own = names.graph.concept(concept);
        banned_words.extend([own.name.clone(), third_person(&own.name)]);
        banned_words
            .extend((!names.graph.is_object(concept)).then(|| present_participle(&own.name)));
        banned_words.extend(own.forms.iter().map(|form| form.0.clone()));
    }
    banned_words.sort();
    banned_words.dedup();
    let holds_one = |name: &str| {
        banned_words.iter().any(|run| format!(" {name} ").contains(&format!(" {run} ")))
    };
    let longer =
        names.graph.concepts.iter().zip(0..).filter(|(concept, _)| holds_one(&concept.name));
    banned.extend(longer.map(|(_, number)| Fact::Concept(number)));
    Ok(ClipRules { banned, banned_words, ..ClipRules::default() })
}

/// A root or a link that is pinned for certain clips is true of them, so its parts are pinned too.
fn pin(rule: &Rule, names: Names) -> Result<ClipRules, String> {
    let hint = " (a corrected sentence may have any word)";
    let facts = names.facts(&rule.what).map_err(|problem| problem + hint)?;
    let mut pinned = vec![facts[0]];
    if rule.clip.is_some() || rule.label.is_some() {
        pinned.extend(facts[0].concepts().into_iter().map(Fact::Concept));
        if let Fact::Link(Triplet { head: Head::Pair(noun, verb), .. }) = facts[0] {
            pinned.push(Fact::Root(noun, verb));
        }
    }
    Ok(ClipRules { pinned, ..ClipRules::default() })
}

fn sentence(what: &str, most_words: usize) -> Result<ClipRules, String> {
    let words = metrics::tokenize(what);
    if !(1..=most_words).contains(&words.len()) {
        return Err(format!(
            "the sentence has {} words; write from 1 to {most_words} (captioner.max_words)",
            words.len()
        ));
    }
    Ok(ClipRules { sentences: vec![words.join(" ")], ..ClipRules::default() })
}

/// Merges the rules at `numbers`. It is an error if one pins what another bans.
fn joined(
    numbers: &[usize],
    parsed: &[ClipRules],
    rules: &[Rule],
    names: Names,
) -> Result<ClipRules, RuleError> {
    let mut all = ClipRules::default();
    for own in numbers.iter().map(|&number| parsed[number].clone()) {
        all.banned.extend(own.banned);
        all.banned_words.extend(own.banned_words);
        all.pinned.extend(own.pinned);
        all.sentences.extend(own.sentences);
    }
    for &number in numbers {
        for &fact in &parsed[number].pinned {
            let parts =
                Vec::from_iter(fact.concepts().into_iter().map(Fact::Concept).chain([fact]));
            let bans_a_part = |&&other: &&usize| parts.iter().any(|&part| parsed[other].bans(part));
            let Some(&ban) = numbers.iter().find(bans_a_part) else { continue };
            let pin = quoted(&fact.name(&names.graph.entity_names(), &names.graph.relations));
            let ban = quoted(&rules[ban].what);
            let problem = format!(
                "this pins {pin}, but the ban of {ban} holds for the same clips; remove one"
            );
            return Err(RuleError { rule: number, problem });
        }
    }
    for facts in [&mut all.banned, &mut all.pinned] {
        facts.sort();
        facts.dedup();
    }
    all.sentences.sort();
    all.sentences.dedup();
    Ok(all)
}
