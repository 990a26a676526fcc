use nn::frozen::Numbers;
use nn::kernels::{add_scaled, dot, unit_length};
use nn::testing::{assert_close, assert_same_on_a_gpu, device};
use serde_json::Value;

use super::*;

/// Relative, since the tests for a GPU are built on one machine and run on another.
const FIXTURES: &str = "tests/fixtures/backbones";
const SENTENCE: &str = "a man is playing a guitar";

fn picture(side: usize) -> Vec<u8> {
    let value = |x: usize, y: usize, colour: usize| (x * (colour + 1) + x * y / 7 + 3 * y) as u8;
    (0..3 * side * side).map(|at| value(at / 3 % side, at / 3 / side, at % 3)).collect()
}

fn try_find(model: &str) -> Result<Pretrained> {
    Pretrained::find(&BackboneSettings::of(model), "", &mut Events(&mut |_| {}))
}

fn find(model: &str) -> Pretrained {
    try_find(model).unwrap()
}

fn fixture_json(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(format!("{FIXTURES}/{name}")).unwrap()).unwrap()
}

fn encoders(
    model: &str,
    grid: usize,
    backend: &Backend,
) -> (Box<dyn ClipEncoder>, Option<Box<dyn TextEncoder>>) {
    let (model, events) = (find(model), &mut Events(&mut |_| {}));
    let (checkpoint, family) = model.open(events).unwrap();
    let clips = (family.clips)(&checkpoint, grid, backend).unwrap();
    let text = family.text.and_then(|load| {
        let tokenizer = model.origin.file("tokenizer.json", events).unwrap();
        load(checkpoint, &tokenizer, backend.clone()).unwrap()
    });
    (clips, text)
}

/// The vector of the first picture, and then those of its regions.
fn first_vectors(encoder: &dyn ClipEncoder, pictures: Vec<Vec<u8>>) -> Vec<f32> {
    let clip = Frames { order: Vec::from_iter(0..pictures.len()), pictures };
    let ClipFeatures { frames, regions } =
        encoder.encode(&[&clip], RegionSpan::FirstFrame).unwrap().remove(0);
    assert_eq!(frames.shape[0], clip.order.len());
    [&frames.values[..frames.shape[1]], &regions.values].concat()
}

/// Against the numbers that `scripts/backbone_fixtures.py` gets from transformers.
fn assert_equals_transformers(model: &str, name: &str, backend: &Backend) -> Vec<f32> {
    let expected = fixture_json("expected.json");
    let assert_starts = |part: &str, found: &[f32]| {
        let expected: Vec<f32> = serde_json::from_value(expected[name][part].clone()).unwrap();
        let is_close =
            expected.iter().zip(found).all(|(expected, found)| (expected - found).abs() < 3e-5);
        assert!(is_close, "{name}, {part}: {:?} is not {expected:?}", &found[..20]);
    };
    let (clips, text) = encoders(model, 2, backend);
    let vectors =
        first_vectors(&*clips, vec![picture(clips.side()), vec![9; 3 * clips.side().pow(2)]]);
    let width = vectors.len() / 5;
    assert_starts("frame", &vectors);
    assert_starts("top_right", &vectors[2 * width..]);
    if let Some(text) = text {
        let ids = ["other words first", SENTENCE].map(|sentence| text.tokenize(sentence).unwrap());
        assert_starts("sentence", &unit_length(text.encode(&ids).unwrap(), width)[width..]);
    }
    vectors
}

#[test]
fn the_fused_towers_and_those_for_a_gpu_equal_transformers() {
    for name in ["siglip", "dinov2"] {
        let model = format!("{FIXTURES}/{name}");
        assert_same_on_a_gpu(|| {
            vec![assert_equals_transformers(&model, name, &Backend::exact(&device()))]
        });
    }
}

#[test]
#[ignore = "needs the model hub"]
fn the_hubs_models_equal_transformers_and_keep_their_names_in_any_folder() {
    for name in [SIGLIP, SIGLIP_2, DINOV2] {
        assert_equals_transformers(name, name, &Backend::Fused(Numbers::F32));
        let config = find(name).origin.file("config.json", &mut Events(&mut |_| {})).unwrap();
        assert_eq!(find(config.parent().unwrap().to_str().unwrap()).name, name);
    }
    assert_xclip_equals_transformers(XCLIP, XCLIP, &Backend::Fused(Numbers::F32));
    assert_whisper_equals_transformers("openai/whisper-tiny", "openai/whisper-tiny");
}

