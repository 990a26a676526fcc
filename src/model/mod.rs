//! A whole model: the way from a clip's features, through concepts and trees, to its caption.

mod files;
mod writing;

use std::collections::BTreeMap;
use std::path::PathBuf;

use rayon::prelude::*;

use crate::captioner::{Captioner, CaptionerSettings, Inputs, Scene, SceneBatch};
use crate::concepts::{Assessment, ConceptModel, Hints, Kept, Nearest, TextModel};
use crate::config::Settings;
use crate::events::{Event, Events, examples};
use crate::features::{ClipBatch, ClipSource, FeatureStore, Sketch};
use crate::kg::{Graph, Lexicon, LinkScorer, Names};
use crate::random::{self, Generator};
use crate::steering::{Directions, Steering};
use crate::trees::{Grove, Grower, Pool, Proofreader, SentenceIndex};
use crate::{Error, Result};
pub(crate) use files::Description;

/// Clips read at once when nothing is being trained.
pub(crate) const BATCH: usize = 64;

/// The share of a pool's nearest sentences that moves to those that name a pinned concept.
const PINNED_SHARE: f32 = 0.8;

/// A trained captioner.
///
/// ```no_run
/// use capsprout::{Device, FeatureStore, Model};
///
/// let model = Model::load("run", Device::Auto)?;
/// let features = FeatureStore::open("features")?;
/// let captions = model.caption(&features, features.ids(), |_| {})?;
/// # Ok::<(), capsprout::Error>(())
/// ```
pub struct Model {
    pub(crate) folder: PathBuf,
    pub(crate) settings: Settings,
    pub(crate) description: Description,
    pub(crate) graph: Graph,
    pub(crate) lexicon: Lexicon,
    links: LinkScorer,
    pub(crate) corpus: SentenceIndex,
    /// For each word of the vocabulary, its number in the corpus.
    corpus_words: Vec<Option<u32>>,
    pub(crate) concepts: ConceptModel,
    pub(crate) text: Option<TextModel>,
    pub(crate) captioner: Captioner,
    pub(crate) steering: Steering,
}

/// A caption that the search found for a clip.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// Lower-case words with spaces between.
    pub caption: String,
    /// What a clip's candidates are ranked by: their log-probability, corrected for length, plus
    /// their weighted agreement with the corpus sentences that suit the clip.
    pub score: f32,
    /// The decoder's natural logarithm of its probability.
    pub log_probability: f32,
}

pub(crate) fn best_captions(
    candidates: &BTreeMap<String, Vec<Candidate>>,
) -> BTreeMap<String, String> {
    candidates.iter().map(|(id, found)| (id.clone(), found[0].caption.clone())).collect()
}

/// A clip to grow trees for, with whatever is known of it.
pub(crate) struct Seed<'a> {
    pub(crate) row: usize,
    pub(crate) hints: Hints,
    pub(crate) caption_roots: Vec<(u32, u32)>,
    /// To be used instead of what the models make of it now.
    pub(crate) assessment: Option<&'a Assessment>,
    pub(crate) generator: Generator,
    /// The place of its directions. If that is not known, its features tell.
    pub(crate) directions: Option<usize>,
}

/// What was made of a clip.
#[derive(Clone, Default)]
pub(crate) struct Reading {
    pub(crate) lifts: Vec<f32>,
    pub(crate) nearest: Nearest,
    pub(crate) kept: Vec<Kept>,
    pub(crate) grove: Grove,
    /// The place of the directions that it follows.
    pub(crate) directions: usize,
}

impl Reading {
    pub(crate) fn sentences(&self) -> impl Iterator<Item = &String> {
        self.grove.trees.iter().map(|tree| &tree.sentence)
    }

    pub(crate) fn scene(&self) -> Scene {
        Scene::new(&self.grove.trees, &self.kept)
    }
}

impl Model {
    /// Captions the clips of `features` that `ids` names. A clip's caption does not depend on its
    /// id or on the other clips.
    ///
    /// # Errors
    ///
    /// If an id is not in the store, or the store is from another backbone than the model's.
    pub fn caption(
        &self,
        features: &FeatureStore,
        ids: &[String],
        on_event: impl FnMut(&Event),
    ) -> Result<BTreeMap<String, String>> {
        Ok(best_captions(&self.candidates(features, ids, on_event)?))
    }

