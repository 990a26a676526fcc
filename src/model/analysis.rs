//! From a clip's features to its concepts and trees, and on to the encoder's inputs.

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
use crate::concepts::{Assessment, Evidence, Hints, Kept};
use crate::encoders::features::{ClipBatch, ClipSource, Sketch};
use crate::retrieval::{LABEL_SHARE, Nearest, Retrieved};
use crate::trees::steering::ClipRules;
use crate::trees::{Grower, GrownTrees};

/// The share of the nearest sentences' weight that moves to those that name a pinned concept.
const PINNED_SHARE: f32 = 0.8;

/// A clip to grow trees for, with whatever is known of it.
pub(crate) struct ClipRequest<'a> {
    pub(crate) row: usize,
    pub(crate) hints: Hints,
    pub(crate) caption_roots: Vec<(u32, u32)>,
    /// Precomputed concept scores. `None`: run the concept models.
    pub(crate) assessment: Option<&'a Assessment>,
    pub(crate) generator: Generator,
    /// Index into the steering rules. `None`: look the clip up by its features.
    pub(crate) rule_set: Option<usize>,
    /// `None`: the classifier decides.
    pub(crate) topic: Option<Topic>,
}

/// A clip's concepts, nearest sentences, trees and class: all that comes before the captioner.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Analysis {
    pub(crate) lifts: Vec<f32>,
    pub(crate) nearest: Nearest,
    pub(crate) kept: Vec<Kept>,
    #[serde(rename = "grove")]
    pub(crate) grown: GrownTrees,
    /// Index into the steering rules.
    #[serde(rename = "directions")]
    pub(crate) rule_set: usize,
    #[serde(default)]
    pub(crate) topic: Topic,
    /// `None` if the model has no classes.
    #[serde(default)]
    pub(crate) posterior: Option<Posterior>,
}

impl Analysis {
    pub(crate) fn sentences(&self) -> impl Iterator<Item = &String> {
        self.grown.trees.iter().map(|tree| &tree.sentence)
    }

    pub(crate) fn scene(&self) -> Scene {
        Scene::new(&self.grown.trees, &self.kept)
    }
}

impl CaptionModel {
    pub(crate) fn rules(&self, analysis: &Analysis) -> &ClipRules {
        &self.steering.rule_sets[analysis.rule_set]
    }

    /// Adds to `hints` what the steering rules at index `rule_set` pin and ban.
    pub(crate) fn steered(&self, hints: Hints, rule_set: usize) -> Hints {
        let rules = &self.steering.rule_sets[rule_set];
        Hints {
            pinned: rules.pinned_concepts().collect(),
            tails: rules.pinned_links().map(|link| link.tail).collect(),
            banned: rules.banned_concepts().chain(hints.banned.iter().copied()).collect(),
            ..hints
        }
    }

    /// For each clip, the index of its steering rules.
    fn rule_sets(
        &self,
        requests: &[ClipRequest],
        classified: &[Classified],
        batch: &ClipBatch,
    ) -> Result<Vec<usize>> {
        if self.steering.clips.is_empty() {
            return Ok(vec![0; requests.len()]);
        }
        let index = |((request, clip), sketch): ((&ClipRequest, &Classified), Sketch)| {
            let own = request.rule_set.or_else(|| self.steering.recognise(&sketch));
            own.unwrap_or_else(|| self.steering.of_topic(&clip.topic))
        };
        Ok(requests.iter().zip(classified).zip(Sketch::of_batch(batch)?).map(index).collect())
    }

    /// A clip of which nothing is known.
    pub(crate) fn new_clip<'a>(&self, row: usize) -> ClipRequest<'a> {
        ClipRequest {
            row,
            hints: Hints::default(),
            caption_roots: vec![],
            assessment: None,
            generator: random::stream(self.settings.seed, "trees of a new clip", 0),
            rule_set: None,
            topic: None,
        }
    }

    fn assess(&self, batch: &ClipBatch) -> Result<Vec<Assessment>> {
        let scores = self.concepts.log_probabilities(batch)?;
        self.concepts.assess(&batch.frames, scores, self.text.as_ref())
    }

    /// Finds a batch's concepts, and grows its trees.
    pub(crate) fn analyse(
        &self,
        source: ClipSource,
        requests: &[ClipRequest],
    ) -> Result<Vec<Analysis>> {
        self.analyse_with(source, requests, |_, analysis, _| analysis)
    }

