//! Joins a run's data sets into one store and one list of clips, extracting what has to be.

use std::path::Path;

use base::{Error, Result, quoted};
use english::language::Language;

use super::annotations::{Annotated, Clips, leave_out_copies};
use super::data_sets::{CLIPS, DataSets, lack};
use super::folder::{self, ClipManifest, Skipped};
use crate::encoders::features::{Extractor, FeatureStore};
use crate::encoders::{Pretrained, SIGLIP};
use crate::job::{Events, containment};
use crate::refine::{Supervision, TrainingClip, TrainingData, Validation};
use crate::run::config::Settings;

impl DataSets {
    pub(super) fn read(&self, settings: &Settings, events: &mut Events) -> Result<Vec<Annotated>> {
        events.stage("reading the inputs", 0);
        let read = self.sets.iter().map(|(name, set)| Annotated::read(name, set, settings, events));
        let mut sets = read.collect::<Result<Vec<_>>>()?;
        leave_out_copies(&mut sets, events);
        let [labelled, captioned, validating] =
            [0, 1, 2].map(|size| sets.iter().map(|set| set.sizes()[size]).sum::<usize>());
        if labelled + captioned == 0 {
            return Err(lack(
                "clips with labels (--labels) or captions (--captions), besides those for validation",
            ));
        }
        let language = &settings.captioner.language;
        if labelled > 0 && !language.is_english() {
            return Err(Error::Invalid(format!(
                "labels grow only English sentences; train in English, and add {language} with `capsprout transfer`"
            )));
        }
        events.note(format!("training on {labelled} labelled and {captioned} captioned clips, and validating on {validating}"));
        agree_on_backbone(&mut sets, settings, events)?;
        Ok(sets)
    }
}

/// Stored features must be from the backbone that `backbone.model` names, and unnamed ones are
/// assumed to be. Stores that differ from each other are refused before any extraction.
fn agree_on_backbone(
    sets: &mut [Annotated],
    settings: &Settings,
    events: &mut Events,
) -> Result<()> {
    let named = &settings.backbone.model;
    let mut wanted = Some(named.clone()).filter(|name| !name.is_empty());
    if Path::new(named).is_dir() {
        wanted = Some(Pretrained::find(&settings.backbone, "", events)?.name);
    }
    for set in sets {
        let Clips::Stored(store) = &mut set.clips else { continue };
        if store.backbone.is_unnamed() {
            store.backbone.name = wanted.clone().unwrap_or(store.backbone.name.clone());
        } else if *wanted.get_or_insert(store.backbone.name.clone()) != store.backbone.name {
            let (own, wanted) = (&store.backbone.name, wanted.unwrap_or_default());
            let problem = format!(
                "these features are from {own}, but the run's backbone is {wanted}; use one backbone for all"
            );
            return Err(Error::in_file(store.path(), problem));
        }
    }
    Ok(())
}

/// The backbone to extract with: the one named, or that of the run's other features.
pub(super) fn backbone_for(
    sets: &[Annotated],
    settings: &Settings,
    events: &mut Events,
) -> Result<Pretrained> {
    let stored = |set: &Annotated| match &set.clips {
        Clips::Stored(store) => Some(Ok(store.backbone.name.clone())),
        Clips::Files { store, .. } => Extractor::backbone_of(store.as_ref()?).transpose(),
        Clips::Absent => None,
    };
    let stored = sets.iter().find_map(stored).transpose()?;
    Pretrained::find(&settings.backbone, stored.as_deref().unwrap_or(SIGLIP), events)
}

/// Turns the sets' files into stores, by default in the `run`. A run that is `prepared` keeps
/// the clips that it has.
pub(super) fn extract(
    sets: &mut [Annotated],
    run: &Path,
    prepared: bool,
    settings: &Settings,
    device: &candle_core::Device,
    events: &mut Events,
) -> Result<Skipped> {
    let (mut skipped, mut stores) = (Skipped::default(), Vec::new());
    for index in 0..sets.len() {
        let Clips::Files { store, .. } = &sets[index].clips else { continue };
        containment::check(run, |name| store.is_none() && name == "features")?;
        let store = store.clone().unwrap_or(folder::features(run, &sets[index].name, sets.len()));
        if !(prepared && FeatureStore::is_stacked(&store)) {
            let extractor = settings.extractor(backbone_for(sets, settings, events)?, device);
            let outcome = extractor.run(&sets[index].used_files(), &store, events)?;
            if outcome.added + outcome.present == 0 {
                let first = outcome.skipped.first().map_or("", String::as_str);
                return Err(Error::Invalid(format!("no clip could be read; the first: {first}")));
            }
            skipped.ids.insert(sets[index].name.clone(), outcome.skipped_ids.into_iter().collect());
            skipped.reasons.extend(sets[index].errors.iter().cloned().chain(outcome.skipped));
        }
        stores.push((index, store));
    }
    // An open store cannot have rows replaced, and two sets may share one.
    for (index, store) in &stores {
        sets[*index].clips = Clips::Stored(FeatureStore::open(store)?.into());
    }
    if !stores.is_empty() {
        // Files that differ may still hold the same pictures.
        leave_out_copies(sets, events);
    }
    Ok(skipped)
}

impl TrainingData {
    /// Skipped clips are left out, even if their store has something under their ids.
    pub(super) fn of_sets(
        sets: Vec<Annotated>,
        ClipManifest { labels, skipped, .. }: &ClipManifest,
        language: &Language,
    ) -> Result<Self> {
        let (mut stores, mut clips, mut first_row) = (Vec::new(), Vec::new(), 0);
        let mut validation = Validation { rows: vec![], references: vec![] };
        for (mut set, labels) in sets.into_iter().zip(labels) {
            let Clips::Stored(store) = std::mem::replace(&mut set.clips, Clips::Absent) else {
                return Err(lack(CLIPS));
            };
            for (clip, id) in set.ids.iter().enumerate() {
                // The manifest decides, so that a resumed run keeps the labelled clips it began with.
                let is_trained_on = labels.contains_key(id) || set.captions.contains_key(&clip);
                if !(is_trained_on || set.references.contains_key(&clip)) || skipped.has(&set, id) {
                    continue;
                }
                let Some(row) = store.row(id).filter(|&row| store.ids()[row] == *id) else {
                    let problem = format!("the clip {} is gone; extract it again", quoted(id));
                    return Err(Error::in_file(store.path(), problem));
                };
                let row = first_row + row;
                if is_trained_on {
                    let words = |caption: &String| metrics::words_of(caption, language);
                    let supervision = match set.captions.get(&clip) {
                        Some(captions) => {
                            Supervision::Captions(captions.iter().map(words).collect())
                        }
                        None => Supervision::Weak,
                    };
                    clips.push(TrainingClip {
                        id: String::new(),
                        row,
                        labels: labels.get(id).cloned().unwrap_or_default(),
                        given_labels: set.labels.get(&clip).cloned().unwrap_or_default(),
                        supervision,
                    });
                }
                if let Some(references) = set.references.remove(&clip) {
                    validation.rows.push(row);
                    validation.references.push(references);
                }
            }
            first_row += store.ids().len();
            stores.push((set.name, *store));
        }
        if clips.is_empty() {
            return Err(lack("a labelled or captioned clip that can be read"));
        }
        let paths =
            stores.iter().map(|(name, store)| (name.clone(), store.path().into())).collect();
        let store = FeatureStore::joined(stores)?;
        clips.iter_mut().for_each(|clip| clip.id = store.ids()[clip.row].clone());
        let validation = (validation.rows.len() > 1).then_some(validation);
        Ok(Self { store, stores: paths, clips, validation })
    }
}
