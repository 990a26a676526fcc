//! A data set's clips, to which timed rows add stretches of its videos.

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

pub(super) struct Pool {
    source: Source,
    /// Empty unless the clips are files.
    pub(super) files: Vec<Clip>,
    pub(super) ids: Vec<String>,
    pub(super) index: IdIndex,
    /// Clips that their files keep for other uses.
    pub(super) held_out: BTreeSet<usize>,
    /// Whole videos whose stretches are clips.
    pub(super) cut: BTreeSet<usize>,
    /// For each stretch or video that cannot be read, its file, the cause and the fix.
    pub(super) faults: Vec<String>,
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

impl Pool {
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
        Self { source, files: vec![], ids, index, held_out, cut, faults: vec![] }
    }

    /// The clip of each row. `others` are the rows of the file's other parts. Rows whose clip is
    /// not there are reported, and it is an error if that is all of them.
    pub(super) fn place(
        &mut self,
        records: &Records,
        others: &[Record],
        events: &mut Events,
    ) -> Result<Vec<Option<usize>>> {
        if self.source == Source::Names {
            return Ok(records.rows.iter().map(|row| self.index.find(&row.clip.key())).collect());
        }
        // The other rows help to tell how clips are named, but their faults do not matter.
        let names = Vec::from_iter(records.rows.iter().chain(others).map(|row| &row.clip));
        let mut found = self
            .index
            .locate(&names, &self.ids)
            .or_else(|_| records.locate(&self.index, &self.ids))?;
        self.held_out.extend(found.drain(records.rows.len()..).flatten().map(Location::place));

        let earlier_faults = self.faults.len();
        let stretches = self.add_stretches(records, &found, events)?;
        let is_missing = |found: &Option<Location>| match found {
            Some(Location::Within(..)) => self.source == Source::Store,
            found => found.is_none(),
        };
        let missing = records.rows.iter().zip(&found).filter(|(_, found)| is_missing(found));
        let missing = Vec::from_iter(BTreeSet::from_iter(missing.map(|(row, _)| row.clip.key())));
        let places = Vec::from_iter(found.iter().map(|found| match (*found)? {
            Location::Clip(place) => Some(place),
            within => stretches.get(&within).copied(),
        }));
        let (lacked, place) = match self.source {
            Source::Store => ("features", "feature store"),
            _ => ("file", "folder of clips"),
        };
        if places.iter().all(Option::is_none) {
            let (these, there) = (examples(&missing), examples(&self.ids));
            let problem = match self.faults.get(earlier_faults) {
                Some(fault) => {
                    return Err(Error::Invalid(format!(
                        "no stretch can be read; the first: {fault}"
                    )));
                }
                None if found.iter().any(Option::is_some) => format!(
                    "its rows are stretches ({these}), but the feature store has whole videos; give this file to `capsprout extract` too"
                ),
                None => format!(
                    "none of its clips ({these}) is in the {place} ({there}); use the same ids in both"
                ),
            };
            return Err(Error::in_file(&records.path, problem));
        }
        if !missing.is_empty() {
            events.warn(format!(
                "{}: left out {} clips that have no {lacked} ({})",
                records.path.display(),
                missing.len(),
                examples(&missing)
            ));
        }
        Ok(places)
    }

    /// Makes a clip of each stretch that is none yet, and returns the places of those that it
    /// could. Each video is probed once, and nothing is decoded.
    fn add_stretches(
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
        let (clips, mut places) = (&mut self.files, BTreeMap::new());
        if wanted.is_empty() || self.source != Source::Files {
            return Ok(places);
        }
        if wanted.keys().any(|&video| clips[video].needs_ffmpeg()) {
            media::require_ffmpeg()?;
        }
        let videos = Vec::from_iter(wanted.keys().copied());
        let cut = |video: &usize| {
            clips[*video].stretches(&Vec::from_iter(wanted[video].keys().copied().map(span)))
        };
        let outcomes = in_batches("finding the stretches", &videos, events, |videos| {
            Ok(videos.par_iter().map(cancel::inherited(cut)).collect())
        })?;
        // The signal may have cut ffmpeg short, which is no fault of a video.
        cancel::check()?;
        let mut known: BTreeMap<String, usize> = self.ids.iter().cloned().zip(0..).collect();
        let mut faults = Vec::new();
        for ((video, timings), outcome) in wanted.into_iter().zip(outcomes) {
            self.cut.insert(video);
            let stretches = outcome.map_err(|fault| faults.push(fault)).unwrap_or_default();
            for ((timing, line), stretch) in timings.into_iter().zip(stretches) {
                match stretch {
                    Ok(clip) => {
                        let place = *known.entry(clip.id.clone()).or_insert(clips.len());
                        if place == clips.len() {
                            self.ids.push(clip.id.clone());
                            clips.push(clip);
                        }
                        places.insert(Location::Within(video, timing), place);
                    }
                    Err(fault) => {
                        let (path, problem) = (records.path.clone(), fault.to_string());
                        faults.push(Error::at_line(&path, line, problem));
                    }
                }
            }
        }
        self.index = index_of(clips);
        for fault in faults.iter().map(Error::to_string) {
            if !self.faults.contains(&fault) {
                events.warn(format!("skipped {fault}"));
                self.faults.push(fault);
            }
        }
        Ok(places)
    }
}
