use super::*;
use crate::nn::testing::*;
use crate::{random, storage};

const SENTENCES: [(u32, &str); 3] =
    [(0, "a dog is running"), (1, "a cat is running near a dog"), (2, "birds sing")];

fn captioner(seed: u64) -> Captioner {
    let settings = CaptionerSettings {
        graph_layers: 2,
        graph_width: 8,
        graph_hidden: 16,
        embedding: 8,
        hidden: 24,
        attention: 8,
        dropout: 0.0,
        feature_dropout: 0.0,
        beam: 5,
        ..Default::default()
    };
    let vocabulary =
        Vocabulary::new(SENTENCES.iter().flat_map(|sentence| sentence.1.split(' ')), []);
    Captioner::new(
        vocabulary,
        InputSizes { frame: 2, node: 6, relations: 1 },
        &settings,
        seed,
        &Device::Cpu,
    )
    .unwrap()
}

/// The clips' frames are all alike, so only the graphs can tell them apart. The last has no edge.
fn inputs(clips: &[usize]) -> Inputs {
    let scene = |nodes: &[u32], edges: &[[u32; 3]]| Scene {
        nodes: nodes.iter().map(|&node| (node, [1.0; CUES])).collect(),
        edges: edges.iter().map(|&edge| (edge, 0.5)).collect(),
    };
    let scenes = [
        scene(&[0, 3], &[[0, 1, 3]]),
        scene(&[0, 1, 3], &[[1, 1, 3], [3, 2, 0]]),
        scene(&[2], &[]),
    ];
    let scenes =
        SceneBatch::new(&clips.iter().map(|&clip| scenes[clip].clone()).collect::<Vec<_>>());
    let concepts: Vec<u32> = scenes.concepts.iter().map(|pair| pair.1).collect();
    let nodes = rows(&(reference_tensor("nodes", &[4, 6]) * 3.0).unwrap(), &concepts).unwrap();
    Inputs {
        scenes,
        frames: reference_tensor("frame", &[1, 2]).repeat((clips.len(), 1)).unwrap(),
        nodes,
    }
}

fn loss(captioner: &Captioner) -> Tensor {
    captioner.loss(&inputs(&[0, 1, 2]), &SENTENCES, &mut random::stream(1, "", 0)).unwrap()
}

#[test]
fn every_parameter_learns() {
    let captioner = captioner(1);
    assert_every_parameter_learns(&captioner.parameters, &loss(&captioner));
}

#[test]
fn a_few_graphs_are_learnt_and_survive_save_and_load_in_any_batch() {
    let (trained, loaded) = (captioner(1), captioner(2));
    let mut optimiser = adam(&trained.parameters);
    for _ in 0..200 {
        optimiser.step(&loss(&trained), 0.01).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("weights");
    storage::write_tensors(&path, trained.parameters.snapshot().unwrap()).unwrap();
    loaded.parameters.restore(&storage::read_tensors(&path).unwrap()).unwrap();
    for clips in [&[0, 1, 2][..], &[2, 1], &[0]] {
        assert_eq!(
            loaded
                .captions(&inputs(clips), &loaded.settings.with_beam(false), Guide::NONE)
                .unwrap()
                .iter()
                .map(|beam| &beam[0].words)
                .collect::<Vec<_>>(),
            clips.iter().map(|&clip| SENTENCES[clip].1).collect::<Vec<_>>()
        );
    }
}

#[test]
fn a_dictated_sentence_scores_as_the_search_found() {
    let (captioner, inputs) = (captioner(1), inputs(&[0, 1]));
    let search = CaptionerSettings { max_words: 4, ..captioner.settings.clone() };
    let found = captioner.captions(&inputs, &search, Guide::NONE).unwrap();
    let all = || {
        found.iter().zip(0..).flat_map(|(beam, clip)| beam.iter().map(move |found| (clip, found)))
    };
    let sentences: Vec<_> = all().map(|(clip, found)| (clip, found.words.as_str())).collect();
    let dictated = captioner.dictate(&inputs, &sentences, &search).unwrap();
    assert_close(
        &dictated.iter().map(|found| found.score).collect::<Vec<_>>(),
        &all().map(|(_, found)| found.score).collect::<Vec<_>>(),
        "scores",
    );
}
