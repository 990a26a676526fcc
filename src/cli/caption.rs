//! `capsprout caption`

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use capsprout::{
    Candidate, CaptionOptions, Captioned, Clips, Detail, FeatureStore, KnownLabels, Model, Route,
    read_ids,
};
use clap::{Args, ValueEnum, value_parser};

use super::options::{BackboneOption, DeviceOption, UsageError, apply_change};
use super::{fail_if_skipped, progress, write_json};

#[derive(Args)]
pub(super) struct Caption {
    /// A run folder
    run: PathBuf,
    /// Videos, images, folders of frames, or folders of those
    #[arg(value_name = "PATH", required_unless_present = "features", conflicts_with_all = ["features", "ids"])]
    paths: Vec<PathBuf>,
    /// Stored features, instead of files
    #[arg(long, value_name = "STORE")]
    features: Option<PathBuf>,
    /// The ids to caption, one a line [default: every clip of the store]
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    /// The clips' labels, to condition their captions on: a file, or "folders"
    #[arg(long, value_name = "FILE|folders", conflicts_with = "window")]
    labels: Option<PathBuf>,
    /// Names for the numbered classes of --labels
    #[arg(long, value_name = "FILE", requires = "labels")]
    classes: Option<PathBuf>,
    /// Caption the segments that this table lists by video, start and end
    #[arg(long, value_name = "FILE", conflicts_with_all = ["explain", "window", "labels"])]
    segments: Option<PathBuf>,
    /// Print {id: caption} instead of a line of id, tab and caption for each clip
    #[arg(long)]
    json: bool,
    /// A language that `capsprout transfer` added [default: the run's own]
    #[arg(long, value_name = "LANG", conflicts_with = "explain")]
    language: Option<String>,
    /// Caption in the run's own language and translate that, instead of decoding in the new language
    #[arg(long, requires = "language")]
    pipeline: bool,
    /// The beam width [default: the run's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=100))]
    beam: Option<u8>,
    /// How much a caption says. Details are added only if the clip supports them
    #[arg(long, value_name = "LEVEL", default_value = "normal")]
    detail: Level,
    /// The fewest words of a caption; for longer captions that stay true, use --detail [default: the run's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=200))]
    min_words: Option<u8>,
    /// The most words of a caption [default: the run's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=200))]
    max_words: Option<u8>,
    /// Print each clip's N best captions, with their scores
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=100))]
    n_best: Option<u8>,
    /// Show each clip's concepts, roots and trees, and the reason for each word of its caption
    #[arg(long, conflicts_with_all = ["n_best", "window"])]
    explain: bool,
    /// Also write a web page with each clip's frames, caption, confidence and reasons
    #[arg(long, value_name = "FILE", conflicts_with = "explain")]
    report: Option<PathBuf>,
    /// Caption one video in segments of this length, and print subtitles
    #[arg(long, value_name = "SECONDS", value_parser = seconds, conflicts_with_all = ["features", "n_best"])]
    window: Option<f64>,
    /// How to print the captions [default with --window: vtt]
    #[arg(long, conflicts_with_all = ["json", "explain", "n_best"])]
    format: Option<Format>,
    /// Change a setting of the beam search or of how files are found, as clips.image_folders=stills
    #[arg(long, value_name = "SECTION.KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    backbone: BackboneOption,
    #[command(flatten)]
    device: DeviceOption,
}

#[derive(Clone, Copy, ValueEnum)]
enum Level {
    Brief,
    Normal,
    Full,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// A line for each clip, with its id, path, caption, label and confidence
    Jsonl,
    /// WebVTT subtitles
    Vtt,
    /// SubRip subtitles
    Srt,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number| (0.1..f64::INFINITY).contains(number));
    number.ok_or("give a number of seconds, 0.1 or more")
}

