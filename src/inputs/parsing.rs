//! The parsed sentences of a file in any form.

use std::path::Path;
use std::sync::LazyLock;

use base::{Error, Result, quoted};
use english::language::detection::EnglishCheck;
use english::syntax::{ConlluReader, MAX_SENTENCE_WORDS, Parser, Sentence, split_sentences};
use rayon::prelude::*;

use crate::inputs::{CorpusForm, Split, TextFile, composed};

/// Sentences that are parsed at once, on all threads.
const BATCH: usize = 4096;
/// The language is first checked after so many words, so that a wrong corpus is refused early.
const EARLY_CHECK_WORDS: usize = 20_000;

/// The model trained on UD English EWT and model-labelled captions, loaded at first use.
pub(crate) fn built_in_parser() -> &'static Parser {
    static PARSER: LazyLock<Parser> = LazyLock::new(|| {
        let model = include_bytes!("../../kg/parser.en.bin");
        Parser::from_bytes(model).expect("the built-in model has the current format")
    });
    &PARSER
}

/// Streams the sentences of a file.
pub(crate) fn read_conllu(path: &Path, each: impl FnMut(Sentence)) -> Result<()> {
    stream_conllu(TextFile::open(path)?, each)
}

pub(crate) fn stream_conllu(file: TextFile, each: impl FnMut(Sentence)) -> Result<()> {
    let path = file.path().to_owned();
    let mut reader = ConlluReader::new(&path, each);
    file.lines(|number, line| reader.read_line(number, &composed(line)))?;
    reader.end_sentence()
}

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

    /// [`Self::run`] with the built-in parser. Text that is not English is refused.
    pub(crate) fn english(
        path: &Path,
        mut each: impl FnMut(Sentence),
        feed: impl FnOnce(&mut Parsing) -> Result<()>,
    ) -> Result<()> {
        let (mut check, mut is_checked) = (EnglishCheck::new(&is_english_word), false);
        let mut each = |sentence: Sentence| {
            check.add(&sentence.text());
            each(sentence);
            if is_checked || check.classified_words() < EARLY_CHECK_WORDS {
                return Ok(());
            }
            is_checked = true;
            require_english(&mut check, path)
        };
        Parsing::run(built_in_parser(), path, &mut each, feed)?;
        require_english(&mut check, path)
    }

    pub(crate) fn add(&mut self, line: Option<usize>, sentence: &str) -> Result<()> {
        // A word has at least one byte, so short sentences need not be counted.
        let limit = MAX_SENTENCE_WORDS;
        if sentence.len() > limit && Parser::count_words(sentence) > limit {
            let problem = format!("a sentence is over the limit of {limit} words; split it");
            return Err(Error::at_line(self.path, line, problem));
        }
        self.waiting.push(composed(sentence).into());
        if self.waiting.len() < BATCH { Ok(()) } else { self.flush() }
    }

    pub(crate) fn add_paragraphs(&mut self, file: TextFile) -> Result<()> {
        file.paragraphs(|line, text| {
            split_sentences(text).into_iter().try_for_each(|text| self.add(Some(line), text))
        })
    }

    fn flush(&mut self) -> Result<()> {
        let (parser, waiting) = (self.parser, std::mem::take(&mut self.waiting));
        let parsed: Vec<_> = waiting.into_par_iter().map(|text| parser.parse(&text)).collect();
        let mut sentences = parsed.into_iter().filter(|sentence| !sentence.tokens.is_empty());
        sentences.try_for_each(&mut self.each)
    }
}

fn is_english_word(word: &str) -> bool {
    built_in_parser().knows(word)
}

fn require_english(check: &mut EnglishCheck, path: &Path) -> Result<()> {
    let Some(example) = check.foreign_example() else { return Ok(()) };
    let problem = format!(
        "this text is not English (from about {}), and only English can be parsed; give English \
         sentences, and add another language with `capsprout transfer`. To train on captions in \
         another language, set captioner.language",
        quoted(example)
    );
    Err(Error::in_file(path, problem))
}

