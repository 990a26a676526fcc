//! The knowledge graph: build it from a corpus, train RotatE on it, query it and export it.
//!
//! A *graph folder* holds `train.txt`, `valid.txt` and `test.txt`, with a triplet on each line,
//! and, if it was built from a corpus, `graph.json`. A *model folder* holds RotatE's weights. A
//! run folder serves as both for [`query`] and [`export`].

mod class_names;
mod corpus;
mod dictionary;
mod evaluation;
mod export;
mod facts;
mod graph;
mod label_roles;
mod labels;
mod lexicon;
mod link_model;
mod query;
mod question;
mod resolution;
pub(crate) mod rotate;
mod sources;
pub(crate) mod splits;
mod tally;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod triplets;
mod word_vectors;

use std::path::{Path, PathBuf};

use base::Result;

pub use evaluation::evaluate;
pub use export::{Format, export};
pub use query::{Answer, Question, query};
pub use rotate::Ranking;

pub(crate) use class_names::{
    ClassMatcher, ClassMatches, ClassName, Form, Pattern, label_key, parse_class_names,
};
pub(crate) use corpus::{Corpus, Term, is_shipped, is_to_be_written};
pub(crate) use dictionary::{
    Dictionary, GraphSettings, MAX_ACTIONS, MAX_OBJECTS, MIN_COMPOUND_COUNT,
};
pub(crate) use facts::{Fact, Names, marked_kind};
pub(crate) use graph::{Concept, GRAPH_FILE, Graph, OBJECT, Phrase, Usage, Voice};
pub(crate) use label_roles::{LabelKey, LabelSet};
pub(crate) use lexicon::Lexicon;
pub(crate) use link_model::LinkModel;
pub(crate) use resolution::{LabelSettings, Resolution, ResolvedLabels, resolve_labels};
pub(crate) use rotate::{LinkScorer, LinkSettings, NEGATIVES};
pub(crate) use sources::Sources;
pub(crate) use tally::{MAX_RELATIONS, POSSESSIVES, build as build_graph};
pub(crate) use triplets::{Head, Triplet};
pub(crate) use word_vectors::{WordSettings, WordVectors};

/// The part of a run folder that holds its graph and models.
pub(crate) const MODEL_FOLDER: &str = "model";

/// The `model` subfolder of a run folder; any other folder itself.
fn model_folder(folder: &Path) -> Result<PathBuf> {
    let model = folder.join(MODEL_FOLDER);
    if !model.join(GRAPH_FILE).exists() {
        return Ok(folder.into());
    }
    crate::job::containment::check(folder, |name| name == MODEL_FOLDER).map(|()| model)
}
