//! serde support for the noise models. Deserialization goes through the constructors, so it
//! validates as they do.

use crate::{ArNoise, ContinuousNoise, Error};
use argument_checks::check_size;
use faer::{Mat, MatRef};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

type MatrixRows = Vec<Vec<f64>>;

/// Converting between the two parameterizations rounds, so a model is stored in one that
/// reproduces it exactly. Both are order by outputs.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ArFilter {
    Phi(MatrixRows),
    PartialAutocorrelations(MatrixRows),
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "ArNoise", deny_unknown_fields)]
struct ArFields {
    filter: ArFilter,
    sigma: MatrixRows,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "ContinuousNoise", deny_unknown_fields)]
struct ContinuousFields {
    time_constants: Vec<f64>,
    scale_matrix: MatrixRows,
    white_variances: Vec<f64>,
}

fn collect_rows(matrix: MatRef<'_, f64>) -> MatrixRows {
    matrix.row_iter().map(|row| row.iter().copied().collect()).collect()
}

fn build_matrix(
    row_len_name: &'static str,
    rows: &[Vec<f64>],
    column_count: usize,
) -> Result<Mat<f64>, Error> {
    rows.iter().try_for_each(|row| check_size(row_len_name, column_count, row.len()))?;
    Ok(Mat::from_fn(rows.len(), column_count, |i, j| rows[i][j]))
}

impl ArFields {
    fn into_noise(self) -> Result<ArNoise, Error> {
        let output_count = self.sigma.len();
        let sigma = build_matrix("the row length of sigma", &self.sigma, output_count)?;
        let build_filter = |rows| build_matrix("the row length of filter", rows, output_count);
        match &self.filter {
            ArFilter::Phi(rows) => ArNoise::new(build_filter(rows)?, sigma),
            ArFilter::PartialAutocorrelations(rows) => {
                ArNoise::from_partial_autocorrelations(build_filter(rows)?, sigma)
            }
        }
    }
}

impl ContinuousFields {
    fn into_noise(self) -> Result<ContinuousNoise, Error> {
        let rows = &self.scale_matrix;
        let scale_matrix = build_matrix("the row length of scale_matrix", rows, rows.len())?;
        ContinuousNoise::new(self.time_constants, scale_matrix, self.white_variances)
    }
}

impl Serialize for ArNoise {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let from_phi = Self::new(self.phi().to_owned(), self.sigma().to_owned());
        let filter = if from_phi.as_ref() == Ok(self) {
            ArFilter::Phi(collect_rows(self.phi()))
        } else {
            ArFilter::PartialAutocorrelations(collect_rows(self.partial_autocorrelations()))
        };
        ArFields { filter, sigma: collect_rows(self.sigma()) }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ArNoise {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ArFields::deserialize(deserializer)?.into_noise().map_err(D::Error::custom)
    }
}

impl Serialize for ContinuousNoise {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = ContinuousFields {
            time_constants: self.time_constants().to_vec(),
            scale_matrix: collect_rows(self.scale_matrix()),
            white_variances: self.white_variances().to_vec(),
        };
        fields.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ContinuousNoise {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ContinuousFields::deserialize(deserializer)?.into_noise().map_err(D::Error::custom)
    }
}
