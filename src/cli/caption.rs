//! `capsprout caption`

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use capsprout::{Candidate, FeatureStore, Model, Route, read_ids};
use clap::{Args, ValueEnum, value_parser};

use super::options::{BackboneOption, DeviceOption, UsageError, apply_change};
use super::{progress, remember_skipped, write_json};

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
    /// Print {id: caption} instead of a line of id, tab and caption for each clip
    #[arg(long)]
    json: bool,
    /// A language that `capsprout transfer` added [default: the run's own]
    #[arg(long, value_name = "LANG", conflicts_with = "explain")]
    language: Option<String>,
    /// Caption in the run's own language and translate that, instead of writing directly
    #[arg(long, requires = "language")]
    pipeline: bool,
    /// The width of the search [default: the run's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=100))]
    beam: Option<u8>,
    /// The fewest words of a caption [default: the run's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=200))]
    min_words: Option<u8>,
    /// The most words of a caption [default: the run's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=200))]
    max_words: Option<u8>,
    /// Print each clip's N best captions, with their scores
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=100))]
    n_best: Option<u8>,
    /// Show each clip's concepts, attention, roots and trees, and why each edge is there
    #[arg(long, conflicts_with_all = ["n_best", "window"])]
    explain: bool,
    /// Caption each stretch of this length of one video, and print subtitles
    #[arg(long, value_name = "SECONDS", value_parser = seconds, conflicts_with_all = ["features", "n_best"])]
    window: Option<f64>,
    /// The subtitles' format [default: vtt]
    #[arg(long, conflicts_with = "json")]
    format: Option<Subtitles>,
    /// Change the search or how files are found, as clips.image_folders=stills
    #[arg(long, value_name = "SECTION.KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    backbone: BackboneOption,
    #[command(flatten)]
    device: DeviceOption,
}

#[derive(Clone, Copy, ValueEnum)]
enum Subtitles {
    Vtt,
    Srt,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number| (0.1..f64::INFINITY).contains(number));
    number.ok_or("give a number of seconds, 0.1 or more")
}

impl Caption {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        self.check_options()?;
        let model = self.model()?;
        if let Some(seconds) = self.window {
            let cues = model.caption_windows(&self.paths[0], seconds, progress::reporter())?;
            return match self.format {
                _ if self.json => write_json(out, &cues),
                Some(Subtitles::Srt) => Ok(write!(out, "{}", capsprout::srt(&cues))?),
                Some(Subtitles::Vtt) | None => Ok(write!(out, "{}", capsprout::webvtt(&cues))?),
            };
        }
        let stored = self.stored_clips()?;
        if self.explain {
            let explanation = match &stored {
                Some((features, ids)) => model.explain(features, ids, progress::reporter())?,
                None => model.explain_files(&self.paths, progress::reporter())?,
            };
            if self.json {
                write_json(out, &explanation)?
            } else {
                write!(out, "{explanation}")?
            }
            return remember_skipped(explanation.skipped());
        }
        let (ids, candidates, skipped) = match stored {
            Some((features, ids)) => {
                let candidates = model.candidates(&features, &ids, progress::reporter())?;
                (ids, candidates, vec![])
            }
            None => {
                let found = model.caption_files(&self.paths, progress::reporter())?;
                (found.candidates.keys().cloned().collect(), found.candidates, found.skipped)
            }
        };
        self.print(&ids, candidates, out)?;
        remember_skipped(&skipped)
    }

    fn stored_clips(&self) -> anyhow::Result<Option<(FeatureStore, Vec<String>)>> {
        let Some(features) = &self.features else { return Ok(None) };
        let features = FeatureStore::open(features)?;
        let ids = self.ids.as_deref().map_or_else(|| Ok(features.ids().to_vec()), read_ids)?;
        Ok(Some((features, ids)))
    }

    fn check_options(&self) -> Result<(), UsageError> {
        let exceeds = |low: Option<u8>, high: Option<u8>| high.is_some() && low > high;
        let problem = if self.window.is_some() && self.paths.len() != 1 {
            "--window takes one video; caption the others in turn"
        } else if self.format.is_some() && self.window.is_none() {
            "--format is that of subtitles; add --window SECONDS"
        } else if exceeds(self.min_words, self.max_words) {
            "--min-words is over --max-words"
        } else if exceeds(self.n_best, self.beam) {
            "--n-best is over --beam, which is the most captions that a search finds"
        } else {
            return Ok(());
        };
        Err(UsageError(problem.into()))
    }

    fn model(&self) -> anyhow::Result<Model> {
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
        Ok(model)
    }

    fn print(
        &self,
        ids: &[String],
        mut candidates: BTreeMap<String, Vec<Candidate>>,
        out: &mut dyn Write,
    ) -> anyhow::Result<()> {
        candidates.values_mut().for_each(|found| found.truncate(self.n_best.unwrap_or(1).into()));
        if self.json && self.n_best.is_some() {
            return write_json(out, &candidates);
        }
        if self.json {
            let best = candidates.iter().map(|(id, found)| (id, &found[0].caption));
            return write_json(out, &best.collect::<BTreeMap<_, _>>());
        }
        for id in ids {
            for Candidate { caption, score, .. } in &candidates[id] {
                let score = self.n_best.map_or(String::new(), |_| format!("\t{score:.3}"));
                writeln!(out, "{id}\t{caption}{score}")?;
            }
        }
        Ok(())
    }
}