impl Caption {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        self.check_options()?;
        let (model, options) = self.model()?;
        let features = self.features.as_ref().map(FeatureStore::open).transpose()?;
        let (ids, events) = (self.ids.as_deref().map(read_ids).transpose()?, progress::reporter());
        let clips = match (self.window, &features) {
            (Some(seconds), _) => Clips::Windows(&self.paths[0], seconds),
            (_, Some(store)) => Clips::Stored(store, ids.as_deref()),
            (None, None) => Clips::Files(&self.paths),
        };
        if self.explain {
            let explanation = model.explain_with(clips, &options, events)?;
            if self.json {
                write_json(out, &explanation)?
            } else {
                write!(out, "{explanation}")?
            }
            return fail_if_skipped(explanation.skipped());
        }
        let captioned = model.caption_with(clips, &options, events)?;
        self.print(&captioned, out)?;
        fail_if_skipped(&captioned.skipped)
    }

    fn known_labels(&self) -> KnownLabels {
        match &self.labels {
            None => self.segments.clone().map_or(KnownLabels::None, KnownLabels::Segments),
            Some(path) if path.as_os_str() == "folders" => KnownLabels::Folders,
            Some(path) => KnownLabels::File { labels: path.clone(), classes: self.classes.clone() },
        }
    }

    fn check_options(&self) -> Result<(), UsageError> {
        let exceeds = |low: Option<u8>, high: Option<u8>| high.is_some() && low > high;
        let problem = if self.window.is_some() && self.paths.len() != 1 {
            "--window takes one video; caption the others in turn"
        } else if self.format.is_some_and(|format| format != Format::Jsonl) && self.window.is_none()
        {
            "subtitles need timed segments of a video; add --window SECONDS"
        } else if exceeds(self.min_words, self.max_words) {
            "--min-words is over --max-words"
        } else if exceeds(self.n_best, self.beam) {
            "--n-best is over --beam, which is the most captions that a search finds"
        } else {
            return Ok(());
        };
        Err(UsageError(problem.into()))
    }

    fn model(&self) -> anyhow::Result<(Model, CaptionOptions)> {
        let mut model = Model::load(&self.run, self.device.chosen())?;
        let search =
            [("beam", self.beam), ("min_words", self.min_words), ("max_words", self.max_words)];
        let options = search
            .into_iter()
            .filter_map(|(name, value)| Some(format!("captioner.{name}={}", value?)));
        for change in options.chain(self.set.iter().cloned()) {
            apply_change(&change, |key, value| model.set(key, value))?;
        }
        self.backbone.setting().map_or(Ok(()), |(key, value)| model.set(key, &value))?;
        if let Some(language) = &self.language {
            let route = if self.pipeline { Route::Pipeline } else { Route::Direct };
            model.speak(language, route, progress::reporter())?;
        }
        if let Some(count) = self.n_best.filter(|&count| usize::from(count) > model.beam()) {
            model.set("captioner.beam", &count.to_string())?;
        }
        let mut options = model.options().clone();
        (options.labels, options.report) = (self.known_labels(), self.report.clone());
        options.detail = match self.detail {
            Level::Brief => Detail::Brief,
            Level::Normal => Detail::Normal,
            Level::Full => Detail::Full,
        };
        Ok((model, options))
    }

    fn print(&self, captioned: &Captioned, out: &mut dyn Write) -> anyhow::Result<()> {
        let best = |id: &String| {
            let found = &captioned.candidates[id];
            &found[..found.len().min(self.n_best.unwrap_or(1).into())]
        };
        match self.format {
            Some(Format::Jsonl) => {
                for row in &captioned.rows {
                    writeln!(out, "{}", serde_json::to_string(row)?)?;
                }
            }
            Some(Format::Srt) => write!(out, "{}", capsprout::srt(&captioned.cues()))?,
            _ if self.window.is_some() && self.json => write_json(out, &captioned.cues())?,
            _ if self.window.is_some() => write!(out, "{}", capsprout::webvtt(&captioned.cues()))?,
            _ if self.json && self.n_best.is_some() => {
                let all = captioned.captions.keys().map(|id| (id, best(id)));
                write_json(out, &BTreeMap::from_iter(all))?;
            }
            _ if self.json => write_json(out, &captioned.captions)?,
            _ => {
                for id in captioned.rows.iter().map(|row| &row.id) {
                    for Candidate { caption, score, .. } in best(id) {
                        let score = self.n_best.map_or(String::new(), |_| format!("\t{score:.3}"));
                        writeln!(out, "{id}\t{caption}{score}")?;
                    }
                }
            }
        }
        Ok(())
    }
}
