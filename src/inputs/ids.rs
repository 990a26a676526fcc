//! Clips' ids: how files get theirs, and how other files may spell them.

mod index;
mod locating;
mod segments;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

pub(crate) use index::IdIndex;
pub(crate) use locating::{ClipName, Location};
pub(crate) use segments::{Timing, split_stretch_id};

#[rustfmt::skip]
pub(crate) const VIDEO_ENDINGS: &[&str] = &[
    "mp4", "avi", "mkv", "mov", "webm", "mpg", "mpeg", "m4v", "flv", "wmv", "3gp", "ts", "mts",
    "m2ts", "ogv", "mxf", "vob", "asf", "dv", "y4m", "gif", "3g2", "m2v", "h264",
    "h265", "hevc", "f4v", "divx", "rm", "rmvb", "m2t",
];
#[rustfmt::skip]
pub(crate) const IMAGE_ENDINGS: &[&str] = &[
    "jpg", "jpeg", "jfif", "jpe", "png", "webp", "bmp", "tif", "tiff", "heic", "heif", "hif", "avif",
    "jxl",
];

pub(crate) fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension()
        .is_some_and(|own| endings.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
}

/// `clip.avi` is `clip`, and `clip.1` stays.
pub(crate) fn without_media_ending(id: &str) -> &str {
    let is_media = has_ending(id.as_ref(), VIDEO_ENDINGS) || has_ending(id.as_ref(), IMAGE_ENDINGS);
    id.rsplit_once('.').filter(|_| is_media).map_or(id, |(stem, _)| stem)
}

pub(super) fn is_media_file(name: &str) -> bool {
    without_media_ending(name) != name
}

/// An id for each (path, whether it is a folder): the file's stem or the folder's name. Clashing
/// ids gain their endings if they are in one folder, and otherwise the names of their parent
/// folders.
pub(crate) fn distinct_ids(paths: &[(PathBuf, bool)]) -> Vec<String> {
    let stem = |(path, is_folder): &(PathBuf, bool)| {
        if *is_folder { path.clone() } else { path.with_extension("") }
    };
    let stems: Vec<PathBuf> = paths.iter().map(stem).collect();
    let stem_counts = counts(&stems);
    let parts_of = |(stem, (path, _)): (&PathBuf, &(PathBuf, bool))| {
        let path = if stem_counts[stem] > 1 { path } else { stem };
        Vec::from_iter(path.components().filter_map(printable))
    };
    let parts = Vec::from_iter(stems.iter().zip(paths).map(parts_of));
    let mut ids = vec![String::new(); paths.len()];
    let mut clashing: Vec<usize> = (0..paths.len()).collect();
    for depth in 1..=parts.iter().map(Vec::len).max().unwrap_or(0) {
        for &index in &clashing {
            ids[index] = parts[index][parts[index].len().saturating_sub(depth)..].join("/");
        }
        let id_counts = counts(&ids);
        clashing.retain(|&index| id_counts[&ids[index]] > 1);
    }
    // Names that differ only in what cannot be printed.
    clashing.into_iter().zip(1..).for_each(|(index, number)| ids[index] += &format!("#{number}"));
    ids
}

fn counts<T: Ord>(items: &[T]) -> BTreeMap<&T, usize> {
    let mut counts = BTreeMap::new();
    items.iter().for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

/// An id must fit on a line, and in a cell.
fn printable(part: Component) -> Option<String> {
    let Component::Normal(name) = part else { return None };
    let name = name.to_string_lossy().replace(char::is_control, " ");
    Some(if name.trim().is_empty() { "_" } else { name.trim() }.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_grow_only_as_far_as_they_must() {
        let paths = "/x/a.mp4 /x/a.avi /x/b.1.mp4 /p/x/c.mp4 /q/x/c.mp4 /x/d\te.png /x/d\ne.png";
        let ids = distinct_ids(&Vec::from_iter(paths.split(' ').map(|path| (path.into(), false))));
        assert_eq!(ids, ["a.mp4", "a.avi", "b.1", "p/x/c", "q/x/c", "x/d e#1", "x/d e#2"]);
    }
}
