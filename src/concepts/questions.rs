//! Fixed questions about any clip (who, how many, where, in what clothes), answered zero-shot: rival
//! answers compete in one softmax of their cosines with the clip's mean frame.

use nn::kernels::{dot, softmax};
use serde::{Deserialize, Serialize};

const QUESTIONS: &str = include_str!("../../corpora/details.en.txt");
/// About the scale that contrastive encoders learn for their cosines.
const SHARPNESS: f32 = 100.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Question {
    Who,
    HowMany,
    Place,
    Clothes,
}

/// A model stores its answers, so a later release may ship others.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Answer {
    question: Question,
    /// What it has in common with others, as "indoors". Empty if there is nothing to say.
    kind: String,
    /// As "in a kitchen". Empty if it only competes.
    phrase: String,
}

impl Answer {
    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        self.kind.split_whitespace().chain(self.phrase.split_whitespace())
    }
}

/// The shipped answers, and the prompt of each.
pub(crate) fn shipped_answers() -> (Vec<Answer>, Vec<String>) {
    let of_block = |(question, block): (Question, &'static str)| {
        let mut lines = block.lines();
        let template = lines.next().and_then(|line| line.split_once("] ")).unwrap_or_default().1;
        lines.filter_map(|line| line.split_once(": ")).flat_map(move |(kind, phrases)| {
            phrases.split(" | ").map(move |phrase| {
                let said = |text: &str| if text.starts_with('~') { "" } else { text }.to_owned();
                let answer = Answer { question, kind: said(kind), phrase: said(phrase) };
                (answer, template.replace("{}", phrase.trim_start_matches('~')))
            })
        })
    };
    let questions = [Question::Who, Question::HowMany, Question::Place, Question::Clothes];
    questions.into_iter().zip(QUESTIONS.split("\n[").skip(1)).flat_map(of_block).unzip()
}

/// One clip's probability of each answer, among those to its question.
pub(crate) struct Answers<'a>(Vec<(&'a Answer, f32)>);

impl<'a> Answers<'a> {
    /// `vectors` has a row for each answer, as wide as the unit vector `frame`.
    pub(crate) fn of(frame: &[f32], answers: &'a [Answer], vectors: &[f32]) -> Self {
        let logits = vectors.chunks_exact(frame.len()).map(|row| SHARPNESS * dot(row, frame));
        let mut all = Vec::from_iter(answers.iter().zip(logits));
        for rivals in all.chunk_by_mut(|a, b| a.0.question == b.0.question) {
            let mut shares = Vec::from_iter(rivals.iter().map(|rival| rival.1));
            softmax(&mut shares);
            rivals.iter_mut().zip(shares).for_each(|(rival, share)| rival.1 = share);
        }
        Self(all)
    }

    /// The total probability of the answers of one kind.
    pub(crate) fn of_kind(&self, question: Question, kind: &str) -> f32 {
        self.to(question).filter(|(answer, _)| answer.kind == kind).map(|entry| entry.1).sum()
    }

    /// The total probability of the phrases that end with a word. `None` if none does.
    pub(crate) fn of_word(&self, question: Question, word: &str) -> Option<f32> {
        let phrases = self.to(question).filter(|own| own.0.phrase.rsplit(' ').next() == Some(word));
        phrases.map(|entry| entry.1).reduce(|total, share| total + share)
    }

    /// The likeliest phrase that can be said, and its probability.
    pub(crate) fn best_phrase(&self, question: Question) -> Option<(&'a str, f32)> {
        best(self.to(question).map(|(answer, share)| (answer.phrase.as_str(), share)))
    }

    /// The likeliest kind that can be said, and its probability.
    pub(crate) fn best_kind(&self, question: Question) -> Option<(&'a str, f32)> {
        let kinds = self.to(question).map(|(answer, _)| answer.kind.as_str());
        best(kinds.map(|kind| (kind, self.of_kind(question, kind))))
    }

    fn to(&self, question: Question) -> impl Iterator<Item = (&'a Answer, f32)> {
        self.0.iter().copied().filter(move |(answer, _)| answer.question == question)
    }
}

fn best<'a>(all: impl Iterator<Item = (&'a str, f32)>) -> Option<(&'a str, f32)> {
    all.filter(|entry| !entry.0.is_empty()).max_by(|a, b| a.1.total_cmp(&b.1))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// The answers for a clip that looks like the shipped prompts which end with `seen`, alike.
    pub(crate) fn answers_for<'a>(answers: &'a [Answer], seen: &[&str]) -> Answers<'a> {
        let looks = |prompt: &String| f32::from(seen.iter().any(|end| prompt.ends_with(end)));
        Answers::of(&[1.0], answers, &Vec::from_iter(shipped_answers().1.iter().map(looks)))
    }

    #[test]
    fn rivals_share_a_probability_and_their_kind_adds_it_up() {
        let answers = shipped_answers().0;
        let found = answers_for(&answers, &["in a kitchen", "in a garage", "of a young man"]);
        assert_eq!(found.best_phrase(Question::Place).unwrap().1, 0.5);
        assert_eq!(found.best_kind(Question::Place), Some(("indoors", 1.0)));
        assert_eq!(found.of_kind(Question::Who, "man"), 1.0);
        assert!(found.best_kind(Question::Clothes).unwrap().1 < 0.2);
        let found = answers_for(&answers, &["in a cartoon"]);
        assert!(found.best_phrase(Question::Place).unwrap().1 < 1e-9);
    }
}
