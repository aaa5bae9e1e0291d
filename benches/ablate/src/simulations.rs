//! Seeded simulations for the mechanisms that the real datasets do not exercise.

use crate::cases::count_training_rows;
use anyhow::Result;
use hueless_model::Columns;
use hueless_table::{Column, Table};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Poisson, StandardNormal};

const SERIES_COUNT: usize = 8;

/// A named modification of the base dataset.
pub struct Simulation {
    pub name: &'static str,
    modify: fn(&mut Dataset, &mut ChaCha8Rng),
}

/// Stuck values and outliers affect only training rows, so that the test error is the model's.
pub const SIMULATIONS: [Simulation; 6] = [
    Simulation { name: "simulated:series", modify: add_random_effects },
    Simulation { name: "simulated:outputs", modify: add_outputs },
    Simulation { name: "simulated:stuck", modify: add_stuck_runs },
    Simulation { name: "simulated:outliers", modify: add_outliers },
    Simulation { name: "simulated:counts", modify: replace_with_counts },
    Simulation { name: "simulated:heteroscedastic", modify: scale_noise_with_mean },
];

/// Rows in time order. Row `i` belongs to series `i % series_count`.
struct Dataset {
    inputs: [Vec<f64>; 2],
    /// The mean of the first output before any modification.
    mean: Vec<f64>,
    outputs: Vec<Vec<f64>>,
    series_count: usize,
}

/// Returns a stationary AR(1) process with standard deviation `std_dev`.
fn simulate_ar1(rng: &mut ChaCha8Rng, row_count: usize, phi: f64, std_dev: f64) -> Vec<f64> {
    let mut value: f64 = rng.sample(StandardNormal);
    let generate_value = |_| {
        value = phi * value + (1.0 - phi * phi).sqrt() * rng.sample::<f64, _>(StandardNormal);
        std_dev * value
    };
    (0..row_count).map(generate_value).collect()
}

/// Returns `scale * mean` plus AR(1) noise.
fn simulate_output(rng: &mut ChaCha8Rng, mean: &[f64], scale: f64) -> Vec<f64> {
    let noise = simulate_ar1(rng, mean.len(), 0.7, 0.3);
    mean.iter().zip(noise).map(|(mean, noise)| scale * mean + noise).collect()
}

fn add_random_effects(dataset: &mut Dataset, rng: &mut ChaCha8Rng) {
    dataset.series_count = SERIES_COUNT;
    let row_count = dataset.mean.len();
    for series in 0..SERIES_COUNT {
        let (intercept, slope) = (rng.random_range(-2.0..2.0), rng.random_range(-1.0..1.0));
        let noise = simulate_ar1(rng, row_count.div_ceil(SERIES_COUNT), 0.7, 0.3);
        for (row, noise) in (series..row_count).step_by(SERIES_COUNT).zip(noise) {
            let random_effect = intercept + slope * dataset.inputs[0][row];
            dataset.outputs[0][row] = dataset.mean[row] + random_effect + noise;
        }
    }
}

/// Adds two outputs that share the first one's nonlinearity.
fn add_outputs(dataset: &mut Dataset, rng: &mut ChaCha8Rng) {
    dataset.outputs.extend([-0.8, 0.5].map(|scale| simulate_output(rng, &dataset.mean, scale)));
}

/// Repeats one value of the first input, and later one of the output, for 10% of the rows each.
fn add_stuck_runs(dataset: &mut Dataset, _: &mut ChaCha8Rng) {
    let run_length = dataset.mean.len() / 10;
    dataset.inputs[0][run_length..2 * run_length].fill(0.3);
    dataset.outputs[0][4 * run_length..5 * run_length].fill(1.2);
}

/// Adds symmetric outliers to 2% of the output's training rows.
fn add_outliers(dataset: &mut Dataset, rng: &mut ChaCha8Rng) {
    for value in &mut dataset.outputs[0][..count_training_rows(dataset.mean.len())] {
        if rng.random_bool(0.02) {
            *value += rng.random_range(5.0..15.0) * if rng.random() { 1.0 } else { -1.0 };
        }
    }
}

fn replace_with_counts(dataset: &mut Dataset, rng: &mut ChaCha8Rng) {
    let sample_count = |log_rate: &f64| {
        rng.sample(Poisson::new(log_rate.exp()).expect("the rate is finite and positive"))
    };
    dataset.outputs[0] = dataset.mean.iter().map(sample_count).collect();
}

/// Makes the noise's standard deviation grow with the mean. Negative values rule out a log link.
fn scale_noise_with_mean(dataset: &mut Dataset, _: &mut ChaCha8Rng) {
    for (value, mean) in dataset.outputs[0].iter_mut().zip(&dataset.mean) {
        *value = mean + (*value - mean) * (mean - 1.0).exp();
    }
}

impl Simulation {
    /// Returns the roles of the columns, and a table of `row_count` rows.
    pub fn generate_table(&self, row_count: usize) -> Result<(Columns, Table)> {
        let rng = &mut ChaCha8Rng::seed_from_u64(0);
        let inputs = [(); 2].map(|()| Vec::from_iter((0..row_count).map(|_| rng.random::<f64>())));
        let compute_mean = |(a, b): (&f64, &f64)| 1.5 * (5.0 * a).sin() * (-b).exp() + 2.0 * b * b;
        let mean = Vec::from_iter(inputs[0].iter().zip(&inputs[1]).map(compute_mean));
        let outputs = vec![simulate_output(rng, &mean, 1.0)];
        let mut dataset = Dataset { inputs, mean, outputs, series_count: 1 };
        (self.modify)(&mut dataset, rng);

        let mut table_columns = Vec::new();
        let mut add_column = |name: String, values: Vec<f64>| {
            table_columns.push((name.clone(), Column::Numbers(values)));
            name
        };
        let mut columns = Columns::default();
        let times = (0..row_count).map(|row| (row / dataset.series_count) as f64);
        columns.time.push(add_column("time".into(), times.collect()));
        if dataset.series_count > 1 {
            let labels = (0..row_count).map(|row| (row % dataset.series_count) as f64);
            columns.series.push(add_column("series".into(), labels.collect()));
        }
        for (index, values) in dataset.inputs.into_iter().enumerate() {
            columns.inputs.push(add_column(format!("x{index}"), values));
        }
        for (index, values) in dataset.outputs.into_iter().enumerate() {
            columns.outputs.push(add_column(format!("y{index}"), values));
        }
        Ok((columns, Table::from_columns(table_columns)?))
    }
}
