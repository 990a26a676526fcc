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

/// Networks that serve only to train VIM. TIM is its inverse, from text slots to clip encodings.
pub(super) struct Adversaries {
    pub(super) of_tim: Parameters,
    tim: Mlp,
    pub(super) of_discriminators: Parameters,
    /// D tells T₂ from VIM(V), and D′ tells V from TIM(T₂).
    discriminators: [Mlp; 2],
}

fn distance(left: &Tensor, right: &Tensor) -> candle_core::Result<Tensor> {
    (left - right)?.abs()?.mean_all()
}

/// The least-squares loss of a discriminator that should output `target`.
fn squared_error(discriminator: &Mlp, rows: &Tensor, target: f64) -> candle_core::Result<Tensor> {
    (discriminator.forward(rows)? - target)?.sqr()?.mean_all()
}

impl Adversaries {
    pub(super) fn new(visual: usize, textual: usize, seed: u64, device: &Device) -> Result<Self> {
        let [mut of_tim, mut of_discriminators] = [(); 2].map(|()| Parameters::new(seed, device));
        let tim = Mlp::new(&mut of_tim, "tim", textual, visual)?;
        let discriminators = [
            Mlp::new(&mut of_discriminators, "text_judge", textual, 1)?,
            Mlp::new(&mut of_discriminators, "clip_judge", visual, 1)?,
        ];
        Ok(Self { of_tim, tim, of_discriminators, discriminators })
    }

    /// α·(L_adv + L′_adv + β·L_cycle), and the discriminators' own loss.
    pub(super) fn losses(
        &self,
        vim: &Mlp,
        visual: &Tensor,
        injected: &Tensor,
        textual: &Tensor,
        settings: &InjectionSettings,
    ) -> candle_core::Result<[Tensor; 2]> {
        let [of_text, of_clips] = &self.discriminators;
        let mut generator_loss = squared_error(of_text, injected, 1.0)?;
        let real = squared_error(of_text, textual, 1.0)?;
        let mut discriminator_loss = (real + squared_error(of_text, &injected.detach(), 0.0)?)?;
        if settings.cycle > 0.0 {
            let as_visual = self.tim.forward(textual)?;
            let cycle = (distance(&self.tim.forward(injected)?, visual)?
                + distance(&vim.forward(&as_visual)?, textual)?)?;
            generator_loss = ((generator_loss + squared_error(of_clips, &as_visual, 1.0)?)?
                + (cycle * f64::from(settings.cycle))?)?;
            discriminator_loss = ((discriminator_loss + squared_error(of_clips, visual, 1.0)?)?
                + squared_error(of_clips, &as_visual.detach(), 0.0)?)?;
        }
        Ok([(generator_loss * f64::from(ADVERSARIAL_WEIGHT))?, discriminator_loss])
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
    let (seed, device) = (data.metadata.settings.seed, data.source.device);
    let adversaries = Adversaries::new(injector.settings.width, translator.width()?, seed, device)?;
    let models = [of_vim, &adversaries.of_tim, &adversaries.of_discriminators];
    let optimiser =
        |models| Optimiser::adam(models, 0.0).map(|optimiser| optimiser.with_momentum(MOMENTUM));
    for (name, epochs, is_adversarial) in [
        (StageId::PseudoSupervised, settings.pseudo_epochs, false),
        (StageId::Adversarial, settings.adversarial_epochs, true),
    ] {
        let optimisers = [&mut optimiser(&models[..2])?, &mut optimiser(&models[2..])?];
        let plan = |generator: &mut _| random::shuffled(data.clips, generator);
        let stage = data.stage(name, epochs, &models);
        stage.run(optimisers, events, plan, |batch, step, [generators, discriminators]| {
            let own = batch.iter().map(|clip| &*clip.sentences[step.epoch % clip.sentences.len()]);
            let generator = &mut step.generator();
            let draws = if is_adversarial { batch.len() } else { 0 };
            let others = (0..draws).filter_map(|_| unrelated.choose(generator));
            let sentences: Vec<&str> = own.chain(others.copied()).collect();
            let encode = || injector.encode(&data.inputs(injector, batch.iter().copied())?, None);
            let (visual, textual) = rayon::join(encode, || translator.embed(&sentences));
            let visual = visual?.rows.detach();
            let textual = textual?.chunk(sentences.len() / batch.len(), 0)?;
            let injected = vim.forward(&visual)?;
            let loss = distance(&injected, &textual[0])?;
            let Some(unrelated) = textual.get(1) else {
                return generators.step(&loss, rate);
            };
            let [generator_loss, discriminator_loss] =
                adversaries.losses(vim, &visual, &injected, unrelated, settings)?;
            let loss = generators.step(&(loss + generator_loss)?, rate)?;
            discriminators.step(&discriminator_loss, rate).map(|_| loss)
        })?;
    }
    Ok(())
}
