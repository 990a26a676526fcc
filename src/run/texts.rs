//! The texts that a run gives its backbone's text tower.

use std::collections::BTreeMap;

use base::Result;
use english::grammar::{indefinite_article, looks_plural, present_participle};

use crate::concepts::questions::shipped_answers;
use crate::encoders::{Pretrained, has_text_encoder};
use crate::inputs::ConceptKind;
use crate::job::{Events, storage};
use crate::knowledge::{Concept, Graph, Voice};
use crate::run::config::Settings;

pub(super) struct Texts {
    /// A phrase for each concept, the sample of sentences, and the prompts of the questions.
    pub(super) all: Vec<String>,
    /// The corpus indices of the sampled sentences.
    pub(super) numbers: Vec<u32>,
}

impl Texts {
    /// The last `templates` sentences come from labels, and are always in the sample.
    pub(super) fn new(graph: &Graph, sentences: &[String], templates: usize, most: usize) -> Self {
        let given = sentences.len() - templates;
        let mut distinct: BTreeMap<&str, (usize, u64)> = BTreeMap::new();
        for (number, sentence) in sentences[..given].iter().enumerate() {
            distinct.entry(sentence).or_insert((number, 0)).1 += 1;
        }
        // Sampled by hash / count, which favours frequent sentences. The key depends on the words
        // alone, so that the cache serves other seeds, and a reordered or larger corpus.
        let key = |(sentence, (number, count)): (&str, (usize, u64))| {
            (storage::hash(sentence.as_bytes()) / count, number)
        };
        let mut keys: Vec<(u64, usize)> = distinct.into_iter().map(key).collect();
        keys.sort_unstable();
        let chosen = keys.iter().take(most).map(|key| key.1).chain(given..sentences.len());
        let numbers = Vec::from_iter(chosen.map(|number| number as u32));
        let sample = numbers.iter().map(|&number| sentences[number as usize].clone());
        let all = graph.concepts.iter().map(phrase).chain(sample).chain(shipped_answers().1);
        Self { all: all.collect(), numbers }
    }
}

fn phrase(Concept { name, kind, wording, .. }: &Concept) -> String {
    match kind {
        ConceptKind::Object if looks_plural(name) => format!("a video of {name}"),
        ConceptKind::Object => format!("a video of {} {name}", indefinite_article(name)),
        ConceptKind::Action => {
            let seen = wording.inflections[Voice::Progressive as usize].clone();
            format!("a video of someone {}", seen.unwrap_or_else(|| present_participle(name)))
        }
    }
}

/// The model whose text tower a run of the backbone `name` should use, if any.
pub(super) fn tower_for(
    name: &str,
    settings: &Settings,
    events: &mut Events,
) -> Result<Option<Pretrained>> {
    let has_tower = has_text_encoder(name) && settings.captioner.language.is_english();
    (settings.text.tower && has_tower)
        .then(|| Pretrained::find(&settings.backbone, name, events))
        .transpose()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use candle_core::Device;
    use nn::kernels::{dot, unit_length};

    use super::*;
    use crate::encoders::SIGLIP;
    use crate::run::knowledge::Knowledge;

    #[test]
    #[ignore = "needs the model hub"]
    fn the_shipped_vectors_cover_the_shipped_corpus_and_are_the_towers_own() {
        let (settings, events) = (Settings::default(), &mut Events(&mut |_| {}));
        let Knowledge { graph, sentences, .. } =
            Knowledge::new(&[], &["shipped".into()], &settings, events).unwrap();
        let texts = Texts::new(&graph, &sentences, 0, settings.text.sentences).all;
        let texts = Vec::from_iter(BTreeSet::from_iter(texts));
        let model = tower_for(SIGLIP, &settings, events).unwrap().unwrap();
        let mut tower = || model.text_tower(&Device::Cpu, events).unwrap().unwrap();
        if std::env::var_os("CAPSPROUT_RECORD").is_some() {
            let path = concat!(env!("CARGO_MANIFEST_DIR"), "/corpora/siglip-vectors.bin");
            return std::fs::write(path, tower().file_to_ship(&texts).unwrap()).unwrap();
        }
        let empty = tempfile::tempdir().unwrap();
        let towers = [true, false].map(|shipped| tower().cached_in(empty.path(), shipped));
        assert_eq!(towers[0].uncached(&texts).unwrap(), 0, "record them: see corpora/README.md");
        let some = Vec::from_iter(texts.into_iter().step_by(500));
        let [shipped, exact] =
            towers.map(|tower| unit_length(tower.embed(&some, events).unwrap(), 768));
        for (shipped, exact) in shipped.chunks(768).zip(exact.chunks(768)) {
            assert!(dot(shipped, exact) > 0.9999);
        }
    }
}
