//! Text embeddings of the concepts' names and the corpus's sentences, comparable with frames'.

use std::collections::BTreeSet;

use base::Result;
use candle_core::{DType, Device, Tensor};
use nn::NamedTensors;
use nn::fused::values;
use nn::kernels::{add_scaled, sum_rows, unit_length};
use rayon::prelude::*;

use super::word_sums::{Bags, Known};
use super::{Aids, WordSpace};

const NAMES: &str = "names";
const SENTENCES: &str = "sentences";
const NUMBERS: &str = "numbers";
const WORDS: &str = "words";
const WORD_SPACE: &str = "word_space";
/// The words of `WORDS`, a line each, if they do not follow from the sample. They then serve as the
/// word space too.
const VOCABULARY: &str = "vocabulary";
const ANSWERS: &str = "answers";
const SCALES: &str = "scales";

/// The tensors that [`TextSpace::new`] takes. `numbers` are the embedded sentences' indices in the
/// corpus, whose other sentences get estimates. Text embeddings share a large component that says
/// nothing of a clip, so each group is centred, but for the `answers`, which only rival each other.
pub(crate) fn text_vectors(
    [objects, actions, sentences, answers]: [&[f32]; 4],
    numbers: &[u32],
    corpus: &[String],
    aids: Option<&Aids>,
    width: usize,
) -> Result<NamedTensors> {
    let centred_as = |group: &[f32], vectors: &[f32]| {
        let (total, mut vectors) = (sum_rows(group, width), vectors.to_vec());
        let factor = -(width as f32) / group.len() as f32;
        vectors.chunks_exact_mut(width).for_each(|vector| add_scaled(vector, factor, &total));
        unit_length(vectors, width)
    };
    let stored = |values| stored(values, width);
    let names = [objects, actions].map(|group| centred_as(group, group)).concat();
    let outside = aids.map_or(vec![], |aids| centred_as(sentences, &aids.vectors));
    let (sentences, mut tensors) = (centred_as(sentences, sentences), NamedTensors::new());
    if let Some(aids) = aids {
        let sample = numbers.iter().map(|&number| corpus[number as usize].clone());
        let (words, vectors) = aids.fit(sample, [&sentences[..], &outside].concat(), &names, width);
        let vocabulary = words.join("\n");
        tensors =
            Estimates::tensors(&Bags::of_words(corpus, &numbered(&vocabulary)), vectors, width)?;
        tensors.insert(VOCABULARY.into(), Tensor::new(vocabulary.into_bytes(), &Device::Cpu)?);
    } else {
        if corpus.len() > numbers.len() {
            tensors = Estimates::fit(corpus, numbers, &sentences, width)?;
        }
        let words = WordSpace::fit(corpus, numbers, &sentences, width);
        if !words.is_empty() {
            tensors.insert(WORD_SPACE.into(), stored(words)?);
        }
    }
    tensors.extend([
        (ANSWERS.into(), stored(answers.to_vec())?),
        (NAMES.into(), stored(names)?),
        (SENTENCES.into(), stored(sentences)?),
        (NUMBERS.into(), Tensor::new(numbers, &Device::Cpu)?),
    ]);
    Ok(tensors)
}

fn stored(rows: Vec<f32>, width: usize) -> candle_core::Result<Tensor> {
    Tensor::from_vec(rows, ((), width), &Device::Cpu)?.to_dtype(DType::F16)
}

fn table(vectors: &NamedTensors, name: &str, shape: [usize; 2], device: &Device) -> Option<Tensor> {
    let table = vectors.get(name).filter(|table| shape[0] > 0 && table.dims() == shape)?;
    table.to_dtype(DType::F32).ok()?.to_device(device).ok()
}

fn numbered(vocabulary: &str) -> Known<'_> {
    BTreeSet::from_iter(vocabulary.lines()).into_iter().zip(0..).collect()
}

fn vocabulary(vectors: &NamedTensors) -> Option<String> {
    String::from_utf8(vectors.get(VOCABULARY)?.to_vec1().ok()?).ok()
}

fn sample_of(vectors: &NamedTensors, corpus: &[String]) -> Option<Vec<u32>> {
    let numbers: Vec<u32> = vectors.get(NUMBERS)?.to_vec1().ok()?;
    numbers.iter().all(|&number| (number as usize) < corpus.len()).then_some(numbers)
}

pub(crate) struct TextSpace {
    /// (concepts, width)
    pub(crate) names: Tensor,
    /// (embedded sentences, width)
    sentences: Tensor,
    /// The embedded sentences' indices in the corpus.
    embedded: Vec<u32>,
    estimates: Option<Estimates>,
    /// `None` in a model from before version 4.
    pub(crate) words: Option<WordSpace>,
    /// (answers, width): the prompts of the model's questions.
    pub(crate) answers: Vec<f32>,
}

