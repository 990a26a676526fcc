//! The account of a new clip's caption.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::account::{Account, reasons};
use super::drawing::{Detail, Drawing};
use super::text::{harmless, section};
use super::{Reason, Witness};
use crate::refine::ClipRecord;
use crate::{Candidate, Event, FeatureStore, Model, Result};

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
        let clips =
            self.caption_with(features, ids, &mut on_event, |reading, found: Vec<Candidate>| {
                let captions: Vec<String> = found.into_iter().map(|found| found.caption).collect();
                let account =
                    Account::new(&ClipRecord::of_reading(reading, &captions, self), &witness);
                let reasons = reasons(std::slice::from_ref(&account), &witness);
                Explained { account, reasons, has_own_rules: reading.directions > 0 }
            })?;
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
                |(place, (id, Explained { account, reasons, has_own_rules }))| {
                    out.write_str(if place == 0 { "" } else { "\n" })?;
                    section(out, "clip", [id.clone()])?;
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
