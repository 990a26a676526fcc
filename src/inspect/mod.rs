//! Looking into a run: how each sentence was derived, what changed, and what to fix.

mod card;
mod classes;
mod drawing;
mod explanation;
mod export;
mod findings;
mod listing;
mod overview;
mod provenance;
pub(crate) mod rating;
pub(crate) mod report;
mod round;
mod text;
mod trace;
mod words;

use std::path::Path;
use std::{fmt, io};

use base::{Error, Result, nearest, quoted};
use serde::Serialize;

use crate::inputs::ids::IdIndex;
use crate::job::IterationSummary;
use crate::refine::best_iteration;
use crate::run::{ClipHistory, FinalCaptions, History};
pub(crate) use card::model_card;
pub use classes::ClassTable;
pub use explanation::Explanation;
pub use export::export_sentences;
use listing::{Changes, Filter, Listing};
pub(crate) use overview::{Outline, Overview};
pub(crate) use provenance::{Provenance, Reason};
pub use round::RoundEffect;
pub(crate) use trace::{ClipTrace, Trace};

/// What to look at. The default is an overview of the run.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Query {
    /// One training clip, in every iteration unless `iteration` names one.
    pub clip: Option<String>,
    /// Lists the clips as they were in this iteration, in place of the one that was kept.
    pub iteration: Option<usize>,
    /// Lists what changed from this iteration to `iteration`, or to the last.
    pub since: Option<usize>,
    /// Lists the clips that have this label.
    pub label: Option<String>,
    /// Lists the clips whose labels or trees have this concept.
    pub concept: Option<String>,
    /// Lists the clips whose caption or pseudo sentences have this word, or phrase.
    pub word: Option<String>,
    /// Lists the clips, even without a filter.
    pub list: bool,
    /// Lists the classes, with how often held-out captions name each. Only `iteration` goes with it.
    pub classes: bool,
}

/// What [`inspect`] found. It prints for people, and serialises with all its figures.
#[derive(Serialize)]
pub struct Inspection(View);

#[derive(Serialize)]
#[serde(untagged)]
enum View {
    Overview(Overview),
    Clip(ClipTrace),
    Listing(Listing),
    Changes(Changes),
    Classes(ClassTable),
}

/// Reads a run folder, which may be training meanwhile, and changes nothing in it.
///
/// ```no_run
/// let mut query = capsprout::Query::default();
/// query.clip = Some("train0".into());
/// println!("{}", capsprout::inspect("run", &query)?);
/// # Ok::<(), capsprout::Error>(())
/// ```
///
/// # Errors
///
/// If the folder is no run, or lacks the clip, iteration, label or concept that is asked for.
pub fn inspect(run: impl AsRef<Path>, query: &Query) -> Result<Inspection> {
    let history = History::open(run.as_ref())?;
    let progress = history.progress()?;
    if *query == Query::default() {
        let provenance = Provenance::of_run(&history, &progress)?;
        let captions = FinalCaptions::load(&history, &progress)?;
        let (overview, _) = Overview::new(&history, progress, &captions, provenance.as_ref())?;
        return Ok(Inspection(View::Overview(overview)));
    }
    let follows_all = query.clip.is_some() || query.since.is_some();
    let named = query.iteration.or(follows_all.then_some(progress.iterations.len()));
    let last = chosen(&history, &progress.iterations, named)?;
    if query.classes {
        let problem = if last == 1 {
            "the first iteration has no captions; name a later one"
        } else {
            "this run has no classes: its labels are tags, or an earlier release trained it; `capsprout check` says how labels are read"
        };
        let table = ClassTable::of(&history, last)?;
        let table = table.ok_or_else(|| Error::in_file(&history.path, problem))?;
        return Ok(Inspection(View::Classes(table)));
    }
    let (iterations, provenance) = (history.stored(last), Provenance::load(&history.model())?);
    let id = query.clip.as_ref().map(|id| find_clip(&history, last, id)).transpose()?;
    let wanted = |clip: &str| id.as_ref().is_none_or(|id| id == clip);
    // Two iterations can be compared only by what both have: their captions in training.
    let captions = match query.since {
        Some(_) => FinalCaptions::default(),
        None => FinalCaptions::load(&history, &progress)?,
    };
    let filter = Filter::new(query, &history, last, &captions, &provenance)?;
    let view = if let Some(since) = query.since {
        if chosen(&history, &progress.iterations, Some(since))? >= last {
            let problem = format!("iteration {since} is not before {last}; name an earlier one");
            return Err(Error::Invalid(problem));
        }
        let change = |clip: ClipHistory| Changes::of_clip(&clip, since, &filter);
        View::Changes(Changes::new(since, last, history.stories(&iterations, wanted, change)?))
    } else if id.is_some() {
        let shown = query.iteration.map_or(iterations.clone(), |iteration| vec![iteration]);
        let trace = |clip: ClipHistory| Some(ClipTrace::new(&clip, &shown, &captions, &provenance));
        let changed = || Error::in_file(&history.path, "its records have changed; try again");
        View::Clip(history.stories(&iterations, wanted, trace)?.pop().ok_or_else(changed)?)
    } else {
        let clips = history.stories(&iterations, wanted, |clip| Listing::row(&clip, &filter))?;
        View::Listing(Listing { iteration: last, is_final: captions.iteration == last, clips })
    };
    Ok(Inspection(view))
}

