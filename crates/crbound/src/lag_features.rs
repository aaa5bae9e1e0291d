//! Stepwise selection of the lags and moving averages of each input that predict the targets.

use crate::algebra::select_rows;
use crate::blocks::{BLOCK_COUNT, Blocks};
use crate::error::check_finite;
use crate::history::{History, InterpolationPoint};
use crate::ordering::find_redundant_inputs;
use crate::scaling::{clip_and_standardize, standardize};
use crate::stepwise::{EntryCriteria, Regression};
use crate::{Dependence, Error, MIN_ROWS, Options};
use argument_checks::check_size;
use faer::{Mat, MatRef};
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, StudentsT};

const MAX_LAG: usize = 100;
/// The moving averages' time constants, in time steps. A linear combination of two adjacent ones
/// approximates any time constant between them.
const TIME_CONSTANTS: [usize; 10] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512];
/// The longest series must span this many times a lag, and twice this many times a time constant.
const MIN_DURATION_PER_LAG: usize = 3;
/// The size of the subsample on which features are selected.
const MAX_ROWS: usize = 3000;
const MIN_ROWS_PER_FEATURE: usize = 10;
/// The joint search selects at most this many features, plus two per input.
const BASE_FEATURE_LIMIT: usize = 24;
/// One input's features can mask another's, so the joint search repeats with those selected.
const MAX_ROUNDS: usize = 4;
/// The nominal family-wise error rate of one search. It is small because there are three searches,
/// and autocorrelated noise makes their statistics heavy-tailed.
const SIGNIFICANCE_LEVEL: f64 = 0.003;
/// The partial R² that a feature needs in the joint search.
const MIN_JOINT_PARTIAL_R2: f64 = 0.005;
/// The partial R² that a feature needs in the marginal and interaction searches. These add few
/// features, because each one enlarges every estimator.
const MIN_MARGINAL_PARTIAL_R2: f64 = 0.03;
const MAX_MARGINAL_FEATURES: usize = 4;
/// With at most this many inputs, the baseline regression also includes squared terms.
const MAX_INPUTS_WITH_SQUARES: usize = 32;
/// Rows with an unobserved lag are dropped, unless that would drop more than this fraction.
const MAX_DROPPED_FRACTION: f64 = 1.0 / 3.0;
/// At most this fraction of rows with imputed lags does not bias the search.
const MAX_IMPUTED_FRACTION: f64 = 0.01;

/// A lagged value, or a lagged exponential moving average, of one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LagFeature {
    /// The input's index.
    pub input: usize,
    /// The moving average's time constant in time steps, or `None` for the unfiltered input.
    pub time_constant: Option<usize>,
    /// The lag, in time steps.
    pub lag: usize,
}

impl LagFeature {
    fn unlagged(input: usize) -> Self {
        Self { input, time_constant: None, lag: 0 }
    }
}

/// The selected lag features. Append them to the inputs, each in its input's group, so that
/// [`analyse`](crate::analyse) evaluates every input together with its features.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Past {
    /// The features, sorted by input.
    pub features: Vec<LagFeature>,
    /// The rows to analyse: those with every target, except rows with unobserved lags if these are
    /// at most a third.
    pub rows: Vec<usize>,
    /// The features' values, `rows` by `features`, in standard deviations of each input.
    pub values: Mat<f64>,
    /// False if the search reached its feature limit. An estimator that uses more lags may then
    /// violate any bound.
    pub is_complete: bool,
}

