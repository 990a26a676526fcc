//! The parsed sentences of a file in any form.

use std::path::Path;

use rayon::prelude::*;

use super::{MAX_SENTENCE_WORDS, Parser, Sentence, split_sentences, stream_conllu};
use crate::data::{CorpusForm, Split, TextFile, composed};
use crate::{Error, Result};

/// Sentences that are parsed at once, on all threads.
const BATCH: usize = 4096;

/// Parses texts in batches, and passes the sentences on in order.
pub(crate) struct Parsing<'a> {
    parser: &'a Parser,
    path: &'a Path,
    waiting: Vec<String>,
    each: &'a mut dyn FnMut(Sentence) -> Result<()>,
}

impl<'a> Parsing<'a> {
    /// `feed` adds the texts of the file at `path`.
    pub(crate) fn run(
        parser: &'a Parser,
        path: &'a Path,
        each: &'a mut dyn FnMut(Sentence) -> Result<()>,
        feed: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut parsing = Self { parser, path, waiting: vec![], each };
        feed(&mut parsing)?;
        parsing.flush()
    }

    pub(crate) fn add(&mut self, line: Option<usize>, sentence: &str) -> Result<()> {
        // A word has at least one byte, so short sentences need not be counted.
        if sentence.len() > MAX_SENTENCE_WORDS && Parser::count_words(sentence) > MAX_SENTENCE_WORDS
        {
            let problem =
                format!("a sentence is over the limit of {MAX_SENTENCE_WORDS} words; split it");
            return Err(Error::Input { path: self.path.into(), line, problem });
        }
        self.waiting.push(composed(sentence).into());
        if self.waiting.len() < BATCH { Ok(()) } else { self.flush() }
    }

    pub(crate) fn add_paragraphs(&mut self, file: TextFile) -> Result<()> {
        file.paragraphs(|line, text| {
            split_sentences(text)
                .into_iter()
                .try_for_each(|sentence| self.add(Some(line), sentence))
        })
    }

    fn flush(&mut self) -> Result<()> {
        let (parser, waiting) = (self.parser, std::mem::take(&mut self.waiting));
        let parsed: Vec<_> = waiting.into_par_iter().map(|text| parser.parse(&text)).collect();
        parsed
            .into_iter()
            .filter(|sentence| !sentence.tokens.is_empty())
            .try_for_each(&mut self.each)
    }
}

/// Streams a corpus: CoNLL-U as it is, and any other form through the built-in parser. Of captions,
/// it leaves out those of `hidden` clips and of a data set's validation and test clips, and returns
/// those clips' ids.
pub(crate) fn read_corpus(
    file: TextFile,
    hidden: &dyn Fn(&str) -> bool,
    mut each: impl FnMut(Sentence),
) -> Result<Vec<String>> {
    let (path, form, mut left_out) = (file.path().to_owned(), file.corpus_form(), Vec::new());
    if let CorpusForm::Conllu = form {
        return stream_conllu(file, each).map(|()| left_out);
    }
    let mut each = |sentence| {
        each(sentence);
        Ok(())
    };
    Parsing::run(Parser::built_in(), &path, &mut each, |parsing| {
        if let CorpusForm::Plain = form {
            return parsing.add_paragraphs(file);
        }
        let mut list = file.captions()?;
        left_out = list.keep(Split::Train);
        left_out.extend(list.captions.extract_if(.., |id, _| hidden(id)).map(|(id, _)| id));
        list.captions.values().flatten().try_for_each(|caption| parsing.add(None, caption))
    })?;
    Ok(left_out)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::file_with;

    fn texts(content: &str) -> Result<Vec<String>> {
        let (file, mut texts) = (file_with(content), Vec::new());
        read_corpus(TextFile::open(file.path())?, &|id| id == "own", |sentence| {
            texts.push(sentence.text())
        })?;
        Ok(texts)
    }

    #[test]
    fn every_form_gives_the_same_sentences() {
        let expected = ["A dog runs along the beach and then into the sea.", "A cat sleeps."];
        let [first, second] = expected;
        for content in [
            format!("{first}\r\n\r\n{second}"),
            format!("{first} {second}\n"),
            "A dog runs along the beach and then into\nthe sea. A cat sleeps.\n".into(),
            format!("a.mp4\t{first}\nb\t{second}\nown\tA secret.\n"),
            format!("clip,caption,split\na,{first},train\nb,{second},train\nc,A secret.,test\n"),
            format!(r#"{{"a": ["{first}", "{second}"], "own": ["A secret."]}}"#),
        ] {
            assert_eq!(texts(&content).unwrap(), expected, "{content}");
        }
    }

    #[test]
    fn lines_of_captions_are_never_joined_and_a_long_one_is_named() {
        let lines = ["[music] a man is singing a song on a large stage", "a crowd cheers."];
        assert_eq!(texts(&lines.join("\n")).unwrap(), lines);
        assert!(
            texts("1.jpg,a dog\n2.jpg,a cat\n").unwrap_err().to_string().contains("id<TAB>text")
        );
        let message = texts(&format!("a dog\n{}", "word ".repeat(1001))).unwrap_err().to_string();
        assert!(message.contains(":2: a sentence is over the limit"), "{message}");
    }
}
