//! Options that several commands share.

use std::path::{Path, PathBuf};

use capsprout::{Config, Device, Inputs};
use clap::{ArgGroup, Args};

/// An error in the command line that clap cannot see. The exit status is 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct UsageError(pub(super) String);

#[derive(Args)]
pub(super) struct Overrides {
    /// The seed of all randomness [default: the config's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    seed: Option<u64>,
    /// Change a setting; `capsprout config` lists them
    #[arg(long, value_name = "SECTION.KEY=VALUE")]
    pub(super) set: Vec<String>,
}

#[derive(Args)]
pub(super) struct DeviceOption {
    /// auto, cpu or cuda[:N]
    #[arg(long, default_value = "auto")]
    device: Device,
    /// Let a GPU multiply in TF32, which is faster and keeps 10 bits of each operand
    #[arg(long)]
    tf32: bool,
}

impl DeviceOption {
    pub(super) fn chosen(&self) -> Device {
        capsprout::allow_tf32(self.tf32);
        self.device
    }
}

#[derive(Args)]
pub(super) struct BackboneOption {
    /// A SigLIP, SigLIP 2 or DINOv2 model: a folder with its files, or its name on the Hugging Face hub
    /// [default: that of the store or the run, or google/siglip-base-patch16-224]
    #[arg(long, value_name = "MODEL")]
    backbone: Option<String>,
}

/// A hub name as given, or a folder's absolute path, so that a run finds it from any working folder.
pub(super) fn model_name(named: &str) -> String {
    let folder = Path::new(named).canonicalize().ok().filter(|path| path.is_dir());
    folder.and_then(|path| path.into_os_string().into_string().ok()).unwrap_or(named.into())
}

impl BackboneOption {
    pub(super) fn setting(&self) -> Option<(&'static str, String)> {
        Some(("backbone.model", model_name(self.backbone.as_ref()?)))
    }

    pub(super) fn apply(&self, mut config: Config) -> anyhow::Result<Config> {
        self.setting().map_or(Ok(()), |(key, value)| config.set(key, &value))?;
        Ok(config)
    }
}

/// What `train` and `check` both take.
#[derive(Args)]
#[command(group(ArgGroup::new("source").args(["config", "videos", "features", "labels", "captions"]).multiple(true).required(true)))]
#[command(group(ArgGroup::new("supervision").args(["labels", "captions", "videos"]).multiple(true)))]
pub(super) struct RunOptions {
    /// A TOML file, or demo, labels-only, paper, uvc-vi, hmdb51, ucf101, msvd or msrvtt
    config: Option<PathBuf>,
    /// A folder of videos, images or folders of frames
    #[arg(long, value_name = "DIR")]
    pub(super) videos: Option<PathBuf>,
    /// Stored features of the clips; with --videos, the store to extract them into
    #[arg(long, value_name = "STORE", requires = "supervision")]
    pub(super) features: Option<PathBuf>,
    /// A table of clip,label, perhaps with start, end and split; or a data set's lists [default: the names of the clips' folders]
    #[arg(long, value_name = "FILE")]
    pub(super) labels: Option<PathBuf>,
    /// Names for numbered classes: one a line, or a number and a name
    #[arg(long, value_name = "FILE")]
    classes: Option<PathBuf>,
    /// Captions of clips, or a folder with a .txt for each, for supervised training; may be mixed with --labels
    #[arg(long, value_name = "FILE")]
    pub(super) captions: Option<PathBuf>,
    /// Sentences in the style that you want; may be repeated. `written` has a model write some from the clips [default: the captions, or `shipped`]
    #[arg(long, value_name = "FILE")]
    corpus: Vec<PathBuf>,
    /// Validation references, which decide when to stop and which iteration to keep
    #[arg(long, value_name = "REFS")]
    val: Option<PathBuf>,
    /// A table of rule,what,clip,label with bans, pins and corrections; a finished run trains further with them
    #[arg(long, value_name = "FILE")]
    steer: Option<PathBuf>,
    #[command(flatten)]
    backbone: BackboneOption,
    #[command(flatten)]
    overrides: Overrides,
}

impl RunOptions {
    pub(super) fn resolve(self) -> anyhow::Result<(Config, Inputs)> {
        let mut inputs = Inputs::default();
        (inputs.videos, inputs.features, inputs.labels) = (self.videos, self.features, self.labels);
        (inputs.captions, inputs.corpus, inputs.validation) =
            (self.captions, self.corpus, self.val);
        (inputs.classes, inputs.steering) = (self.classes, self.steer);
        Ok((self.backbone.apply(self.overrides.apply(self.config.as_deref())?)?, inputs))
    }
}

/// Splits the argument of `--set`, and passes it to `set`.
pub(super) fn apply_change(
    change: &str,
    set: impl FnOnce(&str, &str) -> capsprout::Result<()>,
) -> Result<(), UsageError> {
    let (key, value) = change.split_once('=').ok_or_else(|| {
        UsageError(format!("--set {change} has no value; write section.key=value"))
    })?;
    set(key.trim(), value.trim()).map_err(|error| UsageError(error.to_string()))
}

impl Overrides {
    /// The named config, or the defaults, with these changes.
    pub(super) fn apply(&self, config: Option<&Path>) -> anyhow::Result<Config> {
        self.change(config.map_or(Ok(Config::default()), Config::load)?)
    }

    pub(super) fn change(&self, mut config: Config) -> anyhow::Result<Config> {
        for change in self.set.iter().cloned().chain(self.seed.map(|seed| format!("seed={seed}"))) {
            apply_change(&change, |key, value| config.set(key, value))?;
        }
        Ok(config)
    }
}
