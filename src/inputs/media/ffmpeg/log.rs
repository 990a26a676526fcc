//! Parses ffmpeg's log: facts about the file, the times of frames, and errors.

use std::io::{BufRead, Read};
use std::process::ExitStatus;

use crate::inputs::media::images::MAX_PIXELS;

/// The longest line that is read whole, and about how much of the last warnings is kept.
const KEPT_BYTES: usize = 4096;
/// What ffmpeg says when the file itself is damaged.
const DAMAGE: [&str; 6] = [
    "Invalid data found",
    "End of file",
    "moov atom not found",
    "ould not find codec parameters",
    "rror reading header",
    "Failed to read frame size",
];

#[derive(Debug, Default)]
pub(in crate::inputs::media) struct Log {
    /// The demuxer's first name, such as `mov` or `h264`.
    pub(in crate::inputs::media) format: String,
    /// The timestamp, in seconds, at which the earliest track begins.
    pub(in crate::inputs::media) start: Option<f64>,
    /// The line that describes the video stream which was read.
    pub(in crate::inputs::media) video: String,
    /// The picture is stored as a grid of tiles, each a stream of its own.
    pub(in crate::inputs::media) has_tiles: bool,
    /// ffmpeg put the tiles together, as its newer versions do.
    pub(in crate::inputs::media) joins_tiles: bool,
    /// The timestamp of each frame that passed the filter `showinfo`, in its time base.
    pub(in crate::inputs::media) timestamps: Vec<f64>,
    /// The last warnings and errors.
    pub(in crate::inputs::media) warnings: String,
}

impl Log {
    /// Drains `stream`, which would block ffmpeg if it were left.
    pub(super) fn read(mut stream: impl BufRead) -> Self {
        let (mut log, mut line) = (Self::default(), Vec::new());
        let limit = KEPT_BYTES as u64;
        while stream.by_ref().take(limit).read_until(b'\n', &mut line).is_ok_and(|n| n > 0) {
            log.add(String::from_utf8_lossy(&line).trim_end());
            line.clear();
        }
        log
    }

    fn add(&mut self, line: &str) {
        if let Some(header) = line.strip_prefix("[info] ") {
            self.add_header(header.trim_start());
        } else if let Some((before, _)) = line.split_once(" pts_time:") {
            let timestamp = before.rsplit(':').next().and_then(|text| text.trim().parse().ok());
            self.timestamps.push(timestamp.unwrap_or(f64::NAN));
        } else if !line.contains("[info]") && !line.trim().is_empty() {
            if self.warnings.len() > 2 * KEPT_BYTES {
                self.warnings.drain(..self.warnings.ceil_char_boundary(KEPT_BYTES));
            }
            self.warnings.extend([line, "\n"]);
        }
    }

    fn add_header(&mut self, line: &str) {
        let first_field = |text: &str| text.split(',').next().unwrap_or_default().to_owned();
        if let Some(names) = line.strip_prefix("Input #0, ") {
            self.format = first_field(names);
        } else if line.starts_with("Duration: ") {
            let start = line.split_once("start: ").map(|split| first_field(split.1));
            self.start = start.and_then(|text| text.parse().ok());
        } else if line.starts_with("Stream #") && line.contains("Video: ") {
            // The output's line comes last.
            self.video = line.into();
        } else if line.starts_with("Stream group #") && line.contains("Tile Grid") {
            self.has_tiles = true;
        } else if line.starts_with("xstack") {
            self.joins_tiles = true;
        }
    }

    /// The cause of a failure, and the fix. Only a file that is shown to be damaged is blamed.
    pub(super) fn explain(&self, status: ExitStatus) -> String {
        let says = |signs: &[&str]| signs.iter().any(|sign| self.warnings.contains(sign));
        let last = self.warnings.lines().last().and_then(|line| line.rsplit(": ").next());
        let last = last.and_then(|line| line.rsplit("] ").next());
        let cause = last.map_or(status.to_string(), |line| line.escape_debug().to_string());
        if says(&["not on whitelist"]) {
            "this is a playlist, or in another form that may open other files; name the videos \
             themselves or, if you trust it, convert it with `ffmpeg -i FILE clip.mp4`"
                .into()
        } else if says(&["exceeds specified max pixel count"]) {
            format!("its frames are over the limit of {MAX_PIXELS} pixels; scale it down")
        } else if says(&["Permission denied"]) {
            "ffmpeg may not read it (Permission denied); change its permissions".into()
        } else if says(&["Decoder (codec", "no decoder found"]) {
            "this ffmpeg has no decoder for it; install a fuller or newer ffmpeg".into()
        } else if matches!(status.code(), None | Some(255)) {
            format!("ffmpeg was stopped while it read this file ({status}); try again")
        } else if says(&DAMAGE) {
            format!("ffmpeg cannot read it ({cause}); copy it again, or remove it")
        } else {
            let fix = "try another version of ffmpeg, or report this to capsprout";
            format!("ffmpeg failed ({cause}), and the file may be sound; {fix}")
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn only_a_damaged_file_is_blamed() {
        let advises_removal = |said: &str, status: i32| {
            Log::read(said.as_bytes()).explain(ExitStatus::from_raw(status)).contains("remove it")
        };
        assert!(advises_removal("[error] a.mp4: Invalid data found when processing input", 1 << 8));
        assert!(!advises_removal("[error] Error reinitializing filters!", 1 << 8));
        assert!(!advises_removal("[error] a.mp4: Permission denied", 1 << 8));
        assert!(!advises_removal("[error] Decoder (codec av1) not found", 1 << 8));
        assert!(!advises_removal("[error] Invalid data found", 9));
    }
}
