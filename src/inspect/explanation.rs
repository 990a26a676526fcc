//! The trace of a new clip's caption.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::drawing::{Detail, Drawing};
use super::text::{harmless, section};
use super::trace::{Trace, reasons};
use super::{Provenance, Reason};
use crate::model::{CaptionModel, Prediction};
use crate::refine::ClipRecord;

/// How some clips came by their captions. It prints for people, and serialises as a map by id.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Explanation {
    clips: BTreeMap<String, Explained>,
    #[serde(skip)]
    pub(crate) skipped: Vec<String>,
}

#[derive(Serialize)]
struct Explained {
    #[serde(flatten)]
    trace: Trace,
    reasons: BTreeMap<String, Reason>,
    /// Steering has rules for this very clip.
    has_own_rules: bool,
    /// The class that the caption names.
    label: Option<String>,
    confidence: f32,
    /// The likeliest classes, with the probability of each.
    classes: Vec<(String, f32)>,
}

impl Explanation {
    /// For each file that could not be read, a message with its name, the cause and the fix.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    pub(crate) fn add(
        &mut self,
        id: &str,
        prediction: Prediction,
        model: &CaptionModel,
        provenance: &Provenance,
    ) {
        let Prediction { candidates, label, confidence, analysis } = prediction;
        let captions = Vec::from_iter(candidates.into_iter().map(|found| found.caption));
        let analysis = analysis.unwrap_or_default();
        let trace = Trace::new(&ClipRecord::of_analysis(&analysis, &captions, model), provenance);
        let reasons = reasons(std::slice::from_ref(&trace), provenance);
        let posterior = model.classes.as_ref().zip(analysis.belief.as_ref());
        let classes = posterior.iter().flat_map(|(classes, belief)| {
            belief.likeliest().map(|(class, share)| (classes.label(class).to_owned(), share))
        });
        let (classes, has_own_rules) = (classes.collect(), analysis.directions > 0);
        self.clips.insert(
            id.into(),
            Explained { trace, reasons, has_own_rules, label, confidence, classes },
        );
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = fmt::from_fn(|out| {
            self.clips.iter().enumerate().try_for_each(
                |(place, (id, Explained { trace, reasons, has_own_rules, label, classes, .. }))| {
                    out.write_str(if place == 0 { "" } else { "\n" })?;
                    section(out, "clip", [id.clone()])?;
                    let shown = classes.iter().map(|(label, share)| format!("{label} {share:.2}"));
                    let (shown, named) =
                        (Vec::from_iter(shown).join(", "), label.as_deref().unwrap_or("none"));
                    section(
                        out,
                        "class",
                        (!classes.is_empty())
                            .then(|| format!("{named}; the likeliest are {shown}")),
                    )?;
                    section(
                        out,
                        "steering",
                        has_own_rules.then(|| "this clip has rules of its own".into()),
                    )?;
                    write!(
                        out,
                        "{}",
                        Drawing { trace, before: None, reasons, detail: Detail::Whole }
                    )
                },
            )
        });
        out.write_str(&harmless(&whole))
    }
}