impl Inspection {
    /// Writes a row for each iteration of the run or of one clip, or for each clip or class of a
    /// list. A cell that a spreadsheet would take for a formula gets a leading apostrophe.
    pub fn write_csv(&self, out: impl io::Write) -> io::Result<()> {
        match &self.0 {
            View::Overview(overview) => overview.write_csv(out),
            View::Clip(clip) => clip.write_csv(out),
            View::Listing(listing) => listing.write_csv(out),
            View::Changes(changes) => changes.write_csv(out),
            View::Classes(classes) => classes.write_csv(out),
        }
    }
}

impl fmt::Display for Inspection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let view: &dyn fmt::Display = match &self.0 {
            View::Overview(overview) => overview,
            View::Clip(clip) => clip,
            View::Listing(listing) => listing,
            View::Changes(changes) => changes,
            View::Classes(classes) => classes,
        };
        out.write_str(&text::harmless(view))
    }
}

/// A brief trace of the first labelled clip in an iteration, if that iteration's file exists.
pub(crate) fn example(history: &History, iteration: usize) -> Result<Option<String>> {
    if !history.iteration(iteration).exists() {
        return Ok(None);
    }
    let labelled = |records: ClipHistory| {
        (!records.last().labels.is_empty()).then(|| records.last().clip.clone())
    };
    let Some(id) = history.stories(&[iteration], |_| true, labelled)?.into_iter().next() else {
        return Ok(None);
    };
    let provenance = Provenance::load(&history.model())?;
    let captions = FinalCaptions::load(history, &history.progress()?)?;
    let brief = |records: ClipHistory| {
        Some(text::harmless(
            &ClipTrace::new(&records, &[iteration], &captions, &provenance).brief(),
        ))
    };
    Ok(history.stories(&[iteration], |clip| clip == id, brief)?.pop())
}

/// The iteration whose weights are kept or, before there are any, the last.
fn kept_iteration(summaries: &[IterationSummary]) -> usize {
    best_iteration(summaries).unwrap_or(summaries.len())
}

/// The `named` iteration or the kept one, if its records are there.
fn chosen(
    history: &History,
    summaries: &[IterationSummary],
    named: Option<usize>,
) -> Result<usize> {
    let (iteration, done) = (named.unwrap_or(kept_iteration(summaries)), summaries.len());
    let problem = if done == 0 {
        "no iteration has ended yet; look again when the first has".into()
    } else if !(1..=done).contains(&iteration) {
        format!("there is no iteration {iteration}; name one from 1 to {done}")
    } else if !history.iteration(iteration).exists() {
        format!("the records of iteration {iteration} were removed; name another")
    } else {
        return Ok(iteration);
    };
    Err(Error::in_file(&history.path, problem))
}

fn find_clip(history: &History, iteration: usize, id: &str) -> Result<String> {
    let mut ids = Vec::new();
    let note = |clip: &str| {
        ids.push(clip.to_owned());
        false
    };
    history.stories(&[iteration], note, |_| None::<()>)?;
    let unknown = || {
        let problem = format!(
            "no training clip has the id {}; the nearest is {}, and `caption --explain` takes any clip",
            quoted(id),
            nearest(id, ids.iter().map(String::as_str))
        );
        Error::in_file(&history.path, problem)
    };
    IdIndex::new(&ids).find(id).map(|index| ids[index].clone()).ok_or_else(unknown)
}
