//! Word vectors as GloVe, word2vec (text or binary) and fastText write them.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use base::{Error, Result, quoted};

use super::Parsed;
use super::arrays::Number;
use super::text::{TextFile, decompressed};

const MAX_WORD_BYTES: u64 = 4096;
const MAX_WIDTH: usize = 1 << 16;

type Vectors = BTreeMap<String, Vec<f32>>;

/// Streams the file, and keeps the wanted words.
pub(crate) fn read_word_vectors(path: &Path, wanted: impl Fn(&str) -> bool) -> Result<Vectors> {
    let mut file =
        BufReader::with_capacity(1 << 16, decompressed(path).map_err(Error::io(path))?.0);
    let mut header = Vec::new();
    file.by_ref().take(MAX_WORD_BYTES).read_until(b'\n', &mut header).map_err(Error::io(path))?;
    // fastText's whole model starts with this number.
    if header.starts_with(&793_712_314u32.to_le_bytes()) {
        return Err(Error::in_file(path, "this is a fastText model; use its .vec file"));
    }
    let sizes: Option<Vec<usize>> =
        String::from_utf8_lossy(&header).split_whitespace().map(|size| size.parse().ok()).collect();
    if let Some(&[count, width @ 1..=MAX_WIDTH]) = sizes.as_deref() {
        let start = file.fill_buf().map_err(Error::io(path))?;
        let first_values = start.iter().skip_while(|&&byte| byte != b' ').take(4 * width + 1);
        // In text, the first line's values are printable, and there are enough of them.
        let line: Vec<u8> = first_values.copied().take_while(|&byte| byte != b'\n').collect();
        let is_printable = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
        if line.len() < 2 * width || !line.iter().all(is_printable) {
            return read_binary(path, file, count, width, wanted);
        }
    }
    read_lines(path, wanted)
}

/// After the header, each word, a space, its f32 values and perhaps a line break.
fn read_binary(
    path: &Path,
    mut file: impl BufRead,
    count: usize,
    width: usize,
    wanted: impl Fn(&str) -> bool,
) -> Result<Vectors> {
    let (mut vectors, mut word, mut values) = (Vectors::new(), Vec::new(), vec![0; 4 * width]);
    for number in 1..=count {
        let error = |cause: &str| {
            let problem = format!("binary vector {number} of {count} {cause}; copy the file again");
            Error::in_file(path, problem)
        };
        word.clear();
        let read = file.by_ref().take(MAX_WORD_BYTES).read_until(b' ', &mut word);
        if read.and_then(|_| file.read_exact(&mut values)).is_err() || !word.ends_with(b" ") {
            return Err(error("is missing or cut short"));
        }
        let word = String::from_utf8_lossy(word.trim_ascii());
        if wanted(&word) {
            let vector = Number::F32.decode(&values);
            if !vector.iter().all(|value| value.is_finite()) {
                return Err(error("is not finite"));
            }
            vectors.entry(word.into()).or_insert(vector);
        }
    }
    Ok(vectors)
}

/// Lines of `word value value ...`, after an optional header of `count width`. Every line's width
/// is checked, but only wanted values are parsed.
fn read_lines(path: &Path, wanted: impl Fn(&str) -> bool) -> Result<Vectors> {
    let mut vectors = BTreeMap::new();
    let (mut promised, mut width) = (None, None);
    let mut count = 0;
    TextFile::open(path)?.lines(|number, line| {
        // Only ASCII spaces separate: fastText has words that are no-break spaces.
        let fields: Vec<&str> = line.split_ascii_whitespace().collect();
        if fields.is_empty() {
            return Ok(());
        }
        if let (None, [first, second]) = (width, &fields[..])
            && let (Ok(words), Ok(values)) = (first.parse::<usize>(), second.parse::<usize>())
        {
            (promised, width) = (Some(words), Some(values));
            return Ok(());
        }
        let error = |problem| Error::at_line(path, number, problem);
        let (word, values) =
            split_word(&fields, *width.get_or_insert(fields.len() - 1)).map_err(error)?;
        let is_wanted = wanted(&word);
        // The first line is always parsed, so that a file of another kind is noticed.
        if is_wanted || count == 0 {
            let vector = parse_values(values).map_err(error)?;
            if vectors.get(&word).is_some_and(|earlier| *earlier != vector) {
                return Err(error(format!("{} has two vectors; keep one", quoted(&word))));
            }
            if is_wanted {
                vectors.insert(word, vector);
            }
        }
        count += 1;
        Ok(())
    })?;
    let problem = match promised {
        _ if count == 0 => "there are no vectors; write a word and its values on each line".into(),
        Some(promised) if promised != count => format!(
            "the header promises {promised} words, but there are {count}; copy the file again, \
             or correct the header"
        ),
        _ => return Ok(vectors),
    };
    Err(Error::in_file(path, problem))
}

