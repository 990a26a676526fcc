//! From a clip's frames to a calibrated posterior over classes, with open-set rejection.

use nn::kernels::{add_scaled, dot, largest, sigmoid, softmax, unit_length};
use serde::{Deserialize, Serialize};

use super::Posterior;
use super::views::Views;

/// The share of the training clips' mean that is subtracted before a clip is compared with
/// sentences. With all of it, any unfamiliar clip would look like the opposite of the training set.
const CENTRING: f32 = 0.6;
/// familiarity = sigmoid(this × (a clip's `Familiar::score` − the threshold))
const FAMILIARITY_SLOPE: f32 = 2.0;

/// Indicators that a clip is of a known class: its largest logit, and its cosines with the
/// likeliest class's prototype and name.
pub(super) type Indicators = [f32; 3];

/// Softmax regression on a clip's [`Views`].
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Classifier {
    pub(super) views: Views,
    pub(super) classes: usize,
    /// (the views' width, outputs). There is one more output if some training clips have no class.
    #[serde(skip)]
    pub(super) weights: Vec<f32>,
    /// (classes, frame width): the mean of each class's clips, at length 1.
    #[serde(skip)]
    pub(super) prototypes: Vec<f32>,
    /// (classes, frame width): each name's text embedding. Empty without a text tower.
    #[serde(skip)]
    pub(super) names: Vec<f32>,
    pub(super) temperature: f32,
    /// `None` if too few held-out clips were right to show what a familiar clip is like.
    pub(super) familiar: Option<Familiar>,
}

/// Statistics of the indicators of the held-out clips that were classified correctly.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Familiar {
    pub(super) means: Indicators,
    pub(super) deviations: Indicators,
    /// A clip whose score is below this is of no class.
    pub(super) threshold: f32,
}

impl Familiar {
    /// The sum of the indicators' z-scores.
    pub(super) fn score(&self, indicators: &Indicators) -> f32 {
        (0..indicators.len())
            .map(|indicator| {
                (indicators[indicator] - self.means[indicator]) / self.deviations[indicator]
            })
            .sum()
    }
}

impl Classifier {
    pub(super) fn knows_names(&self) -> bool {
        !self.names.is_empty()
    }

    pub(super) fn outputs(&self) -> usize {
        self.weights.len() / self.views.width()
    }

    /// `clip` comes from [`look_at`](super::look_at).
    pub(crate) fn posterior(&self, clip: &[f32]) -> Posterior {
        self.posterior_from(clip, self.logits(clip))
    }

    /// The unit query vector that retrieves sentences for a clip, or for the mean of several.
    pub(crate) fn direction(&self, clip: &[f32]) -> Vec<f32> {
        let mean = self.views.mean_look();
        let mut direction = clip[..mean.len()].to_vec();
        add_scaled(&mut direction, -CENTRING, mean);
        unit_length(direction, mean.len())
    }

    pub(super) fn logits(&self, clip: &[f32]) -> Vec<f32> {
        let mut logits = vec![0.0; self.outputs()];
        for (value, row) in self.views.join(clip).iter().zip(self.weights.chunks(logits.len())) {
            add_scaled(&mut logits, *value, row);
        }
        logits
    }

    pub(super) fn indicators(&self, clip: &[f32], logits: &[f32]) -> Indicators {
        let (width, logits) = (self.views.mean_look().len(), &logits[..self.classes]);
        let top = largest(logits);
        let likeliest = logits.iter().position(|&logit| logit == top).unwrap_or(0);
        let cosine = |rows: &[f32]| {
            rows.chunks_exact(width).nth(likeliest).map_or(0.0, |row| dot(&clip[..width], row))
        };
        [top, cosine(&self.prototypes), cosine(&self.names)]
    }

    pub(super) fn posterior_from(&self, clip: &[f32], mut logits: Vec<f32>) -> Posterior {
        let familiarity = self.familiar.as_ref().map_or(1.0, |familiar| {
            let score = familiar.score(&self.indicators(clip, &logits));
            sigmoid(FAMILIARITY_SLOPE * (score - familiar.threshold))
        });
        logits.iter_mut().for_each(|logit| *logit /= self.temperature);
        softmax(&mut logits);
        Posterior::new(&logits, self.classes, familiarity)
    }
}
