//! Figures 6 and 7: the four estimators' test errors over many realizations.

use super::estimators::{Method, fit_methods};
use super::plots::plot_estimates;
use super::problem::{EstimationError, Problem, make_ar1_noise};
use crate::reproduce::result_table::{Cell, ResultTable, row};
use crate::reproduce::sample::Sample;
use crate::reproduce::{ExperimentOutput, Settings};
use anyhow::Result;
use hueless_plot::{Axis, Colour, Figure, Panel, Series};
use std::f64::consts::PI;

/// A sweep of one parameter, with the other two fixed as in the caption of figure 6.
struct Sweep {
    key: &'static str,
    fixed_settings: &'static str,
    make_axis: fn() -> Axis,
    values: &'static [f64],
    make_problem: fn(f64) -> Result<Problem>,
}

const SWEEPS: [Sweep; 3] = [
    Sweep {
        key: "phi",
        fixed_settings: "N = 100, S/N = 24.7 dB",
        make_axis: || Axis::linear("φ"),
        values: &[0.0, 0.3, 0.5, 0.8, 0.9, 0.95, 0.99],
        make_problem: |phi| Problem::sine(100, phi, 24.7),
    },
    Sweep {
        key: "n",
        fixed_settings: "φ = 0.95, S/N = 24.7 dB",
        make_axis: || Axis::log("N"),
        values: &[10.0, 20.0, 50.0, 100.0, 200.0, 500.0],
        make_problem: |row_count| Problem::sine(row_count as usize, 0.95, 24.7),
    },
    Sweep {
        key: "snr",
        fixed_settings: "φ = 0.99, N = 50",
        make_axis: || Axis::linear("S/N (dB)"),
        values: &[10.0, 15.0, 20.0, 24.7, 30.0, 40.0],
        make_problem: |snr_db| Problem::sine(50, 0.99, snr_db),
    },
];

/// One method's test errors on one problem.
struct MethodErrors {
    method: Method,
    total: Sample,
    offset_free: Sample,
    /// The OLS error minus this method's, per realization. Pairing cancels most of the variance.
    improvement: Sample,
}

impl MethodErrors {
    const HEADER: [&str; 10] = [
        "estimator",
        "mean",
        "se",
        "median",
        "std",
        "mean_offset_free",
        "se_offset_free",
        "gain_on_ols",
        "se_gain",
        "beats_ols",
    ];

    fn from_simulations(problem: &Problem, settings: &Settings) -> Result<[Self; 4]> {
        let runs: Vec<[EstimationError; 4]> = settings.run_all(|rng| {
            let realization = problem.simulate(rng)?;
            Ok(fit_methods(&realization, Method::ALL, rng)?
                .map(|fit| realization.compute_test_error(&fit.parameters.network)))
        })?;
        Ok(Method::ALL.map(|method| Self {
            method,
            total: Sample::collect(&runs, |run| run[method as usize].total),
            offset_free: Sample::collect(&runs, |run| run[method as usize].offset_free),
            improvement: Sample::collect(&runs, |run| {
                run[Method::Ols as usize].total - run[method as usize].total
            }),
        }))
    }

    fn to_cells(&self) -> [Cell; 10] {
        let Self { method, total, offset_free, improvement } = self;
        let omit_for_ols = |value: f64| (*method != Method::Ols).then_some(value);
        row![
            method.key(),
            total.mean(),
            total.standard_error(),
            total.median(),
            total.std_dev(),
            offset_free.mean(),
            offset_free.standard_error(),
            omit_for_ols(improvement.mean()),
            omit_for_ols(improvement.standard_error()),
            omit_for_ols(improvement.fraction_where(|improvement| improvement > 0.0)),
        ]
    }
}

