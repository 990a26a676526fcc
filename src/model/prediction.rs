//! A model's whole answer for a clip: its captions, the class that they name, and how sure that is.

use std::collections::BTreeMap;

use base::{Result, examples};

use super::{Analysis, Candidate, CaptionModel, Revision, Style};
use crate::captioner::{Found, Search};
use crate::concepts::classes::Topic;
use crate::encoders::features::ClipSource;
use crate::inputs::Label;
use crate::job::Events;
use crate::knowledge::{ClassMatcher, ClassName, parse_class_names};

pub(crate) struct Prediction {
    /// The best first, and never none. A blank clip has one, which is empty.
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) label: Option<String>,
    pub(crate) confidence: f32,
    /// `None` for a blank clip.
    pub(crate) analysis: Option<Analysis>,
    pub(crate) revision: Revision,
    /// Whether the clip's label was given.
    pub(crate) is_told: bool,
    /// Whether it stays in the run's language, though another was asked for.
    pub(crate) is_untranslated: bool,
}

/// What the user says of a clip to be captioned.
#[derive(Clone, Default)]
pub(crate) enum Given {
    #[default]
    Nothing,
    Classes(Vec<u32>),
    /// A label that is no class of the model.
    Other(ClassName),
}

impl Given {
    fn other(&self) -> Option<&ClassName> {
        if let Self::Other(name) = self { Some(name) } else { None }
    }
}

impl Prediction {
    pub(crate) fn blank() -> Self {
        let empty = Candidate { caption: String::new(), score: 0.0, log_probability: 0.0 };
        Self { confidence: 0.0, ..Self::without_class(vec![empty], None) }
    }

    /// Without classes, the confidence is the geometric mean of the words' probabilities.
    fn without_class(candidates: Vec<Candidate>, analysis: Option<Analysis>) -> Self {
        let Candidate { caption, log_probability, .. } = &candidates[0];
        let confidence = (log_probability / (caption.split(' ').count() + 1) as f32).exp();
        let (confidence, revision) = (confidence.clamp(0.0, 1.0), Revision::default());
        Self {
            candidates,
            label: None,
            confidence,
            analysis,
            revision,
            is_told: false,
            is_untranslated: false,
        }
    }
}

impl CaptionModel {
    /// By id, what each clip's `labels` tell this model.
    pub(crate) fn given(
        &self,
        labels: &BTreeMap<String, Vec<Label>>,
        events: &mut Events,
    ) -> Result<BTreeMap<String, Given>> {
        let classes_of = |labels: &[Label]| {
            let texts = labels.iter().map(|label| label.text.as_str());
            self.classes.as_ref().map_or(vec![], |classes| classes.of_labels(texts))
        };
        let key = |label: &Label| (label.text.clone(), label.kind);
        let mut names = BTreeMap::new();
        if labels.values().any(|labels| classes_of(labels).is_empty()) {
            names = parse_class_names(labels.values().flatten().map(key).collect())?;
        }
        let mut others = Vec::new();
        let mut of_clip = |labels: &[Label]| match (classes_of(labels), labels.first()) {
            (classes, Some(label)) if classes.is_empty() => {
                others.push(label.text.clone());
                names.get(&key(label)).cloned().map_or(Given::Nothing, Given::Other)
            }
            (classes, Some(_)) => Given::Classes(classes),
            (_, None) => Given::Nothing,
        };
        let given = labels.iter().map(|(id, labels)| (id.clone(), of_clip(labels))).collect();
        others.sort();
        others.dedup();
        if self.classes.is_some() && !others.is_empty() {
            let (count, others) = (others.len(), examples(&others));
            events.warn(format!(
                "{count} labels are not classes of this model ({others}), so their captions say little more than their names"
            ));
        }
        Ok(given)
    }

    /// Empty if it has no classes.
    pub(crate) fn class_names(&self) -> Vec<&ClassName> {
        self.classes.iter().flat_map(|classes| classes.names()).collect()
    }

    /// The labels of a clip's likeliest classes, with the probability of each.
    pub(crate) fn likeliest_classes(&self, prediction: &Prediction) -> Vec<(String, f32)> {
        let posterior = prediction.analysis.as_ref().and_then(|own| own.posterior.as_ref());
        let Some((classes, posterior)) = self.classes.as_ref().zip(posterior) else {
            return vec![];
        };
        posterior.likeliest().map(|(class, share)| (classes.label(class).into(), share)).collect()
    }

    /// A flat clip is not blank to a model that was trained mostly on flat clips.
    pub(crate) fn is_blank(&self, source: ClipSource, row: usize) -> bool {
        source.store.is_blank(row) && self.metadata.flat_is_blank
    }

