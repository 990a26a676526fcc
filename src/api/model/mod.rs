//! A trained run, opened for captioning.

mod cache;
mod call;
mod loading;
mod media;
mod options;
mod output;
mod results;
mod sink;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::Result;

use super::Cue;
use crate::encoders::ClipEncoder;
use crate::encoders::features::{FeatureStore, StreamEncoder};
use crate::inputs::media::Clip;
use crate::inspect::report::NewClips;
use crate::inspect::{Explanation, Provenance, model_card};
use crate::job::{Device, Event, Events};
use crate::knowledge::MODEL_FOLDER;
use crate::model::{Candidate, CaptionModel};
use crate::run::{self, Config};
use crate::transfer::{Route, TargetDecoder};
use cache::Cache;
use call::Call;
pub use options::{CaptionOptions, Clips, Cut};
pub use output::{Format, Output};
pub use results::{CaptionRow, Captioned};
use sink::{Reporting, Sink};

/// A trained captioner. Any number of threads can caption with one at once, each with its own
/// [`CaptionOptions`]. Its backbone and its languages are loaded at first use, and then kept.
///
/// ```no_run
/// use capsprout::{CaptionOptions, Clips, Device, Frame, Model};
///
/// let model = Model::load("run", Device::Auto)?;
/// let mut options = CaptionOptions::default();
/// options.set("captioner.max_words", "8")?;
/// let clip = vec![Frame::from_rgb(64, 48, vec![0; 64 * 48 * 3])?];
/// let rows = model.caption_with(Clips::Frames(&[clip]), &options, |_| {})?.rows;
/// # Ok::<(), capsprout::Error>(())
/// ```
#[derive(Clone)]
pub struct Model {
    /// Shared by its clones.
    loaded: Arc<Loaded>,
    /// For the methods that take no options.
    options: CaptionOptions,
}

struct Loaded {
    run: PathBuf,
    config: Config,
    model: CaptionModel,
    backbones: Cache<dyn ClipEncoder>,
    streams: Cache<StreamEncoder>,
    languages: Cache<TargetDecoder>,
}

impl Model {
    /// Opens the best iteration so far of a run folder.
    pub fn load(run: impl AsRef<Path>, device: Device) -> Result<Self> {
        let (run, mut config) = (run.as_ref().to_owned(), Config::of_run(run)?);
        // On another machine the backbone's folder may be gone, so the backbone is found by name.
        if !Path::new(&config.0.backbone.model).is_dir() {
            config.0.backbone.model.clear();
        }
        let model = run::load_model(&run, &config.0, device)?;
        let (backbones, streams, languages) = Default::default();
        let loaded = Loaded { run, config, model, backbones, streams, languages }.into();
        Ok(Self { loaded, options: CaptionOptions::default() })
    }

    /// Captions clips, through the backbone and the frame sampling that the model was trained with.
    /// A clip's caption does not depend on its id or on the other clips. A blank clip's is empty.
    ///
    /// # Errors
    ///
    /// If a path holds no clips, an id is not in its store, a store is from another backbone, the
    /// labels cannot be read, the model lacks the language, or ffmpeg or the backbone cannot be had.
    pub fn caption_with(
        &self,
        clips: Clips,
        options: &CaptionOptions,
        on_event: impl FnMut(&Event),
    ) -> Result<Captioned> {
        let mut all = Captioned::default();
        let mut add = |id: &str, clip: Option<&Clip>, found| all.add(id, clip, found);
        let skipped = self.predict(clips, options, &mut add, on_event)?;
        Ok(Captioned { skipped, ..all })
    }

    /// Like [`caption_with`](Self::caption_with), but writes each row as soon as it is made, and
    /// holds none. Returns a message for each clip that could not be read.
    ///
    /// # Errors
    ///
    /// Also if the output is a file that another model or other options began, or that was changed.
    pub fn caption_into(
        &self,
        clips: Clips,
        options: &CaptionOptions,
        output: &mut Output,
        on_event: impl FnMut(&Event),
    ) -> Result<Vec<String>> {
        let cut = if let Clips::Windows(_, seconds) = clips {
            Some(Cut::Windows(seconds))
        } else {
            options.cut
        };
        let store = if let Clips::Stored(store, _) = clips {
            store.path().canonicalize().ok()
        } else {
            None
        };
        output.begin(cut, || {
            let weights = CaptionModel::digest(&self.loaded.run.join(MODEL_FOLDER))?;
            let language = options.language.as_deref().map(str::parse).transpose()?;
            let added = language
                .map(|own| run::LanguageFolder::new(&self.loaded.run, &own).digest())
                .transpose()?;
            Ok(format!("{weights} {added:?} {} {cut:?} {store:?}", options.fingerprint()))
        })?;
        self.predict(clips, options, output, on_event)
    }

