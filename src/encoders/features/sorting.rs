//! Separates the clips that a store has from the clips that it still needs.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::Extraction;
use super::catalogue::Catalogue;
use super::sources::Source;
use crate::inputs::media::{self, Clip};
use crate::job::Events;

/// Clips, by what a store has of them.
#[derive(Default)]
pub(super) struct Sorted<'c> {
    /// Clips that the store lacks, or that have changed.
    pub(super) new: Vec<(&'c Clip, Source)>,
    /// Clips that the store has.
    pub(super) present: Vec<(&'c Clip, Source)>,
    /// Updated sources for stored clips that were recorded without [`Source::inside`].
    pub(super) fuller: Vec<Source>,
    pub(super) outcome: Extraction,
}

/// `count` frames are sampled from each clip.
pub(super) fn sort<'c>(
    clips: impl IntoIterator<Item = &'c Clip>,
    count: usize,
    catalogue: &Catalogue,
    events: &mut Events,
) -> Sorted<'c> {
    let clips = in_reading_order(clips);
    let groups = media::groups(&clips, count);
    let fingerprints: Vec<_> =
        groups.par_iter().flat_map_iter(|group| media::fingerprint_group(group, count)).collect();
    let mut sorted = Sorted::default();
    for (&clip, fingerprints) in clips.iter().zip(fingerprints) {
        let source = fingerprints.map(|fingerprints| Source::of_clip(clip, fingerprints));
        match source.and_then(|source| Ok((catalogue.has(&source)?, source))) {
            Ok((true, source)) => {
                sorted.outcome.present += 1;
                let stored =
                    catalogue.sources.get(&clip.id).filter(|stored| stored.inside.is_none());
                sorted
                    .fuller
                    .extend(stored.map(|stored| Source { blank: stored.blank, ..source.clone() }));
                sorted.present.push((clip, source));
            }
            Ok((false, source)) => sorted.new.push((clip, source)),
            Err(error) => sorted.outcome.skip_clip(clip, &error, events),
        }
    }
    sorted
}

/// Brings each video's segments together and in order, so that neighbours share their decoding.
fn in_reading_order<'c>(clips: impl IntoIterator<Item = &'c Clip>) -> Vec<&'c Clip> {
    let (mut clips, mut first_seen) = (Vec::from_iter(clips), BTreeMap::new());
    for (index, &clip) in clips.iter().enumerate() {
        first_seen.entry(&clip.path).or_insert(index);
    }
    clips.sort_by_cached_key(|clip| {
        let millisecond = clip.seconds().map(|seconds| (1000.0 * seconds.start) as u64);
        (first_seen[&clip.path], millisecond, clip.part.as_ref().map(|part| part.start))
    });
    clips
}
