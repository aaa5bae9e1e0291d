//! Compares the whiteness tests with statsmodels and R, and checks their size under the true model.

use constructive::{compute_autocorrelations, run_hosking_test, run_ljung_box_test, whiteness};
use faer::{Mat, mat};
use ml_train::{Data, Estimator, Options, Starts, fit, stream};
use mlp_core::Architecture;
use noise_ar::{ArNoise, Noise, Plan, Sampling, Whitener};
use rand::RngExt;
use serde_json::Value;

/// `noise-ar/tests/fixtures/make_noise_golden.py` generates the fixture.
#[test]
fn statistics_match_reference_values() {
    let fixture: Value = serde_json::from_str(include_str!("fixtures/whiteness.json")).unwrap();
    let cases = fixture["cases"].as_array().unwrap();
    assert_eq!(cases.len(), 4);
    for case in cases {
        let rows: Vec<Vec<f64>> = serde_json::from_value(case["residuals"].clone()).unwrap();
        let values = Mat::from_fn(rows.len(), rows[0].len(), |i, j| rows[i][j]);
        let sampling = Sampling::regular(values.nrows(), values.ncols()).unwrap();
        let get_number = |key: &str| case[key].as_f64().unwrap();
        let test = if case["test"] == "hosking" { run_hosking_test } else { run_ljung_box_test };
        let actual = test(
            values.as_ref(),
            &sampling,
            get_number("lags") as usize,
            get_number("fitted_parameters") as usize,
        );
        assert_eq!(actual.df as f64, get_number("df"));
        assert!(
            (actual.statistic - get_number("statistic")).abs() < 1e-9
                && (actual.p_value - get_number("p_value")).abs() < 1e-9,
            "{}: {actual:?}",
            case["name"]
        );
        let acf = compute_autocorrelations(values.as_ref(), &sampling, get_number("lags") as usize);
        for (actual, expected) in
            acf.col(0).iter().zip(case["acf"].as_array().into_iter().flatten())
        {
            assert!(
                (actual - expected.as_f64().unwrap()).abs() < 1e-9,
                "expected {expected}, got {actual}"
            );
        }
    }
}

#[test]
fn autocorrelation_lags_use_time_across_gaps() {
    let times: Vec<f64> = (0..9000).filter(|step| step % 5 != 0).map(f64::from).collect();
    let alternating = Mat::from_fn(times.len(), 1, |row, _| (-1f64).powf(times[row]));
    let acf =
        compute_autocorrelations(alternating.as_ref(), &Sampling::new(&times, None, 1).unwrap(), 6);
    (0..6).for_each(|lag| {
        assert!((acf[(lag, 0)] + (-1f64).powi(lag as i32)).abs() < 1e-3, "{acf:?}")
    });
}

#[test]
fn whiteness_test_has_nominal_size_with_missing_values() {
    let univariate = ArNoise::new(mat![[0.9], [-0.3]], mat![[1.0]]).unwrap();
    let bivariate = ArNoise::new(mat![[0.8, -0.4]], mat![[1.0, 0.6], [0.6, 1.0]]).unwrap();
    for (noise, missing_fraction) in
        [(&univariate, 0.0), (&univariate, 0.15), (&bivariate, 0.0), (&bivariate, 0.1)]
    {
        let (noise, run_count) = (Noise::from(noise.clone()), 1500);
        let is_rejected = |&seed: &u64| {
            let rng = &mut stream(seed, 0);
            let missing_mask = Mat::from_fn(300, noise.output_count(), |_, _| {
                if rng.random_bool(missing_fraction) { f64::NAN } else { 0.0 }
            });
            let sampling = Sampling::regular(300, noise.output_count())
                .unwrap()
                .with_missing(missing_mask.as_ref())
                .unwrap();
            let y = Whitener::new(&noise, &Plan::new(&sampling, noise.family()).unwrap())
                .unwrap()
                .simulate(rng);
            let data = Data::new(Mat::zeros(300, 0), y, sampling).unwrap();
            let architecture = Architecture::perceptron(0, &[], noise.output_count()).unwrap();
            let options = Options { tolerance: 1e-2, ..Options::default() };
            let fit = fit(
                &data,
                &architecture,
                &Estimator::Ml(noise.family()),
                Starts::default(),
                &options,
            )
            .unwrap();
            let test = whiteness(&data, &fit.parameters, 12).unwrap();
            assert_eq!(test.df, 12 * noise.output_count().pow(2) - 2);
            test.p_value < 0.05
        };
        let rate = (0..run_count).filter(is_rejected).count() as f64 / run_count as f64;
        assert!((0.03..=0.07).contains(&rate), "{rate} with {missing_fraction} missing");
    }
}
