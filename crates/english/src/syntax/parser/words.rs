//! What the models see of a word.

use super::lexicon::{Lexicon, normalised};
use super::weights::{hash_bytes, mix};

/// Hashes and small codes. The default stands for a position outside the sentence.
#[derive(Clone, Copy, Default)]
pub(super) struct Word {
    /// The word in lower case, or its shape if the lexicon lacks it.
    pub(super) form: u64,
    /// Its capitals, digits and marks.
    pub(super) shape: u64,
    /// Its last one to four bytes.
    pub(super) endings: [u64; 4],
    /// Its first one and three bytes.
    pub(super) beginnings: [u64; 2],
    /// A bit for each tag that the treebank gives it.
    pub(super) known_tags: u64,
    /// One more than its most frequent tag, or 0.
    pub(super) usual_tag: u8,
    pub(super) is_rare: bool,
    /// See [`Lexicon::stem_classes`].
    pub(super) stem_classes: u16,
    /// One more than the tag that was chosen, or 0.
    pub(super) tag: u8,
    /// As `tag`, but equal for all tags with one universal part of speech.
    pub(super) class: u8,
}

static OUTSIDE: Word = Word {
    form: 0,
    shape: 0,
    endings: [0; 4],
    beginnings: [0; 2],
    known_tags: 0,
    usual_tag: 0,
    is_rare: false,
    stem_classes: 0,
    tag: 0,
    class: 0,
};

/// The word at `offset` from `index`, which may both lie outside the sentence.
#[inline(always)]
pub(super) fn word_at(words: &[Word], index: usize, offset: isize) -> &Word {
    words.get(index.wrapping_add_signed(offset)).unwrap_or(&OUTSIDE)
}

impl Word {
    /// Word dropout: makes the word look like one that the treebank lacks.
    pub(super) fn forget(&mut self) {
        (self.form, self.known_tags, self.usual_tag, self.is_rare) = (self.shape, 0, 0, true);
    }
}

pub(super) fn describe(lexicon: &Lexicon, forms: &[&str]) -> Vec<Word> {
    // The lack of a capital says little in a sentence that has none.
    let has_capitals = forms.iter().any(|form| form.contains(char::is_uppercase));
    let describe = |form: &&str| {
        let text = normalised(form);
        let bytes = text.as_bytes();
        let mut word = Word {
            shape: shape(form, has_capitals),
            endings: [1, 2, 3, 4].map(|n| hash_bytes(&bytes[bytes.len().saturating_sub(n)..])),
            beginnings: [1, 3].map(|n| hash_bytes(&bytes[..bytes.len().min(n)])),
            stem_classes: lexicon.stem_classes(&text),
            ..Word::default()
        };
        match lexicon.usage(&text) {
            Some(usage) => {
                (word.form, word.known_tags) = (hash_bytes(bytes), usage.tags);
                (word.usual_tag, word.is_rare) = (usage.usual_tag + 1, usage.is_rare);
            }
            None => word.forget(),
        }
        word
    };
    forms.iter().map(describe).collect()
}

/// A hash of the kinds of character, with runs shortened: "T-shirt" is "X-x".
fn shape(form: &str, has_capitals: bool) -> u64 {
    let kinds = form.chars().map(|letter| match letter {
        _ if letter.is_uppercase() => 'X',
        _ if letter.is_alphabetic() => 'x',
        _ if letter.is_numeric() => '9',
        _ if letter.is_ascii() => letter,
        _ => '~',
    });
    let (mut hash, mut last) = (1 + u64::from(has_capitals), ' ');
    for kind in kinds {
        if std::mem::replace(&mut last, kind) != kind {
            hash = mix(hash, kind.into());
        }
    }
    hash
}
