//! Answers questions about links, from the corpus's counts and RotatE's scores.

use std::path::Path;

use base::{Error, Result, quoted};
use serde::Serialize;

use super::graph::GRAPH_FILE;
use super::model_folder;
use super::question::{self, Sought};
use super::triplets::numbers;
use super::{Graph, Head, LinkModel, Triplet};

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

/// A possible answer, with the link that it claims.
struct Claim {
    text: String,
    count: Option<u32>,
    link: Option<[String; 3]>,
}

/// Answers from a graph folder, a model folder or a run: what the corpus says, commonest first,
/// then what RotatE predicts.
pub fn query(folder: &Path, question: &Question) -> Result<Vec<Answer>> {
    let folder = model_folder(folder)?;
    let graph = folder.join(GRAPH_FILE).exists().then(|| Graph::load(&folder)).transpose()?;
    let model = (LinkModel::is_in(&folder) || graph.is_none())
        .then(|| LinkModel::load(&folder))
        .transpose()?;
    let (entities, relations) = match (&graph, &model) {
        (Some(graph), _) => (graph.entity_names(), graph.relations.clone()),
        (_, model) => model
            .as_ref()
            .map(|model| (model.metadata.entities.clone(), model.metadata.relations.clone()))
            .unwrap_or_default(),
    };
    let asker = Asker { graph: graph.as_ref(), entities, relations };
    let claims = match (question, &graph) {
        (Question::Tails { head, relation }, _) => asker.named_tails(head, relation)?,
        (Question::Words(text), Some(graph)) => asker.claims(question::read(text, graph)?, graph),
        (Question::Words(_), None) => {
            return Err(Error::in_file(
                &folder,
                "this model has no corpus to know words from; name a head and a relation instead",
            ));
        }
    };

    let mut scores = vec![None; claims.len()];
    if let Some(model) = &model {
        let (scorer, names) = (model.scorer()?, &model.metadata);
        let (entities, relations) = (numbers(&names.entities), numbers(&names.relations));
        let score = |claim: &Claim| {
            Some(scorer.score(Triplet::parse(claim.link.as_ref()?, &entities, &relations)?))
        };
        scores = claims.iter().map(score).collect();
    }
    let answers = claims.into_iter().zip(scores).map(|(Claim { text, count, .. }, score)| Answer {
        text,
        count,
        score,
    });
    let mut answers: Vec<Answer> =
        answers.filter(|answer| answer.count > Some(0) || answer.score.is_some()).collect();
    let score = |answer: &Answer| answer.score.unwrap_or(f32::MIN);
    answers.sort_by(|a, b| b.count.cmp(&a.count).then(score(b).total_cmp(&score(a))));
    Ok(answers)
}

struct Asker<'a> {
    graph: Option<&'a Graph>,
    entities: Vec<String>,
    relations: Vec<String>,
}

impl Asker<'_> {
    fn named_tails(&self, head: &str, relation: &str) -> Result<Vec<Claim>> {
        let entities = numbers(&self.entities);
        let head = Head::parse(head, |name| entities.get(name).copied())
            .ok_or_else(|| unknown("entity", head, &self.entities))?;
        let relation = numbers(&self.relations)
            .get(relation)
            .copied()
            .ok_or_else(|| unknown("relation", relation, &self.relations))?;
        Ok(self.tails(head, relation))
    }

    fn claims(&self, sought: Sought, graph: &Graph) -> Vec<Claim> {
        match sought {
            Sought::Tails { head, relation } => self.tails(head, relation),
            Sought::Places { head } => self.places(head),
            Sought::Subjects { verb, relation, tail } => {
                let link = |noun| Triplet { head: Head::Pair(noun, verb), relation, tail };
                self.nouns().map(|noun| self.claim(self.name(noun), link(noun))).collect()
            }
            Sought::Partners { concept } => self.partners(graph, concept),
        }
    }

    fn tails(&self, head: Head, relation: u32) -> Vec<Claim> {
        let claim = |tail| self.claim(self.name(tail), Triplet { head, relation, tail });
        self.nouns().map(claim).collect()
    }

    /// A noun's verbs, or a verb's subjects.
    fn partners(&self, graph: &Graph, concept: u32) -> Vec<Claim> {
        let claims = graph.network.node_weights().filter_map(|node| {
            let partner = match node.head {
                Head::Pair(noun, verb) if noun == concept => verb,
                Head::Pair(noun, verb) if verb == concept => noun,
                _ => return None,
            };
            Some(Claim { text: self.name(partner), count: Some(node.usage.count), link: None })
        });
        claims.collect()
    }

    fn places(&self, head: Head) -> Vec<Claim> {
        let relations =
            self.relations.iter().zip(0..).filter(|(name, _)| PLACES.contains(&name.as_str()));
        let claims = relations.flat_map(|(name, relation)| {
            self.nouns().map(move |tail| {
                self.claim(format!("{name} {}", self.name(tail)), Triplet { head, relation, tail })
            })
        });
        claims.collect()
    }

    fn nouns(&self) -> impl Iterator<Item = u32> {
        0..self.graph.map_or(self.entities.len(), Graph::objects) as u32
    }

    fn name(&self, entity: u32) -> String {
        self.entities[entity as usize].clone()
    }

    fn claim(&self, text: String, triplet: Triplet) -> Claim {
        let count = self.graph.map(|graph| graph.count(triplet));
        Claim { text, count, link: Some(triplet.names(&self.entities, &self.relations)) }
    }
}

fn unknown(kind: &str, name: &str, known: &[String]) -> Error {
    let nearest = base::nearest(name, known.iter().map(String::as_str));
    Error::Invalid(format!("there is no {kind} {}; the nearest is {nearest}", quoted(name)))
}
