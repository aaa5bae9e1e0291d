//! The problems on which the likelihood kernel is timed.

use faer::Mat;
use ml_train::{Data, Likelihood, stream};
use mlp_core::{Architecture, Network};
use noise_ar::{ArNoise, Noise};
use rand::RngExt;

/// The dimensions of a [`Problem`].
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the field names are self-explanatory")]
pub struct Dimensions {
    pub row_count: usize,
    pub input_count: usize,
    pub unit_count: usize,
    pub output_count: usize,
    pub ar_order: usize,
}

impl Default for Dimensions {
    fn default() -> Self {
        Self { row_count: 10_000, input_count: 4, unit_count: 8, output_count: 1, ar_order: 1 }
    }
}

/// Random data and weights, with AR noise.
#[derive(Debug)]
#[expect(missing_docs, reason = "the field names are self-explanatory")]
pub struct Problem {
    pub data: Data,
    pub network: Network,
    pub noise: Noise,
    pub likelihood: Likelihood,
}

impl Problem {
    /// Generates a problem from a fixed seed.
    pub fn new(dimensions: Dimensions) -> anyhow::Result<Self> {
        let Dimensions { row_count, input_count, unit_count, output_count, ar_order } = dimensions;
        let mut rng = stream(0, 0);
        let [x, y] = [input_count, output_count].map(|column_count| {
            Mat::from_fn(row_count, column_count, |_, _| rng.random_range(-1.7..1.7))
        });
        let data = Data::regular(x.as_ref(), y.as_ref())?;
        let architecture = Architecture::perceptron(input_count, &[unit_count], output_count)?;
        let network = Network::random(architecture, &mut rng);
        let pacf = Mat::from_fn(ar_order, output_count, |lag, _| 0.8 / (1 + lag * lag) as f64);
        let sigma = Mat::from_fn(output_count, output_count, |i, j| if i == j { 0.5 } else { 0.1 });
        let noise = Noise::from(ArNoise::from_partial_autocorrelations(pacf, sigma)?);
        let likelihood = Likelihood::new(&data, network.architecture(), noise.family())?;
        Ok(Self { data, network, noise, likelihood })
    }
}
