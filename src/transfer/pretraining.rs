//! Gives a run that has no MCE one, by training a captioner with it in the run's own language.

use super::{Injector, Pupil, Teacher};
use crate::captioner::{Captioner, CaptionerSettings, DecoderKind, EncoderKind, Inputs};
use crate::events::Events;
use crate::nn::{Optimiser, Parameters};
use crate::stages::{Stage, enough};
use crate::{Result, random};

const LEARNING_RATE: f32 = 0.002;
/// Clips that one thread takes of a step.
pub(super) const SHARD: usize = 8;

impl Teacher<'_> {
    /// A stage of so many passes over the pupils.
    pub(super) fn stage<'a>(
        &'a self,
        name: &'static str,
        epochs: usize,
        models: &'a [&'a Parameters],
    ) -> Stage<'a> {
        let (settings, seed) =
            (&self.description.settings.injection, self.description.settings.seed);
        let steps_of_epoch = self.pupils.len().div_ceil(settings.batch);
        Stage {
            name,
            seed,
            steps: enough(epochs, steps_of_epoch, settings.min_steps),
            steps_of_epoch,
            models,
            judge: None,
            batch_setting: "injection.batch",
            rate_setting: "injection.learning_rate",
            checkpoints: self.checkpoints,
        }
    }

    pub(super) fn inputs<'a>(
        &self,
        injector: &Injector,
        pupils: impl IntoIterator<Item = &'a Pupil>,
    ) -> Result<crate::captioner::StreamInputs> {
        injector.inputs(
            (self.model, self.source),
            pupils.into_iter().map(|pupil| (pupil.row, &pupil.concepts)),
        )
    }
}

pub(crate) fn train_encoder(
    teacher: &Teacher,
    injector: &Injector,
    events: &mut Events,
) -> Result<()> {
    let (model, settings) = (teacher.model, &teacher.description.settings);
    let kinds = CaptionerSettings {
        encoder: EncoderKind::Streams,
        decoder: DecoderKind::Lstm,
        ..model.settings.captioner.clone()
    };
    let sizes = model.description.input_sizes(&injector.streams, &model.graph, &model.concepts)?;
    let vocabulary = model.captioner.vocabulary.clone();
    let captioner = Captioner::new(
        vocabulary,
        &sizes,
        (&kinds, &settings.mce),
        settings.seed,
        teacher.source.device,
    )?;
    let models = [&captioner.parameters];
    let stage = teacher.stage("training the MCE", settings.injection.encoder_epochs, &models);
    let plan = |generator: &mut _| random::shuffled(teacher.pupils, generator);
    stage.run(
        [&mut Optimiser::adam(&models, 5.0)?],
        events,
        plan,
        |batch, step, [optimiser]| {
            let shards = step.shards(batch, SHARD);
            optimiser.step_over(&vec![1.0; shards.len()], LEARNING_RATE * step.warmth(), |number| {
                let sentences = shards[number].iter().zip(0..).flat_map(|(pupil, place)| {
                    pupil.sentences.iter().map(move |sentence| (place, sentence.as_str()))
                });
                let inputs =
                    Inputs::Streams(teacher.inputs(injector, shards[number].iter().copied())?);
                captioner.loss(&inputs, &Vec::from_iter(sentences), &mut step.generator_of(number))
            })
        },
    )?;
    injector.restore_encoder(&captioner.parameters.snapshot()?)
}
