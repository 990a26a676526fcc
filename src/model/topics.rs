//! Keeps a clip's captions to its topic: they name its class and no other, or name none.

use base::Result;
use rayon::prelude::*;

use super::{Analysis, CaptionModel, ClipRequest};
use crate::captioner::{Found, Inputs, Search};
use crate::concepts::Assessment;
use crate::concepts::classes::{Posterior, Topic, look_at};
use crate::encoders::features::ClipSource;
use crate::retrieval::{Nearest, RETRIEVED_BY_TEXT, Retrieved};

/// So many of a pool's most typical sentences compete with the decoder's.
const RETRIEVED: usize = 5;

/// Added to each concept's share of a pool, so that none is impossible.
const LEAST_SHARE: f32 = 1e-5;

/// What a model's classes make of a clip.
#[derive(Clone, Default)]
pub(super) struct Classified {
    pub(super) topic: Topic,
    pub(super) belief: Option<Posterior>,
    /// Its cosine with each corpus sentence. Empty without a text tower.
    cosines: Vec<f32>,
}

impl CaptionModel {
    /// A clip's topic is the one that its seed gives, or else the one that is believed.
    pub(super) fn classify(
        &self,
        source: ClipSource,
        requests: &[ClipRequest],
    ) -> Result<Vec<Classified>> {
        let Some(classes) = &self.classes else {
            return Ok(vec![Classified::default(); requests.len()]);
        };
        let looks = requests.par_iter().map(|seed| look_at(source.store, seed.row));
        let looks = looks.collect::<Result<Vec<_>>>()?;
        let directions =
            Vec::from_iter(looks.iter().flat_map(|look| classes.classifier.direction(look)));
        let cosines = match &self.text {
            Some(text) => text.space.cosines(&directions, self.corpus.sentences.len())?,
            None => vec![vec![]; requests.len()],
        };
        let classified = |((seed, look), cosines): ((&ClipRequest, &Vec<f32>), _)| {
            let belief = classes.classifier.posterior(look);
            let topic = seed.topic.clone().unwrap_or_else(|| belief.topic());
            Classified { topic, belief: Some(belief), cosines }
        };
        Ok(requests.iter().zip(&looks).zip(cosines).map(classified).collect())
    }

    /// Gives a clip the pool of its topic. Concept models that have learnt only classes would force
    /// one on any clip, so a clip of none takes its concepts from that pool too.
    pub(super) fn within_topic(&self, clip: &Classified, assessment: Assessment) -> Assessment {
        let Some(classes) = self.classes.as_ref().filter(|_| clip.topic != Topic::Open) else {
            return assessment;
        };
        let cosine = |sentence: u32| clip.cosines.get(sentence as usize).copied().unwrap_or(0.0);
        let nearest = classes.pool(&clip.topic, cosine, RETRIEVED_BY_TEXT);
        let scores =
            if clip.topic.is_taught() { assessment.scores } else { self.concepts_of(&nearest) };
        Assessment { scores, nearest }
    }

    /// The log-probability of each concept, among its kind, in a pool.
    fn concepts_of(&self, pool: &Nearest) -> Vec<f32> {
        let mut shares = vec![LEAST_SHARE; self.graph.concepts.len()];
        for &(sentence, weight) in pool {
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

    /// The one class that a clip's caption names. A sentence that the user gave a class names it
    /// in any words.
    pub(crate) fn class_named(&self, analysis: &Analysis, caption: &str) -> Option<u32> {
        let named = self.classes.as_ref()?.named(caption);
        let is_given = self.directions(analysis).sentences.iter().any(|own| own == caption);
        match &analysis.topic {
            Topic::Classes(own) if is_given => own.first().copied(),
            Topic::Classes(own) if named.is_among(own) => {
                own.iter().copied().find(|class| named.fully.contains(class))
            }
            _ => named.only(),
        }
    }

    /// Drops the captions that leave a clip's topic, and lets the sentences of its trees, its pool
    /// and its class's name compete with the rest. `bonus` gives a sentence's weighted agreement.
    pub(super) fn keep_to_topics(
        &self,
        beams: &mut [Vec<Found<String>>],
        clips: &[(&Analysis, Option<&Retrieved>)],
        inputs: &Inputs,
        search: &Search,
        bonus: impl Fn(usize, &str) -> f32,
    ) -> Result<()> {
        let Some(classes) = &self.classes else { return Ok(()) };
        let mut offered: Vec<(u32, String)> = Vec::new();
        for ((beam, &(analysis, pool)), clip) in beams.iter_mut().zip(clips).zip(0..) {
            let (topic, Some(pool)) = (&analysis.topic, pool) else { continue };
            if *topic == Topic::Open {
                continue;
            }
            let is_allowed = |sentence: &str| {
                self.directions(analysis).faults(sentence, self.names()).is_some()
                    && sentence.split(' ').count() <= search.max_words
            };
            let is_fit = |sentence: &str| {
                is_allowed(sentence)
                    && sentence.split(' ').count() >= search.min_words
                    && classes.is_on_topic(topic, sentence)
            };
            let mut sentences = classes.shared_sentences(topic);
            sentences.retain(|sentence| is_fit(sentence));
            let kept = |found: &Found<String>| sentences.is_empty() && is_fit(&found.words);
            let (kept, strays): (Vec<_>, Vec<_>) = beam.drain(..).partition(kept);
            *beam = kept;
            if sentences.is_empty() && classes.can_describe(topic) {
                let retrieved = pool.central(RETRIEVED, is_fit).into_iter().map(|entry| entry.0);
                let trees = analysis.sentences().map(String::as_str).filter(|tree| is_fit(tree));
                sentences.extend(trees.chain(retrieved).map(str::to_owned));
                sentences
                    .extend(classes.made_sentences(topic).into_iter().filter(|own| is_fit(own)));
            } else if !classes.can_describe(topic) {
                beam.clear();
            }
            if sentences.is_empty() && beam.is_empty() {
                sentences.extend(Some(classes.plain_sentence(topic)).filter(|own| is_allowed(own)));
            }
            // Bans or a limit on length leave no way to say it. Another class would be worse.
            if sentences.is_empty() && beam.is_empty() {
                let (harmless, others): (Vec<_>, Vec<_>) = strays
                    .into_iter()
                    .partition(|found| classes.names_no_other(topic, &found.words));
                *beam = if harmless.is_empty() { others } else { harmless };
            }
            sentences.sort();
            sentences.dedup();
            sentences.retain(|sentence| beam.iter().all(|found| found.words != *sentence));
            offered.extend(sentences.into_iter().map(|sentence| (clip, sentence)));
        }
        if !offered.is_empty() {
            let offered = Vec::from_iter(offered.iter().map(|(clip, own)| (*clip, own.as_str())));
            for (&(clip, _), mut found) in
                offered.iter().zip(self.captioner.force_decode(inputs, &offered, search)?)
            {
                found.score += bonus(clip as usize, &found.words);
                beams[clip as usize].push(found);
            }
        }
        for (beam, (analysis, pool)) in beams.iter_mut().zip(clips) {
            // A decoder that has learnt only classes is no judge of other sentences.
            if let Some(pool) = pool.filter(|_| !analysis.topic.is_taught()) {
                beam.iter_mut().for_each(|found| {
                    found.score = pool.proofread_utility(&found.words, self.proofreader())
                });
            }
            beam.sort_by(|a, b| b.score.total_cmp(&a.score));
            beam.truncate(search.beam);
        }
        Ok(())
    }
}
