//! Sentences as vectors in the space of a backbone's frames.

use std::collections::BTreeMap;

use base::{Error, Result};
use candle_core::Device;
use half::f16;
use nn::kernels::unit_length;
use rayon::prelude::*;
use tokenizers::Tokenizer;

use super::text_cache::{Key, TextCache, key};
use super::{Backend, Precision, Pretrained, SIGLIP, TextEncoder, shipped_vectors};
use crate::job::{Events, cancel};

pub(super) const TOKENIZER_FILE: &str = "tokenizer.json";
/// Sentences for each thread between two writes to the cache.
const PER_THREAD: usize = 24;

/// At most `positions` ids. A long sentence is cut before its end token.
pub(super) fn token_ids(
    tokenizer: &Tokenizer,
    sentence: &str,
    positions: usize,
) -> Result<Vec<u32>> {
    let failed = |cause| Error::Compute(format!("a text encoder's tokenizer failed: {cause}"));
    let mut ids = tokenizer.encode_fast(sentence, true).map_err(failed)?.get_ids().to_vec();
    let end = ids.pop().unwrap_or(0);
    ids.truncate(positions - 1);
    ids.push(end);
    Ok(ids)
}

/// A [`TextEncoder`] behind the cache of its vectors.
pub(crate) struct TextTower {
    pub(super) encoder: Box<dyn TextEncoder>,
    pub(super) cache: TextCache,
    batch: usize,
    /// Whether the shipped vectors are its own.
    has_shipped: bool,
}

impl Pretrained {
    /// Whether [`text_tower`](Self::text_tower) would download nothing.
    pub(crate) fn has_text_files(&self) -> bool {
        !self.needs_download() && !self.origin.must_fetch(TOKENIZER_FILE)
    }

    /// Whether the vectors of the shipped corpus are its own.
    pub(crate) fn has_shipped_vectors(&self) -> bool {
        self.name == SIGLIP && self.settings.precision == Precision::Reduced
    }

    /// `None` if the model has none.
    pub(crate) fn text_tower(
        &self,
        device: &Device,
        events: &mut Events,
    ) -> Result<Option<TextTower>> {
        let (checkpoint, family) = self.open(events)?;
        let Some(load) = family.text else { return Ok(None) };
        // Only SigLIP's vectors are known to survive the rounding to bytes.
        let backend = match checkpoint.known_name() {
            Some(SIGLIP) => Backend::for_corpus(&self.settings, device),
            _ => Backend::new(&self.settings, device),
        };
        let weights = checkpoint.fingerprint.clone() + backend.suffix();
        let batch = backend.batch(PER_THREAD);
        let has_shipped = checkpoint.known_name() == Some(SIGLIP) && self.has_shipped_vectors();
        let encoder = load(checkpoint, &self.origin.file(TOKENIZER_FILE, events)?, backend)?;
        Ok(encoder
            .map(|encoder| TextTower { has_shipped, ..TextTower::new(encoder, &weights, batch) }))
    }
}

/// Each sentence's key, the vectors that are cached, and the token ids of the other sentences.
struct Lookup {
    keys: Vec<Key>,
    known: BTreeMap<Key, Vec<f16>>,
    missing: BTreeMap<Key, Vec<u32>>,
}

impl TextTower {
    /// `weights` names its cache, to which it writes after each `batch` of sentences.
    pub(super) fn new(encoder: Box<dyn TextEncoder>, weights: &str, batch: usize) -> Self {
        Self {
            cache: TextCache::new(TextCache::folder(), weights, encoder.width()),
            encoder,
            batch,
            has_shipped: false,
        }
    }

    pub(crate) fn width(&self) -> usize {
        self.encoder.width()
    }

    /// How many of the sentences the cache lacks.
    pub(crate) fn uncached(&self, sentences: &[String]) -> Result<usize> {
        Ok(self.look_up(sentences)?.missing.len())
    }

    /// A unit vector for each sentence, rounded to f16 whether or not it was cached.
    pub(crate) fn embed(&self, sentences: &[String], events: &mut Events) -> Result<Vec<f32>> {
        let Lookup { keys, mut known, missing } = self.look_up(sentences)?;
        if !missing.is_empty() {
            let count = missing.len();
            events.stage(format!("embedding {count} new texts, which later runs reuse"), count);
            let (keys, ids): (Vec<Key>, Vec<Vec<u32>>) = missing.into_iter().unzip();
            let (cached, mut can_write) = (known.len(), true);
            for (keys, ids) in keys.chunks(self.batch).zip(ids.chunks(self.batch)) {
                cancel::check()?;
                let encoded = self.encoder.encode(ids);
                let values = encoded.map_err(|error| error.relieved_by("backbone.batch"))?;
                let values = unit_length(values, self.width());
                let values: Vec<f16> = values.into_iter().map(f16::from_f32).collect();
                let vectors = || keys.iter().zip(values.chunks_exact(self.width()));
                if can_write && let Err(cause) = self.cache.add(vectors()) {
                    can_write = false;
                    events.warn(format!(
                        "{}: text vectors cannot be cached ({cause}); set CAPSPROUT_CACHE to another folder",
                        self.cache.path.display()
                    ));
                }
                known.extend(vectors().map(|(key, vector)| (*key, vector.to_vec())));
                events.progress(known.len() - cached, None);
            }
        }
        Ok(keys.iter().flat_map(|key| &known[key]).map(|value| value.to_f32()).collect())
    }

    /// This tower with a cache in `folder`, and with the shipped vectors only if they are wanted.
    #[cfg(test)]
    pub(crate) fn cached_in(self, folder: &std::path::Path, wants_shipped: bool) -> Self {
        let cache = TextCache::new(folder.into(), "test", self.width());
        Self { cache, has_shipped: self.has_shipped && wants_shipped, ..self }
    }

    /// The file of shipped vectors for these sentences.
    #[cfg(test)]
    pub(crate) fn file_to_ship(self, sentences: &[String]) -> Result<Vec<u8>> {
        let vectors = self.embed(sentences, &mut Events(&mut |_| {}))?;
        Ok(shipped_vectors::encode(&self.look_up(sentences)?.keys, &vectors))
    }

    fn look_up(&self, sentences: &[String]) -> Result<Lookup> {
        let ids = sentences.par_iter().map(|sentence| self.encoder.tokenize(sentence));
        let ids = ids.collect::<Result<Vec<_>>>()?;
        let keys: Vec<Key> = ids.iter().map(|ids| key(ids)).collect();
        let mut missing = BTreeMap::from_iter(keys.iter().copied().zip(ids));
        let mut known = BTreeMap::new();
        let mut take =
            |key: &Key, vector| known.extend(missing.remove(key).map(|_| (*key, vector)));
        // These come first, so that a result does not depend on what is cached.
        if self.has_shipped {
            shipped_vectors::read(&mut take);
        }
        self.cache.read(take);
        Ok(Lookup { keys, known, missing })
    }
}
