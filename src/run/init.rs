//! Looks at a data set's folder, and suggests a config for it.

mod text_files;

use std::path::{Path, PathBuf};

use base::{Error, Result};

use crate::encoders::features::FeatureStore;
use crate::inputs::media::{ImageFolders, Layout, entries, find_clips, folder_labels};
use crate::job::Events;
use crate::run::config::DataSet;
use text_files::text_files;

const SETTINGS: &str = "
# `capsprout config` lists every setting. These are the ones most often changed:

[backbone]
# Faster, but without the text tower that helps most with unlabelled things.
# model = \"facebook/dinov2-small\"

[clips]
# Frames taken from a clip. Extraction's time grows in step.
# frames = 4

[labels]
# A file of label<TAB>phrase, for the class names that `check` shows to be misread.
# lexicon = \"lexicon.tsv\"
";

/// A commented config for the clips or features in `folder`, with the labels, captions, references
/// and corpus that lie in it or one level down. Labels and captions are told by their names and
/// by what they hold.
///
/// # Errors
///
/// If the folder holds neither clips nor features.
pub fn suggest_config(folder: impl AsRef<Path>) -> Result<String> {
    let folder = &folder.as_ref().canonicalize().map_err(Error::io(folder.as_ref()))?;
    let top = entries(folder)?;
    let folders = top.iter().filter(|path| path.is_dir());
    let below = folders.map(|path| entries(path)).collect::<Result<Vec<_>>>()?;
    let paths: Vec<PathBuf> = [vec![folder.clone()], top, below.concat()].concat();
    let find = |has_classes| {
        let layout = Layout { image_folders: ImageFolders::Auto, has_classes };
        find_clips(std::slice::from_ref(folder), layout, &mut Events(&mut |_| {}))
    };
    let store = paths.iter().find(|path| FeatureStore::is_stacked(path));
    let (ids, features): (Vec<String>, _) = match store.is_none().then(|| find(false)) {
        Some(Ok(clips)) => (clips.into_iter().map(|clip| clip.id).collect(), None),
        Some(Err(error)) if FeatureStore::files_of(folder).is_err() => return Err(error),
        _ => {
            let features = store.unwrap_or(folder);
            (FeatureStore::open(features)?.ids().to_vec(), Some(features.clone()))
        }
    };
    let mut notes = Vec::new();
    let mut set = DataSet { features, ..text_files(&paths, &ids, &mut notes) };
    let is_bare = set.labels.is_none() && set.captions.is_none();
    set.videos = set.features.is_none().then(|| folder.clone());
    if is_bare && set.videos.is_some() {
        notes.push(match folder_labels(&find(true)?).labels.len() {
            0 => "The clips have no labels: add labels = \"FILE\", or put each class in a folder."
                .into(),
            count => format!("The names of their folders label {count} clips."),
        });
    }
    if set.features.is_some() && is_bare {
        notes.push("The features have no labels: add labels = \"FILE\".".into());
    }
    let unused = set.captions.take_if(|_| set.labels.is_some());
    if set.corpus.is_empty() {
        notes.push("No corpus was found. Add corpus = \"FILE\" to have captions in the style of its sentences.".into());
    }

    let mut text =
        "# A config for capsprout. Try it with `capsprout check THIS_FILE`.\n\n".to_owned();
    text.extend(notes.iter().map(|note| format!("# {note}\n")));
    text += &set.to_toml();
    if let Some(captions) = unused.and_then(|path| toml::Value::try_from(path).ok()) {
        let value = captions.to_string().replace('\n', "\n# ");
        text += "# To learn from captions where a clip has them:\n";
        text += &format!("# captions = {value}\n");
    }
    Ok(text + SETTINGS)
}
