//! A data set's clips, to which timed rows add segments of its videos.

use std::collections::{BTreeMap, BTreeSet};

use base::{Error, Result, examples};
use rayon::prelude::*;

use crate::encoders::features::FeatureStore;
use crate::inputs::ids::{IdIndex, Location, Timing};
use crate::inputs::media::{self, Clip, Span};
use crate::inputs::{Record, Records};
use crate::job::{Events, cancel, in_batches};

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Files,
    Store,
    /// There are no clips, so the rows' own names stand in for them.
    Names,
}

pub(super) struct ClipList {
    source: Source,
    /// Empty unless the clips are files.
    pub(super) files: Vec<Clip>,
    pub(super) ids: Vec<String>,
    pub(super) index: IdIndex,
    /// Clips that a file assigns to another split.
    pub(super) held_out: BTreeSet<usize>,
    /// Videos that were cut into segments, and so are not clips themselves.
    pub(super) cut: BTreeSet<usize>,
    /// For each segment or video that cannot be read, its file, the cause and the fix.
    pub(super) errors: Vec<String>,
}

fn index_of(clips: &[Clip]) -> IdIndex {
    IdIndex::new(clips.iter().map(|clip| &clip.id))
        .with_files(clips.iter().map(|clip| (&*clip.id, &*clip.path)))
}

fn span(timing: Timing) -> Span {
    match timing {
        Timing::Frames { start, end } => Span::Frames(start..end),
        Timing::Milliseconds { .. } => Span::Seconds(timing.seconds().unwrap_or_default()),
    }
}

impl ClipList {
    pub(super) fn of_files(files: Vec<Clip>) -> Self {
        let ids = files.iter().map(|clip| clip.id.clone()).collect();
        let index = index_of(&files);
        Self { files, ..Self::new(Source::Files, ids, index) }
    }

    pub(super) fn of_store(store: &FeatureStore) -> Self {
        Self::new(Source::Store, store.ids().into(), store.index.clone())
    }

    pub(super) fn of_names<'a>(rows: impl Iterator<Item = &'a Record>) -> Self {
        let ids = BTreeSet::from_iter(rows.map(|row| row.clip.key()));
        let index = IdIndex::new(&ids);
        Self::new(Source::Names, Vec::from_iter(ids), index)
    }

    fn new(source: Source, ids: Vec<String>, index: IdIndex) -> Self {
        let (held_out, cut) = (BTreeSet::new(), BTreeSet::new());
        Self { source, files: vec![], ids, index, held_out, cut, errors: vec![] }
    }

    /// The index of each row's clip. `others` are the rows of the file's other splits. Rows whose
    /// clip is missing are reported, and it is an error if all are.
    pub(super) fn locate(
        &mut self,
        records: &Records,
        others: &[Record],
        events: &mut Events,
    ) -> Result<Vec<Option<usize>>> {
        if self.source == Source::Names {
            return Ok(records.rows.iter().map(|row| self.index.find(&row.clip.key())).collect());
        }
        // The other rows help to tell how clips are named, but their errors do not matter.
        let names = Vec::from_iter(records.rows.iter().chain(others).map(|row| &row.clip));
        let found = self.index.locate(&names, &self.ids);
        let mut found = found.or_else(|_| records.locate(&self.index, &self.ids))?;
        self.held_out.extend(found.drain(records.rows.len()..).flatten().map(Location::place));

        let earlier_errors = self.errors.len();
        let segments = self.add_segments(records, &found, events)?;
        let is_missing = |found: &Option<Location>| match found {
            Some(Location::Within(..)) => self.source == Source::Store,
            found => found.is_none(),
        };
        let missing = records.rows.iter().zip(&found).filter(|(_, found)| is_missing(found));
        let missing = Vec::from_iter(BTreeSet::from_iter(missing.map(|(row, _)| row.clip.key())));
        let indices = Vec::from_iter(found.iter().map(|found| match (*found)? {
            Location::Clip(index) => Some(index),
            within => segments.get(&within).copied(),
        }));
        let (lacked, source) = match self.source {
            Source::Store => ("features", "feature store"),
            _ => ("file", "folder of clips"),
        };
        if indices.iter().all(Option::is_none) {
            let (these, there) = (examples(&missing), examples(&self.ids));
            if let Some(error) = self.errors.get(earlier_errors) {
                return Err(Error::Invalid(format!("no segment can be read; the first: {error}")));
            }
            let problem = if found.iter().any(Option::is_some) {
                format!(
                    "its rows are segments ({these}), but the feature store has whole videos; give this file to `capsprout extract` too"
                )
            } else {
                format!(
                    "none of its clips ({these}) is in the {source} ({there}); use the same ids in both"
                )
            };
            return Err(Error::in_file(&records.path, problem));
        }
        if !missing.is_empty() {
            let (path, count, ids) = (records.path.display(), missing.len(), examples(&missing));
            events.warn(format!("{path}: left out {count} clips that have no {lacked} ({ids})"));
        }
        Ok(indices)
    }

    /// Adds a clip for each new segment, and returns the indices of the segments that can be read.
    /// Each video is probed once, and nothing is decoded.
    fn add_segments(
        &mut self,
        records: &Records,
        found: &[Option<Location>],
        events: &mut Events,
    ) -> Result<BTreeMap<Location, usize>> {
        let mut wanted: BTreeMap<usize, BTreeMap<Timing, Option<usize>>> = BTreeMap::new();
        for (row, found) in records.rows.iter().zip(found) {
            if let Some(Location::Within(video, timing)) = *found {
                wanted.entry(video).or_default().entry(timing).or_insert(row.line);
            }
        }
        let (clips, mut indices) = (&mut self.files, BTreeMap::new());
        if wanted.is_empty() || self.source != Source::Files {
            return Ok(indices);
        }
        if wanted.keys().any(|&video| clips[video].needs_ffmpeg()) {
            media::require_ffmpeg()?;
        }
        let videos = Vec::from_iter(wanted.keys().copied());
        let cut = |video: &usize| {
            clips[*video].stretches(&Vec::from_iter(wanted[video].keys().copied().map(span)))
        };
        let outcomes = in_batches("finding the segments", &videos, events, |videos| {
            Ok(videos.par_iter().map(cancel::inherited(cut)).collect())
        })?;
        // An interrupt may have cut ffmpeg short, which must not be blamed on a video.
        cancel::check()?;
        let mut known: BTreeMap<String, usize> = self.ids.iter().cloned().zip(0..).collect();
        let mut errors = Vec::new();
        for ((video, timings), outcome) in wanted.into_iter().zip(outcomes) {
            self.cut.insert(video);
            let segments = outcome.map_err(|error| errors.push(error)).unwrap_or_default();
            for ((timing, line), segment) in timings.into_iter().zip(segments) {
                match segment {
                    Ok(clip) => {
                        let index = *known.entry(clip.id.clone()).or_insert(clips.len());
                        if index == clips.len() {
                            self.ids.push(clip.id.clone());
                            clips.push(clip);
                        }
                        indices.insert(Location::Within(video, timing), index);
                    }
                    Err(error) => {
                        errors.push(Error::at_line(&records.path, line, error.to_string()))
                    }
                }
            }
        }
        self.index = index_of(clips);
        for error in errors.iter().map(Error::to_string) {
            if !self.errors.contains(&error) {
                events.warn(format!("skipped {error}"));
                self.errors.push(error);
            }
        }
        Ok(indices)
    }
}