    /// As [`caption`](Self::caption), with all that the search found for each clip, the best
    /// first: at least one caption, and at most `captioner.beam`.
    pub fn candidates(
        &self,
        features: &FeatureStore,
        ids: &[String],
        mut on_event: impl FnMut(&Event),
    ) -> Result<BTreeMap<String, Vec<Candidate>>> {
        self.caption_with(features, ids, &mut on_event, |_, candidates| candidates)
    }

    /// By id, what `finish` makes of each clip's reading and candidates.
    pub(crate) fn caption_with<T>(
        &self,
        features: &FeatureStore,
        ids: &[String],
        on_event: &mut dyn FnMut(&Event),
        finish: impl Fn(&Reading, Vec<Candidate>) -> T,
    ) -> Result<BTreeMap<String, T>> {
        let CaptionerSettings { min_words, max_words, .. } = self.settings.captioner;
        if min_words > max_words {
            return Err(Error::Invalid(format!(
                "a caption cannot have at least {min_words} words and at most {max_words}; raise captioner.max_words"
            )));
        }
        let (source, mut events) = (self.source(features)?, Events(on_event));
        if features.backbone.name != self.description.backbone.name {
            let own = &self.description.backbone.name;
            events.warn(format!(
                "{} names no backbone, and is taken to be from {own}",
                features.path().display()
            ));
        }
        let missing: Vec<&String> = ids.iter().filter(|id| features.row(id).is_none()).collect();
        if !missing.is_empty() {
            let (count, all, examples) = (missing.len(), ids.len(), examples(&missing));
            let problem = format!(
                "there are no features for {count} of the {all} ids ({examples}); the store's ids.txt lists its clips"
            );
            return Err(Error::in_file(features.path(), problem));
        }
        let rows: Vec<usize> = ids.iter().filter_map(|id| features.row(id)).collect();
        let captions = in_batches("captioning", &rows, &mut events, |rows| {
            let readings =
                self.read(source, &rows.iter().map(|&row| self.new_seed(row)).collect::<Vec<_>>())?;
            let found = self.write(source, rows, &readings, &self.search())?;
            Ok(readings.iter().zip(found).map(|(reading, found)| finish(reading, found)).collect())
        })?;
        Ok(ids.iter().cloned().zip(captions).collect())
    }

    /// The width of the search, and so the most candidates that a clip has.
    pub fn beam(&self) -> usize {
        self.search().beam
    }

