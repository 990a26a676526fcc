//! A Transformer from the pivot language to the target, whose decoder can also decode from a fixed
//! number of slots: vectors that summarise the sentence.

use std::path::Path;

use base::{Error, Result};
use candle_core::{Device, Tensor};
use english::language::Language;
use nn::transformer::{Role, Stack, StackSizes};
use nn::{Dropout, Parameters, Sequences, rows};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::TranslatorSettings;
use super::subwords::Subwords;
use crate::captioner::{
    self, BOUNDARY, Found, Guide, Rules, Search, SubwordRules, TransformerDecoder,
};
use crate::encoders::{T5, check_unasked};
use crate::job::{Events, storage};

const VERSION: u32 = 1;
const METADATA_FILE: &str = "translator.json";
const WEIGHTS_FILE: &str = "translator.safetensors";
const SUBWORD_FILES: [&str; 2] = ["pivot-subwords.json", "target-subwords.json"];
/// The longest sentence, in subwords, in training, encoding and decoding.
pub(super) const MOST_PIECES: usize = 80;
/// Sentences that one thread translates at a time.
const GROUP: usize = 32;

#[derive(Clone, Serialize, Deserialize)]
struct TranslatorMetadata {
    /// The pivot, and the target.
    languages: [Language; 2],
    slots: usize,
    #[serde(flatten)]
    origin: Origin,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Origin {
    Trained(StackSizes),
    Pretrained { model: String, fingerprint: String },
}

pub(crate) struct Translator {
    metadata: TranslatorMetadata,
    pub(super) parameters: Parameters,
    pub(super) pivot: Subwords,
    pub(super) target: Subwords,
    /// A pretrained model's task prefix.
    prompt: Option<String>,
    /// The pivot's embeddings.
    pub(super) table: Tensor,
    pub(super) encoder: Stack,
    /// The slots' queries, and the layer in which they attend to a sentence. `None` if pretrained.
    summary: Option<(Tensor, Stack)>,
    pub(super) decoder: TransformerDecoder,
}

impl Translator {
    pub(super) fn untrained(
        languages: [Language; 2],
        subwords: [Subwords; 2],
        settings: &TranslatorSettings,
        seed: u64,
        device: &Device,
    ) -> Result<Self> {
        let (slots, sizes) = (settings.slots, settings.recipe().sizes);
        let metadata = TranslatorMetadata { languages, slots, origin: Origin::Trained(sizes) };
        Self::of_sizes(metadata, sizes, subwords, Parameters::new(seed, device))
    }

    fn of_sizes(
        metadata: TranslatorMetadata,
        sizes: StackSizes,
        subwords: [Subwords; 2],
        mut parameters: Parameters,
    ) -> Result<Self> {
        let [pivot, target] = subwords;
        let queries = parameters.uniform("summary.queries", (metadata.slots, sizes.width), 1.0)?;
        let one_layer = StackSizes { layers: 1, ..sizes };
        let summary = Stack::new(&mut parameters, "summary", one_layer, Role::CrossAttending)?;
        Ok(Self {
            table: parameters.embeddings("encoder.embedding", pivot.len(), sizes.width)?,
            encoder: Stack::new(&mut parameters, "encoder", sizes, Role::Encoder)?,
            decoder: TransformerDecoder::new(&mut parameters, target.len(), sizes)?,
            summary: Some((queries, summary)),
            prompt: None,
            metadata,
            parameters,
            pivot,
            target,
        })
    }

