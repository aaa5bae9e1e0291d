//! Blood-pressure recordings, read from a file or simulated, because the paper's are not public.

use super::problem::{make_ar1_noise, simulate_noise};
use crate::reproduce::Settings;
use crate::reproduce::sample::Sample;
use anyhow::{Context, Result, bail, ensure};
use faer::Mat;
use hueless_table::{ReadOptions, Table};
use ml_train::Data;
use noise_ar::Sampling;
use rand::Rng;
use std::path::Path;

/// The column names in the UCLA Nurse Blood Pressure Study.
const DEFAULT_COLUMNS: [&str; 5] = ["SNUM", "timepass", "HRT", "MNACT5", "SYS"];
/// A subject with fewer observations cannot be standardized reliably.
const MIN_OBSERVATIONS: usize = 10;
/// The paper's recordings have one observation every 15 minutes for a day.
pub const OBSERVATIONS_PER_DAY: usize = 96;
const SAMPLING_INTERVAL_MINUTES: f64 = 15.0;

/// The time in minutes, the heart rate, the activity and the pressure.
type Observation = [f64; 4];

/// One subject's observations in time order, with each variable standardized (footnote 8).
pub struct Recording(Vec<Observation>);

impl Recording {
    fn new(mut observations: Vec<Observation>) -> Self {
        observations.sort_by(|a, b| a[0].total_cmp(&b[0]));
        for variable in 1..4 {
            let standardize = Sample::collect(&observations, |observation| observation[variable])
                .make_standardizer();
            observations
                .iter_mut()
                .for_each(|observation| observation[variable] = standardize(observation[variable]));
        }
        Self(observations)
    }

    pub fn observation_count(&self) -> usize {
        self.0.len()
    }

    pub fn hours(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|observation| (observation[0] - self.0[0][0]) / 60.0)
    }

    fn simulate(rng: &mut impl Rng) -> Result<Self> {
        let sampling = Sampling::regular(OBSERVATIONS_PER_DAY, 1)?;
        let mut simulate_ar1 =
            |phi: f64| simulate_noise(&make_ar1_noise(phi, 1.0 - phi * phi)?, &sampling, rng);
        let (activity, rate_noise, noise) =
            (simulate_ar1(0.5)?, simulate_ar1(0.6)?, simulate_ar1(0.7)?);
        let make_observation = |row: usize| {
            let activity = activity[(row, 0)];
            let heart_rate = 0.6 * activity + 0.8 * rate_noise[(row, 0)];
            let pressure =
                0.7 * heart_rate.tanh() + 0.4 * (activity + 0.5).tanh() + 0.8 * noise[(row, 0)];
            [SAMPLING_INTERVAL_MINUTES * row as f64, heart_rate, activity, pressure]
        };
        Ok(Self::new((0..OBSERVATIONS_PER_DAY).map(make_observation).collect()))
    }
}

/// Concatenates `recordings` into one dataset, with one series per recording.
pub fn concat_recordings<'a>(recordings: impl IntoIterator<Item = &'a Recording>) -> Result<Data> {
    let indexed = recordings.into_iter().enumerate();
    let (series, observations): (Vec<usize>, Vec<&Observation>) = indexed
        .flat_map(|(index, recording)| {
            recording.0.iter().map(move |observation| (index, observation))
        })
        .unzip();
    let minutes: Vec<f64> = observations.iter().map(|observation| observation[0]).collect();
    let x = Mat::from_fn(observations.len(), 2, |row, input| observations[row][1 + input]);
    let y = Mat::from_fn(observations.len(), 1, |row, _| observations[row][3]);
    Ok(Data::new(x, y, Sampling::new(&minutes, Some(&series), 1)?)?)
}

/// Returns the recordings, and a sentence that names their source.
pub fn load_recordings(settings: &Settings) -> Result<(Vec<Recording>, String)> {
    let Some(path) = settings.data else {
        let mut rng = settings.make_synthetic_data_rng();
        let recordings = (0..40).map(|_| Recording::simulate(&mut rng)).collect::<Result<_>>()?;
        return Ok((recordings, settings.describe_source("")));
    };
    let recordings = read_recordings(path, settings.columns)
        .with_context(|| format!("cannot use {}", path.display()))?;
    let observation_count: usize = recordings.iter().map(Recording::observation_count).sum();
    let source = settings.describe_source(&format!(
        "{observation_count} complete readings of {} subjects",
        recordings.len()
    ));
    Ok((recordings, source))
}

fn read_recordings(path: &Path, columns: &[String]) -> Result<Vec<Recording>> {
    let names = match columns {
        [] => DEFAULT_COLUMNS,
        [a, b, c, d, e] => [a, b, c, d, e].map(String::as_str),
        _ => bail!("--columns needs five names: subject, minutes, heart rate, activity, pressure"),
    };
    let table = Table::read(path, &ReadOptions::default())?;
    let find_column = |name: &str| table.find(name).context("name the five columns with --columns");
    let subjects = table.labels(find_column(names[0])?)?;
    let numbers = names[1..]
        .iter()
        .map(|name| Ok(table.numbers(find_column(name)?)?))
        .collect::<Result<Vec<_>>>()?;
    let mut by_subject = vec![Vec::new(); subjects.levels.len()];
    for (row, subject) in subjects.codes.iter().enumerate() {
        let observation: Observation = std::array::from_fn(|variable| numbers[variable][row]);
        if let Some(subject) = subject.filter(|_| observation.iter().all(|value| value.is_finite()))
        {
            by_subject[subject as usize].push(observation);
        }
    }
    by_subject.retain(|observations| observations.len() >= MIN_OBSERVATIONS);
    ensure!(
        by_subject.len() >= 2,
        "training and testing need two recordings of {MIN_OBSERVATIONS} or more complete rows"
    );
    Ok(by_subject.into_iter().map(Recording::new).collect())
}
