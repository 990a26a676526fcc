//! A video as a player shows it. Frames, sound, windows and segments all use its [`Timeline`].

mod decoding;
mod packets;
mod reading;
mod sound;
#[cfg(test)]
mod tests;
mod timeline;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use base::{Error, Result};

use super::colour::Colour;
use packets::{Listing, Packet};
pub(crate) use sound::SAMPLE_RATE;
pub(super) use timeline::Timeline;

/// Keyframes closer together than this are not all remembered.
const KEYFRAME_DISTANCE: usize = 12;

#[derive(Debug)]
pub(super) struct Video {
    path: PathBuf,
    pub(super) timeline: Timeline,
    /// The timestamp that ffmpeg gives to time 0.
    origin: f64,
    access: Access,
    /// In order.
    keyframes: Vec<Keyframe>,
    /// Of one frame.
    pixels: u64,
    colour: Colour,
    /// The packets have presentation timestamps (PTS), and not only decoding timestamps (DTS).
    has_pts: bool,
    /// Its clock has no jumps, so ffmpeg can leave the timestamps as they are.
    keeps_clock: bool,
    /// It is only one tile of a larger picture.
    pub(super) is_tile: bool,
    /// Without PTS: how much later ffmpeg stamps a picture than its packet.
    lag: OnceLock<f64>,
    recounted: OnceLock<Box<Video>>,
}

/// How a frame in the middle is reached.
#[derive(Debug, PartialEq)]
enum Access {
    /// Seeking lands on the keyframe before a time.
    Indexed,
    /// Seeking lands on any packet, as in a transport stream, so it must aim before the keyframe.
    Searched,
    /// A raw stream has no timestamps to seek by, so bytes are skipped. `head` is its first packet.
    Raw { format: String, head: std::ops::Range<u64> },
    /// The clock jumps, so a timestamp is ambiguous. Earlier packets are read, but not decoded.
    Skipped,
    /// Only by counting pictures from the start.
    Counted,
}

#[derive(Debug)]
struct Keyframe {
    frame: usize,
    /// Its DTS, in seconds.
    decoded: f64,
    /// How many bytes of packets come before it.
    offset: u64,
}

fn no_frames(path: &Path) -> Error {
    Error::in_file(path, "ffmpeg cannot decode its frames; copy it again, or remove it")
}

impl Video {
    /// Reads all packets, and decodes none.
    pub(super) fn probe(path: &Path) -> Result<Self> {
        let mut listing = Listing::of_packets(path, true)?;
        let mut origin = listing.log.start.unwrap_or(first_timestamp(&listing));
        let first = first_timestamp(&listing) - origin;
        let keeps_clock = !listing.has_clock_jumps();
        if !keeps_clock {
            listing = Listing::of_packets(path, false)?;
            origin = first_timestamp(&listing) - first;
        }
        let has_pts =
            listing.log.format != "avi" && listing.packets.iter().all(|one| one.shown.is_some());
        let time = clock(&listing, has_pts, first);
        let timeline = timeline(&listing, &time).ok_or_else(|| no_frames(path))?;
        let (mut keyframes, mut offset) = (Vec::<Keyframe>::new(), 0);
        for packet in &listing.packets {
            if packet.is_key() {
                let frame = timeline.first_from(time(packet));
                if keyframes.last().is_none_or(|last| frame >= last.frame + KEYFRAME_DISTANCE) {
                    keyframes.push(Keyframe { frame, decoded: packet.decoded, offset });
                }
            }
            offset += u64::from(packet.bytes);
        }
        let access = match &*listing.log.format {
            _ if !keeps_clock => Access::Skipped,
            "mov" | "matroska" | "avi" => Access::Indexed,
            format @ ("h264" | "hevc" | "vvc" | "m4v" | "mpegvideo" | "mjpeg") => {
                // ffmpeg does not list what comes before the first keyframe.
                let start =
                    fs::metadata(path).map_err(Error::io(path))?.len().saturating_sub(offset);
                let head = start..start + u64::from(listing.packets[0].bytes);
                Access::Raw { format: format.into(), head }
            }
            _ => Access::Searched,
        };
        Ok(Self {
            path: path.into(),
            timeline,
            origin,
            access,
            keyframes,
            pixels: listing.pixels,
            colour: Colour::of_stream(&listing.log.video),
            has_pts,
            keeps_clock,
            is_tile: listing.log.has_tiles,
            lag: OnceLock::new(),
            recounted: OnceLock::new(),
        })
    }

    /// The same video, timed by decoding all of it. That is slow, but right where packets hold no
    /// picture or seeking goes astray.
    pub(super) fn recounted(&self) -> Result<&Self> {
        if let Some(known) = self.recounted.get() {
            return Ok(known);
        }
        let listing = Listing::of_pictures(&self.path, self.keeps_clock)?;
        let first = match self.has_pts && self.keeps_clock {
            true => first_timestamp(&listing) - self.origin,
            false => self.timeline.time(0),
        };
        let timeline = timeline(&listing, &clock(&listing, true, first));
        let video = Self {
            path: self.path.clone(),
            timeline: timeline.ok_or_else(|| no_frames(&self.path))?,
            access: Access::Counted,
            keyframes: vec![],
            lag: OnceLock::new(),
            recounted: OnceLock::new(),
            ..*self
        };
        Ok(self.recounted.get_or_init(|| video.into()))
    }
}

/// The timestamp of the first frame that is shown.
fn first_timestamp(listing: &Listing) -> f64 {
    let mut shown = listing.shown();
    match shown.next() {
        Some(Packet { shown: Some(first), .. }) => {
            shown.filter_map(|packet| packet.shown).fold(*first, f64::min)
        }
        Some(first) => first.decoded.max(listing.log.start.unwrap_or(0.0)),
        None => 0.0,
    }
}

/// Gives each packet its time, such that the earliest frame comes at `first`. Without PTS, the nth
/// frame is shown as long after the first as the nth packet is decoded.
fn clock(listing: &Listing, has_pts: bool, first: f64) -> impl Fn(&Packet) -> f64 + use<> {
    let stamp = move |packet: &Packet| packet.shown.filter(|_| has_pts).unwrap_or(packet.decoded);
    let earliest = listing.shown().map(stamp).fold(f64::INFINITY, f64::min);
    move |packet| stamp(packet) - earliest + first
}

fn timeline(listing: &Listing, time: &impl Fn(&Packet) -> f64) -> Option<Timeline> {
    let last = listing.shown().max_by(|one, other| time(one).total_cmp(&time(other)))?;
    Timeline::new(listing.shown().map(time).collect(), last.duration)
}
