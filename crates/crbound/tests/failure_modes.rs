//! Datasets on which the paper's bound, applied without corrections or diagnostics, is wrong.

mod common;

use common::*;
use crbound::{
    Dependence, Diagnostic, Fisher, ModelSize, NoiseForm, Options, Polynomial, Redundancy, analyse,
};
use faer::{Mat, mat};
use proptest::prelude::*;
use std::assert_matches;

/// Returns the paper's bound on the first target with all inputs, from a polynomial of `degree`.
fn compute_naive_bound(theta: &Mat<f64>, x: &Mat<f64>, degree: usize) -> f64 {
    let (theta, x) = (theta.as_ref(), x.as_ref());
    let model = Polynomial::fit(theta, x, degree).unwrap();
    let fisher = Fisher::from_rows(&model, theta, x, NoiseForm::Diagonal).unwrap();
    fisher.paper_bound(&Vec::from_iter(0..x.ncols())).unwrap()[0]
}

fn compute_final_bound(theta: &Mat<f64>, x: &Mat<f64>) -> f64 {
    get_final_bounds(&analyse_checked(theta, x, &Options::default()))[0]
}

#[test]
fn bias_correction_removes_information_of_irrelevant_inputs() {
    let (mut bound_sum, mut mean_naive_bound, mut reported_count) = (0.0, 0.0, 0.0);
    for seed in 0..8 {
        let mut sampler = Sampler::new(seed);
        let theta = sampler.draw_normal(300, 2);
        let x = concat_columns(&[
            &(&theta + sampler.draw_normal(300, 2) * 0.4),
            &sampler.draw_normal(300, 20),
        ]);
        mean_naive_bound += compute_naive_bound(&theta, &x, 6) / 8.0;
        if let Some(bound) =
            get_last_step(&analyse_checked(&theta, &x, &Options::default())).lower_bound[0]
        {
            (bound_sum, reported_count) = (bound_sum + bound.value, reported_count + 1.0);
        }
    }
    let mmse = 0.16 / 1.16;
    assert!(mean_naive_bound < 0.5 * mmse, "{mean_naive_bound}");
    assert!(reported_count >= 7.0, "{reported_count}");
    assert_close(&[bound_sum / reported_count], &[mmse], 0.08);
}

#[test]
fn degree_selection_fits_nonlinear_signal() {
    let mut sampler = Sampler::new(0);
    let theta = sampler.draw_uniform(3000, &[(-1.0, 1.0)]);
    let circle = concat_columns(&[
        &map_entries(&theta, |t| (2.5 * t).sin()),
        &map_entries(&theta, |t| (2.5 * t).cos()),
    ]);
    let x = circle + sampler.draw_normal(3000, 2) * 0.1;
    // Away from the ends of the range, the angle's standard error is 0.1.
    let mmse = (0.1f64 / 2.5).powi(2);
    assert_less(10.0 * mmse, compute_naive_bound(&theta, &x, 1));
    let analysis = analyse_checked(&theta, &x, &Options::default());
    assert_matches!(analysis.model, Some(ModelSize::Degree(4..)));
    assert_close(&get_final_bounds(&analysis), &[mmse], 0.15);
}

#[test]
fn duplicate_inputs_add_no_information() {
    let mut sampler = Sampler::new(0);
    let theta = sampler.draw_normal(4000, 1);
    let sensor = &theta + sampler.draw_normal(4000, 1) * 0.3;
    let x =
        concat_columns(&[&sensor, &sensor, &map_entries(&sensor, |c| 1.8 * c + 32.0), &-&sensor]);
    let mmse = 0.09 / 1.09;
    assert_less(compute_naive_bound(&theta, &x, 1), 0.3 * mmse);
    let analysis = analyse_checked(&theta, &x, &Options::default());
    assert_eq!(analysis.redundant, [1, 2, 3].map(|copy| (copy, Redundancy::CopyOf(0))));
    let first_bounds = unwrap_values(&analysis.steps[0].lower_bound);
    assert_close(&first_bounds, &[mmse], 0.07);
    assert_close(&get_final_bounds(&analysis), &first_bounds, 1e-9);
    assert_eq!(analysis.sufficient, 1);
}

