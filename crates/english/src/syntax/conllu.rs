//! A streaming reader of CoNLL-U, and its writer.

use std::fmt::Write;
use std::path::Path;

use base::{Error, Result, quoted};

/// The most words in a sentence.
pub const MAX_SENTENCE_WORDS: usize = 1000;

/// A word line. A column that holds `_` is empty here, except the form and the lemma.
#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub form: String,
    /// The form, where the file gives no lemma.
    pub lemma: String,
    pub universal_tag: String,
    pub(crate) treebank_tag: String,
    pub features: String,
    /// An index into the sentence's tokens; `None` for a root.
    pub head: Option<usize>,
    pub relation: String,
}

/// The words of one sentence. Their heads are in range and form no cycle.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sentence {
    pub tokens: Vec<Token>,
    text_comment: Option<String>,
}

impl Sentence {
    pub(super) fn new(tokens: Vec<Token>, text: &str) -> Self {
        Self { tokens, text_comment: (!text.is_empty()).then(|| text.to_owned()) }
    }

    /// The `# text =` comment, or else the forms joined by spaces.
    pub fn text(&self) -> String {
        let joined = || Vec::from_iter(self.tokens.iter().map(|token| &*token.form)).join(" ");
        self.text_comment.clone().unwrap_or_else(joined)
    }

    /// Appends the text, the words and a blank line; or nothing, if there are no words.
    pub fn write_conllu(&self, out: &mut String) {
        if self.tokens.is_empty() {
            return;
        }
        let text = on_one_line(&self.text());
        out.extend(["# text = ", &text, "\n"]);
        let mut rest = text.as_str();
        for (token, id) in self.tokens.iter().zip(1..) {
            // Once the forms and the text differ, the spacing is unknown.
            rest = rest.trim_start().strip_prefix(&token.form).unwrap_or_default();
            let is_joined = rest.starts_with(|next| next != ' ');
            let Token { form, lemma, universal_tag, treebank_tag, features, head, relation } =
                token;
            // Writing to a string cannot fail.
            let _ = write!(out, "{id}");
            for column in [form, lemma, universal_tag, treebank_tag, features] {
                out.extend(["\t", or_underscore(column)]);
            }
            let _ = write!(out, "\t{}\t", head.map_or(0, |head| head + 1));
            let spacing = if is_joined { "SpaceAfter=No" } else { "_" };
            out.extend([or_underscore(relation), "\t_\t", spacing, "\n"]);
        }
        out.push('\n');
    }
}

fn or_underscore(column: &str) -> &str {
    if column.is_empty() { "_" } else { column }
}

/// Trimmed, and with a plain space for each control character or other kind of space.
pub(super) fn on_one_line(text: &str) -> String {
    let is_space = |letter: char| {
        letter.is_control() || letter.is_whitespace() || matches!(letter, '\u{200b}' | '\u{feff}')
    };
    text.trim_matches(is_space).replace(is_space, " ")
}

/// Streams the sentences of built-in text, which messages call `name`.
pub fn parse_conllu(name: &Path, text: &str, each: impl FnMut(Sentence)) -> Result<()> {
    let mut reader = ConlluReader::new(name, each);
    text.lines().zip(1..).try_for_each(|(line, number)| reader.read_line(number, line))?;
    reader.end_sentence()
}

/// Takes a file's lines in order, and passes each sentence to `each`. Finish with `end_sentence`.
pub struct ConlluReader<'a, F> {
    path: &'a Path,
    each: F,
    sentence: Sentence,
    /// The line of each token of `sentence`.
    token_lines: Vec<usize>,
    /// The last word of the latest range, and the range's line.
    range_end: Option<(usize, usize)>,
}

impl<'a, F: FnMut(Sentence)> ConlluReader<'a, F> {
    pub fn new(path: &'a Path, each: F) -> Self {
        let (sentence, token_lines) = Default::default();
        Self { path, each, sentence, token_lines, range_end: None }
    }

    pub fn read_line(&mut self, number: usize, line: &str) -> Result<()> {
        if line.trim().is_empty() {
            return self.end_sentence();
        }
        if let Some(comment) = line.strip_prefix('#') {
            if let Some((key, text)) = comment.split_once('=')
                && key.trim() == "text"
                && !text.trim().is_empty()
            {
                self.sentence.text_comment = Some(text.trim().to_owned());
            }
            return Ok(());
        }
        self.read_word(number, line).map_err(|problem| Error::at_line(self.path, number, problem))
    }

