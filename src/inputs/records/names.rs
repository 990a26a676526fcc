//! The names that columns and JSON keys go by, as `plain_name` spells them, the preferred first.

use super::Wanted;
use crate::inputs::table::{column_named, plain_name};

#[rustfmt::skip]
pub(super) const FILES: &[&str] = &[
    "filename", "file", "path", "filepath", "videopath", "videofile", "videofilename", "clippath",
    "imagepath", "imagefile", "framedir", "fname",
];
pub(super) const CLIPS: &[&str] = &["clip", "clipid", "clipname"];
/// Ids of a timed row, which never name a whole video.
pub(super) const SEGMENTS: &[&str] = &["segmentid", "narrationid"];
#[rustfmt::skip]
pub(super) const VIDEOS: &[&str] = &[
    "videoid", "video", "videoname", "vid", "vidname", "youtubeid", "ytid", "imageid", "image",
    "imagename", "img", COCO_NUMBER,
];
pub(super) const COCO_NUMBER: &str = "cocoid";
/// These name the clip only where nothing else does, since an `id` often just numbers the rows.
pub(super) const VAGUE_IDS: &[&str] = &["id", "name", "videourl", "imageurl", "url"];

#[rustfmt::skip]
const LABELS: &[&str] = &[
    "label", "labels", "labelname", "labelnames", "classname", "classnames", "class", "classes",
    "category", "categories", "categoryname", "concept", "concepts", "tag", "tags", "word",
    "activity", "activities", "action", "actions", "actionname", "keyword", "keywords",
    // Label Studio's.
    "choice", "choices", "taxonomy", "timelinelabels", "videolabels", "rectanglelabels",
];
/// Columns whose name gives their labels' kind. They are read together.
pub(super) const VERBS: &[&str] = &["verb", "verbs"];
pub(super) const NOUNS: &[&str] = &["noun", "nouns"];
/// One of these and an ending is a column of labels too: `action_label`, `class_idx`.
const LABEL_STEMS: &[&str] = &["label", "class", "category", "activity", "action", "event", "tag"];
const NAME_ENDINGS: &[&str] =
    &["name", "names", "text", "str", "string", "title", "label", "labels", "class", "category"];
const NUMBER_ENDINGS: &[&str] = &["id", "ids", "index", "idx", "num", "number", "no", "code"];
#[rustfmt::skip]
const CAPTIONS: &[&str] = &[
    "caption", "captions", "encap", "text", "sentence", "sentences", "description", "descriptions",
    "narration", "reference", "references", "ref", "raw", "comment",
];

pub(super) const KINDS: &[&str] = &["kind", "labelkind", "labeltype"];
/// These hold kinds only if their values say so.
pub(super) const VAGUE_KINDS: &[&str] = &["type", "pos"];
pub(super) const SPLITS: &[&str] = &["split", "partition", "subset", "set"];

/// The JSON keys under which documents keep their records.
#[rustfmt::skip]
pub(super) const COLLECTIONS: &[&str] = &[
    "annotations", "sentences", "database", "results", "images", "videos", "clips", "segments",
    "data", "items", "records", "rows",
];
/// The JSON keys of nested records, besides the names of labels, captions and times.
pub(super) const NESTS: &[&str] =
    &["annotations", "annotation", "result", "events", "clips", "timeline", "ranges"];

/// The column that names a row's clip.
pub(in crate::inputs) fn clip_column(header: &[impl AsRef<str>]) -> Option<usize> {
    [CLIPS, VIDEOS, FILES, VAGUE_IDS].into_iter().find_map(|names| column_named(header, names))
}

/// Whether a plain name is that of a column of clips, and not just of any id.
pub(super) fn is_clip(name: &str) -> bool {
    [FILES, CLIPS, VIDEOS].iter().any(|names| names.contains(&name))
}

/// The rank of a column's name for the wanted text; 0 is best. Names that differ only by a number,
/// as `caption` and `caption 2` do, have the same rank.
pub(super) fn text_rank(name: &str, wanted: Wanted) -> Option<usize> {
    let name = plain_name(name);
    let name = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let index = |names: &[&str]| names.iter().position(|known| *known == name);
    match wanted {
        Wanted::Captions => index(CAPTIONS),
        _ if VERBS.contains(&name) || NOUNS.contains(&name) => Some(LABELS.len()),
        Wanted::Labels if name == "text" => Some(usize::MAX),
        _ => index(LABELS).or_else(|| Some(LABELS.len() + 1 + compound_rank(name)?)),
    }
}

/// Whether a column or a key of this name holds labels or captions.
pub(super) fn is_text(name: &str) -> bool {
    text_rank(name, Wanted::Labels).or(text_rank(name, Wanted::Captions)).is_some()
}

fn compound_rank(name: &str) -> Option<usize> {
    let endings = || NAME_ENDINGS.iter().chain(NUMBER_ENDINGS);
    let rank = |(index, stem): (usize, &&str)| {
        let rest = name.strip_prefix(stem)?;
        Some(endings().position(|ending| *ending == rest)? * LABEL_STEMS.len() + index)
    };
    // These number the rows.
    let is_serial = ["eventid", "eventindex", "eventnumber"].contains(&name);
    (LABEL_STEMS.iter().enumerate().find_map(rank).filter(|_| !is_serial))
        .or((name == "target").then(|| endings().count() * LABEL_STEMS.len()))
}

/// The columns that may hold the wanted text, in groups of one rank, the best first.
pub(super) fn text_columns(header: &[impl AsRef<str>], wanted: Wanted) -> Vec<Vec<usize>> {
    let ranks = header.iter().map(|name| text_rank(name.as_ref(), wanted)).zip(0..);
    let mut ranked = Vec::from_iter(ranks.filter_map(|(rank, column)| Some((rank?, column))));
    ranked.sort_unstable();
    let groups = ranked.chunk_by(|first, second| first.0 == second.0);
    groups.map(|group| group.iter().map(|entry| entry.1).collect()).collect()
}

/// The lower-case words of a name such as `startTime` or `data_split2`.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (letter, before) in name.chars().zip(" ".chars().chain(name.chars())) {
        if letter.is_uppercase() && before.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(String::from).collect()
}

pub(super) fn looks_like_split(name: &str) -> bool {
    const WORDS: [&str; 7] = ["split", "splits", "subset", "partition", "fold", "train", "test"];
    plain_name(name) == "set" || words(name).iter().any(|word| WORDS.contains(&word.as_str()))
}
