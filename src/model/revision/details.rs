//! Leaves out the details that a clip does not support, and adds those that it does.

use english::editing::Parsed;
use english::people::is_person;

use super::evidence::{Evidence, is_claim};
use super::search::Donor;
use super::{Detail, Draft, Reviser};
use crate::concepts::questions::Question;
use crate::inputs::built_in_parser;

/// A detail stays if each of its claims has this cosine with the clip.
const TO_STAY: f32 = 0.02;
/// The same for a clip of a class, and for a detail that is added only to say more.
const TO_JOIN: f32 = 0.15;
const POSSIBLE_PLACE: f32 = 0.2;
/// For each question, the least probability of a phrase ("in a kitchen"), and of its kind ("indoors").
const LIKELY: [(Question, [f32; 2]); 2] =
    [(Question::Place, [0.68, 0.72]), (Question::Clothes, [0.65, 0.72])];

fn parsed(draft: &Draft) -> Parsed {
    Parsed::new(&draft.sentence, built_in_parser())
}

/// As "stairs" and "staircase" do.
fn begin_alike(one: &str, other: &str) -> bool {
    one.chars().take(5).eq(other.chars().take(5))
}

impl Reviser<'_> {
    /// A caption of the wanted detail, which may be shorter than the fewest words.
    pub(super) fn finished(&self, mut draft: Draft, donors: &[&Donor]) -> Draft {
        let detail = self.style.detail;
        if detail == Detail::Brief || self.evidence.is_some() {
            while let Some(shorter) = self.without_a_detail(&draft) {
                draft.sentence = shorter;
            }
        }
        draft = self.with_people_checked(draft);
        let Some(evidence) = &self.evidence else { return draft };
        // A class's name says nothing of the one clip, so its caption should have a detail.
        let mut lacks_detail =
            self.is_of_a_class && detail == Detail::Normal && self.shorter(&draft).is_empty();
        while lacks_detail || detail == Detail::Full || !self.is_long_enough(&draft.sentence) {
            let longer = self.with_an_answer(&draft, evidence, Precision::Phrase);
            let longer = longer.or_else(|| self.with_a_donors_detail(&draft, evidence, donors));
            let Some(longer) =
                longer.or_else(|| self.with_an_answer(&draft, evidence, Precision::Kind))
            else {
                break;
            };
            (draft, lacks_detail) = (longer, false);
        }
        draft
    }

    /// The support of the weakest claim among `words`. A class's sentences name the usual places of
    /// its clips, whose words suit any of them, so the question of place must agree.
    fn support(&self, evidence: &Evidence, words: &[&str]) -> Option<f32> {
        let is_elsewhere = |word: &&str| {
            let share = evidence.answers.of_word(Question::Place, word);
            self.is_of_a_class
                && is_claim(word)
                && share.is_some_and(|share| share < POSSIBLE_PLACE)
        };
        if words.iter().any(is_elsewhere) { Some(0.0) } else { evidence.least_support(words) }
    }

    /// Each valid sentence that lacks one detail, with the support of that detail.
    fn shorter(&self, draft: &Draft) -> Vec<(String, Option<f32>)> {
        let parsed = parsed(draft);
        let without = |detail: std::ops::Range<usize>| {
            let words = parsed.words(detail.clone());
            let support =
                self.evidence.as_ref().and_then(|evidence| self.support(evidence, &words));
            Some((parsed.without(detail), support)).filter(|own| (self.is_valid)(&own.0))
        };
        parsed.details().into_iter().filter_map(without).collect()
    }

    /// The smallest cut comes first, since an adjective may be all that is wrong with a phrase.
    fn without_a_detail(&self, draft: &Draft) -> Option<String> {
        let least = if self.is_of_a_class { TO_JOIN } else { TO_STAY };
        let is_unwanted = |(sentence, support): &(String, Option<f32>)| {
            support.is_some_and(|support| support < least && !self.trusts_details)
                || (self.style.detail == Detail::Brief && self.is_long_enough(sentence))
        };
        let shorter = self.shorter(draft).into_iter().filter(is_unwanted);
        shorter.map(|own| own.0).max_by_key(String::len)
    }

    /// With where its person is, or else with what they wear.
    fn with_an_answer(
        &self,
        draft: &Draft,
        evidence: &Evidence,
        precision: Precision,
    ) -> Option<Draft> {
        let parsed = parsed(draft);
        parsed.subject_word().filter(|word| is_person(word))?;
        let with = |(question, [of_phrase, of_kind]): (Question, [f32; 2])| {
            let (phrase, probability) = match precision {
                Precision::Phrase => {
                    evidence.answers.best_phrase(question).filter(|own| own.1 >= of_phrase)
                }
                Precision::Kind => {
                    evidence.answers.best_kind(question).filter(|own| own.1 >= of_kind)
                }
            }?;
            let is_said = |word: &str| {
                is_claim(word) && draft.sentence.split(' ').any(|own| begin_alike(own, word))
            };
            let sentence = match question {
                _ if phrase.split(' ').any(is_said) => None,
                Question::Place => {
                    (!parsed.has_place()).then(|| format!("{} {phrase}", draft.sentence))
                }
                _ => parsed.with_subject_described(phrase),
            };
            let mut longer =
                Draft { sentence: sentence.filter(|own| (self.is_valid)(own))?, ..draft.clone() };
            longer.answers.push((phrase.into(), probability));
            Some(longer)
        };
        LIKELY.into_iter().find_map(with)
    }

    fn with_a_donors_detail(
        &self,
        draft: &Draft,
        evidence: &Evidence,
        donors: &[&Donor],
    ) -> Option<Draft> {
        let (parsed, before) = (parsed(draft), Vec::from_iter(draft.sentence.split(' ')));
        let supported = |sentence: String, donor: u32| {
            let new = Vec::from_iter(sentence.split(' ').filter(|word| !before.contains(word)));
            // Another person would come in unchecked.
            let support =
                self.support(evidence, &new).filter(|_| !new.iter().any(|word| is_person(word)))?;
            (support >= TO_JOIN && (self.is_valid)(&sentence)).then_some((support, sentence, donor))
        };
        let longer = donors.iter().flat_map(|donor| {
            let all = parsed.with_details_of(&donor.parsed).into_iter();
            all.filter_map(|sentence| supported(sentence, donor.number))
        });
        let (_, sentence, donor) = longer.min_by(|a, b| b.0.total_cmp(&a.0))?;
        Some(Draft { sentence, donors: [&draft.donors[..], &[donor]].concat(), ..draft.clone() })
    }
}

/// Which part of an answer is said.
#[derive(Clone, Copy)]
enum Precision {
    Phrase,
    Kind,
}
