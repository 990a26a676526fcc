//! Features that are used once, and so never reach the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base::Result;

use super::embedding::{Embedded, Encoders};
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
    /// The features of the clips that can be read, if any. Each other clip adds to `skipped`.
    pub(crate) fn encode(
        &self,
        clips: &[Clip],
        skipped: &mut Vec<String>,
        events: &mut Events,
    ) -> Result<Option<FeatureStore>> {
        let Backbone { name, grid, regions, .. } = self.backbone;
        let encoders = Encoders {
            backbone: Some(&*self.clips),
            frames: self.frames,
            regions: *regions,
            streams: self.streams.iter().map(|own| &**own).collect(),
        };
        let (mut found, mut rows, mut blank) = (vec![], vec![], BTreeSet::new());
        encoders.encode_all(&Vec::from_iter(clips), |batch| {
            found.extend(batch);
            Ok(())
        })?;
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
        Ok(arrays.map(|arrays| FeatureStore::of_arrays(arrays, streams, blank)))
    }
}
