//! Finds the clips among files and folders.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Clip, ImageFolders, images};
use crate::data::ids::{IMAGE_ENDINGS, VIDEO_ENDINGS, distinct_ids, has_ending};
use crate::events::{Events, examples};
use crate::{Error, Result};

/// What is known of the folders before they are searched.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub(crate) image_folders: ImageFolders,
    /// The first level of folders names classes, so none of them is a clip.
    pub(crate) has_classes: bool,
}

struct Search {
    layout: Layout,
    clips: Vec<Clip>,
    others: Vec<PathBuf>,
    /// The folders being searched, without their links, so that a loop of links ends.
    trail: Vec<PathBuf>,
}

/// Each named file, and every clip below each named folder, in the order of their names.
pub(crate) fn find_clips(
    paths: &[PathBuf],
    layout: Layout,
    events: &mut Events,
) -> Result<Vec<Clip>> {
    let mut search = Search { layout, clips: vec![], others: vec![], trail: vec![] };
    for path in paths {
        let before = search.clips.len();
        if fs::metadata(path).map_err(Error::io(path))?.is_dir() {
            search.folder(path, &[])?;
        } else {
            search.add(path, &[], false);
        }
        if search.clips.len() == before {
            let is_packed = search
                .others
                .iter()
                .any(|path| has_ending(path, &["rar", "zip", "tar", "gz", "tgz", "7z"]));
            let fix =
                if is_packed { "unpack its archives first" } else { "name a folder of clips" };
            return Err(Error::in_file(path, format!("there is no video or image here; {fix}")));
        }
    }
    let Search { mut clips, others, .. } = search;
    let mut seen = BTreeSet::new();
    clips.retain(|clip| seen.insert(absolute(&clip.path)));
    let named: Vec<_> = clips.iter().map(|clip| (absolute(&clip.path), clip.is_folder)).collect();
    clips.iter_mut().zip(distinct_ids(&named)).for_each(|(clip, id)| clip.id = id);

    if !others.is_empty() {
        let names: Vec<_> =
            others.iter().filter_map(|path| Some(path.file_name()?.to_string_lossy())).collect();
        events.note(format!(
            "{} files are neither videos nor images, and are not used ({})",
            names.len(),
            examples(&names)
        ));
    }
    let of_frames: Vec<&String> =
        clips.iter().filter(|clip| clip.is_folder).map(|clip| &clip.id).collect();
    if layout.image_folders == ImageFolders::Auto && !of_frames.is_empty() {
        events.note(format!(
            "{} folders of numbered images are read as a clip each ({}); if they are separate \
             pictures, set clips.image_folders=stills",
            of_frames.len(),
            examples(&of_frames)
        ));
    }
    Ok(clips)
}

/// A link keeps its own name, which its id comes from.
fn absolute(path: &Path) -> PathBuf {
    let whole =
        if path.file_name().is_some() { std::path::absolute(path) } else { path.canonicalize() };
    whole.unwrap_or(path.into())
}

/// A folder's entries in order, less hidden ones and what archivers leave.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let is_shown = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        !name.as_encoded_bytes().starts_with(b".") && name != "__MACOSX" && name != "Thumbs.db"
    };
    let mut paths: Vec<PathBuf> = listed
        .map_err(Error::io(folder))?
        .into_iter()
        .filter(is_shown)
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    Ok(paths)
}

impl Search {
    fn add(&mut self, path: &Path, folders: &[String], is_folder: bool) {
        self.clips.push(Clip {
            path: path.into(),
            folders: folders.into(),
            is_folder,
            ..Clip::default()
        });
    }

    /// `names` lead from the named folder to this one.
    fn folder(&mut self, folder: &Path, names: &[String]) -> Result<()> {
        let real = folder.canonicalize().map_err(Error::io(folder))?;
        if self.trail.contains(&real) {
            return Ok(());
        }
        let (below, files): (Vec<_>, Vec<_>) =
            entries(folder)?.into_iter().partition(|path| path.is_dir());
        let has_video = files.iter().any(|path| has_ending(path, VIDEO_ENDINGS));
        if below.is_empty() && !has_video && self.holds_frames(&files, names) {
            self.add(folder, &names[..names.len().saturating_sub(1)], true);
            return Ok(());
        }
        let stems: BTreeSet<_> = files
            .iter()
            .filter(|path| has_ending(path, VIDEO_ENDINGS))
            .map(|path| path.file_stem())
            .collect();
        for path in &files {
            // An image with a video's name is its thumbnail.
            let is_still = has_ending(path, IMAGE_ENDINGS) && !stems.contains(&path.file_stem());
            if is_still || has_ending(path, VIDEO_ENDINGS) {
                self.add(path, names, false);
            } else {
                self.others.push(path.clone());
            }
        }
        self.trail.push(real);
        for path in below {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            self.folder(&path, &[names, &[name]].concat())?;
        }
        self.trail.pop();
        Ok(())
    }

    fn holds_frames(&self, files: &[PathBuf], names: &[String]) -> bool {
        let images = images::in_order(files.into());
        let depth = names.len()
            - usize::from(
                names.first().is_some_and(|name| crate::data::Split::of_folder(name).is_some()),
            );
        match self.layout.image_folders {
            ImageFolders::Stills => false,
            ImageFolders::Frames => !images.is_empty(),
            ImageFolders::Auto => {
                (depth > 1 || !self.layout.has_classes) && images::look_like_frames(&images)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(names: &[&str], image_folders: ImageFolders, has_classes: bool) -> Vec<String> {
        let root = tempfile::tempdir().unwrap();
        for name in names {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let side = if name.contains("mixed/2") { 2 } else { 1 };
            image::RgbImage::new(side, side)
                .save_with_format(path, image::ImageFormat::Png)
                .unwrap();
        }
        #[cfg(unix)]
        std::os::unix::fs::symlink(root.path(), root.path().join("loop")).unwrap();
        let clips = find_clips(
            &[root.path().into()],
            Layout { image_folders, has_classes },
            &mut Events(&mut |_| {}),
        );
        clips
            .unwrap()
            .iter()
            .map(|clip| format!("{} in {}", clip.id, clip.folders.join("/")))
            .collect()
    }

    #[test]
    fn clips_get_distinct_ids_and_other_files_are_left() {
        let names =
            ["run/007.AVI", "run/a.mp4", "run/a.jpg", "run/._a.mp4", "run/a.txt", "walk/a.mp4"];
        assert_eq!(
            found(&names, ImageFolders::Auto, true),
            ["007 in run", "run/a in run", "walk/a in walk"]
        );
    }

    #[test]
    fn numbered_images_of_one_size_are_frames_unless_their_folder_is_a_class() {
        let frames = ["run/v.1/img_9.png", "run/v.1/img_10.png"];
        assert_eq!(found(&frames, ImageFolders::Auto, true), ["v.1 in run"]);
        assert_eq!(found(&frames, ImageFolders::Stills, true).len(), 2);
        assert_eq!(
            found(&["dog/1.png", "dog/2.png", "dog/3.png", "dog/5.png"], ImageFolders::Auto, false),
            ["dog in "]
        );
        assert_eq!(
            found(&["train/dog/1.png", "train/dog/2.png"], ImageFolders::Auto, true).len(),
            2
        );
        for stills in [["mixed/1.png", "mixed/2.png"], ["pets/cat.png", "pets/dog.png"]] {
            assert_eq!(found(&stills, ImageFolders::Auto, false).len(), 2);
            assert_eq!(found(&stills, ImageFolders::Frames, false).len(), 1);
        }
    }
}