    fn read_word(&mut self, number: usize, line: &str) -> std::result::Result<(), String> {
        let columns: Vec<&str> = line.trim().split('\t').map(str::trim).collect();
        let [id, form, lemma, universal_tag, treebank_tag, features, head, relation, _, _] =
            columns[..]
        else {
            let (found, advice) = (columns.len(), "write _ in a column that has no value");
            return Err(format!("expected 10 columns separated by tabs, found {found}; {advice}"));
        };
        let expected = self.sentence.tokens.len() + 1;
        if let Some((first, last)) = id.split_once('-') {
            let last = last.parse().ok().filter(|&last: &usize| last >= expected);
            let last = last.filter(|_| first.parse() == Ok(expected)).ok_or_else(|| {
                format!("the range {} must run forward from the next word, {expected}", quoted(id))
            })?;
            self.range_end = self.range_end.max(Some((last, number)));
            return Ok(());
        }
        let is_number = |text: &str| text.parse::<usize>().is_ok();
        if id.split_once('.').is_some_and(|(word, node)| is_number(word) && is_number(node)) {
            return Ok(());
        }
        if id.parse() != Ok(expected) {
            let advice = "number words from 1, and put a blank line between sentences";
            return Err(format!("expected word {expected}, found {}; {advice}", quoted(id)));
        }
        if expected > MAX_SENTENCE_WORDS {
            return Err(format!(
                "the sentence is over the limit of {MAX_SENTENCE_WORDS} words; split the text \
                 into sentences before parsing it"
            ));
        }
        let head: usize = head.parse().map_err(|_| {
            format!("the head {} is no word number; run a dependency parser too", quoted(head))
        })?;
        let optional = |column: &str| if column == "_" { String::new() } else { column.into() };
        self.sentence.tokens.push(Token {
            form: form.into(),
            lemma: if matches!(lemma, "_" | "") { form } else { lemma }.into(),
            universal_tag: optional(universal_tag),
            treebank_tag: optional(treebank_tag),
            features: optional(features),
            head: head.checked_sub(1),
            relation: optional(relation),
        });
        self.token_lines.push(number);
        Ok(())
    }

    pub fn end_sentence(&mut self) -> Result<()> {
        let sentence = std::mem::take(&mut self.sentence);
        let lines = std::mem::take(&mut self.token_lines);
        let length = sentence.tokens.len();
        let error = |line, problem: String| {
            let problem = format!("{problem}; correct the sentence or parse it again");
            Err(Error::at_line(self.path, line, problem))
        };
        if let Some((last, line)) = self.range_end.take().filter(|&(last, _)| last > length) {
            return error(line, format!("the range ends at word {last} of {length}"));
        }
        for (token, &line) in sentence.tokens.iter().zip(&lines) {
            if let Some(head) = token.head.filter(|&head| head >= length) {
                return error(line, format!("the head is word {} of {length}", head + 1));
            }
        }
        if let Some(word) = word_on_a_cycle(&sentence.tokens) {
            return error(lines[word], format!("the heads of word {} form a cycle", word + 1));
        }
        if length > 0 {
            (self.each)(sentence);
        }
        Ok(())
    }
}

/// Walks up from each word in turn. A walk that meets its own trail has found a cycle.
fn word_on_a_cycle(tokens: &[Token]) -> Option<usize> {
    let mut visited_from = vec![None; tokens.len()];
    for start in 0..tokens.len() {
        let mut next = Some(start);
        while let Some(word) = next {
            match visited_from[word] {
                Some(origin) if origin == start => return Some(word),
                Some(_) => break,
                None => visited_from[word] = Some(start),
            }
            next = tokens[word].head;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn word(id: &str, form: &str, head: &str) -> String {
        format!("{id}\t{form}\t_\tNOUN\t_\t_\t{head}\tdep\t_\t_\n")
    }

    fn texts(conllu: &str) -> Result<Vec<String>> {
        let mut texts = Vec::new();
        parse_conllu(Path::new("corpus"), conllu, |sentence| texts.push(sentence.text()))?;
        Ok(texts)
    }

    #[test]
    fn ranges_empty_nodes_and_several_roots_are_read() {
        let words = [word("1-2", "ab", "_"), word("1", "a", "0"), word("1.1", "_", "_")].concat();
        let conllu =
            format!("{words}{}\n\n# text = C!\n{}", word("2", "b", "0"), word("1", "c", "0"));
        assert_eq!(texts(&conllu).unwrap(), ["a b", "C!"]);
    }

    #[test]
    fn errors_name_their_line() {
        let first = word("1", "a", "0");
        let long: String = (2..=1001).map(|id| word(&id.to_string(), "b", "1")).collect();
        for (rest, expected) in [
            (word("2", "b", "3") + &word("3", "c", "2"), "corpus:2: the heads of word 2 form"),
            (word("2", "b", "9"), "corpus:2: the head is word 9 of 2"),
            (word("2", "b", "_"), "corpus:2: the head \"_\""),
            (word("2-2147483647", "b", "_"), "corpus:2: the range ends"),
            (word("5-3", "b", "_"), "corpus:2: the range \"5-3\""),
            (word("1", "b", "0"), "corpus:2: expected word 2"),
            ("2\tb\n".into(), "corpus:2: expected 10 columns"),
            (long, "corpus:1001: the sentence is over the limit"),
        ] {
            let message = texts(&format!("{first}{rest}")).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }

    #[test]
    fn a_sentence_is_written_with_its_spacing() {
        let words = [word("1", "a", "0"), word("2", "!", "1"), word("3", "b", "1")].concat();
        let mut written = String::new();
        let conllu = format!("# text = a!\tb\n{words}");
        parse_conllu(Path::new("corpus"), &conllu, |read| read.write_conllu(&mut written)).unwrap();
        let expected = "# text = a! b\n\
                        1\ta\ta\tNOUN\t_\t_\t0\tdep\t_\tSpaceAfter=No\n\
                        2\t!\t!\tNOUN\t_\t_\t1\tdep\t_\t_\n\
                        3\tb\tb\tNOUN\t_\t_\t1\tdep\t_\t_\n\n";
        assert_eq!(written, expected);
    }
}
