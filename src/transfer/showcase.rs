//! What the report shows of a language: some clips' captions by both routes, and their embeddings.

use serde::{Deserialize, Serialize};

use super::{Injector, LanguageFolder, Pupil, Speaker, Teacher};
use crate::{Result, storage};

const VERSION: u32 = 1;
const FILE: &str = "showcase.json";
const MOST_CLIPS: usize = 200;

#[derive(Serialize, Deserialize)]
pub(crate) struct Showcase {
    pub(crate) clips: Vec<Shown>,
    /// For each clip, the mean row of V′, of VIM(V′) and of T₁, the last two in the translator's space.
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
    pub(crate) fn new(teacher: &Teacher, speaker: Speaker, injector: &Injector) -> Result<Self> {
        let (model, source) = (teacher.model, teacher.source);
        let pupils: Vec<&Pupil> =
            teacher.pupils.iter().step_by(teacher.pupils.len().div_ceil(MOST_CLIPS)).collect();
        let rows: Vec<usize> = pupils.iter().map(|pupil| pupil.row).collect();
        let pipeline = Speaker { injector: None, ..speaker }.best(model, source, &rows)?;
        let captions = model
            .captions_of(source, &rows)?
            .1
            .into_iter()
            .zip(pipeline)
            .zip(speaker.best(model, source, &rows)?);
        let clips = captions.zip(&rows).map(|(((pivot, pipeline), direct), &row)| Shown {
            clip: source.store.ids()[row].clone(),
            pivot: model.written(&pivot[0].caption),
            pipeline,
            direct,
        });
        let encoded = injector.encode(&teacher.inputs(injector, pupils.iter().copied())?, None)?;
        let sentences: Vec<&str> = pupils.iter().map(|pupil| pupil.sentences[0].as_str()).collect();
        let means = |rows: &candle_core::Tensor| {
            rows.detach()
                .reshape((pupils.len(), (), rows.dim(1)?))?
                .mean(1)?
                .round_to(2)?
                .to_vec2::<f32>()
        };
        let (visual, injected) = (means(&encoded.rows)?, means(&injector.inject(&encoded)?.rows)?);
        let all =
            visual.into_iter().zip(injected).zip(means(&speaker.translator.embed(&sentences)?)?);
        Ok(Self {
            clips: clips.collect(),
            embeddings: all.map(|((visual, injected), text)| [visual, injected, text]).collect(),
        })
    }

    pub(crate) fn save(&self, folder: &LanguageFolder) -> Result<()> {
        storage::write_versioned(&folder.0.join(FILE), VERSION, self)
    }

    pub(crate) fn load(folder: &LanguageFolder) -> Result<Self> {
        storage::read_versioned(&folder.0.join(FILE), VERSION)
    }
}
