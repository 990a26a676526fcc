//! Trains into a run folder, or goes on with the run that it holds.

use std::collections::BTreeMap;

use base::{Error, Result};

use super::data_sets::DataSets;
use super::folder::{ClipManifest, Skipped};
use super::knowledge::Knowledge;
use super::preparation::{self, Preparation};
use super::rounds::{self, SteeringFile};
use super::transferring::TrainingSources;
use super::used_clips::UsedClips;
use super::writing::Assignment;
use super::{Config, FinalCaptions, Inputs, Progress, RunFolder, inputs, log, resuming};
use crate::inputs::media::Footage;
use crate::job::{Device, Events, ranks, storage};
use crate::knowledge::Graph;
use crate::model::CaptionModel;
use crate::refine::{FinishedIteration, Refinement, SteeringRound, TrainingData, best_iteration};

/// A finished run, whose folder is still locked.
pub(crate) struct TrainedRun {
    pub(crate) folder: RunFolder,
    pub(crate) config: Config,
    sets: DataSets,
    pub(crate) progress: Progress,
    /// A message for each clip that could not be read.
    pub(crate) skipped: Vec<String>,
    /// False if it was finished before.
    pub(crate) has_changed: bool,
}

/// The folder is opened only once the inputs are found, so that a mistyped name leaves nothing behind.
pub(crate) fn train(
    config: &Config,
    inputs: &Inputs,
    open: impl FnOnce() -> Result<RunFolder>,
    device: Device,
    events: &mut Events,
) -> Result<TrainedRun> {
    let request = inputs.steering.as_deref().map(SteeringFile::read).transpose()?;
    let sets = DataSets::gather(&config.0, inputs)?;
    let (digests, device) = (sets.digests(&config.0)?, &device.open()?);
    let folder = open()?;
    let (config, progress) = (folder.adopt(config, &sets, digests)?, folder.history.progress()?);
    let request = request.filter(|request| request.is_new_to(&progress));
    if best_iteration(&progress.iterations).is_some() && !CaptionModel::is_trained(&folder.model())
    {
        let problem =
            "this run's weights are missing; restore them from a copy, or train into a new folder";
        return Err(Error::in_file(&folder.model(), problem));
    }
    let has_changed = progress.stopped_because.is_none() || request.is_some();
    let mut run = TrainedRun { folder, config, sets, progress, skipped: vec![], has_changed };
    if !has_changed {
        resuming::leave_finished(&run.folder.path, &run.config, &run.sets, events)?;
        return run.folder.tidy(&run.progress).map(|()| run);
    }
    log::logging(&run.folder.path.clone(), events.0, |events| {
        if CaptionModel::is_prepared(&run.folder.model()) {
            resuming::go_on(&run.folder, &run.config, run.progress.iterations.len() + 1, events)?;
        }
        let data = run.prepare(device, events)?;
        let (folder, settings) = (&run.folder, &run.config.0);
        let round =
            rounds::steer(folder, request.as_ref(), &mut run.progress, settings, &data, events)?;
        run.refine(&data, round, device, events)
    })?;
    Ok(run)
}

impl TrainedRun {
    /// The clips' files, by their ids in the run.
    pub(crate) fn footage(&self) -> Result<BTreeMap<String, Footage>> {
        self.sets.footage(&self.config.0)
    }

    /// Reads the inputs, and makes what the folder still lacks before training: the features, and the
    /// model without its weights. Extraction is slow, so it waits until all text has been read.
    fn prepare(
        &mut self,
        device: &candle_core::Device,
        events: &mut Events,
    ) -> Result<TrainingData> {
        let (folder, settings, given) = (&self.folder, &self.config.0, &self.sets);
        let mut sets = given.read(settings, events)?;
        let prepared = CaptionModel::is_prepared(&folder.model());
        let (mut manifest, knowledge) = if prepared {
            let mut manifest =
                folder.manifest(sets.len(), Graph::load(&folder.model())?.concepts.len())?;
            manifest.used.restore_ids(&mut sets);
            manifest.skipped.reasons =
                manifest.used.remaining_errors(&sets, &manifest.skipped, events);
            (manifest, None)
        } else {
            let mut knowledge = Knowledge::new(&sets, &given.corpus, settings, events)?;
            if given.writes {
                let assignment = Assignment::new(given, &sets, &knowledge, settings)?;
                if let Some(written) = assignment.corpus(&sets, folder, device, events)? {
                    let corpus = [&given.corpus[..], &[written]].concat();
                    knowledge = Knowledge::new(&sets, &corpus, settings, &mut Events(&mut |_| {}))?;
                }
            }
            let (labels, used) = (knowledge.clip_labels(&sets), UsedClips::of(&sets));
            (ClipManifest { labels, used, skipped: Skipped::default() }, Some(knowledge))
        };
        let priors = knowledge.as_ref().map(|own| preparation::priors(own, settings, events));
        let priors = priors.transpose()?;
        let skipped = inputs::extract(&mut sets, &folder.path, prepared, settings, device, events)?;
        if !prepared {
            manifest.skipped = skipped;
        }
        let data = TrainingData::of_sets(sets, &manifest, &settings.captioner.language)?;
        TrainingSources::record(&folder.path, &data)?;
        if let Some((knowledge, priors)) = knowledge.zip(priors) {
            folder.save_manifest(&manifest)?;
            let preparation = Preparation { settings, knowledge: &knowledge, data: &data };
            ranks::lead(|| preparation.write(priors, folder, device, events))?;
        }
        self.skipped = manifest.skipped.reasons;
        Ok(data)
    }

    fn refine(
        &mut self,
        data: &TrainingData,
        round: SteeringRound,
        device: &candle_core::Device,
        events: &mut Events,
    ) -> Result<()> {
        let (folder, settings, progress) = (&self.folder, &self.config.0, &mut self.progress);
        events.stage("indexing the corpus", 0);
        let model = CaptionModel::untrained(&folder.model(), settings.of_model(), device)?;
        let checkpoint = folder.last_good_checkpoint(progress, events)?;
        let stages = [folder.stages(round.round), folder.lasting_stages(round.round)];
        let last_stages = folder.stages(round.round);
        let posteriors = match &model.classes {
            Some(classes) => folder.posteriors(data.clips.len(), classes)?,
            None => vec![],
        };
        let mut refinement =
            Refinement::new(&model, &settings.refine, data, posteriors, round, stages)?;
        let optimiser = &mut refinement.new_optimiser()?;
        if let Some(checkpoint) = checkpoint {
            let done = progress.iterations.len();
            refinement
                .restore(optimiser, &checkpoint, done)
                .map_err(|cause| storage::damaged(&folder.checkpoint(done), cause))?;
            for iteration in 1..=done {
                refinement.replay(folder.history.learnt(iteration)?).map_err(|cause| {
                    storage::damaged(&folder.history.iteration(iteration), cause)
                })?;
            }
        }
        refinement.run(progress.iterations.clone(), optimiser, events, |finished, events| {
            let FinishedIteration { summary, stopped_because, records, checkpoint } = finished;
            progress.iterations.push(summary);
            progress.stopped_because = stopped_because;
            let best = best_iteration(&progress.iterations);
            if best == Some(progress.iterations.len()) {
                model.save_weights(&folder.model())?;
            }
            // Before the commit, so that a finished run always has them.
            if let Some(best) = best.filter(|_| progress.stopped_because.is_some()) {
                model.load_weights(&folder.model())?;
                FinalCaptions::make(&model, best, data, &last_stages, events)?
                    .save(&folder.history)?;
            }
            folder.commit(progress, records, checkpoint)
        })
    }
}
