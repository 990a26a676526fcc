//! How often the captions of held-out clips name their class, and what they name instead.

use std::collections::BTreeMap;
use std::{fmt, io};

use base::{Counter, Result};
use serde::Serialize;

use super::text::{counted, harmless, table};
use crate::inputs::{guarded, write_figures};
use crate::refine::HeldOut;
use crate::run::{ClipHistory, History};

/// How many classes the summary lists, and how many confusions each row shows.
const WORST: usize = 5;
const MISTAKES: usize = 3;

/// How well a run names its classes. Each clip is scored by a classifier that saw neither the clip
/// nor its near duplicates. It prints as a table, and serialises with every figure.
#[derive(Clone, Debug, Serialize)]
pub struct ClassTable {
    iteration: usize,
    #[serde(flatten)]
    total: Tally,
    /// The worst first.
    classes: Vec<ClassRow>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
struct Tally {
    clips: u32,
    /// The clips whose caption names their class.
    named: u32,
    /// `named` as a percentage of `clips`.
    share: f64,
}

#[derive(Clone, Debug, Serialize)]
struct ClassRow {
    label: String,
    #[serde(flatten)]
    tally: Tally,
    /// The classes that wrong captions name, the commonest first.
    taken_for: Vec<Mistake>,
}

#[derive(Clone, Debug, Serialize)]
struct Mistake {
    /// `None` for a caption that names no class.
    label: Option<String>,
    clips: u32,
}

impl Tally {
    fn add(&mut self, is_named: bool) {
        (self.clips, self.named) = (self.clips + 1, self.named + u32::from(is_named));
        self.share = (1000.0 * f64::from(self.named) / f64::from(self.clips)).round() / 10.0;
    }
}

impl ClassRow {
    fn mistakes(&self, most: usize) -> String {
        let mistake = |Mistake { label, clips }: &Mistake| {
            format!("{} ({clips})", label.as_deref().unwrap_or("no class"))
        };
        Vec::from_iter(self.taken_for.iter().take(most).map(mistake)).join(", ")
    }
}

/// What each clip of a class would have got as a new one. Empty if the iteration's file was removed.
pub(super) fn held_out(history: &History, iteration: usize) -> Result<Vec<HeldOut>> {
    let of_clip = |mut clip: ClipHistory| clip.0.pop()?.1.held_out;
    let stored = Vec::from_iter(history.iteration(iteration).exists().then_some(iteration));
    history.stories(&stored, |_| true, of_clip)
}

impl ClassTable {
    /// `None` if the run has no classes, or the iteration no captions or no file.
    pub(crate) fn of(history: &History, iteration: usize) -> Result<Option<Self>> {
        Ok(Self::of_clips(iteration, held_out(history, iteration)?.iter()))
    }

    /// `None` if there are no `clips`.
    pub(super) fn of_clips<'a>(
        iteration: usize,
        clips: impl Iterator<Item = &'a HeldOut>,
    ) -> Option<Self> {
        let mut total = Tally::default();
        let mut by_class = BTreeMap::<_, (Tally, Counter<_>)>::new();
        for clip in clips {
            total.add(clip.is_right());
            for class in &clip.classes {
                let (tally, mistakes) = by_class.entry(class).or_default();
                tally.add(clip.is_right());
                if !clip.is_right() {
                    mistakes.add(clip.label.clone(), 1);
                }
            }
        }
        let row = |(label, (tally, mistakes)): (&String, (Tally, Counter<Option<String>>))| {
            let mistake =
                |(label, clips): (&Option<String>, u32)| Mistake { label: label.clone(), clips };
            let taken_for = mistakes.ranked().into_iter().map(mistake).collect();
            ClassRow { label: label.clone(), tally, taken_for }
        };
        let mut classes = Vec::from_iter(by_class.into_iter().map(row));
        classes.sort_by(|a, b| a.tally.share.total_cmp(&b.tally.share));
        (total.clips > 0).then_some(Self { iteration, total, classes })
    }

    /// The share of all clips, and the worst classes, in a few lines.
    pub fn summary(&self) -> String {
        let confused = self.classes.iter().take(WORST).filter(|row| !row.taken_for.is_empty());
        let lines = Self::lines(confused);
        let worst = if lines.is_empty() { "" } else { " The worst classes:" };
        harmless(&format_args!("{}{worst}\n{lines}", self.headline()))
    }

    /// Each class's label, held-out clips, and share of them that are named.
    pub(super) fn shares(&self) -> BTreeMap<&str, (u32, f64)> {
        self.classes.iter().map(|row| (&*row.label, (row.tally.clips, row.tally.share))).collect()
    }

    pub(super) fn headline(&self) -> String {
        let clips = counted(self.total.clips as usize, "held-out clip");
        format!("On {clips}, {:.0}% of captions name their class.", self.total.share)
    }

    fn lines<'a>(classes: impl Iterator<Item = &'a ClassRow>) -> String {
        let cells = |row: &ClassRow| {
            let Tally { clips, named, share } = row.tally;
            let (count, percent) = (format!("{named} of {clips}"), format!("{share:.0}%"));
            vec![row.label.clone(), count, percent, row.mistakes(MISTAKES)]
        };
        let mut rows = Vec::from_iter(classes.map(cells));
        if !rows.is_empty() {
            rows.insert(0, ["class", "named", "", "confused with"].map(String::from).to_vec());
        }
        table(&rows, "<>><")
    }

    pub(super) fn write_csv(&self, out: impl io::Write) -> io::Result<()> {
        let cells = |row: &ClassRow| {
            let (Tally { clips, named, share }, mistakes) = (row.tally, row.mistakes(usize::MAX));
            let [label, mistakes] = [&row.label, &mistakes].map(|text| guarded(text).into_owned());
            [label, clips.to_string(), named.to_string(), share.to_string(), mistakes]
        };
        let header = ["label", "clips", "named", "share", "taken_for"];
        write_figures(header, self.classes.iter().map(cells), out)
    }
}

impl fmt::Display for ClassTable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = Self::lines(self.classes.iter());
        out.write_str(&harmless(&format_args!("{}\n\n{lines}", self.headline())))
    }
}
