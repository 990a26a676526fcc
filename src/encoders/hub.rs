//! Files of the Hugging Face hub, through the cache that its other clients use.

mod environment;
mod requests;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use base::{Error, Result};
use ureq::Body;
use ureq::http::{Method, Response};

use super::{DINOV2, MULTILINGUAL, SIGLIP, SIGLIP_2, XCLIP};
use crate::job::{Events, cancel, storage};
pub(super) use environment::Environment;
use requests::{failure, header};

const MEGABYTE: u64 = 1_000_000;
/// A broken download goes on from where it stopped, this many times.
const ATTEMPTS: usize = 3;
/// The models that capsprout is tested with, their revisions, and the licences that their pages on
/// the hub state. A later upload cannot change anyone's results.
const PINNED: [(&str, &str, &str); 7] = [
    (MULTILINGUAL, "e8f8c211226b894fcb81acc59f3b34ba3efd5f42", APACHE),
    (SIGLIP, "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", APACHE),
    (SIGLIP_2, "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2", APACHE),
    (XCLIP, "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963", "MIT"),
    (DINOV2, "ed25f3a31f01632728cabb09d1542f84ab7b0056", APACHE),
    ("openai/whisper-tiny", "169d4a4341b33bc18d8881c4b69c2e104e1cc0af", APACHE),
    ("google-t5/t5-small", "df1b051c49625cf57a3d0d8d3863ed4d13564fe4", APACHE),
];
const APACHE: &str = "Apache-2.0";
const MAIN: &str = "main";

pub(super) struct Hub {
    endpoint: String,
    cache: PathBuf,
    environment: Environment,
}

/// A file's commit and ETag.
struct Version {
    commit: String,
    /// The ETag, which for a large file is its SHA-256.
    tag: String,
}

impl Version {
    /// The hub's response has these headers; that of the server which it redirects to does not.
    fn stated_in(response: &Response<Body>) -> Option<Self> {
        let first = |names: &[&str]| {
            let value = names.iter().find_map(|name| header(response, name))?;
            Some(value.trim_start_matches("W/").trim_matches('"').to_owned())
                .filter(|value| is_plain(value))
        };
        Some(Self { commit: first(&["x-repo-commit"])?, tag: first(&["x-linked-etag", "etag"])? })
    }
}

/// `None` for a model that capsprout is not tested with.
pub(crate) fn licence(model: &str) -> Option<&'static str> {
    PINNED.iter().find(|known| known.0 == model).map(|known| known.2)
}

/// Whether `name` has the form `owner/model`, and so is safe in a path and in an address.
pub(crate) fn is_model_name(name: &str) -> bool {
    name.split_once('/').is_some_and(|(owner, model)| is_plain(owner) && is_plain(model))
}

fn is_plain(part: &str) -> bool {
    part.starts_with(|first: char| first.is_ascii_alphanumeric())
        && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}

/// The revision of a known model.
pub(super) fn pinned(model: &str) -> Option<&'static str> {
    PINNED.iter().find(|known| known.0 == model).map(|known| known.1)
}

