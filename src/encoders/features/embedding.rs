//! Decodes clips, turns their pictures into vectors, and adds those to a store.

use base::{Error, Result};
use serde::{Deserialize, Serialize};

use super::Extraction;
use super::sources::Source;
use super::writer::StoreWriter;
use crate::encoders::{ClipEncoder, ClipFeatures};
use crate::inputs::media::{self, Clip, Frames};
use crate::job::{Events, cancel, ranks};

/// What was made of a clip, or why it could not be read.
pub(super) type OfClip<T> = std::result::Result<T, String>;

struct Decoded {
    is_blank: bool,
    frames: Frames,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Embedded {
    pub(super) is_blank: bool,
    pub(super) features: ClipFeatures,
}

/// Encodes `count` frames of each `new` clip, and commits the features batch by batch.
pub(super) fn add(
    new: &[(&Clip, Source)],
    count: usize,
    encoder: &dyn ClipEncoder,
    writer: &mut StoreWriter,
    outcome: &mut Extraction,
    events: &mut Events,
) -> Result<()> {
    events.stage(format!("extracting the features of {} clips", new.len()), new.len());
    let (clips, mut waiting) = (Vec::from_iter(new.iter().map(|entry| entry.0)), new.iter());
    encode_all(&clips, count, encoder, |batch| {
        for (found, (clip, source)) in batch.into_iter().zip(waiting.by_ref()) {
            match found {
                Ok(Embedded { is_blank, features }) => {
                    if let Some(problem) = writer.problem_with(&features) {
                        let problem = format!("this backbone's result {problem}");
                        return Err(Error::in_file(&clip.path, problem));
                    }
                    writer.add(Source { blank: is_blank, ..source.clone() }, &features)?;
                    outcome.added += 1;
                }
                Err(error) => outcome.skip_clip(clip, &Error::Invalid(error), events),
            }
        }
        writer.commit().map(|()| events.progress(new.len() - waiting.len(), None))
    })
}

/// Passes the clips' features to `take`, a batch at a time and in order. The next clips are decoded
/// while the encoder works on a batch.
pub(super) fn encode_all(
    clips: &[&Clip],
    count: usize,
    encoder: &dyn ClipEncoder,
    mut take: impl FnMut(Vec<OfClip<Embedded>>) -> Result<()>,
) -> Result<()> {
    let (size, side, mut pictures) = (ranks::leaders(encoder.batch())?, encoder.side(), 0);
    let is_last = |clip: &&Clip| {
        let so_far = if pictures >= size { 0 } else { pictures };
        pictures = so_far + if clip.is_still() { 1 } else { count };
        pictures >= size
    };
    let batches = Vec::from_iter(clips.split_inclusive(is_last));
    let own = Vec::from_iter(ranks::own_turns(&batches).flat_map(|batch| batch.iter().copied()));
    let decode = |group: &&[&Clip]| -> Vec<OfClip<Decoded>> {
        let samples = media::sample_group(group, count, side).into_iter();
        let decoded = samples
            .map(|found| found.map(|own| Decoded { is_blank: own.is_blank, frames: own.into() }));
        decoded.map(|found| found.map_err(|error| error.to_string())).collect()
    };
    let decoders = rayon::current_num_threads().div_ceil(2);
    let ahead = size.div_ceil(count * decoders);
    media::prefetched(&media::groups(&own, count), decoders, ahead, decode, |groups| {
        let mut decoded = groups.flatten();
        let of_batch = |batch: &&[_]| {
            let embedded = embed(encoder, decoded.by_ref().take(batch.len()).collect());
            // The signal may have cut ffmpeg short too, so the batch is not trusted.
            cancel::check().and(embedded)
        };
        ranks::in_turns(&batches, of_batch, |_, embedded| take(embedded))
    })
}

fn embed(encoder: &dyn ClipEncoder, clips: Vec<OfClip<Decoded>>) -> Result<Vec<OfClip<Embedded>>> {
    let frames = Vec::from_iter(clips.iter().flatten().map(|clip| &clip.frames));
    let mut features = encoder.encode(&frames)?.into_iter();
    let embedded = |clip: OfClip<Decoded>| {
        let is_blank = clip?.is_blank;
        Ok(Embedded { is_blank, features: features.next().ok_or("the backbone gave no vectors")? })
    };
    Ok(clips.into_iter().map(embedded).collect())
}
