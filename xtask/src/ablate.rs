//! `cargo xtask ablate`: builds and runs benches/ablate. Linking the automatic fit into xtask would
//! slow the first build of every other task.

use crate::shell::{locate_release_binary, make_cargo_command, run_command};
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::process::Command;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Arguments {
    /// Arguments of the ablation binary; see `cargo xtask ablate --help`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    binary_arguments: Vec<OsString>,
}

/// Runs the binary in the caller's working directory, and exits with its status.
pub fn run_ablation(arguments: &Arguments) -> Result<()> {
    run_command(&mut make_cargo_command("build --release --package hueless-ablate"))?;
    let path = locate_release_binary("ablate");
    let status = Command::new(&path).args(&arguments.binary_arguments).status();
    let status = status.with_context(|| format!("cannot start {}", path.display()))?;
    std::process::exit(status.code().unwrap_or(1))
}
