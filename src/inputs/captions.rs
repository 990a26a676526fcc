//! Captions by clip: references, and a model's hypotheses.

use std::collections::BTreeMap;
use std::path::Path;

use base::{Error, Result, quoted};

use super::Split;
use super::ids::{ClipName, IdIndex, Location};
use super::records::{Records, Wanted};

type Captions = BTreeMap<String, Vec<String>>;

/// Reads clips' captions, of every split: `{id: [captions]}`, `{id: caption}`, lines of
/// `id<TAB>text`, a table or JSON records with the clip and the caption named, a folder with a
/// `.txt` for each clip, or a data set's own file. The captions of a repeated id are merged in file
/// order, and a timed row's id is `VIDEO@START-END`.
///
/// An image that has a number and a `file_name` is keyed by its number, as COCO results are,
/// unless that is also the name of another image's file. `score_files`
/// finds it by either.
pub fn read_captions(path: &Path) -> Result<BTreeMap<String, Vec<String>>> {
    Ok(CaptionList::keyed_by_id(Records::read(path, Wanted::Captions, 1)?).captions)
}

/// Reads the forms of [`read_captions`], with exactly one caption a clip, which may be empty.
pub fn read_hypotheses(path: &Path) -> Result<BTreeMap<String, String>> {
    CaptionList::keyed_by_id(Records::read(path, Wanted::Captions, 1)?).one_each()
}

/// A file's captions by clip.
pub(crate) struct CaptionList {
    pub(crate) captions: Captions,
    pub(crate) records: Records,
}

impl From<Records> for CaptionList {
    fn from(records: Records) -> Self {
        let mut list = Self { captions: Captions::new(), records };
        list.group();
        list
    }
}

impl CaptionList {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Records::read(path, Wanted::Captions, 1).map(Self::from)
    }

    pub(super) fn keyed_by_id(mut records: Records) -> Self {
        records.prefer_ids();
        records.into()
    }

    fn group(&mut self) {
        self.captions.clear();
        for row in &self.records.rows {
            let texts = row.texts.iter().map(|caption| caption.text.clone());
            self.captions.entry(row.clip.key()).or_default().extend(texts);
        }
    }

    /// Keeps the rows of one split, and returns the ids of the clips that are left without rows.
    pub(crate) fn keep(&mut self, part: Split) -> Vec<String> {
        self.change(|records| drop(records.keep(part)))
    }

    /// Drops the rows whose clip or video is `hidden` under any of its names, and returns their ids.
    pub(crate) fn hide(&mut self, hidden: &dyn Fn(&str) -> bool) -> Vec<String> {
        let is_hidden = |clip: &ClipName| {
            let names = [Some(&clip.id), clip.alias.as_ref(), clip.cut_id.as_ref()];
            names.into_iter().flatten().any(|name| hidden(name))
        };
        self.change(|records| records.rows.retain(|row| !is_hidden(&row.clip)))
    }

    /// Changes the records, and returns the ids of the clips that are left without rows.
    pub(crate) fn change(&mut self, change: impl FnOnce(&mut Records)) -> Vec<String> {
        let before = std::mem::take(&mut self.captions).into_keys();
        change(&mut self.records);
        self.group();
        before.filter(|id| !self.captions.contains_key(id)).collect()
    }

    /// Replaces the file's spelling of each clip by the clip's id in `ids`, if it is among them.
    pub(crate) fn respell(&mut self, index: &IdIndex, ids: &[String]) -> Result<()> {
        let found = self.records.locate(index, ids)?;
        for (row, found) in self.records.rows.iter_mut().zip(found) {
            if let Some(Location::Clip(clip)) = found {
                row.clip = ClipName::whole(&ids[clip]);
            }
        }
        self.group();
        Ok(())
    }

    /// Refuses a clip that has several captions.
    pub(crate) fn one_each(self) -> Result<BTreeMap<String, String>> {
        if let Some((id, captions)) = self.captions.iter().find(|entry| entry.1.len() > 1) {
            let fix = "keep one a clip, and check that this is not the file of references";
            let problem = format!("clip {} has {} captions; {fix}", quoted(id), captions.len());
            return Err(Error::in_file(&self.records.path, problem));
        }
        Ok(self.captions.into_iter().map(|(id, captions)| (id, captions.concat())).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use base::testing::file_with;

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
        let read = |text| read_captions(file_with(text).path()).unwrap();
        assert_eq!(read(msvd), [("-4w_5_15".into(), vec!["a\nb, c".into()])].into());
        assert_eq!(read("1.jpg#0\ta\n1.jpg#1\tb\n")["1.jpg"], ["a", "b"]);
        let file = file_with("clip,text,split\na,x,train\nb,y,validate\n");
        let mut list = CaptionList::read(file.path()).unwrap();
        assert_eq!((list.keep(Split::Validation), list.captions.len()), (vec!["a".into()], 1));
    }

    #[test]
    #[ignore = "needs CAPSPROUT_DATA"]
    fn the_data_sets_own_files_are_read() {
        let formats = base::testing::research_data("formats");
        for (name, id, first) in [
            ("msrvtt-videodatainfo.json", "video24", "a  man is driving a car"),
            ("msvd-video_corpus.csv", "buJ5HDCinrM_150_166", "A woman is putting make up"),
            ("msvd-training_label.json", "yd8jh9QYfEs_4_10.avi", ""),
            ("msvd-sents.txt", "vid1201", "a man is filling"),
            ("msvd-chinese.csv", "vid239.mp4", "一个小猫"),
            ("Flickr8k.token.txt", "1000268201_693b08cb0e.jpg", "A child in a pink"),
        ] {
            let captions = read_captions(&formats.join(name)).unwrap();
            assert!(captions[id][0].starts_with(first), "{name}");
        }
        let mut list = CaptionList::read(&formats.join("msrvtt-videodatainfo.json")).unwrap();
        assert!(list.keep(Split::Train).contains(&"video6520".into()));
        assert!(list.captions.contains_key("video24"));
    }

    #[test]
    fn a_hypothesis_may_be_empty_or_hold_a_line_break() {
        let read = |text| read_hypotheses(file_with(text).path()).unwrap();
        let like_a_header = "a\tname, id, text\nb\tx, name, description\n";
        assert_eq!(read(like_a_header)["b"], "x, name, description");
        assert_eq!(read("[a] b\t\n")["[a] b"], "");
        assert_eq!(read(r#"{"007": "a\ndog"}"#)["007"], "a\ndog");
    }

    #[test]
    fn errors_are_named() {
        for (text, expected) in [
            ("", "there are no captions"),
            (r#"{"a": "['x', 'y']"}"#, "looks like a list"),
            (r#"{"a": "x", "a": "y"}"#, "clip \"a\" has 2 captions"),
            (r#"{"a": null}"#, "is not text"),
            (r#"{"a": []}"#, "an empty list"),
            (r#"[{"image_id": 1, "caption": "x", "caption": "y"}]"#, "has 2 captions"),
            ("{\n\"a\" 1}", ":2: this is not valid JSON"),
            ("clip,caption\na,x, y\n", ":2: expected at most 2 cells, found 3"),
            ("a\tx\nb y\n", ":2: found \"b y\", which is one cell"),
        ] {
            let message = read_hypotheses(file_with(text).path()).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
