//! Gets numbered frames out of a video, decoding as little as it can. Each picture's timestamp is
//! checked against the timeline, so a seek that goes astray is noticed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use base::{Error, Result};
use image::RgbImage;

use super::decoding::{Choice, Decoded};
use super::{Access, Keyframe, Video};
use crate::inputs::media::ffmpeg::{self, Call};
use crate::inputs::media::sampling::Shape;

/// Starting ffmpeg again costs about as much as decoding so many pixels.
const PIXELS_A_START: u64 = 30_000_000;
/// Keeps a pass's filter within the longest command line of any system.
const FRAMES_A_PASS: usize = 128;
/// How late a picture may be where its own packet held none.
const TOLERANCE: f64 = 0.25;
/// So many packets after a keyframe may still need pictures from before it.
const LEADING_FRAMES: usize = 8;

/// `None` if the pictures are not where the timeline says.
type Found = Result<Option<Vec<RgbImage>>>;

impl Video {
    /// The pictures of `frames`, which are in order. Frames that lie close share a pass.
    pub(in crate::inputs::media) fn read(&self, frames: &[usize], shape: Shape) -> Found {
        let min_skip = (PIXELS_A_START / self.pixels.max(1)).min(500) as usize;
        let shares_pass = |&frame: &usize, &next: &usize| {
            let skips_to = self.keyframes_up_to(next).last().map_or(0, |key| key.frame);
            self.access == Access::Counted || skips_to <= frame + min_skip
        };
        let passes = frames.chunk_by(shares_pass).flat_map(|pass| pass.chunks(FRAMES_A_PASS));
        joined(passes.map(|frames| match &self.access {
            Access::Counted => self.count(frames, shape),
            Access::Raw { format, head } => self.read_raw(frames, format, head, shape),
            Access::Skipped => self.skip(frames, shape),
            Access::Indexed | Access::Searched => self.seek(frames, shape),
        }))
    }

    /// Like [`Self::read`], but counts from the start, which is the fastest way through a short
    /// clip.
    pub(in crate::inputs::media) fn read_through(&self, frames: &[usize], shape: Shape) -> Found {
        joined(frames.chunks(FRAMES_A_PASS).map(|frames| self.count(frames, shape)))
    }

    fn keyframes_up_to(&self, frame: usize) -> &[Keyframe] {
        &self.keyframes[..self.keyframes.partition_point(|key| key.frame <= frame)]
    }

    fn timestamp(&self, frame: usize) -> f64 {
        self.origin + self.timeline.time(frame)
    }

    fn count(&self, frames: &[usize], shape: Shape) -> Found {
        let decoded = self.decode(self.call(), &Choice::Indices(frames.into()), shape)?;
        let is_astray = |(found, &frame): (&Decoded, &usize)| {
            (found.timestamp - self.timestamp(frame)).abs() > TOLERANCE
        };
        let is_checked = matches!(self.access, Access::Indexed | Access::Searched);
        let is_wrong = is_checked && decoded.iter().zip(frames).any(is_astray);
        Ok(all_of(decoded, frames).filter(|_| !is_wrong))
    }

    /// Gives ffmpeg the first packet, which may hold the only headers, and then the bytes from a
    /// keyframe on.
    fn read_raw(&self, frames: &[usize], format: &str, first: &Range<u64>, shape: Shape) -> Found {
        let [_, .., key] = self.keyframes_up_to(frames[0].saturating_sub(LEADING_FRAMES)) else {
            return self.count(frames, shape);
        };
        let from = |offset: u64| -> io::Result<File> {
            let mut file = File::open(&self.path)?;
            file.seek(SeekFrom::Start(offset)).map(|_| file)
        };
        let mut head = vec![0; (first.end - first.start) as usize];
        let read = from(first.start).and_then(|mut file| file.read_exact(&mut head));
        let rest = read.and_then(|()| from(first.start + key.offset));
        let (rest, mut call, mut extra) = (rest.map_err(Error::io(&self.path))?, self.call(), 1);
        // H.264's decoder would sort that packet's picture in among those of an open group, and
        // drop some. So it gets only the headers, and must show a picture for every packet.
        if format == "h264" {
            let is_slice = |bytes: &[u8]| bytes[..3] == [0, 0, 1] && matches!(bytes[3] & 31, 1..=5);
            head.truncate(head.windows(4).position(is_slice).unwrap_or(0));
            (call, extra) = (call.input(&["-flags2", "+showall"]), 0);
        }
        let indices =
            Choice::Indices(frames.iter().map(|frame| extra + frame - key.frame).collect());
        let call = call.feed(format, io::Cursor::new(head).chain(rest));
        Ok(all_of(self.decode(call, &indices, shape)?, frames))
    }

