//! What to fix: thin labels, disbelieved labels and collapsed captions.

use std::collections::BTreeMap;
use std::fmt;

use base::Counter;
use serde::Serialize;

use super::text::{columns, counted};
use super::{Outline, Provenance};
use crate::knowledge::Lexicon;

/// A label that fewer corpus sentences name has too few ways to be said.
const THIN: u32 = 10;
/// A label is disbelieved if the clip makes it this much less likely than the corpus does, as a
/// logarithm: about a third.
const DOUBT: f32 = -1.0;
/// A caption has collapsed if it serves so many clips, and one in so many.
const COLLAPSED: (usize, usize) = (8, 50);
/// How many of each list are printed, and of a caption's labels.
const SHOWN: usize = 5;

#[derive(Default, Serialize)]
pub(crate) struct Findings {
    pub(crate) thin_labels: Vec<ThinLabel>,
    pub(crate) disbelieved: Vec<Disbelief>,
    pub(crate) collapsed: Vec<Collapse>,
}

#[derive(Serialize)]
pub(crate) struct ThinLabel {
    label: String,
    sentences: u32,
    clips: u32,
}

#[derive(Serialize)]
pub(crate) struct Disbelief {
    pub(crate) clip: String,
    label: String,
    /// Without the bonus that a label gets.
    lift: f32,
    /// The concept of the label's kind that the clip speaks for most.
    instead: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Collapse {
    caption: String,
    clips: usize,
    /// The commonest labels of its clips, and how many they have in all.
    labels: Vec<String>,
    distinct_labels: usize,
}

impl Findings {
    pub(super) fn new(clips: &[Outline], provenance: &Provenance) -> Self {
        Self {
            thin_labels: thin_labels(clips, provenance),
            disbelieved: disbelieved(clips),
            collapsed: collapsed(clips),
        }
    }
}

fn thin_labels(clips: &[Outline], provenance: &Provenance) -> Vec<ThinLabel> {
    let lexicon = Lexicon::new(&provenance.graph);
    let concepts = |sentence: &String| lexicon.concepts(&sentence.split(' ').collect::<Vec<_>>());
    let made: Counter<u32> = provenance.sources.made.iter().flat_map(concepts).collect();
    let labels: Counter<u32> =
        clips.iter().flat_map(|clip| &clip.beliefs).map(|belief| belief.concept).collect();
    let thin = |(&label, clips): (&u32, u32)| {
        // A rare analysis of a common word is counted only where the parser saw it.
        let [spelt, parsed] = [
            provenance.priors.counts[label as usize],
            provenance.graph.concept_node(label).usage.count,
        ];
        let sentences =
            spelt.saturating_sub(made.get(&label)).max(parsed.saturating_sub(2 * made.get(&label)));
        (sentences < THIN).then(|| ThinLabel {
            label: provenance.entities[label as usize].clone(),
            sentences,
            clips,
        })
    };
    let mut found: Vec<ThinLabel> = labels.ranked().into_iter().filter_map(thin).collect();
    found.sort_by_key(|label| label.sentences / 3);
    found
}

fn disbelieved(clips: &[Outline]) -> Vec<Disbelief> {
    let doubt = |clip: &Outline| {
        let least = clip
            .beliefs
            .iter()
            .min_by(|a, b| a.lift.total_cmp(&b.lift))
            .filter(|belief| belief.lift < DOUBT)?;
        Some(Disbelief {
            clip: clip.clip.clone(),
            label: least.name.clone(),
            lift: least.lift,
            instead: least.rival.clone(),
        })
    };
    let mut found: Vec<Disbelief> = clips.iter().filter_map(doubt).collect();
    found.sort_by(|a, b| a.lift.total_cmp(&b.lift));
    found
}

fn collapsed(clips: &[Outline]) -> Vec<Collapse> {
    let mut by_caption: BTreeMap<&String, Vec<&Outline>> = BTreeMap::new();
    for (caption, clip) in clips.iter().filter_map(|clip| Some((clip.caption.as_ref()?, clip))) {
        by_caption.entry(caption).or_default().push(clip);
    }
    let least = COLLAPSED.0.max(clips.len().div_ceil(COLLAPSED.1));
    let collapse = |(caption, clips): (&String, Vec<&Outline>)| {
        let labels: Counter<&String> = clips.iter().flat_map(|clip| &clip.labels).collect();
        let ranked = labels.ranked();
        let commonest = ranked.iter().take(SHOWN).map(|entry| (*entry.0).clone());
        Collapse {
            caption: caption.clone(),
            clips: clips.len(),
            labels: commonest.collect(),
            distinct_labels: ranked.len(),
        }
    };
    let mut found: Vec<Collapse> =
        by_caption.into_iter().filter(|entry| entry.1.len() >= least).map(collapse).collect();
    found.sort_by_key(|collapse| std::cmp::Reverse(collapse.clips));
    found
}

impl fmt::Display for Findings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let thin = |thin: &ThinLabel| {
            vec![
                thin.label.clone(),
                counted(thin.sentences as usize, "sentence"),
                counted(thin.clips as usize, "clip"),
            ]
        };
        let doubt = |doubt: &Disbelief| {
            let instead =
                doubt.instead.as_ref().map_or(String::new(), |rival| format!("looks like {rival}"));
            vec![doubt.clip.clone(), doubt.label.clone(), instead]
        };
        let collapse =
            |collapse: &Collapse| vec![counted(collapse.clips, "clip"), collapse.caption.clone()];
        let lists: [(&str, &str, Vec<Vec<String>>); 3] = [
            (
                "Labels that the corpus barely covers",
                "add sentences that name them",
                self.thin_labels.iter().map(thin).collect(),
            ),
            (
                "Clips whose label the model disbelieves",
                "check them",
                self.disbelieved.iter().map(doubt).collect(),
            ),
            (
                "Captions that many clips share",
                "add more varied sentences, or steer",
                self.collapsed.iter().map(collapse).collect(),
            ),
        ];
        if lists.iter().all(|list| list.2.is_empty()) {
            return writeln!(
                out,
                "\nNo thin label, disbelieved label or collapsed caption was found."
            );
        }
        for (title, fix, rows) in lists.iter().filter(|list| !list.2.is_empty()) {
            writeln!(out, "\n{title} ({}): {fix}", rows.len())?;
            columns(&rows[..rows.len().min(SHOWN)], "")
                .iter()
                .try_for_each(|line| writeln!(out, "  {line}"))?;
            out.write_str(if rows.len() > SHOWN { "  …\n" } else { "" })?;
        }
        Ok(())
    }
}
