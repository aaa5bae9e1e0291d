"""Times single commands near the size limits."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from scaling import measure_command, simulate_table
from workloads import simulate_ar_noise

HEADER = ["Task", "Time and memory"]


def format_output_flag(table: pd.DataFrame) -> str:
    return f"-y {','.join(table.filter(regex='^y'))}"


def simulate_panel(rng: np.random.Generator) -> pd.DataFrame:
    """Return 100 series with lagged inputs, each with a random intercept and a random walk."""
    table = simulate_table(1_000_000, input_count=4, is_lagged=True)
    walks = 0.01 * rng.normal(size=(100, 10_000)).cumsum(axis=1) + rng.normal(size=(100, 1))
    return table.assign(series=table.index // 10_000, y0=(table.y0 + walks.ravel()).round(5))


def simulate_weekly_noise(rng: np.random.Generator) -> pd.DataFrame:
    times = pd.date_range("2020", periods=40_000, freq="h")
    table = simulate_table(40_000, input_count=2).assign(time=times)
    return table.assign(y0=table.y0 + 2 * simulate_ar_noise(rng, 40_000, (0.3, *[0] * 166, 0.6)))


def time_edge_cases(binary: Path, scratch_directory: Path) -> Iterator[list[str]]:
    rng = np.random.default_rng(9)
    paths = {
        "DATA": scratch_directory / "data.csv",
        "MODEL": scratch_directory / "model",
        "STATE": scratch_directory / "state",
    }

    def time_case(name: str, table: pd.DataFrame | None, command: str) -> list[str]:
        """Measure `command` on `table`, or on the previous table if that is None."""
        if table is not None:
            table.to_csv(paths["DATA"], index=False)
        arguments = (paths.get(argument, argument) for argument in command.split())
        return [name, measure_command(binary, *arguments)]

    fit = "fit DATA --time time -o MODEL"
    table = simulate_table(2000, input_count=2)
    for order in (200, 400):
        yield time_case(f"`--order {order}`, 2,000 rows", table, f"{fit} -y y0 --order {order}")

    table = simulate_weekly_noise(rng)
    time_case("", table[:10_000], f"{fit} -y y0")
    sample = table[rng.uniform(size=len(table)) < 1 / 40]
    yield time_case("`forecast`, weekly noise, 1,000 scattered rows", sample, "forecast MODEL DATA")

    table = simulate_table(2000, output_count=32)
    command = f"{fit} {format_output_flag(table)} --method ml --hidden 0"
    jitter = pd.to_timedelta(rng.integers(600, size=2000), unit="s")
    irregular_table = table.assign(time=table.time + jitter)
    yield time_case("Linear model, 32 outputs, irregular sampling", irregular_table, command)
    masked_outputs = table.filter(regex="^y").mask(rng.uniform(size=(2000, 32)) < 0.1)
    masked_table = table.assign(**masked_outputs)
    yield time_case("Linear model, 32 outputs, 10% missing", masked_table, command)
    command = f"bound DATA {format_output_flag(table)}"
    yield time_case("`bound`, 32 targets, 2,000 rows", table, command)
    table = simulate_table(10_000, input_count=60)
    yield time_case("`bound`, 60 inputs, 10,000 rows", table, "bound DATA -y y0")

    table = simulate_table(100_000, is_lagged=True)
    yield time_case("`backtest`, 10,000 rows", table[:10_000], "backtest DATA -y y0 --time time")
    time_case("", None, f"{fit} -y y0")
    command = "forecast MODEL DATA --follow --state STATE"
    yield time_case("`forecast --follow --state`, 100,000 rows", table, command)
    command = f"{fit} -y y0 --series series"
    yield time_case("1,000,000 rows with lags, series and trend", simulate_panel(rng), command)
    yield time_case("The same on one thread", None, f"{command} --threads 1")
