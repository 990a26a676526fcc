//! Finds the encoders and the language that a call needs, in the model's caches or else on disk.

use std::sync::Arc;

use base::{Error, Result};
use english::language::Language;

use super::{Call, Loaded};
use crate::encoders::features::LoadedEncoders;
use crate::encoders::{Pretrained, check_unasked, pixels};
use crate::inputs::media::{Clip, require_ffmpeg};
use crate::job::Events;
use crate::run::LanguageFolder;
use crate::transfer::TargetDecoder;

impl Loaded {
    pub(super) fn languages(&self) -> Vec<String> {
        let own = self.model.settings.captioner.language.clone();
        [own].iter().chain(&LanguageFolder::all(&self.run)).map(Language::to_string).collect()
    }

    /// `translator`, unless it is empty, overrides the location of a pretrained translator.
    pub(super) fn language(
        &self,
        language: &Language,
        translator: &str,
        events: &mut Events,
    ) -> Result<Arc<TargetDecoder>> {
        self.languages.get(format!("{language} {translator}"), || {
            let folder = LanguageFolder::new(&self.run, language);
            if folder.is_finished() {
                return folder.load(&self.model, translator, events).map(Arc::new);
            }
            let command = format!("`capsprout transfer --to {language}`");
            let fix = match folder.is_begun() {
                true => format!("finish it by its {command}"),
                false => format!("it has {}; add it with {command}", self.languages().join(", ")),
            };
            let problem = format!("this run cannot caption in {language} yet: {fix}");
            Err(Error::in_file(&self.run, problem))
        })
    }
}

impl Call<'_> {
    pub(super) fn encoders(
        &self,
        clips: &[Clip],
        events: &mut Events,
    ) -> Result<LoadedEncoders<'_>> {
        let (Loaded { model, backbones, .. }, settings) = (self.loaded, &self.settings);
        let (own, device) = (&model.metadata.backbone, model.device());
        if clips.iter().any(Clip::needs_ffmpeg) {
            require_ffmpeg()?;
        }
        let encoder = backbones.get(settings.backbone.model.clone(), || {
            let backbone = Pretrained::find(&settings.backbone, &own.name, events)?;
            if backbone.name != own.name {
                let (own, given) = (&own.name, &backbone.name);
                return Err(Error::Invalid(format!(
                    "the model reads features from {own}, not from {given}; give --backbone a folder with its files"
                )));
            }
            backbone.clip_encoder(own.grid, device, events).map(Arc::from)
        })?;
        let moving = self.streams().into_iter().filter(|_| !clips.iter().all(Clip::is_still));
        let mut streams = Vec::new();
        for stream in moving.filter_map(|model| model.for_files(&settings.streams)) {
            let key = format!("streams.{}", stream.stream_name());
            let is_named = |model: &&str| {
                self.options.has(&key)
                    && [&*settings.streams.audio, &settings.streams.video].contains(model)
            };
            if let Some(model) = stream.pretrained().filter(|model| !is_named(model)) {
                check_unasked(model, &format!("--set {key}"))?;
            }
            let load = || stream.load(&settings.backbone, device, events).map(Arc::new);
            streams.push(self.loaded.streams.get(format!("{stream:?}"), load)?);
        }
        let usual = if own.name == pixels::NAME {
            pixels::FRAMES
        } else {
            settings.clips.frames(None, false)
        };
        let frames = model.metadata.sampled_frames.unwrap_or(usual);
        Ok(LoadedEncoders { backbone: own, frames, clips: encoder, streams })
    }
}