    /// Calls `finish` with each clip's index, analysis and retrieved sentences (too large to keep).
    pub(crate) fn analyse_with<T: Send>(
        &self,
        source: ClipSource,
        requests: &[ClipRequest],
        finish: impl Fn(usize, Analysis, &Retrieved) -> T + Sync,
    ) -> Result<Vec<T>> {
        if requests.is_empty() {
            return Ok(vec![]);
        }
        let batch = source.batch(&Vec::from_iter(requests.iter().map(|request| request.row)))?;
        let given: Option<Vec<_>> = requests.iter().map(|own| own.assessment.cloned()).collect();
        let assessments = given.map_or_else(|| self.assess(&batch), Ok)?;
        let classified = self.classify(source, requests)?;
        let rule_sets = self.rule_sets(requests, &classified, &batch)?;
        let hint = |index: usize| {
            let mut hints = requests[index].hints.clone();
            if let Some(classes) = &self.classes {
                let (own, rivals) = classes.own_and_rival_concepts(&classified[index].topic);
                hints.banned.extend(rivals.iter().filter(|rival| !hints.labels.contains(rival)));
                hints.labels.extend(own);
                hints.labels.sort_unstable();
                hints.labels.dedup();
            }
            self.steered(hints, rule_sets[index])
        };
        let hints = Vec::from_iter((0..requests.len()).map(hint));
        let assessments = classified.par_iter().zip(assessments);
        let assessments = assessments.map(|(clip, own)| self.within_topic(clip, own)).collect();
        let clips =
            self.concepts.evidence(&batch, assessments, &hints)?.into_par_iter().zip(requests);
        let analyses = clips.enumerate().map(|(index, (mut evidence, request))| {
            let Hints { labels, pinned, .. } = &hints[index];
            let Classified { topic, posterior, .. } = &classified[index];
            if *topic == Topic::Open {
                self.corpus.favour(&mut evidence.nearest, labels, LABEL_SHARE);
            }
            self.corpus.favour(&mut evidence.nearest, pinned, PINNED_SHARE);
            let grower = Grower {
                graph: &self.graph,
                lexicon: &self.lexicon,
                links: &self.links,
                rules: &self.steering.rule_sets[rule_sets[index]],
                is_on_topic: &|sentence| self.is_on_topic(topic, sentence),
                settings: &self.settings.trees,
            };
            let retrieved = self.corpus.retrieve(&evidence.lifts, &evidence.nearest);
            let generator = &mut request.generator.clone();
            let grown = grower.grow(&evidence, &retrieved, &request.caption_roots, generator);
            let Evidence { lifts, nearest, kept } = evidence;
            let (rule_set, topic, posterior) = (rule_sets[index], topic.clone(), posterior.clone());
            let analysis = Analysis { lifts, nearest, kept, grown, rule_set, topic, posterior };
            finish(index, analysis, &retrieved)
        });
        Ok(analyses.collect())
    }

    /// The concepts that the MCE takes as input, for new clips. No tree is grown.
    pub(crate) fn top_concepts(
        &self,
        source: ClipSource,
        rows: &[usize],
        settings: &MceSettings,
    ) -> Result<Vec<TopConcepts>> {
        let batch = source.batch(rows)?;
        let requests = Vec::from_iter(rows.iter().map(|&row| self.new_clip(row)));
        let assessments = self.assess(&batch)?;
        let rule_sets = self.rule_sets(&requests, &self.classify(source, &requests)?, &batch)?;
        let top = |(assessment, rule_set)| {
            let hints = self.steered(Hints::default(), rule_set);
            let kept = self.concepts.keep(assessment, &hints).kept;
            TopConcepts::new(&kept, self.graph.objects(), settings)
        };
        Ok(assessments.into_iter().zip(rule_sets).map(top).collect())
    }

    /// The encoder's inputs. `batch` must hold the features of `rows`.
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
            let top = Vec::from_iter(analyses.into_iter().map(top));
            let streams = source.streams(rows, batch, &self.metadata.streams)?;
            let inputs = StreamInputs::new(&top, &self.concepts, streams, source.device)?;
            return Ok(Inputs::Streams(inputs));
        }
        let scenes = SceneBatch::new(&Vec::from_iter(analyses.into_iter().map(Analysis::scene)));
        let nodes = self.concepts.describe(batch, &scenes.concepts)?;
        let (frames, dynamics) = (batch.frames.clone(), batch.dynamics.clone());
        Ok(Inputs::Scenes { scenes, frames, dynamics, nodes })
    }
}
