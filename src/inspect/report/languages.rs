//! The added languages, as the page shows them.

use std::path::Path;

use base::Result;
use english::language::Language;
use serde::Serialize;

use super::map;
use crate::run::LanguageFolder;
use crate::transfer::{Fidelity, LanguageMetadata, Route, Showcase, Shown};

#[derive(Serialize)]
pub(super) struct LanguageView {
    language: Language,
    /// CIDEr of the direct route, and of the pipeline.
    validation: Option<[f64; 2]>,
    /// How each route compares with the run's own captions, for people to read.
    measured: Vec<String>,
    clips: Vec<Shown>,
    /// On the t-SNE map, for each clip in turn: its visual, its injected and its text embedding.
    places: Vec<[f32; 2]>,
}

impl LanguageView {
    pub(super) fn all(run: &Path) -> Result<Vec<Self>> {
        let view = |language: Language| {
            let folder = LanguageFolder::new(run, &language);
            let Showcase { clips, embeddings } = Showcase::load(&folder.0)?;
            let mut vectors: Vec<Vec<f32>> = embeddings.into_iter().flatten().collect();
            let width = vectors.iter().map(Vec::len).max().unwrap_or(0).max(1);
            vectors.iter_mut().for_each(|vector| vector.resize(width, 0.0));
            let LanguageMetadata { validation, fidelity, route, .. } = folder.metadata()?;
            let line = |((own, name), fidelity): ((Route, &str), Option<Fidelity>)| {
                Some(format!(
                    "{name}{}: {}.",
                    if own == route { " (the default)" } else { "" },
                    fidelity?
                ))
            };
            let routes = [(Route::Direct, "Injected"), (Route::Pipeline, "Pipeline")];
            let measured = routes.into_iter().zip(fidelity).filter_map(line).collect();
            Ok(Self { language, validation, measured, clips, places: map::positions(&vectors) })
        };
        LanguageFolder::all(run).into_iter().map(view).collect()
    }
}
