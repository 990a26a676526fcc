//! The user's classes: which one a clip is, how sure that is, and which sentences may say so.

mod classifier;
mod files;
mod folds;
mod posterior;
mod regression;
mod selection;
#[cfg(test)]
mod tests;
mod ties;
mod training;

use nn::kernels::softmax;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::knowledge::{ClassMatcher, ClassMatches, ClassName, Form, label_key};
use crate::retrieval::{Nearest, neighbours};
pub(crate) use classifier::Classifier;
pub(crate) use files::Catalogue;
pub(crate) use posterior::{Posterior, Topic};
pub(crate) use selection::views_for_actions;
pub(crate) use ties::{ClassCosines, is_about_classes, tie};
pub(crate) use training::{NameVectors, fit};

/// The sentences that are made from a class's name weigh as much as this many of the corpus's.
const NAME_WEIGHT: f32 = 20.0;
/// A sentence's weight for a clip is a softmax of sharpness × their cosine. Among the sentences of
/// one class the cosine only tells details apart, so it gets a lower sharpness.
const CLASS_SHARPNESS: f32 = 12.0;
const GENERAL_SHARPNESS: f32 = 24.0;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Class {
    pub(crate) name: ClassName,
    /// The concepts in its name, the verb first.
    pub(crate) concepts: Vec<u32>,
    /// The corpus sentences that describe it in other words.
    pub(crate) tied: Vec<u32>,
    /// Whether the corpus is about the classes, so that what it says of one holds for its clips.
    pub(crate) is_described: bool,
}

/// Classes are numbered by their index in `all`.
pub(crate) struct Classes {
    all: Vec<Class>,
    pub(crate) classifier: Classifier,
    /// By [`label_key`].
    numbers: FxHashMap<String, u32>,
    matcher: ClassMatcher,
    /// Tied sentences that count as naming their class, because the corpus hardly uses its label.
    stand_ins: FxHashMap<String, u32>,
    /// For each class, its sentences by number, with the logarithm of their weight.
    members: Vec<Vec<(u32, f32)>>,
    /// The sentences that name no class.
    general: Vec<(u32, f32)>,
}

impl Classes {
    /// `sentences` are the corpus's, with those that were made from names.
    fn new(all: Vec<Class>, classifier: Classifier, sentences: &[String]) -> Self {
        let matcher = ClassMatcher::new(all.iter().map(|class| &class.name.patterns));
        let made: FxHashMap<String, f32> = (all.iter().map(|class| class.name.phrase.sentences()))
            .flat_map(|own| {
                let weight = (NAME_WEIGHT / own.len() as f32).ln();
                own.into_iter().map(move |sentence| (sentence, weight))
            })
            .collect();
        let (mut members, mut general) = (vec![vec![]; all.len()], vec![]);
        let last: FxHashMap<&str, usize> = sentences.iter().map(String::as_str).zip(0..).collect();
        for (number, sentence) in sentences.iter().enumerate() {
            let named = matcher.matches(sentence);
            // If the corpus has a made sentence too, only the last copy gets the name's weight.
            let weight = made.get(sentence).filter(|_| last[sentence.as_str()] == number);
            let member = (number as u32, weight.copied().unwrap_or(0.0));
            match named.only() {
                Some(class) => members[class as usize].push(member),
                None if named.all.is_empty() => general.push(member),
                None => {}
            }
        }
        let mut stand_ins = FxHashMap::default();
        for ((class, members), number) in all.iter().zip(&mut members).zip(0..) {
            let by_name = members.iter().filter(|member| member.1 == 0.0).count();
            // A general corpus names a thing in passing ("people walk on the beach"), so all such
            // sentences together weigh no more than those made from the name.
            if class.name.phrase.form == Form::Thing && !class.is_described {
                let weight = (NAME_WEIGHT / by_name as f32).ln().min(0.0);
                let of_corpus = members.iter_mut().filter(|member| member.1 == 0.0);
                of_corpus.for_each(|member| member.1 = weight);
            }
            if ties::replace_the_name(class.tied.len(), by_name) {
                let tied = class.tied.iter().map(|&own| (sentences[own as usize].clone(), number));
                stand_ins.extend(tied);
            }
            members.extend(class.tied.iter().map(|&own| (own, 0.0)));
        }
        // In a corpus about the classes, a sentence's frequency says nothing of clips of no class.
        let counts_copies = !all.iter().any(|class| class.is_described);
        general.retain(|&(number, _)| {
            let sentence = sentences[number as usize].as_str();
            !stand_ins.contains_key(sentence)
                && (counts_copies || last[sentence] == number as usize)
        });
        let numbers = all.iter().map(|class| label_key(&class.name.label)).zip(0..).collect();
        Self { all, classifier, numbers, matcher, stand_ins, members, general }
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &ClassName> {
        self.all.iter().map(|class| &class.name)
    }

    pub(crate) fn label(&self, class: u32) -> &str {
        &self.all[class as usize].name.label
    }

    /// The classes among some labels, in order.
    pub(crate) fn of_labels<'a>(&self, labels: impl Iterator<Item = &'a str>) -> Vec<u32> {
        numbered(&self.numbers, labels)
    }

