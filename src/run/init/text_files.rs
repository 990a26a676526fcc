//! Tells which of a data set's files are its labels, classes, captions, references and corpus.

use std::path::{Path, PathBuf};

use crate::inputs::ids::{IdIndex, has_ending};
use crate::inputs::{Classes, Records, Split, Wanted, has_sidecars, record_files};
use crate::run::config::DataSet;

const TABLE_ENDINGS: &[&str] = &["csv", "tsv", "json", "jsonl", "xlsx"];
/// A file with one of these endings is tried only if its name says what it is.
const TEXT_ENDINGS: &[&str] = &["txt", "conllu", "gz", "pbtxt"];
const LABEL_WORDS: &[&str] = &["label", "kinetics", "tags"];
const CAPTION_WORDS: &[&str] =
    &["caption", "ref", "videodatainfo", "video_corpus", "token", "vatex"];
const LIST_WORDS: &[&str] = &["train", "list", "annotation"];
const CLASS_WORDS: &[&str] = &["class", "map", "categor", "names", "action_list", "label"];
/// Where a file's name does not tell, texts of more words than this on average are captions.
const MOST_LABEL_WORDS: usize = 3;

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn says(path: &Path, words: &[&str]) -> bool {
    words.iter().any(|word| name(path).contains(word))
}

fn is_of(path: &Path, part: Split) -> bool {
    name(path).split(|c: char| !c.is_alphabetic()).any(|word| Split::named(word) == Some(part))
}

fn holds_sentences(records: &Records) -> bool {
    let texts = || records.rows.iter().flat_map(|row| &row.texts);
    texts().map(|own| own.text.split(' ').count()).sum::<usize>()
        > MOST_LABEL_WORDS * texts().count()
}

/// Labels and captions count only if they name one of the clips with these `ids`.
pub(super) fn text_files(paths: &[PathBuf], ids: &[String], notes: &mut Vec<String>) -> DataSet {
    let index = IdIndex::new(ids);
    let read = |path: &Path, wanted| {
        let records = Records::read(path, wanted, 1).ok()?;
        let found = records.locate(&index, ids).ok()?;
        let mut rows = records.rows.iter().zip(found);
        rows.any(|(row, found)| found.is_some() && !row.texts.is_empty()).then_some(records)
    };
    let is_readable = |path: &&PathBuf| {
        path.is_file()
            && [TABLE_ENDINGS, TEXT_ENDINGS].iter().any(|endings| has_ending(path, endings))
    };
    let files = || paths.iter().filter(is_readable).filter(|path| !is_of(path, Split::Test));
    let is_table = |path: &&PathBuf| {
        has_ending(path, TABLE_ENDINGS)
            || [LABEL_WORDS, CAPTION_WORDS, LIST_WORDS].iter().any(|words| says(path, words))
    };
    let mut tables: Vec<&PathBuf> = files().filter(is_table).collect();
    tables.sort_by_key(|path| {
        (!says(path, LABEL_WORDS) && !says(path, CAPTION_WORDS), !is_of(path, Split::Train))
    });

    let is_official = |file: &PathBuf| says(file, &["_test_split", "trainlist"]);
    let holds_lists = |path: &&PathBuf| {
        path.is_dir() && record_files(path, 1).is_ok_and(|files| files.iter().all(is_official))
    };
    let label_tables = tables.iter().copied().filter(|path| {
        !is_of(path, Split::Validation) && (says(path, LABEL_WORDS) || !says(path, CAPTION_WORDS))
    });
    let labels = paths.iter().filter(holds_lists).chain(label_tables).find_map(|path| {
        // MSVD's `training_label.json` holds captions, and has no labels.
        let records =
            read(path, if says(path, LABEL_WORDS) { Wanted::Labels } else { Wanted::Clips })?;
        // A file that does not name its columns can be read either way.
        let is_captions = || holds_sentences(&records) && read(path, Wanted::Captions).is_some();
        (says(path, LABEL_WORDS) || !is_captions()).then_some(records)
    });
    let path = labels.as_ref().map(|records| records.path.clone());
    let mut set = DataSet { labels: path, ..DataSet::default() };
    if let Some(labels) = labels.filter(|labels| labels.refuse_numbered_classes().is_err()) {
        let names_them = |path: &&PathBuf| {
            let classes = Classes::read(path);
            read(path, Wanted::Clips).is_none()
                && classes.is_ok_and(|classes| labels.clone().name_classes(&classes).is_ok())
        };
        set.classes = files().filter(|path| says(path, CLASS_WORDS)).find(names_them).cloned();
        if set.classes.is_none() {
            let note = "The labels are numbers: add classes = \"FILE\", with one name a line.";
            notes.push(note.into());
        }
    }

    let sidecars = paths.iter().filter(|path| path.is_dir() && has_sidecars(path));
    for path in tables.into_iter().chain(sidecars) {
        let Some(mut records) = read(path, Wanted::Captions) else { continue };
        let is_captions = says(path, CAPTION_WORDS) || holds_sentences(&records);
        if !is_captions || Some(path) == set.labels.as_ref() {
            continue;
        }
        let has_parts = !records.keep(Split::Validation).is_empty();
        // CIDEr needs two clips.
        let has_references = records.rows.iter().any(|row| row.clip != records.rows[0].clip);
        if has_references && (has_parts || is_of(path, Split::Validation)) {
            set.val.get_or_insert(path.clone());
        }
        if has_parts || !is_of(path, Split::Validation) {
            set.captions.get_or_insert(path.clone());
        }
    }
    // Of a corpus in two forms, one is enough.
    let mut corpora = files().filter(|path| says(path, &["corpus", "sentences"]));
    set.corpus.extend(corpora.rfind(|&path| Some(path) != set.captions.as_ref()).cloned());
    set
}
