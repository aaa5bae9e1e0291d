"""Leave-one-month-out cross-validation on the electricity load of a city's three zones."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from command import read_command_csv, run_command
from tables import print_table

ZONES = ["zone1", "zone2", "zone3"]
FIT_OPTIONS = ["-x", "temp,humidity,wind_speed", "--time", "time", "--cycle", "day,week"]


def cross_validate_by_month(binary: str, path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the out-of-fold day-ahead forecasts and monthly totals."""
    data = pd.read_csv(path)
    months, forecasts, totals = data.time.str[:7], [], []
    with tempfile.TemporaryDirectory() as directory:
        train_path, model_path = Path(directory, "train.csv"), Path(directory, "model")
        for month in months.unique():
            train = data.assign(**{zone: data[zone].mask(months == month) for zone in ZONES})
            train.to_csv(train_path)
            outputs = ",".join(ZONES)
            run_command(binary, "fit", train_path, "-y", outputs, *FIT_OPTIONS, "-o", model_path)
            forecast = read_command_csv(binary, "forecast", model_path, path, "--horizon", 24)
            forecasts.append(forecast[months == month])
            total = read_command_csv(binary, "total", model_path, path, "--by", "month")
            totals.append(total[total.period == month].set_index("period"))
    return pd.concat(forecasts), pd.concat(totals)


def print_report(binary: str, path: Path) -> None:
    data, (forecasts, totals) = pd.read_csv(path), cross_validate_by_month(binary, path)

    def format_zone_row(zone: str) -> list[str]:
        y = data[zone]

        def compute_mse(predictions: pd.Series) -> float:
            return float(np.mean((predictions - y)[24:] ** 2))

        observed_totals = y.groupby(data.time.str[:7]).sum()
        is_total_covered = observed_totals.between(totals[f"{zone}_lo"], totals[f"{zone}_hi"])
        return [
            zone,
            f"{compute_mse(forecasts[f'{zone}_forecast']) / compute_mse(y.shift(24)):.2f}",
            f"{y.between(forecasts[f'{zone}_lo'], forecasts[f'{zone}_hi']).mean():.3f}",
            f"{is_total_covered.sum()} of {len(observed_totals)}",
        ]

    header = ["Zone", "Day-ahead MSE ratio", "Forecast coverage", "Totals covered"]
    print_table(header, map(format_zone_row, ZONES))