impl Past {
    /// Selects among each input's last 100 values and its exponential moving averages.
    ///
    /// The rows must be sorted by series and time. `time_deltas` holds each row's time steps since
    /// the previous row, and is infinite where a series starts. A row whose targets are NaN still
    /// provides lagged inputs. Only `seed` and `progress` of `options` are used.
    pub fn find(
        theta: MatRef<'_, f64>,
        x: MatRef<'_, f64>,
        time_deltas: &[f64],
        options: &Options<'_>,
    ) -> Result<Self, Error> {
        check_size("x.nrows()", theta.nrows(), x.nrows())?;
        check_size("time_deltas.len()", theta.nrows(), time_deltas.len())?;
        check_finite("x", x)?;
        let target_rows: Vec<usize> =
            (0..theta.nrows()).filter(|&row| theta.row(row).is_all_finite()).collect();
        let mut search = LagSearch::new(theta, x, time_deltas, &target_rows, options)?;
        let (mut features, mut is_complete) = search.search_jointly()?;
        // With many imputed lags, the search selects features that only correct the imputation.
        let complete_rows = search.drop_imputed_rows(target_rows.clone(), &features);
        if (complete_rows.len() as f64) < (1.0 - MAX_IMPUTED_FRACTION) * target_rows.len() as f64 {
            search = LagSearch::new(theta, x, time_deltas, &complete_rows, options)?;
            (features, is_complete) = search.search_jointly()?;
        }
        features.extend(search.search_interactions(&features)?);
        let rows = search.drop_imputed_rows(target_rows, &features);
        features.extend(search.search_marginally(&features)?);
        features.sort_unstable();
        features.dedup();

        let mut values = Mat::zeros(rows.len(), features.len());
        for (column, feature) in features.iter().enumerate() {
            let points = rows.iter().map(|&row| search.history.locate_lag(row, feature.lag));
            search.evaluate_feature(feature, points, values.col_as_slice_mut(column));
        }
        Ok(Self { features, rows, values, is_complete })
    }
}

/// A function of a feature that enters the selection regressions.
type Transform = fn(f64) -> f64;
const LINEAR_AND_SQUARE: [Transform; 2] = [|value| value, |value| value * value];
const MAGNITUDE: [Transform; 1] = [f64::abs];

struct LagSearch<'a> {
    history: History<'a>,
    /// The standardized inputs of all rows.
    x: Mat<f64>,
    /// The inputs that are neither constant nor duplicates.
    inputs: Vec<usize>,
    /// The standardized targets of the subsample.
    theta: Mat<f64>,
    /// Element `[lag][index]` is the point `lag` time steps before row `index` of the subsample.
    lag_points: Vec<Vec<InterpolationPoint>>,
    time_constants: Vec<usize>,
    /// The Bonferroni-corrected critical value of a feature's t statistic.
    t_threshold: f64,
    options: &'a Options<'a>,
}

impl<'a> LagSearch<'a> {
    fn new(
        theta: MatRef<'_, f64>,
        x: MatRef<'_, f64>,
        time_deltas: &'a [f64],
        target_rows: &[usize],
        options: &'a Options<'a>,
    ) -> Result<Self, Error> {
        let history = History::new(time_deltas)?;
        let (indices, _) =
            Blocks::new(target_rows.len(), Dependence::Serial, options.seed)?.subsample(MAX_ROWS);
        let rows: Vec<usize> = indices.iter().map(|&index| target_rows[index]).collect();
        let mut inputs = Vec::from_iter(0..x.ncols());
        let redundancies = find_redundant_inputs(x, &inputs);
        inputs.retain(|input| redundancies.iter().all(|(other, _)| other != input));

        let max_lookback = history.max_duration() as usize / MIN_DURATION_PER_LAG;
        let lag_points: Vec<Vec<InterpolationPoint>> = (0..=max_lookback.min(MAX_LAG))
            .map(|lag| rows.iter().map(|&row| history.locate_lag(row, lag)).collect())
            .collect();
        let time_constants =
            Vec::from_iter(TIME_CONSTANTS.into_iter().filter(|tau| 2 * tau <= max_lookback));
        let candidate_count = lag_points.len() + time_constants.len();
        let test_count =
            (LINEAR_AND_SQUARE.len() * candidate_count * inputs.len() * theta.ncols()).max(1);
        let df = BLOCK_COUNT.min(rows.len()) - 1;
        let distribution =
            StudentsT::new(0.0, 1.0, df as f64).map_err(|_| Error::NumericalFailure)?;
        Ok(Self {
            x: clip_and_standardize(x),
            theta: standardize(select_rows(theta, &rows).as_ref()),
            t_threshold: distribution
                .inverse_cdf(1.0 - 0.5 * SIGNIFICANCE_LEVEL / test_count as f64),
            history,
            inputs,
            lag_points,
            time_constants,
            options,
        })
    }

