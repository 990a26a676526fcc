//! Draws a clip's trace in the terminal: its concepts, attention, roots, trees and sentences.

use std::collections::BTreeMap;
use std::{fmt, io};

use base::quoted;

use super::provenance::{Basis, Reason};
use super::text::{columns, counted, section};
use super::trace::{ClipTrace, Edge, Node, Trace, TrainingSentence, Tree};
use crate::concepts::Source;
use crate::inputs::{ConceptKind, write_table};
use crate::refine::{ConceptRecord, Origin, RootRecord};
use crate::trees::Ruling;

/// The concepts of a kind, and the roots, that are shown. JSON has them all.
const SHOWN: usize = 6;
const SHADES: [&str; 5] = ["· ", "░░", "▒▒", "▓▓", "██"];
const LARGEST_GRID: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    /// The best tree, and no attention or list of pseudo sentences.
    Brief,
    /// The best tree, and what is new.
    Step,
    Whole,
}

pub(super) struct Drawing<'a> {
    pub(super) trace: &'a Trace,
    /// Whatever it shares with this one is left out.
    pub(super) before: Option<&'a Trace>,
    pub(super) reasons: &'a BTreeMap<String, Reason>,
    pub(super) detail: Detail,
}

impl fmt::Display for ClipTrace {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.heading(out)?;
        let detail = if self.iterations.len() == 1 { Detail::Whole } else { Detail::Step };
        let befores = std::iter::once(None).chain(self.iterations.iter().map(Some));
        self.iterations.iter().zip(befores).try_for_each(|(trace, before)| {
            let drawing = Drawing { trace, before, reasons: &self.reasons, detail };
            write!(out, "\nIteration {}\n{drawing}", trace.iteration.unwrap_or_default())
        })
    }
}

impl ClipTrace {
    pub(super) fn brief(&self) -> impl fmt::Display {
        fmt::from_fn(|out| {
            self.heading(out)?;
            self.iterations.iter().try_for_each(|trace| {
                write!(
                    out,
                    "{}",
                    Drawing { trace, before: None, reasons: &self.reasons, detail: Detail::Brief }
                )
            })
        })
    }

    fn heading(&self, out: &mut fmt::Formatter) -> fmt::Result {
        section(out, "clip", [self.clip.clone()])?;
        let (written, concepts) = (self.written_labels.join(", "), self.labels.join(", "));
        let label = match (written.as_str(), concepts.as_str()) {
            ("", "") => "none".into(),
            (_, "") => format!("{written}, which is not used"),
            _ if written.is_empty() || written == concepts => concepts,
            _ => format!("{written}, read as {concepts}"),
        };
        section(out, "label", [label])
    }

    pub(super) fn write_csv(&self, out: impl io::Write) -> io::Result<()> {
        let row = |trace: &Trace| {
            let taught = trace.sentences.iter().filter(|entry| !entry.withdrawn);
            [
                self.clip.clone(),
                trace.iteration.unwrap_or_default().to_string(),
                self.labels.join("; "),
                concepts(&trace.concepts, ConceptKind::Object),
                concepts(&trace.concepts, ConceptKind::Action),
                trace.trees.first().map_or(String::new(), |tree| tree.sentence.clone()),
                taught.map(|entry| entry.lesson.sentence.as_str()).collect::<Vec<_>>().join("; "),
                trace.caption.clone().unwrap_or_default(),
            ]
        };
        let header = [
            "clip",
            "iteration",
            "labels",
            "objects",
            "actions",
            "best_tree",
            "sentences",
            "caption",
        ];
        write_table(header, self.iterations.iter().map(row), out)
    }
}

impl fmt::Display for Drawing<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { trace, before, detail, .. } = *self;
        for (name, kind) in [("objects", ConceptKind::Object), ("actions", ConceptKind::Action)] {
            let line = concepts(&trace.concepts, kind);
            if !line.is_empty()
                && before.is_none_or(|before| concepts(&before.concepts, kind) != line)
            {
                section(out, name, [line])?;
            }
        }
        if detail != Detail::Brief
            && before.is_none_or(|before| attention(before) != attention(trace))
        {
            section(out, "attention", attention(trace))?;
        }
        if before.is_none_or(|before| roots(before) != roots(trace)) {
            section(out, "roots", roots(trace))?;
        }
        let drawn = if detail == Detail::Whole { trace.trees.len() } else { 1 };
        for (tree, rank) in trace.trees.iter().take(drawn).zip(1..) {
            section(
                out,
                &if rank == 1 { "best tree".into() } else { format!("tree {rank}") },
                self.tree(tree),
            )?;
        }
        if detail != Detail::Brief {
            section(out, "sentences", self.sentences())?;
        }
        section(out, "caption", trace.caption.clone())
    }
}

