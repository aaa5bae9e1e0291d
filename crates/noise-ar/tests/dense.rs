//! Compares random models and sampling patterns against a dense Gaussian and finite differences.

mod common;

use common::{assert_below, run_cases};
use faer::linalg::solvers::Solve;
use faer::{Col, Mat, MatRef, Side};
use noise_ar::*;
use proptest::prelude::{Just, Strategy, any, prop, prop_oneof};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::cell::Cell;

#[derive(Debug)]
struct Case {
    noise: Noise,
    sampling: Sampling,
    /// Random numbers, NaN where missing.
    values: Mat<f64>,
    /// The (row, output) of each observation, in time order.
    observations: Vec<(usize, usize)>,
}

fn arbitrary_case() -> impl Strategy<Value = Case> {
    let family = prop_oneof![3 => (0..6usize).prop_map(Family::Ar), 1 => Just(Family::Continuous)];
    let irregularity = prop::sample::select(&[0.0, 0.05, 0.3][..]);
    (family, 1..4usize, 1..80usize, irregularity, any::<u64>()).prop_map(generate_case)
}

/// `irregularity` is the probability of a gap before a row, and of a missing value.
fn generate_case(
    (family, output_count, row_count, irregularity, seed): (Family, usize, usize, f64, u64),
) -> Case {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let coordinates: Vec<f64> =
        (0..family.parameter_count(output_count)).map(|_| rng.random_range(-1.5..1.5)).collect();

    let mut draw_time_delta = |_| match (rng.random_bool(irregularity), rng.random_range(0..5)) {
        (true, 0) => f64::INFINITY,
        (true, 1) => f64::from(rng.random_range(2..90)),
        _ if family == Family::Continuous => f64::from(rng.random_range(0..12)) / 4.0,
        (true, _) => f64::from(rng.random_range(2..5)),
        (false, _) => 1.0,
    };
    let sampling = Sampling::from_time_deltas(
        (0..row_count).map(&mut draw_time_delta).collect(),
        output_count,
    )
    .unwrap();
    let values = Mat::from_fn(row_count, output_count, |row, _| {
        if row > 0 && rng.random_bool(irregularity) {
            f64::NAN
        } else {
            rng.random_range(-2.0..2.0)
        }
    });
    let observations = (0..row_count).flat_map(|i| (0..output_count).map(move |j| (i, j)));
    Case {
        noise: Noise::from_coordinates(family, output_count, &coordinates).unwrap(),
        sampling: sampling.with_missing(values.as_ref()).unwrap(),
        observations: observations.filter(|&position| !values[position].is_nan()).collect(),
        values,
    }
}

/// Returns E[ξᵢ(t + lag) ξⱼ(t)] without the white noise, from impulse responses or the definition.
fn make_kernel(noise: &Noise) -> Box<dyn Fn(usize, usize, f64) -> f64> {
    match noise.clone() {
        Noise::Continuous(noise) => Box::new(move |i, j, lag| {
            let tau = noise.time_constants();
            let diffusion = 2.0 * noise.scale_matrix()[(i, j)] / (tau[i] * tau[j]).sqrt();
            diffusion * (-lag / tau[i]).exp() / (1.0 / tau[i] + 1.0 / tau[j])
        }),
        Noise::Ar(noise) => {
            let compute_impulse_response = |output: usize| {
                let mut psi = vec![1.0];
                while psi.len() < 10
                    || psi.iter().rev().take(6).any(|value: &f64| value.abs() > 1e-16)
                {
                    psi.push(
                        noise
                            .phi()
                            .col(output)
                            .iter()
                            .zip(psi.iter().rev())
                            .map(|(a, b)| a * b)
                            .sum(),
                    );
                }
                psi
            };
            let psi: Vec<Vec<f64>> =
                (0..noise.output_count()).map(compute_impulse_response).collect();
            Box::new(move |i, j, lag| {
                let shifted = psi[i].get(lag as usize..).unwrap_or(&[]);
                noise.sigma()[(i, j)] * shifted.iter().zip(&psi[j]).map(|(a, b)| a * b).sum::<f64>()
            })
        }
    }
}

impl Case {
    fn time_between(&self, from: usize, to: usize) -> f64 {
        self.sampling.time_deltas()[from + 1..=to].iter().sum()
    }

    fn white_variance(&self, output: usize) -> f64 {
        match &self.noise {
            Noise::Continuous(noise) => noise.white_variances()[output],
            Noise::Ar(_) => 0.0,
        }
    }

    fn covariance(&self) -> Mat<f64> {
        let kernel = make_kernel(&self.noise);
        Mat::from_fn(self.observations.len(), self.observations.len(), |a, b| {
            let ((later, i), (earlier, j)) =
                (self.observations[a.max(b)], self.observations[a.min(b)]);
            kernel(i, j, self.time_between(earlier, later))
                + if a == b { self.white_variance(i) } else { 0.0 }
        })
    }

