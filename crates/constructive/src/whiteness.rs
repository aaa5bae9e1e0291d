//! Portmanteau tests of whiteness, for data with gaps, several series and missing values.

use faer::{Mat, MatRef, Side};
use ml_train::{ChiSquareTest, Data, Error, Parameters};
use noise_ar::{Family, Sampling, Whitener};

/// Returns, for each lag from 1, the sums Σ zᵢ(t) zⱼ(t−lag) and the number of pairs in each sum.
///
/// Lags are in time steps if all time deltas are integers, and in rows otherwise. No pair spans two
/// series.
fn sum_lagged_products(
    values: MatRef<'_, f64>,
    sampling: &Sampling,
    lag_count: usize,
) -> Vec<(Mat<f64>, Mat<f64>)> {
    const BLOCK_LEN: usize = 2048;
    let output_count = values.ncols();
    let is_on_grid = sampling.time_deltas().iter().all(|time_delta| {
        time_delta.is_infinite() || (*time_delta >= 1.0 && time_delta.fract() == 0.0)
    });
    let mut products =
        vec![
            (Mat::zeros(output_count, output_count), Mat::zeros(output_count, output_count));
            lag_count
        ];
    // The values and their observation indicators on the time grid, one block at a time, with zeros
    // in the gaps.
    let mut grids =
        [(); 2].map(|()| Mat::<f64>::zeros(BLOCK_LEN + 2 * lag_count + 1, output_count));
    let mut end = lag_count;
    for (row, time_delta) in sampling.time_deltas().iter().enumerate() {
        end += if is_on_grid || time_delta.is_infinite() {
            (*time_delta as usize).min(lag_count + 1)
        } else {
            1
        };
        for output in (0..output_count).filter(|&output| sampling.is_observed(row, output)) {
            (grids[0][(end - 1, output)], grids[1][(end - 1, output)]) =
                (values[(row, output)], 1.0);
        }
        if end > BLOCK_LEN + lag_count || row + 1 == sampling.row_count() {
            for (lag, (sums, counts)) in (1..).zip(&mut products) {
                for (total, grid) in [sums, counts].into_iter().zip(&grids) {
                    *total += grid.get(lag_count..end, ..).transpose()
                        * grid.get(lag_count - lag..end - lag, ..);
                }
            }
            for grid in &mut grids {
                for output in 0..output_count {
                    let column = grid.col_as_slice_mut(output);
                    column.copy_within(end - lag_count..end, 0);
                    column[lag_count..].fill(0.0);
                }
            }
            end = lag_count;
        }
    }
    products
}

/// Returns the z-scores of each column, with zeros for missing values.
fn standardize_columns(values: MatRef<'_, f64>, sampling: &Sampling) -> Mat<f64> {
    let mut out = Mat::zeros(values.nrows(), values.ncols());
    for output in 0..values.ncols() {
        let rows = sampling.observed_rows(output);
        let count = rows.clone().count() as f64;
        let mean = rows.clone().map(|row| values[(row, output)]).sum::<f64>() / count;
        let variance =
            rows.clone().map(|row| (values[(row, output)] - mean).powi(2)).sum::<f64>() / count;
        if variance > 0.0 {
            rows.for_each(|row| {
                out[(row, output)] = (values[(row, output)] - mean) / variance.sqrt()
            });
        }
    }
    out
}

/// Returns the sample autocorrelations of each column at lags `1..=lag_count` (lags by outputs).
pub fn compute_autocorrelations(
    values: MatRef<'_, f64>,
    sampling: &Sampling,
    lag_count: usize,
) -> Mat<f64> {
    let products =
        sum_lagged_products(standardize_columns(values, sampling).as_ref(), sampling, lag_count);
    let observation_counts: Vec<usize> =
        (0..values.ncols()).map(|output| sampling.observed_rows(output).count()).collect();
    Mat::from_fn(lag_count, values.ncols(), |lag, output| {
        // The standard divisor N, times the fraction of pairs that are observed.
        let (sums, counts) = &products[lag];
        let pair_fraction = counts[(output, output)]
            / observation_counts[output].saturating_sub(lag + 1).max(1) as f64;
        if pair_fraction > 0.0 {
            sums[(output, output)] / (observation_counts[output] as f64 * pair_fraction)
        } else {
            0.0
        }
    })
}

/// Runs Hosking's multivariate portmanteau test at lags `1..=lag_count`, with M² · `lag_count` −
/// `fitted_parameter_count` degrees of freedom. A lag with no observed pair contributes none.
pub fn run_hosking_test(
    values: MatRef<'_, f64>,
    sampling: &Sampling,
    lag_count: usize,
    fitted_parameter_count: usize,
) -> ChiSquareTest {
    let mut values = standardize_columns(values, sampling);
    let products = values.transpose() * &values;
    let column_norm = |i: usize| products[(i, i)].max(1.0).sqrt();
    let correlation = Mat::from_fn(products.nrows(), products.ncols(), |i, j| {
        if i == j { 1.0 } else { products[(i, j)] / (column_norm(i) * column_norm(j)) }
    });
    // Duplicate outputs make `correlation` singular; skip the decorrelation then.
    if let Ok(llt) = correlation.llt(Side::Lower) {
        llt.L().solve_lower_triangular_in_place(values.as_mut().transpose_mut());
    }
    let (mut statistic, mut term_count) = (0.0, 0usize);
    for (sums, counts) in sum_lagged_products(values.as_ref(), sampling, lag_count) {
        let entries = sums
            .col_iter()
            .zip(counts.col_iter())
            .flat_map(|(sums, counts)| sums.iter().zip(counts.iter()));
        for (sum, count) in entries.filter(|(_, count)| **count > 0.0) {
            statistic += sum * sum / count;
            term_count += 1;
        }
    }
    ChiSquareTest::new(statistic, term_count.saturating_sub(fitted_parameter_count))
}

/// Runs the Ljung-Box test on one column, with `lag_count` − `fitted_parameter_count` degrees of
/// freedom.
pub fn run_ljung_box_test(
    values: MatRef<'_, f64>,
    sampling: &Sampling,
    lag_count: usize,
    fitted_parameter_count: usize,
) -> ChiSquareTest {
    let (test, observation_count) = (
        run_hosking_test(values, sampling, lag_count, fitted_parameter_count),
        sampling.observed_rows(0).count() as f64,
    );
    ChiSquareTest::new(test.statistic * (observation_count + 2.0) / observation_count, test.df)
}

/// The default number of lags to test: the temporal parameter count plus `row_count / 10`, the
/// latter clamped to `2..=20`.
pub fn default_lag_count(row_count: usize, family: Family) -> usize {
    family.temporal_parameter_count(1) + (row_count / 10).clamp(2, 20)
}

/// Tests the whitened residuals of a model: by Ljung-Box for one output, and by Hosking's test for
/// several.
pub fn whiteness(
    data: &Data,
    parameters: &Parameters,
    lag_count: usize,
) -> Result<ChiSquareTest, Error> {
    let (noise, output_count) = (&parameters.noise, parameters.noise.output_count());
    let plan = data.plan(noise.family())?;
    let innovations =
        Whitener::new(noise, &plan)?.whiten(data.residuals(&parameters.network).as_ref());
    let test = if output_count == 1 { run_ljung_box_test } else { run_hosking_test };
    Ok(test(
        innovations.as_ref(),
        data.sampling(),
        lag_count,
        noise.family().temporal_parameter_count(output_count),
    ))
}
