"""Select four inputs with `hueless bound` and with scikit-learn's SequentialFeatureSelector.

Both use the same training rows and one thread. Times are CPU seconds; those of hueless include
process start-up and reading the file. An independent estimator is then trained on each selection
and scored on the test rows.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

SELECTED_INPUT_COUNT = 4
MIN_SPEEDUP = 20
MAX_MSE_RATIO = 1.05
SIMULATED_TRAIN_ROWS = 1500
SIMULATED_TEST_ROWS = 10_000
SENSORS = ["S1_CO", "S2_NMHC", "S3_NOx", "S4_NO2", "S5_O3", "T", "RH", "AH"]


@dataclass
class Case:
    """A table, the roles of its columns, and the mask of its training rows."""

    name: str
    table: pd.DataFrame
    inputs: list[str]
    targets: list[str]
    is_train: np.ndarray
    time: str | None = None

    def standardize_columns(self, columns: list[str]) -> np.ndarray:
        values = self.table[columns].to_numpy()
        train_values = values[self.is_train]
        standardized = (values - train_values.mean(0)) / train_values.std(0)
        return standardized[:, 0] if len(columns) == 1 else standardized


def simulate_sensors(
    rng: np.random.Generator, row_count: int, has_squares: bool
) -> tuple[np.ndarray, ...]:
    """Return 12 sensors of 2 targets, with near-duplicates and a common-noise reference."""
    theta = rng.uniform(-1, 1, (row_count, 2))
    a, b = theta.T
    shared_noise, common_noise = rng.normal(size=(2, row_count))
    nonlinear_signals = [a**2, b**2] if has_squares else [np.exp(a) / 2, b**3]
    signals = [a + 0.3 * shared_noise, a + 0.3 * shared_noise]
    signals += [np.tanh(2 * b) + 0.8 * common_noise, common_noise]
    signals += [*nonlinear_signals, a + b, a - b, np.sin(a + 0.5 * b), b, 0 * a, 0 * a]
    noise_std_devs = [0.03, 0.03, 0.15, 0.1, 0.05, 0.1, 0.6, 0.6, 0.35, 0.5, 1, 1]
    return np.column_stack(signals) + rng.normal(size=(row_count, 12)) * noise_std_devs, theta


def simulate_damped_sine(rng: np.random.Generator, row_count: int) -> tuple[np.ndarray, ...]:
    """Example 1 of Liang, Manry et al.: four Fourier bins of a noisy damped sine."""
    theta, n = rng.uniform([1, 10], [2, 20], (row_count, 2)), np.arange(128)
    signal = theta[:, :1] * np.exp(-n / theta[:, 1:]) * np.sin(0.2 * n)
    bins = np.fft.fft(signal + rng.normal(0, 0.1, signal.shape))[:, 1:5]
    return np.stack([bins.imag, bins.real], -1).reshape(row_count, 8), theta


def simulate_friedman(rng: np.random.Generator, row_count: int) -> tuple[np.ndarray, ...]:
    """Friedman's first problem, where the inputs cause the target and no signal model holds."""
    x = rng.uniform(size=(row_count, 10))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2
    return x, (y + 10 * x[:, 3] + 5 * x[:, 4] + rng.normal(size=row_count))[:, None]


def generate_simulated_cases(seed: int) -> Iterator[Case]:
    rng, row_count = np.random.default_rng(seed), SIMULATED_TRAIN_ROWS + SIMULATED_TEST_ROWS
    datasets = {
        "ambiguous": simulate_sensors(rng, row_count, has_squares=True),
        "monotone": simulate_sensors(rng, row_count, has_squares=False),
        "damped_sine": simulate_damped_sine(rng, row_count),
        "friedman": simulate_friedman(rng, row_count),
    }
    for name, (x, theta) in datasets.items():
        inputs = [f"x{index + 1}" for index in range(x.shape[1])]
        targets = [f"y{index + 1}" for index in range(theta.shape[1])]
        table = pd.DataFrame(np.hstack([x, theta]), columns=inputs + targets)
        yield Case(name, table, inputs, targets, np.arange(row_count) < SIMULATED_TRAIN_ROWS)


