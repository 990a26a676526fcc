//! Looks at a data set's folder, and suggests a config for it.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::config::DataSet;
use crate::data::ids::{IdIndex, has_ending};
use crate::data::{CaptionList, Split, label_files, read_label_list};
use crate::events::Events;
use crate::features::FeatureStore;
use crate::media::{ImageFolders, Layout, entries, find_clips, folder_labels};
use crate::{Error, Result};

const TEXT_ENDINGS: &[&str] = &["txt", "csv", "tsv", "json", "conllu", "gz"];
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
/// and corpus that lie in it or one level down. Files are told by their names, and labels and
/// captions are read to make sure.
///
/// # Errors
///
/// If the folder holds neither clips nor features.
pub fn suggest_config(folder: impl AsRef<Path>) -> Result<String> {
    let folder = &folder.as_ref().canonicalize().map_err(Error::io(folder.as_ref()))?;
    let top = entries(folder)?;
    let below = top
        .iter()
        .filter(|path| path.is_dir())
        .map(|path| entries(path))
        .collect::<Result<Vec<_>>>()?;
    let paths: Vec<PathBuf> = [vec![folder.clone()], top, below.concat()].concat();
    let find = |has_classes| {
        let layout = Layout { image_folders: ImageFolders::Auto, has_classes };
        find_clips(std::slice::from_ref(folder), layout, &mut Events(&mut |_| {}))
    };
    let store = paths.iter().find(|path| FeatureStore::is_stacked(path));
    let (ids, features) = match store.map_or_else(|| find(false), |_| Ok(vec![])) {
        Ok(clips) if store.is_none() => (clips.into_iter().map(|clip| clip.id).collect(), None),
        Err(fault) if FeatureStore::files_of(folder).is_err() => return Err(fault),
        _ => (
            FeatureStore::open(store.unwrap_or(folder))?.ids().to_vec(),
            Some(store.unwrap_or(folder).clone()),
        ),
    };
    let (mut set, mut notes) =
        (DataSet { features, ..text_files(&paths, &IdIndex::new(&ids)) }, Vec::new());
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
        let _ = writeln!(
            text,
            "# To learn from captions where a clip has them:\n# captions = {}",
            captions.to_string().replace('\n', "\n# ")
        );
    }
    Ok(text + SETTINGS)
}

/// Labels and captions count only if they name one of the `clips`.
fn text_files(paths: &[PathBuf], clips: &IdIndex) -> DataSet {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_of = |path: &Path, part| {
        name(path)
            .split(|letter: char| !letter.is_alphabetic())
            .any(|word| Split::named(word) == Some(part))
    };
    let named = |words: &'static [&str]| {
        let files = paths.iter().filter(|path| path.is_file() && has_ending(path, TEXT_ENDINGS));
        files.filter(move |path| {
            words.iter().any(|word| name(path).contains(word)) && !is_of(path, Split::Test)
        })
    };
    let lists = paths.iter().filter(|path| path.is_dir() && label_files(path, 1).is_ok());
    // MSVD's `training_label.json` holds captions, and fails here for lack of labels.
    let is_labels = |path: &&PathBuf| {
        !is_of(path, Split::Validation)
            && read_label_list(path, 1)
                .is_ok_and(|list| list.labels.iter().any(|label| clips.find(&label.clip).is_some()))
    };
    let labels = lists.chain(named(&["label", "kinetics", "tags", "train.csv"])).find(is_labels);

    let mut set = DataSet { labels: labels.cloned(), ..DataSet::default() };
    for path in
        named(&["caption", "ref", "videodatainfo", "video_corpus", "label", "token", "vatex"])
            .filter(|&path| Some(path) != labels)
    {
        let Ok(mut list) = CaptionList::read(path) else { continue };
        if !list.captions.keys().any(|id| clips.find(id).is_some()) {
            continue;
        }
        let has_parts = !list.keep(Split::Validation).is_empty();
        if (has_parts && !list.captions.is_empty())
            || (!has_parts && is_of(path, Split::Validation))
        {
            set.val.get_or_insert(path.clone());
        }
        if has_parts || !is_of(path, Split::Validation) {
            set.captions.get_or_insert(path.clone());
        }
    }
    // Of a corpus in two forms, one is enough.
    set.corpus.extend(
        named(&["corpus", "sentences"]).rfind(|&path| Some(path) != set.captions.as_ref()).cloned(),
    );
    set
}
