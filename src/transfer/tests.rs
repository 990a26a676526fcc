use base::random;
use candle_core::Device;
use english::language::Language;
use nn::fused::values;
use nn::testing::*;

use super::alignment::Adversaries;
use super::injector::Mlp;
use super::subwords::Subwords;
use super::translating::Example;
use super::*;
use crate::captioner::{Guide, Search};
use crate::job::{Checkpoints, Events};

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
    let defaults = TranslatorSettings::default();
    TranslatorSettings { width: 32, slots: 2, epochs: 1, batch: 8, min_steps: 300, ..defaults }
}

fn pretrained(model: &str, languages: [Language; 2], slots: usize) -> base::Result<Translator> {
    Translator::pretrained(model, languages, slots, &device(), &mut Events(&mut |_| {}))
}

fn search() -> Search {
    Search { beam: 2, ..Default::default() }
}

#[test]
fn every_parameter_of_the_translator_learns_and_a_gpu_agrees() {
    assert_same_on_a_gpu(|| {
        let subwords = [0, 1]
            .map(|side| Subwords::train(PAIRS.map(|pair| pair[side].into()).iter(), 40).unwrap());
        let translator =
            Translator::untrained(languages(), subwords, &settings(), 1, &device()).unwrap();
        let examples = [Some(vec![3, 4, 0]), Some(vec![5, 0]), None]
            .map(|source| Example { source, target: vec![2, 6, 7] });
        let generator = &mut random::stream(1, "", 0);
        let loss = translator.loss(&examples.each_ref(), &settings(), generator).unwrap();
        let found = translator.translate(&[PAIRS[0][0]], &Search { max_words: 3, ..search() });
        assert_every_parameter_learns(&translator.parameters, &loss);
        let score = vec![found.unwrap()[0][0].score];
        [loss_and_gradients(&translator.parameters, &loss), vec![score]].concat()
    });
}

#[test]
fn a_few_pairs_are_learnt_also_through_the_slots_and_survive_save_and_load() {
    let (folder, events) = (tempfile::tempdir().unwrap(), &mut Events(&mut |_| {}));
    let texts = Texts {
        pairs: PAIRS.map(|pair| pair.map(String::from)).iter().cycle().take(80).cloned().collect(),
        are_mined: false,
        unpaired: vec!["Eine Katze läuft".into()],
    };
    let checkpoints = &Checkpoints(folder.path().join("checkpoints"));
    let settings = TransferSettings { seed: 1, translator: settings(), ..Default::default() };
    let trained =
        Translator::train(languages(), &texts, &settings, checkpoints, &Device::Cpu, events);
    trained.unwrap().save(folder.path()).unwrap();
    let translator = Translator::load(folder.path(), "", &Device::Cpu, events).unwrap();
    let sources = PAIRS.map(|pair| pair[0]);
    let slots = nn::Sequences::of_length(translator.embed(&sources).unwrap(), 2).unwrap();
    for found in [
        translator.translate(&sources, &search()),
        translator.decode(&translator.decoder, &slots, &search(), Guide::NONE),
    ] {
        let best: Vec<String> =
            found.unwrap().into_iter().map(|mut beam| beam.remove(0).words).collect();
        assert_eq!(best, PAIRS.map(|pair| format!("{}.", pair[1])));
    }
    for (min_words, max_words) in [(1, 2), (7, 9)] {
        let found =
            translator.translate(&sources, &Search { min_words, max_words, ..search() }).unwrap();
        let mut lengths = found.iter().flatten().map(|found| found.words.split(' ').count());
        assert!(lengths.all(|length| (min_words..=max_words).contains(&length)));
    }
}

/// `scripts/language_fixtures.py` gave transformers the same sentence.
#[test]
fn t5_encodes_and_decodes_as_transformers_does_also_on_a_gpu() {
    let model = "tests/fixtures/backbones/t5";
    let expected: serde_json::Value =
        serde_json::from_str(include_str!("../../tests/fixtures/backbones/languages.json"))
            .unwrap();
    let numbers = |name: &str| serde_json::from_value::<Vec<f32>>(expected[name].clone()).unwrap();
    assert_same_on_a_gpu(|| {
        let translator = pretrained(model, languages(), 1).unwrap();
        let sentence = "a man is playing a guitar on a stage";
        let mean_state = values(&translator.embed(&[sentence]).unwrap()).unwrap();
        assert_close(&mean_state, &numbers("t5_mean_state"), "the mean state");
        let (memory, off) = (translator.encode(&[sentence]).unwrap(), &mut nn::Dropout::off());
        let target = translator.target.encode("ein mann spielt gitarre").unwrap();
        let loss = values(&translator.decoder.loss(&memory, &[target], off).unwrap()).unwrap();
        assert_close(&loss, &numbers("t5_loss"), "the loss");
        vec![loss]
    });

    let refusal = pretrained(model, ["en", "zh"].map(|tag| tag.parse().unwrap()), 1).err().unwrap();
    assert!(refusal.to_string().contains("does not translate en to zh (only en to de)"));
}

#[test]
#[ignore = "needs the model hub"]
fn the_real_t5_translates() {
    let translator = pretrained("google-t5/t5-small", languages(), 8);
    let found = translator.unwrap().translate(&["the house is wonderful"], &search()).unwrap();
    assert_eq!(found[0][0].words, "Das Haus ist wunderbar.");
}

#[test]
fn vim_tim_and_both_discriminators_learn_each_from_its_own_loss_and_a_gpu_agrees() {
    assert_same_on_a_gpu(|| {
        let mut of_vim = new_parameters();
        let adversaries = Adversaries::new(6, 4, 1, &device()).unwrap();
        let vim = Mlp::new(&mut of_vim, "vim", 6, 4).unwrap();
        let (visual, textual) =
            (reference_tensor("visual", &[9, 6]), reference_tensor("textual", &[9, 4]));
        let injected = vim.forward(&visual).unwrap();
        let losses = adversaries.losses(&vim, &visual, &injected, &textual, &Default::default());
        let [generator_loss, discriminator_loss] = losses.unwrap();
        assert_every_parameter_learns(&of_vim, &generator_loss);
        assert_every_parameter_learns(&adversaries.of_tim, &generator_loss);
        assert_every_parameter_learns(&adversaries.of_discriminators, &discriminator_loss);
        let gradients = discriminator_loss.backward().unwrap();
        assert!(of_vim.variables().all(|(_, variable)| gradients.get(variable).is_none()));
        let mut numbers = loss_and_gradients(&of_vim, &generator_loss);
        numbers.extend(loss_and_gradients(&adversaries.of_discriminators, &discriminator_loss));
        numbers
    });
}
