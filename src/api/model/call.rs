//! One call of a model: from its clips to a prediction for each, a batch at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base::{Error, Result, examples};

use super::sink::Sink;
use super::{CaptionOptions, Clips, Cut, Loaded};
use crate::captioner::Search;
use crate::encoders::features::{FeatureStore, StreamModel};
use crate::job::{Events, at_once, cancel, in_batches_of, overlapped, ranks};
use crate::model::{Detail, Given, Prediction, Style};
use crate::run::Known;
use crate::run::config::Settings;
use crate::transfer::{Route, Searches, Source, TargetDecoder};

pub(super) struct Call<'a> {
    pub(super) loaded: &'a Loaded,
    pub(super) options: &'a CaptionOptions,
    /// The run's settings, with the options applied.
    pub(super) settings: Settings,
    search: Search,
    style: Style,
    target: Option<Target>,
}

/// An added language, with the search of each route.
struct Target {
    decoder: Arc<TargetDecoder>,
    searches: Searches,
}

/// Gathered over the batches, for notes and warnings after the last.
#[derive(Default)]
pub(super) struct Remarks {
    pub(super) blank: Vec<String>,
    untranslated: usize,
    has_clips: bool,
    /// The streams that some clip had.
    streams: BTreeSet<&'static str>,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        loaded: &'a Loaded,
        options: &'a CaptionOptions,
        events: &mut Events,
    ) -> Result<Self> {
        let (model, settings) = (&loaded.model, options.applied_to(loaded.config.0.clone())?);
        let language = options.language.as_deref().map(str::parse).transpose()?;
        let mut target = None;
        if let Some(language) = language.filter(|language| *language != settings.captioner.language)
        {
            let named =
                if options.has("translator.model") { &*settings.translator.model } else { "" };
            let decoder = loaded.language(&language, named, events)?;
            let search = |route| {
                let mut own = settings.clone();
                own.captioner = decoder.settings(model, route);
                options.applied_to(own).map(|own| own.captioner.search(false))
            };
            let (direct, pipeline) = (search(Route::Direct)?, search(Route::Pipeline)?);
            target = Some(Target { decoder, searches: Searches { direct, pipeline } });
        }
        let search = settings.captioner.search(model.text.is_some());
        let style = Style {
            detail: options.detail,
            neutral_people: settings.captioner.neutral_people,
            has_runners_up: true,
        };
        Ok(Self { loaded, options, settings, search, style, target })
    }

    /// The direct route has no English caption whose style could be changed.
    fn route(&self) -> Route {
        let is_styled = self.style.neutral_people || self.style.detail != Detail::Normal;
        let asked = if is_styled { Route::Pipeline } else { self.options.route };
        self.target.as_ref().map_or(asked, |target| target.decoder.route(asked))
    }

    pub(super) fn beam(&self) -> usize {
        match &self.target {
            Some(target) if self.route() == Route::Pipeline => target.searches.pipeline.beam,
            Some(target) => target.searches.direct.beam,
            None => self.search.beam,
        }
    }

    /// The feature streams, besides the frames, that the captions depend on.
    pub(super) fn streams(&self) -> Vec<StreamModel> {
        let (metadata, mut all) = (&self.loaded.model.metadata, Vec::new());
        let direct = self.target.as_ref().filter(|_| self.route() == Route::Direct);
        let kinds = direct
            .iter()
            .flat_map(|target| &target.decoder.metadata.streams)
            .chain(&metadata.streams);
        for model in kinds.map(|kind| kind.model.clone()).chain(metadata.centring.streams()) {
            if all.iter().all(|own: &StreamModel| own.stream_name() != model.stream_name()) {
                all.push(model);
            }
        }
        all
    }

    /// Passes each prediction to `sink`, and returns a message for each clip that cannot be read.
    pub(super) fn predict(
        &self,
        clips: Clips,
        events: &mut Events,
        sink: &mut dyn Sink,
    ) -> Result<Vec<String>> {
        let Search { min_words, max_words, .. } = self.search;
        if min_words > max_words {
            return Err(Error::Invalid(format!(
                "a caption cannot have at least {min_words} words and at most {max_words}; raise captioner.max_words"
            )));
        }
        self.check_style(events)?;
        let mut remarks = Remarks::default();
        let skipped = ranks::alone(|| match (clips, self.options.cut) {
            (Clips::Stored(features, ids), None) => {
                self.of_store(features, ids, &mut remarks, events, sink)
            }
            (Clips::Windows(video, seconds), _) => {
                self.of_videos(&[video.into()], Cut::Windows(seconds), &mut remarks, events, sink)
            }
            (Clips::Files(paths), Some(cut)) => {
                self.of_videos(paths, cut, &mut remarks, events, sink)
            }
            (_, Some(_)) => Err(Error::Invalid("only video files can be cut into segments".into())),
            (_, None) => {
                self.of_media(self.find(clips, events)?, "captioning", &mut remarks, events, sink)
            }
        })?;
        if let (Clips::Windows(..), Some(error)) = (clips, skipped.first()) {
            return Err(Error::Invalid(error.clone()));
        }
        let streams = self.streams().into_iter().map(|model| model.stream_name());
        for stream in
            streams.filter(|stream| remarks.has_clips && !remarks.streams.contains(stream))
        {
            let note = format!(
                "these clips are captioned without the {stream} stream that the model can use"
            );
            events.note(note);
        }
        if !remarks.blank.is_empty() {
            let (count, examples) = (remarks.blank.len(), examples(&remarks.blank));
            events
                .warn(format!("{count} clips are blank, so their captions are empty ({examples})"));
        }
        if let (Some(Target { decoder, .. }), count @ 1..) = (&self.target, remarks.untranslated) {
            let (own, wanted) = (&self.settings.captioner.language, &decoder.metadata.language);
            events.warn(format!(
                "{count} captions stay in {own}, since none in {wanted} kept their meaning; give `capsprout transfer` a --glossary or more text"
            ));
        }
        Ok(skipped)
    }

    fn check_style(&self, events: &mut Events) -> Result<()> {
        let (model, Style { detail, neutral_people, .. }) = (&self.loaded.model, self.style);
        let language = &model.settings.captioner.language;
        if !language.is_english() && (neutral_people || detail != Detail::Normal) {
            return Err(Error::Invalid(format!(
                "only English captions can be made neutral, brief or detailed, and this run's are in {language}"
            )));
        }
        if detail == Detail::Full && !model.checks_details() {
            events.warn("this run cannot check details against a clip, so it adds none; train again with a text tower");
        }
        Ok(())
    }

    fn of_store(
        &self,
        features: &FeatureStore,
        ids: Option<&[String]>,
        remarks: &mut Remarks,
        events: &mut Events,
        sink: &mut dyn Sink,
    ) -> Result<Vec<String>> {
        let (model, path) = (&self.loaded.model, features.path());
        let Known { clips, labels, skipped } =
            self.options.labels.of_store(features, ids, &self.settings, events)?;
        let (given, own) = (model.given(&labels, events)?, &model.metadata.backbone.name);
        if model.source(features)?.store.backbone.name != *own {
            let store = path.display();
            events.warn(format!("{store} names no backbone, and is taken to be from {own}"));
        }
        let missing = Vec::from_iter(clips.iter().filter(|id| features.row(id).is_none()));
        if !missing.is_empty() {
            let (count, all, examples) = (missing.len(), clips.len(), examples(&missing));
            let problem = format!(
                "there are no features for {count} of the {all} ids ({examples}); the store's ids.txt lists its clips"
            );
            return Err(Error::in_file(path, problem));
        }
        let wanted = clips.iter().filter(|id| !sink.has(id, None));
        let ids = Vec::from_iter(wanted.filter_map(|id| Some((id, features.row(id)?))));
        let size = at_once(self.loaded.model.device());
        in_batches_of(size, "captioning", &ids, events, |ids| {
            let mut found = ids.iter().zip(self.of_batch(features, ids, &given, remarks)?);
            found.try_for_each(|((id, _), found)| sink.add(id, None, found))?;
            sink.flush().map(|()| vec![(); ids.len()])
        })?;
        Ok(skipped)
    }

    /// A prediction for each (id, row of `features`).
    pub(super) fn of_batch(
        &self,
        features: &FeatureStore,
        ids: &[(&String, usize)],
        given: &BTreeMap<String, Given>,
        remarks: &mut Remarks,
    ) -> Result<Vec<Prediction>> {
        let (model, source) = (&self.loaded.model, self.loaded.model.source(features)?);
        let streams = self.streams().into_iter().filter(|model| model.is_in(features));
        remarks.has_clips = true;
        remarks.streams.extend(streams.map(|model| model.stream_name()));
        let blank = ids.iter().filter(|clip| model.is_blank(source, clip.1));
        remarks.blank.extend(blank.map(|clip| clip.0.clone()));
        let clips = ids.iter().map(|&(id, row)| (row, given.get(id).unwrap_or(&Given::Nothing)));
        let predict = |clips: &[(usize, &Given)]| {
            let mut all = model.predict(source, clips, &self.search, self.style)?;
            if let Some(Target { decoder, searches }) = &self.target {
                let rows = Vec::from_iter(clips.iter().map(|clip| clip.0));
                let spoken =
                    decoder.speak((model, source), &rows, &all, self.route(), *searches)?;
                for (own, (candidates, origin)) in all.iter_mut().zip(spoken) {
                    own.candidates = candidates;
                    own.is_untranslated = origin == Source::Untranslated;
                }
            }
            Ok(all)
        };
        let found =
            overlapped(&Vec::from_iter(clips), |clips| model.unless_blank(source, clips, predict))?;
        remarks.untranslated += found.iter().filter(|own| own.is_untranslated).count();
        cancel::check().map(|()| found)
    }
}
