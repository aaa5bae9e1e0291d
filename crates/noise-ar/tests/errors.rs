//! Invalid arguments give typed errors that name the parameter and its value.

use faer::{Mat, mat};
use insta::assert_snapshot;
use noise_ar::{ArNoise, ContinuousNoise, Error, Family, Noise, Plan, Sampling, Whitener};

fn make_ar1() -> Noise {
    ArNoise::new(mat![[0.5]], mat![[1.0]]).unwrap().into()
}

#[test]
fn constructors_reject_invalid_noise() {
    assert_eq!(
        ArNoise::new(mat![[0.5], [0.5]], mat![[1.0]]),
        Err(Error::NotStationary { output: 0, lag: 1, value: 1.0 })
    );
    assert_eq!(
        ArNoise::from_partial_autocorrelations(mat![[0.0, 0.1], [0.2, -1.5]], Mat::identity(2, 2)),
        Err(Error::NotStationary { output: 1, lag: 2, value: -1.5 })
    );
    assert_eq!(
        ArNoise::white(mat![[1.0, 2.0], [2.0, 1.0]]),
        Err(Error::NotPositiveDefinite { name: "sigma" })
    );
    let error = ContinuousNoise::new(vec![1.0], mat![[1.0]], vec![-1.0]).unwrap_err();
    assert_snapshot!(error, @"white_variances[0] must be finite and non-negative, got -1");
    assert_snapshot!(make_ar1().to_marginal(1).unwrap_err(), @"output must be in 0..=0, got 1");
}

#[test]
fn sampling_and_plan_reject_invalid_times() {
    let error = Sampling::new(&[0.0, 2.0, 1.0], None, 1).unwrap_err();
    assert_snapshot!(error, @"time_deltas[2] must be non-negative, got -1");
    let irregular = Sampling::new(&[0.0, 1.5], None, 1).unwrap();
    assert_eq!(
        Plan::new(&irregular, Family::Ar(1)).unwrap_err(),
        Error::OffGrid { row: 1, time_delta: 1.5 }
    );
    let plan = Plan::new(&irregular, Family::Continuous).unwrap();
    assert_eq!(
        Whitener::new(&make_ar1(), &plan).unwrap_err(),
        Error::FamilyMismatch { expected: Family::Continuous, actual: Family::Ar(1) }
    );
}

#[test]
fn log_likelihood_rejects_invalid_residuals() {
    let get_error = |residuals: Mat<f64>, output_count| {
        let sampling = Sampling::regular(2, output_count).unwrap();
        make_ar1().log_likelihood(residuals.as_ref(), &sampling).unwrap_err()
    };
    assert_snapshot!(get_error(Mat::zeros(3, 1), 1), @"residuals.nrows() must be 2, got 3");
    assert_snapshot!(get_error(Mat::zeros(2, 2), 1), @"residuals.ncols() must be 1, got 2");
    assert_snapshot!(get_error(Mat::zeros(2, 2), 2), @"noise.output_count() must be 2, got 1");
    assert_snapshot!(get_error(mat![[0.0], [f64::INFINITY]], 1), @"residuals[(1, 0)] must be finite or NaN, got inf");
}

#[test]
fn log_likelihood_without_observations_is_zero() {
    for row_count in [0, 3] {
        let (residuals, sampling) =
            (Mat::full(row_count, 1, f64::NAN), Sampling::regular(row_count, 1).unwrap());
        assert_eq!(make_ar1().log_likelihood(residuals.as_ref(), &sampling), Ok(0.0));
    }
}