#[test]
#[ignore = "needs the model hub and CAPSPROUT_DATA"]
fn siglip_gives_the_recorded_vectors_and_token_ids_in_reduced_precision() {
    let folder = base::testing::research_data("siglip");
    let assert_alike = |found: Vec<f32>, name: &str| {
        let expected = Array::from_npy(&std::fs::read(folder.join(name)).unwrap()).unwrap().values;
        let [found, expected] = [found, expected].map(|vectors| unit_length(vectors, 768));
        assert_eq!(found.len(), expected.len());
        let cosines: Vec<f32> =
            found.chunks(768).zip(expected.chunks(768)).map(|(a, b)| dot(a, b)).collect();
        assert!(cosines.iter().all(|&cosine| cosine > 0.99999), "{name}: {cosines:?}");
    };
    let backend = &Backend::new(&BackboneSettings::default(), &Device::Cpu);
    let (clips, text) = encoders(SIGLIP, 4, backend);
    for name in ["video1", "video4"] {
        let path = folder.join(format!("{name}.png"));
        let clip = crate::inputs::media::Clip { id: name.into(), path, ..Default::default() };
        let pictures = clip.frames(1, clips.side()).unwrap().pictures;
        assert_alike(first_vectors(&*clips, pictures), &format!("{name}.npy"));
    }
    let recorded = std::fs::read_to_string(folder.join("sentences.json")).unwrap();
    let ids: std::collections::BTreeMap<String, Vec<u32>> =
        serde_json::from_str(&recorded).unwrap();
    let mut ids = Vec::from_iter(ids);
    ids.sort_by_key(|entry| recorded.find(&entry.0));
    let text = text.unwrap();
    ids.iter().for_each(|(sentence, ids)| assert_eq!(text.tokenize(sentence).unwrap(), *ids));
    let ids: Vec<Vec<u32>> = ids.into_iter().map(|entry| entry.1).collect();
    assert_alike(text.encode(&ids).unwrap(), "sentences.npy");
}

#[test]
fn reduced_precision_keeps_every_cosine_above_0_999_also_on_a_gpu() {
    for name in ["siglip", "dinov2"] {
        let vectors = |backend: &Backend| {
            let clips = encoders(&format!("{FIXTURES}/{name}"), 2, backend).0;
            first_vectors(&*clips, vec![picture(clips.side())])
        };
        let exact = vectors(&Backend::Fused(Numbers::F32));
        assert_same_on_a_gpu(|| {
            let reduced = vectors(&Backend::new(&BackboneSettings::default(), &device()));
            let rows = exact.chunks(exact.len() / 5).zip(reduced.chunks(exact.len() / 5));
            rows.for_each(|(exact, reduced)| assert!(dot(exact, reduced) > 0.999, "{name}"));
            vec![vectors(&Backend::exact(&device()))]
        });
    }
}

#[test]
fn values_too_large_for_a_gpu_s_16_bits_name_the_setting_that_takes_them() {
    let folder = tempfile::tempdir().unwrap();
    let [config, weights] = ["config.json", "model.safetensors"]
        .map(|name| (format!("{FIXTURES}/dinov2/{name}"), folder.path().join(name)));
    std::fs::copy(config.0, config.1).unwrap();
    let mut tensors = candle_core::safetensors::load(weights.0, &Device::Cpu).unwrap();
    let large = tensors.get_mut("encoder.layer.0.mlp.fc1.weight").unwrap();
    *large = (large.to_dtype(candle_core::DType::F32).unwrap() * 1e7).unwrap();
    candle_core::safetensors::save(&tensors, weights.1).unwrap();
    let model = folder.path().to_str().unwrap();
    assert_same_on_a_gpu(|| {
        if nn::gpu::is_used(&device()) {
            let clips = encoders(model, 2, &Backend::new(&Default::default(), &device())).0;
            let clip = Frames { order: vec![0], pictures: vec![picture(clips.side())] };
            let refusal = clips.encode(&[&clip], RegionSpan::FirstFrame).err().unwrap().to_string();
            assert!(refusal.contains("backbone.precision=f32"), "{refusal}");
        }
        let clips = encoders(model, 2, &Backend::exact(&device())).0;
        vec![first_vectors(&*clips, vec![picture(clips.side())])]
    });
}

#[test]
fn cached_text_vectors_are_the_same_and_are_not_made_twice() {
    let (folder, mut stages) = (tempfile::tempdir().unwrap(), Vec::new());
    let model = find(&format!("{FIXTURES}/siglip"));
    let mut tower = model.text_tower(&Device::Cpu, &mut Events(&mut |_| {})).unwrap().unwrap();
    tower.cache = text_cache::TextCache::new(folder.path().into(), "test", tower.width());
    let mut embed = |sentences: &[&str]| {
        let sentences = Vec::from_iter(sentences.iter().map(ToString::to_string));
        let mut watch = |event: &_| {
            if let &crate::job::Event::Stage { steps, .. } = event {
                stages.push(steps);
            }
        };
        tower.embed(&sentences, &mut Events(&mut watch)).unwrap()
    };
    let first = embed(&["a dog", "a cat", "a dog"]);
    assert_eq!(embed(&["a hen", "a cat", "a dog"])[20..], first[20..]);
    assert_eq!(embed(&["a cat"]), first[20..40]);
    assert_eq!(stages, [2, 1]);
}

