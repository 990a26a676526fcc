//! Runs the command, and finds what some tests need.

use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::OnceLock;

use serde_json::Value;
use tempfile::TempDir;

/// Makes the demo's config train in a second or two, and badly.
pub const QUICK: &str = "--set demo.clips=60 --set demo.spanish=false --set links.steps=20 --set concepts.epochs=5 \
    --set refine.epochs=1 --set refine.min_steps=0 --set refine.iterations=2";

/// Makes the default config learn a few classes from the shipped corpus in seconds.
pub const SMALL: &str = "--set links.steps=20 --set links.dimensions=8 --set words.dimensions=32 --set graph.prune_hypernyms=false \
    --set text.sentences=500 --set trees.candidates=60 --set captioner.hidden=64 --set captioner.embedding=32 \
    --set captioner.graph_hidden=32 --set captioner.graph_width=32 --set captioner.attention=32 \
    --set refine.iterations=2 --set refine.min_steps=150 --set refine.learning_rate=0.01";
/// Added to [`SMALL`] where the captions do not matter.
pub const CARELESS: &str = "--set refine.min_steps=0 --set refine.folds=2";

/// A folder in which commands run.
pub struct Workspace(TempDir);

pub struct Printed {
    pub out: String,
    pub err: String,
}

impl Workspace {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With the files of a small demo: `features`, `labels.csv`, `corpus.conllu`, `refs-*.json`
    /// and `test.ids`, and its config as `small.toml`.
    pub fn with_data() -> Self {
        static SOURCE: OnceLock<Vec<(PathBuf, Vec<u8>)>> = OnceLock::new();
        let files = SOURCE.get_or_init(|| {
            let source = Self::new();
            source.run(&format!("train demo --out run {QUICK}"));
            let config = source.run(&format!("config demo {QUICK} --set demo.clips=0")).out;
            source.write("run/demo/small.toml", &config);
            source.files("run/demo")
        });
        let workspace = Self::new();
        files.iter().for_each(|(path, content)| workspace.write(path, content));
        workspace
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn records(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(json).collect()
    }

    /// Every file below a folder, by its path from there.
    pub fn files(&self, folder: &str) -> Vec<(PathBuf, Vec<u8>)> {
        let (mut files, mut folders) = (Vec::new(), vec![self.path(folder)]);
        while let Some(next) = folders.pop() {
            for path in next.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    folders.push(path);
                } else {
                    files.push((
                        path.strip_prefix(self.path(folder)).unwrap().into(),
                        std::fs::read(&path).unwrap(),
                    ));
                }
            }
        }
        files.sort();
        files
    }

    /// A run's files, without the logs that hold times.
    pub fn results(&self, run: &str) -> Vec<(PathBuf, Vec<u8>)> {
        let mut files = self.files(run);
        files.retain(|(path, _)| {
            !path.starts_with("events.jsonl") && !path.starts_with("tensorboard")
        });
        files
    }

    #[track_caller]
    pub fn assert_same_results(&self, first: &str, second: &str) {
        let [first, second] = [first, second].map(|run| self.results(run));
        let names =
            |files: &[(PathBuf, Vec<u8>)]| Vec::from_iter(files.iter().map(|file| file.0.clone()));
        assert_eq!(names(&first), names(&second));
        first
            .iter()
            .zip(&second)
            .for_each(|(first, second)| assert!(first == second, "{} differs", first.0.display()));
    }

    /// What a script of `tests/python` prints, in the environment that `$CAPSPROUT_PYTHON` names.
    pub fn python(&self, script: &str, arguments: &[&str]) -> String {
        let python = folder_from("CAPSPROUT_PYTHON").join("bin/python");
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/python").join(script);
        let output =
            self.confine(&mut Command::new(python)).arg(script).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Arguments are split at spaces; `~` stands for a space within one.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_capsprout"));
        self.confine(&mut command)
            .args(arguments.split_whitespace().map(|argument| argument.replace('~', " ")));
        command
    }

    /// The same, started by another program, such as `mpirun`.
    pub fn command_under(&self, starter: &[&str], arguments: &str) -> Command {
        let (mut command, own) = (Command::new(starter[0]), self.command(arguments));
        self.confine(&mut command).args(&starter[1..]).arg(own.get_program()).args(own.get_args());
        command
    }

    /// Keeps a command in the workspace, away from the hub and from the user's caches.
    pub fn confine<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        (command.current_dir(self.0.path()).env("HF_HUB_OFFLINE", "1"))
            .env("HF_HUB_CACHE", self.path("hub"))
            .env("CAPSPROUT_CACHE", self.path("cache"))
    }

    /// Copies a folder of `tests/fixtures`.
    pub fn add_fixture(&self, fixture: &str, to: &str) {
        for (path, content) in
            self.files(&format!("{}/tests/fixtures/{fixture}", env!("CARGO_MANIFEST_DIR")))
        {
            self.write(Path::new(to).join(path), content);
        }
    }

    /// With tiny random models in the hub's cache, under the names of the default encoders.
    pub fn with_backbone() -> Self {
        let workspace = Self::new();
        for (fixture, model) in [
            ("siglip", "google--siglip-base-patch16-224"),
            ("xclip", "microsoft--xclip-base-patch32"),
        ] {
            workspace.add_fixture(
                &format!("backbones/{fixture}"),
                &format!("hub/models--{model}/snapshots/tiny"),
            );
            workspace.write(format!("hub/models--{model}/refs/main"), "tiny");
        }
        workspace
    }

    /// With a `run` that takes green for `golf` and red for `ride_horse`, and its `clips`.
    pub fn with_colour_model() -> Self {
        static TRAINED: OnceLock<Vec<(PathBuf, Vec<u8>)>> = OnceLock::new();
        let files = TRAINED.get_or_init(|| {
            let source = Self::with_backbone();
            // Numbered pictures that look alike would be the frames of one clip.
            for (letter, level) in ('a'..='d').zip([200, 205, 210, 215]) {
                source.draw(&format!("clips/golf/g{letter}.png"), [0, level, 0]);
                source.draw(&format!("clips/ride_horse/h{letter}.png"), [level, 0, 0]);
            }
            source.run(&format!("train --videos clips --out run {SMALL}"));
            source.files("")
        });
        let workspace = Self::new();
        files.iter().for_each(|(path, content)| workspace.write(path, content));
        workspace
    }

    /// A picture of one colour, in the format that its name gives.
    pub fn draw(&self, name: &str, colour: [u8; 3]) {
        self.write(name, "");
        image::RgbImage::from_pixel(32, 32, colour.into()).save(self.path(name)).unwrap();
    }

    /// Ten frames of one colour. Needs ffmpeg.
    pub fn film(&self, name: &str, [red, green, blue]: [u8; 3]) {
        self.film_from(name, &format!("color=0x{red:02x}{green:02x}{blue:02x}:s=32x32:r=10:d=1"));
    }

    /// A video from a `source` of ffmpeg's filters.
    pub fn film_from(&self, name: &str, source: &str) {
        self.write(name, "");
        let mut command = Command::new("ffmpeg");
        command
            .args(["-loglevel", "error", "-y", "-f", "lavfi", "-i", source])
            .arg(self.path(name));
        assert!(command.status().unwrap().success());
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Printed {
        self.expect(arguments, 0)
    }

    /// The command must exit with `status`, print no result, and say `message`.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, status: i32, message: &str) {
        let Printed { out, err } = self.expect(arguments, status);
        let err = err.replace(std::path::MAIN_SEPARATOR, "/");
        assert!(
            out.is_empty() && err.contains(message),
            "`{arguments}` did not say {message:?}:\n{out}{err}"
        );
    }

    #[track_caller]
    pub fn expect(&self, arguments: &str, status: i32) -> Printed {
        let output = self.command(arguments).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "`{arguments}` said:\n{err}");
        Printed { out, err }
    }
}

/// Starts a command, and returns when it has said `line`, with what it has yet to say.
pub fn start_until(command: &mut Command, line: &str) -> (Child, Lines<BufReader<ChildStderr>>) {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(said.any(|other| other.unwrap().ends_with(line)), "it never said {line:?}");
    (child, said)
}

pub fn send(signal: &str, process: u32) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{signal} {process}")])
            .status()
            .unwrap()
            .success()
    );
}

pub fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// The folder that a variable names. A test that calls this is `#[ignore]`d.
pub fn folder_from(variable: &str) -> PathBuf {
    PathBuf::from(std::env::var_os(variable).expect(variable)).canonicalize().unwrap()
}
