//! Paths from standard input, one a line.

use std::io::{self, BufRead};
use std::path::PathBuf;
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use capsprout::Error;

use super::{long_jobs, progress};

/// The most waiting paths that are captioned together.
const BATCH: usize = 64;
/// How often the wait for a line looks for Ctrl-C.
const POLL: Duration = Duration::from_millis(100);

fn lines() -> impl Iterator<Item = io::Result<PathBuf>> {
    let path = |line: Vec<u8>| {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        #[cfg(unix)]
        let name = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(line);
        #[cfg(not(unix))]
        let name = &*String::from_utf8_lossy(line);
        (!line.trim_ascii().is_empty()).then(|| PathBuf::from(name))
    };
    io::stdin().lock().split(b'\n').filter_map(move |line| line.map(path).transpose())
}

pub(super) fn all() -> io::Result<Vec<PathBuf>> {
    lines().collect()
}

/// Gives `caption` the paths as they come, and those that wait together. A path that holds no clip
/// is skipped. Returns a message for each clip that was.
pub(super) fn answer(
    mut caption: impl FnMut(&[PathBuf]) -> capsprout::Result<Vec<String>>,
) -> anyhow::Result<Vec<String>> {
    let (sender, receiver) = sync_channel(BATCH);
    std::thread::spawn(move || lines().try_for_each(|path| sender.send(path).ok()));
    let (mut skipped, mut next) = (Vec::new(), None);
    loop {
        let first = match next.take().map_or_else(|| receiver.recv_timeout(POLL), Ok) {
            Ok(path) => path?,
            Err(RecvTimeoutError::Disconnected) => return Ok(skipped),
            Err(_) if long_jobs::is_interrupted() => return Err(Error::Interrupted.into()),
            Err(_) => continue,
        };
        let mut batch = vec![first];
        while batch.len() < BATCH
            && next.is_none()
            && batch[0].is_file()
            && let Ok(path) = receiver.try_recv()
        {
            // With one name twice in a call, ids would depend on when the lines came.
            let is_new =
                |path: &PathBuf| batch.iter().all(|other| other.file_stem() != path.file_stem());
            match path {
                Ok(path) if path.is_file() && is_new(&path) => batch.push(path),
                other => next = Some(other),
            }
        }
        match caption(&batch) {
            Ok(unread) => skipped.extend(unread),
            Err(ref error @ (Error::Io { ref path, .. } | Error::Input { ref path, .. }))
                if batch.iter().any(|own| path.starts_with(own)) =>
            {
                progress::say(&format!("warning: skipped {error}"));
                skipped.push(error.to_string());
            }
            Err(error) => return Err(error.into()),
        }
    }
}
