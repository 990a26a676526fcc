//! Finds a clip by its id, or by how data sets' lists spell it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::stretches::{Timing, split_stretch_id};
use super::without_media_ending;
use crate::inputs::composed;

/// ActivityNet's files and captions have it before a YouTube id, and its labels do not.
const ACTIVITY_NET_PREFIX: &str = "v_";

/// Each clip's place among the ids that the index was made of.
#[derive(Clone)]
pub(crate) struct IdIndex {
    clips: Names,
    /// The videos that some of the clips are stretches of.
    videos: Names,
    /// For each of those videos, its stretches and their places.
    stretches: Vec<BTreeMap<Timing, usize>>,
}

#[derive(Clone, Default)]
struct Names {
    exact: BTreeMap<String, usize>,
    /// `None` where two clips have the same.
    short: BTreeMap<String, Option<usize>>,
    /// The folder of each clip's file, as far as it is known, and all those folders.
    folders: BTreeMap<usize, String>,
    known_folders: BTreeSet<String>,
}

impl IdIndex {
    pub(crate) fn new<'a>(ids: impl IntoIterator<Item = &'a String>) -> Self {
        let mut clips = Names::default();
        let mut stretches: BTreeMap<&str, BTreeMap<Timing, usize>> = BTreeMap::new();
        for (place, id) in ids.into_iter().enumerate() {
            clips.add(id, place);
            if let Some((video, timing)) = split_stretch_id(id) {
                stretches.entry(video).or_default().insert(timing, place);
            }
        }
        let mut videos = Names::default();
        stretches.keys().enumerate().for_each(|(place, video)| videos.add(video, place));
        Self { clips, videos, stretches: stretches.into_values().collect() }
    }

    /// Told the clips' files by id, it will not take `walk/1.avi` for `run/1.avi`.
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

    /// The places of the clips that are stretches of this video.
    pub(crate) fn stretches_of(&self, video: &str) -> Option<&BTreeMap<Timing, usize>> {
        self.videos.find(video).map(|video| &self.stretches[video])
    }
}

impl Names {
    fn add(&mut self, id: &str, place: usize) {
        self.exact.insert(id.into(), place);
        let path = composed(without_media_ending(id)).replace('\\', "/");
        let bare = [without_kinetics_times(&path), path.strip_prefix(ACTIVITY_NET_PREFIX)];
        for form in tails(&path).chain(bare.into_iter().flatten()).filter(|form| *form != id) {
            let found = self.short.entry(form.into()).or_insert(Some(place));
            *found = found.filter(|&other| other == place);
        }
    }

    fn add_file(&mut self, id: &str, path: &Path) {
        if let Some((&place, name)) =
            self.exact.get(id).zip(path.parent().and_then(Path::file_name))
        {
            let folder = composed(&name.to_string_lossy()).into_owned();
            self.known_folders.insert(folder.clone());
            self.folders.insert(place, folder);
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
    let original = uploaded.and_then(|(_, name)| name.split_once('-')).filter(|(prefix, _)| {
        prefix.len() == 8 && prefix.bytes().all(|byte| byte.is_ascii_hexdigit())
    });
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
    fn addresses_and_stretches_find_their_clips() {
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
