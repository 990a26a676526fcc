//! The stages that save checkpoints.

use std::fmt;

/// A variant's single number is its iteration, counted from 1.
#[derive(Clone, Copy)]
pub(crate) enum StageId {
    Writing,
    RotatE,
    /// With a fold's number, from 1, and the count of folds.
    ConceptModels(Option<(usize, usize)>),
    Assessments,
    Trees(usize),
    /// `None` if all iterations share them.
    TreesWithoutLabels(Option<usize>),
    Captioner(usize),
    Captions(usize),
    HeldOutCaptions(usize),
    Validation(usize),
    FinalCaptions,
    Translator,
    Mce,
    PseudoSupervised,
    Adversarial,
    ClipTranslations,
    CorpusTranslations,
    SaidTranslations,
    TargetSentences,
    TargetDecoder,
}

impl StageId {
    /// Names its checkpoint and seeds its random numbers. Never shown, and never to be changed.
    pub(super) fn key(self) -> String {
        match self {
            Self::Writing => "writing".into(),
            Self::RotatE => "training RotatE".into(),
            Self::ConceptModels(None) => "iteration 1: training the concept models".into(),
            Self::ConceptModels(Some((fold, all))) => format!("iteration 1: fold {fold} of {all}"),
            Self::Assessments => "assessing-the-clips".into(),
            Self::Trees(n) => format!("iteration-{n}-growing-trees"),
            Self::TreesWithoutLabels(None) => "growing-trees-without-labels".into(),
            Self::TreesWithoutLabels(Some(n)) => {
                format!("iteration-{n}-growing-trees-without-labels")
            }
            Self::Captioner(n) => format!("iteration {n}: training the captioner"),
            Self::Captions(n) => format!("iteration-{n}-captioning"),
            Self::HeldOutCaptions(n) => format!("iteration-{n}-captioning-held-out-clips"),
            Self::Validation(n) => format!("iteration-{n}-validating"),
            Self::FinalCaptions => "final-captions".into(),
            Self::Translator => "training the translator".into(),
            Self::Mce => "training the MCE".into(),
            Self::PseudoSupervised => "pseudo-supervised training".into(),
            Self::Adversarial => "adversarial training".into(),
            Self::ClipTranslations => "translating-the-clips-sentences".into(),
            Self::CorpusTranslations => "translating-the-corpus".into(),
            Self::SaidTranslations => "translating-what-the-run-says".into(),
            Self::TargetSentences => "choosing-each-clip-s-sentences".into(),
            Self::TargetDecoder => "training through the decoder".into(),
        }
    }
}

/// The progress message, which can be reworded freely.
impl fmt::Display for StageId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of_iteration = |number: usize, work: &str| format!("iteration {number}: {work}");
        let of_fold = |fold: Option<(usize, usize)>, work: &str| {
            let fold = fold.map(|(fold, all)| format!(" (fold {fold} of {all})"));
            of_iteration(1, work) + &fold.unwrap_or_default()
        };
        out.write_str(&match *self {
            Self::Writing => "writing a corpus from the clips".into(),
            Self::RotatE => "training RotatE".into(),
            Self::ConceptModels(fold) => of_fold(fold, "training the concept models"),
            Self::Assessments => "comparing the clips with the corpus".into(),
            Self::Trees(n) => of_iteration(n, "growing trees"),
            Self::TreesWithoutLabels(None) => "growing trees without labels".into(),
            Self::TreesWithoutLabels(Some(n)) => of_iteration(n, "growing trees without labels"),
            Self::Captioner(n) => of_iteration(n, "training the captioner"),
            Self::Captions(n) => of_iteration(n, "captioning"),
            Self::HeldOutCaptions(n) => of_iteration(n, "captioning held-out clips"),
            Self::Validation(n) => of_iteration(n, "validating"),
            Self::FinalCaptions => "captioning the training clips".into(),
            Self::Translator => "training the translator".into(),
            Self::Mce => "training the multimodal encoder".into(),
            Self::PseudoSupervised => "visual injection: pseudo-supervised training".into(),
            Self::Adversarial => "visual injection: adversarial training".into(),
            Self::ClipTranslations => "translating the clips' sentences".into(),
            Self::CorpusTranslations => "translating the corpus".into(),
            Self::SaidTranslations => "translating what the run says".into(),
            Self::TargetSentences => "choosing each clip's target sentences".into(),
            Self::TargetDecoder => "visual injection: training through the decoder".into(),
        })
    }
}
