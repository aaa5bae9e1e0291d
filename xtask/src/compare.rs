//! `cargo xtask compare`: builds the release binary and runs one of the scripts in benches/peers.

use crate::shell::{VirtualEnv, locate_release_binary, make_cargo_command, run_command};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Comparison {
    /// Test error on real datasets, against a GRU, LightGBM, scikit-learn, mgcv and published results
    Accuracy(Arguments),
    /// Speed and quality of feature selection, against scikit-learn's SequentialFeatureSelector
    Bound(Arguments),
    /// Speed against JAX, statsmodels, scikit-learn, mgcv and pandas, and by dataset shape
    Speed(Arguments),
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The directory of the public datasets
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Arguments of the script; see `-- --help`
    #[arg(last = true)]
    script_arguments: Vec<String>,
}

pub fn run_comparison(comparison: Comparison) -> anyhow::Result<()> {
    let (script_name, arguments) = match comparison {
        Comparison::Accuracy(arguments) => ("accuracy", arguments),
        Comparison::Bound(arguments) => ("bound", arguments),
        Comparison::Speed(arguments) => ("speed", arguments),
    };
    run_command(&mut make_cargo_command("build --release"))?;
    let venv = VirtualEnv::new("venv-peers", "benches/peers/requirements.txt")?;
    if script_name == "speed" {
        run_command(&mut make_cargo_command(
            "build --release --package hueless-benches --package shared-features",
        ))?;
        run_command(&mut venv.make_command("-m pip install --quiet ."))?;
    }
    let mut command = venv.make_command(&format!("benches/peers/{script_name}.py --binary"));
    command.arg(locate_release_binary("hueless"));
    if let Some(data_directory) = arguments.data {
        command.arg("--data").arg(std::path::absolute(data_directory)?);
    }
    // OpenBLAS must detect the processor itself, so that the peers use its fastest kernels.
    command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
    run_command(command.args(arguments.script_arguments))
}
