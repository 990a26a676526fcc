//! Space-separated lists of clips: HMDB51's, UCF101's, MMAction2's and Charades-STA's.

use std::collections::BTreeMap;
use std::path::Path;

use base::{Error, Result, quoted};

use super::time_cells::is_seconds;
use super::{Origin, Record, Table, Text};
use crate::inputs::Split;
use crate::inputs::ids::{ClipName, is_media_file};
use crate::inputs::table::{HEADER_SEARCH_ROWS, Row};

/// A line of `path [number]...`.
struct Entry<'a> {
    clip: &'a str,
    numbers: Vec<&'a str>,
}

/// `None` if the text is no such list.
pub(super) fn read(path: &Path, text: &str) -> Option<Result<Vec<Record>>> {
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty());
    let error = |line: &str, number, form: &str| {
        Error::at_line(path, number, format!("found {}; write {form}", quoted(line)))
    };
    if let Some(class) = hmdb_class(path) {
        let form = "a clip's file, a space, and 1 to train on it, or 0 or 2";
        let record =
            |(line, number)| hmdb_record(line, class).ok_or_else(|| error(line, number, form));
        return Some(lines.map(record).collect());
    }
    // In a table, what follows the separator may look like a path, or end in a number.
    let is_numbered_file = |entry: Entry| is_media_file(entry.clip) && !entry.numbers.is_empty();
    let is_entry = |line: &str| {
        entry(line).is_some_and(|entry| !line.contains([',', ';', '\t']) || is_numbered_file(entry))
    };
    let first = lines.clone().take(HEADER_SEARCH_ROWS);
    if 2 * first.clone().filter(|(line, _)| is_entry(line)).count() <= first.count() {
        return None;
    }
    let form = "Class/clip.avi, or a clip's file, a space and its class's number";
    let entries = lines
        .map(|(line, number)| Ok((entry(line).ok_or_else(|| error(line, number, form))?, number)));
    Some(entries.collect::<Result<Vec<_>>>().map(|entries| records_of(&entries)))
}

/// From entries and their lines. The labels are the clips' folders, or else their numbers.
fn records_of(entries: &[(Entry, usize)]) -> Vec<Record> {
    let by_folder = folders_are_classes(entries.iter().map(|(entry, _)| entry));
    let record = |(entry, line): &(Entry, usize)| {
        let labels = if by_folder { Vec::from_iter(entry.folder()) } else { entry.numbers.clone() };
        let texts = labels.into_iter().map(|label| Text::new(label, None)).collect();
        let folder_number = entry.numbers.first().filter(|_| by_folder).map(|&text| text.into());
        let clip = ClipName::whole(entry.clip);
        Record { clip, split: None, texts, line: Some(*line), folder_number }
    };
    entries.iter().map(record).collect()
}

/// Lines of Charades-STA's `VIDEO START END##caption`; `None` if the first line has another form.
pub(super) fn timed_sentences(text: &str) -> Option<Table> {
    let cells = |line: &str| {
        let (segment, caption) = line.split_once("##")?;
        let [video, start, end] = Vec::from_iter(segment.split_whitespace())[..] else {
            return None;
        };
        is_seconds(start).then(|| [video, start, end, caption.trim()].map(String::from).to_vec())
    };
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    cells(lines.clone().next()?.0)?;
    // A line of another form fills the time cells too, so that reading them reports it.
    let row = |(line, number): (&str, usize)| {
        Row::new(number, cells(line).unwrap_or_else(|| vec![line.trim().into(); 3]))
    };
    let header = ["video", "start", "end", "caption"].map(String::from).to_vec();
    Some(Table { header, rows: lines.map(row).collect(), origin: Origin::Text })
}

/// The class in a name such as `brush_hair_test_split1.txt`.
fn hmdb_class(path: &Path) -> Option<&str> {
    let (class, rest) = path.file_name()?.to_str()?.rsplit_once("_test_split")?;
    (rest.starts_with(|digit: char| digit.is_ascii_digit()) && rest.contains(".txt"))
        .then_some(class)
}

/// `clip.avi flag`, where 1 is for training, 2 for testing and 0 for neither.
fn hmdb_record(line: &str, class: &str) -> Option<Record> {
    let (clip, split) = match line.rsplit_once(char::is_whitespace)? {
        (clip, "1") => (clip, Split::Train),
        (clip, "0" | "2") => (clip, Split::Test),
        _ => return None,
    };
    Some(Record {
        clip: ClipName::whole(format!("{class}/{}", clip.trim())),
        split: Some(split),
        texts: vec![Text { text: class.into(), kind: None }],
        ..Record::default()
    })
}

fn entry(line: &str) -> Option<Entry<'_>> {
    let mut entry = Entry { clip: line, numbers: vec![] };
    while let Some((rest, number)) = entry.clip.rsplit_once(' ')
        && number.parse::<i64>().is_ok()
    {
        entry.clip = rest.trim_end();
        entry.numbers.push(number);
    }
    // A folder of frames is followed by its number of frames, and then by its classes.
    if !is_media_file(entry.clip) && entry.numbers.len() > 1 {
        entry.numbers.pop();
    }
    entry.numbers.reverse();
    let is_in_folder = is_media_file(entry.clip) && entry.folder().is_some();
    (!entry.numbers.is_empty() || is_in_folder).then_some(entry)
}

impl Entry<'_> {
    fn folder(&self) -> Option<&str> {
        self.clip.rsplit(['/', '\\']).nth(1).filter(|folder| !["", ".", ".."].contains(folder))
    }
}

/// As in UCF101's lists: every clip is in a folder, and folders and numbers go one to one.
fn folders_are_classes<'a>(mut entries: impl Iterator<Item = &'a Entry<'a>>) -> bool {
    let (mut numbers, mut folders) = (BTreeMap::new(), BTreeMap::new());
    let agree = entries.all(|entry| match (entry.folder(), &entry.numbers[..]) {
        (Some(folder), []) => {
            numbers.entry(folder).or_insert(None);
            true
        }
        (Some(folder), [number]) => {
            *numbers.entry(folder).or_insert(None).get_or_insert(number) == number
                && *folders.entry(number).or_insert(folder) == folder
        }
        _ => false,
    });
    // A class may be called "train", but not every class.
    let is_no_class = |folder: &&str| {
        Split::of_folder(folder).is_some() || ["videos", "clips", "images", "data"].contains(folder)
    };
    agree && !numbers.keys().all(is_no_class)
}