impl Hub {
    pub(super) fn new(environment: Environment) -> Self {
        let endpoint = environment.get("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        let endpoint = endpoint.trim_end_matches('/').into();
        Self { endpoint, cache: environment.hub_cache(), environment }
    }

    /// The cached file of the pinned revision or, failing that, of the main branch.
    pub(super) fn cached(&self, model: &str, name: &str) -> Option<PathBuf> {
        let folder = self.folder(model);
        pinned(model).into_iter().chain([MAIN]).find_map(|revision| {
            let commit = fs::read_to_string(folder.join("refs").join(revision));
            let commit = commit.as_deref().unwrap_or(revision).trim();
            Some(folder.join("snapshots").join(commit).join(name)).filter(|path| path.is_file())
        })
    }

    /// The file in the cache. The hub is asked only if it is not there yet.
    pub(super) fn file(&self, model: &str, name: &str, events: &mut Events) -> Result<PathBuf> {
        if let Some(path) = self.cached(model, name) {
            return Ok(path);
        }
        let (endpoint, cache) = (&self.endpoint, self.cache.display());
        let attempt = format!("cannot get {name} of {model} from {endpoint} into {cache}");
        self.fetch(model, name, events).map_err(|cause| match cause {
            Error::Interrupted => cause,
            _ => Error::Invalid(format!("{attempt}: {cause}")),
        })
    }

    fn folder(&self, model: &str) -> PathBuf {
        self.cache.join(format!("models--{}", model.replace('/', "--")))
    }

    fn fetch(&self, model: &str, name: &str, events: &mut Events) -> Result<PathBuf> {
        if self.environment.is_offline() {
            return Err(failure("HF_HUB_OFFLINE is set"));
        }
        let revision = pinned(model).unwrap_or(MAIN);
        let address = format!("{}/{model}/resolve/{revision}/{name}", self.endpoint);
        let has_version = |response: &_| Version::stated_in(response).is_some();
        let response = self.request(Method::HEAD, &address, 0, has_version, events)?;
        let Version { commit, tag } = Version::stated_in(&response)
            .ok_or_else(|| failure("the answer states no version, so it is not the hub's"))?;

        let folder = self.folder(model);
        let (blob, snapshot) =
            (folder.join("blobs").join(&tag), folder.join("snapshots").join(&commit));
        let locks = self.cache.join(".locks").join(folder.file_name().unwrap_or_default());
        for needed in [&folder.join("blobs"), &folder.join("refs"), &snapshot, &locks] {
            fs::create_dir_all(needed).map_err(failure)?;
        }
        let lock = File::create(locks.join(format!("{tag}.lock"))).map_err(failure)?;
        // Some network file systems have no locks.
        let _ = lock.lock();
        if !blob.exists() {
            let draft = blob.with_added_extension("incomplete");
            self.download(&address, &draft, &format!("downloading {model}: {name}"), events)?;
            let digest = storage::digest_files(std::slice::from_ref(&draft))?;
            if tag.len() == digest.len() && tag != digest {
                fs::remove_file(&draft).map_err(failure)?;
                return Err(failure("the download's checksum is wrong"));
            }
            fs::rename(&draft, &blob).map_err(failure)?;
        }
        let path = snapshot.join(name);
        if !path.exists() {
            #[cfg(unix)]
            let linked = std::os::unix::fs::symlink(Path::new("../../blobs").join(&tag), &path);
            #[cfg(not(unix))]
            let linked = fs::hard_link(&blob, &path);
            linked.or_else(|_| fs::rename(&blob, &path)).map_err(failure)?;
        }
        if revision != commit {
            fs::write(folder.join("refs").join(revision), commit).map_err(failure)?;
        }
        Ok(path)
    }

    /// Downloads into `draft`, resuming after the bytes that it already has.
    fn download(
        &self,
        address: &str,
        draft: &Path,
        stage: &str,
        events: &mut Events,
    ) -> Result<()> {
        let mut file = storage::open_to_grow(draft).map_err(failure)?;
        let mut attempts = 0;
        loop {
            // One byte is fetched again, so that the range is never empty.
            let start = file.metadata().map_err(failure)?.len().saturating_sub(1);
            let response = self.request(Method::GET, address, start, |_| false, events)?;
            let mut done = if response.status() == 206 { start } else { 0 };
            storage::cut_to(&file, done).map_err(failure)?;
            let size = response.body().content_length().map_or(0, |left| done + left);
            events.stage(stage, (size / MEGABYTE) as usize);
            let mut body = response.into_body().into_reader();
            let cause = loop {
                cancel::check()?;
                match io::copy(&mut body.by_ref().take(MEGABYTE), &mut file) {
                    Ok(0) => return file.sync_all().map_err(failure),
                    Ok(copied) => done += copied,
                    Err(cause) => break cause,
                }
                events.progress((done / MEGABYTE) as usize, None);
            };
            attempts += 1;
            if attempts == ATTEMPTS {
                return Err(failure(cause));
            }
        }
    }
}
