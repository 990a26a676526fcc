//! Scores of a trained RotatE, in plain complex numbers.

use base::Result;
use nn::fused::values;
use nn::kernels::{sigmoid, sum, vectorised};
use num_complex::Complex32;

use super::RotatE;
use crate::knowledge::triplets::{Head, Triplet};

pub(crate) struct LinkScorer {
    margin: f32,
    entities: Vec<Vec<Complex32>>,
    rotations: Vec<Vec<Complex32>>,
    /// For each entity, its shares of the gate as noun, verb and tail; none without a gate.
    gate_shares: Vec<Vec<f32>>,
}

impl RotatE {
    pub(crate) fn scorer(&self) -> Result<LinkScorer> {
        let width = self.shape.dimensions;
        let complex = |row: &[f32]| {
            row.iter().zip(&row[width..]).map(|(&re, &im)| Complex32::new(re, im)).collect()
        };
        let rotation = |angles: &[f32]| angles.iter().map(|&angle| Complex32::cis(angle)).collect();
        Ok(LinkScorer {
            margin: self.shape.margin,
            entities: values(&self.entities)?.chunks(2 * width).map(complex).collect(),
            rotations: values(&self.angles()?)?.chunks(width).map(rotation).collect(),
            gate_shares: self.gate_shares()?.map_or(Ok(vec![]), |shares| shares.to_vec2())?,
        })
    }
}

impl LinkScorer {
    pub(crate) fn entities(&self) -> u32 {
        self.entities.len() as u32
    }

    pub(crate) fn embedding(&self, entity: u32) -> Vec<f32> {
        self.entities[entity as usize].iter().flat_map(|value| [value.re, value.im]).collect()
    }

    /// Above 0, the link is more likely true than false.
    pub(crate) fn score(&self, Triplet { head, relation, tail }: Triplet) -> f32 {
        self.scores(head, &[relation], tail)[0]
    }

    /// The score of each relation between a head and a tail.
    pub(crate) fn scores(&self, head: Head, relations: &[u32], tail: u32) -> Vec<f32> {
        vectorised(
            #[inline(always)]
            || {
                let head = self.head(head, tail);
                let mut moduli = vec![0.0; head.len()];
                let mut scores = Vec::with_capacity(relations.len());
                for &relation in relations {
                    let rotation = &self.rotations[relation as usize];
                    let terms = head.iter().zip(rotation.iter().zip(&self.entities[tail as usize]));
                    for (modulus, (head, (rotation, tail))) in moduli.iter_mut().zip(terms) {
                        *modulus = (head * rotation - tail).norm_sqr().sqrt();
                    }
                    scores.push(self.margin - sum(&moduli));
                }
                scores
            },
        )
    }

    #[inline(always)]
    fn head(&self, head: Head, tail: u32) -> Vec<Complex32> {
        let (noun, verb) = head.parts();
        let mut mixed = self.entities[verb as usize].clone();
        if noun != verb {
            let width = mixed.len();
            let mut gates = vec![0.0; width];
            for (role, entity) in [noun, verb, tail].into_iter().enumerate() {
                let Some(shares) = self.gate_shares.get(entity as usize) else { continue };
                let shares = &shares[role * width..];
                gates.iter_mut().zip(shares).for_each(|(gate, share)| *gate += share);
            }
            let noun = &self.entities[noun as usize];
            for ((mixed, noun), gate) in mixed.iter_mut().zip(noun).zip(gates) {
                *mixed += (noun - *mixed) * sigmoid(gate);
            }
        }
        mixed
    }
}
