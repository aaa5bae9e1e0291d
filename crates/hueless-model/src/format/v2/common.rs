//! Format 2: conversions to the wire types that it shares with format 1.

use crate::format::v1;
use crate::model::encoder::Projection;
use crate::model::forecaster::{Correction, Forecaster};
use crate::model::mean::network::BoundedNetwork;
use faer::MatRef;
use hueless_data::{Encoding, Input};
use ml_train::Standardizer;
use noise_ar::Noise;

pub fn to_wire<'a, A, B: From<&'a A>>(items: &'a [A]) -> Vec<B> {
    items.iter().map(B::from).collect()
}

impl From<&Projection> for v1::Projection {
    fn from(projection: &Projection) -> Self {
        projection.weights.clone()
    }
}

impl From<MatRef<'_, f64>> for v1::Matrix {
    fn from(matrix: MatRef<'_, f64>) -> Self {
        let entries = matrix.col_iter().flat_map(|column| column.iter().copied()).collect();
        Self(matrix.nrows(), matrix.ncols(), entries)
    }
}

impl From<&Standardizer> for v1::Scale {
    fn from(scale: &Standardizer) -> Self {
        Self([scale.mean, scale.std_dev, scale.min, scale.max])
    }
}

impl From<&Input> for v1::Input {
    fn from(input: &Input) -> Self {
        let encoding = match &input.encoding {
            Encoding::Number => v1::Encoding::Number,
            Encoding::Date => v1::Encoding::Date,
            Encoding::Category(levels) => v1::Encoding::Category(levels.clone()),
        };
        Self(input.name.clone(), encoding)
    }
}

impl From<&Noise> for v1::Noise {
    fn from(noise: &Noise) -> Self {
        match noise {
            Noise::Ar(noise) => Self::Ar {
                partial_autocorrelations: noise.partial_autocorrelations().into(),
                sigma: noise.sigma().into(),
            },
            Noise::Continuous(noise) => Self::Continuous {
                time_constants: noise.time_constants().to_vec(),
                stationary_covariance: noise.scale_matrix().into(),
                white_variances: noise.white_variances().to_vec(),
            },
        }
    }
}

impl From<&BoundedNetwork> for v1::Network {
    fn from(BoundedNetwork { inputs, bounds, network }: &BoundedNetwork) -> Self {
        let architecture = network.architecture();
        Self {
            projections: to_wire(inputs),
            bounds: bounds.clone(),
            input_count: architecture.input_count(),
            unit_count: architecture.unit_count(),
            output_count: architecture.output_count(),
            weights: network.weights().to_vec(),
        }
    }
}

impl From<&Forecaster> for v1::Forecaster {
    fn from(forecaster: &Forecaster) -> Self {
        let convert_correction = |correction: &Correction| v1::Correction {
            weights: correction.weights.as_ref().into(),
            intercept: correction.intercept,
            noise: (&correction.noise).into(),
            univariate_noise: (&correction.univariate_noise).into(),
            combination: correction
                .combination
                .to_array()
                .map(|function| function.points().to_vec()),
        };
        Self {
            noise: (&forecaster.noise).into(),
            parameter_variance_fraction: forecaster.parameter_variance_fraction,
            correction: forecaster.correction.as_ref().map(convert_correction),
        }
    }
}
