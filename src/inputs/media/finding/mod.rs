//! Finds the clips among files and folders.

mod frames_or_stills;
mod likeness;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use base::{Error, Result, examples};

use super::{Clip, ImageFolders, frame_folders};
use crate::inputs::ids::{IMAGE_ENDINGS, VIDEO_ENDINGS, distinct_ids, has_ending};
use crate::job::Events;

/// What is known of the folders before they are searched.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub(crate) image_folders: ImageFolders,
    /// One level of folders names classes, so none of those is a clip.
    pub(crate) has_classes: bool,
}

/// What storage systems and archivers add to a folder, besides names that start with a dot.
#[rustfmt::skip]
const ADDED_NAMES: [&str; 18] = [
    "@eaDir", "@tmp", "#recycle", "#snapshot", "~snapshot", "@Recycle", "@Recently-Snapshot",
    "@Transcode", "$RECYCLE.BIN", "RECYCLER", "System Volume Information", "lost+found",
    "Network Trash Folder", "Temporary Items", "__MACOSX", "PaxHeader", "Thumbs.db", "desktop.ini",
];

const ARCHIVE_ENDINGS: &[&str] = &["rar", "zip", "tar", "gz", "tgz", "7z"];

#[derive(Default)]
struct Search {
    /// A folder that may be one clip is listed as one, until all have been seen.
    clips: Vec<Clip>,
    /// Files that are not used: images with a video's name, optical flow, and all the rest.
    thumbnails: Vec<PathBuf>,
    flow: Vec<PathBuf>,
    others: Vec<PathBuf>,
    /// The canonical paths of the folders being searched, so that a loop of links ends.
    trail: Vec<PathBuf>,
}

/// Each named file, and every clip below each named folder, in the order of their names.
pub(crate) fn find_clips(
    paths: &[PathBuf],
    layout: Layout,
    events: &mut Events,
) -> Result<Vec<Clip>> {
    let mut search = Search::default();
    for path in paths {
        let before = search.clips.len();
        if fs::metadata(path).map_err(Error::io(path))?.is_dir() {
            search.folder(path, &[], layout.image_folders)?;
        } else {
            search.add(path, &[], false);
        }
        if search.clips.len() == before {
            let is_packed = search.others.iter().any(|path| has_ending(path, ARCHIVE_ENDINGS));
            let fix =
                if is_packed { "unpack its archives first" } else { "name a folder of clips" };
            return Err(Error::in_file(path, format!("there is no video or image here; {fix}")));
        }
    }
    let Search { mut clips, mut thumbnails, flow, others, .. } = search;
    if layout.image_folders == ImageFolders::Auto {
        clips = frames_or_stills::decide(clips, layout.has_classes, events)?;
    }
    // A folder of frames is the clip, and not one of the folders around it.
    clips.iter_mut().filter(|clip| clip.is_folder).for_each(|clip| drop(clip.folders.pop()));
    let given = BTreeSet::from_iter(paths);
    clips.iter_mut().for_each(|clip| clip.is_found = !given.contains(&clip.path));
    let mut seen = BTreeSet::new();
    clips.retain(|clip| seen.insert(absolute(&clip.path)));
    let named: Vec<_> = clips.iter().map(|clip| (absolute(&clip.path), clip.is_folder)).collect();
    clips.iter_mut().zip(distinct_ids(&named)).for_each(|(clip, id)| clip.id = id);

    thumbnails.retain(|path| !seen.contains(&absolute(path)));
    let mut note = |paths: Vec<PathBuf>, what: &str, fix: &str| {
        let names = paths.iter().filter_map(|path| path.file_name());
        let names = Vec::from_iter(names.map(|name| name.to_string_lossy()));
        if !names.is_empty() {
            events.note(format!("{} {what} ({}){fix}", names.len(), examples(&names)));
        }
    };
    note(others, "files are neither videos nor images, and are not used", "");
    note(flow, "folders hold pictures of optical flow, which are not used", "");
    let what = "images have the name of a video beside them, and are taken for its thumbnail";
    note(thumbnails, what, "; to use one, rename it or name its file");
    Ok(clips)
}

/// Links are not resolved, since a clip's id comes from the link's own name.
fn absolute(path: &Path) -> PathBuf {
    let whole =
        if path.file_name().is_some() { std::path::absolute(path) } else { path.canonicalize() };
    whole.unwrap_or(path.into())
}

/// A folder's entries in order, less hidden ones and what storage systems and archivers add.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let is_shown = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        let has_prefix = |prefix: &str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
        let is_added = ADDED_NAMES.iter().any(|added| name.eq_ignore_ascii_case(added));
        !(is_added || has_prefix(".") || has_prefix("PaxHeaders"))
    };
    let shown = listed.map_err(Error::io(folder))?.into_iter().filter(is_shown);
    let mut paths = Vec::from_iter(shown.map(|entry| entry.path()));
    paths.sort();
    Ok(paths)
}

impl Search {
    fn add(&mut self, path: &Path, folders: &[String], is_folder: bool) {
        let (path, folders) = (path.into(), folders.into());
        self.clips.push(Clip { path, folders, is_folder, ..Clip::default() });
    }

    /// `names` lead from the named folder to this one.
    fn folder(&mut self, folder: &Path, names: &[String], setting: ImageFolders) -> Result<()> {
        let real = folder.canonicalize().map_err(Error::io(folder))?;
        if self.trail.contains(&real) {
            return Ok(());
        }
        let (below, mut files): (Vec<_>, Vec<_>) =
            entries(folder)?.into_iter().partition(|path| path.is_dir());
        if setting != ImageFolders::Stills && frame_folders::remove_flow(&mut files) {
            self.flow.push(folder.into());
        }
        // `a.jpg` and `a.mp4.jpg` are both thumbnails of `a.mp4`.
        let videos = files.iter().filter(|path| has_ending(path, VIDEO_ENDINGS));
        let stems: BTreeSet<_> =
            videos.flat_map(|path| [path.file_stem(), path.file_name()]).collect();
        if below.is_empty() && stems.is_empty() && may_be_frames(&files, setting) {
            self.add(folder, names, true);
            return Ok(());
        }
        for path in &files {
            let is_image = has_ending(path, IMAGE_ENDINGS);
            if is_image && stems.contains(&path.file_stem()) {
                self.thumbnails.push(path.clone());
            } else if is_image || has_ending(path, VIDEO_ENDINGS) {
                self.add(path, names, false);
            } else {
                self.others.push(path.clone());
            }
        }
        self.trail.push(real);
        for path in below {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            self.folder(&path, &[names, &[name]].concat(), setting)?;
        }
        self.trail.pop();
        Ok(())
    }
}

fn may_be_frames(files: &[PathBuf], setting: ImageFolders) -> bool {
    let images = frame_folders::frames_among(files.into());
    match setting {
        ImageFolders::Stills => false,
        ImageFolders::Frames => !images.is_empty(),
        ImageFolders::Auto => frame_folders::are_numbered(&images),
    }
}
