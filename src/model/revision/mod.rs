//! Revises the decoder's captions against the clip. The decoder is fluent but vague, and knows few
//! words. So `search` tries the corpus's own sentences and edits of both, `details` drops what the
//! clip does not support and adds what it does, and `people` checks who is named.

mod details;
mod evidence;
mod people;
mod search;
#[cfg(test)]
mod tests;

use base::Result;
use rayon::prelude::*;

use super::decoding::Drafts;
use super::{Analysis, Candidate, CaptionModel};
use crate::captioner::{Found, Search};
use crate::concepts::classes::Topic;
use crate::encoders::features::ClipSource;
use crate::retrieval::Retrieved;
use evidence::Evidence;
pub(super) use search::Donors;

/// How much a caption says. Each level has what the one before has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Detail {
    /// Who or what, and the action.
    Brief,
    /// With the details that a person would be likely to mention.
    #[default]
    Normal,
    /// With every detail that the clip supports.
    Full,
}

/// How captions are worded, and how many.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub(crate) detail: Detail,
    pub(crate) neutral_people: bool,
    /// Whether more than the best caption is wanted. Each other one must be finished and scored.
    pub(crate) has_runners_up: bool,
}

/// How a caption came from the decoder's.
#[derive(Default)]
pub(crate) struct Revision {
    /// The English caption that it ended in; empty in another language.
    caption: String,
    /// The decoder's best caption.
    pub(crate) draft: String,
    /// The corpus sentences that gave words.
    pub(crate) donors: Vec<String>,
    /// Words that answer a question about the clip, with the probability of that answer.
    pub(crate) answers: Vec<(String, f32)>,
    /// Each content word's cosine with the clip.
    pub(crate) support: Vec<(String, f32)>,
}

impl Revision {
    /// False once a caption has been translated.
    pub(super) fn is_of(&self, caption: &str) -> bool {
        self.caption == caption
    }
}

/// A clip's captions, the best first, and the revision of the best.
pub(super) type Revised = (Vec<Candidate>, Revision);

/// A sentence on its way to being a caption.
#[derive(Clone)]
struct Draft {
    sentence: String,
    score: f32,
    /// The decoder's part of the score. An edit keeps that of the sentence that it changes.
    fluency: f32,
    /// Corpus sentences, by number.
    donors: Vec<u32>,
    answers: Vec<(String, f32)>,
}

/// Revises one clip's captions.
struct Reviser<'a> {
    /// `None` without a text tower.
    evidence: Option<Evidence<'a>>,
    /// Whether a sentence keeps to the clip's topic, the user's rules and the most words.
    is_valid: &'a dyn Fn(&str) -> bool,
    /// The sentences are true of other clips of its class at best, so details need more support.
    is_of_a_class: bool,
    /// The corpus is about its class, so the details hold. Its words come together there, which
    /// leaves the support of each one to chance.
    trusts_details: bool,
    /// Nothing has taught the model who is in a clip.
    guesses_people: bool,
    style: Style,
    min_words: usize,
}

impl CaptionModel {
    /// The style that it was trained with, for the best caption alone.
    pub(crate) fn style(&self) -> Style {
        Style {
            detail: Detail::Normal,
            neutral_people: self.settings.captioner.neutral_people,
            has_runners_up: false,
        }
    }

    /// Whether it can compare words with a clip.
    pub(crate) fn checks_details(&self) -> bool {
        self.text.as_ref().is_some_and(|text| text.space.words.is_some())
    }

    /// `must_say` is a further test of a sentence for the clip at an index.
    pub(super) fn revise(
        &self,
        (source, rows): (ClipSource, &[usize]),
        analyses: &[Analysis],
        Drafts { inputs, frames, retrieved, beams }: Drafts,
        must_say: &(dyn Fn(usize, &str) -> bool + Sync),
        (search, style): (&Search, Style),
    ) -> Result<Vec<Revised>> {
        let revised = retrieved.into_par_iter().enumerate().map(|(clip, retrieved)| {
            let evidence = Evidence::of(self, source, rows[clip], &frames[clip])?;
            Ok(self.revise_clip(
                &beams[clip],
                (&analyses[clip], retrieved),
                evidence,
                &|own| must_say(clip, own),
                search,
                style,
            ))
        });
        let revised = revised.collect::<Result<Vec<_>>>()?;
        let known = |clip: usize, sentence: &str| {
            beams[clip].iter().find(|found| found.words == sentence).map(|own| own.log_probability)
        };
        let mut new = Vec::new();
        for ((drafts, _), clip) in revised.iter().zip(0..) {
            let sentences = drafts.iter().map(|draft| draft.sentence.as_str());
            new.extend(
                sentences.filter(|own| known(clip as usize, own).is_none()).map(|own| (clip, own)),
            );
        }
        let forced = if new.is_empty() {
            vec![]
        } else {
            self.captioner.force_decode(&inputs, &new, search)?
        };
        let mut forced = forced.into_iter().map(|found| found.log_probability);
        let mut all = Vec::new();
        for (clip, (drafts, revision)) in revised.into_iter().enumerate() {
            let candidate = |Draft { sentence, score, .. }| {
                let log_probability = known(clip, &sentence).or_else(|| forced.next());
                Candidate {
                    caption: sentence,
                    score,
                    log_probability: log_probability.unwrap_or_default(),
                }
            };
            all.push((drafts.into_iter().map(candidate).collect(), revision));
        }
        Ok(all)
    }

