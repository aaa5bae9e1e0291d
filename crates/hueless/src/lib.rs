#![doc = include_str!("../README.md")]

mod backtest;
mod bound;

pub use argument_checks::ArgumentError;
pub use backtest::{
    Backtest, BacktestOptions, BacktestScore, BacktestSummary, RowResults, backtest,
};
pub use bound::{
    BoundErrors, BoundFloor, BoundLagFeature, BoundNoise, BoundOptions, BoundSignal, BoundStep,
    BoundSummary, bound,
};
pub use hueless_fit::fit;
pub use hueless_model::{
    Columns, Comparison, Control, CurveFamily, Cycle, Diagnostic, Drift, DriftTest, Episode, Error,
    ErrorKind, FORMAT_VERSION, Family, Filled, FitOptions, FittedOutput, FittedSeries, Forecast,
    ForecastOptions, ForecastScore, Hint, InputCurve, IntervalEstimates, Memory, Method, Model,
    Optimizer, OutputComparison, OutputPrediction, ParseChoiceError, Period, PointPrediction,
    PredictOptions, Prediction, Progress, Response, Result, Stream, Summary, TableRow,
    TotalOptions, Totals, Warning, check_writable, formatting, limits, summary, write_atomically,
};
pub use hueless_table::{
    Column, Error as ReadError, Hint as ReadHint, ReadOptions, StreamReader, Table,
};
/// Provides `VARIANTS`, the valid strings of an option such as [`Method`].
pub use strum::VariantNames;

/// Runs `operation` in the `tracing` span of a stage. The span has no parent, because rayon's work
/// stealing would nest it under whichever span the thread is waiting in.
macro_rules! run_stage {
    ($name:literal, $operation:expr) => {
        tracing::info_span!(parent: None, $name).in_scope(|| $operation)
    };
}
pub(crate) use run_stage;
