//! Finds the concepts and roots of a plain sentence through the corpus's spellings, with no parser.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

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
    analyses: FxHashMap<String, [Option<(u32, u32)>; 2]>,
    /// The first words of the spellings that have several.
    openers: FxHashSet<String>,
    objects: u32,
}

impl Lexicon {
    pub(crate) fn new(graph: &Graph) -> Self {
        let mut analyses: FxHashMap<String, [Option<(u32, u32)>; 2]> = FxHashMap::default();
        let concepts = graph.concepts.iter().zip(0..);
        // "be" is left out, since "is" is nearly always an auxiliary.
        for (concept, number) in concepts.filter(|(concept, _)| concept.name != "be") {
            let kind = usize::from(concept.kind == ConceptKind::Action);
            for (form, count) in &concept.forms {
                let best = &mut analyses.entry(form.clone()).or_default()[kind];
                *best = (*best).max(Some((*count, number)));
            }
        }
        let openers =
            analyses.keys().filter_map(|form| Some(form.split_once(' ')?.0.into())).collect();
        Self { analyses, openers, objects: graph.objects() as u32 }
    }

    /// The concept of one kind that all of `words` spell.
    pub(super) fn concept(&self, words: &[&str], kind: ConceptKind) -> Option<u32> {
        Some(self.analyses.get(&words.join(" "))?[usize::from(kind == ConceptKind::Action)]?.1)
    }

    /// The concepts of lower-case `words` in order, each with the position of its first word.
    /// The longest spelling wins.
    pub(crate) fn mentions(&self, words: &[impl AsRef<str>]) -> Vec<(usize, u32)> {
        let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
        let mut mentions: Vec<(usize, u32)> = Vec::new();
        let (mut start, mut follows_subject) = (0, false);
        while start < words.len() {
            let longest = if self.openers.contains(words[start]) { LONGEST_FORM } else { 1 };
            let mut lengths = (2..=longest.min(words.len() - start)).rev();
            let found = lengths.find_map(|length| {
                Some((length, self.analyses.get(&words[start..start + length].join(" "))?))
            });
            let found = found.or_else(|| Some((1, self.analyses.get(words[start])?)));
            let Some((length, &[object, action])) = found else {
                (start, follows_subject) = (start + 1, false);
                continue;
            };
            let before = if start == 0 { "" } else { words[start - 1] };
            let analysis = match (object, action) {
                (Some(_), Some(_)) if BEFORE_NOUNS.contains(&before) => object,
                (Some(_), Some(_)) if BEFORE_VERBS.contains(&before) => action,
                (Some(noun), Some(verb)) if follows_subject && 3 * verb.0 >= noun.0 => action,
                _ => object.max(action),
            };
            mentions.extend(analysis.map(|(_, concept)| (start, concept)));
            follows_subject = mentions.iter().all(|&(_, concept)| concept < self.objects);
            start += length;
        }
        mentions
    }

    /// The distinct concepts of `words`, sorted.
    pub(crate) fn concepts(&self, words: &[impl AsRef<str>]) -> Vec<u32> {
        let distinct = BTreeSet::from_iter(self.mentions(words).into_iter().map(|found| found.1));
        distinct.into_iter().collect()
    }

    /// Each verb with the noun before it that the corpus most often makes its subject.
    pub(crate) fn roots(&self, words: &[impl AsRef<str>], graph: &Graph) -> Vec<(u32, u32)> {
        let (mut nouns, mut roots) = (Vec::new(), Vec::new());
        for (_, concept) in self.mentions(words) {
            if concept < self.objects {
                nouns.push(concept);
            } else {
                let pair = |noun: u32| graph.node(Head::Pair(noun, concept));
                let count = |noun: u32| pair(noun).map_or(0, |pair| pair.usage.count);
                let subject = nouns.iter().min_by_key(|&&noun| Reverse(count(noun)));
                roots.extend(subject.map(|&noun| (noun, concept)));
            }
        }
        roots
    }
}
