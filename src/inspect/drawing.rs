//! Draws a clip's trace in the terminal: its concepts, attention, roots, trees and sentences.

use std::collections::BTreeMap;
use std::{fmt, io};

use super::provenance::{Basis, Reason};
use super::text::{columns, counted, section};
use super::trace::{ClipTrace, Edge, Node, Trace, TrainingSentence, Tree};
use super::words::{attributed, write_reasons};
use crate::concepts::Source;
use crate::inputs::{ConceptKind, write_table};
use crate::model::WordSource;
use crate::refine::{ConceptRecord, Origin, RootRecord};
use crate::trees::Ruling;

/// How many concepts of each kind, and how many roots, are shown. JSON has them all.
const SHOWN: usize = 6;
const SHADES: [&str; 5] = ["· ", "░░", "▒▒", "▓▓", "██"];
const LARGEST_GRID: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    /// The best tree, and no attention or list of pseudo sentences.
    Brief,
    /// The best tree, and what is new since the previous iteration.
    Step,
    /// Every tree and every pseudo sentence.
    Whole,
}

pub(super) struct Drawing<'a> {
    pub(super) trace: &'a Trace,
    /// The previous iteration's trace. Sections that have not changed are left out.
    pub(super) before: Option<&'a Trace>,
    pub(super) reasons: &'a BTreeMap<String, Reason>,
    pub(super) detail: Detail,
}

impl fmt::Display for ClipTrace {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.heading(out)?;
        if let Some(captions) = &self.captions {
            section(out, "caption", [captions.main().caption.clone()])?;
            write_reasons(out, captions.main())?;
            let free = captions.with_label.as_ref().map(|_| captions.without_label.caption.clone());
            section(out, "unlabelled", free)?;
        }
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
            let (reasons, detail) = (&self.reasons, Detail::Brief);
            let draw = |trace| Drawing { trace, before: None, reasons, detail };
            self.iterations.iter().try_for_each(|trace| write!(out, "{}", draw(trace)))?;
            section(out, "caption", self.captions.iter().map(|own| own.main().caption.clone()))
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
            let used = trace.sentences.iter().filter(|entry| !entry.withdrawn);
            [
                self.clip.clone(),
                trace.iteration.unwrap_or_default().to_string(),
                self.labels.join("; "),
                concepts(&trace.concepts, ConceptKind::Object),
                concepts(&trace.concepts, ConceptKind::Action),
                trace.trees.first().map_or(String::new(), |tree| tree.sentence.clone()),
                used.map(|entry| entry.pseudo.sentence.as_str()).collect::<Vec<_>>().join("; "),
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
            let name = if rank == 1 { "best tree".into() } else { format!("tree {rank}") };
            section(out, &name, self.tree(tree))?;
        }
        if detail == Detail::Brief {
            return Ok(());
        }
        section(out, "sentences", self.sentences())?;
        let in_training = trace.caption.iter().filter(|_| trace.iteration.is_some());
        section(
            out,
            "training",
            in_training.map(|own| format!("{own} (the decoder's, in training)")),
        )
    }
}

impl Drawing<'_> {
    fn tree(&self, tree: &Tree) -> Vec<String> {
        let mut rows = vec![vec![tree.root.concept.clone()]];
        self.branches(&tree.root, "", &mut rows);
        let title = format!("{} (score {:.2})", tree.sentence, tree.score);
        std::iter::once(title).chain(columns(&rows, "<>")).collect()
    }

    fn branches(&self, node: &Node, indent: &str, rows: &mut Vec<Vec<String>>) {
        for (index, child) in node.children.iter().enumerate() {
            let Some(edge) = &child.edge else { continue };
            let is_last = index + 1 == node.children.len();
            let (corner, below) = if is_last { ("└─", "   ") } else { ("├─", "│  ") };
            rows.push(vec![
                format!("{indent}{corner} {} → {}", edge.relation, child.concept),
                edge.score.map_or(String::new(), |score| format!("{score:+.1}")),
                self.reasons.get(&edge.name).map_or(String::new(), |reason| why(edge, reason)),
            ]);
            self.branches(child, &format!("{indent}{below}"), rows);
        }
    }

    fn sentences(&self) -> Vec<String> {
        let earlier = self.before.map_or(&[][..], |before| &before.sentences);
        let is_old = |entry: &&TrainingSentence| {
            let mut alike = earlier.iter().filter(|old| old.withdrawn == entry.withdrawn);
            alike.any(|old| old.pseudo.sentence == entry.pseudo.sentence)
        };
        let (old, new): (Vec<_>, Vec<_>) = self.trace.sentences.iter().partition(is_old);
        let row = |TrainingSentence { pseudo, withdrawn, author, .. }: &TrainingSentence| {
            let utility = format!("{:.2}", pseudo.utility);
            let (origin, utility) = match pseudo.source {
                _ if *withdrawn => ("withdrawn", utility),
                _ if *author == Some(WordSource::ClassName) => ("class's name", utility),
                _ if *author == Some(WordSource::Written) => ("model-written", utility),
                Origin::Tree => ("tree", utility),
                Origin::Caption => ("caption", utility),
                Origin::Corpus => ("corpus", utility),
                Origin::Correction => ("corrected", String::new()),
            };
            vec![origin.into(), utility, pseudo.sentence.clone()]
        };
        let mut lines = columns(&new.into_iter().map(row).collect::<Vec<_>>(), "");
        let kept = old.iter().filter(|entry| !entry.withdrawn).count();
        lines.extend((kept > 0).then(|| format!("{} kept from before", counted(kept, "sentence"))));
        lines
    }
}

fn why(edge: &Edge, Reason { basis, count, sentences, authors }: &Reason) -> String {
    let times = if *count > 0 { format!("{count}× ") } else { String::new() };
    let basis = match basis {
        Basis::Corpus => format!("{times}in the corpus"),
        Basis::OtherSubjects => format!("{times}with other subjects"),
        Basis::Label => "from a class's name".into(),
        Basis::Predicted if !edge.pinned => "not in the corpus; RotatE predicted it".into(),
        Basis::Predicted | Basis::Unseen => "not in the corpus".into(),
    };
    let example = sentences.first().zip(authors.first());
    let example =
        example.map_or(String::new(), |(own, author)| format!(": {}", attributed(own, *author)));
    format!("{}{basis}{example}", if edge.pinned { "pinned; " } else { "" })
}

/// The likeliest concepts of a kind, and any that are labels or pinned.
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
    let of_kind = all.iter().filter(|concept| concept.kind == kind);
    Vec::from_iter(of_kind.enumerate().filter_map(describe)).join(", ")
}

fn roots(trace: &Trace) -> Vec<String> {
    let row = |root: &RootRecord| {
        let status = match root.ruling {
            Some(Ruling::Banned) => "banned",
            Some(Ruling::Pinned) => "pinned",
            None if root.from_caption => "kept from the caption",
            None if root.accepted => "accepted",
            None => "rejected",
        };
        let words = Vec::from_iter(root.noun.iter().chain(&root.verb).map(String::as_str));
        let distance = root.distance.map(|distance| format!("attention distance {distance:.2}"));
        vec![words.join(" + "), status.into(), distance.unwrap_or_default()]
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
