//! Parallel text: two files whose lines translate each other.

use std::path::Path;

use base::{Error, Result};

use super::text::TextFile;

pub(crate) struct Parallel {
    pub(crate) pairs: Vec<[String; 2]>,
    /// The lines that have words on one side only.
    pub(crate) one_sided: Vec<usize>,
}

/// Reads the pivot's file and the target's. Blank lines count in the alignment, except at the end.
pub(crate) fn read_parallel(paths: [&Path; 2]) -> Result<Parallel> {
    let has_words = |line: &String| line.contains(char::is_alphanumeric);
    let mut sides = [Vec::new(), Vec::new()];
    for (lines, path) in sides.iter_mut().zip(paths) {
        TextFile::open(path)?.sentence_lines(|_, line| {
            lines.push(super::composed(line.trim()).into_owned());
            Ok(())
        })?;
        if !lines.iter().any(has_words) {
            return Err(Error::in_file(path, "there are no sentences; write one a line"));
        }
    }
    if sides[0].len() != sides[1].len() {
        sides.iter_mut().for_each(|lines| while lines.pop_if(|line| line.is_empty()).is_some() {});
    }
    let ([pivot, target], [first, second]) = (sides, paths.map(Path::display));
    if pivot.len() != target.len() {
        let counts =
            format!("{first} has {} lines, but {second} has {}", pivot.len(), target.len());
        let rule = "each line of one must translate the same line of the other";
        return Err(Error::Invalid(format!("{counts}; {rule}")));
    }
    if pivot == target {
        let problem =
            format!("{first} and {second} hold the same text; give a file for each language");
        return Err(Error::Invalid(problem));
    }
    let mut parallel = Parallel { pairs: vec![], one_sided: vec![] };
    for (pair, line) in pivot.into_iter().zip(target).map(<[String; 2]>::from).zip(1..) {
        match pair.each_ref().map(has_words) {
            [true, true] => parallel.pairs.push(pair),
            [false, false] => {}
            _ => parallel.one_sided.push(line),
        }
    }
    if parallel.pairs.is_empty() {
        let problem = format!("no line has words in both {first} and {second}; line them up");
        return Err(Error::Invalid(problem));
    }
    Ok(parallel)
}

#[cfg(test)]
mod tests {
    use super::*;
    use base::testing::file_with;

    fn read(pivot: &str, target: &str) -> Result<Parallel> {
        read_parallel([file_with(pivot).path(), file_with(target).path()])
    }

    #[test]
    fn a_blank_line_never_shifts_the_pairs() {
        let found = read("\u{feff}one\r\n\r\nthree\r\n\r\n", "eins\nzwei\ndrei\u{2028}!").unwrap();
        assert_eq!(found.pairs, [["one", "eins"], ["three", "drei\u{2028}!"]]);
        assert_eq!(found.one_sided, [2]);
    }

    #[test]
    fn columns_that_a_spreadsheet_saved_are_read_as_their_sentences() {
        let found = read("text\n\"one, two\"\n", "Text;\neins, zwei;\n").unwrap();
        assert_eq!(found.pairs, [["one, two", "eins, zwei"]]);
    }

    #[test]
    fn files_that_cannot_be_parallel_are_refused() {
        for (pivot, target, parts) in [
            ("a\nb\nc\n", "x\ny\n", ["has 3 lines", "has 2;"]),
            ("a\n", "a\n", ["the same text", ""]),
            ("a\n-", "-\nb", ["no line has words", ""]),
            ("\n", "a\n", ["no sentences", ""]),
        ] {
            let message = read(pivot, target).err().unwrap().to_string();
            assert!(parts.iter().all(|part| message.contains(part)), "{message}");
        }
    }
}
