//! Compares the filter for noise with a trend and random effects against its dense covariance.

mod common;

use common::{assert_below, run_cases};
use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side, mat};
use noise_ar::{
    ArNoise, ContinuousNoise, LocalLinearTrend, Noise, Sampling, StructuredNoise,
    StructuredWhitener,
};
use proptest::prelude::any;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

struct Case {
    noise: StructuredNoise,
    times: Vec<f64>,
    series: Vec<usize>,
    weights: Option<Vec<f64>>,
    loadings: Mat<f64>,
    residuals: Mat<f64>,
}

fn generate_case(row_count: usize, seed: u64) -> Case {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let is_regular = !seed.is_multiple_of(4);
    let stationary: Noise = if is_regular {
        let pacf = Mat::from_fn(seed as usize % 7, 1, |_, _| rng.random_range(-0.7..0.7));
        ArNoise::from_partial_autocorrelations(pacf, mat![[0.6]]).unwrap().into()
    } else {
        ContinuousNoise::new(vec![3.0], mat![[0.8]], vec![0.1]).unwrap().into()
    };
    let trends = [
        LocalLinearTrend::default(),
        LocalLinearTrend { level_variance: 0.3, ..LocalLinearTrend::default() },
        LocalLinearTrend {
            level_variance: 0.02,
            slope_variance: 1e-3,
            initial_slope_variance: 0.01,
        },
    ];
    let variances =
        Vec::from_iter((0..[0, 0, 1, 3, 6][seed as usize % 5]).map(|_| rng.random_range(0.1..2.0)));
    let (mut times, mut series) = (vec![0.0], vec![0]);
    for row in 1..row_count {
        let time_delta =
            if rng.random_bool(0.97) { 1.0 } else { f64::from(rng.random_range(2..30)) };
        let starts_series = rng.random_bool(0.015);
        series.push(series[row - 1] + usize::from(starts_series));
        times.push(if starts_series {
            0.0
        } else {
            times[row - 1] + if is_regular { time_delta } else { time_delta * rng.random::<f64>() }
        });
    }
    Case {
        loadings: Mat::from_fn(row_count, variances.len(), |_, _| rng.random_range(-1.0..1.0)),
        noise: StructuredNoise {
            stationary,
            white_variance: 0.2 * (seed % 2) as f64,
            trend: trends[seed as usize % 3],
            random_effect_variances: variances,
        },
        weights: rng
            .random_bool(0.4)
            .then(|| (0..row_count).map(|_| rng.random_range(0.2..4.0)).collect()),
        residuals: Mat::from_fn(row_count, 11, |_, _| rng.random_range(-2.0..2.0)),
        times,
        series,
    }
}

impl Case {
    /// Builds the covariance of all rows from `entry`, the covariance within a series.
    fn build_block_diagonal(&self, entry: impl Fn(usize, usize) -> f64) -> Mat<f64> {
        let row_count = self.times.len();
        Mat::from_fn(row_count, row_count, |i, j| {
            if self.series[i] == self.series[j] { entry(i, j) } else { 0.0 }
        })
    }

    /// The covariance of a Wiener process, plus an integrated one, plus a random linear trend.
    fn trend_covariance(&self) -> Mat<f64> {
        let LocalLinearTrend { level_variance, slope_variance, initial_slope_variance } =
            self.noise.trend;
        self.build_block_diagonal(|i, j| {
            let (earlier, later) =
                (self.times[i].min(self.times[j]), self.times[i].max(self.times[j]));
            level_variance * earlier
                + slope_variance * earlier * earlier * (3.0 * later - earlier) / 6.0
                + initial_slope_variance * earlier * later
        })
    }

    fn covariance(&self) -> Mat<f64> {
        let max_time = self.times.iter().fold(0.0, |max_time, time| time.max(max_time)) as usize;
        let autocovariances = match &self.noise.stationary {
            Noise::Ar(noise) => noise.autocovariances(max_time + 1).unwrap(),
            Noise::Continuous(_) => Vec::new(),
        };
        let get_weight = |row: usize| self.weights.as_ref().map_or(1.0, |weights| weights[row]);
        self.trend_covariance()
            + self.build_block_diagonal(|i, j| {
                let (lag, is_diagonal) = ((self.times[i] - self.times[j]).abs(), f64::from(i == j));
                let stationary = autocovariances
                    .get(lag as usize)
                    .map_or(0.8 * (-lag / 3.0).exp() + 0.1 * is_diagonal, |lag| lag[(0, 0)]);
                let random_effect_terms =
                    self.noise.random_effect_variances.iter().enumerate().map(|(k, variance)| {
                        variance * self.loadings[(i, k)] * self.loadings[(j, k)]
                    });
                (stationary + is_diagonal * self.noise.white_variance)
                    / (get_weight(i) * get_weight(j)).sqrt()
                    + random_effect_terms.sum::<f64>()
            })
    }
}

#[test]
fn filter_and_smoother_match_dense_gaussian() {
    run_cases(210, (1..260usize, any::<u64>()), |(row_count, seed)| {
        let case = generate_case(row_count, seed);
        let sampling = Sampling::new(&case.times, Some(&case.series), 1).unwrap();
        let whitener = StructuredWhitener::new(
            &case.noise,
            &sampling,
            case.weights.as_deref(),
            case.loadings.as_ref(),
        )
        .unwrap();
        let llt = case.covariance().llt(Side::Lower).unwrap();
        let innovations = whitener.whiten(case.residuals.clone());
        assert_below((llt.L() * &innovations - &case.residuals).norm_max(), 1e-7);
        let log_determinant: f64 =
            llt.L().diagonal().column_vector().iter().map(|pivot| 2.0 * pivot.ln()).sum();
        assert_below((whitener.log_determinant() - log_determinant).abs(), 1e-7);

        let dense_scores = llt.solve(case.residuals.col(0));
        let scores = whitener.compute_scores(innovations.col(0));
        assert_below((Col::from_iter(scores.clone()) - &dense_scores).norm_max(), 1e-7);
        assert_below(
            (Col::from_iter(whitener.smooth_trend(&scores))
                - case.trend_covariance() * &dense_scores)
                .norm_max(),
            1e-5,
        );
        let effect_count = case.noise.random_effect_variances.len();
        for (series, (mean, covariance)) in whitener
            .estimate_random_effects(&case.noise, case.loadings.as_ref(), &scores)
            .iter()
            .enumerate()
        {
            let cross_covariance = Mat::from_fn(scores.len(), effect_count, |row, k| {
                f64::from(case.series[row] == series)
                    * case.noise.random_effect_variances[k]
                    * case.loadings[(row, k)]
            });
            let prior = Mat::from_fn(effect_count, effect_count, |i, j| {
                f64::from(i == j) * case.noise.random_effect_variances[i]
            });
            assert_below((cross_covariance.transpose() * &dense_scores - mean).norm_max(), 1e-7);
            assert_below(
                (prior - cross_covariance.transpose() * llt.solve(&cross_covariance) - covariance)
                    .norm_max(),
                1e-7,
            );
        }
    });
}
