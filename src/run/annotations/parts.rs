//! The rows that a run takes from a file, and what they give each clip.

use std::collections::BTreeSet;
use std::path::Path;

use base::{Error, Result, examples};

use super::ByClip;
use super::clip_list::ClipList;
use crate::inputs::media::{Clip, folder_labels};
use crate::inputs::{Classes, Label, Record, Records, Split, Wanted};
use crate::job::Events;
use crate::run::config::{DataSet, Settings};
use crate::run::data_sets::has_class_folders;

/// A file's rows, divided into one split (`records`) and the other splits.
pub(super) struct Part {
    pub(super) records: Records,
    others: Vec<Record>,
}

impl Part {
    /// The training rows of a set's labels, or of its class folders.
    pub(super) fn of_labels(
        set: &DataSet,
        files: Option<&[Clip]>,
        settings: &Settings,
        events: &mut Events,
    ) -> Result<Option<Self>> {
        let mut records = match (&set.labels, set.videos.as_ref().zip(files)) {
            (Some(path), _) => Records::read(path, Wanted::Labels, settings.labels.split)?,
            (_, Some((folder, files))) if has_class_folders(set) => {
                let list = folder_labels(files);
                if list.labels.is_empty() {
                    let problem = "the clips have no labels; put each class in a folder of its name, or give --labels or --captions";
                    return Err(Error::in_file(folder, problem));
                }
                list.into_records(folder)
            }
            _ => return Ok(None),
        };
        named_classes(&mut records, set.classes.as_deref(), settings)?;
        let others = match set.labels {
            Some(_) => records.keep_some(Split::Train)?,
            None => records.keep(Split::Train),
        };
        let blank = records.rows.extract_if(.., |row| row.texts.is_empty());
        let blank = Vec::from_iter(blank.map(|row| row.clip.key()));
        if records.rows.is_empty() {
            return Err(Error::in_file(&records.path, "no training row has a label; add some"));
        }
        if !blank.is_empty() {
            let (count, ids) = (blank.len(), examples(&blank));
            records.warnings.push(format!("left out {count} rows that have no label ({ids})"));
        }
        records.report(events);
        Ok(Some(Self { records, others }))
    }

    pub(super) fn of_captions(path: &Path, part: Split, events: &mut Events) -> Result<Self> {
        let mut records = Records::read(path, Wanted::Captions, 1)?;
        let (others, mut blank) = (records.keep_some(part)?, BTreeSet::new());
        records.rows.retain_mut(|row| {
            let count = row.texts.len();
            row.texts.retain(|caption| !metrics::tokenize(&caption.text).is_empty());
            if row.texts.len() < count.max(1) {
                blank.insert(row.clip.key());
            }
            !row.texts.is_empty()
        });
        if records.rows.is_empty() {
            let problem = "no caption has a word in it; write each clip's captions";
            return Err(Error::in_file(path, problem));
        }
        if !blank.is_empty() {
            let (count, ids) = (blank.len(), examples(&Vec::from_iter(blank)));
            records.warnings.push(format!("left out the empty captions of {count} clips ({ids})"));
        }
        records.report(events);
        Ok(Self { records, others })
    }

    pub(super) fn labels(self, list: &mut ClipList, events: &mut Events) -> Result<ByClip<Label>> {
        let indices = list.locate(&self.records, &self.others, events)?;
        Ok(labels_by_clip(&self.records, &indices, &list.ids))
    }

    pub(super) fn sentences(
        self,
        list: &mut ClipList,
        events: &mut Events,
    ) -> Result<ByClip<String>> {
        let indices = list.locate(&self.records, &self.others, events)?;
        let mut captions = ByClip::new();
        for (row, clip) in self.records.rows.into_iter().zip(indices) {
            let Some(clip) = clip else { continue };
            captions.entry(clip).or_default().extend(row.texts.into_iter().map(|own| own.text));
        }
        Ok(captions)
    }
}

/// Gives numbered classes their names. Without a file of them, `labels.lexicon` may name them.
pub(super) fn named_classes(
    records: &mut Records,
    classes: Option<&Path>,
    settings: &Settings,
) -> Result<()> {
    match classes {
        Some(path) => records.name_classes(&Classes::read(path)?),
        None if settings.labels.ignore || !settings.labels.lexicon.is_empty() => Ok(()),
        None => records.refuse_numbered_classes(),
    }
}

/// Each clip's distinct labels (AVA repeats one for every person). `indices` are the rows' clips.
pub(super) fn labels_by_clip(
    records: &Records,
    indices: &[Option<usize>],
    ids: &[String],
) -> ByClip<Label> {
    let (mut labels, mut seen) = (ByClip::new(), BTreeSet::new());
    for (row, clip) in records.rows.iter().zip(indices) {
        let Some(clip) = *clip else { continue };
        for label in row.labels(&ids[clip]) {
            if seen.insert((clip, label.text.clone(), label.kind)) {
                labels.entry(clip).or_default().push(label);
            }
        }
    }
    labels
}
