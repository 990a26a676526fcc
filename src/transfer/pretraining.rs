//! Gives a run that has no MCE one, by training a captioner with it in the run's own language.

use rand::seq::SliceRandom;

use super::schedule::{Stage, enough};
use super::{Injector, Pupil, Teacher};
use crate::Result;
use crate::captioner::{Captioner, CaptionerSettings, DecoderKind, EncoderKind, Inputs};
use crate::events::Events;
use crate::nn::{Optimiser, even_batches};

const LEARNING_RATE: f32 = 0.002;
/// Clips that one thread takes of a step.
pub(super) const SHARD: usize = 8;

impl Teacher<'_> {
    /// A stage of so many passes over the pupils.
    pub(super) fn stage<'a>(
        &self,
        name: &'static str,
        epochs: usize,
        models: &'a [&'a crate::nn::Parameters],
    ) -> Stage<'a> {
        let (settings, seed) =
            (&self.description.settings.injection, self.description.settings.seed);
        let steps_of_epoch = self.pupils.len().div_ceil(settings.batch);
        let epochs = enough(epochs, steps_of_epoch, settings.min_steps);
        Stage { name, seed, epochs, steps_of_epoch, models, judge: &|| Ok(None) }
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
    stage.run(
        [Optimiser::adam(&models, 5.0)?],
        teacher.checkpoints,
        events,
        |epoch, [optimiser]| {
            let mut order: Vec<&Pupil> = teacher.pupils.iter().collect();
            order.shuffle(&mut epoch.generator);
            for batch in even_batches(&order, settings.injection.batch) {
                let (shards, generators) =
                    (Vec::from_iter(even_batches(batch, SHARD)), epoch.generators());
                let loss = |number, shard: &&[&Pupil]| {
                    let sentences = shard.iter().zip(0..).flat_map(|(pupil, place)| {
                        pupil.sentences.iter().map(move |sentence| (place, sentence.as_str()))
                    });
                    let inputs = Inputs::Streams(teacher.inputs(injector, shard.iter().copied())?);
                    captioner.loss(&inputs, &Vec::from_iter(sentences), &mut generators(number))
                };
                epoch.stepped(optimiser.step_over(
                    &shards,
                    LEARNING_RATE * epoch.warmth(),
                    loss,
                )?);
            }
            Ok(())
        },
    )?;
    injector.restore_encoder(&captioner.parameters.snapshot()?)
}