    fn stack_observations(&self, values: MatRef<'_, f64>) -> Col<f64> {
        Col::from_fn(self.observations.len(), |index| values[self.observations[index]])
    }

    fn build_plan(&self) -> Plan {
        Plan::new(&self.sampling, self.noise.family()).unwrap()
    }
}

#[track_caller]
fn assert_close(actual: Col<f64>, expected: Col<f64>) {
    let error = (&actual - &expected).norm_max() / (1.0 + expected.norm_max());
    assert!(error < 1e-8, "expected {expected:?}, got {actual:?}: relative error {error}");
}

#[test]
fn whitener_matches_inverse_cholesky_factor() {
    run_cases(200, arbitrary_case(), |case| {
        let (plan, covariance) = (case.build_plan(), case.covariance());
        let whitener = Whitener::new(&case.noise, &plan).unwrap();
        let (llt, values) = (covariance.llt(Side::Lower).unwrap(), case.values.as_ref());
        let column = case.stack_observations(values);

        let innovations = whitener.whiten(values);
        assert_close(llt.L() * case.stack_observations(innovations.as_ref()), column.clone());
        assert_below(
            (innovations.norm_l2() - case.stack_observations(innovations.as_ref()).norm_l2()).abs(),
            1e-9,
        );
        assert_close(
            llt.L().transpose()
                * case.stack_observations(whitener.apply_transpose(values).as_ref()),
            column.clone(),
        );
        assert_close(
            case.stack_observations(whitener.multiply_by_covariance(values).as_ref()),
            &covariance * &column,
        );
        let log_determinant: f64 =
            llt.L().diagonal().column_vector().iter().map(|v| 2.0 * v.ln()).sum();
        assert_below((whitener.log_determinant() - log_determinant).abs(), 1e-7);
        assert_below((case.noise.variance(0) / covariance[(0, 0)] - 1.0).abs(), 1e-9);

        let constant = column.nrows() as f64 * std::f64::consts::TAU.ln();
        let expected =
            -0.5 * (constant + log_determinant + column.transpose() * llt.solve(&column));
        // The NaN entries of `values` alone must mark the missing observations.
        let complete =
            Sampling::from_time_deltas(case.sampling.time_deltas().to_vec(), values.ncols())
                .unwrap();
        assert_close(
            faer::col![case.noise.log_likelihood(values, &complete).unwrap()],
            faer::col![expected],
        );
    });
}

#[test]
fn noise_gradient_matches_finite_differences() {
    run_cases(200, arbitrary_case(), |case| {
        let (plan, coordinates) = (case.build_plan(), case.noise.to_coordinates());
        let whitener = Whitener::new(&case.noise, &plan).unwrap();
        let (cost, gradient) = whitener.compute_cost_and_gradient(case.values.as_ref()).unwrap();
        let compute_shifted_cost = |index: usize, shift: f64| {
            let mut coordinates = coordinates.clone();
            coordinates[index] += shift;
            let noise =
                Noise::from_coordinates(plan.family(), case.noise.output_count(), &coordinates)
                    .unwrap();
            -Whitener::new(&noise, &plan).unwrap().log_likelihood(case.values.as_ref())
        };
        assert_below((cost - compute_shifted_cost(0, 0.0)).abs(), 1e-9 * (1.0 + cost.abs()));
        assert_eq!(gradient.len(), coordinates.len());
        for (index, derivative) in gradient.iter().enumerate() {
            let difference =
                (compute_shifted_cost(index, 1e-6) - compute_shifted_cost(index, -1e-6)) / 2e-6;
            assert!(
                (derivative - difference).abs() < 1e-6 * (10.0 + cost.abs()),
                "coordinate {index}: expected {difference}, got {derivative}"
            );
        }
    });
}

