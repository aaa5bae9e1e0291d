import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[3]


def smooth(values, decay_factor):
    return pd.Series(values).ewm(alpha=1 - decay_factor, adjust=False).mean().to_numpy()


@pytest.fixture
def dataset():
    """Hourly rows in which ``flow`` has a lagged effect on ``level``."""
    rng = np.random.default_rng(1)
    flow, heat = smooth(rng.normal(size=600), 0.7) * 2, rng.normal(size=600)
    level = np.tanh(2 * smooth(flow, 0.8)) + 0.3 * heat + smooth(rng.normal(size=600), 0.7) / 5
    time = pd.date_range("2024-01-20", periods=600, freq="h")
    return pd.DataFrame({"time": time, "flow": flow, "heat": heat, "level": level})


@pytest.fixture
def run_cli(tmp_path):
    """Runs the command line in ``tmp_path``. Set HUELESS_BINARY to skip building it."""
    binary = os.environ.get("HUELESS_BINARY")
    launcher = (
        [binary] if binary else ["cargo", "run", "-q", "--manifest-path", ROOT / "Cargo.toml", "--"]
    )

    def run(arguments):
        return subprocess.run(
            [*launcher, *arguments.split()], cwd=tmp_path, capture_output=True, text=True
        )

    return run
