//! The ablation study: disables each mechanism of the automatic fit, and tabulates the test scores.

mod cases;
mod report;
mod scores;
mod simulations;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use hueless_fit::{AutoFitConfig, Mechanism};
use shared_features as _;
use std::io::Write;
use std::path::PathBuf;
use strum::VariantArray;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The smallest `--rows` whose training part is large enough for cross-validation.
const MIN_ROWS: u64 = 80;

/// Disable each mechanism of the automatic fit in turn, and tabulate the test scores
///
/// Each case is fitted on the first three quarters of its rows, and scored on the last quarter. A
/// ratio is the geometric mean, over cases, of a score divided by the default's: above 1, disabling
/// the mechanism made it worse. A case has changed if any prediction, forecast, interval or effect
/// differs from the default's.
#[derive(Parser)]
#[command(name = "ablate", bin_name = "cargo xtask ablate")]
struct Arguments {
    /// The directory of the files in benches/peers/cases.json; without it, only simulations run
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Run only the cases whose name contains this text, such as "sru" or "simulated"
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// A mechanism to disable; may be repeated [default: all]
    #[arg(long = "mechanism", value_name = "NAME", value_parser = mechanism_parser())]
    mechanisms: Vec<Mechanism>,
    /// The maximum row count of each case
    #[arg(
        long = "rows",
        value_name = "N",
        default_value_t = 3200,
        value_parser = RangedU64ValueParser::<usize>::new().range(MIN_ROWS..=10_000_000)
    )]
    max_rows: usize,
}

fn mechanism_parser() -> impl TypedValueParser<Value = Mechanism> {
    let names = Mechanism::VARIANTS.iter().map(|mechanism| &*mechanism.to_string().leak());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Mechanism>())
}

/// Writes the Markdown table to `output`, one row as soon as it is measured.
fn run_ablation(arguments: &Arguments, output: &mut impl Write) -> Result<()> {
    let filter = arguments.only.as_deref().unwrap_or_default();
    let cases = cases::load_cases(arguments.data.as_deref(), filter, arguments.max_rows)?;
    ensure!(!cases.is_empty(), "no case name contains {filter:?}; real datasets require --data");
    let score_cases = |disabled: Vec<Mechanism>| -> Result<Vec<_>> {
        let config = AutoFitConfig { disabled, ..AutoFitConfig::default() };
        let scores = cases.iter().map(|case| {
            scores::score_case(case, &config)
                .with_context(|| format!("case {} failed without {:?}", case.name, config.disabled))
        });
        scores.collect()
    };
    writeln!(output, "{}", report::HEADER)?;
    let default_scores = score_cases(Vec::new())?;
    writeln!(output, "{}", report::format_row("none (default)", &default_scores, &default_scores))?;
    let mechanisms =
        if arguments.mechanisms.is_empty() { Mechanism::VARIANTS } else { &arguments.mechanisms };
    for &mechanism in mechanisms {
        let scores = score_cases(vec![mechanism])?;
        let row = report::format_row(&mechanism.to_string(), &scores, &default_scores);
        writeln!(output, "{row}")?;
    }
    Ok(())
}

fn main() -> Result<()> {
    run_ablation(&Arguments::parse(), &mut std::io::stdout())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the cells of each row below the table's header.
    fn run_command(flags: &str) -> Result<Vec<Vec<String>>> {
        let arguments = Arguments::try_parse_from(format!("ablate {flags}").split_whitespace())?;
        let mut output = Vec::new();
        run_ablation(&arguments, &mut output)?;
        let split_row =
            |row: &str| row.split('|').skip(1).map(|cell| cell.trim().to_owned()).collect();
        Ok(String::from_utf8(output)?.lines().skip(2).map(split_row).collect())
    }

    #[test]
    fn only_relevant_mechanism_changes_scores() -> Result<()> {
        let flags = "--only series --rows 320 --mechanism random-effects --mechanism joint-outputs";
        let rows = run_command(flags)?;
        let [default, random_effects, joint_outputs] = &rows[..] else { panic!("{rows:?}") };
        assert!(random_effects[1].parse::<f64>()? > 1.5, "{rows:?}");
        assert_eq!(random_effects[7], "1 of 1");
        assert_eq!(joint_outputs[1..6], default[1..6]);
        assert_eq!(joint_outputs[7], "0 of 1");
        Ok(())
    }

    #[test]
    fn unmatched_filter_is_rejected() {
        let error = run_command("--only sru").unwrap_err();
        insta::assert_snapshot!(error, @r#"no case name contains "sru"; real datasets require --data"#);
    }
}
