//! What the report shows of a language: some clips' captions by both routes, and their embeddings.

use std::path::Path;

use base::Result;
use serde::{Deserialize, Serialize};

use super::{InjectionClip, InjectionData, Injector, TargetDecoder, best_captions};
use crate::job::storage;

const VERSION: u32 = 1;
const FILE: &str = "showcase.json";
const MOST_CLIPS: usize = 100;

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
    /// Empty if the language has no direct route.
    direct: String,
}

impl Showcase {
    pub(crate) fn new(data: &InjectionData, target: &TargetDecoder) -> Result<Self> {
        let clips: Vec<&InjectionClip> =
            data.clips.iter().step_by(data.clips.len().div_ceil(MOST_CLIPS)).collect();
        let rows: Vec<usize> = clips.iter().map(|clip| clip.row).collect();
        let compared = target.compare(data.model, data.source, &rows)?;
        let (direct, pipeline) =
            (compared.direct.as_deref().map(best_captions), best_captions(&compared.pipeline));
        let shown = pipeline.into_iter().enumerate().map(|(clip, pipeline)| Shown {
            clip: data.source.store.ids()[rows[clip]].clone(),
            pivot: compared.own[clip].candidates[0].caption.clone(),
            pipeline,
            direct: direct.as_ref().map_or(String::new(), |all| all[clip].clone()),
        });
        let embeddings = target
            .injector
            .as_ref()
            .map(|injector| Self::embeddings(data, target, injector, &clips));
        Ok(Self { clips: shown.collect(), embeddings: embeddings.transpose()?.unwrap_or_default() })
    }

    fn embeddings(
        data: &InjectionData,
        target: &TargetDecoder,
        injector: &Injector,
        clips: &[&InjectionClip],
    ) -> Result<Vec<[Vec<f32>; 3]>> {
        let encoded = injector.encode(&data.inputs(injector, clips.iter().copied())?, None)?;
        let sentences: Vec<&str> = clips.iter().map(|clip| clip.sentences[0].as_str()).collect();
        let means = |rows: &candle_core::Tensor| {
            let by_clip = rows.detach().reshape((clips.len(), (), rows.dim(1)?))?;
            by_clip.mean(1)?.round_to(2)?.to_vec2::<f32>()
        };
        let (visual, injected) = (means(&encoded.rows)?, means(&injector.inject(&encoded)?.rows)?);
        let textual = means(&target.translator.embed(&sentences)?)?;
        let all = visual.into_iter().zip(injected).zip(textual);
        Ok(all.map(|((visual, injected), text)| [visual, injected, text]).collect())
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        storage::write_versioned(&folder.join(FILE), VERSION, self)
    }

    pub(crate) fn load(folder: &Path) -> Result<Self> {
        storage::read_versioned(&folder.join(FILE), VERSION)
    }
}
