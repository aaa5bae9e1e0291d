//! Help texts and shell completions. Run with `INSTA_UPDATE=always` to update the snapshots.

use crate::sandbox::*;

const COMMANDS: &str = "demo fit backtest predict forecast fill total compare curve response show export bound completions";

fn get_help(sandbox: &Sandbox, command: &str) -> String {
    // clap wraps to `COLUMNS` when there is no terminal, and colours if `CLICOLOR_FORCE` is set.
    let mut command = sandbox.hueless_command(&format!("{command} --help"));
    let (help, _) = run_expecting_success(command.env("COLUMNS", "100").env("NO_COLOR", "1"));
    help.replace("hueless.exe", "hueless")
}

#[test]
fn help_matches_snapshots() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!("hueless", get_help(&sandbox, ""));
    for command in COMMANDS.split(' ') {
        insta::assert_snapshot!(command, get_help(&sandbox, command));
    }
}

#[test]
fn every_command_has_examples_and_completions() {
    let sandbox = Sandbox::new();
    let script = sandbox.run("completions bash");
    for command in COMMANDS.split(' ') {
        assert_contains(&get_help(&sandbox, command), &format!("\n  hueless {command}"));
        assert_contains(&script, command);
    }
}
