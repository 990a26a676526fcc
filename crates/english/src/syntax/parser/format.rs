//! The model file: a magic, a version, six sections that each follow their length, and a hash of
//! all that. Numbers are little-endian.

use super::Parser;
use super::lexicon::Lexicon;
use super::tagger::{Tag, TagSet};
use super::weights::{MAX_ACTIONS, Weights, hash_bytes};

const MAGIC: &[u8] = b"capsprout parser";
/// Raise it when the layout or any feature changes, as old weights then mean nothing.
const VERSION: u32 = 1;

impl Parser {
    /// `None` if the bytes are damaged, or not a model of this version.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (content, hash) = bytes.split_last_chunk()?;
        let mut rest = content.strip_prefix(MAGIC)?.strip_prefix(&VERSION.to_le_bytes())?;
        if hash_bytes(content) != u64::from_le_bytes(*hash) {
            return None;
        }
        let mut section = || {
            let (length, after) = rest.split_first_chunk()?;
            let length = u64::from_le_bytes(*length).try_into().ok()?;
            rest = after.get(length..)?;
            Some(&after[..length])
        };
        let tag = |line: &str| {
            let (universal, treebank) = line.split_once('\t')?;
            Some(Tag { universal: universal.into(), treebank: treebank.into() })
        };
        let parser = Self {
            tag_set: TagSet::new(actions(section()?, tag)?),
            relations: actions(section()?, |line| Some(line.to_owned()))?,
            lexicon: Lexicon::from_text(str::from_utf8(section()?).ok()?)?,
            tag_weights: Weights::from_bytes(section()?)?,
            head_weights: Weights::from_bytes(section()?)?,
            relation_weights: Weights::from_bytes(section()?)?,
        };
        rest.is_empty().then_some(parser)
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let tags = self.tag_set.tags.iter();
        let tags: String =
            tags.map(|tag| format!("{}\t{}\n", tag.universal, tag.treebank)).collect();
        let mut bytes = [MAGIC, &VERSION.to_le_bytes()].concat();
        for section in [
            tags.into_bytes(),
            (self.relations.join("\n") + "\n").into_bytes(),
            self.lexicon.to_text().into_bytes(),
            self.tag_weights.to_bytes(),
            self.head_weights.to_bytes(),
            self.relation_weights.to_bytes(),
        ] {
            bytes.extend((section.len() as u64).to_le_bytes());
            bytes.extend(section);
        }
        bytes.extend(hash_bytes(&bytes).to_le_bytes());
        bytes
    }
}

/// A section that lists a model's output classes, one to a line.
fn actions<T>(section: &[u8], read: impl Fn(&str) -> Option<T>) -> Option<Vec<T>> {
    let lines = str::from_utf8(section).ok()?.split_terminator('\n');
    let actions: Vec<T> = lines.map(read).collect::<Option<_>>()?;
    (1..=MAX_ACTIONS).contains(&actions.len()).then_some(actions)
}
