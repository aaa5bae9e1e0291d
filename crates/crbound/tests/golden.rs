//! Exact and fitted signal models against NumPy's reference values (fixtures/make_bound_golden.py).

mod common;

use common::*;
use crbound::{
    Dependence, Fisher, NoiseForm, Options, Perceptron, Polynomial, Prior, PriorNodes, Signal,
};
use faer::{Mat, Side, mat};

#[test]
fn linear_cases_match_fixture() {
    for case in [load_fixture("linear_diagonal"), load_fixture("linear_full")] {
        let [h, noise, prior] =
            ["H", "C", "prior_covariance"].map(|name| parse_matrix(&case[name]));
        let fisher = build_linear_fisher(&h, &noise, &prior);
        let order = fisher.greedy_order(&parse_numbers(&case["weights"])).unwrap();
        assert_eq!(order, parse_indices(&case["greedy_order"]));
        for k in 1..=6 {
            let expected = parse_numbers(&case["steps"][k - 1]["bound"]);
            assert_close(&fisher.paper_bound(&order[..k]).unwrap(), &expected, 1e-12);
            assert_close(&fisher.predicted_error(&order[..k]).unwrap(), &expected, 1e-12);
            let best_subset = fisher.best_subset(&parse_numbers(&case["weights"]), k).unwrap();
            assert_eq!(best_subset, parse_indices(&case["steps"][k - 1]["best_subset"]));
            let j = fisher.matrix(&order[..k]).unwrap();
            let determinant = j.determinant();
            assert_close(&[j[(1, 1)] / determinant, j[(0, 0)] / determinant], &expected, 1e-12);
        }
    }
}

/// Returns the example's prior on a Gauss-Legendre grid of `order`, by the Golub-Welsch algorithm.
fn make_quadrature_nodes(order: usize) -> PriorNodes {
    let jacobi = Mat::from_fn(order, order, |i, j| {
        if i == j + 1 { i as f64 / (4.0 * (i * i) as f64 - 1.0).sqrt() } else { 0.0 }
    });
    let eigen = jacobi.self_adjoint_eigen(Side::Lower).unwrap();
    let get_axis_index = |point: usize, axis: usize| [point / order, point % order][axis];
    let theta = Mat::from_fn(order * order, 2, |point, axis| {
        let (low, high) = EXAMPLE_RANGES[axis];
        low + 0.5 * (high - low) * (1.0 + eigen.S()[get_axis_index(point, axis)])
    });
    let compute_weight = |point| {
        (eigen.U()[(0, get_axis_index(point, 0))] * eigen.U()[(0, get_axis_index(point, 1))])
            .powi(2)
    };
    PriorNodes::with_weights(
        theta.as_ref(),
        &Vec::from_iter((0..order * order).map(compute_weight)),
    )
    .unwrap()
}

#[test]
fn example_1_matches_fixture_in_both_orders() {
    let case = load_fixture("example1");
    let noise = Mat::<f64>::identity(8, 8) * 0.64;
    let prior = mat![[1.0 / 12.0, 0.0], [0.0, 100.0 / 12.0]];
    let fisher = Fisher::new(
        &make_example_model(),
        make_quadrature_nodes(32),
        noise.as_ref(),
        prior.as_ref(),
    );
    let fisher = fisher.unwrap();
    let greedy = fisher.greedy_order(&EXAMPLE_WEIGHTS).unwrap();
    assert_eq!(greedy, parse_indices(&case["greedy_order"]));
    for (order, steps) in [(greedy, "greedy_steps"), (Vec::from_iter(0..8), "natural_steps")] {
        for k in 1..=8 {
            let (inputs, step) = (&order[..k], &case[steps][k - 1]);
            let assert_matches_fixture = |actual: Result<Vec<f64>, _>, name: &str| {
                assert_close(&actual.unwrap(), &parse_numbers(&step[name]), 1e-9)
            };
            assert_matches_fixture(fisher.paper_bound(inputs), "paper");
            assert_matches_fixture(fisher.predicted_error(inputs), "mean_inverse");
            assert_matches_fixture(
                fisher.uniform_bound(inputs, &EXAMPLE_RANGES),
                "weighted_van_trees",
            );
        }
    }
}

#[test]
fn fitted_models_recover_example_1_bounds() {
    let case = load_fixture("example1");
    let (theta, x) = Sampler::new(0).draw_example(10_000);
    let (theta, x) = (theta.as_ref(), x.as_ref());
    let polynomial = Polynomial::fit_cross_validated(theta, x, Dependence::Independent, 0).unwrap();
    let perceptron = Perceptron::fit(theta, x, &[5], 0).unwrap();
    let order = parse_indices(&case["greedy_order"]);
    for model in [&polynomial as &dyn crbound::SignalModel, &perceptron] {
        let fisher = Fisher::from_rows(model, theta, x, NoiseForm::Diagonal).unwrap();
        for k in 1..=8 {
            let expected = parse_numbers(&case["greedy_steps"][k - 1]["paper"]);
            assert_close(&fisher.paper_bound(&order[..k]).unwrap(), &expected, 0.05);
        }
    }
}

#[test]
fn lower_bound_equals_mmse_for_linear_gaussian_data() {
    for case in [load_fixture("linear_diagonal"), load_fixture("linear_full")] {
        let [h, noise, prior] =
            ["H", "C", "prior_covariance"].map(|name| parse_matrix(&case[name]));
        let (theta, x) = Sampler::new(0).draw_linear_case(10_000, &case);
        let analysis = analyse_checked(&theta, &x, &Options::default());
        assert_eq!(analysis.prior, Some(Prior::Gaussian));
        assert_eq!(analysis.diagnostics, []);
        for (k, step) in analysis.steps.iter().enumerate() {
            let mmse = compute_mmse(&h, &noise, &prior, &get_order(&analysis)[..=k]);
            assert_close(&unwrap_values(&step.lower_bound), &mmse, 0.05);
            assert_close(&unwrap_values(&step.predicted_error), &mmse, 0.05);
        }
    }
}

#[test]
fn analyse_matches_example_1_with_every_signal_model() {
    let case = load_fixture("example1");
    let (theta, x) = Sampler::new(0).draw_example(10_000);
    let exact = make_example_model();
    for signal in [Signal::Polynomial, Signal::Perceptron, Signal::Exact(&exact)] {
        let options =
            Options { keep: parse_indices(&case["greedy_order"]), signal, ..Options::default() };
        let analysis = analyse_checked(&theta, &x, &options);
        assert_eq!(analysis.diagnostics, []);
        for (k, step) in analysis.steps.iter().enumerate() {
            let get_expected = |name: &str| parse_numbers(&case["greedy_steps"][k][name]);
            assert_close(&unwrap_values(&step.paper_bound), &get_expected("paper"), 0.05);
            assert_close(
                &unwrap_values(&step.lower_bound),
                &get_expected("weighted_van_trees"),
                0.05,
            );
            assert_close(
                &unwrap_values(&step.predicted_error),
                &get_expected("mean_inverse"),
                0.05,
            );
            let achieved: Vec<f64> = step.achieved_error.iter().map(|error| error.value).collect();
            assert_close(&achieved, &get_expected("mmse"), 0.05);
        }
    }
}