#[test]
fn reference_input_cancels_shared_noise() {
    let mut sampler = Sampler::new(0);
    let (theta, shared_noise) = (sampler.draw_normal(4000, 1), sampler.draw_normal(4000, 1) * 0.5);
    let reference = &shared_noise + sampler.draw_normal(4000, 1) * 0.15;
    let x = concat_columns(&[&sampler.draw_normal(4000, 1), &reference, &(&theta + &shared_noise)]);
    let mmse = 1.0 / (1.0 + 1.0 / 0.25 + 1.0 / 0.0225);
    assert_less(8.0 * mmse, compute_naive_bound(&theta, &x, 1));
    let analysis = analyse_checked(&theta, &x, &Options::default());
    assert_eq!((get_order(&analysis), analysis.sufficient), (vec![2, 1, 0], 2));
    assert_close(&unwrap_values(&analysis.steps[1].lower_bound), &[mmse], 0.07);
}

proptest! {
    #![proptest_config(make_proptest_config(4))]

    #[test]
    fn near_duplicate_input_adds_no_information(seed: u64) {
        // With a degree per input, this weak nonlinearity could be fitted in only one of the two.
        let mut sampler = Sampler::new(seed);
        let theta = sampler.draw_normal(1000, 1);
        let sensor = map_entries(&theta, |t| t + 0.01 * t * t) + sampler.draw_normal(1000, 1) * 0.25;
        let near_duplicate = &sensor + sampler.draw_normal(1000, 1) * 0.002;
        let single_input = compute_final_bound(&theta, &sensor);
        let both_inputs = compute_final_bound(&theta, &concat_columns(&[&sensor, &near_duplicate]));
        assert_close(&[both_inputs], &[single_input], 0.02);
    }
}

#[test]
fn noise_free_input_withholds_bounds() {
    let mut sampler = Sampler::new(0);
    let theta = sampler.draw_uniform(1000, &[(-1.0, 1.0)]);
    let noisy = &theta + sampler.draw_normal(1000, 1);
    for transform in [|t| 3.0 * t, f64::exp, |t: f64| (8.0 * t).tanh() + t, |t: f64| t * t.abs()] {
        let analysis = analyse_checked(
            &theta,
            &concat_columns(&[&noisy, &map_entries(&theta, transform)]),
            &Options::default(),
        );
        assert_eq!(get_order(&analysis), [1, 0]);
        assert_matches!(
            analysis.diagnostics[..],
            [Diagnostic::NoiseFree(1) | Diagnostic::LackOfFit(1)]
        );
        for step in &analysis.steps {
            assert_eq!(
                [step.paper_bound[0], step.lower_bound[0], step.predicted_error[0]],
                [None; 3]
            );
            assert_less(step.achieved_error[0].value, 1e-3);
        }
    }
}

#[test]
fn prior_correlation_informs_unobserved_target() {
    let mut sampler = Sampler::new(0);
    let theta = sampler.draw_correlated(6000, &mat![[1.0, 0.9], [0.9, 1.0]]);
    let x = theta.subcols(0, 1) + sampler.draw_normal(6000, 1) * 0.3;
    let analysis = analyse_checked(&theta, &x, &Options::default());
    assert_close(&get_final_bounds(&analysis), &[0.09 / 1.09, 1.0 - 0.81 / 1.09], 0.06);
}

#[test]
fn cross_validation_detects_non_identifiable_target() {
    let mut sampler = Sampler::new(0);
    let theta = sampler.draw_uniform(3000, &[(-1.0, 1.0)]);
    let square = map_entries(&theta, |t| t * t) + sampler.draw_normal(3000, 1) * 0.05;
    let single_input = analyse_checked(&theta, &square, &Options::default());
    assert_less(unwrap_values(&get_last_step(&single_input).paper_bound)[0], 0.003);
    assert_close(&[get_final_error(&single_input)], &[1.0 / 3.0], 0.05);
    assert_eq!(
        (single_input.diagnostics.as_slice(), single_input.sufficient),
        ([Diagnostic::PredictedErrorMismatch(0)].as_slice(), 0)
    );

    let x = concat_columns(&[&square, &(&theta + sampler.draw_normal(3000, 1) * 0.4)]);
    assert_eq!(get_order(&analyse_checked(&theta, &x, &Options::default())), [1, 0]);
    let diagonal_options = Options { noise: NoiseForm::Diagonal, ..Options::default() };
    assert_eq!(get_order(&analyse(theta.as_ref(), x.as_ref(), &diagonal_options).unwrap()), [0, 1]);
}