#[test]
fn regions_through_time_are_the_mean_of_each_frames_regions() {
    let encoder = encoders(&format!("{FIXTURES}/siglip"), 2, &Backend::Fused(Numbers::F32)).0;
    let pictures = vec![picture(32), vec![9; 3 * 32 * 32]];
    let mut expected = first_vectors(&*encoder, pictures[..1].into())[20..].to_vec();
    add_scaled(&mut expected, 1.0, &first_vectors(&*encoder, pictures[1..].into())[20..]);
    let clip = Frames { pictures, order: vec![0, 1] };
    let found = encoder.encode(&[&clip], RegionSpan::AllFrames).unwrap().remove(0).regions;
    assert_close(&found.values, &unit_length(expected, 20), "regions");
}

#[test]
#[ignore = "needs the model hub"]
fn siglip_2_gets_lower_case_text_with_an_end_token_and_its_own_padding() {
    let text = encoders(SIGLIP_2, 1, &Backend::Fused(Numbers::F32)).1.unwrap();
    let expected: Vec<u32> =
        serde_json::from_value(fixture_json("expected.json")[SIGLIP_2]["ids"].clone()).unwrap();
    assert_eq!(text.tokenize("A man is playing a Guitar").unwrap(), expected);
    assert_eq!((expected.len(), &expected[6..8]), (64, &[1, 0][..]));
}

/// The frames' vectors and the clip's, for a pattern that rises, encoded after another clip.
fn xclip_vectors(model: &str, backend: &Backend) -> (Vec<f32>, usize) {
    let encoder = encoders(model, 1, backend).0;
    let (side, order) = (encoder.side(), Vec::from_iter(0..8));
    let frame = |time: &usize| {
        let mut picture = picture(side);
        picture.rotate_left(3 * side * time);
        picture
    };
    let other = Frames { pictures: vec![vec![9; 3 * side * side]], order: vec![0; 3] };
    let clip = Frames { pictures: order.iter().map(frame).collect(), order };
    let features = encoder.encode(&[&other, &clip], RegionSpan::AllFrames).unwrap().remove(1);
    (features.values().collect(), features.frames.shape[1])
}

fn assert_xclip_equals_transformers(model: &str, name: &str, backend: &Backend) -> Vec<f32> {
    let (vectors, width) = xclip_vectors(model, backend);
    let text = encoders(model, 1, backend).1.unwrap();
    let sentence = text.encode(&[text.tokenize(SENTENCE).unwrap()]).unwrap();
    let vectors = [vectors, unit_length(sentence, width)].concat();
    for (part, row) in [("first", 0), ("last", 7), ("clip", 8), ("sentence", 9)] {
        let expected: Vec<f32> =
            serde_json::from_value(fixture_json("expected.json")[name][part].clone()).unwrap();
        let pairs = Vec::from_iter(vectors[row * width..].iter().zip(&expected));
        assert!(
            pairs.iter().all(|&(ours, theirs)| (ours - theirs).abs() < 3e-5),
            "{part}: {pairs:?}"
        );
    }
    let reduced = xclip_vectors(model, &Backend::new(&BackboneSettings::default(), &device())).0;
    assert!(vectors.chunks(width).zip(reduced.chunks(width)).all(|(a, b)| dot(a, b) > 0.999));
    vectors
}

#[test]
fn xclip_equals_transformers_also_on_a_gpu_and_in_reduced_precision() {
    let model = format!("{FIXTURES}/xclip");
    assert_same_on_a_gpu(|| {
        vec![assert_xclip_equals_transformers(&model, "xclip", &Backend::exact(&device()))]
    });
}

