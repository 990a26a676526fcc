//! Chooses each word's tag, from left to right.

use super::search::{Path, Task, first_actions};
use super::weights::{MAX_ACTIONS, hash_each};
use super::words::{Word, word_at};

/// A universal part of speech and a treebank tag, which are chosen as one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Tag {
    pub(super) universal: String,
    pub(super) treebank: String,
}

/// From 1 to [`MAX_ACTIONS`] tags, named by index.
pub(super) struct TagSet {
    pub(super) tags: Vec<Tag>,
    /// For each tag, the first with the same universal part of speech.
    classes: Vec<u8>,
    is_verb: Vec<bool>,
}

impl TagSet {
    pub(super) fn new(tags: Vec<Tag>) -> Self {
        let class = |tag: &Tag| tags.iter().position(|other| other.universal == tag.universal);
        let classes = tags.iter().map(|tag| class(tag).unwrap_or_default() as u8).collect();
        let is_verb = tags.iter().map(|tag| matches!(&*tag.universal, "VERB" | "AUX")).collect();
        Self { tags, classes, is_verb }
    }

    /// The tag's index, or that of the nearest tag if it was too rare to keep.
    pub(super) fn nearest(&self, universal: &str, treebank: &str) -> u8 {
        let mut tags = self.tags.iter();
        let same = tags.clone().position(|t| t.universal == universal && t.treebank == treebank);
        same.or_else(|| tags.position(|tag| tag.universal == universal)).unwrap_or_default() as u8
    }

    pub(super) fn assign(&self, words: &mut [Word], tags: &[u8]) {
        for (word, &tag) in words.iter_mut().zip(tags) {
            (word.tag, word.class) = (tag + 1, self.classes[usize::from(tag)] + 1);
        }
    }
}

pub(super) struct Tagging<'a> {
    pub(super) words: &'a [Word],
    pub(super) tag_set: &'a TagSet,
}

/// The tags chosen so far. Each field is a tag's index plus one, or 0 for none.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    last: u8,
    second_last: u8,
    /// Distinguishes the verb of "a man slices" from the noun of "a man eats apple slices".
    last_verb: u8,
    /// The latest tag that is not of the last one's part of speech: the "a" of "a dog park".
    before_run: u8,
}

impl Task<MAX_ACTIONS> for Tagging<'_> {
    type State = History;
    const BEAM: usize = 3;
    const MAX_LAG: i64 = 150;
    const MARGIN: i32 = 30;

    fn steps(&self) -> usize {
        self.words.len()
    }

    #[inline(always)]
    fn shared_features(&self, step: usize) -> impl AsRef<[u32]> {
        let [second_before, before, word, after, second_after] =
            [-2, -1, 0, 1, 2].map(|offset| word_at(self.words, step, offset));
        let stems = word.stem_classes;
        hash_each![0;
            [], [word.form], [word.shape, step == 0], [word.form, word.shape],
            [word.endings[0]], [word.endings[1]], [word.endings[2]], [word.endings[3]],
            [word.beginnings[0]], [word.beginnings[1]], [word.shape, word.endings[1]],
            [word.known_tags, word.is_rare], [word.usual_tag, word.is_rare], [stems],
            [word.usual_tag, stems], [word.usual_tag, word.shape, step == 0],
            [before.form], [before.endings[2]], [second_before.form],
            [after.form], [after.endings[2]], [after.known_tags], [after.usual_tag],
            [after.stem_classes], [second_after.form], [after.usual_tag, second_after.usual_tag],
            [before.form, word.form], [word.form, after.form], [word.form, after.usual_tag],
            [word.form, after.usual_tag, second_after.usual_tag],
            [stems, after.usual_tag], [stems, before.form], [stems, after.form],
            [before.shape, word.shape, after.shape],
        ]
    }

    #[inline(always)]
    fn features(&self, step: usize, paths: &[Path<History>], path: usize) -> impl AsRef<[u32]> {
        let History { last, second_last, last_verb, before_run } = paths[path].state;
        let [before, word, after] = [-1, 0, 1].map(|offset| word_at(self.words, step, offset));
        let is_last = step + 1 == self.words.len();
        hash_each![100;
            [last], [last, second_last], [last, word.form], [last, before.form],
            [last, word.stem_classes], [last, after.usual_tag], [last, last_verb],
            [last, before_run, last_verb == 0, is_last], [last_verb, word.form],
            [last, last_verb, word.stem_classes],
        ]
    }

    fn allowed(&self, _step: usize, _history: &History) -> u64 {
        first_actions(self.tag_set.tags.len())
    }

    fn advance(&self, _step: usize, paths: &[Path<History>], path: usize, tag: u8) -> History {
        let History { last, last_verb, before_run, .. } = paths[path].state;
        let class = |tag: u8| self.tag_set.classes[usize::from(tag)];
        let continues_run = last.checked_sub(1).map(class) == Some(class(tag));
        History {
            last: tag + 1,
            second_last: last,
            last_verb: if self.tag_set.is_verb[usize::from(tag)] { tag + 1 } else { last_verb },
            before_run: if continues_run { before_run } else { last },
        }
    }
}
