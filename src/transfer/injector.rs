//! From a clip's streams to the translator's slots: the MCE, and then VIM.

use base::Result;
use base::random::Generator;
use candle_core::Tensor;
use nn::{Linear, NamedTensors, Parameters, Sequences};

use super::{LanguageMetadata, Translator};
use crate::captioner::{Mce, MceSettings, StreamInputs, TopConcepts, TransformerDecoder};
use crate::encoders::features::{ClipSource, StreamKind, StreamWidths};
use crate::model::CaptionModel;

/// max(0, x·W + b)·W′ + b′, twice as wide inside. The form of VIM, TIM and the discriminators.
pub(super) struct Mlp(Linear, Linear);

pub(crate) struct Injector {
    pub(super) settings: MceSettings,
    pub(super) streams: Vec<StreamKind>,
    slots: usize,
    pub(super) mce: (Parameters, Mce),
    pub(super) vim: (Parameters, Mlp),
    /// A copy of the translator's decoder, if that is fine-tuned.
    pub(super) decoder: Option<(Parameters, TransformerDecoder)>,
}

impl Mlp {
    pub(super) fn new(
        parameters: &mut Parameters,
        name: &str,
        inputs: usize,
        outputs: usize,
    ) -> Result<Self> {
        Ok(Self(
            Linear::with_relu(parameters, &format!("{name}.widen"), inputs, 2 * inputs)?,
            Linear::new(parameters, &format!("{name}.narrow"), 2 * inputs, outputs)?,
        ))
    }

    pub(super) fn forward(&self, rows: &Tensor) -> candle_core::Result<Tensor> {
        self.1.forward(&self.0.forward(rows)?)
    }
}

impl Injector {
    /// The MCE and VIM start untrained. The decoder starts from the translator's weights.
    pub(crate) fn new(
        model: &CaptionModel,
        translator: &Translator,
        metadata: &LanguageMetadata,
    ) -> Result<Self> {
        let (settings, device) = (&metadata.settings, model.device());
        let [mut of_mce, mut of_vim, mut of_decoder] =
            [(); 3].map(|()| Parameters::new(settings.seed, device));
        let widths = StreamWidths::new(&model.metadata.backbone, &metadata.streams);
        let mce = Mce::new(&mut of_mce, model.metadata.priors.words.width, &widths, &settings.mce)?;
        let vim = Mlp::new(&mut of_vim, "vim", settings.mce.width, translator.width()?)?;
        let mut decoder = None;
        if let Some(sizes) = translator.sizes().filter(|_| settings.injection.tune) {
            let own = TransformerDecoder::new(&mut of_decoder, translator.target.len(), sizes)?;
            of_decoder.restore(&translator.parameters.snapshot()?)?;
            decoder = Some((of_decoder, own));
        }
        Ok(Self {
            settings: settings.mce.clone(),
            streams: metadata.streams.clone(),
            slots: translator.slots(),
            mce: (of_mce, mce),
            vim: (of_vim, vim),
            decoder,
        })
    }

    pub(super) fn parameters(&self) -> Vec<&Parameters> {
        let decoder = self.decoder.as_ref().map(|(parameters, _)| parameters);
        [&self.mce.0, &self.vim.0].into_iter().chain(decoder).collect()
    }

    pub(crate) fn weights(&self) -> Result<NamedTensors> {
        let parts =
            self.parameters().into_iter().map(Parameters::snapshot).collect::<Result<Vec<_>>>()?;
        Ok(parts.into_iter().flatten().collect())
    }

    pub(crate) fn restore(&self, weights: &NamedTensors) -> Result<()> {
        self.parameters().into_iter().try_for_each(|part| part.restore(weights))
    }

    pub(crate) fn restore_encoder(&self, weights: &NamedTensors) -> Result<()> {
        self.mce.0.restore(weights)
    }

    pub(super) fn decoder<'a>(&'a self, translator: &'a Translator) -> &'a TransformerDecoder {
        self.decoder.as_ref().map_or(&translator.decoder, |own| &own.1)
    }

    pub(super) fn inputs<'a>(
        &self,
        model: &CaptionModel,
        source: ClipSource,
        clips: impl IntoIterator<Item = (usize, &'a TopConcepts)>,
    ) -> Result<StreamInputs> {
        let (rows, concepts): (Vec<usize>, Vec<&TopConcepts>) = clips.into_iter().unzip();
        let streams = source.streams(&rows, &source.batch(&rows)?, &self.streams)?;
        StreamInputs::new(concepts, &model.concepts, streams, source.device)
    }

    /// The MCE's output V′, with a row for each slot.
    pub(super) fn encode(
        &self,
        inputs: &StreamInputs,
        training: Option<&mut Generator>,
    ) -> Result<Sequences> {
        let encoded = self.mce.1.forward(inputs, training)?;
        let fits = encoded.spans.iter().all(|span| span.len() == self.slots);
        Ok(if fits { encoded } else { encoded.resampled(self.slots)? })
    }

    pub(super) fn inject(&self, encoded: &Sequences) -> Result<Sequences> {
        Ok(encoded.with(self.vim.1.forward(&encoded.rows)?))
    }
}
