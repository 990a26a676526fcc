use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread::JoinHandle;

use tempfile::TempDir;

use super::*;
use crate::job::Event;

const CONTENT: &str = "0123456789";

/// A mock HTTP server, which gives each of its answers in turn.
struct Server {
    /// As `127.0.0.1:PORT`.
    address: String,
    thread: JoinHandle<Vec<String>>,
}

impl Server {
    fn new(answers: Vec<String>) -> Self {
        Self::greeting(answers, |_| {})
    }

    fn greeting(answers: Vec<String>, greet: fn(&mut TcpStream)) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let answer = move |answer: String| {
            let (mut stream, _) = listener.accept().unwrap();
            greet(&mut stream);
            let lines = BufReader::new(&stream).lines().map(|line| line.unwrap());
            let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            stream.write_all(format!("HTTP/1.1 {answer}").as_bytes()).unwrap();
            request.join("\n").to_lowercase()
        };
        Self { address, thread: std::thread::spawn(|| answers.into_iter().map(answer).collect()) }
    }

    /// A client of this server, with an empty cache and `more` environment variables.
    fn hub(&self, more: &[(&str, &str)]) -> (Hub, TempDir) {
        let (cache, endpoint) = (TempDir::new().unwrap(), format!("http://{}", self.address));
        let own = [("HF_ENDPOINT", &*endpoint), ("HF_HUB_CACHE", cache.path().to_str().unwrap())];
        (Hub::new(environment(&[&own[..], more].concat())), cache)
    }

    fn requests(self) -> Vec<String> {
        self.thread.join().unwrap()
    }
}

