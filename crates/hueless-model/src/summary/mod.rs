//! The report of a fit, in the data's units. The terminal, JSON, the HTML report and Python share it.
//!
//! The field names are the JSON keys, and model files store them.

mod method;
mod results;
mod text;

use crate::{Cycle, Diagnostic, Family, Method};
use serde::{Deserialize, Serialize};

/// The report of a fit. `Display` gives the text that the command line prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The input columns.
    pub inputs: Vec<String>,
    /// The output columns.
    pub outputs: Vec<String>,
    /// The calendar cycles added as inputs.
    pub cycles: Vec<Cycle>,
    /// The requested estimator.
    pub method: Method,
    /// The row count of the table.
    pub rows_read: usize,
    /// The number of rows with every input and at least one output, minus the excluded rows.
    pub rows_used: usize,
    /// The number of series.
    pub series: usize,
    /// The number of time gaps between used rows. With irregular sampling, a gap exceeds three steps.
    pub gaps: usize,
    /// The number of rows that repeat the preceding time.
    pub repeated_times: usize,
    /// The median time between observations: in seconds for dates, and otherwise in the column's unit.
    pub step: f64,
    /// The median time between input rows, which is the unit of the effects' times. Model format 1
    /// does not store it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_step: Option<f64>,
    /// Whether the times are dates.
    pub calendar: bool,
    /// Whether the sampling is regular.
    pub even: bool,
    /// The columns in use that have missing values.
    pub missing: Vec<MissingCount>,
    /// The number of excluded observations: stuck values and, in a robust fit, outliers.
    pub set_aside_count: usize,
    /// The first 100 excluded observations.
    pub set_aside: Vec<ExcludedObservation>,
    /// The maximum, over outputs, of the hidden unit count of the model with the largest weight.
    pub hidden_units: usize,
    /// Whether the mean depends on past inputs.
    pub uses_memory: bool,
    /// The exact log-likelihood of the used rows, including the 2π constant.
    pub log_likelihood: f64,
    /// The noise model.
    pub noise: NoiseSummary,
    /// The Ljung-Box or Hosking test of the whitened residuals.
    pub whiteness: WhitenessTest,
    /// The average steady-state marginal effect of each input on each output.
    pub effects: Vec<Effect>,
    /// The results for each output.
    pub details: Vec<OutputDetails>,
    /// Why fitting ended.
    pub stop_reason: String,
    /// False if the fit is underdetermined, did not converge, or is no better than the mean in
    /// cross-validation.
    pub usable: bool,
    /// The message of each warning.
    pub warnings: Vec<String>,
    /// The warnings with their codes and values. Empty for a model fitted before release 0.3.
    #[serde(default)]
    pub diagnostics: Vec<Diagnostic>,
}

/// The number of missing values in one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MissingCount {
    /// The column's name.
    pub column: String,
    /// The number of rows with a missing value.
    pub rows: usize,
}

/// An observation that was excluded from the fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExcludedObservation {
    /// The source location, such as `line 17`.
    pub place: String,
    /// The column's name.
    pub column: String,
}

/// The fitted noise model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NoiseSummary {
    /// The AR order; 1 for continuous-time noise.
    pub order: usize,
    /// The AR coefficients (lags by outputs). Absent for continuous-time noise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phi: Option<Vec<Vec<f64>>>,
    /// For continuous-time noise, each output's time constant, in the unit of [`Summary::step`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_constant: Option<Vec<f64>>,
    /// For continuous-time noise, the fraction of each output's noise variance that is white.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub white_share: Option<Vec<f64>>,
    /// The innovation covariance; for continuous-time noise, the total covariance.
    pub sigma: Vec<Vec<f64>>,
}

/// A portmanteau test of autocorrelation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct WhitenessTest {
    /// The test statistic.
    pub statistic: f64,
    /// The number of lags tested.
    pub lags: usize,
    /// The degrees of freedom: `lags` times the squared output count, minus the number of
    /// autocorrelation parameters.
    pub df: usize,
    /// The upper-tail probability.
    pub p_value: f64,
}

/// The average change of one output per unit of one input, with its 95% confidence interval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Effect {
    /// The input. `name=level` is a category's contrast with its first level. A date's unit is a day.
    pub input: String,
    /// The output.
    pub output: String,
    /// The estimate.
    pub slope: f64,
    /// The lower bound.
    pub lo: f64,
    /// The upper bound.
    pub hi: f64,
    /// The step response at lag 0. Model format 1 stores neither this nor the two times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub immediate: Option<f64>,
    /// The number of input steps before the response begins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dead_time: Option<usize>,
    /// The number of input steps until the response stays within 5% of its steady state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settling_time: Option<usize>,
    /// With a log link, the multiplier of the output per unit of the input (the relative risk).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ratio: Option<Ratio>,
    /// The turning point of the partial effect, if it has a significant one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<TurningPoint>,
}

/// A multiplicative effect, with its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ratio {
    /// The estimate.
    pub value: f64,
    /// The lower bound.
    pub lo: f64,
    /// The upper bound.
    pub hi: f64,
}

/// An extremum of a partial effect, with a significant change on both sides.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurningPoint {
    /// The input's value at the extremum.
    pub at: f64,
    /// The output's largest difference from the extremum at lower inputs. Positive at a minimum.
    pub before: f64,
    /// The output's largest difference from the extremum at higher inputs. Positive at a minimum.
    pub after: f64,
}

