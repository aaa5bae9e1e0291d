"""Spans and events are forwarded to the logger "hueless"."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import hueless


def fit_model(dataset: pd.DataFrame) -> hueless.Regressor:
    return hueless.Regressor(n_jobs=2).fit(dataset[["flow", "heat"]], dataset.level, dataset.time)


def capture_records(
    dataset: pd.DataFrame, caplog: pytest.LogCaptureFixture, level: int
) -> list[logging.LogRecord]:
    caplog.clear()
    with caplog.at_level(level, logger="hueless"):
        fit_model(dataset)
    return [record for record in caplog.records if record.name == "hueless"]


def test_logger_level_is_read_on_each_call(
    dataset: pd.DataFrame, caplog: pytest.LogCaptureFixture
) -> None:
    for level, expected in [
        (logging.INFO, {"INFO"}),
        (logging.DEBUG, {"INFO", "DEBUG"}),
        (logging.WARNING, set()),
    ]:
        records = capture_records(dataset, caplog, level)
        assert {record.levelname for record in records} & {"INFO", "DEBUG"} == expected


def test_spans_are_logged_with_elapsed_time_on_calling_thread(
    dataset: pd.DataFrame, caplog: pytest.LogCaptureFixture
) -> None:
    records = capture_records(dataset, caplog, logging.INFO)
    messages = [record.getMessage() for record in records]
    assert any("time.busy=" in message for message in messages), messages
    assert {record.thread for record in records} == {threading.get_ident()}


def test_concurrent_fits_with_logging_match_fit_without(
    dataset: pd.DataFrame, caplog: pytest.LogCaptureFixture
) -> None:
    expected = fit_model(dataset).summary()
    with caplog.at_level(logging.DEBUG, logger="hueless"), ThreadPoolExecutor(3) as executor:
        models = list(executor.map(fit_model, [dataset] * 3, timeout=300))
    assert [model.summary() for model in models] == [expected] * 3