def load_real_cases(directory: Path, seed: int) -> Iterator[Case]:
    """Hold out a quarter of each dataset: random rows, or 5 of 20 contiguous segments."""
    for name in ["single2", "twod"]:
        table = pd.read_csv(directory / f"{name}.csv")
        inputs, targets = (
            [column for column in table if column.startswith(prefix)] for prefix in "xy"
        )
        is_train = np.random.default_rng(seed).permutation(len(table)) % 4 > 0
        yield Case(name, table, inputs, targets, is_train)
    table = pd.read_csv(directory / "air_quality.csv")[["time", "CO_GT", *SENSORS]].dropna()
    is_train = (np.arange(len(table)) * 20 // len(table) + seed) % 4 != 2
    yield Case("air_quality", table, SENSORS, ["CO_GT"], is_train, "time")


def select_with_hueless(case: Case, binary: Path) -> tuple[list[str], float]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "training.csv"
        case.table[case.is_train].to_csv(path, index=False)
        command = [binary, "bound", path, "-y", ",".join(case.targets), "-x", ",".join(case.inputs)]
        command += [
            "--steps",
            str(SELECTED_INPUT_COUNT),
            "--order-only",
            "--threads",
            "1",
            "--json",
        ]
        # The networks that score the selection use no lagged inputs.
        command += ["--time", case.time, "--memory", "off"] if case.time else []
        times_before = os.times()
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        times_after = os.times()
    seconds = times_after.children_user + times_after.children_system
    seconds -= times_before.children_user + times_before.children_system
    return [step["input"] for step in json.loads(output)["steps"]], seconds


def select_with_peer(case: Case) -> tuple[list[str], float]:
    """Use a small network, L-BFGS and three folds, which is several times faster than default."""
    network = MLPRegressor(hidden_layer_sizes=(32,), solver="lbfgs", random_state=0)
    selector = SequentialFeatureSelector(
        network, n_features_to_select=SELECTED_INPUT_COUNT, scoring="neg_mean_squared_error", cv=3
    )
    x, y = case.standardize_columns(case.inputs), case.standardize_columns(case.targets)
    start = time.process_time()
    selector.fit(x[case.is_train], y[case.is_train])
    return list(selector.get_feature_names_out(case.inputs)), time.process_time() - start


def compute_test_mse(case: Case, selected_inputs: list[str]) -> float:
    """Return the test MSE, on standardized targets, of the average of three tanh networks."""
    x, y = case.standardize_columns(sorted(selected_inputs)), case.standardize_columns(case.targets)
    hyperparameters = {"activation": "tanh", "solver": "lbfgs", "alpha": 0.01, "max_iter": 600}
    predictions = [
        MLPRegressor(hidden_layer_sizes=(20, 10), random_state=seed, **hyperparameters)
        .fit(x[case.is_train], y[case.is_train])
        .predict(x[~case.is_train])
        for seed in range(3)
    ]
    return float(np.mean((np.mean(predictions, 0) - y[~case.is_train]) ** 2))


def compare_selections(case: Case, binary: Path) -> bool:
    """Print the table row of `case`, and return whether both goals are met."""
    hueless_inputs, hueless_seconds = select_with_hueless(case, binary)
    peer_inputs, peer_seconds = select_with_peer(case)
    peer_mse = compute_test_mse(case, peer_inputs)
    hueless_mse = (
        peer_mse
        if set(hueless_inputs) == set(peer_inputs)
        else compute_test_mse(case, hueless_inputs)
    )
    speedup, mse_ratio = peer_seconds / max(hueless_seconds, 0.01), hueless_mse / peer_mse
    print(
        f"| {case.name} | {' '.join(hueless_inputs)} | {' '.join(peer_inputs)} "
        f"| {hueless_seconds:.2f} | {peer_seconds:.1f} | {speedup:.0f} "
        f"| {hueless_mse:.4g} | {peer_mse:.4g} | {mse_ratio:.3f} |",
        flush=True,
    )
    return speedup >= MIN_SPEEDUP and mse_ratio <= MAX_MSE_RATIO


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the hueless executable")
    parser.add_argument("--data", type=Path, help="the directory of single2, twod and air_quality")
    parser.add_argument("--seed", type=int, default=0, help="the seed of simulations and splits")
    parser.add_argument("--only", nargs="+", metavar="CASE", help="run only these cases")
    arguments = parser.parse_args()
    cases = list(generate_simulated_cases(arguments.seed))
    if arguments.data:
        cases += load_real_cases(arguments.data, arguments.seed)
    if unknown_names := set(arguments.only or []) - {case.name for case in cases}:
        parser.error(
            f"unknown case: {', '.join(sorted(unknown_names))}; real datasets require --data"
        )
    cases = [case for case in cases if not arguments.only or case.name in arguments.only]

    warnings.simplefilter("ignore", ConvergenceWarning)
    print(
        "| Case | hueless | scikit-learn | Seconds | Peer's | Speed-up | Error | Peer's | Ratio |"
    )
    print("|---|---|---|--:|--:|--:|--:|--:|--:|")
    with threadpool_limits(1):
        failed_cases = [
            case.name for case in cases if not compare_selections(case, arguments.binary)
        ]
    goal = f"{MIN_SPEEDUP} times the speed with at most {MAX_MSE_RATIO} times the error"
    outcome = f"missed on {', '.join(failed_cases)}" if failed_cases else "met"
    print(f"\nThe goal is {goal}: {outcome}.")
    return 1 if failed_cases else 0


if __name__ == "__main__":
    sys.exit(main())
