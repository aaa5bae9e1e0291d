//! The `serde` feature enables that of `mlp-core` and `noise-ar`.

use ml_train::faer::Mat;
use ml_train::mlp_core::{Architecture, Network};
use ml_train::noise_ar::{Family, Noise};
use ml_train::{Data, Estimator, Options, Starts, fit};

#[test]
fn fitted_network_and_noise_round_trip() {
    let x = Mat::from_fn(100, 1, |row, _| (row as f64 * 2.4).sin());
    let y = Mat::from_fn(100, 1, |row, _| x[(row, 0)].tanh() + 0.1 * ((row * row) as f64).sin());
    let data = Data::regular(x.as_ref(), y.as_ref()).unwrap();
    let architecture = Architecture::perceptron(1, &[1], 1).unwrap();
    let estimator = Estimator::Ml(Family::Ar(2));
    let fit =
        fit(&data, &architecture, &estimator, Starts::default(), &Options::default()).unwrap();

    let json = serde_json::to_string(&(&fit.parameters.network, &fit.parameters.noise)).unwrap();
    let (network, noise): (Network, Noise) = serde_json::from_str(&json).unwrap();
    assert_eq!(network.predict(x.as_ref()), fit.predict(x.as_ref()).unwrap());
    let actual = noise.log_likelihood(data.residuals(&network).as_ref(), data.sampling()).unwrap();
    let expected = fit.log_likelihood;
    assert!((actual - expected).abs() < 1e-8, "expected {expected}, got {actual}");
}
