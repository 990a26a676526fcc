use candle_core::Device;

use super::alignment::Adversaries;
use super::injector::Mlp;
use super::schedule::Stage;
use super::subwords::Subwords;
use super::translating::Example;
use super::*;
use crate::captioner::CaptionerSettings;
use crate::events::Events;
use crate::nn::fused::values;
use crate::nn::testing::*;
use crate::nn::{Optimiser, Parameters};
use crate::text::language::Language;
use crate::{Error, random};

const PAIRS: [[&str; 2]; 4] = [
    ["a dog runs", "Ein Hund läuft"],
    ["a cat sees a dog", "Eine Katze sieht einen Hund"],
    ["a dog sees a cat", "Ein Hund sieht eine Katze"],
    ["birds sing and a dog runs", "Vögel singen, und ein Hund läuft"],
];

fn languages() -> [Language; 2] {
    ["en", "de"].map(|tag| tag.parse().unwrap())
}

fn settings() -> TranslatorSettings {
    let sizes = TranslatorSettings {
        width: 32,
        hidden: 32,
        heads: 2,
        layers: 1,
        slots: 2,
        ..Default::default()
    };
    TranslatorSettings {
        dropout: 0.0,
        epochs: 1,
        batch: 8,
        min_steps: 300,
        learning_rate: 0.01,
        ..sizes
    }
}

fn search() -> CaptionerSettings {
    CaptionerSettings { beam: 2, ..Default::default() }
}

#[test]
fn every_parameter_of_the_translator_learns() {
    let subwords =
        [0, 1].map(|side| Subwords::train(PAIRS.map(|pair| pair[side].into()).iter(), 40).unwrap());
    let translator =
        Translator::untrained(languages(), subwords, &settings(), 1, &Device::Cpu).unwrap();
    let examples = [Some(vec![3, 4, 0]), Some(vec![5, 0]), None]
        .map(|source| Example { source, target: vec![2, 6, 7] });
    let loss = translator.loss(&examples.each_ref(), &settings(), &mut random::stream(1, "", 0));
    assert_every_parameter_learns(&translator.parameters, &loss.unwrap());
}

#[test]
fn a_few_pairs_are_learnt_also_through_the_slots_and_survive_save_and_load() {
    let (folder, events) = (tempfile::tempdir().unwrap(), &mut Events(&mut |_| {}));
    let texts = Texts {
        pairs: PAIRS.map(|pair| pair.map(String::from)).iter().cycle().take(80).cloned().collect(),
        unpaired: vec!["Eine Katze läuft".into()],
    };
    let place = (&Checkpoints(folder.path().join("checkpoints")), &Device::Cpu);
    Translator::train(languages(), &texts, (&settings(), 1), place, events)
        .unwrap()
        .save(folder.path())
        .unwrap();
    let translator = Translator::load(folder.path(), "", &Device::Cpu, events).unwrap();
    let sources = PAIRS.map(|pair| pair[0]);
    let slots = crate::nn::Sequences::of_length(translator.embed(&sources).unwrap(), 2).unwrap();
    for found in [
        translator.translate(&sources, &search()),
        translator.write(&translator.decoder, &slots, &search()),
    ] {
        let best: Vec<String> =
            found.unwrap().into_iter().map(|mut beam| beam.remove(0).words).collect();
        assert_eq!(best, PAIRS.map(|pair| format!("{}.", pair[1])));
    }
    for (min_words, max_words) in [(1, 2), (7, 9)] {
        let found = translator
            .translate(&sources, &CaptionerSettings { min_words, max_words, ..search() })
            .unwrap();
        assert!(
            found
                .iter()
                .flatten()
                .all(|found| (min_words..=max_words).contains(&found.words.split(' ').count()))
        );
    }
}

