//! Checks that a model's components are consistent, so that using it cannot panic or hang. Every
//! model is checked when it is fitted and again when it is loaded.

use super::distribution::{ErrorDistribution, StandardizedDistribution};
use super::encoder::{DelayedTerm, Encoder, EncoderState, Projection};
use super::ensemble::EnsembleMember;
use super::final_state::FinalState;
use super::fitted::{Model, PartialEffect, StepResponse};
use super::forecaster::ForecasterState;
use super::link::Link;
use super::mean::MeanModel;
use super::output_group::OutputGroup;
use super::random_effects::{RandomEffect, RandomEffects};
use super::stream::StreamState;
use crate::limits::{MAX_DEAD_TIME, MAX_INPUTS, MAX_NOISE_STATE_DIM, MAX_OUTPUTS};
use crate::stats::{PiecewiseLinear, is_finite_non_negative, is_finite_positive};
use hueless_data::{Encoding, LastRows};
use ml_train::Standardizer;
use noise_ar::Noise;

/// The maximum number of time constants in the filter bank.
const MAX_TIME_CONSTANTS: usize = 16;
/// The maximum number of lags in a forecast correction.
const MAX_CORRECTION_LAGS: usize = 16;

/// The message of a failed consistency check.
pub type ValidationError = String;
type ValidationResult = Result<(), ValidationError>;

/// Returns a [`ValidationError`] with a formatted message unless the condition is true.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let is_satisfied: bool = $condition;
        if !is_satisfied {
            return Err(format!($($message)+));
        }
    };
}
pub(crate) use ensure;

fn is_valid_scale(scale: &Standardizer) -> bool {
    is_finite_positive(scale.std_dev)
        && scale.mean.is_finite()
        && is_finite_non_negative(scale.max - scale.min)
}

fn is_valid_link(link: Link) -> bool {
    let Link::Log { mean, ceiling } = link else { return true };
    is_finite_positive(mean) && is_finite_positive((ceiling / mean).exp())
}

fn is_valid_shape(shape: &StandardizedDistribution) -> bool {
    let StandardizedDistribution::Empirical { quantiles, median, df } = shape else { return true };
    quantiles.is_valid()
        && quantiles.points().last().is_some_and(|last| last.0 > 0.0)
        && median.is_finite()
        && *df >= 1.0
}

fn is_valid_distribution(distribution: &ErrorDistribution) -> bool {
    let mut functions = ([&distribution.scale_function].into_iter())
        .chain(distribution.plateaus.iter().flatten().map(|plateau| &plateau.probability))
        .chain(&distribution.variance_time_curve);
    functions.all(PiecewiseLinear::is_valid)
        && is_valid_shape(&distribution.shape)
        && distribution.forecast_shapes.iter().all(is_valid_shape)
        && is_finite_non_negative(distribution.std_dev)
        && is_finite_non_negative(distribution.average_mean_variance)
        && is_finite_non_negative(distribution.intercept_variance)
        && distribution.skewness.is_finite()
        && distribution.variance_df >= 1.0
}

fn are_valid_random_effects(effects: &RandomEffects, feature_count: usize) -> bool {
    let dimension = 1 + effects.slopes.len();
    let has_dimension = |effect: &RandomEffect| {
        effect.mean.nrows() == dimension && effect.covariance.shape() == (dimension, dimension)
    };
    effects.posteriors.values().chain([&effects.prior]).all(has_dimension)
        && effects.slopes.iter().flat_map(Projection::columns).all(|column| column < feature_count)
        && is_valid_link(effects.link)
        && effects.df >= 1.0
}

