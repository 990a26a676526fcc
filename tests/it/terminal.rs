//! What the command prints, and where.

use crate::support::{QUICK, Workspace};

#[test]
fn quiet_leaves_only_results_and_a_log_has_no_escape_codes() {
    let workspace = Workspace::new();
    let quiet = workspace.run(&format!("train demo --out run --quiet {QUICK}"));
    assert!(quiet.err.is_empty() && quiet.out.contains("Stopped because"), "{}", quiet.err);
    let logged = workspace.run(&format!("train demo --out other {QUICK}")).err;
    assert!(logged.contains("growing trees\n") && !logged.contains(['\x1b', '\r']));
    assert!(!workspace.expect("inspect \x1b[2J -q", 1).err.contains('\x1b'));
}

#[test]
fn no_color_overrules_a_wish_for_colour() {
    let workspace = Workspace::new();
    let has_colour = |no_color: &str| {
        let mut command = workspace.command("--help");
        command
            .env("CLICOLOR_FORCE", "1")
            .env("NO_COLOR", no_color)
            .output()
            .unwrap()
            .stdout
            .contains(&0x1b)
    };
    assert!(has_colour("") && !has_colour("1"));
}

#[test]
fn every_shell_gets_completions_of_commands_and_options() {
    let workspace = Workspace::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = workspace.run(&format!("completions {shell}")).out;
        assert!(script.contains("transfer") && script.contains("target-text"), "{shell}");
    }
}
