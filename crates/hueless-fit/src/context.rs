//! The options, configuration and progress callback of a fit, and the noise models that they allow.

use crate::config::{AutoFitConfig, Mechanism};
use crate::decision::check_preconditions;
use faer::{Mat, MatRef};
use hueless_data::{Cycle, Grid};
use hueless_model::{Control, FitOptions, Memory, Method, Optimizer, Result, limits};
use ml_train::{Data, Decay, Iteration};
use noise_ar::{ArNoise, Family as NoiseFamily, Noise};
use std::ops::ControlFlow;

/// The named methods try AR orders up to a calendar cycle of at most this many steps.
const MAX_FITTED_CYCLE_STEPS: usize = 24;
/// A cycle's partial autocorrelations extend a lag or two beyond its period.
const CYCLE_LAG_MARGIN: usize = 2;
/// The rows that each AR coefficient requires when it is fitted jointly with the mean.
const ROWS_PER_JOINT_LAG: usize = 20;
/// The rows that each AR coefficient requires when it is fitted to residuals.
const ROWS_PER_RESIDUAL_LAG: usize = 10;
/// A series must be this many times as long as a lag. Once its mean is removed, its first rows
/// nearly determine its last.
const MIN_SERIES_LENGTH_PER_LAG: usize = 3;
/// The AR order that forecasts try when the calendar suggests no higher one.
const DEFAULT_HIGH_AR_ORDER: usize = 32;
/// The variance inflation is capped so that at least this many effective rows remain.
const MIN_EFFECTIVE_ROWS: f64 = 20.0;

#[derive(Clone, Copy)]
pub struct FitContext<'a> {
    pub options: &'a FitOptions,
    pub config: &'a AutoFitConfig,
    pub control: Control<'a>,
    /// The grid of the observations.
    pub grid: Grid,
    pub has_dates: bool,
}

/// White noise of unit variance, for one output.
pub fn make_white_noise() -> Result<Noise> {
    Ok(ArNoise::white(Mat::identity(1, 1))?.into())
}

impl FitContext<'_> {
    /// Returns a training callback that reports `stage` to the user's progress callback.
    pub fn make_callback(
        &self,
        stage: &'static str,
    ) -> impl Fn(Iteration<'_>) -> ControlFlow<()> + Sync + '_ {
        move |_| self.control.report_progress(stage)
    }

    /// Reports `stage`, and returns an error if the progress callback cancels the fit.
    pub fn check_cancelled(&self, stage: &'static str) -> Result<()> {
        if self.control.report_progress(stage).is_break() {
            Err(ml_train::Error::Cancelled.into())
        } else {
            Ok(())
        }
    }

    pub fn make_training_options<'a>(
        &self,
        callback: ml_train::IterationCallback<'a>,
    ) -> ml_train::Options<'a> {
        ml_train::Options {
            optimizer: match self.options.optimizer {
                Optimizer::Cg => ml_train::Optimizer::ConjugateGradient,
                _ => ml_train::Optimizer::LevenbergMarquardt,
            },
            decay: self.options.decay.map_or(Decay::Evidence, Decay::Fixed),
            callback: Some(callback),
            ..constructive::Options::default().training
        }
    }

    pub fn allows_input_dynamics(&self) -> bool {
        self.options.memory == Memory::Auto && !self.options.columns.time.is_empty()
    }

    /// AR(`order`) on a regular grid, and otherwise continuous-time AR(1).
    pub fn get_noise_family(&self, order: usize) -> NoiseFamily {
        if self.grid.is_regular || order == 0 {
            NoiseFamily::Ar(order)
        } else {
            NoiseFamily::Continuous
        }
    }

    /// The user's AR order, capped at what network growth can afford.
    pub fn capped_order(&self) -> Option<usize> {
        self.options.order.map(|order| order.min(MAX_FITTED_CYCLE_STEPS + CYCLE_LAG_MARGIN))
    }

    /// Returns the AR order that spans the longer of a day and a week that has at most `max_steps`.
    fn get_seasonal_order(&self, max_steps: usize) -> usize {
        let periods = [Cycle::Day, Cycle::Week]
            .map(|cycle| (cycle.period() / self.grid.step).round() as usize);
        let period =
            periods.into_iter().filter(|&steps| self.has_dates && steps <= max_steps).max();
        period.unwrap_or(0) + CYCLE_LAG_MARGIN
    }

    /// Returns the largest noise model that order selection may choose for `data`.
    pub fn get_max_noise_family(&self, data: &Data) -> NoiseFamily {
        // The automatic method uses seasonal orders only in forecasts, which costs far less.
        let seasonal_order = if self.options.method == Method::Auto {
            0
        } else {
            self.get_seasonal_order(MAX_FITTED_CYCLE_STEPS)
        };
        let affordable_order = (data.row_count() / ROWS_PER_JOINT_LAG)
            .min(limits::MAX_NOISE_STATE_DIM / data.y().ncols());
        self.get_noise_family(
            seasonal_order.max(self.config.max_joint_ar_order).min(affordable_order).max(1),
        )
    }

    /// Fits noise to `residuals`, of the user's order or else of the order that BIC selects.
    pub fn fit_residual_noise(&self, data: &Data, residuals: MatRef<'_, f64>) -> Result<Noise> {
        self.fit_noise_of_order(data, residuals, self.options.order)
    }

    fn fit_noise_of_order(
        &self,
        data: &Data,
        residuals: MatRef<'_, f64>,
        order: Option<usize>,
    ) -> Result<Noise> {
        let family = match order {
            Some(order) => self.get_noise_family(order),
            None => ml_train::choose_family(data, residuals, self.get_max_noise_family(data))?,
        };
        Ok(ml_train::fit_noise(data, residuals, family)?)
    }

    /// Fits high-order AR noise to one output's `residuals`, if the grid and the options allow it.
    pub fn fit_high_order_noise(
        &self,
        data: &Data,
        residuals: MatRef<'_, f64>,
    ) -> Result<Option<ArNoise>> {
        let preconditions = [
            ("its switch", self.config.is_enabled(Mechanism::HighOrderAr)),
            ("a regular grid", self.grid.is_regular),
            ("an automatic order", self.options.order.is_none()),
        ];
        if !check_preconditions("high-order AR noise", preconditions) {
            return Ok(None);
        }
        let max_series_length =
            data.sampling().series_ranges().map(|rows| rows.len()).max().unwrap_or(0);
        let affordable_order = (data.row_count() / ROWS_PER_RESIDUAL_LAG)
            .min(max_series_length / MIN_SERIES_LENGTH_PER_LAG)
            .min(limits::MAX_NOISE_STATE_DIM);
        let max_order = (self
            .get_seasonal_order(affordable_order.saturating_sub(CYCLE_LAG_MARGIN)))
        .max(DEFAULT_HIGH_AR_ORDER)
        .min(affordable_order);
        Ok(noise_ar::fit_high_order_ar(residuals.col(0), data.sampling(), max_order)?)
    }

    /// Estimates the row count divided by the effective sample size of one output's `residuals`.
    pub fn estimate_variance_inflation(
        &self,
        data: &Data,
        residuals: MatRef<'_, f64>,
    ) -> Result<f64> {
        let row_count = data.row_count() as f64;
        let noise = self.fit_noise_of_order(data, residuals, self.capped_order())?;
        let effective_size = ml_train::compute_effective_sample_size(data, &noise)?[0];
        Ok((row_count / effective_size).clamp(1.0, (row_count / MIN_EFFECTIVE_ROWS).max(1.0)))
    }
}
