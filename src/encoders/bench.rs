//! The pretrained encoders' work for `benches/compare.sh`.

use base::{Error, Result};
use candle_core::{Device, Tensor};
use nn::NamedTensors;

use super::{
    BackboneSettings, MULTILINGUAL, Precision, Pretrained, SIGLIP, SIGLIP_2, SMOLVLM, SmolVlm,
    TextTower, XCLIP,
};
use crate::inputs::media::Frames;
use crate::job::Events;
use crate::job::workload::Workload;

/// As `benches/peers/encoders.py` asks it.
const QUESTION: &str = "Describe the picture in one short sentence.";

/// `None` if no encoder's benchmark has this name.
pub(crate) fn workload(name: &str, device: &Device) -> Option<Result<Workload>> {
    let (settings, events) = (&BackboneSettings::default(), &mut Events(&mut |_| {}));
    let exact = &BackboneSettings { precision: Precision::F32, ..settings.clone() };
    let siglip = Pretrained::find(settings, SIGLIP, events);
    Some(match name {
        "siglip" | "siglip-bf16" => frames(siglip, device),
        "siglip-f32" => frames(Pretrained::find(exact, SIGLIP, events), device),
        "siglip2" => frames(Pretrained::find(settings, SIGLIP_2, events), device),
        "xclip" => frames(Pretrained::for_video(XCLIP, settings, events), device),
        "siglip-text" => siglip
            .and_then(|model| model.text_tower(device, events))
            .and_then(|tower| {
                tower.ok_or_else(|| Error::Invalid("SigLIP has no text tower".into()))
            })
            .and_then(|tower| sentences(tower, 24)),
        "multilingual" => TextTower::multilingual(MULTILINGUAL, device, events)
            .and_then(|tower| sentences(tower, 512)),
        "smolvlm" => SmolVlm::load(SMOLVLM, settings, device, events).and_then(answers),
        _ => return None,
    })
}

fn repeated(
    work: impl Fn() -> Result<Vec<f32>> + 'static,
    name: &str,
    input: Tensor,
) -> Result<Workload> {
    let tensors = NamedTensors::from([(name.into(), input)]);
    Ok(Workload { numbers: work()?, turn: Box::new(move || work().map(drop)), tensors })
}

/// Stripes, also as one tensor.
fn pictures(count: usize, side: usize) -> Result<(Vec<Vec<u8>>, Tensor)> {
    let value = |index: usize| (index / 3 % side * (index % 3 + 1) + index / side / 2) as u8;
    let pixels = Vec::from_iter((0..count * side * side * 3).map(value));
    let tensor = Tensor::from_slice(&pixels, (count, side, side, 3), &Device::Cpu)?;
    Ok((pixels.chunks(side * side * 3).map(Vec::from).collect(), tensor))
}

/// Clips of eight frames: as many as two threads or a GPU take at once.
fn frames(model: Result<Pretrained>, device: &Device) -> Result<Workload> {
    let model = model?;
    let tower = model.clip_encoder(model.grid(), device, &mut Events(&mut |_| {}))?;
    let on_cpu = if model.name == XCLIP { 16 } else { 8 };
    let count = if device.is_cpu() { on_cpu } else { model.settings.batch };
    let (pictures, tensor) = pictures(count, tower.side())?;
    let clip = |own: &[Vec<u8>]| Frames { pictures: own.into(), order: (0..own.len()).collect() };
    let clips = Vec::from_iter(pictures.chunks(8).map(clip));
    let embed = move || {
        let features = tower.encode(&Vec::from_iter(&clips), Default::default())?;
        Ok(features.into_iter().flat_map(|clip| clip.frames.values).collect())
    };
    repeated(embed, "pictures", tensor)
}

/// The peer gets their token ids, padded with −1.
fn sentences(TextTower { encoder, .. }: TextTower, count: usize) -> Result<Workload> {
    let lines = include_str!("../../corpora/everyday.en.txt").lines().take(count);
    let ids = lines.map(|line| encoder.tokenize(line)).collect::<Result<Vec<_>>>()?;
    let longest = ids.iter().map(Vec::len).max().unwrap_or(0);
    let padded = ids.iter().flat_map(|own| {
        own.iter().map(|&id| i64::from(id)).chain(std::iter::repeat(-1)).take(longest)
    });
    let tensor = Tensor::from_vec(padded.collect(), (count, longest), &Device::Cpu)?;
    repeated(move || encoder.encode(&ids), "ids", tensor)
}

/// Its numbers are the bytes of the answers, a line each.
fn answers(model: SmolVlm) -> Result<Workload> {
    let (pictures, tensor) = pictures(4, model.side())?;
    let questions = Vec::from_iter(pictures.into_iter().map(|own| (own, QUESTION.into())));
    let answer = move || Ok(model.answer(&questions)?.join("\n").bytes().map(f32::from).collect());
    repeated(answer, "pictures", tensor)
}
