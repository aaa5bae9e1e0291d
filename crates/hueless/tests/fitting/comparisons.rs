//! Differences from a baseline model, and anomalous episodes.

use crate::scores::*;
use crate::simulation::*;
use hueless::{Episode, FitOptions, Period, TotalOptions};
use rand::RngExt;
use rand_distr::{Exp1, StudentT};

/// Maps a value of a standard normal AR(1) process to a noise value.
type NoiseTransform = fn(f64, &mut RandomSeries) -> f64;

/// Simulates an hourly load that is linear in one input.
fn simulate_load(seed: u64, row_count: usize, phi: f64, transform: NoiseTransform) -> Dataset {
    let mut random = RandomSeries::new(seed);
    let [x, noise] = [0.8, phi].map(|phi| random.sample_ar1(row_count, phi, 1.0));
    let y = build_column(row_count, |row| 20.0 + 2.0 * x[row] + transform(noise[row], &mut random));
    Dataset::default().with("y", y).with("x", x).with_hourly_dates()
}

fn simulate_gaussian_load(seed: u64, row_count: usize) -> Dataset {
    simulate_load(seed, row_count, 0.8, |noise, _| noise)
}

#[test]
fn saving_intervals_have_nominal_coverage() {
    const SAVING: f64 = 0.7;
    define_scores!(Coverage { monthly, cumulative, overall });
    let coverage = mean_over_seeds(600, |seed| {
        let model = simulate_gaussian_load(seed, 1500).fit_auto();
        let test_data =
            simulate_gaussian_load(10_000 + seed, 24 * 91).map_column("y", |_, y| y - SAVING);
        let options = TotalOptions { by: Some(Period::Month), level: 0.95 };
        let comparison = model.compare(&test_data.to_table(), options).unwrap();
        let output = &comparison.outputs[0];
        let savings =
            Vec::from_iter(comparison.row_counts.iter().map(|&count| -SAVING * count as f64));
        let cumulative_savings = [savings[0], savings[0] + savings[1], savings[3], savings[3]];
        Coverage {
            monthly: compute_coverage(&output.difference, &savings[..3]),
            cumulative: compute_coverage(output.cumulative.as_ref().unwrap(), &cumulative_savings),
            overall: f64::from(output.difference.contains(3, savings[3])),
        }
    });
    for value in [coverage.monthly, coverage.cumulative, coverage.overall] {
        assert!((0.93..=0.97).contains(&value), "{coverage:?}");
    }
}

#[test]
fn comparison_matches_total_over_observed_rows() {
    let simulate = |seed: u64, row_count: usize| {
        let dataset = simulate_gaussian_load(seed, row_count);
        let y2 = zip_with(dataset.column("x"), dataset.column("y"), |x, y| x * x + y);
        dataset.with("y2", y2)
    };
    let model = simulate(1, 600).fit_auto();
    let is_missing = |row: usize| row % 5 == 1 || row / 24 == 2;
    let test_data = simulate(2, 100).with_missing("y2", is_missing);
    let options = TotalOptions { by: Some(Period::Day), level: 0.9 };
    let comparison = model.compare(&test_data.to_table(), options).unwrap();
    assert_eq!(comparison.row_counts, [24, 24, 24, 24, 4, 100]);
    let output = &comparison.outputs[1];
    assert_close(&[output.difference.value[2], output.measured[2]], &[f64::NAN; 2], 0.0);
    let cumulative = output.cumulative.as_ref().unwrap();
    for (estimates, period, end_row) in
        [(&output.difference, 5, 100), (cumulative, 1, 48), (cumulative, 3, 96)]
    {
        let observed = test_data.select_rows((0..end_row).filter(|&row| !is_missing(row)));
        let totals =
            model.total(&observed.to_table(), TotalOptions { by: None, ..options }).unwrap();
        let (total, sum) = (&totals.outputs[1], observed.column("y2").iter().sum::<f64>());
        assert_close(
            &[estimates.value[period], estimates.low[period]],
            &[sum - total.value[0], sum - total.high[0]],
            1e-8,
        );
    }
}