#[test]
fn outliers_withhold_bounds() {
    let mut sampler = Sampler::new(0);
    let (theta, noise, uniform) = (
        sampler.draw_normal(3000, 1),
        sampler.draw_normal(3000, 5),
        sampler.draw_uniform(3000, &[(0.0, 1.0); 5]),
    );
    let x = Mat::from_fn(3000, 5, |i, j| {
        theta[(i, 0)] + noise[(i, j)] * if uniform[(i, j)] < 0.05 { 1.0 } else { 0.1 }
    });
    let median = Mat::from_fn(3000, 1, |i, _| {
        let mut row: Vec<f64> = x.row(i).iter().copied().collect();
        *row.select_nth_unstable_by(2, f64::total_cmp).1
    });
    assert_less(2.0 * mean_square(&(median - &theta)), compute_naive_bound(&theta, &x, 1));
    let analysis = analyse_checked(&theta, &x, &Options::default());
    assert_matches!(analysis.diagnostics[..], [Diagnostic::NonGaussianNoise(_)]);
    for step in &analysis.steps {
        assert_eq!([step.paper_bound[0], step.lower_bound[0]], [None; 2]);
    }
}

#[test]
fn autocorrelated_noise_raises_diagnostic() {
    let mut sampler = Sampler::new(0);
    let theta = sampler.draw_normal(8000, 1);
    let x = &theta + apply_ar1(sampler.draw_normal(8000, 1), 0.9) * 0.5;
    let analysis = analyse_checked(&theta, &x, &Options::default());
    assert_eq!(
        (analysis.dependence, analysis.diagnostics.as_slice()),
        (Dependence::Serial, [Diagnostic::AutocorrelatedNoise].as_slice())
    );
    let bound = get_final_bounds(&analysis)[0];
    assert_close(&[bound], &[0.2], 0.12);

    let average_neighbours =
        |i: usize| (1..=4).map(|lag| x[(i + 4 - lag, 0)] + x[(i + 4 + lag, 0)]).sum::<f64>() / 8.0;
    let errors = Mat::from_fn(7992, 1, |i, _| {
        0.85 * (x[(i + 4, 0)] - 0.5 * average_neighbours(i)) - theta[(i + 4, 0)]
    });
    assert_less(mean_square(&errors), 0.8 * bound);
}

#[test]
fn block_standard_errors_have_near_nominal_coverage() {
    const SIMULATION_COUNT: u64 = 100;
    let measure_coverage = |phi: f64, dependence: Dependence| {
        let (mut covered_count, mut reported_count) = (0.0, 0.0);
        for seed in 0..SIMULATION_COUNT {
            let mut sampler = Sampler::new(seed);
            let theta = apply_ar1(sampler.draw_normal(800, 1), phi);
            let x = &theta + apply_ar1(sampler.draw_normal(800, 1), phi) * 0.5;
            let options = Options { dependence: Some(dependence), ..Options::default() };
            if let Some(bound) =
                get_last_step(&analyse_checked(&theta, &x, &options)).paper_bound[0]
            {
                covered_count +=
                    f64::from((bound.value - 0.2).abs() < 1.645 * bound.standard_error);
                reported_count += 1.0;
            }
        }
        println!("φ = {phi}, {dependence:?}: {covered_count} of {reported_count}");
        covered_count / reported_count
    };
    assert_matches!(measure_coverage(0.0, Dependence::Independent), 0.82..0.97);
    assert_matches!(measure_coverage(0.8, Dependence::Independent), 0.0..0.65);
    assert_matches!(measure_coverage(0.8, Dependence::Serial), 0.75..);
}

