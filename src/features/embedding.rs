//! Decodes clips, turns their pictures into vectors, and adds those to a store.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::sources::Source;
use super::writer::StoreWriter;
use super::{Extraction, pixels};
use crate::backbone::VisionTower;
use crate::data::arrays::Array;
use crate::events::Events;
use crate::media::{self, Clip, Frames};
use crate::{Error, Result, interruption, ranks};

pub(super) trait Embedder {
    /// The pixels along one side of the pictures that it reads.
    fn side(&self) -> usize;
    /// How many pictures keep it busy.
    fn batch(&self) -> usize;
    /// For each clip, the vectors of its frames and those of its regions.
    fn embed(&self, clips: &[&Frames]) -> Result<Vec<[Array; 2]>>;
}

impl Embedder for VisionTower {
    fn side(&self) -> usize {
        self.side
    }

    fn batch(&self) -> usize {
        VisionTower::batch(self)
    }

    /// The regions are those of the first frame.
    fn embed(&self, clips: &[&Frames]) -> Result<Vec<[Array; 2]>> {
        let pictures = clips.iter().flat_map(|frames| {
            frames.pictures.iter().enumerate().map(|(number, picture)| (&picture[..], number == 0))
        });
        let mut vectors = VisionTower::embed(self, &Vec::from_iter(pictures))?.into_iter();
        let width = self.width;
        let arrays = |frames: &&Frames| {
            let own = Vec::from_iter(vectors.by_ref().take(frames.pictures.len()));
            let of_frames = frames.order.iter().flat_map(|&picture| &own[picture][..width]);
            [array(of_frames.copied().collect(), width), array(own[0][width..].to_vec(), width)]
        };
        Ok(clips.iter().map(arrays).collect())
    }
}

/// The demo's backbone.
pub(super) struct Pixels;

impl Embedder for Pixels {
    fn side(&self) -> usize {
        pixels::SIDE
    }

    fn batch(&self) -> usize {
        64
    }

    fn embed(&self, clips: &[&Frames]) -> Result<Vec<[Array; 2]>> {
        let arrays = |Frames { pictures, order }: &&Frames| {
            let frame = |&picture: &usize| pixels::Frame {
                side: pixels::SIDE,
                pixels: pictures[picture].as_chunks().0.into(),
            };
            let regions = pixels::regions(&Vec::from_iter(order.iter().map(frame)));
            let width = regions[0].len();
            [array(pixels::whole(&regions), width), array(regions.concat(), width)]
        };
        Ok(clips.par_iter().map(arrays).collect())
    }
}

fn array(values: Vec<f32>, width: usize) -> Array {
    Array { shape: vec![values.len() / width, width], values }
}

/// What was made of a clip, or why it could not be read.
type OfClip<T> = std::result::Result<T, String>;

struct Decoded {
    is_blank: bool,
    frames: Frames,
}

#[derive(Serialize, Deserialize)]
struct Embedded {
    is_blank: bool,
    arrays: [Array; 2],
}

/// Takes `count` frames of each clip. The next clips are decoded while the model reads a batch.
pub(super) fn add(
    new: &[(&Clip, Source)],
    count: usize,
    embedder: &impl Embedder,
    writer: &mut StoreWriter,
    outcome: &mut Extraction,
    events: &mut Events,
) -> Result<()> {
    events.stage(format!("extracting the features of {} clips", new.len()), new.len());
    let (size, side) = (ranks::leaders(embedder.batch())?, embedder.side());
    let mut pictures = 0;
    let is_last = |(clip, _): &(&Clip, Source)| {
        pictures =
            if pictures >= size { 0 } else { pictures } + if clip.is_still() { 1 } else { count };
        pictures >= size
    };
    let batches = Vec::from_iter(new.split_inclusive(is_last));
    let own = Vec::from_iter(
        ranks::own_turns(&batches).flat_map(|batch| batch.iter().map(|entry| entry.0)),
    );
    let decode = |group: &&[&Clip]| -> Vec<OfClip<Decoded>> {
        let samples = media::sample_group(group, count, side).into_iter();
        let decoded = samples
            .map(|found| found.map(|own| Decoded { is_blank: own.is_blank, frames: own.into() }));
        decoded.map(|found| found.map_err(|fault| fault.to_string())).collect()
    };
    let decoders = rayon::current_num_threads().div_ceil(2);
    let (ahead, mut done) = (size.div_ceil(count * decoders), 0);
    media::prefetched(&media::groups(&own, count), decoders, ahead, decode, |groups| {
        let mut decoded = groups.flatten();
        let of_batch = |batch: &&[_]| {
            let embedded = embed(embedder, decoded.by_ref().take(batch.len()).collect());
            // The signal may have cut ffmpeg short too, so the batch is not trusted.
            interruption::check().and(embedded)
        };
        ranks::in_turns(&batches, of_batch, |batch, embedded| {
            for ((clip, source), found) in batch.iter().zip(embedded) {
                match found {
                    Ok(Embedded { is_blank, arrays }) => {
                        if let Some(fault) = writer.fault(&arrays) {
                            let problem = format!("this backbone's result {fault}");
                            return Err(Error::in_file(&clip.path, problem));
                        }
                        writer.add(Source { blank: is_blank, ..source.clone() }, &arrays)?;
                        outcome.added += 1;
                    }
                    Err(fault) => outcome.skip_clip(clip, &Error::Invalid(fault), events),
                }
            }
            done += batch.len();
            writer.commit().map(|()| events.progress(done, None))
        })
    })
}

fn embed(embedder: &impl Embedder, clips: Vec<OfClip<Decoded>>) -> Result<Vec<OfClip<Embedded>>> {
    let frames = Vec::from_iter(clips.iter().flatten().map(|clip| &clip.frames));
    let mut arrays = embedder.embed(&frames)?.into_iter();
    let embedded = |clip: OfClip<Decoded>| {
        let is_blank = clip?.is_blank;
        Ok(Embedded { is_blank, arrays: arrays.next().ok_or("the backbone gave no vectors")? })
    };
    Ok(clips.into_iter().map(embedded).collect())
}
