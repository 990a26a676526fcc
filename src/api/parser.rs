//! The built-in English tokenizer, tagger, lemmatiser and dependency parser.
//!
//! Its model was trained on the Universal Dependencies English Web Treebank, and carries that
//! treebank's licence, CC BY-SA 4.0.

use std::io::Write;
use std::path::{Path, PathBuf};

use base::{Error, Result};
use english::syntax::{Parser, Sentence, parse_conllu, train_parser};

use crate::inputs::{CorpusForm, Parsing, TextFile, built_in_parser, read_conllu, stream_conllu};
use crate::job::{Event, Events, storage};
pub use english::syntax::Accuracy;

const CAPTIONS: &str = include_str!("../../kg/captions-train.en.conllu");

/// How [`parse`] reads its file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ParseOptions {
    /// Find the sentences in paragraphs of plain text, rather than take each line for one.
    pub paragraphs: bool,
    /// A model that [`train`] wrote, in place of the built-in one.
    pub model: Option<PathBuf>,
}

/// Writes a file's sentences as CoNLL-U: one for each line that is not blank, or for each caption.
/// A CoNLL-U file keeps its words, and gets new tags and trees.
pub fn parse(corpus: &Path, options: &ParseOptions, mut out: impl Write) -> Result<()> {
    let (file, mut text) = (TextFile::open(corpus)?, String::new());
    let mut print = |sentence: Sentence| {
        text.clear();
        sentence.write_conllu(&mut text);
        out.write_all(text.as_bytes()).map_err(Error::io("the output".as_ref()))
    };
    with_model(options.model.as_deref(), |parser| match file.corpus_form() {
        CorpusForm::Conllu => {
            let mut printed = Ok(());
            stream_conllu(file, |sentence| {
                if printed.is_ok() {
                    let words: Vec<&str> =
                        sentence.tokens.iter().map(|token| token.form.as_str()).collect();
                    printed = print(parser.parse_words(&words));
                }
            })?;
            printed
        }
        form => Parsing::run(parser, corpus, &mut print, |parsing| match form {
            CorpusForm::Captions => {
                let captions = file.captions()?.captions;
                captions.values().flatten().try_for_each(|caption| parsing.add(None, caption))
            }
            _ if options.paragraphs => parsing.add_paragraphs(file),
            _ => file.sentence_lines(|number, line| parsing.add(Some(number), line)),
        }),
    })
}

/// Trains a model on a CoNLL-U treebank with UD's labels and Penn's tags, and on the built-in
/// captions, and writes it to `out`.
pub fn train(
    treebank: &Path,
    out: &Path,
    seed: u64,
    mut on_event: impl FnMut(&Event),
) -> Result<()> {
    let sentences = read_treebank(treebank)?;
    let (mut events, mut has_begun) = (Events(&mut on_event), false);
    if out.exists() && with_model(Some(out), |_| Ok(())).is_err() {
        let problem = "this is not a parser's model, so it is not replaced; choose another name";
        return Err(Error::in_file(out, problem));
    }
    let mut captions = Vec::new();
    parse_conllu("captions-train.en.conllu".as_ref(), CAPTIONS, |tree| captions.push(tree))?;
    let model = train_parser(&sentences, &captions, seed, &mut |done, steps| {
        if !std::mem::replace(&mut has_begun, true) {
            events.stage("training the parser", steps);
        }
        events.progress(done, None);
    })?;
    storage::write(out, |file| file.write_all(&model))
}

/// Scores a model, or the built-in one, on a treebank: from its words, with the model's own tags.
pub fn evaluate(treebank: &Path, model: Option<&Path>) -> Result<Accuracy> {
    let gold = read_treebank(treebank)?;
    with_model(model, |parser| Ok(parser.evaluate(&gold)))
}

fn read_treebank(path: &Path) -> Result<Vec<Sentence>> {
    let mut sentences = Vec::new();
    read_conllu(path, |sentence| sentences.push(sentence))?;
    if sentences.is_empty() {
        return Err(Error::in_file(path, "there are no sentences; name a treebank in CoNLL-U"));
    }
    Ok(sentences)
}

fn with_model<T>(model: Option<&Path>, job: impl FnOnce(&Parser) -> Result<T>) -> Result<T> {
    let Some(path) = model else { return job(built_in_parser()) };
    let parser = Parser::from_bytes(&std::fs::read(path).map_err(Error::io(path))?);
    let damaged = || storage::damaged(path, "it is no parser's model of this release's format");
    job(&parser.ok_or_else(damaged)?)
}
