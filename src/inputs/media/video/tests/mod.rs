//! Videos of every kind, made by ffmpeg.

mod time;

use std::process::Command;

use tempfile::TempDir;

use super::*;
use crate::inputs::media::{Clip, Sample, Sampling, ffmpeg};

/// A file that ffmpeg makes from a generated source, in a folder that lasts as long as the pair.
fn made(name: &str, options: &str) -> (PathBuf, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (convert(folder.path(), &format!("-f lavfi -i {options}"), name), folder)
}

/// Runs ffmpeg in a `folder`, to make the file `name` there.
fn convert(folder: &Path, options: &str, name: &str) -> PathBuf {
    let (mut command, path) = (Command::new("ffmpeg"), folder.join(name));
    command.current_dir(folder).args(["-loglevel", "error"]).args(options.split_whitespace());
    assert!(command.arg(&path).status().unwrap().success(), "{options}");
    path
}

fn clip(path: &Path) -> Clip {
    Clip { id: "v".into(), path: path.into(), ..Clip::default() }
}

#[test]
#[ignore = "needs ffmpeg"]
fn one_frame_is_enough() {
    let (path, _folder) = made("one.mp4", "testsrc=s=32x32 -frames:v 1");
    let frames = clip(&path).frames(4, 8).unwrap();
    assert_eq!((frames.pictures.len(), frames.order), (1, vec![0; 4]));
}

#[test]
#[ignore = "needs CAPSPROUT_DATA"]
fn packets_without_pictures_do_not_count() {
    // As in HMDB51, whose files have a packet more than they have frames.
    let folder = base::testing::research_data("clips/hmdb51/golf");
    let path = folder.read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(Video::probe(&path).unwrap().timeline.frames, 90);
    assert_eq!(clip(&path).frames(128, 8).unwrap().pictures.len(), 89);
}

