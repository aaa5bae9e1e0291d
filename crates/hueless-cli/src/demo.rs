//! `hueless demo`: a simulated calibration with a known mean function.

use crate::files::{check_output_paths, write_text};
use crate::output_table::OutputTable;
use crate::progress::run_with_progress;
use hueless::formatting::{format_number, write_paragraph, write_table};
use hueless::{Column, Columns, Error, FitOptions, Method, Model, PredictOptions, Result, Table};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use std::path::PathBuf;

const ROW_COUNT: usize = 1500;
const COLUMN_NAMES: [&str; 5] = ["minute", "signal", "temperature", "humidity", "reference"];
/// The AR(1) coefficient and the standard deviation of the reference's error.
const NOISE_PHI: f64 = 0.95;
const NOISE_STD_DEV: f64 = 3.0;

/// Fit simulated sensor data, and compare the result with the true mean function
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hueless demo\n  hueless demo --out trial --seed 7")]
pub struct DemoArgs {
    /// Output directory for demo.csv, demo.hueless and demo.html
    #[arg(long, value_name = "DIR", default_value = "hueless-demo")]
    out: PathBuf,
    /// Random seed of the simulation
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

/// Returns the columns of [`COLUMN_NAMES`], and the true mean at each row.
fn simulate(rng: &mut ChaCha8Rng) -> ([Vec<f64>; 5], Vec<f64>) {
    let mut simulate_ar1 = |phi: f64| {
        let mut value: f64 = rng.sample(StandardNormal);
        let step = |_| {
            value = phi * value + (1.0 - phi * phi).sqrt() * rng.sample::<f64, _>(StandardNormal);
            value
        };
        (0..ROW_COUNT).map(step).collect::<Vec<f64>>()
    };
    let mut simulate_input = |phi, centre: f64, amplitude: f64| {
        simulate_ar1(phi)
            .iter()
            .map(|value| centre + amplitude * (0.7 * value).tanh())
            .collect::<Vec<_>>()
    };
    let (signal, temperature, humidity) = (
        simulate_input(0.5, 1.0, 0.9),
        simulate_input(0.8, 20.0, 15.0),
        simulate_input(0.8, 55.0, 35.0),
    );
    let concentration = |row: usize| {
        30.0 * signal[row].powf(1.6) * (-0.025 * (temperature[row] - 20.0)).exp()
            + 4.0 * ((humidity[row] - 65.0) / 10.0).tanh()
            + 15.0
    };
    let truth: Vec<f64> = (0..ROW_COUNT).map(concentration).collect();
    let reference = truth
        .iter()
        .zip(simulate_ar1(NOISE_PHI))
        .map(|(truth, error)| truth + NOISE_STD_DEV * error)
        .collect();
    (
        [(0..ROW_COUNT).map(|row| row as f64).collect(), signal, temperature, humidity, reference],
        truth,
    )
}

fn build_table(columns: &[Vec<f64>; 5]) -> Result<Table> {
    Ok(Table::from_columns(
        COLUMN_NAMES
            .iter()
            .zip(columns)
            .map(|(name, values)| (name.to_string(), Column::Numbers(values.clone())))
            .collect(),
    )?)
}

/// Returns a table row: `name`, the RMSE against `truth`, the RMSE without the bias, and the
/// coverage of the confidence interval.
fn score_model(name: &str, model: &Model, test_data: &Table, truth: &[f64]) -> Result<Vec<String>> {
    let band = &model.predict(test_data, PredictOptions::default())?.outputs[0].curve;
    let mean =
        |value: &dyn Fn(usize) -> f64| (0..ROW_COUNT).map(value).sum::<f64>() / ROW_COUNT as f64;
    let bias = mean(&|row| band.value[row] - truth[row]);
    let format_rmse = |bias: f64| {
        format_number(mean(&|row| (band.value[row] - truth[row] - bias).powi(2)).sqrt())
    };
    let coverage = mean(&|row| f64::from((band.low[row]..=band.high[row]).contains(&truth[row])));
    Ok(vec![name.into(), format_rmse(0.0), format_rmse(bias), format!("{:.0}%", 100.0 * coverage)])
}

impl DemoArgs {
    pub fn run(self) -> Result<()> {
        std::fs::create_dir_all(&self.out).map_err(|error| {
            Error::input(format!("cannot create directory {}: {error}", self.out.display()))
        })?;
        let [data_path, model_path, report_path] =
            ["demo.csv", "demo.hueless", "demo.html"].map(|name| self.out.join(name));
        check_output_paths(&[Some(&data_path), Some(&model_path), Some(&report_path)], &[])?;
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        let ((training_data, _), (test_data, truth)) = (simulate(&mut rng), simulate(&mut rng));
        let (table, test_data) = (build_table(&training_data)?, build_table(&test_data)?);
        let columns = Columns {
            outputs: vec![COLUMN_NAMES[4].into()],
            time: vec![COLUMN_NAMES[0].into()],
            ..Columns::default()
        };
        let fit_with_method = |method| {
            run_with_progress(None, |control| {
                hueless::fit(
                    &table,
                    &FitOptions { columns: columns.clone(), method, ..FitOptions::default() },
                    control,
                )
            })
        };
        let (model, ols_model) = (fit_with_method(Method::Auto)?, fit_with_method(Method::Ols)?);

        let mut output_table = OutputTable::new(ROW_COUNT);
        COLUMN_NAMES
            .iter()
            .zip(&training_data)
            .for_each(|(name, values)| output_table.add_number_column(name.to_string(), values));
        output_table.write(Some(&data_path))?;
        model.save(&model_path)?;
        write_text(
            Some(&report_path),
            &hueless_report::fit_page(
                &model,
                Some(&table),
                Some("Calibration of a simulated gas sensor"),
            )?,
        )?;

        let header =
            ["True mean function, on test inputs", "RMSE", "without bias", "95% CI coverage"]
                .map(String::from)
                .to_vec();
        let scores = [
            header,
            score_model("hueless", &model, &test_data, &truth)?,
            score_model("ordinary least squares", &ols_model, &test_data, &truth)?,
        ];
        let mut text = String::new();
        let introduction = format!(
            "These data are simulated: a gas sensor and a reference instrument with autocorrelated error (AR(1), phi = {NOISE_PHI}, standard deviation {NOISE_STD_DEV})."
        );
        let _ = write_paragraph(&mut text, "", &introduction);
        text += &format!("\n{}\n", model.summary());
        let _ = write_table(&mut text, &scores, 1);
        let [data_path, model_path, report_path] =
            [&data_path, &model_path, &report_path].map(|path| path.display());
        write_text(
            None,
            &format!(
                "{text}\nThe report is {report_path}. Next, try:\n  hueless predict {model_path} {data_path}\n"
            ),
        )
    }
}
