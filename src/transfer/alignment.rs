//! The paper's training of VIM, with the MCE and the translator frozen. V is a clip's encoding, T₁
//! that of one of its sentences, and T₂ that of an unrelated sentence.
//!
//! L = ‖VIM(V) − T₁‖₁ + α·(L_adv + L′_adv + β·L_cycle), where α is 0 in the first stage.

use base::{Result, random};
use candle_core::{Device, Tensor};
use nn::{Optimiser, Parameters};
use rand::seq::IndexedRandom;

use super::injector::Mlp;
use super::{ADVERSARIAL_WEIGHT, InjectionData, InjectionSettings, Injector, Translator};
use crate::job::{Events, StageId};

const MOMENTUM: f32 = 0.8;

/// What serves only to train VIM.
pub(super) struct Adversaries {
    pub(super) of_tim: Parameters,
    tim: Mlp,
    pub(super) of_judges: Parameters,
    /// D tells T₂ from VIM(V), and D′ tells V from TIM(T₂).
    judges: [Mlp; 2],
}

fn distance(left: &Tensor, right: &Tensor) -> candle_core::Result<Tensor> {
    (left - right)?.abs()?.mean_all()
}

/// The least-squares loss of a discriminator that should say `verdict`.
fn miss(judge: &Mlp, rows: &Tensor, verdict: f64) -> candle_core::Result<Tensor> {
    (judge.forward(rows)? - verdict)?.sqr()?.mean_all()
}

impl Adversaries {
    pub(super) fn new([visual, textual]: [usize; 2], seed: u64, device: &Device) -> Result<Self> {
        let [mut of_tim, mut of_judges] = [(); 2].map(|()| Parameters::new(seed, device));
        let tim = Mlp::new(&mut of_tim, "tim", textual, visual)?;
        let judges = [
            Mlp::new(&mut of_judges, "text_judge", textual, 1)?,
            Mlp::new(&mut of_judges, "clip_judge", visual, 1)?,
        ];
        Ok(Self { of_tim, tim, of_judges, judges })
    }

    /// α·(L_adv + L′_adv + β·L_cycle), and the discriminators' own loss.
    pub(super) fn losses(
        &self,
        vim: &Mlp,
        [visual, injected, textual]: [&Tensor; 3],
        settings: &InjectionSettings,
    ) -> candle_core::Result<[Tensor; 2]> {
        let [of_text, of_clips] = &self.judges;
        let mut fooling = miss(of_text, injected, 1.0)?;
        let mut judging = (miss(of_text, textual, 1.0)? + miss(of_text, &injected.detach(), 0.0)?)?;
        if settings.cycle > 0.0 {
            let pictured = self.tim.forward(textual)?;
            let cycle = (distance(&self.tim.forward(injected)?, visual)?
                + distance(&vim.forward(&pictured)?, textual)?)?;
            fooling = ((fooling + miss(of_clips, &pictured, 1.0)?)?
                + (cycle * f64::from(settings.cycle))?)?;
            judging = ((judging + miss(of_clips, visual, 1.0)?)?
                + miss(of_clips, &pictured.detach(), 0.0)?)?;
        }
        Ok([(fooling * f64::from(ADVERSARIAL_WEIGHT))?, judging])
    }
}

/// `unrelated` are sentences of the pivot language.
pub(crate) fn align(
    data: &InjectionData,
    injector: &Injector,
    translator: &Translator,
    unrelated: &[&str],
    events: &mut Events,
) -> Result<()> {
    let (settings, (of_vim, vim)) = (&data.metadata.settings.injection, &injector.vim);
    let rate = data.metadata.settings.translator.recipe().rates[1];
    let widths = [injector.settings.width, translator.width()?];
    let adversaries = Adversaries::new(widths, data.metadata.settings.seed, data.source.device)?;
    let models = [of_vim, &adversaries.of_tim, &adversaries.of_judges];
    let optimiser =
        |models| Optimiser::adam(models, 0.0).map(|optimiser| optimiser.with_momentum(MOMENTUM));
    for (name, epochs, is_adversarial) in [
        (StageId::PseudoSupervised, settings.pseudo_epochs, false),
        (StageId::Adversarial, settings.adversarial_epochs, true),
    ] {
        let optimisers = [&mut optimiser(&models[..2])?, &mut optimiser(&models[2..])?];
        let plan = |generator: &mut _| random::shuffled(data.clips, generator);
        data.stage(name, epochs, &models).run(
            optimisers,
            events,
            plan,
            |batch, step, [makers, judges]| {
                let own = batch
                    .iter()
                    .map(|clip| clip.sentences[step.epoch % clip.sentences.len()].as_str());
                let generator = &mut step.generator();
                let others = batch
                    .iter()
                    .filter(|_| is_adversarial)
                    .filter_map(|_| unrelated.choose(generator));
                let sentences: Vec<&str> = own.chain(others.copied()).collect();
                let encode =
                    || injector.encode(&data.inputs(injector, batch.iter().copied())?, None);
                let (visual, textual) = rayon::join(encode, || translator.embed(&sentences));
                let (visual, textual) =
                    (visual?.rows.detach(), textual?.chunk(sentences.len() / batch.len(), 0)?);
                let injected = vim.forward(&visual)?;
                let loss = distance(&injected, &textual[0])?;
                let Some(unrelated) = textual.get(1) else {
                    return makers.step(&loss, rate);
                };
                let [fooling, judging] =
                    adversaries.losses(vim, [&visual, &injected, unrelated], settings)?;
                let loss = makers.step(&(loss + fooling)?, rate)?;
                judges.step(&judging, rate).map(|_| loss)
            },
        )?;
    }
    Ok(())
}