fn environment(variables: &[(&str, &str)]) -> Environment {
    let variables: BTreeMap<String, String> =
        variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Environment(Box::new(move |name| variables.get(name).cloned()))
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

fn whole() -> String {
    body("200 OK", 10, CONTENT)
}

fn empty(status: &str, header: &str) -> String {
    body(&format!("{status}\r\n{header}"), 0, "")
}

fn get(hub: &Hub, model: &str) -> Result<PathBuf> {
    hub.file(model, "weights", &mut Events(&mut |_| {}))
}

fn content(hub: &Hub, model: &str) -> String {
    fs::read_to_string(get(hub, model).unwrap()).unwrap()
}

#[test]
fn a_broken_download_goes_on_and_lands_in_the_standard_layout() {
    let (start, rest) = (body("200 OK", 10, "01234"), body("206 Part", 6, "456789"));
    let server = Server::new(vec![version("abc"), start, rest]);
    let (hub, cache) = server.hub(&[]);
    let path = get(&hub, "owner/model").unwrap();
    assert_eq!(path, cache.path().join("models--owner--model/snapshots/abc/weights"));
    let requests = server.requests();
    assert!(requests[0].starts_with("head /owner/model/resolve/main/weights"));
    assert!(requests[2].contains("range: bytes=4-"), "{requests:?}");
    // The server is gone, so this comes from the cache.
    assert_eq!(content(&hub, "owner/model"), CONTENT);
}

#[test]
fn wrong_answers_are_refused_and_nothing_is_cached() {
    for (answers, expected) in [
        (vec![version("abc"), body("200 OK", 10, "9876543210")], "checksum is wrong"),
        (vec![empty("200 OK", "x-repo-commit: ../../elsewhere\r\netag: a")], "states no version"),
        (vec![body("404 Not Found", 0, "")], "no such file"),
        (vec![empty("503 Down", "retry-after: 0"); 6], "busy or down (status 503)"),
        (vec![empty("429 Many", "retry-after: 86400")], "needs 86400 seconds"),
        (vec![empty("307 Moved", "location: /again"); 11], "redirects without end"),
    ] {
        let (hub, _cache) = Server::new(answers).hub(&[]);
        let message = get(&hub, "owner/model").unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
        assert_eq!(hub.cached("owner/model", "weights"), None);
    }
    assert_eq!(["a/b-1.5", "../b", "a/b/c", "a"].map(is_model_name), [true, false, false, false]);
}

#[test]
fn a_busy_hub_is_asked_again_when_it_says_or_else_after_a_pause() {
    let [unstated, stated] = [body("503 Down", 0, ""), empty("429 Many", "retry-after: 0")];
    let server = Server::new(vec![unstated, stated.clone(), version("abc"), stated, whole()]);
    let ((hub, _cache), mut notes) = (server.hub(&[]), Vec::new());
    let mut listen = |event: &Event| {
        if let Event::Note { text } = event {
            notes.push(text.replace("the hub is busy ", ""));
        }
    };
    let path = hub.file("owner/model", "weights", &mut Events(&mut listen)).unwrap();
    assert_eq!(fs::read_to_string(path).unwrap(), CONTENT);
    let at_once = "(status 429); trying again in 0 s";
    assert_eq!(notes, ["(status 503); trying again in 1 s", at_once, at_once]);
}

#[test]
fn a_wait_is_stated_in_seconds_as_a_date_or_as_a_rate_limit() {
    for (name, value, expected) in [
        ("retry-after", "7", Some(7)),
        ("retry-after", "Fri, 01 Mar 2024 00:00:20 GMT", Some(30)),
        ("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT", Some(0)),
        ("retry-after", "soon", None),
        ("ratelimit", "\"resolvers\";r=0;t=55", Some(55)),
    ] {
        let response = Response::builder().status(429).header(name, value);
        let response = response.header("date", "Thu, 29 Feb 2024 23:59:50 GMT");
        let response = response.body(Body::builder().data("")).unwrap();
        assert_eq!(requests::stated_wait(&response), expected, "{value}");
    }
}

#[test]
fn a_renamed_model_is_followed_and_only_the_hub_sees_the_token() {
    let far = Server::new(vec![whole()]);
    let renamed = empty("307 Moved", "location: /new/name/resolve/main/weights");
    let away = empty("302 Found", &format!("location: http://{}/blob", far.address));
    let server = Server::new(vec![renamed.clone(), version("abc"), renamed, away]);
    let (hub, _cache) = server.hub(&[("HF_TOKEN", "secret\n")]);
    assert_eq!(content(&hub, "old/name"), CONTENT);
    let requests = server.requests();
    assert!(requests[1].starts_with("head /new/name/"), "{requests:?}");
    assert!(requests.iter().all(|request| request.contains("authorization: bearer secret")));
    assert!(!far.requests()[0].contains("secret"));
}

#[test]
fn a_known_model_is_pinned_but_a_cached_copy_still_serves() {
    let commit = pinned(DINOV2).unwrap();
    let server = Server::new(vec![version(commit), whole()]);
    let (hub, _cache) = server.hub(&[]);
    let folder = hub.folder(DINOV2);
    storage::write_lines(&folder.join("refs/main"), ["older"]).unwrap();
    storage::write_lines(&folder.join("snapshots/older/weights"), ["mine"]).unwrap();
    assert_eq!(content(&hub, DINOV2), "mine\n");

    fs::remove_dir_all(folder.join("snapshots")).unwrap();
    assert_eq!(get(&hub, DINOV2).unwrap(), folder.join(format!("snapshots/{commit}/weights")));
    let route = format!("/resolve/{commit}/");
    assert!(server.requests().iter().all(|request| request.contains(&route)));
    assert_eq!(content(&hub, DINOV2), CONTENT);
    assert_eq!(fs::read_to_string(folder.join("refs/main")).unwrap(), "older\n");
}

#[test]
fn a_socks_proxy_carries_the_requests() {
    /// SOCKS 5 with no password, to a host's name or an IPv4 address.
    fn accept(stream: &mut TcpStream) {
        let take = |mut stream: &TcpStream, count: u8| {
            let mut bytes = vec![0; count.into()];
            stream.read_exact(&mut bytes).unwrap();
            bytes
        };
        take(stream, take(stream, 2)[1]);
        stream.write_all(&[5, 0]).unwrap();
        let length = if take(stream, 4)[3] == 3 { take(stream, 1)[0] } else { 4 };
        take(stream, length + 2);
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
    }
    let proxy = Server::greeting(vec![version("abc"), whole()], accept);
    let direct = Server::new(vec![body("404 Not Found", 0, "")]);
    let (hub, _cache) = direct.hub(&[("ALL_PROXY", &format!("socks5://{}", proxy.address))]);
    assert_eq!(content(&hub, "owner/model"), CONTENT);
}

#[test]
fn a_proxy_is_chosen_by_scheme_and_a_wrong_one_is_never_bypassed() {
    let chosen = |variables: &[(&str, &str)]| {
        let proxy = environment(variables).proxy(&"https://hub.example.org/a".parse().unwrap());
        proxy.map(|proxy| proxy.map(|proxy| proxy.host().to_owned()))
    };
    let all = ("ALL_PROXY", "socks5://all:1080");
    assert_eq!(chosen(&[all, ("https_proxy", "own:3128")]), Ok(Some("own".into())));
    assert_eq!(chosen(&[all, ("no_proxy", "ample.org")]), Ok(Some("all".into())));
    assert_eq!(chosen(&[all, ("NO_PROXY", "localhost, .example.org")]), Ok(None));
    assert_eq!(chosen(&[("http_proxy", "plain:3128")]), Ok(None));
    let message = chosen(&[("HTTPS_PROXY", "ftp://me:secret@own")]).unwrap_err();
    assert!(message.starts_with("HTTPS_PROXY is no proxy") && !message.contains("secret"));
}

#[test]
fn folders_in_variables_are_expanded() {
    for (name, value, expected) in [
        ("HF_HOME", "~/hf", "/home/me/hf/hub"),
        ("HF_HOME", "$HOME/hf", "/home/me/hf/hub"),
        ("HF_HUB_CACHE", "${HOME}/~/$UNSET", "/home/me/~/$UNSET"),
        ("XDG_CACHE_HOME", "~", "/home/me/huggingface/hub"),
        ("HF_HOME", "", "/home/me/.cache/huggingface/hub"),
    ] {
        let cache = environment(&[("HOME", "/home/me"), (name, value)]).hub_cache();
        assert_eq!(cache, Path::new(expected));
    }
}
