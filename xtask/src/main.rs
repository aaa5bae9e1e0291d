//! Development tasks: checks, benchmarks, the ablation study and the papers' experiments.

mod ablate;
mod ci;
mod compare;
mod notices;
mod reproduce;
mod shell;

use clap::Parser;
use shared_features as _;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Disable each mechanism of the automatic fit in turn, and tabulate the test scores
    Ablate(ablate::Arguments),
    /// Run every check: formatting, lints, documentation, packaging and tests
    Ci,
    /// Benchmark hueless against other tools
    #[command(subcommand)]
    Compare(compare::Comparison),
    /// Regenerate the third-party licence notices of the wheel
    Notices,
    /// Run the experiments of the two papers
    Reproduce(reproduce::Arguments),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Ablate(arguments) => ablate::run_ablation(&arguments),
        Task::Ci => ci::run_checks(),
        Task::Compare(comparison) => compare::run_comparison(comparison),
        Task::Notices => notices::write_notices(),
        Task::Reproduce(arguments) => reproduce::run(&arguments),
    }
}
