//! Figures 1 and 10 and table II: blood pressure from heart rate and activity (section V-D).

use super::estimators::Method;
use super::plots::plot_correlogram;
use super::recordings::{OBSERVATIONS_PER_DAY, Recording, concat_recordings, load_recordings};
use crate::reproduce::columns::{compute_midpoints, copy_column, count_from_one};
use crate::reproduce::result_table::{ResultTable, row};
use crate::reproduce::sample::Sample;
use crate::reproduce::{ExperimentOutput, Settings, UNREGULARIZED};
use anyhow::Result;
use faer::Mat;
use hueless_plot::{Axis, Colour, Figure, Panel, Series};
use ml_train::{Data, Estimator, Optimizer, Options, Parameters, fit_from};
use mlp_core::{Architecture, Network};
use noise_ar::{Family, Whitener};
use rand::Rng;
use rand::seq::SliceRandom;

const METHODS: [Method; 2] = [Method::Ols, Method::Ml];
/// The number of hidden units that the paper selected.
const PUBLISHED_UNIT_COUNT: usize = 4;

/// Table II for 1 to 10 units: the training errors of OLS and ML, and then their test errors.
const PUBLISHED: [[f64; 4]; 10] = [
    [0.53, 0.98, 1.44, 1.19],
    [0.49, 1.03, 1.97, 1.21],
    [0.46, 1.03, 1.43, 1.23],
    [0.39, 0.68, 1.37, 1.18],
    [0.36, 1.08, 1.95, 1.82],
    [0.34, 0.68, 1.69, 1.66],
    [0.30, 0.60, 1.71, 1.79],
    [0.19, 0.60, 1.72, 1.22],
    [0.18, 0.68, 1.36, 1.72],
    [0.15, 0.73, 1.58, 1.67],
];

/// Fits OLS and ML from one random start, by a few rounds of the paper's optimizer. Real
/// observations have irregular times, so the noise is AR(1) in continuous time.
fn fit_ols_and_ml(data: &Data, unit_count: usize, rng: &mut impl Rng) -> Result<[Parameters; 2]> {
    let initial = Network::random(Architecture::perceptron(2, &[unit_count], 1)?, rng);
    let options =
        Options { optimizer: Optimizer::ConjugateGradient, max_iterations: 5, ..UNREGULARIZED };
    let fit_estimator =
        |estimator| fit_from(data, initial.clone(), &estimator, &options).map(|fit| fit.parameters);
    Ok([fit_estimator(Estimator::Ols)?, fit_estimator(Estimator::Ml(Family::Continuous))?])
}

pub fn run_fig1(settings: &Settings) -> Result<ExperimentOutput> {
    const LAG_COUNT: usize = 12;
    let (recordings, source) = load_recordings(settings)?;
    let data = concat_recordings(&recordings)?;
    let [ols, ml] = fit_ols_and_ml(&data, PUBLISHED_UNIT_COUNT, &mut settings.make_rng(0))?;
    let residuals = data.residuals(&ols.network);
    let whitened = Whitener::new(&ml.noise, &*data.plan(Family::Continuous)?)?
        .whiten(data.residuals(&ml.network).as_ref());
    // Lags are counted in observations, regardless of the time between them.
    let unit_deltas = data
        .sampling()
        .time_deltas()
        .iter()
        .map(|time_delta| if time_delta.is_finite() { 1.0 } else { *time_delta });
    let row_sampling = noise_ar::Sampling::from_time_deltas(unit_deltas.collect(), 1)?;
    let (ols_autocorrelations, lag_panel) =
        plot_correlogram(residuals.as_ref(), &row_sampling, LAG_COUNT, "OLS");
    let (ml_autocorrelations, _) =
        plot_correlogram(whitened.as_ref(), &row_sampling, LAG_COUNT, "ML");

    let caption =
        format!("{source}\nThe paper: the residual of least squares is correlated in time.");
    let mut summary = ResultTable::new(caption, ["residual", "lag-1 autocorrelation"]);
    summary.push(row!["ols", ols_autocorrelations[0]]);
    summary.push(row!["ml, whitened", ml_autocorrelations[0]]);
    let time_panel = Panel::new(Axis::linear("hours"), Axis::linear("residual (deviations)"))
        .title("The first recording")
        .with(Series::line(recordings[0].hours(), copy_column(residuals.as_ref(), 0)).label("OLS"));
    let lag_panel = lag_panel.title("All recordings; lags in readings").with(
        Series::points(count_from_one(LAG_COUNT), &ml_autocorrelations).label("ML, whitened"),
    );
    let figure = Figure::new("Fig. 1. Blood pressure: the residual of least squares")
        .columns(2)
        .size(760, 200);
    Ok(ExperimentOutput {
        figure: figure.panels([time_panel, lag_panel]).note(source),
        csv: ResultTable::from_columns([
            ("lag", &*count_from_one(LAG_COUNT)),
            ("ols", &ols_autocorrelations),
            ("ml_whitened", &ml_autocorrelations),
        ]),
        summary: vec![summary],
    })
}

