//! What the summary states about an output's family, its effective sample size and its usability.

use crate::simulation::*;
use hueless::{Family, Model};
use rand::RngExt;
use rand_distr::Poisson;

fn get_family(model: &Model) -> Family {
    model.summary().details[0].law.as_ref().unwrap().family
}

#[test]
fn only_poisson_dispersion_is_reported_as_counts() {
    let mut random = RandomSeries::new(1);
    let x = random.sample_ar1(600, 0.5, 1.0);
    let means = build_column(600, |row| 12.0 * (0.6 * x[row]).exp());
    let counts = build_column(600, |row| random.rng.sample(Poisson::new(means[row]).unwrap()));
    let noise = random.sample_ar1(600, 0.5, 0.6);
    let measurements = zip_with(&means, &noise, |mean, noise| (mean * noise.exp()).round());
    let fit = |y: Vec<f64>| Dataset::default().with("y", y).with("x", x.clone()).fit_auto();
    assert_eq!(
        [counts, measurements].map(|y| get_family(&fit(y))),
        [Family::Counts, Family::Positive]
    );
}

#[test]
fn effective_sample_size_is_at_most_row_count() {
    let model = Dataset::simulate_reference(2, 400, -0.7).fit_auto();
    assert_eq!(model.summary().details[0].effective_rows, 400.0);
    assert!(model.summary().usable);
}
