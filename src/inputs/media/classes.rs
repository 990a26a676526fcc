//! Labels from the names of folders.

use std::collections::{BTreeMap, BTreeSet};

use super::Clip;
use crate::inputs::{Label, LabelList, Split};

/// Which level of folders names the classes, and which clips are for training.
pub(super) struct ClassFolders<'a> {
    pub(super) level: usize,
    pub(super) training: Vec<&'a Clip>,
    held_out: Vec<&'a Clip>,
}

/// A clip's class is its folder on the first level where the clips' folders differ. Where those
/// are a data set's splits, the search goes on in `train`, and the other clips are held out.
pub(crate) fn folder_labels(clips: &[Clip]) -> LabelList {
    let ClassFolders { level, training, held_out } = ClassFolders::of(clips);
    let label = |clip: &Clip| {
        Some(Label { clip: clip.id.clone(), text: clip.folders.get(level)?.clone(), kind: None })
    };
    LabelList {
        labels: training.into_iter().filter_map(label).collect(),
        held_out: held_out.iter().map(|clip| clip.id.clone()).collect(),
    }
}

impl<'a> ClassFolders<'a> {
    pub(super) fn of(clips: &'a [Clip]) -> Self {
        let (mut training, mut held_out, mut level) = (Vec::from_iter(clips), Vec::new(), 0);
        loop {
            let folders = subfolders(&training, level);
            let goes_deeper = folders.values().any(|below| !below.is_empty());
            let kept = training_folders(&folders);
            if !kept.is_empty() {
                let is_kept =
                    |clip: &Clip| clip.folders.get(level).is_some_and(|own| kept.contains(&**own));
                held_out.extend(training.extract_if(.., |clip| !is_kept(clip)));
            } else if !goes_deeper
                || folders.len() > 1 && folders.keys().any(|name| Split::of_folder(name).is_none())
            {
                break;
            }
            level += 1;
        }
        // The splits may also lie inside each class: `dog/train` and `dog/test`.
        let inner = |clip: &Clip| Split::of_folder(clip.folders.get(level + 1)?);
        if training.iter().any(|clip| inner(clip) == Some(Split::Train)) {
            let is_other = |clip: &mut &Clip| inner(clip).is_some_and(|own| own != Split::Train);
            held_out.extend(training.extract_if(.., is_other));
        }
        Self { level, training, held_out }
    }
}

/// The folders on one level, each with the names of the folders in it.
type Folders<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

fn subfolders<'a>(clips: &[&'a Clip], level: usize) -> Folders<'a> {
    let mut folders = Folders::new();
    for (name, below) in clips.iter().filter_map(|clip| clip.folders.get(level..)?.split_first()) {
        folders.entry(name).or_default().extend(below.first().map(String::as_str));
    }
    folders
}

/// The folders to train on, if these are a data set's splits; else none.
fn training_folders<'a>(folders: &Folders<'a>) -> BTreeSet<&'a str> {
    let splits = folders.keys().filter(|name| Split::of_folder(name).is_some()).count();
    let is_training = |(name, classes): &(&&str, &BTreeSet<&str>)| {
        let others = || folders.iter().filter(|other| other.0 != *name);
        // A sibling of any name is a split if it repeats the classes of `train`. Classes that all
        // have the same subfolders look like that too, but are usually more than four.
        let is_repeated = folders.len() <= 4
            && classes.len() > 1
            && others().any(|(_, own)| 2 * own.intersection(classes).count() > own.len());
        let is_alone = folders.len() == 1 && !classes.is_empty();
        // A class may be called "train" too, but not beside "test".
        match Split::of_folder(name) {
            Some(Split::Train) => splits > 1 || is_repeated || is_alone,
            Some(_) => false,
            None => !classes.is_empty() && others().any(|other| are_twins(name, other.0)),
        }
    };
    folders.iter().filter(is_training).map(|(name, _)| *name).collect()
}

/// Whether names differ only in a word for a split, as `seg_train` and `seg_test` do.
fn are_twins(training: &str, other: &str) -> bool {
    let words = |name| str::split(name, |letter: char| !letter.is_alphabetic());
    let mut differences = words(training).zip(words(other)).filter(|(own, other)| own != other);
    let splits = differences.next().map(|(own, other)| (Split::named(own), Split::named(other)));
    matches!(splits, Some((Some(Split::Train), Some(Split::Validation | Split::Test))))
        && differences.next().is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_class_is_the_first_folder_that_tells_clips_apart() {
        for (folders, expected, held_out) in [
            (&["run", "walk/monday", ""][..], &["run", "walk"][..], 0),
            (&["hmdb/run/run", "hmdb/walk/walk"], &["run", "walk"], 0),
            (&["train/run", "train/walk", "Test/run"], &["run", "walk"], 1),
            (&["train_256/run", "val_256/run", "docs"], &["run"], 2),
            (&["train/a", "train/b", "holdout/a"], &["a", "b"], 1),
            (&["seg_train/seg_train/a", "seg_train/seg_train/b", "seg_test/a"], &["a", "b"], 1),
            (&["a/train", "a/test", "b/train", "b/val"], &["a", "b"], 2),
            (&["val/a", "test/b"], &["a", "b"], 0),
            (&["train/steam", "train/tram", "car/red"], &["train", "train", "car"], 0),
            (&["train_station", "test"], &["train_station", "test"], 0),
            (&["train", "car"], &["train", "car"], 0),
            (&["train", "test"], &[], 1),
            (&["run", "run"], &["run", "run"], 0),
            (&[""], &[], 0),
        ] {
            let clip = |folders: &&str| Clip {
                folders: folders.split_terminator('/').map(String::from).collect(),
                ..Clip::default()
            };
            let list = folder_labels(&folders.iter().map(clip).collect::<Vec<_>>());
            let texts: Vec<&str> = list.labels.iter().map(|label| &*label.text).collect();
            assert_eq!((&texts[..], list.held_out.len()), (expected, held_out), "{folders:?}");
        }
    }
}
