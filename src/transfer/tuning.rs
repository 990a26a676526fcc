//! Trains the injector through the decoder, to write each clip's sentences in the target language.

use candle_core::Tensor;
use rand::seq::SliceRandom;

use super::pretraining::SHARD;
use super::schedule::{Judge, Stage};
use super::{Injector, Lessons, Teacher, Translator};
use crate::Result;
use crate::captioner::StreamInputs;
use crate::events::Events;
use crate::nn::{Dropout, Optimiser, even_batches};
use crate::random::{self, Generator};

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
        judge,
        ..teacher.stage("training through the decoder", settings.decoder_epochs, &models)
    };
    stage.run(
        [Optimiser::adam(&models, 1.0)?],
        teacher.checkpoints,
        events,
        |epoch, [optimiser]| {
            let mut order: Vec<usize> = (0..lessons.len()).collect();
            order.shuffle(&mut epoch.generator);
            for batch in even_batches(&order, settings.batch) {
                let (shards, generators) =
                    (Vec::from_iter(even_batches(batch, SHARD)), epoch.generators());
                let loss = |number, shard: &&[usize]| {
                    let (mut generator, mut sentences) = (generators(number), Vec::new());
                    for (&clip, place) in shard.iter().zip(0..) {
                        sentences.extend(
                            random::draw(&lessons[clip], settings.draws, &mut generator)
                                .map(|pieces| (place, pieces)),
                        );
                    }
                    let inputs = teacher
                        .inputs(injector, shard.iter().map(|&clip| &teacher.pupils[clip]))?;
                    injector.loss(translator, (&inputs, &sentences), settings.tune, &mut generator)
                };
                epoch.stepped(optimiser.step_over(
                    &shards,
                    settings.decoder_rate * epoch.warmth(),
                    loss,
                )?);
            }
            Ok(())
        },
    )
}
