//! Learns a run's classes from its clips, before refinement, and stores them.

use std::collections::BTreeMap;

use base::{Error, Result, examples};
use candle_core::Device;
use nn::kernels::{add_scaled, sum_rows, unit_length};

use super::config::Settings;
use super::folder::RunFolder;
use super::preparation::{Embedded, Preparation};
use crate::concepts::classes::{self, Catalogue, Class, ClassCosines, NameVectors};
use crate::encoders::features::{ClipViews, Views};
use crate::encoders::{Pretrained, check_unasked};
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
        device: &Device,
        events: &mut Events,
    ) -> Result<Views> {
        let Self { knowledge, data, .. } = *self;
        let mut classes = knowledge.classes.clone();
        let numbers = classes.iter().map(|class| label_key(&class.name.label)).zip(0..).collect();
        let labels = Vec::from_iter(
            data.clips.iter().map(|clip| classes::numbered(&numbers, clip.written_labels())),
        );
        let width = data.store.backbone.frame_width;
        let look = |clip: usize| ClipViews::of(&data.store, data.clips[clip].row);
        let mut names = text
            .map_or(NameVectors::default(), |text| name_vectors(&classes, sentences, text, width));
        match text.map(|_| self.names_for_video(device, events)) {
            Some(Ok(vectors)) => names.for_video = vectors,
            Some(Err(Error::Interrupted)) => return Err(Error::Interrupted),
            Some(Err(error)) => {
                events.warn(format!("the video encoder cannot be told the classes' names: {error}"))
            }
            None => {}
        }
        let centred = names.centred.clone();
        let (classifier, posteriors) = classes::fit(&labels, classes.len(), look, names, events)?;

        let concepts = knowledge.graph.concepts.len();
        let space = (text.filter(|_| knowledge.is_about_classes)).and_then(|text| {
            TextSpace::new(&text.stored, sentences, concepts, width, &Device::Cpu)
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

    /// Each class's name in the video encoder's space, less the names' mean. Empty if there is no
    /// such encoder, or it reads no text.
    fn names_for_video(&self, device: &Device, events: &mut Events) -> Result<Vec<f32>> {
        let Settings { streams, backbone, .. } = self.settings;
        let Some((stored, width)) = self.data.store.video_model() else { return Ok(vec![]) };
        let model = stored.for_files(streams);
        let Some(name) = model.as_ref().and_then(|model| model.pretrained()) else {
            return Ok(vec![]);
        };
        if name != streams.video {
            check_unasked(name, "--set streams.video")?;
        }
        let model = Pretrained::for_video(name, backbone, events)?;
        let is_same = stored.pretrained() == Some(&model.name);
        let tower = model.text_tower(device, events)?.filter(|own| is_same && own.width() == width);
        let Some(tower) = tower else { return Ok(vec![]) };
        let templates = Vec::from_iter(
            self.knowledge.classes.iter().map(|class| class.name.phrase.sentences()),
        );
        let vectors = tower.embed(&templates.concat(), events)?;
        let (mut names, mut rest) = (Vec::new(), &vectors[..]);
        for sentences in &templates {
            let own;
            (own, rest) = rest.split_at(sentences.len() * width);
            names.extend(unit_length(sum_rows(own, width), width));
        }
        let (total, factor) = (sum_rows(&names, width), -(templates.len() as f32).recip());
        names.chunks_exact_mut(width).for_each(|name| add_scaled(name, factor, &total));
        Ok(unit_length(names, width))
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
