//! The `[[data]]` entries of a config.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// One data set. Its keys are named after the options of `train`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct DataSet {
    /// Goes before its clips' ids, if the run has several sets.
    pub(crate) name: Option<String>,
    pub(crate) videos: Option<PathBuf>,
    pub(crate) features: Option<PathBuf>,
    pub(crate) labels: Option<PathBuf>,
    pub(crate) classes: Option<PathBuf>,
    pub(crate) captions: Option<PathBuf>,
    pub(crate) val: Option<PathBuf>,
    /// Joins the run's one corpus.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub(crate) corpus: Vec<PathBuf>,
}

fn one_or_many<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<PathBuf>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "write a path in quotes, or a list of them")]
    enum Paths {
        One(PathBuf),
        Many(Vec<PathBuf>),
    }
    Ok(match Paths::deserialize(input)? {
        Paths::One(path) => vec![path],
        Paths::Many(paths) => paths,
    })
}

impl DataSet {
    /// Makes its paths start from the folder of their config.
    pub(super) fn anchor(&mut self, folder: &Path) {
        let Self { name: _, videos, features, labels, classes, captions, val, corpus } = self;
        let corpus = corpus
            .iter_mut()
            .filter(|path| !["shipped", "written"].map(Path::new).contains(&path.as_path()));
        let single = [videos, features, labels, classes, captions, val].into_iter().flatten();
        for path in single.chain(corpus) {
            *path = folder.join(&path);
        }
    }

    pub(crate) fn to_toml(&self) -> String {
        format!("[[data]]\n{}", toml::to_string(self).unwrap_or_default())
    }
}
