//! Files with one item a line: ids, sentences and triplets.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use super::CorpusForm;
use super::table::tab_cells;
use super::text::{TextFile, for_each_line, quoted};
use crate::syntax::stream_conllu;
use crate::{Error, Result};

/// Reads clip ids, one a line, in file order. A repeated id is refused.
pub fn read_ids(path: &Path) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    let mut first_lines = HashMap::new();
    for_each_line(path, |number, line| {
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

/// Reads sentences, one a line, or the texts of a CoNLL-U file.
pub fn read_sentences(path: &Path) -> Result<Vec<String>> {
    let (file, mut sentences) = (TextFile::open(path)?, Vec::new());
    if let CorpusForm::Conllu = file.corpus_form() {
        stream_conllu(file, |sentence| sentences.push(sentence.text()))?;
    } else {
        sentences.extend(
            file.text()?
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .map(|line| super::composed(line).into()),
        );
    }
    not_empty(path, sentences, "there are no sentences; write one a line")
}

/// Reads lines of `head<TAB>relation<TAB>tail`.
pub(crate) fn read_triplets(path: &Path) -> Result<Vec<[String; 3]>> {
    let mut triplets = Vec::new();
    for_each_line(path, |number, line| {
        let cells: Vec<String> = tab_cells(line).into_iter().map(Cow::into_owned).collect();
        let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
        match <[String; 3]>::try_from(cells) {
            Ok(cells) if triplets.is_empty() && is_triplet_header(&cells) => {}
            Ok(triplet) if filled == 3 => triplets.push(triplet),
            _ if filled == 0 => {}
            _ => {
                let problem = format!("found {}; write head<TAB>relation<TAB>tail", quoted(line));
                return Err(Error::at_line(path, number, problem));
            }
        }
        Ok(())
    })?;
    not_empty(path, triplets, "there are no triplets; write head<TAB>relation<TAB>tail")
}

fn is_triplet_header(cells: &[String; 3]) -> bool {
    let names: [&[&str]; 3] =
        [&["head", "subject", "source"], &["relation", "predicate"], &["tail", "object", "target"]];
    cells.iter().zip(names).all(|(cell, names)| names.contains(&cell.to_lowercase().as_str()))
}

fn not_empty<T>(path: &Path, items: Vec<T>, problem: &str) -> Result<Vec<T>> {
    if items.is_empty() { Err(Error::in_file(path, problem)) } else { Ok(items) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::file_with;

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

    #[test]
    fn a_triplet_has_three_filled_cells() {
        let read = |text| read_triplets(file_with(text).path());
        assert_eq!(read("a\tnext to\tb\t\n\n").unwrap(), [["a", "next to", "b"]]);
        assert_eq!(
            read("Head\tRelation\tTail\nhead\tof\ttail\n").unwrap(),
            [["head", "of", "tail"]]
        );
        assert!(read("a\tb\tc\na\t\tc\n").unwrap_err().to_string().contains(":2: found"));
    }
}
