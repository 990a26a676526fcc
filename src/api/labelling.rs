//! The paper's protocol for weak labels: one concept a clip, drawn from its captions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base::{Error, Result, examples, random};
use rand::seq::IndexedRandom;

use crate::inputs::{CaptionList, Label, Records, Split, Wanted};
use crate::job::{Event, Events};
use crate::knowledge::{Graph, Lexicon};
use crate::run::Config;

impl Label {
    /// [`draw_labels`] for the training rows of a file of `captions`. The labels have no split,
    /// so labels drawn from validation or test rows would leak into training.
    pub fn draw_from(
        captions: &Path,
        corpus: &[PathBuf],
        config: &Config,
        mut on_event: impl FnMut(&Event),
    ) -> Result<Vec<Self>> {
        let mut records = Records::read(captions, Wanted::Captions, 1)?;
        records.keep_some(Split::Train)?;
        records.report(&mut Events(&mut on_event));
        draw_labels(&CaptionList::from(records).captions, corpus, config, on_event)
    }
}

/// One noun or verb for each clip, drawn by the config's seed from all that its captions mention.
/// Words are recognised by their spellings in the `corpus`. A clip whose captions have
/// none of its concepts gets no label, and a warning says so.
pub fn draw_labels(
    captions: &BTreeMap<String, Vec<String>>,
    corpus: &[PathBuf],
    config: &Config,
    mut on_event: impl FnMut(&Event),
) -> Result<Vec<Label>> {
    let mut events = config.warning(&mut on_event);
    events.stage("reading the corpus", 0);
    let graph = Graph::of_corpus(corpus, &config.0.graph, &mut events)?;
    let lexicon = Lexicon::new(&graph);
    let (mut labels, mut unlabelled) = (Vec::new(), Vec::new());
    for (clip, captions) in captions {
        let mentions: Vec<u32> = captions
            .iter()
            .flat_map(|caption| lexicon.concepts(&metrics::tokenize(caption)))
            .filter(|&concept| !(config.0.labels.draw_actions && graph.is_object(concept)))
            .collect();
        let mut generator = random::stream(config.0.seed, &format!("label of {clip}"), 0);
        if let Some(concept) = mentions.choose(&mut generator).map(|&number| graph.concept(number))
        {
            let (text, kind) = (concept.name.clone(), Some(concept.kind));
            labels.push(Label { clip: clip.clone(), text, kind });
        } else {
            unlabelled.push(clip);
        }
    }
    if labels.is_empty() {
        let problem = "no caption has a noun or a verb of the corpus; use a corpus of similar text";
        return Err(Error::Invalid(problem.into()));
    }
    if !unlabelled.is_empty() {
        let (count, examples) = (unlabelled.len(), examples(&unlabelled));
        let cause = "their captions have no concept of the corpus";
        events.warn(format!("{count} clips got no label, as {cause} ({examples})"));
    }
    Ok(labels)
}
