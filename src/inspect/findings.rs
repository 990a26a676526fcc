//! What to fix: labels that the corpus barely covers, suspect labels and collapsed captions.

use std::collections::BTreeMap;
use std::fmt;

use base::Counter;
use serde::Serialize;

use super::text::{counted, table};
use super::{Outline, Provenance};
use crate::knowledge::Lexicon;

/// A label is thin if fewer corpus sentences name it: trees have too few ways to word it.
const THIN: u32 = 10;
/// A label is suspect if its lift, log p(label | clip) − log p(label), is below this.
const SUSPECT_LIFT: f32 = -1.0;
/// A caption has collapsed if at least 8 clips share it, and at least one clip in 50.
const COLLAPSED_CLIPS: usize = 8;
const COLLAPSED_ONE_IN: usize = 50;
/// How many rows of each list are printed, and how many of a caption's labels are kept.
const SHOWN: usize = 5;

#[derive(Default, Serialize)]
pub(crate) struct Findings {
    pub(crate) thin_labels: Vec<ThinLabel>,
    #[serde(rename = "disbelieved")]
    pub(crate) suspect_labels: Vec<SuspectLabel>,
    pub(crate) collapsed: Vec<Collapse>,
}

#[derive(Serialize)]
pub(crate) struct ThinLabel {
    label: String,
    sentences: u32,
    clips: u32,
}

#[derive(Serialize)]
pub(crate) struct SuspectLabel {
    pub(crate) clip: String,
    label: String,
    /// Without the bonus that a label gets.
    lift: f32,
    /// The concept of the label's kind that best fits the clip.
    instead: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Collapse {
    caption: String,
    clips: usize,
    /// The commonest labels of its clips, and the number of distinct labels.
    labels: Vec<String>,
    distinct_labels: usize,
}

impl Findings {
    pub(super) fn new(clips: &[Outline], provenance: &Provenance) -> Self {
        Self {
            thin_labels: thin_labels(clips, provenance),
            suspect_labels: suspect_labels(clips),
            collapsed: collapsed(clips),
        }
    }
}

fn thin_labels(clips: &[Outline], provenance: &Provenance) -> Vec<ThinLabel> {
    let lexicon = Lexicon::new(&provenance.graph);
    let concepts = |sentence: &String| lexicon.concepts(&sentence.split(' ').collect::<Vec<_>>());
    let made: Counter<u32> = provenance.sources.templates.iter().flat_map(concepts).collect();
    let labels: Counter<u32> =
        clips.iter().flat_map(|clip| &clip.label_fits).map(|fit| fit.concept).collect();
    let thin = |(&label, clips): (&u32, u32)| {
        // Only the parser's count covers a common word in its rare part of speech.
        // Sentences that were generated from class names count for neither.
        let spelt = provenance.priors.counts[label as usize];
        let parsed = provenance.graph.concept_node(label).usage.count;
        let made = made.get(&label);
        let sentences = spelt.saturating_sub(made).max(parsed.saturating_sub(2 * made));
        let label = provenance.entities[label as usize].clone();
        (sentences < THIN).then_some(ThinLabel { label, sentences, clips })
    };
    let mut found: Vec<ThinLabel> = labels.ranked().into_iter().filter_map(thin).collect();
    found.sort_by_key(|label| label.sentences / 3);
    found
}

fn suspect_labels(clips: &[Outline]) -> Vec<SuspectLabel> {
    let suspect = |clip: &Outline| {
        let worst = clip.label_fits.iter().min_by(|a, b| a.lift.total_cmp(&b.lift))?;
        (worst.lift < SUSPECT_LIFT).then(|| SuspectLabel {
            clip: clip.clip.clone(),
            label: worst.name.clone(),
            lift: worst.lift,
            instead: worst.rival.clone(),
        })
    };
    let mut found: Vec<SuspectLabel> = clips.iter().filter_map(suspect).collect();
    found.sort_by(|a, b| a.lift.total_cmp(&b.lift));
    found
}

fn collapsed(clips: &[Outline]) -> Vec<Collapse> {
    let mut by_caption: BTreeMap<&String, Vec<&Outline>> = BTreeMap::new();
    for (caption, clip) in clips.iter().filter_map(|clip| Some((clip.caption.as_ref()?, clip))) {
        by_caption.entry(caption).or_default().push(clip);
    }
    let least = COLLAPSED_CLIPS.max(clips.len().div_ceil(COLLAPSED_ONE_IN));
    let collapse = |(caption, clips): (&String, Vec<&Outline>)| {
        let labels: Counter<&String> = clips.iter().flat_map(|clip| &clip.labels).collect();
        let ranked = labels.ranked();
        let labels = ranked.iter().take(SHOWN).map(|entry| (*entry.0).clone()).collect();
        let (caption, distinct_labels) = (caption.clone(), ranked.len());
        Collapse { caption, clips: clips.len(), labels, distinct_labels }
    };
    let mut found: Vec<Collapse> =
        by_caption.into_iter().filter(|entry| entry.1.len() >= least).map(collapse).collect();
    found.sort_by_key(|collapse| std::cmp::Reverse(collapse.clips));
    found
}

impl fmt::Display for Findings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.thin_labels.len() + self.suspect_labels.len() + self.collapsed.len() == 0 {
            return writeln!(out, "\nNo rare label, suspect label or collapsed caption was found.");
        }
        let mut list = |title: &str, fix: &str, rows: Vec<Vec<String>>| {
            if rows.is_empty() {
                return Ok(());
            }
            let shown = table(&rows[..rows.len().min(SHOWN)], "");
            let more = if rows.len() > SHOWN { "  …\n" } else { "" };
            write!(out, "\n{title} ({}): {fix}\n{shown}{more}", rows.len())
        };
        let thin = self.thin_labels.iter().map(|thin| {
            let sentences = counted(thin.sentences as usize, "sentence");
            vec![thin.label.clone(), sentences, counted(thin.clips as usize, "clip")]
        });
        list(
            "Labels that the corpus barely covers",
            "add sentences that name them",
            thin.collect(),
        )?;
        let suspect =
            self.suspect_labels.iter().map(|SuspectLabel { clip, label, instead, .. }| {
                let instead = instead.as_ref().map(|rival| format!("looks like {rival}"));
                vec![clip.clone(), label.clone(), instead.unwrap_or_default()]
            });
        list("Clips that may be mislabelled", "check them", suspect.collect())?;
        let row = |shared: &Collapse| vec![counted(shared.clips, "clip"), shared.caption.clone()];
        let shared = self.collapsed.iter().map(row).collect();
        list("Captions that many clips share", "add more varied sentences, or steer", shared)
    }
}
