//! Which data sets a run has, and their digests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use base::{Error, Result, quoted};
use rayon::prelude::*;

use super::annotations::{Annotated, Clips};
use super::folder::Digests;
use crate::encoders::features::{FeatureStore, id_in_run, source_clips};
use crate::inputs::media::{Clip, Footage, find_clips};
use crate::inputs::{has_sidecars, record_files};
use crate::job::{Events, storage};
use crate::knowledge::{is_shipped, is_to_be_written};
use crate::run::config::{DataSet, Settings};

/// What to train on, besides the config's `[[data]]` entries. Leave it empty with the `demo`
/// config, which brings its own data.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Inputs {
    /// A folder of videos, images or folders of frames. Without `labels` or `captions`, the names
    /// of its folders are the labels.
    pub videos: Option<PathBuf>,
    /// The feature store of the training and validation clips. With `videos`, the store to extract
    /// them into, in place of one in the run.
    pub features: Option<PathBuf>,
    /// Clips and their labels, in any form of [`read_labels`](crate::read_labels).
    pub labels: Option<PathBuf>,
    /// Names for numbered classes: one a line, or a number and a name.
    pub classes: Option<PathBuf>,
    /// Captions of clips, for supervised training. With `labels` too, the run uses both.
    pub captions: Option<PathBuf>,
    /// Files of sentences, plain or parsed, which need not describe these clips. If there are none:
    /// the training captions, and the shipped corpus if any clip has only labels.
    pub corpus: Vec<PathBuf>,
    /// References that choose when to stop and which iteration to keep.
    pub validation: Option<PathBuf>,
    /// A table of `rule,what,clip,label`: concepts and triplets to `ban` or `pin`, and a corrected
    /// `sentence` for a clip. New rules replace the run's from its next iteration on, and give a
    /// finished run a further one. Without a file, a run keeps the rules that it has.
    pub steering: Option<PathBuf>,
}

/// The config's data sets and then the command's, each with a name of its own, and their corpus.
pub(super) struct DataSets {
    pub(super) sets: Vec<(String, DataSet)>,
    /// As given, but for `written`; it may be empty.
    pub(super) corpus: Vec<PathBuf>,
    /// Whether a corpus is to be written from the clips.
    pub(super) writes: bool,
}

pub(super) fn lack(what: &str) -> Error {
    let advice = "to try capsprout without data, train the config `demo`";
    Error::Invalid(format!("training needs {what}; {advice}"))
}

pub(super) const CLIPS: &str = "a feature store (--features) or a folder of clips (--videos)";

impl DataSets {
    pub(super) fn gather(settings: &Settings, inputs: &Inputs) -> Result<Self> {
        let Inputs { videos, features, labels, classes, captions, corpus, validation, steering: _ } =
            inputs.clone();
        let (name, val) = (None, validation);
        let given = DataSet { name, videos, features, labels, classes, captions, val, corpus };
        let (mut sets, mut corpus, mut names) = (Vec::new(), Vec::new(), BTreeSet::new());
        for mut set in settings.data.iter().cloned().chain([given]) {
            corpus.append(&mut set.corpus);
            if has_class_folders(&set) && set.videos.as_deref().is_some_and(has_sidecars) {
                set.captions = set.videos.clone();
            }
            if set.classes.is_some() && set.labels.is_none() && !has_class_folders(&set) {
                return Err(Error::Invalid(
                    "classes name the numbers in a data set's labels; give them together with those labels".into(),
                ));
            }
            let paths = [&set.videos, &set.features, &set.labels, &set.captions, &set.val];
            let Some(path) = paths.into_iter().flatten().next() else { continue };
            if [&set.videos, &set.labels, &set.captions, &set.val].into_iter().all(Option::is_none)
            {
                let path = path.display();
                return Err(lack(&format!(
                    "labels (--labels) or captions (--captions) for {path}"
                )));
            }
            let name = match &set.name {
                Some(name) if is_plain(name) && !names.contains(name) => name.clone(),
                Some(name) => {
                    return Err(Error::Invalid(format!(
                        "a data set is named {}; give each its own name, of letters, digits, - and _",
                        quoted(name)
                    )));
                }
                None => format!("data{}", sets.len() + 1),
            };
            if !names.insert(name.clone()) {
                let problem = format!("two data sets are named {name}; give each its own name");
                return Err(Error::Invalid(problem));
            }
            sets.push((name, set));
        }
        if sets.is_empty() {
            return Err(lack(CLIPS));
        }
        let writes = corpus.extract_if(.., |path| is_to_be_written(path)).count() > 0;
        if writes && corpus.is_empty() {
            // A few hundred sentences cannot describe a clip that is unlike the sample.
            corpus.push("shipped".into());
        }
        Ok(Self { sets, corpus, writes })
    }

