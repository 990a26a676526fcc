//! METEOR's own files, read from a folder that the user names.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use base::{Error, Result};
use flate2::read::MultiGzDecoder;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ngrams::{Vocabulary, WordId};

const JAR: &str = "meteor-1.5.jar";
const FUNCTION_WORDS_IN_JAR: &str = "function/english.words";
const PARAPHRASE_TABLE: &str = "data/paraphrase-en.gz";

/// The longest phrase in METEOR's table has this many words.
pub(super) const LONGEST_PHRASE: usize = 7;
/// Limits on decompressed sizes, far above those of the real files.
const MAX_TABLE_BYTES: u64 = 2 << 30;
const MAX_LINE_BYTES: u64 = 1 << 16;
const MAX_WORD_LIST_BYTES: u64 = 1 << 20;

/// For each phrase, the phrases that may stand for it, in the table's order.
pub(super) type Paraphrases = FxHashMap<Vec<WordId>, Vec<Vec<WordId>>>;

/// The folder that holds METEOR's jar and its `data/`.
pub(super) struct MeteorFolder(PathBuf);

impl MeteorFolder {
    /// Accepts a METEOR release, or pycocoevalcap's package, its parent or its `meteor/`.
    pub(super) fn find(named: &Path) -> Result<Self> {
        let folders = ["", "meteor", "pycocoevalcap/meteor", "meteor-1.5"].map(|it| named.join(it));
        let is_whole = |it: &PathBuf| it.join(JAR).is_file() && it.join(PARAPHRASE_TABLE).is_file();
        let problem = format!(
            "does not hold both {JAR} and {PARAPHRASE_TABLE}; give --meteor-data the folder of \
             METEOR 1.5 or of pycocoevalcap"
        );
        folders.into_iter().find(is_whole).map(Self).ok_or_else(|| Error::in_file(named, problem))
    }

    pub(super) fn function_words(&self) -> Result<String> {
        let path = self.0.join(JAR);
        let jar = File::open(&path).map_err(Error::io(&path))?;
        let read = || -> std::io::Result<String> {
            let mut archive = zip::ZipArchive::new(BufReader::new(jar))?;
            let list = archive.by_name(FUNCTION_WORDS_IN_JAR)?;
            std::io::read_to_string(list.take(MAX_WORD_LIST_BYTES))
        };
        let problem = |cause| format!("cannot read {FUNCTION_WORDS_IN_JAR} in it ({cause})");
        read().map_err(|cause| Error::in_file(&path, problem(cause) + "; get the file again"))
    }

    /// Streams the table's five million entries, and keeps those with both sides in `sentences`.
    pub(super) fn paraphrases<'a>(
        &self,
        vocabulary: &Vocabulary,
        sentences: impl Iterator<Item = &'a Vec<WordId>>,
    ) -> Result<Paraphrases> {
        let present: FxHashSet<&[WordId]> = sentences
            .flat_map(|words| (1..=LONGEST_PHRASE).flat_map(|length| words.windows(length)))
            .collect();
        let mut ids = Vec::new();
        let mut encode_if_present = |phrase: &str| {
            ids.clear();
            for word in phrase.split_ascii_whitespace() {
                ids.push(vocabulary.id(word)?);
            }
            present.get(ids.as_slice()).copied()
        };
        let mut paraphrases = Paraphrases::default();
        read_table(&self.0.join(PARAPHRASE_TABLE), |phrase, paraphrase| {
            if let Some(phrase) = encode_if_present(phrase)
                && let Some(paraphrase) = encode_if_present(paraphrase)
            {
                paraphrases.entry(phrase.to_vec()).or_default().push(paraphrase.to_vec());
            }
        })?;
        Ok(paraphrases)
    }
}

/// An entry is three lines: a probability, which scoring ignores, and two phrases.
fn read_table(path: &Path, mut add: impl FnMut(&str, &str)) -> Result<()> {
    let file = File::open(path).map_err(Error::io(path))?;
    let mut reader = BufReader::with_capacity(1 << 16, MultiGzDecoder::new(file));
    let mut entry: [String; 3] = Default::default();
    let (mut lines, mut bytes) = (0, 0);
    loop {
        let (field, number) = (lines % 3, lines + 1);
        let damaged = |cause: &str| {
            Error::at_line(path, number, format!("{cause}; get METEOR's paraphrase table again"))
        };
        entry[field].clear();
        let read = reader.by_ref().take(MAX_LINE_BYTES).read_line(&mut entry[field]);
        let length = read.map_err(|cause| damaged(&cause.to_string()))? as u64;
        bytes += length;
        let is_number = entry[field].starts_with(|c: char| c.is_ascii_digit());
        match (length, field) {
            (0, 0) if lines > 0 => return Ok(()),
            (0, _) => return Err(damaged("the table ends early")),
            (MAX_LINE_BYTES, _) => return Err(damaged("the line is over 64 KiB")),
            _ if bytes > MAX_TABLE_BYTES => return Err(damaged("the table is over 2 GiB")),
            (_, 0) if !is_number => return Err(damaged("expected a probability")),
            (_, 2) => add(&entry[1], &entry[2]),
            _ => {}
        }
        lines = number;
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::io::Write;

    use super::*;

    /// Writes a package whose only function word is "a".
    pub(crate) fn write_tiny_package(root: &Path, table: &str) {
        let folder = root.join("pycocoevalcap/meteor");
        std::fs::create_dir_all(folder.join("data")).unwrap();
        let mut jar = zip::ZipWriter::new(File::create(folder.join(JAR)).unwrap());
        jar.start_file(FUNCTION_WORDS_IN_JAR, zip::write::SimpleFileOptions::default()).unwrap();
        jar.write_all(b"a\n").unwrap();
        jar.finish().unwrap();
        let file = File::create(folder.join(PARAPHRASE_TABLE)).unwrap();
        let mut gzip = flate2::write::GzEncoder::new(file, flate2::Compression::fast());
        gzip.write_all(table.as_bytes()).unwrap();
        gzip.finish().unwrap();
    }

    fn paraphrases_in(table: &str, sentence: &str) -> Result<Paraphrases> {
        let root = tempfile::tempdir().unwrap();
        write_tiny_package(root.path(), table);
        let mut vocabulary = Vocabulary::default();
        let sentence = vocabulary.encode(sentence.split(' '));
        MeteorFolder::find(root.path())?.paraphrases(&vocabulary, [&sentence].into_iter())
    }

    #[test]
    fn any_level_of_the_package_may_be_named() {
        let root = tempfile::tempdir().unwrap();
        assert!(MeteorFolder::find(root.path()).is_err());
        write_tiny_package(root.path(), "");
        for inner in ["", "pycocoevalcap", "pycocoevalcap/meteor"] {
            let folder = MeteorFolder::find(&root.path().join(inner)).unwrap();
            assert_eq!(folder.function_words().unwrap(), "a\n");
        }
    }

    #[test]
    fn only_entries_that_can_occur_are_kept() {
        let kept = paraphrases_in("0.1\nx y\nz\n0.1\ny x\nz\n0.1\nx\nw\n", "x y z").unwrap();
        assert_eq!(Vec::from_iter(kept), [(vec![0, 1], vec![vec![2]])]);
    }

    #[test]
    fn a_damaged_table_names_the_line() {
        let message = |table| paraphrases_in(table, "x").unwrap_err().to_string();
        assert!(message("0.1\nx\n").contains(".gz:3: the table ends early"));
        assert!(message("0.1\nx\ny\nz\n").contains(".gz:4: expected a probability"));
    }
}
