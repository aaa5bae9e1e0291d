//! The constants that decide which model the automatic fit selects, and a switch for each mechanism.
//!
//! A *penalty* is the log-likelihood that a term must gain to enter the model: its log prior odds.

use ml_train::{Data, Fold};

/// An optional part of the automatic fit. `cargo xtask ablate` disables each in turn.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Mechanism {
    /// Exclusion of stuck values, and clamping of input outliers.
    Cleaning,
    /// Removal of inputs that do not raise the evidence.
    InputSelection,
    /// A dead time and a first-order lag for each input.
    DelayFilters,
    /// A local linear trend in the noise.
    Trend,
    /// A random intercept and random slopes for each series.
    RandomEffects,
    /// Row weights from the variance as a function of the mean.
    VarianceWeights,
    /// A log link that the user did not request.
    LogLink,
    /// Shrinkage of additive outliers in the output.
    OutlierShrinkage,
    /// One network for several outputs.
    JointOutputs,
    /// Acceptance of a single network. Without it, an ensemble is fitted wherever the rows suffice.
    SingleNetwork,
    /// The bank of low-pass filtered inputs that ensemble members use.
    FilterBank,
    /// Ensemble members that are trained under AR noise.
    WhitenedMembers,
    /// Small networks in the ensemble.
    MlpMembers,
    /// Ridge regression on random features in the ensemble.
    RandomFeatureMembers,
    /// Boosted trees in the ensemble.
    TreeMembers,
    /// State-space models in the ensemble.
    StateSpaceMembers,
    /// High-pass filtering of the out-of-fold errors before stacking.
    StackingPrewhitening,
    /// High-order AR noise in forecasts.
    HighOrderAr,
}

/// The settings of the automatic fit. They are internal: no user option changes them.
#[derive(Clone, Debug, PartialEq)]
pub struct AutoFitConfig {
    /// The mechanisms that are switched off.
    pub disabled: Vec<Mechanism>,

    /// The fold count of blocked cross-validation. Each fold trains on most rows, and there are
    /// enough folds for a jackknife.
    pub fold_count: usize,
    /// The fraction of a series beside a validation block that is purged from training, because its
    /// noise is correlated with the block's.
    pub purge_fraction: f64,
    /// With fewer rows, cross-validation cannot distinguish models.
    pub min_cross_validation_rows: usize,

    /// The row count on which network growth starts.
    pub initial_growth_rows: usize,
    /// The row count on which network growth resumes.
    pub resumed_growth_rows: usize,
    /// The row count on which the noise, lags and family are selected.
    pub specification_rows: usize,
    /// The row count on which an ensemble is trained. More rows gain little and cost memory.
    pub ensemble_rows: usize,

    /// A preliminary network gains a unit only if that explains this fraction of the innovation variance.
    pub preliminary_unit_fraction: f64,
    /// The maximum AR order that is fitted jointly with the mean. Higher orders serve only forecasts.
    pub max_joint_ar_order: usize,
    /// The maximum output count of a joint network. A larger one costs more than it gains.
    pub max_joint_outputs: usize,

    /// The penalty of a trend. About 2% of stationary datasets exceed it by chance.
    pub trend_penalty: f64,
    /// The penalty of a random slope. It is low, because omitting a real one makes an effect's
    /// interval far too narrow.
    pub random_slope_penalty: f64,
    /// The penalty of a Mundlak term (a series' mean input), which is low for the same reason.
    pub mundlak_penalty: f64,
    /// The penalty of using random effects in predictions.
    pub random_effects_penalty: f64,
    /// The penalty of a delay filter. About 1% of undelayed inputs exceed it by chance.
    pub lag_penalty: f64,
    /// The additional penalty of a dead time.
    pub dead_time_penalty: f64,
    /// The penalty of a further delay filter on one input.
    pub extra_lag_penalty: f64,
    /// The out-of-fold penalty of a log link.
    pub log_link_penalty: f64,

    /// The significance level of each specification test. A false positive costs time and some
    /// accuracy, so it must be rare.
    pub test_level: f64,
    /// The significance level for a preliminary network, which may still lack units.
    pub preliminary_test_level: f64,
    /// The maximum kurtosis of the innovations. A normal distribution has 3.
    pub max_innovation_kurtosis: f64,
    /// A network is rejected if a baseline's out-of-fold RMSE is below this multiple of its RMSE.
    pub baseline_rmse_ratio: f64,

    /// The time constants of the filter bank, in steps. Each covers a factor of about three.
    pub time_constants: [f64; 5],
    /// A time constant is estimable only if a series is this many times as long.
    pub min_time_constants_per_series: f64,
    /// The maximum number of terms that are filtered, or that a nonlinear member uses. The cost is
    /// quadratic in it.
    pub max_leading_terms: usize,
    /// The range of an ensemble network's unit count.
    pub member_unit_range: (usize, usize),
    /// The maximum AR order of ensemble members. The first lags do nearly all of the whitening.
    pub max_member_ar_order: usize,
    /// A member with less weight is dropped, since it would slow every prediction.
    pub min_member_weight: f64,
    /// State-space models are tried if the filter bank reduces the product of the raw and whitened
    /// out-of-fold errors by this fraction.
    pub min_dynamics_gain: f64,
    /// The whitened error must also fall by this fraction, since slow filters can follow a trend by chance.
    pub min_whitened_dynamics_gain: f64,
    /// State-space models are also tried if the filter bank reduces the raw error by this fraction.
    pub large_dynamics_gain: f64,
}

impl Default for AutoFitConfig {
    fn default() -> Self {
        Self {
            disabled: Vec::new(),
            fold_count: 5,
            purge_fraction: 0.005,
            min_cross_validation_rows: 60,
            initial_growth_rows: 4_000,
            resumed_growth_rows: 32_000,
            specification_rows: 4_000,
            ensemble_rows: 48_000,
            preliminary_unit_fraction: 0.02,
            max_joint_ar_order: 8,
            max_joint_outputs: 4,
            trend_penalty: 3.0,
            random_slope_penalty: 0.5,
            mundlak_penalty: 1.0,
            random_effects_penalty: 1.5,
            lag_penalty: 4.0,
            dead_time_penalty: 1.0,
            extra_lag_penalty: 6.0,
            log_link_penalty: 2.0,
            test_level: 0.001,
            preliminary_test_level: 1e-7,
            max_innovation_kurtosis: 10.0,
            baseline_rmse_ratio: 0.98,
            time_constants: [1.5, 5.0, 16.0, 50.0, 170.0],
            min_time_constants_per_series: 15.0,
            max_leading_terms: 12,
            member_unit_range: (6, 24),
            max_member_ar_order: 3,
            min_member_weight: 0.02,
            min_dynamics_gain: 0.03,
            min_whitened_dynamics_gain: 0.004,
            large_dynamics_gain: 0.35,
        }
    }
}

impl AutoFitConfig {
    /// Whether `mechanism` is switched on.
    pub(crate) fn is_enabled(&self, mechanism: Mechanism) -> bool {
        !self.disabled.contains(&mechanism)
    }

    /// Returns the blocked cross-validation folds of `data`. Each series contributes to each fold.
    pub(crate) fn make_folds(&self, data: &Data) -> Vec<Fold> {
        ml_train::make_blocked_folds_by_series(
            data.sampling(),
            self.fold_count,
            self.purge_fraction,
        )
    }
}
