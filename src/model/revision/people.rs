//! Says who is in a clip, and how many, only as far as the clip shows it.

use english::people::{self, Count, Person};

use super::{Draft, Reviser};
use crate::concepts::questions::{Answers, Question};

/// The probability with which a man, woman, boy or girl of the caption stays.
const TO_KEEP: f32 = 0.55;
/// That with which one is named in place of another, or of "a person".
const TO_NAME: f32 = 0.85;
/// That with which each of several stays. They are rivals in one softmax, so none can be high.
const AMONG_OTHERS: f32 = 0.05;
/// That with which a count stays, and with which "a person" of a class becomes "people".
const TO_COUNT: f32 = 0.3;
const TO_MAKE_PLURAL: f32 = 0.4;

const NAMED: [Person; 4] = [Person::Man, Person::Woman, Person::Boy, Person::Girl];

fn probability(answers: &Answers, person: Person) -> f32 {
    let of = |kind| answers.of_kind(Question::Who, kind);
    match person {
        Person::Child => of("boy") + of("girl") + of("baby"),
        _ => of(person.singular()),
    }
}

fn clearly_seen(answers: &Answers) -> Option<Person> {
    NAMED.into_iter().find(|&person| probability(answers, person) >= TO_NAME)
}

impl Reviser<'_> {
    /// A change that would break a rule, or a class's name, is not made.
    pub(super) fn with_people_checked(&self, mut draft: Draft) -> Draft {
        if self.evidence.is_some() || self.guesses_people || self.style.neutral_people {
            let plain = Some(people::without_origins(&draft.sentence));
            draft.sentence = plain.filter(|own| (self.is_valid)(own)).unwrap_or(draft.sentence);
        }
        let neutral = people::reworded(&draft.sentence, |_| Person::Anyone);
        let answers = self.evidence.as_ref().map(|evidence| &evidence.answers);
        let checked = match answers {
            _ if self.style.neutral_people => neutral.clone(),
            Some(answers) => as_seen(&draft.sentence, answers),
            None if self.guesses_people => neutral.clone(),
            None => return draft,
        };
        draft.sentence = [checked, neutral]
            .into_iter()
            .find(|own| (self.is_valid)(own))
            .unwrap_or(draft.sentence);
        let Some(answers) = answers else { return draft };
        let group = answers.of_kind(Question::HowMany, "group");
        let several = people::as_several(&draft.sentence)
            .filter(|_| self.is_of_a_class && group >= TO_MAKE_PLURAL);
        if let Some(several) = several.filter(|own| (self.is_valid)(own)) {
            draft.sentence = several;
            draft.answers.push(("a group of people".into(), group));
        }
        if let Some((count, uncounted)) = people::counted(&draft.sentence) {
            let kind = if count == Count::Two { "two" } else { "group" };
            match answers.of_kind(Question::HowMany, kind) {
                share if share >= TO_COUNT => draft.answers.push((kind.into(), share)),
                _ if (self.is_valid)(&uncounted) => draft.sentence = uncounted,
                _ => {}
            }
        }
        let answer = |word: &str| {
            Some((word.into(), probability(answers, *people::named_in(word).first()?)))
        };
        draft.answers.extend(draft.sentence.split(' ').filter_map(answer));
        draft
    }
}

fn as_seen(sentence: &str, answers: &Answers) -> String {
    let named = people::named_in(sentence);
    let is_seen = |person, least| probability(answers, person) >= least;
    if named.len() > 1 {
        let are_seen = named.iter().all(|&person| is_seen(person, AMONG_OTHERS));
        return people::reworded(sentence, |said| if are_seen { said } else { Person::Anyone });
    }
    let truly = |said| match clearly_seen(answers) {
        _ if is_seen(said, TO_KEEP) => said,
        Some(seen) => seen,
        None if matches!(said, Person::Boy | Person::Girl) && is_seen(Person::Child, TO_NAME) => {
            Person::Child
        }
        None => Person::Anyone,
    };
    let sentence = people::reworded(sentence, truly);
    clearly_seen(answers).and_then(|seen| people::with_subject(&sentence, seen)).unwrap_or(sentence)
}
