//! Chooses the streams that an extraction adds, and opens their stores.

use std::collections::BTreeSet;
use std::path::Path;

use base::{Error, Result};

use super::array_names::Stream;
use super::sources::Source;
use super::stream_models::AUTO;
use super::writer::StoreWriter;
use super::{Extractor, StreamEncoder, StreamModel, grid_flow, motion};
use crate::encoders::{Pretrained, XCLIP, check_unasked, is_siglip_of_hub};
use crate::inputs::media::Clip;
use crate::job::{Events, ranks};

/// A stream that some clips lack.
pub(super) struct GrowingStream {
    pub(super) encoder: StreamEncoder,
    pub(super) writer: StoreWriter,
    pub(super) lacking: BTreeSet<String>,
}

impl Extractor<'_> {
    /// The video encoder that the settings ask for. By default, a `store` keeps the one that it has.
    pub(crate) fn video_model(&self, store: Option<&Path>) -> Result<Option<String>> {
        let named = &self.streams.video;
        if named != AUTO {
            return Ok(Some(named.clone()).filter(|name| !name.is_empty()));
        }
        let stored = store.map(|store| stored_model(store, Stream::Video)).transpose()?.flatten();
        Ok(stored.or(is_siglip_of_hub(&self.backbone.name).then(|| XCLIP.into())))
    }

    fn stream_models(&self, store: &Path) -> Result<Vec<StreamModel>> {
        // A store goes on with the flow that it has, and motion that was imported is left alone.
        let flow = stored_model(store, Stream::Motion)?.unwrap_or(motion::NAME.into());
        let is_ours = [motion::NAME, grid_flow::NAME].contains(&&*flow);
        let names = [
            (Stream::Motion, (self.streams.motion && is_ours).then_some(flow)),
            (Stream::Video, self.video_model(Some(store))?),
            (Stream::Audio, Some(self.streams.audio.clone()).filter(|name| !name.is_empty())),
        ];
        Ok(names
            .into_iter()
            .filter_map(|(stream, name)| Some(StreamModel { stream, name: name? }))
            .collect())
    }

    /// The streams that some of the `clips` lack. `frames` are taken from each for the backbone.
    pub(super) fn growing_streams(
        &self,
        clips: &[&(&Clip, Source)],
        frames: usize,
        store: &Path,
        events: &mut Events,
    ) -> Result<Vec<GrowingStream>> {
        let moving = Vec::from_iter(clips.iter().filter(|own| !own.0.is_still()).map(|own| &own.1));
        let mut all = Vec::new();
        for model in if moving.is_empty() { vec![] } else { self.stream_models(store)? } {
            let (folder, is_optional) = (
                store.join(model.stream_name()),
                model.stream == Stream::Video && self.streams.video == AUTO,
            );
            let opened = self.open_stream(&model, &moving, frames, &folder, events);
            // The ranks must agree on which streams there are.
            match (ranks::leaders(opened.is_ok())?, opened) {
                (true, opened) => all.extend(opened?),
                (_, Err(error)) if !is_optional || matches!(error, Error::Interrupted) => return Err(error),
                (_, Err(error)) => events.warn(format!(
                    "these clips go without the video encoder, so actions will be told apart less well: {error}"
                )),
                (false, Ok(_)) => {}
            }
        }
        Ok(all)
    }

    /// `None` if no clip lacks the stream. A video encoder is then not even loaded.
    fn open_stream(
        &self,
        model: &StreamModel,
        clips: &[&Source],
        frames: usize,
        folder: &Path,
        events: &mut Events,
    ) -> Result<Option<GrowingStream>> {
        let settings = &self.backbone.settings;
        let load = |events: &mut Events| model.load(settings, self.device, events);
        let (recorded, encoder) = if model.stream == Stream::Video {
            if self.streams.video == AUTO {
                check_unasked(&model.name, "--set streams.video")?;
            }
            let name = Pretrained::for_video(&model.name, settings, events)?.name;
            (StreamModel::new(Stream::Video, &name), None)
        } else {
            let encoder = load(events)?;
            (encoder.model(), Some(encoder))
        };
        // A store is begun only once its model is at hand, so that a wrong name leaves nothing.
        let encoder =
            if encoder.is_none() && !folder.exists() { Some(load(events)?) } else { encoder };
        let writer = StoreWriter::open(folder, &recorded.metadata(frames))?;
        let lacking = clips.iter().filter(|source| !writer.catalogue.has(source).unwrap_or(false));
        let lacking = BTreeSet::from_iter(lacking.map(|source| source.id.clone()));
        if lacking.is_empty() {
            return Ok(None);
        }
        Ok(Some(GrowingStream {
            encoder: encoder.map_or_else(|| load(events), Ok)?,
            writer,
            lacking,
        }))
    }
}

fn stored_model(store: &Path, stream: Stream) -> Result<Option<String>> {
    Extractor::backbone_of(&store.join(stream.name()))
}