    /// At least one draft, the best first.
    fn revise_clip(
        &self,
        beam: &[Found<String>],
        (analysis, retrieved): (&Analysis, Option<Retrieved>),
        evidence: Option<Evidence>,
        must_say: &dyn Fn(&str) -> bool,
        search: &Search,
        style: Style,
    ) -> (Vec<Draft>, Revision) {
        let (rules, topic, first) = (self.rules(analysis), &analysis.topic, &beam[0].words);
        let draft = |found: &Found<String>| Draft {
            sentence: found.words.clone(),
            score: found.score,
            fluency: search.normalised(found.log_probability, &found.words),
            donors: vec![],
            answers: vec![],
        };
        let drafts = Vec::from_iter(beam.iter().map(draft));
        let revision = Revision { draft: first.clone(), ..Revision::default() };
        if !self.settings.captioner.language.is_english() {
            return (drafts, revision);
        } else if rules.sentences.contains(first) {
            return (drafts, Revision { caption: first.clone(), ..revision });
        }
        let unmet = |sentence: &str| rules.violations(sentence, self.names()).unwrap_or(usize::MAX);
        let (is_on_topic, unmet_before) = (self.is_on_topic(topic, first), unmet(first));
        let is_valid = |sentence: &str| {
            sentence.split(' ').count() <= search.max_words
                && unmet(sentence) <= unmet_before
                && (!is_on_topic || self.is_on_topic(topic, sentence))
                && must_say(sentence)
        };
        let classes = self.classes.as_ref().filter(|_| *topic != Topic::Open);
        let reviser = Reviser {
            evidence,
            is_valid: &is_valid,
            is_of_a_class: classes.is_some_and(|classes| !classes.is_described(topic)),
            trusts_details: classes.is_some_and(|classes| classes.is_described(topic)),
            guesses_people: classes.is_some() && self.metadata.answers.is_some(),
            style,
            min_words: search.min_words,
        };
        let can_search = is_on_topic && !matches!(topic, Topic::Either(..));
        let searcher = reviser.evidence.as_ref().filter(|_| can_search);
        let searcher = searcher.map(|evidence| {
            search::Searcher::new(self, analysis, retrieved, evidence, &is_valid, search)
        });
        let ranked = searcher.as_ref().map(|searcher| searcher.ranked(&drafts)).unwrap_or_default();
        let donors = searcher.as_ref().map_or(&[][..], |searcher| &searcher.donors);

        let mut finished: Vec<Draft> = Vec::new();
        for draft in if ranked.is_empty() { &drafts } else { &ranked } {
            let draft = reviser.finished(draft.clone(), donors);
            let is_new = finished.iter().all(|other| other.sentence != draft.sentence);
            finished.extend((is_new && reviser.is_long_enough(&draft.sentence)).then_some(draft));
            if finished.len() == if style.has_runners_up { search.beam } else { 1 } {
                break;
            }
        }
        if finished.is_empty() {
            finished.push(reviser.with_people_checked(drafts[0].clone()));
        }
        let Draft { sentence, donors, answers, .. } = &finished[0];
        let revision = Revision {
            caption: sentence.clone(),
            donors: donors.iter().map(|&own| self.corpus.sentences[own as usize].clone()).collect(),
            answers: answers.clone(),
            support: reviser
                .evidence
                .as_ref()
                .map_or(vec![], |evidence| evidence.by_word(sentence)),
            ..revision
        };
        (finished, revision)
    }
}

impl Reviser<'_> {
    fn is_long_enough(&self, sentence: &str) -> bool {
        sentence.split(' ').count() >= self.min_words
    }
}
