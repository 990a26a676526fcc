//! A table that can be resumed. A hidden file beside it, its ledger, gets each row before the table
//! does. So the table is always a beginning of what the ledger says, unless somebody changed it.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use base::{Error, Result};
use serde::{Deserialize, Serialize};

use super::whole_path;
use crate::job::storage::{cut_to, open_to_grow, slashed};

const VERSION: u32 = 1;
/// Rows state their times to the millisecond.
const ROUNDING: f64 = 0.001;

#[derive(PartialEq, Serialize, Deserialize)]
struct Header {
    version: u32,
    /// A digest of the model, the options and the format.
    maker: String,
}

/// A row or, without a text, the end of a video's rows.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) id: String,
    pub(super) source: String,
    pub(super) seconds: Option<(f64, f64)>,
    pub(super) text: String,
}

pub(super) struct Ledger {
    path: PathBuf,
    table: File,
    ledger: File,
    /// What is done of each source; `None` for all of it.
    done: HashMap<String, Vec<Option<(f64, f64)>>>,
    waiting: Vec<Entry>,
    /// Whether a row may stand for several shots.
    pub(super) are_joined: bool,
}

fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default() + "\n"
}

fn content(mut file: &File) -> std::io::Result<Vec<u8>> {
    let mut content = Vec::new();
    file.read_to_end(&mut content).map(|_| content)
}

impl Ledger {
    /// Opens a table whose rows lie between `ends`, and returns the entries that it has.
    pub(super) fn open(
        path: &Path,
        maker: &str,
        [start, end]: [&str; 2],
    ) -> Result<(Self, Vec<Entry>)> {
        let refuse = |problem: &str| {
            Error::in_file(path, format!("{problem}; move it away, or name another"))
        };
        let name = path.file_name().ok_or_else(|| Error::in_file(path, "name a file"))?;
        let beside = path.with_file_name(format!(".{}.capsprout", name.display()));
        match fs::metadata(path) {
            Ok(found) if !found.is_file() => return Err(refuse("this is no ordinary file")),
            Ok(found) if found.len() > 0 && !beside.exists() => {
                return Err(refuse(
                    "this file is there already, and `caption --out` did not begin it",
                ));
            }
            _ if beside.is_symlink() => {
                return Err(Error::in_file(&beside, "this is a link; remove it"));
            }
            _ => {}
        }
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(Error::io(path))?;
        let mut ledger = open_to_grow(&beside).map_err(Error::io(&beside))?;
        if let Err(TryLockError::WouldBlock) = ledger.try_lock() {
            return Err(Error::in_file(path, "another process is writing this; wait for it"));
        }
        let recorded = content(&ledger).map_err(Error::io(&beside))?;
        let mut table = open_to_grow(path).map_err(Error::io(path))?;
        let written = content(&table).map_err(Error::io(path))?;
        let header = Header { version: VERSION, maker: maker.into() };
        let mut lines =
            recorded.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let (mut entries, mut length) = (Vec::new(), 0);
        // A table that was removed, or that has no rows, begins again.
        if ![String::new(), start.into(), [start, end].concat()]
            .iter()
            .any(|bare| written == bare.as_bytes())
        {
            let first = lines.next().unwrap_or_default();
            if serde_json::from_slice(first).ok().as_ref() != Some(&header) {
                return Err(refuse("this file was begun with another model, format or options"));
            }
            length = first.len();
            for (entry, line) in
                lines.map_while(|line| Some((serde_json::from_slice::<Entry>(line).ok()?, line)))
            {
                entries.push(entry);
                length += line.len();
            }
        }
        let rows =
            String::from_iter([start].into_iter().chain(entries.iter().map(|entry| &*entry.text)));
        if ![&*rows, end].concat().as_bytes().starts_with(&written) {
            return Err(refuse("this file was changed since it was written"));
        }
        let first = if length == 0 { line(&header) } else { String::new() };
        cut_to(&ledger, length as u64)
            .and_then(|()| ledger.write_all(first.as_bytes()))
            .map_err(Error::io(&beside))?;
        let kept = written.len().min(rows.len());
        cut_to(&table, kept as u64)
            .and_then(|()| table.write_all(&rows.as_bytes()[kept..]))
            .map_err(Error::io(path))?;
        let mut opened = Self {
            path: whole_path(path),
            table,
            ledger,
            done: HashMap::new(),
            waiting: vec![],
            are_joined: false,
        };
        entries.iter().for_each(|entry| opened.note(entry));
        Ok((opened, entries))
    }

    fn note(&mut self, entry: &Entry) {
        self.done.entry(entry.source.clone()).or_default().push(entry.seconds);
    }

    pub(super) fn has(&self, source: &str, seconds: Option<Range<f64>>) -> bool {
        let covers = |done: &Option<(f64, f64)>| match (done, &seconds) {
            (Some((start, end)), Some(own)) if self.are_joined => {
                start - ROUNDING <= own.start && own.end <= end + ROUNDING
            }
            (Some((start, end)), Some(own)) => {
                (start - own.start).abs().max((end - own.end).abs()) <= ROUNDING
            }
            (done, _) => done.is_none(),
        };
        self.done.get(source).is_some_and(|all| all.iter().any(covers))
    }

    /// The path to a file from the table's folder, if it lies below that.
    pub(super) fn path_to(&self, file: &Path) -> Option<String> {
        file.strip_prefix(self.path.parent()?).ok().map(slashed)
    }

    pub(super) fn add(&mut self, entry: Entry) {
        self.note(&entry);
        self.waiting.push(entry);
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        let entries = std::mem::take(&mut self.waiting);
        let rows = String::from_iter(entries.iter().map(|entry| &*entry.text));
        (self.ledger.write_all(String::from_iter(entries.iter().map(line)).as_bytes()))
            .and_then(|()| self.ledger.sync_data())
            .and_then(|()| self.table.write_all(rows.as_bytes()))
            .map_err(Error::io(&self.path))
    }

    pub(super) fn close(mut self, end: &str) -> Result<()> {
        self.flush()?;
        self.table
            .write_all(end.as_bytes())
            .and_then(|()| self.table.sync_all())
            .map_err(Error::io(&self.path))
    }
}
