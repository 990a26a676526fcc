//! A row's text in each format.

use std::path::Path;

use base::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::CaptionRow;
use crate::api::subtitles::{VTT_HEADER, srt_cue, vtt_cue};
use crate::inputs::ids::IdIndex;
use crate::inputs::{guarded, read_text};

/// How captions are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A line of id, tab and caption for each clip.
    Lines,
    /// A [`CaptionRow`] on each line, as JSON.
    Jsonl,
    /// The same fields as columns.
    Csv,
    /// A list of COCO results: `image_id` and `caption`, with the other fields beside them.
    Coco,
    /// WebVTT subtitles.
    Vtt,
    /// SubRip subtitles.
    Srt,
}

impl Format {
    /// The format that a file's ending stands for. `.json` is COCO's.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "txt" | "tsv" => Some(Self::Lines),
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            "csv" => Some(Self::Csv),
            "json" => Some(Self::Coco),
            "vtt" => Some(Self::Vtt),
            "srt" => Some(Self::Srt),
            _ => None,
        }
    }

    /// What comes before the rows, and after them.
    pub(super) fn ends(self) -> [&'static str; 2] {
        match self {
            Self::Csv => ["id,path,file_name,caption,label,confidence,start,end\n", ""],
            Self::Coco => ["[", "\n]\n"],
            Self::Vtt => [VTT_HEADER, ""],
            Self::Lines | Self::Jsonl | Self::Srt => ["", ""],
        }
    }
}

pub(super) struct Formatter {
    pub(super) format: Format,
    /// Finds the id of an image of the user's COCO annotations.
    images: Option<(IdIndex, Vec<Value>)>,
    /// The video whose subtitles these are, and its cues so far.
    video: Option<(Option<String>, usize)>,
}

impl Formatter {
    pub(super) fn new(format: Format) -> Self {
        Self { format, images: None, video: None }
    }

    pub(super) fn number_as_in(&mut self, annotations: &Path) -> Result<()> {
        #[derive(Deserialize)]
        struct Image {
            id: Value,
            file_name: String,
        }
        #[derive(Deserialize)]
        struct Annotations {
            images: Vec<Image>,
        }
        let Annotations { images } =
            serde_json::from_str(&read_text(annotations)?).map_err(|cause| {
                let fix = "it needs `images`, each with an `id` and a `file_name`";
                Error::in_file(annotations, format!("this is no COCO file ({cause}); {fix}"))
            })?;
        let index = IdIndex::new(images.iter().map(|image| &image.file_name));
        self.images = Some((index, images.into_iter().map(|image| image.id).collect()));
        Ok(())
    }

    /// The text of a row that comes after so many others.
    pub(super) fn text(&mut self, row: &CaptionRow, before: usize) -> Result<String> {
        Ok(match self.format {
            Format::Lines => format!("{}\t{}\n", row.id, row.caption),
            Format::Jsonl => serde_json::to_string(row).unwrap_or_default() + "\n",
            Format::Csv => csv_line(row),
            Format::Coco => {
                format!("{}\n{}", if before == 0 { "" } else { "," }, self.coco_result(row)?)
            }
            Format::Vtt | Format::Srt => self.cue(row)?,
        })
    }

    fn cue(&mut self, row: &CaptionRow) -> Result<String> {
        let (video, cues) = self.video.get_or_insert((row.path.clone(), 0));
        if *video != row.path {
            return Err(Error::Invalid(
                "each video needs subtitles of its own; write them to a folder".into(),
            ));
        }
        let Some(cue) = row.cue().filter(|cue| !cue.caption.is_empty()) else {
            return Ok(String::new());
        };
        *cues += 1;
        Ok(if self.format == Format::Vtt { vtt_cue(&cue) } else { srt_cue(&cue, *cues) })
    }

    fn coco_result(&self, row: &CaptionRow) -> Result<Value> {
        let image_id = match &self.images {
            Some((index, ids)) => {
                let file = row.file_name.as_ref().filter(|_| row.start.is_none());
                let found = file.and_then(|file| index.find(file)).or_else(|| index.find(&row.id));
                found.map(|image| ids[image].clone()).ok_or_else(|| {
                    let id = base::quoted(&row.id);
                    Error::Invalid(format!(
                        "the COCO annotations have no image for {id}; caption only theirs"
                    ))
                })?
            }
            None => coco_number(&row.id).map_or(json!(row.id), Value::from),
        };
        let mut result = json!(row);
        // pycocotools writes a number of its own into `id`.
        if let Some(fields) = result.as_object_mut() {
            let clip = fields.remove("id").unwrap_or_default();
            fields.extend([("clip".into(), clip), ("image_id".into(), image_id)]);
        }
        Ok(result)
    }
}

/// COCO names its files `000000391895` or `COCO_val2014_000000391895`.
fn coco_number(id: &str) -> Option<u64> {
    let digits = if id.starts_with("COCO_") { id.rsplit('_').next()? } else { id };
    digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

fn csv_line(row: &CaptionRow) -> String {
    let text = |text: &str| guarded(text).into_owned();
    // `./` keeps a spreadsheet from running a name too, and the path still opens.
    let path = |path: &Option<String>| match path {
        Some(path) if guarded(path) != *path => format!("./{path}"),
        _ => path.clone().unwrap_or_default(),
    };
    let number = |number: Option<f64>| number.map_or(String::new(), |number| number.to_string());
    let cells = [
        text(&row.id),
        path(&row.path),
        path(&row.file_name),
        text(&row.caption),
        text(row.label.as_deref().unwrap_or_default()),
        number(Some(row.confidence)),
        number(row.start),
        number(row.end),
    ];
    let mut writer = csv::Writer::from_writer(Vec::new());
    // Writing to memory cannot fail.
    let _ = writer.write_record(cells);
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_number_or_one_of_coco_s_names_is_a_number() {
        let ids = ["000000391895", "COCO_val2014_000000000042", "7", "video7", "clip_7", "+7"];
        assert_eq!(ids.map(coco_number), [Some(391_895), Some(42), Some(7), None, None, None]);
    }

    #[test]
    fn a_spreadsheet_runs_no_cell_and_paths_still_open() {
        let row = CaptionRow {
            id: "-a".into(),
            path: Some("clips/-a.mp4".into()),
            file_name: Some("-a.mp4".into()),
            caption: "a \"dog\", running".into(),
            label: Some("=1+1".into()),
            confidence: 0.5,
            start: None,
            end: None,
        };
        assert_eq!(
            csv_line(&row),
            "'-a,clips/-a.mp4,./-a.mp4,\"a \"\"dog\"\", running\",'=1+1,0.5,,\n"
        );
    }
}
