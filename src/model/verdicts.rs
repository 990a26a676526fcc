//! A model's whole answer for a clip: its captions, the class that they name, and how sure that is.

use std::collections::BTreeMap;

use super::{Candidate, Model, Reading, Seed};
use crate::Result;
use crate::classes::Topic;
use crate::data::Label;
use crate::events::{Events, examples};
use crate::features::ClipSource;
use crate::kg::{ClassName, Namer, read_names};

pub(crate) struct Verdict {
    /// The best first, and never none. A blank clip has one, which is empty.
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) label: Option<String>,
    pub(crate) confidence: f32,
    /// `None` for a blank clip, and where another language is written straight from the clip.
    pub(crate) reading: Option<Reading>,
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

impl Verdict {
    fn blank() -> Self {
        let empty = Candidate { caption: String::new(), score: 0.0, log_probability: 0.0 };
        Self { candidates: vec![empty], label: None, confidence: 0.0, reading: None }
    }

    /// Without classes, all that can be given is the decoder's mean probability of a word.
    fn without_class(candidates: Vec<Candidate>, reading: Option<Reading>) -> Self {
        let Candidate { caption, log_probability, .. } = &candidates[0];
        let confidence = (log_probability / (caption.split(' ').count() + 1) as f32).exp();
        Self { candidates, label: None, confidence: confidence.clamp(0.0, 1.0), reading }
    }
}

impl Model {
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
            names = read_names(labels.values().flatten().map(key).collect())?;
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
            events.warn(format!(
                "{} labels are not classes of this model ({}), so their captions say little more than their names",
                others.len(),
                examples(&others)
            ));
        }
        Ok(given)
    }

    /// A model that learnt from flat colours takes them for its subject.
    pub(super) fn is_blank(&self, source: ClipSource, row: usize) -> bool {
        source.store.is_blank(row) && self.description.flat_is_blank
    }

    /// For each clip of a batch, by its row. If `may_translate`, in the language that it speaks.
    pub(super) fn verdicts_of(
        &self,
        source: ClipSource,
        clips: &[(usize, &Given)],
        may_translate: bool,
    ) -> Result<Vec<Verdict>> {
        let shown =
            Vec::from_iter(clips.iter().copied().filter(|clip| !self.is_blank(source, clip.0)));
        let verdicts = match self.voice.as_ref().filter(|_| may_translate) {
            _ if shown.is_empty() => vec![],
            Some(voice) => self.in_other_language(&**voice, source, &shown)?,
            None => {
                let mut verdicts = self.in_own_words(source, &shown)?;
                let found = verdicts.iter_mut().flat_map(|verdict| &mut verdict.candidates);
                found.for_each(|found| found.caption = self.written(&found.caption));
                verdicts
            }
        };
        let mut verdicts = verdicts.into_iter();
        let next = |&(row, _): &(usize, _)| {
            let found = if self.is_blank(source, row) { None } else { verdicts.next() };
            found.unwrap_or_else(Verdict::blank)
        };
        Ok(clips.iter().map(next).collect())
    }

    fn in_own_words(&self, source: ClipSource, clips: &[(usize, &Given)]) -> Result<Vec<Verdict>> {
        let seed = |&(row, given): &(usize, &Given)| {
            let mut seed: Seed = self.new_seed(row);
            match given {
                Given::Nothing => {}
                Given::Classes(classes) => seed.topic = Some(Topic::Classes(classes.clone())),
                Given::Other(name) => {
                    seed.hints.labels =
                        self.lexicon.concepts(&Vec::from_iter(name.phrase.text.split(' ')));
                    seed.topic = self.classes.is_some().then_some(Topic::Unknown);
                }
            }
            seed
        };
        let rows = Vec::from_iter(clips.iter().map(|clip| clip.0));
        let readings = self.read(source, &Vec::from_iter(clips.iter().map(seed)))?;
        let found = self.write(source, &rows, &readings, &self.search())?;
        let verdict =
            |((reading, mut candidates), clip): ((Reading, Vec<Candidate>), &(usize, &Given))| {
                let mut label = None;
                if let Given::Other(name) = clip.1 {
                    candidates = naming(name, candidates, &reading);
                    label = Some(name.label.clone());
                }
                let Some((classes, belief)) = self.classes.as_ref().zip(reading.belief.as_ref())
                else {
                    return Verdict { label, ..Verdict::without_class(candidates, Some(reading)) };
                };
                let class =
                    self.class_named(&reading, &candidates[0].caption).filter(|_| label.is_none());
                let confidence = if label.is_some() { 0.0 } else { belief.confidence(class) };
                let label = label.or(class.map(|class| classes.label(class).to_owned()));
                Verdict { candidates, label, confidence, reading: Some(reading) }
            };
        Ok(readings.into_iter().zip(found).zip(clips).map(verdict).collect())
    }

    /// The direct route sees only the clip, and has learnt only the training clips' sentences. So a
    /// clip whose label is given, or that is of no class, has its caption translated.
    fn in_other_language(
        &self,
        voice: &dyn super::Voice,
        source: ClipSource,
        clips: &[(usize, &Given)],
    ) -> Result<Vec<Verdict>> {
        let is_free = |clip: &(usize, &Given)| matches!(clip.1, Given::Nothing);
        if self.classes.is_none() && clips.iter().all(is_free) {
            let rows = Vec::from_iter(clips.iter().map(|clip| clip.0));
            let found = voice.candidates(self, source, &rows)?.into_iter();
            return Ok(found.map(|candidates| Verdict::without_class(candidates, None)).collect());
        }
        let mut verdicts = self.in_own_words(source, clips)?;
        let (direct, translated): (Vec<usize>, Vec<usize>) = (0..clips.len()).partition(|&place| {
            let is_taught = self.classes.is_none() || verdicts[place].label.is_some();
            voice.is_direct() && is_free(&clips[place]) && is_taught
        });
        let mut found = Vec::new();
        if !direct.is_empty() {
            let rows = Vec::from_iter(direct.iter().map(|&place| clips[place].0));
            found = voice.candidates(self, source, &rows)?;
        }
        if !translated.is_empty() {
            let captions =
                translated.iter().map(|&place| verdicts[place].candidates[0].caption.as_str());
            found.extend(voice.translate(self, &Vec::from_iter(captions))?);
        }
        for (place, candidates) in direct.into_iter().chain(translated).zip(found) {
            verdicts[place].candidates = candidates;
        }
        Ok(verdicts)
    }
}

/// The candidates that say a label; else the best tree that does, or the label's plainest sentence.
fn naming(name: &ClassName, mut candidates: Vec<Candidate>, reading: &Reading) -> Vec<Candidate> {
    let namer = Namer::new([&name.patterns]);
    let says_it = |sentence: &str| namer.named(sentence).only().is_some();
    let worst = candidates[candidates.len() - 1].clone();
    candidates.retain(|found| says_it(&found.caption));
    if candidates.is_empty() {
        let tree = reading.sentences().find(|sentence| says_it(sentence)).cloned();
        let caption = tree.unwrap_or_else(|| name.phrase.sentences().swap_remove(0));
        // The decoder did not find it, so it is at most as likely as the last that it found.
        candidates.push(Candidate { caption, ..worst });
    }
    candidates
}