    /// One ffmpeg copies the packets from a keyframe on, and another decodes them.
    fn skip(&self, frames: &[usize], shape: Shape) -> Found {
        if let [_, .., key] = self.keyframes_up_to(frames[0]) {
            let start = format!("{:.6}", key.decoded - 0.001);
            let packets = (self.call().output(&["-map", ffmpeg::VIDEO, "-c", "copy"]))
                .output(&["-ss", &start, "-output_ts_offset", &start])
                .output(&["-f", "mpegts", "-mpegts_copyts", "1"]);
            let call = self.call().input(&["-copyts"]).feed("mpegts", packets.piped()?);
            if let Ok(Some(pictures)) = self.by_time(call, frames, 0.0, shape) {
                return Ok(Some(pictures));
            }
        }
        self.count(frames, shape)
    }

    /// Tries the nearest keyframe, and then the one before it.
    fn seek(&self, frames: &[usize], shape: Shape) -> Found {
        let keys = self.keyframes_up_to(frames[0]);
        let before = |keys: &[Keyframe]| match keys {
            [_, .., key] => Some(key.decoded - 0.5).filter(|&time| time > self.timestamp(0)),
            _ => None,
        };
        let nearest = match self.access {
            Access::Indexed => (keys.len() > 1).then(|| self.timestamp(frames[0]) + 0.001),
            _ => before(keys),
        };
        if nearest.is_some()
            && let Ok(Some(pictures)) = self.by_time(self.call().seek(nearest), frames, 0.0, shape)
        {
            return Ok(Some(pictures));
        }
        let earlier = before(&keys[..keys.len().saturating_sub(1)]);
        self.by_time(self.call().seek(earlier), frames, TOLERANCE, shape)
    }

    fn by_time(&self, call: Call, frames: &[usize], tolerance: f64, shape: Shape) -> Found {
        let lag = self.lag()?;
        // Halfway between frames, where no rounding of timestamps matters.
        let boundary = |frame: usize| match frame {
            0 => self.timestamp(0) + lag - TOLERANCE,
            _ => (self.timestamp(frame - 1) + self.timestamp(frame)) / 2.0 + lag,
        };
        let latest = |frame: usize| boundary(frame + 1) + tolerance;
        let from = frames.iter().map(|&frame| boundary(frame)).collect();
        let choice = Choice::Timestamps { from, end: latest(frames[frames.len() - 1]) + TOLERANCE };
        let decoded = self.decode(call, &choice, shape)?;
        let picture = |&frame: &usize| {
            let found = decoded.iter().find(|found| found.timestamp >= boundary(frame))?;
            (found.timestamp <= latest(frame)).then(|| found.picture.clone())
        };
        Ok(frames.iter().map(picture).collect())
    }

    /// A decoder holds some pictures back to reorder them. Where packets state no times, ffmpeg
    /// gives each picture the time of the packet that let it out.
    fn lag(&self) -> Result<f64> {
        if self.has_pts || self.lag.get().is_some() {
            return Ok(self.lag.get().copied().unwrap_or(0.0));
        }
        let first = self.decode(self.call(), &Choice::Indices(vec![0]), Shape::Square(16))?;
        let lag = first.first().map(|first| first.timestamp - self.timestamp(0));
        Ok(*self.lag.get_or_init(|| lag.filter(|lag| lag.is_finite()).unwrap_or(0.0)))
    }
}

fn all_of(decoded: Vec<Decoded>, frames: &[usize]) -> Option<Vec<RgbImage>> {
    (decoded.len() == frames.len()).then(|| decoded.into_iter().map(|one| one.picture).collect())
}

/// Stops at the first pass that fails.
fn joined(passes: impl Iterator<Item = Found>) -> Found {
    let passes = passes.collect::<Result<Option<Vec<_>>>>()?;
    Ok(passes.map(|passes| passes.into_iter().flatten().collect()))
}
