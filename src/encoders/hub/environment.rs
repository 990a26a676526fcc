//! The environment variables that `huggingface_hub` reads, with the same meanings.

use std::path::PathBuf;

use ureq::Proxy;
use ureq::http::Uri;

/// Looks a variable up. Tests give their own, since the process's are shared by all threads.
pub(super) type Variables = Box<dyn Fn(&str) -> Option<String> + Send + Sync>;

pub(in crate::encoders) struct Environment(pub(super) Variables);

impl Environment {
    pub(in crate::encoders) fn of_process() -> Self {
        Self(Box::new(|name| std::env::var(name).ok()))
    }

    /// An empty variable counts as unset.
    pub(super) fn get(&self, name: &str) -> Option<String> {
        self.0(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// A variable that names a folder. `~`, `$NAME` and `${NAME}` are expanded, since a Dockerfile,
    /// a `.env` file or quotes leave them as they are.
    pub(in crate::encoders) fn folder(&self, name: &str) -> Option<PathBuf> {
        let value = self.get(name)?;
        let variable = regex::Regex::new(r"\$([[:word:]]+)|\$\{([[:word:]]+)\}").ok()?;
        let value = variable.replace_all(&value, |found: &regex::Captures| {
            let (whole, [name]) = found.extract();
            self.get(name).unwrap_or(whole.into())
        });
        let path = PathBuf::from(&*value);
        Some(path.strip_prefix("~").map_or(path.clone(), |rest| self.home().join(rest)))
    }

    fn home(&self) -> PathBuf {
        self.get("HOME").map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_default()
    }

    /// `$XDG_CACHE_HOME`, or `~/.cache`.
    pub(in crate::encoders) fn user_cache(&self) -> PathBuf {
        self.folder("XDG_CACHE_HOME").unwrap_or_else(|| self.home().join(".cache"))
    }

    pub(super) fn hub_cache(&self) -> PathBuf {
        let home = self.folder("HF_HOME").unwrap_or_else(|| self.user_cache().join("huggingface"));
        let own = self.folder("HF_HUB_CACHE").or_else(|| self.folder("HUGGINGFACE_HUB_CACHE"));
        own.unwrap_or(home.join("hub"))
    }

    pub(super) fn is_offline(&self) -> bool {
        self.get("HF_HUB_OFFLINE")
            .is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
    }

    /// The proxy of the address's scheme, or else `all_proxy`, unless `no_proxy` lists its host.
    /// One that cannot be used is an error, so that it is never bypassed.
    pub(super) fn proxy(&self, address: &Uri) -> Result<Option<Proxy>, String> {
        let either_case = |name: &str| {
            let names = [name.to_owned(), name.to_uppercase()];
            names.into_iter().find_map(|name| Some((self.get(&name)?, name)))
        };
        let host = address.host().unwrap_or_default().to_lowercase();
        let with_port = address.port().map(|port| format!("{host}:{port}"));
        let is_listed = |entry: &str| {
            let entry =
                entry.trim().trim_start_matches("*.").trim_start_matches('.').to_lowercase();
            entry == "*"
                || format!(".{host}").ends_with(&format!(".{entry}"))
                || with_port == Some(entry)
        };
        if either_case("no_proxy").is_some_and(|(list, _)| list.split(',').any(is_listed)) {
            return Ok(None);
        }
        let own = format!("{}_proxy", address.scheme_str().unwrap_or("https"));
        let Some((proxy, name)) = either_case(&own).or_else(|| either_case("all_proxy")) else {
            return Ok(None);
        };
        // The proxy looks names up, since a machine behind one often cannot. The message leaves
        // the value out, as it may hold a password.
        Proxy::new(&proxy.replacen("socks5://", "socks5h://", 1)).map(Some).map_err(|_| {
            format!("{name} is no proxy's address; write http://HOST:PORT or socks5://HOST:PORT")
        })
    }
}
