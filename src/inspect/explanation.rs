//! The trace of a new clip's caption.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::drawing::{Detail, Drawing};
use super::text::{harmless, section};
use super::trace::{Trace, reasons};
use super::words::write_reasons;
use super::{Provenance, Reason};
use crate::model::{CaptionModel, Prediction, Reasoned};
use crate::refine::ClipRecord;

/// How each clip's caption was derived. It prints for people, and serialises as a map by id.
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
    /// Whether any steering rule names this clip.
    has_own_rules: bool,
    /// The class that the caption names.
    label: Option<String>,
    confidence: f32,
    /// The likeliest classes, with the probability of each.
    classes: Vec<(String, f32)>,
    /// The final choice.
    choice: Reasoned,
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
        let choice = provenance.credited(model.reasoned(&prediction));
        let classes = model.likeliest_classes(&prediction);
        let Prediction { candidates, label, confidence, analysis, .. } = prediction;
        let captions = Vec::from_iter(candidates.into_iter().map(|found| found.caption));
        let analysis = analysis.unwrap_or_default();
        let trace = Trace::new(&ClipRecord::of_analysis(&analysis, &captions, model), provenance);
        let reasons = reasons(std::slice::from_ref(&trace), provenance);
        let has_own_rules = analysis.rule_set > 0;
        let explained =
            Explained { trace, reasons, has_own_rules, label, confidence, classes, choice };
        self.clips.insert(id.into(), explained);
    }
}

impl fmt::Display for Explained {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { trace, reasons, label, classes, .. } = self;
        if !classes.is_empty() {
            let shown = classes.iter().map(|(label, share)| format!("{label} {share:.2}"));
            let shown = Vec::from_iter(shown).join(", ");
            let named = label.as_deref().unwrap_or("none");
            section(out, "class", [format!("{named}; the likeliest are {shown}")])?;
        }
        if self.has_own_rules {
            section(out, "steering", ["this clip has rules of its own".into()])?;
        }
        write!(out, "{}", Drawing { trace, before: None, reasons, detail: Detail::Whole })?;
        section(out, "caption", [self.choice.caption.clone()])?;
        write_reasons(out, &self.choice)
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = fmt::from_fn(|out| {
            self.clips.iter().enumerate().try_for_each(|(index, (id, explained))| {
                out.write_str(if index == 0 { "" } else { "\n" })?;
                section(out, "clip", [id.clone()])?;
                write!(out, "{explained}")
            })
        });
        out.write_str(&harmless(&whole))
    }
}
