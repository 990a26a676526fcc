//! The demo: draws its clips into the run folder, trains on them, and adds Spanish.

use std::path::Path;

use base::Result;

use crate::job::{Device, Events, ranks};
use crate::model::CaptionModel;
use crate::run::{self, Config, Inputs, RunFolder, TrainedRun, demo};

/// Of the `inputs`, only the steering rules count.
pub(super) fn train(
    config: &Config,
    inputs: &Inputs,
    out: &Path,
    device: Device,
    events: &mut Events,
) -> Result<TrainedRun> {
    // A GPU that is missing should leave no folder behind.
    let folder = device.open().and_then(|_| RunFolder::open(out))?;
    let files = &folder.demo()?;
    if !CaptionModel::is_prepared(&folder.model()) {
        events.stage("drawing the demo's clips", 0);
        ranks::lead(|| demo::write(files, &config.0.demo, config.0.seed))?;
    }
    let inputs = Inputs { steering: inputs.steering.clone(), ..demo::inputs(files) };
    let mut run = run::train(config, &inputs, || Ok(folder), device, events)?;
    if config.0.demo.spanish {
        let (language, texts) = demo::spanish(files)?;
        let config = run.config.clone().with_memory_settings_of(config);
        run.has_changed |=
            run::add_language(&run.folder.history, language, &config, &texts, device, events)?.1;
    }
    Ok(run)
}
