"""Times every command and Python method on datasets of many shapes, without a peer."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import hueless
from workloads import compute_true_mean, format_duration, simulate_ar_noise, time_call

# A child's peak RSS starts at its parent's, so this small process launches the measured command.
LAUNCHER_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
COMMAND_HEADER = ["Dataset", "fit", "predict", "forecast", "total", "compare", "fill"]
METHOD_NAMES = [
    "fit",
    "predict",
    "predict_interval",
    "forecast",
    "total",
    "compare",
    "fill",
    "report",
]
METHOD_HEADER = ["Dataset", *METHOD_NAMES]


def simulate_table(
    row_count: int, input_count: int = 8, output_count: int = 1, is_lagged: bool = False
) -> pd.DataFrame:
    rng = np.random.default_rng(7)
    x = pd.DataFrame(rng.uniform(size=(row_count, input_count))).add_prefix("x")
    effective_x = (x.ewm(span=4).mean() if is_lagged else x).to_numpy()
    y = {
        f"y{output}": compute_true_mean(np.roll(effective_x, output, axis=1))
        + simulate_ar_noise(rng, row_count)
        for output in range(output_count)
    }
    times = pd.date_range("2020", periods=row_count, freq="10min")
    return x.assign(**y).round(5).assign(time=times)


def generate_datasets() -> Iterator[tuple[str, pd.DataFrame]]:
    rng = np.random.default_rng(8)
    for row_count in (100, 10_000, 100_000, 1_000_000):
        yield f"{row_count:,} rows", simulate_table(row_count)
    for row_count in (100_000, 1_000_000):
        yield f"{row_count:,} rows, lagged inputs", simulate_table(row_count, is_lagged=True)
    table = simulate_table(100_000)
    yield "10% of the rows missing", table[rng.uniform(size=len(table)) > 0.1]
    jitter = pd.to_timedelta(rng.integers(600, size=len(table)), unit="s")
    yield "irregular sampling", table.assign(time=table.time + jitter)
    yield "5,000 series", table.assign(series=table.index // 20)
    yield "1 input", simulate_table(100_000, input_count=1)
    yield "40 inputs", simulate_table(100_000, input_count=40)
    yield "8 outputs", simulate_table(100_000, output_count=8)


def measure_command(*arguments: object) -> str:
    """Return the command's wall time and peak memory, formatted as a table cell."""
    seconds, kilobytes = subprocess.check_output(
        [sys.executable, "-S", "-c", LAUNCHER_SCRIPT, *map(str, arguments)]
    ).split()
    return f"{format_duration(float(seconds))}, {float(kilobytes) / 1024:.0f} MB"


def time_commands(binary: Path, scratch_directory: Path) -> Iterator[list[str]]:
    data_path, model_path, episodes_path = (
        scratch_directory / name for name in ("data.csv", "model", "episodes.csv")
    )
    for name, table in generate_datasets():
        table.to_csv(data_path, index=False)
        columns = ["-y", ",".join(table.filter(regex="^y")), "--time", "time"]
        columns += ["--series", "series"] if "series" in table else []
        commands = [
            ["fit", data_path, *columns, "-o", model_path],
            ["predict", model_path, data_path],
            ["forecast", model_path, data_path],
            ["total", model_path, data_path, "--by", "month"],
            ["compare", model_path, data_path, "--by", "month", "--episodes", episodes_path],
            ["fill", model_path, data_path],
        ]
        yield [name, *(measure_command(binary, *command) for command in commands)]


def time_methods(scratch_directory: Path) -> Iterator[list[str]]:
    shapes = (100, False), (10_000, True), (1_000_000, False), (1_000_000, True)
    for row_count, is_lagged in shapes:
        table = simulate_table(row_count, is_lagged=is_lagged).set_index("time")
        model, x, y = hueless.Regressor(), table.drop(columns="y0"), table.y0
        report_path = scratch_directory / "report.html"
        argument_lists = [(x, y), (x,), (x,), (x, y), (x,), (x, y), (x, y), (report_path,)]
        durations = [
            time_call(partial(getattr(model, name), *arguments), 0.3)[0]
            for name, arguments in zip(METHOD_NAMES, argument_lists, strict=True)
        ]
        label = f"{row_count:,} rows" + (", lagged inputs" if is_lagged else "")
        yield [label, *map(format_duration, durations)]
