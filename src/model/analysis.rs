//! From a clip's features to its concepts and trees, and to what an encoder reads of them.

use base::Result;
use base::random::{self, Generator};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::CaptionModel;
use super::topics::Classified;
use crate::captioner::{
    EncoderKind, Inputs, MceSettings, Scene, SceneBatch, StreamInputs, TopConcepts,
};
use crate::concepts::classes::{Posterior, Topic};
use crate::concepts::{Assessment, Hints, Kept};
use crate::encoders::features::{ClipBatch, ClipSource, Sketch};
use crate::retrieval::{LABEL_SHARE, Nearest, Retrieved};
use crate::trees::steering::ClipRules;
use crate::trees::{Grower, GrownTrees};

/// The share of a pool's nearest sentences that moves to those that name a pinned concept.
const PINNED_SHARE: f32 = 0.8;

/// A clip to grow trees for, with whatever is known of it.
pub(crate) struct ClipRequest<'a> {
    pub(crate) row: usize,
    pub(crate) hints: Hints,
    pub(crate) caption_roots: Vec<(u32, u32)>,
    /// To be used instead of what the models make of it now.
    pub(crate) assessment: Option<&'a Assessment>,
    pub(crate) generator: Generator,
    /// Index into the steering rules. `None`: look the clip up by its features.
    pub(crate) directions: Option<usize>,
    /// `None`: the classifier decides.
    pub(crate) topic: Option<Topic>,
}

/// What was made of a clip.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Analysis {
    pub(crate) lifts: Vec<f32>,
    pub(crate) nearest: Nearest,
    pub(crate) kept: Vec<Kept>,
    pub(crate) grove: GrownTrees,
    /// The place of the directions that it follows.
    pub(crate) directions: usize,
    #[serde(default)]
    pub(crate) topic: Topic,
    /// `None` if the model has no classes.
    #[serde(default)]
    pub(crate) belief: Option<Posterior>,
}

impl Analysis {
    pub(crate) fn sentences(&self) -> impl Iterator<Item = &String> {
        self.grove.trees.iter().map(|tree| &tree.sentence)
    }

    pub(crate) fn scene(&self) -> Scene {
        Scene::new(&self.grove.trees, &self.kept)
    }
}

impl CaptionModel {
    pub(crate) fn directions(&self, analysis: &Analysis) -> &ClipRules {
        &self.steering.directions[analysis.directions]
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
        requests: &[ClipRequest],
        classified: &[Classified],
        batch: &ClipBatch,
    ) -> Result<Vec<usize>> {
        if self.steering.clips.is_empty() {
            return Ok(vec![0; requests.len()]);
        }
        let place = |((seed, clip), sketch): ((&ClipRequest, &Classified), Sketch)| {
            let own = seed.directions.or_else(|| self.steering.recognise(&sketch));
            own.unwrap_or_else(|| self.steering.of_topic(&clip.topic))
        };
        Ok(requests.iter().zip(classified).zip(Sketch::of_batch(batch)?).map(place).collect())
    }

    /// A clip of which nothing is known.
    pub(crate) fn new_clip<'a>(&self, row: usize) -> ClipRequest<'a> {
        let generator = random::stream(self.settings.seed, "trees of a new clip", 0);
        ClipRequest {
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
    pub(crate) fn analyse(
        &self,
        source: ClipSource,
        requests: &[ClipRequest],
    ) -> Result<Vec<Analysis>> {
        self.analyse_with(source, requests, |_, analysis, _| analysis)
    }

    /// Passes each clip's place and analysis to `finish` with its pool, which is too large to keep.
    pub(crate) fn analyse_with<T: Send>(
        &self,
        source: ClipSource,
        requests: &[ClipRequest],
        finish: impl Fn(usize, Analysis, &Retrieved) -> T + Sync,
    ) -> Result<Vec<T>> {
        if requests.is_empty() {
            return Ok(vec![]);
        }
        let batch = source.batch(&requests.iter().map(|seed| seed.row).collect::<Vec<_>>())?;
        let given: Option<Vec<Assessment>> =
            requests.iter().map(|seed| seed.assessment.cloned()).collect();
        let assessments = given
            .map_or_else(|| self.assess(&batch, self.concepts.log_probabilities(&batch)?), Ok)?;
        let classified = self.classify(source, requests)?;
        let directions = self.places_of_directions(requests, &classified, &batch)?;
        let hint = |place: usize| {
            let mut hints = requests[place].hints.clone();
            if let Some(classes) = &self.classes {
                let (own, rivals) = classes.own_and_rival_concepts(&classified[place].topic);
                hints.banned.extend(rivals.iter().filter(|rival| !hints.labels.contains(rival)));
                hints.labels.extend(own);
                hints.labels.sort_unstable();
                hints.labels.dedup();
            }
            self.steered(hints, directions[place])
        };
        let hints = Vec::from_iter((0..requests.len()).map(hint));
        let assessments = classified.par_iter().zip(assessments);
        let assessments = assessments.map(|(clip, own)| self.within_topic(clip, own)).collect();
        let clips =
            self.concepts.evidence(&batch, assessments, &hints)?.into_par_iter().zip(requests);
        let analyses = clips.enumerate().map(|(place, (mut evidence, seed))| {
            let Hints { labels, pinned, .. } = &hints[place];
            let Classified { topic, belief, .. } = &classified[place];
            if *topic == Topic::Open {
                self.corpus.favour(&mut evidence.nearest, labels, LABEL_SHARE);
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
            let pool = self.corpus.retrieve(&evidence.lifts, &evidence.nearest);
            let grove =
                grower.grow(&evidence, &pool, &seed.caption_roots, &mut seed.generator.clone());
            let analysis = Analysis {
                lifts: evidence.lifts,
                nearest: evidence.nearest,
                kept: evidence.kept,
                grove,
                directions: directions[place],
                topic: topic.clone(),
                belief: belief.clone(),
            };
            finish(place, analysis, &pool)
        });
        Ok(analyses.collect())
    }

    /// What the MCE reads of clips of which nothing is known. No tree is grown.
    pub(crate) fn top_concepts(
        &self,
        source: ClipSource,
        rows: &[usize],
        settings: &MceSettings,
    ) -> Result<Vec<TopConcepts>> {
        let (batch, requests) =
            (source.batch(rows)?, Vec::from_iter(rows.iter().map(|&row| self.new_clip(row))));
        let assessments = self.assess(&batch, self.concepts.log_probabilities(&batch)?)?;
        let directions =
            self.places_of_directions(&requests, &self.classify(source, &requests)?, &batch)?;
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
        source: ClipSource,
        rows: &[usize],
        batch: &ClipBatch,
        analyses: impl IntoIterator<Item = &'a Analysis>,
    ) -> Result<Inputs> {
        if self.settings.captioner.encoder == EncoderKind::Streams {
            let top = |analysis: &Analysis| {
                TopConcepts::new(&analysis.kept, self.graph.objects(), &self.settings.mce)
            };
            let (top, streams) = (
                Vec::from_iter(analyses.into_iter().map(top)),
                source.streams(rows, batch, &self.metadata.streams)?,
            );
            return StreamInputs::new(&top, &self.concepts, streams, source.device)
                .map(Inputs::Streams);
        }
        let scenes =
            SceneBatch::new(&analyses.into_iter().map(Analysis::scene).collect::<Vec<_>>());
        let nodes = self.concepts.describe(batch, &scenes.concepts)?;
        Ok(Inputs::Scenes { scenes, frames: batch.frames.clone(), nodes })
    }
}
