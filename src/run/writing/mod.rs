//! A corpus for a run that has none: a small vision-language model describes a sample of the training
//! clips, and the backbone checks what it says.

mod clauses;

use std::collections::BTreeMap;
use std::path::PathBuf;

use base::{Error, Result};
use candle_core::Device;
use nn::kernels::unit_length;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::annotations::Annotated;
use super::data_sets::DataSets;
use super::folder::RunFolder;
use super::inputs::backbone_for;
use super::knowledge::{Knowledge, key};
use crate::encoders::features::id_in_run;
use crate::encoders::{RegionSpan, SMOLVLM, SmolVlm};
use crate::inputs::MODEL_WRITTEN;
use crate::inputs::media::{Clip, Footage};
use crate::job::{Events, StageId, cancel, ranks, storage};
use crate::run::config::Settings;

/// So many take under a quarter of an hour on two cores.
const MOST_CLIPS: usize = 240;

/// The clips to describe, each with what the writer is asked.
pub(super) struct Assignment<'a> {
    pub(super) model: &'a str,
    pub(super) clips: Vec<(Clip, String)>,
    settings: &'a Settings,
}

/// The writer's sentence for a clip's middle frame, and the backbone's vector of that frame.
#[derive(Serialize, Deserialize)]
struct Description {
    text: String,
    frame: Vec<f32>,
}

impl<'a> Assignment<'a> {
    /// Takes a clip of each label in turn, from those whose files are known.
    pub(super) fn new(
        given: &DataSets,
        sets: &[Annotated],
        knowledge: &Knowledge,
        settings: &'a Settings,
    ) -> Result<Self> {
        let mut footage = given.footage(settings)?;
        let mut by_topic: BTreeMap<Option<&str>, Vec<(u64, Clip)>> = BTreeMap::new();
        for (set, resolutions) in sets.iter().zip(&knowledge.resolutions) {
            for (clip, id) in set.training_clips() {
                let id = id_in_run(id, &set.name, sets.len());
                let label = set.labels.get(&clip).and_then(|labels| labels.first());
                let topic = label.and_then(|label| {
                    Some(resolutions.get(&key(label))?.phrase.as_deref().unwrap_or(&label.text))
                });
                let file = footage.remove(&id).filter(Footage::is_unchanged);
                let file = file.map(|own| (storage::hash(id.as_bytes()), own.clip));
                by_topic.entry(topic).or_default().extend(file);
            }
        }
        let mut clips = Vec::new();
        for (topic, mut own) in by_topic {
            own.sort_by_key(|clip| clip.0);
            clips.extend(
                own.into_iter().enumerate().map(|(turn, (hash, clip))| ((turn, hash), clip, topic)),
            );
        }
        clips.sort_by_key(|clip| clip.0);
        let clips =
            clips.into_iter().take(MOST_CLIPS).map(|(_, clip, topic)| (clip, question(topic)));
        let named = settings.text.writer.as_str();
        Ok(Self {
            model: if named.is_empty() { SMOLVLM } else { named },
            clips: clips.collect(),
            settings,
        })
    }

    /// The run's written corpus, which is made unless it is there. `None` if it cannot be.
    pub(super) fn corpus(
        &self,
        sets: &[Annotated],
        folder: &RunFolder,
        device: &Device,
        events: &mut Events,
    ) -> Result<Option<PathBuf>> {
        let path = folder.written();
        let is_written = ranks::lead(|| {
            if path.exists() {
                events
                    .note(format!("using {}; to have it written again, delete it", path.display()));
                return Ok(true);
            }
            match self.write(sets, folder, device, events) {
                Ok(()) => Ok(true),
                Err(Error::Interrupted) => Err(Error::Interrupted),
                // A model that the user named is not done without.
                Err(error) if !self.settings.text.writer.is_empty() => Err(error),
                Err(error) => {
                    events.warn(format!(
                        "no corpus is written from the clips, so the shipped one serves: {error}"
                    ));
                    Ok(false)
                }
            }
        })?;
        Ok(is_written.then_some(path))
    }

    fn write(
        &self,
        sets: &[Annotated],
        folder: &RunFolder,
        device: &Device,
        events: &mut Events,
    ) -> Result<()> {
        let refuse = |problem: &str| Error::Invalid(problem.into());
        if self.clips.is_empty() {
            return Err(refuse("the writer needs the clips' files; give --videos"));
        }
        let backbone = backbone_for(sets, self.settings, events)?;
        let tower = backbone.text_tower(device, events)?;
        let tower = tower.ok_or_else(|| {
            refuse("its sentences cannot be checked without a text tower; use SigLIP")
        })?;
        let writer = SmolVlm::load(self.model, &self.settings.backbone, device, events)?;
        let encoder = backbone.clip_encoder(1, device, events)?;

        let task = Vec::from_iter(
            self.clips.iter().map(|(clip, question)| (&clip.id, clip.fingerprint().ok(), question)),
        );
        let task = format!("{} {} {task:?}", self.model, backbone.name);
        let checkpoints = folder.writing(&storage::digest(task.as_bytes())[..16]);
        let described = checkpoints.in_batches(StageId::Writing, &self.clips, events, |batch| {
            // Extraction says why a clip cannot be read.
            let read = |(clip, question): &(Clip, String)| {
                let picture = clip.frames(1, writer.side()).ok()?.pictures.pop()?;
                Some(((picture, question.clone()), clip.frames(1, encoder.side()).ok()?))
            };
            let pictures: Vec<_> = batch.par_iter().map(cancel::inherited(read)).collect();
            let count = batch.len();
            let (questions, frames): (Vec<_>, Vec<_>) = pictures.into_iter().flatten().unzip();
            let texts = writer.answer(&questions)?;
            let features = encoder.encode(&Vec::from_iter(&frames), RegionSpan::FirstFrame)?;
            let described = texts.into_iter().zip(features).map(|(text, own)| {
                Some(Description { text, frame: unit_length(own.frames.values, tower.width()) })
            });
            Ok(described.chain(std::iter::repeat_with(|| None)).take(count).collect())
        })?;
        let described = Vec::from_iter(described.into_iter().flatten());
        let sentences =
            clauses::checked(&described, tower.width(), |texts| tower.embed(texts, events))?;
        if sentences.is_empty() {
            return Err(refuse("none of the writer's sentences suits its clip"));
        }
        let (count, clips, path) = (sentences.len(), described.len(), folder.written());
        let header = format!("{MODEL_WRITTEN} from {clips} clips");
        storage::write_lines(&path, [vec![header], sentences].concat())?;
        events.note(format!("wrote {count} sentences from {clips} clips to {}", path.display()));
        checkpoints.remove()
    }
}

fn question(topic: Option<&str>) -> String {
    let topic = topic.map_or(String::new(), |topic| format!("The topic is \"{topic}\". "));
    format!("{topic}In one short sentence, say who or what is shown, doing what, and where.")
}
