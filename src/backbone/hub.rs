//! Files of the Hugging Face hub, through the cache that its other clients use.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, RequestBuilder};

use crate::events::Events;
use crate::{Error, Result, storage};

const MEGABYTE: u64 = 1_000_000;
/// How long the hub may stay silent.
const PATIENCE: Duration = Duration::from_secs(120);
/// A broken download goes on from where it stopped, this many times.
const ATTEMPTS: usize = 3;

pub(super) struct Hub {
    endpoint: String,
    cache: PathBuf,
    token: Option<String>,
    offline: bool,
}

/// Which content a file has at present.
struct Version {
    commit: String,
    /// Of a large file, its SHA-256.
    tag: String,
}

/// Whether `name` has the form `owner/model`, and so is safe in a path and in an address.
pub(super) fn is_model_name(name: &str) -> bool {
    name.split_once('/').is_some_and(|(owner, model)| is_plain(owner) && is_plain(model))
}

fn is_plain(part: &str) -> bool {
    part.starts_with(|first: char| first.is_ascii_alphanumeric())
        && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `$XDG_CACHE_HOME`, or `~/.cache`.
pub(super) fn user_cache() -> PathBuf {
    variable("XDG_CACHE_HOME")
        .map_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache"), PathBuf::from)
}

impl Hub {
    pub(super) fn from_environment() -> Self {
        let home = variable("HF_HOME").map_or_else(|| user_cache().join("huggingface"), Into::into);
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into()),
            cache: variable("HF_HUB_CACHE")
                .or(variable("HUGGINGFACE_HUB_CACHE"))
                .map_or_else(|| home.join("hub"), Into::into),
            token: variable("HF_TOKEN"),
            offline: variable("HF_HUB_OFFLINE")
                .is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase())),
        }
    }

    pub(super) fn cached(&self, model: &str, name: &str) -> Option<PathBuf> {
        let folder = self.folder(model);
        let commit = fs::read_to_string(folder.join("refs/main")).ok()?;
        Some(folder.join("snapshots").join(commit.trim()).join(name)).filter(|path| path.is_file())
    }

    /// The file in the cache. The hub is asked only if it is not there yet.
    pub(super) fn file(&self, model: &str, name: &str, events: &mut Events) -> Result<PathBuf> {
        if let Some(path) = self.cached(model, name) {
            return Ok(path);
        }
        self.fetch(model, name, events).map_err(|cause| {
            Error::Invalid(format!(
                "cannot get {name} of {model} from {} into {}: {cause}",
                self.endpoint,
                self.cache.display()
            ))
        })
    }

    fn folder(&self, model: &str) -> PathBuf {
        self.cache.join(format!("models--{}", model.replace('/', "--")))
    }

    fn fetch(&self, model: &str, name: &str, events: &mut Events) -> io::Result<PathBuf> {
        if self.offline {
            return Err(io::Error::other("HF_HUB_OFFLINE is set"));
        }
        let address =
            format!("{}/{model}/resolve/main/{name}", self.endpoint.trim_end_matches('/'));
        let (Version { commit, tag }, folder) = (self.version(&address)?, self.folder(model));
        let (blob, snapshot) =
            (folder.join("blobs").join(&tag), folder.join("snapshots").join(&commit));
        let locks = self.cache.join(".locks").join(folder.file_name().unwrap_or_default());
        for needed in [&folder.join("blobs"), &folder.join("refs"), &snapshot, &locks] {
            fs::create_dir_all(needed)?;
        }
        let lock = File::create(locks.join(format!("{tag}.lock")))?;
        // Some network file systems have no locks.
        let _ = lock.lock();
        if !blob.exists() {
            let (draft, stage) =
                (blob.with_added_extension("incomplete"), format!("downloading {model}: {name}"));
            let mut attempt = || self.download(&address, &draft, &stage, events);
            (1..ATTEMPTS).fold(attempt(), |outcome, _| outcome.or_else(|_| attempt()))?;
            let digest =
                storage::digest_files(std::slice::from_ref(&draft)).map_err(io::Error::other)?;
            if tag.len() == digest.len() && tag != digest {
                fs::remove_file(&draft)?;
                return Err(io::Error::other("the download's checksum is wrong"));
            }
            fs::rename(&draft, &blob)?;
        }
        let path = snapshot.join(name);
        if !path.exists() {
            #[cfg(unix)]
            let linked = std::os::unix::fs::symlink(Path::new("../../blobs").join(&tag), &path);
            #[cfg(not(unix))]
            let linked = fs::hard_link(&blob, &path);
            linked.or_else(|_| fs::rename(&blob, &path))?;
        }
        fs::write(folder.join("refs/main"), commit)?;
        Ok(path)
    }

    /// The hub's own answer states the version; the server that it may redirect to does not.
    fn version(&self, address: &str) -> io::Result<Version> {
        let response = self.signed(agent(0).head(address)).call().map_err(describe)?;
        let first = |names: &[&str]| {
            let value = names.iter().find_map(|name| header(&response, name))?;
            Some(value.trim_start_matches("W/").trim_matches('"').to_owned())
                .filter(|value| is_plain(value))
        };
        let version = first(&["x-repo-commit"]).zip(first(&["x-linked-etag", "etag"]));
        let (commit, tag) = version.ok_or_else(|| {
            io::Error::other("the answer states no version, as for a model that has been renamed")
        })?;
        Ok(Version { commit, tag })
    }

    fn download(
        &self,
        address: &str,
        draft: &Path,
        stage: &str,
        events: &mut Events,
    ) -> io::Result<()> {
        let mut file = File::options().create(true).append(true).open(draft)?;
        // One byte is fetched again, so that the range is never empty.
        let mut done = file.metadata()?.len().saturating_sub(1);
        let mut request = self.signed(agent(10).get(address));
        if done > 0 {
            request = request.header("Range", format!("bytes={done}-"));
        }
        let response = request.call().map_err(describe)?;
        if response.status() != 206 {
            done = 0;
        }
        file.set_len(done)?;
        let size = response.body().content_length().map_or(0, |left| done + left);
        events.stage(stage, (size / MEGABYTE) as usize);
        let mut body = response.into_body().into_reader();
        while let copied @ 1.. = io::copy(&mut body.by_ref().take(MEGABYTE), &mut file)? {
            done += copied;
            events.progress((done / MEGABYTE) as usize, None);
        }
        file.flush().and_then(|()| file.sync_all())
    }

    fn signed<T>(&self, request: RequestBuilder<T>) -> RequestBuilder<T> {
        match &self.token {
            Some(token) => request.header("Authorization", format!("Bearer {token}")),
            None => request,
        }
    }
}