    /// `predict` is given the clips that are not blank, if there are any.
    pub(crate) fn unless_blank<'a>(
        &self,
        source: ClipSource,
        clips: &[(usize, &'a Given)],
        predict: impl FnOnce(&[(usize, &'a Given)]) -> Result<Vec<Prediction>>,
    ) -> Result<Vec<Prediction>> {
        let is_visible = |clip: &(usize, &Given)| !self.is_blank(source, clip.0);
        let visible = Vec::from_iter(clips.iter().copied().filter(is_visible));
        let mut found = if visible.is_empty() { vec![] } else { predict(&visible)? }.into_iter();
        let next = |clip| {
            is_visible(clip).then(|| found.next()).flatten().unwrap_or_else(Prediction::blank)
        };
        Ok(clips.iter().map(next).collect())
    }

    /// Each of `clips` is a row of `source`, with what the user says of it.
    pub(crate) fn predict(
        &self,
        source: ClipSource,
        clips: &[(usize, &Given)],
        search: &Search,
        style: Style,
    ) -> Result<Vec<Prediction>> {
        let request = |&(row, given): &(usize, &Given)| {
            let mut request = self.new_clip(row);
            match given {
                Given::Nothing => {}
                Given::Classes(classes) => request.topic = Some(Topic::Classes(classes.clone())),
                Given::Other(name) => {
                    let words = Vec::from_iter(name.phrase.text.split(' '));
                    request.hints.labels = self.lexicon.concepts(&words);
                    request.topic = self.classes.is_some().then_some(Topic::Unknown);
                }
            }
            request
        };
        let rows = Vec::from_iter(clips.iter().map(|clip| clip.0));
        let analyses = self.analyse(source, &Vec::from_iter(clips.iter().map(request)))?;
        let mut drafts = self.drafts(source, &rows, &analyses, search)?;
        let mut matchers = Vec::new();
        for ((beam, analysis), clip) in drafts.beams.iter_mut().zip(&analyses).zip(clips) {
            matchers.push(clip.1.other().and_then(|name| self.keep_naming(name, beam, analysis)));
        }
        let must_say = |clip: usize, sentence: &str| {
            matchers[clip].as_ref().is_none_or(|matcher| matcher.matches(sentence).only().is_some())
        };
        let revised =
            self.revise((source, &rows), &analyses, drafts, &must_say, (search, style))?;
        let mut predictions = Vec::new();
        for ((analysis, (candidates, revision)), clip) in
            analyses.into_iter().zip(revised).zip(clips)
        {
            let label = clip.1.other().map(|name| name.label.clone());
            let is_told = !matches!(clip.1, Given::Nothing);
            let named = self.classes.as_ref().zip(analysis.posterior.as_ref());
            let named = named.map(|(classes, posterior)| {
                let class = self.class_named(&analysis, &candidates[0].caption);
                (class.map(|class| classes.label(class).to_owned()), posterior.confidence(class))
            });
            let plain = Prediction::without_class(candidates, Some(analysis));
            let (label, confidence) = match (label, named) {
                (label, None) => (label, plain.confidence),
                (None, Some(named)) => named,
                // The model knows nothing of a label that is none of its classes.
                (label, Some(_)) => (label, 0.0),
            };
            predictions.push(Prediction { label, confidence, revision, is_told, ..plain });
        }
        let found = predictions.iter_mut().flat_map(|prediction| &mut prediction.candidates);
        found.for_each(|found| found.caption = self.written(&found.caption));
        Ok(predictions)
    }

    /// Keeps the captions that say a label; else the best tree that does, or the label's plainest
    /// sentence. Returns the test of saying it; `None` if the rules forbid that, or give the sentence.
    fn keep_naming(
        &self,
        name: &ClassName,
        beam: &mut Vec<Found<String>>,
        analysis: &Analysis,
    ) -> Option<ClassMatcher> {
        let (matcher, rules) = (ClassMatcher::new([&name.patterns]), self.rules(analysis));
        let says_it = |sentence: &str| matcher.matches(sentence).only().is_some();
        if rules.sentences.contains(&beam[0].words) {
            return None;
        } else if beam.iter().any(|found| says_it(&found.words)) {
            beam.retain(|found| says_it(&found.words));
        } else {
            let trees = analysis.sentences().filter(|sentence| says_it(sentence)).cloned();
            let is_allowed = |sentence: &String| rules.violations(sentence, self.names()).is_some();
            let words = trees.chain(name.phrase.sentences()).find(is_allowed)?;
            // The decoder did not find it, so it is at most as likely as the last that it found.
            *beam = vec![Found { words, ..beam.pop()? }];
        }
        Some(matcher)
    }
}
