//! A run, with its store and its language, in which one file is replaced.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::{ROOT, file};
use crate::encoders::features::FeatureStore;
use crate::job::Device;
use crate::knowledge::Question;
use crate::{Model, Query, Route};

/// Each stored run, and where its features are.
const RUNS: [(&str, &str); 3] = [
    ("699d8ca/tower-run", "699d8ca/store"),
    ("699d8ca/run", "store-v1"),
    ("stopped-v2", "store-v1"),
];

/// For each file of those runs: the index of its run, its path in the scratch folder, and its bytes.
static FILES: LazyLock<Vec<(usize, String, Vec<u8>)>> = LazyLock::new(|| {
    let (fixtures, mut files) = (Path::new(ROOT).join("tests/fixtures"), Vec::new());
    for (index, (run, features)) in RUNS.into_iter().enumerate() {
        let mut waiting: Vec<PathBuf> = vec![fixtures.join(run), fixtures.join(features)];
        while let Some(path) = waiting.pop() {
            if path.is_dir() {
                waiting.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else if path.extension().is_some_and(|ending| ending != "png" && ending != "tsv") {
                let name = path.strip_prefix(&fixtures).unwrap().to_string_lossy().into();
                files.push((index, name, fs::read(path).unwrap()));
            }
        }
    }
    files.sort();
    files.dedup();
    files
});

thread_local! {
    static FOLDER: PathBuf = {
        FILES.iter().for_each(|(_, name, bytes)| drop(file(name, bytes)));
        file("anchor", &[]).with_file_name("")
    };
}

/// The first byte chooses the file.
pub(super) fn run(bytes: &[u8]) {
    let Some((&choice, content)) = bytes.split_first() else { return };
    let (index, name, whole) = &FILES[usize::from(choice) % FILES.len()];
    let (run, features) =
        FOLDER.with(|folder| (folder.join(RUNS[*index].0), folder.join(RUNS[*index].1)));
    file(name, content);
    let captioned = caption(&run, &features);
    assert!(captioned.is_ok() || content != whole, "{name}: {captioned:?}");
    for since in [None, Some(1)] {
        let query = Query { since, ..Query::default() };
        let _ = crate::inspect(&run, &query).map(|found| found.to_string());
    }
    let _ = crate::export_sentences(&run, None, None);
    let _ = crate::kg::query(&run, &Question::Words("where does a dog jump?".into()));
    if name.contains("iterations") || name.contains("progress") || name.contains("showcase") {
        let _ = crate::report(&run, &[], |_| {});
    }
    file(name, whole);
}

fn caption(run: &Path, features: &Path) -> base::Result<()> {
    let (mut model, store) = (Model::load(run, Device::Cpu)?, FeatureStore::open(features)?);
    let ids = &store.ids()[..1];
    model.explain(&store, ids, |_| {})?.to_string();
    for language in model.languages().iter().skip(1) {
        for route in [Route::Direct, Route::Pipeline] {
            model.speak(language, route, |_| {})?;
            model.caption(&store, ids, |_| {})?;
        }
    }
    Ok(())
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    FILES.iter().zip(0..).map(|((.., bytes), choice)| [&[choice][..], bytes].concat()).collect()
}
