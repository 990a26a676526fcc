//! Applies the user's rules to the training sentences, and warns where they cannot be met.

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
    /// For each clip, an index into the model's steering rules. Empty if it was never steered.
    pub(crate) of_clips: Vec<usize>,
}

impl Refinement<'_> {
    fn rules_of(&self, clip: &ClipState) -> &ClipRules {
        &self.model.steering.rule_sets[clip.rule_set]
    }

    /// Sets each clip's training sentences. The others are kept for a round with other rules.
    pub(super) fn apply_rules(&mut self, events: &mut Events) -> Result<()> {
        let model = self.model;
        for clip in &mut self.clips {
            let rules = &model.steering.rule_sets[clip.rule_set];
            let allowed = if rules.sentences.is_empty() {
                rules.most_compliant(
                    clip.sentences.iter().cloned(),
                    |entry| &entry.0,
                    model.names(),
                )
            } else {
                rules.sentences.iter().map(|sentence| (sentence.clone(), 1.0)).collect()
            };
            clip.steered = (allowed != clip.sentences).then_some(allowed);
        }
        let idle = self.ids_of(|clip| clip.training_sentences().is_empty());
        if idle.len() == self.clips.len() {
            let problem = "the steering rules leave no sentence to learn; ban less";
            return Err(Error::Invalid(problem.into()));
        }
        if !idle.is_empty() {
            let (count, ids) = (idle.len(), examples(&idle));
            events.warn(format!("the bans leave {count} clips no sentence to learn ({ids})"));
        }
        Ok(())
    }

    pub(super) fn corrections(&self, clip: &ClipState) -> impl Iterator<Item = PseudoSentence> {
        let correction =
            |sentence| PseudoSentence { sentence, source: Origin::Correction, utility: 0.0 };
        self.rules_of(clip).sentences.iter().cloned().map(correction)
    }

    pub(super) fn warn_of_unmet_pins(&self, events: &mut Events) {
        let unmet = self.ids_of(|clip| {
            let (rules, caption) = (self.rules_of(clip), clip.captions.first());
            let fails = |caption: &String| rules.violations(caption, self.model.names()) != Some(0);
            rules.sentences.is_empty() && caption.is_some_and(fails)
        });
        if !unmet.is_empty() {
            let (count, ids) = (unmet.len(), examples(&unmet));
            events.warn(format!(
                "no sentence that could be grown meets all the pins of {count} clips ({ids}); give them corrected sentences"
            ));
        }
    }

    /// The clips of one epoch. The few that have rules of their own come several times, or the
    /// others would drown them.
    pub(super) fn clips_of_an_epoch(&self) -> Vec<usize> {
        const MOST_REPEATS: usize = 8;
        const CLIPS_A_REPEAT: usize = 10;
        let mut order = self.indices();
        order.retain(|&index| !self.clips[index].training_sentences().is_empty());
        let steered: Vec<usize> =
            order.iter().copied().filter(|&index| self.clips[index].rule_set > 0).collect();
        let repeats = (order.len() / CLIPS_A_REPEAT).checked_div(steered.len()).unwrap_or(0);
        order.extend(steered.repeat(repeats.min(MOST_REPEATS)));
        order
    }

    fn ids_of(&self, is_wanted: impl Fn(&ClipState) -> bool) -> Vec<&String> {
        self.clips.iter().filter(|clip| is_wanted(clip)).map(|clip| &clip.given.id).collect()
    }
}
