//! Chooses each word's head, by the arc-hybrid transitions (Kuhlmann and others, 2011).
//!
//! n shifts and n − 1 attachments leave one word on the stack, so the result is always a tree.

use super::search::{Path, Task};
use super::weights::hash_each;
use super::words::{Word, word_at};

/// Moves the next word onto the stack.
const SHIFT: u8 = 0;
/// Left-arc: attaches the top of the stack to the next word.
const LEFT: u8 = 1;
/// Right-arc: attaches the top of the stack to the word below it.
const RIGHT: u8 = 2;
/// Three, rounded up so that a row of weights is one load.
const ACTIONS: usize = 4;
/// An index that is far outside any sentence, even with an offset.
const NO_WORD: u32 = u32::MAX / 2;

/// A word, with the dependents attached to it so far.
#[derive(Clone, Copy)]
struct Subtree {
    word: u32,
    /// The first word that it covers.
    start: u32,
    /// The two outermost children on each side, the outer one first.
    left: [u32; 2],
    right: [u32; 2],
    /// A bit for the part of speech of each child on that side.
    left_classes: u64,
    right_classes: u64,
}

impl Subtree {
    fn new(word: u32) -> Self {
        let none = [NO_WORD; 2];
        Self { word, start: word, left: none, right: none, left_classes: 0, right_classes: 0 }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Stack {
    top: Subtree,
    /// The path whose `top` lies under this one, so that paths share the rest of their stacks.
    below: usize,
    /// The word under the top.
    second: u32,
    next: Subtree,
}

impl Default for Stack {
    fn default() -> Self {
        Self { top: Subtree::new(NO_WORD), below: 0, second: NO_WORD, next: Subtree::new(0) }
    }
}

pub(super) struct Attaching<'a> {
    pub(super) words: &'a [Word],
}

impl Task<ACTIONS> for Attaching<'_> {
    type State = Stack;
    const BEAM: usize = 8;
    const MAX_LAG: i64 = 330;
    const MARGIN: i32 = 60;

    fn steps(&self) -> usize {
        (2 * self.words.len()).saturating_sub(1)
    }

    /// Named as in the literature: s0, s1, s2 go down the stack and b0, b1, b2 along the words
    /// to come. l and r are the outermost children, and l2 and r2 the next ones in.
    #[inline(always)]
    fn features(&self, _step: usize, paths: &[Path<Stack>], path: usize) -> impl AsRef<[u32]> {
        let Stack { top, below, next, .. } = &paths[path].state;
        let Stack { top: second, below, .. } = &paths[*below].state;
        let third = &paths[*below].state.top;
        let near = |index: u32, offset| word_at(self.words, index as usize, offset);
        let at = |index: u32| near(index, 0);
        let (s0, s1, s2) = (at(top.word), at(second.word), at(third.word));
        let (b0, b1, b2) = (at(next.word), near(next.word, 1), near(next.word, 2));
        let (s0l, s0l2, s0r) = (at(top.left[0]), at(top.left[1]), at(top.right[0]));
        let (s1l, s1r, s1r2) = (at(second.left[0]), at(second.right[0]), at(second.right[1]));
        let (b0l, b0l2, s0r2) = (at(next.left[0]), at(next.left[1]), at(top.right[1]));
        let (before_s0, before_b0) = (near(top.start, -1), near(next.start, -1));
        let (ahead, behind) = (distance(top.word, next.word), distance(second.word, top.word));
        hash_each![0;
            [s0.form], [s0.tag], [s0.form, s0.tag], [s1.form, s1.tag], [b0.form, b0.tag],
            [b1.form], [b0.tag, b1.form],
            [s0.tag, b0.tag], [s0.form, b0.form], [s0.form, b0.tag], [s0.tag, b0.form],
            [s1.tag, s0.tag], [s1.form, s0.form], [s1.form, s0.tag], [s1.tag, s0.form],
            [s0.tag, b0.tag, b1.tag], [s1.tag, s0.tag, b0.tag], [s2.tag, s1.tag, s0.tag],
            [b0.tag, b1.tag, b2.tag], [s0.form, b0.tag, b1.tag], [s0.class, b0.form, b1.class],
            [s1.class, s0.form, b0.class], [s1.class, s0.class, b0.form],
            [s0.class, b0.class, b1.class, b2.class], [s1.class, s0.class, b0.class, b1.class],
            [s2.class, s1.class, s0.class, b0.class],
            [s0.class, b0.class, b1.class, b2.class, near(next.word, 3).class],
            [s0.tag, b0.tag, ahead], [s0.form, ahead], [b0.form, ahead],
            [s1.tag, s0.tag, behind], [s1.class, s0l.form, behind],
            [s0.tag, b0.tag, b0l.tag], [s0.tag, s0l.tag, b0.tag], [s0.tag, s0r.tag, b0.tag],
            [s1.tag, s0.tag, s0l.tag], [s1.tag, s1r.tag, s0.tag], [s1.tag, s1l.tag, s0.tag],
            [s1.class, s0.class, s0r.tag],
            [s1.form, s0l.form], [s1.tag, s0l.form, s0.tag], [s1.class, s0l.form, s0.form],
            [s1.form, s0l.form, s0.class], [s1l.form, s1.class, s0l.form, s0.class],
            [s0.form, b0l.form], [s0.tag, b0l.form, b0.tag], [s0l.form, s0.class, b0.tag],
            [s0l.form, s0.class, b0l.form, b0.class], [s0.class, s0r.form, b0.class],
            [s2.class, s1.class, s0l.form, s0.class], [s2.form, s0l.form],
            [s0.tag, s0l.tag, s0l2.tag], [s0.tag, s0r.tag, s0r2.tag], [b0.tag, b0l.tag, b0l2.tag],
            [s1.tag, s1r.tag, s1r2.tag], [s1.class, s0.class, s0l.tag, s0l2.form],
            [s0.tag, top.left_classes], [s0.tag, top.right_classes], [b0.tag, next.left_classes],
            [s0.form, top.right_classes], [s1.form, second.right_classes, s0.class],
            [s0.class, top.left_classes, b0.class, next.left_classes],
            [s1.tag, s0.tag, top.left_classes], [s0.class, b0.tag, next.left_classes],
            [s1.class, second.left_classes, s0.class, top.left_classes],
            [s1.class, before_s0.tag, at(top.start).tag, s0.class],
            [s0.class, before_b0.tag, at(next.start).tag, b0.class],
            [s0.class, s0.shape, b0.class, b0.shape], [s1.class, s1.shape, s0.class, s0.shape],
            [s0.tag, s0.usual_tag, b0.class], [s1.class, s0.tag, s0.usual_tag],
            [s0.class, b0.tag, b0.usual_tag],
        ]
    }

