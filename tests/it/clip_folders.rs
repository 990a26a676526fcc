//! Folders of pictures and clips, as cameras, data sets and storage systems leave them.

use std::collections::BTreeSet;
use std::process::Command;

use image::RgbImage;
use rand::{Rng, SeedableRng};

use crate::support::{Workspace, json};

pub const PIXELS: &str = "--backbone capsprout/pixels";

/// Patches of random colours, moved `shift` pixels to the left.
pub fn paint(workspace: &Workspace, name: &str, scene: u64, shift: u32) {
    let colours: [[[u8; 3]; 8]; 4] = base::random::Generator::seed_from_u64(scene).random();
    let pixel = |x: u32, y: u32| colours[y as usize / 16][(x + shift) as usize / 16].into();
    workspace.write(name, "");
    RgbImage::from_fn(64, 64, pixel).save(workspace.path(name)).unwrap();
}

/// The ids of the clips that `extract` finds in a folder, and what it said.
fn extracted(workspace: &Workspace, folder: &str, status: i32) -> (Vec<String>, String) {
    let command = format!("extract {folder} --out {folder}.store {PIXELS}");
    let said = workspace.expect(&command, status).err;
    let ids = workspace.read(&format!("{folder}.store/ids.txt"));
    (ids.lines().map(String::from).collect(), said)
}

/// Each class that `check` finds, with its number of clips.
fn classes(workspace: &Workspace, folder: &str) -> BTreeSet<String> {
    workspace.write("corpus.txt", "A dog is chasing a cat.\nA cat is watching a dog.\n".repeat(9));
    let command = format!("check --videos {folder} --corpus corpus.txt --json");
    let report = json(&workspace.run(&command).out);
    let labels = report["sets"][0]["labels"].as_array().unwrap().iter();
    labels.map(|row| format!("{} {}", row["clips"], row["label"].as_str().unwrap())).collect()
}

fn two_of_each() -> BTreeSet<String> {
    ["2 cat", "2 dog"].map(String::from).into()
}

#[test]
fn numbered_photos_are_a_clip_each_and_numbered_frames_are_one() {
    let workspace = Workspace::new();
    for number in 1..=6 {
        paint(&workspace, &format!("camera/IMG_000{number}.png"), number.into(), 0);
        paint(&workspace, &format!("beach/beach{number}.png"), number.into(), 0);
        paint(&workspace, &format!("pan/{number}.png"), 0, number);
    }
    assert_eq!(extracted(&workspace, "camera", 0).0.len(), 6);
    assert_eq!(extracted(&workspace, "beach", 0).0.len(), 6);
    assert_eq!(extracted(&workspace, "pan", 0).0, ["pan"]);
}

#[test]
fn folders_of_splits_and_wrappers_are_no_classes() {
    let workspace = Workspace::with_backbone();
    for (root, parts) in [
        ("nested", &["data/train", "data/val"][..]),
        ("named", &["train", "eval"]),
        ("wrapped", &["images"]),
    ] {
        for (part, scene) in parts.iter().zip([0, 10]) {
            for (name, own) in ["dog/a", "dog/b", "cat/c", "cat/d"].into_iter().zip(0..) {
                paint(&workspace, &format!("{root}/{part}/{name}.png"), scene + own, 0);
            }
        }
        assert_eq!(classes(&workspace, root), two_of_each(), "{root}");
    }
}

#[test]
fn optical_flow_and_what_storage_systems_add_are_no_clips() {
    let workspace = Workspace::with_backbone();
    for (clip, scene) in ["dog/a", "dog/b", "cat/c", "cat/d"].into_iter().zip(0..) {
        for number in 1..=3 {
            paint(&workspace, &format!("raw/{clip}/img_0000{number}.jpg"), scene, number);
            for axis in ["x", "y"] {
                workspace.draw(&format!("raw/{clip}/flow_{axis}_0000{number}.jpg"), [128; 3]);
            }
        }
        paint(&workspace, &format!("nas/{clip}.png"), scene, 0);
    }
    for added in ["dog/@eaDir/a.png", "#recycle/dog", "__MACOSX/cat", "cat/.thumbnails"] {
        paint(&workspace, &format!("nas/{added}/small.jpg"), 9, 0);
    }
    assert_eq!(classes(&workspace, "raw"), two_of_each());
    assert_eq!(classes(&workspace, "nas"), two_of_each());
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_photo_beside_its_video_is_called_a_thumbnail() {
    let workspace = Workspace::new();
    workspace.film("phone/IMG_1.mp4", [200, 0, 0]);
    workspace.draw("phone/IMG_1.png", [200, 0, 0]);
    let (ids, said) = extracted(&workspace, "phone", 0);
    assert_eq!(ids, ["IMG_1"]);
    assert!(said.contains("taken for its thumbnail") && !said.contains("neither"), "{said}");
}

#[test]
fn an_image_is_read_whatever_its_ending_or_its_true_fault_is_named() {
    let workspace = Workspace::new();
    paint(&workspace, "photo.jpg", 0, 0);
    let jpeg = std::fs::read(workspace.path("photo.jpg")).unwrap();
    workspace.write("all/web.jfif", &jpeg);
    workspace.write("all/renamed.HEIC", &jpeg);
    workspace.write("all/half.jpg", &jpeg[..jpeg.len() * 3 / 4]);
    workspace.write("all/other.heic", b"\0\0\0\x10ftypheic\0\0\0\0\0\0\0\x08mdat");
    let (ids, said) = extracted(&workspace, "all", 1);
    assert_eq!(ids, ["renamed", "web"]);
    assert!(said.contains("half.jpg: the image is cut short"), "{said}");
    assert!(said.contains("other.heic: HEIC images are read by ffmpeg"), "{said}");
}

#[test]
#[ignore = "needs an ffmpeg that writes AVIF"]
fn ffmpeg_reads_the_images_that_we_cannot() {
    let workspace = Workspace::new();
    paint(&workspace, "all/a.png", 0, 0);
    let mut ffmpeg = Command::new("ffmpeg");
    let made = workspace.confine(&mut ffmpeg).args(["-i", "all/a.png", "all/b.avif"]).output();
    assert!(made.unwrap().status.success());
    let out = workspace.run(&format!("extract all --out store {PIXELS}")).out;
    assert!(out.contains("2 clips added"), "{out}");
}
