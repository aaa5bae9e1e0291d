"""Input types, result types, and agreement with the command line."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hueless

INPUTS = ["flow", "heat"]


def test_result_is_independent_of_memory_order_and_dtype(dataset):
    X, y = (dataset[INPUTS] * 10).round().to_numpy(), dataset.level.to_numpy()
    expected = hueless.Regressor("ml").fit(X, y).predict(X)
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    for other in [
        np.ascontiguousarray(X),
        np.asfortranarray(X),
        strided,
        X.astype("i2"),
        X.astype("f4"),
        X.astype(">f8"),
        X.tolist(),
        pd.DataFrame(X).astype("Int64"),
    ]:
        assert_array_equal(hueless.Regressor("ml").fit(other, y).predict(other), expected)


def test_results_keep_input_type_and_index(dataset):
    frame = dataset.assign(twice=2 * dataset.level + dataset.heat).set_axis(range(1000, 400, -1))
    single_output = hueless.Regressor().fit(frame[INPUTS], frame.level, time=frame.time)
    fitted = single_output.predict(frame[INPUTS], time=frame.time)
    assert fitted.name == "level" and fitted.index.equals(frame.index)
    assert_array_equal(single_output.predict(frame[["heat", "level", "flow", "time"]]), fitted)
    assert_array_equal(
        single_output.predict(frame[INPUTS].to_numpy(), time=frame.time.to_numpy()), fitted
    )
    low, high = single_output.predict_interval(frame, kind="observation")
    assert 0.93 < ((low < frame.level) & (frame.level < high)).mean() <= 1
    assert (single_output.predict_interval(frame, kind="curve").high < high).mean() > 0.95
    multi_output = hueless.Regressor("ml").fit(frame[INPUTS], frame[["level", "twice"]])
    forecast = multi_output.forecast(frame[INPUTS], frame[["twice", "level"]])
    assert list(forecast) == ["level", "twice"] and forecast.level.corr(frame.level) > 0.9


def test_missing_values_become_gaps(dataset):
    dataset.loc[10:14, "flow"], dataset.loc[50, "level"] = np.nan, np.nan
    model = hueless.Regressor("ml").fit(dataset[INPUTS], dataset.level)
    assert (model.summary().rows_used, model.summary().gaps) == (594, 2)
    with pytest.warns(hueless.HuelessWarning, match="no result for 5 rows"):
        assert model.predict(dataset[INPUTS]).isna().equals(dataset.flow.isna())
        assert 0 < model.score(dataset[INPUTS], dataset.level) < 1


def test_model_is_independent_of_time_dtype(dataset):
    def fit_predict(time):
        return (
            hueless.Regressor()
            .fit(dataset[INPUTS], dataset.level, time)
            .predict(dataset[INPUTS], time)
        )

    time = dataset.time
    for other in [
        time.dt.as_unit("s"),
        time.dt.as_unit("ns"),
        time.astype(str),
        time.dt.to_period("h"),
        time - time[0],
        time.dt.tz_localize("Asia/Tokyo"),
        list(time),
        np.arange(600),
    ]:
        assert_allclose(fit_predict(other), fit_predict(time), atol=1e-9)


def test_totals_follow_the_local_calendar(dataset):
    time = dataset.time.dt.tz_localize("Asia/Tokyo")
    model = hueless.Regressor().fit(dataset[INPUTS], dataset.level, time)
    totals = model.total(dataset[INPUTS], time, by="month")
    assert totals.period.tolist() == ["2024-01", "2024-02", "all"]
    assert_allclose(
        totals.level_total[:2], model.predict(dataset[INPUTS], time).groupby(time.dt.month).sum()
    )


def test_text_and_categorical_columns_are_categories(dataset):
    X = pd.DataFrame(
        {"shift": pd.Categorical(np.arange(600) % 3), "site": np.where(dataset.heat > 0, "b", "a")}
    )
    model = hueless.Regressor().fit(X, 5.0 * (X["shift"] == 1) + dataset.flow / 10)
    assert [effect["input"] for effect in model.summary().effects] == [
        "shift=1",
        "shift=2",
        "site=b",
    ]
    assert_allclose(model.curve("shift").y_fit, [0, 5, 0], atol=0.1)


def test_errors_and_warnings_match_cli_messages(dataset, run_cli, tmp_path):
    dataset.to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(ValueError) as error_info:
        hueless.Regressor(hidden=9999).fit(dataset[INPUTS], dataset.level)
    assert run_cli("fit log.csv -y level --hidden 9999").stderr == f"error: {error_info.value}\n"
    with pytest.raises(OSError, match="cannot read"):
        hueless.load(tmp_path / "absent")
    with pytest.raises(ValueError, match="another order"):
        hueless.Regressor().fit(dataset[INPUTS], dataset.level[::-1])
    with pytest.warns(hueless.HuelessWarning, match='Input "flat" is constant'):
        model = hueless.Regressor().fit(dataset[INPUTS].assign(flat=1), dataset.level, dataset.time)
    with pytest.raises(ValueError, match="the time column is required"):
        model.predict(dataset[INPUTS].assign(flat=1))


def test_model_file_matches_cli(dataset, run_cli, tmp_path):
    dataset.to_csv(tmp_path / "log.csv", index=False)
    cli_output = run_cli(
        "fit log.csv -y level --time time --cycle day --seed 5 -o cli.hueless --json"
    ).stdout
    model = hueless.Regressor(cycle="day", random_state=5).fit(
        dataset.drop(columns="level"), dataset.level, time="time"
    )
    model.save(tmp_path / "python.hueless")
    assert (tmp_path / "python.hueless").read_bytes() == (tmp_path / "cli.hueless").read_bytes()
    assert model.summary() == json.loads(cli_output)
    assert str(model.summary()) == run_cli("show python.hueless").stdout
    assert_array_equal(
        hueless.load(tmp_path / "cli.hueless").predict(dataset), model.predict(dataset)
    )


def test_loaded_model_keeps_options_and_refits_identically(dataset, tmp_path):
    options = {"hidden": 2, "order": 1, "decay": 0.3, "memory": "off", "optimizer": "cg"}
    X = dataset[INPUTS].assign(shift=np.arange(len(dataset)) % 3)
    model = hueless.Regressor("ml", **options, category=["shift"], random_state=5)
    model.fit(X, dataset.level).save(tmp_path / "first")
    loaded = hueless.load(tmp_path / "first")
    assert loaded.get_params().items() >= options.items()
    loaded.fit(X, dataset.level).save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_pickle_contains_model_file_without_data(dataset, tmp_path):
    model = hueless.Regressor("ml").fit(dataset[INPUTS], dataset.level)
    model.save(tmp_path / "model")
    pickled, saved = pickle.dumps(model), (tmp_path / "model").read_bytes()
    assert saved in pickled and len(pickled) < len(saved) + 1000
    assert_array_equal(pickle.loads(pickled).predict(dataset), model.predict(dataset))
    model.report(tmp_path / "fit.html")
    assert "Data and fit" in (tmp_path / "fit.html").read_text()


def test_summary_html_escapes_names(dataset):
    model = hueless.Regressor("ml").fit(
        dataset[INPUTS].rename(columns={"heat": "<script>"}), dataset.level
    )
    page = model.summary()._repr_html_()
    assert "<table>" in page and "&lt;script&gt;" in page and "<script>" not in page


def test_bound_matches_cli(dataset, run_cli, tmp_path):
    dataset.to_csv(tmp_path / "log.csv", index=False)
    with pytest.warns(hueless.HuelessWarning):
        summary = hueless.bound(dataset[INPUTS].assign(flat=1), dataset.level, time=dataset.time)
    cli_output = json.loads(run_cli("bound log.csv -y level --time time --json").stdout)
    assert pickle.loads(pickle.dumps(summary)).sufficient == cli_output["sufficient"]
    assert_allclose(
        summary.steps[0]["achieved_error"], cli_output["steps"][0]["achieved_error"], rtol=0.05
    )
    summary.report(tmp_path / "bound.html")
    assert "<svg" in (tmp_path / "bound.html").read_text()


@pytest.mark.filterwarnings("ignore::hueless.HuelessWarning")
def test_bound_finds_lags_and_estimates_noise_floor():
    rng = np.random.default_rng(0)
    X, time = rng.normal(size=(1000, 3)), np.arange(1000)
    y = 0.5 * X[:, 0] + 3 * np.roll(X[:, 1], 2) + 0.2 * rng.normal(size=1000)
    summary = hueless.bound(X, y, time)
    assert [term["lag"] for term in summary.past] == [2]
    assert summary.noise_floor[0]["low"] < 0.04 < summary.noise_floor[0]["high"] < 0.06
    for memory, support in [("auto", [True, True, False]), ("off", [True, False, False])]:
        selector = hueless.BoundSelector(memory=memory).fit(X, y, time)
        assert selector.get_support().tolist() == support


def test_weights_give_weighted_least_squares(dataset):
    weights = np.random.default_rng(0).uniform(0.2, 5, len(dataset))
    linear_model = hueless.Regressor("ols", hidden=0, decay=0)
    linear_model.fit(dataset[["flow"]], dataset.level, sample_weight=weights)
    slope = np.polyfit(dataset.flow, dataset.level, 1, w=np.sqrt(weights))[0]
    assert linear_model.response("flow", size=2).level_response.iloc[-1] == pytest.approx(2 * slope)


def test_family_option_is_applied_and_saved(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1))
    options = {"family": "counts", "allow_drift": "off", "robust": False}
    model = hueless.Regressor(**options).fit(X, rng.poisson(np.exp(X[:, 0])))
    assert model.predict_interval([[-9.0]]).low[0] == 0 < model.predict([[-9.0]])[0]
    model.save(tmp_path / "model")
    assert hueless.load(tmp_path / "model").get_params().items() >= options.items()


def test_bounds_option_is_applied_and_saved(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(200, 1))
    y = 10 * X[:, 0] + rng.uniform(size=200)
    model = hueless.Regressor(hidden=0, bounds=(None, 12)).fit(X, y)
    assert model.predict([[5.0]])[0] == 12
    model.save(tmp_path / "model")
    assert hueless.load(tmp_path / "model").bounds == (None, 12)
    with pytest.raises(ValueError, match="outside the bounds"):
        hueless.Regressor(bounds=(5, None)).fit(X, y)
    with pytest.raises(ValueError, match="bounds must be"):
        hueless.Regressor(bounds=5).fit(X, y)
