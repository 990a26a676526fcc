//! Answers questions about links, from the corpus's counts and RotatE's scores.

use std::path::Path;

use base::{Error, Result, quoted};
use serde::Serialize;

use super::question::{self, Sought};
use super::triplets::indices;
use super::{GRAPH_FILE, Graph, Head, LinkModel, Triplet, model_folder};

const PLACES: [&str; 8] = ["in", "on", "at", "inside", "outside", "near", "under", "in front of"];

/// What to ask of a graph.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Question {
    /// In English, such as "what does a man play?". Needs a graph that was built from a corpus.
    Words(String),
    /// The tails of a head and a relation, named as in the triplet files.
    Tails {
        /// An entity, or a pair such as `man + to play`.
        head: String,
        /// A relation, such as `object` or `in`.
        relation: String,
    },
}

/// One answer to a [`Question`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Answer {
    /// An entity; for "where", with its preposition.
    pub text: String,
    /// How often the corpus says so, if the folder has a corpus's graph.
    pub count: Option<u32>,
    /// RotatE's score, if the folder has a model and the answer is a link. Above 0, it is likely.
    pub score: Option<f32>,
}

/// A candidate answer, with the link that would make it true.
struct Candidate {
    text: String,
    count: Option<u32>,
    link: Option<[String; 3]>,
}

/// Answers from a graph folder, a model folder or a run: what the corpus says, commonest first,
/// then what RotatE predicts.
pub fn query(folder: &Path, question: &Question) -> Result<Vec<Answer>> {
    let folder = model_folder(folder)?;
    let graph = folder.join(GRAPH_FILE).exists().then(|| Graph::load(&folder)).transpose()?;
    let needs_model = LinkModel::is_in(&folder) || graph.is_none();
    let model = needs_model.then(|| LinkModel::load(&folder)).transpose()?;
    let (entities, relations) = match (&graph, model.as_ref().map(|model| &model.metadata)) {
        (Some(graph), _) => (graph.entity_names(), graph.relations.clone()),
        (_, Some(names)) => (names.entities.clone(), names.relations.clone()),
        (None, None) => Default::default(),
    };
    let answerer = Answerer { graph: graph.as_ref(), entities, relations };
    let candidates = match (question, &graph) {
        (Question::Tails { head, relation }, _) => answerer.named_tails(head, relation)?,
        (Question::Words(text), Some(graph)) => {
            answerer.candidates(question::parse(text, graph)?, graph)
        }
        (Question::Words(_), None) => {
            let problem =
                "this model has no corpus to know words from; name a head and a relation instead";
            return Err(Error::in_file(&folder, problem));
        }
    };

    let mut scores = vec![None; candidates.len()];
    if let Some(model) = &model {
        let (scorer, names) = (model.scorer()?, &model.metadata);
        let (entities, relations) = (indices(&names.entities), indices(&names.relations));
        let score = |candidate: &Candidate| {
            Some(scorer.score(Triplet::parse(candidate.link.as_ref()?, &entities, &relations)?))
        };
        scores = candidates.iter().map(score).collect();
    }
    let answer = |(Candidate { text, count, .. }, score)| Answer { text, count, score };
    let mut answers = Vec::from_iter(candidates.into_iter().zip(scores).map(answer));
    answers.retain(|answer| answer.count > Some(0) || answer.score.is_some());
    let score = |answer: &Answer| answer.score.unwrap_or(f32::MIN);
    answers.sort_by(|a, b| b.count.cmp(&a.count).then(score(b).total_cmp(&score(a))));
    Ok(answers)
}

struct Answerer<'a> {
    graph: Option<&'a Graph>,
    entities: Vec<String>,
    relations: Vec<String>,
}

impl Answerer<'_> {
    fn named_tails(&self, head: &str, relation: &str) -> Result<Vec<Candidate>> {
        let entities = indices(&self.entities);
        let head = Head::parse(head, |name| entities.get(name).copied())
            .ok_or_else(|| unknown("entity", head, &self.entities))?;
        let index = indices(&self.relations).get(relation).copied();
        Ok(self.tails(head, index.ok_or_else(|| unknown("relation", relation, &self.relations))?))
    }

    fn candidates(&self, sought: Sought, graph: &Graph) -> Vec<Candidate> {
        match sought {
            Sought::Tails { head, relation } => self.tails(head, relation),
            Sought::Places { head } => self.places(head),
            Sought::Subjects { verb, relation, tail } => {
                let link = |noun| Triplet { head: Head::Pair(noun, verb), relation, tail };
                self.nouns().map(|noun| self.candidate(self.name(noun), link(noun))).collect()
            }
            Sought::Partners { concept } => self.partners(graph, concept),
        }
    }

    fn tails(&self, head: Head, relation: u32) -> Vec<Candidate> {
        let candidate = |tail| self.candidate(self.name(tail), Triplet { head, relation, tail });
        self.nouns().map(candidate).collect()
    }

    /// A noun's verbs, or a verb's subjects.
    fn partners(&self, graph: &Graph, concept: u32) -> Vec<Candidate> {
        let candidates = graph.nodes().filter_map(|node| {
            let partner = match node.head {
                Head::Pair(noun, verb) if noun == concept => verb,
                Head::Pair(noun, verb) if verb == concept => noun,
                _ => return None,
            };
            Some(Candidate { text: self.name(partner), count: Some(node.usage.count), link: None })
        });
        candidates.collect()
    }

    fn places(&self, head: Head) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for (name, relation) in self.relations.iter().zip(0..) {
            if PLACES.contains(&name.as_str()) {
                let tails = self.tails(head, relation).into_iter();
                candidates.extend(
                    tails.map(|it| Candidate { text: format!("{name} {}", it.text), ..it }),
                );
            }
        }
        candidates
    }

    fn nouns(&self) -> impl Iterator<Item = u32> {
        0..self.graph.map_or(self.entities.len(), Graph::objects) as u32
    }

    fn name(&self, entity: u32) -> String {
        self.entities[entity as usize].clone()
    }

    fn candidate(&self, text: String, triplet: Triplet) -> Candidate {
        let count = self.graph.map(|graph| graph.count(triplet));
        Candidate { text, count, link: Some(triplet.names(&self.entities, &self.relations)) }
    }
}

fn unknown(kind: &str, name: &str, known: &[String]) -> Error {
    let nearest = base::nearest(name, known.iter().map(String::as_str));
    Error::Invalid(format!("there is no {kind} {}; the nearest is {nearest}", quoted(name)))
}