/// Estimated embeddings of a corpus's sentences: sums of word vectors.
pub(crate) struct Estimates {
    bags: Bags,
    /// (words, width)
    words: Tensor,
    scales: Vec<f32>,
}

impl Estimates {
    /// The tensors that [`load`](Self::load) takes, from the `vectors` of the sentences at
    /// `numbers`. Empty if no two of those sentences share a word.
    pub(crate) fn fit(
        corpus: &[String],
        numbers: &[u32],
        vectors: &[f32],
        width: usize,
    ) -> Result<NamedTensors> {
        let bags = Bags::new(corpus, numbers);
        if bags.words == 0 {
            return Ok(NamedTensors::new());
        }
        let mut tensors = Self::tensors(&bags, bags.fit(numbers, vectors, width), width)?;
        tensors.insert(NUMBERS.into(), Tensor::new(numbers, &Device::Cpu)?);
        Ok(tensors)
    }

    fn tensors(bags: &Bags, words: Vec<f32>, width: usize) -> Result<NamedTensors> {
        Ok(NamedTensors::from([
            (SCALES.into(), Tensor::new(bags.scales(&words, width), &Device::Cpu)?),
            (WORDS.into(), stored(words, width)?),
        ]))
    }

    /// `None` if the sizes do not fit.
    pub(crate) fn load(
        vectors: &NamedTensors,
        corpus: &[String],
        width: usize,
        device: &Device,
    ) -> Option<Self> {
        let scales: Vec<f32> = vectors.get(SCALES)?.to_vec1().ok()?;
        let bags = match vocabulary(vectors) {
            _ if scales.len() != corpus.len() => return None,
            Some(vocabulary) => Bags::of_words(corpus, &numbered(&vocabulary)),
            None => Bags::new(corpus, &sample_of(vectors, corpus)?),
        };
        Some(Self { words: table(vectors, WORDS, [bags.words, width], device)?, bags, scales })
    }

    /// For each clip, `scale` × its cosine with each of the first `count` sentences.
    pub(crate) fn cosines(
        &self,
        frames: &Tensor,
        scale: f32,
        count: usize,
    ) -> Result<Vec<Vec<f32>>> {
        let of_clip = |products: Vec<f32>| self.bags.cosines(&products, &self.scales[..count]);
        Ok(products(frames, &self.words, scale)?.into_par_iter().map(of_clip).collect())
    }
}

impl TextSpace {
    /// `None` if the sizes do not fit.
    pub(crate) fn new(
        vectors: &NamedTensors,
        corpus: &[String],
        concepts: usize,
        width: usize,
        device: &Device,
    ) -> Option<Self> {
        let (embedded, mut estimates) = (sample_of(vectors, corpus)?, None);
        if vectors.contains_key(SCALES) {
            estimates = Some(Estimates::load(vectors, corpus, width, device)?);
        }
        let names = table(vectors, NAMES, [concepts, width], device)?;
        let sentences = table(vectors, SENTENCES, [embedded.len(), width], device)?;
        let on_host = |name| values(&vectors.get(name)?.to_dtype(DType::F32).ok()?).ok();
        let mut words = None;
        if let Some(vocabulary) = vocabulary(vectors) {
            words = Some(WordSpace::of_words(numbered(&vocabulary), on_host(WORDS)?, width)?);
        } else if vectors.contains_key(WORD_SPACE) {
            words = Some(WordSpace::new(corpus, &embedded, on_host(WORD_SPACE)?, width)?);
        }
        let answers = on_host(ANSWERS).unwrap_or_default();
        Some(Self { names, sentences, embedded, estimates, words, answers })
    }

    /// The indices in the corpus of the sentences that have vectors.
    pub(crate) fn members(&self) -> Vec<u32> {
        match &self.estimates {
            Some(estimates) => (0..estimates.scales.len() as u32).collect(),
            None => self.embedded.clone(),
        }
    }

    /// Distinct sentences of the `corpus` with their vectors: at `most` so many embedded ones, and if
    /// those are under `least`, others with estimates.
    pub(crate) fn anchors(
        &self,
        corpus: &[String],
        least: usize,
        most: usize,
    ) -> Result<(Vec<String>, Vec<f32>)> {
        let embedded = self.embedded.iter().take(most).map(|&number| &corpus[number as usize]);
        let (mut sentences, mut vectors) = (Vec::from_iter(embedded), values(&self.sentences)?);
        let width = self.sentences.dim(1)?;
        vectors.truncate(sentences.len() * width);
        if let Some(words) = self.words.as_ref().filter(|_| sentences.len() < least) {
            let mut seen = BTreeSet::from_iter(sentences.iter().copied());
            let others = Vec::from_iter(corpus.iter().filter(|&sentence| seen.insert(sentence)));
            let stride = others.len().div_ceil(least - sentences.len()).max(1);
            for sentence in others.into_iter().step_by(stride) {
                vectors.extend(unit_length(words.sum(&Vec::from_iter(sentence.split(' '))), width));
                sentences.push(sentence);
            }
        }
        Ok((sentences.into_iter().cloned().collect(), vectors))
    }

