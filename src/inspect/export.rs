//! Pseudo sentences as COCO captions, for other trainers.

use std::path::Path;

use base::{Error, Result};
use serde_json::json;

use crate::run::{ClipHistory, History};

/// The pseudo sentences that an `iteration` trained on (by default, the kept one), as the JSON of
/// a COCO captions file. Each clip has its best first, and at `most` so many.
///
/// COCO's ids are numbers, so an image has its clip's id as `file_name` and as `clip`.
///
/// # Errors
///
/// If the folder is no run, or the iteration has no pseudo sentences.
pub fn export_sentences(
    run: impl AsRef<Path>,
    iteration: Option<usize>,
    most: Option<usize>,
) -> Result<String> {
    let history = History::open(run.as_ref())?;
    let iteration = super::chosen(&history, &history.progress()?.iterations, iteration)?;
    let stored = history.stored(iteration);
    if let Some(lost) = (2..iteration).find(|earlier| !stored.contains(earlier)) {
        return Err(Error::in_file(
            &history.iteration(lost),
            "this file has some of the sentences; restore it from a copy",
        ));
    }
    let of_clip = |story: ClipHistory| {
        let mut sentences = story.taught(iteration);
        sentences.truncate(most.unwrap_or(usize::MAX));
        (!sentences.is_empty()).then(|| (story.last().clip.clone(), sentences))
    };
    let clips = history.stories(&stored, |_| true, of_clip)?;
    if clips.is_empty() {
        let problem = format!(
            "iteration {iteration} has no pseudo sentences; labelled clips get them from the second on"
        );
        return Err(Error::in_file(&history.path, problem));
    }
    let images = clips
        .iter()
        .zip(1..)
        .map(|((clip, _), id): (_, u64)| json!({"id": id, "file_name": clip, "clip": clip}));
    let sentences = clips.iter().zip(1u64..).flat_map(|((_, sentences), image)| {
        sentences.iter().map(move |sentence| (image, sentence))
    });
    let annotations = sentences
        .zip(1u64..)
        .map(|((image, caption), id)| json!({"id": id, "image_id": image, "caption": caption}));
    let metadata = format!(
        "Machine-made sentences from iteration {iteration} of a capsprout run; some are copied from its corpus"
    );
    let file = json!({
        "info": {"description": metadata},
        "licenses": [],
        "type": "captions",
        "images": images.collect::<Vec<_>>(),
        "annotations": annotations.collect::<Vec<_>>(),
    });
    Ok(file.to_string())
}
