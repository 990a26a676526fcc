use std::cell::Cell;
use std::fs;
use std::path::Path;

use base::random;
use candle_core::{Device, Tensor};
use nn::Optimiser;
use nn::fused::values;
use nn::testing::new_parameters;
use rand::Rng;

use super::*;
use crate::job::{Events, storage};

const STEPS: usize = 8;

/// Returns the weight, or the error, and how many steps were taken. A `slow` step outlasts the
/// save timer, so it is saved, and the loss of the next is NaN.
fn train(folder: &Path, slow: Option<usize>, is_validated: bool) -> (Result<Vec<f32>>, usize) {
    train_in_steps(folder, slow, is_validated, 2)
}

/// Trains for four epochs of `steps_of_epoch` steps.
fn train_in_steps(
    folder: &Path,
    slow: Option<usize>,
    is_validated: bool,
    steps_of_epoch: usize,
) -> (Result<Vec<f32>>, usize) {
    let (mut parameters, taken) = (new_parameters(), Cell::new(0));
    let weight = parameters.uniform("weight", 3, 1.0).unwrap();
    let validate = |epochs: usize, _: &mut Events| Ok(Some(-(epochs as f64)));
    let stage = Stage {
        id: StageId::RotatE,
        seed: 0,
        steps: STEPS / 2 * steps_of_epoch,
        steps_of_epoch,
        models: &[&parameters],
        judge: is_validated.then_some(&validate),
        batch_setting: "toy.batch",
        rate_setting: Some("toy.rate"),
        checkpoints: &Checkpoints(folder.into()),
    };
    let plan = |generator: &mut _| random::shuffled([1.0, 2.0, 3.0, 4.0], generator);
    let optimisers = [&mut Optimiser::adam(stage.models, 0.0).unwrap()];
    let ended =
        stage.run(optimisers, &mut Events(&mut |_| {}), plan, |targets, step, [optimiser]| {
            if slow == Some(step.number) {
                std::thread::sleep(SaveTimer::SHORTEST);
            }
            let is_spoilt = slow.is_some_and(|slow| step.number > slow);
            let target =
                if is_spoilt { f64::NAN } else { targets[0] + step.generator().random::<f64>() };
            taken.set(taken.get() + 1);
            optimiser.step(&(&weight - target)?.sqr()?.sum_all()?, step.rate(0.1))
        });
    (ended.map(|_| values(&weight).unwrap()), taken.get())
}

#[test]
fn a_stage_that_diverged_names_the_setting_and_goes_on_exactly_from_its_last_save() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [whole, stopped] = folders.each_ref().map(tempfile::TempDir::path);
    let message = train(stopped, Some(2), false).0.unwrap_err().to_string();
    assert!(message.contains("step 4") && message.contains("lower toy.rate"), "{message}");
    let expected = train(whole, None, false).0.unwrap();
    let (resumed, taken) = train(stopped, None, false);
    assert_eq!((resumed.unwrap(), taken), (expected.clone(), STEPS - 3));
    let (again, taken) = train(stopped, None, false);
    assert_eq!((again.unwrap(), taken), (expected, 0));
}

#[test]
fn with_another_batch_a_stage_goes_on_from_the_start_of_its_epoch_or_stays_finished() {
    let folder = tempfile::tempdir().unwrap();
    // It is saved half way through its third epoch.
    assert!(train(folder.path(), Some(4), false).0.is_err());
    let (weight, taken) = train_in_steps(folder.path(), None, false, 4);
    assert_eq!(taken, 2 * 4);
    for steps_of_epoch in [1, 2] {
        let (again, taken) = train_in_steps(folder.path(), None, false, steps_of_epoch);
        assert_eq!((&again.unwrap(), taken), (weight.as_ref().unwrap(), 0));
    }
}

#[test]
fn the_best_epoch_is_kept_also_from_a_checkpoint_that_counts_epochs() {
    let folder = tempfile::tempdir().unwrap();
    assert!(train(folder.path(), Some(1), true).0.is_err());
    let path = folder.path().join("training-RotatE.safetensors");
    let mut saved = storage::read_tensors(&path).unwrap();
    let after_one = values(&saved["weight"]).unwrap();
    saved.retain(|name, _| !name.starts_with("schedule.") || name == "schedule.best");
    saved.insert("schedule.epochs".into(), Tensor::new(1u32, &Device::Cpu).unwrap());
    storage::write_tensors(&path, saved).unwrap();
    let (kept, taken) = train(folder.path(), None, true);
    assert_eq!((kept.unwrap(), taken), (after_one, STEPS - 2));
}

