"""Threads, signals, forks, clusters, and the examples in the documentation."""

import multiprocessing
import os
import re
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

import hueless


def test_sigint_interrupts_fit():
    # A background job inherits an ignored SIGINT, for which Python installs no handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 12))
    # This fit would take many minutes. The timer can fire only if the GIL is released.
    model = hueless.Regressor("ml", hidden=150)
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, np.sin(X).sum(axis=1))
    assert not hasattr(model, "model_")


def count_fitted_rows(frame):
    return hueless.Regressor().fit(frame[["flow", "heat"]], frame.level).summary().rows_used


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_fit_works_after_fork(dataset):
    assert count_fitted_rows(dataset) == 600
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_fitted_rows, [dataset]).get(timeout=120) == 600


def test_documentation_examples_run(tmp_path, monkeypatch):
    """The examples include per-device fits on a local Dask cluster with two workers."""
    manual = (Path(__file__).parents[3] / "docs/python.md").read_text()
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(block, namespace)
    assert (tmp_path / "sensor.c").exists() and min(namespace["scores"]) > 0.9
    assert namespace["selector"].get_feature_names_out().tolist() == ["signal", "temperature"]
    for device, rows in namespace["fleet"].groupby("device"):
        expected = namespace["fit_device"](rows)
        assert namespace["models"][device].summary() == expected.summary()
