//! A local search for the sentence that best suits a clip. It starts from the decoder's captions and
//! the corpus sentences that were retrieved, and edits the best of them a detail at a time.

use std::sync::OnceLock;

use english::editing::{Parsed, mended};
use rustc_hash::FxHashSet;

use super::Draft;
use super::evidence::{Evidence, is_claim};
use crate::captioner::Search;
use crate::inputs::built_in_parser;
use crate::model::{Analysis, CaptionModel};
use crate::retrieval::{Retrieved, TEXT_TRUST};

/// The retrieved sentences that may give their words, if they have at most `LONGEST_DONOR`.
const DONORS: usize = 150;
const LONGEST_DONOR: usize = 16;
/// In each round, so many of the best sentences are edited.
const ROUNDS: usize = 3;
const EDITED: usize = 6;
/// The weight of a sentence's cosine with the clip, beside the decoder's score and the MBR utility.
const COSINE_WEIGHT: f32 = 40.0;
const ODDNESS_COST: f32 = 2.0;
/// Each claim costs this, and `DOUBT_COST` more if its cosine with the clip is under `DOUBTFUL`.
const CLAIM_COST: f32 = 0.3;
const DOUBT_COST: f32 = 0.5;
const DOUBTFUL: f32 = 0.06;

/// A corpus sentence, made plain and parsed.
pub(super) struct Donor {
    pub(super) number: u32,
    sentence: String,
    pub(super) parsed: Parsed,
}

/// For each corpus sentence, its donor if it is sound. Parsed at first use.
pub(crate) struct Donors(Vec<OnceLock<Option<Box<Donor>>>>);

impl Donors {
    pub(crate) fn new(sentences: usize) -> Self {
        Self(std::iter::repeat_with(OnceLock::new).take(sentences).collect())
    }
}

impl CaptionModel {
    fn donor(&self, number: u32) -> Option<&Donor> {
        let parse = || {
            let sentence = &self.corpus.sentences[number as usize];
            let is_short = sentence.split(' ').count() <= LONGEST_DONOR;
            let sentence = is_short.then(|| mended(sentence, built_in_parser()))?;
            let parsed = || Parsed::new(&sentence, built_in_parser());
            let parsed = self.proofreader().is_sound(&sentence).then(parsed)?;
            Some(Box::new(Donor { number, sentence, parsed }))
        };
        self.donors.0[number as usize].get_or_init(parse).as_deref()
    }
}

pub(super) struct Searcher<'a> {
    model: &'a CaptionModel,
    evidence: &'a Evidence<'a>,
    is_valid: &'a dyn Fn(&str) -> bool,
    references: Retrieved<'a>,
    mbr_weight: f32,
    /// False for a topic of which the decoder has learnt no sentence.
    trusts_decoder: bool,
    pub(super) donors: Vec<&'a Donor>,
}

impl<'a> Searcher<'a> {
    pub(super) fn new(
        model: &'a CaptionModel,
        Analysis { lifts, nearest, topic, .. }: &Analysis,
        retrieved: Option<Retrieved<'a>>,
        evidence: &'a Evidence<'a>,
        is_valid: &'a dyn Fn(&str) -> bool,
        search: &Search,
    ) -> Self {
        let references = retrieved.unwrap_or_else(|| model.corpus.retrieve(lifts, nearest));
        let donors = references.heaviest(DONORS).into_iter().filter_map(|own| model.donor(own));
        Self {
            model,
            evidence,
            is_valid,
            donors: donors.collect(),
            references,
            mbr_weight: TEXT_TRUST * search.mbr_weight,
            trusts_decoder: topic.occurs_in_training(),
        }
    }

    /// The valid sentences that it finds, the best first.
    pub(super) fn ranked(&self, beam: &[Draft]) -> Vec<Draft> {
        let (mut pool, mut seen, mut edited) =
            (Vec::new(), FxHashSet::default(), FxHashSet::default());
        let mut offer = |pool: &mut Vec<Draft>, mut draft: Draft| {
            if seen.insert(draft.sentence.clone()) && (self.is_valid)(&draft.sentence) {
                draft.score = self.score(&draft);
                pool.push(draft);
            }
        };
        beam.iter().for_each(|draft| offer(&mut pool, draft.clone()));
        // The decoder did not find them, so they are at most as likely as the last that it found.
        let fluency = beam.iter().map(|draft| draft.fluency).fold(0.0, f32::min);
        for Donor { number, sentence, .. } in &self.donors {
            let (sentence, donors) = (sentence.clone(), vec![*number]);
            offer(&mut pool, Draft { sentence, score: 0.0, fluency, donors, answers: vec![] });
        }
        let best_first = |a: &Draft, b: &Draft| b.score.total_cmp(&a.score);
        for _ in 0..ROUNDS {
            pool.sort_by(best_first);
            let best =
                pool.iter().take(EDITED).filter(|draft| edited.insert(draft.sentence.clone()));
            let edits = Vec::from_iter(best.flat_map(|draft| self.edits(draft)));
            edits.into_iter().for_each(|draft| offer(&mut pool, draft));
        }
        pool.sort_by(best_first);
        pool
    }

    fn edits(&self, draft: &Draft) -> Vec<Draft> {
        let parsed = Parsed::new(&draft.sentence, built_in_parser());
        let shorter = parsed.details().into_iter().map(|detail| (parsed.without(detail), None));
        let longer = self.donors.iter().flat_map(|donor| {
            parsed.with_details_of(&donor.parsed).into_iter().map(|own| (own, Some(donor.number)))
        });
        let edit = |(sentence, donor): (String, Option<u32>)| {
            let donors = draft.donors.iter().copied().chain(donor).collect();
            Draft { sentence, donors, answers: vec![], ..*draft }
        };
        shorter.chain(longer).map(edit).collect()
    }

    fn score(&self, Draft { sentence, fluency, .. }: &Draft) -> f32 {
        let words = Vec::from_iter(sentence.split(' '));
        let cost = |&word: &&str| {
            CLAIM_COST + DOUBT_COST * f32::from(self.evidence.support(&[word]) < DOUBTFUL)
        };
        let claims: f32 = words.iter().filter(|word| is_claim(word)).map(cost).sum();
        f32::from(self.trusts_decoder) * fluency
            + self.mbr_weight
                * self.references.proofread_utility(sentence, self.model.proofreader())
            + COSINE_WEIGHT * self.evidence.support(&words)
            - ODDNESS_COST * self.model.corpus.oddness(sentence)
            - claims
    }
}
