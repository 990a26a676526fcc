//! The steps of an iteration that generate text: trees, pseudo sentences and captions.

use base::{Result, random};

use super::{PseudoSentence, Refinement};
use crate::concepts::Hints;
use crate::job::{Events, StageId};
use crate::model::{Analysis, Candidate, CaptionModel, ClipRequest};

/// What an iteration generated for each clip.
pub(super) struct Generated {
    /// Grown with the help of a labelled clip's labels and last caption.
    pub(super) analyses: Vec<Analysis>,
    pub(super) pseudo_sentences: Vec<Vec<PseudoSentence>>,
    /// Grown as a new clip's would be, if `refine.hide_labels` asks for it.
    without_labels: Option<Vec<Analysis>>,
}

impl Generated {
    /// The trees that the captioner's encoder reads.
    pub(super) fn inputs(&self) -> &[Analysis] {
        self.without_labels.as_ref().unwrap_or(&self.analyses)
    }
}

impl Refinement<'_> {
    pub(super) fn generate_pseudo_sentences(
        &mut self,
        iteration: usize,
        events: &mut Events,
    ) -> Result<Generated> {
        if self.assessments.is_empty() {
            self.assess(events)?;
        }
        let (analyses, pseudo_sentences) = self.grow(iteration, true, events)?.into_iter().unzip();
        let grown = self.hides_labels.then(|| self.grow(iteration, false, events)).transpose()?;
        let without_labels = grown.map(|grown| grown.into_iter().map(|clip| clip.0).collect());
        Ok(Generated { analyses, pseudo_sentences, without_labels })
    }

    /// Returns how many of the pseudo sentences are new to their clips.
    pub(super) fn extend_training_data(
        &mut self,
        generated: &Generated,
        events: &mut Events,
    ) -> Result<usize> {
        let clips = self.clips.iter_mut().zip(&generated.pseudo_sentences);
        let new =
            clips.map(|(clip, sentences)| clip.learn(sentences, self.settings.preference)).sum();
        self.apply_rules(events).map(|()| new)
    }

    /// Concepts, roots and trees of every clip. If `aided`, a labelled clip's come with the help of
    /// its labels and its last caption, and give it lessons.
    fn grow(
        &self,
        iteration: usize,
        aided: bool,
        events: &mut Events,
    ) -> Result<Vec<(Analysis, Vec<PseudoSentence>)>> {
        let CaptionModel { lexicon, graph, .. } = self.model;
        let seed = |&index: &usize| {
            let clip = &self.clips[index];
            let mut seed = ClipRequest {
                assessment: self.fixed_assessment(index),
                topic: Some(clip.topic()),
                generator: random::stream(
                    self.model.settings.seed,
                    &format!("trees {aided} {}", clip.given.id),
                    iteration,
                ),
                directions: Some(clip.directions),
                ..self.model.new_clip(clip.given.row)
            };
            // The trees of a captioned clip only feed the GCN, so they grow as a new clip's will.
            if aided && clip.given.is_weak() {
                let caption: Vec<&str> =
                    clip.captions.iter().take(1).flat_map(|caption| caption.split(' ')).collect();
                seed.hints = Hints {
                    labels: clip.given.labels.clone(),
                    last_caption: lexicon.concepts(&caption),
                    ..Hints::default()
                };
                seed.caption_roots = lexicon.roots(&caption, graph);
            }
            seed
        };
        let stage =
            if aided { StageId::Trees(iteration) } else { StageId::TreesWithoutLabels(iteration) };
        self.checkpoints.in_batches(stage, &self.indices(), events, |batch| {
            let requests: Vec<_> = batch.iter().map(seed).collect();
            self.model.analyse_with(self.source, &requests, |place, analysis, pool| {
                let clip = &self.clips[batch[place]];
                let is_taught = aided && clip.given.is_weak();
                let lessons = is_taught.then(|| {
                    PseudoSentence::all(&analysis, &clip.captions, pool, self.model, self.settings)
                });
                let lessons = lessons.unwrap_or_default();
                // What only the captioner reads is large.
                let is_read = !(aided && self.hides_labels);
                let analysis = if is_read {
                    analysis
                } else {
                    Analysis { lifts: vec![], nearest: vec![], ..analysis }
                };
                (analysis, lessons)
            })
        })
    }

    pub(super) fn update_captions(
        &mut self,
        iteration: usize,
        generated: &Generated,
        events: &mut Events,
    ) -> Result<()> {
        let mut search = self.model.search();
        if self.settings.guided_beam > 0 && self.clips.iter().any(|clip| clip.given.is_weak()) {
            (search.beam, search.guided) = (self.settings.guided_beam, true);
        }
        let best = |found: Vec<Candidate>| {
            Vec::from_iter(
                found
                    .into_iter()
                    .take(self.settings.own_captions.max(1))
                    .map(|found| found.caption),
            )
        };
        let stage = StageId::Captions(iteration);
        let captions = self.checkpoints.in_batches(stage, &self.indices(), events, |batch| {
            let inputs = batch.iter().map(|&index| &generated.inputs()[index]);
            let found = self.model.decode(self.source, &self.rows(batch), inputs, &search)?;
            Ok(found.into_iter().map(best).collect())
        })?;
        self.clips.iter_mut().zip(captions).for_each(|(clip, captions)| clip.captions = captions);
        self.warn_of_unmet_pins(events);
        Ok(())
    }
}
