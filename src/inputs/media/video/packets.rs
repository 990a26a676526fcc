//! Lists a video's packets without decoding them. They are counted, since headers are often wrong.

use std::io::{self, BufRead};
use std::path::Path;

use base::{Error, Result};

use crate::inputs::media::ffmpeg::{self, Call, Log};

/// What ffmpeg says of an MP4 and of a Matroska file that is cut short.
const CUT_SHORT: [&str; 2] = ["partial file", "ended prematurely"];
/// A packet's flags: decoding can start here; it could not be read whole; an edit list hides it.
const KEY: u32 = 1;
const CORRUPT: u32 = 2;
const DISCARD: u32 = 4;
/// ffmpeg takes a longer gap in a transport stream for a new clock.
const LONGEST_GAP: f64 = 10.0;
/// A clock that went back shows as packets of equal times. Fewer than this are only a glitch.
const LONGEST_STALL: usize = 8;

/// Times are the file's own timestamps, in seconds: `decoded` is the DTS, and `shown` the PTS.
pub(super) struct Packet {
    pub(super) decoded: f64,
    /// AVI files and raw streams do not say.
    pub(super) shown: Option<f64>,
    pub(super) duration: f64,
    pub(super) bytes: u32,
    flags: u32,
}

impl Packet {
    pub(super) fn is_key(&self) -> bool {
        self.flags & KEY != 0
    }
}

#[derive(Default)]
pub(super) struct Listing {
    /// In the order of decoding.
    pub(super) packets: Vec<Packet>,
    /// Of one frame.
    pub(super) pixels: u64,
    pub(super) log: Log,
    last_ticks: i64,
}

impl Listing {
    /// With `keeps_clock`, the timestamps are the file's. Without, ffmpeg closes jumps in them.
    pub(super) fn of_packets(path: &Path, keeps_clock: bool) -> Result<Self> {
        Self::read(path, keeps_clock, &["-c", "copy"])
    }

    /// Decodes everything, and lists the pictures as if they were packets.
    pub(super) fn of_pictures(path: &Path, keeps_clock: bool) -> Result<Self> {
        let timing = ffmpeg::timing_option();
        let options = ["-vf", "scale=2:2", timing, "passthrough", "-enc_time_base", "1/90000"];
        Self::read(path, keeps_clock, &options)
    }

    pub(super) fn shown(&self) -> impl Iterator<Item = &Packet> {
        self.packets.iter().filter(|packet| packet.flags & DISCARD == 0)
    }

    /// Whether the clock jumps, as where transport streams were joined end to end.
    pub(super) fn has_clock_jumps(&self) -> bool {
        let has_gap = |pair: &[Packet]| pair[1].decoded - pair[0].decoded > LONGEST_GAP;
        let mut stalls = self.packets.chunk_by(|first, next| next.decoded <= first.decoded);
        matches!(&*self.log.format, "mpegts" | "mpeg" | "ogg" | "live_flv" | "dhav")
            && (self.packets.windows(2).any(has_gap) || stalls.any(|run| run.len() > LONGEST_STALL))
    }

    fn read(path: &Path, keeps_clock: bool, options: &[&str]) -> Result<Self> {
        let (listing, log) = Call::new(path)
            .input(if keeps_clock { &["-copyts"] } else { &[] })
            .output(&["-map", ffmpeg::VIDEO, "-f", "framecrc"])
            .output(options)
            .run(Self::parse)?
            .ok_or_else(|| Error::in_file(path, "there is no video in it; remove it"))?;
        // ffmpeg 4 warns of a corrupt packet, but drops its flag.
        let warning = format!("dts = {})", listing.last_ticks);
        let is_warned_of = (log.warnings.lines())
            .any(|line| line.contains("Packet corrupt") && line.contains(&warning));
        let listing = Self { log, ..listing };
        if listing.packets.last().is_some_and(|last| last.flags & CORRUPT != 0)
            || is_warned_of && !listing.has_clock_jumps()
            || CUT_SHORT.iter().any(|sign| listing.log.warnings.contains(sign))
        {
            let problem = "the file is cut short; copy it again, or keep what is there with \
                           `ffmpeg -i FILE mended.mp4`";
            return Err(Error::in_file(path, problem));
        }
        Ok(listing)
    }

    /// Reads `#tb 0: 1/30`, and then lines of `stream, dts, pts, duration, size, checksum[, F=flags]`.
    fn parse(lines: &mut dyn BufRead) -> io::Result<Self> {
        let (mut listing, mut tick) = (Self::default(), 0.0);
        for line in lines.lines() {
            let line = line?;
            let pair = |prefix: &str, separator: char| {
                let (first, second) = line.strip_prefix(prefix)?.split_once(separator)?;
                Some((first.parse::<u32>().ok()?, second.parse::<u32>().ok()?))
            };
            if let Some((above, below)) = pair("#tb 0: ", '/') {
                tick = f64::from(above) / f64::from(below.max(1));
            } else if let Some((width, height)) = pair("#dimensions 0: ", 'x') {
                listing.pixels = u64::from(width) * u64::from(height);
            } else if !line.starts_with('#') {
                let fields: Vec<&str> = line.split(',').map(str::trim).collect();
                // `i64::MIN` stands for an unknown time.
                let [decoded, shown, duration, bytes] = [1, 2, 3, 4].map(|column| {
                    fields.get(column)?.parse::<i64>().ok().filter(|&number| number != i64::MIN)
                });
                let hex = |field: &&str| u32::from_str_radix(field.strip_prefix("F=0x")?, 16).ok();
                listing.last_ticks = decoded.or(shown).unwrap_or(listing.last_ticks);
                listing.packets.push(Packet {
                    decoded: tick * listing.last_ticks as f64,
                    shown: shown.map(|ticks| tick * ticks as f64),
                    duration: tick * duration.unwrap_or(0) as f64,
                    bytes: bytes.unwrap_or(0) as u32,
                    flags: fields.iter().find_map(hex).unwrap_or(KEY),
                });
            }
        }
        Ok(listing)
    }
}
