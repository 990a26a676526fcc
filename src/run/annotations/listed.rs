//! The clips and segments that a table lists, in all its splits: for extracting and captioning.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use base::{Error, Result};

use super::ByClip;
use super::clip_list::ClipList;
use super::parts::{labels_by_clip, named_classes};
use crate::encoders::features::{Extraction, FeatureStore};
use crate::inputs::media::{Clip, find_clips};
use crate::inputs::{Label, Records, Wanted};
use crate::job::{Device, Event, Events};
use crate::run::config::Settings;
use crate::run::extraction::extract_clips;
use crate::run::{Config, Inputs};

/// A file that lists clips or segments.
#[derive(Clone, Copy)]
pub(crate) struct ClipTable<'a> {
    pub(crate) path: &'a Path,
    /// Names for numbered classes.
    pub(crate) classes: Option<&'a Path>,
    /// If false, labels may be missing, and numbered classes that have no names are left out.
    pub(crate) needs_labels: bool,
}

/// What a table says of some clips, which are files or the ids in a store.
pub(crate) struct Listed<T> {
    /// Each with its labels. Segments are in the order of their videos and their times.
    pub(crate) clips: Vec<(T, Vec<Label>)>,
    /// The clips that the table lists neither whole nor by a segment.
    pub(crate) unlisted: Vec<T>,
    /// For each segment or video that cannot be read, its file, the cause and the fix.
    pub(crate) skipped: Vec<String>,
}

impl ClipTable<'_> {
    /// Matches the rows to `clips`, which are cut into segments where rows are timed.
    pub(crate) fn of_clips(
        self,
        clips: Vec<Clip>,
        settings: &Settings,
        events: &mut Events,
    ) -> Result<Listed<Clip>> {
        let mut list = ClipList::of_files(clips);
        let labels = self.labels(&mut list, settings, events)?;
        Ok(list.listed(&list.files, labels))
    }

    /// Matches the rows to the ids of a store.
    pub(crate) fn of_store(
        self,
        store: &FeatureStore,
        settings: &Settings,
        events: &mut Events,
    ) -> Result<Listed<String>> {
        let mut list = ClipList::of_store(store);
        let labels = self.labels(&mut list, settings, events)?;
        Ok(list.listed(&list.ids, labels))
    }

    fn labels(
        self,
        list: &mut ClipList,
        settings: &Settings,
        events: &mut Events,
    ) -> Result<ByClip<Label>> {
        let wanted = if self.needs_labels { Wanted::Labels } else { Wanted::Clips };
        let mut records = Records::read(self.path, wanted, settings.labels.split)?;
        if self.needs_labels || self.classes.is_some() {
            named_classes(&mut records, self.classes, settings)?;
        } else if records.refuse_numbered_classes().is_err() {
            records.rows.iter_mut().for_each(|row| row.texts.clear());
        }
        records.report(events);
        let indices = list.locate(&records, &[], events)?;
        let mut labels = BTreeMap::from_iter(indices.iter().flatten().map(|&clip| (clip, vec![])));
        labels.extend(labels_by_clip(&records, &indices, &list.ids));
        Ok(labels)
    }
}

impl ClipList {
    fn listed<T: Clone>(&self, clips: &[T], labels: ByClip<Label>) -> Listed<T> {
        let is_unlisted = |clip: &usize| !labels.contains_key(clip) && !self.cut.contains(clip);
        let unlisted = (0..clips.len()).filter(is_unlisted).map(|clip| clips[clip].clone());
        let unlisted = unlisted.collect();
        let clips = labels.into_iter().map(|(clip, labels)| (clips[clip].clone(), labels));
        Listed { clips: clips.collect(), unlisted, skipped: self.errors.clone() }
    }
}

impl Inputs {
    /// Like [`extract`](crate::extract), but only of the clips among `paths` that its `labels`,
    /// `captions` or `validation` name, in any split. A timed row is a segment of its video.
    ///
    /// # Errors
    ///
    /// Those of `extract`, or if there is no such file, or one names none of the clips.
    pub fn extract(
        &self,
        paths: &[PathBuf],
        out: impl AsRef<Path>,
        config: &Config,
        device: Device,
        mut on_event: impl FnMut(&Event),
    ) -> Result<Extraction> {
        let (settings, events) = (&config.0, &mut config.warning(&mut on_event));
        let mut list = ClipList::of_files(find_clips(paths, settings.layout(false), events)?);
        let mut listed = BTreeSet::new();
        for (path, wanted) in [
            (&self.labels, Wanted::Clips),
            (&self.captions, Wanted::Captions),
            (&self.validation, Wanted::Captions),
        ] {
            let Some(path) = path else { continue };
            let records = Records::read(path, wanted, settings.labels.split)?;
            records.report(events);
            listed.extend(list.locate(&records, &[], events)?.into_iter().flatten());
        }
        if listed.is_empty() {
            return Err(Error::Invalid("no file lists the clips; give labels or captions".into()));
        }
        let Listed { clips, unlisted, skipped } =
            list.listed(&list.files, listed.into_iter().map(|clip| (clip, vec![])).collect());
        if !unlisted.is_empty() {
            events.note(format!("{} clips are not listed, and are not extracted", unlisted.len()));
        }
        let clips = Vec::from_iter(clips.into_iter().map(|(clip, _)| clip));
        let mut outcome = extract_clips(&clips, out.as_ref(), config, device, events)?;
        outcome.skipped.extend(skipped);
        Ok(outcome)
    }
}
