//! Keeps a clip's captions to its topic: they name its class and no other, or name none.

use base::Result;
use rayon::prelude::*;

use super::{Analysis, CaptionModel, ClipRequest};
use crate::captioner::{Found, Inputs, Search};
use crate::concepts::Assessment;
use crate::concepts::classes::{Posterior, Topic};
use crate::encoders::features::{ClipSource, ClipViews};
use crate::retrieval::{Nearest, RETRIEVED_BY_TEXT, Retrieved};

/// This many of the most typical retrieved sentences compete with the decoder's.
const RETRIEVED: usize = 5;

/// Added to each concept's share of the retrieved weight, so that none is impossible.
const LEAST_SHARE: f32 = 1e-5;

/// The classifier's result for a clip.
#[derive(Clone, Default)]
pub(super) struct Classified {
    pub(super) topic: Topic,
    pub(super) posterior: Option<Posterior>,
    /// Its cosine with each corpus sentence. Empty without a text tower.
    cosines: Vec<f32>,
}

impl CaptionModel {
    /// A clip's topic is the one that its request gives, or else the classifier's.
    pub(super) fn classify(
        &self,
        source: ClipSource,
        requests: &[ClipRequest],
    ) -> Result<Vec<Classified>> {
        let Some(classes) = &self.classes else {
            return Ok(vec![Classified::default(); requests.len()]);
        };
        let looks = requests.par_iter().map(|request| ClipViews::of(source.store, request.row));
        let looks = looks.collect::<Result<Vec<_>>>()?;
        let queries = Vec::from_iter(
            looks.iter().flat_map(|look| classes.classifier.query(look.appearance())),
        );
        let cosines = match &self.text {
            Some(text) => text.space.cosines(&queries, self.corpus.sentences.len())?,
            None => vec![vec![]; requests.len()],
        };
        let classified = |((request, look), cosines): ((&ClipRequest, &ClipViews), _)| {
            let posterior = classes.classifier.posterior(look);
            let topic = request.topic.clone().unwrap_or_else(|| posterior.topic());
            Classified { topic, posterior: Some(posterior), cosines }
        };
        Ok(requests.iter().zip(&looks).zip(cosines).map(classified).collect())
    }

    /// Retrieves from the sentences of a clip's topic. Concept models trained only on classes would
    /// force one on any clip, so a clip of no class takes its concepts from those sentences too.
    pub(super) fn within_topic(&self, clip: &Classified, assessment: Assessment) -> Assessment {
        let Some(classes) = self.classes.as_ref().filter(|_| clip.topic != Topic::Open) else {
            return assessment;
        };
        let cosine = |sentence: u32| clip.cosines.get(sentence as usize).copied().unwrap_or(0.0);
        let nearest = classes.retrieve(&clip.topic, cosine, RETRIEVED_BY_TEXT);
        let scores = if clip.topic.occurs_in_training() {
            assessment.scores
        } else {
            self.concepts_of(&nearest)
        };
        Assessment { scores, nearest }
    }

    /// The log-probability of each concept, among its kind, in some weighted sentences.
    fn concepts_of(&self, nearest: &Nearest) -> Vec<f32> {
        let mut shares = vec![LEAST_SHARE; self.graph.concepts.len()];
        for &(sentence, weight) in nearest {
            let concepts = &self.corpus.concepts[sentence as usize];
            concepts.iter().for_each(|&concept| shares[concept as usize] += weight);
        }
        let (objects, actions) = shares.split_at_mut(self.graph.objects());
        for kind in [objects, actions] {
            let total: f32 = kind.iter().sum();
            kind.iter_mut().for_each(|share| *share = (*share / total).ln());
        }
        shares
    }

    /// Always true of a model without classes.
    pub(crate) fn is_on_topic(&self, topic: &Topic, sentence: &str) -> bool {
        self.classes.as_ref().is_none_or(|classes| classes.is_on_topic(topic, sentence))
    }

    /// The one class that a clip's caption names. A corrected sentence counts as naming the clip's
    /// class, whatever its words.
    pub(crate) fn class_named(&self, analysis: &Analysis, caption: &str) -> Option<u32> {
        let named = self.classes.as_ref()?.matches(caption);
        let is_given = self.rules(analysis).sentences.iter().any(|own| own == caption);
        match &analysis.topic {
            Topic::Classes(own) if is_given => own.first().copied(),
            Topic::Classes(own) if named.is_among(own) => {
                own.iter().copied().find(|class| named.fully.contains(class))
            }
            _ => named.only(),
        }
    }

