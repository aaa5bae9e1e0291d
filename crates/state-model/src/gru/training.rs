//! Training the GRU on each fold, by Adam on random windows of the sequence.

use super::backprop::{Batch, Frame, Windows};
use super::kernel::{GATE_WIDTH, GRU_STATE_COUNT, GruKernel, WeightLayout};
use crate::error::Error;
use crate::fold_data::FoldData;
use crate::input_sequence::InputSequence;
use crate::options::Options;
use crate::parameters::{Form, Parameters};
use crate::resampler::StepKind;
use ml_train::{EarlyStopping, FoldTrainer};
use pulp::Arch;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

const EARLY_STOPPING: EarlyStopping =
    EarlyStopping { max_rounds: 20, window_rounds: 7, min_relative_improvement: 0.0 };
/// The number of Adam updates between evaluations of the validation error.
const UPDATES_PER_ROUND: usize = 25;
const WINDOWS_PER_BATCH: usize = 6;
/// The truncation length of backpropagation, long enough for the gradient to include slow states.
const MAX_WINDOW_STEPS: usize = 160;
/// A window starts from states cached several updates ago. These steps let that error decay.
const MAX_WARM_UP_STEPS: usize = 16;
/// Cosine annealing reduces the learning rate to a twentieth of this.
const INITIAL_LEARNING_RATE: f32 = 0.015;
const WEIGHT_DECAY: f32 = 0.03;
/// The rate of the exponential moving average of the weights, which is the model that is evaluated.
const AVERAGING_RATE: f32 = 0.1;
/// The states' initial time constants are spaced logarithmically over this range, in steps.
const INITIAL_TIME_CONSTANT_RANGE: (f32, f32) = (0.5, 100.0);

fn initialize_weights(layout: WeightLayout, rng: &mut impl Rng) -> Vec<f32> {
    let mut weights = vec![0.0; layout.initial_states().start];
    let mut fill_normal = |weights: &mut [f32], std_dev: f32| {
        weights.fill_with(|| std_dev * rng.sample::<f32, _>(StandardNormal));
    };
    let bias_offset = layout.tap_count * GATE_WIDTH;
    fill_normal(&mut weights[layout.recurrent_weights()], 0.15);
    fill_normal(&mut weights[layout.input_weights()][..bias_offset], 0.25);
    fill_normal(&mut weights[layout.output_weights()][..GRU_STATE_COUNT], 0.05);
    let (min_tau, max_tau) = INITIAL_TIME_CONSTANT_RANGE;
    let update_biases = &mut weights[layout.input_weights()][bias_offset..][..GRU_STATE_COUNT];
    for (state, bias) in update_biases.iter_mut().enumerate() {
        let fraction = state as f32 / (GRU_STATE_COUNT - 1) as f32;
        *bias = -(min_tau.ln() + fraction * (max_tau / min_tau).ln());
    }
    weights
}

/// Adam with decoupled weight decay (Loshchilov & Hutter), and a moving average of the weights.
struct Adam {
    weights: Vec<f32>,
    averaged_weights: Vec<f32>,
    first_moments: Vec<f32>,
    second_moments: Vec<f32>,
    update_count: i32,
}

impl Adam {
    const BETA_1: f32 = 0.9;
    const BETA_2: f32 = 0.999;

    fn new(weights: Vec<f32>) -> Self {
        let zeros = vec![0.0; weights.len()];
        Self {
            averaged_weights: weights.clone(),
            weights,
            first_moments: zeros.clone(),
            second_moments: zeros,
            update_count: 0,
        }
    }

    /// Applies one update with `scale * gradient`, clipped to a norm of at most 1.
    fn update(&mut self, gradient: &[f32], scale: f32) {
        let norm = scale * gradient.iter().map(|g| g * g).sum::<f32>().sqrt();
        if !norm.is_finite() {
            return;
        }
        let scale = scale / norm.max(1.0);
        let progress =
            self.update_count as f32 / (EARLY_STOPPING.max_rounds * UPDATES_PER_ROUND) as f32;
        let learning_rate =
            INITIAL_LEARNING_RATE * (0.525 + 0.475 * (std::f32::consts::PI * progress).cos());
        self.update_count += 1;
        let [m_correction, v_correction] =
            [Self::BETA_1, Self::BETA_2].map(|beta| (1.0 - beta.powi(self.update_count)).recip());
        let moments = self.first_moments.iter_mut().zip(&mut self.second_moments);
        let weights = self.weights.iter_mut().zip(&mut self.averaged_weights);
        for (((weight, average), (m, v)), g) in weights.zip(moments).zip(gradient) {
            let g = scale * g;
            *m = g + Self::BETA_1 * (*m - g);
            *v = g * g + Self::BETA_2 * (*v - g * g);
            let step = m_correction * *m / ((v_correction * *v).sqrt() + 1e-8);
            *weight -= learning_rate * (step + WEIGHT_DECAY * *weight);
            *average += AVERAGING_RATE * (*weight - *average);
        }
    }
}

/// The training sequence with one frame per grid point: steps that are later replaced are dropped.
struct FrameSequence {
    frames: Vec<Frame>,
    taps: Vec<f32>,
    /// The index in `frames` of each step.
    frame_indices: Vec<usize>,
}

