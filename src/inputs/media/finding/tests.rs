use super::*;

fn found(names: &[&str], image_folders: ImageFolders, has_classes: bool) -> Vec<String> {
    let root = tempfile::tempdir().unwrap();
    for name in names {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let side = if name.contains("mixed/2") { 2 } else { 1 };
        image::RgbImage::new(side, side).save_with_format(path, image::ImageFormat::Png).unwrap();
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink(root.path(), root.path().join("loop")).unwrap();
    let layout = Layout { image_folders, has_classes };
    let clips = find_clips(&[root.path().into()], layout, &mut Events(&mut |_| {}));
    clips.unwrap().iter().map(|clip| format!("{} in {}", clip.id, clip.folders.join("/"))).collect()
}

#[test]
fn clips_get_distinct_ids_and_other_files_are_left() {
    let names = ["run/007.AVI", "run/a.mp4", "run/a.jpg", "run/._a.mp4", "run/a.txt", "walk/a.mp4"];
    let expected = ["007 in run", "run/a in run", "walk/a in walk"];
    assert_eq!(found(&names, ImageFolders::Auto, true), expected);
}

#[test]
fn numbered_images_of_one_size_are_frames_unless_their_folder_is_a_class() {
    let frames = ["run/v.1/img_9.png", "run/v.1/img_10.png"];
    assert_eq!(found(&frames, ImageFolders::Auto, true), ["v.1 in run"]);
    assert_eq!(found(&frames, ImageFolders::Stills, true).len(), 2);
    let with_a_gap = ["dog/1.png", "dog/2.png", "dog/3.png", "dog/5.png"];
    assert_eq!(found(&with_a_gap, ImageFolders::Auto, false), ["dog in "]);
    assert_eq!(found(&["train/dog/1.png", "train/dog/2.png"], ImageFolders::Auto, true).len(), 2);
    for stills in [["mixed/1.png", "mixed/2.png"], ["pets/cat.png", "pets/dog.png"]] {
        assert_eq!(found(&stills, ImageFolders::Auto, false).len(), 2);
        assert_eq!(found(&stills, ImageFolders::Frames, false).len(), 1);
    }
}
