//! Runs `crbound` on a table.

use super::dataset::Dataset;
use super::fit_check::{FitCheck, reconcile_with_fit};
use super::options::{BoundNoise, BoundOptions, BoundSignal};
use super::summary::BoundSummary;
use crate::{Control, Error, ErrorKind, Memory, Result, Table, run_stage};
use crbound::{Dependence, NoiseForm, Past, Signal};

/// Ranks the inputs, and reports lower bounds on the error beside the cross-validated error.
///
/// ```
/// use hueless::{BoundOptions, Column, Columns, Control, Table};
///
/// let chirp = |rate: f64| Vec::from_iter((0..200).map(|row| (f64::from(row * row) * rate).sin()));
/// let sensor = chirp(1.0).iter().zip(chirp(2.3)).map(|(level, noise)| level + 0.1 * noise).collect();
/// let columns = [("unrelated", chirp(3.7)), ("sensor", sensor), ("level", chirp(1.0))];
/// let table = Table::from_columns(columns.map(|(name, values)| (name.into(), Column::Numbers(values))).into())?;
///
/// let columns = Columns { outputs: vec!["level".into()], ..Columns::default() };
/// let summary = hueless::bound(&table, &BoundOptions { columns, ..BoundOptions::default() }, Control::default())?;
/// assert_eq!(summary.sufficient.unwrap(), ["sensor"]);
/// # Ok::<(), hueless::Error>(())
/// ```
pub fn bound(table: &Table, options: &BoundOptions, control: Control<'_>) -> Result<BoundSummary> {
    let dataset = run_stage!("bound_dataset", Dataset::from_table(table, &options.columns))?;
    options.validate(dataset.targets.len())?;
    control.run(|| run_stage!("bound", analyse_dataset(table, dataset, options, control)))
}

fn analyse_dataset(
    table: &Table,
    mut dataset: Dataset,
    options: &BoundOptions,
    control: Control<'_>,
) -> Result<BoundSummary> {
    let mut crbound_options = build_crbound_options(options, &dataset, control);
    match dataset.step_deltas.as_deref().filter(|_| options.memory != Memory::Off) {
        Some(step_deltas) => {
            let (theta, x) = (dataset.theta.as_ref(), dataset.x.as_ref());
            let past =
                run_stage!("bound_lags", Past::find(theta, x, step_deltas, &crbound_options));
            dataset.add_lag_features(past.map_err(|error| convert_error(error, &dataset))?);
        }
        None => dataset.retain_complete_rows(),
    }
    crbound_options.groups = dataset.build_groups(table, &options.groups)?;
    crbound_options.keep = dataset.find_terms(table, &options.keep, "keep")?;

    let (theta, x) = (dataset.theta.as_ref(), dataset.x.as_ref());
    let to_error = |error| convert_error(error, &dataset);
    if options.order_only {
        let order = run_stage!("bound_order", crbound::order(theta, x, &crbound_options));
        return Ok(BoundSummary::from_order(&dataset, &order.map_err(to_error)?));
    }
    let mut analysis = run_stage!("bound_analysis", crbound::analyse(theta, x, &crbound_options))
        .map_err(to_error)?;
    let mut fit_check = FitCheck::default();
    if dataset.is_ordered && options.noise == BoundNoise::Full {
        if dataset.is_lag_limit_reached {
            analysis.invalidate_for_lag_limit();
        }
        fit_check = run_stage!(
            "bound_fit_check",
            reconcile_with_fit(table, options, &dataset, &mut analysis, control)
        )?;
    }
    Ok(BoundSummary::from_analysis(&dataset, &analysis, fit_check))
}

/// Converts `options`, except `groups` and `keep`, which depend on the selected lag features.
fn build_crbound_options<'a>(
    options: &BoundOptions,
    dataset: &Dataset,
    control: Control<'a>,
) -> crbound::Options<'a> {
    crbound::Options {
        weights: (!options.weights.is_empty()).then(|| options.weights.clone()),
        step_count: options.steps,
        signal: match options.signal {
            BoundSignal::Polynomial => Signal::Polynomial,
            BoundSignal::Mlp => Signal::Perceptron,
        },
        noise: match options.noise {
            BoundNoise::Full => NoiseForm::Full,
            BoundNoise::Diagonal => NoiseForm::Diagonal,
        },
        dependence: dataset.is_ordered.then_some(Dependence::Serial),
        seed: options.seed,
        progress: control.progress,
        ..crbound::Options::default()
    }
}

/// Classifies `error`, and replaces its indices with column names.
fn convert_error(error: crbound::Error, dataset: &Dataset) -> Error {
    use crbound::Error as Cause;
    match error {
        Cause::Training(error) => error.into(),
        Cause::Argument(error) => error.into(),
        Cause::DependentTarget(target) => Error::input(format!(
            "target \"{}\" is constant, or a linear function of the targets before it, so it has no \
             signal model",
            dataset.targets[target]
        )),
        Cause::DuplicateInput(term) => Error::input(format!(
            "column \"{}\" is in more than one group",
            dataset.input_name(term)
        )),
        Cause::TooFewRows { .. }
        | Cause::TooFewSteps { .. }
        | Cause::MagnitudeTooLarge { .. }
        | Cause::VarianceTooSmall { .. }
        | Cause::TooManyWeights { .. } => Error::new(ErrorKind::Input, error),
        _ => Error::internal(error),
    }
}
