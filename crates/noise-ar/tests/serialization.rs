//! Round trips and validation of the `serde` feature.

use faer::mat;
use insta::assert_snapshot;
use noise_ar::{ArNoise, ContinuousNoise, Family, Noise, OnlineFilter};
use serde_json::{Value, json};

#[track_caller]
fn assert_round_trip(noise: &Noise) {
    let json = serde_json::to_string(noise).unwrap();
    assert_eq!(&serde_json::from_str::<Noise>(&json).unwrap(), noise);
}

#[test]
fn noise_round_trips_exactly_from_either_parameterization() {
    for family in (0..6).map(Family::Ar).chain([Family::Continuous]) {
        for output_count in 1..4 {
            let indices = 1..=family.parameter_count(output_count);
            let coordinates = Vec::from_iter(indices.map(|index| (index as f64).sin()));
            let noise = Noise::from_coordinates(family, output_count, &coordinates).unwrap();
            assert_round_trip(&noise);
            if let Noise::Ar(noise) = noise {
                let from_phi = ArNoise::new(noise.phi().to_owned(), noise.sigma().to_owned());
                assert_round_trip(&from_phi.unwrap().into());
            }
        }
    }
}

#[test]
fn serialized_formats_are_stable() {
    let ar = Noise::from(ArNoise::new(mat![[0.5]], mat![[0.75]]).unwrap());
    assert_snapshot!(serde_json::to_string(&ar).unwrap(), @r#"{"Ar":{"filter":{"phi":[[0.5]]},"sigma":[[0.75]]}}"#);
    let continuous = Noise::from(ContinuousNoise::new(vec![3.0], mat![[2.0]], vec![0.1]).unwrap());
    assert_snapshot!(serde_json::to_string(&continuous).unwrap(), @r#"{"Continuous":{"time_constants":[3.0],"scale_matrix":[[2.0]],"white_variances":[0.1]}}"#);
    let estimate = OnlineFilter::new(&ar).unwrap().initial_estimate(1);
    assert_snapshot!(serde_json::to_string(&estimate).unwrap(), @r#"{"means":[0.0],"uncertain_indices":[0],"covariance":[1.0]}"#);
}

#[test]
fn deserialization_rejects_invalid_noise() {
    let get_error = |noise: Value| serde_json::from_value::<Noise>(noise).unwrap_err();
    let get_ar_error =
        |phi, sigma| get_error(json!({ "Ar": { "filter": { "phi": phi }, "sigma": sigma } }));
    assert_snapshot!(get_ar_error(json!([[1.5]]), json!([[1]])), @"the noise of output 0 is not stationary: its partial autocorrelation at lag 1 must be in (-1, 1), got 1.5");
    assert_snapshot!(get_ar_error(json!([]), json!([[-1]])), @"sigma is not positive definite");
    assert_snapshot!(get_ar_error(json!([]), json!([])), @"sigma.nrows() must be in 1..=64, got 0");
    assert_snapshot!(get_ar_error(json!([]), json!([[1, 0], [1]])), @"the row length of sigma must be 2, got 1");
    assert_snapshot!(get_ar_error(json!([[0, 0]]), json!([[1]])), @"the row length of filter must be 1, got 2");

    let get_continuous_error = |tau, scale_matrix| {
        let fields = json!({ "time_constants": [tau], "scale_matrix": scale_matrix, "white_variances": [0] });
        get_error(json!({ "Continuous": fields }))
    };
    assert_snapshot!(get_continuous_error(0, json!([[1]])), @"time_constants[0] must be in [1e-150, 1e150), got 0");
    assert_snapshot!(get_continuous_error(1, json!([])), @"scale_matrix.nrows() must be in 1..=64, got 0");
}
