use super::*;
use crate::nn::testing::*;
use crate::random;

const SIZES: Sizes =
    Sizes { vocabulary: 7, embedding: 3, global: 4, feature: 6, hidden: 5, attention: 2 };

fn sentences() -> Packed {
    Packed::new(vec![(0, vec![2, 3]), (1, vec![4, 5, 6, 2]), (0, vec![6])])
}

fn memory(decoder: &Decoder, features: Tensor) -> Memory {
    decoder.remember(&reference_tensor("global", &[2, 4]), features, vec![0..2, 2..5]).unwrap()
}

#[test]
fn loss_and_gradients_match_pytorch() {
    let mut parameters = cpu_parameters();
    let decoder = Decoder::new(&mut parameters, SIZES).unwrap();
    set_reference_weights(&parameters);
    let memory = memory(&decoder, reference_tensor("features", &[5, 6]));
    let loss = decoder.loss(&memory, &sentences(), &mut Dropout::off()).unwrap();
    assert_close(&loss_and_gradient_norms(&parameters, &loss), &reference("decoder"), "decoder");
}

#[test]
fn the_fused_loss_equals_the_plain_one_with_dropout() {
    let mut parameters = cpu_parameters();
    // Wide enough to fill vector registers and leave a remainder.
    let decoder =
        Decoder::new(&mut parameters, Sizes { hidden: 21, attention: 19, ..SIZES }).unwrap();
    let memory = memory(&decoder, parameters.uniform("features", (5, 6), 2.0).unwrap());
    let (sentences, mut generator) = (sentences(), random::stream(1, "", 0));
    let mut dropout = Dropout::new(0.3, &mut generator);
    let gates =
        decoder.input_gates(&memory, &sentences.inputs, &sentences.clips, &mut dropout).unwrap();
    let mask = dropout.mask((sentences.inputs.len(), 21), gates.device()).unwrap();
    let [fused, plain] = [backward::loss, plain::loss]
        .map(|form| form(&decoder, &memory, &sentences, &gates, mask.as_ref()).unwrap());
    assert_same_loss_and_gradients(&parameters, &fused, &plain);
}

#[test]
fn both_forms_search_alike_as_beams_split_and_cross() {
    let decoder = Decoder::new(&mut cpu_parameters(), SIZES).unwrap();
    let memory = memory(&decoder, reference_tensor("features", &[5, 6]));
    let (mut fused, mut plain) =
        (decoder.stepper(&memory).unwrap(), plain::Recurrence::new(&decoder, &memory).unwrap());
    let steps: [[&[u32]; 3]; 3] = [
        [&[0, 0], &[0, 0], &[0, 1]],
        [&[0, 0, 1], &[2, 3, 4], &[0, 0, 1]],
        [&[1, 0], &[5, 6], &[0, 0]],
    ];
    for [parents, words, clips] in steps {
        assert_close(
            &fused.step(parents, words, clips).unwrap(),
            &plain.step(parents, words, clips).unwrap(),
            "step",
        );
    }
}
