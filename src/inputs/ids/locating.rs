//! Finds the clips that a file's rows name. The rows are taken together, since only all of them
//! show whether clips go by file names or by numbers, and at what rate frames are counted.

use std::collections::{BTreeMap, BTreeSet};

use base::quoted;

use super::segments::{Timing, match_frames, split_stretch_id};
use super::{IdIndex, without_media_ending};
use crate::inputs::Parsed;

/// How a row names its clip.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ClipName {
    /// A file's name, or an id.
    pub(crate) id: String,
    /// The id that the row gives beside a file's name, such as a COCO image's number.
    pub(crate) alias: Option<String>,
    pub(crate) timing: Option<Timing>,
    /// A timed row's own id, which names a file if the segment was cut out already.
    pub(crate) cut_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Location {
    Clip(usize),
    /// A segment that is not a clip yet, of the whole video with this index.
    Within(usize, Timing),
}

impl ClipName {
    pub(crate) fn whole(id: impl Into<String>) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    /// The id, with `@START-END` if the row has times.
    pub(crate) fn key(&self) -> String {
        self.timing.map_or_else(|| self.id.clone(), |timing| timing.id(&self.id))
    }
}

impl Location {
    /// The index of the clip, or of the video that the segment is in.
    pub(crate) fn place(self) -> usize {
        let (Self::Clip(index) | Self::Within(index, _)) = self;
        index
    }
}

impl IdIndex {
    /// Where each name's clip is. `ids` are the ids that this index was built from.
    pub(crate) fn locate(
        &self,
        names: &[&ClipName],
        ids: &[String],
    ) -> Parsed<Vec<Option<Location>>> {
        let mut by_name = self.locate_by(names, |name| Some(&name.id), ids);
        // In a file that also lists the folder `walk`, `run/1` does not mean the clip `walk/1`.
        let folders = BTreeSet::from_iter(names.iter().filter_map(|name| folder_of(&name.id)));
        for (name, found) in names.iter().zip(&mut by_name) {
            found.take_if(|found| {
                let both = folder_of(&ids[found.place()]).zip(folder_of(&name.id));
                both.is_some_and(|(own, named)| own != named && folders.contains(own))
            });
        }
        let by_alias = self.locate_by(names, |name| name.alias.as_deref(), ids);
        let mut owners = BTreeMap::new();
        for (name, found) in names.iter().zip(&by_name) {
            let Some(found) = *found else { continue };
            let owner = owners.entry(found).or_insert(*name);
            match (folder_of(&owner.id), folder_of(&name.id)) {
                (Some(first), Some(second)) if first != second => {
                    let [id, first, second] = [&*ids[found.place()], first, second].map(quoted);
                    let listed = format!("{id} is listed in the folders {first} and {second}");
                    return Err(listed + ", but there is only one such clip; remove the other");
                }
                (None, Some(_)) => *owner = name,
                _ => {}
            }
        }
        let disagrees = |&row: &usize| {
            by_alias[row].is_some_and(|found| match by_name[row] {
                Some(own) => own != found,
                None => owners.contains_key(&found),
            })
        };
        let Some(name) = (0..names.len()).find(disagrees).map(|row| names[row]) else {
            return Ok(by_name.iter().zip(by_alias).map(|(own, other)| own.or(other)).collect());
        };
        if owners.len() >= BTreeSet::from_iter(by_alias.iter().flatten()).len() {
            return Ok(by_name);
        }
        let [file, id] = [&*name.id, name.alias.as_deref().unwrap_or_default()].map(quoted);
        Err(format!(
            "the file {file} has the id {id}, and the clips could go by either, with different results; name every clip by its file"
        ))
    }

    fn locate_by(
        &self,
        names: &[&ClipName],
        spelling: impl Fn(&ClipName) -> Option<&str>,
        ids: &[String],
    ) -> Vec<Option<Location>> {
        let mut found = vec![None; names.len()];
        let mut timed: BTreeMap<&str, Vec<(usize, Timing)>> = BTreeMap::new();
        for (row, name) in names.iter().enumerate() {
            let Some(id) = spelling(name) else { continue };
            let segment = name.timing.map(|timing| (id, timing)).or_else(|| {
                found[row] = self.find(id).map(Location::Clip);
                split_stretch_id(id).filter(|_| found[row].is_none())
            });
            if let Some((video, timing)) = segment {
                timed.entry(video).or_default().push((row, timing));
            }
        }
        for (video, rows) in timed {
            let (known, timings) = (self.stretches_of(video), rows.iter().map(|row| row.1));
            let by_frames = known.map(|known| match_frames(&timings.collect(), known));
            // `ID` finds `ID_000005_000015`, which is some other segment and not the whole.
            let stem = without_media_ending(video);
            let whole = self.find(video).filter(|&index| !is_cut_from(&ids[index], stem));
            for (row, timing) in rows {
                let segment = || known?.get(&timing).or(by_frames.as_ref()?.get(&timing)).copied();
                found[row] =
                    (self.find_cut_file(stem, timing).or_else(segment).map(Location::Clip))
                        .or(whole.map(|index| Location::Within(index, timing)))
                        .or_else(|| self.find(names[row].cut_id.as_ref()?).map(Location::Clip));
            }
        }
        found
    }

    /// Kinetics' tools name a segment that they cut out `ID_000005_000015`, and MSVD's `ID_5_15`.
    fn find_cut_file(&self, video: &str, timing: Timing) -> Option<usize> {
        let std::ops::Range { start, end } = timing.seconds()?;
        (self.find(&format!("{video}_{start:06}_{end:06}")))
            .or_else(|| self.find(&format!("{video}_{start}_{end}")))
    }
}

fn folder_of(id: &str) -> Option<&str> {
    id.rsplit(['/', '\\']).nth(1)
}

fn is_cut_from(id: &str, video: &str) -> bool {
    let name = video.rsplit(['/', '\\']).next().unwrap_or(video);
    id.strip_prefix(name).is_some_and(|times| times.starts_with('_'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locate(names: &[ClipName], ids: &[&str]) -> Result<Vec<Option<Location>>, String> {
        let ids = Vec::from_iter(ids.iter().map(|&id| id.to_owned()));
        IdIndex::new(&ids).locate(&Vec::from_iter(names), &ids)
    }

    #[test]
    fn a_file_name_beats_a_number_and_a_mix_of_both_is_refused() {
        let image =
            |number: &str, file| ClipName { alias: Some(number.into()), ..ClipName::whole(file) };
        let clip = |index| Some(Location::Clip(index));
        let names = [image("1", "2.jpg"), image("2", "cat.jpg")];
        assert_eq!(locate(&names, &["cat", "2"]).unwrap(), [clip(1), clip(0)]);
        assert_eq!(locate(&names[..1], &["1"]).unwrap(), [clip(0)]);
        assert!(locate(&names, &["1", "2"]).unwrap_err().contains("could go by either"));
    }

    #[test]
    fn a_timed_row_finds_its_cut_file_its_segment_or_its_video() {
        let timing = Timing::of_seconds(&(5.0..15.0));
        let names = ["a.mp4", "b", "c", "d", "e"].map(|id| ClipName {
            timing: Some(timing),
            cut_id: Some(format!("{id}-cut")),
            ..ClipName::whole(id)
        });
        let ids = ["a_000005_000015", "b@5-15", "c", "d-cut", "e_000020_000030"];
        let clip = |index| Some(Location::Clip(index));
        let expected = [clip(0), clip(1), Some(Location::Within(2, timing)), clip(3), None];
        assert_eq!(locate(&names, &ids).unwrap(), expected);
    }
}
