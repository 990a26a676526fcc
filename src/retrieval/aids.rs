//! What stands in for a larger sample of the corpus when its words' vectors are fitted: sentences
//! whose vectors cost nothing, and the vectors of the concepts' names.

use std::collections::BTreeSet;

use nn::kernels::add_scaled;

use super::word_sums::{Bags, Known, LEAST_SENTENCES, known_words};

/// A word starts from this much of its concept's vector, as it is one of several in a sentence.
const NAME_SHARE: f32 = 0.5;

pub(crate) struct Aids {
    /// Sentences from outside the corpus, and their vectors straight from the tower.
    pub(crate) sentences: Vec<String>,
    pub(crate) vectors: Vec<f32>,
    /// The words that name a concept, with its number. Of two alike, the later counts.
    pub(crate) forms: Vec<(String, u32)>,
}

impl Aids {
    /// The words in alphabetical order, and their vectors. `vectors` are those of the `sample` and
    /// then of these sentences, and `names` those of the concepts, all centred.
    pub(super) fn fit(
        &self,
        sample: impl Iterator<Item = String>,
        vectors: Vec<f32>,
        names: &[f32],
        width: usize,
    ) -> (Vec<String>, Vec<f32>) {
        let sentences = Vec::from_iter(sample.chain(self.sentences.iter().cloned()));
        let all = Vec::from_iter(0..sentences.len() as u32);
        let common = known_words(&sentences, &all, LEAST_SENTENCES).into_keys();
        let words = BTreeSet::from_iter(common.chain(self.forms.iter().map(|form| &*form.0)));
        let known: Known = words.iter().copied().zip(0..).collect();
        let mut prior = vec![0.0; known.len() * width];
        for (form, concept) in &self.forms {
            let own = &mut prior[known[&**form] as usize * width..][..width];
            own.fill(0.0);
            add_scaled(own, NAME_SHARE, &names[*concept as usize * width..][..width]);
        }
        let fitted = Bags::of_words(&sentences, &known).fit_near(prior, vectors, width);
        (words.into_iter().map(str::to_owned).collect(), fitted)
    }
}
