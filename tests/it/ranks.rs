//! Jobs that `mpirun` starts on two ranks.

use std::process::Command;

use crate::resuming::ALL_STAGES;
use crate::runs::WEAK;
use crate::support::{QUICK, Workspace, send, start_until};

/// The second rank writes its process id to `second.pid`.
fn on_two_ranks(workspace: &Workspace, arguments: &str) -> Command {
    let rank =
        r#"[ "$OMPI_COMM_WORLD_RANK" = 0 ] || echo $$ > second.pid; exec "$0" "$@" --threads 1"#;
    let options = "mpirun -n 2 --allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 sh -c";
    workspace.command_under(&Vec::from_iter(options.split(' ').chain([rank])), arguments)
}

/// What the job printed, and what it said.
#[track_caller]
fn expect(workspace: &Workspace, arguments: &str, status: i32) -> [String; 2] {
    let output = on_two_ranks(workspace, arguments).output().unwrap();
    let printed = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{}", printed[1]);
    printed
}

#[test]
#[ignore = "needs Open MPI, and --features mpi"]
fn two_ranks_train_and_transfer_to_the_very_weights_of_one() {
    let workspace = Workspace::new();
    let train = |out: &str| {
        format!(
            "train demo --out {out} --json {QUICK} {ALL_STAGES} --set demo.clips=200 --set translator.batch=64"
        )
    };
    let [out, said] = expect(&workspace, &train("two"), 0);
    assert_eq!(out, workspace.run(&(train("one") + " --threads 1")).out);
    assert!(
        said.matches("iteration 2: growing trees\n").count() == 1 && !said.contains("warning"),
        "{said}"
    );
    workspace.assert_same_results("one", "two");
}

#[cfg(unix)]
#[test]
#[ignore = "needs Open MPI, and --features mpi"]
fn a_killed_rank_ends_the_job_which_goes_on_with_any_number_of_ranks() {
    let workspace = Workspace::with_data();
    let train =
        |out: &str| format!("{WEAK} --set refine.iterations=3 --set refine.epochs=100 --out {out}");
    workspace.run(&(train("whole") + " --threads 1"));
    for stage in ["iteration 2: training the captioner", "iteration 3: training the captioner"] {
        let (mut job, _said) = start_until(&mut on_two_ranks(&workspace, &train("killed")), stage);
        send("KILL", workspace.read("second.pid").trim().parse().unwrap());
        assert!(!job.wait().unwrap().success());
    }
    assert!(
        workspace.run(&(train("killed") + " --threads 1")).err.contains("resuming at iteration 3")
    );
    workspace.assert_same_results("whole", "killed");
}

#[test]
#[ignore = "needs Open MPI, and --features mpi"]
fn two_ranks_extract_the_store_of_one_and_tell_of_a_fault_once() {
    let workspace = Workspace::with_backbone();
    (10..45)
        .for_each(|number| workspace.draw(&format!("clips/{number}-{number}.png"), [number; 3]));
    workspace.write("clips/20-20.png", "broken");
    workspace.expect("extract clips --out one", 1);
    let [out, said] = expect(&workspace, "extract clips --out two", 1);
    assert!(
        out.contains("34 clips added") && said.matches("warning: skipped").count() == 1,
        "{out}{said}"
    );
    workspace.assert_same_results("one", "two");
    assert!(
        expect(&workspace, "extract clips --out clips", 1)[1]
            .contains("holds files, but no feature store")
    );
}

#[cfg(not(feature = "mpi"))]
#[test]
fn a_build_without_mpi_says_so_and_works_alone() {
    let workspace = Workspace::with_backbone();
    workspace.draw("a.png", [1; 3]);
    let output = workspace
        .command("extract a.png --out store")
        .env("SLURM_STEP_NUM_TASKS", "2")
        .output()
        .unwrap();
    assert!(
        output.status.success() && String::from_utf8(output.stderr).unwrap().contains("has no MPI")
    );
}