/// `scripts/language_fixtures.py` gave transformers the same sentence.
#[test]
fn t5_encodes_and_decodes_as_transformers_does() {
    let model = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/backbones/t5");
    let expected: serde_json::Value =
        serde_json::from_str(include_str!("../../tests/fixtures/backbones/languages.json"))
            .unwrap();
    let numbers = |name: &str| serde_json::from_value::<Vec<f32>>(expected[name].clone()).unwrap();
    let events = &mut Events(&mut |_| {});
    let translator = Translator::pretrained(model, languages(), 1, &Device::Cpu, events).unwrap();
    let sentence = "a man is playing a guitar on a stage";
    assert_close(
        &values(&translator.embed(&[sentence]).unwrap()).unwrap(),
        &numbers("t5_mean_state"),
        "the mean state",
    );
    let embedded = translator
        .encoder
        .embed(&translator.table, &[translator.read(sentence).unwrap()], 0)
        .unwrap();
    let off = &mut crate::nn::Dropout::off();
    let (memory, target) = (
        translator.encoder.forward(&embedded, None, off).unwrap(),
        translator.target.encode("ein mann spielt gitarre").unwrap(),
    );
    assert_close(
        &values(&translator.decoder.loss(&memory, &[target], off).unwrap()).unwrap(),
        &numbers("t5_loss"),
        "the loss",
    );

    let refusal = Translator::pretrained(
        model,
        ["en", "zh"].map(|tag| tag.parse().unwrap()),
        1,
        &Device::Cpu,
        events,
    );
    assert!(
        refusal.err().unwrap().to_string().contains("does not translate en to zh (only en to de)")
    );
}

#[test]
fn the_real_t5_translates() {
    if !crate::backbone::tests::may_download() {
        return;
    }
    let translator = Translator::pretrained(
        "google-t5/t5-small",
        languages(),
        8,
        &Device::Cpu,
        &mut Events(&mut |_| {}),
    );
    let found = translator.unwrap().translate(&["the house is wonderful"], &search()).unwrap();
    assert_eq!(found[0][0].words, "Das Haus ist wunderbar.");
}

#[test]
fn vim_tim_and_both_discriminators_learn_each_from_its_own_loss() {
    let (mut of_vim, adversaries) =
        (cpu_parameters(), Adversaries::new([6, 4], 1, &Device::Cpu).unwrap());
    let vim = Mlp::new(&mut of_vim, "vim", 6, 4).unwrap();
    let (visual, textual) =
        (reference_tensor("visual", &[9, 6]), reference_tensor("textual", &[9, 4]));
    let injected = vim.forward(&visual).unwrap();
    let [fooling, judging] = adversaries
        .losses(&vim, [&visual, &injected, &textual], &InjectionSettings::default())
        .unwrap();
    assert_every_parameter_learns(&of_vim, &fooling);
    assert_every_parameter_learns(&adversaries.of_tim, &fooling);
    assert_every_parameter_learns(&adversaries.of_judges, &judging);
    let of_judging = judging.backward().unwrap();
    assert!(of_vim.variables().all(|(_, variable)| of_judging.get(variable).is_none()));
}

#[test]
fn a_stage_that_is_stopped_ends_as_if_it_was_not_and_keeps_its_best_epoch() {
    let train = |folder: &std::path::Path, stop: usize, judged: bool| {
        let mut parameters = Parameters::new(1, &Device::Cpu);
        let weight = parameters.uniform("weight", 3, 1.0).unwrap();
        let judge = || Ok(judged.then(|| -f64::from(values(&weight).unwrap()[0])));
        let stage = Stage {
            name: "a stage",
            seed: 0,
            epochs: 4,
            steps_of_epoch: 1,
            models: &[&parameters],
            judge: &judge,
        };
        let optimisers = [Optimiser::adam(stage.models, 0.0).unwrap()];
        let ended = stage.run(
            optimisers,
            &Checkpoints(folder.into()),
            &mut Events(&mut |_| {}),
            |epoch, [optimiser]| {
                if epoch.number == stop {
                    return Err(Error::Invalid("stopped".into()));
                }
                let aim = 5.0 + rand::Rng::random::<f64>(&mut epoch.generator);
                epoch.stepped(
                    optimiser.step(&(&weight - aim)?.sqr()?.sum_all()?, 0.1 * epoch.warmth())?,
                );
                Ok(())
            },
        );
        (ended.is_ok(), values(&weight).unwrap())
    };
    let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let [whole, stopped, judged] = folders.each_ref().map(tempfile::TempDir::path);
    let after_one = train(stopped, 1, false);
    assert_eq!(train(stopped, 9, false), train(whole, 9, false));
    assert!(!after_one.0 && !train(judged, 2, true).0);
    assert_eq!(train(judged, 9, true), (true, after_one.1));
}