/// Streams an English corpus: CoNLL-U as it is, and any other form through the built-in parser. Of
/// captions, it leaves out those of `hidden` clips and of a data set's validation and test clips, and
/// returns those clips' ids.
pub(crate) fn read_corpus(
    file: TextFile,
    hidden: &dyn Fn(&str) -> bool,
    mut each: impl FnMut(Sentence),
) -> Result<Vec<String>> {
    let (path, form, mut left_out) = (file.path().to_owned(), file.corpus_form(), Vec::new());
    if let CorpusForm::Conllu = form {
        let mut check = EnglishCheck::new(&is_english_word);
        stream_conllu(file, |sentence| {
            check.add(&sentence.text());
            each(sentence);
        })?;
        return require_english(&mut check, &path).map(|()| left_out);
    }
    Parsing::english(&path, each, |parsing| {
        if let CorpusForm::Plain = form {
            return parsing.add_paragraphs(file);
        }
        let mut list = file.captions()?;
        left_out = list.keep(Split::Train);
        left_out.extend(list.hide(hidden));
        list.captions.values().flatten().try_for_each(|caption| parsing.add(None, caption))
    })?;
    Ok(left_out)
}

#[cfg(test)]
mod tests {
    use super::*;
    use base::testing::file_with;

    fn texts(content: &str) -> Result<Vec<String>> {
        let (file, mut texts) = (file_with(content), Vec::new());
        let add = |sentence: Sentence| texts.push(sentence.text());
        read_corpus(TextFile::open(file.path())?, &|id| id == "own", add)?;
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
    fn a_corpus_that_is_not_english_is_refused_in_any_script_and_form() {
        let half = "A dog runs in the park.\n".repeat(90) + &"Ein Hund läuft im Park.\n".repeat(90);
        for content in [
            "Ein Hund läuft über die Wiese.\nZwei Frauen spielen im Park.",
            "Un homme joue de la guitare dans un parc.\nUne femme coupe des tomates.",
            "Een man speelt gitaar in het park.\nDe hond rent over het gras.\nTwee vrouwen snijden groenten.",
            "seorang pria sedang bermain gitar\ndua anak berlari di pantai",
            "Собака бежит по траве.",
            "一个男人在弹吉他。",
            "كلب يركض في الحديقة",
            "Hund, Katze, Vögel\nWiese, Straße",
            r#"{"a": ["Un perro corre por la playa."]}"#,
            "1\tEin\t_\tDET\t_\t_\t2\tdet\t_\t_\n2\tHund\t_\tNOUN\t_\t_\t3\tnsubj\t_\t_\n\
             3\tläuft\t_\tVERB\t_\t_\t0\troot\t_\t_\n",
            &half,
        ] {
            let message = texts(content).map_or_else(|error| error.to_string(), |_| String::new());
            assert!(message.contains("this text is not English"), "{content}: {message}");
        }
    }

    #[test]
    #[ignore = "needs CAPSPROUT_DATA"]
    fn the_valid_format_cases_of_universal_dependencies_are_read() {
        let folder = base::testing::research_data("treebank/format-cases");
        let mut count = 0;
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.extension().is_some_and(|extension| extension == "conllu") {
                read_conllu(&path, |_| count += 1).unwrap();
            }
        }
        assert_eq!(count, 10);
    }

    #[test]
    #[ignore = "needs CAPSPROUT_DATA"]
    fn the_test_set_of_the_treebank_is_parsed_well() {
        let path = base::testing::research_data("treebank/ewt-test.conllu.gz");
        let mut gold = Vec::new();
        read_conllu(&path, |sentence| gold.push(sentence)).unwrap();
        let found = built_in_parser().evaluate(&gold);
        assert!(found.tags > 94.0 && found.lemmas > 95.0, "{found:?}");
        assert!(found.uas > 84.0 && found.las > 80.0, "{found:?}");
    }

    #[test]
    fn terse_english_and_jargon_pass() {
        let with_a_quotation = "A dog runs in the park.\n".repeat(99) + "Ein Hund läuft im Park.";
        for content in [
            "dog",
            "beagle, dachshund, sushi, ramen, bokeh, timelapse, drone, parkour, heron, egret, otter",
            "sunset beach drone aerial\nkids soccer park\npiñata party",
            "a heron eats a minnow",
            "laparoscopic cholecystectomy with grasper retracting gallbladder\nhook dissects cystic duct",
            &with_a_quotation,
        ] {
            assert_eq!(texts(content).unwrap().len(), content.lines().count(), "{content}");
        }
    }

    #[test]
    fn lines_of_captions_are_never_joined_and_a_long_one_is_named() {
        let lines = ["[music] a man is singing a song on a large stage", "a crowd cheers."];
        assert_eq!(texts(&lines.join("\n")).unwrap(), lines);
        let message = texts("1.jpg,a dog\n2.jpg,a cat\n").unwrap_err().to_string();
        assert!(message.contains("id<TAB>text"), "{message}");
        let message = texts(&format!("a dog\n{}", "word ".repeat(1001))).unwrap_err().to_string();
        assert!(message.contains(":2: a sentence is over the limit"), "{message}");
    }
}