    /// Returns the features that are significant given all inputs, in order of entry, and whether
    /// the search stayed below its feature limit.
    fn search_jointly(&self) -> Result<(Vec<LagFeature>, bool), Error> {
        let row_count = self.theta.nrows();
        if 2 * self.inputs.len() > row_count {
            return Ok((Vec::new(), true));
        }
        let max_features =
            (BASE_FEATURE_LIMIT + 2 * self.inputs.len()).min(row_count / MIN_ROWS_PER_FEATURE);
        let select_jointly = |regression: &Regression, candidates: &[LagFeature], max_features| {
            let transforms = &LINEAR_AND_SQUARE;
            self.select_features(
                regression,
                candidates,
                transforms,
                max_features,
                MIN_JOINT_PARTIAL_R2,
            )
        };
        let baseline = self.fit_regression(&[]);
        let mut selected = Vec::new();
        for _ in 0..MAX_ROUNDS {
            let regression = self.fit_regression(&selected);
            let proposals = self.search_each_input(|input| {
                select_jointly(
                    &regression,
                    &self.list_candidates(input, &selected),
                    BASE_FEATURE_LIMIT,
                )
            })?;
            if proposals.is_empty() {
                return Ok((selected, true));
            }
            // Reselecting from the baseline drops a feature that was only a proxy for a later one.
            let candidates = [selected.as_slice(), &proposals].concat();
            let reselected = select_jointly(&baseline, &candidates, max_features);
            if reselected == selected {
                break;
            }
            selected = reselected;
        }
        let is_complete = selected.len() < max_features.max(1);
        Ok((selected, is_complete))
    }

    /// Returns features that act only through a product with another input. They are uncorrelated
    /// with the residuals, but their magnitude is correlated with the residuals' magnitude.
    fn search_interactions(&self, selected: &[LagFeature]) -> Result<Vec<LagFeature>, Error> {
        let residuals = self.fit_regression(selected).residuals;
        let magnitudes =
            Mat::from_fn(residuals.nrows(), residuals.ncols(), |i, j| residuals[(i, j)].abs());
        self.search_each_input(|input| {
            self.select_for_input(input, selected, &MAGNITUDE, &magnitudes)
        })
    }

    /// Returns the features that each input needs when it is the only regressor.
    fn search_marginally(&self, selected: &[LagFeature]) -> Result<Vec<LagFeature>, Error> {
        self.search_each_input(|input| {
            self.select_for_input(input, selected, &LINEAR_AND_SQUARE, &self.theta)
        })
    }

    /// Returns the features of `input` that predict `responses`, given only that input's current
    /// value and `selected` features.
    fn select_for_input(
        &self,
        input: usize,
        selected: &[LagFeature],
        transforms: &[Transform],
        responses: &Mat<f64>,
    ) -> Vec<LagFeature> {
        let mut regressors = vec![LagFeature::unlagged(input)];
        regressors.extend(selected.iter().filter(|feature| feature.input == input));
        let regression = Regression::new(&self.build_design(&regressors, transforms), responses);
        let max_features = MAX_MARGINAL_FEATURES.min(responses.nrows() / MIN_ROWS_PER_FEATURE);
        let candidates = self.list_candidates(input, selected);
        self.select_features(
            &regression,
            &candidates,
            transforms,
            max_features,
            MIN_MARGINAL_PARTIAL_R2,
        )
    }

    fn search_each_input(
        &self,
        search: impl Fn(usize) -> Vec<LagFeature> + Sync,
    ) -> Result<Vec<LagFeature>, Error> {
        let results = self.inputs.par_iter().map(|&input| {
            self.options.check_cancelled("selecting lag features")?;
            Ok(search(input))
        });
        Ok(results.collect::<Result<Vec<_>, Error>>()?.concat())
    }

