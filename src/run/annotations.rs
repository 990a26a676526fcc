//! One data set's clips with their labels, captions and references, saying what is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::data_sets::{clips_of, has_class_folders};
use crate::config::{DataSet, Settings};
use crate::data::ids::IdIndex;
use crate::data::{CaptionList, Label, LabelList, Split, quoted, read_label_list};
use crate::events::{Events, examples};
use crate::features::FeatureStore;
use crate::media::{Clip, folder_labels};
use crate::{Error, Result, metrics};

/// By the clip's place among its set's ids.
pub(super) type ByClip<T> = BTreeMap<usize, Vec<T>>;

pub(super) enum Clips {
    Stored(FeatureStore),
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
}

/// Finds the clips that a file names.
struct Matching<'a, 'e> {
    ids: &'a [String],
    index: IdIndex,
    /// What a clip that cannot be found lacks, and where it was sought.
    words: [&'a str; 2],
    /// Clips that their lists keep for other uses.
    held_out: BTreeSet<usize>,
    events: &'a mut Events<'e>,
}

impl Annotated {
    pub(super) fn read(
        name: &str,
        set: &DataSet,
        settings: &Settings,
        events: &mut Events,
    ) -> Result<Self> {
        let clips = match (&set.videos, &set.features) {
            (Some(videos), store) => Clips::Files {
                clips: clips_of(set, videos, settings, events)?,
                store: store.clone(),
            },
            (_, Some(features)) => Clips::Stored(FeatureStore::open(features)?),
            _ => Clips::Absent,
        };
        let label_list = match (&set.labels, &clips) {
            (Some(path), _) => Some((path, read_label_list(path, settings.labels.split)?)),
            (_, Clips::Files { clips, .. }) if has_class_folders(set) => {
                set.videos.as_ref().zip(Some(folder_labels(clips)))
            }
            _ => None,
        };
        let [caption_list, reference_list] = [&set.captions, &set.val].map(|path| {
            path.as_ref().map(|path| CaptionList::read(path).map(|list| (path, list))).transpose()
        });
        let (caption_list, reference_list) = (caption_list?, reference_list?);
        let (ids, words): (Vec<String>, _) = match &clips {
            Clips::Stored(store) => (store.ids().into(), ["features", "feature store"]),
            Clips::Files { clips, .. } => {
                (clips.iter().map(|clip| clip.id.clone()).collect(), ["file", "folder of clips"])
            }
            Clips::Absent => {
                let labelled =
                    label_list.iter().flat_map(|(_, list)| &list.labels).map(|label| &label.clip);
                let captioned = caption_list
                    .iter()
                    .chain(&reference_list)
                    .flat_map(|(_, list)| list.captions.keys());
                (
                    BTreeSet::from_iter(labelled.chain(captioned).cloned()).into_iter().collect(),
                    [""; 2],
                )
            }
        };

        let index = match &clips {
            Clips::Stored(store) => store.index.clone(),
            Clips::Files { clips, .. } => {
                IdIndex::new(&ids).with_files(clips.iter().map(|clip| (&*clip.id, &*clip.path)))
            }
            Clips::Absent => IdIndex::new(&ids),
        };
        let mut matching = Matching { ids: &ids, index, words, held_out: BTreeSet::new(), events };
        let mut labels = label_list
            .map(|(path, list)| matching.labels(path, list))
            .transpose()?
            .unwrap_or_default();
        let mut sentences = |list: Option<(&PathBuf, _)>, part| {
            list.map_or(Ok(ByClip::new()), |(path, list)| matching.sentences(path, list, part))
        };
        let (captions, references) =
            (sentences(caption_list, Split::Train)?, sentences(reference_list, Split::Validation)?);
        if let Some(path) = set.val.as_ref().filter(|_| references.len() < 2) {
            return Err(Error::in_file(
                path,
                "CIDEr of one clip is always 0, so it cannot choose an iteration; add clips, or train without references",
            ));
        }
        if has_class_folders(set) {
            // Nobody chose to label the validation clips: they only lie in the same folders.
            labels.retain(|clip, _| !references.contains_key(clip));
        }
        let Matching { held_out, index, .. } = matching;
        let annotated = Self {
            name: name.into(),
            clips,
            ids,
            index,
            labels,
            captions,
            captions_file: set.captions.clone(),
            references,
        };
        annotated.report(&held_out, events);
        Ok(annotated)
    }

    pub(super) fn is_trained_on(&self, clip: usize) -> bool {
        self.labels.contains_key(&clip) || self.captions.contains_key(&clip)
    }

    pub(super) fn is_used(&self, clip: usize) -> bool {
        self.is_trained_on(clip) || self.references.contains_key(&clip)
    }