fn validate_filters(encoder: &Encoder) -> ValidationResult {
    let Encoder { step, delayed_terms, filtered_terms, time_constants, .. } = encoder;
    let term_count = encoder.scales.len();
    ensure!(is_finite_positive(*step), "the input step must be positive, got {step}");
    ensure!(
        filtered_terms.len() <= term_count && delayed_terms.len() <= term_count * MAX_OUTPUTS,
        "{} filtered and {} delayed terms are too many for {term_count} terms",
        filtered_terms.len(),
        delayed_terms.len()
    );
    let delayed = delayed_terms.iter().map(|delayed| &delayed.term);
    let simulated = encoder.simulators.iter().flat_map(|simulator| &simulator.terms);
    for &term in filtered_terms.iter().chain(delayed).chain(simulated) {
        ensure!(term < term_count, "a filter's term must be below {term_count}, got {term}");
    }
    for DelayedTerm { term, filter } in delayed_terms {
        ensure!(
            filter.dead_time <= MAX_DEAD_TIME && is_finite_non_negative(filter.time_constant),
            "term {term} has the invalid filter {filter:?}"
        );
    }
    ensure!(
        time_constants.len() <= MAX_TIME_CONSTANTS,
        "{} time constants exceed the limit of {MAX_TIME_CONSTANTS}",
        time_constants.len()
    );
    ensure!(
        time_constants.iter().all(|&tau| is_finite_positive(tau)),
        "the time constants must be positive, got {time_constants:?}"
    );
    Ok(())
}

impl Model {
    pub(crate) fn validate(&self) -> ValidationResult {
        let (schema, encoder) = (&self.schema, &self.encoder);
        let (output_count, term_count) = (schema.outputs.len(), schema.terms().len());
        ensure!(
            (1..=MAX_OUTPUTS).contains(&output_count),
            "the output count must be in 1..={MAX_OUTPUTS}, got {output_count}"
        );
        ensure!(term_count <= MAX_INPUTS, "{term_count} terms exceed the limit of {MAX_INPUTS}");
        ensure!(
            schema.cycles.is_empty() || (schema.has_dates && !schema.time.is_empty()),
            "the cycles {:?} require a time column of dates",
            schema.cycles
        );
        for step in [self.grid].into_iter().chain(schema.row_grid).map(|grid| grid.step) {
            ensure!(is_finite_positive(step), "the time step must be positive, got {step}");
        }
        ensure!(
            is_finite_non_negative(self.warm_up_steps),
            "the warm-up length must be non-negative, got {}",
            self.warm_up_steps
        );
        ensure!(
            (encoder.scales.len(), self.output_count()) == (term_count, output_count),
            "expected scales of {term_count} terms and {output_count} outputs, got {} and {}",
            encoder.scales.len(),
            self.output_count()
        );
        let output_scales = self.output_transforms.iter().map(|transform| &transform.scale);
        for scale in encoder.scales.iter().chain(output_scales) {
            ensure!(is_valid_scale(scale), "the scale {scale:?} is invalid");
        }
        ensure!(
            is_finite_positive(self.reference_weight),
            "the reference weight must be positive, got {}",
            self.reference_weight
        );
        validate_filters(encoder)?;
        let mut grouped_outputs: Vec<usize> =
            self.groups.iter().flat_map(|group| group.outputs.clone()).collect();
        grouped_outputs.sort_unstable();
        ensure!(
            grouped_outputs.into_iter().eq(0..output_count),
            "the output groups are not a partition of the {output_count} outputs"
        );
        for (index, group) in self.groups.iter().enumerate() {
            (self.validate_mean(group).and_then(|()| self.validate_errors(group)))
                .map_err(|message| format!("output group {index}: {message}"))?;
        }
        self.validate_bounds()?;
        self.validate_effects()?;
        self.validate_final_state()?;
        ensure!(
            self.summary.is_consistent() && self.summary.outputs == schema.outputs,
            "the summary does not match the outputs {:?}",
            schema.outputs
        );
        Ok(())
    }

    fn validate_bounds(&self) -> ValidationResult {
        for group in &self.groups {
            for (&output, distribution) in group.outputs.iter().zip(&group.error_distributions) {
                let (low, high) = self.output_transforms[output].bounds;
                let mut values =
                    distribution.plateaus.iter().flatten().map(|plateau| plateau.value);
                ensure!(
                    high - low >= 0.0
                        && values.all(|value| value.is_finite() && (low..=high).contains(&value)),
                    "the bounds [{low}, {high}] of output {output} must ascend and contain its plateaus"
                );
            }
        }
        Ok(())
    }

    /// Checks the filter states of the series whose last times are `last_times`.
    fn validate_filter_states(
        &self,
        encoder: &EncoderState,
        forecasters: &[ForecasterState],
        last_times: &[f64],
    ) -> ValidationResult {
        ensure!(
            encoder.is_valid(&self.encoder, last_times),
            "the states of the input filters do not match the model"
        );
        for (index, (state, group)) in forecasters.iter().zip(&self.groups).enumerate() {
            ensure!(
                state.is_valid(&group.forecaster, group.random_effect_count(), last_times),
                "the forecaster state of output group {index} does not match the model"
            );
        }
        Ok(())
    }