fn split_word<'a>(fields: &'a [&'a str], width: usize) -> Parsed<(String, &'a [&'a str])> {
    if width == 0 {
        return Err("there are no values; write a word and its values, with spaces between".into());
    }
    let (word, values) = fields.split_at(fields.len().saturating_sub(width));
    // GloVe's largest file has words with spaces in them, such as ". . .".
    if word.is_empty() || word[1..].iter().any(|part| part.parse::<f32>().is_ok()) {
        let found = fields.len() - 1;
        return Err(format!("expected {width} values, found {found}; correct or remove the line"));
    }
    Ok((word.join(" "), values))
}

fn parse_values(values: &[&str]) -> Parsed<Vec<f32>> {
    let parse = |value: &&str| {
        value.parse().ok().filter(|number: &f32| number.is_finite()).ok_or_else(|| {
            format!("{} is not a finite number such as -0.25; correct the line", quoted(value))
        })
    };
    values.iter().map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use base::testing::file_with;

    fn read(bytes: &[u8]) -> Result<BTreeMap<String, Vec<f32>>> {
        read_word_vectors(file_with(bytes).path(), |word| word == "dog")
    }

    #[test]
    fn only_wanted_words_are_kept_with_or_without_a_header() {
        let expected = BTreeMap::from([("dog".into(), vec![0.5, -1.0])]);
        assert_eq!(read(b"cat 1 2\n. . . 3 4\ndog 0.5 -1\n").unwrap(), expected);
        assert_eq!(read(b"2 2\ncat 1 2 \ndog 5e-1 -1 \n").unwrap(), expected);
        let binary = b"2 2\ncat \0\0 \n\0\0\0\0\ndog \0\0\0\x3f\0\0\x80\xbf";
        assert_eq!(read(binary).unwrap(), expected);
    }

    #[test]
    #[ignore = "needs CAPSPROUT_DATA"]
    fn the_tools_own_files_are_read() {
        let folder = base::testing::research_data("formats/vectors");
        let names = ["word2vec.bin", "word2vec.txt", "glove.txt", "fasttext.vec"];
        for (name, words) in names.into_iter().zip([2747, 20, 76, 1762]) {
            let vectors = read_word_vectors(&folder.join(name), |_| true).unwrap();
            assert_eq!(vectors.len(), words, "{name}");
            assert!(vectors.values().all(|vector| vector.len() >= 10), "{name}");
        }
    }

    #[test]
    fn errors_are_named() {
        for (bytes, expected) in [
            (&b"cat 1 2\ndog 1\n"[..], ":2: expected 2 values, found 1"),
            (b"cat 1 2\ndog 1 2 3\n", ":2: expected 2 values, found 3"),
            (b"dog 1 nan\n", ":1: \"nan\" is not a finite"),
            (b"dog 1 2\ndog 1 3\n", ":2: \"dog\" has two vectors"),
            (b"3 2\ndog 1 2\n", "promises 3 words"),
            (b"2 1\ndog \0\0\x80\x3f", "binary vector 2 of 2 is missing"),
        ] {
            let message = read(bytes).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
