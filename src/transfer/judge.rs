//! Checks a pretrained translator. It knows far more words than a language's dictionary, and now and
//! then writes a fluent sentence about something else.

use base::{Error, Result};
use candle_core::Device;
use nn::kernels::dot;

use super::{LanguageMetadata, Translator};
use crate::encoders::Bert;
use crate::job::Events;

/// Each subword of either sentence needs one in the other with this cosine. The cosine of the whole
/// sentences would hide one wrong word.
const MATCHED: f32 = 0.6;

pub(crate) struct Judge(Bert);

impl Judge {
    /// `None` if the language needs none, or the multilingual encoder cannot be had.
    pub(crate) fn of(
        translator: &Translator,
        metadata: &LanguageMetadata,
        device: &Device,
        events: &mut Events,
    ) -> Result<Option<Self>> {
        if !(translator.is_pretrained() && metadata.is_checked) {
            return Ok(None);
        }
        match Bert::multilingual(device, events) {
            Err(Error::Invalid(problem)) => {
                let outcome = match metadata.has_judge {
                    true => "only the language's dictionary checks its translations, so fewer pass",
                    false => "nothing checks what its translations mean",
                };
                events.warn(format!("{outcome}: {problem}"));
                Ok(None)
            }
            found => Ok(Some(Self(found?))),
        }
    }

    /// Tells whether a translation says what the `sentence` says, and nothing else.
    pub(super) fn test_for(&self, sentence: &str) -> Result<impl Fn(&str) -> Result<bool>> {
        let own = self.0.subwords(sentence)?;
        Ok(move |translation: &str| {
            // The run's sentence has no full stop to match.
            let translation = translation.trim_end_matches(|last: char| !last.is_alphanumeric());
            let other = self.0.subwords(translation)?;
            Ok(covers(&own, &other) && covers(&other, &own))
        })
    }
}

fn covers(all: &[Vec<f32>], wanted: &[Vec<f32>]) -> bool {
    wanted.iter().all(|word| all.iter().any(|other| dot(word, other) >= MATCHED))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs the model hub"]
    fn one_wrong_missing_or_added_word_fails_a_translation() {
        let judge = Judge(Bert::multilingual(&Device::Cpu, &mut Events(&mut |_| {})).unwrap());
        let cases = [
            ("a man is rapping on the street", "Ein Mann vergewaltigt auf der Straße.", false),
            ("a boy is eating carrots", "Ein Junge isst Zuckerbrot.", false),
            ("a man is playing soccer on a beach", "Ein Mann spielt Fußball.", false),
            ("a woman is singing", "Une femme chante dans une cuisine.", false),
            ("a woman is singing", ".", false),
            ("a woman is singing", "Une femme chante.", true),
            ("a man is playing soccer", "Ein Mann spielt Fußball.", true),
        ];
        for (sentence, translation, is_right) in cases {
            let is_faithful = judge.test_for(sentence).unwrap();
            assert_eq!(is_faithful(translation).unwrap(), is_right, "{translation}");
        }
    }
}
