//! Captions by clip: references, and a model's hypotheses.

use std::collections::BTreeMap;
use std::path::Path;

use super::json::{Json, is_json};
use super::text::{quoted, read_text};
use super::{Split, caption_tables};
use crate::{Error, Result};

const ID_KEYS: &[&str] = &["image_id", "video_id", "videoID", "clip", "id"];
const CAPTION_KEYS: &[&str] = &["caption", "captions", "enCap"];
/// Where COCO and MSR-VTT keep their lists of captions.
const LIST_KEYS: [&str; 2] = ["annotations", "sentences"];
pub(super) const FORMS: &str =
    "write {id: [captions]}, COCO annotations or results, or lines of id<TAB>text";

type Captions = BTreeMap<String, Vec<String>>;
/// The error is the cause and the fix, still without its file.
type Parsed<T> = std::result::Result<T, String>;

/// Reads `{id: [captions]}`, `{id: caption}`, COCO annotations or results, lines of `id<TAB>text`,
/// a table with a header, or the files of MSR-VTT, MSVD, VATEX or Flickr. The captions of a
/// repeated id are merged in file order.
pub fn read_captions(path: &Path) -> Result<BTreeMap<String, Vec<String>>> {
    Ok(CaptionList::read(path)?.captions)
}

/// Reads the forms of [`read_captions`], with exactly one caption a clip, which may be empty.
pub fn read_hypotheses(path: &Path) -> Result<BTreeMap<String, String>> {
    let only_caption = |(id, captions): (String, Vec<String>)| match captions.try_into() {
        Ok::<[String; 1], _>([caption]) => Ok((id, caption)),
        Err(captions) => Err(Error::in_file(
            path,
            format!(
                "clip {} has {} captions; keep one a clip, and check that this is not the file \
                 of references",
                quoted(&id),
                captions.len()
            ),
        )),
    };
    read_captions(path)?.into_iter().map(only_caption).collect()
}

/// A file's captions, with each clip's part of the data set if the file gives it.
#[derive(Default)]
pub(crate) struct CaptionList {
    pub(crate) captions: Captions,
    pub(crate) in_other_languages: usize,
    splits: BTreeMap<String, Split>,
}

