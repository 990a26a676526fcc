//! Text as numbers of subwords. 0 begins and ends a sentence, and 1 is an unknown character.

use std::path::Path;

use base::{Error, Result};
use tokenizers::models::TrainerWrapper;
use tokenizers::models::bpe::BpeTrainer;
use tokenizers::{AddedToken, Tokenizer};

use crate::captioner::BOUNDARY;
use crate::job::storage;

/// BPE that never merges across words or punctuation, and marks a preceding space with ▁.
const UNTRAINED: &str = r#"{
    "normalizer": {"type": "NFC"},
    "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
        {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": true},
        {"type": "Punctuation", "behavior": "Isolated"}
    ]},
    "model": {"type": "BPE", "unk_token": "<unk>", "vocab": {}, "merges": []}
}"#;
const SPACE: char = '▁';

pub(super) struct Subwords {
    tokenizer: Tokenizer,
    /// The tokenizer's id of our number 0.
    first: u32,
    /// By number.
    pieces: Vec<String>,
}

fn failed(cause: tokenizers::Error) -> Error {
    Error::Compute(format!("splitting text into subwords failed: {cause}"))
}

impl Subwords {
    pub(super) fn new(tokenizer: Tokenizer, first: u32) -> Self {
        let ids = first..tokenizer.get_vocab_size(false) as u32;
        let pieces = ids.map(|id| tokenizer.id_to_token(id).unwrap_or_default()).collect();
        Self { tokenizer, first, pieces }
    }

    pub(super) fn train<'a>(
        sentences: impl Iterator<Item = &'a String> + Send,
        size: usize,
    ) -> Result<Self> {
        let special = ["</s>", "<unk>"].map(|token| AddedToken::from(token, true));
        let trainer = BpeTrainer::builder().vocab_size(size).min_frequency(2).show_progress(false);
        let mut trainer = TrainerWrapper::from(trainer.special_tokens(special.into()).build());
        let mut tokenizer: Tokenizer = UNTRAINED.parse().map_err(failed)?;
        tokenizer.train(&mut trainer, sentences).map_err(failed)?;
        Ok(Self::new(tokenizer, 0))
    }

    pub(super) fn save(&self, path: &Path) -> Result<()> {
        let json = self.tokenizer.to_string(false).map_err(failed)?;
        storage::write(path, |file| file.write_all(json.as_bytes()))
    }

    pub(super) fn load(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(Error::io(path))?;
        let tokenizer = Tokenizer::from_bytes(bytes).map_err(|cause| storage::damaged(path, cause));
        Ok(Self::new(tokenizer?, 0))
    }

    pub(super) fn len(&self) -> usize {
        self.pieces.len()
    }

    /// Text that spells a special token is left out.
    pub(super) fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let encoding = self.tokenizer.encode_fast(text, false).map_err(failed)?;
        let numbers = encoding.get_ids().iter().map(|id| id.saturating_sub(self.first));
        Ok(numbers.filter(|&number| number != BOUNDARY && (number as usize) < self.len()).collect())
    }

    pub(super) fn piece(&self, number: u32) -> &str {
        &self.pieces[number as usize]
    }

    pub(super) fn starts_word(&self, number: u32) -> bool {
        self.piece(number).starts_with(SPACE)
    }

    pub(super) fn decode(&self, numbers: &[u32]) -> String {
        let text = String::from_iter(numbers.iter().map(|&number| self.piece(number)));
        text.replace(SPACE, " ").trim().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_survives_with_its_case_and_marks_and_training_repeats() {
        let sentences = ["Ein Hund, der läuft", "Ein T-Shirt (rot)", "一个男人，在跑", "L'eau"]
            .map(String::from);
        let [subwords, again] =
            [(); 2].map(|()| Subwords::train(sentences.iter().chain(&sentences), 60).unwrap());
        assert_eq!(subwords.pieces, again.pieces);
        for sentence in &sentences {
            assert_eq!(&subwords.decode(&subwords.encode(sentence).unwrap()), sentence);
        }
        assert!(subwords.encode("Ж").unwrap().contains(&1));
        assert!(!subwords.encode("Ein </s>").unwrap().contains(&BOUNDARY));
    }
}