    fn allowed(&self, _step: usize, stack: &Stack) -> u64 {
        let has_next = (stack.next.word as usize) < self.words.len();
        u64::from(has_next) << SHIFT
            | u64::from(has_next && stack.top.word != NO_WORD) << LEFT
            | u64::from(stack.second != NO_WORD) << RIGHT
    }

    #[inline(always)]
    fn advance(&self, _step: usize, paths: &[Path<Stack>], path: usize, action: u8) -> Stack {
        let Stack { top: child, below, next, .. } = paths[path].state;
        if action == SHIFT {
            let following = Subtree::new(next.word + 1);
            return Stack { top: next, below: path, second: child.word, next: following };
        }
        let mut stack = Stack { next, ..paths[below].state };
        let class = 1 << (self.words[child.word as usize].class - 1);
        if action == LEFT {
            stack.next.left = [child.word, next.left[0]];
            stack.next.left_classes |= class;
            stack.next.start = child.start;
        } else {
            stack.top.right = [child.word, stack.top.right[0]];
            stack.top.right_classes |= class;
        }
        stack
    }
}

/// Exact up to 4, then in two bands; 0 without a first word.
fn distance(first: u32, second: u32) -> u32 {
    match second.saturating_sub(first) {
        near @ 0..5 => near,
        5..10 => 5,
        _ => 6,
    }
}

pub(super) fn heads_from(actions: &[u8]) -> Vec<Option<usize>> {
    let (mut heads, mut stack) = (Vec::new(), Vec::new());
    for &action in actions {
        if action == SHIFT {
            stack.push(heads.len());
            heads.push(None);
        } else if let Some(child) = stack.pop() {
            heads[child] = if action == LEFT { Some(heads.len()) } else { stack.last().copied() };
        }
    }
    heads
}

/// The actions that build a tree, or `None` if it has crossing arcs or several roots.
pub(super) fn actions_for(heads: &[Option<usize>]) -> Option<Vec<u8>> {
    let mut missing_children = vec![0; heads.len()];
    heads.iter().flatten().for_each(|&head| missing_children[head] += 1);
    let (mut actions, mut stack, mut next) = (Vec::new(), Vec::<usize>::new(), 0);
    while next < heads.len() || stack.len() > 1 {
        let complete = stack.last().filter(|&&top| missing_children[top] == 0);
        match complete.and_then(|&top| heads[top]) {
            Some(head) if head == next || stack.iter().nth_back(1) == Some(&head) => {
                actions.push(if head == next { LEFT } else { RIGHT });
                missing_children[head] -= 1;
                stack.pop();
            }
            _ if next == heads.len() => return None,
            _ => {
                actions.push(SHIFT);
                stack.push(next);
                next += 1;
            }
        }
    }
    Some(actions)
}

/// Whether the action gives a word the wrong head, or shifts past that word's gold head.
pub(super) fn is_mistake(heads: &[Option<usize>], stack: &Stack, action: u8) -> bool {
    let (top, next) = (stack.top.word as usize, stack.next.word as usize);
    let Some(&head) = heads.get(top) else { return false };
    match action {
        SHIFT => head == Some(next),
        LEFT => head != Some(next),
        _ => head != Some(stack.second as usize),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn actions_rebuild_a_tree_without_crossing_arcs() {
        let heads = [Some(1), None, Some(3), Some(1)];
        let actions = actions_for(&heads).unwrap();
        assert_eq!(actions, [SHIFT, LEFT, SHIFT, SHIFT, LEFT, SHIFT, RIGHT]);
        assert_eq!(heads_from(&actions), heads);
        assert_eq!(actions_for(&[Some(2), Some(3), None, Some(2)]), None);
        assert_eq!(actions_for(&[None, None]), None);
    }
}
