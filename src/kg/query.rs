//! Answers questions about links, from the corpus's counts and RotatE's scores.

use std::path::Path;

use serde::Serialize;

use super::graph::GRAPH_FILE;
use super::jobs::model_folder;
use super::triplets::numbers;
use super::{Graph, Head, Lexicon, LinkModel, OBJECT, Triplet};
use crate::data::{ConceptKind, quoted};
use crate::{Error, Result, metrics};

const QUESTION_WORDS: [&str; 4] = ["what", "who", "whom", "where"];
const AUXILIARIES: [&str; 9] = ["does", "do", "did", "is", "are", "was", "were", "can", "s"];
const ARTICLES: [&str; 4] = ["a", "an", "the", "some"];
const PLACES: [&str; 8] = ["in", "on", "at", "inside", "outside", "near", "under", "in front of"];
const FORMS: &str = "ask as in \"what does a man play?\", \"what does a man talk about?\", \
    \"where does a woman cook?\", \"who plays a guitar?\" or \"what does a dog do?\"";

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
    let folder = model_folder(folder);
    let graph = folder.join(GRAPH_FILE).exists().then(|| Graph::load(&folder)).transpose()?;
    let model = (LinkModel::is_in(&folder) || graph.is_none())
        .then(|| LinkModel::load(&folder))
        .transpose()?;
    let (entities, relations) = match (&graph, &model) {
        (Some(graph), _) => (graph.entity_names(), graph.relations.clone()),
        (_, model) => model
            .as_ref()
            .map(|model| (model.description.entities.clone(), model.description.relations.clone()))
            .unwrap_or_default(),
    };
    let asker = Asker { graph: graph.as_ref(), entities, relations };
    let claims = match (question, &graph) {
        (Question::Tails { head, relation }, _) => asker.named_tails(head, relation)?,
        (Question::Words(text), Some(graph)) => asker.in_words(text, graph)?,
        (Question::Words(_), None) => {
            return Err(Error::in_file(
                &folder,
                "this model has no corpus to know words from; name a head and a relation instead",
            ));
        }
    };

    let mut scores = vec![None; claims.len()];
    if let Some(model) = &model {
        let (scorer, names) = (model.scorer()?, &model.description);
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
        Ok(self
            .nouns()
            .map(|tail| self.claim(self.name(tail), Triplet { head, relation, tail }))
            .collect())
    }

    fn in_words(&self, text: &str, graph: &Graph) -> Result<Vec<Claim>> {
        let refuse = |cause: &str| {
            Error::Invalid(format!("cannot answer {}: {cause}; {FORMS}", quoted(text)))
        };
        let tokens = metrics::tokenize(text);
        let words: Vec<&str> = tokens
            .iter()
            .map(|word| word.trim_start_matches('\''))
            .filter(|word| !ARTICLES.contains(word))
            .collect();
        let Some((&asked, rest)) =
            words.split_first().filter(|(first, _)| QUESTION_WORDS.contains(first))
        else {
            return Err(refuse("it does not start with what, who or where"));
        };
        let rest = rest
            .split_first()
            .filter(|(first, _)| AUXILIARIES.contains(first))
            .map_or(rest, |split| split.1);
        let lexicon = Lexicon::new(graph);
        let noun = |words: &[&str]| lexicon.reading(words, ConceptKind::Object);
        let verb = |words: &[&str]| lexicon.reading(words, ConceptKind::Action);
        let relation = |words: &[&str]| match words {
            [] => Some(OBJECT),
            _ => numbers(&self.relations).get(words.join(" ").as_str()).copied(),
        };

        // Each way to cut the rest in three is tried as each form of question, longest parts first.
        let mut cuts = (1..=rest.len()).rev().flat_map(|i| {
            (i..=rest.len()).rev().map(move |j| (&rest[..i], &rest[i..j], &rest[j..]))
        });
        let about_tails = |(first, second, third): (&[&str], &[&str], &[&str])| {
            let subject = if matches!(first, ["someone" | "somebody" | "one" | "you"]) {
                None
            } else {
                Some(noun(first)?)
            };
            if matches!((second, third), (["do" | "doing"], [])) && asked == "what" {
                return Some(self.pairs(graph, subject?, |(noun, verb)| (noun, verb)));
            }
            let verb = verb(second)?;
            let head = subject.map_or(Head::Single(verb), |noun| Head::Pair(noun, verb));
            if asked == "where" && third.is_empty() {
                return Some(self.places(head));
            }
            let relation = relation(third)?;
            Some(
                self.nouns()
                    .map(|tail| self.claim(self.name(tail), Triplet { head, relation, tail }))
                    .collect(),
            )
        };
        let about_subjects = |(first, second, third): (&[&str], &[&str], &[&str])| {
            let verb = verb(first).filter(|_| asked != "where")?;
            if second.is_empty() && third.is_empty() {
                return Some(self.pairs(graph, verb, |(noun, verb)| (verb, noun)));
            }
            let (relation, tail) = (relation(second)?, noun(third)?);
            Some(
                self.nouns()
                    .map(|noun| {
                        self.claim(
                            self.name(noun),
                            Triplet { head: Head::Pair(noun, verb), relation, tail },
                        )
                    })
                    .collect(),
            )
        };
        cuts.clone().find_map(about_tails).or_else(|| cuts.find_map(about_subjects)).ok_or_else(
            || {
                let is_known =
                    |word: &&str| noun(&[word]).or(verb(&[word])).or(relation(&[word])).is_some();
                match rest.iter().find(|word| !is_known(word)) {
                    Some(word) => refuse(&format!("the graph does not know {}", quoted(word))),
                    None => refuse("its form is not understood"),
                }
            },
        )
    }

    /// The partners of a concept in noun–verb pairs. `order` puts the concept first.
    fn pairs(
        &self,
        graph: &Graph,
        concept: u32,
        order: fn((u32, u32)) -> (u32, u32),
    ) -> Vec<Claim> {
        let pairs = graph.network.node_weights().filter(|node| matches!(node.head, Head::Pair(..)));
        let partners = pairs
            .map(|node| (order(node.head.parts()), node.usage.count))
            .filter(|((given, _), _)| *given == concept);
        partners
            .map(|((_, partner), count)| Claim {
                text: self.name(partner),
                count: Some(count),
                link: None,
            })
            .collect()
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
    let nearest = known.iter().min_by_key(|other| strsim::levenshtein(name, other));
    Error::Invalid(format!(
        "there is no {kind} {}; the nearest is {}",
        quoted(name),
        quoted(nearest.map_or("", String::as_str))
    ))
}
