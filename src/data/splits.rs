//! The lists of HMDB51 and UCF101, which give clips both their class and their part.

use std::path::{Path, PathBuf};

use super::Label;
use super::ids::{VIDEO_ENDINGS, has_ending};
use super::text::{for_each_line, quoted};
use crate::{Error, Result};

/// A part of a data set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Split {
    Train,
    Validation,
    Test,
}

impl Split {
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "train" | "training" => Some(Self::Train),
            "val" | "valid" | "validate" | "validation" | "dev" => Some(Self::Validation),
            "test" | "testing" => Some(Self::Test),
            _ => None,
        }
    }

    /// Also `train_256` and `test-videos`, but not `train_station`.
    pub(crate) fn of_folder(name: &str) -> Option<Self> {
        let mut words =
            name.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty());
        let says_nothing = |word: &str| {
            ["set", "data", "videos", "clips", "frames", "images"].contains(&&*word.to_lowercase())
        };
        Self::named(words.next()?).filter(|_| words.all(says_nothing))
    }
}

/// The labels to train on, and the clips that their file keeps for other uses.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct LabelList {
    pub(crate) labels: Vec<Label>,
    pub(crate) held_out: Vec<String>,
    /// How many of the labels a plain table marks as not for training.
    pub(crate) marked_otherwise: usize,
}

/// The file itself or, of a folder, the training lists of the official split with this number.
pub(crate) fn label_files(path: &Path, split: usize) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let (hmdb, ucf) = (format!("_test_split{split}.txt"), format!("trainlist{split:02}.txt"));
    let is_list = |name: &str| !name.starts_with('.') && (name.ends_with(&hmdb) || name == ucf);
    let entries = path.read_dir().map_err(Error::io(path))?.flatten();
    let mut files: Vec<PathBuf> = entries
        .filter(|entry| entry.file_name().to_str().is_some_and(is_list))
        .map(|entry| entry.path())
        .collect();
    if files.is_empty() {
        let problem = format!(
            "this folder has no CLASS{hmdb} and no {ucf}; name a file of labels, or the folder of HMDB51's or UCF101's lists"
        );
        return Err(Error::in_file(path, problem));
    }
    files.sort();
    Ok(files)
}

/// The class in a name such as `brush_hair_test_split1.txt`.
pub(super) fn hmdb_class(path: &Path) -> Option<&str> {
    let (class, rest) = path.file_name()?.to_str()?.rsplit_once("_test_split")?;
    (rest.starts_with(|digit: char| digit.is_ascii_digit()) && rest.contains(".txt"))
        .then_some(class)
}

/// Lines of `clip.avi flag`, where 1 is for training, 2 for testing and 0 for neither.
pub(super) fn read_hmdb(path: &Path, class: &str, list: &mut LabelList) -> Result<()> {
    for_each_line(path, |number, line| {
        match line.trim().rsplit_once(char::is_whitespace) {
            Some((clip, "1")) => list.labels.push(Label {
                clip: format!("{class}/{}", clip.trim()),
                text: class.into(),
                kind: None,
            }),
            Some((clip, "0" | "2")) => list.held_out.push(format!("{class}/{}", clip.trim())),
            _ if line.trim().is_empty() => {}
            _ => {
                let problem = format!(
                    "found {}; write a clip's file, a space, and 1 to train on it, or 0 or 2",
                    quoted(line)
                );
                return Err(Error::at_line(path, number, problem));
            }
        }
        Ok(())
    })
}

/// A line of `Class/clip.avi`, perhaps with the class's number after it. The number is ignored,
/// since test lists lack it and lists differ in whether they count from 0.
fn ucf_label(line: &str) -> Option<Label> {
    let numbered = line.rsplit_once(' ').filter(|(_, number)| number.parse::<u32>().is_ok());
    let clip = numbered.map_or(line, |(clip, _)| clip).trim();
    let class = clip.rsplit(['/', '\\']).nth(1).filter(|class| !class.is_empty())?;
    (has_ending(clip.as_ref(), VIDEO_ENDINGS) && !clip.contains([',', ';', '\t'])).then(|| Label {
        clip: clip.into(),
        text: class.into(),
        kind: None,
    })
}

/// `None` if the text does not start as a UCF101 list.
pub(super) fn read_ucf(path: &Path, text: &str) -> Option<Result<Vec<Label>>> {
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty());
    ucf_label(lines.clone().next()?.0)?;
    let label = |(line, number)| {
        ucf_label(line).ok_or_else(|| {
            Error::at_line(path, number, format!("found {}; write Class/clip.avi", quoted(line)))
        })
    };
    Some(lines.map(label).collect())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::data::{read_label_list, research_data};

    #[test]
    fn a_folder_of_lists_gives_the_training_clips_of_one_split() {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("brush_hair_test_split1.txt", "a (b).avi 1 \r\nc.avi 2 \r\n\r\nd.avi 0\r\n"),
            ("brush_hair_test_split2.txt", "c.avi 1\nd.avi 3\n"),
            ("trainlist03.txt", "YoYo/v 1.avi 101\r\nArchery/v2.avi\r\n"),
        ] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let read = |split| {
            let LabelList { labels, held_out, .. } = read_label_list(folder.path(), split)?;
            Ok::<_, Error>((
                labels
                    .iter()
                    .map(|label| format!("{}={}", label.clip, label.text))
                    .collect::<Vec<_>>()
                    .join(","),
                held_out.len(),
            ))
        };
        assert_eq!(read(1).unwrap(), ("brush_hair/a (b).avi=brush_hair".into(), 2));
        assert_eq!(read(3).unwrap(), ("YoYo/v 1.avi=YoYo,Archery/v2.avi=Archery".into(), 0));
        assert!(read(2).unwrap_err().to_string().contains("split2.txt:2: found \"d.avi 3\""));
        assert!(read(4).unwrap_err().to_string().contains("no trainlist04.txt"));
    }

    #[test]
    fn the_data_sets_own_lists_give_their_published_sizes() {
        let Some(formats) = research_data("formats") else { return };
        for (name, expected) in [
            ("hmdb51", (3570, 51)),
            ("ucf101", (9537, 101)),
            ("ucf101/testlist01.txt", (3783, 101)),
            ("kinetics-400.csv", (220, 20)),
        ] {
            let labels = read_label_list(&formats.join(name), 1).unwrap().labels;
            let classes: BTreeSet<_> = labels.iter().map(|label| &label.text).collect();
            assert_eq!((labels.len(), classes.len()), expected, "{name}");
        }
    }
}
