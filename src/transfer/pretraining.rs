//! Pretrains an MCE for a run that has none, as the encoder of a captioner in the run's language.

use base::Result;
use base::random::{self, Generator};
use nn::{Optimiser, Parameters};

use super::{InjectionClip, InjectionData, Injector};
use crate::captioner::{Captioner, CaptionerSettings, DecoderKind, EncoderKind, Inputs};
use crate::job::{Events, Stage, StageId, enough};

const LEARNING_RATE: f32 = 0.002;
/// Clips that one thread takes of a step.
pub(super) const SHARD: usize = 8;

impl InjectionData<'_> {
    /// A stage of `epochs` epochs over the clips.
    pub(super) fn stage<'a>(
        &'a self,
        id: StageId,
        epochs: usize,
        models: &'a [&'a Parameters],
    ) -> Stage<'a> {
        let (settings, seed) = (&self.metadata.settings.injection, self.metadata.settings.seed);
        let steps_of_epoch = self.clips.len().div_ceil(settings.batch);
        let min_steps = self.metadata.settings.translator.recipe().injection_steps;
        Stage {
            id,
            seed,
            steps: enough(epochs, steps_of_epoch, min_steps),
            steps_of_epoch,
            models,
            judge: None,
            batch_setting: "injection.batch",
            rate_setting: None,
            checkpoints: self.checkpoints,
        }
    }

    pub(super) fn inputs<'a>(
        &self,
        injector: &Injector,
        clips: impl IntoIterator<Item = &'a InjectionClip>,
    ) -> Result<crate::captioner::StreamInputs> {
        let clips = clips.into_iter().map(|clip| (clip.row, &clip.concepts));
        injector.inputs(self.model, self.source, clips)
    }
}

pub(crate) fn train_encoder(
    data: &InjectionData,
    injector: &Injector,
    events: &mut Events,
) -> Result<()> {
    let (model, settings) = (data.model, &data.metadata.settings);
    let kinds = CaptionerSettings {
        encoder: EncoderKind::Streams,
        decoder: DecoderKind::Lstm,
        ..model.settings.captioner.clone()
    };
    let sizes = model.metadata.input_sizes(&injector.streams, &model.graph, &model.concepts)?;
    let vocabulary = model.captioner.vocabulary.clone();
    let (seed, device) = (settings.seed, data.source.device);
    let captioner = Captioner::new(vocabulary, &sizes, &kinds, &settings.mce, seed, device)?;
    let models = [&captioner.parameters];
    let stage = data.stage(StageId::Mce, settings.translator.recipe().encoder_epochs, &models);
    let plan = |generator: &mut _| random::shuffled(data.clips, generator);
    let optimiser = &mut Optimiser::adam(&models, 5.0)?;
    let loss = |clips: &[&InjectionClip], generator: &mut Generator| {
        let sentences = clips.iter().zip(0..).flat_map(|(clip, index)| {
            clip.sentences.iter().map(move |sentence| (index, sentence.as_str()))
        });
        let inputs = Inputs::Streams(data.inputs(injector, clips.iter().copied())?);
        captioner.loss(&inputs, &Vec::from_iter(sentences), generator)
    };
    stage.run([optimiser], events, plan, |batch, step, [optimiser]| {
        step.descend(optimiser, step.rate(LEARNING_RATE), batch, SHARD, |_| 1.0, loss)
    })?;
    injector.restore_encoder(&captioner.parameters.snapshot()?)
}
