//! Scores a trained RotatE on held-out triplets.

use std::path::Path;

use base::{Error, Result, examples};
use rustc_hash::FxHashSet;

use super::LinkModel;
use super::rotate::{Ranking, rank};
use super::triplets::{Splits, Triplet, numbers, split_file};

/// Ranks the heads and tails of a graph folder's `test.txt`. Rivals that are triplets of any of
/// its three files are left out.
pub fn evaluate(model: &Path, graph: &Path) -> Result<Ranking> {
    let (model, splits) = (LinkModel::load(model)?, Splits::read(graph)?);
    let (entities, relations) =
        (numbers(&model.metadata.entities), numbers(&model.metadata.relations));
    let parse = |names: &[String; 3]| Triplet::parse(names, &entities, &relations);
    let path = split_file(graph, "test.txt");
    if splits.test.is_empty() {
        return Err(Error::in_file(
            &path,
            "there are no test triplets; write head, relation and tail on each line, with tabs between",
        ));
    }
    let unknown: Vec<String> = splits
        .test
        .iter()
        .filter(|names| parse(names).is_none())
        .map(|names| names.join(" "))
        .collect();
    if !unknown.is_empty() {
        let (count, examples) = (unknown.len(), examples(&unknown));
        return Err(Error::in_file(
            &path,
            format!(
                "{count} triplets have names that the model lacks ({examples}); train it on this folder"
            ),
        ));
    }
    let known: FxHashSet<Triplet> = splits.all().filter_map(parse).collect();
    let (test, scorer): (Vec<Triplet>, _) =
        (splits.test.iter().filter_map(parse).collect(), model.scorer()?);
    rank(&test, &known, scorer.entities(), |triplet| scorer.score(triplet))
}
