//! Files with one item a line: ids and sentences.

use std::collections::HashMap;
use std::path::Path;

use base::{Error, Result, quoted};

use super::table::tab_cells;
use super::text::TextFile;
use super::{CorpusForm, Split, composed, stream_conllu};

/// Reads clip ids, one a line, in file order. A repeated id is refused.
pub fn read_ids(path: &Path) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    let mut first_lines = HashMap::new();
    TextFile::open(path)?.lines(|number, line| {
        let problem = match &tab_cells(line.trim())[..] {
            [] => return Ok(()),
            [id] => match first_lines.insert(id.to_string(), number) {
                Some(first) => format!("the id {} is also on line {first}; keep one", quoted(id)),
                None => {
                    ids.push(id.to_string());
                    return Ok(());
                }
            },
            _ => "the line has several columns; write one id a line".into(),
        };
        Err(Error::at_line(path, number, problem))
    })?;
    not_empty(path, ids, "there are no ids; write one a line")
}

/// Reads sentences, one a line, the texts of a CoNLL-U file, or training captions in any form.
pub fn read_sentences(path: &Path) -> Result<Vec<String>> {
    let (file, mut sentences) = (TextFile::open(path)?, Vec::new());
    let mut add = |text: &str| {
        let text = text.trim();
        sentences.extend((!text.is_empty()).then(|| composed(text).into_owned()));
    };
    match file.corpus_form() {
        CorpusForm::Conllu => stream_conllu(file, |sentence| add(&sentence.text()))?,
        CorpusForm::Captions => {
            let mut list = file.captions()?;
            list.keep(Split::Train);
            list.captions.values().flatten().for_each(|caption| add(caption));
        }
        CorpusForm::Plain => file.sentence_lines(|_, line| {
            add(line);
            Ok(())
        })?,
    }
    not_empty(path, sentences, "there are no sentences; write one a line")
}

fn not_empty<T>(path: &Path, items: Vec<T>, problem: &str) -> Result<Vec<T>> {
    if items.is_empty() { Err(Error::in_file(path, problem)) } else { Ok(items) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use base::testing::file_with;

    #[test]
    fn ids_stay_text_and_may_not_repeat() {
        assert_eq!(read_ids(file_with(" 007 \n\n-a b!\n").path()).unwrap(), ["007", "-a b!"]);
        let message = read_ids(file_with("a\nb\na\n").path()).unwrap_err().to_string();
        assert!(message.contains(":3: the id \"a\" is also on line 1"), "{message}");
    }

    #[test]
    fn sentences_come_from_lines_or_conllu() {
        for text in ["\nDogs!\n\n", "# text = Dogs!\n1\tDogs\t_\t_\t_\t_\t0\troot\t_\t_\n"] {
            assert_eq!(read_sentences(file_with(text).path()).unwrap(), ["Dogs!"]);
        }
        assert!(read_sentences(file_with("\n").path()).is_err());
    }
}
