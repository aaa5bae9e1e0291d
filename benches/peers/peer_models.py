"""The peer models of the accuracy benchmark. The mgcv model requires R.

Every peer forecasts with an AR(8) model of its training residuals. Those with `use_arx` also
regress on lagged inputs.
"""

import subprocess
import tempfile
from collections.abc import Callable

import lightgbm
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neural_network import MLPRegressor

from gru import fit_predict_gru
from protocol import AR_ORDER, Case, Predictions, Predictor, find_rows_with_history

# (standardized inputs, standardized output, mask of training rows) -> fitted mean of every row
Learner = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

BAM_SCRIPT = """
suppressMessages(library(mgcv))
data <- read.csv(commandArgs(TRUE)[1]); train <- data[data$is_train == 1, ]
make_term <- function(name)
  if (length(unique(train[[name]])) > 10) sprintf("s(%s, bs='cr')", name) else name
formula <- reformulate(sapply(grep("^x", names(data), value = TRUE), make_term), "y")
model <- bam(formula, data = train, discrete = TRUE)
rho <- acf(resid(model), plot = FALSE)$acf[2]
model <- bam(formula, data = train, discrete = TRUE, rho = rho,
             AR.start = c(TRUE, diff(which(data$is_train == 1)) > 1))
cat(predict(model, data, discrete = FALSE))
"""


def make_sklearn_learner(make_estimator: Callable) -> Learner:
    return lambda x, y, is_train: make_estimator().fit(x[is_train], y[is_train]).predict(x)


def make_mlp_grid_search() -> GridSearchCV:
    grid = {"hidden_layer_sizes": [(8,), (32,), (100,)], "alpha": [1e-4, 1.0]}
    return GridSearchCV(
        MLPRegressor(random_state=0), grid, cv=KFold(4), scoring="neg_mean_squared_error"
    )


def fit_predict_bam(x: np.ndarray, y: np.ndarray, is_train: np.ndarray) -> np.ndarray:
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table = pd.DataFrame(x).add_prefix("x")
        table = table.assign(y=np.where(is_train, y, np.nan), is_train=is_train * 1)
        table.to_csv(file.name, index=False)
        output = subprocess.check_output(["Rscript", "-e", BAM_SCRIPT, file.name])
    return np.array(output.split(), float)


def fit_predict_lightgbm(x: np.ndarray, y: np.ndarray, is_train: np.ndarray) -> np.ndarray:
    """Average four LightGBM models on lags and moving averages, each early-stopped on one fold."""
    inputs = pd.DataFrame(x)
    moving_averages = [
        inputs.ewm(alpha=-np.expm1(-1 / tau), adjust=False).mean() for tau in (3, 10, 30, 100)
    ]
    features = np.hstack([inputs.shift(lag).bfill() for lag in (0, 1, 2, 3, 6)] + moving_averages)
    prediction_sum = np.zeros(len(y))
    for validation_rows in np.array_split(np.flatnonzero(is_train), 4):
        is_fold_train = is_train & ~np.isin(np.arange(len(y)), validation_rows)
        model = lightgbm.LGBMRegressor(
            n_estimators=600,
            learning_rate=0.06,
            num_leaves=12,
            colsample_bytree=0.4,
            max_bin=63,
            extra_trees=True,
            n_jobs=1,
            verbose=-1,
        )
        model.fit(
            features[is_fold_train],
            y[is_fold_train],
            eval_set=[(features[validation_rows], y[validation_rows])],
            callbacks=[lightgbm.early_stopping(40, verbose=False)],
        )
        prediction_sum += model.predict(features)
    return prediction_sum / 4


def build_lag_matrix(values: np.ndarray, lags: range) -> np.ndarray:
    return np.nan_to_num(np.column_stack([np.roll(values, lag, axis=0) for lag in lags]))


def make_peer(learner: Learner, use_filters: bool = False, use_arx: bool = False) -> Predictor:
    """Add an AR forecast to `learner`. `use_filters` adds high-pass filtered inputs."""

    def predict(case: Case, train: pd.DataFrame, table: pd.DataFrame) -> Predictions:
        is_train = train.notna().all(axis=1).to_numpy()
        inputs = table[case.inputs].ffill().bfill()
        if use_filters:
            filtered_inputs = [
                inputs - inputs.ewm(alpha=1 - np.exp(-1 / tau), adjust=False).mean()
                for tau in (3, 24)
            ]
            inputs = pd.concat([inputs, *filtered_inputs], axis=1)
        x, y = inputs.to_numpy(float), table[case.output].to_numpy(float)
        x = x[:, x[is_train].std(axis=0) > 0]
        x = (x - x[is_train].mean(axis=0)) / x[is_train].std(axis=0)
        y_mean, y_std_dev = y[is_train].mean(), y[is_train].std()
        y = (y - y_mean) / y_std_dev
        fitted = learner(x, y, is_train)
        residuals = y - fitted
        lag_features = build_lag_matrix(residuals, range(1, AR_ORDER + 1))
        if use_arx:
            lag_features = np.hstack([lag_features, build_lag_matrix(x, range(4))])
        has_history = find_rows_with_history(case, train)
        ridge = RidgeCV(np.logspace(-4, 3, 8))
        ridge.fit(lag_features[has_history], residuals[has_history])
        forecast = fitted + ridge.predict(lag_features)
        return Predictions(fitted * y_std_dev + y_mean, forecast * y_std_dev + y_mean)

    return predict


LINEAR_LEARNER = make_sklearn_learner(LinearRegression)
TREE_LEARNER = make_sklearn_learner(lambda: HistGradientBoostingRegressor(random_state=0))
PEERS = {
    "linear": make_peer(LINEAR_LEARNER),
    "linear ARX": make_peer(LINEAR_LEARNER, use_arx=True),
    "scikit-learn MLP, grid search": make_peer(make_sklearn_learner(make_mlp_grid_search)),
    "scikit-learn boosted trees +smoothed inputs": make_peer(TREE_LEARNER, use_filters=True),
    "mgcv bam, AR(1)": make_peer(fit_predict_bam),
    "LightGBM on lags": make_peer(fit_predict_lightgbm, use_arx=True),
    "GRU": make_peer(fit_predict_gru, use_arx=True),
}
