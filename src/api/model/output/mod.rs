//! Captions that are written as their clips finish: to a stream, or to files that a later call resumes.

mod formats;
mod ledger;
mod subtitle_files;

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use base::{Error, Result};

use super::sink::Sink;
use super::{CaptionRow, Cut};
use crate::inputs::media::{Clip, segment_id};
use crate::job::storage;
use crate::model::Prediction;
pub use formats::Format;
use formats::Formatter;
use ledger::{Entry, Ledger};
use subtitle_files::SubtitleFiles;

/// Where [`Model::caption_into`](super::Model::caption_into) writes. It may serve many calls; then
/// [`finish`](Self::finish) it.
pub struct Output<'a> {
    formatter: Formatter,
    target: Target<'a>,
    /// The source of each id so far.
    ids: HashMap<String, String>,
    /// How many rows there are, with those of the file that it resumes.
    rows: usize,
    /// How many rows were there already.
    kept: usize,
}

enum Target<'a> {
    Stream(&'a mut dyn Write),
    /// A table that is opened by the first call, which says what it captions with.
    Unopened(PathBuf),
    Table(Ledger),
    Subtitles(SubtitleFiles),
}

/// What tells a clip's file, or a stored clip, from all others.
fn source(id: &str, clip: Option<&Clip>) -> String {
    let Some(clip) = clip.filter(|clip| clip.given.is_empty()) else { return id.into() };
    let path = whole_path(&clip.path).to_string_lossy().into();
    clip.part.as_ref().map_or(path, |part| format!("{}@{part:?}", whole_path(&clip.path).display()))
}

/// The same for every spelling of a path. A link keeps its own name, as in an id.
fn whole_path(path: &Path) -> PathBuf {
    let whole = std::path::absolute(path).unwrap_or(path.into());
    let resolved = whole.parent().and_then(|folder| folder.canonicalize().ok());
    resolved.zip(whole.file_name()).map_or(whole.clone(), |(folder, name)| folder.join(name))
}

impl<'a> Output<'a> {
    /// Writes to `stream`, and flushes it after every batch. Subtitles can be of one video only.
    pub fn to_stream(stream: &'a mut dyn Write, format: Format) -> Self {
        Self::new(Target::Stream(stream), format)
    }

    /// Writes a table at `path`. If an earlier call with the same model and options began it, its
    /// clips are not captioned again, and the others are added.
    ///
    /// Subtitles go to `path` if it ends in `.vtt` or `.srt`, and else to a file for each video in
    /// that folder. A video whose subtitles are there already is left alone.
    pub fn to_path(path: impl Into<PathBuf>, format: Format) -> Self {
        let target = match format {
            Format::Vtt | Format::Srt => Target::Subtitles(SubtitleFiles::new(path.into(), format)),
            _ => Target::Unopened(path.into()),
        };
        Self::new(target, format)
    }

    fn new(target: Target<'a>, format: Format) -> Self {
        Self { formatter: Formatter::new(format), target, ids: HashMap::new(), rows: 0, kept: 0 }
    }

    /// Gives each row of [`Format::Coco`] the id that its file has in these COCO annotations.
    ///
    /// # Errors
    ///
    /// If the file has no list of `images`, each with an `id` and a `file_name`.
    pub fn number_as_in(&mut self, annotations: &Path) -> Result<()> {
        self.formatter.number_as_in(annotations)
    }

    /// How many rows or subtitle files were there from an earlier call.
    pub fn kept(&self) -> usize {
        if let Target::Subtitles(files) = &self.target { files.kept() } else { self.kept }
    }

