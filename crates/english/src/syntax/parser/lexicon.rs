//! The words of the treebank: their tags, and their lemmas where spelling does not tell.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base::Counter;
use rustc_hash::FxHashMap;

use super::spelling::{Ending, stems};
use super::tagger::TagSet;
use super::vocabulary::{IRREGULAR_FORMS, NOUNS, VERBS, VERBS_AND_NOUNS};
use crate::syntax::conllu::Token;

const NOUN: u8 = 1;
const VERB: u8 = 2;
const MODIFIER: u8 = 4;
/// A tag on fewer than one in this many uses of a word is taken for an annotation error.
const RAREST_TAG: u32 = 40;
const MIN_COMMON_COUNT: u32 = 4;

/// How the treebank uses a word.
#[derive(Clone, Copy)]
pub(super) struct Usage {
    /// A bit for each tag.
    pub(super) tags: u64,
    pub(super) usual_tag: u8,
    pub(super) is_rare: bool,
}

/// All its words are [`normalised`].
#[derive(Default)]
pub(super) struct Lexicon {
    usages: FxHashMap<String, Usage>,
    /// The classes that each lemma belongs to.
    lemmas: FxHashMap<String, u8>,
    /// For a form, treebank tags with the lemma under each.
    exceptions: FxHashMap<String, BTreeMap<String, String>>,
}

/// In lower case and with straight quotation marks.
pub(super) fn normalised(form: &str) -> Cow<'_, str> {
    if form.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return form.into();
    }
    form.to_lowercase().replace(['‘', '’'], "'").replace(['“', '”'], "\"").into()
}

