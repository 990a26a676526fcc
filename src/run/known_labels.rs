//! What the user already knows of the clips to caption.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base::{Error, Result, examples};

use super::annotations::listed::{ClipTable, Listed};
use crate::encoders::features::FeatureStore;
use crate::inputs::media::{Clip, find_clips};
use crate::inputs::{Label, Split};
use crate::job::Events;
use crate::model::CaptionModel;
use crate::run::config::Settings;

/// Where the labels of clips to caption are. A caption agrees with its clip's label.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum KnownLabels {
    /// Nowhere: the model predicts them.
    #[default]
    None,
    /// In the names of the clips' folders.
    Folders,
    /// In a file, in any form that training takes. A timed row is a segment of its video, and a
    /// clip that the file leaves out is captioned without a label.
    File {
        /// The file.
        labels: PathBuf,
        /// Names for its classes, if they are numbers.
        classes: Option<PathBuf>,
    },
    /// Nowhere, but this file lists the segments to caption. Its labels and captions are not used.
    Segments(PathBuf),
}

/// Clips to caption, which are files or ids, with the labels of those that have any.
pub(crate) struct Known<T> {
    pub(crate) clips: Vec<T>,
    pub(crate) labels: BTreeMap<String, Vec<Label>>,
    pub(crate) skipped: Vec<String>,
}

impl<T> Known<T> {
    pub(crate) fn unlabelled(clips: Vec<T>) -> Self {
        Self { clips, labels: BTreeMap::new(), skipped: vec![] }
    }
}

impl KnownLabels {
    /// From what `caption` takes as `--labels`, which may be `folders`, `--classes` and `--segments`.
    pub fn named(
        labels: Option<PathBuf>,
        classes: Option<PathBuf>,
        segments: Option<PathBuf>,
    ) -> Self {
        match labels {
            None => segments.map_or(Self::None, Self::Segments),
            Some(labels) if labels.as_os_str() == "folders" => Self::Folders,
            Some(labels) => Self::File { labels, classes },
        }
    }

    pub(crate) fn of_files(
        &self,
        paths: &[PathBuf],
        settings: &Settings,
        model: &CaptionModel,
        events: &mut Events,
    ) -> Result<Known<Clip>> {
        let has_classes = *self == Self::Folders;
        let clips = find_clips(paths, settings.layout(has_classes), events)?;
        if let Some(table) = self.table() {
            let listed = table.of_clips(clips, settings, events)?;
            return Ok(self.of_listed(listed, |clip| &clip.id, events));
        }
        let label = |clip: &Clip| Some((clip.id.clone(), vec![folder_label(clip, model)?]));
        let labels = clips.iter().filter(|_| has_classes).filter_map(label).collect();
        Ok(Known { clips, labels, skipped: vec![] })
    }

    /// Only the clips that `ids` names, if any.
    pub(crate) fn of_store(
        &self,
        features: &FeatureStore,
        ids: Option<&[String]>,
        settings: &Settings,
        events: &mut Events,
    ) -> Result<Known<String>> {
        if *self == Self::Folders {
            let problem = "stored features lie in no folders; give a file of labels";
            return Err(Error::Invalid(problem.into()));
        }
        let Some(table) = self.table() else {
            return Ok(Known::unlabelled(ids.unwrap_or(features.ids()).to_vec()));
        };
        let mut listed = table.of_store(features, settings, events)?;
        if let Some(ids) = ids {
            let labels = BTreeMap::from_iter(listed.clips);
            let own = |id: &String| {
                Some((id.clone(), labels.get(&features.ids()[features.row(id)?])?.clone()))
            };
            listed.clips = ids.iter().filter_map(own).collect();
            listed.unlisted = ids.iter().filter(|id| own(id).is_none()).cloned().collect();
        }
        Ok(self.of_listed(listed, |id| id, events))
    }

    fn table(&self) -> Option<ClipTable<'_>> {
        match self {
            Self::None | Self::Folders => None,
            Self::File { labels, classes } => {
                Some(ClipTable { path: labels, classes: classes.as_deref(), needs_labels: true })
            }
            Self::Segments(path) => Some(ClipTable { path, classes: None, needs_labels: false }),
        }
    }

    fn of_listed<T>(
        &self,
        Listed { clips, unlisted, skipped }: Listed<T>,
        id: impl Fn(&T) -> &String,
        events: &mut Events,
    ) -> Known<T> {
        let uses_labels = matches!(self, Self::File { .. });
        if !unlisted.is_empty() {
            let count = unlisted.len();
            let examples = examples(&Vec::from_iter(unlisted.iter().map(&id)));
            let fate = if uses_labels { "are captioned without a label" } else { "are left out" };
            events.warn(format!("{count} clips are not in the file, and {fate} ({examples})"));
        }
        let labelled = clips.iter().filter(|_| uses_labels);
        let labels = labelled.map(|(clip, own)| (id(clip).clone(), own.clone())).collect();
        let unlisted = unlisted.into_iter().filter(|_| uses_labels);
        let clips = clips.into_iter().map(|clip| clip.0).chain(unlisted).collect();
        Known { clips, labels, skipped }
    }
}

/// The nearest folder around a clip that is one of the model's classes; else the outermost one
/// that is no split.
fn folder_label(clip: &Clip, model: &CaptionModel) -> Option<Label> {
    let path = std::path::absolute(&clip.path).ok()?;
    let named = path.ancestors().nth(clip.folders.len() + 1)?.file_name()?.to_string_lossy();
    let inner = || clip.folders.iter().map(String::as_str);
    let classes = model.classes.as_ref();
    let is_class =
        |name: &&str| classes.is_some_and(|all| !all.of_labels([*name].into_iter()).is_empty());
    let text = (inner().rev().chain([&*named]).find(is_class))
        .or_else(|| inner().chain([&*named]).find(|name| Split::of_folder(name).is_none()))?;
    Some(Label { clip: clip.id.clone(), text: text.into(), kind: None })
}