#[test]
fn blocks_and_simd_levels_match_scalar_pass() {
    let mut levels = vec![pulp::Arch::new()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(pulp::x86::V3::try_new().map(pulp::Arch::V3));
    run_cases(100, (arbitrary_case(), 1..=50usize), |(case, block_len)| {
        let (plan, (row_count, output_count)) = (case.build_plan(), case.values.shape());
        let scalar = Whitener::new(&case.noise, &plan).unwrap().with_arch(pulp::Arch::Scalar);
        let expected = scalar.whiten(case.values.as_ref());
        let finite = Mat::from_fn(row_count, output_count, |i, j| {
            if case.values[(i, j)].is_nan() { 7.0 } else { case.values[(i, j)] }
        });
        let columns = Mat::from_fn(row_count, 3 * output_count, |i, j| {
            finite[(i, j % output_count)] * (j / output_count + 1) as f64
        });
        for &level in &levels {
            let whitener = scalar.clone().with_arch(level);

            let (mut out, mut filter_state) =
                (Mat::zeros(row_count, 3 * output_count), FilterState::default());
            for start in (0..row_count).step_by(block_len) {
                let block = start..row_count.min(start + block_len);
                let input = columns.get(start - plan.lookback_row_count(start)..block.end, ..);
                whitener.whiten_block(
                    block.clone(),
                    input,
                    out.get_mut(block, ..),
                    &mut filter_state,
                );
            }
            assert_close(
                case.stack_observations(out.get(.., 2 * output_count..)) / 3.0,
                case.stack_observations(expected.as_ref()),
            );

            let (mut sums, mut total) =
                (LikelihoodSums::new(&plan), Mat::zeros(row_count, output_count));
            for segment in plan.partition_rows(block_len).concat() {
                let span = segment.start - plan.lookback_row_count(segment.start)..segment.end;
                let mut gradient = Mat::zeros(span.len(), output_count);
                whitener.accumulate_segment(
                    segment,
                    finite.get(span.clone(), ..),
                    gradient.as_mut(),
                    &mut SegmentScratch::default(),
                    &mut sums,
                );
                let mut target = total.get_mut(span, ..);
                target += gradient;
            }
            assert_close(
                case.stack_observations(total.as_ref()),
                case.stack_observations(scalar.apply_transpose(expected.as_ref()).as_ref()),
            );
            let single_pass = scalar.compute_cost_and_gradient(case.values.as_ref()).unwrap().1;
            assert_close(
                whitener.compute_noise_gradient(&sums).unwrap().into_iter().collect(),
                single_pass.into_iter().collect(),
            );
        }
    });
}

#[test]
fn forecast_matches_dense_conditional() {
    run_cases(100, arbitrary_case(), |case| {
        let (plan, covariance, kernel) =
            (case.build_plan(), case.covariance(), make_kernel(&case.noise));
        let last = case.values.nrows() - 1;
        let targets = [(last, 1.0), (last / 2, 3.0), (last / 2, 70.0), (0, 2.0)]
            .map(|(origin, horizon)| ForecastTarget { origin: Some(origin), horizon });
        let whitener = Whitener::new(&case.noise, &plan).unwrap();
        let actual = whitener.forecast(case.values.as_ref(), &targets).unwrap();
        for (index, target) in targets.iter().enumerate() {
            let origin = target.origin.unwrap();
            let known_count = case.observations.partition_point(|&(row, _)| row <= origin);
            let llt = covariance.get(..known_count, ..known_count).llt(Side::Lower).unwrap();
            for output in 0..case.noise.output_count() {
                let cross_covariance = Col::from_fn(known_count, |k| {
                    kernel(
                        output,
                        case.observations[k].1,
                        case.time_between(case.observations[k].0, origin) + target.horizon,
                    )
                });
                let weights = llt.solve(&cross_covariance);
                let mean = weights.transpose()
                    * case.stack_observations(case.values.as_ref()).get(..known_count);
                let variance = kernel(output, output, 0.0) + case.white_variance(output)
                    - weights.transpose() * &cross_covariance;
                assert_close(
                    faer::col![actual.mean[(index, output)], actual.variance[(index, output)]],
                    faer::col![mean, variance],
                );
            }
        }
    });
}

#[test]
fn simulation_matches_autocovariances_and_burg_estimate() {
    let ar =
        ArNoise::new(faer::mat![[1.1, -0.4], [-0.5, 0.3]], faer::mat![[0.5, -0.3], [-0.3, 1.2]])
            .unwrap();
    let (row_count, noise) = (200_000, Noise::from(ar.clone()));
    let sampling = Sampling::regular(row_count, 2).unwrap();
    let plan = Plan::new(&sampling, noise.family()).unwrap();
    let sample = Whitener::new(&noise, &plan).unwrap().simulate(&mut ChaCha8Rng::seed_from_u64(0));
    for (lag, expected) in ar.autocovariances(5).unwrap().iter().enumerate() {
        let sample_covariance = sample.get(lag.., ..).transpose()
            * sample.get(..row_count - lag, ..)
            / row_count as f64;
        assert!(
            (&sample_covariance - expected).norm_max() < 0.04,
            "lag {lag}: expected {expected:?}, got {sample_covariance:?}"
        );
    }
    let selected_rows: Vec<usize> =
        (0..row_count).filter(|row| row % 7 != 3 && row % 31 != 0).collect();
    let estimate = fit_burg(
        Col::from_fn(selected_rows.len(), |index| sample[(selected_rows[index], 0)]).as_ref(),
        &sampling.select_rows(&selected_rows),
        0,
        3,
    );
    for (actual, expected) in estimate.pacf.iter().zip([
        ar.partial_autocorrelations()[(0, 0)],
        ar.partial_autocorrelations()[(1, 0)],
        0.0,
    ]) {
        assert!((actual - expected).abs() < 0.01, "expected {expected}, got {actual}");
    }
    assert_below((estimate.innovation_variance(2) - 0.5).abs(), 0.02);
}

#[test]
fn huge_time_delta_equals_series_start() {
    let noise = Noise::from(ArNoise::new(faer::mat![[1.2], [-0.2002]], faer::mat![[1.0]]).unwrap());
    let log_likelihood = |horizon: f64| {
        let plan = Plan::new(
            &Sampling::from_time_deltas(vec![1.0, 1.0, horizon, 1.0], 1).unwrap(),
            noise.family(),
        )
        .unwrap();
        Whitener::new(&noise, &plan)
            .unwrap()
            .log_likelihood(faer::mat![[3.0], [4.0], [-20.0], [-21.0]].as_ref())
    };
    assert_below((log_likelihood(1e15) - log_likelihood(f64::INFINITY)).abs(), 1e-9);
}

#[test]
fn smoother_matches_dense_conditional() {
    let checked_count = Cell::new(0);
    run_cases(200, arbitrary_case(), |case| {
        let (plan, kernel) = (case.build_plan(), make_kernel(&case.noise));
        let llt = case.covariance().llt(Side::Lower).unwrap();
        let whitener = Whitener::new(&case.noise, &plan).unwrap();
        let means = whitener.smooth(case.values.as_ref());
        let variances = whitener.smoothed_variances().unwrap();
        let positions =
            (0..means.nrows()).flat_map(|row| (0..means.ncols()).map(move |output| (row, output)));
        for position in positions.filter(|&position| case.values[position].is_nan()) {
            let cross_covariance = Col::from_fn(case.observations.len(), |index| {
                let ((later, i), (earlier, j)) = (
                    position.max(case.observations[index]),
                    position.min(case.observations[index]),
                );
                kernel(i, j, case.time_between(earlier, later))
            });
            let weights = llt.solve(&cross_covariance);
            let mean = weights.transpose() * case.stack_observations(case.values.as_ref());
            let variance = kernel(position.1, position.1, 0.0) + case.white_variance(position.1)
                - weights.transpose() * &cross_covariance;
            assert_close(
                faer::col![means[position], variances[position]],
                faer::col![mean, variance],
            );
            checked_count.update(|count| count + 1);
        }
    });
    assert!(checked_count.get() > 1000, "{checked_count:?}");
}

#[test]
fn scalar_fast_path_matches_whitener() {
    let checked_count = Cell::new(0);
    run_cases(400, arbitrary_case(), |case| {
        let (plan, values) = (case.build_plan(), case.values.as_ref());
        let Some(fast_path) =
            noise_ar::compute_scalar_cost_and_gradient(&case.noise, &plan, values)
        else {
            return;
        };
        let general = Whitener::new(&case.noise, &plan).unwrap().compute_cost_and_gradient(values);
        let [fast_path, general] = [fast_path, general]
            .map(Result::unwrap)
            .map(|(cost, gradient)| Col::from_iter(gradient.into_iter().chain([cost])));
        assert_close(fast_path, general);
        checked_count.update(|count| count + 1);
    });
    assert!(checked_count.get() > 20, "{checked_count:?}");
}

#[test]
fn partitioned_whitening_matches_single_pass() {
    let rng = &mut ChaCha8Rng::seed_from_u64(0);
    let time_deltas = Vec::from_iter((0..3000).map(|_| rng.random_range(0.0..2.0)));
    let plan = Plan::new(&Sampling::from_time_deltas(time_deltas, 1).unwrap(), Family::Continuous)
        .unwrap();
    let values = Mat::from_fn(3000, 6, |_, _| rng.random_range(-2.0..2.0));
    for (log_tau, is_split) in [(1.0, true), (12.0, false)] {
        let noise = Noise::from_coordinates(Family::Continuous, 1, &[log_tau, -1.0, 0.0]).unwrap();
        let whitener = Whitener::new(&noise, &plan).unwrap();
        let (single_pass, groups) =
            (whitener.whiten(values.as_ref()), whitener.partition_for_threads(100));
        assert_eq!(groups.len() > 1, is_split);
        for rows in groups {
            let burn_in = whitener.burn_in_row_count(rows.start);
            let (span, mut out) =
                (rows.start - burn_in..rows.end, Mat::zeros(burn_in + rows.len(), 6));
            whitener.whiten_block(
                span.clone(),
                values.get(span, ..),
                out.as_mut(),
                &mut Default::default(),
            );
            assert_below((out.get(burn_in.., ..) - single_pass.get(rows, ..)).norm_max(), 1e-13);
        }
    }
}
