//! Labels from the names of folders.

use std::collections::BTreeSet;

use super::Clip;
use crate::data::{Label, LabelList, Split};

/// A clip's class is its folder on the first level where the clips' folders differ. Where those
/// are `train`, `val` and `test`, the search goes on in `train`, and the other clips are held out.
pub(crate) fn folder_labels(clips: &[Clip]) -> LabelList {
    let (mut clips, mut list): (Vec<&Clip>, _) = (clips.iter().collect(), LabelList::default());
    let mut level = 0;
    loop {
        let names: BTreeSet<&String> =
            clips.iter().filter_map(|clip| clip.folders.get(level)).collect();
        let part = |clip: &Clip| Split::of_folder(clip.folders.get(level)?);
        let is_deep = |clip: &Clip| clip.folders.len() > level + 1;
        let parts = names.iter().filter(|name| Split::of_folder(name).is_some()).count();
        let goes_deeper = clips.iter().any(|clip| is_deep(clip));
        // A class may be called "train" too, but not beside "test".
        let has_training = clips
            .iter()
            .any(|clip| part(clip) == Some(Split::Train) && (parts > 1 || is_deep(clip)));
        if has_training && (parts > 1 || names.len() == 1) {
            let others = clips.extract_if(.., |clip| part(clip) != Some(Split::Train));
            list.held_out.extend(others.map(|clip| clip.id.clone()));
        } else if names.len() != 1 || !goes_deeper {
            break;
        }
        level += 1;
    }
    let label = |clip: &&Clip| {
        Some(Label { clip: clip.id.clone(), text: clip.folders.get(level)?.clone(), kind: None })
    };
    list.labels = clips.iter().filter_map(label).collect();
    list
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