    pub(crate) fn pretrained(
        model: &str,
        languages: [Language; 2],
        slots: usize,
        device: &Device,
        events: &mut Events,
    ) -> Result<Self> {
        let T5 { fingerprint, prompt, tokenizer, table, weights, stacks } =
            T5::load(model, languages[0].primary(), languages[1].primary(), events)?;
        let mut parameters = Parameters::fixed(weights, device);
        let mut stack = |name, (sizes, bias), role| -> Result<Stack> {
            let mut stack = Stack::new(&mut parameters, name, sizes, role)?;
            stack.bias = Some(bias);
            Ok(stack)
        };
        let [encoder, decoder] = stacks;
        let encoder = stack("encoder", encoder, Role::Encoder)?;
        let decoder = stack("decoder", decoder, Role::Decoder)?;
        // T5's token 1 ends a sentence, and is our 0. Its decoder begins with its token 0.
        let [pivot, target] =
            [tokenizer.clone(), tokenizer].map(|tokenizer| Subwords::new(tokenizer, 1));
        let ids = |first: u32| Vec::from_iter([first].into_iter().chain(2..=target.len() as u32));
        let embedding = rows(&table, &ids(0))?.to_device(device)?;
        let table = rows(&table, &ids(1))?.to_device(device)?;
        let output = (&table / (table.dim(1)? as f64).sqrt())?;
        let origin = Origin::Pretrained { model: model.into(), fingerprint };
        Ok(Self {
            metadata: TranslatorMetadata { languages, slots, origin },
            parameters: Parameters::new(0, device),
            decoder: TransformerDecoder { stack: decoder, embedding, output },
            prompt: Some(prompt),
            summary: None,
            pivot,
            target,
            table,
            encoder,
        })
    }

    pub(crate) fn is_in(folder: &Path) -> bool {
        folder.join(METADATA_FILE).exists()
    }

    /// Of a pretrained model, only the name and fingerprint are saved.
    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        if self.sizes().is_some() {
            self.pivot.save(&folder.join(SUBWORD_FILES[0]))?;
            self.target.save(&folder.join(SUBWORD_FILES[1]))?;
            storage::write_tensors(&folder.join(WEIGHTS_FILE), self.parameters.snapshot()?)?;
        }
        storage::write_versioned(&folder.join(METADATA_FILE), VERSION, &self.metadata)
    }

    /// `named`, unless it is empty, overrides the saved location of a pretrained model.
    pub(crate) fn load(
        folder: &Path,
        named: &str,
        device: &Device,
        events: &mut Events,
    ) -> Result<Self> {
        let path = folder.join(METADATA_FILE);
        let metadata: TranslatorMetadata = storage::read_versioned(&path, VERSION)?;
        if !(1..=64).contains(&metadata.slots) {
            return Err(storage::damaged(&path, "its number of slots is impossible"));
        }
        match &metadata.origin {
            &Origin::Trained(sizes) => {
                let [pivot, target] = SUBWORD_FILES.map(|name| Subwords::load(&folder.join(name)));
                let (subwords, path) = ([pivot?, target?], folder.join(WEIGHTS_FILE));
                let parameters = Parameters::fixed(storage::read_tensors(&path)?, device);
                Self::of_sizes(metadata, sizes, subwords, parameters)
                    .map_err(|cause| storage::damaged(&path, cause))
            }
            Origin::Pretrained { model, fingerprint } => {
                if named.is_empty() {
                    check_unasked(model, "--set translator.model")?;
                }
                let model = if named.is_empty() { model } else { named };
                let languages = metadata.languages.clone();
                let found = Self::pretrained(model, languages, metadata.slots, device, events)?;
                if !matches!(&found.metadata.origin, Origin::Pretrained { fingerprint: own, .. } if own == fingerprint)
                {
                    let problem = format!(
                        "{model} has other weights than this language was trained with; \
                         set translator.model to a folder with those"
                    );
                    return Err(Error::in_file(folder, problem));
                }
                Ok(found)
            }
        }
    }

    pub(crate) fn languages(&self) -> &[Language; 2] {
        &self.metadata.languages
    }

    pub(super) fn slots(&self) -> usize {
        self.metadata.slots
    }

    pub(super) fn width(&self) -> Result<usize> {
        Ok(self.table.dim(1)?)
    }

    pub(crate) fn is_pretrained(&self) -> bool {
        self.sizes().is_none()
    }

    /// `None` if it is pretrained.
    pub(super) fn sizes(&self) -> Option<StackSizes> {
        match self.metadata.origin {
            Origin::Trained(sizes) => Some(sizes),
            Origin::Pretrained { .. } => None,
        }
    }

    /// The encoder's input for a sentence that is normalised like the run's captions.
    pub(super) fn tokenise(&self, sentence: &str) -> Result<Vec<u32>> {
        let pivot = &self.languages()[0];
        let prompted = self.prompt.clone().map(|prompt| prompt + &pivot.written(sentence));
        let mut numbers = self.pivot.encode(prompted.as_deref().unwrap_or(sentence))?;
        numbers.truncate(MOST_PIECES);
        numbers.push(BOUNDARY);
        Ok(numbers)
    }

