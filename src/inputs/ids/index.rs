//! Finds a clip by its id, or by how data sets' lists spell it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::segments::{Timing, split_stretch_id};
use super::without_media_ending;
use crate::inputs::composed;

/// ActivityNet's files and captions have this prefix before a YouTube id, and its labels do not.
const ACTIVITY_NET_PREFIX: &str = "v_";

/// Maps a spelling of a clip to the clip's index in the list of ids that was given to `new`.
#[derive(Clone)]
pub(crate) struct IdIndex {
    clips: Names,
    /// The videos that some of the clips are segments of.
    videos: Names,
    /// For each of `videos`, the clip index of each of its segments.
    segments: Vec<BTreeMap<Timing, usize>>,
}

#[derive(Clone, Default)]
struct Names {
    exact: BTreeMap<String, usize>,
    /// Shortened spellings of the ids; `None` where two clips share one.
    short: BTreeMap<String, Option<usize>>,
    /// The folder of each clip's file, as far as it is known, and all those folders.
    folders: BTreeMap<usize, String>,
    known_folders: BTreeSet<String>,
}

impl IdIndex {
    pub(crate) fn new<'a>(ids: impl IntoIterator<Item = &'a String>) -> Self {
        let mut clips = Names::default();
        let mut segments: BTreeMap<&str, BTreeMap<Timing, usize>> = BTreeMap::new();
        for (index, id) in ids.into_iter().enumerate() {
            clips.add(id, index);
            if let Some((video, timing)) = split_stretch_id(id) {
                segments.entry(video).or_default().insert(timing, index);
            }
        }
        let mut videos = Names::default();
        segments.keys().enumerate().for_each(|(index, video)| videos.add(video, index));
        Self { clips, videos, segments: segments.into_values().collect() }
    }

    /// Adds each clip's file, by id, so that `walk/1.avi` is not taken for `run/1.avi`.
    pub(crate) fn with_files<'a>(
        mut self,
        files: impl Iterator<Item = (&'a str, &'a Path)>,
    ) -> Self {
        for (id, path) in files {
            self.clips.add_file(id, path);
            if let Some((video, _)) = split_stretch_id(id) {
                self.videos.add_file(video, path);
            }
        }
        self
    }

    /// `clip`, `clip.avi` and `class/clip.avi` find one another, unless that is ambiguous. So do
    /// `clip@1-2` and `clip.avi@1.0-2.0`.
    pub(crate) fn find(&self, id: &str) -> Option<usize> {
        self.clips.find(id).or_else(|| {
            let (video, timing) = split_stretch_id(id)?;
            self.stretches_of(video)?.get(&timing).copied()
        })
    }

    /// The indices of the clips that are segments of this video.
    pub(crate) fn stretches_of(&self, video: &str) -> Option<&BTreeMap<Timing, usize>> {
        self.videos.find(video).map(|video| &self.segments[video])
    }
}

impl Names {
    fn add(&mut self, id: &str, index: usize) {
        self.exact.insert(id.into(), index);
        let path = composed(without_media_ending(id)).replace('\\', "/");
        let bare = [without_kinetics_times(&path), path.strip_prefix(ACTIVITY_NET_PREFIX)];
        for form in tails(&path).chain(bare.into_iter().flatten()).filter(|form| *form != id) {
            let found = self.short.entry(form.into()).or_insert(Some(index));
            *found = found.filter(|&other| other == index);
        }
    }

    fn add_file(&mut self, id: &str, path: &Path) {
        let folder = path.parent().and_then(Path::file_name);
        if let Some((&index, name)) = self.exact.get(id).zip(folder) {
            let folder = composed(&name.to_string_lossy()).into_owned();
            self.known_folders.insert(folder.clone());
            self.folders.insert(index, folder);
        }
    }

    fn find(&self, id: &str) -> Option<usize> {
        (self.exact.get(id).copied())
            .or_else(|| self.find_path(id))
            .or_else(|| self.find_path(&file_of_address(id)?))
            .or_else(|| self.exact.get(id.strip_prefix(ACTIVITY_NET_PREFIX)?).copied())
    }

    fn find_path(&self, path: &str) -> Option<usize> {
        let path = composed(path).replace('\\', "/");
        let stem = without_media_ending(&path);
        let exact = |form: &str| self.exact.get(form).copied();
        let named_folder =
            path.rsplit('/').nth(1).filter(|folder| self.known_folders.contains(*folder));
        let is_elsewhere = |clip: &usize| {
            named_folder.zip(self.folders.get(clip)).is_some_and(|(named, own)| named != own)
        };
        (tails(&path).zip(tails(stem)).find_map(|(whole, stem)| exact(whole).or(exact(stem))))
            .or_else(|| tails(stem).find_map(|form| *self.short.get(form)?))
            .filter(|clip| !is_elsewhere(clip))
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

/// The file that a labelling tool's address stands for: `/data/upload/2/0a1b2c3d-NAME` and
/// `/data/local-files/?d=PATH` from Label Studio, or a URL with escapes and a query.
fn file_of_address(address: &str) -> Option<String> {
    let path = match address.split_once('?') {
        Some((path, query)) if address.contains('/') => query.strip_prefix("d=").unwrap_or(path),
        _ => address,
    };
    let uploaded = path.rsplit_once('/').filter(|(folder, _)| folder.contains("upload"));
    let is_hash = |text: &str| text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let original = uploaded.and_then(|(_, name)| name.split_once('-')).filter(|own| is_hash(own.0));
    let mut parts = original.map_or(path, |(_, name)| name).split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        bytes.push(u8::from_str_radix(part.get(..2)?, 16).ok()?);
        bytes.extend(&part.as_bytes()[2..]);
    }
    String::from_utf8(bytes).ok().filter(|file| file != address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_and_segments_find_their_clips() {
        let index = IdIndex::new(&["my yard", "tape@1-2.5", "tape@3-4"].map(String::from));
        for (spelling, expected) in [
            ("/data/upload/2/0a1b2c3d-my%20yard.mp4", Some(0)),
            ("/data/local-files/?d=my%20yard.mp4", Some(0)),
            ("https://example.org/a/my%20yard.mp4?token=1", Some(0)),
            ("0a1b2c3d-my yard.mp4", None),
            ("videos/tape.mp4@1.0-2.50", Some(1)),
            ("tape@1-2", None),
            ("tape", None),
        ] {
            assert_eq!(index.find(spelling), expected, "{spelling}");
        }
    }

    #[test]
    fn a_missing_clip_is_not_found_in_another_classs_folder() {
        let files = [("1", Path::new("run/1.avi")), ("2", Path::new("walk/2.avi"))];
        let index = IdIndex::new(&["1".into(), "2".into()]).with_files(files.into_iter());
        let found = ["run/1.avi", "walk/1.avi", "videos/1.avi"].map(|id| index.find(id));
        assert_eq!(found, [Some(0), None, Some(0)]);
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
