//! Finds the concepts and roots of a plain sentence through the corpus's spellings, with no parser.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::graph::Graph;
use super::triplets::Head;
use crate::inputs::ConceptKind;

/// Words that settle whether "dance" after them is the noun or the verb.
const BEFORE_NOUNS: [&str; 12] =
    ["a", "an", "the", "his", "her", "its", "their", "some", "of", "in", "on", "at"];
const BEFORE_VERBS: [&str; 8] = ["is", "are", "was", "were", "being", "to", "who", "while"];
const LONGEST_FORM: usize = 3;

pub(crate) struct Lexicon {
    /// For each spelling, its commonest object and its commonest action, as (count, concept).
    readings: FxHashMap<String, [Option<(u32, u32)>; 2]>,
    objects: u32,
}

impl Lexicon {
    pub(crate) fn new(graph: &Graph) -> Self {
        let mut readings: FxHashMap<String, [Option<(u32, u32)>; 2]> = FxHashMap::default();
        // As a plain word, "is" nearly always helps another verb.
        for (concept, number) in
            graph.concepts.iter().zip(0..).filter(|(concept, _)| concept.name != "be")
        {
            for (form, count) in &concept.forms {
                let best = &mut readings.entry(form.clone()).or_default()
                    [usize::from(concept.kind == ConceptKind::Action)];
                *best = (*best).max(Some((*count, number)));
            }
        }
        Self { readings, objects: graph.objects() as u32 }
    }

    /// The concept of one kind that all of `words` spell.
    pub(super) fn reading(&self, words: &[&str], kind: ConceptKind) -> Option<u32> {
        Some(self.readings.get(&words.join(" "))?[usize::from(kind == ConceptKind::Action)]?.1)
    }

    /// The concepts of lower-case `words` in order, each with the place of its first word.
    /// The longest spelling wins.
    pub(crate) fn mentions(&self, words: &[impl AsRef<str>]) -> Vec<(usize, u32)> {
        let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
        let mut mentions: Vec<(usize, u32)> = Vec::new();
        let (mut start, mut follows_subject) = (0, false);
        while start < words.len() {
            let mut lengths = (1..=LONGEST_FORM.min(words.len() - start)).rev();
            let found = lengths.find_map(|length| {
                Some((length, self.readings.get(&words[start..start + length].join(" "))?))
            });
            let Some((length, &[object, action])) = found else {
                (start, follows_subject) = (start + 1, false);
                continue;
            };
            let before = if start == 0 { "" } else { words[start - 1] };
            let reading = match (object, action) {
                (Some(_), Some(_)) if BEFORE_NOUNS.contains(&before) => object,
                (Some(_), Some(_)) if BEFORE_VERBS.contains(&before) => action,
                (Some((as_object, _)), Some((as_action, _)))
                    if follows_subject && 3 * as_action >= as_object =>
                {
                    action
                }
                _ => object.max(action),
            };
            mentions.extend(reading.map(|(_, concept)| (start, concept)));
            follows_subject = mentions.iter().all(|&(_, concept)| concept < self.objects);
            start += length;
        }
        mentions
    }

    /// The distinct concepts of `words`, by number.
    pub(crate) fn concepts(&self, words: &[impl AsRef<str>]) -> Vec<u32> {
        let mut concepts: Vec<u32> =
            self.mentions(words).into_iter().map(|(_, concept)| concept).collect();
        concepts.sort_unstable();
        concepts.dedup();
        concepts
    }

    /// Each verb with the noun before it that the corpus most often makes its subject.
    pub(crate) fn roots(&self, words: &[impl AsRef<str>], graph: &Graph) -> Vec<(u32, u32)> {
        let (mut nouns, mut roots) = (Vec::new(), Vec::new());
        for (_, concept) in self.mentions(words) {
            if concept < self.objects {
                nouns.push(concept);
            } else {
                let count = |noun: u32| {
                    graph.node(Head::Pair(noun, concept)).map_or(0, |pair| pair.usage.count)
                };
                roots.extend(
                    nouns
                        .iter()
                        .min_by_key(|&&noun| Reverse(count(noun)))
                        .map(|&noun| (noun, concept)),
                );
            }
        }
        roots
    }
}