    /// The files that are trained or validated on.
    pub(super) fn used_files(&self) -> Vec<Clip> {
        let Clips::Files { clips, .. } = &self.clips else { return vec![] };
        clips
            .iter()
            .enumerate()
            .filter(|(clip, _)| self.is_used(*clip))
            .map(|entry| entry.1.clone())
            .collect()
    }

    /// Labelled, captioned and validation clips.
    pub(super) fn sizes(&self) -> [usize; 3] {
        let weak = self.labels.keys().filter(|clip| !self.captions.contains_key(clip));
        [weak.count(), self.captions.len(), self.references.len()]
    }

    fn report(&self, held_out: &BTreeSet<usize>, events: &mut Events) {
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
            let unused =
                ids_where(&|clip| !self.is_used(clip) && held_out.contains(&clip) == is_held_out);
            if !unused.is_empty() {
                events.note(format!(
                    "{} clips {reason}, and are not used ({})",
                    unused.len(),
                    examples(&unused)
                ));
            }
        }
    }
}

impl Matching<'_, '_> {
    fn labels(&mut self, path: &Path, list: LabelList) -> Result<ByClip<Label>> {
        if list.labels.is_empty() {
            return Err(Error::in_file(
                path,
                "the clips have no labels; put each class in a folder of its name, or give --labels",
            ));
        }
        if list.marked_otherwise > 0 {
            self.events.warn(format!(
                "{}: {} rows are marked for validation or testing, and are trained on all the same; remove them if they should not be",
                path.display(),
                list.marked_otherwise
            ));
        }
        self.held_out.extend(list.held_out.iter().filter_map(|id| self.index.find(id)));
        self.by_clip(list.labels.into_iter().map(|label| (label.clip.clone(), label)), path)
    }

    fn sentences(
        &mut self,
        path: &Path,
        mut list: CaptionList,
        part: Split,
    ) -> Result<ByClip<String>> {
        self.held_out.extend(list.keep(part).iter().filter_map(|id| self.index.find(id)));
        if list.captions.is_empty() {
            let part = if part == Split::Train { "training" } else { "validation" };
            return Err(Error::in_file(
                path,
                format!("its split marks no clip for {part}; mark some, or name another file"),
            ));
        }
        if list.in_other_languages > 0 {
            self.events.note(format!(
                "{}: left out {} captions that are not in English",
                path.display(),
                list.in_other_languages
            ));
        }
        let (mut entries, mut blank) = (Vec::new(), Vec::new());
        for (id, captions) in list.captions {
            let (wordless, worded): (Vec<_>, Vec<_>) =
                captions.into_iter().partition(|caption| metrics::tokenize(caption).is_empty());
            blank.extend((!wordless.is_empty() || worded.is_empty()).then(|| id.clone()));
            entries.extend(worded.into_iter().map(|caption| (id.clone(), caption)));
        }
        if entries.is_empty() {
            return Err(Error::in_file(
                path,
                "no caption has a word in it; write each clip's captions",
            ));
        }
        if !blank.is_empty() {
            self.events.warn(format!(
                "{}: left out the empty captions of {} clips ({})",
                path.display(),
                blank.len(),
                examples(&blank)
            ));
        }
        self.by_clip(entries.into_iter(), path)
    }

    /// Groups a file's entries by clip. Those whose clip is not there are reported and left out.
    fn by_clip<T>(
        &mut self,
        entries: impl Iterator<Item = (String, T)>,
        path: &Path,
    ) -> Result<ByClip<T>> {
        let (mut found, mut missing) = (ByClip::new(), BTreeSet::new());
        let mut folders = BTreeMap::new();
        for (id, entry) in entries {
            let Some(clip) = self.index.find(&id) else {
                missing.insert(id);
                continue;
            };
            if let Some(folder) = id.rsplit(['/', '\\']).nth(1)
                && *folders.entry(clip).or_insert_with(|| folder.to_owned()) != folder
            {
                let (own, other) = (quoted(&self.ids[clip]), quoted(&folders[&clip]));
                let problem = format!(
                    "{own} is listed in the folders {other} and {}, but there is only one such clip; remove the other",
                    quoted(folder)
                );
                return Err(Error::in_file(path, problem));
            }
            found.entry(clip).or_default().push(entry);
        }
        let (missing, [lacked, place]) = (Vec::from_iter(missing), self.words);
        if found.is_empty() {
            let (these, there) = (examples(&missing), examples(self.ids));
            let problem = format!(
                "none of its clips ({these}) is in the {place} ({there}); use the same ids in both"
            );
            return Err(Error::in_file(path, problem));
        }
        if !missing.is_empty() {
            self.events.warn(format!(
                "{}: left out {} clips that have no {lacked} ({})",
                path.display(),
                missing.len(),
                examples(&missing)
            ));
        }
        Ok(found)
    }
}
