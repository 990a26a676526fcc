//! Evenly spaced frames of a video. Only the chosen ones leave ffmpeg.

use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use image::{ImageFormat, RgbImage};

use super::timeline::{Timeline, no_frames};
use super::{Frames, Picture, ffmpeg};
use crate::Result;

/// With more frames than this to decode for each sample, seeking is faster.
const SEEK_DISTANCE: usize = 200;
/// How far from a key frame its neighbours are.
const NEIGHBOUR_SECONDS: f64 = 0.1;

/// A stretch of a video.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    pub(crate) seconds: Range<f64>,
    frames: Range<usize>,
    packets: Arc<Timeline>,
}

impl Window {
    pub(super) fn new(seconds: Range<f64>, packets: Arc<Timeline>) -> Self {
        let first = packets.first_from(seconds.start).min(packets.frames - 1);
        let frames = first..packets.first_from(seconds.end).max(first + 1);
        Self { seconds, frames, packets }
    }
}

pub(super) fn windows(path: &Path, seconds: f64) -> Result<Vec<Window>> {
    let packets = Arc::new(Timeline::of_packets(path)?);
    let window = |(seconds, frames)| Window { seconds, frames, packets: packets.clone() };
    Ok(packets.windows(seconds).into_iter().map(window).collect())
}

pub(super) fn frames(
    path: &Path,
    window: Option<&Window>,
    (count, neighbours): (usize, bool),
    side: usize,
) -> Result<Frames> {
    let packets = match window {
        Some(window) => window.packets.clone(),
        None => Arc::new(Timeline::of_packets(path)?),
    };
    let span = window.map_or(0..packets.frames, |window| window.frames.clone());
    let rate = packets.frames as f64 / packets.end.max(1e-3);
    let reach = neighbours
        .then_some(((NEIGHBOUR_SECONDS * rate).round() as usize).clamp(1, packets.frames));
    let sample = |span: Range<usize>, read: &dyn Fn(&[usize]) -> Result<Vec<Picture>>| {
        let from_start = |numbers: &[usize]| {
            read(&numbers.iter().map(|number| span.start + number).collect::<Vec<_>>())
        };
        Frames::sample(span.len(), (count, reach), from_start).map(|frames| {
            (frames.order.last().map(|last| last + 1) == Some(frames.pictures.len()))
                .then_some(frames)
        })
    };
    let select = |numbers: &[usize]| {
        let terms: Vec<String> = numbers.iter().map(|number| format!("eq(n,{number})")).collect();
        decode(path, &[], &format!("select='{}',", terms.join("+")), numbers.len(), side)
    };
    let seek = |numbers: &[usize]| {
        let picture = |&number: &usize| {
            decode(path, &["-ss", &format!("{:.3}", packets.time(number))], "", 1, side)
        };
        Ok(numbers.iter().flat_map(picture).flatten().collect())
    };
    let is_far = span.end > SEEK_DISTANCE * count && packets.advances();
    if let Some(frames) = sample(span.clone(), if is_far { &seek } else { &select })? {
        return Ok(frames);
    }
    // Some packets held no picture, or the file cannot be sought in: count the pictures.
    let pictures = Timeline::of_pictures(path)?.frames;
    let span =
        span.start * pictures / packets.frames..(span.end * pictures).div_ceil(packets.frames);
    sample(span, &select)?.ok_or_else(|| no_frames(path))
}

