"""Backtests, comparisons, imputation and streams, compared with the command line's tables."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import hueless

pytestmark = pytest.mark.filterwarnings("ignore::hueless.HuelessWarning")
INPUTS = ["flow", "heat"]


@pytest.fixture
def frame(dataset, tmp_path):
    dataset.loc[dataset.index % 9 == 4, "level"] = np.nan
    dataset.to_csv(tmp_path / "log.csv", index=False)
    return dataset.set_index("time")


@pytest.fixture
def model(frame, tmp_path):
    model = hueless.Regressor().fit(frame[INPUTS], frame.level)
    model.save(tmp_path / "model")
    return model


def assert_frame_matches_csv(actual, text):
    expected = pd.read_csv(io.StringIO(text)).drop(columns="time", errors="ignore")
    pd.testing.assert_frame_equal(actual.reset_index(drop=True), expected, check_dtype=False)


def test_backtest_matches_cli(frame, run_cli, tmp_path):
    result = hueless.backtest(
        hueless.Regressor(), frame[INPUTS], frame.level, folds=2, against="heat"
    )
    arguments = "backtest log.csv -y level --time time --folds 2 --against heat -o out.csv --json"
    assert dict(result) == json.loads(run_cli(arguments).stdout)
    assert_frame_matches_csv(result.predictions, (tmp_path / "out.csv").read_text())
    assert result.predictions.index[-1] == frame.index[-1]
    assert "best baseline" in " ".join(repr(result).split())
    result.report(tmp_path / "page.html")
    assert "Predictions and observations" in (tmp_path / "page.html").read_text()


def test_backtest_scores_external_predictions(frame):
    x, y = frame[INPUTS].to_numpy(), frame.level.to_numpy()
    result = hueless.backtest(hueless.Regressor(), x, y, folds=2, horizon=1, against=y + 0.5)
    assert result.scores.set_index("method").bias["against"] == pytest.approx(0.5)


def test_tables_match_cli(frame, model, run_cli, tmp_path):
    x, y = frame[INPUTS], frame.level
    comparison = model.compare(x, y, by="month", report=tmp_path / "page.html")
    assert_frame_matches_csv(comparison, run_cli("compare model log.csv --by month").stdout)
    assert "Cumulative difference" in (tmp_path / "page.html").read_text()
    assert_frame_matches_csv(
        model.fill(x, y, level=0.9), run_cli("fill model log.csv --level 0.9").stdout
    )
    curves = model.curve("flow", by="heat").astype({"heat": float})
    assert_frame_matches_csv(curves, run_cli("curve model -x flow --by heat").stdout)


def test_episode_has_start_and_end_times(frame, model):
    with_outage = frame.level.mask(
        (frame.index >= "2024-02-01") & (frame.index < "2024-02-02"), -5.0
    )
    largest = model.episodes(frame[INPUTS], with_outage).iloc[0]
    assert [str(largest.start), str(largest.end)] == ["2024-02-01 00:00:00", "2024-02-01 23:00:00"]


def test_stream_and_cli_resume_from_state_file(frame, model, run_cli, tmp_path):
    expected_lines = run_cli("forecast model log.csv").stdout.splitlines()
    forecasts = []
    for rows in (frame[:1], frame[1:2], frame[2:300]):
        stream = model.stream(tmp_path / "state")
        forecasts.append(stream.forecast(rows[INPUTS], rows.level))
    assert stream.rows == 300
    assert_frame_matches_csv(pd.concat(forecasts), "\n".join(expected_lines[:301]))
    frame[300:].to_csv(tmp_path / "rest.csv")
    remainder = pd.read_csv(io.StringIO(run_cli("forecast model rest.csv --state state").stdout))
    assert_frame_matches_csv(
        remainder.drop(columns="time"), "\n".join(expected_lines[:1] + expected_lines[301:])
    )
    with pytest.raises(ValueError, match="before the last time"):
        stream.predict(frame[INPUTS][:1])
