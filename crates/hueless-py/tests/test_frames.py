"""polars and Arrow frames, and pandas indexes and labels."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import hueless

INPUTS = ["flow", "heat"]


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, lambda frame: pl.from_pandas(frame).lazy(), pa.Table.from_pandas],
    ids=["polars", "lazy", "arrow"],
)
def test_frames_are_read_by_name_and_dtype(dataset, convert):
    X = dataset.drop(columns="level").assign(
        time=dataset.time.dt.tz_localize("Asia/Tokyo"),
        shift=pd.Categorical(np.array(["1", "2", "5"])[np.arange(600) % 3]),
        site=np.where(dataset.heat > 1, "b", "a"),
        load=pd.array([None, *(np.arange(599) ** 2 % 7)], dtype="Int64"),
    )
    expected = hueless.Regressor(cycle="day").fit(X, dataset.level, "time")
    model = hueless.Regressor(cycle="day").fit(convert(X), pl.from_pandas(dataset.level), "time")
    assert model.summary() == expected.summary()
    with pytest.warns(hueless.HuelessWarning, match="no result for 1 row"):
        assert_array_equal(model.predict(convert(X.iloc[:, ::-1])), expected.predict(X))


def test_selector_accepts_arrow_table(dataset):
    X = pa.table({"junk": np.random.default_rng(0).normal(size=600), "flow": dataset.flow})
    selector = hueless.BoundSelector(1).fit(X, pa.array(dataset.level))
    assert selector.get_feature_names_out().tolist() == ["flow"]
    assert_array_equal(selector.transform(X)[:, 0], dataset.flow)


def test_time_index_is_used_as_time(dataset):
    def fit_predict(index):
        X = dataset[INPUTS].set_axis(pd.Index(index))
        model = hueless.Regressor().fit(X, dataset.level.to_numpy())
        assert model.summary().uses_memory
        return model.predict(X)

    time = dataset.time
    elapsed = time - time[0]
    for other in [
        elapsed,
        elapsed.astype("duration[s][pyarrow]"),
        time.astype("timestamp[us][pyarrow]"),
        time.dt.tz_localize("UTC").astype(pd.ArrowDtype(pa.timestamp("us", "Asia/Tokyo"))),
        pd.date_range("2024-01-01", periods=600).date,
    ]:
        assert_allclose(fit_predict(other), fit_predict(time), atol=1e-9)


def test_selector_preserves_time_index(dataset):
    frame = dataset.set_index("time")
    pipeline = make_pipeline(hueless.BoundSelector(2), hueless.Regressor())
    pipeline.fit(frame[INPUTS], frame.level)
    standalone = hueless.Regressor().fit(frame[INPUTS], frame.level)
    assert standalone.summary().uses_memory
    assert_array_equal(pipeline.predict(frame[INPUTS]), standalone.predict(frame[INPUTS]))


def test_large_integers_are_exact(dataset):
    def fit_predict(time, series):
        model = hueless.Regressor().fit(dataset[INPUTS], dataset.level, time, series)
        return model.predict(dataset[INPUTS], time, series)

    step = np.arange(600) % 200
    device = np.arange(600) // 200
    expected = fit_predict(step, device)
    for labels in [2**62 + device, (2**62 + device).tolist(), pl.Series(2**62 + device)]:
        assert_allclose(fit_predict(step, labels), expected)
    assert_allclose(fit_predict(1_710_460_800_000_000_000 + 20 * step, device), expected, atol=1e-9)


def test_multiple_columns_identify_series(dataset):
    device = np.arange(600) // 150
    step = np.arange(600) % 150
    X = dataset[INPUTS].assign(site=device // 2, unit=device % 2)
    model = hueless.Regressor().fit(X, dataset.level, step, ["site", "unit"])
    expected = hueless.Regressor().fit(dataset[INPUTS], dataset.level, step, device)
    assert_array_equal(model.predict(X, step), expected.predict(dataset[INPUTS], step, device))


def test_score_ignores_masked_outputs(dataset):
    X = dataset[INPUTS].to_numpy()
    model = hueless.Regressor("ml").fit(X, dataset.level)
    is_masked = np.arange(600) % 10 == 0
    masked = np.ma.array(np.where(is_masked, -9999, dataset.level), mask=is_masked)
    assert model.score(X, masked) == pytest.approx(
        model.score(X[~is_masked], dataset.level[~is_masked])
    )


def test_score_matches_outputs_by_name(dataset):
    y = dataset[["level"]].assign(twice=2 * dataset.level + dataset.heat)
    model = hueless.Regressor("ml").fit(dataset[INPUTS], y)
    assert model.score(dataset[INPUTS], y.iloc[:, ::-1]) == model.score(dataset[INPUTS], y)


def test_model_uses_zone_of_times(dataset):
    time = dataset.time.dt.tz_localize("America/New_York")
    y = dataset.level + 5 * np.sin(2 * np.pi * dataset.time.dt.hour / 24)
    options = {"method": "ml", "hidden": 0, "cycle": "day"}
    X = dataset[INPUTS]
    model = hueless.Regressor(**options).fit(X, y, time)
    summer = (dataset.time + pd.Timedelta(days=140)).dt.tz_localize("America/New_York")
    assert_allclose(model.predict(X, summer.dt.tz_convert("UTC")), model.predict(X, time))
    with_explicit_zone = hueless.Regressor(zone="America/New_York", **options).fit(
        X, y, time.dt.tz_convert("UTC")
    )
    assert_allclose(with_explicit_zone.predict(X, summer), model.predict(X, time))


def test_cumulative_column_is_differenced(dataset):
    meter = (10 + 2 * dataset.heat + dataset.flow / 100).cumsum().rename("meter")
    with pytest.raises(ValueError, match="cumulative="):
        hueless.Regressor().fit(dataset[["heat"]], meter, dataset.time)
    model = hueless.Regressor("ml", cumulative="meter").fit(dataset[["heat"]], meter, dataset.time)
    assert model.summary().effects[0]["slope"] == pytest.approx(2, abs=0.01)
    assert model.score(dataset[["heat"]], meter, time=dataset.time) > 0.99
