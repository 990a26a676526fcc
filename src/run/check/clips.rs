//! The training clips as they were understood, for `check --json`.

use serde::Serialize;

use crate::encoders::features::id_in_run;
use crate::inputs::ids::{Timing, split_stretch_id};
use crate::run::annotations::{Annotated, Clips};

#[derive(Clone, Debug, Serialize)]
pub(super) struct ClipReport {
    id: String,
    /// As the user spells them.
    labels: Vec<String>,
    captions: Vec<String>,
    /// In seconds, if the clip is a segment of a video.
    start: Option<f64>,
    end: Option<f64>,
}

pub(super) fn training_clips(sets: &[Annotated]) -> Vec<ClipReport> {
    let mut reports = Vec::new();
    for set in sets {
        for (clip, id) in set.training_clips() {
            let timing = match &set.clips {
                Clips::Files { clips, .. } => {
                    clips[clip].seconds().as_ref().map(Timing::of_seconds)
                }
                _ => split_stretch_id(id).map(|(_, timing)| timing),
            };
            let (start, end) =
                timing.and_then(Timing::seconds).map(|it| (it.start, it.end)).unzip();
            reports.push(ClipReport {
                id: id_in_run(id, &set.name, sets.len()),
                labels: set.label_texts(clip).cloned().collect(),
                captions: set.captions.get(&clip).cloned().unwrap_or_default(),
                start,
                end,
            });
        }
    }
    reports
}
