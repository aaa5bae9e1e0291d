//! Growth on simulated data with a known mean function.

use constructive::{
    GrowthTermination, NoiseSearch, Options, Proposal, StoppingRule, grow, whiteness,
};
use faer::{Mat, mat};
use ml_train::{Data, Decay, Estimator, stream};
use noise_ar::{ArNoise, Family, Noise, Plan, Sampling, Whitener};
use rand::RngExt;

fn simulate_data(seed: u64, mean: fn(f64) -> f64, phi: Mat<f64>) -> Data {
    let (rng, row_count) = (&mut stream(seed, 7), 400);
    let noise = Noise::from(ArNoise::new(phi, mat![[0.007]]).unwrap());
    let plan = Plan::new(&Sampling::regular(row_count, 1).unwrap(), noise.family()).unwrap();
    let errors = Whitener::new(&noise, &plan).unwrap().simulate(rng);
    let x = Mat::from_fn(row_count, 1, |_, _| rng.random_range(-1.7..1.7));
    Data::regular(
        x.as_ref(),
        Mat::from_fn(row_count, 1, |row, _| mean(x[(row, 0)]) + errors[(row, 0)]).as_ref(),
    )
    .unwrap()
}

fn evaluate_wave(x: f64) -> f64 {
    (1.6 * x).sin() * (2.9 * x).cos()
}

#[test]
fn evidence_and_bic_recover_mean_and_ar_order() {
    let unpenalized = ml_train::Options { decay: Decay::Fixed(0.0), ..Options::default().training };
    let settings = [
        Options::default(),
        Options { proposal: Proposal::Trained, ..Options::default() },
        Options {
            stopping: StoppingRule::Bic(3),
            has_linear_term: false,
            training: unpenalized,
            ..Options::default()
        },
    ];
    for (index, options) in settings.iter().enumerate() {
        let successful_seeds = (0..10).filter(|&seed| {
            let data = simulate_data(seed, evaluate_wave, mat![[0.9], [-0.3]]);
            let growth = grow(&data, options).unwrap();
            let mean_error = growth.fit.parameters.network.predict(data.x())
                - Mat::from_fn(400, 1, |row, _| evaluate_wave(data.x()[(row, 0)]));
            assert_eq!(growth.end, GrowthTermination::NoImprovement);
            mean_error.squared_norm_l2() / 400.0 < 1e-3
                && growth.fit.parameters.noise.family() == Family::Ar(2)
        });
        let success_count = successful_seeds.count();
        assert!(success_count >= 9, "setting {index}: {success_count} of 10");
    }
}

#[test]
fn linear_data_selects_no_units_and_white_noise() {
    let fits: Vec<_> = (0..100)
        .map(|seed| {
            grow(&simulate_data(seed, |x| 0.5 * x, mat![[0.0]]), &Options::default())
                .unwrap()
                .fit
                .parameters
        })
        .collect();
    let linear_count =
        fits.iter().filter(|fit| fit.network.architecture().unit_count() == 0).count();
    let white_count = fits.iter().filter(|fit| fit.noise.family() == Family::Ar(0)).count();
    assert!(linear_count >= 90, "{linear_count} of 100");
    assert!(white_count >= 90, "{white_count} of 100");
}

#[test]
fn whiteness_and_unit_rules_terminate() {
    let data = simulate_data(0, evaluate_wave, mat![[0.8]]);
    let fixed_noise =
        Options { noise: NoiseSearch::Fixed(Estimator::Ml(Family::Ar(1))), ..Options::default() };
    let growth = grow(
        &data,
        &Options {
            stopping: StoppingRule::Whiteness { lag_count: 10, significance_level: 0.05 },
            ..fixed_noise.clone()
        },
    )
    .unwrap();
    assert_eq!(growth.end, GrowthTermination::WhiteResiduals);
    let test = whiteness(&data, &growth.fit.parameters, 10).unwrap();
    assert!(test.p_value > 0.03, "{test:?}");
    let growth = grow(&data, &Options { stopping: StoppingRule::Units(9), ..fixed_noise }).unwrap();
    assert_eq!(
        (growth.end, growth.fit.parameters.network.architecture().unit_count()),
        (GrowthTermination::TargetSize, 9)
    );
}

#[test]
fn growth_stops_at_max_units_and_without_inputs() {
    let data = simulate_data(0, evaluate_wave, mat![[0.8]]);
    let growth = grow(&data, &Options { max_units: 1, ..Options::default() }).unwrap();
    assert_eq!(growth.end, GrowthTermination::MaxUnits);
    let growth = grow(&data.with_inputs(Mat::zeros(400, 0)).unwrap(), &Options::default()).unwrap();
    assert_eq!(growth.end, GrowthTermination::NoImprovement);
    assert_eq!(growth.fit.parameters.network.architecture().unit_count(), 0);
}
