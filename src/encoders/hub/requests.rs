//! One request to the hub, with its redirects and retries.

use std::time::{Duration, SystemTime};

use base::{Error, Result};
use ureq::http::{Method, Request, Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::Hub;
use crate::job::{Events, cancel};

/// How long the hub may stay silent.
const TIMEOUT: Duration = Duration::from_secs(120);
const MOST_REDIRECTS: usize = 10;
const MOST_RETRIES: u32 = 5;
/// The statuses that are retried: too many requests, and temporary server errors.
const TRANSIENT: [u16; 5] = [429, 500, 502, 503, 504];
/// In seconds. The hub counts requests over five minutes.
const LONGEST_WAIT: u64 = 600;

impl Hub {
    /// Follows redirects until a success, or until `is_enough`. `start` is the first byte wanted.
    pub(super) fn request(
        &self,
        method: Method,
        address: &str,
        start: u64,
        is_enough: impl Fn(&Response<Body>) -> bool,
        events: &mut Events,
    ) -> Result<Response<Body>> {
        let (mut address, mut redirects, mut retries) = (parse(address)?, 0, 0);
        loop {
            let response = self.send(method.clone(), &address, start)?;
            let (status, code) = (response.status(), response.status().as_u16());
            let location = header(&response, "location").filter(|_| status.is_redirection());
            if TRANSIENT.contains(&code) {
                let seconds = stated_wait(&response).unwrap_or(1 << retries.min(3));
                if retries == MOST_RETRIES || seconds > LONGEST_WAIT {
                    let needs = format!("needs {seconds} seconds or more");
                    return Err(failure(format!(
                        "it is busy or down (status {code}), and {needs}"
                    )));
                }
                events
                    .note(format!("the hub is busy (status {code}); trying again in {seconds} s"));
                wait(seconds)?;
                retries += 1;
            } else if status.is_success() || (status.is_redirection() && is_enough(&response)) {
                return Ok(response);
            } else if let Some(location) = location {
                if redirects == MOST_REDIRECTS {
                    return Err(failure("it redirects without end"));
                }
                address = parse(&resolved(&address, location))?;
                redirects += 1;
            } else if matches!(code, 401 | 403 | 404) {
                let problem = "there is no such file, or it needs HF_TOKEN";
                return Err(failure(format!("{problem} (status {code})")));
            } else {
                return Err(failure(format!("it answers with status {code}")));
            }
        }
    }

    fn send(&self, method: Method, address: &Uri, start: u64) -> Result<Response<Body>> {
        let mut request = Request::builder().method(method).uri(address);
        if start > 0 {
            request = request.header("Range", format!("bytes={start}-"));
        }
        // Only the hub itself sees the token, and no server that it redirects to.
        if origin(address) == origin(&parse(&self.endpoint)?)
            && let Some(token) = self.environment.get("HF_TOKEN")
        {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let request = request.body(()).map_err(|_| failure("HF_TOKEN holds no token"))?;
        let agent = Agent::config_builder()
            // The system's certificates, since bundled ones fail behind a company's proxy.
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .proxy(self.environment.proxy(address).map_err(failure)?)
            .user_agent(concat!("capsprout/", env!("CARGO_PKG_VERSION")))
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(TIMEOUT / 4))
            .timeout_per_read(Some(TIMEOUT))
            .build()
            .new_agent();
        agent.run(request).map_err(failure)
    }
}

/// The cause alone. `Hub::file` adds which file it was.
pub(super) fn failure(cause: impl ToString) -> Error {
    Error::Invalid(cause.to_string())
}

pub(super) fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn parse(address: &str) -> Result<Uri> {
    let parsed = address.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some());
    parsed.ok_or_else(|| failure("the address is not of the form https://HOST"))
}

fn origin(address: &Uri) -> String {
    let authority = address.authority().map_or("", |authority| authority.as_str());
    format!("{}://{authority}", address.scheme_str().unwrap_or_default())
}

/// Where a redirect from `base` leads.
fn resolved(base: &Uri, location: &str) -> String {
    if location.starts_with("//") {
        format!("{}:{location}", base.scheme_str().unwrap_or_default())
    } else if location.starts_with('/') {
        origin(base) + location
    } else {
        location.into()
    }
}

/// In seconds: `Retry-After`, as a number or a date, or the `t` of the hub's `RateLimit`.
pub(super) fn stated_wait(response: &Response<Body>) -> Option<u64> {
    let Some(retry) = header(response, "retry-after").map(str::trim) else {
        let limit = header(response, "ratelimit").filter(|_| response.status() == 429)?;
        return limit.split(';').find_map(|part| part.trim().strip_prefix("t=")?.parse().ok());
    };
    retry.parse().ok().or_else(|| {
        // The server's own clock, where it gives it, since ours may be wrong.
        let now = header(response, "date")
            .and_then(unix_time)
            .or_else(|| Some(SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs()))?;
        Some(unix_time(retry)?.saturating_sub(now))
    })
}

/// Parses an HTTP date, such as "Sun, 06 Nov 1994 08:49:37 GMT".
fn unix_time(date: &str) -> Option<u64> {
    let [_, day, month, year, hour, minute, second, _] = Vec::from_iter(date.split([' ', ':']))[..]
    else {
        return None;
    };
    let number = |text: &str| text.parse::<u16>().ok().map(u64::from);
    // Counting from March puts a leap day at the end of its year.
    let months = "Mar Apr May Jun Jul Aug Sep Oct Nov Dec Jan Feb";
    let month = months.split(' ').position(|name| name == month)? as u64;
    let year = number(year)?.checked_sub(month / 10)?;
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    let days = (days + number(day)?).checked_sub(719_469)?;
    Some(((days * 24 + number(hour)?) * 60 + number(minute)?) * 60 + number(second)?)
}

fn wait(seconds: u64) -> Result<()> {
    (0..10 * seconds).try_for_each(|_| {
        std::thread::sleep(Duration::from_millis(100));
        cancel::check()
    })
}
