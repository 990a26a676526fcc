//! Lists of clips: as they were in one iteration, or as they changed between two.

use std::collections::BTreeSet;
use std::{fmt, io};

use base::{Error, Result, nearest, quoted};
use english::language::Language;
use serde::Serialize;

use super::text::{counted, section, table};
use super::{Provenance, Query};
use crate::inputs::write_table;
use crate::knowledge::{Lexicon, Names, Term};
use crate::refine::ClipRecord;
use crate::run::{ClipHistory, Config, FinalCaptions, History};
use crate::trees::steering::has_label;

pub(super) struct Filter<'a> {
    iteration: usize,
    captions: &'a FinalCaptions,
    label: Option<String>,
    /// A clip must have one of these, if there are any.
    concepts: Vec<Term>,
    /// Padded with a space at each end, so that only whole words match.
    words: Option<String>,
    language: Language,
}

#[derive(Serialize)]
pub(super) struct Listing {
    pub(super) iteration: usize,
    /// Whether the captions are those that `caption --labels` gives, and not the decoder's in training.
    pub(super) is_final: bool,
    pub(super) clips: Vec<Row>,
}

#[derive(Serialize)]
pub(super) struct Row {
    clip: String,
    labels: Vec<String>,
    concepts: BTreeSet<String>,
    best_tree: Option<String>,
    sentences: Vec<String>,
    caption: Option<String>,
    caption_without_label: Option<String>,
    caption_in_training: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Changes {
    from: usize,
    to: usize,
    /// How many clips were compared.
    compared: usize,
    clips: Vec<Change>,
}

#[derive(Serialize)]
pub(super) struct Change {
    clip: String,
    labels: Vec<String>,
    caption_before: Option<String>,
    caption: Option<String>,
    best_tree_before: Option<String>,
    best_tree: Option<String>,
    concepts_gained: Vec<String>,
    concepts_lost: Vec<String>,
    sentences_added: Vec<String>,
    sentences_withdrawn: Vec<String>,
}

impl<'a> Filter<'a> {
    /// A label or a concept that the run lacks is an error, since it is likely misspelt.
    pub(super) fn new(
        query: &Query,
        history: &History,
        iteration: usize,
        captions: &'a FinalCaptions,
        provenance: &Provenance,
    ) -> Result<Self> {
        let error = |problem: String| Error::in_file(&history.path, problem);
        if let Some(label) = &query.label {
            let labels = |records: ClipHistory| {
                Some(records.last().all_labels().map(str::to_owned).collect::<Vec<_>>())
            };
            let known: BTreeSet<String> =
                history.stories(&[iteration], |_| true, labels)?.into_iter().flatten().collect();
            if !has_label(known.iter().map(String::as_str), label) {
                let nearest = nearest(label, known.iter().map(String::as_str));
                let label = quoted(label);
                return Err(error(format!(
                    "no clip has the label {label}; the nearest is {nearest}"
                )));
            }
        }
        let graph = &provenance.graph;
        let named = |name: &String| Names { graph, lexicon: &Lexicon::new(graph) }.concepts(name);
        let numbers = query.concept.as_ref().map_or(Ok(vec![]), named).map_err(error)?;
        let concepts = numbers.into_iter().map(|number| graph.concept(number));
        let concepts = concepts.map(|concept| (concept.kind, concept.name.clone()));
        let language = Config::of_run(&history.path)?.0.captioner.language;
        let words =
            query.word.as_ref().map(|words| format!(" {} ", metrics::words_of(words, &language)));
        Ok(Self {
            iteration,
            captions,
            label: query.label.clone(),
            concepts: concepts.collect(),
            words,
            language,
        })
    }

    /// The clip as it was in an iteration, and whether it passes the filter then.
    fn row(&self, records: &ClipHistory, iteration: usize) -> Option<(Row, bool)> {
        let record: &ClipRecord = records.record(iteration)?;
        let (named, captions) =
            (record.named_concepts(), self.captions.of(&record.clip, iteration));
        let row = Row {
            clip: record.clip.clone(),
            labels: record.shown_labels().to_vec(),
            concepts: named.iter().map(|concept| concept.1.to_owned()).collect(),
            best_tree: record.trees.first().map(|tree| tree.sentence.clone()),
            sentences: records.training_sentences(iteration),
            caption: captions.map(|own| own.main().caption.clone()).or(record.caption.clone()),
            caption_without_label: captions.map(|own| own.without_label.caption.clone()),
            caption_in_training: record.caption.clone(),
        };
        let says = |words: &String| {
            // Only the final caption is written out, with capitals or without spaces.
            let caption = row.caption.as_ref().map(|own| metrics::words_of(own, &self.language));
            row.sentences.iter().chain(&caption).any(|text| format!(" {text} ").contains(words))
        };
        let is_named = |(kind, name): &Term| named.contains(&(*kind, name.as_str()));
        let passes = self.label.as_ref().is_none_or(|label| has_label(record.all_labels(), label))
            && (self.concepts.is_empty() || self.concepts.iter().any(is_named))
            && self.words.as_ref().is_none_or(says);
        Some((row, passes))
    }
}

impl Listing {
    pub(super) fn row(records: &ClipHistory, filter: &Filter) -> Option<Row> {
        filter.row(records, filter.iteration).and_then(|(row, passes)| passes.then_some(row))
    }

