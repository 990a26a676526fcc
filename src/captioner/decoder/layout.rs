//! Sentences of unequal length, laid out step by step with no padding.

use std::cmp::Reverse;
use std::ops::Range;

use crate::captioner::vocabulary::BOUNDARY;

/// One row for each word to predict. Longer sentences come first, so those still going at a step
/// are the first rows of the step before.
pub(in crate::captioner) struct Layout {
    pub(super) inputs: Vec<u32>,
    pub(super) targets: Vec<u32>,
    pub(super) clips: Vec<u32>,
    pub(super) steps: Vec<Range<usize>>,
}

impl Layout {
    /// Lays out (clip in the batch, words) pairs, adding the boundary at both ends.
    pub(in crate::captioner) fn new(mut sentences: Vec<(u32, Vec<u32>)>) -> Self {
        sentences.sort_by_key(|(_, words)| Reverse(words.len()));
        let mut layout = Self { inputs: vec![], targets: vec![], clips: vec![], steps: vec![] };
        for step in 0..sentences.first().map_or(0, |(_, words)| words.len() + 1) {
            let start = layout.inputs.len();
            for (clip, words) in sentences.iter().take_while(|(_, words)| words.len() >= step) {
                layout.inputs.push(if step == 0 { BOUNDARY } else { words[step - 1] });
                layout.targets.push(words.get(step).copied().unwrap_or(BOUNDARY));
                layout.clips.push(*clip);
            }
            layout.steps.push(start..layout.inputs.len());
        }
        layout
    }
}
