//! Per-row results of either kind, and their concatenation across folds.

use crate::{Forecast, IntervalEstimates, OutputPrediction, Prediction, Warning};

/// A prediction or a forecast of some rows.
#[derive(Clone, Debug, PartialEq)]
pub enum RowResults {
    /// A prediction from the inputs alone.
    Curve(Prediction),
    /// A forecast, which also uses earlier observations.
    Forecast(Forecast),
}

/// The location of a row within the results of all folds.
#[derive(Clone, Copy)]
pub(super) struct FoldRow {
    pub fold: usize,
    /// The index into that fold's results.
    pub index: usize,
}

fn gather_estimates<'a>(
    rows: &[FoldRow],
    get_fold_estimates: impl Fn(usize) -> &'a IntervalEstimates,
) -> IntervalEstimates {
    let mut estimates = IntervalEstimates::default();
    rows.iter().for_each(|row| estimates.push_from(get_fold_estimates(row.fold), row.index));
    estimates
}

impl RowResults {
    /// The warnings about the rows.
    pub fn warnings(&self) -> &[Warning] {
        match self {
            Self::Curve(prediction) => &prediction.warnings,
            Self::Forecast(forecast) => &forecast.warnings,
        }
    }

    /// The point estimates of `output`, with their prediction intervals.
    pub fn prediction_intervals(&self, output: usize) -> &IntervalEstimates {
        match self {
            Self::Curve(prediction) => &prediction.outputs[output].observation,
            Self::Forecast(forecast) => &forecast.outputs[output],
        }
    }

    fn as_prediction(&self) -> Option<&Prediction> {
        match self {
            Self::Curve(prediction) => Some(prediction),
            Self::Forecast(_) => None,
        }
    }

    /// Copies `rows` from the results of `folds`, in that order.
    pub(super) fn gather(folds: &[&Self], rows: &[FoldRow], output_count: usize) -> Self {
        let gather_intervals =
            |output: usize| gather_estimates(rows, |fold| folds[fold].prediction_intervals(output));
        let predictions: Option<Vec<_>> = folds.iter().map(|fold| fold.as_prediction()).collect();
        let Some(predictions) = predictions else {
            return Self::Forecast(Forecast::new(
                (0..output_count).map(gather_intervals).collect(),
            ));
        };
        let gather_flags = |get_flag: fn(&Prediction, usize) -> bool| {
            rows.iter().map(|row| get_flag(predictions[row.fold], row.index)).collect()
        };
        let gather_output = |output: usize| {
            let means = gather_estimates(rows, |fold| &predictions[fold].outputs[output].curve);
            OutputPrediction::new(means, gather_intervals(output))
        };
        let is_dynamic = predictions.iter().any(|prediction| prediction.warming_up.is_some());
        let is_warming_up = |prediction: &Prediction, index: usize| {
            prediction.warming_up.as_ref().is_some_and(|flags| flags[index])
        };
        Self::Curve(Prediction::new(
            (0..output_count).map(gather_output).collect(),
            gather_flags(|prediction, index| prediction.outside_range[index]),
            is_dynamic.then(|| gather_flags(is_warming_up)),
        ))
    }
}
