//! From a clip's views to a calibrated posterior over classes, with open-set rejection.

use nn::kernels::{add_scaled, dot, largest, sigmoid, softmax, unit_length};
use serde::{Deserialize, Serialize};

use super::Posterior;
use crate::encoders::features::{ClipViews, Views};

/// The share of the training clips' mean that is subtracted before a clip is compared with
/// sentences. With all of it, any unfamiliar clip would look like the opposite of the training set.
const CENTRING: f32 = 0.6;
/// familiarity = sigmoid(this × (a clip's `Familiar::score` − the threshold))
const FAMILIARITY_SLOPE: f32 = 2.0;

/// A constant last input, through which the classifier learns how common each class is.
const BIAS: f32 = 0.3;

/// Indicators that a clip is of a known class: its largest logit, and its cosines with the
/// likeliest class's prototype, name and video prototype.
pub(super) type Indicators = [f32; 4];

/// Softmax regression on a clip's [`Views`].
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Classifier {
    pub(crate) views: Views,
    pub(super) classes: usize,
    /// (the views' width + 1, outputs). There is one more output if some training clips have no class.
    #[serde(skip)]
    pub(super) weights: Vec<f32>,
    /// (classes, frame width): the mean of each class's clips, at length 1.
    #[serde(skip)]
    pub(super) prototypes: Vec<f32>,
    /// (classes, frame width): each name's text embedding. Empty without a text tower.
    #[serde(skip)]
    pub(super) names: Vec<f32>,
    /// (classes, width): as `prototypes`, of the video encoder's vectors. Empty if `views` have none.
    #[serde(skip)]
    pub(super) video_prototypes: Vec<f32>,
    pub(super) temperature: f32,
    /// `None` if too few held-out clips were right to show what a familiar clip is like.
    pub(super) familiar: Option<Familiar>,
    /// For clips that lack a stream that `views` need: stills, and features stored without it.
    pub(super) without_streams: Option<Box<Classifier>>,
}

pub(super) fn input(views: &Views, clip: &ClipViews) -> Vec<f32> {
    let mut joined = views.join(clip);
    joined.push(BIAS);
    joined
}

pub(super) fn logits(views: &Views, weights: &[f32], clip: &ClipViews) -> Vec<f32> {
    let input = input(views, clip);
    let mut logits = vec![0.0; weights.len() / input.len()];
    for (value, row) in input.iter().zip(weights.chunks(logits.len())) {
        add_scaled(&mut logits, *value, row);
    }
    logits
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

    pub(crate) fn posterior(&self, clip: &ClipViews) -> Posterior {
        match &self.without_streams {
            Some(other) if !self.views.are_all_in(clip) => other.posterior(clip),
            _ => self.posterior_from(clip, logits(&self.views, &self.weights, clip)),
        }
    }

    /// The unit vector that retrieves sentences for a clip's `appearance`, or the mean of several.
    pub(crate) fn query(&self, appearance: &[f32]) -> Vec<f32> {
        let mut query = appearance.to_vec();
        add_scaled(&mut query, -CENTRING, self.views.mean_appearance());
        unit_length(query, appearance.len())
    }

    pub(super) fn indicators(&self, clip: &ClipViews, logits: &[f32]) -> Indicators {
        let logits = &logits[..self.classes];
        let top = largest(logits);
        let likeliest = logits.iter().position(|&logit| logit == top).unwrap_or(0);
        let cosine = |own: &[f32], rows: &[f32]| {
            let row = rows.get(likeliest * own.len()..(likeliest + 1) * own.len());
            row.map_or(0.0, |row| dot(own, row))
        };
        let [prototype, name] =
            [&self.prototypes, &self.names].map(|rows| cosine(clip.appearance(), rows));
        [top, prototype, name, cosine(clip.as_video(), &self.video_prototypes)]
    }

    pub(super) fn posterior_from(&self, clip: &ClipViews, mut logits: Vec<f32>) -> Posterior {
        let familiarity = self.familiar.as_ref().map_or(1.0, |familiar| {
            let score = familiar.score(&self.indicators(clip, &logits));
            sigmoid(FAMILIARITY_SLOPE * (score - familiar.threshold))
        });
        logits.iter_mut().for_each(|logit| *logit /= self.temperature);
        softmax(&mut logits);
        Posterior::new(&logits, self.classes, familiarity)
    }
}
