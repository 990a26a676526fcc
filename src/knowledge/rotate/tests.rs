use base::random;
use candle_nn::ops::sigmoid;
use nn::fused::{loss_with_gradients, values};
use nn::rows;
use nn::testing::*;
use rustc_hash::FxHashSet;

use super::*;
use crate::job::Events;
use crate::knowledge::LinkModel;
use crate::knowledge::triplets::{Head, Side, TripletSet};

impl RotatE {
    fn whole_loss(&self, batch: &Batch) -> Tensor {
        let (loss, of_entities) = self.loss(batch).unwrap();
        let Some(gradient) = of_entities else { return loss };
        let gradients = [(&self.entities, values(&gradient).unwrap())];
        (loss + loss_with_gradients(0.0, gradients).unwrap()).unwrap()
    }

    fn plain_scores(&self, triplets: &[Triplet]) -> candle_core::Result<Tensor> {
        let width = self.shape.dimensions;
        let column = |part: fn(&Triplet) -> u32| triplets.iter().map(part).collect::<Vec<u32>>();
        // A single head is mixed with itself, which leaves it as it is.
        let ids = [column(|t| t.head.parts().0), column(|t| t.head.parts().1), column(|t| t.tail)];
        let (mut head, tail) = (rows(&self.entities, &ids[0])?, rows(&self.entities, &ids[2])?);
        if let Some(shares) = self.gate_shares()? {
            let share = |role: usize| {
                rows(&shares.narrow(1, role * width, width)?.contiguous()?, &ids[role])
            };
            let gate = sigmoid(&((share(0)? + share(1)?)? + share(2)?)?)?.repeat((1, 2))?;
            let verb = rows(&self.entities, &ids[1])?;
            head = ((gate * (head - &verb)?)? + verb)?;
        }
        let angles = rows(&self.angles()?, &column(|t| t.relation))?;
        let (cos, sin) = (angles.cos()?, angles.sin()?);
        let (head, tail) = (head.chunk(2, 1)?, tail.chunk(2, 1)?);
        let real = (((&head[0] * &cos)? - (&head[1] * &sin)?)? - &tail[0])?;
        let imaginary = (((&head[0] * &sin)? + (&head[1] * &cos)?)? - &tail[1])?;
        let moduli = ((real.sqr()? + imaginary.sqr()?)? + f64::from(EPSILON))?.sqrt()?;
        f64::from(self.shape.margin) - moduli.sum(1)?
    }
}

fn triplet(head: Head, relation: u32, tail: u32) -> Triplet {
    Triplet { head, relation, tail }
}

fn batch() -> Batch {
    let pairs = [1, 2, 4].map(|tail| triplet(Head::Pair(0, 3), 0, tail));
    let singles = [1, 4, 0].map(|head| triplet(Head::Single(head), 1, 2));
    Batch { triplets: [pairs, singles].concat(), group: 3, adversarial: 1.5 }
}

fn model(dimensions: usize, gated: bool) -> RotatE {
    let shape = Shape { entities: 5, relations: 2, dimensions, margin: 2.0, gated };
    RotatE::new(shape, 1, &device()).unwrap()
}

#[test]
fn scores_loss_and_gradients_match_pytorch() {
    let model = model(3, true);
    set_reference_weights(&model.parameters);
    let scorer = model.scorer().unwrap();
    let scores: Vec<f32> = batch().triplets.iter().map(|&triplet| scorer.score(triplet)).collect();
    assert_close(&scores, &reference("rotate scores"), "scores");
    let loss = model.whole_loss(&batch());
    let numbers = loss_and_gradient_norms(&model.parameters, &loss);
    assert_close(&numbers, &reference("rotate"), "rotate");
    assert_every_parameter_learns(&model.parameters, &loss);
}

#[test]
fn the_fused_loss_equals_the_plain_one_also_on_a_gpu() {
    for gated in [true, false] {
        assert_same_on_a_gpu(|| {
            let (model, mut batch) = (model(35, gated), batch());
            batch.triplets.retain(|triplet| gated || matches!(triplet.head, Head::Single(_)));
            let fused = model.whole_loss(&batch);
            let plain = model.plain_scores(&batch.triplets).unwrap();
            assert_same_loss_and_gradients(&model.parameters, &fused, &batch.loss(&plain).unwrap());
            loss_and_gradients(&model.parameters, &fused)
        });
    }
}

/// The tail depends on both the noun and the verb, which takes the gate to learn.
fn pairs() -> TripletSet {
    let train = [(0, 2, 4), (0, 3, 5), (1, 2, 6), (1, 3, 7)]
        .map(|(noun, verb, tail)| (triplet(Head::Pair(noun, verb), 0, tail), 1));
    TripletSet {
        entities: (0..8).map(|number| number.to_string()).collect(),
        relations: vec!["object".into()],
        train: train.into(),
        valid: vec![],
    }
}

#[test]
fn it_learns_a_few_triplets_and_survives_save_and_load() {
    let settings = LinkSettings {
        dimensions: 16,
        batch: 16,
        steps: 300,
        learning_rate: 0.02,
        ..Default::default()
    };
    let folder = tempfile::tempdir().unwrap();
    let events = &mut Events(&mut |_| {});
    let trained = LinkModel::train(pairs(), &settings, 1, folder.path(), &Device::Cpu, events);
    let loaded = LinkModel::load(folder.path());
    let [before, after] = [trained, loaded].map(|model| model.unwrap().scorer().unwrap());
    let truths: Vec<Triplet> = pairs().train.iter().map(|entry| entry.0).collect();
    let ranking = rank(&truths, &FxHashSet::default(), 8, |triplet| after.score(triplet));
    assert_eq!(ranking.unwrap().mrr, 1.0);
    assert!(truths.iter().all(|&truth| before.score(truth) == after.score(truth)));
}

#[test]
fn known_triplets_are_never_negatives() {
    let (set, settings) = (pairs(), LinkSettings::default().for_ranking());
    for side in [Side::Head, Side::Tail] {
        let sampler = training::Sampler::new(&set, &settings).unwrap();
        let batch = sampler.batch(side, &mut random::stream(1, "", 0));
        assert_eq!(batch.triplets.len(), settings.batch * batch.group);
        for (index, triplet) in batch.triplets.iter().enumerate() {
            assert_eq!(set.train.contains(&(*triplet, 1)), index % batch.group == 0);
        }
    }
}

#[test]
fn ranking_filters_halves_ties_and_refuses_nan() {
    let truth = triplet(Head::Single(0), 0, 1);
    let mrr = |known: &[Triplet], score: fn(Triplet) -> f32| {
        rank(&[truth], &known.iter().copied().collect(), 5, score).map(|ranking| ranking.mrr)
    };
    assert_eq!(mrr(&[], |_| 0.0).unwrap(), 1.0 / 3.0);
    // Heads: five tie, rank 3. Tails: 2, 3 and 4 score more, but 4 is known, rank 3.
    let known = [truth.with(Side::Tail, 4)];
    assert_eq!(mrr(&known, |triplet| triplet.tail as f32).unwrap(), 1.0 / 3.0);
    assert_eq!(mrr(&[], |triplet| triplet.tail as f32).unwrap(), (1.0 / 3.0 + 1.0 / 4.0) / 2.0);
    assert!(mrr(&[], |_| f32::NAN).is_err());
}
