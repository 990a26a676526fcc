//! Labels each word's relation to its head, once the whole tree is known.

use super::search::{Path, Task, first_actions};
use super::weights::{MAX_ACTIONS, hash_each, mix};
use super::words::{Word, word_at};

/// An index that is far outside any sentence, even with an offset.
const NO_WORD: usize = usize::MAX / 2;

/// What surrounds a word in the tree.
#[derive(Clone, Copy)]
struct Family {
    head: usize,
    first_child: usize,
    second_child: usize,
    last_child: usize,
    previous_sibling: usize,
    next_sibling: usize,
    /// A bit for the tag of each child on that side.
    left_tags: u64,
    right_tags: u64,
}

/// One step for each word but the root. Siblings follow one another, so that each can see the
/// relations of those before it.
pub(super) struct Labelling<'a> {
    words: &'a [Word],
    families: Vec<Family>,
    pub(super) order: Vec<usize>,
    relation_count: usize,
}

impl<'a> Labelling<'a> {
    pub(super) fn new(words: &'a [Word], heads: &[Option<usize>], relation_count: usize) -> Self {
        let childless = |head: &Option<usize>| Family {
            head: head.unwrap_or(NO_WORD),
            first_child: NO_WORD,
            second_child: NO_WORD,
            last_child: NO_WORD,
            previous_sibling: NO_WORD,
            next_sibling: NO_WORD,
            left_tags: 0,
            right_tags: 0,
        };
        let mut families: Vec<Family> = heads.iter().map(childless).collect();
        for (word, &head) in heads.iter().enumerate() {
            let Some(head) = head else { continue };
            let family = &mut families[head];
            let side = if word < head { &mut family.left_tags } else { &mut family.right_tags };
            *side |= 1 << (words[word].tag - 1);
            let previous = std::mem::replace(&mut family.last_child, word);
            if previous == NO_WORD {
                family.first_child = word;
            } else {
                family.second_child = family.second_child.min(word);
                (families[word].previous_sibling, families[previous].next_sibling) =
                    (previous, word);
            }
        }
        let mut order = Vec::with_capacity(words.len());
        for family in &families {
            let mut child = family.first_child;
            while child != NO_WORD {
                order.push(child);
                child = families[child].next_sibling;
            }
        }
        Self { words, families, order, relation_count }
    }
}

/// The relations of the earlier children of the current head.
#[derive(Clone, Copy, Default)]
pub(super) struct Siblings {
    /// A bit for each.
    relations: u64,
    /// One more than the latest, or 0.
    last: u8,
}

impl Task<MAX_ACTIONS> for Labelling<'_> {
    type State = Siblings;
    const BEAM: usize = 2;
    const MAX_LAG: i64 = 80;
    const MARGIN: i32 = 30;

    fn steps(&self) -> usize {
        self.order.len()
    }

    #[inline(always)]
    fn shared_features(&self, step: usize) -> impl AsRef<[u32]> {
        let index = self.order[step];
        let family = &self.families[index];
        let above = &self.families[family.head];
        let at = |index| word_at(self.words, index, 0);
        let (word, head, grandparent) = (at(index), at(family.head), at(above.head));
        let (first, second) = (at(family.first_child), at(family.second_child));
        let (previous, next) = (at(family.previous_sibling), at(family.next_sibling));
        let (before, after) = (word_at(self.words, index, -1), word_at(self.words, index, 1));
        let side = index < family.head;
        let pair = mix(mix(side.into(), word.class.into()), head.class.into());
        hash_each![0;
            [pair], [side, word.form], [side, word.tag], [side, head.form],
            [side, word.tag, head.tag], [side, word.form, head.tag], [side, word.tag, head.form],
            [side, word.form, head.form], [pair, index.abs_diff(family.head).min(5)],
            [pair, first.form], [side, word.tag, first.tag, second.tag], [pair, second.form],
            [first.form, head.form], [first.form, head.tag], [first.form, word.form],
            [pair, at(family.last_child).tag], [pair, family.left_tags],
            [side, word.tag, family.left_tags], [pair, family.right_tags],
            [side, word.class, head.tag, above.left_tags], [pair, above.right_tags],
            [pair, previous.tag], [pair, previous.form], [pair, next.tag], [pair, next.form],
            [pair, grandparent.class], [pair, at(above.first_child).form],
            [pair, before.tag], [pair, after.tag], [pair, word.shape, head.shape],
            [side, word.usual_tag, head.usual_tag], [pair, word.endings[2]],
        ]
    }

    #[inline(always)]
    fn features(&self, step: usize, paths: &[Path<Siblings>], path: usize) -> impl AsRef<[u32]> {
        let Siblings { relations, last } = paths[path].state;
        let index = self.order[step];
        let head = self.families[index].head;
        let (side, class) = (index < head, self.words[index].class);
        hash_each![100;
            [side, class, last], [side, class, relations], [side, self.words[head].tag, last],
        ]
    }

    fn allowed(&self, _step: usize, _siblings: &Siblings) -> u64 {
        first_actions(self.relation_count)
    }

    fn advance(&self, step: usize, paths: &[Path<Siblings>], path: usize, action: u8) -> Siblings {
        if self.families[self.order[step]].next_sibling == NO_WORD {
            return Siblings::default();
        }
        Siblings { relations: paths[path].state.relations | 1 << action, last: action + 1 }
    }
}
