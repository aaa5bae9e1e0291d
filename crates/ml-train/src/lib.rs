#![doc = include_str!("../README.md")]

mod columns;
mod conjugate;
mod data;
mod decay;
mod early_stopping;
mod error;
mod estimator;
mod fitted;
mod folds;
mod intercept;
mod laplace;
mod levenberg_marquardt;
mod likelihood;
mod line_search;
mod mean;
mod mixed;
mod noise_fit;
mod options;
mod outliers;
mod parallel;
mod ridge;
mod score;
mod stacking;
mod standardizer;
mod start;
mod subsample;
mod training;

// Re-exported because their types appear in this crate's signatures.
pub use {faer, mlp_core, noise_ar, rand, rand_distr};

pub use argument_checks::ArgumentError;
pub use columns::sum_whitened;
pub use data::{Data, select_columns, select_rows};
pub use decay::{Decay, PriorPrecisions};
pub use early_stopping::{EarlyStopping, EarlyStoppingResult, FoldTrainer};
pub use error::Error;
pub use estimator::{Estimator, Starts, fit, fit_from};
pub use fitted::{Fit, Parameters, TerminationReason};
pub use folds::{Fold, make_blocked_folds, make_blocked_folds_by_series};
pub use intercept::{compute_effective_sample_size, compute_extra_intercept_variance};
pub use laplace::{Laplace, predict_mean_variance};
pub use levenberg_marquardt::LevenbergMarquardt;
pub use likelihood::{Evaluation, Likelihood};
pub use mean::MeanFunction;
pub use mixed::{MixedFit, MixedModel, NoiseUncertainty};
pub use noise_fit::{choose_family, fit_noise};
pub use options::{Iteration, IterationCallback, NoiseUpdate, Optimizer, Options};
pub use outliers::compute_outlier_fences;
pub use parallel::{map_rows, predict, stream};
pub use ridge::{RidgeFit, fit_ridge};
pub use score::{ChiSquareTest, run_score_test};
pub use stacking::fit_stacking_weights;
pub use standardizer::Standardizer;
pub use subsample::sample_segments;
pub use training::{train, train_mean};
