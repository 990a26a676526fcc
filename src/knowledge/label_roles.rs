//! Decides whether labels are classes, which describe a whole clip, or tags, which are loose words.

use std::collections::BTreeMap;

use base::Counter;

use super::class_names::label_key;
use super::labels::normalised;
use crate::inputs::ConceptKind;

/// Each class costs a classifier row and sentence embeddings, so more labels than this are tags.
const MAX_CLASSES: usize = 2000;
/// Fewer labels than this cannot show a long tail.
const MIN_TAGS: usize = 20;
/// A label on fewer clips than this is rare.
const COMMON: u32 = 5;

/// A label as written, and its kind if one was given.
pub(crate) type LabelKey = (String, Option<ConceptKind>);

/// The labels of one data set.
#[derive(Default)]
pub(crate) struct LabelSet {
    /// How many clips have each label.
    pub(crate) counts: BTreeMap<LabelKey, u32>,
    pub(crate) clips: usize,
    /// How many clips have more than one label.
    pub(crate) clips_with_several: usize,
    /// Every label is the name of its clip's folder.
    pub(crate) is_from_folders: bool,
    /// Every labelled clip has captions too, which say more.
    pub(crate) is_captioned: bool,
}

impl LabelSet {
    /// Why its labels are tags; `None` if they are classes.
    pub(super) fn reason_for_tags(&self) -> Option<&'static str> {
        let mut counts = Counter::default();
        self.counts.iter().for_each(|(label, &count)| counts.add(label_key(&label.0), count));
        let counts: Vec<u32> = counts.ranked().into_iter().map(|entry| entry.1).collect();
        let has_kind = |kind| self.counts.keys().any(|label| label.1 == Some(kind));
        let is_lone = |label: &&LabelKey| label.1.is_some() || !normalised(&label.0).contains(' ');
        let lone_words = self.counts.keys().filter(is_lone);
        let are_loose_words =
            has_long_tail(&counts) && 5 * lone_words.count() >= 4 * self.counts.len();
        if self.is_captioned {
            Some("their clips have captions")
        } else if counts.len() > MAX_CLASSES {
            Some("there are over 2,000 of them")
        } else if self.is_from_folders {
            None
        } else if has_kind(ConceptKind::Object) && has_kind(ConceptKind::Action) {
            Some("their kinds mix objects and actions")
        } else if 3 * self.clips_with_several > self.clips {
            Some("over a third of the clips have several")
        } else {
            are_loose_words.then_some("they are lone words, and many are on only a few clips")
        }
    }
}

/// Words follow Zipf's law: a few are on many clips, and a third or more are rare. `counts` fall.
fn has_long_tail(counts: &[u32]) -> bool {
    if counts.len() < MIN_TAGS {
        return false;
    }
    let [most, median, tail] = [0, counts.len() / 2, 2 * counts.len() / 3].map(|at| counts[at]);
    // More clips thicken the tail, and raise the commonest word further still.
    tail < COMMON && most >= 3 * tail * median
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(counts: impl Iterator<Item = u32>, name: impl Fn(usize) -> String) -> LabelSet {
        let counts: BTreeMap<_, _> =
            counts.enumerate().map(|(index, count)| ((name(index), None), count)).collect();
        LabelSet { clips: counts.values().sum::<u32>() as usize, counts, ..LabelSet::default() }
    }

    #[test]
    fn only_lone_words_with_a_long_tail_are_tags() {
        let zipf = || (1..=60).map(|rank| (30 / rank).max(1));
        let (word, name) = (|index| format!("word{index}"), |index| format!("bird_{index}"));
        assert!(set(zipf(), word).reason_for_tags().is_some());
        assert!(set(zipf(), name).reason_for_tags().is_none());
        let folders = LabelSet { is_from_folders: true, ..set(zipf(), word) };
        assert!(folders.reason_for_tags().is_none());
        for clips_each in [1, 30] {
            assert!(set([clips_each; 60].into_iter(), word).reason_for_tags().is_none());
        }
        let several = LabelSet { clips_with_several: 50, ..set([30; 3].into_iter(), word) };
        assert!(several.reason_for_tags().is_some());
    }

    #[test]
    fn a_larger_archive_s_words_are_still_tags_and_uneven_classes_are_not() {
        let are_tags = |count_at: fn(u32) -> u32, labels| {
            set((1..=labels).map(count_at), |index| format!("word{index}"))
                .reason_for_tags()
                .is_some()
        };
        assert!(are_tags(|rank| 500 / rank, 300));
        assert!(are_tags(|rank| 3000 / rank, 1000));
        // Every class has enough clips; or all have few.
        assert!(!are_tags(|rank| 3000 / rank, 100));
        assert!(!are_tags(|rank| 8 - rank / 5, 30));
    }
}
