//! Sentence retrieval and minimum Bayes risk (MBR) selection, which earn most of the score.
//!
//! A clip has no references, so the corpus sentences that suit it stand in for them. They are
//! retrieved by a text encoder (`text_space`, `neighbours`) and by the clip's concepts (`index`).
//! Trees, pseudo sentences and beam hypotheses are then ranked by their expected CIDEr-D against
//! those sentences (`mbr`). Settings and stored files call the retrieved sentences a *pool*, and
//! that utility *agreement*.

mod aids;
mod index;
mod mbr;
pub(crate) mod neighbours;
mod ngrams;
mod proofreading;
mod sums;
mod text_space;
mod word_space;
mod word_sums;

pub(crate) use aids::Aids;
pub(crate) use index::{RETRIEVED_BY_CONCEPTS, SentenceIndex};
pub(crate) use mbr::Retrieved;
pub(crate) use proofreading::Proofreader;
pub(crate) use text_space::{Estimates, TextSpace, text_vectors};
pub(crate) use word_space::WordSpace;

/// How many sentences the text encoder retrieves for a clip.
pub(crate) const RETRIEVED_BY_TEXT: usize = 2000;
/// The share of their weight that a labelled clip moves to the sentences that name its label.
pub(crate) const LABEL_SHARE: f32 = 0.25;
/// Sentences that a text encoder retrieved are far better references, so the weight of the MBR
/// utility (`captioner.pool_weight`) is multiplied by this.
pub(crate) const TEXT_TRUST: f32 = 12.0;

/// Corpus sentences by number, with weights.
pub(crate) type Nearest = Vec<(u32, f32)>;

/// `trees.pool_sharpness`, `trees.references` and `trees.caution`.
#[derive(Clone, Copy)]
pub(crate) struct RetrievalSettings {
    pub(crate) sharpness: f32,
    pub(crate) references: u32,
    pub(crate) caution: f32,
}
