//! A run that is stopped, by whatever means, ends as if it was not.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::Stdio;
use std::time::Instant;

use capsprout::{Config, Device, Event};
use rand::{Rng, SeedableRng};

use crate::runs::{WEAK, inputs};
use crate::support::{QUICK, Workspace, send, start_until};

/// With [`QUICK`], every stage of the demo in a few seconds.
pub const ALL_STAGES: &str = "--set demo.spanish=true --set refine.iterations=3 --set refine.epochs=4 \
    --set translator.min_steps=150 --set translator.epochs=2";

#[test]
fn a_run_that_was_stopped_anywhere_ends_with_the_same_bytes() {
    let workspace = Workspace::with_data();
    let frozen = [("refine.folds", "2")];
    let joint = [("refine.concept_weight", "0.1"), ("refine.own_captions", "3")];
    for (name, changes) in [("frozen", &frozen[..]), ("joint", &joint)] {
        let mut config = Config::load(workspace.path("small.toml")).unwrap();
        changes
            .iter()
            .chain(&[("refine.iterations", "4")])
            .for_each(|(key, value)| config.set(key, value).unwrap());
        let (whole, broken) = (format!("{name}-whole"), format!("{name}-broken"));
        let mut notes = Vec::new();
        let mut train = |folder: &str, stop_at: &str| {
            let watch = |event: &Event| match event {
                Event::Stage { name, .. } if name == stop_at => resume_unwind(Box::new(())),
                Event::Note { text, .. } if text.starts_with("resuming at") => {
                    notes.push(text.clone())
                }
                _ => {}
            };
            catch_unwind(AssertUnwindSafe(|| {
                capsprout::train(
                    &config,
                    &inputs(&workspace),
                    workspace.path(folder),
                    Device::Cpu,
                    watch,
                )
                .unwrap()
            }))
            .is_ok()
        };
        assert!(train(&whole, ""));
        for stage in [
            "training RotatE",
            "comparing the clips with the corpus",
            "iteration 2: captioning",
            "iteration 4: training the captioner",
        ] {
            assert!(!train(&broken, stage), "{stage}");
        }
        assert!(train(&broken, ""));
        assert_eq!(notes, [1, 2, 4].map(|iteration| format!("resuming at iteration {iteration}")));
        workspace.assert_same_results(&whole, &broken);
    }
}

/// `CAPSPROUT_KILLS=50` makes it that many kills of the whole demo.
#[test]
fn kills_at_random_moments_change_no_byte() {
    let asked = std::env::var("CAPSPROUT_KILLS").ok().map(|count| count.parse().unwrap());
    let settings = if asked.is_some() { String::new() } else { format!("{QUICK} {ALL_STAGES}") };
    let (workspace, start) = (Workspace::new(), Instant::now());
    workspace.run(&format!("train demo --out whole {settings}"));
    let (whole, mut generator) = (start.elapsed(), base::random::Generator::seed_from_u64(1));
    let mut kills = BTreeMap::<String, usize>::new();
    while kills.values().sum::<usize>() < asked.unwrap_or(6) {
        let _ = std::fs::remove_dir_all(workspace.path("killed"));
        loop {
            let mut command = workspace.command(&format!("train demo --out killed {settings}"));
            let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
            // Squared, so that some kills strike as the last is being made good.
            std::thread::sleep(whole.mul_f64(0.5 * generator.random::<f64>().powi(2)));
            child.kill().unwrap();
            let output = child.wait_with_output().unwrap();
            let said = String::from_utf8(output.stderr).unwrap();
            assert!(!said.contains("error") && !said.contains("damaged"), "{said}");
            if output.status.success() {
                break;
            }
            *kills.entry(said.lines().last().unwrap_or("starting").into()).or_default() += 1;
        }
        workspace.assert_same_results("whole", "killed");
    }
    println!("{kills:#?}");
}

#[cfg(unix)]
#[test]
fn ctrl_c_and_sigterm_save_the_step_and_stop() {
    let workspace = Workspace::with_data();
    let train = |out: &str| format!("{WEAK} --set refine.epochs=150 --out {out}");
    workspace.run(&train("whole"));
    for signal in ["INT", "TERM"] {
        let (mut child, said) = start_until(
            &mut workspace.command(&train(signal)),
            "iteration 2: training the captioner",
        );
        send(signal, child.id());
        assert!(
            said.last()
                .unwrap()
                .unwrap()
                .starts_with("interrupted; the same command goes on from whatever")
        );
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert!(workspace.run(&train(signal)).err.contains("training the captioner at step"));
        workspace.assert_same_results("whole", signal);
    }
}

/// A limit on the size of files stands for the disk, and rises until the run gets through.
#[cfg(unix)]
#[test]
fn a_full_disk_is_named_and_loses_nothing() {
    let workspace = Workspace::with_data();
    workspace.run(&format!("{WEAK} --out whole"));
    let mut refusals = 0;
    for blocks in (0..).map(|power| 1 << power) {
        let limited = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" \"$@\"");
        let output = workspace
            .command_under(&["sh", "-c", &limited], &format!("{WEAK} --out full"))
            .output()
            .unwrap();
        if output.status.success() {
            break;
        }
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && said.contains("make room and repeat"), "{said}");
        assert!(
            workspace.files("full").iter().all(|file| !file
                .0
                .to_str()
                .unwrap()
                .ends_with(".unfinished"))
        );
        refusals += 1;
    }
    assert!(refusals > 5);
    workspace.run(&format!("{WEAK} --out full"));
    workspace.assert_same_results("whole", "full");
}

#[test]
fn a_torn_checkpoint_gives_way_to_the_one_before() {
    let workspace = Workspace::with_data();
    let train = |out: &str| {
        format!(
            "{WEAK} --set refine.iterations=4 --set refine.patience=9 --set refine.epochs=30 --out {out}"
        )
    };
    workspace.run(&train("whole"));
    let (mut child, _said) =
        start_until(&mut workspace.command(&train("torn")), "iteration 4: growing trees");
    child.kill().and_then(|()| child.wait()).unwrap();
    let whole = std::fs::read(workspace.path("torn/checkpoint-3.safetensors")).unwrap();
    workspace.write("torn/checkpoint-3.safetensors", &whole[..whole.len() / 2]);
    let said = workspace.run(&train("torn")).err;
    assert!(said.contains("iteration 3 is done again") && !said.contains("iteration 2"), "{said}");
    workspace.assert_same_results("whole", "torn");
}

#[test]
fn the_number_of_threads_changes_no_weight_of_the_demo() {
    let workspace = Workspace::new();
    for threads in [1, 3] {
        workspace
            .run(&format!("train demo --out {threads} --threads {threads} {QUICK} {ALL_STAGES}"));
    }
    workspace.assert_same_results("1", "3");
}
