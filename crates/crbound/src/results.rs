//! The results of an analysis.

use crate::{Dependence, Prior, Z_THRESHOLD};
use std::fmt;

/// An estimate of a mean squared error, in a target's squared units.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The point estimate.
    pub value: f64,
    /// The standard error of `value`. It excludes the error from model misspecification.
    pub standard_error: f64,
}

impl Estimate {
    /// Returns the upper confidence limit, [`Z_THRESHOLD`] standard errors above the estimate.
    pub(crate) fn upper_limit(&self) -> f64 {
        self.value + Z_THRESHOLD * self.standard_error
    }
}

/// A nonparametric estimate of the irreducible mean squared error, given the inputs.
///
/// It is not a bound: structure finer than the spacing of the rows is counted as noise.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct NoiseFloor {
    /// The point estimate, which never exceeds an achieved error.
    pub estimate: f64,
    /// The standard error of `estimate`.
    pub standard_error: f64,
    /// Two standard errors below `estimate`, minus the bias extrapolated from neighbour distances.
    pub low: f64,
    /// Two standard errors above `estimate`.
    pub high: f64,
}

/// One input or group of the order, with the errors of estimators that use it and all earlier ones.
///
/// Each list of errors has one element per target, which is `None` if a [`Diagnostic`] withholds
/// it. All apply to estimators that use one row of the inputs at a time, including any
/// [`Past`](crate::Past) features in that row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// The inputs that enter at this step.
    pub inputs: Vec<usize>,
    /// The paper's Bayesian Cramér-Rao bound, diag J⁻¹.
    pub paper_bound: Vec<Option<Estimate>>,
    /// A lower bound on every estimator's error, if the fitted model is correct.
    pub lower_bound: Vec<Option<Estimate>>,
    /// An approximation of the minimum mean squared error.
    pub predicted_error: Vec<Option<Estimate>>,
    /// The cross-validated error of linear regression or a small network.
    pub achieved_error: Vec<Estimate>,
}

/// The reason that an input carries no additional information.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Redundancy {
    /// The input is constant.
    Constant,
    /// The input is an affine function of the input with this index.
    CopyOf(usize),
}

/// The size of a fitted signal model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ModelSize {
    /// A polynomial's total degree.
    Degree(usize),
    /// A perceptron's number of hidden units.
    Units(usize),
}

impl fmt::Display for ModelSize {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Degree(degree) => write!(formatter, "a polynomial of degree {degree}"),
            Self::Units(unit_count) => write!(formatter, "a {unit_count}-unit perceptron"),
        }
    }
}

/// A failed assumption check, which withholds or qualifies an estimate.
///
/// An input's noise is its residual, conditional on the targets and the earlier inputs. A
/// diagnostic of an input or a step withholds all bounds from that step on.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Diagnostic {
    /// A signal model requires this many rows, and there are fewer. All bounds are withheld.
    TooFewRows(usize),
    /// This target is constant, or a linear function of other targets. All bounds are withheld.
    DependentTarget(usize),
    /// This input has no noise.
    NoiseFree(usize),
    /// This input's residuals are correlated between rows with similar targets: they contain
    /// signal.
    LackOfFit(usize),
    /// This input's residual variance was still decreasing at the highest polynomial degree.
    NotConverged(usize),
    /// This input's noise is not Gaussian, so it has more Fisher information than its variance
    /// implies.
    NonGaussianNoise(usize),
    /// This input's noise variance depends on the targets.
    Heteroscedastic(usize),
    /// The achieved error at this step is significantly below the bound, so the model is
    /// misspecified.
    ViolatedByCrossValidation(usize),
    /// An error passed to [`Analysis::allow_for`] is significantly below this step's bound.
    ViolatedByEstimator(usize),
    /// An error passed to [`Analysis::allow_for`] is significantly below this target's noise floor,
    /// whose interval now runs from zero to that error.
    NoiseFloorViolated(usize),
    /// More lag features were significant than the limit allows. All bounds are withheld.
    LagLimitReached,
    /// The targets are neither Gaussian nor independent and uniform. The lower bounds are withheld.
    UnknownPrior,
    /// This target is so coarsely discrete that rounding an estimate could violate its lower bound,
    /// which is withheld.
    DiscreteTarget(usize),
    /// This target's paper bound exceeds an achieved error, and is withheld at those steps.
    CrbViolated(usize),
    /// This target's predicted error is far from the achieved error, and is withheld at those
    /// steps.
    PredictedErrorMismatch(usize),
    /// The noise is autocorrelated, so an estimator that uses adjacent rows may violate the bounds.
    AutocorrelatedNoise,
    /// There are so many inputs per row that the order is unstable. The achieved errors come from
    /// repeating the selection within each training fold.
    TooManyInputs,
    /// The options select diagonal noise, so only the paper bound is reported, without diagnostics.
    DiagonalNoise,
}

/// The order of the inputs, with the bounds and errors along it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Analysis {
    /// The steps of the order, best first.
    pub steps: Vec<Step>,
    /// Each target's noise floor, given the inputs of all steps.
    pub noise_floor: Vec<NoiseFloor>,
    /// The size of the selected subset: the fewest leading steps whose weighted achieved error is
    /// within 1%, or one standard error, of that of all steps. Zero if no input reduces the error
    /// and none is forced in.
    pub sufficient: usize,
    /// Whether every input is in a step.
    pub is_complete: bool,
    /// The weight of each target's error.
    pub weights: Vec<f64>,
    /// Each target's variance, which is the error without any input.
    pub variances: Vec<f64>,
    /// The constant and duplicate inputs.
    pub redundant: Vec<(usize, Redundancy)>,
    /// The dependence that cross-validation and resampling assumed.
    pub dependence: Dependence,
    /// The size of the signal model, if one was fitted.
    pub model: Option<ModelSize>,
    /// The targets' distribution, if it is one for which a lower bound is available.
    pub prior: Option<Prior>,
    /// The reasons for withheld estimates, and other caveats.
    pub diagnostics: Vec<Diagnostic>,
}
