//! `report.html`: a run as one page that opens offline.

mod atlas;
pub(crate) mod html;
mod languages;
mod map;
mod new_clips;
mod thumbnails;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use base::Result;
use english::grammar::FUNCTION_WORDS;
use serde::Serialize;

use crate::inputs::ids::IdIndex;
use crate::inputs::media::{Footage, Layout, find_clips};
use crate::inspect::{Outline, Overview, Provenance, Trace};
use crate::job::{Event, Events, storage};
use crate::knowledge::Fact;
use crate::run::{ClipHistory, Config, FinalCaptions, History};
use atlas::Atlas;
use html::{REPORT, packed};
use languages::LanguageView;
pub(crate) use new_clips::NewClips;
use thumbnails::Thumbnails;
pub(crate) use thumbnails::jpeg;

pub(crate) const REPORT_FILE: &str = "report.html";
/// For the clips' traces and pictures. The graph and the page take up to three more megabytes.
const BUDGET_BYTES: usize = 19_000_000;
const MOST_CLIPS: usize = 5000;
const MOST_ITERATIONS: usize = 24;
/// The most rows in each list of what to fix.
const MOST_FINDINGS: usize = 200;

/// What the page reads at once. All else is unpacked when it is shown.
#[derive(Serialize)]
struct Index {
    #[serde(flatten)]
    run: Overview,
    /// The lengths of the lists of what to fix, before they were cut.
    findings: [usize; 4],
    shown_iterations: Vec<usize>,
    shown_clips: Vec<Outline>,
    /// The frames side by side in a thumbnail.
    frames: usize,
    languages: Vec<LanguageView>,
    function_words: &'static [&'static str],
    #[serde(flatten)]
    steerable: Steerable,
}

/// What a page needs in order to gather rules for a run.
#[derive(Serialize)]
struct Steerable {
    /// The browser keeps the rules under this.
    key: String,
    max_words: usize,
}

impl Steerable {
    fn of(history: &History) -> Result<Self> {
        let max_words = Config::of_run(&history.path)?.0.captioner.max_words;
        Ok(Self { key: history.digest()?, max_words })
    }
}

/// One clip, as the page stores it.
struct Entry {
    /// Its trace in each shown iteration, and its final captions, [`packed`].
    traces: String,
    facts: BTreeMap<Fact, Option<f32>>,
}

/// Writes `report.html` into a run folder, which may be training meanwhile, and returns its path.
///
/// [`train`](crate::train) keeps thumbnails in the run if it can reach the clips' files. If it
/// could not, `videos` may name folders that hold them.
///
/// # Errors
///
/// If the folder is no run, or a path of `videos` holds no clips.
pub fn report(
    run: impl AsRef<Path>,
    videos: &[PathBuf],
    mut on_event: impl FnMut(&Event),
) -> Result<PathBuf> {
    let (history, events) = (History::open(run.as_ref())?, &mut Events(&mut on_event));
    let mut clips = Vec::new();
    if !videos.is_empty() {
        let image_folders = Config::of_run(&history.path)?.0.clips.image_folders;
        clips = find_clips(videos, Layout { image_folders, has_classes: false }, events)?;
    }
    let index = IdIndex::new(clips.iter().map(|clip| &clip.id));
    let found = std::cell::Cell::new(false);
    let footage = |id: &str| {
        let clip = clips[index.find(id)?].clone();
        found.set(true);
        Some(Footage { clip, fingerprint: None })
    };
    let path = write(&history, &footage, events)?;
    if !videos.is_empty() && !found.get() {
        events.warn(
            "none of these files has the id of a clip in the report, so they give no thumbnails",
        );
    }
    Ok(path)
}

