//! Reference values from a dense Gaussian, cross-checked with statsmodels and nlme.

use faer::{Mat, MatRef};
use noise_ar::{ArNoise, ContinuousNoise, Noise, Plan, Sampling, Whitener, galbraith_inverse};
use serde_json::Value;

fn parse_matrix(value: &Value) -> Mat<f64> {
    let rows: Vec<Vec<Option<f64>>> = serde_json::from_value(value.clone()).unwrap();
    Mat::from_fn(rows.len(), rows[0].len(), |i, j| rows[i][j].unwrap_or(f64::NAN))
}

fn assert_close(name: &Value, actual: MatRef<'_, f64>, expected: &Value) {
    let error = (actual - parse_matrix(expected)).norm_max();
    assert!(error < 1e-9, "{name}: off by {error}");
}

#[test]
fn likelihood_matches_reference_values() {
    let fixture: Value = serde_json::from_str(include_str!("fixtures/likelihood.json")).unwrap();
    let cases = fixture["cases"].as_array().unwrap();
    assert_eq!(cases.len(), 16);
    for case in cases {
        let (name, residuals) = (&case["name"], parse_matrix(&case["residuals"]));
        let ar = ArNoise::new(parse_matrix(&case["phi"]), parse_matrix(&case["sigma"])).unwrap();
        let autocovariances = ar.autocovariances(2).unwrap();
        assert_close(name, autocovariances[0].as_ref(), &case["lag0_covariance"]);
        assert_close(name, autocovariances[1].as_ref(), &case["lag1_covariance"]);
        if ar.output_count() == 1 {
            let phi: Vec<f64> = ar.phi().col(0).iter().copied().collect();
            assert_close(name, galbraith_inverse(&phi).as_ref(), &case["galbraith_inverse"]);
        }

        let times: Option<Vec<f64>> = serde_json::from_value(case["times"].clone()).unwrap();
        let noise: Noise = match times {
            Some(_) => ContinuousNoise::new(
                vec![-1.0 / ar.phi()[(0, 0)].ln()],
                autocovariances[0].clone(),
                vec![0.0],
            )
            .unwrap()
            .into(),
            None => ar.into(),
        };
        let times = times.unwrap_or_else(|| (0..residuals.nrows()).map(|row| row as f64).collect());
        let series: Option<Vec<usize>> = serde_json::from_value(case["series"].clone()).unwrap();
        let sampling = Sampling::new(&times, series.as_deref(), residuals.ncols()).unwrap();
        let error = (noise.log_likelihood(residuals.as_ref(), &sampling).unwrap()
            - case["loglik"].as_f64().unwrap())
        .abs();
        assert!(error < 1e-9, "{name}: Noise::log_likelihood is off by {error}");
        let with_missing = sampling.with_missing(residuals.as_ref()).unwrap();
        assert_eq!(with_missing.observation_count() as u64, case["n_observed"]);

        let observed_rows: Vec<usize> = (0..residuals.nrows())
            .filter(|&row| residuals.row(row).iter().any(|v| !v.is_nan()))
            .collect();
        let observed_residuals = Mat::from_fn(observed_rows.len(), residuals.ncols(), |i, j| {
            residuals[(observed_rows[i], j)]
        });
        for (sampling, residuals) in [
            (with_missing.select_rows(&observed_rows), &observed_residuals),
            (with_missing, &residuals),
        ] {
            let plan = Plan::new(&sampling, noise.family()).unwrap();
            let actual = Whitener::new(&noise, &plan).unwrap().log_likelihood(residuals.as_ref());
            let error = (actual - case["loglik"].as_f64().unwrap()).abs();
            assert!(error < 1e-9, "{name}: off by {error}");
        }
    }
}
