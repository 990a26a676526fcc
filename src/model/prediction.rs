//! A model's whole answer for a clip: its captions, the class that they name, and how sure that is.

use std::collections::BTreeMap;

use base::{Result, examples};

use super::{Analysis, Candidate, CaptionModel};
use crate::captioner::Search;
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
    /// `None` for a blank clip, and where another language is written straight from the clip.
    pub(crate) analysis: Option<Analysis>,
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

impl Prediction {
    pub(crate) fn blank() -> Self {
        let empty = Candidate { caption: String::new(), score: 0.0, log_probability: 0.0 };
        Self { candidates: vec![empty], label: None, confidence: 0.0, analysis: None }
    }

    /// Without classes, the confidence is the geometric mean of the words' probabilities.
    pub(crate) fn without_class(candidates: Vec<Candidate>, analysis: Option<Analysis>) -> Self {
        let Candidate { caption, log_probability, .. } = &candidates[0];
        let confidence = (log_probability / (caption.split(' ').count() + 1) as f32).exp();
        Self { candidates, label: None, confidence: confidence.clamp(0.0, 1.0), analysis }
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

    /// A flat clip is not blank to a model that was trained mostly on flat clips.
    pub(crate) fn is_blank(&self, source: ClipSource, row: usize) -> bool {
        source.store.is_blank(row) && self.metadata.flat_is_blank
    }

    /// Each of `clips` is a row of `source`, with what the user says of it. Captions are lower-case
    /// words with spaces between.
    pub(crate) fn predict(
        &self,
        source: ClipSource,
        clips: &[(usize, &Given)],
        search: &Search,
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
        let found = self.decode(source, &rows, &analyses, search)?;
        let mut predictions = Vec::new();
        for ((analysis, mut candidates), clip) in analyses.into_iter().zip(found).zip(clips) {
            let mut label = None;
            if let Given::Other(name) = clip.1 {
                candidates = naming(name, candidates, &analysis);
                label = Some(name.label.clone());
            }
            let (Some(classes), Some(posterior)) = (&self.classes, &analysis.posterior) else {
                let prediction = Prediction::without_class(candidates, Some(analysis));
                predictions.push(Prediction { label, ..prediction });
                continue;
            };
            let class = self.class_named(&analysis, &candidates[0].caption);
            let confidence = if label.is_some() { 0.0 } else { posterior.confidence(class) };
            let label = label.or(class.map(|class| classes.label(class).to_owned()));
            predictions.push(Prediction {
                candidates,
                label,
                confidence,
                analysis: Some(analysis),
            });
        }
        Ok(predictions)
    }
}

/// The candidates that say a label; else the best tree that does, or the label's plainest sentence.
fn naming(name: &ClassName, mut candidates: Vec<Candidate>, analysis: &Analysis) -> Vec<Candidate> {
    let matcher = ClassMatcher::new([&name.patterns]);
    let says_it = |sentence: &str| matcher.matches(sentence).only().is_some();
    let worst = candidates[candidates.len() - 1].clone();
    candidates.retain(|found| says_it(&found.caption));
    if candidates.is_empty() {
        let tree = analysis.sentences().find(|sentence| says_it(sentence)).cloned();
        let caption = tree.unwrap_or_else(|| name.phrase.sentences().swap_remove(0));
        // The decoder did not find it, so it is at most as likely as the last that it found.
        candidates.push(Candidate { caption, ..worst });
    }
    candidates
}