/// Groups `values` into 15 equal-frequency bins of column `input` of `data`.
fn bin_by_input(data: &Data, input: usize, values: &[f64]) -> Vec<Sample> {
    let mut rows: Vec<usize> = (0..data.row_count()).collect();
    rows.sort_by(|a, b| data.x()[(*a, input)].total_cmp(&data.x()[(*b, input)]));
    rows.chunks(rows.len().div_ceil(15))
        .map(|rows| Sample::collect(rows, |row| values[*row]))
        .collect()
}

pub fn run_fig10(settings: &Settings) -> Result<ExperimentOutput> {
    const INPUT_NAMES: [&str; 2] = ["heart rate", "activity"];
    let (recordings, source) = load_recordings(settings)?;
    let data = concat_recordings(&recordings)?;
    let fits = fit_ols_and_ml(&data, PUBLISHED_UNIT_COUNT, &mut settings.make_rng(0))?;
    let make_panel =
        |input: usize| Panel::new(Axis::linear(INPUT_NAMES[input]), Axis::linear("pressure"));
    let mut csv = ResultTable::new("", ["input", "value", "other_input", "ols", "ml"]);
    let (mut projections, mut sections) = (Vec::new(), Vec::new());
    for (input, name) in INPUT_NAMES.into_iter().enumerate() {
        let average_bins = |values: &[f64]| {
            bin_by_input(&data, input, values).iter().map(Sample::mean).collect::<Vec<_>>()
        };
        let centres = average_bins(&copy_column(data.x(), input));
        let observed = Series::points(&centres, average_bins(&copy_column(data.y(), 0)));
        let lines = METHODS.iter().zip(&fits).map(|(method, fit)| {
            let fitted = copy_column(fit.network.predict(data.x()).as_ref(), 0);
            Series::line(&centres, average_bins(&fitted))
                .colour(method.colour())
                .label(method.label())
        });
        let projection = make_panel(input).title("Means in bins of this input");
        projections
            .push(projection.with(observed.colour(Colour::Grey).label("readings")).with_all(lines));

        let grid = compute_midpoints((-2.0, 2.0), 40);
        let mut section = make_panel(input)
            .title(format!("With {} at +1, and at −1 (dashed)", INPUT_NAMES[1 - input]));
        for other_value in [1.0, -1.0] {
            let x =
                Mat::from_fn(
                    grid.len(),
                    2,
                    |row, index| if index == input { grid[row] } else { other_value },
                );
            let fitted_means =
                fits.each_ref().map(|fit| copy_column(fit.network.predict(x.as_ref()).as_ref(), 0));
            for (index, value) in grid.iter().enumerate() {
                csv.push(row![
                    name,
                    *value,
                    other_value,
                    fitted_means[0][index],
                    fitted_means[1][index]
                ]);
            }
            section =
                section.with_all(METHODS.iter().zip(fitted_means).map(|(method, fitted_mean)| {
                    let line = Series::line(&grid, fitted_mean).colour(method.colour());
                    if other_value > 0.0 { line.label(method.label()) } else { line.dashed() }
                }));
        }
        sections.push(section);
    }

    let caption = format!(
        "{source}\nThe paper: OLS has the lower training error, having learnt some of the noise."
    );
    let mut summary = ResultTable::new(caption, ["estimator", "paper_training", "training"]);
    for ((method, fit), published) in
        METHODS.iter().zip(&fits).zip(PUBLISHED[PUBLISHED_UNIT_COUNT - 1])
    {
        summary.push(row![method.key(), published, compute_errors(&data, &fit.network).0]);
    }
    let figure = Figure::new("Fig. 10. Blood pressure by OLS and ML, four units")
        .columns(2)
        .size(760, 190)
        .panels(projections.into_iter().chain(sections))
        .note(format!("{source} Each variable is in deviations from its subject's mean."));
    Ok(ExperimentOutput { figure, csv, summary: vec![summary] })
}

