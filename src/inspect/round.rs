//! What a round of steering changed on clips that were not trained on, and whether it did harm.

use std::collections::BTreeMap;
use std::fmt;

use base::{Result, quoted};
use serde::Serialize;

use super::classes::held_out;
use super::text::{counted, harmless, table};
use crate::job::IterationSummary;
use crate::refine::{HeldOut, best_iteration};
use crate::run::History;

/// A fall in validation CIDEr of less than this is noise.
const CIDER_NOISE: f64 = 2.0;
/// How many changed classes are printed.
const SHOWN: usize = 8;

/// The kept iteration of a run's last round of steering, beside the one that was kept before it.
/// It prints for people, and serialises with every figure.
#[derive(Clone, Debug, Serialize)]
pub struct RoundEffect {
    /// The two iterations.
    iterations: [usize; 2],
    validation_cider: Option<[f64; 2]>,
    /// How many held-out clips were compared, and how many of their captions changed.
    clips: usize,
    changed: usize,
    /// The classes in which a caption changed, the most changed first.
    classes: Vec<ClassEffect>,
    /// A sentence for each harm.
    harms: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
struct ClassEffect {
    label: String,
    clips: usize,
    changed: usize,
    /// The clips whose captions named the class, before and after.
    named: [usize; 2],
    /// The clips that no longer name it.
    lost: usize,
    /// One changed caption, before and after.
    example: Option<[String; 2]>,
}

impl ClassEffect {
    /// A sign test: by chance, the clips that change are as often gained as lost.
    fn is_harmed(&self) -> bool {
        let Self { named: [before, after], lost, .. } = *self;
        let flipped = 2 * lost + after - before;
        before > after && ((before - after).pow(2) >= 3 * flipped || (after == 0 && before > 1))
    }
}

impl RoundEffect {
    /// `None` if the run was not steered, or had no captioner before.
    pub(crate) fn of(history: &History, summaries: &[IterationSummary]) -> Result<Option<Self>> {
        let round = summaries.last().map_or(0, |last| last.round);
        let earlier = &summaries[..summaries.partition_point(|own| own.round < round)];
        let Some((before, after)) = best_iteration(earlier).zip(best_iteration(summaries)) else {
            return Ok(None);
        };
        let [old, new] = [before, after].map(|iteration| summaries[iteration - 1].validation_cider);
        let (earlier, later) = (held_out(history, before)?, held_out(history, after)?);
        let pairs = Vec::from_iter(earlier.iter().zip(&later).map(|(old, new)| [old, new]));
        Ok(Some(Self::new([before, after], old.zip(new).map(<[f64; 2]>::from), &pairs)))
    }

    fn new(
        iterations: [usize; 2],
        validation_cider: Option<[f64; 2]>,
        pairs: &[[&HeldOut; 2]],
    ) -> Self {
        let mut by_class: BTreeMap<&String, ClassEffect> = BTreeMap::new();
        for &[old, new] in pairs {
            for label in &new.classes {
                let class = by_class
                    .entry(label)
                    .or_insert(ClassEffect { label: label.clone(), ..Default::default() });
                let is_lost = old.is_right() && !new.is_right();
                class.clips += 1;
                class.named = [
                    class.named[0] + usize::from(old.is_right()),
                    class.named[1] + usize::from(new.is_right()),
                ];
                class.lost += usize::from(is_lost);
                class.changed += usize::from(old.caption != new.caption);
                if old.caption != new.caption && (is_lost || class.example.is_none()) {
                    class.example = Some([old.caption.clone(), new.caption.clone()]);
                }
            }
        }
        let mut classes = Vec::from_iter(by_class.into_values().filter(|class| class.changed > 0));
        classes.sort_by_key(|class| std::cmp::Reverse((class.is_harmed(), class.changed)));
        let harm = |ClassEffect { label, clips, named: [before, after], .. }: &ClassEffect| {
            format!(
                "after steering, {after} of {clips} held-out captions name {}, where {before} did",
                quoted(label)
            )
        };
        let mut harms = Vec::from_iter(classes.iter().filter(|class| class.is_harmed()).map(harm));
        let fallen = validation_cider.filter(|[before, after]| before - after > CIDER_NOISE);
        harms.extend(fallen.map(|[before, after]| {
            format!("after steering, validation CIDEr is {after:.1}, where it was {before:.1}")
        }));
        let changed = pairs.iter().filter(|[old, new]| old.caption != new.caption).count();
        Self { iterations, validation_cider, clips: pairs.len(), changed, classes, harms }
    }

    /// A sentence for each class, or score, that fell by more than noise.
    pub fn harms(&self) -> &[String] {
        &self.harms
    }
}

impl fmt::Display for RoundEffect {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some([before, after]) = self.validation_cider {
            writeln!(out, "Steering took validation CIDEr from {before:.1} to {after:.1}.")?;
        } else if self.clips == 0 {
            writeln!(
                out,
                "What steering did to new clips is not known: the run has no classes and no --val."
            )?;
        }
        if self.clips > 0 {
            let clips = counted(self.clips, "held-out clip");
            writeln!(out, "Steering changed the captions of {} of {clips}.", self.changed)?;
        }
        let row = |ClassEffect {
                       label, clips, changed, named: [before, after], example, ..
                   }: &ClassEffect| {
            let example = example.as_ref().map_or(String::new(), |pair| pair.join(" → "));
            vec![
                label.clone(),
                format!("{changed} of {clips}"),
                format!("{before} → {after}"),
                example,
            ]
        };
        let header = ["class", "changed", "named", "for example"].map(String::from).to_vec();
        let rows =
            Vec::from_iter([header].into_iter().chain(self.classes.iter().take(SHOWN).map(row)));
        if self.classes.is_empty() {
            Ok(())
        } else {
            out.write_str(&harmless(&table(&rows, "<>><")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_is_harmed_only_if_it_falls_by_more_than_chance() {
        let harms = |lost: usize, gained: usize| {
            let clip = |label: &str| HeldOut {
                classes: vec!["dog".into()],
                caption: label.into(),
                label: Some(label.into()),
                confidence: 1.0,
            };
            let (right, wrong) = (clip("dog"), clip("cat"));
            let pairs = [
                vec![[&right, &wrong]; lost],
                vec![[&wrong, &right]; gained],
                vec![[&right, &right]; 9],
            ];
            RoundEffect::new([2, 3], Some([50.0, 49.0]), &pairs.concat()).harms
        };
        assert_eq!(
            harms(3, 0),
            ["after steering, 9 of 12 held-out captions name \"dog\", where 12 did"]
        );
        assert!(harms(2, 0).is_empty() && harms(4, 2).is_empty() && harms(0, 5).is_empty());
    }
}