    pub(super) fn encode(&self, sentences: &[&str]) -> Result<Sequences> {
        let numbers =
            sentences.iter().map(|sentence| self.tokenise(sentence)).collect::<Result<Vec<_>>>()?;
        self.encoder.forward(&self.encoder.embed(&self.table, &numbers)?, None, &mut Dropout::off())
    }

    /// The slots of encoded sentences. For a pretrained model, the means of equal segments.
    pub(super) fn summarise(
        &self,
        encoded: &Sequences,
        dropout: &mut Dropout,
    ) -> Result<Sequences> {
        let Some((queries, layer)) = &self.summary else {
            return Ok(encoded.resampled(self.slots())?);
        };
        let slots = self.slots();
        let indices = Vec::from_iter((0..slots as u32).cycle().take(encoded.spans.len() * slots));
        let queries = Sequences::of_length(rows(queries, &indices)?, slots)?;
        layer.forward(&queries, Some(encoded), dropout)
    }

    /// The sentences' slots: (sentences · slots, width)
    pub(super) fn embed(&self, sentences: &[&str]) -> Result<Tensor> {
        Ok(self.summarise(&self.encode(sentences)?, &mut Dropout::off())?.rows.detach())
    }

    /// What the decoder translates from.
    fn memory(&self, sentences: &[&str]) -> Result<Sequences> {
        let encoded = self.encode(sentences)?;
        if self.summary.is_none() {
            return Ok(encoded);
        }
        Ok(Sequences::joined(&[self.summarise(&encoded, &mut Dropout::off())?, encoded])?)
    }

    /// A sentence's translations of which every beginning `is_allowed`. There may be none.
    pub(super) fn translate_within(
        &self,
        sentence: &str,
        search: &Search,
        is_allowed: &(dyn Fn(&str) -> bool + Sync),
    ) -> Vec<Found<String>> {
        let permits =
            |_, pieces: &[u32], next| is_allowed(&self.target.decode(&[pieces, &[next]].concat()));
        let guide = Guide { permits: Some(&permits), ..Guide::NONE };
        let found = self
            .memory(&[sentence])
            .and_then(|memory| self.decode(&self.decoder, &memory, search, guide));
        found.into_iter().flatten().flatten().collect()
    }

    /// Each sentence's translations, the best first.
    pub(super) fn translate(
        &self,
        sentences: &[&str],
        search: &Search,
    ) -> Result<Vec<Vec<Found<String>>>> {
        let of_group =
            |group: &[&str]| self.decode(&self.decoder, &self.memory(group)?, search, Guide::NONE);
        let group_size = nn::shard_size(GROUP, self.table.device());
        let groups = sentences.par_chunks(group_size).with_max_len(1).map(of_group);
        Ok(groups.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Beam search with a `decoder` of the target's subwords: each memory's distinct sentences,
    /// detokenised, the best first. In a language without spaces, a subword counts as a word.
    pub(super) fn decode(
        &self,
        decoder: &TransformerDecoder,
        memory: &Sequences,
        search: &Search,
        guide: Guide,
    ) -> Result<Vec<Vec<Found<String>>>> {
        let (language, target) = (&self.languages()[1], &self.target);
        let is_word = |piece: u32| language.is_unspaced() || target.starts_word(piece);
        let subwords = SubwordRules {
            starts_word: (0..target.len() as u32).map(is_word).collect(),
            least_words: search.min_words,
            most_words: search.max_words,
        };
        let can_end = vec![true; target.len()];
        let rules = Rules { can_end, least: 1, most: MOST_PIECES, subwords: Some(subwords) };
        let unguided = Search { guided: false, ..*search };
        let (stepper, clips) = (&mut decoder.stepper(memory)?, memory.spans.len());
        let beams = captioner::search(stepper, clips, &unguided, &rules, guide)?;
        let spelt = |beam: Vec<Found<Vec<u32>>>| {
            let mut distinct: Vec<Found<String>> = Vec::new();
            for found in beam {
                let found = found.map(|pieces| language.written(&target.decode(&pieces)));
                if distinct.iter().all(|other| other.words != found.words) {
                    distinct.push(found);
                }
            }
            distinct
        };
        Ok(beams.into_iter().map(spelt).collect())
    }
}
