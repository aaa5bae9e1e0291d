"""Conformance to the scikit-learn estimator API."""

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hueless

pytestmark = pytest.mark.filterwarnings("ignore::hueless.HuelessWarning")


def get_expected_failures(_):
    reason = "a weight is a precision: repeating a row in time gives a different time series"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [hueless.Regressor(), hueless.BoundSelector(), hueless.BoundSelector(1)],
    expected_failed_checks=get_expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.skipif(
    sklearn.__version__.startswith(("1.6.", "1.7.")),
    reason="their cross-validation passes no metadata to a pipeline's score",
)
def test_time_and_series_metadata_are_routed(dataset):
    X = dataset[["flow", "heat"]].assign(junk=np.random.default_rng(0).normal(size=600))
    pipeline = make_pipeline(StandardScaler(), hueless.BoundSelector(2), hueless.Regressor())
    params = {"time": dataset.time, "series": np.arange(600) // 400}
    with sklearn.config_context(enable_metadata_routing=True):
        results = cross_validate(
            clone(pipeline),
            X,
            dataset.level,
            cv=TimeSeriesSplit(2),
            params=params,
            return_estimator=True,
            error_score="raise",
        )
    last_pipeline = results["estimator"][-1]
    assert last_pipeline[1].get_support().tolist() == [True, True, False]
    assert last_pipeline[2].summary().uses_memory and last_pipeline[2].summary().calendar
    assert min(results["test_score"]) > 0.9


def test_datetime_index_works_with_named_scorer(dataset):
    frame = dataset.set_index("time")
    scores = cross_val_score(
        hueless.Regressor(),
        frame[["flow", "heat"]],
        frame.level,
        cv=TimeSeriesSplit(2),
        scoring="neg_root_mean_squared_error",
        error_score="raise",
    )
    assert -min(scores) < 0.3 * dataset.level.std()