    /// `maker` tells models and options apart.
    pub(super) fn begin(
        &mut self,
        cut: Option<Cut>,
        maker: impl FnOnce() -> Result<String>,
    ) -> Result<()> {
        if matches!(self.formatter.format, Format::Vtt | Format::Srt) && cut.is_none() {
            return Err(Error::Invalid(
                "subtitles need videos that are cut into shots or windows".into(),
            ));
        }
        if let Target::Unopened(path) = &self.target {
            let maker =
                storage::digest(format!("{} {:?}", maker()?, self.formatter.format).as_bytes());
            let (mut ledger, entries) = Ledger::open(path, &maker, self.formatter.format.ends())?;
            ledger.are_joined = cut == Some(Cut::Shots);
            for Entry { id, source, .. } in
                entries.into_iter().filter(|entry| !entry.text.is_empty())
            {
                self.ids.insert(id, source);
                self.kept += 1;
            }
            (self.rows, self.target) = (self.kept, Target::Table(ledger));
        }
        Ok(())
    }

    /// Ends the table, which a COCO file needs.
    pub fn finish(self) -> Result<()> {
        let [start, end] = self.formatter.format.ends();
        match self.target {
            Target::Stream(stream) => {
                let start = if self.rows == 0 { start } else { "" };
                write!(stream, "{start}{end}").and_then(|()| stream.flush()).map_err(of_stream)
            }
            Target::Table(ledger) => ledger.close(end),
            Target::Unopened(_) | Target::Subtitles(_) => Ok(()),
        }
    }

    /// Calls find their clips apart, so two files may have got one id. The later goes by its path.
    fn distinct_id(&mut self, row: &CaptionRow, clip: Option<&Clip>, source: &str) -> String {
        let is_taken = self.ids.get(&row.id).is_some_and(|owner| owner != source);
        let path = row.path.as_ref().filter(|_| is_taken);
        let path = path.map(|path| storage::slashed(path.as_ref()));
        let id = match (path, clip.and_then(Clip::seconds)) {
            (Some(path), Some(seconds)) => segment_id(&path, &seconds),
            (Some(path), None) => path,
            (None, _) => row.id.clone(),
        };
        self.ids.insert(id.clone(), source.into());
        id
    }
}

fn of_stream(cause: std::io::Error) -> Error {
    Error::io("the output".as_ref())(cause)
}

impl Sink for Output<'_> {
    fn add(&mut self, id: &str, clip: Option<&Clip>, prediction: Prediction) -> Result<()> {
        let (mut row, source) = (CaptionRow::new(id, clip, &prediction), source(id, clip));
        row.id = self.distinct_id(&row, clip, &source);
        if let (Target::Table(ledger), Some(clip)) = (&self.target, clip) {
            row.file_name = ledger
                .path_to(&whole_path(&clip.path))
                .filter(|_| row.path.is_some())
                .or(row.file_name);
        }
        match &mut self.target {
            Target::Stream(stream) => {
                let start = if self.rows == 0 { self.formatter.format.ends()[0] } else { "" };
                let text = self.formatter.text(&row, self.rows)?;
                write!(stream, "{start}{text}").map_err(of_stream)?;
            }
            Target::Table(ledger) => {
                let text = self.formatter.text(&row, self.rows)?;
                ledger.add(Entry { id: row.id, source, seconds: row.start.zip(row.end), text });
            }
            Target::Subtitles(files) => files.add(&row),
            Target::Unopened(_) => {}
        }
        self.rows += 1;
        Ok(())
    }

    fn has(&self, id: &str, clip: Option<&Clip>) -> bool {
        match (&self.target, clip) {
            (_, Some(clip)) if !clip.given.is_empty() => false,
            (Target::Table(ledger), _) => {
                ledger.has(&source(id, clip), clip.and_then(Clip::seconds))
            }
            (Target::Subtitles(files), Some(video)) => !video.is_segment() && files.has(video),
            _ => false,
        }
    }

    fn flush(&mut self) -> Result<()> {
        match &mut self.target {
            Target::Stream(stream) => stream.flush().map_err(of_stream),
            Target::Table(ledger) => ledger.flush(),
            _ => Ok(()),
        }
    }

    fn end_video(&mut self, video: &Clip, is_whole: bool) -> Result<()> {
        match &mut self.target {
            Target::Table(ledger) if is_whole => {
                ledger.add(Entry { source: source(&video.id, Some(video)), ..Entry::default() })
            }
            Target::Subtitles(files) => files.write(video)?,
            _ => {}
        }
        self.flush()
    }
}
