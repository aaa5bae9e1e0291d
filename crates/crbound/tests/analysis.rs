//! Ordering, options, degenerate data, and stopping training at the bound.

mod common;

use common::*;
use crbound::{Diagnostic, Error, Exact, Goal, NoiseForm, Options, Signal, analyse, order};
use faer::Mat;
use insta::assert_snapshot;
use ml_train::Data;
use mlp_core::{Architecture, Network};
use proptest::prelude::*;
use std::ops::ControlFlow;

fn select_inputs(theta: &Mat<f64>, x: &Mat<f64>, options: &Options<'_>) -> Vec<usize> {
    let mut inputs = order(theta.as_ref(), x.as_ref(), options).unwrap().concat();
    inputs.sort_unstable();
    inputs
}

fn limit_steps(step_count: usize) -> Options<'static> {
    Options { step_count: Some(step_count), ..Options::default() }
}

#[test]
fn order_finds_jointly_informative_inputs() {
    let mut sampler = Sampler::new(0);
    let (theta, interference) = (sampler.draw_normal(1000, 1), sampler.draw_normal(1000, 1) * 20.0);
    let noisy_sensors = &theta * Mat::<f64>::ones(1, 10) + sampler.draw_normal(1000, 10);
    let x = concat_columns(&[
        &noisy_sensors,
        &(&theta + &interference),
        &(&interference + sampler.draw_normal(1000, 1) * 0.1),
    ]);
    assert_eq!(select_inputs(&theta, &x, &limit_steps(2)), [10, 11]);
    let analysis = analyse_checked(&theta, &x, &Options::default());
    let leading = &get_order(&analysis)[..3];
    assert!(leading.contains(&10) && leading.contains(&11), "{leading:?}");
}

#[test]
fn order_finds_nonlinear_predictors_without_signal_model() {
    let mut sampler = Sampler::new(0);
    let (x, noise) = (sampler.draw_uniform(1000, &[(-1.0, 1.0); 9]), sampler.draw_normal(1000, 1));
    let theta = Mat::from_fn(1000, 1, |i, _| {
        x[(i, 2)] * x[(i, 7)] + x[(i, 4)].powi(2) + 0.05 * noise[(i, 0)]
    });
    assert_eq!(select_inputs(&theta, &x, &limit_steps(3)), [2, 4, 7]);
    let analysis = analyse_checked(&theta, &x, &Options::default());
    assert_eq!(analysis.sufficient, 3);
    assert_close(&[analysis.steps[2].achieved_error[0].value], &[0.0025], 0.2);
}

#[test]
fn screening_retains_quadratic_and_interaction_effects() {
    let mut sampler = Sampler::new(0);
    let (x, noise) = (sampler.draw_normal(1500, 30), sampler.draw_normal(1500, 1));
    let theta = Mat::from_fn(1500, 1, |i, _| {
        let linear_term = 2.0 * (x[(i, 3)] + x[(i, 11)] + x[(i, 29)]);
        linear_term + 0.4 * x[(i, 17)].powi(2) + 0.5 * x[(i, 3)] * x[(i, 22)] + 0.2 * noise[(i, 0)]
    });
    assert_eq!(select_inputs(&theta, &x, &limit_steps(5)), [3, 11, 17, 22, 29]);
}

#[test]
fn order_depends_on_weights_but_not_units() {
    let mut sampler = Sampler::new(0);
    let theta = sampler.draw_normal(500, 2);
    let x = &theta + sampler.draw_normal(500, 2) * faer::mat![[0.2, 0.0], [0.0, 0.6]];
    let unscaled = analyse_checked(&theta, &x, &Options::default());
    let scaled = analyse_checked(
        &(&theta * faer::mat![[1e-90, 0.0], [0.0, 1e90]]),
        &map_entries(&x, |x| 1e6 + x),
        &Options::default(),
    );
    assert_eq!((get_order(&unscaled), get_order(&scaled)), (vec![0, 1], vec![0, 1]));
    let bounds = get_final_bounds(&unscaled);
    assert_close(&get_final_bounds(&scaled), &[bounds[0] * 1e-180, bounds[1] * 1e180], 1e-6);
    assert_eq!((unscaled.sufficient, scaled.sufficient), (2, 2));
    assert_eq!(
        select_inputs(&theta, &x, &Options { weights: Some(vec![0.1, 0.9]), ..limit_steps(1) }),
        [1]
    );
}

