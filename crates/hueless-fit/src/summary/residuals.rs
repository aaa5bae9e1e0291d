//! Residual diagnostics: the noise model, the log-likelihood and the whiteness test.

use crate::calibration::build_error_data;
use crate::context::FitContext;
use crate::result::{FitResult, OutputGroupFit};
use crate::target::TargetRow;
use crate::training_set::TrainingSet;
use faer::Mat;
use hueless_model::Result;
use hueless_model::model::output_group::SeriesIndex;
use hueless_model::summary::{NoiseSummary, OutputDetails, WhitenessTest};
use ml_train::Data;
use noise_ar::{Noise, Whitener};

/// The maximum lag of the reported autocorrelations.
const MAX_REPORTED_LAG: usize = 48;
/// The rows from which the noise and the autocorrelations are estimated. More add nothing visible.
const MAX_DIAGNOSTIC_ROWS: usize = 32_000;
/// The approximate multiply-adds of one row's prediction, which decide whether to use threads.
const WORK_PER_ROW: usize = 200;

/// The residuals of the non-constant outputs, and their noise model.
pub struct Residuals {
    pub outputs: Vec<usize>,
    /// Data whose outputs are the weighted residuals.
    pub data: Data,
    pub noise: Noise,
    /// The row weights' contribution to the log-likelihood.
    log_jacobian: f64,
}

impl Residuals {
    pub fn new(
        set: &TrainingSet<'_>,
        context: &FitContext<'_>,
        result: &FitResult,
    ) -> Result<Self> {
        let is_varying =
            |fit: &&OutputGroupFit| !set.output_scales[fit.group.outputs[0]].is_constant();
        let mut groups: Vec<&OutputGroupFit> = result.groups.iter().filter(is_varying).collect();
        if groups.is_empty() {
            groups.push(&result.groups[0]);
        }
        let outputs: Vec<usize> = groups.iter().flat_map(|fit| fit.group.outputs.clone()).collect();
        let observations = set.build_target(&outputs).exclude(&result.list_trimmed_observations());
        let timeline = &set.frame.timeline;
        let series: Vec<u32> =
            observations.positions.iter().map(|&position| timeline.series[position]).collect();
        let mut fitted = Mat::zeros(observations.row_count(), outputs.len());
        set.for_each_chunk(&result.encoder, &observations.positions.raw, |chunk, features| {
            let mut first_column = 0;
            for OutputGroupFit { group, .. } in &groups {
                let values = ml_train::map_rows(
                    chunk.len(),
                    group.outputs.len(),
                    WORK_PER_ROW,
                    |rows, mut output| {
                        let series_index = SeriesIndex {
                            series: &series[chunk.clone()][rows.clone()],
                            labels: &timeline.labels,
                        };
                        output.copy_from(group.predict(features.get(rows, ..), series_index));
                    },
                );
                fitted
                    .get_mut(chunk.clone(), first_column..first_column + group.outputs.len())
                    .copy_from(values);
                first_column += group.outputs.len();
            }
        });
        let data = build_error_data(set, &observations, &fitted)?;
        let observed_rows =
            (0..outputs.len()).flat_map(|output| data.sampling().observed_rows(output));
        let log_jacobian = observations.weights.map_or(0.0, |weights| {
            observed_rows.map(|row| 0.5 * weights[TargetRow(row)].ln()).sum()
        });
        let noise = match groups[..] {
            [OutputGroupFit { noise: Some(noise), .. }] => noise.clone(),
            _ => {
                let subsample = data.subsample_segments(MAX_DIAGNOSTIC_ROWS);
                context.fit_residual_noise(&subsample, subsample.y())?
            }
        };
        Ok(Self { outputs, data, noise, log_jacobian })
    }

    /// Converts the noise to the data's units. The entries of constant outputs are zero.
    pub fn summarize_noise(&self, set: &TrainingSet<'_>) -> NoiseSummary {
        let Self { outputs, noise, .. } = self;
        let scales = &set.output_scales;
        let find_column = |output: usize| outputs.iter().position(|&other| other == output);
        // `get_value` takes an output's column in `noise`, and the output.
        let map_outputs = |get_value: &dyn Fn(usize, usize) -> f64| -> Vec<f64> {
            (0..scales.len())
                .map(|output| find_column(output).map_or(0.0, |column| get_value(column, output)))
                .collect()
        };
        let covariance = match noise {
            Noise::Ar(noise) => noise.sigma().to_owned(),
            Noise::Continuous(noise) => noise.covariance(),
        };
        let build_covariance_row = |output: usize| {
            map_outputs(&|j, other| {
                find_column(output).map_or(0.0, |i| {
                    covariance[(i, j)] * scales[output].std_dev * scales[other].std_dev
                })
            })
        };
        let mut summary = NoiseSummary {
            order: noise.family().order(),
            phi: None,
            time_constant: None,
            white_share: None,
            sigma: (0..scales.len()).map(build_covariance_row).collect(),
        };
        match noise {
            Noise::Ar(noise) => {
                summary.phi = Some(
                    (0..noise.order())
                        .map(|lag| map_outputs(&|column, _| noise.phi()[(lag, column)]))
                        .collect(),
                );
            }
            Noise::Continuous(noise) => {
                summary.time_constant =
                    Some(map_outputs(&|column, _| noise.time_constants()[column] * set.grid.step));
                summary.white_share = Some(map_outputs(&|column, _| {
                    noise.white_variances()[column] / covariance[(column, column)]
                }));
            }
        }
        summary
    }

    /// Sets each output's autocorrelations and effective sample size in `details`. Returns the
    /// log-likelihood and the whiteness test.
    pub fn run_diagnostics(
        &self,
        set: &TrainingSet<'_>,
        details: &mut [OutputDetails],
    ) -> Result<(f64, WhitenessTest)> {
        let Self { outputs, data, noise, log_jacobian } = self;
        let sampling = data.sampling();
        let plan = data.plan(noise.family())?;
        let whitener = Whitener::new(noise, &plan)?;
        let innovations = whitener.whiten(data.y());
        let mut log_likelihood =
            log_jacobian - whitener.negative_log_likelihood(innovations.squared_norm_l2());
        let innovations =
            Data::new(Mat::zeros(data.row_count(), 0), innovations, sampling.clone())?;
        let max_lag = (data.row_count() / 4).clamp(1, MAX_REPORTED_LAG);
        let [raw, whitened] = [data, &innovations]
            .map(|data| data.subsample_segments(MAX_DIAGNOSTIC_ROWS))
            .map(|data| constructive::compute_autocorrelations(data.y(), data.sampling(), max_lag));
        for ((column, &output), effective_size) in
            outputs.iter().enumerate().zip(ml_train::compute_effective_sample_size(data, noise)?)
        {
            let details = &mut details[output];
            log_likelihood -= details.rows as f64 * set.output_scales[output].std_dev.ln();
            details.effective_rows = effective_size;
            details.raw_autocorrelations = raw.col_as_slice(column).to_vec();
            details.whitened_autocorrelations = whitened.col_as_slice(column).to_vec();
        }
        let lag_count = constructive::default_lag_count(data.row_count(), noise.family());
        let run_test = if outputs.len() == 1 {
            constructive::run_ljung_box_test
        } else {
            constructive::run_hosking_test
        };
        let test = run_test(
            innovations.y(),
            sampling,
            lag_count,
            noise.family().temporal_parameter_count(outputs.len()),
        );
        Ok((
            log_likelihood,
            WhitenessTest {
                statistic: test.statistic,
                lags: lag_count,
                df: test.df,
                p_value: test.p_value,
            },
        ))
    }
}
