//! Building, training and evaluating, from folder to folder.

mod splits;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::graph::GRAPH_FILE;
use super::rotate::{Ranking, rank};
use super::triplets::{SPLIT_FILES, Splits, Triplet, numbers, split_file};
use super::{Corpus, Dictionary, Graph, LinkModel, build_graph};
use crate::events::{Event, Events, examples};
use crate::{Config, Device, Error, Result, storage};

/// Builds the graph of files of sentences, by the config's `graph` settings, into the folder `out`.
/// The name `shipped` stands for the built-in corpus. A graph that was built there before is
/// replaced, unless its triplets were edited.
pub fn build(
    corpus: &[PathBuf],
    out: &Path,
    config: &Config,
    mut on_event: impl FnMut(&Event),
) -> Result<()> {
    let has_other_triplets = SPLIT_FILES.iter().any(|name| {
        let path = split_file(out, name);
        path.exists() && !(path.ends_with(name) && out.join(GRAPH_FILE).exists())
    });
    if has_other_triplets || LinkModel::is_in(out) {
        return Err(Error::in_file(
            out,
            "this folder holds other triplets or a trained model; choose another folder",
        ));
    }
    splits::check_unedited(out, config.0.seed)?;
    let mut events = Events(&mut on_event);
    events.stage("reading the corpus", 0);
    splits::save(&Graph::of_corpus(corpus, config, &mut events)?, config.0.seed, out)
}

impl Graph {
    /// The graph of a corpus, with no labels to make room for.
    pub(crate) fn of_corpus(
        files: &[PathBuf],
        config: &Config,
        events: &mut Events,
    ) -> Result<Self> {
        let (corpus, settings) = (Corpus::read(files, &|_| false, events)?, &config.0.graph);
        build_graph(
            &corpus,
            &Dictionary::new(&corpus, &BTreeSet::new(), settings),
            &BTreeSet::new(),
            settings,
            events,
        )
    }
}

/// Trains RotatE on a graph folder, by the config's `links` settings, into the folder `out`.
/// If `out` holds this very model, nothing is done, and if unfinished, training goes on.
pub fn train(
    graph: &Path,
    out: &Path,
    config: &Config,
    device: Device,
    mut on_event: impl FnMut(&Event),
) -> Result<()> {
    let mut events = Events(&mut on_event);
    let (set, settings, seed) =
        (Splits::read(graph)?.numbered(), &config.0.links.for_ranking(), config.0.seed);
    if LinkModel::is_in(out) {
        if LinkModel::load(out)?.description.digest != LinkModel::digest(&set, settings, seed) {
            return Err(Error::in_file(
                out,
                "this folder holds a model of other triplets or settings; choose another folder",
            ));
        }
        events.note("this model is already trained");
        return Ok(());
    }
    let stored_graph = |folder: &Path| std::fs::read(folder.join(GRAPH_FILE)).ok();
    let given = stored_graph(graph);
    if stored_graph(out).is_some_and(|other| Some(other) != given) {
        return Err(Error::in_file(out, "this folder holds another graph; choose another folder"));
    }
    let device = device.open()?;
    std::fs::create_dir_all(out).map_err(Error::io(out))?;
    // Its counts and spellings let the model answer questions in words.
    if graph.join(GRAPH_FILE).exists() {
        Graph::load(graph)?;
        let stored = given.unwrap_or_default();
        storage::write(&out.join(GRAPH_FILE), |file| file.write_all(&stored))?;
    }
    LinkModel::train(set, settings, seed, (out, &device), &mut events).map(drop)
}

/// Ranks the heads and tails of a graph folder's `test.txt`. Rivals that are triplets of any of
/// its three files are left out.
pub fn evaluate(model: &Path, graph: &Path) -> Result<Ranking> {
    let (model, splits) = (LinkModel::load(model)?, Splits::read(graph)?);
    let (entities, relations) =
        (numbers(&model.description.entities), numbers(&model.description.relations));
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

/// The folder itself or, of a run folder, its model.
pub(super) fn model_folder(folder: &Path) -> Result<PathBuf> {
    let model = folder.join(super::MODEL_FOLDER);
    if !model.join(GRAPH_FILE).exists() {
        return Ok(folder.into());
    }
    crate::containment::check(folder, |name| name == super::MODEL_FOLDER).map(|()| model)
}
