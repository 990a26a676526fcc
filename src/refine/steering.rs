//! What the user's rules leave a clip to learn, and where they could not be met.

use base::{Error, Result, examples};

use super::pseudo_sentences::{Origin, PseudoSentence};
use super::{ClipState, Refinement};
use crate::job::Events;
use crate::trees::steering::ClipRules;

/// The rules under which a run goes on.
#[derive(Default)]
pub(crate) struct SteeringRound {
    /// 0 if it was never steered.
    pub(crate) round: usize,
    pub(crate) first_iteration: usize,
    /// For each clip, the place of its directions in the model's. Empty if it was never steered.
    pub(crate) of_clips: Vec<usize>,
}

impl Refinement<'_> {
    fn directions_of(&self, clip: &ClipState) -> &ClipRules {
        &self.model.steering.directions[clip.directions]
    }

    /// Sets what each clip is taught. Its other sentences stay, for a round with other rules.
    pub(super) fn apply_rules(&mut self, events: &mut Events) -> Result<()> {
        let model = self.model;
        for clip in &mut self.clips {
            let directions = &model.steering.directions[clip.directions];
            clip.taught = if directions.sentences.is_empty() {
                directions.obedient(clip.sentences.iter().cloned(), |entry| &entry.0, model.names())
            } else {
                directions.sentences.iter().map(|sentence| (sentence.clone(), 1.0)).collect()
            };
        }
        let idle = self.ids_of(|clip| clip.taught.is_empty());
        if idle.len() == self.clips.len() {
            return Err(Error::Invalid(
                "the steering rules leave no sentence to learn; ban less".into(),
            ));
        }
        if !idle.is_empty() {
            events.warn(format!(
                "the bans leave {} clips no sentence to learn ({})",
                idle.len(),
                examples(&idle)
            ));
        }
        Ok(())
    }

    pub(super) fn corrections(&self, clip: &ClipState) -> impl Iterator<Item = PseudoSentence> {
        let lesson = |sentence: &String| PseudoSentence {
            sentence: sentence.clone(),
            source: Origin::Correction,
            agreement: 0.0,
        };
        self.directions_of(clip).sentences.iter().map(lesson)
    }

    pub(super) fn warn_of_unmet_pins(&self, events: &mut Events) {
        let unmet = self.ids_of(|clip| {
            let (directions, caption) = (self.directions_of(clip), clip.captions.first());
            let fails =
                |caption: &String| directions.faults(caption, self.model.names()) != Some(0);
            directions.sentences.is_empty() && caption.is_some_and(fails)
        });
        if !unmet.is_empty() {
            events.warn(format!(
                "no sentence that could be grown meets all the pins of {} clips ({}); give them corrected sentences",
                unmet.len(),
                examples(&unmet)
            ));
        }
    }

    /// The clips of one pass. The few that have rules of their own come several times, or the
    /// others would drown them.
    pub(super) fn clips_of_a_pass(&self) -> Vec<usize> {
        const MOST_REPEATS: usize = 8;
        const CLIPS_A_REPEAT: usize = 10;
        let mut order = self.indices();
        order.retain(|&index| !self.clips[index].taught.is_empty());
        let steered: Vec<usize> =
            order.iter().copied().filter(|&index| self.clips[index].directions > 0).collect();
        let repeats = (order.len() / CLIPS_A_REPEAT).checked_div(steered.len()).unwrap_or(0);
        order.extend(steered.repeat(repeats.min(MOST_REPEATS)));
        order
    }

    fn ids_of(&self, is_wanted: impl Fn(&ClipState) -> bool) -> Vec<&String> {
        self.clips.iter().filter(|clip| is_wanted(clip)).map(|clip| &clip.given.id).collect()
    }
}
