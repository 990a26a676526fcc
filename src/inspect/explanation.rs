//! The account of a new clip's caption.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::account::{Account, reasons};
use super::drawing::{Detail, Drawing};
use super::text::{harmless, section};
use super::{Reason, Witness};
use crate::events::Events;
use crate::model::Verdict;
use crate::refine::ClipRecord;
use crate::{Event, FeatureStore, Model, Result};

/// How some clips came by their captions. It prints for people, and serialises as a map by id.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Explanation {
    clips: BTreeMap<String, Explained>,
    #[serde(skip)]
    skipped: Vec<String>,
}

#[derive(Serialize)]
struct Explained {
    #[serde(flatten)]
    account: Account,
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
}

impl Model {
    /// As [`caption`](Self::caption), with each clip's concepts, attention, roots and trees, and
    /// the reason for each edge.
    pub fn explain(
        &self,
        features: &FeatureStore,
        ids: &[String],
        mut on_event: impl FnMut(&Event),
    ) -> Result<Explanation> {
        let witness = Witness::load(&self.folder)?;
        let explained = |Verdict { candidates, label, confidence, reading }| {
            let captions = Vec::from_iter(candidates.into_iter().map(|found| found.caption));
            let reading = reading.unwrap_or_default();
            let account =
                Account::new(&ClipRecord::of_reading(&reading, &captions, self), &witness);
            let reasons = reasons(std::slice::from_ref(&account), &witness);
            let believed = self.classes.as_ref().zip(reading.belief.as_ref());
            let classes = believed.iter().flat_map(|(classes, belief)| {
                belief.likeliest().map(|(class, share)| (classes.label(class).to_owned(), share))
            });
            let (classes, has_own_rules) = (classes.collect(), reading.directions > 0);
            Explained { account, reasons, has_own_rules, label, confidence, classes }
        };
        let events = &mut Events(&mut on_event);
        let clips = self.verdicts(features, ids, &BTreeMap::new(), false, events, explained)?;
        Ok(Explanation { clips, skipped: vec![] })
    }

    /// As [`explain`](Self::explain), for the files that [`caption_files`](Self::caption_files) takes.
    pub fn explain_files(
        &self,
        paths: &[PathBuf],
        mut on_event: impl FnMut(&Event),
    ) -> Result<Explanation> {
        let clips = self.find_files(paths, &mut on_event)?;
        let (explanation, skipped) =
            self.with_features(&clips, &mut on_event, |features, on_event| {
                self.explain(features, features.ids(), on_event)
            })?;
        Ok(Explanation { skipped, ..explanation })
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = fmt::from_fn(|out| {
            self.clips.iter().enumerate().try_for_each(
                |(
                    place,
                    (id, Explained { account, reasons, has_own_rules, label, classes, .. }),
                )| {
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
                        Drawing { account, before: None, reasons, detail: Detail::Whole }
                    )
                },
            )
        });
        out.write_str(&harmless(&whole))
    }
}