    fn predict(
        &self,
        clips: Clips,
        options: &CaptionOptions,
        sink: &mut dyn Sink,
        mut on_event: impl FnMut(&Event),
    ) -> Result<Vec<String>> {
        let events = &mut self.loaded.config.warning(&mut on_event);
        let call = Call::new(&self.loaded, options, events)?;
        let Some(path) = &options.report else { return call.predict(clips, events, sink) };
        let report = NewClips::new(&self.loaded.run, path, clips.stored_footage()?)?;
        let mut reporting = Reporting { report, model: &self.loaded.model, sink };
        let skipped = call.predict(clips, events, &mut reporting)?;
        reporting.report.write(events).map(|()| skipped)
    }

    /// Captions clips in the run's own language, with each clip's concepts, attention, roots and
    /// trees, and the reason for each edge.
    pub fn explain_with(
        &self,
        clips: Clips,
        options: &CaptionOptions,
        mut on_event: impl FnMut(&Event),
    ) -> Result<Explanation> {
        let Loaded { run, config, model, .. } = &*self.loaded;
        let (mut all, events) = (Explanation::default(), &mut config.warning(&mut on_event));
        let provenance = Provenance::load(&run.join(MODEL_FOLDER))?;
        let mut options = options.clone();
        options.language = None;
        let call = Call::new(&self.loaded, &options, events)?;
        let mut add = |id: &str, _: Option<&Clip>, found| all.add(id, found, model, &provenance);
        all.skipped = call.predict(clips, events, &mut add)?;
        Ok(all)
    }

    /// The tags of its own language, and then of those that [`transfer`](crate::transfer()) added.
    pub fn languages(&self) -> Vec<String> {
        self.loaded.languages()
    }

    /// Copies what captioning needs of this model's run into the new or empty folder `out`, which
    /// [`Model::load`] opens like the run, with a model card as `README.md`. Features, logs, the report, the clips' records and all
    /// paths are left out. The corpus's sentences are part of the model, and go with it.
    ///
    /// # Errors
    ///
    /// If `out` already holds files or lies in the run, or a file cannot be copied.
    pub fn pack(&self, out: impl AsRef<Path>) -> Result<()> {
        let Loaded { run, model, .. } = &*self.loaded;
        run::pack(run, &model_card(run, model)?, out.as_ref())
    }
}

/// Shorthands, which use the options that [`set`](Self::set) and [`speak`](Self::speak) gave this
/// handle. Its clones keep their own options.
impl Model {
    /// This handle's options.
    pub fn options(&self) -> &CaptionOptions {
        &self.options
    }

    /// As [`CaptionOptions::set`].
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        self.options.set(key, value)
    }

    /// Loads one of its [`languages`](Self::languages), and captions in it from now on.
    pub fn speak(
        &mut self,
        language: &str,
        route: Route,
        mut on_event: impl FnMut(&Event),
    ) -> Result<()> {
        let mut options = self.options.clone();
        (options.language, options.route) = (Some(language.into()), route);
        Call::new(&self.loaded, &options, &mut Events(&mut on_event))?;
        self.options = options;
        Ok(())
    }

    /// The beam width, and so the most candidates that a clip has.
    pub fn beam(&self) -> usize {
        let call = Call::new(&self.loaded, &self.options, &mut Events(&mut |_| {}));
        call.map_or(self.loaded.model.search().beam, |call| call.beam())
    }

    /// The caption of each stored clip that `ids` names.
    pub fn caption(
        &self,
        features: &FeatureStore,
        ids: &[String],
        on_event: impl FnMut(&Event),
    ) -> Result<BTreeMap<String, String>> {
        Ok(self.caption_with(Clips::Stored(features, Some(ids)), &self.options, on_event)?.captions)
    }

    /// The beam's candidates for each stored clip that `ids` names, the best first.
    pub fn candidates(
        &self,
        features: &FeatureStore,
        ids: &[String],
        on_event: impl FnMut(&Event),
    ) -> Result<BTreeMap<String, Vec<Candidate>>> {
        let clips = Clips::Stored(features, Some(ids));
        Ok(self.caption_with(clips, &self.options, on_event)?.candidates)
    }

    /// Captions [`Clips::Files`].
    pub fn caption_files(
        &self,
        paths: &[PathBuf],
        on_event: impl FnMut(&Event),
    ) -> Result<Captioned> {
        self.caption_with(Clips::Files(paths), &self.options, on_event)
    }

    /// Captions [`Clips::Windows`].
    pub fn caption_windows(
        &self,
        video: impl AsRef<Path>,
        seconds: f64,
        on_event: impl FnMut(&Event),
    ) -> Result<Vec<Cue>> {
        let clips = Clips::Windows(video.as_ref(), seconds);
        Ok(self.caption_with(clips, &self.options, on_event)?.cues())
    }

    /// Explains [`Clips::Stored`].
    pub fn explain(
        &self,
        features: &FeatureStore,
        ids: &[String],
        on_event: impl FnMut(&Event),
    ) -> Result<Explanation> {
        self.explain_with(Clips::Stored(features, Some(ids)), &self.options, on_event)
    }

    /// Explains [`Clips::Files`].
    pub fn explain_files(
        &self,
        paths: &[PathBuf],
        on_event: impl FnMut(&Event),
    ) -> Result<Explanation> {
        self.explain_with(Clips::Files(paths), &self.options, on_event)
    }
}
