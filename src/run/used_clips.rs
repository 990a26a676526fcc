//! A digest of each clip that a run uses, so that resuming can ignore changes to the other clips
//! of a store, a folder or a table.

use std::collections::{BTreeMap, BTreeSet};

use base::examples;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::annotations::{Annotated, Clips};
use super::folder::Skipped;
use crate::encoders::features::{FeatureStore, id_in_run};
use crate::job::{Events, storage};

/// For each data set, its training and validation clips in order. Empty in a run that was
/// prepared without them.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct UsedClips(Vec<Vec<UsedClip>>);

#[derive(Serialize, Deserialize)]
struct UsedClip {
    id: String,
    /// A hash of its location in its data set. An id would not do: `golf/3` becomes `3` once no
    /// other file has that name.
    place: u64,
    /// A hash of its file or features, labels, captions and references. `None` if it cannot be read.
    content: Option<u64>,
}

impl UsedClips {
    /// Before extraction, while the sets still have their files.
    pub(super) fn of(sets: &[Annotated]) -> Self {
        let of_set = |set: &Annotated| {
            let used = (0..set.ids.len()).into_par_iter().filter(|&clip| set.is_used(clip));
            used.map(|clip| UsedClip {
                id: set.ids[clip].clone(),
                place: place(set, clip),
                content: content(set, clip),
            })
            .collect()
        };
        Self(sets.iter().map(of_set).collect())
    }

    /// Gives each clip the id that it had when the run began.
    pub(super) fn restore_ids(&self, sets: &mut [Annotated]) {
        for (set, used) in sets.iter_mut().zip(&self.0) {
            let ids = BTreeMap::from_iter(used.iter().map(|clip| (clip.place, &clip.id)));
            for clip in 0..set.ids.len() {
                if let Some(id) = ids.get(&place(set, clip)) {
                    set.ids[clip].clone_from(id);
                }
            }
        }
    }

    /// How the `sets` differ from those that the run began with, to follow "the labels changed".
    /// Clips that could not be read then do not count. `None` if they do not differ.
    pub(super) fn difference(&self, sets: &[Annotated], skipped: &Skipped) -> Option<String> {
        if self.0.len() != sets.len() {
            return Some(String::new());
        }
        let (mut changed, mut is_reordered) = (BTreeSet::new(), false);
        for ((set, old), new) in sets.iter().zip(&self.0).zip(&Self::of(sets).0) {
            let unread =
                old.iter().filter(|clip| clip.content.is_none() || skipped.has(set, &clip.id));
            let unread = BTreeSet::from_iter(unread.map(|clip| clip.place));
            let [old, new] = [old, new].map(|clips| {
                Vec::from_iter(clips.iter().filter(|clip| !unread.contains(&clip.place)))
            });
            let key = |clip: &&UsedClip| (clip.place, clip.content);
            is_reordered |= !old.iter().map(key).eq(new.iter().map(key));
            for (these, others) in [(&old, &new), (&new, &old)] {
                let others = BTreeSet::from_iter(others.iter().map(key));
                let own = these.iter().filter(|clip| !others.contains(&key(clip)));
                changed.extend(own.map(|clip| id_in_run(&clip.id, &set.name, sets.len())));
            }
        }
        match Vec::from_iter(changed) {
            ids if !ids.is_empty() => Some(format!(", for {}", examples(&ids))),
            _ => is_reordered.then(|| ", in their order".into()),
        }
    }

    /// The current errors of the skipped clips. A clip that was removed has none, and one that was
    /// mended gets a warning. The sets' ids must have been restored.
    pub(super) fn remaining_errors(
        &self,
        sets: &[Annotated],
        skipped: &Skipped,
        events: &mut Events,
    ) -> Vec<String> {
        let (mut files, mut is_unchanged) = (Vec::new(), true);
        for (set, used) in sets.iter().zip(&self.0) {
            let Clips::Files { clips, .. } = &set.clips else { continue };
            let now = (0..set.ids.len())
                .filter(|&clip| set.is_used(clip) && skipped.has(set, &set.ids[clip]));
            let then = used.iter().filter(|clip| skipped.has(set, &clip.id));
            is_unchanged &=
                now.clone().map(|clip| content(set, clip)).eq(then.map(|clip| clip.content));
            files.extend(now.map(|clip| &clips[clip]));
        }
        let mut errors = Vec::from_iter(sets.iter().flat_map(|set| set.errors.iter().cloned()));
        let is_same_count = errors.len() + files.len() == skipped.reasons.len();
        if self.0.is_empty() || (is_unchanged && is_same_count) {
            return skipped.reasons.clone();
        }
        let mut mended = Vec::new();
        for clip in files {
            match clip.probe() {
                Ok(()) => mended.push(&clip.id),
                Err(error) => errors.push(error.to_string()),
            }
        }
        if !mended.is_empty() {
            events.warn(format!(
                "{} clips were skipped when this run began, and stay out of it ({}); to learn \
                 from them, train into a new folder, with this run's store as --features",
                mended.len(),
                examples(&mended)
            ));
        }
        errors
    }
}

impl Skipped {
    pub(super) fn has(&self, set: &Annotated, id: &str) -> bool {
        self.ids.get(&set.name).is_some_and(|ids| ids.contains(id))
    }
}

fn hash(value: &impl Serialize) -> u64 {
    storage::hash(&serde_json::to_vec(value).unwrap_or_default())
}

fn place(set: &Annotated, clip: usize) -> u64 {
    let Clips::Files { clips, .. } = &set.clips else { return hash(&(&set.name, &set.ids[clip])) };
    let clip = &clips[clip];
    let name = clip.path.file_name().unwrap_or_default().to_string_lossy();
    hash(&(&set.name, &clip.folders, name, clip.seconds(), &clip.part))
}

fn content(set: &Annotated, clip: usize) -> Option<u64> {
    let footage = match &set.clips {
        Clips::Files { clips, .. } => clips[clip].fingerprint().ok()?,
        Clips::Stored(store) => format!("{} {}", store.backbone.name, checksum(store, clip)?),
        Clips::Absent => return None,
    };
    let labels = set.labels.get(&clip).into_iter().flatten().map(|label| (&label.text, label.kind));
    let sentences = [&set.captions, &set.references].map(|all| all.get(&clip));
    Some(hash(&(footage, Vec::from_iter(labels), sentences)))
}

fn checksum(store: &FeatureStore, row: usize) -> Option<u32> {
    let values = [store.frames(row).ok()?, store.regions(row).ok()?].concat();
    Some(crc32c::crc32c(&Vec::from_iter(values.into_iter().flat_map(f32::to_le_bytes))))
}
