//! Evenly spaced frames of a video. Frames are counted, since headers are often wrong, and only
//! the chosen ones leave ffmpeg.

use std::io::{self, BufRead, Read};
use std::path::Path;

use super::{Frames, Picture, ffmpeg};
use crate::{Error, Result};

/// With more frames than this between two samples, seeking is faster than decoding them all.
const SEEK_DISTANCE: usize = 200;
/// What ffmpeg says of an MP4 and of a Matroska file that is cut short.
const CUT_SHORT: [&str; 2] = ["partial file", "ended prematurely"];
/// The flag of a packet that could not be read whole.
const CORRUPT: u32 = 2;

const MOST_TIMES: usize = 1 << 16;

#[derive(Default)]
struct Timeline {
    frames: usize,
    /// The time of one frame in every 2 to the power `thinning`, which keeps this list short.
    times: Vec<f64>,
    thinning: u32,
    ends_corrupt: bool,
    last_ticks: f64,
}

impl Timeline {
    fn add(&mut self, time: f64) {
        if self.times.len() == MOST_TIMES {
            self.times = self.times.iter().copied().step_by(2).collect();
            self.thinning += 1;
        }
        if self.frames.is_multiple_of(1 << self.thinning) {
            self.times.push(time);
        }
        self.frames += 1;
    }
}

pub(super) fn frames(path: &Path, count: usize, side: usize) -> Result<Frames> {
    let packets = timeline(path, &["-c", "copy"])?;
    let sample = |available: usize, read: &dyn Fn(&[usize]) -> Result<Vec<Picture>>| {
        let frames = Frames::sample(available, count, read)?;
        Ok::<_, Error>(
            (frames.order.last().map(|last| last + 1) == Some(frames.pictures.len()))
                .then_some(frames),
        )
    };
    let select = |numbers: &[usize]| {
        let terms: Vec<String> = numbers.iter().map(|number| format!("eq(n,{number})")).collect();
        decode(path, &[], &format!("select='{}',", terms.join("+")), numbers.len(), side)
    };
    let seek = |numbers: &[usize]| {
        let picture = |&number: &usize| {
            let time = packets.times[number >> packets.thinning].max(0.0);
            decode(path, &["-ss", &format!("{time:.3}")], "", 1, side)
        };
        Ok(numbers.iter().flat_map(picture).flatten().collect())
    };
    let is_long =
        packets.frames > SEEK_DISTANCE * count && packets.times.first() < packets.times.last();
    if let Some(frames) = sample(packets.frames, if is_long { &seek } else { &select })? {
        return Ok(frames);
    }
    // Some packets held no picture, or the file cannot be sought in: count the pictures.
    let pictures = timeline(path, &["-vf", "scale=2:2", ffmpeg::timing_option(), "passthrough"])?;
    sample(pictures.frames, &select)?.ok_or_else(|| no_frames(path))
}

/// Reads the packets without decoding them.
pub(super) fn probe(path: &Path) -> Result<()> {
    timeline(path, &["-c", "copy"]).map(drop)
}

fn no_frames(path: &Path) -> Error {
    Error::in_file(path, "ffmpeg cannot decode its frames; copy it again, or remove it")
}

fn timeline(path: &Path, options: &[&str]) -> Result<Timeline> {
    let (timeline, messages) =
        ffmpeg::run(path, &[], &[options, &["-f", "framecrc"]].concat(), read_timeline)?;
    // ffmpeg 4 warns of a corrupt packet, but drops its flag.
    let warning = format!("dts = {})", timeline.last_ticks);
    let is_warned_of =
        messages.lines().any(|line| line.contains("Packet corrupt") && line.contains(&warning));
    if timeline.ends_corrupt || is_warned_of || CUT_SHORT.iter().any(|sign| messages.contains(sign))
    {
        let problem = "the file is cut short; copy it again, or keep what is there with \
                       `ffmpeg -i FILE mended.mp4`";
        return Err(Error::in_file(path, problem));
    }
    if timeline.frames == 0 { Err(no_frames(path)) } else { Ok(timeline) }
}

