//! From the rules as written to each clip's directions.

use std::collections::BTreeMap;

use base::{nearest, quoted};
use english::grammar::{present_participle, third_person};

use super::ClipRules;
use crate::inputs::ids::IdIndex;
use crate::inputs::{Rule, RuleKind};
use crate::knowledge::{Fact, Head, Names, marked_kind};

/// A training clip, as rules may name it.
pub(crate) struct Target<'a> {
    pub(crate) id: &'a String,
    /// As written, and as concepts.
    pub(crate) labels: Vec<&'a str>,
}

pub(crate) struct Resolved {
    /// The first holds everywhere.
    pub(crate) directions: Vec<ClipRules>,
    /// For each clip, the place of its own.
    pub(crate) of_clips: Vec<usize>,
    /// The same for the new clips of each class.
    pub(crate) of_classes: Vec<usize>,
    /// Bans of words that neither the graph nor the captioner knows, which may be misspelt.
    pub(crate) idle: Vec<Fault>,
}

#[derive(Debug)]
pub(crate) struct Fault {
    /// The rule's place in its list.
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

/// `classes` are labelled as clips are. `can_write` tells the captioner's words, and `most_words` is its limit.
pub(crate) fn resolve(
    rules: &[Rule],
    clips: &[Target],
    classes: &[Vec<&str>],
    names: Names,
    (can_write, most_words): (&dyn Fn(&str) -> bool, usize),
) -> Result<Resolved, Fault> {
    let index = IdIndex::new(clips.iter().map(|clip| clip.id));
    let (mut read, mut idle) = (Vec::new(), Vec::new());
    let (mut everywhere, mut own) = (Vec::new(), vec![Vec::new(); clips.len() + classes.len()]);
    for (number, rule) in rules.iter().enumerate() {
        let fault = |problem| Fault { rule: number, problem };
        let directions = match rule.rule {
            RuleKind::Ban => ban(&rule.what, names),
            RuleKind::Pin => pin(rule, names),
            RuleKind::Sentence => sentence(&rule.what, most_words),
        };
        let directions = directions.map_err(fault)?;
        let is_writable = |run: &String| run.split(' ').all(can_write);
        if rule.rule == RuleKind::Ban
            && directions.banned.is_empty()
            && !directions.banned_words.iter().any(is_writable)
        {
            idle.extend(names.concepts(&rule.what).err().map(fault));
        }
        read.push(directions);
        match scope(rule, clips, &index).map_err(fault)? {
            Some(places) => places.into_iter().for_each(|clip| own[clip].push(number)),
            None => everywhere.push(number),
        }
        for (labels, own) in classes.iter().zip(&mut own[clips.len()..]) {
            let label = rule.label.as_ref().filter(|_| rule.clip.is_none());
            own.extend(
                label.filter(|label| has_label(labels.iter().copied(), label)).map(|_| number),
            );
        }
    }
    let mut places: BTreeMap<&[usize], usize> = BTreeMap::from([(&[][..], 0)]);
    let mut directions = vec![joined(&everywhere, &read, rules, names)?];
    for own in &own {
        if !places.contains_key(&own[..]) {
            places.insert(own, directions.len());
            directions.push(joined(&[&everywhere[..], own].concat(), &read, rules, names)?);
        }
    }
    let mut of_clips = Vec::from_iter(own.iter().map(|own| places[&own[..]]));
    let of_classes = of_clips.split_off(clips.len());
    Ok(Resolved { directions, of_clips, of_classes, idle })
}

/// The clips that a rule is for; `None` for all.
fn scope(rule: &Rule, clips: &[Target], index: &IdIndex) -> Result<Option<Vec<usize>>, String> {
    if let Some(id) = &rule.clip {
        let unknown = || {
            let nearest = nearest(id, clips.iter().map(|clip| clip.id.as_str()));
            format!("no training clip has the id {}; the nearest is {nearest}", quoted(id))
        };
        return Ok(Some(vec![index.find(id).ok_or_else(unknown)?]));
    }
    let Some(label) = &rule.label else { return Ok(None) };
    let places: Vec<usize> = (0..clips.len())
        .filter(|&clip| has_label(clips[clip].labels.iter().copied(), label))
        .collect();
    if places.is_empty() {
        let nearest = nearest(label, clips.iter().flat_map(|clip| clip.labels.iter().copied()));
        return Err(format!(
            "no training clip has the label {}; the nearest is {nearest}",
            quoted(label)
        ));
    }
    Ok(Some(places))
}

/// A bare word is banned as a noun, as a verb, in every inflection and within longer names.
fn ban(what: &str, names: Names) -> Result<ClipRules, String> {
    let run = metrics::tokenize(&what.replace('_', " ")).join(" ");
    let facts = names.facts(what);
    let is_bare =
        !what.contains(['>', '→', '+']) && (marked_kind(&run).0.is_none() || facts.is_err());
    if !is_bare || run.is_empty() {
        return Ok(ClipRules { banned: facts?, ..ClipRules::default() });
    }
    let mut banned = facts.unwrap_or_default();
    let mut banned_words = vec![run];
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

/// For some clips, a root or a link is said to be true of them, so its parts are pinned too.
fn pin(rule: &Rule, names: Names) -> Result<ClipRules, String> {
    let facts = names
        .facts(&rule.what)
        .map_err(|problem| problem + " (a corrected sentence may have any word)")?;
    let mut pinned = vec![facts[0]];
    if rule.clip.is_some() || rule.label.is_some() {
        pinned.extend(facts[0].concepts().into_iter().map(Fact::Concept));
        if let Fact::Link(link) = facts[0]
            && let Head::Pair(noun, verb) = link.head
        {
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

/// The rules of these `numbers` together, unless one pins what another bans.
fn joined(
    numbers: &[usize],
    read: &[ClipRules],
    rules: &[Rule],
    names: Names,
) -> Result<ClipRules, Fault> {
    let mut all = ClipRules::default();
    for own in numbers.iter().map(|&number| read[number].clone()) {
        all.banned.extend(own.banned);
        all.banned_words.extend(own.banned_words);
        all.pinned.extend(own.pinned);
        all.sentences.extend(own.sentences);
    }
    for (&number, &fact) in numbers
        .iter()
        .flat_map(|number| read[*number].pinned.iter().map(move |fact| (number, fact)))
    {
        let parts: Vec<Fact> =
            fact.concepts().into_iter().map(Fact::Concept).chain([fact]).collect();
        if let Some(&ban) =
            numbers.iter().find(|&&other| parts.iter().any(|&part| read[other].bans(part)))
        {
            let name = fact.name(&names.graph.entity_names(), &names.graph.relations);
            let problem = format!(
                "this pins {}, but the ban of {} holds for the same clips; remove one",
                quoted(&name),
                quoted(&rules[ban].what)
            );
            return Err(Fault { rule: number, problem });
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
