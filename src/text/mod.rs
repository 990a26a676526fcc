//! Words: English inflection, WordNet and word vectors.

pub(crate) mod counter;
pub(crate) mod english;
pub(crate) mod language;
pub(crate) mod vectors;
pub(crate) mod wordnet;
