//! A run folder from a stranger is only data.
#![cfg(unix)]

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::runs::WEAK;
use crate::support::Workspace;

const TRANSFER: &str = "transfer run --to es --parallel p.en p.es --keep-unusable";

fn trained() -> Workspace {
    let workspace = Workspace::with_data();
    workspace.run(&format!("{WEAK} --out run"));
    workspace.write("p.en", "a dog\n");
    workspace.write("p.es", "un perro\n");
    workspace
}

#[test]
fn no_command_reads_or_writes_through_a_link_or_a_pipe() {
    let workspace = trained();
    workspace.write("private/secret", "mine");
    let train = format!("{WEAK} --out run");
    for (name, target) in [
        ("config.toml", "private/secret"),
        ("model/sentences.txt", "private/secret"),
        ("events.jsonl", "private/secret"),
        (".lock", "private/secret"),
        ("report.html.unfinished", "private/new"),
        ("languages", "private"),
        ("iterations/2.jsonl", ""),
    ] {
        let (path, aside) = (workspace.path("run").join(name), workspace.path("aside"));
        let existed = fs::rename(&path, &aside).is_ok();
        match target {
            "" => assert!(Command::new("mkfifo").arg(&path).status().unwrap().success()),
            _ => symlink(workspace.path(target), &path).unwrap(),
        }
        for command in [
            "caption run --features features",
            "inspect run",
            "report run",
            "export run",
            &train,
            TRANSFER,
        ] {
            workspace.refuses(command, 1, &format!("{name}: this is a link that leads outside"));
        }
        fs::remove_file(&path).unwrap();
        assert_eq!(fs::rename(&aside, &path).is_ok(), existed);
    }
    assert_eq!(workspace.files("private"), [("secret".into(), b"mine".to_vec())]);

    symlink(workspace.path("private"), workspace.path("run/my-notes")).unwrap();
    symlink("..", workspace.path("run/model/loop")).unwrap();
    workspace.refuses("inspect run", 1, "my-notes: this is a link");
    fs::remove_file(workspace.path("run/model/loop")).unwrap();
    workspace.run("inspect run");
}

#[test]
fn features_that_a_run_names_are_used_only_if_it_was_trained_on_them() {
    let workspace = trained();
    workspace.run(&format!("train demo --out other --seed 5 {}", crate::support::QUICK));
    let material = workspace.read("run/material.json");
    for path in ["other/demo/features", "labels.csv", "."] {
        workspace
            .write("run/material.json", material.replace("/features\"", &format!("/{path}\"")));
        workspace.refuses(TRANSFER, 1, "not those that it was trained on");
    }
}

#[test]
fn a_backbone_that_a_run_names_is_used_only_if_it_has_the_runs_weights() {
    let workspace = Workspace::new();
    workspace.add_fixture("run-v2", "run");
    workspace.add_fixture("backbones/dinov2", "other");
    let config = workspace.read("run/config.toml").replacen("model = \"\"", "model = \"other\"", 1);
    workspace.write("run/config.toml", config);
    workspace.refuses("caption run run/pictures", 1, "not from dinov2@");
}

#[test]
fn a_backbone_that_only_the_run_names_is_not_downloaded() {
    let workspace = Workspace::new();
    workspace.add_fixture("run-v2", "run");
    let model = workspace.read("run/model/model.json");
    workspace.write(
        "run/model/model.json",
        model.replace("google/siglip-base-patch16-224", "stranger/siglip"),
    );
    let config = workspace.read("run/config.toml");
    workspace.write(
        "run/config.toml",
        config.replacen("model = \"\"", "model = \"stranger/siglip\"", 1),
    );

    let (hub, caption) = (TcpListener::bind("127.0.0.1:0").unwrap(), "caption run run/pictures");
    let mut command = workspace.command(caption);
    command.env("HF_ENDPOINT", format!("http://{}", hub.local_addr().unwrap()));
    let output = command.env_remove("HF_HUB_OFFLINE").env("HF_TOKEN", "secret").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.contains("not downloaded unless you name it"), "{said}");
    hub.set_nonblocking(true).unwrap();
    assert!(hub.accept().is_err(), "the hub was asked");

    let named = format!("{caption} --backbone stranger/siglip");
    workspace.refuses(&named, 1, "cannot get config.json of stranger/siglip");
    // Once the user has downloaded it, the run needs no option.
    workspace.add_fixture("backbones/siglip", "hub/models--stranger--siglip/snapshots/tiny");
    workspace.write("hub/models--stranger--siglip/refs/main", "tiny");
    assert_eq!(workspace.run(caption).out.lines().count(), 4);
}