pub(super) fn first_sample(path: &Path, count: usize, side: u32) -> Result<RgbImage> {
    let packets = Timeline::of_packets(path)?;
    let number = packets.frames / (2 * count);
    let picture = |input_options: &[&str], before: &str| {
        let filters = format!("{before}scale={side}:{side}:force_original_aspect_ratio=decrease");
        let options = [
            "-vf",
            &filters,
            "-frames:v",
            "1",
            "-pix_fmt",
            "bgr24",
            "-c:v",
            "bmp",
            "-f",
            "image2pipe",
        ];
        let mut bytes = Vec::new();
        ffmpeg::run(path, input_options, &options, |output| output.read_to_end(&mut bytes))?;
        let image = image::load_from_memory_with_format(&bytes, ImageFormat::Bmp);
        image.map(|image| image.into_rgb8()).map_err(|_| no_frames(path))
    };
    let found = if number > SEEK_DISTANCE && packets.advances() {
        picture(&["-ss", &format!("{:.3}", packets.time(number))], "")
    } else {
        picture(&[], &format!("select='eq(n,{number})',"))
    };
    found.or_else(|_| picture(&[], ""))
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
pub(super) mod tests {
    use std::io::{self, Write};
    use std::path::PathBuf;
    use std::process::Command;

    use super::*;

    /// A file that ffmpeg makes, in a folder that lasts as long as the pair.
    pub(in crate::media) fn made(
        name: &str,
        options: &str,
    ) -> Option<(PathBuf, tempfile::TempDir)> {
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
            let frames = frames(&path, None, (4, false), 8).unwrap();
            let times: Vec<u8> =
                frames.order.iter().map(|&picture| frames.pictures[picture][0]).collect();
            let is_near = |(time, expected): (&u8, u8)| time.abs_diff(expected) <= 4;
            assert!(times.iter().zip([25, 75, 125, 175]).all(is_near), "{name}: {times:?}");
            assert!(is_near((&first_sample(&path, 4, 8).unwrap()[(0, 0)][0], 25)), "{name}");
        }
    }

    #[test]
    fn each_window_gives_frames_of_its_own_time() {
        for name in ["long.mp4", "long.avi", "long.ts"] {
            let Some((path, _folder)) = made(name, &clock(2000)) else { return };
            let windows = windows(&path, 20.0).unwrap();
            assert_eq!(windows.len(), 4, "{name}");
            assert!((windows[3].seconds.end - 80.0).abs() < 0.1, "{name}");
            for (window, middle) in windows.iter().zip([25, 75, 125, 175]) {
                let time = frames(&path, Some(window), (1, false), 8).unwrap().pictures[0][0];
                assert!(time.abs_diff(middle) <= 4, "{name}: {time} for {middle}");
            }
        }
    }

    #[test]
    fn one_frame_is_enough() {
        let Some((path, _folder)) = made("one.mp4", &clock(1)) else { return };
        let frames = frames(&path, None, (4, false), 8).unwrap();
        assert_eq!((frames.pictures.len(), frames.order), (1, vec![0; 4]));
    }

    #[test]
    fn packets_without_pictures_do_not_count() {
        // As in HMDB51, whose files have a packet more than they have frames.
        let Some(folder) = crate::data::research_data("clips/hmdb51/golf") else { return };
        let path = folder.read_dir().unwrap().next().unwrap().unwrap().path();
        if ffmpeg::require().is_ok() {
            assert_eq!(Timeline::of_packets(&path).unwrap().frames, 90);
            assert_eq!(frames(&path, None, (128, false), 8).unwrap().pictures.len(), 89);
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
        let corners = &frames(&path, None, (1, false), 2).unwrap().pictures[0];
        assert_eq!([0, 3, 6, 9].map(|corner| corners[corner] > 128), [true, true, false, false]);
    }

    #[test]
    fn a_playlist_opens_no_other_file_and_no_address() {
        let Some((real, folder)) = made("real.ts", &clock(30)) else { return };
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        let address = format!("http://{}/real.ts", server.local_addr().unwrap());
        let hls = |entry: &str| {
            format!("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{entry}\n#EXT-X-ENDLIST\n")
        };
        for content in
            ["ffconcat version 1.0\nfile real.ts\n".into(), hls("real.ts"), hls(&address)]
        {
            for name in ["list.mp4", "list.m3u8"] {
                let path = folder.path().join(name);
                std::fs::write(&path, &content).unwrap();
                let message = frames(&path, None, (1, false), 8).err().unwrap().to_string();
                // Newer ffmpegs do not take HLS under another ending for a playlist at all.
                assert!(
                    message.contains("a playlist") || message.contains("Invalid data"),
                    "{message}"
                );
            }
        }
        assert!(server.accept().is_err() && frames(&real, None, (1, false), 8).is_ok());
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
                frames(&path, None, (4, false), 8).err()
            };
            // A cut exactly between two packets may pass for the end.
            let message = fault(0).or_else(|| fault(3)).unwrap().to_string();
            assert!(message.contains(expected) && message.contains(name), "{message}");
        }
    }
}