impl FrameSequence {
    fn new(inputs: &InputSequence, data: &FoldData) -> Self {
        let (mut frames, mut taps, mut frame_indices) = (Vec::new(), Vec::new(), Vec::new());
        for (step, &kind) in inputs.step_kinds.iter().enumerate() {
            if kind != StepKind::Replace {
                frames.push(Frame { starts_series: kind == StepKind::Start, ..Frame::default() });
            }
            frame_indices.push(frames.len() - 1);
            taps.truncate(frame_indices[step] * (inputs.taps.len() + 1));
            taps.extend(inputs.tap_values(step).iter().map(|&value| value as f32).chain([1.0]));
        }
        for (row, &step) in data.training_steps.iter().enumerate() {
            if inputs.step_kinds.get(step + 1) != Some(&StepKind::Replace) {
                let frame = &mut frames[frame_indices[step]];
                frame.observation = data.training.y()[(row, 0)] as f32;
                frame.weight = data.training.row_weight(row) as f32;
            }
        }
        Self { frames, taps, frame_indices }
    }
}

struct GruFoldTrainer<'a, R> {
    inputs: &'a InputSequence,
    data: &'a FoldData,
    options: &'a Options<'a>,
    sequence: FrameSequence,
    bounds: Vec<(f64, f64)>,
    adam: Adam,
    rng: R,
}

impl<'a, R: Rng> GruFoldTrainer<'a, R> {
    fn new(
        inputs: &'a InputSequence,
        data: &'a FoldData,
        options: &'a Options<'a>,
        mut rng: R,
    ) -> Self {
        let tap_count = inputs.taps.len();
        let layout = WeightLayout { tap_count };
        let zero_kernel = GruKernel::new(tap_count, &vec![0.0; layout.initial_states().end], &[]);
        let mut bounds = data.compute_bounds(inputs, &zero_kernel, GRU_STATE_COUNT + tap_count);
        bounds[..GRU_STATE_COUNT].fill((-1.0, 1.0));
        let adam = Adam::new(initialize_weights(layout, &mut rng));
        let sequence = FrameSequence::new(inputs, data);
        Self { inputs, data, options, sequence, bounds, adam, rng }
    }
}

impl<R: Rng + Send> FoldTrainer for GruFoldTrainer<'_, R> {
    type Model = Parameters;

    fn train_round(&mut self) -> Result<bool, ml_train::Error> {
        self.options.check_cancelled()?;
        let FrameSequence { frames, taps, frame_indices } = &self.sequence;
        let window_length = MAX_WINDOW_STEPS.min(frames.len());
        let warm_up_steps = MAX_WARM_UP_STEPS.min(window_length / 4);
        let layout = WeightLayout { tap_count: self.inputs.taps.len() };
        let mut batch = Batch::new(layout, WINDOWS_PER_BATCH, window_length, warm_up_steps);
        let mut gradient = vec![0.0; self.adam.weights.len()];
        let steps = &self.data.training_steps;
        for _ in 0..UPDATES_PER_ROUND {
            let starts: [usize; WINDOWS_PER_BATCH] = std::array::from_fn(|_| {
                let observed_frame = frame_indices[steps[self.rng.random_range(0..steps.len())]];
                let offset = self.rng.random_range(warm_up_steps..window_length);
                observed_frame.saturating_sub(offset).min(frames.len() - window_length)
            });
            let windows = Windows { frames, taps, starts: &starts };
            batch.compute_gradient(Arch::new(), &self.adam.weights, windows, &mut gradient);
            let scored_count = WINDOWS_PER_BATCH * (window_length - warm_up_steps);
            self.adam.update(&gradient, 2.0 / scored_count as f32);
        }
        Ok(true)
    }

    /// Evaluates the averaged weights, and refreshes the states cached in the frames.
    fn evaluate(&mut self) -> (Parameters, f64) {
        let FrameSequence { frames, frame_indices, .. } = &mut self.sequence;
        let mut weights = Vec::from_iter(self.adam.averaged_weights.iter().copied().map(f64::from));
        weights.extend((0..GRU_STATE_COUNT).map(|state| {
            frames.iter().map(|frame| f64::from(frame.states[state])).sum::<f64>()
                / frames.len() as f64
        }));
        let kernel = GruKernel::new(self.inputs.taps.len(), &weights, &self.bounds);
        let mut outputs = vec![0.0; frame_indices.len()];
        self.inputs.simulate(&kernel, &Vec::from_iter(0..frame_indices.len()), |step, values| {
            outputs[step] = values.output;
            frames[frame_indices[step]].states =
                std::array::from_fn(|state| values.terms[state] as f32);
        });
        let predictions = self.data.validation_steps().into_iter().map(|step| outputs[step]);
        let parameters = self.inputs.build_parameters(Form::Gru, weights, self.bounds.clone());
        (parameters, self.data.compute_validation_sse(predictions))
    }
}

/// Trains a GRU on each fold with early stopping, and returns each fold's parameters.
pub(crate) fn train(
    inputs: &InputSequence,
    fold_data: &[FoldData],
    options: &Options<'_>,
) -> Result<Vec<Parameters>, Error> {
    let trainers = fold_data.iter().enumerate().map(|(fold, data)| {
        GruFoldTrainer::new(inputs, data, options, options.make_rng(Form::Gru, fold))
    });
    Ok(EARLY_STOPPING.run(&mut Vec::from_iter(trainers))?.models)
}
