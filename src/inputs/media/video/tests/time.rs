//! Frames, windows, segments and sound, on videos whose pictures and sound state their own time.

use super::*;
use crate::inputs::media::{Frames, SAMPLE_RATE, Span, groups};

/// H.264 as encoders usually make it: with B-frames, and ten seconds between keyframes.
const H264: &str = "-c:v libx264 -preset veryfast -x264-params b-adapt=0:scenecut=0:keyint=250";

/// 25 frames a second. Twelve stripes give each frame's number in binary.
fn clock(seconds: u32) -> String {
    format!(
        "color=s=96x16:r=25:d={seconds},format=gray,geq=255*mod(floor(N/pow(2\\,floor(X/8)))\\,2),format=yuv420p"
    )
}

fn number(picture: &[u8]) -> usize {
    (0..12).map(|stripe| usize::from(picture[3 * (4 * stripe + 2)] > 128) << stripe).sum()
}

fn stated(frames: Frames) -> Vec<usize> {
    frames.order.iter().map(|&picture| number(&frames.pictures[picture])).collect()
}

fn numbers(clip: &Clip, count: usize) -> Vec<usize> {
    stated(clip.frames(count, 48).unwrap())
}

fn segment(path: &Path, span: Span) -> Clip {
    clip(path).stretches(&[span]).unwrap().remove(0).unwrap()
}

/// Checks the middle frame of each window of ten seconds, read alone and read with the others.
/// Frame `first` is shown at time 0.
#[track_caller]
fn assert_windows(path: &Path, first: usize, count: usize) {
    let windows = windows(path, 10.0).unwrap();
    let expected = Vec::from_iter((0..count).map(|window| first + 250 * window + 125));
    let alone = Vec::from_iter(windows.iter().flat_map(|window| numbers(window, 1)));
    assert_eq!(alone, expected, "{}", path.display());
    let together = sample_group(&Vec::from_iter(&windows), 1, 48).into_iter();
    assert_eq!(Vec::from_iter(together.flat_map(|one| stated(one.unwrap().into()))), expected);
    // Decoding everything is the last resort, and no sound file should need it.
    assert!(windows[0].video().unwrap().recounted.get().is_none(), "{}", path.display());
}