#[test]
#[ignore = "needs ffmpeg"]
fn phone_footage_is_turned_upright() {
    let left_is_red = "color=s=64x32,geq=r=255*lt(X\\,32):g=0:b=0 -frames:v 3 -pix_fmt yuv420p";
    let (path, _folder) = made("phone.mp4", left_is_red);
    // The track header's matrix, set to a quarter turn clockwise.
    let mut bytes = std::fs::read(&path).unwrap();
    let matrix = bytes.windows(4).position(|name| name == b"tkhd").unwrap() + 44;
    let turn = [0, 1 << 16, 0, -1 << 16, 0].map(i32::to_be_bytes).concat();
    bytes[matrix..matrix + turn.len()].copy_from_slice(&turn);
    std::fs::write(&path, bytes).unwrap();
    let corners = &clip(&path).frames(1, 2).unwrap().pictures[0];
    assert_eq!([0, 3, 6, 9].map(|corner| corners[corner] > 128), [true, true, false, false]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_playlist_opens_no_other_file_and_no_address() {
    let (real, folder) = made("real.ts", "testsrc=s=32x32:d=1");
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let address = format!("http://{}/real.ts", server.local_addr().unwrap());
    let hls = |entry: &str| {
        format!("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{entry}\n#EXT-X-ENDLIST\n")
    };
    for content in ["ffconcat version 1.0\nfile real.ts\n".into(), hls("real.ts"), hls(&address)] {
        for name in ["list.mp4", "list.m3u8"] {
            let path = folder.path().join(name);
            std::fs::write(&path, &content).unwrap();
            let message = clip(&path).frames(1, 8).err().unwrap().to_string();
            // Newer ffmpegs do not take HLS under another ending for a playlist at all.
            let is_refused = message.contains("a playlist") || message.contains("Invalid data");
            assert!(is_refused, "{message}");
        }
    }
    assert!(server.accept().is_err() && clip(&real).frames(1, 8).is_ok());
}

#[test]
#[ignore = "needs ffmpeg"]
fn broken_clips_are_named_with_their_cause() {
    let moving = "testsrc=s=64x64:d=4 -pix_fmt yuv420p";
    for (name, options, expected) in [
        ("a.mp4", format!("{moving} -movflags faststart"), "cut short"),
        ("a.mkv", moving.into(), "cut short"),
        ("a.avi", format!("{moving} -q:v 1"), "cut short"),
        ("a.mp4", moving.into(), "ffmpeg cannot read it (Invalid data"),
        ("a.wav", "sine=d=1".into(), "no video in it"),
    ] {
        let (path, _folder) = made(name, &options);
        let bytes = std::fs::read(&path).unwrap();
        let error = |more: usize| {
            std::fs::write(&path, &bytes[..bytes.len() * 2 / 3 + more]).unwrap();
            clip(&path).frames(4, 8).err()
        };
        // A cut exactly between two packets may pass for the end.
        let message = error(0).or_else(|| error(3)).unwrap().to_string();
        assert!(message.contains(expected) && message.contains(name), "{message}");
    }
}

/// The mean distance between the values of two pictures.
fn distance(first: &[u8], second: &[u8]) -> f32 {
    let distances = first.iter().zip(second).map(|(one, other)| f32::from(one.abs_diff(*other)));
    distances.sum::<f32>() / first.len() as f32
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_blank_lead_is_passed_over_and_a_blank_clip_is_noticed() {
    let black_then_bars = "smptebars=s=64x48:d=3,drawbox=c=black:t=fill:enable=lt(t\\,0.8)";
    let (path, folder) = made("lead.mp4", black_then_bars);
    let bars = clip(&convert(folder.path(), "-f lavfi -i smptebars=s=64x48:d=1", "bars.mp4"));
    let expected = bars.frames(1, 32).unwrap().pictures.remove(0);
    let found = clip(&path).frames(4, 32).unwrap().pictures;
    assert!(found.len() == 4 && found.iter().all(|one| distance(one, &expected) < 4.0));
    let thumbnails = [&clip(&path), &bars].map(|clip| clip.first_sample(4, 32).unwrap());
    assert_eq!(thumbnails[0].dimensions(), (32, 24));
    assert!(distance(&thumbnails[0], &thumbnails[1]) < 4.0);

    let noisy = "-f lavfi -i color=blue:s=320x240:d=0.4,noise=alls=10:allf=t";
    let blue = clip(&convert(folder.path(), noisy, "blue.mp4"));
    let is_blank = |clip: &Clip| sample_group(&[clip], 4, 224).remove(0).unwrap().is_blank;
    assert!(is_blank(&blue) && !is_blank(&clip(&path)));
}

#[test]
#[ignore = "needs ffmpeg"]
fn hdr_looks_as_the_same_scene_does_in_sdr() {
    // A grey of 40 nits, which is (40 / 203)^(1 / 2.4) of SDR's range, as each curve codes it.
    for (transfer, signal) in [("smpte2084", 0.4193), ("arib-std-b67", 0.4530)] {
        let grey = format!(
            "color=s=32x32:d=0.2,format=yuv420p10le,geq=lum=64+876*{signal}:cb=512:cr=512,\
             setparams=color_trc={transfer}:color_primaries=bt2020:colorspace=bt2020nc -c:v ffv1 -color_trc {transfer}"
        );
        let (path, _folder) = made("hdr.mkv", &grey);
        let found = clip(&path).frames(1, 16).unwrap().pictures.remove(0);
        assert!(distance(&found, &[130; 768]) < 2.5, "{transfer}: {}", found[0]);
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_transparent_video_is_laid_over_a_ground() {
    let drawing = "color=s=32x32:d=0.2,format=rgba,geq=r=0:g=0:b=0:a=255*lt(X\\,16) -c:v qtrle";
    let (path, _folder) = made("clear.mov", drawing);
    let picture = clip(&path).first_sample(1, 32).unwrap();
    assert_eq!((picture[(2, 2)].0, picture[(30, 2)].0), ([0; 3], [255; 3]));
}

#[test]
#[ignore = "needs ffmpeg"]
fn the_size_may_change_in_the_middle() {
    let (first, folder) = made("a.ts", "testsrc=s=64x48:d=1");
    let second = convert(folder.path(), "-f lavfi -i testsrc=s=32x64:d=1", "b.ts");
    fs::write(&first, [&first, &second].map(|path| fs::read(path).unwrap()).concat()).unwrap();
    assert_eq!(clip(&first).frames(4, 16).unwrap().pictures.len(), 4);
    assert_eq!(clip(&first).first_sample(4, 32).unwrap().dimensions(), (32, 24));
}

fn sample_group(group: &[&Clip], count: usize, side: usize) -> Vec<Result<Sample>> {
    let samples = crate::inputs::media::sample_group(group, &[Sampling::squares(count, side)]);
    samples.into_iter().map(|own| Ok(own?.remove(0))).collect()
}