    /// For each row of `directions`, its cosine with each of the corpus's `count` sentences. That
    /// of a sentence without a vector is 0.
    pub(crate) fn cosines(&self, directions: &[f32], count: usize) -> Result<Vec<Vec<f32>>> {
        let shape = ((), self.names.dim(1)?);
        let directions = Tensor::from_vec(directions.to_vec(), shape, self.names.device())?;
        let members = self.members();
        let in_order = |own: Vec<f32>| {
            let mut all = vec![0.0; count];
            members.iter().zip(own).for_each(|(&number, cosine)| all[number as usize] = cosine);
            all
        };
        Ok(self.to_sentences(&directions, 1.0)?.into_iter().map(in_order).collect())
    }

    /// For each clip, `scale` × its cosine with each concept's name.
    pub(crate) fn to_names(&self, frames: &Tensor, scale: f32) -> Result<Vec<Vec<f32>>> {
        products(frames, &self.names, scale)
    }

    /// For each clip, `scale` × its cosine with each of the [`members`](Self::members).
    pub(crate) fn to_sentences(&self, frames: &Tensor, scale: f32) -> Result<Vec<Vec<f32>>> {
        let exact = products(frames, &self.sentences, scale)?;
        let Some(estimates) = &self.estimates else { return Ok(exact) };
        let mut all = estimates.cosines(frames, scale, estimates.scales.len())?;
        for (cosines, exact) in all.iter_mut().zip(exact) {
            for (&number, exact) in self.embedded.iter().zip(exact) {
                cosines[number as usize] = exact;
            }
        }
        Ok(all)
    }
}

/// For each frame, scaled to length 1, `scale` × its dot product with each row.
fn products(frames: &Tensor, rows: &Tensor, scale: f32) -> Result<Vec<Vec<f32>>> {
    let directions = unit_length(values(frames)?, frames.dim(1)?);
    let directions = Tensor::from_vec(directions, frames.shape(), frames.device())?;
    Ok((directions * f64::from(scale))?.matmul(&rows.t()?)?.to_vec2()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aids_place_the_words_that_the_sample_lacks() {
        // The axes are car, dog, emu and hen. Each group's mean is zero.
        let signed = |axis: usize| {
            [1.0, -1.0].map(|sign| [0, 1, 2, 3].map(|own| sign * f32::from(own == axis)))
        };
        let (sample, names) = (signed(0).concat(), signed(2).concat());
        let corpus = ["car", "bus", "dog", "emu", "hen"].map(String::from);
        let aids = Aids {
            sentences: vec!["dog".into(); 2],
            vectors: signed(1)[0].repeat(2),
            forms: vec![("emu".into(), 1), ("emu".into(), 0)],
        };
        let space = |aids| {
            let stored = text_vectors([&names, &names, &sample, &[]], &[0, 1], &corpus, aids, 4);
            TextSpace::new(&stored.unwrap(), &corpus, 4, 4, &Device::Cpu).unwrap()
        };
        let stored = text_vectors([&names, &names, &sample, &[]], &[0, 1], &corpus, Some(&aids), 4);
        assert_eq!(stored.unwrap()["vocabulary"].to_vec1::<u8>().unwrap(), b"dog\nemu");
        let (clip, aided) = ([0.0, 0.6, 0.8, 0.0], space(Some(&aids)));
        let cosines = aided.cosines(&clip, 5).unwrap().remove(0);
        // The words' vectors are stored in f16.
        let mut pairs = cosines.iter().zip([0.0, 0.0, 0.6, 0.8, 0.0]);
        assert!(pairs.all(|(found, expected)| (found - expected).abs() < 1e-3), "{cosines:?}");
        assert_eq!(space(None).cosines(&clip, 5).unwrap(), [[0.0; 5]]);
        assert!((aided.words.as_ref().unwrap().cosine(&["emu"], &clip) - 0.8).abs() < 1e-3);
        let (sentences, vectors) = aided.anchors(&corpus, 5, 9).unwrap();
        assert_eq!((&sentences[..], &vectors[8..12]), (&corpus[..], &signed(1)[0][..]));
        assert_eq!(
            aided.anchors(&corpus, 1, 1).unwrap(),
            (vec!["car".into()], signed(0)[0].into())
        );
    }
}