#[test]
fn diagonal_noise_gives_greedy_order() {
    let (theta, x) = Sampler::new(0).draw_example(10_000);
    let exact = make_example_model();
    let options = Options {
        weights: Some(EXAMPLE_WEIGHTS.into()),
        noise: NoiseForm::Diagonal,
        signal: Signal::Exact(&exact),
        ..Options::default()
    };
    let steps = order(theta.as_ref(), x.as_ref(), &options).unwrap();
    assert_eq!(steps.concat(), parse_indices(&load_fixture("example1")["greedy_order"]));
}

#[test]
fn lower_bound_is_accurate_with_seven_targets() {
    let mut sampler = Sampler::new(0);
    let (theta, h) = (sampler.draw_normal(3000, 7), sampler.draw_normal(8, 7));
    let x = &theta * h.transpose() + sampler.draw_normal(3000, 8);
    let analysis = analyse_checked(&theta, &x, &limit_steps(2));
    let mmse = compute_mmse(&h, &Mat::identity(8, 8), &Mat::identity(7, 7), &get_order(&analysis));
    assert_close(&get_final_bounds(&analysis), &mmse, 0.1);
}

#[test]
fn cross_validation_rejects_wrong_exact_model() {
    let mut sampler = Sampler::new(0);
    let theta = sampler.draw_normal(2000, 1);
    let x = &theta + sampler.draw_normal(2000, 1) * 0.3;
    let wrong_jacobian =
        Exact::new(1, 1, |theta, signal, jacobian| (signal[0], jacobian[0]) = (theta[0], 0.5));
    let options = Options { signal: Signal::Exact(&wrong_jacobian), ..Options::default() };
    assert_eq!(
        analyse_checked(&theta, &x, &options).diagnostics,
        [Diagnostic::ViolatedByCrossValidation(0)]
    );
}

#[test]
fn degenerate_data_give_requested_step_count() {
    for (seed, row_count) in [4, 5, 9, 20, 41, 70].into_iter().enumerate() {
        let mut sampler = Sampler::new(seed as u64);
        let (theta, noise) =
            (sampler.draw_normal(row_count, 1), sampler.draw_normal(row_count, 11));
        let (zero, impulse) =
            (Mat::zeros(row_count, 1), Mat::from_fn(row_count, 1, |i, _| f64::from(i == 1)));
        let sum = noise.subcols(0, 1) + noise.subcols(1, 1);
        let input_matrices = [
            concat_columns(&[&zero, &zero, &zero]),
            concat_columns(&[&theta, &theta, &impulse, &zero]),
            concat_columns(&[&noise, &sum]),
        ];
        for (x, theta) in input_matrices.iter().flat_map(|x| {
            [theta.clone(), zero.clone(), impulse.clone(), concat_columns(&[&theta, &theta])]
                .map(|theta| (x, theta))
        }) {
            for step_count in [1, 3, x.ncols()] {
                let analysis = analyse_checked(&theta, x, &limit_steps(step_count));
                let mut inputs = get_order(&analysis);
                inputs.sort_unstable();
                inputs.dedup();
                assert_eq!(inputs.len(), step_count);
                let estimates = analysis
                    .steps
                    .iter()
                    .flat_map(|step| step.paper_bound.iter().flatten().chain(&step.achieved_error));
                for estimate in estimates {
                    assert!((estimate.value + estimate.standard_error).is_finite(), "{estimate:?}");
                }
            }
        }
    }
}

#[test]
fn achieved_error_has_no_selection_bias() {
    let mut mean_ratio = 0.0;
    for seed in 0..4 {
        let mut sampler = Sampler::new(seed);
        let analysis = analyse_checked(
            &sampler.draw_normal(50, 1),
            &sampler.draw_normal(50, 100),
            &limit_steps(5),
        );
        assert!(
            analysis.diagnostics.contains(&Diagnostic::TooManyInputs),
            "{:?}",
            analysis.diagnostics
        );
        mean_ratio += get_final_error(&analysis) / analysis.variances[0] / 4.0;
    }
    assert!(mean_ratio > 0.95, "{mean_ratio}");
}

proptest! {
    #![proptest_config(make_proptest_config(3))]

    #[test]
    fn irrelevant_inputs_are_not_selected(seed: u64) {
        let mut sampler = Sampler::new(seed);
        let theta = sampler.draw_normal(400, 1);
        let x = concat_columns(&[&sampler.draw_normal(400, 60), &(&theta + sampler.draw_normal(400, 1))]);
        prop_assert_eq!(analyse_checked(&theta, &x, &limit_steps(6)).sufficient, 1);
    }
}