#[test]
fn a_stage_whose_checkpoint_is_torn_or_has_a_wrong_bit_begins_again() {
    let folder = tempfile::tempdir().unwrap();
    let expected = train(folder.path(), None, false).0.unwrap();
    let path = folder.path().join("training-RotatE.safetensors");
    let mut bytes = fs::read(&path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    for length in [0, bytes.len() / 2, bytes.len()] {
        fs::write(&path, &bytes[..length]).unwrap();
        let (found, taken) = train(folder.path(), None, false);
        assert_eq!((found.unwrap(), taken), (expected.clone(), STEPS));
    }
}

#[test]
fn a_journal_cut_at_any_byte_keeps_its_whole_batches_and_is_made_good() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoints = Checkpoints(folder.path().into());
    let items = Vec::from_iter(0..2 * BATCH + 5);
    let batches_mapped = || {
        let mut mapped = 0;
        let events = &mut Events(&mut |_| {});
        let found = checkpoints.in_batches(StageId::Captions(2), &items, events, |batch| {
            mapped += 1;
            Ok(batch.iter().map(|item| item % 100).collect())
        });
        assert_eq!(found.unwrap(), Vec::from_iter(items.iter().map(|item| item % 100)));
        mapped
    };
    assert_eq!([batches_mapped(), batches_mapped()], [3, 0]);
    let path = folder.path().join("iteration-2-captioning.v2.batches");
    let (whole, batch) = (fs::read(&path).unwrap(), 13 * BATCH);
    for length in 0..whole.len() {
        fs::write(&path, &whole[..length]).unwrap();
        assert_eq!(batches_mapped(), 3 - length / batch);
        assert_eq!(fs::read(&path).unwrap(), whole);
    }
    fs::write(&path, [&whole[..batch], &vec![0; whole.len()]].concat()).unwrap();
    assert_eq!(batches_mapped(), 2);
}

#[test]
fn a_journal_gives_any_result_from_disk_and_refuses_one_that_has_changed() {
    let folder = tempfile::tempdir().unwrap();
    let (items, events) = (Vec::from_iter(0..BATCH + 3), &mut Events(&mut |_| {}));
    let map = |batch: &[usize]| Ok(batch.iter().map(|&item| "a".repeat(item)).collect());
    let journal = Checkpoints(folder.path().into()).journal(
        StageId::Writing,
        &items,
        &Device::Cpu,
        events,
        map,
    );
    let (journal, last) = (journal.unwrap(), BATCH + 2);
    assert_eq!(journal.get_each(&[last, 0, 2]).unwrap(), ["a".repeat(last).as_str(), "", "aa"]);
    let path = folder.path().join("writing.v2.batches");
    let mut bytes = fs::read(&path).unwrap();
    *bytes.last_mut().unwrap() = b'b';
    fs::write(&path, bytes).unwrap();
    assert!(journal.get(last).unwrap_err().to_string().contains("repeat the command"));
}

#[test]
fn overlapping_batches_are_the_same_batches_on_any_number_of_threads() {
    let items = Vec::from_iter(0..9 * BATCH + 3);
    let map = |batch: &[usize]| Ok(vec![(batch[0], batch.len()); batch.len()]);
    let expected = Vec::from_iter(items.chunks(BATCH).flat_map(|batch| map(batch).unwrap()));
    for threads in [1, 3, 16] {
        let folder = tempfile::tempdir().unwrap();
        let (checkpoints, stage) = (Checkpoints(folder.path().into()), StageId::Writing);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let journal = pool.install(|| {
            checkpoints.journal(stage, &items, &Device::Cpu, &mut Events(&mut |_| {}), map)
        });
        assert_eq!(journal.unwrap().all().unwrap(), expected);
    }
}

#[test]
fn a_gpu_that_is_full_names_the_setting_to_lower() {
    let full =
        || Error::from(candle_core::Error::Msg("DriverError(CUDA_ERROR_OUT_OF_MEMORY)".into()));
    assert!(full().to_string().contains("lower captioner.beam"));
    assert!(full().relieved_by("toy.batch").to_string().contains("lower toy.batch"));
}
