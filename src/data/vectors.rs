//! Word vectors in the text forms of GloVe, word2vec and fastText.

use std::collections::BTreeMap;
use std::path::Path;

use super::text::{for_each_line, quoted};
use crate::{Error, Result};

/// Streams lines of `word value value ...`, after an optional header of `count width`, and keeps
/// the wanted words. Every line's width is checked, but only wanted values are parsed.
pub(crate) fn read_word_vectors(
    path: &Path,
    wanted: impl Fn(&str) -> bool,
) -> Result<BTreeMap<String, Vec<f32>>> {
    let mut vectors = BTreeMap::new();
    let (mut promised, mut width) = (None, None);
    let (mut count, mut last_line) = (0, 0);
    let outcome = for_each_line(path, |number, line| {
        last_line = number;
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
        let fault = |problem| Error::at_line(path, number, problem);
        let (word, values) =
            split_word(&fields, *width.get_or_insert(fields.len() - 1)).map_err(fault)?;
        let is_wanted = wanted(&word);
        // The first line is always parsed, so that a file of another kind is noticed.
        if is_wanted || count == 0 {
            let vector = parse_values(values).map_err(fault)?;
            if vectors.get(&word).is_some_and(|earlier| *earlier != vector) {
                return Err(fault(format!("{} has two vectors; keep one", quoted(&word))));
            }
            if is_wanted {
                vectors.insert(word, vector);
            }
        }
        count += 1;
        Ok(())
    });
    let follows_header = promised.is_some() && count == 0 && last_line == 1;
    let looks_binary = follows_header || path.extension().is_some_and(|end| end == "bin");
    if looks_binary && matches!(outcome, Err(Error::Input { .. })) {
        let problem = "these look like binary word vectors, and only text is read; use the .vec \
                       or .txt file, or gensim's save_word2vec_format(binary=False)";
        return Err(Error::in_file(path, problem));
    }
    outcome?;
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

fn split_word<'a>(
    fields: &'a [&'a str],
    width: usize,
) -> std::result::Result<(String, &'a [&'a str]), String> {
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

fn parse_values(values: &[&str]) -> std::result::Result<Vec<f32>, String> {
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
    use crate::data::file_with;

    fn read(bytes: &[u8]) -> Result<BTreeMap<String, Vec<f32>>> {
        read_word_vectors(file_with(bytes).path(), |word| word == "dog")
    }

    #[test]
    fn only_wanted_words_are_kept_with_or_without_a_header() {
        let expected = BTreeMap::from([("dog".into(), vec![0.5, -1.0])]);
        assert_eq!(read(b"cat 1 2\n. . . 3 4\ndog 0.5 -1\n").unwrap(), expected);
        assert_eq!(read(b"2 2\ncat 1 2 \ndog 5e-1 -1 \n").unwrap(), expected);
    }

    #[test]
    fn faults_are_named() {
        for (bytes, expected) in [
            (&b"cat 1 2\ndog 1\n"[..], ":2: expected 2 values, found 1"),
            (b"cat 1 2\ndog 1 2 3\n", ":2: expected 2 values, found 3"),
            (b"dog 1 nan\n", ":1: \"nan\" is not a finite"),
            (b"dog 1 2\ndog 1 3\n", ":2: \"dog\" has two vectors"),
            (b"3 2\ndog 1 2\n", "promises 3 words"),
            (b"1 1\ndog \0\0\x80\x3f", "binary word vectors"),
        ] {
            let message = read(bytes).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