    /// Returns the lags and moving averages of `input`. Its first `selected` lag may be a dead
    /// time, so the moving averages are also offered at that lag.
    fn list_candidates(&self, input: usize, selected: &[LagFeature]) -> Vec<LagFeature> {
        let lags =
            (1..self.lag_points.len()).map(|lag| LagFeature { input, time_constant: None, lag });
        let first_lagged =
            selected.iter().find(|feature| feature.input == input && feature.lag > 0);
        let dead_times = [0].into_iter().chain(first_lagged.map(|feature| feature.lag));
        let averages = dead_times.flat_map(|lag| {
            (self.time_constants.iter()).map(move |&tau| LagFeature {
                input,
                time_constant: Some(tau),
                lag,
            })
        });
        lags.chain(averages).collect()
    }

    fn select_features(
        &self,
        regression: &Regression,
        candidates: &[LagFeature],
        transforms: &[Transform],
        max_features: usize,
        min_partial_r2: f64,
    ) -> Vec<LagFeature> {
        let criteria = EntryCriteria { min_partial_r2, t_threshold: self.t_threshold };
        let design = self.build_design(candidates, transforms);
        let columns = regression.select_forward(design.get(.., 1..), max_features, criteria);
        columns.iter().map(|column| candidates[column / transforms.len()]).collect()
    }

    /// Regresses the targets on the current values of all inputs, and on `features`.
    fn fit_regression(&self, features: &[LagFeature]) -> Regression {
        let current = self.inputs.iter().copied().map(LagFeature::unlagged);
        let regressors: Vec<LagFeature> = current.chain(features.iter().copied()).collect();
        let includes_squares = self.inputs.len()
            <= MAX_INPUTS_WITH_SQUARES.min(self.theta.nrows() / MIN_ROWS_PER_FEATURE);
        let transforms =
            if includes_squares { &LINEAR_AND_SQUARE } else { &LINEAR_AND_SQUARE[..1] };
        Regression::new(&self.build_design(&regressors, transforms), &self.theta)
    }

    /// Returns the subsample's design matrix: an intercept, then each transform of each feature.
    fn build_design(&self, features: &[LagFeature], transforms: &[Transform]) -> Mat<f64> {
        let mut design = Mat::ones(self.theta.nrows(), 1 + features.len() * transforms.len());
        let mut values = vec![0.0; self.theta.nrows()];
        for (index, feature) in features.iter().enumerate() {
            self.evaluate_feature(
                feature,
                self.lag_points[feature.lag].iter().copied(),
                &mut values,
            );
            for (offset, transform) in transforms.iter().enumerate() {
                let column = design.col_as_slice_mut(1 + index * transforms.len() + offset);
                column
                    .iter_mut()
                    .zip(&values)
                    .for_each(|(entry, &value)| *entry = transform(value));
            }
        }
        design
    }

    fn evaluate_feature(
        &self,
        feature: &LagFeature,
        points: impl Iterator<Item = InterpolationPoint>,
        output: &mut [f64],
    ) {
        let values = self.x.col_as_slice(feature.input);
        let averages = feature
            .time_constant
            .map(|tau| self.history.compute_moving_average(values, tau as f64));
        let series = averages.as_deref().unwrap_or(values);
        output.iter_mut().zip(points).for_each(|(entry, point)| *entry = point.interpolate(series));
    }

    /// Removes the `rows` in which a lag of `features` is unobserved, since imputation error would
    /// inflate the noise. Features are applied in order, within [`MAX_DROPPED_FRACTION`].
    fn drop_imputed_rows(&self, mut rows: Vec<usize>, features: &[LagFeature]) -> Vec<usize> {
        let min_rows = MIN_ROWS.max(((1.0 - MAX_DROPPED_FRACTION) * rows.len() as f64) as usize);
        for feature in features {
            let mut observed_rows = rows.clone();
            observed_rows.retain(|&row| self.history.locate_lag(row, feature.lag).is_observed);
            if observed_rows.len() >= min_rows {
                rows = observed_rows;
            }
        }
        rows
    }
}
