use base::random;
use nn::testing::*;
use nn::{rows, spans_of};

use super::scene::CUES;
use super::*;
use crate::encoders::features::{ClipStreams, Stream};
use crate::job::storage;

const SENTENCES: [(u32, &str); 3] =
    [(0, "a dog is running"), (1, "a cat is running near a dog"), (2, "birds sing")];

/// The encoder, whether an MCE is enabled, and the decoder.
type Kind = (EncoderKind, bool, DecoderKind);
const KINDS: [Kind; 6] = [
    (EncoderKind::Gcn, false, DecoderKind::Lstm),
    (EncoderKind::Gcn, false, DecoderKind::Transformer),
    (EncoderKind::Streams, true, DecoderKind::Lstm),
    (EncoderKind::Streams, true, DecoderKind::Transformer),
    (EncoderKind::Streams, false, DecoderKind::Lstm),
    (EncoderKind::Streams, false, DecoderKind::Transformer),
];

fn captioner((encoder, enabled, decoder): Kind, seed: u64) -> Captioner {
    let settings = CaptionerSettings {
        encoder,
        decoder,
        graph_layers: 2,
        graph_width: 8,
        graph_hidden: 16,
        embedding: 8,
        hidden: 24,
        attention: 8,
        dropout: 0.0,
        beam: 5,
        ..Default::default()
    };
    let vocabulary =
        Vocabulary::new(SENTENCES.iter().flat_map(|sentence| sentence.1.split(' ')), []);
    let streams = StreamWidths { frame: 2, region: 3, others: vec![(Stream::Audio, 4)] };
    let sizes = InputSizes { streams, dynamics: 3, word: 3, node: 6, relations: 1 };
    let mce = MceSettings { enabled, concepts: 2, width: 16, heads: 2 };
    Captioner::new(vocabulary, &sizes, &settings, &mce, seed, &device()).unwrap()
}

fn inputs(captioner: &Captioner, clips: &[usize]) -> Inputs {
    if captioner.settings.encoder == EncoderKind::Gcn { scenes(clips) } else { streams(clips) }
}

/// Only their sound tells the clips apart, and the last has none.
fn streams(clips: &[usize]) -> Inputs {
    let alike = |name, width| {
        let rows = reference_tensor(name, &[2, width]).repeat((clips.len(), 1)).unwrap();
        Sequences::of_length(rows, 2).unwrap()
    };
    let sound = Sequences { rows: reference_tensor("sound", &[5, 4]), spans: spans_of([3, 2, 0]) };
    let others = vec![Some(sound.select(clips.iter().map(|&clip| clip as u32)))];
    let clips = ClipStreams { frames: alike("frames", 2), regions: alike("regions", 3), others };
    Inputs::Streams(StreamInputs { concepts: alike("concepts", 5).rows, clips })
}

/// The clips' frames are all alike, so only the graphs can tell them apart. The last has no edge.
fn scenes(clips: &[usize]) -> Inputs {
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
    let frames = reference_tensor("frame", &[1, 2]).repeat((clips.len(), 1)).unwrap();
    let dynamics = reference_tensor("dynamics", &[1, 3]).repeat((clips.len(), 1)).ok();
    Inputs::Scenes { scenes, frames, dynamics, nodes }
}

fn loss(captioner: &Captioner, step: usize) -> Tensor {
    let inputs = inputs(captioner, &[0, 1, 2]);
    captioner.loss(&inputs, &SENTENCES, &mut random::stream(1, "", step)).unwrap()
}

#[test]
fn every_parameter_learns() {
    for captioner in KINDS.map(|kind| captioner(kind, 1)) {
        assert_every_parameter_learns(&captioner.parameters, &loss(&captioner, 0));
    }
}

#[test]
fn every_kind_has_the_same_loss_gradients_and_captions_on_a_gpu() {
    for kind in KINDS {
        assert_same_on_a_gpu(|| {
            let captioner = captioner(kind, 1);
            let search = Search { max_words: 3, ..captioner.settings.search(false) };
            let found =
                captioner.captions(&inputs(&captioner, &[0, 2]), &search, Guide::NONE).unwrap();
            let scores = found.iter().flatten().map(|found| found.score).collect();
            let gradients = loss_and_gradients(&captioner.parameters, &loss(&captioner, 0));
            vec![scores, gradients[0].clone(), gradients[1..].concat()]
        });
    }
}

#[test]
fn a_few_clips_are_learnt_and_survive_save_and_load_in_any_batch() {
    KINDS.into_iter().for_each(learn_save_and_load);
}

fn learn_save_and_load(kind: Kind) {
    let (trained, loaded) = (captioner(kind, 1), captioner(kind, 2));
    // Each step has its own dropout mask, or else the one mask would be learnt.
    let step = std::cell::Cell::new(0);
    overfit(&trained.parameters, 0.01, || loss(&trained, step.replace(step.get() + 1)));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("weights");
    storage::write_tensors(&path, trained.parameters.snapshot().unwrap()).unwrap();
    loaded.parameters.restore(&storage::read_tensors(&path).unwrap()).unwrap();
    let search = loaded.settings.search(false);
    for clips in [&[0, 1, 2][..], &[2, 1], &[0]] {
        let beams = loaded.captions(&inputs(&loaded, clips), &search, Guide::NONE).unwrap();
        let best = Vec::from_iter(beams.iter().map(|beam| &beam[0].words));
        assert_eq!(best, Vec::from_iter(clips.iter().map(|&clip| SENTENCES[clip].1)));
    }
}

#[test]
fn forced_decoding_gives_the_scores_that_the_search_found() {
    let (captioner, inputs) = (captioner(KINDS[0], 1), scenes(&[0, 1]));
    let search = Search { max_words: 4, ..captioner.settings.search(false) };
    let found = captioner.captions(&inputs, &search, Guide::NONE).unwrap();
    let all = || {
        found.iter().zip(0..).flat_map(|(beam, clip)| beam.iter().map(move |found| (clip, found)))
    };
    let sentences: Vec<_> = all().map(|(clip, found)| (clip, found.words.as_str())).collect();
    let forced = captioner.force_decode(&inputs, &sentences, &search).unwrap();
    let scores = Vec::from_iter(forced.iter().map(|found| found.score));
    assert_close(&scores, &Vec::from_iter(all().map(|(_, found)| found.score)), "scores");
}
