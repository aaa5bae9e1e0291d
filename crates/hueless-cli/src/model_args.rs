//! Model arguments shared by `fit` and `backtest`.

use crate::arguments::{NumberOrAuto, choice_parser};
use hueless::{Columns, Cycle, Drift, Family, FitOptions, Memory, Method, Optimizer, ReadOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelArgs {
    /// Estimator; `ml` fits one network and its noise model by maximum likelihood
    #[arg(long, default_value = "auto", value_parser = choice_parser::<Method>())]
    method: Method,
    /// Number of hidden tanh units; 0 is linear regression
    #[arg(long, value_name = "N", default_value = "auto", allow_negative_numbers = true)]
    hidden: NumberOrAuto<usize>,
    /// State dimension of the state-space models of input dynamics; 0 disables them
    #[arg(long, value_name = "N", default_value = "auto", allow_negative_numbers = true)]
    states: NumberOrAuto<usize>,
    /// Autoregressive (AR) order of the noise; 0 is white noise
    #[arg(long, value_name = "Q", default_value = "auto", allow_negative_numbers = true)]
    order: NumberOrAuto<usize>,
    /// Weight decay (L2 penalty); 0 is the unpenalized likelihood
    #[arg(long, value_name = "A", default_value = "auto", allow_negative_numbers = true)]
    decay: NumberOrAuto<f64>,
    /// Model input dynamics (lagged effects); applies only with --time and --method auto
    #[arg(long, default_value = "auto", value_parser = choice_parser::<Memory>())]
    memory: Memory,
    /// Calendar cycles to add as seasonal inputs
    #[arg(long, value_delimiter = ',', value_parser = choice_parser::<Cycle>())]
    cycle: Vec<Cycle>,
    /// Numeric inputs to treat as categorical
    #[arg(long, value_name = "COLS")]
    category: Vec<String>,
    /// Cumulative columns, such as meters, to difference; `none` disables the check for them
    #[arg(long, value_name = "COLS")]
    cumulative: Vec<String>,
    /// Time zone for cycles, periods and times without an offset, such as Europe/Berlin [default:
    /// the file's offset]
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    zone: Option<String>,
    /// Distribution family of the outputs; `positive` and `counts` are non-negative
    #[arg(long, default_value = "auto", value_parser = choice_parser::<Family>())]
    family: Family,
    /// Estimate a robust location instead of the mean, for data with outliers or outages
    #[arg(long)]
    robust: bool,
    /// Allow a slow stochastic trend in the noise
    #[arg(long, default_value = "auto", value_parser = choice_parser::<Drift>())]
    drift: Drift,
    /// Column of observation weights; a row's noise variance is inversely proportional to its
    /// weight
    #[arg(long, value_name = "COL")]
    weights: Option<String>,
    /// Optimizer: Levenberg-Marquardt or conjugate gradient
    #[arg(long, default_value = "lm", value_parser = choice_parser::<Optimizer>())]
    optimizer: Optimizer,
    /// Random seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Number of threads; results do not depend on it [default: all cores]
    #[arg(long)]
    pub threads: Option<usize>,
}

impl ModelArgs {
    pub fn into_fit_options(self, columns: Columns, reading: ReadOptions) -> FitOptions {
        FitOptions {
            columns,
            read_options: reading,
            method: self.method,
            hidden: self.hidden.0,
            states: self.states.0,
            order: self.order.0,
            decay: self.decay.0,
            memory: self.memory,
            cycles: self.cycle,
            categories: self.category,
            cumulative: self.cumulative,
            zone: self.zone,
            optimizer: self.optimizer,
            family: self.family,
            robust: self.robust,
            drift: self.drift,
            weights: self.weights,
            seed: self.seed,
        }
    }
}
