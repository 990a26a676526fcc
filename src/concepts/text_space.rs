//! The concepts' names and the corpus's sentences, in the space of the frames.

use candle_core::{DType, Device, Tensor};
use rayon::prelude::*;

use super::word_sums::Bags;
use crate::Result;
use crate::nn::NamedTensors;
use crate::nn::fused::values;
use crate::nn::kernels::{add_scaled, sum_rows, unit_length};

const NAMES: &str = "names";
const SENTENCES: &str = "sentences";
const NUMBERS: &str = "numbers";
const WORDS: &str = "words";
const SCALES: &str = "scales";

/// The tensors that [`TextSpace::new`] takes. `numbers` are the embedded sentences' places in the
/// corpus; if that is given, its other sentences get estimates. Texts have much in common that says
/// nothing of a clip, so the objects' names, the actions' names and the sentences each lose their mean.
pub(crate) fn text_vectors(
    [objects, actions, sentences]: [&[f32]; 3],
    numbers: &[u32],
    corpus: Option<&[String]>,
    width: usize,
) -> Result<NamedTensors> {
    let centred = |vectors: &[f32]| {
        let (total, mut vectors) = (sum_rows(vectors, width), vectors.to_vec());
        let factor = -(width as f32) / vectors.len() as f32;
        vectors.chunks_exact_mut(width).for_each(|vector| add_scaled(vector, factor, &total));
        unit_length(vectors, width)
    };
    let stored = |values| Tensor::from_vec(values, ((), width), &Device::Cpu)?.to_dtype(DType::F16);
    let (sentences, mut tensors) = (centred(sentences), NamedTensors::new());
    let bags = corpus
        .filter(|corpus| corpus.len() > numbers.len())
        .map(|corpus| Bags::new(corpus, numbers));
    if let Some(bags) = bags.filter(|bags| bags.words > 0) {
        let words = bags.fit(numbers, &sentences, width);
        tensors.insert(SCALES.into(), Tensor::new(bags.scales(&words, width), &Device::Cpu)?);
        tensors.insert(WORDS.into(), stored(words)?);
    }
    tensors.extend([
        (NAMES.into(), stored([centred(objects), centred(actions)].concat())?),
        (SENTENCES.into(), stored(sentences)?),
        (NUMBERS.into(), Tensor::new(numbers, &Device::Cpu)?),
    ]);
    Ok(tensors)
}

pub(crate) struct TextSpace {
    /// (concepts, width)
    names: Tensor,
    /// (embedded sentences, width)
    sentences: Tensor,
    /// The embedded sentences' places in the corpus.
    embedded: Vec<u32>,
    estimates: Option<Estimates>,
}

struct Estimates {
    bags: Bags,
    /// (words, width)
    words: Tensor,
    scales: Vec<f32>,
}

impl TextSpace {
    /// `None` if the sizes do not fit.
    pub(crate) fn new(
        vectors: &NamedTensors,
        corpus: &[String],
        (concepts, width): (usize, usize),
        device: &Device,
    ) -> Option<Self> {
        let embedded: Vec<u32> = vectors.get(NUMBERS)?.to_vec1().ok()?;
        if embedded.iter().any(|&number| number as usize >= corpus.len()) {
            return None;
        }
        let table = |name: &str, rows: usize| {
            let table =
                vectors.get(name).filter(|table| rows > 0 && table.dims() == [rows, width])?;
            table.to_dtype(DType::F32).ok()?.to_device(device).ok()
        };
        let mut estimates = None;
        if let Some(scales) = vectors.get(SCALES) {
            let scales: Vec<f32> = scales.to_vec1().ok()?;
            let bags =
                Some(Bags::new(corpus, &embedded)).filter(|_| scales.len() == corpus.len())?;
            estimates = Some(Estimates { words: table(WORDS, bags.words)?, bags, scales });
        }
        let (names, sentences) = (table(NAMES, concepts)?, table(SENTENCES, embedded.len())?);
        Some(Self { names, sentences, embedded, estimates })
    }

    /// The places in the corpus of the sentences that have vectors.
    pub(super) fn members(&self) -> Vec<u32> {
        match &self.estimates {
            Some(estimates) => (0..estimates.scales.len() as u32).collect(),
            None => self.embedded.clone(),
        }
    }

    /// For each clip, `scale` × its cosine with each concept's name.
    pub(super) fn to_names(&self, frames: &Tensor, scale: f32) -> Result<Vec<Vec<f32>>> {
        products(frames, &self.names, scale)
    }

    /// The same with each of the [`members`](Self::members).
    pub(super) fn to_sentences(&self, frames: &Tensor, scale: f32) -> Result<Vec<Vec<f32>>> {
        let exact = products(frames, &self.sentences, scale)?;
        let Some(Estimates { bags, words, scales }) = &self.estimates else { return Ok(exact) };
        let of_clip = |(products, exact): (Vec<f32>, Vec<f32>)| {
            let mut cosines = bags.cosines(&products, scales);
            self.embedded
                .iter()
                .zip(exact)
                .for_each(|(&number, exact)| cosines[number as usize] = exact);
            cosines
        };
        Ok(products(frames, words, scale)?.into_par_iter().zip(exact).map(of_clip).collect())
    }
}

/// For each frame, `scale` × the product of its direction with each row.
fn products(frames: &Tensor, rows: &Tensor, scale: f32) -> Result<Vec<Vec<f32>>> {
    let directions = unit_length(values(frames)?, frames.dim(1)?);
    let directions = Tensor::from_vec(directions, frames.shape(), frames.device())?;
    Ok((directions * f64::from(scale))?.matmul(&rows.t()?)?.to_vec2()?)
}
