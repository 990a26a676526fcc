//! Features that are used once, and so never reach the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base::Result;

use super::embedding::{Embedded, encode_all};
use super::extraction::metadata;
use super::streams::SideStore;
use super::{Backbone, FeatureStore, Stacked, StreamEncoder};
use crate::encoders::ClipEncoder;
use crate::inputs::media::Clip;
use crate::job::Events;

pub(crate) struct LoadedEncoders<'a> {
    pub(crate) backbone: &'a Backbone,
    pub(crate) frames: usize,
    pub(crate) clips: Arc<dyn ClipEncoder>,
    pub(crate) streams: Vec<Arc<StreamEncoder>>,
}

impl LoadedEncoders<'_> {
    /// The features of the clips that can be read, if any. Each other clip adds to `skipped`.
    pub(crate) fn encode(
        &self,
        clips: &[Clip],
        skipped: &mut Vec<String>,
        events: &mut Events,
    ) -> Result<Option<FeatureStore>> {
        let (mut found, mut read, mut rows, mut blank) = (vec![], vec![], vec![], BTreeSet::new());
        encode_all(&Vec::from_iter(clips), self.frames, &*self.clips, |batch| {
            found.extend(batch);
            Ok(())
        })?;
        for (clip, found) in clips.iter().zip(found) {
            match found {
                Ok(Embedded { is_blank, features }) => {
                    blank.extend(is_blank.then(|| clip.id.clone()));
                    rows.push((clip.id.clone(), features));
                    read.push(clip);
                }
                Err(error) => {
                    events.warn(format!("skipped {error}"));
                    skipped.push(error);
                }
            }
        }
        let mut streams = BTreeMap::new();
        for encoder in &self.streams {
            let mut rows = Vec::new();
            for (clip, found) in read.iter().zip(encoder.encode(&read, self.frames)?) {
                match found {
                    Ok(features) => rows.extend(features.map(|own| (clip.id.clone(), own))),
                    Err(error) => events.warn(format!("no {} for {error}", encoder.stream.name())),
                }
            }
            let arrays = Stacked::in_memory(encoder.metadata(self.frames), rows);
            streams.extend(arrays.map(|arrays| (encoder.stream, SideStore::new(arrays))));
        }
        let Backbone { name, grid, .. } = self.backbone;
        let arrays = Stacked::in_memory(metadata(name, *grid, self.frames), rows);
        Ok(arrays.map(|arrays| FeatureStore::of_arrays(arrays, streams, blank)))
    }
}
