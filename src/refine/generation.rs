//! The steps of an iteration that generate text: trees, pseudo sentences and captions.

use base::{Result, random};

use super::{PseudoSentence, Refinement};
use crate::concepts::Assessment;
use crate::job::{BATCH, Events, Journal, StageId};
use crate::model::{Analysis, Candidate, CaptionModel, ClipRequest};

/// A clip's trees, and the pseudo sentences that came with them.
type Grown = (Analysis, Vec<PseudoSentence>);

/// What an iteration generated for each clip.
pub(super) struct Generated {
    /// Grown with the help of a labelled clip's labels and last caption.
    pub(super) aided: Journal<Grown>,
    /// Grown as a new clip's would be, if `refine.hide_labels` asks for it.
    without_labels: Option<Journal<Grown>>,
}

impl Generated {
    /// The trees that the captioner's encoder reads.
    pub(super) fn inputs(&self, clips: &[usize]) -> Result<Vec<Analysis>> {
        let grown = self.without_labels.as_ref().unwrap_or(&self.aided).get_each(clips)?;
        Ok(grown.into_iter().map(|clip| clip.0).collect())
    }
}

impl Refinement<'_> {
    pub(super) fn generate_pseudo_sentences(
        &self,
        iteration: usize,
        assessments: &Journal<Assessment>,
        events: &mut Events,
    ) -> Result<Generated> {
        let mut grow = |aided: bool| {
            // Without labels and captions, a clip's trees change only if the concept models do.
            let own = Some(iteration).filter(|_| aided || !self.has_fixed_concepts());
            let checkpoints = if own.is_some() { &self.checkpoints } else { &self.lasting };
            let stage =
                if aided { StageId::Trees(iteration) } else { StageId::TreesWithoutLabels(own) };
            checkpoints.journal(stage, &self.indices(), self.source.device, events, |batch| {
                self.grow(batch, &self.fixed(assessments, batch)?, aided, own.unwrap_or(0))
            })
        };
        let aided = grow(self.clips.iter().any(|clip| clip.given.is_weak()))?;
        Ok(Generated { aided, without_labels: self.hides_labels.then(|| grow(false)).transpose()? })
    }

    /// Returns how many of the pseudo sentences are new to their clips.
    pub(super) fn extend_training_data(
        &mut self,
        generated: &Generated,
        events: &mut Events,
    ) -> Result<usize> {
        let mut new = 0;
        for batch in self.indices().chunks(BATCH) {
            for (&index, (_, sentences)) in batch.iter().zip(generated.aided.get_each(batch)?) {
                new += self.clips[index].add(&sentences, self.settings.preference);
            }
        }
        self.apply_rules(events).map(|()| new)
    }

    /// Concepts, roots and trees of some clips. If `aided`, a labelled clip's come with the help of
    /// its labels and its last caption, and give it pseudo sentences.
    fn grow(
        &self,
        batch: &[usize],
        assessments: &[Assessment],
        aided: bool,
        iteration: usize,
    ) -> Result<Vec<Grown>> {
        let CaptionModel { lexicon, graph, .. } = self.model;
        let request = |(place, &index): (usize, &usize)| {
            let clip = &self.clips[index];
            let purpose = format!("trees {aided} {}", clip.given.id);
            let mut request = ClipRequest {
                assessment: assessments.get(place),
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
        let requests: Vec<_> = batch.iter().enumerate().map(request).collect();
        self.model.analyse_with(self.source, &requests, |index, mut analysis, retrieved| {
            let clip = &self.clips[batch[index]];
            let sentences = (aided && clip.given.is_weak()).then(|| {
                PseudoSentence::all(&analysis, &clip.captions, retrieved, self.model, self.settings)
            });
            // These are large and only decoding needs them, which will use the other trees.
            if aided && self.hides_labels {
                (analysis.lifts, analysis.nearest) = (vec![], vec![]);
            }
            (analysis, sentences.unwrap_or_default())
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
        let of_batch = |batch: &[usize]| {
            let inputs = generated.inputs(batch)?;
            let found = self.model.decode(self.source, &self.rows(batch), &inputs, &search)?;
            Ok(found.into_iter().map(best).collect())
        };
        let (stage, device) = (StageId::Captions(iteration), self.source.device);
        let captions =
            self.checkpoints.journal(stage, &self.indices(), device, events, of_batch)?;
        self.clips
            .iter_mut()
            .zip(captions.all()?)
            .for_each(|(clip, captions)| clip.captions = captions);
        self.warn_of_unmet_pins(events);
        Ok(())
    }
}
