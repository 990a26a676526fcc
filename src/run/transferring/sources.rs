//! What a run was trained on, as far as `transfer` needs it again: where its features are, and each
//! clip's sentences.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base::{Error, Result, examples, quoted};
use metrics::words_of;
use serde::{Deserialize, Serialize};

use crate::encoders::features::{Centring, FeatureStore};
use crate::inputs::{CaptionList, Split};
use crate::job::{Events, storage};
use crate::model::CaptionModel;
use crate::refine::{Origin, TrainingData};
use crate::run::{ClipHistory, History};

const VERSION: u32 = 1;
const FILE: &str = "material.json";

type ByRow = BTreeMap<usize, Vec<String>>;

#[derive(Default, Serialize, Deserialize)]
pub(in crate::run) struct TrainingSources {
    /// Each data set's name and store, by its path from the run or by an absolute one.
    stores: Vec<(String, String)>,
    /// The training captions, by clip id.
    captions: BTreeMap<String, Vec<String>>,
}

impl TrainingSources {
    pub(in crate::run) fn record(run: &Path, data: &TrainingData) -> Result<()> {
        let whole = |path: &Path| path.canonicalize().map_err(Error::io(path));
        let mut stores = Vec::new();
        for (name, path) in &data.stores {
            let path = storage::relative_path(&whole(path)?, &whole(run)?);
            stores.push((name.clone(), path));
        }
        let captioned = data.clips.iter().filter(|clip| !clip.is_weak());
        let captions = captioned.map(|clip| (clip.id.clone(), clip.captions().to_vec())).collect();
        storage::write_versioned(&run.join(FILE), VERSION, &Self { stores, captions })
    }

    /// Empty for a packed run, and for one that has lost the file.
    pub(super) fn of(run: &Path) -> Result<Self> {
        let path = run.join(FILE);
        if path.exists() { storage::read_versioned(&path, VERSION) } else { Ok(Self::default()) }
    }

    /// The `given` stores stand in for the run's, in order.
    pub(super) fn store(
        &self,
        history: &History,
        model: &CaptionModel,
        given: &[PathBuf],
    ) -> Result<FeatureStore> {
        let run = &history.path;
        let defaults = [run.join("features"), run.join("demo/features")];
        let own = defaults.into_iter().find(|path| path.is_dir());
        let stores: Vec<(String, PathBuf)> = match (&self.stores[..], given) {
            ([], []) => Vec::from_iter(own.map(|path| (String::new(), path))),
            ([], [path]) => vec![(String::new(), path.clone())],
            (stores, []) => {
                stores.iter().map(|(name, path)| (name.clone(), run.join(path))).collect()
            }
            (stores, _) if stores.len() == given.len() => {
                stores.iter().map(|store| store.0.clone()).zip(given.to_vec()).collect()
            }
            (stores, _) => {
                let count = stores.len().max(1);
                return Err(Error::Invalid(format!(
                    "the run has {count} data sets; give --features once for each, in order"
                )));
            }
        };
        let lost = stores.iter().find(|store| given.is_empty() && !store.1.exists());
        if lost.is_some() || stores.is_empty() {
            let whereabouts = lost.map_or("does not say where its features are".into(), |lost| {
                format!("had its features in {}", lost.1.display())
            });
            let fix = "name its training clips' store with --features";
            return Err(Error::in_file(run, format!("this run {whereabouts}; {fix}")));
        }
        let open = |(name, path)| Ok((name, FeatureStore::open(path)?));
        let store =
            stores.into_iter().map(open).collect::<Result<_>>().and_then(FeatureStore::joined);
        if !given.is_empty() {
            return store;
        }
        // These paths come from the run, which may be a stranger's, so their errors are not shown.
        store.ok().filter(|store| is_trained_on(store, history, model)).ok_or_else(|| {
            let problem = "the features that this run names are not those that it was trained on; \
                           name its training clips' store with --features";
            Error::in_file(run, problem)
        })
    }

    /// Replaces the stored captions with those of a file.
    pub(super) fn read_captions(
        &mut self,
        path: &Path,
        store: &FeatureStore,
        model: &CaptionModel,
    ) -> Result<()> {
        let words = |caption: &String| words_of(caption, &model.settings.captioner.language);
        let found = by_row(path, Split::Train, store)?.0.into_iter();
        let clips =
            found.map(|(row, own)| (store.ids()[row].clone(), own.iter().map(words).collect()));
        self.captions = clips.collect();
        Ok(())
    }

