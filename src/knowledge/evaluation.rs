//! Scores a trained RotatE on held-out triplets.

use std::path::Path;

use base::{Error, Result, examples};
use rustc_hash::FxHashSet;

use super::LinkModel;
use super::rotate::{Ranking, rank};
use super::triplets::{Splits, Triplet, indices, split_file};

/// Link prediction on a graph folder's `test.txt`, in the filtered setting: candidates that are
/// triplets of any of its three files are left out of the ranking.
pub fn evaluate(model: &Path, graph: &Path) -> Result<Ranking> {
    let (model, splits) = (LinkModel::load(model)?, Splits::read(graph)?);
    let entities = indices(&model.metadata.entities);
    let relations = indices(&model.metadata.relations);
    let parse = |names: &[String; 3]| Triplet::parse(names, &entities, &relations);
    let path = split_file(graph, "test.txt");
    if splits.test.is_empty() {
        let advice = "write head, relation and tail on each line, with tabs between";
        return Err(Error::in_file(&path, format!("there are no test triplets; {advice}")));
    }
    let unknown = splits.test.iter().filter(|names| parse(names).is_none());
    let unknown = Vec::from_iter(unknown.map(|names| names.join(" ")));
    if !unknown.is_empty() {
        let (count, examples) = (unknown.len(), examples(&unknown));
        let problem = format!("{count} triplets have names that the model lacks ({examples})");
        return Err(Error::in_file(&path, problem + "; train it on this folder"));
    }
    let known: FxHashSet<Triplet> = splits.all().filter_map(parse).collect();
    let test: Vec<Triplet> = splits.test.iter().filter_map(parse).collect();
    let scorer = model.scorer()?;
    rank(&test, &known, scorer.entities(), |triplet| scorer.score(triplet))
}
