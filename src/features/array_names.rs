//! Works out which clip and which stream each of a user's arrays belongs to. An array's name gives
//! the clip, the stream, or both as `clip/stream`; its file's name and folders give the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::data::ids::{distinct_ids, without_media_ending};
use crate::data::quoted;
use crate::events::{Events, examples};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stream {
    Image,
    Motion,
    Audio,
    Regions,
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

    pub(super) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// A clip's streams: for each, its file and the array's name there.
pub(super) type Places<'a> = BTreeMap<Stream, (&'a Path, &'a str)>;

/// Each clip's id and streams, from files and the names of their arrays.
pub(super) fn group<'a>(
    files: &'a [(&'a Path, Vec<String>)],
    events: &mut Events,
) -> Result<Vec<(String, Places<'a>)>> {
    let shares_folder = |count: &usize| {
        files.iter().all(|file| file.0.iter().take(*count).eq(files[0].0.iter().take(*count)))
    };
    let common = files
        .first()
        .map_or(0, |first| (1..first.0.iter().count()).take_while(shares_folder).count());
    let mut alike = BTreeMap::new();
    files.iter().for_each(|file| *alike.entry(&file.1).or_insert(0) += 1);

    let (mut clips, mut unused) = (BTreeMap::<PathBuf, Places>::new(), BTreeSet::new());
    for (path, names) in files {
        let stem: PathBuf = path.with_extension("").iter().skip(common).collect();
        let is_named_for_stream = stem.file_name().and_then(Stream::named).is_some();
        let has_streams = names.iter().any(|name| Stream::named(name).is_some());
        let is_one_clip = has_streams
            || names[0].is_empty()
            || (files.len() > 1 && !is_named_for_stream && (names.len() == 1 || alike[names] > 1));
        if is_one_clip && !has_streams && names.len() > 1 {
            return Err(Error::in_file(
                path,
                format!(
                    "other files also have the arrays {}; name the arrays, or else the files, image, motion, audio or regions",
                    examples(names)
                ),
            ));
        }
        for name in names {
            let own_stream = name.rsplit('/').next().and_then(Stream::named);
            let has_stream_beside = |folder: &str| {
                ["image", "motion", "audio", "regions"]
                    .iter()
                    .any(|stream| names.binary_search(&format!("{folder}/{stream}")).is_ok())
            };
            if own_stream.is_none()
                && (has_streams
                    || name.rsplit_once('/').is_some_and(|split| has_stream_beside(split.0)))
            {
                unused.extend(name.rsplit('/').next());
                continue;
            }
            let whole =
                if is_one_clip { stem.clone() } else { stem.join(name.trim_start_matches('/')) };
            let mut parts: Vec<&OsStr> = whole.iter().collect();
            // The last part of a clip's own file is its id, whatever that is.
            let place = parts[..parts.len()
                - usize::from(is_one_clip && !(is_named_for_stream && parts.len() > 1))]
                .iter()
                .rposition(|part| Stream::named(part).is_some());
            let of_path = place.and_then(|place| Stream::named(parts.remove(place)));
            let stream = own_stream
                .filter(|_| names.len() > 1)
                .or(of_path)
                .or(own_stream)
                .unwrap_or(Stream::Image);
            let mut clip: PathBuf = parts.into_iter().collect();
            let id = clip.file_name().unwrap_or_default().to_string_lossy().into_owned();
            clip.set_file_name(without_media_ending(&id));
            if let Some((other, _)) = clips.entry(clip).or_default().insert(stream, (path, name)) {
                let problem = format!(
                    "{} also has the {} stream of {}; keep one",
                    other.display(),
                    stream.name(),
                    quoted(&id)
                );
                return Err(Error::in_file(path, problem));
            }
        }
    }
    if !unused.is_empty() {
        events.warn(format!(
            "arrays that name no stream are not used ({})",
            examples(&Vec::from_iter(unused))
        ));
    }
    let names: Vec<_> = clips.keys().map(|clip| (clip.clone(), true)).collect();
    Ok(distinct_ids(&names).into_iter().zip(clips.into_values()).collect())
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
        let describe = |(id, places): (String, Places)| {
            format!("{id}:{}", Vec::from_iter(places.keys().map(|stream| stream.name())).join(","))
        };
        group(&files, &mut Events(&mut |_| {})).map_or_else(
            |fault| fault.to_string(),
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