/// Reads `#tb 0: 1/30`, and then lines of `stream, dts, pts, duration, size, checksum[, F=flags]`.
fn read_timeline(lines: &mut dyn BufRead) -> io::Result<Timeline> {
    let (mut timeline, mut tick) = (Timeline::default(), 0.0);
    for line in lines.lines() {
        let line = line?;
        if let Some((above, below)) =
            line.strip_prefix("#tb 0: ").and_then(|base| base.split_once('/'))
        {
            tick = above.parse().unwrap_or(0.0) / below.parse().unwrap_or(1.0);
        } else if !line.starts_with('#') {
            let fields: Vec<&str> = line.split(',').map(str::trim).collect();
            let ticks: f64 = fields.get(1).and_then(|text| text.parse().ok()).unwrap_or(0.0);
            let flags = fields
                .iter()
                .find_map(|field| u32::from_str_radix(field.strip_prefix("F=0x")?, 16).ok());
            timeline.ends_corrupt = flags.is_some_and(|flags| flags & CORRUPT != 0);
            timeline.last_ticks = ticks;
            timeline.add(tick * ticks);
        }
    }
    Ok(timeline)
}

/// At most `most` pictures, upright, after the filters in `before`.
fn decode(
    path: &Path,
    input_options: &[&str],
    before: &str,
    most: usize,
    side: usize,
) -> Result<Vec<Picture>> {
    // The parameters make it the cubic that images are scaled with.
    let filters = format!(
        "{before}scale={side}:{side}:flags=bicubic+accurate_rnd+full_chroma_int:param0=0:param1=0.5"
    );
    let count = most.to_string();
    let options = [
        "-vf",
        &filters,
        ffmpeg::timing_option(),
        "passthrough",
        "-frames:v",
        &count,
        "-pix_fmt",
        "rgb24",
        "-f",
        "rawvideo",
    ];
    let (bytes, mut pixels) = (3 * side * side, Vec::new());
    // Filters that start again at a change of size would lose their count of frames.
    let input_options = [input_options, &["-reinit_filter", "0"]].concat();
    ffmpeg::run(path, &input_options, &options, |output| {
        output.take((most * bytes) as u64).read_to_end(&mut pixels)
    })?;
    Ok(pixels.chunks_exact(bytes).map(<[u8]>::to_vec).collect())
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::path::PathBuf;
    use std::process::Command;

    use super::*;

    /// A file that ffmpeg makes, in a folder that lasts as long as the pair.
    fn made(name: &str, options: &str) -> Option<(PathBuf, tempfile::TempDir)> {
        if ffmpeg::require().is_err() {
            let _ = writeln!(io::stderr(), "SKIPPED a test that needs ffmpeg");
            return None;
        }
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let mut command = Command::new("ffmpeg");
        command
            .args(["-loglevel", "error", "-f", "lavfi", "-i"])
            .args(options.split(' '))
            .arg(&path);
        assert!(command.status().unwrap().success());
        Some((path, folder))
    }

    /// A clip whose brightness tells the time, from 0 to 200.
    fn clock(frames: usize) -> String {
        format!(
            "color=s=32x32:r=25,geq=r=200*N/{frames}:g=0:b=0 -frames:v {frames} -pix_fmt yuv420p"
        )
    }

    #[test]
    fn short_and_long_clips_of_any_name_give_the_same_times() {
        let uneven = format!("-vf setpts=N*N/20 {} passthrough", ffmpeg::timing_option());
        let late = format!(
            "-f lavfi -i sine=d=150 -c:a pcm_u8 -ar 1000 -vf setpts=PTS+60/TB {} passthrough",
            ffmpeg::timing_option()
        );
        for (name, options) in [
            ("-a [b] 100%d!+.mp4", clock(40)),
            ("it's:a.avi", clock(80)),
            ("long.mp4", clock(2000)),
            ("uneven.mkv", format!("{} {uneven}", clock(2000))),
            ("late.mkv", clock(2000).replacen(" ", &format!(" {late} "), 1)),
        ] {
            let Some((path, _folder)) = made(name, &options) else { return };
            let frames = frames(&path, 4, 8).unwrap();
            let times: Vec<u8> =
                frames.order.iter().map(|&picture| frames.pictures[picture][0]).collect();
            let is_near = |(time, expected): (&u8, u8)| time.abs_diff(expected) <= 4;
            assert!(times.iter().zip([25, 75, 125, 175]).all(is_near), "{name}: {times:?}");
        }
    }

    #[test]
    fn the_times_of_a_clip_of_any_length_stay_few() {
        let mut timeline = Timeline::default();
        (0..5 * MOST_TIMES).for_each(|frame| timeline.add(frame as f64));
        assert!(timeline.times.len() <= MOST_TIMES);
        assert_eq!(timeline.times[300_001 >> timeline.thinning], 300_000.0);
    }

    #[test]
    fn one_frame_is_enough() {
        let Some((path, _folder)) = made("one.mp4", &clock(1)) else { return };
        let frames = frames(&path, 4, 8).unwrap();
        assert_eq!((frames.pictures.len(), frames.order), (1, vec![0; 4]));
    }

    #[test]
    fn packets_without_pictures_do_not_count() {
        // As in HMDB51, whose files have a packet more than they have frames.
        let Some(folder) = crate::data::research_data("clips/hmdb51/golf") else { return };
        let path = folder.read_dir().unwrap().next().unwrap().unwrap().path();
        if ffmpeg::require().is_ok() {
            assert_eq!(timeline(&path, &["-c", "copy"]).unwrap().frames, 90);
            assert_eq!(frames(&path, 128, 8).unwrap().pictures.len(), 89);
        }
    }

    #[test]
    fn phone_footage_is_turned_upright() {
        let left_is_red = "color=s=64x32,geq=r=255*lt(X\\,32):g=0:b=0 -frames:v 3 -pix_fmt yuv420p";
        let Some((path, _folder)) = made("phone.mp4", left_is_red) else { return };
        // The track header's matrix, set to a quarter turn clockwise.
        let mut bytes = std::fs::read(&path).unwrap();
        let matrix = bytes.windows(4).position(|name| name == b"tkhd").unwrap() + 44;
        let turn = [0, 1 << 16, 0, -1 << 16, 0].map(i32::to_be_bytes).concat();
        bytes[matrix..matrix + turn.len()].copy_from_slice(&turn);
        std::fs::write(&path, bytes).unwrap();
        let corners = &frames(&path, 1, 2).unwrap().pictures[0];
        assert_eq!([0, 3, 6, 9].map(|corner| corners[corner] > 128), [true, true, false, false]);
    }

    #[test]
    fn broken_clips_are_named_with_their_cause() {
        let moving = "testsrc=s=64x64:d=4 -pix_fmt yuv420p";
        for (name, options, expected) in [
            ("a.mp4", format!("{moving} -movflags faststart"), "cut short"),
            ("a.mkv", moving.into(), "cut short"),
            ("a.avi", format!("{moving} -q:v 1"), "cut short"),
            ("a.mp4", moving.into(), "ffmpeg cannot read it (Invalid data"),
            ("a.wav", "sine=d=1".into(), "no video in it"),
        ] {
            let Some((path, _folder)) = made(name, &options) else { return };
            let bytes = std::fs::read(&path).unwrap();
            let fault = |more: usize| {
                std::fs::write(&path, &bytes[..bytes.len() * 2 / 3 + more]).unwrap();
                frames(&path, 4, 8).err()
            };
            // A cut exactly between two packets may pass for the end.
            let message = fault(0).or_else(|| fault(3)).unwrap().to_string();
            assert!(message.contains(expected) && message.contains(name), "{message}");
        }
    }
}
