//! How good a language is, without references: its captions are held against the run's own.

use base::Result;
use serde::{Deserialize, Serialize};

use super::decoding::{Source, Spoken};
use super::{Route, TargetDecoder};
use crate::encoders::features::ClipSource;
use crate::job::{BATCH, cancel};
use crate::model::{CaptionModel, Given, Prediction};

/// A usable route keeps this percentage of the meaning.
const LEAST_MEANING: f64 = 30.0;
/// Of the captions that should name a class, this percentage do.
const LEAST_NAMED: f64 = 50.0;
/// It leaves at most this percentage of its captions in the run's own language.
const MOST_UNTRANSLATED: f64 = 20.0;

/// How a route's captions compare with the run's own captions of the same clips, in percent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fidelity {
    /// How many clips were compared.
    pub clips: usize,
    /// The content words of the run's own captions that have a translation in these. `None` if
    /// nothing but the translator itself says which words those are.
    pub meaning: Option<f64>,
    /// Of the clips whose own caption names a class, those whose caption here does too.
    pub named: Option<f64>,
    /// The captions that are the glossary's.
    pub from_glossary: f64,
    /// The captions that stay in the run's own language, since no other passed the checks.
    pub untranslated: f64,
}

impl Fidelity {
    pub(crate) fn is_usable(&self) -> bool {
        self.meaning.is_none_or(|meaning| meaning >= LEAST_MEANING)
            && self.named.is_none_or(|named| named >= LEAST_NAMED)
            && self.untranslated <= MOST_UNTRANSLATED
    }
}

impl std::fmt::Display for Fidelity {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let unmeasured = "meaning not measured".into();
        let mut parts =
            vec![self.meaning.map_or(unmeasured, |own| format!("{own:.0}% of the meaning kept"))];
        parts.extend(self.named.map(|own| format!("{own:.0}% name their class")));
        let others =
            [(self.from_glossary, "from the glossary"), (self.untranslated, "left untranslated")];
        parts.extend(
            others
                .iter()
                .filter(|own| own.0 > 0.0)
                .map(|(share, what)| format!("{share:.0}% {what}")),
        );
        out.write_str(&parts.join(", "))
    }
}

/// Some clips' captions: the run's own, and by each route.
pub(crate) struct Compared {
    pub(crate) own: Vec<Prediction>,
    pub(crate) direct: Option<Vec<Spoken>>,
    pub(crate) pipeline: Vec<Spoken>,
}

pub(crate) fn best_captions(spoken: &[Spoken]) -> Vec<String> {
    spoken.iter().map(|own| own.0[0].caption.clone()).collect()
}

fn percentage(values: impl Iterator<Item = f32>) -> Option<f64> {
    let (total, count) =
        values.fold((0.0, 0.0), |(total, count), own| (total + f64::from(own), count + 1.0));
    (count > 0.0).then(|| (1000.0 * total / count).round() / 10.0)
}

impl TargetDecoder {
    /// Captions as `caption` does.
    pub(crate) fn compare(
        &self,
        model: &CaptionModel,
        source: ClipSource,
        rows: &[usize],
    ) -> Result<Compared> {
        let mut all = Compared {
            own: vec![],
            direct: self.injector.as_ref().map(|_| vec![]),
            pipeline: vec![],
        };
        for rows in rows.chunks(BATCH) {
            cancel::check()?;
            let clips = Vec::from_iter(rows.iter().map(|&row| (row, &Given::Nothing)));
            let own = model.predict(source, &clips, &model.search(), model.style())?;
            let speak =
                |route| self.speak((model, source), rows, &own, route, self.searches(model));
            all.pipeline.extend(speak(Route::Pipeline)?);
            if let Some(direct) = &mut all.direct {
                direct.extend(speak(Route::Direct)?);
            }
            all.own.extend(own);
        }
        Ok(all)
    }

    pub(crate) fn fidelity(
        &self,
        model: &CaptionModel,
        own: &[Prediction],
        spoken: &[Spoken],
    ) -> Fidelity {
        let briefs = Vec::from_iter(own.iter().map(|own| self.checker.brief(own, model)));
        let clips = || {
            briefs.iter().zip(spoken).map(|(brief, (found, source))| {
                (brief, Some(&found[0].caption).filter(|_| *source != Source::Untranslated))
            })
        };
        let kept =
            clips().map(|(brief, caption)| caption.map_or(0.0, |caption| brief.kept_by(caption)));
        let of_classes = clips().zip(own).filter(|clip| clip.1.label.is_some()).map(|clip| clip.0);
        let named = of_classes.map(|(brief, caption)| {
            caption.is_some_and(|caption| brief.is_named_by(caption)).into()
        });
        let from =
            |source| percentage(spoken.iter().map(|own| (own.1 == source).into())).unwrap_or(0.0);
        let has_judge = self.metadata.has_judge;
        Fidelity {
            clips: own.len(),
            meaning: percentage(kept).filter(|_| has_judge),
            named: percentage(named)
                .filter(|_| has_judge || briefs.iter().any(|brief| brief.is_glossed())),
            from_glossary: from(Source::Glossary),
            untranslated: from(Source::Untranslated),
        }
    }
}
