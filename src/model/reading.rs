//! From a clip's features to its concepts and trees, and to what an encoder reads of them.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Model;
use super::topics::Classified;
use crate::Result;
use crate::captioner::{
    EncoderKind, Inputs, MceSettings, Scene, SceneBatch, StreamInputs, TopConcepts,
};
use crate::classes::{Belief, Topic};
use crate::concepts::{Assessment, Hints, Kept, Nearest};
use crate::features::{ClipBatch, ClipSource, Sketch};
use crate::random::{self, Generator};
use crate::steering::Directions;
use crate::trees::{Grove, Grower, Pool};

/// The share of a pool's nearest sentences that moves to those that name a pinned concept.
const PINNED_SHARE: f32 = 0.8;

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
    /// If that is not known, the classifier tells.
    pub(crate) topic: Option<Topic>,
}

/// What was made of a clip.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reading {
    pub(crate) lifts: Vec<f32>,
    pub(crate) nearest: Nearest,
    pub(crate) kept: Vec<Kept>,
    pub(crate) grove: Grove,
    /// The place of the directions that it follows.
    pub(crate) directions: usize,
    #[serde(default)]
    pub(crate) topic: Topic,
    /// `None` if the model has no classes.
    #[serde(default)]
    pub(crate) belief: Option<Belief>,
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
    pub(crate) fn directions(&self, reading: &Reading) -> &Directions {
        &self.steering.directions[reading.directions]
    }

    /// Adds what some directions pin and ban.
    pub(crate) fn steered(&self, hints: Hints, directions: usize) -> Hints {
        let directions = &self.steering.directions[directions];
        Hints {
            pinned: directions.pinned_concepts().collect(),
            tails: directions.pinned_links().map(|link| link.tail).collect(),
            banned: directions.banned_concepts().chain(hints.banned.iter().copied()).collect(),
            ..hints
        }
    }

    fn places_of_directions(
        &self,
        seeds: &[Seed],
        classified: &[Classified],
        batch: &ClipBatch,
    ) -> Result<Vec<usize>> {
        if self.steering.clips.is_empty() {
            return Ok(vec![0; seeds.len()]);
        }
        let place = |((seed, clip), sketch): ((&Seed, &Classified), Sketch)| {
            let own = seed.directions.or_else(|| self.steering.recognise(&sketch));
            own.unwrap_or_else(|| self.steering.of_topic(&clip.topic))
        };
        Ok(seeds.iter().zip(classified).zip(Sketch::of_batch(batch)?).map(place).collect())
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
            topic: None,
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
        if seeds.is_empty() {
            return Ok(vec![]);
        }
        let batch = source.batch(&seeds.iter().map(|seed| seed.row).collect::<Vec<_>>())?;
        let given: Option<Vec<Assessment>> =
            seeds.iter().map(|seed| seed.assessment.cloned()).collect();
        let assessments = given
            .map_or_else(|| self.assess(&batch, self.concepts.log_probabilities(&batch)?), Ok)?;
        let classified = self.classify(source, seeds)?;
        let directions = self.places_of_directions(seeds, &classified, &batch)?;
        let hint = |place: usize| {
            let mut hints = seeds[place].hints.clone();
            if let Some(classes) = &self.classes {
                let (own, rivals) = classes.own_and_rival_concepts(&classified[place].topic);
                hints.banned.extend(rivals.iter().filter(|rival| !hints.labels.contains(rival)));
                hints.labels.extend(own);
                hints.labels.sort_unstable();
                hints.labels.dedup();
            }
            self.steered(hints, directions[place])
        };
        let hints = Vec::from_iter((0..seeds.len()).map(hint));
        let assessments = classified.par_iter().zip(assessments);
        let assessments = assessments.map(|(clip, own)| self.within_topic(clip, own)).collect();
        let clips = self.concepts.evidence(&batch, assessments, &hints)?.into_par_iter().zip(seeds);
        let readings = clips.enumerate().map(|(place, (mut evidence, seed))| {
            let Hints { labels, pinned, .. } = &hints[place];
            let Classified { topic, belief, .. } = &classified[place];
            if *topic == Topic::Open {
                self.corpus.favour(&mut evidence.nearest, labels, self.settings.text.label_share);
            }
            self.corpus.favour(&mut evidence.nearest, pinned, PINNED_SHARE);
            let grower = Grower {
                graph: &self.graph,
                lexicon: &self.lexicon,
                links: &self.links,
                directions: &self.steering.directions[directions[place]],
                is_on_topic: &|sentence| self.is_on_topic(topic, sentence),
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
                topic: topic.clone(),
                belief: belief.clone(),
            };
            finish(place, reading, &pool)
        });
        Ok(readings.collect())
    }

    /// What the MCE reads of clips of which nothing is known. No tree is grown.
    pub(crate) fn top_concepts(
        &self,
        source: ClipSource,
        rows: &[usize],
        settings: &MceSettings,
    ) -> Result<Vec<TopConcepts>> {
        let (batch, seeds) =
            (source.batch(rows)?, Vec::from_iter(rows.iter().map(|&row| self.new_seed(row))));
        let assessments = self.assess(&batch, self.concepts.log_probabilities(&batch)?)?;
        let directions =
            self.places_of_directions(&seeds, &self.classify(source, &seeds)?, &batch)?;
        let clips = assessments.into_iter().zip(directions);
        let top = |(assessment, directions)| {
            let evidence =
                self.concepts.keep(assessment, &self.steered(Hints::default(), directions));
            TopConcepts::new(&evidence.kept, self.graph.objects(), settings)
        };
        Ok(clips.map(top).collect())
    }

    /// `batch` is that of the same `rows`.
    pub(crate) fn inputs<'a>(
        &self,
        (source, rows): (ClipSource, &[usize]),
        batch: &ClipBatch,
        readings: impl IntoIterator<Item = &'a Reading>,
    ) -> Result<Inputs> {
        if self.settings.captioner.encoder == EncoderKind::Streams {
            let top = |reading: &Reading| {
                TopConcepts::new(&reading.kept, self.graph.objects(), &self.settings.mce)
            };
            let (top, streams) = (
                Vec::from_iter(readings.into_iter().map(top)),
                source.streams(rows, batch, &self.description.streams)?,
            );
            return StreamInputs::new(&top, &self.concepts, streams, source.device)
                .map(Inputs::Streams);
        }
        let scenes = SceneBatch::new(&readings.into_iter().map(Reading::scene).collect::<Vec<_>>());
        let nodes = self.concepts.describe(batch, &scenes.concepts)?;
        Ok(Inputs::Scenes { scenes, frames: batch.frames.clone(), nodes })
    }
}