    pub(crate) fn matches(&self, sentence: &str) -> ClassMatches {
        match self.stand_ins.get(sentence) {
            Some(&class) => ClassMatches { fully: vec![class], all: vec![class] },
            None => self.matcher.matches(sentence),
        }
    }

    /// Whether a sentence names the topic's class and no other; for a topic without one, none.
    pub(crate) fn is_on_topic(&self, topic: &Topic, sentence: &str) -> bool {
        match topic {
            Topic::Open => true,
            Topic::Classes(own) => self.matches(sentence).is_among(own),
            Topic::Either(..) | Topic::Unknown => self.matches(sentence).all.is_empty(),
        }
    }

    pub(crate) fn names_no_other(&self, topic: &Topic, sentence: &str) -> bool {
        self.matches(sentence).all.iter().all(|class| topic.classes().contains(class))
    }

    /// What the names of two classes that both fit have in common, as sentences.
    pub(crate) fn shared_sentences(&self, topic: &Topic) -> Vec<String> {
        let &Topic::Either(first, second) = topic else { return vec![] };
        let [first, second] = [first, second].map(|class| &self.all[class as usize].name.phrase);
        first.shared_with(second).map_or(vec![], |shared| shared.sentences())
    }

    /// The names of a topic's classes, as captions say them.
    pub(crate) fn phrases(&self, topic: &Topic) -> Vec<&str> {
        let phrase = |class: u32| self.all[class as usize].name.phrase.text.as_str();
        topic.classes().into_iter().map(phrase).collect()
    }

    /// The sentences that are made from the name of a topic's first class.
    pub(crate) fn templates(&self, topic: &Topic) -> Vec<String> {
        let Topic::Classes(own) = topic else { return vec![] };
        self.all[own[0] as usize].name.phrase.sentences()
    }

    /// The simplest sentence for a topic: the last resort.
    pub(crate) fn plain_sentence(&self, topic: &Topic) -> String {
        if let Some(plainest) = self.templates(topic).into_iter().next() {
            return plainest;
        }
        let actions = self.all.iter().filter(|class| class.name.phrase.form == Form::Action);
        let are_actions = 2 * actions.count() >= self.len();
        if are_actions { "something is happening" } else { "something is shown" }.into()
    }

    /// Whether the corpus is about a topic's class, so that what it says holds for the class's clips.
    pub(crate) fn is_described(&self, topic: &Topic) -> bool {
        matches!(topic, Topic::Classes(own) if self.all[own[0] as usize].is_described)
    }

    /// Without a text tower, no sentence can be retrieved for a clip of no class.
    pub(crate) fn can_describe(&self, topic: &Topic) -> bool {
        matches!(topic, Topic::Open | Topic::Classes(_))
            || (self.classifier.knows_names() && !self.general.is_empty())
    }

    /// The concepts of a topic's name, and those that would name another class by themselves.
    pub(crate) fn own_and_rival_concepts(&self, topic: &Topic) -> (Vec<u32>, Vec<u32>) {
        let of = |class: u32| &self.all[class as usize].concepts;
        let mut own: Vec<u32> = match topic {
            Topic::Open => return Default::default(),
            Topic::Classes(classes) => classes.iter().flat_map(|&own| of(own)).copied().collect(),
            Topic::Either(first, second) => {
                of(*first).iter().copied().filter(|own| of(*second).contains(own)).collect()
            }
            Topic::Unknown => vec![],
        };
        own.sort_unstable();
        own.dedup();
        let lone = self.all.iter().filter(|class| class.concepts.len() == 1);
        let rivals = lone.map(|class| class.concepts[0]).filter(|rival| !own.contains(rival));
        let rivals = rivals.collect();
        (own, rivals)
    }

    /// At most `most` sentences of a topic, weighted by each one's `cosine` with the clip.
    pub(crate) fn retrieve(
        &self,
        topic: &Topic,
        cosine: impl Fn(u32) -> f32,
        most: usize,
    ) -> Nearest {
        let (members, sharpness): (Vec<(u32, f32)>, _) = match topic {
            Topic::Classes(own) => {
                let members = own.iter().flat_map(|&class| &self.members[class as usize]);
                (members.copied().collect(), CLASS_SHARPNESS)
            }
            _ => (self.general.clone(), GENERAL_SHARPNESS),
        };
        if members.is_empty() {
            return vec![];
        }
        let logit = |&(sentence, weight): &(u32, f32)| weight + sharpness * cosine(sentence);
        let mut weights = Vec::from_iter(members.iter().map(logit));
        softmax(&mut weights);
        neighbours::nearest(members.iter().map(|member| member.0).zip(weights), most, 1.0)
    }
}

/// The classes among some labels, in order. `numbers` maps a [`label_key`] to its class.
pub(crate) fn numbered<'a>(
    numbers: &FxHashMap<String, u32>,
    labels: impl Iterator<Item = &'a str>,
) -> Vec<u32> {
    let mut classes =
        Vec::from_iter(labels.filter_map(|own| numbers.get(&label_key(own)).copied()));
    classes.sort_unstable();
    classes.dedup();
    classes
}