#[test]
fn non_gaussian_irrelevant_inputs_raise_no_diagnostic() {
    let mut sampler = Sampler::new(0);
    let theta = sampler.draw_normal(2000, 1);
    let x = concat_columns(&[
        &(&theta + sampler.draw_normal(2000, 1) * 0.1),
        &sampler.draw_uniform(2000, &[(0.0, 1.0); 5]),
    ]);
    let analysis = analyse_checked(&theta, &x, &Options::default());
    assert_eq!((analysis.diagnostics, analysis.sufficient), (vec![], 1));
}

#[test]
fn order_is_robust_to_one_outlier() {
    let mut sampler = Sampler::new(0);
    let theta = sampler.draw_normal(500, 1);
    let mut x = concat_columns(&[
        &(&theta + sampler.draw_normal(500, 1)),
        &(&theta + sampler.draw_normal(500, 1) * 0.1),
    ]);
    x[(7, 1)] = 1e9;
    assert_eq!(select_inputs(&theta, &x, &limit_steps(1)), [1]);
}

#[test]
fn analysis_is_independent_of_thread_count() {
    let (theta, x) = Sampler::new(0).draw_example(600);
    let analyse_with_threads = |thread_count| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        pool.install(|| analyse_checked(&theta, &x, &Options::default()))
    };
    assert_eq!(analyse_with_threads(1), analyse_with_threads(3));
}

#[test]
fn progress_callback_cancels_every_stage() {
    let (theta, x) = Sampler::new(0).draw_example(200);
    for stage in ["ordering", "training", "fitting", "computing", "resampling"] {
        let progress = |current_stage: &str| {
            if current_stage.starts_with(stage) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let result = analyse(
            theta.as_ref(),
            x.as_ref(),
            &Options { progress: Some(&progress), ..limit_steps(2) },
        );
        assert_eq!(result, Err(ml_train::Error::Cancelled.into()));
    }
}

#[test]
fn errors_name_invalid_arguments() {
    let (theta, mut x) = Sampler::new(0).draw_example(50);
    let get_error = |x: &Mat<f64>, options: Options<'_>| {
        analyse(theta.as_ref(), x.as_ref(), &options).unwrap_err()
    };
    assert_snapshot!(
        get_error(&x, Options { keep: vec![8], ..limit_steps(1) }),
        @"an input in options.keep must be in 0..=7, got 8"
    );
    assert_eq!(
        get_error(&x, Options { groups: vec![vec![0, 1], vec![1]], ..limit_steps(1) }),
        Error::DuplicateInput(1)
    );
    assert_snapshot!(
        get_error(&x, Options { weights: Some(vec![1.0]), ..limit_steps(1) }),
        @"weights.len() must be 2, got 1"
    );
    assert_eq!(
        get_error(&x, Options { keep: vec![0, 1], ..limit_steps(1) }),
        Error::TooFewSteps { required: 2, actual: 1 }
    );
    assert_snapshot!(get_error(&x, limit_steps(0)), @"options.step_count must be at least 1, got 0");
    x[(3, 3)] = -1e200;
    assert_snapshot!(
        get_error(&x, limit_steps(1)),
        @"the inputs must be at most 1e145 in magnitude, got 1e200; use larger units"
    );
    x[(3, 3)] = f64::NAN;
    assert_snapshot!(get_error(&x, limit_steps(1)), @"x[(3, 3)] must be finite, got NaN");
}

#[test]
fn goal_stops_training_at_bound() {
    let (theta, x) = Sampler::new(0).draw_linear_case(2000, &load_fixture("linear_full"));
    let analysis = analyse_checked(&theta, &x, &Options::default());
    let data = Data::regular(x.as_ref(), theta.as_ref()).unwrap();
    let architecture = Architecture::perceptron(6, &[6], 2).unwrap();
    let options = ml_train::Options { max_iterations: 30, ..Default::default() };
    let train_to_goal = |goal: Goal| {
        goal.train(
            &data,
            Network::random(architecture.clone(), &mut ml_train::stream(0, 0)),
            &options,
        )
        .unwrap()
    };

    let reachable = train_to_goal(Goal::at(get_last_step(&analysis), 0.02).unwrap());
    assert!(reachable.is_reached && (1..15).contains(&reachable.iteration_count), "{reachable:?}");
    let errors =
        data.compute_mean_squares(data.residuals(&reachable.fit.parameters.network).as_ref());
    assert_close(&errors, &get_final_bounds(&analysis), 0.02);

    let unreachable = train_to_goal(Goal::new(&[0.01, 0.01], 0.02).unwrap());
    assert_eq!((unreachable.is_reached, unreachable.iteration_count), (false, 30));
}
