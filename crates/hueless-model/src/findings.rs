//! The decisions of a fit. Their `Display` text is stored in the [`Summary`](crate::Summary).

use crate::Method;
use crate::formatting::format_count;
use std::fmt::{self, Display, Formatter};

/// The functional form of a base model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ModelForm {
    /// A linear model.
    Linear,
    /// A network with one hidden layer.
    Network {
        /// The number of hidden units.
        unit_count: usize,
    },
    /// A linear model of fixed random tanh features.
    RandomFeatures {
        /// The number of random features.
        unit_count: usize,
    },
    /// Gradient-boosted trees.
    Trees,
    /// A neural state-space model.
    StateSpace {
        /// The state dimension.
        state_count: usize,
        /// The number of hidden units.
        unit_count: usize,
    },
    /// A gated recurrent unit.
    Gru {
        /// The state dimension.
        state_count: usize,
    },
}

impl ModelForm {
    /// Returns [`Self::Linear`] if `unit_count` is 0, and otherwise [`Self::Network`].
    pub fn from_unit_count(unit_count: usize) -> Self {
        if unit_count == 0 { Self::Linear } else { Self::Network { unit_count } }
    }

    /// The number of nonlinear units.
    pub fn unit_count(self) -> usize {
        match self {
            Self::Linear | Self::Trees => 0,
            Self::Network { unit_count }
            | Self::RandomFeatures { unit_count }
            | Self::StateSpace { unit_count, .. } => unit_count,
            Self::Gru { state_count } => state_count,
        }
    }
}

/// A model in the cross-validation table. Its `Display` text is a released JSON value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ModelKind {
    /// A base model.
    Base {
        /// The functional form.
        form: ModelForm,
        /// Whether it was trained under AR noise instead of white noise.
        is_whitened: bool,
        /// Whether it uses filtered past inputs.
        has_input_dynamics: bool,
        /// Whether it has a log link.
        has_log_link: bool,
    },
    /// The stacked ensemble of the base models.
    Ensemble,
}

impl Display for ModelKind {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let Self::Base { form, is_whitened, has_input_dynamics, has_log_link } = *self else {
            return formatter.write_str("the blend");
        };
        let noise = if is_whitened { "AR" } else { "white" };
        if has_log_link {
            formatter.write_str("log-")?;
        }
        let form = match form {
            ModelForm::StateSpace { state_count, unit_count } => {
                let states = format_count(state_count, "state");
                let units = format_count(unit_count, "unit");
                return write!(formatter, "{states} and {units}, {noise} noise");
            }
            ModelForm::Gru { state_count } => {
                return write!(formatter, "{state_count} gated states, {noise} noise");
            }
            ModelForm::Trees => "boosted trees",
            ModelForm::Linear => "linear",
            ModelForm::Network { .. } => "network",
            ModelForm::RandomFeatures { .. } => "wide network",
        };
        let suffix = if has_input_dynamics { ", memory" } else { "" };
        write!(formatter, "{form}, {noise} noise{suffix}")
    }
}

/// The reason for rejecting a maximum-likelihood fit. `Display` completes "because …".
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Misspecification {
    /// Past inputs explain part of the residual.
    #[strum(to_string = "the inputs have lagged effects")]
    InputDynamics,
    /// The mean function that fits high frequencies does not fit low frequencies.
    #[strum(to_string = "it fitted the high frequencies but not the low frequencies")]
    Attenuation,
    /// Rare large innovations dominate the whitened fit, and reduce the power of the other tests.
    #[strum(to_string = "the innovations are heavy-tailed")]
    HeavyTailedInnovations,
    /// The rows are weighted, and the whitened residuals remain autocorrelated.
    #[strum(to_string = "its residuals are heteroscedastic and remain autocorrelated")]
    ResidualAutocorrelation,
    /// A simpler model has a lower cross-validation error.
    #[strum(to_string = "a simpler model had a lower cross-validation error")]
    WorseInCrossValidation,
    /// The options request a state-space model.
    #[strum(to_string = "a state-space model was requested")]
    StateSpaceRequested,
}

/// Whether the specification tests could run on a maximum-likelihood fit.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum TestStatus {
    /// The tests ran.
    #[strum(to_string = "It passed the specification tests.")]
    Tested,
    /// There are too few rows.
    #[strum(to_string = "There are too few rows for specification tests.")]
    TooFewRows,
    /// The only input is monotonic in time.
    #[strum(to_string = "With time as the only input, the specification tests do not apply.")]
    TimeIsOnlyInput,
}

/// The model selected for an output, and the reason.
#[derive(Clone, Debug, PartialEq)]
pub enum SelectionResult {
    /// The output is constant.
    Constant,
    /// The options specify the estimator.
    Specified {
        /// The estimator.
        method: Method,
        /// The number of hidden units.
        unit_count: usize,
    },
    /// The maximum-likelihood fit was accepted.
    Accepted {
        /// The number of hidden units.
        unit_count: usize,
        /// Whether the specification tests could run.
        test_status: TestStatus,
        /// The names of the remaining inputs, if input selection dropped any.
        selected_inputs: Option<Vec<String>>,
    },
    /// The maximum-likelihood fit was rejected for a stacked ensemble.
    Ensemble {
        /// The number of base models with a positive weight.
        member_count: usize,
        /// The reason for the rejection.
        misspecification: Misspecification,
    },
}

fn describe_network(unit_count: usize) -> String {
    if unit_count == 0 {
        "A linear model".to_owned()
    } else {
        format!("A network of {}", format_count(unit_count, "tanh unit"))
    }
}

impl Display for SelectionResult {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        const JOINT_ML: &str = "maximum likelihood jointly with the noise model";
        match self {
            Self::Constant => formatter.write_str("A constant, since all observations are equal."),
            Self::Specified { method, unit_count } => {
                let estimator = match method {
                    Method::Ols => "ordinary least squares, assuming white noise",
                    Method::TwoStage => "two-stage feasible generalized least squares",
                    Method::Ml | Method::Auto => JOINT_ML,
                };
                write!(formatter, "{}, fitted by {estimator}.", describe_network(*unit_count))
            }
            Self::Accepted { unit_count, test_status, selected_inputs } => {
                let network = describe_network(*unit_count);
                write!(formatter, "{network}, fitted by {JOINT_ML}. {test_status}")?;
                selected_inputs.iter().try_for_each(|names| {
                    write!(formatter, " Input selection kept only {}.", names.join(", "))
                })
            }
            Self::Ensemble { member_count, misspecification } => write!(
                formatter,
                "An ensemble of {}, with stacking weights from blocked cross-validation. The \
                 maximum-likelihood fit was rejected because {misspecification}.",
                format_count(*member_count, "model")
            ),
        }
    }
}

/// Why fitting ended. `Display` completes "because …".
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopReason {
    /// One network was grown and then trained.
    Network {
        /// Why no further unit was added.
        growth: constructive::GrowthTermination,
        /// Why the final training ended.
        training: ml_train::TerminationReason,
    },
    /// All base models of the ensemble were cross-validated.
    Ensemble,
}

impl Display for StopReason {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network { growth, training } => {
                write!(formatter, "{growth}, and then {training}")
            }
            Self::Ensemble => formatter.write_str("every ensemble member was cross-validated"),
        }
    }
}
