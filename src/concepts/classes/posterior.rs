//! The classifier's posterior for a clip, and which class its caption must therefore name.

use serde::{Deserialize, Serialize};

/// A posterior keeps this many classes.
const KEPT: usize = 5;
/// Two classes both fit if the ratio of their probabilities is at least this...
const CLOSE: f32 = 0.8;
/// ...and the sum of their probabilities at least this.
const TOGETHER: f32 = 0.8;

/// What a clip's sentences must name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Topic {
    /// Anything: the clip is of the kind that has tags or captions.
    #[default]
    Open,
    /// One of these, and no other class. Never empty.
    Classes(Vec<u32>),
    /// Two classes fit: name only what they share.
    Either(u32, u32),
    /// No class fits: name none.
    Unknown,
}

impl Topic {
    pub(crate) fn classes(&self) -> Vec<u32> {
        match self {
            Self::Classes(classes) => classes.clone(),
            &Self::Either(first, second) => vec![first, second],
            Self::Open | Self::Unknown => vec![],
        }
    }

    /// Whether training clips have such a topic, so that the decoder has learnt its sentences.
    pub(crate) fn occurs_in_training(&self) -> bool {
        matches!(self, Self::Open | Self::Classes(_))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Posterior {
    topic: Topic,
    /// Classes with the probability that each is right, the likeliest first.
    likeliest: Vec<(u32, f32)>,
}

impl Posterior {
    /// `probabilities` are those of the `classes`, and then perhaps that of the training clips
    /// without a class. `familiarity` is the chance that the clip is of any known kind.
    pub(super) fn new(probabilities: &[f32], classes: usize, familiarity: f32) -> Self {
        let mut ranked = Vec::from_iter((0..).zip(probabilities.iter().copied()));
        ranked.sort_by(|a: &(u32, f32), b| b.1.total_cmp(&a.1));
        let is_class = |entry: &(u32, f32)| (entry.0 as usize) < classes;
        let topic = match ranked[..] {
            [first, ..] if !is_class(&first) => Topic::Open,
            _ if familiarity < 0.5 => Topic::Unknown,
            [first, second, ..]
                if is_class(&second)
                    && second.1 >= CLOSE * first.1
                    && first.1 + second.1 >= TOGETHER =>
            {
                Topic::Either(first.0, second.0)
            }
            _ => Topic::Classes(vec![ranked[0].0]),
        };
        let likeliest = ranked.into_iter().filter(is_class).take(KEPT);
        let likeliest = likeliest.map(|(class, own)| (class, own * familiarity)).collect();
        Self { topic, likeliest }
    }

    pub(crate) fn topic(&self) -> Topic {
        self.topic.clone()
    }

    pub(crate) fn likeliest(&self) -> impl Iterator<Item = (u32, f32)> {
        self.likeliest.iter().copied()
    }

    /// The probability that a class is right; without one, that of the likeliest.
    pub(crate) fn confidence(&self, class: Option<u32>) -> f32 {
        let is_wanted = |entry: &(u32, f32)| class.is_none_or(|class| class == entry.0);
        self.likeliest().find(is_wanted).map_or(0.0, |entry| entry.1)
    }

    /// Whether a stored posterior is valid for a model with this many classes.
    pub(crate) fn fits(&self, classes: usize) -> bool {
        let mut all = self.topic.classes().into_iter().chain(self.likeliest().map(|entry| entry.0));
        self.topic != Topic::Classes(vec![]) && all.all(|class| (class as usize) < classes)
    }
}
