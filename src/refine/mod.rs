//! Progressive visual reasoning (Hou et al.): trees give pseudo sentences, those train the
//! captioner, and its captions guide the next trees. Start at `algorithm`.

mod algorithm;
mod clips;
mod evaluation;
mod fine_tuning;
mod first_iteration;
mod generation;
mod held_out;
mod pseudo_sentences;
mod record;
mod state;
mod steering;
mod stopping;

use nn::{Algorithm, OptimiserSettings};

use crate::job::settings;
pub(crate) use algorithm::{FinishedIteration, Records};
use clips::ClipState;
pub(crate) use clips::{Supervision, TrainingClip, TrainingData, Validation, weight};
pub(crate) use held_out::HeldOut;
pub(crate) use pseudo_sentences::{Origin, PseudoSentence};
pub(crate) use record::{ClipRecord, ConceptRecord, LinkRecord, RootRecord, TreeRecord};
pub(crate) use state::{Learnt, Refinement};
pub(crate) use steering::SteeringRound;
pub(crate) use stopping::best_iteration;

settings! {
    /// The refinement loop.
    RefineSettings {
        /// The most iterations. The first trains only the concept models.
        iterations: usize = 4, 2..=1000;
        /// Stop after this many iterations that do not beat the best.
        patience: usize = 2, 1..=1000;
        /// Epochs in an iteration.
        epochs: usize = 3, 1..=10_000;
        /// With few clips, epochs are added to reach this many steps in an iteration.
        min_steps: usize = 300, 0..=10_000_000;
        /// Clips in a step.
        batch: usize = 16, 1..=8192;
        /// The most sentences drawn for a clip in an epoch.
        sentences: usize = 5, 1..=1000;
        /// Captions are drawn by their CIDEr-D against the clip's other captions, to this power.
        consensus: f32 = 1.0, 0.0..=10.0;
        /// A labelled clip's pseudo sentences are drawn by their MBR utility, to this power.
        preference: f32 = 8.0, 0.0..=16.0;
        /// How many of its retrieved sentences a labelled clip trains on, the most typical first.
        corpus_sentences: usize = 5, 0..=100;
        /// How many of a labelled clip's last captions become pseudo sentences, the best first.
        own_captions: usize = 3, 0..=100;
        /// The beam width of the search for those captions. It adds the MBR utility at every word,
        /// and so finds better ones than the captioner alone. 0 uses the captioner's usual search.
        guided_beam: usize = 8, 0..=100;
        /// Grow the trees that the captioner encodes without the label, as for a new clip.
        hide_labels: bool = true;
        /// Score each training clip with concept models that never saw it, in this many folds, so
        /// that the captioner learns how far to trust them on new clips. 1 for none.
        folds: usize = 4, 1..=100;
        /// The weight of the concept loss beside the caption loss. With 0, the concept models stay
        /// as the first iteration left them.
        concept_weight: f32 = 0.0, 0.0..=100.0;
        /// "adam", whose learning rate falls from one iteration to the next; or as in the paper
        /// "rmsprop", with a constant rate and an L2 penalty.
        optimiser: Algorithm = Algorithm::Adam;
        /// The learning rate of the second iteration.
        learning_rate: f32 = 0.002, 0.0..=1.0;
    }
}

impl RefineSettings {
    /// The optimiser, and the factor by which each iteration multiplies its learning rate.
    pub(crate) fn schedule(&self) -> (OptimiserSettings, f32) {
        let (l2, decay) = if self.optimiser == Algorithm::Adam { (0.0, 0.6) } else { (1e-5, 1.0) };
        (OptimiserSettings { algorithm: self.optimiser, l2, clip: 5.0 }, decay)
    }
}
