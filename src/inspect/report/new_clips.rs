//! `caption --report`: new clips on one page, each with its frames, caption, confidence and reasons.

use std::collections::BTreeMap;
use std::path::Path;

use base::{Error, Result};
use image::RgbImage;
use image::imageops::replace;
use rayon::prelude::*;
use serde::Serialize;

use super::atlas::forms;
use super::html::NEW_CLIPS;
use super::{Steerable, jpeg};
use crate::inputs::Rule;
use crate::inputs::ids::has_ending;
use crate::inputs::media::{Clip, Footage};
use crate::inspect::Provenance;
use crate::job::{Events, cancel, in_batches, storage};
use crate::model::{CaptionModel, Prediction, Reasoned};
use crate::run::History;

const FRAMES: usize = 4;
const SIDE: u32 = 224;
/// More clips' frames would make the page slow to open.
const MOST_PICTURED: usize = 1000;

/// Gathers clips as they are captioned.
pub(crate) struct NewClips<'a> {
    path: &'a Path,
    history: History,
    provenance: Provenance,
    clips: Vec<NewClip>,
    footage: BTreeMap<String, Footage>,
}

#[derive(Serialize)]
struct NewClip {
    clip: String,
    #[serde(flatten)]
    reasoned: Reasoned,
    /// The likeliest, with the probability of each.
    classes: Vec<(String, f32)>,
}

#[derive(Serialize)]
struct Index<'a> {
    clips: &'a [NewClip],
    steering: &'a [Rule],
    /// The spellings of each concept.
    forms: Vec<Vec<String>>,
    #[serde(flatten)]
    steerable: Steerable,
}

impl<'a> NewClips<'a> {
    /// `footage` has the files of clips that will be given without theirs.
    pub(crate) fn new(
        run: &Path,
        path: &'a Path,
        footage: BTreeMap<String, Footage>,
    ) -> Result<Self> {
        // Or `--report a.mp4 b.mp4`, with the page's name forgotten, would overwrite a video.
        if !has_ending(path, &["html", "htm"]) {
            return Err(Error::in_file(
                path,
                "the report is a web page; give it a name that ends in .html",
            ));
        }
        let history = History::open(run)?;
        Ok(Self {
            provenance: Provenance::load(&history.model())?,
            path,
            history,
            clips: vec![],
            footage,
        })
    }

    pub(crate) fn add(
        &mut self,
        id: &str,
        clip: Option<&Clip>,
        prediction: &Prediction,
        model: &CaptionModel,
    ) {
        let reasoned = self.provenance.credited(model.reasoned(prediction));
        self.clips.push(NewClip {
            clip: id.into(),
            reasoned,
            classes: model.likeliest_classes(prediction),
        });
        let clip = clip.filter(|_| self.clips.len() <= MOST_PICTURED);
        self.footage.extend(
            clip.map(|clip| (id.into(), Footage { clip: clip.clone(), fingerprint: None })),
        );
    }

    pub(crate) fn write(self, events: &mut Events) -> Result<()> {
        let pictured = &self.clips[..self.clips.len().min(MOST_PICTURED)];
        let draw = |own: &NewClip| {
            let footage = self.footage.get(&own.clip).filter(|own| own.is_unchanged());
            footage.and_then(|own| strip(&own.clip).ok()).unwrap_or_default()
        };
        let pictures = in_batches("making thumbnails", pictured, events, |batch| {
            Ok(batch.par_iter().map(cancel::inherited(&draw)).collect())
        })?;
        let (progress, steerable) = (self.history.progress()?, Steerable::of(&self.history)?);
        let index = Index {
            clips: &self.clips,
            steering: progress.rules(),
            forms: forms(&self.provenance.graph),
            steerable,
        };
        storage::write(self.path, |file| {
            NEW_CLIPS.write(&index, &[("pictures", &pictures.join("\n"))], file)
        })
    }
}

/// A clip's frames side by side, as a JPEG in base64.
fn strip(clip: &Clip) -> Result<String> {
    let frames = clip.samples(FRAMES, SIDE)?;
    let (width, height) = frames[0].dimensions();
    let mut strip = RgbImage::new(width * frames.len() as u32, height);
    for (frame, left) in frames.iter().zip((0..).step_by(width as usize)) {
        replace(&mut strip, frame, left, 0);
    }
    jpeg(&strip, clip)
}
