//! A run's log: its events with their times, and its figures for TensorBoard.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use base::{Error, Result};
use serde::{Deserialize, Serialize};

use super::tensorboard::Board;
use crate::job::{Event, Events, ranks};

const EVENTS_FILE: &str = "events.jsonl";
/// How much of the log's end is searched for its last stage.
const TAIL_BYTES: u64 = 1 << 20;

#[derive(Deserialize, Serialize)]
pub(crate) struct Stage {
    pub(crate) name: String,
    /// When it began, in Unix time.
    pub(crate) time: u64,
}

pub(crate) fn now() -> std::time::Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// Runs `job`, passing its events on and appending all but `Progress` events to the run's log.
pub(super) fn logging<T>(
    run: &Path,
    on_event: &mut dyn FnMut(&Event),
    job: impl FnOnce(&mut Events) -> Result<T>,
) -> Result<T> {
    #[derive(Serialize)]
    struct Line<'a> {
        time: u64,
        #[serde(flatten)]
        event: &'a Event,
    }
    if !ranks::is_leader() {
        return job(&mut Events(on_event));
    }
    let path = run.join(EVENTS_FILE);
    let mut log =
        File::options().create(true).append(true).open(&path).map_err(Error::io(&path))?;
    let mut board = Board::new(run);
    let mut write = |event: &Event| {
        if !matches!(event, Event::Progress { .. }) {
            serde_json::to_string(&Line { time: now().as_secs(), event })
                .map_err(Into::into)
                .and_then(|line| log.write_all((line + "\n").as_bytes()))
                .map_err(Error::io(&path))?;
        }
        board.note(event)
    };
    let mut logged = Ok(());
    let result = job(&mut Events(&mut |event| {
        if logged.is_ok() {
            logged = write(event);
        }
        on_event(event);
    }))?;
    logged.map(|()| result)
}

pub(crate) fn last_stage(run: &Path) -> Option<Stage> {
    let (mut file, mut tail) = (File::open(run.join(EVENTS_FILE)).ok()?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(TAIL_BYTES))).ok()?;
    file.read_to_end(&mut tail).ok()?;
    tail.rsplit(|&byte| byte == b'\n').find_map(|line| serde_json::from_slice(line).ok())
}
