//! The texts that a run gives its backbone's text tower.

use std::collections::{BTreeMap, BTreeSet};

use base::Result;
use english::grammar::{indefinite_article, looks_plural, present_participle};

use crate::concepts::questions::shipped_answers;
use crate::encoders::{Pretrained, TextTower, has_text_encoder};
use crate::inputs::ConceptKind;
use crate::job::{Events, storage};
use crate::knowledge::{Concept, Corpus, Graph, Voice};
use crate::retrieval::Aids;
use crate::run::config::Settings;

/// The sample of a corpus, and that of a larger one if the shipped vectors aid it.
const SAMPLE: usize = 8000;
const AIDED_SAMPLE: usize = 3000;

pub(super) struct Texts {
    /// A phrase for each concept, the sample of sentences, and the prompts of the questions.
    pub(super) all: Vec<String>,
    /// The corpus indices of the sampled sentences.
    pub(super) numbers: Vec<u32>,
    /// If the sample lacks sentences and is aided: the shipped sentences that are not in it.
    aiding: Option<Vec<String>>,
}

impl Texts {
    /// The last `templates` sentences come from labels, and are always in the sample.
    pub(super) fn new(
        graph: &Graph,
        sentences: &[String],
        templates: usize,
        settings: &Settings,
        model: &Pretrained,
    ) -> Result<Self> {
        let given = sentences.len() - templates;
        let shipped =
            if model.has_shipped_vectors() { Corpus::shipped()?.sentences } else { vec![] };
        let (mut numbers, aiding) = sample(&sentences[..given], shipped, settings.text.sentences);
        numbers.extend(given as u32..sentences.len() as u32);
        let sample = numbers.iter().map(|&number| sentences[number as usize].clone());
        let all = graph.concepts.iter().map(phrase).chain(sample).chain(shipped_answers().1);
        Ok(Self { all: all.collect(), numbers, aiding })
    }

    pub(super) fn aids(
        &self,
        graph: &Graph,
        tower: &TextTower,
        events: &mut Events,
    ) -> Result<Option<Aids>> {
        let Some(sentences) = self.aiding.clone() else { return Ok(None) };
        let mut forms = Vec::new();
        for (concept, number) in graph.concepts.iter().zip(0..) {
            let words = concept.forms.iter().filter(|form| !form.0.contains(' '));
            forms.extend(words.map(|(word, count)| (count, (word.clone(), number))));
        }
        // A word counts for the concept that it names most often.
        forms.sort();
        let forms = forms.into_iter().map(|entry| entry.1).collect();
        Ok(Some(Aids { vectors: tower.embed(&sentences, events)?, sentences, forms }))
    }
}

/// The indices of the sentences to embed, and the aiding ones. The vectors of the `shipped` sentences
/// cost nothing, so those are all taken, besides `most` others (0 for the default).
fn sample(
    sentences: &[String],
    mut shipped: Vec<String>,
    most: usize,
) -> (Vec<u32>, Option<Vec<String>>) {
    let mut distinct: BTreeMap<&str, (u32, u64)> = BTreeMap::new();
    for (sentence, number) in sentences.iter().zip(0..) {
        distinct.entry(sentence).or_insert((number, 0)).1 += 1;
    }
    // Sampled by hash / count, which favours frequent sentences. The key depends on the words
    // alone, so that the cache serves other seeds, and a reordered or larger corpus.
    let free = BTreeSet::from_iter(shipped.iter().map(String::as_str));
    let key = |(sentence, &(number, count)): (&&str, &(u32, u64))| {
        (storage::hash(sentence.as_bytes()) / count, number, free.contains(sentence))
    };
    let mut keys = Vec::from_iter(distinct.iter().map(key));
    keys.sort_unstable();
    let [whole, aided] = if most > 0 { [most; 2] } else { [SAMPLE, AIDED_SAMPLE] };
    let is_aided = !free.is_empty() && keys.iter().filter(|key| !key.2).count() > whole;
    let mut places = 0..if is_aided { aided } else { whole };
    keys.retain(|&(.., is_free)| is_free || places.next().is_some());
    shipped.retain(|sentence| !distinct.contains_key(sentence.as_str()));
    (keys.into_iter().map(|key| key.1).collect(), is_aided.then_some(shipped))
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
    use candle_core::Device;
    use nn::kernels::{dot, unit_length};

    use super::*;
    use crate::encoders::SIGLIP;
    use crate::run::knowledge::Knowledge;

    #[test]
    fn shipped_sentences_take_no_place_in_the_sample_and_the_rest_of_them_aid_a_large_corpus() {
        let numbered =
            |numbers: std::ops::Range<usize>| Vec::from_iter(numbers.map(|own| own.to_string()));
        let sizes = |corpus, shipped, most| {
            let (numbers, aiding) = sample(&numbered(0..corpus), numbered(shipped), most);
            (numbers.len(), aiding.map(|own| own.len()))
        };
        assert_eq!(sizes(9000, 0..0, 0), (SAMPLE, None));
        assert_eq!(sizes(9000, 0..1000, 0), (9000, None));
        assert_eq!(sizes(9000, 8900..9200, 0), (AIDED_SAMPLE + 100, Some(200)));
        assert_eq!(sizes(9000, 8900..9200, 5000), (5100, Some(200)));
    }

    #[test]
    #[ignore = "needs the model hub"]
    fn the_shipped_vectors_cover_the_shipped_corpus_and_are_the_towers_own() {
        let (settings, events) = (Settings::default(), &mut Events(&mut |_| {}));
        let Knowledge { graph, sentences, .. } =
            Knowledge::new(&[], &["shipped".into()], &settings, events).unwrap();
        let model = tower_for(SIGLIP, &settings, events).unwrap().unwrap();
        let texts = Texts::new(&graph, &sentences, 0, &settings, &model).unwrap().all;
        let texts = Vec::from_iter(BTreeSet::from_iter(texts));
        let mut in_f32 = crate::run::Config::default();
        in_f32.set("backbone.precision", "f32").unwrap();
        let exact = tower_for(SIGLIP, &in_f32.0, events).unwrap().unwrap();
        let mut tower =
            |model: &Pretrained| model.text_tower(&Device::Cpu, events).unwrap().unwrap();
        if std::env::var_os("CAPSPROUT_RECORD").is_some() {
            let path = concat!(env!("CARGO_MANIFEST_DIR"), "/corpora/siglip-vectors.bin");
            return std::fs::write(path, tower(&exact).file_to_ship(&texts).unwrap()).unwrap();
        }
        let empty = tempfile::tempdir().unwrap();
        let towers =
            [(&model, "shipped"), (&model, "bytes"), (&exact, "exact")].map(|(model, name)| {
                tower(model).cached_in(&empty.path().join(name), name == "shipped")
            });
        assert_eq!(towers[0].uncached(&texts).unwrap(), 0, "record them: see corpora/README.md");
        let some = Vec::from_iter(texts.into_iter().step_by(500));
        let [shipped, bytes, exact] =
            towers.map(|tower| unit_length(tower.embed(&some, events).unwrap(), 768));
        for (vectors, least) in [(shipped, 0.9999), (bytes, 0.997)] {
            for (own, exact) in vectors.chunks(768).zip(exact.chunks(768)) {
                assert!(dot(own, exact) > least, "{}", dot(own, exact));
            }
        }
    }
}
