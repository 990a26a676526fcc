//! A run folder may be untrusted, so no link in it may lead outside.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use base::{Error, Result};

/// Refuses `folder` if one of its entries that `is_used`, or anything below one, is a link to
/// somewhere else, a pipe or a device.
pub(crate) fn check(folder: &Path, is_used: impl Fn(&str) -> bool) -> Result<()> {
    let root = folder.canonicalize().map_err(Error::io(folder))?;
    // In the hub's cache, `models--NAME/snapshots/REVISION` holds links to `models--NAME/blobs`.
    let is_cached = |model: &&Path| {
        model.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"models--"))
    };
    let blobs = root.ancestors().nth(2).filter(is_cached).map(|model| model.join("blobs"));
    let is_inside = |real: &PathBuf| {
        real.starts_with(&root) || real.parent() == blobs.as_deref() && real.is_file()
    };
    let entries = |inner: &Path| {
        Ok(fs::read_dir(inner).map_err(Error::io(inner))?.flatten().map(|entry| entry.path()))
    };
    let is_used = |path: &PathBuf| path.file_name().and_then(OsStr::to_str).is_some_and(&is_used);
    let listed: Result<_> = entries(folder);
    let (mut waiting, mut seen) = (Vec::from_iter(listed?.filter(is_used)), BTreeSet::new());
    while let Some(path) = waiting.pop() {
        match path.canonicalize().ok().filter(is_inside) {
            Some(real) if real.is_dir() => {
                if seen.insert(real) {
                    // A process that is training here may have just removed it.
                    waiting.extend(entries(&path).into_iter().flatten());
                }
            }
            _ if path.symlink_metadata().map_or(true, |own| own.is_file()) => {}
            Some(real) if real.is_file() => {}
            _ => {
                let problem = "this is a link that leads outside its folder, or no ordinary file; \
                               if you trust it, replace it with a copy, as `cp -RL` does";
                return Err(Error::in_file(&path, problem));
            }
        }
    }
    Ok(())
}
