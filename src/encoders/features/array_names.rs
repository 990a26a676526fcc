//! Works out which clip and which stream each of a user's arrays belongs to. An array's name gives
//! the clip, the stream, or both as `clip/stream`; its file's name and folders give the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use base::{Error, Result, examples};
use serde::{Deserialize, Serialize};

use crate::inputs::ids::{distinct_ids, without_media_ending};
use crate::job::Events;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stream {
    Image,
    Motion,
    Audio,
    Regions,
    /// From a video encoder. It is never imported.
    Video,
}

impl Stream {
    fn named(name: impl AsRef<OsStr>) -> Option<Self> {
        match name.as_ref().to_str()?.to_lowercase().as_str() {
            "image" | "frames" | "rgb" | "features" | "feats" | "arr_0" => Some(Self::Image),
            "motion" | "flow" => Some(Self::Motion),
            "audio" => Some(Self::Audio),
            "regions" => Some(Self::Regions),
            _ => None,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        ["image", "motion", "audio", "regions", "video"][self as usize]
    }
}

/// A clip's streams: for each, its file and the array's name there.
pub(super) type Locations<'a> = BTreeMap<Stream, (&'a Path, &'a str)>;

/// Each clip's id and streams, from files and the names of their arrays.
pub(super) fn group<'a>(
    files: &'a [(&'a Path, Vec<String>)],
    events: &mut Events,
) -> Result<Vec<(String, Locations<'a>)>> {
    let (common, mut alike) = (common_folders(files), BTreeMap::new());
    files.iter().for_each(|file| *alike.entry(&file.1).or_insert(0) += 1);
    let (mut clips, mut unused) = (BTreeMap::<PathBuf, Locations>::new(), BTreeSet::new());
    for (path, names) in files {
        let stem: PathBuf = path.with_extension("").iter().skip(common).collect();
        let is_named_for_stream = stem.file_name().and_then(Stream::named).is_some();
        let has_streams = names.iter().any(|name| Stream::named(name).is_some());
        let is_like_others = files.len() > 1 && (names.len() == 1 || alike[names] > 1);
        let is_one_clip =
            has_streams || names[0].is_empty() || (is_like_others && !is_named_for_stream);
        if is_one_clip && !has_streams && names.len() > 1 {
            let problem = format!(
                "other files also have the arrays {}; name the arrays, or else the files, image, \
                 motion, audio or regions",
                examples(names)
            );
            return Err(Error::in_file(path, problem));
        }
        for name in names {
            let own = name.rsplit('/').next().and_then(Stream::named);
            if own.is_none() && (has_streams || is_beside_a_stream(name, names)) {
                unused.extend(name.rsplit('/').next());
                continue;
            }
            let whole =
                if is_one_clip { stem.clone() } else { stem.join(name.trim_start_matches('/')) };
            let (clip, of_path) = without_stream(&whole);
            // A file's only array may be called `features` whatever its folder says.
            let stream =
                own.filter(|_| names.len() > 1).or(of_path).or(own).unwrap_or(Stream::Image);
            if let Some((other, _)) = clips.entry(clip).or_default().insert(stream, (path, name)) {
                let (other, stream) = (other.display(), stream.name());
                let problem =
                    format!("{other} also has the {stream} stream of this clip; keep one");
                return Err(Error::in_file(path, problem));
            }
        }
    }
    if !unused.is_empty() {
        let names = examples(&Vec::from_iter(unused));
        events.warn(format!("arrays that name no stream are not used ({names})"));
    }
    let names: Vec<_> = clips.keys().map(|clip| (clip.clone(), true)).collect();
    Ok(distinct_ids(&names).into_iter().zip(clips.into_values()).collect())
}

/// The number of leading folders that all paths share, and that so identify no clip or stream.
fn common_folders(files: &[(&Path, Vec<String>)]) -> usize {
    let Some((first, _)) = files.first() else { return 0 };
    let is_shared = |&count: &usize| {
        files.iter().all(|file| file.0.iter().take(count).eq(first.iter().take(count)))
    };
    (1..first.iter().count()).take_while(is_shared).count()
}

/// Whether `name` shares a group with a stream, as `a/fps` does with `a/image`. `names` are sorted.
fn is_beside_a_stream(name: &str, names: &[String]) -> bool {
    let has = |group: &str, stream: Stream| {
        names.binary_search(&format!("{group}/{}", stream.name())).is_ok()
    };
    let streams = [Stream::Image, Stream::Motion, Stream::Audio, Stream::Regions];
    name.rsplit_once('/')
        .is_some_and(|(group, _)| streams.into_iter().any(|stream| has(group, stream)))
}

/// Takes the last part that names a stream out of a path, unless nothing would be left.
fn without_stream(path: &Path) -> (PathBuf, Option<Stream>) {
    let mut parts: Vec<&OsStr> = path.iter().collect();
    let last = parts.iter().rposition(|part| Stream::named(part).is_some());
    let stream = last.filter(|_| parts.len() > 1).and_then(|at| Stream::named(parts.remove(at)));
    let id = parts.pop().unwrap_or_default().to_string_lossy();
    (PathBuf::from_iter(parts).join(without_media_ending(&id)), stream)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Files are `path:name,name`, with spaces between.
    fn grouped(files: &str) -> String {
        let file = |file: &'_ str| -> (PathBuf, Vec<String>) {
            let (path, names) = file.split_once(':').unwrap();
            (Path::new("/audio/features").join(path), names.split(',').map(String::from).collect())
        };
        let owned: Vec<_> = files.split(' ').map(file).collect();
        let files: Vec<(&Path, Vec<String>)> =
            owned.iter().map(|file| (&*file.0, file.1.clone())).collect();
        let describe = |(id, streams): (String, Locations)| {
            format!("{id}:{}", Vec::from_iter(streams.keys().map(|stream| stream.name())).join(","))
        };
        group(&files, &mut Events(&mut |_| {})).map_or_else(
            |error| error.to_string(),
            |clips| Vec::from_iter(clips.into_iter().map(describe)).join(" "),
        )
    }

    #[test]
    fn every_layout_names_its_clips_and_streams() {
        for (files, expected) in [
            ("a.mp4.npy: b.npy:", "a:image b:image"),
            ("a.npz:features", "a:image"),
            ("a.npz:x b.npz:x", "a:image b:image"),
            ("a.npz:flow,rgb b.npz:features,fps", "a:image,motion b:image"),
            ("all.h5:a,b", "a:image b:image"),
            ("all.h5:a/audio,a/fps,a/image,b/image", "a:image,audio b:image"),
            ("all.h5:audio/a,image/a", "a:image,audio"),
            ("image.h5:a,b motion.h5:a,b", "a:image,motion b:image,motion"),
            ("train.h5:a,b test.h5:c,d", "c:image d:image a:image b:image"),
            ("image/train/run/a.npy: motion/train/run/a.npy:", "a:image,motion"),
            ("a/image.npy: a/audio.npy: b/image.npy:", "a:image,audio b:image"),
            ("run/a.npy: walk/a.npy:", "run/a:image walk/a:image"),
        ] {
            assert_eq!(grouped(files), expected, "{files}");
        }
        assert!(grouped("resnet.h5:a,b c3d.h5:a,b").contains("other files also have the arrays"));
        assert!(grouped("a.npy: a.avi.npy:").contains("also has the image stream"));
    }
}
