//! Trains the injector through the decoder, to write each clip's sentences in the target language.

use candle_core::Tensor;

use super::pretraining::SHARD;
use super::{Injector, Lessons, Teacher, Translator};
use crate::Result;
use crate::captioner::StreamInputs;
use crate::events::Events;
use crate::nn::{Dropout, Optimiser};
use crate::random::{self, Generator};
use crate::stages::{Judge, Stage};

const DROPOUT: f32 = 0.1;

impl Injector {
    /// Each sentence has its clip's place in the batch. Unless it `tunes`, only VIM learns.
    pub(super) fn loss(
        &self,
        translator: &Translator,
        (inputs, sentences): (&StreamInputs, &[(u32, &Vec<u32>)]),
        tunes: bool,
        generator: &mut Generator,
    ) -> Result<Tensor> {
        let mut encoded = self.encode(inputs, Some(generator))?;
        if !tunes {
            encoded.rows = encoded.rows.detach();
        }
        let (clips, sentences): (Vec<u32>, Vec<&Vec<u32>>) = sentences.iter().copied().unzip();
        let dropout = &mut Dropout::during(self.decoder.is_some().then_some(generator), DROPOUT);
        self.decoder(translator).loss(&self.inject(&encoded)?.select(clips), &sentences, dropout)
    }
}

pub(crate) fn tune(
    teacher: &Teacher,
    (injector, translator): (&Injector, &Translator),
    Lessons(lessons): &Lessons,
    judge: Judge,
    events: &mut Events,
) -> Result<()> {
    let settings = &teacher.description.settings.injection;
    let models = if settings.tune { injector.parameters() } else { vec![&injector.vim.0] };
    let stage = Stage {
        judge: Some(judge),
        rate_setting: "injection.decoder_rate",
        ..teacher.stage("training through the decoder", settings.decoder_epochs, &models)
    };
    let plan = |generator: &mut _| random::shuffled(teacher.pupils.iter().zip(lessons), generator);
    stage.run(
        [&mut Optimiser::adam(&models, 1.0)?],
        events,
        plan,
        |batch, step, [optimiser]| {
            let shards = step.shards(batch, SHARD);
            optimiser.step_over(
                &vec![1.0; shards.len()],
                settings.decoder_rate * step.warmth(),
                |number| {
                    let (mut generator, mut sentences) = (step.generator_of(number), Vec::new());
                    for ((_, lessons), place) in shards[number].iter().zip(0..) {
                        let drawn = random::draw(lessons, settings.draws, &mut generator);
                        sentences.extend(drawn.map(|pieces| (place, pieces)));
                    }
                    let inputs =
                        teacher.inputs(injector, shards[number].iter().map(|clip| clip.0))?;
                    injector.loss(translator, (&inputs, &sentences), settings.tune, &mut generator)
                },
            )
        },
    )?;
    Ok(())
}
