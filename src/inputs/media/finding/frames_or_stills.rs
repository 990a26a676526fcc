//! Decides whether each folder of numbered images is one clip, or a clip for each image.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use base::{Result, examples};
use rayon::prelude::*;

use super::likeness::look_like_frames;
use crate::inputs::Split;
use crate::inputs::media::classes::ClassFolders;
use crate::inputs::media::{Clip, frame_folders};
use crate::job::Events;

/// Among so many folders of one kind, a large majority decides for all. A clip with fast cuts then
/// stays a clip among clips, and a burst of photos stays photos among photos.
const VOTERS: usize = 5;
const MAJORITY: f32 = 0.8;

/// Replaces each folder of stills by a clip for each image. A folder's `folders` still ends with
/// its own name.
pub(super) fn decide(
    clips: Vec<Clip>,
    has_classes: bool,
    events: &mut Events,
) -> Result<Vec<Clip>> {
    let classes = ClassFolders::of(&clips);
    let names: BTreeSet<_> =
        classes.training.iter().filter_map(|clip| clip.folders.get(classes.level)).collect();
    let class_depth = (names.len() > 1).then_some(classes.level + 1);
    let is_class = |clip: &Clip| {
        let inner = clip.folders.iter().filter(|name| Split::of_folder(name).is_none()).count();
        has_classes
            && (inner <= 1 && clip.folders.len() <= 2 || Some(clip.folders.len()) == class_depth)
    };
    // Folders are of one kind if they are equally deep, and their images are named alike.
    let look = |clip: &Clip| {
        let images = clip.files()?;
        let kind = (clip.folders.len(), frame_folders::series(&images[0]));
        Ok((clip.path.clone(), (kind, images.len() > 1 && look_like_frames(&images))))
    };
    let undecided = clips.par_iter().filter(|clip| clip.is_folder && !is_class(clip));
    let looks: BTreeMap<PathBuf, _> = undecided.map(look).collect::<Result<_>>()?;
    let mut votes = BTreeMap::<_, [usize; 2]>::new();
    looks.values().for_each(|(kind, vote)| votes.entry(kind).or_default()[usize::from(*vote)] += 1);
    let holds_frames = |(kind, own): &(_, bool)| {
        let (against, all) = (votes[kind][usize::from(!own)], votes[kind].iter().sum::<usize>());
        *own != (all >= VOTERS && against as f32 >= MAJORITY * all as f32)
    };

    let (mut decided, mut of_frames, mut of_photos) = (Vec::new(), Vec::new(), Vec::new());
    for clip in clips {
        let name = || clip.path.file_name().unwrap_or(".".as_ref()).to_string_lossy().into_owned();
        let is_frames = looks.get(&clip.path).map(holds_frames);
        match is_frames {
            Some(true) => of_frames.push(name()),
            Some(false) => of_photos.push(name()),
            None => {}
        }
        if clip.is_folder && is_frames != Some(true) {
            let mut images = clip.files()?;
            images.sort();
            let still = |path| Clip { path, is_folder: false, ..clip.clone() };
            decided.extend(images.into_iter().map(still));
        } else {
            decided.push(clip);
        }
    }
    let mut note = |names: Vec<String>, read_as: &str, otherwise: &str| {
        if !names.is_empty() {
            let what = format!("{} folders of numbered images are read as {read_as}", names.len());
            events.note(format!("{what} ({}); if they are {otherwise}", examples(&names)));
        }
    };
    note(of_frames, "a clip each", "separate pictures, set clips.image_folders=stills");
    let as_photos = "separate pictures, since they look unlike";
    note(of_photos, as_photos, "frames, set clips.image_folders=frames");
    Ok(decided)
}