impl CaptionList {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &read_text(path)?)
    }

    pub(super) fn parse(path: &Path, text: &str) -> Result<Self> {
        let mut list = Self::default();
        if is_json(text) {
            list.add_json(&Json::parse(path, text, FORMS)?)
                .map_err(|problem| Error::in_file(path, problem))?;
        } else {
            caption_tables::read(path, text, &mut list)?;
        }
        if list.captions.is_empty() {
            return Err(Error::in_file(path, format!("there are no captions; {FORMS}")));
        }
        Ok(list)
    }

    /// Keeps the clips that are in `part` or in none, and returns the others' ids.
    pub(crate) fn keep(&mut self, part: Split) -> Vec<String> {
        let is_other = |id: &String| self.splits.get(id).is_some_and(|&own| own != part);
        self.captions.extract_if(.., |id, _| is_other(id)).map(|(id, _)| id).collect()
    }

    pub(super) fn assign(&mut self, id: &str, part: &str) {
        self.splits.extend(Split::named(part).map(|part| (id.to_owned(), part)));
    }

    fn add_json(&mut self, json: &Json) -> Parsed<()> {
        let records_of = |key| {
            json.values_of(key).filter_map(|value| match value {
                Json::List(records) if !matches!(records[..], [Json::Text(_), ..]) => Some(records),
                _ => None,
            })
        };
        let lists: Vec<_> = LIST_KEYS.into_iter().flat_map(records_of).collect();
        for video in records_of("videos").flatten() {
            let field = |key| video.values_of(key).next().and_then(Json::as_id).unwrap_or_default();
            self.assign(&field("video_id"), &field("split"));
        }
        // Our own exports number their images, as COCO does, and state each one's clip.
        let clip_of = |image: &Json| {
            let field = |key| image.values_of(key).next().and_then(Json::as_id);
            field("id").zip(field("clip"))
        };
        let clips = records_of("images").flatten().filter_map(clip_of).collect();
        match json {
            Json::List(records) => self.add_records(records, &clips),
            Json::Object(entries) if lists.is_empty() => {
                entries.iter().try_for_each(|(id, value)| self.add_value(id, value))
            }
            _ => lists.iter().try_for_each(|records| self.add_records(records, &clips)),
        }
    }

    fn add_records(&mut self, records: &[Json], clips: &BTreeMap<String, String>) -> Parsed<()> {
        for (record, number) in records.iter().zip(1..) {
            let fault = |needed| format!("item {number} must have {needed}; {FORMS}");
            let only = |keys: &[&'static str]| {
                let mut found = keys.iter().map(|key| record.values_of(key).collect::<Vec<_>>());
                found
                    .find(|values| !values.is_empty())
                    .filter(|values| values.len() == 1)
                    .map(|values| values[0])
            };
            let id = only(ID_KEYS)
                .and_then(Json::as_id)
                .ok_or_else(|| fault("one image_id, as text or a whole number"))?;
            self.add_value(
                clips.get(&id).unwrap_or(&id),
                only(CAPTION_KEYS).ok_or_else(|| fault("one caption"))?,
            )?;
        }
        Ok(())
    }

    fn add_value(&mut self, id: &str, value: &Json) -> Parsed<()> {
        let items = match value {
            Json::List(items) => items,
            _ => std::slice::from_ref(value),
        };
        if items.is_empty() {
            return Err(format!(
                "clip {} has an empty list; add a caption or remove it",
                quoted(id)
            ));
        }
        items.iter().try_for_each(|item| match item {
            Json::Text(text) => self.add(id, text),
            _ => Err(format!("a caption of clip {} is not text; {FORMS}", quoted(id))),
        })
    }

    pub(super) fn add(&mut self, id: &str, text: &str) -> Parsed<()> {
        let (id, text) = (id.trim(), text.trim());
        if id.is_empty() {
            return Err(format!("the caption {} has no clip id; add one", quoted(text)));
        }
        let inside_brackets = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        if inside_brackets.is_some_and(|inside| inside.trim_start().starts_with(['"', '\''])) {
            return Err(format!(
                "the caption of clip {} is one string that looks like a list; store a JSON list, \
                 or one caption a line",
                quoted(id)
            ));
        }
        self.captions.entry(id.into()).or_default().push(super::composed(text).into());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::file_with;

    #[test]
    fn every_form_gives_the_same_captions() {
        let expected = Captions::from([("7".into(), vec!["a dog".into(), "a cat".into()])]);
        let records =
            r#"[{"id":1,"image_id":7,"caption":"a dog"},{"image_id":"7","caption":"a cat"}]"#;
        for text in [
            r#"{"7": ["a dog", "a cat"]}"#,
            "{\n\t\"7\": \"a dog\", \"7\": [\"a cat\"]}",
            records,
            &format!(r#"{{"info": {{"year": 1.5}}, "annotations": {records}}}"#),
            r#"[{"videoID": "7", "enCap": ["a dog", "a cat"], "chCap": ["狗", "猫"]}]"#,
            &format!(
                r#"{{"videos": [{{"video_id": "7", "split": "test"}}], "sentences": {records}}}"#
            ),
            "Title\n\nid;video_id;sentence\n1;7;a dog\n;;\n2;7;\"a cat\"\n",
            "clip,caption,\n7,a dog,0\n7,a cat,1\n",
            "My title\t\n\ntext\tnote\tclip\na dog\tgood\t7\na cat\t\t7\n",
            "Video ID\tCaption\n7\ta dog\n\t\n7\t\"a cat\"\t\n",
        ] {
            assert_eq!(read_captions(file_with(text).path()).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn data_sets_spell_their_ids_and_parts_in_their_own_ways() {
        let msvd = "VideoID,Start,End,Language,Description\n-4w,5,15,English,\"a\nb, c\"\n-4w,5,15,German,d\n";
        assert_eq!(
            read_captions(file_with(msvd).path()).unwrap(),
            [("-4w_5_15".into(), vec!["a\nb, c".into()])].into()
        );
        assert_eq!(
            read_captions(file_with("1.jpg#0\ta\n1.jpg#1\tb\n").path()).unwrap()["1.jpg"],
            ["a", "b"]
        );
        let mut list =
            CaptionList::read(file_with("clip,text,split\na,x,train\nb,y,validate\n").path())
                .unwrap();
        assert_eq!((list.keep(Split::Validation), list.captions.len()), (vec!["a".into()], 1));
    }

    #[test]
    fn the_data_sets_own_files_are_read() {
        let Some(formats) = crate::data::research_data("formats") else { return };
        for (name, id, first) in [
            ("msrvtt-videodatainfo.json", "video24", "a  man is driving a car"),
            ("msvd-video_corpus.csv", "buJ5HDCinrM_150_166", "A woman is putting make up"),
            ("msvd-training_label.json", "yd8jh9QYfEs_4_10.avi", ""),
            ("msvd-sents.txt", "vid1201", "a man is filling"),
            ("msvd-chinese.csv", "vid239.mp4", "一个小猫"),
            ("Flickr8k.token.txt", "1000268201_693b08cb0e.jpg", "A child in a pink"),
        ] {
            assert!(
                read_captions(&formats.join(name)).unwrap()[id][0].starts_with(first),
                "{name}"
            );
        }
        let mut list = CaptionList::read(&formats.join("msrvtt-videodatainfo.json")).unwrap();
        assert!(
            list.keep(Split::Train).contains(&"video6520".into())
                && list.captions.contains_key("video24")
        );
    }

    #[test]
    fn a_hypothesis_may_be_empty_or_hold_a_line_break() {
        let read = |text| read_hypotheses(file_with(text).path()).unwrap();
        assert_eq!(
            read("a\tname, id, text\nb\tx, name, description\n")["b"],
            "x, name, description"
        );
        assert_eq!(read("[a] b\t\n")["[a] b"], "");
        assert_eq!(read(r#"{"007": "a\ndog"}"#)["007"], "a\ndog");
    }

    #[test]
    fn faults_are_named() {
        for (text, expected) in [
            ("", "there are no captions"),
            (r#"{"a": "['x', 'y']"}"#, "looks like a list"),
            (r#"{"a": "x", "a": "y"}"#, "clip \"a\" has 2 captions"),
            (r#"{"a": null}"#, "is not text"),
            (r#"{"a": []}"#, "an empty list"),
            (r#"[{"image_id": 1, "caption": "x", "caption": "y"}]"#, "item 1 must have one"),
            ("{\n\"a\" 1}", ":2: this is not valid JSON"),
            ("clip,caption\na,x, y\n", ":2: expected 2 cells, found 3"),
            ("a\tx\nb y\n", ":2: expected 2 columns"),
        ] {
            let message = read_hypotheses(file_with(text).path()).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