/// `footage` finds a clip's file by its id.
pub(crate) fn write(
    history: &History,
    footage: &dyn Fn(&str) -> Option<Footage>,
    events: &mut Events,
) -> Result<PathBuf> {
    let progress = history.progress()?;
    let provenance = Provenance::of_run(history, &progress)?;
    let captions = FinalCaptions::load(history, &progress)?;
    let (mut run, mut clips) = Overview::new(history, progress, &captions, provenance.as_ref())?;
    let to_fix = &mut run.to_fix;
    let findings = to_fix.lengths();
    to_fix.misnamed.truncate(MOST_FINDINGS);
    to_fix.thin_labels.truncate(MOST_FINDINGS);
    to_fix.suspect_labels.truncate(MOST_FINDINGS);
    let stored = history.stored(run.iterations.len());
    let shown_iterations = thinned(&stored, run.described_iteration);

    let suspects = run.to_fix.suspect_labels.iter().map(|suspect| suspect.clip.as_str());
    let flagged = suspects.chain(run.to_fix.misnamed.iter().map(|own| own.clip.as_str())).collect();
    let candidates = by_priority(clips.iter().map(|clip| clip.clip.as_str()), &flagged);
    let thumbnails = Thumbnails::gather(history, &candidates, footage, events)?;
    events.stage("writing the report", 0);
    let (mut entries, mut atlas) = (BTreeMap::new(), Atlas::default());
    if let Some(provenance) = &provenance {
        let wanted = BTreeSet::from_iter(candidates.iter().copied());
        let entry = |records: ClipHistory| {
            let traces = records.traces(&shown_iterations, provenance);
            let facts = traces.iter().flat_map(Trace::facts).collect();
            let id = &records.last().clip;
            let captions = captions.clips.get(id).map(|own| own.credited(provenance));
            Some((id.clone(), Entry { traces: packed(&(traces, captions)), facts }))
        };
        entries.extend(history.stories(&stored, |id| wanted.contains(id), entry)?);
        let size = |id: &str| {
            entries.get(id).map_or(0, |entry: &Entry| entry.traces.len()) + thumbnails.of(id).len()
        };
        let fitting = within(&candidates, size, BUDGET_BYTES);
        entries.retain(|id, _| fitting.contains(id.as_str()));
        let facts = entries.values().flat_map(|entry| entry.facts.clone()).collect();
        atlas = Atlas::new(provenance, facts, &history.model())?;
    }
    clips.retain(|clip| entries.contains_key(&clip.clip));
    let traces: Vec<&str> = clips.iter().map(|clip| entries[&clip.clip].traces.as_str()).collect();
    let pictures: Vec<&str> = clips.iter().map(|clip| thumbnails.of(&clip.clip)).collect();
    let languages = LanguageView::all(&history.path).unwrap_or_else(|error| {
        events.warn(format!("the report goes without the added languages: {error}"));
        vec![]
    });
    let (frames, steerable) = (thumbnails.frames, Steerable::of(history)?);
    let index = Index {
        run,
        findings,
        shown_iterations,
        shown_clips: clips,
        frames,
        languages,
        function_words: FUNCTION_WORDS,
        steerable,
    };
    let (atlas, traces, pictures) = (packed(&atlas), traces.join("\n"), pictures.join("\n"));
    let blocks = [("atlas", &*atlas), ("stories", &traces), ("pictures", &pictures)];
    let path = history.path.join(REPORT_FILE);
    storage::write(&path, |file| REPORT.write(&index, &blocks, file)).map(|()| path)
}

/// At most [`MOST_ITERATIONS`], evenly spaced, including the first, the last and the `kept` one.
fn thinned(iterations: &[usize], kept: Option<usize>) -> Vec<usize> {
    let stride = iterations.len().div_ceil(MOST_ITERATIONS - 2).max(1);
    let ends = iterations.last().into_iter().chain(&kept);
    Vec::from_iter(BTreeSet::from_iter(iterations.iter().step_by(stride).chain(ends).copied()))
}

/// The `flagged` ids first, then the others by their hash, which gives a stable random sample.
fn by_priority<'a>(ids: impl Iterator<Item = &'a str>, flagged: &BTreeSet<&str>) -> Vec<&'a str> {
    let mut ids: Vec<&str> = ids.collect();
    ids.sort_by_cached_key(|id| (!flagged.contains(id), storage::hash(id.as_bytes())));
    ids.truncate(MOST_CLIPS);
    ids
}

/// The first of `ids` that fit into a `budget` together.
fn within<'a>(ids: &[&'a str], size: impl Fn(&str) -> usize, budget: usize) -> BTreeSet<&'a str> {
    let mut total = 0;
    let fits = |id: &&str| {
        total += size(id);
        total <= budget
    };
    ids.iter().copied().take_while(fits).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_run_is_sampled_fairly_with_its_flagged_clips() {
        let ids: Vec<String> = (0..20_000).map(|number| format!("{number:05}")).collect();
        let candidates = by_priority(ids.iter().map(String::as_str), &BTreeSet::from(["19999"]));
        assert_eq!((candidates.len(), candidates[0]), (MOST_CLIPS, "19999"));
        let sample = within(&candidates, |_| 10, 10_005);
        assert_eq!(sample.len(), 1000);
        assert!((440..560).contains(&sample.range(.."10000").count()));
    }

    #[test]
    fn many_iterations_are_thinned_but_the_kept_one_stays() {
        assert_eq!(thinned(&[1, 2, 3], Some(2)), [1, 2, 3]);
        let shown = thinned(&Vec::from_iter(1..=100), Some(43));
        assert!(shown.len() <= MOST_ITERATIONS);
        assert!([1, 43, 100].iter().all(|kept| shown.contains(kept)));
    }
}
