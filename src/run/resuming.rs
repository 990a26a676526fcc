//! Decides whether a command may resume the run in its folder. It may if it would learn the same
//! things from the same clips, so following an error's advice never loses finished work.

use std::path::Path;

use base::{Error, Result};

use super::data_sets::DataSets;
use super::folder::{self, ClipManifest, Digests, RunFolder};
use crate::encoders::features::FeatureStore;
use crate::job::Events;
use crate::run::Config;
use crate::run::config::changed_inputs;

/// Prefixes of the input roles that can be compared clip by clip.
const ROLES_BY_CLIP: [&str; 6] =
    ["clips", "features", "labels", "class", "captions", "validation references"];

/// The settings with which a prepared run goes on, if `config` and the inputs are its own.
pub(super) fn resumed(
    run: &Path,
    config: &Config,
    given: &DataSets,
    digests: impl FnOnce() -> Result<Digests>,
) -> Result<Config> {
    let (stored, old) = (Config::of_run(run)?, folder::begun_with(run)?);
    let config = config.clone().transferring_as(&stored).begun_as(&stored);
    let mut changes = stored.conflicts_with(&config).join("; ");
    if changes.is_empty() {
        changes = changes_of_inputs(run, &config, given, old, digests()?)?;
    }
    if changes.is_empty() {
        return Ok(config);
    }
    let mut problem = format!(
        "this folder holds another run ({changes}); repeat its command, or train into a new folder"
    );
    let store = folder::features(run, "", 1);
    if FeatureStore::is_stacked(&store) {
        problem += &format!(", with --features {} to reuse what was extracted", store.display());
    }
    Err(Error::in_file(run, problem))
}

/// Empty if the files are the same, or say the same of every clip that the run uses.
fn changes_of_inputs(
    run: &Path,
    config: &Config,
    given: &DataSets,
    mut old: Digests,
    mut new: Digests,
) -> Result<String> {
    let changes = changed_inputs(&old, &new).join("; ");
    for digests in [&mut old, &mut new] {
        digests.retain(|role, _| !ROLES_BY_CLIP.iter().any(|start| role.starts_with(start)));
    }
    if changes.is_empty() || old != new {
        return Ok(changes);
    }
    let ClipManifest { used, skipped, .. } = folder::stored_manifest(run)?;
    let sets = given.read(&config.0, &mut Events(&mut |_| {}))?;
    Ok(used.difference(&sets, &skipped).map_or_else(String::new, |clips| changes + &clips))
}

/// Says that an unfinished run goes on, and stores its new batches and beams.
pub(super) fn go_on(
    folder: &RunFolder,
    config: &Config,
    iteration: usize,
    events: &mut Events,
) -> Result<()> {
    events.note(format!("resuming at iteration {iteration}"));
    let stored = Config::of_run(&folder.path)?;
    stored.warnings_beyond(config).for_each(|warning| events.warn(warning));
    let changes = stored.changes_to(config);
    if changes.is_empty() {
        return Ok(());
    }
    events.note(format!("going on with other sizes ({})", changes.join("; ")));
    folder.save_config(&stored.with_memory_settings_of(config))
}

/// Says that a run is finished, and which changes to its command therefore do nothing.
pub(super) fn leave_finished(
    run: &Path,
    config: &Config,
    given: &DataSets,
    events: &mut Events,
) -> Result<()> {
    events.note("this run is already finished");
    let changes = Config::of_run(run)?.changes_to(config);
    if !changes.is_empty() {
        events.warn(format!(
            "it keeps the sizes that it had ({}); to use the new ones, train into a new folder",
            changes.join("; ")
        ));
    }
    let ClipManifest { used, skipped, .. } = folder::stored_manifest(run)?;
    if !skipped.reasons.is_empty() {
        let mut sets = given.read(&config.0, &mut Events(&mut |_| {}))?;
        used.restore_ids(&mut sets);
        used.remaining_errors(&sets, &skipped, events);
    }
    Ok(())
}
