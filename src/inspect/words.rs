//! A caption's words with their reasons, for the terminal.

use std::fmt;

use base::quoted;

use super::text::{columns, section};
use crate::model::{Reasoned, WordReason, WordSource};

/// A sentence in quotes, marked unless it is the corpus's own.
pub(super) fn attributed(sentence: &str, author: WordSource) -> String {
    let mark = match author {
        WordSource::ClassName => " (made from a class's name)",
        WordSource::Written => " (model-written)",
        _ => "",
    };
    quoted(sentence) + mark
}

/// The decoder's draft if it was revised, and a line for each word that claims something.
pub(super) fn write_reasons(out: &mut fmt::Formatter, reasoned: &Reasoned) -> fmt::Result {
    let draft = reasoned
        .draft
        .iter()
        .map(|draft| format!("{draft} (the decoder's, before it was revised)"));
    section(out, "draft", draft)?;
    let claims = reasoned.words.iter().filter(|reason| reason.source != WordSource::Grammar);
    let row = |reason: &WordReason| {
        let support = reason.support.map(|cosine| format!("cosine {cosine:+.2}"));
        vec![reason.word.clone(), support.unwrap_or_default(), why(reason)]
    };
    section(out, "because", columns(&Vec::from_iter(claims.map(row)), ""))
}

fn why(WordReason { source, quote, probability, .. }: &WordReason) -> String {
    let (quote, probability) =
        (quote.as_deref().unwrap_or_default(), probability.unwrap_or_default());
    match source {
        WordSource::Grammar => "grammar".into(),
        WordSource::Correction => "your corrected sentence".into(),
        WordSource::Pin => "you pinned it".into(),
        WordSource::Label => "the clip's label".into(),
        WordSource::Class => {
            format!("the name of the class that the clip looks like ({probability:.2})")
        }
        WordSource::Evidence if quote.is_empty() => {
            format!("the concept models see it ({probability:.2})")
        }
        WordSource::Evidence => format!("the clip looks like {} ({probability:.2})", quoted(quote)),
        WordSource::Neutral => "it claims no sex or age".into(),
        WordSource::Corpus | WordSource::ClassName | WordSource::Written => {
            format!("a sentence that suits the clip: {}", attributed(quote, *source))
        }
        WordSource::Predicted => format!("a link that RotatE predicted: {quote}"),
        WordSource::Decoder => "only the decoder's habit: nothing in the clip speaks for it".into(),
    }
}