    /// Each training clip's row, and at `most` so many of its sentences, the best first. A clip
    /// whose sentences the run does not hold gets the model's own caption.
    pub(super) fn sentences(
        &self,
        history: &History,
        model: &CaptionModel,
        store: &FeatureStore,
        most: usize,
        events: &mut Events,
    ) -> Result<Vec<(usize, Vec<String>)>> {
        let of_clip = |clip: ClipHistory| {
            let record = clip.last();
            let mut scored = pseudo_sentences(&clip);
            let is_corrected = scored.first().is_some_and(|best| !best.1.is_finite());
            if let Some(captions) = self.captions.get(&record.clip).filter(|_| !is_corrected) {
                scored = captions.iter().cloned().zip(model.corpus.consensus(captions)).collect();
                scored.sort_by(|a, b| b.1.total_cmp(&a.1));
            }
            let mut sentences: Vec<String> = Vec::new();
            for (sentence, _) in scored.into_iter().filter(|entry| !entry.0.is_empty()) {
                if sentences.len() < most && !sentences.contains(&sentence) {
                    sentences.push(sentence);
                }
            }
            let has_none = sentences.is_empty();
            sentences.extend(record.caption.clone().filter(|_| has_none));
            Some((record.clip.clone(), sentences, has_none))
        };
        let stored = history.stored(history.progress()?.iterations.len());
        let mut clips = history.stories(&stored, |_| true, of_clip)?;
        clips.retain(|clip| !clip.1.is_empty());
        if clips.is_empty() {
            let problem = "the files of this run's iterations are gone; restore them from a copy";
            return Err(Error::in_file(&history.path, problem));
        }
        let lacking = Vec::from_iter(clips.iter().filter(|clip| clip.2).map(|clip| &clip.0));
        if !lacking.is_empty() {
            events.warn(format!(
                "the run holds no sentences of {} clips ({}), so they learn its own captions; give theirs with --captions",
                lacking.len(),
                examples(&lacking)
            ));
        }
        let with_row = |(id, sentences, _): (String, _, _)| {
            let problem = || {
                format!("the training clip {} is not here; name the run's own store", quoted(&id))
            };
            Ok((store.row(&id).ok_or_else(|| Error::in_file(store.path(), problem()))?, sentences))
        };
        clips.into_iter().map(with_row).collect()
    }
}

/// Compares the store with the mean of the training clips, which the model keeps and which only
/// someone who had the clips could forge. True if the iterations' files are gone.
fn is_trained_on(store: &FeatureStore, history: &History, model: &CaptionModel) -> bool {
    let is_same = || {
        let last = history.stored(history.progress().ok()?.iterations.len()).pop();
        let Some(last) = last else { return Some(true) };
        let rows =
            history.stories(&[last], |_| true, |own| Some(store.row(&own.last().clip))).ok()?;
        let own = Centring::of(store, &rows.into_iter().collect::<Option<Vec<_>>>()?).ok()?;
        Some(own.resembles(&model.metadata.centring))
    };
    is_same().unwrap_or(false)
}

/// A clip's pseudo sentences with their MBR utility, the best and then the latest first. If the
/// user corrected the clip: only the corrections, with infinite utility.
fn pseudo_sentences(clip: &ClipHistory) -> Vec<(String, f32)> {
    let last = clip.last();
    let corrections = last.pseudo_sentences.iter().filter(|own| own.source == Origin::Correction);
    let mut scored = Vec::from_iter(corrections.map(|own| (own.sentence.clone(), f32::INFINITY)));
    if scored.is_empty() {
        let all = clip.0.iter().rev().flat_map(|step| &step.1.pseudo_sentences);
        let generated = all.filter(|own| own.source != Origin::Correction);
        let kept = generated.filter(|own| !last.withdrawn.contains(&own.sentence));
        scored.extend(kept.map(|own| (own.sentence.clone(), own.utility)));
        scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    }
    scored
}

/// A file's captions by their clips' rows, and the ids that the store lacks.
pub(super) fn by_row(
    path: &Path,
    part: Split,
    store: &FeatureStore,
) -> Result<(ByRow, Vec<String>)> {
    let mut list = CaptionList::read(path)?;
    list.keep(part);
    list.respell(&store.index, store.ids())?;
    let (mut found, mut unknown) = (BTreeMap::new(), Vec::new());
    for (id, captions) in list.captions.into_iter().filter(|entry| !entry.1.is_empty()) {
        match store.row(&id) {
            Some(row) => found.entry(row).or_insert_with(Vec::new).extend(captions),
            None => unknown.push(id),
        }
    }
    if found.is_empty() {
        let (ids, store) = (examples(&unknown), store.path().display());
        let problem = format!("none of its clips ({ids}) has features in {store}");
        return Err(Error::in_file(path, problem + "; use the store's ids"));
    }
    Ok((found, unknown))
}
