//! Learns a run's classes from its clips, before refinement, and stores them.

use std::collections::BTreeMap;

use base::{Result, examples};
use nn::kernels::{add_scaled, sum_rows, unit_length};

use super::folder::RunFolder;
use super::preparation::{Embedded, Preparation};
use crate::concepts::classes::{self, Catalogue, Class, ClassCosines, NameVectors};
use crate::encoders::features::{ClipViews, Views};
use crate::job::Events;
use crate::knowledge::label_key;
use crate::retrieval::TextSpace;

/// A class's visual prototype is the mean of at most this many of its clips.
const PROTOTYPE_CLIPS: usize = 200;

impl Preparation<'_> {
    /// Fits and saves the classifier, and returns its views. `sentences` are the retrieval corpus.
    pub(super) fn write_classes(
        &self,
        sentences: &[String],
        text: Option<&Embedded>,
        folder: &RunFolder,
        events: &mut Events,
    ) -> Result<Views> {
        let Self { knowledge, data, .. } = *self;
        let mut classes = knowledge.classes.clone();
        let numbers = classes.iter().map(|class| label_key(&class.name.label)).zip(0..).collect();
        let labels = Vec::from_iter(data.clips.iter().map(|clip| {
            classes::numbered(&numbers, clip.written_labels.iter().map(String::as_str))
        }));
        let width = data.store.backbone.frame_width;
        let look = |clip: usize| ClipViews::of(&data.store, data.clips[clip].row);
        let names = text
            .map_or(NameVectors::default(), |text| name_vectors(&classes, sentences, text, width));
        let centred = names.centred.clone();
        let (classifier, posteriors) = classes::fit(&labels, classes.len(), look, names, events)?;

        let concepts = knowledge.graph.concepts.len();
        let space = (text.filter(|_| knowledge.is_about_classes)).and_then(|text| {
            TextSpace::new(&text.stored, sentences, concepts, width, &candle_core::Device::Cpu)
        });
        if let Some(space) = space {
            let mut prototypes = Vec::new();
            for class in 0..classes.len() as u32 {
                let own = (0..labels.len()).filter(|&clip| labels[clip].contains(&class));
                let (own, mut mean) = (Vec::from_iter(own.take(PROTOTYPE_CLIPS)), vec![0.0; width]);
                for &clip in &own {
                    add_scaled(&mut mean, (own.len() as f32).recip(), look(clip)?.appearance());
                }
                prototypes.extend(classifier.query(&mean));
            }
            let cosines = ClassCosines {
                of_clips: space.cosines(&prototypes, sentences.len())?,
                of_names: space.cosines(&centred, sentences.len())?,
            };
            let own = sentences.len() - knowledge.everyday.len() - knowledge.templates;
            classes::tie(&mut classes, &sentences[..own], &cosines);
            report_ties(&classes, sentences, events);
        }
        folder.save_posteriors(posteriors)?;
        let views = classifier.views.clone();
        Catalogue { classes, classifier }.save(&folder.model()).map(|()| views)
    }
}

/// A class name's text vector is the mean over the sentences that were generated from the name.
fn name_vectors(
    classes: &[Class],
    sentences: &[String],
    text: &Embedded,
    width: usize,
) -> NameVectors {
    let vectors = unit_length(text.sample.clone(), width);
    let embedded = text.numbers.iter().map(|&number| &sentences[number as usize]);
    let by_text: BTreeMap<&String, &[f32]> = embedded.zip(vectors.chunks_exact(width)).collect();
    let (total, mut names) = (sum_rows(&vectors, width), NameVectors::default());
    for class in classes {
        let (made, mut mean) = (class.name.phrase.sentences(), vec![0.0; width]);
        for vector in made.iter().filter_map(|sentence| by_text.get(sentence)) {
            add_scaled(&mut mean, (made.len() as f32).recip(), vector);
        }
        names.raw.extend(unit_length(mean.clone(), width));
        add_scaled(&mut mean, -(text.numbers.len() as f32).recip(), &total);
        names.centred.extend(unit_length(mean, width));
    }
    names
}

fn report_ties(classes: &[Class], sentences: &[String], events: &mut Events) {
    let mut tied = Vec::from_iter(classes.iter().filter(|class| !class.tied.is_empty()));
    tied.sort_by_key(|class| std::cmp::Reverse(class.tied.len()));
    let example =
        |class: &&Class| format!("{}: {}", class.name.label, sentences[class.tied[0] as usize]);
    if !tied.is_empty() {
        events.note(format!(
            "{} corpus sentences describe a class in other words, by the look of its clips ({})",
            tied.iter().map(|class| class.tied.len()).sum::<usize>(),
            examples(&Vec::from_iter(tied.iter().map(example)))
        ));
    }
}