#[test]
fn swaps_improve_on_greedy_selection() {
    let prior = Mat::<f64>::identity(3, 3);
    let subsets = (0u32..1 << 12).filter(|bits| bits.count_ones() == 4);
    let subsets: Vec<Vec<usize>> =
        subsets.map(|bits| (0..12).filter(|j| bits >> j & 1 == 1).collect()).collect();
    let (mut greedy_optimal_count, mut swap_optimal_count) = (0, 0);
    for seed in 0..50 {
        let mut sampler = Sampler::new(seed);
        let (h, shared_noise) = (sampler.draw_normal(12, 3), sampler.draw_normal(12, 3));
        let noise = &shared_noise * shared_noise.transpose() + Mat::<f64>::identity(12, 12) * 0.3;
        let compute_total_mmse =
            |inputs: &[usize]| compute_mmse(&h, &noise, &prior, inputs).iter().sum::<f64>();
        let best =
            subsets.iter().map(|subset| compute_total_mmse(subset)).fold(f64::INFINITY, f64::min);
        let fisher = build_linear_fisher(&h, &noise, &prior);
        let greedy = compute_total_mmse(&fisher.greedy_order(&[1.0; 3]).unwrap()[..4]);
        let swapped = compute_total_mmse(&fisher.best_subset(&[1.0; 3], 4).unwrap());
        assert!(swapped <= greedy + 1e-12, "seed {seed}: {swapped} exceeds {greedy}");
        greedy_optimal_count += usize::from(greedy < best + 1e-12);
        swap_optimal_count += usize::from(swapped < best + 1e-12);
    }
    assert!(
        greedy_optimal_count <= 30 && swap_optimal_count >= 40,
        "{greedy_optimal_count} and {swap_optimal_count} of 50"
    );
}

#[test]
fn non_gaussian_prior_withholds_violated_paper_bound() {
    let mut sampler = Sampler::new(0);
    let bimodal = map_entries(&sampler.draw_normal(3000, 1), f64::signum)
        + sampler.draw_normal(3000, 1) * 0.15;
    let exponential = map_entries(&sampler.draw_uniform(3000, &[(0.0, 1.0)]), |u| -(1.0 - u).ln());
    for theta in [bimodal, exponential] {
        let x = &theta + sampler.draw_normal(3000, 1) * 0.6;
        let analysis = analyse_checked(&theta, &x, &Options::default());
        assert_less(1.1 * get_final_error(&analysis), compute_naive_bound(&theta, &x, 1));
        assert_eq!(
            analysis.diagnostics[..2],
            [Diagnostic::UnknownPrior, Diagnostic::CrbViolated(0)]
        );
    }
}

#[test]
fn heteroscedastic_noise_withholds_bounds() {
    let mut sampler = Sampler::new(0);
    let (theta, noise) = (sampler.draw_uniform(2000, &[(1.0, 5.0)]), sampler.draw_normal(2000, 1));
    let x = Mat::from_fn(2000, 1, |i, _| theta[(i, 0)] * (1.0 + 0.1 * noise[(i, 0)]));
    assert_eq!(
        analyse_checked(&theta, &x, &Options::default()).diagnostics,
        [Diagnostic::Heteroscedastic(0)]
    );
}

#[test]
fn discrete_target_withholds_lower_bound() {
    let mut sampler = Sampler::new(0);
    let theta = map_entries(&sampler.draw_uniform(2000, &[(0.0, 60.0)]), f64::floor);
    let x = &theta + sampler.draw_normal(2000, 1) * 0.15;
    let analysis = analyse_checked(&theta, &x, &Options::default());
    assert_less(
        mean_square(&(map_entries(&x, f64::round) - &theta)),
        0.5 * compute_naive_bound(&theta, &x, 1),
    );
    assert!(
        analysis.diagnostics.contains(&Diagnostic::DiscreteTarget(0)),
        "{:?}",
        analysis.diagnostics
    );
    assert_eq!(get_last_step(&analysis).lower_bound, [None]);
}