#[test]
fn comparison_groups_by_series() {
    let simulate = |seed: u64| {
        simulate_gaussian_load(seed, 900).with("s", build_column(900, |row| (row / 300) as f64))
    };
    let model = simulate(1).fit_auto();
    let test_data = simulate(2).map_column("y", |row, y| if row / 300 == 1 { y - 3.0 } else { y });
    let options = TotalOptions { by: Some(Period::Series), level: 0.99 };
    let comparison = model.compare(&test_data.to_table(), options).unwrap();
    assert_eq!(comparison.periods, ["0", "1", "2", "all"]);
    let difference = &comparison.outputs[0].difference;
    assert_eq!(compute_coverage(difference, &[0.0, -900.0, 0.0, -900.0]), 1.0, "{difference:?}");
    assert!(difference.high[1] < 0.0, "{difference:?}");
}

/// Returns the first and last table rows of `episode`.
fn get_span(episode: &Episode) -> (usize, usize) {
    (episode.first_row.0, episode.last_row.0)
}

#[test]
fn episodes_detect_injected_faults_in_order_of_magnitude() {
    define_scores!(EpisodeScores { detection_rate, false_alarm_count });
    let scores = mean_over_seeds(30, |seed| {
        let model = simulate_gaussian_load(seed, 1500).fit_auto();
        let test_data =
            simulate_gaussian_load(1000 + seed, 3000).map_column("y", |row, y| match row {
                700..712 => 0.0,
                2000..2300 => y - 2.0,
                _ => y,
            });
        let episodes = model.episodes(&test_data.to_table(), 0.95).unwrap();
        assert!(
            episodes.is_sorted_by(|a, b| a.difference.abs() >= b.difference.abs()),
            "{episodes:?}"
        );
        let outage = episodes.iter().find(|episode| get_span(episode) == (700, 711)).unwrap();
        let expected_loss: f64 = test_data.predict_mean(&model).value[700..712].iter().sum();
        assert_close(&[outage.difference], &[-expected_loss], 1e-8);
        let shift_episodes =
            episodes.iter().filter(|episode| matches!(get_span(episode), (..2300, 2000..)));
        let shift_total: f64 = shift_episodes.clone().map(|episode| episode.difference).sum();
        EpisodeScores {
            detection_rate: f64::from((-800.0..-400.0).contains(&shift_total)),
            false_alarm_count: (episodes.len() - 1 - shift_episodes.count()) as f64,
        }
    });
    assert!(scores.detection_rate >= 0.9 && scores.false_alarm_count <= 0.1, "{scores:?}");
}

#[test]
fn episode_false_alarm_rate_is_nominal_for_each_noise_type() {
    let cases: [(&str, f64, NoiseTransform); 4] = [
        ("white", 0.0, |noise, _| noise),
        ("autocorrelated", 0.95, |noise, _| noise),
        ("heavy-tailed", 0.0, |_, random| random.rng.sample(StudentT::new(4.0).unwrap())),
        ("outliers", 0.7, |noise, RandomSeries { rng }| {
            noise + if rng.random_bool(0.02) { 20.0 * rng.sample::<f64, _>(Exp1) } else { 0.0 }
        }),
    ];
    for (name, phi, transform) in cases {
        let alarm_rate = mean_over_seeds(100, |seed| {
            let model = simulate_load(seed, 1500, phi, transform).fit_auto();
            let table = simulate_load(1000 + seed, 1500, phi, transform).to_table();
            f64::from(!model.episodes(&table, 0.95).unwrap().is_empty())
        });
        assert!(alarm_rate <= 0.05, "{name}: {alarm_rate}");
    }
}

#[test]
fn robust_fit_detects_outages_in_training_data() {
    let dataset = simulate_gaussian_load(1, 2000)
        .map_column("y", |row, y| if row % 500 < 30 { 0.0 } else { y });
    let model = dataset.fit(FitOptions { robust: true, ..FitOptions::default() });
    let episodes = model.episodes(&dataset.to_table(), 0.95).unwrap();
    let mut spans = Vec::from_iter(episodes.iter().map(get_span));
    spans.sort_unstable();
    assert_eq!(spans, [(0, 29), (500, 529), (1000, 1029), (1500, 1529)]);
}