#[test]
fn a_wrong_folder_is_named_with_its_error() {
    let folder = tempfile::tempdir().unwrap();
    let message = || {
        let load =
            |model: Pretrained| model.clip_encoder(4, &Device::Cpu, &mut Events(&mut |_| {}));
        try_find(folder.path().to_str().unwrap()).and_then(load).err().unwrap().to_string()
    };
    let weights = std::fs::read(format!("{FIXTURES}/dinov2/model.safetensors")).unwrap();
    assert!(message().contains("no config.json here"));
    let no_heads = br#"{"model_type": "dinov2", "num_attention_heads": 0}"#;
    for (name, content, expected) in [
        ("config.json", &br#"{"model_type": "bert"}"#[..], "\"bert\" are not supported"),
        ("config.json", br#"{"model_type": "siglip2"}"#, "\"siglip2\" are not supported"),
        ("config.json", br#"{"model_type": "siglip"}"#, "no model.safetensors here"),
        ("model.safetensors", &weights[..weights.len() / 2], "the file is damaged"),
        ("model.safetensors", &weights, "does not fit a siglip model"),
        ("config.json", no_heads, "num_attention_heads"),
    ] {
        std::fs::write(folder.path().join(name), content).unwrap();
        assert!(message().contains(expected), "{}", message());
    }
}

/// `scripts/language_fixtures.py` gave transformers the same sound.
fn assert_whisper_equals_transformers(name: &str, model: &str) {
    let expected = fixture_json("languages.json");
    let chirp = |time: f64| (0.3 * (time * (0.05 + time / 1e5)).sin()) as f32;
    let sound = (0..16_000).map(f64::from).map(chirp);
    let whisper = Whisper::load(model, &Device::Cpu, &mut Events(&mut |_| {})).unwrap();
    let vectors = whisper.embed(&Vec::from_iter(sound), 2).unwrap();
    let wanted: Vec<f32> = serde_json::from_value(expected[name].clone()).unwrap();
    let pairs = Vec::from_iter(vectors[vectors.len() / 2..].iter().zip(&wanted));
    assert!(pairs.iter().all(|&(ours, theirs)| (ours - theirs).abs() < 2e-4), "{name}: {pairs:?}");
}

#[test]
fn whisper_equals_transformers() {
    assert_whisper_equals_transformers("whisper", &format!("{FIXTURES}/whisper"));
}

#[test]
fn the_writer_answers_as_transformers_does_alone_and_in_a_group() {
    let expected: std::collections::BTreeMap<String, String> =
        serde_json::from_value(fixture_json("writer.json")).unwrap();
    let settings = BackboneSettings { precision: Precision::F32, ..BackboneSettings::default() };
    let folder = format!("{FIXTURES}/smolvlm");
    let writer = SmolVlm::load(&folder, &settings, &device(), &mut Events(&mut |_| {})).unwrap();
    for copies in [1, 40] {
        let asked = expected.iter().cycle().take(copies * expected.len());
        let (questions, answers): (Vec<_>, Vec<_>) = asked
            .map(|(question, answer)| ((picture(writer.side()), question.clone()), answer.clone()))
            .unzip();
        assert_eq!(writer.answer(&questions).unwrap(), answers);
    }
}

/// Against the numbers that `scripts/language_fixtures.py` gets from transformers, also beside
/// sentences of the same length and of another.
fn assert_bert_equals_transformers(model: &str, name: &str) -> Vec<Vec<f32>> {
    let tower = TextTower::of_bert(model, &Backend::exact(&device()), &mut Events(&mut |_| {}));
    let encoder = tower.unwrap().encoder;
    let sentences = ["ein hund spielt gitarre", "ein hund", "ein mann spielt gitarre"];
    let vectors = encoder.encode(&sentences.map(|own| encoder.tokenize(own).unwrap())).unwrap();
    let vectors = unit_length(vectors, encoder.width());
    let expected: Vec<f32> =
        serde_json::from_value(fixture_json("languages.json")[name].clone()).unwrap();
    assert_close(&vectors[2 * encoder.width()..][..20], &expected, name);
    vec![vectors]
}

#[test]
fn bert_equals_transformers_also_on_a_gpu() {
    assert_same_on_a_gpu(|| assert_bert_equals_transformers(&format!("{FIXTURES}/bert"), "bert"));
}

#[test]
#[ignore = "needs the model hub"]
fn the_real_multilingual_encoder_equals_transformers() {
    assert_bert_equals_transformers(MULTILINGUAL, MULTILINGUAL);
}

#[test]
#[ignore = "needs the model hub"]
fn the_multilingual_encoder_s_vectors_survive_the_rounding_to_bytes() {
    let english = include_str!("../../corpora/everyday.en.txt").lines().step_by(200);
    let others = ["Ein Mann hackt Holz.", "Une femme chante.", "一只小狗在海滩上跑。"];
    let sentences = Vec::from_iter(english.chain(others));
    let events = &mut Events(&mut |_| {});
    let towers = [
        TextTower::multilingual(MULTILINGUAL, &Device::Cpu, events),
        TextTower::of_bert(MULTILINGUAL, &Backend::exact(&Device::Cpu), events),
    ];
    let [bytes, exact] = towers.map(|tower| {
        let encoder = tower.unwrap().encoder;
        let ids = Vec::from_iter(sentences.iter().map(|own| encoder.tokenize(own).unwrap()));
        unit_length(encoder.encode(&ids).unwrap(), encoder.width())
    });
    for ((bytes, exact), sentence) in bytes.chunks(384).zip(exact.chunks(384)).zip(sentences) {
        assert!(dot(bytes, exact) > 0.997, "{sentence}: {}", dot(bytes, exact));
    }
}