    pub(super) fn write_csv(&self, out: impl io::Write) -> io::Result<()> {
        let cells = |row: &Row| {
            [
                row.clip.clone(),
                self.iteration.to_string(),
                row.labels.join("; "),
                Vec::from_iter(row.concepts.iter().cloned()).join("; "),
                row.best_tree.clone().unwrap_or_default(),
                row.sentences.join("; "),
                row.caption.clone().unwrap_or_default(),
                row.caption_without_label.clone().unwrap_or_default(),
                row.caption_in_training.clone().unwrap_or_default(),
            ]
        };
        #[rustfmt::skip]
        let header = [
            "clip", "iteration", "labels", "concepts", "best_tree", "sentences", "caption",
            "caption_without_label", "caption_in_training",
        ];
        write_table(header, self.clips.iter().map(cells), out)
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.is_final {
            true => ", as `caption --labels` captions them",
            false if self.iteration > 1 => ", with the decoder's captions in training",
            false => "",
        };
        writeln!(
            out,
            "{} in iteration {}{kind}",
            counted(self.clips.len(), "clip"),
            self.iteration
        )?;
        let cells = |row: &Row| {
            let concepts = || Vec::from_iter(row.concepts.iter().cloned()).join(", ");
            let text = row.caption.clone().unwrap_or_else(concepts);
            vec![row.clip.clone(), row.labels.join(", "), text]
        };
        out.write_str(&table(&Vec::from_iter(self.clips.iter().map(cells)), ""))
    }
}

impl Changes {
    pub(super) fn new(from: usize, to: usize, mut clips: Vec<Change>) -> Self {
        let compared = clips.len();
        clips.retain(|change| !change.lines().is_empty());
        Self { from, to, compared, clips }
    }

    /// `None` unless the clip passes the filter in one of the two iterations.
    pub(super) fn of_clip(records: &ClipHistory, since: usize, filter: &Filter) -> Option<Change> {
        let ((old, passed), (new, passes)) =
            filter.row(records, since).zip(filter.row(records, filter.iteration))?;
        let only_in = |own: &Row, other: &Row| -> Vec<String> {
            own.sentences.iter().filter(|text| !other.sentences.contains(text)).cloned().collect()
        };
        (passed || passes).then(|| Change {
            concepts_gained: new.concepts.difference(&old.concepts).cloned().collect(),
            concepts_lost: old.concepts.difference(&new.concepts).cloned().collect(),
            sentences_added: only_in(&new, &old),
            sentences_withdrawn: only_in(&old, &new),
            clip: new.clip,
            labels: new.labels,
            caption_before: old.caption,
            caption: new.caption,
            best_tree_before: old.best_tree,
            best_tree: new.best_tree,
        })
    }

    pub(super) fn write_csv(&self, out: impl io::Write) -> io::Result<()> {
        let cells = |change: &Change| {
            let text = |text: &Option<String>| text.clone().unwrap_or_default();
            [
                change.clip.clone(),
                change.labels.join("; "),
                text(&change.caption_before),
                text(&change.caption),
                text(&change.best_tree_before),
                text(&change.best_tree),
                change.concepts_gained.join("; "),
                change.concepts_lost.join("; "),
                change.sentences_added.join("; "),
                change.sentences_withdrawn.join("; "),
            ]
        };
        #[rustfmt::skip]
        let header = [
            "clip", "labels", "caption_before", "caption", "best_tree_before", "best_tree",
            "concepts_gained", "concepts_lost", "sentences_added", "sentences_withdrawn",
        ];
        write_table(header, self.clips.iter().map(cells), out)
    }
}

impl Change {
    /// The sections that changed, each as the lines of a diff.
    fn lines(&self) -> Vec<(&'static str, Vec<String>)> {
        let signed = |lost: &[String], gained: &[String]| -> Vec<String> {
            let lost = lost.iter().map(|text| format!("- {text}"));
            lost.chain(gained.iter().map(|text| format!("+ {text}"))).collect()
        };
        let replaced = |old: &Option<String>, new: &Option<String>| {
            if old == new { vec![] } else { signed(old.as_slice(), new.as_slice()) }
        };
        let line = |names: &[String]| Some(names.join(", ")).filter(|line| !line.is_empty());
        let (lost, gained) = (line(&self.concepts_lost), line(&self.concepts_gained));
        let mut sections = vec![
            ("concepts", signed(lost.as_slice(), gained.as_slice())),
            ("best tree", replaced(&self.best_tree_before, &self.best_tree)),
            ("sentences", signed(&self.sentences_withdrawn, &self.sentences_added)),
            ("caption", replaced(&self.caption_before, &self.caption)),
        ];
        sections.retain(|section| !section.1.is_empty());
        sections
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = |count: fn(&Change) -> usize| self.clips.iter().map(count).sum::<usize>();
        let captions = total(|change| usize::from(change.caption != change.caption_before));
        let trees = total(|change| usize::from(change.best_tree != change.best_tree_before));
        let (captions, trees) = (counted(captions, "caption"), counted(trees, "best tree"));
        let added = counted(total(|change| change.sentences_added.len()), "pseudo sentence");
        let withdrawn = total(|change| change.sentences_withdrawn.len());
        let clips = counted(self.compared, "clip");
        write!(out, "From iteration {} to {}, of {clips}: ", self.from, self.to)?;
        writeln!(out, "{captions} and {trees} changed; {added} added, {withdrawn} withdrawn.")?;
        self.clips.iter().try_for_each(|change| {
            match change.labels.as_slice() {
                [] => writeln!(out, "\n{}", change.clip)?,
                labels => writeln!(out, "\n{} ({})", change.clip, labels.join(", "))?,
            }
            change.lines().into_iter().try_for_each(|(name, lines)| section(out, name, lines))
        })
    }
}
