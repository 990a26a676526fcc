//! The `train.txt`, `valid.txt` and `test.txt` of a built graph, which users may then edit.

use std::path::Path;

use base::{Error, Result, random};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::triplets::SPLIT_FILES;
use super::{GRAPH_FILE, Graph};
use crate::job::storage;

/// One triplet in this many goes to `valid.txt`, and another to `test.txt`.
const HELD_OUT: usize = 20;
const VERSION: u32 = 1;
const RECORD_FILE: &str = "splits.json";

/// The seed of the split. With the stored graph it reproduces the files, so edits can be detected.
#[derive(Serialize, Deserialize)]
struct Record {
    seed: u64,
}

/// The text of each of [`SPLIT_FILES`].
fn texts(graph: &Graph, seed: u64) -> [String; 3] {
    let names = graph.entity_names();
    let triplets = graph.edges().map(|edge| edge.triplet.names(&names, &graph.relations));
    let mut lines = Vec::from_iter(triplets.map(|names| names.join("\t") + "\n"));
    lines.shuffle(&mut random::stream(seed, "splits", 0));
    let (held_out, train) = lines.split_at(2 * (lines.len() / HELD_OUT));
    let (valid, test) = held_out.split_at(held_out.len() / 2);
    [train, valid, test].map(<[String]>::concat)
}

/// Refuses a folder whose files are not as [`save`] left them. One that states no seed is taken to
/// have been built with `seed`.
pub(crate) fn check_unedited(folder: &Path, seed: u64) -> Result<()> {
    let paths = SPLIT_FILES.map(|name| folder.join(name));
    if !folder.join(GRAPH_FILE).exists() || !paths.iter().any(|path| path.exists()) {
        return Ok(());
    }
    let record = folder.join(RECORD_FILE);
    let Record { seed } =
        if record.exists() { storage::read_versioned(&record, VERSION)? } else { Record { seed } };
    for (path, text) in paths.iter().zip(texts(&Graph::load(folder)?, seed)) {
        if path.exists() && std::fs::read(path).map_err(Error::io(path))? != text.as_bytes() {
            let problem = "this file was edited, or built with another seed, and would be lost; \
                           choose another folder, or move the file away";
            return Err(Error::in_file(path, problem));
        }
    }
    Ok(())
}

pub(crate) fn save(graph: &Graph, seed: u64, folder: &Path) -> Result<()> {
    let paths = SPLIT_FILES.map(|name| folder.join(name));
    // If the build is killed, an earlier graph's files must not be left to look like edits.
    paths.iter().try_for_each(|path| storage::remove(path))?;
    graph.save(folder)?;
    storage::write_versioned(&folder.join(RECORD_FILE), VERSION, &Record { seed })?;
    let mut files = paths.iter().zip(texts(graph, seed));
    files.try_for_each(|(path, text)| storage::write(path, |file| file.write_all(text.as_bytes())))
}
