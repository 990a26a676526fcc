//! Features that are used once, and so never reach the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base::Result;

use super::embedding::{Embedded, Encoders, OfClip};
use super::stacked::StoreMetadata;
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
    /// Passes `take` each batch of clips as soon as it is encoded, with the features of those that
    /// can be read, if any. Returns a message for each other clip.
    pub(crate) fn encode(
        &self,
        clips: &[Clip],
        events: &mut Events,
        mut take: impl FnMut(&[Clip], Option<FeatureStore>, &mut Events) -> Result<()>,
    ) -> Result<Vec<String>> {
        let encoders = Encoders {
            backbone: Some(&*self.clips),
            frames: self.frames,
            regions: self.backbone.regions,
            streams: self.streams.iter().map(|own| &**own).collect(),
        };
        let (mut rest, mut skipped) = (clips, Vec::new());
        encoders.encode_all(&Vec::from_iter(clips), |found| {
            let batch;
            (batch, rest) = rest.split_at(found.len());
            take(batch, self.store(batch, found, &mut skipped, events), events)
        })?;
        Ok(skipped)
    }

    fn store(
        &self,
        clips: &[Clip],
        found: Vec<OfClip<Embedded>>,
        skipped: &mut Vec<String>,
        events: &mut Events,
    ) -> Option<FeatureStore> {
        let Backbone { name, grid, .. } = self.backbone;
        let (mut rows, mut blank) = (vec![], BTreeSet::new());
        let mut sides = Vec::from_iter(self.streams.iter().map(|own| (own.model(), vec![])));
        for (Clip { id, .. }, found) in clips.iter().zip(found) {
            match found {
                Ok(Embedded { is_blank, features, streams }) => {
                    blank.extend(is_blank.then(|| id.clone()));
                    rows.extend(features.map(|own| (id.clone(), own)));
                    for ((model, rows), found) in sides.iter_mut().zip(streams) {
                        match found {
                            Ok(features) => rows.extend(features.map(|own| (id.clone(), own))),
                            Err(error) => {
                                events.warn(format!("no {} for {error}", model.stream_name()))
                            }
                        }
                    }
                }
                Err(error) => {
                    events.warn(format!("skipped {error}"));
                    skipped.push(error);
                }
            }
        }
        let mut streams = BTreeMap::new();
        for (model, rows) in sides {
            let arrays = Stacked::in_memory(model.metadata(self.frames), rows);
            streams.extend(arrays.map(|arrays| (model.stream, SideStore::new(arrays))));
        }
        let arrays = Stacked::in_memory(StoreMetadata::growing(name, *grid, self.frames), rows);
        arrays.map(|arrays| FeatureStore::of_arrays(arrays, streams, blank))
    }
}