    /// Drops the captions that leave a clip's topic. Its trees' sentences, typical retrieved ones
    /// and those made from its class's name are scored by forced decoding, and compete with the rest.
    pub(super) fn keep_to_topics(
        &self,
        beams: &mut [Vec<Found<String>>],
        clips: &[(&Analysis, Option<&Retrieved>)],
        inputs: &Inputs,
        search: &Search,
        mbr_weight: f32,
    ) -> Result<()> {
        let Some(classes) = &self.classes else { return Ok(()) };
        let mut offered: Vec<(u32, String)> = Vec::new();
        for ((beam, &(analysis, retrieved)), clip) in beams.iter_mut().zip(clips).zip(0..) {
            let (topic, Some(retrieved)) = (&analysis.topic, retrieved) else { continue };
            if *topic == Topic::Open {
                continue;
            }
            let is_allowed = |sentence: &str| {
                self.rules(analysis).violations(sentence, self.names()).is_some()
                    && sentence.split(' ').count() <= search.max_words
            };
            let is_valid = |sentence: &str| {
                is_allowed(sentence)
                    && sentence.split(' ').count() >= search.min_words
                    && classes.is_on_topic(topic, sentence)
            };
            let mut sentences = classes.shared_sentences(topic);
            sentences.retain(|sentence| is_valid(sentence));
            let kept = |found: &Found<String>| sentences.is_empty() && is_valid(&found.words);
            let (kept, strays): (Vec<_>, Vec<_>) = beam.drain(..).partition(kept);
            *beam = kept;
            if sentences.is_empty() && classes.can_describe(topic) {
                let typical = retrieved.typical_with_copies(RETRIEVED, is_valid).into_iter();
                let trees = analysis.sentences().map(String::as_str).filter(|tree| is_valid(tree));
                sentences.extend(trees.chain(typical.map(|entry| entry.0)).map(str::to_owned));
                let made = classes.templates(topic).into_iter();
                sentences.extend(made.filter(|own| is_valid(own)));
            } else if !classes.can_describe(topic) {
                beam.clear();
            }
            if sentences.is_empty() && beam.is_empty() {
                sentences.extend(Some(classes.plain_sentence(topic)).filter(|own| is_allowed(own)));
            }
            // Bans or the length limit leave no sentence on topic. Prefer one of no other class.
            if sentences.is_empty() && beam.is_empty() {
                let is_harmless =
                    |found: &Found<String>| classes.names_no_other(topic, &found.words);
                let (harmless, others): (Vec<_>, Vec<_>) =
                    strays.into_iter().partition(is_harmless);
                *beam = if harmless.is_empty() { others } else { harmless };
            }
            sentences.sort();
            sentences.dedup();
            sentences.retain(|sentence| beam.iter().all(|found| found.words != *sentence));
            offered.extend(sentences.into_iter().map(|sentence| (clip, sentence)));
        }
        let utility = |retrieved: &Retrieved, words: &str| {
            retrieved.proofread_utility(words, self.proofreader())
        };
        if !offered.is_empty() {
            let offered = Vec::from_iter(offered.iter().map(|(clip, own)| (*clip, own.as_str())));
            let scored = self.captioner.force_decode(inputs, &offered, search)?;
            for (&(clip, _), mut found) in offered.iter().zip(scored) {
                let retrieved = clips[clip as usize].1;
                found.score += retrieved
                    .map_or(0.0, |retrieved| mbr_weight * utility(retrieved, &found.words));
                beams[clip as usize].push(found);
            }
        }
        for (beam, (analysis, retrieved)) in beams.iter_mut().zip(clips) {
            // A decoder trained only on classes cannot rank other sentences, so the utility does.
            if let Some(retrieved) = retrieved.filter(|_| !analysis.topic.occurs_in_training()) {
                beam.iter_mut().for_each(|found| found.score = utility(retrieved, &found.words));
            }
            beam.sort_by(|a, b| b.score.total_cmp(&a.score));
            beam.truncate(search.beam);
        }
        Ok(())
    }
}
