//! A small picture of each clip: the frame that its regions are from. They are kept in the run, so
//! that a later report needs no clips, and follows no path that a run folder names.

use std::collections::BTreeMap;
use std::io::Cursor;

use base::{Error, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::{ImageFormat, RgbImage};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::encoders::RegionSpan;
use crate::encoders::pixels;
use crate::inputs::media::{Clip, Footage};
use crate::job::{Events, cancel, in_batches, storage};
use crate::model::ModelMetadata;
use crate::run::{Config, History, demo};

const VERSION: u32 = 1;
const FILE: &str = "thumbnails.json";
/// More would not fit into the page.
const MOST: usize = 1600;
const SIDE: u32 = 256;
const QUALITY: u8 = 65;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Thumbnails {
    /// By id, in base64.
    pictures: BTreeMap<String, String>,
    /// How many frames each has, side by side.
    #[serde(skip)]
    pub(super) frames: usize,
}

impl Thumbnails {
    /// The stored thumbnails, plus new ones for the first `ids` that have a file. An unreadable clip
    /// only causes a warning.
    pub(super) fn gather(
        history: &History,
        ids: &[&str],
        footage: &dyn Fn(&str) -> Option<Footage>,
        events: &mut Events,
    ) -> Result<Self> {
        if ids.is_empty() {
            return Ok(Self::default());
        }
        let settings = Config::of_run(&history.path)?.0;
        if settings.demo.clips > 0 {
            let draw = |id: &&str| {
                let mut bytes = Cursor::new(Vec::new());
                demo::film(id, settings.seed).write_to(&mut bytes, ImageFormat::Png).ok()?;
                Some(((*id).to_owned(), BASE64_STANDARD.encode(bytes.into_inner())))
            };
            let pictures = ids.par_iter().filter_map(draw).collect();
            return Ok(Self { pictures, frames: pixels::FRAMES });
        }
        let path = history.path.join(FILE);
        let mut kept =
            if path.exists() { storage::read_versioned(&path, VERSION)? } else { Self::default() };
        // They go into the page unescaped, so anything but base64 is dropped.
        kept.pictures.retain(|_, picture| BASE64_STANDARD.decode(picture).is_ok());
        kept.frames = 1;
        let files = ids.iter().filter_map(|&id| Some((id, footage(id)?))).take(MOST);
        let missing: Vec<_> = files.filter(|(id, _)| !kept.pictures.contains_key(*id)).collect();
        if missing.is_empty() {
            return Ok(kept);
        }
        let (metadata, _) = ModelMetadata::load(&history.model())?;
        // The picture under an attention map is the regions' frame or, for all frames, the middle one.
        let frames = match metadata.backbone.regions {
            RegionSpan::FirstFrame => {
                metadata.sampled_frames.unwrap_or(settings.clips.frames(None, false))
            }
            RegionSpan::AllFrames => 1,
        };
        let made = in_batches("making thumbnails", &missing, events, |batch| {
            let draw = cancel::inherited(|footage: &Footage| footage.thumbnail(frames));
            Ok(batch.par_iter().map(|(id, footage)| (*id, draw(footage))).collect())
        })?;
        let mut errors = Vec::new();
        for (id, picture) in made {
            match picture {
                Ok(picture) => drop(kept.pictures.insert(id.into(), picture)),
                Err(error) => errors.push(error),
            }
        }
        if let Some(first) = errors.first() {
            events.warn(format!("{} clips get no thumbnail; the first: {first}", errors.len()));
        }
        storage::write_versioned(&path, VERSION, &kept).map(|()| kept)
    }

    /// Empty for a clip that has none.
    pub(super) fn of(&self, id: &str) -> &str {
        self.pictures.get(id).map_or("", String::as_str)
    }
}

impl Footage {
    fn thumbnail(&self, frames: usize) -> Result<String> {
        let clip = &self.clip;
        if !self.is_unchanged() {
            let problem = "it has changed or gone since its features were extracted";
            return Err(Error::in_file(&clip.path, problem));
        }
        jpeg(&clip.first_sample(frames, SIDE)?, clip)
    }
}

/// A `picture` of a `clip`, in base64.
pub(crate) fn jpeg(picture: &RgbImage, clip: &Clip) -> Result<String> {
    let mut bytes = Vec::new();
    let encoded = JpegEncoder::new_with_quality(&mut bytes, QUALITY).encode_image(picture);
    encoded.map_err(|cause| Error::in_file(&clip.path, cause.to_string()))?;
    Ok(BASE64_STANDARD.encode(bytes))
}