fn agent(redirects: u32) -> Agent {
    Agent::config_builder()
        // The system's certificates, since bundled ones fail behind a company's proxy.
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .user_agent(concat!("capsprout/", env!("CARGO_PKG_VERSION")))
        .max_redirects(redirects)
        .timeout_connect(Some(PATIENCE / 4))
        .timeout_per_read(Some(PATIENCE))
        .build()
        .new_agent()
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn describe(error: ureq::Error) -> io::Error {
    match error {
        ureq::Error::StatusCode(status @ (401 | 403 | 404)) => io::Error::other(format!(
            "there is no such file, or it needs HF_TOKEN (status {status})"
        )),
        other => other.into_io(),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    use super::*;

    const CONTENT: &str = "0123456789";

    /// Gives each answer in turn, and returns the requests.
    fn serve(
        answers: Vec<String>,
    ) -> (Hub, tempfile::TempDir, std::thread::JoinHandle<Vec<String>>) {
        let (listener, cache) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let answer = move |answer: String| {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(|line| line.unwrap());
            let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            write!(stream, "HTTP/1.1 {answer}").unwrap();
            request.join("\n").to_lowercase()
        };
        let server = std::thread::spawn(move || answers.into_iter().map(answer).collect());
        (Hub { endpoint, cache: cache.path().into(), token: None, offline: false }, cache, server)
    }

    fn version(commit: &str) -> String {
        let tag = storage::digest(CONTENT.as_bytes());
        format!(
            "302 Found\r\nlocation: /far\r\nx-repo-commit: {commit}\r\nx-linked-etag: \"{tag}\"\r\n\r\n"
        )
    }

    fn body(status: &str, length: usize, content: &str) -> String {
        format!("{status}\r\ncontent-length: {length}\r\n\r\n{content}")
    }

    fn get(hub: &Hub) -> Result<PathBuf> {
        hub.file("owner/model", "weights", &mut Events(&mut |_| {}))
    }

    #[test]
    fn a_broken_download_goes_on_and_lands_in_the_standard_layout() {
        let answers =
            vec![version("abc"), body("200 OK", 10, "01234"), body("206 Part", 6, "456789")];
        let (hub, cache, server) = serve(answers);
        let path = get(&hub).unwrap();
        assert_eq!(path, cache.path().join("models--owner--model/snapshots/abc/weights"));
        assert_eq!(fs::read_to_string(&path).unwrap(), CONTENT);
        let requests = server.join().unwrap();
        assert!(requests[0].starts_with("head /owner/model/resolve/main/weights"));
        assert!(requests[2].contains("range: bytes=4-"), "{requests:?}");
        assert_eq!(get(&Hub { offline: true, ..hub }).unwrap(), path);
    }

    #[test]
    fn wrong_answers_are_refused_and_nothing_is_cached() {
        for (answers, expected) in [
            (vec![version("abc"), body("200 OK", 10, "9876543210")], "checksum is wrong"),
            (vec![version("../../elsewhere")], "states no version"),
            (vec![body("404 Not Found", 0, "")], "no such file"),
        ] {
            let (hub, _cache, _) = serve(answers);
            let message = get(&hub).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
            assert_eq!(hub.cached("owner/model", "weights"), None);
        }
        assert_eq!(
            ["a/b-1.5", "../b", "a/b/c", "a"].map(is_model_name),
            [true, false, false, false]
        );
    }
}
