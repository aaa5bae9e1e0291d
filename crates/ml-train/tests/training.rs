//! Compares the likelihood gradient with finite differences, and the estimators with dense
//! solutions and simulations.

mod common;

use common::{assert_below, make_unpenalized_options};
use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, Side, mat};
use insta::assert_snapshot;
use ml_train::*;
use mlp_core::{Architecture, Network, detect_simd_levels};
use noise_ar::{ArNoise, Family, Noise, Plan, Sampling, Whitener};
use proptest::prelude::{ProptestConfig, any, proptest};
use proptest::test_runner::RngSeed;
use rand::RngExt;
use std::ops::ControlFlow;

const OPTIMIZERS: [Optimizer; 2] = [Optimizer::LevenbergMarquardt, Optimizer::ConjugateGradient];

fn make_linear(input_count: usize, output_count: usize) -> Architecture {
    Architecture::perceptron(input_count, &[], output_count).unwrap().with_linear_term()
}

fn make_ar1(phi: f64, variance: f64) -> Noise {
    ArNoise::new(mat![[phi]], mat![[variance]]).unwrap().into()
}

/// Simulates `truth` at uniform random inputs, plus `noise`.
fn simulate(seed: u64, truth: &Network, noise: &Noise, sampling: Sampling) -> Data {
    let rng = &mut stream(seed, 99);
    let x = Mat::from_fn(sampling.row_count(), truth.architecture().input_count(), |_, _| {
        rng.random_range(-1.7..1.7)
    });
    let plan = Plan::new(&sampling, noise.family()).unwrap();
    let y = truth.predict(x.as_ref()) + Whitener::new(noise, &plan).unwrap().simulate(rng);
    Data::new(x, y, sampling).unwrap()
}

fn simulate_linear(seed: u64, row_count: usize, noise: &Noise) -> Data {
    simulate(
        seed,
        &Network::new(make_linear(2, 1), vec![1.0, -0.5, 0.3]).unwrap(),
        noise,
        Sampling::regular(row_count, 1).unwrap(),
    )
}