    pub(crate) fn proofreader(&self) -> Proofreader<'_> {
        Proofreader { graph: &self.graph, lexicon: &self.lexicon }
    }

    pub(crate) fn names(&self) -> Names<'_> {
        Names { graph: &self.graph, lexicon: &self.lexicon }
    }

    pub(crate) fn directions(&self, reading: &Reading) -> &Directions {
        &self.steering.directions[reading.directions]
    }

    /// Adds what some directions pin and ban.
    pub(crate) fn steered(&self, hints: Hints, directions: usize) -> Hints {
        let directions = &self.steering.directions[directions];
        Hints {
            pinned: directions.pinned_concepts().collect(),
            tails: directions.pinned_links().map(|link| link.tail).collect(),
            banned: directions.banned_concepts().collect(),
            ..hints
        }
    }

    fn places_of_directions(&self, seeds: &[Seed], batch: &ClipBatch) -> Result<Vec<usize>> {
        if self.steering.clips.is_empty() {
            return Ok(vec![0; seeds.len()]);
        }
        let place = |(seed, sketch): (&Seed, Sketch)| {
            seed.directions.unwrap_or_else(|| self.steering.recognise(&sketch))
        };
        Ok(seeds.iter().zip(Sketch::of_batch(batch)?).map(place).collect())
    }

    pub(crate) fn search(&self) -> CaptionerSettings {
        self.settings.captioner.with_beam(self.text.is_some())
    }

    pub(crate) fn source<'a>(&'a self, store: &'a FeatureStore) -> Result<ClipSource<'a>> {
        let (given, own) = (&store.backbone, &self.description.backbone);
        if !own.accepts(given) {
            let problem = format!(
                "these features are from {given}, but the model reads {own}; use features from the model's backbone"
            );
            return Err(Error::in_file(store.path(), problem));
        }
        Ok(ClipSource {
            store,
            centring: &self.description.centring,
            device: self.concepts.parameters.device(),
        })
    }

    /// Concept models like this model's, untrained.
    pub(crate) fn new_concept_model(&self) -> Result<ConceptModel> {
        self.description.concept_model(&self.settings, self.concepts.parameters.device())
    }

    /// A clip of which nothing is known.
    pub(crate) fn new_seed<'a>(&self, row: usize) -> Seed<'a> {
        let generator = random::stream(self.settings.seed, "trees of a new clip", 0);
        Seed {
            row,
            hints: Hints::default(),
            caption_roots: vec![],
            assessment: None,
            generator,
            directions: None,
        }
    }

    pub(crate) fn assess(
        &self,
        batch: &ClipBatch,
        scores: Vec<Vec<f32>>,
    ) -> Result<Vec<Assessment>> {
        self.concepts.assess(batch, scores, self.text.as_ref())
    }

    /// Finds a batch's concepts, and grows its trees.
    pub(crate) fn read(&self, source: ClipSource, seeds: &[Seed]) -> Result<Vec<Reading>> {
        self.read_with(source, seeds, |_, reading, _| reading)
    }

    /// Passes each clip's place and reading to `finish` with its pool, which is too large to keep.
    pub(crate) fn read_with<T: Send>(
        &self,
        source: ClipSource,
        seeds: &[Seed],
        finish: impl Fn(usize, Reading, &Pool) -> T + Sync,
    ) -> Result<Vec<T>> {
        let batch = source.batch(&seeds.iter().map(|seed| seed.row).collect::<Vec<_>>())?;
        let given: Option<Vec<Assessment>> =
            seeds.iter().map(|seed| seed.assessment.cloned()).collect();
        let assessments = given
            .map_or_else(|| self.assess(&batch, self.concepts.log_probabilities(&batch)?), Ok)?;
        let directions = self.places_of_directions(seeds, &batch)?;
        let hints: Vec<Hints> = seeds
            .iter()
            .zip(&directions)
            .map(|(seed, &own)| self.steered(seed.hints.clone(), own))
            .collect();
        let clips = self.concepts.evidence(&batch, assessments, &hints)?.into_par_iter().zip(seeds);
        let readings = clips.enumerate().map(|(place, (mut evidence, seed))| {
            let Hints { labels, pinned, .. } = &hints[place];
            self.corpus.favour(&mut evidence.nearest, labels, self.settings.text.label_share);
            self.corpus.favour(&mut evidence.nearest, pinned, PINNED_SHARE);
            let grower = Grower {
                graph: &self.graph,
                lexicon: &self.lexicon,
                links: &self.links,
                directions: &self.steering.directions[directions[place]],
                settings: &self.settings.trees,
            };
            let pool = self.corpus.pool(&evidence.lifts, &evidence.nearest, &self.settings.trees);
            let grove =
                grower.grow(&evidence, &pool, &seed.caption_roots, &mut seed.generator.clone());
            let reading = Reading {
                lifts: evidence.lifts,
                nearest: evidence.nearest,
                kept: evidence.kept,
                grove,
                directions: directions[place],
            };
            finish(place, reading, &pool)
        });
        Ok(readings.collect())
    }

    pub(crate) fn inputs<'a>(
        &self,
        batch: &ClipBatch,
        readings: impl IntoIterator<Item = &'a Reading>,
    ) -> Result<Inputs> {
        let scenes = SceneBatch::new(&readings.into_iter().map(Reading::scene).collect::<Vec<_>>());
        let nodes = self.concepts.describe(batch, &scenes.concepts)?;
        Ok(Inputs { scenes, frames: batch.frames.clone(), nodes })
    }
}

/// Maps `items` a batch at a time, as one stage.
pub(crate) fn in_batches<T, U>(
    stage: &str,
    items: &[T],
    events: &mut Events,
    mut map: impl FnMut(&[T]) -> Result<Vec<U>>,
) -> Result<Vec<U>> {
    events.stage(stage, items.len());
    let mut results = Vec::with_capacity(items.len());
    for batch in items.chunks(BATCH) {
        results.extend(map(batch)?);
        events.progress(results.len(), None);
    }
    Ok(results)
}
