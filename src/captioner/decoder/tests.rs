use base::random;
use nn::fused::values;
use nn::testing::*;

use super::*;
use crate::captioner::beam::{Guide, Rules, Search, search, with_logits};

const SIZES: Sizes =
    Sizes { vocabulary: 7, embedding: 3, global: 4, feature: 6, hidden: 5, attention: 2 };

fn sentences() -> Layout {
    Layout::new(vec![(0, vec![2, 3]), (1, vec![4, 5, 6, 2]), (0, vec![6])])
}

fn memory(decoder: &Decoder, features: Tensor) -> Memory {
    let features = Sequences { rows: features, spans: vec![0..2, 2..5] };
    decoder.memory(&reference_tensor("global", &[2, 4]), features).unwrap()
}

#[test]
fn loss_and_gradients_match_pytorch() {
    let mut parameters = new_parameters();
    let decoder = Decoder::new(&mut parameters, SIZES).unwrap();
    set_reference_weights(&parameters);
    let memory = memory(&decoder, reference_tensor("features", &[5, 6]));
    let loss = decoder.loss(&memory, &sentences(), &mut Dropout::off()).unwrap();
    assert_close(&loss_and_gradient_norms(&parameters, &loss), &reference("decoder"), "decoder");
}

#[test]
fn the_fused_loss_equals_the_plain_one_with_dropout_also_on_a_gpu() {
    assert_same_on_a_gpu(|| {
        let mut parameters = new_parameters();
        // Wide enough to fill vector registers and warps, and leave a remainder.
        let sizes = Sizes { hidden: 21, attention: 35, feature: 37, ..SIZES };
        let decoder = Decoder::new(&mut parameters, sizes).unwrap();
        let memory = memory(&decoder, parameters.uniform("features", (5, 37), 2.0).unwrap());
        let (sentences, mut generators) = (sentences(), [(); 2].map(|()| random::stream(1, "", 0)));
        let [mut dropout, mut alike] = generators.each_mut().map(|own| Dropout::new(0.3, own));
        let words = Tensor::new(&sentences.inputs[..], &device()).unwrap();
        let gates = decoder.input_gates(&memory, &words, &sentences.clips, &mut alike).unwrap();
        let plain = plain::loss(&decoder, &memory, &sentences, &gates, alike.mask()).unwrap();
        let fused = decoder.loss(&memory, &sentences, &mut dropout).unwrap();
        assert_same_loss_and_gradients(&parameters, &fused, &plain);
        loss_and_gradients(&parameters, &fused)
    });
}

#[test]
fn all_forms_search_alike_as_beams_split_and_cross_also_on_a_gpu() {
    assert_same_on_a_gpu(|| {
        let decoder = Decoder::new(&mut new_parameters(), SIZES).unwrap();
        let memory = memory(&decoder, reference_tensor("features", &[5, 6]));
        let mut fused = decoder.stepper(&memory, Precise::AllWords).unwrap();
        let mut plain = plain::Recurrence::new(&decoder, &memory).unwrap();
        let steps: [[&[u32]; 3]; 3] = [
            [&[0, 0], &[0, 0], &[0, 1]],
            [&[0, 0, 1], &[2, 3, 4], &[0, 0, 1]],
            [&[1, 0], &[5, 6], &[0, 0]],
        ];
        let of_step = |[parents, words, clips]: [&[u32]; 3]| {
            let logits =
                with_logits(&mut *fused, parents, words, clips, |rows| rows.concat()).unwrap();
            let expected = with_logits(&mut plain, parents, words, clips, |rows| rows.concat());
            assert_close(&logits, &expected.unwrap(), "step");
            logits
        };
        steps.map(of_step).into()
    });
}

#[test]
fn a_search_with_a_shortlist_finds_the_plain_one_s_sentences() {
    let (mut parameters, words) = (new_parameters(), 500);
    let sizes = Sizes { vocabulary: words, hidden: 40, ..SIZES };
    let decoder = Decoder::new(&mut parameters, sizes).unwrap();
    // As in a trained decoder, a few words have most of the probability.
    let sharper = values(&(&decoder.output.weight * 100.0).unwrap()).unwrap();
    parameters.set("decoder.output.weight", sharper).unwrap();
    let memory = memory(&decoder, reference_tensor("features", &[5, 6]));
    let settings = Search { beam: 4, min_words: 5, max_words: 5, ..Default::default() };
    let rules = Rules::of_words(&settings, vec![true; words]);
    let found = |stepper: &mut dyn Stepper| {
        search(stepper, 2, &settings, &rules, Guide::NONE).unwrap().into_iter().flatten()
    };
    let plain = found(&mut plain::Recurrence::new(&decoder, &memory).unwrap());
    let listed = Vec::from_iter(found(&mut *decoder.stepper(&memory, Precise::Likeliest).unwrap()));
    assert_eq!(listed.len(), 8);
    for plain in plain {
        let same = listed.iter().find(|own| own.words == plain.words).unwrap();
        assert!((same.log_probability / plain.log_probability - 1.0).abs() < 5e-3);
    }
}

#[test]
fn a_decoder_large_enough_for_integers_gets_nearly_the_plain_gradients() {
    let mut parameters = new_parameters();
    let decoder =
        Decoder::new(&mut parameters, Sizes { hidden: 130, vocabulary: 140, ..SIZES }).unwrap();
    let memory = memory(&decoder, reference_tensor("features", &[5, 6]));
    let words = |first: u32| Vec::from_iter((first..first + 7).map(|word| 2 + 5 * word));
    let sentences = Layout::new((0..20).map(|number| (number % 2, words(number))).collect());
    let (inputs, off) =
        (Tensor::new(&sentences.inputs[..], &device()).unwrap(), &mut Dropout::off());
    let gates = decoder.input_gates(&memory, &inputs, &sentences.clips, off).unwrap();
    let plain = plain::loss(&decoder, &memory, &sentences, &gates, off.mask()).unwrap();
    let fused = decoder.loss(&memory, &sentences, off).unwrap();
    let [fused, plain] = [fused, plain].map(|loss| loss_and_gradients(&parameters, &loss));
    for (fused, plain) in fused.iter().zip(&plain) {
        let error: f32 = fused.iter().zip(plain).map(|(own, other)| (own - other).powi(2)).sum();
        let size = nn::kernels::dot(plain, plain);
        assert!(error < 1e-5 * size, "{error} beside {size}");
    }
}
