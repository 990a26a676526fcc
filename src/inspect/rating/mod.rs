//! Blind, side-by-side rating of two systems' captions by people.

mod tally;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base::{Error, Result, examples, random};
use image::RgbImage;
use rand::Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::inputs::ids::{IdIndex, split_stretch_id};
use crate::inputs::media::{Clip, ImageFolders, Layout, Span, find_clips, require_ffmpeg};
use crate::inputs::read_hypotheses;
use crate::inspect::report::html::{Document, packed};
use crate::inspect::report::jpeg;
use crate::job::{Event, Events, storage};
pub use tally::{Preferences, Tally, tally};

const VERSION: u32 = 1;
const FRAMES: usize = 4;
const SIDE: usize = 224;
const PAGE: Document = Document {
    title: "Which caption is better?",
    body: "<main id=\"main\" class=\"stack\"><noscript>This page needs JavaScript.</noscript></main>\n",
    style: concat!(include_str!("../report/page/base.css"), include_str!("page.css")),
    script: concat!(
        "\"use strict\";\n",
        include_str!("../report/page/dom.js"),
        include_str!("page.js")
    ),
};

/// Settings for [`rating_page`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RatingOptions {
    /// Folders or files of the clips. Without them, only fluency is asked about.
    pub videos: Vec<PathBuf>,
    /// The most clips, drawn at random. By default 100.
    pub clips: usize,
    /// Decides which clips those are, and on which side each system is.
    pub seed: u64,
}

impl Default for RatingOptions {
    fn default() -> Self {
        Self { videos: vec![], clips: 100, seed: 0 }
    }
}

/// Which system wrote each caption. The page holds this packed, never shows it, and
/// copies it into the saved file.
#[derive(Serialize, Deserialize)]
struct Key {
    systems: [String; 2],
    /// By clip, whether the second system is on the left.
    swapped: BTreeMap<String, bool>,
}

#[derive(Serialize)]
struct Sheet<'a> {
    version: u32,
    key: String,
    items: Vec<Item<'a>>,
}

#[derive(Serialize)]
struct Item<'a> {
    clip: &'a str,
    captions: [&'a str; 2],
    picture: Option<String>,
}

/// Writes a page, which opens offline, on which a person compares the captions of two `systems`'
/// files without knowing which is which. It saves a file for [`tally`].
///
/// # Errors
///
/// If the files differ for no clip that they share, or none of those clips is in `videos`.
pub fn rating_page(
    systems: [&Path; 2],
    options: &RatingOptions,
    out: impl AsRef<Path>,
    mut on_event: impl FnMut(&Event),
) -> Result<()> {
    let (events, out) = (&mut Events(&mut on_event), out.as_ref());
    if out.extension().is_none_or(|ending| ending != "html") {
        let problem = "the page's name must end in .html, for a browser to open it";
        return Err(Error::in_file(out, problem));
    }
    let [first, second] = [read_hypotheses(systems[0])?, read_hypotheses(systems[1])?];
    let mut ids: Vec<&String> = first.keys().filter(|id| second.contains_key(*id)).collect();
    let shared = ids.len();
    ids.retain(|id| first[*id] != second[*id]);
    let overlap =
        format!("the files share {shared} clips, and their captions differ for {}", ids.len());
    if ids.is_empty() || options.clips == 0 {
        return Err(Error::Invalid(format!("{overlap}, so there is nothing to compare")));
    }
    events.note(overlap);
    let clips = files_of(&ids, &options.videos)?;
    let index = IdIndex::new(clips.iter().map(|clip| &clip.id));
    let lacking: Vec<&String> =
        ids.extract_if(.., |id| !clips.is_empty() && index.find(id).is_none()).collect();
    let lack = format!("{} clips have no file ({})", lacking.len(), examples(&lacking));
    match (ids.len(), lacking.len()) {
        (0, _) => return Err(Error::Invalid(format!("{lack}; name the folder that holds them"))),
        (_, 1..) => events.warn(format!("{lack}, and are left out")),
        _ => {}
    }
    if clips.iter().any(Clip::needs_ffmpeg) {
        require_ffmpeg()?;
    }
    let mut generator = random::stream(options.seed, "rating", 0);
    ids.shuffle(&mut generator);
    ids.truncate(options.clips);
    let swapped: BTreeMap<String, bool> =
        ids.iter().map(|&id| (id.clone(), generator.random())).collect();
    let pictures: Vec<_> =
        ids.par_iter().map(|id| index.find(id).map(|found| picture(&clips[found]))).collect();
    let mut items = Vec::new();
    for (id, picture) in ids.into_iter().zip(pictures) {
        let mut captions = [first[id].as_str(), &second[id]];
        captions.rotate_left(usize::from(swapped[id]));
        let picture = picture.and_then(|found| {
            found.map_err(|error| events.warn(format!("no picture of {error}"))).ok()
        });
        items.push(Item { clip: id, captions, picture });
    }
    let key = packed(&Key { systems: systems.map(|path| path.display().to_string()), swapped });
    storage::write(out, |file| PAGE.write(&Sheet { version: VERSION, key, items }, &[], file))
}

/// The clips in `videos`. A folder of numbered images is one clip, unless no id then matches.
fn files_of(ids: &[&String], videos: &[PathBuf]) -> Result<Vec<Clip>> {
    if videos.is_empty() {
        return Ok(vec![]);
    }
    let find = |image_folders| {
        find_clips(videos, Layout { image_folders, has_classes: false }, &mut Events(&mut |_| {}))
    };
    let mut clips = find(ImageFolders::Auto)?;
    clips.extend(segments_of(ids, &clips));
    let index = IdIndex::new(clips.iter().map(|clip| &clip.id));
    let has_match = ids.iter().any(|id| index.find(id).is_some());
    if has_match { Ok(clips) } else { find(ImageFolders::Stills) }
}

/// The segments of `videos` that ids such as `tape@3-9` name, as far as they can be read.
fn segments_of(ids: &[&String], videos: &[Clip]) -> Vec<Clip> {
    let index = IdIndex::new(videos.iter().map(|clip| &clip.id));
    let mut spans: BTreeMap<usize, Vec<Span>> = BTreeMap::new();
    for (video, timing) in ids.iter().filter_map(|id| split_stretch_id(id)) {
        if let Some((video, seconds)) = index.find(video).zip(timing.seconds()) {
            spans.entry(video).or_default().push(Span::Seconds(seconds));
        }
    }
    let segments = spans.iter().flat_map(|(&video, spans)| videos[video].stretches(spans));
    segments.flatten().flatten().collect()
}

/// A still, or some frames side by side.
fn picture(clip: &Clip) -> Result<String> {
    if clip.is_still() {
        return jpeg(&clip.first_sample(1, 2 * SIDE as u32)?, clip);
    }
    let frames = clip.frames(FRAMES, SIDE)?;
    let pixel = |x: u32, y: u32| {
        let picture = &frames.pictures[frames.order[x as usize / SIDE]];
        image::Rgb(std::array::from_fn(|colour| {
            picture[3 * (y as usize * SIDE + x as usize % SIDE) + colour]
        }))
    };
    jpeg(&RgbImage::from_fn((FRAMES * SIDE) as u32, SIDE as u32, pixel), clip)
}
