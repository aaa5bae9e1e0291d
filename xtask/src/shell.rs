//! Runs subprocesses in the workspace root.

use anyhow::{Context, Result, ensure};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

pub fn target_directory() -> PathBuf {
    workspace_root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Returns the path of the executable `name` in the release profile.
pub fn locate_release_binary(name: &str) -> PathBuf {
    target_directory().join(format!("release/{name}{}", std::env::consts::EXE_SUFFIX))
}

/// Whether `program --version` can be started.
pub fn is_installed(program: impl AsRef<OsStr>) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}

/// Prints and runs `command`. A nonzero exit status is an error.
pub fn run_command(command: &mut Command) -> Result<()> {
    let arguments = Vec::from_iter(command.get_args().map(OsStr::to_string_lossy));
    let command_line = format!("{} {}", command.get_program().display(), arguments.join(" "));
    eprintln!("$ {command_line}");
    let status = command.current_dir(workspace_root()).status();
    let status = status.with_context(|| format!("cannot start `{command_line}`"))?;
    ensure!(status.success(), "`{command_line}` failed with {status}");
    Ok(())
}

/// Runs `command`, and returns its standard output.
pub fn capture_stdout(command: &mut Command) -> Result<String> {
    let output = command.current_dir(workspace_root()).stderr(Stdio::inherit()).output()?;
    let program = command.get_program().display();
    ensure!(output.status.success(), "`{program}` failed with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Returns a cargo command with the whitespace-separated `arguments`.
pub fn make_cargo_command(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments.split_whitespace());
    command
}

/// A Python virtual environment in the target directory.
pub struct VirtualEnv {
    interpreter: PathBuf,
}

impl VirtualEnv {
    /// Creates the environment `name` unless it exists, and installs `requirements_path` into it.
    pub fn new(name: &str, requirements_path: &str) -> Result<Self> {
        let directory = target_directory().join(name);
        let (system_python, interpreter) = if cfg!(windows) {
            ("python", "Scripts/python.exe")
        } else {
            ("python3", "bin/python")
        };
        let venv = Self { interpreter: directory.join(interpreter) };
        if !venv.interpreter.exists() {
            run_command(Command::new(system_python).args(["-m", "venv"]).arg(directory))?;
        }
        let mut install = venv.make_command("-m pip install --quiet --requirement");
        run_command(install.arg(requirements_path))?;
        Ok(venv)
    }

    /// Returns a Python command with the whitespace-separated `arguments`.
    pub fn make_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.interpreter);
        command.args(arguments.split_whitespace());
        command
    }
}
