"""Benchmarks with a fixed train-test split, compared with the best published black-box RMSE."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from command import read_command_csv, run_command
from tables import print_table


class Benchmark(NamedTuple):
    dataset: str
    output: str
    inputs: str
    test_query: str
    # Published methods may initialize their state from these first test rows, which are not scored.
    burn_in_rows: int
    published_rmse: float
    published_method: str


BENCHMARKS = [
    Benchmark("cascaded_tanks", "level", "pump", "split == 'test'", 50, 0.306, "CT SUBNET"),
    Benchmark(
        "silverbox", "y", "u", "split == 'test' & part == 'multisine'", 50, 3.01e-4, "GP NARX"
    ),
    Benchmark("well_netherlands", "head", "rr,et,tg", "split == 'test'", 0, 0.069, "LSTM"),
]


def run_benchmark(binary: str, data_directory: Path, benchmark: Benchmark) -> list[str]:
    """Return the table row of `benchmark`."""
    data, output = pd.read_csv(data_directory / f"{benchmark.dataset}.csv"), benchmark.output
    y = data[output]
    columns = ["-y", output, "-x", benchmark.inputs, "--time", "time"]
    with tempfile.TemporaryDirectory() as directory:
        train_path, model_path = Path(directory, "train.csv"), Path(directory, "model")
        data.assign(**{output: y.where(data.split == "train")}).to_csv(train_path, index=False)
        run_command(binary, "fit", train_path, *columns, "-o", model_path)
        errors = read_command_csv(binary, "predict", model_path, train_path)[f"{output}_fit"] - y
    test_errors = errors[data.eval(benchmark.test_query)].iloc[benchmark.burn_in_rows :]
    rmse = np.sqrt((test_errors**2).mean())
    published_cells = [f"{benchmark.published_rmse:.3g}", benchmark.published_method]
    return [benchmark.dataset, f"{rmse:.3g}", *published_cells]


def print_report(binary: str, data_directory: Path) -> None:
    rows = (run_benchmark(binary, data_directory, benchmark) for benchmark in BENCHMARKS)
    print_table(["Dataset", "hueless", "Best published", "Its method"], rows)
