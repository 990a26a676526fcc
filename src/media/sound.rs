//! Stretches of a video's sound. Only they are held, however long it is.

use std::io::BufRead;
use std::ops::Range;
use std::path::Path;

use super::ffmpeg;
use crate::Result;

pub(crate) const SAMPLE_RATE: usize = 16_000;

/// So many `samples` around the middle of each of `count` equal spans of `seconds`. What lies
/// outside the sound is silence. `None` if there is no sound track.
pub(super) fn stretches(
    path: &Path,
    seconds: Range<f64>,
    count: usize,
    samples: usize,
) -> Result<Option<Vec<f32>>> {
    let duration = seconds.end - seconds.start;
    let [start, length, rate] =
        [seconds.start, duration, SAMPLE_RATE as f64].map(|number| number.to_string());
    let middle =
        |span: usize| ((span as f64 + 0.5) / count as f64 * duration * SAMPLE_RATE as f64) as i64;
    let firsts: Vec<i64> = (0..count).map(|span| middle(span) - samples as i64 / 2).collect();
    let read = |output: &mut dyn BufRead| {
        let (mut sound, mut bytes, mut time) = (vec![0.0; count * samples], [0; 2], 0);
        while output.read_exact(&mut bytes).is_ok() {
            let begun = firsts.partition_point(|&first| first <= time);
            for span in (0..begun).rev().take_while(|&span| time - firsts[span] < samples as i64) {
                sound[span * samples + (time - firsts[span]) as usize] =
                    f32::from(i16::from_le_bytes(bytes)) / 32768.0;
            }
            time += 1;
        }
        Ok(sound)
    };
    let output = ["-ac", "1", "-ar", &rate, "-f", "s16le"];
    Ok(ffmpeg::run_on("0:a:0", path, &["-ss", &start, "-t", &length], &output, read)?
        .map(|found| found.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::media::video::tests::made;

    #[test]
    fn each_stretch_is_of_its_own_time_and_a_silent_film_has_none() {
        let Some((ramp, _folder)) = made("ramp.wav", "aevalsrc=t/10:d=8") else { return };
        let sound = stretches(&ramp, 4.0..8.0, 2, 100).unwrap().unwrap();
        assert_eq!([50, 150].map(|middle| (sound[middle] * 100.0).round()), [50.0, 70.0]);
        let Some((film, _folder)) = made("film.mp4", "testsrc=d=1 -pix_fmt yuv420p") else {
            return;
        };
        assert!(stretches(&film, 0.0..1.0, 2, 100).unwrap().is_none());
    }
}
