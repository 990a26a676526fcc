//! Whether a text is English, and which of two texts is in the language of a third.

use std::collections::BTreeSet;

/// Text is classified in blocks of about this many words, to catch a file that is partly foreign.
const BLOCK_WORDS: usize = 100;
/// Shorter words, such as "a", "in" and "de", belong to many languages.
const LONG_WORD_BYTES: usize = 3;
/// Common in English sentences on any subject, and rare in other languages.
const GRAMMAR_WORDS: [&str; 12] =
    ["the", "and", "with", "are", "from", "his", "its", "their", "that", "this", "into", "while"];

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|letter: char| !letter.is_alphabetic());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// Word counts over one block of text.
#[derive(Default)]
struct Block {
    /// Runs of words between commas, stops and line ends.
    phrases: usize,
    words: usize,
    known: usize,
    long: usize,
    long_known: usize,
    grammar: usize,
    /// Words with an accent, or in another script.
    not_ascii: usize,
    first_text: String,
}

impl Block {
    /// In English captions over 75% of the long words are known, and in other languages under 35%.
    /// English jargon may have as few, so there must be a second sign.
    fn is_foreign(&self) -> bool {
        let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
        let known = share(self.long_known, self.long);
        let has_foreign_letters = share(self.not_ascii, self.words) >= 0.05;
        let is_list = self.words < 3 * self.phrases;
        if is_list {
            return known < 0.25 && has_foreign_letters;
        }
        known < 0.4
            && (self.long >= 3 || has_foreign_letters)
            && share(self.known, self.words) < 0.6
            && share(self.grammar, self.long) < 0.04
    }
}

/// Watches a stream of sentences or tags for text that is not English.
pub struct EnglishCheck<'a> {
    knows: &'a dyn Fn(&str) -> bool,
    block: Block,
    classified_words: usize,
    foreign_words: usize,
    example: Option<String>,
}

impl<'a> EnglishCheck<'a> {
    /// `knows` says whether a lower-case word is in an English lexicon.
    pub fn new(knows: &'a dyn Fn(&str) -> bool) -> Self {
        Self {
            knows,
            block: Block::default(),
            classified_words: 0,
            foreign_words: 0,
            example: None,
        }
    }

    pub fn add(&mut self, text: &str) {
        let block = &mut self.block;
        if block.words == 0 {
            block.first_text = text.into();
        }
        for phrase in text.split([',', ';', '.', '|', '/', '#', '\t']) {
            let before = block.words;
            for word in words(phrase) {
                let (is_known, is_long) = ((self.knows)(&word), word.len() >= LONG_WORD_BYTES);
                block.words += 1;
                block.known += usize::from(is_known);
                block.long += usize::from(is_long);
                block.long_known += usize::from(is_long && is_known);
                block.grammar += usize::from(GRAMMAR_WORDS.contains(&word.as_str()));
                block.not_ascii += usize::from(!word.is_ascii());
            }
            block.phrases += usize::from(block.words > before);
        }
        if block.words >= BLOCK_WORDS {
            self.classify_block();
        }
    }

    fn classify_block(&mut self) {
        let block = std::mem::take(&mut self.block);
        self.classified_words += block.words;
        if block.is_foreign() {
            self.foreign_words += block.words;
            self.example.get_or_insert(block.first_text);
        }
    }

    pub fn classified_words(&self) -> usize {
        self.classified_words
    }

    /// The start of the first foreign block, if over a quarter of the text so far is not English.
    pub fn foreign_example(&mut self) -> Option<&str> {
        self.classify_block();
        self.example.as_deref().filter(|_| 4 * self.foreign_words > self.classified_words)
    }
}

/// Whether the second of two texts, and not the first, is in the language of the `reference`. All
/// three need spaces between their words.
pub fn is_swapped(first: &[String], second: &[String], reference: &[String]) -> bool {
    let vocabulary: BTreeSet<String> = reference.iter().flat_map(|text| words(text)).collect();
    let [first, second] = [first, second].map(|text| {
        let all = Vec::from_iter(text.iter().flat_map(|line| words(line)));
        let known = all.iter().filter(|&word| vocabulary.contains(word)).count();
        known as f64 / all.len().max(1) as f64
    });
    second >= 0.25 && second > 2.0 * first
}