pub fn run_fig6(settings: &Settings) -> Result<ExperimentOutput> {
    let mut csv =
        ResultTable::new("", ["sweep", "value", "estimator", "mean", "std", "mean_offset_free"]);
    let caption = format!(
        "Mean squared test errors over {} runs. The paper plots ten runs and gives no numbers.\n\
         It finds GLS best and OLS worst, and ML ahead of two-stage only at large φ.",
        settings.run_count
    );
    let mut summary =
        ResultTable::new(caption, ["sweep", "value"].into_iter().chain(MethodErrors::HEADER));
    let mut columns = Vec::new();
    for sweep in &SWEEPS {
        let measure_point =
            |value: &f64| MethodErrors::from_simulations(&(sweep.make_problem)(*value)?, settings);
        let points = sweep.values.iter().map(measure_point).collect::<Result<Vec<_>>>()?;
        for (value, point) in sweep.values.iter().zip(&points) {
            for errors @ MethodErrors { method, total, offset_free, .. } in point {
                csv.push(row![
                    sweep.key,
                    *value,
                    method.key(),
                    total.mean(),
                    total.std_dev(),
                    offset_free.mean()
                ]);
                summary.push(row![sweep.key, *value].into_iter().chain(errors.to_cells()));
            }
        }
        let make_panel = |y_axis: Axis, get_statistic: fn(&MethodErrors, &MethodErrors) -> f64| {
            let lines = Method::ALL.map(|method| {
                let values = points.iter().map(|point| {
                    get_statistic(&point[method as usize], &point[Method::Ols as usize])
                });
                let line = Series::line(sweep.values, values)
                    .colour(method.colour())
                    .label(method.label());
                // The last three methods nearly coincide, so the two drawn on top are dashed.
                if matches!(method, Method::Ols | Method::Gls) {
                    line.marked()
                } else {
                    line.dashed()
                }
            });
            Panel::new((sweep.make_axis)(), y_axis).with_all(lines)
        };
        columns.push([
            make_panel(Axis::log("mean"), |errors, _| errors.total.mean())
                .title(sweep.fixed_settings),
            make_panel(Axis::log("standard deviation"), |errors, _| errors.total.std_dev()),
            make_panel(Axis::linear("mean over OLS's"), |errors, ols| {
                errors.total.mean() / ols.total.mean()
            }),
            make_panel(Axis::log("mean without offset"), |errors, _| errors.offset_free.mean()),
        ]);
    }
    let row_major_panels =
        (0..columns[0].len()).flat_map(|row| columns.iter().map(move |column| column[row].clone()));
    let figure = Figure::new("Fig. 6. Test error of the four estimators")
        .columns(SWEEPS.len())
        .size(860, 150)
        .panels(row_major_panels);
    let note = format!(
        "Mean squared distance from f(x) = 0.5 sin 3x, {} runs a point. \
         All estimators see the same records.",
        settings.run_count
    );
    Ok(ExperimentOutput { figure: figure.note(note), csv, summary: vec![summary] })
}

pub fn run_fig7(settings: &Settings) -> Result<ExperimentOutput> {
    let problem = Problem {
        mean_functions: &[|x| 0.7 * (PI * x).sin() * (2.0 * PI * x).cos()],
        domain: (0.0, 2.0),
        noise: make_ar1_noise(0.95, 0.0044)?,
        row_count: 100,
        unit_count: 5,
    };
    let errors = MethodErrors::from_simulations(&problem, settings)?;
    let caption = format!(
        "Mean squared test errors over {} runs. The paper shows one run, in which OLS is worst.",
        settings.run_count
    );
    let mut table = ResultTable::new(caption, MethodErrors::HEADER);
    errors.iter().for_each(|errors| table.push(errors.to_cells()));

    let plot_means = |name: &str, get_sample: fn(&MethodErrors) -> &Sample| {
        let positions = [0.0, 1.0, 2.0, 3.0];
        let shift_means = |standard_errors: f64| {
            errors
                .iter()
                .map(get_sample)
                .map(move |sample| sample.mean() + standard_errors * sample.standard_error())
        };
        Panel::new(
            Axis::categories("estimator", Method::ALL.map(Method::label)),
            Axis::linear("mean squared error"),
        )
        .title(format!("{name}, {} runs", settings.run_count))
        .with(Series::bars(positions, shift_means(0.0)).colour(Colour::Sky).label("mean"))
        .with(
            Series::error_bars(positions, shift_means(-2.0), shift_means(2.0))
                .colour(Colour::Black)
                .label("± 2 standard errors"),
        )
    };
    let mut rng = settings.make_rng(0);
    let realization = problem.simulate(&mut rng)?;
    let figure = Figure::new("Fig. 7. The five-unit problem")
        .columns(2)
        .size(860, 170)
        .panels(plot_estimates(&realization, &Method::ALL, &fit_methods(&realization, Method::ALL, &mut rng)?))
        .panel(plot_means("Test error", |errors| &errors.total))
        .panel(plot_means("Without the offset", |errors| &errors.offset_free))
        .note("f(x) = 0.7 sin πx cos 2πx, N = 100, φ = 0.95, σ² = 0.0044. The curves are the first run's.");
    Ok(ExperimentOutput { figure, csv: table.clone(), summary: vec![table] })
}
