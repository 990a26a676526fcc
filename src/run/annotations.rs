//! One data set's clips with their labels, captions and references, saying what is left out.

mod clip_list;
mod copies;
pub(crate) mod listed;
mod parts;

use std::collections::BTreeMap;
use std::path::PathBuf;

use base::{Error, Result, examples};

use super::data_sets::{clips_of, has_class_folders};
use crate::encoders::features::FeatureStore;
use crate::inputs::ids::{IdIndex, split_stretch_id};
use crate::inputs::media::Clip;
use crate::inputs::{Label, Split};
use crate::job::Events;
use crate::run::config::{DataSet, Settings};
use clip_list::ClipList;
pub(super) use copies::leave_out_copies;
use parts::Part;

/// Keyed by the clip's index in its data set's ids.
pub(super) type ByClip<T> = BTreeMap<usize, Vec<T>>;

pub(super) enum Clips {
    Stored(Box<FeatureStore>),
    /// To be extracted into the store named, or else into the run.
    Files {
        clips: Vec<Clip>,
        store: Option<PathBuf>,
    },
    /// Only `check` can do without.
    Absent,
}

pub(super) struct Annotated {
    pub(super) name: String,
    pub(super) clips: Clips,
    pub(super) ids: Vec<String>,
    pub(super) index: IdIndex,
    pub(super) labels: ByClip<Label>,
    pub(super) captions: ByClip<String>,
    pub(super) captions_file: Option<PathBuf>,
    pub(super) references: ByClip<String>,
    /// For each segment that cannot be read, its file, the cause and the fix.
    pub(super) errors: Vec<String>,
}

impl Annotated {
    pub(super) fn read(
        name: &str,
        set: &DataSet,
        settings: &Settings,
        events: &mut Events,
    ) -> Result<Self> {
        let files = set.videos.as_ref().map(|videos| clips_of(set, videos, settings, events));
        let files = files.transpose()?;
        let stored = set.features.as_ref().filter(|_| files.is_none());
        let store = stored.map(FeatureStore::open).transpose()?;
        let labels = Part::of_labels(set, files.as_deref(), settings, events)?;
        let mut sentences = |path: &Option<PathBuf>, part| {
            path.as_ref().map(|path| Part::of_captions(path, part, events)).transpose()
        };
        let captions = sentences(&set.captions, Split::Train)?;
        let references = sentences(&set.val, Split::Validation)?;
        let parts = [&labels, &captions, &references];
        let mut list = match (files, &store) {
            (Some(files), _) => ClipList::of_files(files),
            (_, Some(store)) => ClipList::of_store(store),
            _ => {
                ClipList::of_names(parts.into_iter().flatten().flat_map(|part| &part.records.rows))
            }
        };

        let mut labels = labels.map_or(Ok(ByClip::new()), |part| part.labels(&mut list, events))?;
        let mut sentences = |part: Option<Part>| {
            part.map_or(Ok(ByClip::new()), |part| part.sentences(&mut list, events))
        };
        let (captions, references) = (sentences(captions)?, sentences(references)?);
        if let Some(path) = set.val.as_ref().filter(|_| references.len() < 2) {
            let problem = "CIDEr of one clip is always 0, so it cannot choose an iteration; add clips, or train without references";
            return Err(Error::in_file(path, problem));
        }
        if has_class_folders(set) {
            // Nobody chose to label the validation clips: they only lie in the same folders.
            labels.retain(|clip, _| !references.contains_key(clip));
        }
        let clips = match (&set.videos, store) {
            (Some(_), _) => {
                Clips::Files { clips: std::mem::take(&mut list.files), store: set.features.clone() }
            }
            (_, store) => store.map_or(Clips::Absent, |store| Clips::Stored(store.into())),
        };
        let annotated = Self {
            name: name.into(),
            clips,
            ids: std::mem::take(&mut list.ids),
            index: list.index.clone(),
            labels,
            captions,
            captions_file: set.captions.clone(),
            references,
            errors: std::mem::take(&mut list.errors),
        };
        annotated.report(&list, events);
        Ok(annotated)
    }

    pub(super) fn is_trained_on(&self, clip: usize) -> bool {
        self.labels.contains_key(&clip) || self.captions.contains_key(&clip)
    }

    /// The index and id of each clip that is trained on.
    pub(super) fn training_clips(&self) -> impl Iterator<Item = (usize, &String)> {
        self.ids.iter().enumerate().filter(|(clip, _)| self.is_trained_on(*clip))
    }

    /// A clip's labels, as the user spells them.
    pub(super) fn label_texts(&self, clip: usize) -> impl Iterator<Item = &String> {
        self.labels.get(&clip).into_iter().flatten().map(|label| &label.text)
    }

    pub(super) fn is_used(&self, clip: usize) -> bool {
        self.is_trained_on(clip) || self.references.contains_key(&clip)
    }

    /// Whether the captions of this clip or video must be kept out of the corpus: they would leak
    /// supervision to a labelled clip, or inflate the score of a validation clip.
    pub(super) fn hides_captions_of(&self, id: &str) -> bool {
        let video = split_stretch_id(id).map_or(id, |(video, _)| video);
        let segments = self.index.stretches_of(video).into_iter().flat_map(BTreeMap::values);
        let mut clips = self.index.find(video).into_iter().chain(segments.copied());
        clips.any(|clip| self.is_used(clip) && !self.captions.contains_key(&clip))
    }

    /// The files that are trained or validated on.
    pub(super) fn used_files(&self) -> Vec<Clip> {
        let Clips::Files { clips, .. } = &self.clips else { return vec![] };
        let used = (0..clips.len()).filter(|&clip| self.is_used(clip));
        used.map(|clip| clips[clip].clone()).collect()
    }

    /// The numbers of clips that have only labels, that have captions, and that have references.
    pub(super) fn sizes(&self) -> [usize; 3] {
        let weak = self.labels.keys().filter(|clip| !self.captions.contains_key(clip));
        [weak.count(), self.captions.len(), self.references.len()]
    }

    fn report(&self, list: &ClipList, events: &mut Events) {
        let ids_where = |test: &dyn Fn(usize) -> bool| -> Vec<&String> {
            (0..self.ids.len()).filter(|&clip| test(clip)).map(|clip| &self.ids[clip]).collect()
        };
        let shared =
            ids_where(&|clip| self.references.contains_key(&clip) && self.is_trained_on(clip));
        if !shared.is_empty() {
            events.warn(format!(
                "{} validation clips are also trained on ({}), which flatters their score",
                shared.len(),
                examples(&shared)
            ));
        }
        for (is_held_out, reason) in
            [(true, "are not in the training split"), (false, "have no label or caption")]
        {
            let is_unused = |clip| !self.is_used(clip) && !list.cut.contains(&clip);
            let unused =
                ids_where(&|clip| is_unused(clip) && list.held_out.contains(&clip) == is_held_out);
            if !unused.is_empty() {
                let (count, ids) = (unused.len(), examples(&unused));
                events.note(format!("{count} clips {reason}, and are not used ({ids})"));
            }
        }
    }
}