/// Returns the mean squared residual, with and without its constant offset.
fn compute_errors(data: &Data, network: &Network) -> (f64, f64) {
    let residuals = data.residuals(network);
    let total = data.compute_mean_squares(residuals.as_ref())[0];
    (total, total - (residuals.sum() / data.row_count() as f64).powi(2))
}

/// Splits whole `recordings` into a training set of about the paper's size, and a test set.
fn split_recordings(recordings: &[Recording], rng: &mut impl Rng) -> Result<(Data, Data)> {
    let mut shuffled: Vec<_> = recordings.iter().collect();
    shuffled.shuffle(rng);
    let count_observations = |count: &usize| {
        shuffled[..*count].iter().map(|recording| recording.observation_count()).sum::<usize>()
    };
    let count = (1..shuffled.len())
        .min_by_key(|count| count_observations(count).abs_diff(OBSERVATIONS_PER_DAY));
    let test = shuffled.split_off(count.unwrap_or(1));
    Ok((concat_recordings(shuffled)?, concat_recordings(test)?))
}

pub fn run_table2(settings: &Settings) -> Result<ExperimentOutput> {
    let (recordings, source) = load_recordings(settings)?;
    // For each run, size and method: the training error, the test error, and the offset-free test
    // error.
    let runs = settings.run_all(|rng| {
        let (training, test) = split_recordings(&recordings, rng)?;
        let evaluate_fit = |fit: Parameters| {
            let (total, offset_free) = compute_errors(&test, &fit.network);
            [compute_errors(&training, &fit.network).0, total, offset_free]
        };
        let errors_by_size = (1..=PUBLISHED.len())
            .map(|unit_count| Ok(fit_ols_and_ml(&training, unit_count, rng)?.map(evaluate_fit)));
        errors_by_size.collect::<Result<Vec<_>>>()
    })?;
    let collect_errors = |size_index: usize, method: usize, metric: usize| {
        Sample::collect(&runs, |run| run[size_index][method][metric])
    };

    let caption = format!(
        "{source}\nMean squared errors over {} draws of the training set, beside the paper's one patient.",
        settings.run_count
    );
    let header = [
        "units",
        "estimator",
        "paper_training",
        "training",
        "paper_test",
        "test",
        "se_test",
        "median_test",
        "test_offset_free",
        "wins",
    ];
    let mut table = ResultTable::new(caption, header);
    for (size_index, published) in PUBLISHED.iter().enumerate() {
        for (index, method) in METHODS.iter().enumerate() {
            let [training, test, offset_free] =
                [0, 1, 2].map(|metric| collect_errors(size_index, index, metric));
            let advantage = Sample::collect(&runs, |run| {
                run[size_index][1 - index][1] - run[size_index][index][1]
            });
            table.push(row![
                size_index + 1,
                method.key(),
                published[index],
                training.mean(),
                published[2 + index],
                test.mean(),
                test.standard_error(),
                test.median(),
                offset_free.mean(),
                advantage.fraction_where(|advantage| advantage > 0.0)
            ]);
        }
    }

    let panels = ["training error", "test error"].into_iter().enumerate().map(|(metric, name)| {
        let lines = METHODS.iter().enumerate().flat_map(|(index, method)| {
            let make_line = |errors: Vec<f64>| {
                Series::line(count_from_one(PUBLISHED.len()), errors).colour(method.colour())
            };
            let measured = (0..PUBLISHED.len())
                .map(|size_index| collect_errors(size_index, index, metric).mean());
            let published = PUBLISHED.iter().map(|published| published[2 * metric + index]);
            [
                make_line(measured.collect()).marked().label(method.label()),
                make_line(published.collect())
                    .dashed()
                    .label(format!("{}, paper's patient", method.label())),
            ]
        });
        Panel::new(Axis::integers("hidden units"), Axis::linear(name)).with_all(lines)
    });
    let figure = Figure::new("Table II. Blood pressure: error against network size")
        .columns(2)
        .panels(panels)
        .note(format!(
            "{source} Means of {} runs. Each trains on about {OBSERVATIONS_PER_DAY} readings \
             and tests on the other subjects.",
            settings.run_count
        ));
    Ok(ExperimentOutput { figure, csv: table.clone(), summary: vec![table] })
}