/// The RMSE of the model and of two baselines on the same validation rows, after removing each
/// series' intercept.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BaselineComparison {
    /// The RMSE of the model.
    pub error: f64,
    /// The RMSE of a least-squares linear model of the unlagged inputs.
    pub line_error: f64,
    /// The RMSE of the validation rows' mean, which is their standard deviation.
    pub deviation: f64,
}

/// The accuracy of predictions against observations.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Accuracy {
    /// The RMSE.
    pub error: f64,
    /// The mean of prediction minus observation.
    pub bias: f64,
    /// The fraction of observations inside their prediction interval.
    pub coverage: f64,
}

impl Accuracy {
    /// Aggregates `scores`: each row's prediction minus observation, and whether its interval
    /// contains the observation.
    pub fn from_scores(scores: impl Iterator<Item = (f64, bool)>) -> Self {
        let [mut count, mut sum, mut sum_of_squares, mut covered_count] = [0.0f64; 4];
        for (error, is_covered) in scores {
            count += 1.0;
            sum += error;
            sum_of_squares += error * error;
            covered_count += f64::from(is_covered);
        }
        let count = count.max(1.0);
        let error = (sum_of_squares / count).sqrt();
        Self { error, bias: sum / count, coverage: covered_count / count }
    }
}

/// The results for one output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputDetails {
    /// The output's name.
    pub name: String,
    /// The selected model and the reason, as text.
    pub verdict: String,
    /// The number of observations used.
    pub rows: usize,
    /// The effective sample size for the output's mean.
    pub effective_rows: f64,
    /// The RMSE, the bias and the coverage of 95% prediction intervals.
    pub accuracy: Accuracy,
    /// Whether `accuracy` is cross-validated rather than in-sample.
    pub held_out: bool,
    /// The comparison with a linear model, if there were enough rows for cross-validation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skill: Option<BaselineComparison>,
    /// The models that were compared by blocked cross-validation.
    pub comparison: Vec<CrossValidationScore>,
    /// The networks on the growth path of the maximum-likelihood fit.
    pub growth: Vec<GrowthStep>,
    /// The autocorrelations of the residuals, from lag 1.
    pub raw_autocorrelations: Vec<f64>,
    /// The autocorrelations of the whitened residuals, from lag 1.
    pub whitened_autocorrelations: Vec<f64>,
    /// The family, link and variance function that the automatic method selected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub law: Option<FamilySummary>,
    /// The random effects of the series, if there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub series: Option<RandomEffectsSummary>,
    /// The local linear trend, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<TrendSummary>,
}

/// The family, link and variance function of one output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FamilySummary {
    /// The family, which is never [`Family::Auto`].
    pub family: Family,
    /// Whether the link is logarithmic.
    pub multiplicative: bool,
    /// Whether the noise variance depends on the fitted mean.
    pub varying_noise: bool,
    /// The number of outliers, which are downweighted except in the intercept.
    pub spikes: usize,
    /// The variance of the stationary noise in a row of weight 1, in the output's units.
    pub noise_variance: f64,
}

/// The random effects of the series, in the output's units. With a log link, they apply where the
/// fitted mean equals the output's mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RandomEffectsSummary {
    /// The variance of the random intercepts, at the inputs' means.
    pub level_variance: f64,
    /// The name and the variance of each random slope.
    pub slope_variances: Vec<(String, f64)>,
    /// The inputs whose series means correlate with the intercepts. Their effects are within-series
    /// estimates.
    pub within: Vec<String>,
    /// The random intercept of each series.
    pub levels: Vec<RandomIntercept>,
}

/// One series' intercept minus the population intercept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RandomIntercept {
    /// The series label.
    pub series: String,
    /// The estimate.
    pub level: f64,
    /// The standard error of `level`.
    pub error: f64,
}

/// A local linear trend, in the output's units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrendSummary {
    /// The variance of the level's increment per step.
    pub level_variance: f64,
    /// The variance of the slope's increment per step.
    pub slope_variance: f64,
    /// The root mean square of the estimated trend.
    pub size: f64,
    /// For a single series, samples of the estimated trend as `(time, value)`.
    pub path: Vec<(f64, f64)>,
}

/// One model's result in blocked cross-validation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CrossValidationScore {
    /// The model's name, such as `linear, white noise`.
    pub model: String,
    /// The out-of-fold RMSE.
    pub error: f64,
    /// The stacking weight.
    pub weight: f64,
}

/// One network on the growth path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GrowthStep {
    /// The number of hidden units.
    pub units: usize,
    /// The AR order.
    pub order: usize,
    /// The log evidence on standardized data; without weight decay, −BIC/2.
    pub score: f64,
}

impl Summary {
    /// Whether every per-output list has one entry for each output.
    pub(crate) fn is_consistent(&self) -> bool {
        let NoiseSummary { phi, time_constant, white_share, sigma, .. } = &self.noise;
        let lists = phi.iter().flatten().chain(time_constant).chain(white_share).chain(sigma);
        lists
            .map(Vec::len)
            .chain([sigma.len(), self.details.len()])
            .all(|len| len == self.outputs.len())
    }

    /// Serializes the summary as one JSON object.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a summary has only string keys")
    }
}