impl Lexicon {
    pub(super) fn learn<'a>(tokens: impl Iterator<Item = &'a Token>, tag_set: &TagSet) -> Self {
        let mut lexicon = Self::default();
        let mut tag_counts: FxHashMap<_, Counter<u8>> = FxHashMap::default();
        let mut lemma_counts: FxHashMap<_, Counter<_>> = FxHashMap::default();
        for token in tokens.filter(|token| !token.features.contains("Typo=Yes")) {
            let (form, lemma) = (normalised(&token.form), normalised(&token.lemma));
            let tag = tag_set.nearest(&token.universal_tag, &token.treebank_tag);
            tag_counts.entry(form.clone()).or_default().add(tag, 1);
            match token.universal_tag.as_str() {
                "NOUN" => lexicon.add_lemma(&lemma, NOUN),
                "VERB" => lexicon.add_lemma(&lemma, VERB),
                "ADJ" | "ADV" => lexicon.add_lemma(&lemma, MODIFIER),
                _ => {}
            }
            lemma_counts.entry((form, token.treebank_tag.as_str())).or_default().add(lemma, 1);
        }
        for (list, classes) in [(VERBS, VERB), (VERBS_AND_NOUNS, VERB | NOUN), (NOUNS, NOUN)] {
            list.split(' ').for_each(|lemma| lexicon.add_lemma(lemma, classes));
        }
        for (form, counts) in tag_counts {
            let total = counts.total();
            let usual = counts.iter().filter(|&(_, count)| count * RAREST_TAG >= total);
            let usage = Usage {
                tags: usual.map(|(tag, _)| 1 << tag).sum(),
                usual_tag: counts.commonest().map_or(0, |(&tag, _)| tag),
                is_rare: total < MIN_COMMON_COUNT,
            };
            lexicon.usages.insert(form.into_owned(), usage);
        }
        for ((form, tag), counts) in &lemma_counts {
            let by_rule = lexicon.lemma_by_rule(form, tag);
            if let Some((lemma, _)) = counts.commonest().filter(|&(lemma, _)| *lemma != by_rule) {
                lexicon.add_exception(form, tag, lemma);
            }
        }
        for (tags, pairs) in IRREGULAR_FORMS {
            for (form, lemma) in pairs.split(' ').filter_map(|pair| pair.split_once('>')) {
                tags.split(' ').for_each(|tag| lexicon.add_exception(form, tag, lemma));
            }
        }
        lexicon
    }

    fn add_lemma(&mut self, lemma: &str, classes: u8) {
        *self.lemmas.entry(lemma.into()).or_default() |= classes;
    }

    fn add_exception(&mut self, form: &str, tag: &str, lemma: &str) {
        self.exceptions.entry(form.into()).or_default().insert(tag.into(), lemma.into());
    }

    pub(super) fn usage(&self, word: &str) -> Option<Usage> {
        self.usages.get(word).copied()
    }

    fn classes(&self, lemma: &str) -> u8 {
        self.lemmas.get(lemma).copied().unwrap_or_default()
    }

    /// The word's ending with the classes of its stems and of itself as a lemma. This tells that
    /// "juggles" is a verb though the treebank has only "juggling".
    pub(super) fn stem_classes(&self, word: &str) -> u16 {
        let word = word.rsplit('-').next().unwrap_or(word);
        let endings = [Ending::S, Ending::Ing, Ending::Ed, Ending::Er, Ending::Est];
        let inflected = endings.into_iter().zip(1..).find_map(|(ending, code)| {
            let classes = stems(word, ending).into_iter().map(|stem| self.classes(&stem));
            Some(code << 3 | classes.reduce(|all, classes| all | classes)?)
        });
        u16::from_le_bytes([self.classes(word), inflected.unwrap_or_default()])
    }

    /// In lower case, except for a name or "I".
    pub(super) fn lemma(&self, form: &str, treebank_tag: &str) -> String {
        let word = normalised(form);
        // The two past forms are often spelt alike, and the treebank may show only one.
        let related_tag = match treebank_tag {
            "VBD" => "VBN",
            "VBN" => "VBD",
            tag => tag,
        };
        let by_tag = self.exceptions.get(&*word);
        let exception = by_tag.and_then(|map| map.get(treebank_tag).or(map.get(related_tag)));
        let lemma = exception.cloned().unwrap_or_else(|| self.lemma_by_rule(&word, treebank_tag));
        match treebank_tag {
            "PRP" if lemma == "i" => "I".into(),
            "NNP" | "NNPS" => {
                let is_shared = |&(cased, lower): &(char, char)| cased.to_lowercase().eq([lower]);
                let shared = form.chars().zip(lemma.chars()).take_while(is_shared).count();
                form.chars().take(shared).chain(lemma.chars().skip(shared)).collect()
            }
            _ => lemma,
        }
    }

    /// The first stem that is a known lemma, or else the likeliest.
    fn lemma_by_rule(&self, word: &str, treebank_tag: &str) -> String {
        let (ending, class) = match treebank_tag {
            "NNS" | "NNPS" => (Ending::S, NOUN),
            "VBZ" => (Ending::S, VERB),
            "VBG" => (Ending::Ing, VERB),
            "VBD" | "VBN" => (Ending::Ed, VERB),
            "JJR" | "RBR" => (Ending::Er, MODIFIER),
            "JJS" | "RBS" => (Ending::Est, MODIFIER),
            _ => return word.into(),
        };
        let (start, last_part) = word.split_at(word.rfind('-').map_or(0, |hyphen| hyphen + 1));
        let stems = stems(last_part, ending);
        let known = stems.iter().find(|stem| self.classes(stem) & class != 0);
        known.or(stems.first()).map_or_else(|| word.into(), |stem| format!("{start}{stem}"))
    }

    /// Sorted lines of columns, of which the first gives the kind of entry.
    pub(super) fn to_text(&self) -> String {
        let usages = self.usages.iter().map(|(word, Usage { tags, usual_tag, is_rare })| {
            format!("u\t{word}\t{tags:x}\t{usual_tag}\t{}\n", u8::from(*is_rare))
        });
        let lemmas = self.lemmas.iter().map(|(lemma, classes)| format!("l\t{lemma}\t{classes}\n"));
        let exceptions = self.exceptions.iter().flat_map(|(form, lemmas)| {
            lemmas.iter().map(move |(tag, lemma)| format!("e\t{form}\t{tag}\t{lemma}\n"))
        });
        let mut lines: Vec<String> = usages.chain(lemmas).chain(exceptions).collect();
        lines.sort_unstable();
        lines.concat()
    }

    pub(super) fn from_text(text: &str) -> Option<Self> {
        let mut lexicon = Self::default();
        for line in text.split_terminator('\n') {
            match line.split('\t').collect::<Vec<_>>()[..] {
                ["u", word, tags, usual_tag, is_rare] => {
                    let usage = Usage {
                        tags: u64::from_str_radix(tags, 16).ok()?,
                        usual_tag: usual_tag.parse().ok().filter(|&tag| tag < u8::MAX)?,
                        is_rare: is_rare == "1",
                    };
                    lexicon.usages.insert(word.into(), usage);
                }
                ["l", lemma, classes] => lexicon.add_lemma(lemma, classes.parse().ok()?),
                ["e", form, tag, lemma] => lexicon.add_exception(form, tag, lemma),
                _ => return None,
            }
        }
        Some(lexicon)
    }
}
