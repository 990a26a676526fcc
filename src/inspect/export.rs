//! Pseudo sentences as COCO captions, for other trainers.

use std::path::Path;

use base::{Error, Result};
use serde_json::json;

use super::Provenance;
use crate::model::WordSource;
use crate::run::{ClipHistory, History};

/// The pseudo sentences that an `iteration` trained on (by default, the kept one), as the JSON of
/// a COCO captions file. Each clip's sentences come best first, up to `most` of them.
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
        let problem = "this file has some of the sentences; restore it from a copy";
        return Err(Error::in_file(&history.iteration(lost), problem));
    }
    let of_clip = |records: ClipHistory| {
        let mut sentences = records.training_sentences(iteration);
        sentences.truncate(most.unwrap_or(usize::MAX));
        (!sentences.is_empty()).then(|| (records.last().clip.clone(), sentences))
    };
    let clips = history.stories(&stored, |_| true, of_clip)?;
    if clips.is_empty() {
        let problem = format!(
            "iteration {iteration} has no pseudo sentences; labelled clips get them from the second on"
        );
        return Err(Error::in_file(&history.path, problem));
    }
    let provenance = Provenance::load(&history.model())?;
    let (mut images, mut annotations) = (Vec::new(), Vec::new());
    for ((clip, sentences), image) in clips.iter().zip(1u64..) {
        images.push(json!({"id": image, "file_name": clip, "clip": clip}));
        for caption in sentences {
            let id = annotations.len() + 1;
            let mut annotation = json!({"id": id, "image_id": image, "caption": caption});
            if let author @ (WordSource::ClassName | WordSource::Written) =
                provenance.author(caption)
            {
                annotation["made_by"] = json!(author);
            }
            annotations.push(annotation);
        }
    }
    let description = format!(
        "Machine-made sentences from iteration {iteration} of a capsprout run; some are copied from its corpus"
    );
    let file = json!({
        "info": {"description": description},
        "licenses": [],
        "type": "captions",
        "images": images,
        "annotations": annotations,
    });
    Ok(file.to_string())
}
