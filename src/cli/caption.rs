//! `capsprout caption`

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use capsprout::{
    Candidate, CaptionOptions, Clips, Cut, Detail, FeatureStore, KnownLabels, Model, Output, Route,
    read_ids,
};
use clap::{ArgGroup, Args, ValueEnum, value_parser};

use super::options::{BackboneOption, DeviceOption, UsageError, apply_change};
use super::{fail_if_skipped, listed_paths, progress, write_json};

#[derive(Args)]
#[command(group(ArgGroup::new("cut").args(["window", "shots"]).conflicts_with_all(["features", "n_best", "labels", "segments", "explain"])))]
pub(super) struct Caption {
    /// A run folder, or one that `pack` made
    run: PathBuf,
    /// Videos, images, folders of frames, or folders of those; - to read paths from standard input, one a line
    #[arg(value_name = "PATH", required_unless_present = "features", conflicts_with_all = ["features", "ids"])]
    paths: Vec<PathBuf>,
    /// Stored features, instead of files
    #[arg(long, value_name = "STORE")]
    features: Option<PathBuf>,
    /// The ids to caption, one a line [default: every clip of the store]
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    /// The clips' labels, to condition their captions on: a file, or "folders"
    #[arg(long, value_name = "FILE|folders")]
    labels: Option<PathBuf>,
    /// Names for the numbered classes of --labels
    #[arg(long, value_name = "FILE", requires = "labels")]
    classes: Option<PathBuf>,
    /// Caption the segments that this table lists by video, start and end
    #[arg(long, value_name = "FILE", conflicts_with_all = ["explain", "labels"])]
    segments: Option<PathBuf>,
    /// Print {id: caption} instead of a line of id, tab and caption for each clip
    #[arg(long)]
    json: bool,
    /// A language that `capsprout transfer` added [default: the run's own]
    #[arg(long, value_name = "LANG", conflicts_with = "explain")]
    language: Option<String>,
    /// Caption in the run's own language and translate that [default: the route that `transfer` found better]
    #[arg(long, requires = "language")]
    pipeline: bool,
    /// Decode in the new language straight from the clip
    #[arg(long, requires = "language", conflicts_with = "pipeline")]
    direct: bool,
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
    #[arg(long, conflicts_with = "n_best")]
    explain: bool,
    /// Also write a web page with each clip's frames, caption, confidence and reasons
    #[arg(long, value_name = "FILE", conflicts_with = "explain")]
    report: Option<PathBuf>,
    /// Caption each video in segments of this length
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    window: Option<f64>,
    /// Caption each video shot by shot
    #[arg(long)]
    shots: bool,
    /// How to write the captions [default: by the ending of --out; vtt for a video that is cut]
    #[arg(long, conflicts_with_all = ["json", "explain", "n_best"])]
    format: Option<Format>,
    /// Write to this file, which the same command resumes; for subtitles of several videos, a folder
    #[arg(long, value_name = "FILE", conflicts_with_all = ["json", "explain", "n_best"])]
    out: Option<PathBuf>,
    /// COCO annotations, whose images give each result of --format coco its image_id
    #[arg(long, value_name = "FILE")]
    coco_images: Option<PathBuf>,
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
    /// The same as a table
    Csv,
    /// COCO results, for pycocotools
    Coco,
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
        let format = self.checked_format()?;
        let (model, options) = self.model()?;
        let features = self.features.as_ref().map(FeatureStore::open).transpose()?;
        let ids = self.ids.as_deref().map(read_ids).transpose()?;
        let is_gathered = self.explain || self.json || self.n_best.is_some();
        // A report and a table of labels are of all the clips together.
        let reads_as_they_come = self.reads_input()
            && !is_gathered
            && self.report.is_none()
            && matches!(options.labels, KnownLabels::None | KnownLabels::Folders);
        let paths = if self.reads_input() && !reads_as_they_come {
            listed_paths::all()?
        } else {
            self.paths.clone()
        };
        let clips = match &features {
            Some(store) => Clips::Stored(store, ids.as_deref()),
            None => Clips::Files(&paths),
        };
        if is_gathered {
            return self.print(&model, clips, &options, out);
        }
        let mut output = match &self.out {
            Some(path) => Output::to_path(path, format),
            None => Output::to_stream(out, format),
        };
        self.coco_images.iter().try_for_each(|path| output.number_as_in(path))?;
        let skipped = if reads_as_they_come {
            listed_paths::answer(|paths| {
                model.caption_into(Clips::Files(paths), &options, &mut output, progress::warner())
            })?
        } else {
            model.caption_into(clips, &options, &mut output, progress::reporter())?
        };
        if let (Some(path), kept @ 1..) = (&self.out, output.kept()) {
            progress::note(&format!("{}: kept the {kept} that were done before", path.display()));
        }
        output.finish()?;
        fail_if_skipped(&skipped)
    }

    fn reads_input(&self) -> bool {
        self.paths.iter().any(|path| path == Path::new("-"))
    }

    fn cut(&self) -> Option<Cut> {
        self.window.map(Cut::Windows).or(self.shots.then_some(Cut::Shots))
    }

    fn has_one_file(&self) -> bool {
        matches!(&self.paths[..], [path] if !path.is_dir() && !self.reads_input())
    }

    fn checked_format(&self) -> Result<capsprout::Format, UsageError> {
        use capsprout::Format::{Coco, Csv, Jsonl, Lines, Srt, Vtt};
        let named = self.format.map(|format| match format {
            Format::Jsonl => Jsonl,
            Format::Csv => Csv,
            Format::Coco => Coco,
            Format::Vtt => Vtt,
            Format::Srt => Srt,
        });
        let by_ending = self.out.as_deref().and_then(capsprout::Format::of_path);
        let has_files = self.out.is_some() || self.has_one_file();
        let usual = if self.cut().is_some() && has_files { Vtt } else { Lines };
        let format = named.or(by_ending).unwrap_or(usual);
        let are_subtitles = matches!(format, Vtt | Srt);
        let exceeds = |low: Option<u8>, high: Option<u8>| high.is_some() && low > high;
        let problem = if are_subtitles && self.cut().is_none() {
            "subtitles need timed segments of a video; add --shots or --window SECONDS"
        } else if are_subtitles
            && !self.has_one_file()
            && (self.out.is_none() || by_ending.is_some())
        {
            "each video gets subtitles of its own; name a folder for them with --out"
        } else if self.out.is_some() && named.or(by_ending).is_none() && self.cut().is_none() {
            "the name of --out gives no format; end it in .jsonl, .csv or .json, or add --format"
        } else if are_subtitles && by_ending.is_some_and(|other| other != format) {
            "the ending of --out is not that of --format"
        } else if self.coco_images.is_some() && format != Coco {
            "--coco-images goes with --format coco"
        } else if self.reads_input() && self.paths.len() > 1 {
            "- reads all the paths from standard input; name no others"
        } else if exceeds(self.min_words, self.max_words) {
            "--min-words is over --max-words"
        } else if exceeds(self.n_best, self.beam) {
            "--n-best is over --beam, which is the most captions that a search finds"
        } else {
            return Ok(format);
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
            let route = match (self.pipeline, self.direct) {
                (true, _) => Route::Pipeline,
                (_, true) => Route::Direct,
                _ => Route::Best,
            };
            model.speak(language, route, progress::reporter())?;
        }
        if let Some(count) = self.n_best.filter(|&count| usize::from(count) > model.beam()) {
            model.set("captioner.beam", &count.to_string())?;
        }
        let mut options = model.options().clone();
        options.labels =
            KnownLabels::named(self.labels.clone(), self.classes.clone(), self.segments.clone());
        options.report.clone_from(&self.report);
        options.cut = self.cut();
        options.detail = match self.detail {
            Level::Brief => Detail::Brief,
            Level::Normal => Detail::Normal,
            Level::Full => Detail::Full,
        };
        Ok((model, options))
    }

    /// Prints what needs all the clips first.
    fn print(
        &self,
        model: &Model,
        clips: Clips,
        options: &CaptionOptions,
        out: &mut dyn Write,
    ) -> anyhow::Result<()> {
        if self.explain {
            let explanation = model.explain_with(clips, options, progress::reporter())?;
            if self.json {
                write_json(out, &explanation)?
            } else {
                write!(out, "{explanation}")?
            }
            return fail_if_skipped(explanation.skipped());
        }
        let captioned = model.caption_with(clips, options, progress::reporter())?;
        let best = |id: &String| {
            let found = &captioned.candidates[id];
            &found[..found.len().min(self.n_best.unwrap_or(1).into())]
        };
        match (self.cut(), self.n_best) {
            (Some(_), _) if self.has_one_file() => write_json(out, &captioned.cues())?,
            (Some(_), _) => write_json(out, &captioned.rows)?,
            (None, None) => write_json(out, &captioned.captions)?,
            _ if self.json => {
                let all = captioned.captions.keys().map(|id| (id, best(id)));
                write_json(out, &BTreeMap::from_iter(all))?;
            }
            _ => {
                for id in captioned.rows.iter().map(|row| &row.id) {
                    for Candidate { caption, score, .. } in best(id) {
                        writeln!(out, "{id}\t{caption}\t{score:.3}")?;
                    }
                }
            }
        }
        fail_if_skipped(&captioned.skipped)
    }
}
