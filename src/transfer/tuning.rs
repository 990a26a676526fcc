//! Trains the injector through the decoder, on each clip's sentences in the target language.

use base::Result;
use base::random::{self, Generator};
use candle_core::Tensor;
use nn::{Dropout, Optimiser};

use super::pretraining::SHARD;
use super::{InjectionData, Injector, TargetSentences, Translator};
use crate::captioner::StreamInputs;
use crate::job::{Events, Stage, StageId, Validator};

const DROPOUT: f32 = 0.1;

impl Injector {
    /// Each sentence has its clip's index in the batch. Unless it `tunes`, only VIM learns.
    pub(super) fn loss(
        &self,
        translator: &Translator,
        inputs: &StreamInputs,
        sentences: &[(u32, &Vec<u32>)],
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
    data: &InjectionData,
    injector: &Injector,
    translator: &Translator,
    targets: &TargetSentences,
    validate: Validator,
    events: &mut Events,
) -> Result<()> {
    let settings = &data.metadata.settings.injection;
    let models = if settings.tune { injector.parameters() } else { vec![&injector.vim.0] };
    let stage = data.stage(StageId::TargetDecoder, settings.decoder_epochs, &models);
    let stage = Stage { judge: Some(validate), ..stage };
    let plan = |generator: &mut _| random::shuffled(data.clips.iter().zip(&targets.0), generator);
    let optimiser = &mut Optimiser::adam(&models, 1.0)?;
    let rate = data.metadata.settings.translator.recipe().rates[2];
    stage.run([optimiser], events, plan, |batch, step, [optimiser]| {
        let equal = |_: &[_]| 1.0;
        step.descend(optimiser, step.rate(rate), batch, SHARD, equal, |clips, generator| {
            let mut sentences = Vec::new();
            for ((_, own), index) in clips.iter().zip(0..) {
                let drawn = random::draw(own, settings.draws(), generator);
                sentences.extend(drawn.map(|pieces| (index, pieces)));
            }
            let inputs = data.inputs(injector, clips.iter().map(|clip| clip.0))?;
            injector.loss(translator, &inputs, &sentences, settings.tune, generator)
        })
    })?;
    Ok(())
}
