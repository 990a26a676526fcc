//! The knowledge graph on its own: building it from a corpus, training RotatE, and asking questions.

use std::path::{Path, PathBuf};

use base::{Error, Result};

use crate::job::{Device, Event, storage};
use crate::knowledge::triplets::{SPLIT_FILES, Splits, split_file};
pub use crate::knowledge::{Answer, Format, Question, Ranking, evaluate, export, query};
use crate::knowledge::{GRAPH_FILE, Graph, LinkModel, splits};
use crate::run::Config;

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
        let problem = "this folder holds other triplets or a trained model; choose another folder";
        return Err(Error::in_file(out, problem));
    }
    splits::check_unedited(out, config.0.seed)?;
    let mut events = config.warning(&mut on_event);
    events.stage("reading the corpus", 0);
    splits::save(&Graph::of_corpus(corpus, &config.0.graph, &mut events)?, config.0.seed, out)
}

/// Trains RotatE on a graph folder, by the config's `links` settings, into the folder `out`.
/// If `out` holds this very model, nothing is done, and if unfinished, training resumes.
pub fn train(
    graph: &Path,
    out: &Path,
    config: &Config,
    device: Device,
    mut on_event: impl FnMut(&Event),
) -> Result<()> {
    let mut events = config.warning(&mut on_event);
    let set = Splits::read(graph)?.numbered();
    let (settings, seed) = (&config.0.links.for_ranking(), config.0.seed);
    if LinkModel::is_in(out) {
        if !LinkModel::load(out)?.was_trained_on(&set, settings, seed) {
            let problem =
                "this folder holds a model of other triplets or settings; choose another folder";
            return Err(Error::in_file(out, problem));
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
    // The graph's counts and spellings let the model answer questions in words.
    if graph.join(GRAPH_FILE).exists() {
        Graph::load(graph)?;
        let stored = given.unwrap_or_default();
        storage::write(&out.join(GRAPH_FILE), |file| file.write_all(&stored))?;
    }
    LinkModel::train(set, settings, seed, out, &device, &mut events).map(drop)
}
