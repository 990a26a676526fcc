//! Fuzz targets, for `fuzz/` and for the mutation test here. A target may return an error, but must
//! not panic, break a property or allocate without bound.

mod stored;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};

use english::syntax::{Sentence, split_sentences};

use crate::encoders::features::FeatureStore;
use crate::inputs::{self, built_in_parser, read_conllu};
use crate::job::Events;
use crate::knowledge::Graph;
use crate::run::Config;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const ARRAY_ENDINGS: [&str; 4] = ["npy", "npz", "safetensors", "h5"];

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 6] = [
    Target { name: "conllu", run: conllu, seeds: conllu_seeds },
    Target { name: "word_vectors", run: word_vectors, seeds: word_vector_seeds },
    Target { name: "arrays", run: arrays, seeds: array_seeds },
    Target { name: "stored", run: stored::run, seeds: stored::seeds },
    Target { name: "tokenizer", run: tokenizer, seeds: tokenizer_seeds },
    Target { name: "tables", run: tables, seeds: table_seeds },
];

thread_local! {
    static SCRATCH: tempfile::TempDir = tempfile::tempdir().unwrap();
}

fn file(name: &str, bytes: &[u8]) -> PathBuf {
    let path = SCRATCH.with(|folder| folder.path().join(name));
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, bytes)).unwrap();
    path
}

fn owned<const N: usize>(seeds: [impl AsRef<[u8]>; N]) -> Vec<Vec<u8>> {
    seeds.iter().map(|seed| seed.as_ref().to_vec()).collect()
}

fn sentences_of(path: &Path) -> base::Result<Vec<Sentence>> {
    let mut sentences = Vec::new();
    read_conllu(path, |sentence| sentences.push(sentence)).map(|()| sentences)
}

/// What is written must be read back with the same heads.
fn assert_survives_writing(sentences: &[Sentence]) {
    let mut text = String::new();
    sentences.iter().for_each(|sentence| sentence.write_conllu(&mut text));
    let heads = |sentences: &[Sentence]| {
        let tokens = sentences.iter().flat_map(|sentence| &sentence.tokens);
        Vec::from_iter(tokens.map(|token| token.head))
    };
    let again = sentences_of(&file("again.conllu", text.as_bytes())).unwrap();
    assert_eq!(heads(&again), heads(sentences));
}

/// Any trees that are read must also give clauses and a graph.
fn conllu(bytes: &[u8]) {
    let path = file("corpus.conllu", bytes);
    let Ok(sentences) = sentences_of(&path) else { return };
    assert_survives_writing(&sentences);
    let mut config = Config::default();
    (config.0.graph.prune_hypernyms, config.0.graph.min_count) = (false, 1);
    let _ = Graph::of_corpus(&[path], &config.0.graph, &mut Events(&mut |_| {}));
}

fn conllu_seeds() -> Vec<Vec<u8>> {
    let text = fs::read_to_string(format!("{ROOT}/kg/captions-test.en.conllu")).unwrap();
    let rare = "1-2\tdon't\t_\t_\t_\t_\t_\t_\t_\t_\n1\tdo\t_\tAUX\t_\t_\t0\troot\t_\t_\n\
                2\tn't\t_\t_\tRB\t_\t1\tneg\t_\t_\n2.1\tgo\t_\t_\t_\t_\t_\t_\t_\t_\n";
    text.split("\n\n").chain([rare]).map(Into::into).collect()
}

fn word_vectors(bytes: &[u8]) {
    let vectors = inputs::read_word_vectors(&file("vectors", bytes), |_| true).unwrap_or_default();
    let width = vectors.values().next().map_or(0, Vec::len);
    let is_sound = |vector: &Vec<f32>| vector.iter().all(|value| value.is_finite());
    assert!(vectors.values().all(|vector| width > 0 && vector.len() == width && is_sound(vector)));
}

fn word_vector_seeds() -> Vec<Vec<u8>> {
    owned([
        &b"cat 1 2\n. . . 3 4\ndog 0.5 -1\n"[..],
        b"2 2\ncaf\xe9 1 2 \r\ndog 5e-1 -1 \n",
        b"2 2\ncat \0\0 \n\0\0\0\0\ndog \0\0\0\x3f\0\0\x80\xbf",
    ])
}

/// The first byte chooses the form.
fn arrays(bytes: &[u8]) {
    let Some((&form, content)) = bytes.split_first() else { return };
    let ending = ARRAY_ENDINGS[usize::from(form) % ARRAY_ENDINGS.len()];
    if let Ok(store) = FeatureStore::open(file(&format!("clip.{ending}"), content)) {
        (0..store.ids().len()).for_each(|row| store.probe(row).unwrap());
    }
}

