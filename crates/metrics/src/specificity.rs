//! How specific captions are: the share that, as a query over all clips' references, find their own.

use std::collections::{BTreeMap, BTreeSet};

use english::language::Language;
use rayon::prelude::*;
use serde::Serialize;

/// The percentages of captions that find their own clip. They compare only on the same clips.
#[derive(Serialize, Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Specificity {
    /// Its clip matches best, with no tie.
    pub top1: f64,
    /// Its clip is among the ten best. Ties count against it.
    pub top10: f64,
}

/// `clips` has each one's caption and references. A clip's match with a query is
/// Σ count × idf² over the query's stems, divided by the length of the clip's tf-idf vector.
pub(super) fn score(clips: &[(&String, &Vec<String>)], language: &Language) -> Specificity {
    let mut postings: BTreeMap<String, BTreeMap<usize, f64>> = BTreeMap::new();
    for (clip, (_, references)) in clips.iter().enumerate() {
        for stem in references.iter().flat_map(|reference| stems(reference, language)) {
            *postings.entry(stem).or_default().entry(clip).or_default() += 1.0;
        }
    }
    let idf = |counts: &BTreeMap<usize, f64>| (clips.len() as f64 / counts.len() as f64).ln();
    let mut squares = vec![0.0; clips.len()];
    for counts in postings.values() {
        counts.iter().for_each(|(&clip, count)| squares[clip] += (count * idf(counts)).powi(2));
    }
    let rank = |own: usize| {
        let mut matches = vec![0.0; clips.len()];
        for counts in stems(clips[own].0, language).iter().filter_map(|stem| postings.get(stem)) {
            let weight = idf(counts).powi(2);
            for (&clip, count) in counts.iter().filter(|_| weight > 0.0) {
                matches[clip] += count * weight / squares[clip].sqrt();
            }
        }
        matches.iter().filter(|&&other| other >= matches[own]).count()
    };
    let ranks: Vec<usize> = (0..clips.len()).into_par_iter().map(rank).collect();
    let within =
        |top| 100.0 * ranks.iter().filter(|&&rank| rank <= top).count() as f64 / ranks.len() as f64;
    Specificity { top1: within(1), top10: within(10) }
}

/// Words of three letters or more, less one common ending, and cut to six letters. Chinese words
/// are shorter than that, and all count.
fn stems(text: &str, language: &Language) -> BTreeSet<String> {
    let (text, shortest) = match language.is_unspaced() {
        true => (language.segmented(text), 1),
        false => (text.to_lowercase(), 3),
    };
    let stem = |word: &str| {
        let bare = ["ing", "ed", "es", "s", "e"].iter().find_map(|end| word.strip_suffix(end));
        bare.unwrap_or(word).chars().take(6).collect()
    };
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.filter(|word| word.chars().count() >= shortest).map(stem).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vague_caption_ties_with_other_clips_and_a_specific_one_finds_its_own() {
        let references = ["A man rides a skateboard.", "A man is cooking.", "A man sings."];
        let references = references.map(|own| vec![own.to_owned()]);
        let top1 = |captions: [&str; 3]| {
            let captions = captions.map(String::from);
            score(&Vec::from_iter(captions.iter().zip(&references)), &Language::english()).top1
        };
        assert_eq!(top1(["a man", "a man", ""]), 0.0);
        assert_eq!(top1(["Riding skateboards", "a woman cooks", "a man is cooking"]), 200.0 / 3.0);
    }
}
