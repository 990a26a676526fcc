//! Rounds of steering. A run keeps every round's rules, and its model obeys the last.

use std::path::{Path, PathBuf};

use base::{Error, Result};
use english::language::Language;

use super::annotations::Annotated;
use super::folder::RunFolder;
use super::history::{Progress, Round};
use super::knowledge::Knowledge;
use crate::concepts::classes::Catalogue;
use crate::encoders::features::{ClipSource, Sketch, id_in_run};
use crate::inputs::{Rule, RuleKind, read_rules};
use crate::job::{BATCH, Events, storage};
use crate::knowledge::{Lexicon, Names};
use crate::model::ModelMetadata;
use crate::refine::{SteeringRound, TrainingData};
use crate::run::config::Settings;
use crate::trees::steering::{Resolved, RuleError, Steering, Target, resolve};

/// A steering file.
pub(super) struct SteeringFile {
    path: PathBuf,
    lines: Vec<usize>,
    rules: Vec<Rule>,
}

impl SteeringFile {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let (lines, rules) = read_rules(path)?.into_iter().unzip();
        Ok(Self { path: path.into(), lines, rules })
    }

    /// Whether it differs from the rules in force by more than their order.
    pub(super) fn is_new_to(&self, progress: &Progress) -> bool {
        let set = |rules| std::collections::BTreeSet::<&Rule>::from_iter(rules);
        set(&self.rules[..]) != set(progress.rules())
    }

    /// Finds what [`steer`] would refuse, before there is a model.
    pub(super) fn check(
        &self,
        sets: &[Annotated],
        knowledge: &Knowledge,
        settings: &Settings,
    ) -> Result<()> {
        let graph = &knowledge.graph;
        let (mut ids, mut labels) = (Vec::new(), Vec::new());
        for (set, concepts) in sets.iter().zip(knowledge.clip_labels(sets)) {
            for (clip, id) in set.training_clips() {
                let concepts = concepts.get(id).into_iter().flatten();
                let names = concepts.map(|&concept| &graph.concept(concept).name);
                ids.push(id_in_run(id, &set.name, sets.len()));
                labels.push(Vec::from_iter(set.label_texts(clip).chain(names).map(String::as_str)));
            }
        }
        let targets =
            Vec::from_iter(ids.iter().zip(labels).map(|(id, labels)| Target { id, labels }));
        let names = Names { graph, lexicon: &Lexicon::new(graph) };
        resolve(
            &self.rules,
            &targets,
            &[],
            names,
            &|_| true,
            (&settings.captioner.language, settings.captioner.max_words),
        )
        .map(drop)
        .map_err(|error| self.error(error))
    }

    fn error(&self, RuleError { rule, problem }: RuleError) -> Error {
        Error::at_line(&self.path, self.lines[rule], problem)
    }
}

/// Begins a round if there is a `request`, and gives the model the rules in force.
pub(super) fn steer(
    folder: &RunFolder,
    request: Option<&SteeringFile>,
    progress: &mut Progress,
    settings: &Settings,
    TrainingData { store, clips, .. }: &TrainingData,
    events: &mut Events,
) -> Result<SteeringRound> {
    if request.is_none() && progress.rounds.is_empty() {
        return Ok(SteeringRound::default());
    }
    let (metadata, graph) = ModelMetadata::load(&folder.model())?;
    let names = Names { graph: &graph, lexicon: &Lexicon::new(&graph) };
    let targets = Vec::from_iter(clips.iter().map(|clip| {
        let concepts = clip.labels.iter().map(|&label| &graph.concept(label).name);
        let labels = clip.written_labels().chain(concepts.map(String::as_str)).collect();
        Target { id: &clip.id, labels }
    }));
    let width = metadata.backbone.frame_width;
    let catalogue = (metadata.has_classes)
        .then(|| Catalogue::load(&folder.model(), graph.concepts.len(), width))
        .transpose()?;
    let classes = Vec::from_iter(catalogue.iter().flat_map(|own| &own.classes).map(|class| {
        let concepts = class.concepts.iter().map(|&concept| &graph.concept(concept).name);
        Vec::from_iter([&class.name.label].into_iter().chain(concepts).map(String::as_str))
    }));
    let sayable = metadata.sayable(&folder.model())?;
    let can_write = |word: &str| sayable.contains(word);
    let rules = request.map_or(progress.rules(), |request| &request.rules);
    let Resolved { rule_sets, of_clips, of_classes, idle } = resolve(
        rules,
        &targets,
        &classes,
        names,
        &can_write,
        (&settings.captioner.language, settings.captioner.max_words),
    )
    .map_err(|error| match request {
        Some(request) => request.error(error),
        None => storage::damaged(&folder.history.progress_file(), error.problem),
    })?;
    if let Some(request) = request {
        for error in idle {
            events.warn(format!("{}, so this ban changes nothing", request.error(error)));
        }
        let first_iteration = progress.iterations.len() + 1;
        progress.rounds.push(Round { first_iteration, rules: request.rules.clone() });
        progress.stopped_because = None;
        folder.save_progress(progress)?;
        let count = request.rules.len();
        events.note(format!("steering by {count} rules from iteration {first_iteration}"));
    }

    let source =
        ClipSource { store, centring: &metadata.centring, device: &candle_core::Device::Cpu };
    // Rule set 0 holds for any clip, so only the clips with other rules need to be recognised.
    let all = clips.iter().map(|clip| clip.row).zip(of_clips.iter().copied());
    let own = Vec::from_iter(all.filter(|&(_, rules)| rules > 0));
    let words = added_words(&progress.rounds, &settings.captioner.language, |word| {
        metadata.vocabulary.number(word).is_some()
    });
    let mut steering = Steering { rule_sets, clips: vec![], classes: of_classes, words };
    for batch in own.chunks(BATCH) {
        let (rows, indices): (Vec<usize>, Vec<usize>) = batch.iter().copied().unzip();
        steering.clips.extend(Sketch::of_batch(&source.batch(&rows)?)?.into_iter().zip(indices));
    }
    steering.save(&folder.model())?;
    let first_iteration = progress.rounds.last().map_or(0, |round| round.first_iteration);
    Ok(SteeringRound { round: progress.rounds.len(), first_iteration, of_clips })
}

/// Later rounds only add to the list, so a word keeps its number and its weights.
fn added_words(
    rounds: &[Round],
    language: &Language,
    is_known: impl Fn(&str) -> bool,
) -> Vec<String> {
    let corrections =
        rounds.iter().flat_map(|round| &round.rules).filter(|rule| rule.rule == RuleKind::Sentence);
    let mut words = Vec::new();
    for word in corrections.flat_map(|rule| metrics::tokenize(&language.segmented(&rule.what))) {
        if !is_known(&word) && !words.contains(&word) {
            words.push(word);
        }
    }
    words
}