    fn validate_last_rows(&self, last_rows: &LastRows) -> ValidationResult {
        let names = self.schema.inputs.iter().map(|input| &input.name).chain(&self.schema.outputs);
        let count = names.filter(|name| self.schema.cumulative_columns.contains(name)).count();
        for (label, row) in last_rows {
            ensure!(
                row.cumulative_values.len() == count && (row.time + row.local_time).is_finite(),
                "the last row of series \"{label}\" must have finite times and {count} cumulative \
                 values, got {row:?}"
            );
        }
        Ok(())
    }

    fn validate_final_state(&self) -> ValidationResult {
        let FinalState { last_rows, series } = &self.final_state;
        self.validate_last_rows(last_rows)?;
        for (label, state) in series {
            ensure!(
                last_rows.get(label).is_some_and(|row| state.last_time <= row.time),
                "the final state of series \"{label}\" has the invalid last time {}",
                state.last_time
            );
            self.validate_filter_states(&state.encoder, &[], &[state.last_time])
                .map_err(|message| format!("series \"{label}\": {message}"))?;
        }
        Ok(())
    }

    /// Checks that this model can continue from the deserialized `state`.
    pub(crate) fn validate_stream_state(&self, state: &StreamState) -> ValidationResult {
        let StreamState { labels, series_by_label, cursors, forecasters, .. } = state;
        let is_indexed = |(label, series)| series_by_label.get(label) == Some(&series);
        ensure!(
            [series_by_label.len(), cursors.len()] == [labels.len(); 2]
                && labels.iter().zip(0..).all(is_indexed),
            "the series index does not match the {} labels",
            labels.len()
        );
        let row_counts = cursors.iter().map(|cursor| cursor.row_count).chain([state.row_count]);
        let max_row_count = row_counts.max().unwrap_or(0);
        ensure!(max_row_count <= isize::MAX as usize, "the row count {max_row_count} is too large");
        ensure!(
            forecasters.len() == self.groups.len(),
            "expected {} forecaster states, got {}",
            self.groups.len(),
            forecasters.len()
        );
        self.validate_last_rows(&state.last_rows)?;
        let last_times = Vec::from_iter(cursors.iter().map(|cursor| cursor.last_time));
        self.validate_filter_states(&state.encoder, forecasters, &last_times)
    }

    fn validate_effects(&self) -> ValidationResult {
        let (terms, output_count) = (self.schema.terms(), self.output_count());
        let is_valid_df = |df: &[f64]| df.len() == output_count && df.iter().all(|&df| df >= 1.0);
        let list_grids = |effects: &[PartialEffect]| {
            Vec::from_iter(effects.iter().map(|effect| (effect.axis, effect.grid.len())))
        };
        ensure!(
            self.log_link_outputs.is_empty()
                || list_grids(&self.log_ratios) == list_grids(&self.partial_effects),
            "the grids of the log ratios differ from those of the partial effects"
        );
        for PartialEffect { axis, grid, mean, variance, df } in
            self.partial_effects.iter().chain(&self.log_ratios)
        {
            ensure!(
                terms.iter().any(|term| term.axis() == *axis),
                "a partial effect has the unknown axis {axis:?}"
            );
            let shape = (grid.len(), output_count);
            let is_valid_grid = match self.schema.encoding(*axis) {
                Encoding::Category(levels) if levels.len() != grid.len() => false,
                _ => !grid.is_empty(),
            };
            ensure!(
                is_valid_grid
                    && is_valid_df(df)
                    && mean.shape() == shape
                    && variance.shape() == shape,
                "the partial effect of {axis:?} has invalid dimensions or degrees of freedom"
            );
        }
        for StepResponse { term, mean, variance, df } in &self.step_responses {
            let is_valid_shape = mean.nrows() > 0
                && mean.ncols() == output_count
                && variance.shape() == mean.shape();
            ensure!(
                *term < terms.len() && is_valid_shape && is_valid_df(df),
                "the step response of term {term} has invalid dimensions or degrees of freedom"
            );
        }
        Ok(())
    }