    /// The clips' files, by their ids in the run, as far as they are known.
    pub(super) fn footage(&self, settings: &Settings) -> Result<BTreeMap<String, Footage>> {
        let mut all = BTreeMap::new();
        for (name, set) in &self.sets {
            let mut add = |clip: Clip, fingerprint| {
                let id = id_in_run(&clip.id, name, self.sets.len());
                all.insert(id, Footage { clip, fingerprint });
            };
            if set.videos.is_some() {
                // Only the labels and captions say which segments are clips.
                let annotated = Annotated::read(name, set, settings, &mut Events(&mut |_| {}))?;
                if let Clips::Files { clips, .. } = annotated.clips {
                    clips.into_iter().for_each(|clip| add(clip, None));
                }
            } else if let Some(store) = &set.features {
                source_clips(store)?.for_each(|(clip, fingerprint)| add(clip, Some(fingerprint)));
            }
        }
        Ok(all)
    }

    pub(super) fn digests(&self, settings: &Settings) -> Result<Digests> {
        let (mut digests, mut files) = (Digests::new(), Vec::new());
        for (name, set) in &self.sets {
            let role = |role: &str| {
                if self.sets.len() == 1 { role.to_owned() } else { format!("{role} of {name}") }
            };
            match (&set.videos, &set.features) {
                (Some(videos), _) => {
                    let clips = clips_of(set, videos, settings, &mut Events(&mut |_| {}))?;
                    let line = |clip: &Clip| {
                        Some(format!("{:?}\n", (&clip.id, &clip.folders, clip.fingerprint().ok()?)))
                    };
                    let lines: String = clips.par_iter().filter_map(line).collect();
                    digests.insert(role("clips"), storage::digest(lines.as_bytes()));
                }
                (_, Some(features)) => {
                    files.push((role("features"), FeatureStore::files_of(features)?))
                }
                _ => return Err(lack(CLIPS)),
            }
            for (name, path) in [
                ("labels", &set.labels),
                ("classes", &set.classes),
                ("captions", &set.captions),
                ("validation references", &set.val),
            ] {
                let Some(path) = path else { continue };
                files.push((role(name), record_files(path, settings.labels.split)?));
            }
        }
        // A prepared run never reads its corpus again, so a later release may ship another.
        let (shipped, corpus): (Vec<_>, Vec<_>) =
            self.corpus.iter().cloned().partition(|path| is_shipped(path));
        digests.extend(shipped.first().map(|_| ("shipped corpus".into(), String::new())));
        digests.extend(self.writes.then(|| ("written corpus".into(), String::new())));
        let named = |file: &str| if file.is_empty() { vec![] } else { vec![PathBuf::from(file)] };
        files.extend([
            ("corpus".into(), corpus),
            ("word vectors".into(), named(&settings.words.file)),
            ("label lexicon".into(), named(&settings.labels.lexicon)),
        ]);
        for (role, files) in files.into_iter().filter(|(_, files)| !files.is_empty()) {
            digests.insert(role, storage::digest_files(&files)?);
        }
        Ok(digests)
    }
}

fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter))
}

/// Whether a set's labels are the names of its folders.
pub(super) fn has_class_folders(set: &DataSet) -> bool {
    set.videos.is_some() && set.labels.is_none() && set.captions.is_none()
}

pub(super) fn clips_of(
    set: &DataSet,
    videos: &Path,
    settings: &Settings,
    events: &mut Events,
) -> Result<Vec<Clip>> {
    find_clips(&[videos.into()], settings.layout(has_class_folders(set)), events)
}