fn array_seeds() -> Vec<Vec<u8>> {
    let files = [
        (0, "npy/b.avi.npy"),
        (1, "npz/b.npz"),
        (1, "all.npz"),
        (2, "all.safetensors"),
        (3, "all.h5"),
        (3, "chunked.hdf5"),
        (3, "streams.h5"),
    ];
    owned(files.map(|(form, name)| {
        [vec![form], fs::read(format!("{ROOT}/tests/fixtures/arrays/{name}")).unwrap()].concat()
    }))
}

/// The metrics' tokenizer gives whole words, and the parser's loses no letter and leads to a tree.
fn tokenizer(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let words = metrics::tokenize(&text);
    assert!(words.iter().all(|word| !word.is_empty() && !word.contains([' ', '\n', '\t'])));
    for language in ["de", "zh"] {
        assert!(!metrics::words_of(&text, &language.parse().unwrap()).contains("  "));
    }
    let parsed =
        split_sentences(&text).into_iter().map(|sentence| built_in_parser().parse(sentence));
    let mut parsed = Vec::from_iter(parsed);
    let letters =
        |text: &str| String::from_iter(text.chars().filter(|letter| letter.is_alphanumeric()));
    let forms =
        parsed.iter().flat_map(|sentence| &sentence.tokens).map(|token| token.form.as_str());
    assert_eq!(letters(&String::from_iter(forms)), letters(&text));
    parsed.retain(|sentence| sentence.tokens.len() <= english::syntax::MAX_SENTENCE_WORDS);
    assert_survives_writing(&parsed);
}

fn tokenizer_seeds() -> Vec<Vec<u8>> {
    owned([
        "Mr. O'Neil doesn't pay $3.50 (1/2 off)... \"Really?!\" He's gonna e-mail a@b.co at 3:30 p.m.",
        "一个男人在弹吉他。Ein Hund läuft – über die Straße 🙂 <b>&amp;</b> http://a.b/c?d=1",
    ])
}

/// Every reader of tables and lists gets the same bytes. A config must survive printing.
fn tables(bytes: &[u8]) {
    let path = &file("table", bytes);
    let _ = (inputs::read_captions(path), inputs::read_rules(path), inputs::read_ids(path));
    let _ =
        (inputs::read_sentences(path), inputs::read_triplets(path), inputs::Classes::read(path));
    let _ = inputs::read_glossary(path);
    if let Ok(config) = Config::load(path) {
        assert_eq!(Config::load(file("table", config.to_toml().as_bytes())).unwrap(), config);
    } else if let Ok(labels) = inputs::read_labels(path) {
        assert!(labels.iter().all(|label| !label.clip.is_empty() && !label.text.is_empty()));
    }
}

fn table_seeds() -> Vec<Vec<u8>> {
    owned([
        &b"sep=;\r\nMy labels\r\n\r\nKind;Class;Video ID\r\nAction;caf\xe9;'007\r\n;;\r\n"[..],
        b"label,youtube_id,time_start,split\ncook,a,1,train\ndog,x,1,test\n",
        b"Archery/v_Archery_g01.avi 3\n",
        b"VideoID,Start,End,Language,Description\n-4w,5,15,English,\"a\nb, c\"\n",
        b"1.jpg#0\ta dog\n1.jpg#1\ta cat\n",
        br#"{"images": [{"id": 1, "clip": "a"}], "annotations": [{"image_id": 1, "caption": "x"}]}"#,
        br#"[{"video_id": "007", "labels": ["pan"], "kind": "noun"}]"#,
        b"video,start_ms,end,fps,labels,subset\na.mp4,500,0:01:02:03,25,\"dog, ['x']\",val\nb,0,1m2s,,c001|3,train\n",
        b"id,actions\nA,c092 11.9 21.2;c147 0 12.6\n",
        b"a,0902,0.1,0.1,0.5,0.9,80,1\n",
        b"{\"file_name\": \"a.mp4\", \"text\": \"x\"}\n{\"video\": \"b\", \"timestamps\": [[0, 1]], \"sentences\": [\"y\"]}",
        br#"{"database": {"a": {"subset": "training", "annotations": [{"segment": [0, 1.5], "label": "x"}]}}}"#,
        b"rule,what,clip,label\nban,cat,,dog\nsentence,\"Look, a dog\",7\n",
        b"seed = 3\n[words]\nfile = 'a'\n[trees]\nkeep = 2\n[[data]]\nname = 'a'\ncorpus = ['b']\n",
    ])
}