    fn validate_mean(&self, group: &OutputGroup) -> ValidationResult {
        let (output_count, feature_count) = (group.outputs.len(), self.encoder.feature_count());
        let (ensemble, members) = (&group.ensemble, &group.ensemble.members);
        ensure!(
            output_count > 0 && ensemble.output_count == output_count,
            "the group has {output_count} outputs, and its ensemble has {}",
            ensemble.output_count
        );
        ensure!(
            is_finite_non_negative(ensemble.intercept_variance),
            "the intercept variance must be non-negative, got {}",
            ensemble.intercept_variance
        );
        ensure!(ensemble.active_members().count() > 0, "no ensemble member has a positive weight");
        for (index, EnsembleMember { base_model, weight, variance_weight }) in
            members.iter().enumerate()
        {
            ensure!(
                is_finite_non_negative(*weight)
                    && is_finite_non_negative(*variance_weight)
                    && (*weight == 0.0 || *variance_weight > 0.0),
                "member {index} has the invalid weights {weight} and {variance_weight}"
            );
            let (mean, link) = (&base_model.mean, base_model.link);
            let column_count = mean.column_count();
            ensure!(
                column_count > 0
                    && column_count.is_multiple_of(output_count)
                    && column_count == members[0].base_model.mean.column_count(),
                "member {index} has the invalid column count {column_count}"
            );
            let covariance_factor = base_model.covariance_factor.as_ref().map(faer::Mat::as_ref);
            ensure!(
                mean.is_valid(output_count, covariance_factor)
                    && mean.feature_columns().into_iter().all(|column| column < feature_count),
                "member {index} does not match {feature_count} features and {output_count} outputs"
            );
            let allows_link = !matches!(mean, MeanModel::StateSpace(_) | MeanModel::Trees(_));
            ensure!(
                is_valid_link(link) && (link == Link::Identity || allows_link),
                "member {index} has the invalid link {link:?}"
            );
        }
        ensure!(
            group.random_effects.as_ref().is_none_or(|effects| {
                output_count == 1 && are_valid_random_effects(effects, feature_count)
            }),
            "the random effects do not match {feature_count} features and {output_count} outputs"
        );
        Ok(())
    }

    fn validate_errors(&self, group: &OutputGroup) -> ValidationResult {
        let OutputGroup { df, error_distributions, accuracy, forecaster, .. } = group;
        let output_count = group.outputs.len();
        ensure!((1.0..f64::INFINITY).contains(df), "df must be finite and at least 1, got {df}");
        ensure!(
            error_distributions.len() == output_count && accuracy.len() == output_count,
            "expected {output_count} error distributions and accuracies, got {} and {}",
            error_distributions.len(),
            accuracy.len()
        );
        for (index, distribution) in error_distributions.iter().enumerate() {
            ensure!(is_valid_distribution(distribution), "error distribution {index} is invalid");
        }
        let is_valid_noise = |noise: &Noise| {
            (self.grid.is_regular || !matches!(noise.family(), noise_ar::Family::Ar(1..)))
                && noise.output_count() == output_count
                && noise.family().order() * output_count <= MAX_NOISE_STATE_DIM
        };
        ensure!(
            is_valid_noise(&forecaster.noise),
            "the noise model {:?} does not match {output_count} outputs on {:?}",
            forecaster.noise.family(),
            self.grid
        );
        let is_valid_correction = forecaster.correction.iter().all(|correction| {
            output_count == 1
                && correction.combination.to_array().into_iter().all(PiecewiseLinear::is_valid)
                && (correction.weights.nrows().checked_sub(group.ensemble.members.len()))
                    .is_some_and(|feature_count| feature_count <= self.encoder.feature_count())
                && correction.weights.ncols() <= MAX_CORRECTION_LAGS
                && correction.intercept.is_finite()
                && is_valid_noise(&correction.noise)
                && is_valid_noise(&correction.univariate_noise)
        });
        ensure!(is_valid_correction, "the forecast correction is invalid");
        ensure!(
            is_finite_non_negative(forecaster.parameter_variance_fraction),
            "the parameter variance fraction must be non-negative, got {}",
            forecaster.parameter_variance_fraction
        );
        Ok(())
    }
}
