//! Generated clips, written as the files that a user would bring. In each, one sprite acts while
//! another stands still. A label names either sprite, the action or the place, so no label says
//! who acts.

mod drawing;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base::{Error, Result, random};
use english::grammar::{present_participle, third_person};
use english::language::Language;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder, RgbImage};
use rand::Rng;
use rayon::prelude::*;

use crate::encoders::features::Stacked;
use crate::encoders::pixels::{self, FRAMES};
use crate::inputs::{ConceptKind, Label, write_labels};
use crate::job::{settings, storage};
use crate::run::{Config, Inputs, TransferInputs};
use drawing::Script;

settings! {
    /// The built-in demo.
    DemoSettings {
        /// Training clips to draw, in place of any inputs. 0 for a run on real data.
        clips: usize = 0, 0..=100_000;
        /// Then transfer the run to Spanish, with the shipped parallel text.
        spanish: bool = false;
    }
}

pub(crate) const CORPUS: &str = include_str!("../../../corpora/demo.en.conllu");
/// Validation clips, and as many test clips.
const HELD_OUT: usize = 100;
/// How many test clips are also saved as pictures, to try `caption` on.
const SAVED: usize = 8;

pub(crate) fn inputs(folder: &Path) -> Inputs {
    Inputs {
        features: Some(folder.join("features")),
        labels: Some(folder.join("labels.csv")),
        corpus: vec![folder.join("corpus.conllu")],
        validation: Some(folder.join("refs-val.json")),
        ..Inputs::default()
    }
}

/// Writes the text from which the demo learns its second language.
pub(crate) fn spanish(folder: &Path) -> Result<(Language, TransferInputs)> {
    let texts = [
        ("parallel.en", include_str!("../../../corpora/demo-parallel.en.txt")),
        ("parallel.es", include_str!("../../../corpora/demo-parallel.es.txt")),
    ];
    let paths = texts.map(|(name, _)| folder.join(name));
    for (path, (_, text)) in paths.iter().zip(texts).filter(|entry| !entry.0.exists()) {
        storage::write(path, |file| file.write_all(text.as_bytes()))?;
    }
    Ok(("es".parse()?, TransferInputs { parallel: Some(paths), ..TransferInputs::default() }))
}

/// Writes what [`inputs`] names, and beside it true captions and some test clips as pictures.
pub(crate) fn write(folder: &Path, settings: &DemoSettings, seed: u64) -> Result<()> {
    let numbered = |split: &'static str| (0..).map(move |number| format!("{split}{number}"));
    let mut ids = Vec::from_iter(numbered("train").take(settings.clips));
    // Chance repeats some clips, and training would drop a validation clip that is a copy.
    let digest = |id: &String| storage::hash(film(id, seed).as_raw());
    let trained: BTreeSet<u64> = ids.par_iter().map(digest).collect();
    let new = numbered("val").take(10 * HELD_OUT).filter(|id| !trained.contains(&digest(id)));
    ids.extend(new.take(HELD_OUT).chain(numbered("test").take(HELD_OUT)));
    let draw = |id: &String| {
        let (script, mut generator) = script(id, seed);
        let regions = pixels::regions(&script.frames(&mut generator));
        let label = label(id, &script, generator.random_range(0..4));
        ((vec![pixels::whole(&regions)], regions), (label, references(&script)))
    };
    let ((frames, regions), (labels, references)): ((Vec<_>, Vec<_>), (Vec<_>, Vec<_>)) =
        ids.par_iter().map(draw).unzip();
    Stacked::write(&folder.join("features"), pixels::NAME, pixels::GRID, &ids, &frames, &regions)?;
    let labels = &labels[..settings.clips];
    storage::write(&folder.join("labels.csv"), |file| write_labels(labels, file))?;
    storage::write(&folder.join("corpus.conllu"), |file| file.write_all(CORPUS.as_bytes()))?;
    storage::write_lines(&folder.join("test.ids"), &ids[ids.len() - HELD_OUT..])?;
    for id in &ids[ids.len() - HELD_OUT..][..SAVED] {
        save_frames(id, seed, &folder.join("new-clips").join(id))?;
    }
    ["train", "val", "test"].into_iter().try_for_each(|split| {
        let of_split: BTreeMap<_, _> =
            ids.iter().zip(&references).filter(|(id, _)| id.starts_with(split)).collect();
        storage::write(&folder.join(format!("refs-{split}.json")), |file| {
            Ok(serde_json::to_writer_pretty(file, &of_split)?)
        })
    })
}

/// As a folder of frames, which needs no ffmpeg to write or to read.
fn save_frames(id: &str, seed: u64, folder: &Path) -> Result<()> {
    let (script, mut generator) = script(id, seed);
    script.frames(&mut generator).iter().zip(1..).try_for_each(|(frame, number)| {
        let (pixels, side) = (frame.pixels.as_flattened(), frame.side as u32);
        storage::write(&folder.join(format!("frame{number}.png")), |file| {
            let written =
                PngEncoder::new(file).write_image(pixels, side, side, ExtendedColorType::Rgb8);
            written.map_err(std::io::Error::other)
        })
    })
}

/// A clip's frames side by side, without their noise.
pub(crate) fn film(id: &str, seed: u64) -> RgbImage {
    let (script, mut generator) = script(id, seed);
    let frames = script.clean_frames(&mut generator);
    let side = frames[0].side;
    RgbImage::from_fn((FRAMES * side) as u32, side as u32, |x, y| {
        frames[x as usize / side].pixels[y as usize * side + x as usize % side].into()
    })
}

fn script(id: &str, seed: u64) -> (Script, random::Generator) {
    let mut generator = random::stream(seed, &format!("demo clip {id}"), 0);
    (Script::random(&mut generator), generator)
}

fn label(clip: &str, script: &Script, choice: usize) -> Label {
    let text =
        [script.action.name(), script.actor.name, script.bystander.name, script.place.name][choice];
    let kind = if choice == 0 { ConceptKind::Action } else { ConceptKind::Object };
    Label { clip: clip.into(), text: text.into(), kind: Some(kind) }
}

fn references(Script { actor, bystander, action, place }: &Script) -> [String; 3] {
    let (actor, bystander, place) =
        (actor.name, bystander.name, format!("{} a {}", place.preposition, place.name));
    let (doing, does) = (present_participle(action.name()), third_person(action.name()));
    [
        format!("a {actor} is {doing} near a {bystander} {place}"),
        format!("a {actor} is {doing} {place}"),
        format!("a {actor} {does} near a {bystander}"),
    ]
}

/// Whether the config is a demo's. It is an error to give a demo any inputs but steering rules.
pub(crate) fn is_demo(config: &Config, inputs: &Inputs) -> Result<bool> {
    let is_demo = config.0.demo.clips > 0;
    let has_inputs = Inputs { steering: None, ..inputs.clone() } != Inputs::default();
    if is_demo && (has_inputs || !config.0.data.is_empty()) {
        let problem = "the demo brings its own clips; give no inputs, or use another config";
        return Err(Error::Invalid(problem.into()));
    }
    Ok(is_demo)
}
