//! Pieces of a video's sound. Only they are held, however long it is.

use std::io::BufRead;
use std::ops::Range;

use base::Result;

use super::{Access, Video};
use crate::inputs::media::ffmpeg;

pub(crate) const SAMPLE_RATE: usize = 16_000;
/// Decoding starts so many seconds early, since seeking is not exact and codecs need a run-up.
const LEAD: f64 = 2.0;

impl Video {
    /// So many `samples` around each of the `moments`, which are in order. What lies outside
    /// `seconds`, or outside the sound track, is silence. `None` if there is no sound track.
    pub(in crate::inputs::media) fn sound(
        &self,
        seconds: &Range<f64>,
        moments: &[f64],
        samples: usize,
    ) -> Result<Option<Vec<f32>>> {
        let first = |moment: &f64| {
            ((moment - seconds.start) * SAMPLE_RATE as f64) as i64 - samples as i64 / 2
        };
        let firsts: Vec<i64> = moments.iter().map(first).collect();
        let read = |output: &mut dyn BufRead| {
            let (mut sound, mut bytes, mut time) = (vec![0.0; firsts.len() * samples], [0; 2], 0);
            while output.read_exact(&mut bytes).is_ok() {
                let begun = firsts.partition_point(|&first| first <= time);
                let level = f32::from(i16::from_le_bytes(bytes)) / 32768.0;
                let is_running = |&piece: &usize| time - firsts[piece] < samples as i64;
                for piece in (0..begun).rev().take_while(is_running) {
                    sound[piece * samples + (time - firsts[piece]) as usize] = level;
                }
                time += 1;
            }
            Ok(sound)
        };
        let start = seconds.start + if self.keeps_clock { self.origin } else { 0.0 };
        // The resampler puts silence where the track starts late or has a gap.
        let filters = format!(
            "asetpts=PTS-({start:.6})/TB,atrim=start=0:end={:.6},aresample={SAMPLE_RATE}:async=1:first_pts=0",
            (seconds.end - seconds.start).max(0.001)
        );
        let can_seek = matches!(self.access, Access::Indexed | Access::Searched);
        let mut call = self.call().seek((can_seek && seconds.start > LEAD).then_some(start - LEAD));
        if !self.keeps_clock {
            // ffmpeg then counts from the earliest track that it reads, so it must read both.
            call = call.output(&["-map", ffmpeg::VIDEO, "-c", "copy", "-f", "null", "-"]);
        }
        let options = ["-map", "0:a:0", "-af", &filters, "-ac", "1", "-f", "s16le"];
        Ok(call.output(&options).run(read)?.map(|found| found.0))
    }
}
