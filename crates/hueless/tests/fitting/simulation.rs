//! Simulated datasets, and the options with which the tests fit them.

use crate::scores::{FitScores, compute_coverage, mean};
use hueless::{
    Column, Columns, Control, FitOptions, ForecastOptions, IntervalEstimates, Method, Model,
    PredictOptions, Table,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// The Unix time of 2020-01-01T00:00.
pub const JANUARY_2020: f64 = 1_577_836_800.0;
pub const STEADY_STATE: PredictOptions = PredictOptions { steady: true, level: 0.95 };

/// A seeded generator of random time series.
pub struct RandomSeries {
    pub rng: ChaCha8Rng,
}

impl RandomSeries {
    pub fn new(seed: u64) -> Self {
        Self { rng: ChaCha8Rng::seed_from_u64(seed) }
    }

    pub fn sample_uniform(&mut self, len: usize) -> Vec<f64> {
        (0..len).map(|_| self.rng.random()).collect()
    }

    /// Samples a stationary AR(1) process with marginal standard deviation `std_dev`.
    pub fn sample_ar1(&mut self, len: usize, phi: f64, std_dev: f64) -> Vec<f64> {
        let mut state: f64 = self.rng.sample(StandardNormal);
        build_column(len, |_| {
            let innovation: f64 = self.rng.sample(StandardNormal);
            state = phi * state + (1.0 - phi * phi).sqrt() * innovation;
            std_dev * state
        })
    }

    pub fn sample_random_walk(&mut self, len: usize, step_std_dev: f64) -> Vec<f64> {
        let (steps, mut sum) = (self.sample_ar1(len, 0.0, step_std_dev), 0.0);
        build_column(len, |row| {
            sum += steps[row];
            sum
        })
    }

    /// Samples a low-pass filtered AR(1) process, mapped to the range 0 to 1.
    pub fn sample_smooth(&mut self, len: usize, phi: f64) -> Vec<f64> {
        let filtered = apply_low_pass(&self.sample_ar1(len, phi, 1.0), 3.0);
        filtered.iter().map(|value| 0.5 + 0.5 * value.tanh()).collect()
    }
}

/// Applies a first-order low-pass filter whose `time_constant` is in steps.
pub fn apply_low_pass(values: &[f64], time_constant: f64) -> Vec<f64> {
    let mut state = values[0];
    build_column(values.len(), |row| {
        state = values[row] + (-1.0 / time_constant).exp() * (state - values[row]);
        state
    })
}

/// The mean function of the reference simulation.
pub fn evaluate_surface(x1: f64, x2: f64) -> f64 {
    1.5 * (5.0 * x1).sin() * (-x2).exp() + 2.0 * x2 * x2
}

pub fn zip_with(a: &[f64], b: &[f64], operation: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    a.iter().zip(b).map(|(&a, &b)| operation(a, b)).collect()
}

pub fn build_column(row_count: usize, compute_value: impl FnMut(usize) -> f64) -> Vec<f64> {
    (0..row_count).map(compute_value).collect()
}

/// Named numeric columns. `t` is the time, `s` is the series, and the outputs start with `y`.
#[derive(Clone, Default)]
pub struct Dataset {
    pub columns: Vec<(String, Vec<f64>)>,
}

impl Dataset {
    /// [`evaluate_surface`] of the inputs, plus `noise`.
    pub fn from_surface_inputs(x1: Vec<f64>, x2: Vec<f64>, noise: &[f64]) -> Self {
        let y = zip_with(&zip_with(&x1, &x2, evaluate_surface), noise, |mean, noise| mean + noise);
        Self::default().with("y", y).with("x1", x1).with("x2", x2).with_time()
    }

    /// [`evaluate_surface`] of two uniform inputs, plus `noise`.
    pub fn simulate_surface(random: &mut RandomSeries, noise: &[f64]) -> Self {
        let [x1, x2] = [(); 2].map(|()| random.sample_uniform(noise.len()));
        Self::from_surface_inputs(x1, x2, noise)
    }

    /// The reference simulation: [`Self::simulate_surface`] with AR(1) noise.
    pub fn simulate_reference(seed: u64, row_count: usize, phi: f64) -> Self {
        let mut random = RandomSeries::new(seed);
        let noise = random.sample_ar1(row_count, phi, 0.5);
        Self::simulate_surface(&mut random, &noise)
    }

    /// A noise-free test set for the reference simulation.
    pub fn simulate_ground_truth() -> Self {
        Self::simulate_surface(&mut RandomSeries::new(u64::MAX), &[0.0; 400])
    }

    /// A surface on which `x1` acts through a low-pass filter with a time constant of 6 steps.
    pub fn simulate_lagged(seed: u64, row_count: usize) -> Self {
        let mut random = RandomSeries::new(seed);
        let [x1, x2] = [0.9, 0.8].map(|phi| random.sample_smooth(row_count, phi));
        let noise = random.sample_ar1(row_count, 0.7, 0.1);
        Self::from_surface_inputs(apply_low_pass(&x1, 6.0), x2, &noise).with("x1", x1)
    }

    /// Appends the column `name`, and removes any previous column of that name.
    pub fn with(self, name: &str, values: impl Into<Vec<f64>>) -> Self {
        let mut dataset = self.without(name);
        dataset.columns.push((name.to_owned(), values.into()));
        dataset
    }

    pub fn without(mut self, name: &str) -> Self {
        self.columns.retain(|(column_name, _)| column_name != name);
        self
    }

    /// Adds the row index as the time.
    pub fn with_time(self) -> Self {
        let row_count = self.columns[0].1.len();
        self.with("t", build_column(row_count, |row| row as f64))
    }

    /// Adds hourly dates from [`JANUARY_2020`] as the time.
    pub fn with_hourly_dates(self) -> Self {
        self.with_time().map_column("t", |_, hour| JANUARY_2020 + 3600.0 * hour)
    }

    fn find_column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|(column_name, _)| column_name == name)
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.find_column(name).is_some()
    }

    pub fn column(&self, name: &str) -> &[f64] {
        &self.columns[self.find_column(name).unwrap()].1
    }

    /// Replaces each value of the column `name` with `transform(row, value)`.
    pub fn map_column(mut self, name: &str, transform: impl Fn(usize, f64) -> f64) -> Self {
        let index = self.find_column(name).unwrap();
        for (row, value) in self.columns[index].1.iter_mut().enumerate() {
            *value = transform(row, *value);
        }
        self
    }

    /// Sets the column `name` to NaN in the rows that pass `is_missing`.
    pub fn with_missing(self, name: &str, is_missing: impl Fn(usize) -> bool) -> Self {
        self.map_column(name, |row, value| if is_missing(row) { f64::NAN } else { value })
    }

    pub fn select_rows(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows = Vec::from_iter(rows);
        let select = |(name, values): &(String, Vec<f64>)| {
            (name.clone(), rows.iter().map(|&row| values[row]).collect())
        };
        Self { columns: self.columns.iter().map(select).collect() }
    }

    /// A time column that starts at [`JANUARY_2020`] becomes a column of dates.
    pub fn to_table(&self) -> Table {
        let convert = |(name, values): (String, Vec<f64>)| {
            if name == "t" && values[0] == JANUARY_2020 {
                (name, Column::Instants { seconds: values, offsets: None })
            } else {
                (name, Column::Numbers(values))
            }
        };
        Table::from_columns(self.columns.iter().cloned().map(convert).collect()).unwrap()
    }

    /// Returns `options` with the outputs, time and series set from the column names.
    pub fn assign_columns(&self, options: FitOptions) -> FitOptions {
        let filter_names = |predicate: fn(&String) -> bool| {
            self.columns.iter().map(|(name, _)| name.clone()).filter(predicate).collect()
        };
        let columns = Columns {
            outputs: filter_names(|name| name.starts_with('y')),
            time: filter_names(|name| name == "t"),
            series: filter_names(|name| name == "s"),
            ..options.columns.clone()
        };
        FitOptions { columns, ..options }
    }

    pub fn fit_with_control(
        &self,
        options: FitOptions,
        control: Control<'_>,
    ) -> hueless::Result<Model> {
        hueless::fit(&self.to_table(), &self.assign_columns(options), control)
    }

    pub fn try_fit(&self, options: FitOptions) -> hueless::Result<Model> {
        self.fit_with_control(options, Control::default())
    }

    pub fn fit(&self, options: FitOptions) -> Model {
        self.try_fit(options).unwrap()
    }

    /// Fits with the default options.
    pub fn fit_auto(&self) -> Model {
        self.fit(FitOptions::default())
    }

    /// Returns the fitted means of the first output, with confidence intervals.
    pub fn predict_mean(&self, model: &Model) -> IntervalEstimates {
        model.predict(&self.to_table(), PredictOptions::default()).unwrap().outputs.remove(0).curve
    }

    /// Returns the fitted means of the first output, with prediction intervals.
    pub fn predict_observations(&self, model: &Model) -> IntervalEstimates {
        let mut prediction = model.predict(&self.to_table(), PredictOptions::default()).unwrap();
        prediction.outputs.remove(0).observation
    }

    /// Returns the forecasts of the first output, with 95% prediction intervals.
    pub fn forecast(&self, model: &Model, horizon: usize) -> IntervalEstimates {
        let options = ForecastOptions { horizon, level: 0.95 };
        model.forecast(&self.to_table(), options).unwrap().outputs.remove(0)
    }

    /// Returns the sum of the first output over all rows, with its prediction interval.
    pub fn predict_total(&self, model: &Model) -> IntervalEstimates {
        model.total(&self.to_table(), Default::default()).unwrap().outputs.remove(0)
    }

    /// Scores the steady-state mean of `model` against the noise-free `y`. The MSE excludes the mean
    /// error, and the coverage is that of the confidence intervals.
    pub fn score_model(&self, model: &Model) -> FitScores {
        let means = model.predict(&self.to_table(), STEADY_STATE).unwrap().outputs.remove(0).curve;
        let errors = zip_with(&means.value, self.column("y"), |fitted, truth| fitted - truth);
        let bias = mean(errors.clone());
        FitScores {
            mse: mean(errors.iter().map(|error| (error - bias).powi(2))),
            coverage: compute_coverage(&means, self.column("y")),
        }
    }
}

/// Scores `model` against the true mean function of the reference simulation.
pub fn score_against_truth(model: &Model) -> FitScores {
    Dataset::simulate_ground_truth().score_model(model)
}

pub fn make_options(method: Method) -> FitOptions {
    FitOptions { method, ..FitOptions::default() }
}

/// Returns the options of an unpenalized linear regression with AR(`order`) errors.
pub fn make_linear_options(order: usize) -> FitOptions {
    FitOptions { hidden: Some(0), order: Some(order), decay: Some(0.0), ..make_options(Method::Ml) }
}
