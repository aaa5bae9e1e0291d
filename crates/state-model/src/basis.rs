//! The linear basis that each tap is expanded in: its recent values and a low-pass filter bank.

use crate::input_sequence::InputSequence;
use crate::resampler::StepKind;
use faer::Mat;
use input_filters::{FilterBank, STAGE_COUNT};

/// The filter bank's time constants, in steps, spaced by a factor of about three.
pub(crate) const TIME_CONSTANTS: [f64; 5] = [1.5, 5.0, 16.0, 50.0, 170.0];
/// A time constant is identifiable only if the mean series is this many times as long.
const MIN_TIME_CONSTANTS_PER_SERIES: f64 = 15.0;
/// Filters slower than this many steps get a narrower prior: the data hold few of their cycles.
const PRIOR_TIME_SCALE: f64 = 5.0;
/// The prior standard deviation of a lagged value's weight, relative to the current value's.
const LAG_PRIOR_STD_DEV: f64 = 0.5;

/// A tap's features: its values at lags `0..=max_lag`, then the stages of each time constant.
#[derive(Clone, Debug)]
pub(crate) struct FilterBasis {
    max_lag: usize,
    bank: FilterBank<'static>,
    /// The decay factor per step of each time constant.
    decay_factors: Vec<f64>,
}

impl FilterBasis {
    pub fn new(inputs: &InputSequence) -> Self {
        let max_time_constant =
            (inputs.mean_series_length() / MIN_TIME_CONSTANTS_PER_SERIES).max(TIME_CONSTANTS[1]);
        let cascade_count = TIME_CONSTANTS.partition_point(|&tau| tau <= max_time_constant);
        let bank = FilterBank::new(&TIME_CONSTANTS[..cascade_count]);
        // Only lagged values can represent oscillation, but they are too costly with many taps.
        let max_lag = (40 / inputs.taps.len().pow(2)).max(2);
        Self { max_lag, bank, decay_factors: bank.compute_decay_factors(&[1.0]) }
    }

    /// Returns the number of features per tap.
    pub fn len(&self) -> usize {
        1 + self.max_lag + self.bank.output_count()
    }

    /// Returns the prior standard deviation of each feature's regression weight.
    pub fn compute_prior_std_devs(&self) -> Vec<f64> {
        let stage_priors = self.bank.time_constants().iter().flat_map(|tau| {
            (1..=STAGE_COUNT)
                .map(move |stage| (PRIOR_TIME_SCALE / tau / stage as f64).sqrt().min(1.0))
        });
        [1.0].into_iter().chain(vec![LAG_PRIOR_STD_DEV; self.max_lag]).chain(stage_priors).collect()
    }

    fn advance(&self, previous: &[f64], input: f64, current: &mut [f64]) {
        current[0] = input;
        current[1..=self.max_lag].copy_from_slice(&previous[..self.max_lag]);
        let stages = &mut current[self.max_lag + 1..];
        stages.copy_from_slice(&previous[self.max_lag + 1..]);
        self.bank.advance(stages.as_chunks_mut().0, &self.decay_factors, input);
    }

    /// Sets `features` to their conditional means, given only the current value of an AR(1) input.
    fn initialize(&self, input: f64, autocorrelation: f64, features: &mut [f64]) {
        let lag_gains = (0..=self.max_lag).map(|lag| autocorrelation.powi(lag as i32));
        let stage_gains = self.decay_factors.iter().flat_map(|decay_factor| {
            let gain = (1.0 - decay_factor) / (1.0 - decay_factor * autocorrelation);
            (1..=STAGE_COUNT).map(move |stage| gain.powi(stage as i32))
        });
        for (feature, gain) in features.iter_mut().zip(lag_gains.chain(stage_gains)) {
            *feature = gain * input;
        }
    }

    /// Returns the matrix that advances the features by one step of zero input.
    pub fn build_transition_matrix(&self) -> Mat<f64> {
        let identity = Mat::<f64>::identity(self.len(), self.len());
        let mut transition = identity.clone();
        for feature in 0..self.len() {
            self.advance(identity.col_as_slice(feature), 0.0, transition.col_as_slice_mut(feature));
        }
        transition
    }

    /// Returns the features at the ascending `steps` (rows), grouped by tap (columns).
    pub fn evaluate(&self, inputs: &InputSequence, steps: &[usize]) -> Mat<f64> {
        let mut features = Mat::zeros(steps.len(), inputs.taps.len() * self.len());
        let (mut previous, mut current) = (vec![0.0; self.len()], vec![0.0; self.len()]);
        for (tap_index, tap) in inputs.taps.iter().enumerate() {
            let mut next_step = 0;
            for (row, &requested_step) in steps.iter().enumerate() {
                for step in next_step..=requested_step {
                    let input = inputs.tap_values(step)[tap_index];
                    match inputs.step_kinds[step] {
                        StepKind::Start => {
                            self.initialize(input, tap.autocorrelation, &mut previous);
                        }
                        StepKind::Advance => std::mem::swap(&mut previous, &mut current),
                        StepKind::Replace => {}
                    }
                    self.advance(&previous, input, &mut current);
                }
                next_step = requested_step + 1;
                let entries = features.row_mut(row).subcols_mut(tap_index * self.len(), self.len());
                entries.iter_mut().zip(&current).for_each(|(entry, &value)| *entry = value);
            }
        }
        features
    }
}
