//! `cargo xtask ci`: every check that must pass before a change is merged.

use crate::shell::{
    VirtualEnv, is_installed, locate_release_binary, make_cargo_command, run_command,
    target_directory,
};
use anyhow::{Context, Result};
use std::path::PathBuf;
use std::process::Command;

/// Enables overflow checks in workspace crates; the root Cargo.toml exempts dependencies. Every
/// compiling step sets it, so that they share one build. `.ci/run` sets it for xtask's own build.
fn run_with_overflow_checks(command: &mut Command) -> Result<()> {
    run_command(command.env("CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS", "true"))
}

fn lint_workflows() -> Result<()> {
    if !is_installed("actionlint") {
        eprintln!("Skipping the check of the GitHub workflows, because actionlint is not on PATH.");
        return Ok(());
    }
    run_command(&mut Command::new("actionlint"))
}

fn lint_rust() -> Result<()> {
    run_command(&mut make_cargo_command("fmt --all --check"))?;
    // All steps use the release profile: the tests fit thousands of models, and xtask has built it.
    run_with_overflow_checks(&mut make_cargo_command(
        "clippy --workspace --all-targets --all-features --locked --release -- --deny warnings",
    ))?;
    let mut doc = make_cargo_command("doc --workspace --no-deps --all-features --locked --release");
    run_with_overflow_checks(doc.env("RUSTDOCFLAGS", "--deny warnings"))
}

/// Checks that each crate that is published on crates.io can be packaged.
fn package_crates() -> Result<()> {
    let mut command =
        make_cargo_command("package --workspace --no-verify --locked --allow-dirty --quiet");
    for package in ["hueless-ablate", "hueless-benches", "hueless-py", "shared-features", "xtask"] {
        command.args(["--exclude", package]);
    }
    run_command(&mut command)
}

fn test_rust() -> Result<()> {
    let mut command = make_cargo_command("test --workspace --all-features --locked --release");
    // These packages have no Rust tests.
    command.args(["--exclude", "hueless-benches", "--exclude", "hueless-py"]);
    if is_installed(std::env::var_os("CHROMIUM").unwrap_or_else(|| "chromium".into())) {
        command.args(["--", "--include-ignored"]);
    } else {
        eprintln!("Skipping the browser tests of the reports, because Chromium was not found.");
    }
    run_with_overflow_checks(&mut command)
}

/// Builds the wheel, and returns its path.
fn build_wheel(venv: &VirtualEnv) -> Result<PathBuf> {
    let output_directory = target_directory().join("ci-wheel");
    if output_directory.exists() {
        std::fs::remove_dir_all(&output_directory)?;
    }
    let mut command = venv.make_command("-m pip wheel --quiet --no-deps . --wheel-dir");
    run_with_overflow_checks(command.arg(&output_directory))?;
    Ok(output_directory.read_dir()?.next().context("pip wrote no wheel")??.path())
}

pub fn run_checks() -> Result<()> {
    crate::notices::check_notices()?;
    lint_workflows()?;
    package_crates()?;
    let latest_venv = VirtualEnv::new("venv-ci", "xtask/requirements.txt")?;
    run_command(&mut latest_venv.make_command("-m ruff check"))?;
    run_command(&mut latest_venv.make_command("-m ruff format --check"))?;
    lint_rust()?;
    test_rust()?;

    let wheel_path = build_wheel(&latest_venv)?;
    let binary_path = locate_release_binary("hueless");
    let oldest_venv = VirtualEnv::new("venv-oldest", "xtask/requirements-oldest.txt")?;
    for venv in [&latest_venv, &oldest_venv] {
        run_command(&mut venv.make_command("-m pip uninstall --quiet --yes hueless"))?;
        run_command(venv.make_command("-m pip install --quiet").arg(&wheel_path))?;
        run_command(venv.make_command("-m pytest --quiet").env("HUELESS_BINARY", &binary_path))?;
    }
    run_command(&mut latest_venv.make_command("-m mypy"))
}
