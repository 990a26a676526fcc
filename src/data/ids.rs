//! Clips' ids: how files get theirs, and how other files may spell them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::composed;

#[rustfmt::skip]
pub(crate) const VIDEO_ENDINGS: &[&str] = &[
    "mp4", "avi", "mkv", "mov", "webm", "mpg", "mpeg", "m4v", "flv", "wmv", "3gp", "ts", "mts",
    "m2ts", "ogv", "mxf", "vob", "asf", "dv", "y4m", "gif", "3g2", "m2v", "h264",
    "h265", "hevc", "f4v", "divx", "rm", "rmvb",
];
pub(crate) const IMAGE_ENDINGS: &[&str] = &["jpg", "jpeg", "png", "webp", "bmp", "tif", "tiff"];

pub(crate) fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension()
        .is_some_and(|own| endings.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
}

/// `clip.avi` is `clip`, and `clip.1` stays.
pub(crate) fn without_media_ending(id: &str) -> &str {
    let is_media =
        [VIDEO_ENDINGS, IMAGE_ENDINGS].iter().any(|endings| has_ending(id.as_ref(), endings));
    id.rsplit_once('.').filter(|_| is_media).map_or(id, |(stem, _)| stem)
}

/// The id of each distinct (path, whether it is a folder): a file's stem or a folder's name. Where
/// ids clash, they gain their endings if their folder is the same, and else their folders' names.
pub(crate) fn distinct_ids(paths: &[(PathBuf, bool)]) -> Vec<String> {
    let stem = |(path, is_folder): &(PathBuf, bool)| {
        if *is_folder { path.clone() } else { path.with_extension("") }
    };
    let stems: Vec<PathBuf> = paths.iter().map(stem).collect();
    let stem_counts = counts(&stems);
    let whole = stems
        .iter()
        .zip(paths)
        .map(|(stem, path)| if stem_counts[stem] > 1 { &path.0 } else { stem });
    let parts: Vec<Vec<String>> =
        whole.map(|path| path.components().filter_map(printable).collect()).collect();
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

/// Finds a clip by its id, or by how data sets' lists spell it.
#[derive(Clone)]
pub(crate) struct IdIndex {
    exact: BTreeMap<String, usize>,
    /// `None` where two clips have the same.
    short: BTreeMap<String, Option<usize>>,
    /// The folder of each clip's file, as far as it is known, and all those folders.
    folders: BTreeMap<usize, String>,
    known_folders: BTreeSet<String>,
}

impl IdIndex {
    pub(crate) fn new<'a>(ids: impl IntoIterator<Item = &'a String>) -> Self {
        let exact: BTreeMap<String, usize> = ids.into_iter().cloned().zip(0..).collect();
        let mut short = BTreeMap::new();
        for (id, &place) in &exact {
            let stem = &*composed(without_media_ending(id));
            let forms = [
                Some(stem),
                stem.rsplit_once('/').map(|split| split.1),
                without_kinetics_times(stem),
            ];
            for form in forms.into_iter().flatten().filter(|form| form != id) {
                short
                    .entry(form.to_owned())
                    .and_modify(|other| *other = None)
                    .or_insert(Some(place));
            }
        }
        Self { exact, short, folders: BTreeMap::new(), known_folders: BTreeSet::new() }
    }

    /// Told the clips' files by id, it will not take `walk/1.avi` for `run/1.avi`.
    pub(crate) fn with_files<'a>(
        mut self,
        files: impl Iterator<Item = (&'a str, &'a Path)>,
    ) -> Self {
        let folder = |(id, path): (&str, &Path)| {
            let name = path.parent()?.file_name()?.to_string_lossy();
            Some((*self.exact.get(id)?, composed(&name).into()))
        };
        self.folders = files.filter_map(folder).collect();
        self.known_folders = self.folders.values().cloned().collect();
        self
    }

    /// `clip`, `clip.avi` and `class/clip.avi` find one another, unless that is ambiguous.
    pub(crate) fn find(&self, id: &str) -> Option<usize> {
        let path = composed(id).replace('\\', "/");
        let stem = without_media_ending(&path);
        let exact = |form: &str| self.exact.get(form).copied();
        let named_folder =
            path.rsplit('/').nth(1).filter(|folder| self.known_folders.contains(*folder));
        let is_elsewhere = |clip: &usize| {
            named_folder.zip(self.folders.get(clip)).is_some_and(|(named, own)| named != own)
        };
        exact(id).or_else(|| {
            (tails(&path).zip(tails(stem)).find_map(|(whole, stem)| exact(whole).or(exact(stem))))
                .or_else(|| tails(stem).find_map(|form| *self.short.get(form)?))
                .filter(|clip| !is_elsewhere(clip))
        })
    }
}

/// `a/b/c`, `b/c` and `c`.
fn tails(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.split_once('/')?.1))
}

/// Kinetics' files are named `ID_000005_000015`, and its lists name the ID.
fn without_kinetics_times(id: &str) -> Option<&str> {
    let mut parts = id.rsplitn(3, '_');
    let mut times = parts.by_ref().take(2);
    let has_times =
        times.all(|time| time.len() == 6 && time.bytes().all(|byte| byte.is_ascii_digit()));
    parts.next().filter(|_| has_times)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_grow_only_as_far_as_they_must() {
        let paths = [
            "/x/a.mp4",
            "/x/a.avi",
            "/x/b.1.mp4",
            "/p/x/c.mp4",
            "/q/x/c.mp4",
            "/x/d\te.png",
            "/x/d\ne.png",
        ];
        assert_eq!(
            distinct_ids(&paths.map(|path| (path.into(), false))),
            ["a.mp4", "a.avi", "b.1", "p/x/c", "q/x/c", "x/d e#1", "x/d e#2"]
        );
    }

    #[test]
    fn a_missing_clip_is_not_found_in_another_classs_folder() {
        let files = [("1", Path::new("run/1.avi")), ("2", Path::new("walk/2.avi"))];
        let index = IdIndex::new(&["1".into(), "2".into()]).with_files(files.into_iter());
        assert_eq!(
            ["run/1.avi", "walk/1.avi", "videos/1.avi"].map(|id| index.find(id)),
            [Some(0), None, Some(0)]
        );
    }

    #[test]
    fn lists_may_spell_an_id_in_their_own_way() {
        let ids = ["007", "run/a", "walk/a", "b.avi", "-4w_000005_000015", "c.1", "e\u{301}", "ü"]
            .map(String::from);
        let index = IdIndex::new(&ids);
        for (spelling, expected) in [
            ("007.AVI", Some(0)),
            ("Run/007.avi", Some(0)),
            ("7", None),
            ("data\\walk\\a.mp4", Some(2)),
            ("a", None),
            ("b", Some(3)),
            ("-4w", Some(4)),
            ("c.1", Some(5)),
            ("007.1", None),
            ("é.mp4", Some(6)),
            ("u\u{308}", Some(7)),
        ] {
            assert_eq!(index.find(spelling), expected, "{spelling}");
        }
    }
}
