//! Sentences as vectors in the space of a backbone's frames.

use std::collections::BTreeMap;

use candle_core::Device;
use half::f16;
use rayon::prelude::*;

use super::checkpoint::Checkpoint;
use super::siglip::{TEXT_HEAD, Text, Tokens};
use super::text_cache::{Key, TextCache, key};
use super::{Form, Pretrained};
use crate::events::Events;
use crate::nn::kernels::unit_length;
use crate::{Result, interruption};

const TOKENIZER_FILE: &str = "tokenizer.json";
/// Sentences that one thread takes at a time.
const GROUP: usize = 3;
/// Groups for each thread between two writes to the cache.
const ROUNDS: usize = 8;

pub(crate) struct TextTower {
    checkpoint: Checkpoint,
    pub(super) tokens: Tokens,
    pub(super) cache: TextCache,
    form: Form,
    width: usize,
}

impl Pretrained {
    /// Whether [`text_tower`](Self::text_tower) would download nothing.
    pub(crate) fn has_text_files(&self) -> bool {
        !self.needs_download() && !self.origin.must_fetch(TOKENIZER_FILE)
    }

    /// `None` if the model has none.
    pub(crate) fn text_tower(
        &self,
        device: &Device,
        events: &mut Events,
    ) -> Result<Option<TextTower>> {
        let checkpoint = Checkpoint::open(&self.origin, events)?;
        let Ok([width]) = checkpoint.shape(TEXT_HEAD) else { return Ok(None) };
        let tokens = Tokens::load(&checkpoint, &self.origin.file(TOKENIZER_FILE, events)?)?;
        let form = Form::new(&self.settings, device);
        let cache = TextCache::new(
            TextCache::folder(),
            &(checkpoint.fingerprint.clone() + form.suffix()),
            width,
        );
        Ok(Some(TextTower { checkpoint, tokens, cache, form, width }))
    }
}

/// Sentences by their keys, and those keys' vectors as far as the cache has them.
struct Lookup {
    keys: Vec<Key>,
    known: BTreeMap<Key, Vec<f16>>,
    missing: BTreeMap<Key, Vec<u32>>,
}

impl TextTower {
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// How many of the sentences the cache lacks.
    pub(crate) fn uncached(&self, sentences: &[String]) -> Result<usize> {
        Ok(self.look_up(sentences)?.missing.len())
    }

    /// A row of length 1 for each sentence. It is the same whether or not it was cached.
    pub(crate) fn embed(&self, sentences: &[String], events: &mut Events) -> Result<Vec<f32>> {
        let Lookup { keys, mut known, missing } = self.look_up(sentences)?;
        if !missing.is_empty() {
            events.stage(
                format!("embedding {} new texts, which later runs reuse", missing.len()),
                missing.len(),
            );
            let tower = Text::load(&self.checkpoint, &self.form)?;
            let (keys, ids): (Vec<Key>, Vec<Vec<u32>>) = missing.into_iter().unzip();
            let (batch, cached, mut can_write) =
                (self.form.batch(GROUP * ROUNDS), known.len(), true);
            let group = if matches!(self.form, Form::Fused(_)) { GROUP } else { batch };
            for (keys, ids) in keys.chunks(batch).zip(ids.chunks(batch)) {
                interruption::check()?;
                let groups = ids.par_chunks(group).with_max_len(1).map(|group| tower.embed(group));
                let groups = groups
                    .collect::<Result<Vec<_>>>()
                    .map_err(|fault| fault.relieved_by("backbone.batch"));
                let values = unit_length(groups?.concat(), self.width);
                let values: Vec<f16> = values.into_iter().map(f16::from_f32).collect();
                let vectors = || keys.iter().zip(values.chunks_exact(self.width));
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

    fn look_up(&self, sentences: &[String]) -> Result<Lookup> {
        let ids = sentences
            .par_iter()
            .map(|sentence| self.tokens.ids(sentence))
            .collect::<Result<Vec<_>>>()?;
        let keys: Vec<Key> = ids.iter().map(|ids| key(ids)).collect();
        let (mut missing, mut known): (BTreeMap<_, _>, _) =
            (keys.iter().copied().zip(ids).collect(), BTreeMap::new());
        self.cache.read(|key, vector| known.extend(missing.remove(key).map(|_| (*key, vector))));
        Ok(Lookup { keys, known, missing })
    }
}
