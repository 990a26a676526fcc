//! Finds validation clips that are copies of training clips, and so would reward memorising.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use base::examples;
use rayon::prelude::*;

use super::{Annotated, Clips};
use crate::inputs::ids::split_stretch_id;
use crate::job::{Events, storage};

/// A clip of one of a run's data sets.
#[derive(Clone, Copy)]
struct Member {
    set: usize,
    clip: usize,
}

/// Names the copies, and takes their references away. Files are compared by their bytes, and
/// stored clips by their features.
pub(in crate::run) fn leave_out_copies(sets: &mut [Annotated], events: &mut Events) {
    let members = |test: fn(&Annotated, usize) -> bool| -> Vec<Member> {
        let all = (0..sets.len())
            .flat_map(|set| (0..sets[set].ids.len()).map(move |clip| Member { set, clip }));
        all.filter(|member| test(&sets[member.set], member.clip)).collect()
    };
    let validation = members(|set, clip| set.is_used(clip) && !set.is_trained_on(clip));
    if validation.is_empty() {
        return;
    }
    let sketches = |members: Vec<Member>| -> Vec<(String, Member)> {
        let sketch = |member: Member| Some((sets[member.set].sketch(member.clip)?, member));
        members.into_par_iter().filter_map(sketch).collect()
    };
    let mut training: BTreeMap<String, Vec<Member>> = BTreeMap::new();
    for (sketch, member) in sketches(members(Annotated::is_trained_on)) {
        training.entry(sketch).or_default().push(member);
    }
    let mut digests = BTreeMap::new();
    let mut content = |member: Member| sets[member.set].content(member.clip, &mut digests);
    let (mut copies, mut named) = (Vec::new(), BTreeSet::new());
    for (sketch, copy) in sketches(validation) {
        let Some(alike) = training.get(&sketch) else { continue };
        let Some(own) = content(copy) else { continue };
        if let Some(original) = alike.iter().find(|&&other| content(other).as_ref() == Some(&own)) {
            let [copy_id, original_id] = [copy, *original].map(|it| &sets[it.set].ids[it.clip]);
            named.insert(format!("{copy_id} = {original_id}"));
            copies.push(copy);
        }
    }
    if copies.is_empty() {
        return;
    }
    for copy in &copies {
        sets[copy.set].references.remove(&copy.clip);
    }
    let (count, pairs) = (copies.len(), examples(&Vec::from_iter(named)));
    events.warn(format!(
        "{count} validation clips are copies of training clips, and are left out ({pairs})"
    ));
    if sets.iter().map(|set| set.references.len()).sum::<usize>() < 2 {
        sets.iter_mut().for_each(|set| set.references.clear());
        events.warn("too few validation clips remain, so the run goes without references");
    }
}

fn digest(values: &[f32]) -> String {
    storage::digest(&Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes())))
}

impl Annotated {
    /// A cheap hash that is equal for copies. `None` for an unreadable clip, reported elsewhere.
    fn sketch(&self, clip: usize) -> Option<String> {
        match &self.clips {
            Clips::Files { clips, .. } => {
                let timing = split_stretch_id(&self.ids[clip]).map(|(_, timing)| timing);
                Some(format!("{} {timing:?}", clips[clip].fingerprint().ok()?))
            }
            Clips::Stored(store) => Some(digest(&store.frames(store.row(&self.ids[clip])?).ok()?)),
            Clips::Absent => None,
        }
    }

    /// A full hash, to confirm equal sketches. `digests` caches the hashes of files.
    fn content(
        &self,
        clip: usize,
        digests: &mut BTreeMap<PathBuf, Option<String>>,
    ) -> Option<String> {
        match &self.clips {
            Clips::Files { clips, .. } if clips[clip].is_folder => Some(String::new()),
            Clips::Files { clips, .. } => {
                let digest =
                    |path: &PathBuf| storage::digest_files(std::slice::from_ref(path)).ok();
                digests.entry(clips[clip].path.clone()).or_insert_with_key(digest).clone()
            }
            Clips::Stored(store) => Some(digest(&store.regions(store.row(&self.ids[clip])?).ok()?)),
            Clips::Absent => None,
        }
    }
}
