//! Labels or captions in a folder: a data set's lists, a `metadata` table, or a `.txt` per clip.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use base::{Error, Result};

use super::label_cells::split_labels;
use super::{Record, Records, Text, Wanted};
use crate::inputs::Split;
use crate::inputs::ids::{ClipName, has_ending, is_media_file};
use crate::inputs::text::{TextFile, read_text};
use crate::job::storage::slashed;

/// What Hugging Face's data sets call the table beside their files.
const METADATA: [&str; 2] = ["metadata.jsonl", "metadata.csv"];
/// Deeper folders are not searched, so that a loop of links ends.
const MAX_DEPTH: usize = 6;

enum Contents {
    Lists(Vec<PathBuf>),
    Sidecars(Vec<PathBuf>),
}

/// The files that are read for `path`. `split` is the number of an official split.
pub(crate) fn record_files(path: &Path, split: usize) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let (Contents::Lists(files) | Contents::Sidecars(files)) = contents(path, split)?;
    Ok(files)
}

/// Whether a folder has no subfolders, and most of its clips have a `.txt` (a sidecar) beside them.
/// Some sidecar must hold words, since detection tools keep their boxes in the same way.
pub(crate) fn has_sidecars(folder: &Path) -> bool {
    let files = entries(folder).unwrap_or_default();
    let clips = files.iter().filter(|path| clip_stem(path).is_some()).count();
    let has_words =
        |path: &PathBuf| read_text(path).is_ok_and(|text| text.contains(char::is_alphabetic));
    let sidecars = sidecars(&files);
    (1..2 * sidecars.len()).contains(&clips)
        && !files.iter().any(|path| path.is_dir())
        && sidecars.iter().any(has_words)
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// A folder's entries, sorted, without hidden ones.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().map_err(Error::io(folder))?.flatten().map(|entry| entry.path());
    let mut paths: Vec<PathBuf> = entries.filter(|path| !name_of(path).starts_with('.')).collect();
    paths.sort();
    Ok(paths)
}

fn contents(folder: &Path, split: usize) -> Result<Contents> {
    let (hmdb, ucf) = (format!("_test_split{split}.txt"), format!("trainlist{split:02}.txt"));
    let mut files = entries(folder)?;
    let named = |files: &[PathBuf], test: &dyn Fn(&str) -> bool| {
        Vec::from_iter(files.iter().filter(|path| test(name_of(path))).cloned())
    };
    let lists = named(&files, &|name| name.ends_with(&hmdb) || name == ucf);
    if !lists.is_empty() {
        return Ok(Contents::Lists(lists));
    }
    let is_list = |name: &str| name.contains("_test_split") || name.starts_with("trainlist");
    let has_other_lists = !named(&files, &is_list).is_empty();
    for _ in 0..MAX_DEPTH {
        let folders: Vec<PathBuf> = files.extract_if(.., |path| path.is_dir()).collect();
        for folder in folders {
            files.extend(entries(&folder)?);
        }
    }
    files.sort();
    let tables = named(&files, &|name| METADATA.contains(&name));
    if !tables.is_empty() {
        return Ok(Contents::Lists(tables));
    }
    let sidecars = sidecars(&files);
    if !sidecars.is_empty() && !has_other_lists {
        return Ok(Contents::Sidecars(sidecars));
    }
    let lacks = format!("no .txt for each clip, no metadata.jsonl, no CLASS{hmdb} and no {ucf}");
    Err(Error::in_file(folder, format!("this folder has {lacks}; name a file")))
}

/// The path of a video or an image, without its ending.
fn clip_stem(path: &Path) -> Option<PathBuf> {
    is_media_file(name_of(path)).then(|| path.with_extension(""))
}

/// The `.txt` files that are named after a clip beside them; all of them if there are no clips.
fn sidecars(files: &[PathBuf]) -> Vec<PathBuf> {
    let clips: BTreeSet<PathBuf> = files.iter().filter_map(|path| clip_stem(path)).collect();
    let is_sidecar = |path: &&PathBuf| {
        let named = path.with_extension("");
        has_ending(path, &["txt"])
            && (clips.is_empty() || clips.contains(&named) || clip_stem(&named).is_some())
    };
    files.iter().filter(is_sidecar).cloned().collect()
}

impl Records {
    pub(super) fn add_folder(&mut self, wanted: Wanted, split: usize) -> Result<()> {
        let (folder, contents) = (self.path.clone(), contents(&self.path, split)?);
        let (Contents::Lists(files) | Contents::Sidecars(files)) = &contents;
        for path in files {
            let below = path.strip_prefix(&folder).unwrap_or(path);
            let first = self.rows.len();
            match contents {
                Contents::Lists(_) => self.add_file(TextFile::open(path)?, wanted)?,
                Contents::Sidecars(_) => self.rows.push(sidecar(path, wanted)?),
            }
            // A file in a subfolder names clips from there, and `test/` holds test clips.
            let subfolder = below.parent().filter(|parent| !parent.as_os_str().is_empty());
            let Some(subfolder) = subfolder else { continue };
            let part = subfolder.iter().find_map(|name| Split::of_folder(name.to_str()?));
            let subfolder = slashed(subfolder);
            for record in &mut self.rows[first..] {
                record.clip.id = format!("{subfolder}/{}", record.clip.id);
                record.split = record.split.or(part);
            }
        }
        Ok(())
    }
}

/// Each line is a caption, or holds labels.
fn sidecar(path: &Path, wanted: Wanted) -> Result<Record> {
    let content = read_text(path)?;
    let lines = content.lines().map(str::trim).filter(|line| !line.is_empty());
    let texts = lines.flat_map(|line| match wanted {
        Wanted::Captions => vec![line.into()],
        Wanted::Labels => split_labels(line),
        Wanted::Clips => vec![],
    });
    Ok(Record {
        clip: ClipName::whole(path.file_stem().unwrap_or_default().to_string_lossy()),
        texts: texts.map(|text| Text::new(&text, None)).collect(),
        ..Record::default()
    })
}
