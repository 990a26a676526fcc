//! What to fix: misnamed clips, labels that the corpus barely covers, suspect labels and collapsed
//! captions.

use std::collections::BTreeMap;
use std::fmt;

use base::Counter;
use serde::Serialize;

use super::text::{counted, table};
use super::{Outline, Provenance};
use crate::refine::HeldOut;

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
    pub(crate) misnamed: Vec<Misnamed>,
    pub(crate) thin_labels: Vec<ThinLabel>,
    #[serde(rename = "disbelieved")]
    pub(crate) suspect_labels: Vec<SuspectLabel>,
    pub(crate) collapsed: Vec<Collapse>,
}

/// A clip of a class whose held-out caption does not name that class.
#[derive(Serialize)]
pub(crate) struct Misnamed {
    pub(crate) clip: String,
    #[serde(flatten)]
    held_out: HeldOut,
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
    /// The class, or the concept of the label's kind, that best fits the clip.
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
            misnamed: misnamed(clips),
            thin_labels: thin_labels(clips, provenance),
            suspect_labels: suspect_labels(clips),
            collapsed: collapsed(clips),
        }
    }

    pub(crate) fn lengths(&self) -> [usize; 4] {
        [
            self.misnamed.len(),
            self.thin_labels.len(),
            self.suspect_labels.len(),
            self.collapsed.len(),
        ]
    }
}

/// The most confident mistakes first, since those are often wrong labels.
fn misnamed(clips: &[Outline]) -> Vec<Misnamed> {
    let wrong = |clip: &Outline| {
        let held_out = clip.held_out.clone().filter(|own| !own.is_right())?;
        Some(Misnamed { clip: clip.clip.clone(), held_out })
    };
    let mut found = Vec::from_iter(clips.iter().filter_map(wrong));
    let sureness =
        |own: &Misnamed| own.held_out.label.as_ref().map_or(0.0, |_| own.held_out.confidence);
    found.sort_by(|a, b| sureness(b).total_cmp(&sureness(a)));
    found
}

/// A class goes by its own name, and has as many sentences as the rarest of its concepts.
fn thin_labels(clips: &[Outline], provenance: &Provenance) -> Vec<ThinLabel> {
    let mut labels: Counter<(&String, u32)> = Counter::default();
    for clip in clips {
        let concepts = clip.label_fits.iter().map(|fit| fit.concept);
        let uses = concepts.map(|own| (&provenance.entities[own as usize], provenance.uses(own)));
        match clip.held_out.as_ref().map(|own| &own.classes[..]) {
            Some([class]) => uses
                .map(|own| own.1)
                .min()
                .into_iter()
                .for_each(|least| labels.add((class, least), 1)),
            _ => uses.for_each(|label| labels.add(label, 1)),
        }
    }
    let thin = |(&(label, sentences), clips): (&(&String, u32), u32)| {
        (sentences < THIN).then(|| ThinLabel { label: label.clone(), sentences, clips })
    };
    let mut found: Vec<ThinLabel> = labels.ranked().into_iter().filter_map(thin).collect();
    found.sort_by_key(|label| label.sentences / 3);
    found
}

fn suspect_labels(clips: &[Outline]) -> Vec<SuspectLabel> {
    let suspect = |clip: &Outline| {
        let worst = clip.label_fits.iter().min_by(|a, b| a.lift.total_cmp(&b.lift))?;
        let (label, instead) = match &clip.held_out {
            Some(own) => (own.classes.join(", "), own.label.clone().filter(|_| !own.is_right())),
            None => (worst.name.clone(), worst.rival.clone()),
        };
        let (clip, lift) = (clip.clip.clone(), worst.lift);
        (lift < SUSPECT_LIFT).then_some(SuspectLabel { clip, label, lift, instead })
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
        if self.lengths() == [0; 4] {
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
        let misnamed = self.misnamed.iter().map(|Misnamed { clip, held_out }| {
            vec![clip.clone(), held_out.classes.join(", "), held_out.caption.clone()]
        });
        list(
            "Held-out captions that miss their class",
            "check their labels, or add clips",
            misnamed.collect(),
        )?;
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
