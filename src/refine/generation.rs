//! The steps of an iteration that generate text: trees, pseudo sentences and captions.

use base::{Result, random};

use super::{PseudoSentence, Refinement};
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
            clips.map(|(clip, sentences)| clip.add(sentences, self.settings.preference)).sum();
        self.apply_rules(events).map(|()| new)
    }

    /// Concepts, roots and trees of every clip. If `aided`, a labelled clip's come with the help of
    /// its labels and its last caption, and give it pseudo sentences.
    fn grow(
        &self,
        iteration: usize,
        aided: bool,
        events: &mut Events,
    ) -> Result<Vec<(Analysis, Vec<PseudoSentence>)>> {
        let CaptionModel { lexicon, graph, .. } = self.model;
        let request = |&index: &usize| {
            let clip = &self.clips[index];
            let purpose = format!("trees {aided} {}", clip.given.id);
            let mut request = ClipRequest {
                assessment: self.fixed_assessment(index),
                topic: Some(clip.topic()),
                generator: random::stream(self.model.settings.seed, &purpose, iteration),
                rule_set: Some(clip.rule_set),
                ..self.model.new_clip(clip.given.row)
            };
            // The trees of a captioned clip only feed the GCN, so they grow as a new clip's will.
            if aided && clip.given.is_weak() {
                let caption: Vec<&str> =
                    clip.captions.iter().take(1).flat_map(|caption| caption.split(' ')).collect();
                request.hints.labels = clip.given.labels.clone();
                request.hints.last_caption = lexicon.concepts(&caption);
                request.caption_roots = lexicon.roots(&caption, graph);
            }
            request
        };
        let stage =
            if aided { StageId::Trees(iteration) } else { StageId::TreesWithoutLabels(iteration) };
        self.checkpoints.in_batches(stage, &self.indices(), events, |batch| {
            let requests: Vec<_> = batch.iter().map(request).collect();
            self.model.analyse_with(self.source, &requests, |index, mut analysis, retrieved| {
                let clip = &self.clips[batch[index]];
                let sentences = (aided && clip.given.is_weak()).then(|| {
                    PseudoSentence::all(
                        &analysis,
                        &clip.captions,
                        retrieved,
                        self.model,
                        self.settings,
                    )
                });
                // These are large and only decoding needs them, which will use the other trees.
                if aided && self.hides_labels {
                    (analysis.lifts, analysis.nearest) = (vec![], vec![]);
                }
                (analysis, sentences.unwrap_or_default())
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
        let kept = self.settings.own_captions.max(1);
        let best = |beam: Vec<Candidate>| {
            Vec::from_iter(beam.into_iter().take(kept).map(|own| own.caption))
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
