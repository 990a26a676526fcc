//! Decodes clips, once for all their streams, and turns their pictures and sound into vectors.

use base::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::motion::Motion;
use super::stream_models::{KEY_FRAMES, StreamEncoder};
use super::{flow, grid_flow};
use crate::encoders::{ClipEncoder, ClipFeatures, RegionSpan};
use crate::inputs::arrays::Array;
use crate::inputs::media::{self, Clip, Frames, Sample, Sampling};
use crate::job::{cancel, ranks};

/// The size of a batch that no backbone sets.
const CLIPS_PER_THREAD: usize = 4;

/// What was made of a clip, or why it could not be read.
pub(super) type OfClip<T> = std::result::Result<T, String>;

/// What to make of each clip.
pub(super) struct Encoders<'a> {
    /// `None` if only streams are wanted.
    pub(super) backbone: Option<&'a dyn ClipEncoder>,
    /// How many frames the backbone gets.
    pub(super) frames: usize,
    pub(super) regions: RegionSpan,
    pub(super) streams: Vec<&'a StreamEncoder>,
}

#[derive(Default)]
struct Decoded {
    is_blank: bool,
    for_backbone: Option<Frames>,
    for_video: Option<Frames>,
    motion: Option<ClipFeatures>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Embedded {
    pub(super) is_blank: bool,
    /// From the backbone.
    pub(super) features: Option<ClipFeatures>,
    /// From each stream's encoder; `None` if the clip lacks the stream.
    pub(super) streams: Vec<OfClip<Option<ClipFeatures>>>,
}

impl Encoders<'_> {
    /// Passes the clips' features to `take`, a batch at a time and in order. The next clips are
    /// decoded while the encoders work on a batch.
    pub(super) fn encode_all(
        &self,
        clips: &[&Clip],
        mut take: impl FnMut(Vec<OfClip<Embedded>>) -> Result<()>,
    ) -> Result<()> {
        let (count, threads, mut pictures) = (self.frames, rayon::current_num_threads(), 0);
        let size = self.backbone.map_or(CLIPS_PER_THREAD * threads * count, ClipEncoder::batch);
        let size = ranks::leaders(size)?;
        let is_last = |clip: &&Clip| {
            let so_far = if pictures >= size { 0 } else { pictures };
            pictures = so_far + if clip.is_still() { 1 } else { count };
            pictures >= size
        };
        let batches = Vec::from_iter(clips.split_inclusive(is_last));
        let own =
            Vec::from_iter(ranks::own_turns(&batches).flat_map(|batch| batch.iter().copied()));
        let decoders = threads.div_ceil(2);
        let (groups, ahead) = (media::groups(&own, count), size.div_ceil(count * decoders));
        media::prefetched(
            &groups,
            decoders,
            ahead,
            |group| self.decode(group),
            |groups| {
                let mut decoded = groups.flatten();
                let of_batch = |batch: &&[&Clip]| {
                    let embedded = self.embed(batch, decoded.by_ref().take(batch.len()).collect());
                    // The signal may have cut ffmpeg short too, so the batch is not trusted.
                    cancel::check().and(embedded)
                };
                ranks::in_turns(&batches, of_batch, |_, embedded| take(embedded))
            },
        )
    }

    fn video(&self) -> Option<&dyn ClipEncoder> {
        self.streams.iter().find_map(|stream| match stream {
            StreamEncoder::Video { encoder, .. } => Some(&**encoder),
            _ => None,
        })
    }