impl Drawing<'_> {
    fn tree(&self, tree: &Tree) -> Vec<String> {
        let mut rows = vec![vec![tree.root.concept.clone()]];
        self.branches(&tree.root, "", &mut rows);
        std::iter::once(format!("{} (worth {:.2})", tree.sentence, tree.worth))
            .chain(columns(&rows, "<>"))
            .collect()
    }

    fn branches(&self, node: &Node, indent: &str, rows: &mut Vec<Vec<String>>) {
        for (place, child) in node.children.iter().enumerate() {
            let Some(edge) = &child.edge else { continue };
            let (corner, below) = if place + 1 == node.children.len() {
                ("└─", "   ")
            } else {
                ("├─", "│  ")
            };
            rows.push(vec![
                format!("{indent}{corner} {} → {}", edge.relation, child.concept),
                edge.score.map_or(String::new(), |score| format!("{score:+.1}")),
                self.reasons.get(&edge.name).map_or(String::new(), |reason| why(edge, reason)),
            ]);
            self.branches(child, &format!("{indent}{below}"), rows);
        }
    }

    fn sentences(&self) -> Vec<String> {
        let is_old = |entry: &TrainingSentence| {
            let mut earlier = self.before.into_iter().flat_map(|before| &before.sentences);
            earlier.any(|old| {
                (&old.lesson.sentence, old.withdrawn) == (&entry.lesson.sentence, entry.withdrawn)
            })
        };
        let (old, new): (Vec<_>, Vec<_>) =
            self.trace.sentences.iter().partition(|entry| is_old(entry));
        let row = |entry: &TrainingSentence| {
            let origin = match entry.lesson.source {
                _ if entry.withdrawn => "withdrawn",
                Origin::Tree => "tree",
                Origin::Caption => "caption",
                Origin::Corpus => "corpus",
                Origin::Correction => {
                    return vec!["corrected".into(), String::new(), entry.lesson.sentence.clone()];
                }
            };
            vec![
                origin.into(),
                format!("{:.2}", entry.lesson.agreement),
                entry.lesson.sentence.clone(),
            ]
        };
        let mut lines = columns(&new.into_iter().map(row).collect::<Vec<_>>(), "");
        let kept = old.iter().filter(|entry| !entry.withdrawn).count();
        lines.extend((kept > 0).then(|| format!("{} from before", counted(kept, "sentence"))));
        lines
    }
}

fn why(edge: &Edge, Reason { basis, count, sentences }: &Reason) -> String {
    let times = if *count > 0 { format!("{count}× ") } else { String::new() };
    let basis = match basis {
        Basis::Corpus => format!("{times}in the corpus"),
        Basis::OtherSubjects => format!("{times}of other subjects"),
        Basis::Label => "from a class's name".into(),
        Basis::Predicted if !edge.pinned => "not in the corpus; RotatE predicted it".into(),
        Basis::Predicted | Basis::Unseen => "not in the corpus".into(),
    };
    let example =
        sentences.first().map_or(String::new(), |sentence| format!(": {}", quoted(sentence)));
    format!("{}{basis}{example}", if edge.pinned { "pinned; " } else { "" })
}

/// The likeliest, and any that were given.
fn concepts(all: &[ConceptRecord], kind: ConceptKind) -> String {
    let describe = |(rank, concept): (usize, &ConceptRecord)| {
        let note = match concept.source {
            Source::Label => " (label)",
            Source::Pin => " (pinned)",
            Source::Caption | Source::Model if rank < SHOWN => "",
            Source::Caption | Source::Model => return None,
        };
        Some(format!("{} {:.2}{note}", concept.name, concept.probability))
    };
    all.iter()
        .filter(|concept| concept.kind == kind)
        .enumerate()
        .filter_map(describe)
        .collect::<Vec<_>>()
        .join(", ")
}

fn roots(trace: &Trace) -> Vec<String> {
    let row = |root: &RootRecord| {
        let prediction = match root.ruling {
            Some(Ruling::Banned) => "banned",
            Some(Ruling::Pinned) => "pinned",
            None if root.from_caption => "kept from the caption",
            None if root.accepted => "accepted",
            None => "rejected",
        };
        vec![
            root.noun.iter().chain(&root.verb).map(String::as_str).collect::<Vec<_>>().join(" + "),
            prediction.into(),
            root.distance
                .map_or(String::new(), |distance| format!("attention {distance:.2} apart")),
        ]
    };
    columns(&trace.roots.iter().take(SHOWN).map(row).collect::<Vec<_>>(), "")
}

/// The grids of the likeliest objects and actions, side by side.
fn attention(trace: &Trace) -> Vec<String> {
    let of_kind =
        |kind, most| trace.concepts.iter().filter(move |concept| concept.kind == kind).take(most);
    let shown: Vec<&ConceptRecord> =
        of_kind(ConceptKind::Object, 4).chain(of_kind(ConceptKind::Action, 2)).collect();
    let side = shown.first().map_or(0, |concept| concept.attention.len().isqrt());
    if !(2..=LARGEST_GRID).contains(&side) {
        return vec![];
    }
    let line = |concept: &ConceptRecord, row: usize| {
        let most = concept.attention.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        // Squared, since attention over real frames is nearly even.
        let shade =
            |weight: &f32| SHADES[((weight / most).powi(2) * 4.0).round().min(4.0) as usize];
        concept.attention.iter().skip(row * side).take(side).map(shade).collect::<String>()
    };
    let mut rows = vec![shown.iter().map(|concept| concept.name.clone()).collect::<Vec<_>>()];
    rows.extend((0..side).map(|row| shown.iter().map(|concept| line(concept, row)).collect()));
    columns(&rows, "")
}
