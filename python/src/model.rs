//! A loaded model.

use std::path::PathBuf;

use capsprout::{
    CaptionOptions, Clips, Cut, Detail, FeatureStore, Frame, KnownLabels, Result, Route,
};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde::Deserialize;

use crate::jobs::Changes;
use crate::running::{Events, exception, json, request, run};

/// A frame's width, height, and RGB or RGBA bytes.
type Pixels = (u32, u32, PyBackedBytes);

#[pyclass(frozen, module = "capsprout._native")]
pub(crate) struct Model(capsprout::Model);

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Brief,
    Normal,
    Full,
}

#[derive(Deserialize)]
struct Call {
    features: Option<PathBuf>,
    ids: Option<Vec<String>>,
    labels: Option<PathBuf>,
    classes: Option<PathBuf>,
    segments: Option<PathBuf>,
    language: Option<String>,
    route: Route,
    detail: Level,
    window: Option<f64>,
    shots: bool,
    report: Option<PathBuf>,
    settings: Changes,
    explain: bool,
}

impl Call {
    fn options(&self) -> Result<CaptionOptions> {
        let mut options = CaptionOptions::default();
        self.settings.iter().try_for_each(|(key, value)| options.set(key, value))?;
        (options.language, options.report) = (self.language.clone(), self.report.clone());
        options.route = self.route;
        options.cut = self.window.map(Cut::Windows).or(self.shots.then_some(Cut::Shots));
        options.labels =
            KnownLabels::named(self.labels.clone(), self.classes.clone(), self.segments.clone());
        options.detail = match self.detail {
            Level::Brief => Detail::Brief,
            Level::Normal => Detail::Normal,
            Level::Full => Detail::Full,
        };
        Ok(options)
    }

    /// `[result, skipped]` as JSON.
    fn answer(&self, model: &capsprout::Model, given: Clips, events: Events) -> Result<String> {
        let store = self.features.as_ref().map(FeatureStore::open).transpose()?;
        let clips = store.as_ref().map_or(given, |store| Clips::Stored(store, self.ids.as_deref()));
        if self.explain {
            let explanation = model.explain_with(clips, &self.options()?, events)?;
            return Ok(json(&(&explanation, explanation.skipped())));
        }
        let captioned = model.caption_with(clips, &self.options()?, events)?;
        Ok(json(&(captioned.rows, captioned.skipped)))
    }
}

fn frame((width, height, bytes): &Pixels) -> Result<Frame> {
    match bytes.len() as u64 == 3 * u64::from(*width) * u64::from(*height) {
        true => Frame::from_rgb(*width, *height, bytes.to_vec()),
        false => Frame::from_rgba(*width, *height, bytes),
    }
}

#[pymethods]
impl Model {
    #[new]
    fn load(py: Python, folder: PathBuf, device: String) -> PyResult<Self> {
        run(py, None, move |_| capsprout::Model::load(folder, device.parse()?).map(Self))
    }

    fn languages(&self) -> Vec<String> {
        self.0.languages()
    }

    fn caption(
        &self,
        py: Python,
        paths: Vec<PathBuf>,
        frames: Vec<Vec<Pixels>>,
        asked: &str,
        on_event: Bound<PyAny>,
    ) -> PyResult<String> {
        let (call, model): (Call, _) = (request(asked)?, self.0.clone());
        let of_clip = |clip: &Vec<Pixels>| clip.iter().map(frame).collect();
        let clips = py.detach(|| frames.iter().map(of_clip).collect::<Result<Vec<Vec<Frame>>>>());
        let clips = clips.map_err(|error| exception(py, error))?;
        drop(frames);
        run(py, Some(&on_event), move |events| {
            let given = if clips.is_empty() { Clips::Files(&paths) } else { Clips::Frames(&clips) };
            call.answer(&model, given, events)
        })
    }

    fn pack(&self, py: Python, out: PathBuf) -> PyResult<()> {
        let model = self.0.clone();
        run(py, None, move |_| model.pack(out))
    }
}