    fn decode(&self, group: &[&Clip]) -> Vec<OfClip<Decoded>> {
        let needs_flow = !group[0].is_still()
            && (self.streams.iter())
                .any(|own| matches!(own, StreamEncoder::Motion | StreamEncoder::Video { .. }));
        let plain = self.backbone.map(|backbone| Sampling::squares(self.frames, backbone.side()));
        let moving =
            needs_flow.then(|| Sampling::squares(KEY_FRAMES, flow::SIDE).with_neighbours());
        let samplings = Vec::from_iter(plain.into_iter().chain(moving));
        if samplings.is_empty() {
            return group.iter().map(|_| Ok(Decoded::default())).collect();
        }
        let of_clip = |clip: &Clip, mut samples: Vec<Sample>| {
            let mut decoded = Decoded { is_blank: samples[0].is_blank, ..Decoded::default() };
            if let Some(around) = samples.pop_if(|_| needs_flow).map(Frames::from) {
                let motion = Motion::of(&around);
                // A video encoder hardly sees a small actor, so it gets a close-up of one.
                let frames = |encoder: &dyn ClipEncoder| match motion.close_up() {
                    Some(square) => clip.close_up(KEY_FRAMES, square, encoder.side()),
                    None => Ok(around.key_frames(encoder.side())),
                };
                decoded.for_video = self.video().map(frames).transpose()?;
                decoded.motion = Some(motion.features());
            }
            Ok(Decoded { for_backbone: samples.pop().map(Frames::from), ..decoded })
        };
        let samples = group.iter().zip(media::sample_group(group, &samplings));
        let decoded = samples.map(|(clip, samples)| of_clip(clip, samples?));
        decoded.map(|found: Result<_>| found.map_err(|error| error.to_string())).collect()
    }

    fn embed(
        &self,
        clips: &[&Clip],
        decoded: Vec<OfClip<Decoded>>,
    ) -> Result<Vec<OfClip<Embedded>>> {
        let encode = |encoder: Option<&dyn ClipEncoder>,
                      span,
                      part: fn(&Decoded) -> &Option<Frames>| {
            let frames = Vec::from_iter(decoded.iter().flatten().flat_map(part));
            encoder.map_or(Ok(vec![]), |encoder| encoder.encode(&frames, span)).map(Vec::into_iter)
        };
        // Side by side, so that even a single clip has work for several threads.
        let (of_video, of_backbone) = rayon::join(
            || encode(self.video(), RegionSpan::AllFrames, |clip| &clip.for_video),
            || encode(self.backbone, self.regions, |clip| &clip.for_backbone),
        );
        let (mut of_video, mut of_backbone) = (of_video?, of_backbone?);
        let read_apart = cancel::inherited(|clip: &&Clip| {
            let read = |stream: &&_| self.read_apart(stream, clip).map_err(|own| own.to_string());
            Vec::from_iter(self.streams.iter().map(read))
        });
        let apart: Vec<_> = clips.par_iter().with_max_len(1).map(read_apart).collect();
        let embedded = |(clip, mut streams): (OfClip<Decoded>, Vec<OfClip<_>>)| {
            let Decoded { is_blank, for_backbone, for_video, mut motion } = clip?;
            for (found, encoder) in streams.iter_mut().zip(&self.streams) {
                match encoder {
                    StreamEncoder::Motion => *found = Ok(motion.take()),
                    StreamEncoder::Video { .. } if for_video.is_some() => {
                        *found = Ok(of_video.next())
                    }
                    _ => {}
                }
            }
            Ok(Embedded {
                is_blank,
                features: for_backbone.and_then(|_| of_backbone.next()),
                streams,
            })
        };
        Ok(decoded.into_iter().zip(apart).map(embedded).collect())
    }

    /// A stream that reads the clip by itself, and has a vector for each of the backbone's frames.
    fn read_apart(&self, stream: &StreamEncoder, clip: &Clip) -> Result<Option<ClipFeatures>> {
        let count = self.frames;
        let values = match stream {
            _ if clip.is_still() => None,
            StreamEncoder::Sound(whisper) => {
                let sound = clip.sound(count, whisper.samples_of_each(count))?;
                sound.map(|sound| whisper.embed(&sound, count)).transpose()?
            }
            StreamEncoder::GridFlow => {
                Some(grid_flow::vectors(&clip.frames_with_neighbours(count, grid_flow::SIDE)?))
            }
            StreamEncoder::Motion | StreamEncoder::Video { .. } => None,
        };
        // Every store has regions, so these get a placeholder.
        Ok(values.map(|values| ClipFeatures {
            frames: Array { shape: vec![count, values.len() / count], values },
            regions: Array::of_rows(vec![0.0], 1),
        }))
    }
}