#[test]
#[ignore = "needs ffmpeg"]
fn short_and_long_clips_of_any_name_give_the_middles_of_their_spans() {
    for (name, seconds, expected) in [
        ("-a [b] 100%d!+.mp4", 2, [6, 18, 31, 43]),
        ("it's:a.avi", 4, [12, 37, 62, 87]),
        ("long.mp4", 80, [250, 750, 1250, 1750]),
    ] {
        let (path, _folder) = made(name, &clock(seconds));
        assert_eq!(numbers(&clip(&path), 4), expected, "{name}");
        let thumbnail = clip(&path).first_sample(4, 48).unwrap();
        assert_eq!(number(&thumbnail), expected[0], "{name}");
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn windows_show_their_own_time_in_every_container() {
    let (path, folder) = made("a.mp4", &format!("{} {H264}", clock(40)));
    assert_windows(&path, 0, 4);
    for (name, options) in [
        ("a.ts", "-c copy"),
        ("late.ts", "-c copy -output_ts_offset 5000"),
        ("a.mkv", "-c copy"),
        ("a.flv", "-c copy"),
        ("a.h264", "-c copy"),
        ("a.avi", H264),
        ("b.avi", "-c:v mpeg4 -bf 2 -q:v 2"),
        ("b.ts", "-c:v mpeg2video -bf 2 -q:v 2"),
        ("open.h264", &format!("{H264}:open-gop=1:keyint=126")),
        ("open.m2v", "-bf 2 -q:v 2"),
        // Padded to a usual size: pictures that share a packet have no times of their own.
        ("a.mpg", "-bf 2 -b:v 1M -minrate 1M -maxrate 1M -bufsize 1M"),
        ("open.mp4", &format!("{H264}:open-gop=1:keyint=126")),
    ] {
        assert_windows(&convert(folder.path(), &format!("-i a.mp4 {options}"), name), 0, 4);
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn raw_hevc_with_open_groups_of_pictures_shows_its_own_time() {
    let hevc = "-c:v libx265 -preset ultrafast -x265-params keyint=63:log-level=none";
    let (path, _folder) = made("a.hevc", &format!("{} {hevc}", clock(40)));
    assert_windows(&path, 0, 4);
}

#[test]
#[ignore = "needs ffmpeg"]
fn frames_that_an_edit_list_hides_do_not_count() {
    let (_, folder) = made("g.mp4", &format!("{} {H264}", clock(49)));
    let cut = convert(folder.path(), "-ss 9 -i g.mp4 -c copy", "cut.mp4");
    assert_windows(&cut, 225, 4);
    assert_eq!(numbers(&clip(&cut), 4), [350, 600, 850, 1100]);
    assert_eq!(numbers(&segment(&cut, Span::Frames(0..2)), 2), [225, 226]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn transport_streams_joined_end_to_end_run_on() {
    let (path, folder) = made("a.ts", &format!("{} {H264}", clock(20)));
    let (joined, mut bytes) = (folder.path().join("joined.ts"), fs::read(path).unwrap().repeat(2));
    fs::write(&joined, &bytes).unwrap();
    let windows = windows(&joined, 10.0).unwrap();
    let found = Vec::from_iter(windows.iter().flat_map(|window| numbers(window, 1)));
    let is_near = |(found, expected): (&usize, usize)| found.abs_diff(expected) <= 2;
    assert!(found.len() == 4 && found.iter().zip([125, 375, 125, 375]).all(is_near), "{found:?}");
    // With early pictures turned into filler, a pass that counted from the start would go wrong.
    let slices = (0..bytes.len() / 4 - 4).filter(|&at| bytes[at..at + 4] == *b"\0\0\x01\x41");
    Vec::from_iter(slices).into_iter().for_each(|at| bytes[at + 3] = 0x0c);
    fs::write(&joined, bytes).unwrap();
    assert_eq!(numbers(&windows[3], 1), found[3..]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_raw_stream_is_not_decoded_from_its_start_for_each_window() {
    let (path, _folder) = made("a.h264", &format!("{} {H264}", clock(60)));
    let windows = windows(&path, 10.0).unwrap();
    // With the early pictures wiped, a pass that counted from the start would go wrong.
    let (video, mut bytes) = (windows[0].video().unwrap(), fs::read(&path).unwrap());
    bytes[video.keyframes[1].offset as usize..video.keyframes[5].offset as usize].fill(0);
    fs::write(&path, bytes).unwrap();
    assert_eq!(numbers(&windows[5], 2), [1312, 1437]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn frames_of_a_variable_rate_are_spread_over_time() {
    // Every frame for two seconds, and then one a second.
    let (source, timing) = (clock(18).replace("d=18", "d=18.04"), ffmpeg::timing_option());
    let uneven = format!("{source},select=lt(n\\,50)+not(mod(n\\,25)) {timing} passthrough");
    for name in ["a.mp4", "a.mkv"] {
        let (path, _folder) = made(name, &format!("{uneven} -bf 0"));
        assert_eq!(numbers(&clip(&path), 4)[..2], [50, 150], "{name}");
        assert!(numbers(&clip(&path), 4)[3] >= 375, "{name}");
        assert_eq!(numbers(&segment(&path, Span::Seconds(7.2..7.8)), 2), [175, 175], "{name}");
        let around = segment(&path, Span::Seconds(0.0..2.0)).frames_with_neighbours(1, 48);
        let [before, key, after] = stated(around.unwrap())[..] else { panic!() };
        assert!(key == 25 && (22..25).contains(&before) && (26..=28).contains(&after));
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn any_number_of_frames_can_be_taken() {
    let (path, _folder) = made("a.mp4", &clock(40));
    for count in [101, 256] {
        let expected = Vec::from_iter((0..count).map(|span| (2 * span + 1) * 1000 / (2 * count)));
        assert_eq!(numbers(&clip(&path), count), expected);
    }
    let around = stated(clip(&path).frames_with_neighbours(34, 48).unwrap());
    assert_eq!((around.len(), &around[99..]), (102, &[982, 985, 988][..]));
}

#[test]
#[ignore = "needs ffmpeg"]
fn segments_are_clamped_named_and_read_together() {
    let (path, _folder) = made("a.mp4", &format!("{} {H264}", clock(40)));
    let spans = [
        Span::Seconds(1.0..3.0),
        Span::Frames(50..54),
        Span::Seconds(38.0..40.5),
        Span::Seconds(41.0..42.0),
        Span::Frames(1000..1001),
    ];
    let mut segments = clip(&path).stretches(&spans).unwrap();
    for outside in segments.split_off(3) {
        assert!(outside.unwrap_err().to_string().contains("there is no"));
    }
    let clips = Vec::from_iter(segments.iter().flatten());
    let ids = Vec::from_iter(clips.iter().map(|clip| &*clip.id));
    assert_eq!(ids, ["v@1-3", "v@2-2.16", "v@38-40.5"]);
    assert!((clips[2].seconds().unwrap().end - 40.0).abs() < 1e-6);
    assert_ne!(clips[0].fingerprint().unwrap(), clips[1].fingerprint().unwrap());
    let [group] = groups(&clips, 2)[..] else { panic!() };
    let found = sample_group(group, 2, 48).into_iter().map(|one| stated(one.unwrap().into()));
    assert_eq!(Vec::from_iter(found), [[37, 62], [51, 53], [962, 987]]);
}

/// The tenths of a second that the sound states at each of `count` frames. Its level rises with time.
fn heard(clip: &Clip, count: usize) -> Vec<f32> {
    let samples = SAMPLE_RATE / 10;
    let sound = clip.sound(count, samples).unwrap().unwrap();
    sound.chunks(samples).map(|piece| (400.0 * piece[samples / 2]).round()).collect()
}

#[test]
#[ignore = "needs ffmpeg"]
fn sound_and_pictures_keep_their_times_when_either_track_starts_late() {
    let ramp = "aevalsrc=t/40:d=20:s=48000";
    let both = format!("{} -f lavfi -i {ramp} {H264} -c:a pcm_s16le", clock(20));
    let (_, folder) = made("a.mkv", &both);
    let is_near = |found: Vec<f32>, expected: &[f32]| {
        let mut pairs = found.iter().zip(expected);
        assert!(pairs.all(|(one, other)| (one - other).abs() <= 1.0), "{found:?}");
    };
    for (ending, codec) in [("mkv", "copy"), ("mov", "copy"), ("ts", "mp2")] {
        let late = |video: u8, sound: u8| {
            let inputs = format!("-itsoffset {video} -i a.mkv -itsoffset {sound} -i a.mkv");
            let options = format!("{inputs} -map 0:v -map 1:a -c:v copy -c:a {codec}");
            convert(folder.path(), &options, &format!("late{video}{sound}.{ending}"))
        };
        let late_sound = late(0, 4);
        is_near(heard(&clip(&late_sound), 4), &[0.0, 35.0, 85.0, 135.0]);
        is_near(heard(&segment(&late_sound, Span::Seconds(12.0..16.0)), 2), &[90.0, 110.0]);
        let late_pictures = late(4, 0);
        let part = segment(&late_pictures, Span::Seconds(12.0..16.0));
        is_near(heard(&part, 2), &[130.0, 150.0]);
        is_near(numbers(&part, 2).iter().map(|&frame| frame as f32).collect(), &[225.0, 275.0]);
        is_near(heard(&clip(&late_pictures), 4)[..3].into(), &[65.0, 115.0, 165.0]);
    }
    let silent = convert(folder.path(), "-i a.mkv -an -c copy", "silent.mkv");
    assert!(clip(&silent).sound(2, 100).unwrap().is_none());
}

fn windows(path: &std::path::Path, seconds: f64) -> base::Result<Vec<Clip>> {
    Clip { path: path.into(), ..Clip::default() }
        .segments(crate::inputs::media::Cutting::Every(seconds))
}
