//! Self-adversarial training.

use base::random::{self, Generator};
use base::{Error, Result};
use candle_core::Device;
use nn::{Optimiser, cosine_decay, even_part};
use rand::Rng;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::{Batch, RotatE, Shape, rank};
use crate::job::{Checkpoints, Events, Stage, StageId, settings};
use crate::knowledge::triplets::{Head, Side, Triplet, TripletSet};

settings! {
    /// RotatE, which predicts links.
    LinkSettings {
        /// Complex dimensions of an entity. 0 for 256 in `kg train`, and 64 in a run.
        dimensions: usize = 0, 0..=4096;
        /// γ: the distance at which a link is as likely true as false. Larger graphs want more.
        margin: f32 = 4.0, 0.0..=100.0;
        /// α: how much more the corrupted triplets that score best count.
        adversarial: f32 = 1.0, 0.0..=100.0;
        /// True triplets in a step.
        batch: usize = 256, 1..=8192;
        /// Training steps. 0 for 2500 in `kg train`, and 1500 in a run.
        steps: usize = 0, 0..=100_000_000;
        /// Adam's first learning rate, which then falls along a cosine. 0 for 0.002 in `kg train`,
        /// and 0.005 in a run.
        learning_rate: f32 = 0.0, 0.0..=1.0;
    }
}

/// Corrupted triplets for each true one.
pub(crate) const NEGATIVES: usize = 64;

impl LinkSettings {
    /// With the sizes that rank links best.
    pub(crate) fn for_ranking(&self) -> Self {
        self.or(256, 2500, 0.002)
    }

    /// A small model: each clip scores thousands of links, and counts carry most of the evidence.
    pub(crate) fn for_trees(&self) -> Self {
        self.or(64, 1500, 0.005)
    }

    /// Fills in the settings that are 0.
    fn or(&self, dimensions: usize, steps: usize, rate: f32) -> Self {
        let dimensions = if self.dimensions > 0 { self.dimensions } else { dimensions };
        let steps = if self.steps > 0 { self.steps } else { steps };
        let learning_rate = if self.learning_rate > 0.0 { self.learning_rate } else { rate };
        Self { dimensions, steps, learning_rate, ..*self }
    }
}

/// How often the validation triplets are ranked, and at most how many of them.
const CHECKS: usize = 10;
const CHECKED_TRIPLETS: usize = 1000;

/// Trains on `set.train`. With validation triplets, keeps the weights that rank them best.
pub(crate) fn train(
    set: &TripletSet,
    settings: &LinkSettings,
    seed: u64,
    checkpoints: &Checkpoints,
    device: &Device,
    events: &mut Events,
) -> Result<RotatE> {
    let shape = Shape {
        entities: set.entities.len(),
        relations: set.relations.len(),
        dimensions: settings.dimensions,
        margin: settings.margin,
        gated: set.train.iter().any(|(triplet, _)| matches!(triplet.head, Head::Pair(..))),
    };
    let model = RotatE::new(shape, seed, device)?;
    let sampler = Sampler::new(set, settings)?;
    let optimiser = &mut Optimiser::adam(&[&model.parameters], 0.0)?;
    let stride = set.valid.len().div_ceil(CHECKED_TRIPLETS).max(1);
    let checked: Vec<Triplet> = set.valid.iter().copied().step_by(stride).collect();
    let known: FxHashSet<Triplet> = sampler.known.iter().chain(&set.valid).copied().collect();
    let validate = |_, _: &mut Events| {
        let scorer = model.scorer()?;
        Ok(Some(rank(&checked, &known, scorer.entities(), |triplet| scorer.score(triplet))?.mrr))
    };
    let stage = Stage {
        id: StageId::RotatE,
        seed,
        steps: settings.steps,
        steps_of_epoch: settings.steps.div_ceil(CHECKS),
        models: &[&model.parameters],
        judge: (!checked.is_empty()).then_some(&validate),
        batch_setting: "links.batch",
        rate_setting: Some("links.learning_rate"),
        checkpoints,
    };
    // Each step samples its own batch, so an epoch has no items.
    let plan = |_: &mut Generator| vec![(); 0];
    let ended = stage.run([optimiser], events, plan, |_, step, [optimiser]| {
        let side = if step.number % 2 == 0 { Side::Tail } else { Side::Head };
        let batch = sampler.batch(side, &mut random::stream(seed, "link batches", step.number + 1));
        if batch.triplets.is_empty() {
            return Ok(0.0);
        }
        let rate = cosine_decay(settings.learning_rate, step.number, settings.steps);
        model.step(&batch, optimiser, rate)
    })?;
    if let Some(best) = ended.best {
        events.note(format!("kept step {}, whose validation MRR is {:.3}", best.step, best.score));
    }
    Ok(model)
}

/// Threads draw a batch in so many parts.
const PARTS: usize = 16;

pub(super) struct Sampler<'a> {
    set: &'a TripletSet,
    settings: &'a LinkSettings,
    known: FxHashSet<Triplet>,
    frequencies: WeightedIndex<f64>,
}

impl<'a> Sampler<'a> {
    pub(super) fn new(set: &'a TripletSet, settings: &'a LinkSettings) -> Result<Self> {
        // The square root samples common triplets more often, without letting them dominate.
        let weights = set.train.iter().map(|&(_, count)| f64::from(count).sqrt());
        let frequencies = WeightedIndex::new(weights)
            .map_err(|_| Error::Invalid("there are no triplets to train RotatE on".into()))?;
        let known = set.train.iter().map(|&(triplet, _)| triplet).collect();
        Ok(Self { set, settings, known, frequencies })
    }

    /// Known triplets are never negatives. A triplet for which no negative turns up is left out.
    pub(super) fn batch(&self, side: Side, generator: &mut Generator) -> Batch {
        let LinkSettings { batch, adversarial, .. } = *self.settings;
        let seed = generator.random();
        let of_part = |part: usize| {
            let (generator, mut triplets) = (&mut random::stream(seed, "part", part), Vec::new());
            for _ in even_part(batch, part, PARTS) {
                let (truth, _) = self.set.train[self.frequencies.sample(generator)];
                let draws = (0..4 * NEGATIVES).map(|_| {
                    truth.with(side, generator.random_range(0..self.set.entities.len() as u32))
                });
                let corrupted: Vec<Triplet> =
                    draws.filter(|triplet| !self.known.contains(triplet)).take(NEGATIVES).collect();
                if !corrupted.is_empty() {
                    triplets.push(truth);
                    triplets.extend(corrupted.iter().cycle().take(NEGATIVES));
                }
            }
            triplets
        };
        let triplets = (0..PARTS).into_par_iter().map(of_part).collect::<Vec<_>>().concat();
        Batch { triplets, group: NEGATIVES + 1, adversarial }
    }
}
