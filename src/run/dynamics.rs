//! Finds out, in a run without classes, which views of time help to tell its clips' actions.

use base::{Counter, Result};

use super::preparation::Preparation;
use crate::concepts::classes::views_for_actions;
use crate::encoders::features::{ClipViews, Views};
use crate::job::Events;
use crate::knowledge::Lexicon;
use crate::refine::TrainingClip;

/// The commonest actions stand for all, on so many clips at most.
const MOST_ACTIONS: usize = 50;
const MOST_CLIPS: usize = 2000;
/// An action needs a clip for each fold.
const FEWEST_CLIPS: u32 = 5;

impl Preparation<'_> {
    /// A clip's actions are those of its labels and its captions.
    pub(super) fn views_for_actions(&self, events: &mut Events) -> Result<Views> {
        let (graph, store) = (&self.knowledge.graph, &self.data.store);
        let lexicon = Lexicon::new(graph);
        let actions_of = |clip: &TrainingClip| {
            let captions = clip.captions().iter();
            let named = captions.flat_map(|own| lexicon.concepts(&Vec::from_iter(own.split(' '))));
            let mut actions = Vec::from_iter(named.chain(clip.labels.iter().copied()));
            actions.retain(|&concept| !graph.is_object(concept));
            actions.sort_unstable();
            actions.dedup();
            (!actions.is_empty()).then_some((clip.row, actions))
        };
        let clips = Vec::from_iter(self.data.clips.iter().filter_map(actions_of));
        let clips = Vec::from_iter(clips.iter().step_by(clips.len().div_ceil(MOST_CLIPS).max(1)));
        let counts: Counter<u32> = clips.iter().flat_map(|clip| clip.1.iter().copied()).collect();
        let common = counts.ranked().into_iter().filter(|entry| entry.1 >= FEWEST_CLIPS);
        let common = Vec::from_iter(common.take(MOST_ACTIONS).map(|entry| *entry.0));
        if common.len() < 2 {
            return Ok(Views::default());
        }
        let numbered = |(row, actions): &&(usize, Vec<u32>)| {
            let own = (0..).zip(&common).filter(|entry| actions.contains(entry.1));
            let own: Vec<u32> = own.map(|entry| entry.0).collect();
            (!own.is_empty()).then_some((*row, own))
        };
        let (rows, labels): (Vec<usize>, Vec<_>) = clips.iter().filter_map(numbered).unzip();
        views_for_actions(&labels, common.len(), |clip| ClipViews::of(store, rows[clip]), events)
    }
}