fn simulate_irregular(seed: u64, row_count: usize) -> (Data, Network, Noise) {
    let rng = &mut stream(seed, 0);
    let output_count = rng.random_range(1..4);
    let family =
        if seed % 4 == 3 { Family::Continuous } else { Family::Ar(rng.random_range(0..4)) };
    let coordinates: Vec<f64> =
        (0..family.parameter_count(output_count)).map(|_| rng.random_range(-1.0..1.0)).collect();
    let noise = Noise::from_coordinates(family, output_count, &coordinates).unwrap();
    let architecture = Architecture::perceptron(2, &[3, 2][..seed as usize % 3], output_count)
        .unwrap()
        .with_linear_term();
    let time_deltas = (0..row_count).map(|_| {
        [f64::INFINITY, 2.0, 9.0]
            .get(rng.random_range(0..if seed.is_multiple_of(2) { 60 } else { 600 }))
            .copied()
            .unwrap_or(1.0)
    });
    let sampling = Sampling::from_time_deltas(time_deltas.collect(), output_count).unwrap();
    let missing_mask =
        Mat::from_fn(
            row_count,
            output_count,
            |_, _| if rng.random_bool(0.03) { f64::NAN } else { 0.0 },
        );
    let network = Network::random(architecture, rng);
    (
        simulate(seed, &network, &noise, sampling.with_missing(missing_mask.as_ref()).unwrap()),
        network,
        noise,
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn gradient_matches_finite_differences_on_all_simd_levels(seed in any::<u64>()) {
        check_gradient(seed);
    }
}

fn check_gradient(seed: u64) {
    let (data, network, noise) = simulate_irregular(seed, 1300);
    let (weight_count, plan) = (network.weights().len(), data.plan(noise.family()).unwrap());
    let compute_shifted_cost = |index: usize, shift: f64| {
        let mut coordinates = [network.weights(), &noise.to_coordinates()].concat();
        coordinates[index] += shift;
        let noise = Noise::from_coordinates(
            noise.family(),
            noise.output_count(),
            &coordinates.split_off(weight_count),
        )
        .unwrap();
        let residuals =
            data.residuals(&Network::new(network.architecture().clone(), coordinates).unwrap());
        -Whitener::new(&noise, &plan).unwrap().log_likelihood(residuals.as_ref())
    };
    let differences: Vec<f64> = (0..weight_count + noise.to_coordinates().len())
        .map(|i| (compute_shifted_cost(i, 1e-6) - compute_shifted_cost(i, -1e-6)) / 2e-6)
        .collect();
    for level in detect_simd_levels() {
        let mut likelihood = Likelihood::new(&data, network.architecture(), noise.family())
            .unwrap()
            .with_arch(level);
        let evaluation = likelihood.evaluate(network.weights(), &noise).unwrap();
        assert_eq!(evaluation, likelihood.evaluate(network.weights(), &noise).unwrap());
        assert_below((evaluation.cost - compute_shifted_cost(0, 0.0)).abs(), 1e-8);
        for (actual, difference) in
            evaluation.weight_gradient.iter().chain(&evaluation.noise_gradient).zip(&differences)
        {
            assert!(
                (actual - difference).abs() < 1e-4,
                "{level:?}: expected {difference}, got {actual}"
            );
        }
    }
}

#[test]
fn gls_matches_dense_estimate_and_covariance() {
    let (row_count, noise) = (300, make_ar1(0.8, 0.36));
    let data = simulate_linear(1, row_count, &noise);
    let design = faer::concat![[data.x(), Mat::<f64>::ones(row_count, 1)]];
    let weighted = Mat::from_fn(row_count, row_count, |i, j| 0.8f64.powi(i.abs_diff(j) as i32))
        .llt(Side::Lower)
        .unwrap()
        .solve(&design);
    let covariance = (design.transpose() * &weighted).llt(Side::Lower).unwrap().inverse();
    let estimate = &covariance * weighted.transpose() * data.y();
    for optimizer in OPTIMIZERS {
        let fit = fit(
            &data,
            &make_linear(2, 1),
            &Estimator::Gls(noise.clone()),
            Starts::default(),
            &make_unpenalized_options(optimizer),
        )
        .unwrap();
        (0..3).for_each(|i| {
            assert_below((fit.parameters.network.weights()[i] - estimate[(i, 0)]).abs(), 1e-6)
        });
        let covariance_factor = fit.laplace(&data).unwrap().covariance_factor.clone();
        assert_below(
            (&covariance_factor * covariance_factor.transpose() - &covariance).norm_max(),
            1e-12,
        );
        let expected = design.row(7) * &covariance * design.row(7).transpose();
        let variances =
            predict_mean_variance(&fit.parameters.network, covariance_factor.as_ref(), data.x());
        assert_below((variances[(7, 0)] - expected).abs(), 1e-12);
        assert_below((fit.predict(data.x()).unwrap() - &design * &estimate).norm_max(), 1e-5);
    }
}

#[test]
fn linear_evidence_matches_dense_marginal_likelihood() {
    let (row_count, noise, precision, intercept_variance) = (60, make_ar1(0.5, 0.75), 2.0, 1e6);
    let data = simulate_linear(2, row_count, &noise);
    let options = Options { decay: Decay::Fixed(precision), ..Options::default() };
    let fit = fit(&data, &make_linear(2, 1), &Estimator::Gls(noise), Starts::default(), &options)
        .unwrap();
    let marginal_covariance = Mat::from_fn(row_count, row_count, |i, j| {
        0.5f64.powi(i.abs_diff(j) as i32) + intercept_variance
    }) + data.x() * data.x().transpose() / precision;
    let llt = marginal_covariance.llt(Side::Lower).unwrap();
    let log_determinant: f64 = (0..row_count).map(|i| 2.0 * llt.L()[(i, i)].ln()).sum();
    let sum_of_squares = (data.y().transpose() * llt.solve(data.y()))[(0, 0)];
    // The intercept's flat prior omits the normalizing constant of a wide Gaussian.
    let expected = -0.5
        * (row_count as f64 * std::f64::consts::TAU.ln() + log_determinant + sum_of_squares
            - intercept_variance.ln());
    assert_below((fit.laplace(&data).unwrap().log_evidence.unwrap() - expected).abs(), 1e-5);
}

#[test]
fn optimizers_converge_to_same_likelihood() {
    for seed in [0, 3, 6, 9, 12, 15] {
        let (data, truth, noise) = simulate_irregular(seed, 500);
        let fits = OPTIMIZERS.map(|optimizer| {
            fit(
                &data,
                truth.architecture(),
                &Estimator::Ml(noise.family()),
                Starts::default(),
                &make_unpenalized_options(optimizer),
            )
            .unwrap()
        });
        assert!(
            (fits[0].log_likelihood - fits[1].log_likelihood).abs() < 1e-3,
            "seed {seed}: {fits:?}"
        );
        let plan = data.plan(noise.family()).unwrap();
        let whitener = Whitener::new(&noise, &plan).unwrap();
        let true_log_likelihood = whitener.log_likelihood(data.residuals(&truth).as_ref());
        assert!(fits[0].log_likelihood > true_log_likelihood, "{true_log_likelihood}: {fits:?}");
        assert_eq!(fits[0].stop, TerminationReason::Converged);
        assert!(fits[0].evaluation_count <= 120, "seed {seed}: {}", fits[0].evaluation_count);
    }
}

#[test]
fn noise_aware_estimators_have_lower_error_than_ols() {
    let truth =
        Network::new(Architecture::perceptron(1, &[1], 1).unwrap(), vec![2.0, 0.5, 1.0, 0.0])
            .unwrap();
    let estimators = [
        Estimator::Ols,
        Estimator::Gls(make_ar1(0.95, 0.004)),
        Estimator::TwoStage(Family::Ar(1)),
        Estimator::Ml(Family::Ar(1)),
    ];
    for optimizer in OPTIMIZERS {
        let mut errors = [0.0; 4];
        for seed in 0..20 {
            let data =
                simulate(seed, &truth, &make_ar1(0.95, 0.004), Sampling::regular(150, 1).unwrap());
            for (error, estimator) in errors.iter_mut().zip(&estimators) {
                let fit = fit(
                    &data,
                    truth.architecture(),
                    estimator,
                    Starts::default(),
                    &Options { optimizer, ..Options::default() },
                )
                .unwrap();
                let mean_error = fit.parameters.network.predict(data.x()) - truth.predict(data.x());
                *error += mean_error.squared_norm_l2() - mean_error.sum().powi(2) / 150.0;
            }
        }
        assert!(
            errors[1..].iter().all(|error| 5.0 * error < errors[0]),
            "{optimizer:?}: {errors:?}"
        );
    }
}

#[test]
fn single_start_rarely_saturates() {
    let architecture = Architecture::perceptron(1, &[1], 1).unwrap();
    let truth = Network::new(architecture.clone(), vec![0.7, 0.0, 0.6, 1.0]).unwrap();
    let data = simulate(0, &truth, &make_ar1(0.0, 1e-4), Sampling::regular(50, 1).unwrap());
    let is_saturated = |seed: &u64| {
        let starts = Starts { count: 1, seed: *seed };
        let fit = fit(
            &data,
            &architecture,
            &Estimator::Ols,
            starts,
            &make_unpenalized_options(OPTIMIZERS[0]),
        )
        .unwrap();
        data.compute_mean_squares(data.residuals(&fit.parameters.network).as_ref())[0] > 2e-4
    };
    let saturated_count = (0..200).filter(is_saturated).count();
    assert!(saturated_count <= 10, "{saturated_count} of 200 starts");
}

#[test]
fn choose_family_recovers_ar_order() {
    let noises = [
        ArNoise::white(mat![[1.0]]).unwrap().into(),
        make_ar1(0.6, 1.0),
        ArNoise::new(mat![[0.5], [-0.3], [0.4]], mat![[1.0]]).unwrap().into(),
    ];
    for noise in &noises {
        let correct_seeds = (0..40).filter(|&seed| {
            let data = simulate_linear(seed, 600, noise);
            let residuals =
                data.residuals(&Network::new(make_linear(2, 1), vec![1.0, -0.5, 0.3]).unwrap());
            choose_family(&data, residuals.as_ref(), Family::Ar(12)).unwrap() == noise.family()
        });
        let correct_count = correct_seeds.count();
        assert!(correct_count >= 37, "{correct_count} of 40 for {noise:?}");
    }
}

#[test]
fn score_test_has_nominal_size_and_detects_omitted_input() {
    let mut false_positive_count = 0;
    for seed in 0..400 {
        let data = simulate_linear(seed, 300, &make_ar1(0.7, 0.5));
        let run_fit = |data: &Data| {
            fit(
                data,
                &make_linear(data.x().ncols(), 1),
                &Estimator::Ml(Family::Ar(1)),
                Starts::default(),
                &Options::default(),
            )
            .unwrap()
        };
        let squared_inputs = Mat::from_fn(300, 2, |i, j| data.x()[(i, j)].powi(2));
        false_positive_count += usize::from(
            run_score_test(&data, &run_fit(&data), squared_inputs.as_ref()).unwrap().p_value < 0.05,
        );
        let reduced = data.with_inputs(data.x().subcols(0, 1).to_owned()).unwrap();
        let test = run_score_test(&reduced, &run_fit(&reduced), data.x().subcols(1, 1)).unwrap();
        assert!(test.p_value < 1e-6, "seed {seed}: {test:?}");
    }
    assert!((10..=32).contains(&false_positive_count), "{false_positive_count}");
}

#[test]
fn fits_noise_free_data_with_duplicate_columns() {
    let x = Mat::from_fn(50, 2, |row, _| (row as f64).sin());
    let y = Mat::from_fn(50, 2, |row, _| 2.0 * x[(row, 0)] + 1.0);
    let data = Data::regular(x.as_ref(), y.as_ref()).unwrap();
    for optimizer in OPTIMIZERS {
        let fit = fit(
            &data,
            &make_linear(2, 2),
            &Estimator::Ml(Family::Ar(1)),
            Starts::default(),
            &make_unpenalized_options(optimizer),
        )
        .unwrap();
        assert_below(data.residuals(&fit.parameters.network).norm_max(), 1e-6);
        let rank = fit.laplace(&data).unwrap().rank;
        assert!(rank <= 4, "{optimizer:?}: rank {rank}");
    }
}

#[test]
fn fit_is_independent_of_thread_count() {
    let (data, truth, noise) = simulate_irregular(4, 30_000);
    for optimizer in OPTIMIZERS {
        let fit_with_threads = |thread_count: usize| {
            let options = Options { optimizer, max_iterations: 2, ..Options::default() };
            let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
            pool.install(|| {
                fit_from(&data, truth.clone(), &Estimator::Ml(noise.family()), &options)
                    .unwrap()
                    .parameters
            })
        };
        assert_eq!(fit_with_threads(1), fit_with_threads(3));
    }
}

#[test]
fn invalid_arguments_and_cancellation_return_errors() {
    let data = simulate_linear(0, 50, &make_ar1(0.5, 1.0));
    let run_fit = |input_count, count, options: Options<'_>| {
        fit(
            &data,
            &make_linear(input_count, 1),
            &Estimator::Ols,
            Starts { count, seed: 0 },
            &options,
        )
    };
    let cancelling = Options { callback: Some(&|_| ControlFlow::Break(())), ..Options::default() };
    assert_eq!(run_fit(2, 1, cancelling).unwrap_err(), Error::Cancelled);
    let error =
        run_fit(2, 1, Options { decay: Decay::Fixed(-1.0), ..Options::default() }).unwrap_err();
    assert_snapshot!(error, @"decay must be finite and non-negative, got -1");
    let error = run_fit(3, 1, Options::default()).unwrap_err();
    assert_snapshot!(error, @"the mean function's input_count must be 2, got 3");
    let error = run_fit(2, 0, Options::default()).unwrap_err();
    assert_snapshot!(error, @"starts.count must be at least 1, got 0");
    let error =
        Data::regular(mat![[0.0], [f64::NAN]].as_ref(), mat![[0.0], [1.0]].as_ref()).unwrap_err();
    assert_snapshot!(error, @"x[(1, 0)] must be finite, got NaN");

    let fit = run_fit(2, 1, Options::default()).unwrap();
    let error = fit.predict(mat![[0.0]].as_ref()).unwrap_err();
    assert_snapshot!(error, @"x.ncols() must be 2, got 1");
    let error = fit.predict(mat![[0.0, f64::NAN]].as_ref()).unwrap_err();
    assert_snapshot!(error, @"x[(0, 1)] must be finite, got NaN");
}
