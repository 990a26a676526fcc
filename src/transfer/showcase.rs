//! What the report shows of a language: some clips' captions by both routes, and their embeddings.

use std::path::Path;

use base::Result;
use serde::{Deserialize, Serialize};

use super::{InjectionClip, InjectionData, Route, TargetDecoder};
use crate::job::storage;

const VERSION: u32 = 1;
const FILE: &str = "showcase.json";
const MOST_CLIPS: usize = 200;

#[derive(Serialize, Deserialize)]
pub(crate) struct Showcase {
    pub(crate) clips: Vec<Shown>,
    /// For each clip, the mean row of its encoding V′, of VIM(V′), and of its best sentence's slots.
    pub(crate) embeddings: Vec<[Vec<f32>; 3]>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Shown {
    clip: String,
    pivot: String,
    pipeline: String,
    direct: String,
}

impl Showcase {
    pub(crate) fn new(data: &InjectionData, target: &TargetDecoder) -> Result<Self> {
        let injector = &target.injector;
        let (model, source) = (data.model, data.source);
        let clips: Vec<&InjectionClip> =
            data.clips.iter().step_by(data.clips.len().div_ceil(MOST_CLIPS)).collect();
        let rows: Vec<usize> = clips.iter().map(|clip| clip.row).collect();
        let pipeline = target.best(model, source, &rows, Route::Pipeline)?;
        let direct = target.best(model, source, &rows, Route::Direct)?;
        let captions = model.caption(source, &rows)?.1.into_iter().zip(pipeline).zip(direct);
        let shown = captions.zip(&rows).map(|(((pivot, pipeline), direct), &row)| Shown {
            clip: source.store.ids()[row].clone(),
            pivot: model.written(&pivot),
            pipeline,
            direct,
        });
        let encoded = injector.encode(&data.inputs(injector, clips.iter().copied())?, None)?;
        let sentences: Vec<&str> = clips.iter().map(|clip| clip.sentences[0].as_str()).collect();
        let means = |rows: &candle_core::Tensor| {
            let by_clip = rows.detach().reshape((clips.len(), (), rows.dim(1)?))?;
            by_clip.mean(1)?.round_to(2)?.to_vec2::<f32>()
        };
        let (visual, injected) = (means(&encoded.rows)?, means(&injector.inject(&encoded)?.rows)?);
        let textual = means(&target.translator.embed(&sentences)?)?;
        let all = visual.into_iter().zip(injected).zip(textual);
        let embeddings = all.map(|((visual, injected), text)| [visual, injected, text]).collect();
        Ok(Self { clips: shown.collect(), embeddings })
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        storage::write_versioned(&folder.join(FILE), VERSION, self)
    }

    pub(crate) fn load(folder: &Path) -> Result<Self> {
        storage::read_versioned(&folder.join(FILE), VERSION)
    }
}
