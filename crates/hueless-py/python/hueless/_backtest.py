"""Rolling-origin cross-validation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from hueless import _native, _options
from hueless._columns import build_baseline_columns
from hueless._regressor import Regressor
from hueless._results import Summary, emit_warnings

if TYPE_CHECKING:
    from hueless._native import Path


class Backtest(Summary):
    """The JSON summary of ``hueless backtest``, with the out-of-sample predictions.

    Attributes
    ----------
    scores : DataFrame
        One row per output and method. The dictionary key ``"scores"`` has the same data as a list.
    predictions : DataFrame
        The command line's output table, with the index of ``X`` or else row positions.
    """

    def __init__(
        self, native_result: _native.Backtest, index: pd.Index | None, threads: int
    ) -> None:
        super().__init__(native_result.format_summary())
        rows, columns = native_result.get_predictions()
        self.scores = pd.DataFrame(self["scores"])
        self.predictions = pd.DataFrame(columns, rows if index is None else index.take(rows))
        self._native_result = native_result
        self._threads = threads

    def report(self, path: Path) -> None:
        """Write the HTML report."""
        self._native_result.write_report(path, self._threads)


def backtest(
    regressor: Regressor,
    X: Any,
    y: Any,
    time: Any = None,
    series: Any = None,
    *,
    folds: int = 5,
    horizon: int | None = None,
    against: Any = None,
    level: float = 0.95,
    sample_weight: Any = None,
) -> Backtest:
    """Evaluate ``regressor`` by rolling-origin cross-validation, against baseline methods.

    ``regressor`` supplies the options and is not modified. With ``horizon``, each row is forecast
    from observations at least that many steps earlier. ``against`` is an external baseline:
    predictions shaped like ``y``, or the name of a column of ``X``.
    """
    if not isinstance(regressor, Regressor):
        raise ValueError(f"regressor must be a hueless.Regressor, got {type(regressor).__name__}")
    input_data, roles, columns, options = regressor._prepare_fit(X, y, time, series, sample_weight)
    baseline_names = []
    if isinstance(against, str):
        if against not in roles.inputs:
            raise ValueError(f'X has no column named "{against}"')
        roles.inputs.remove(against)
        baseline_names = [against]
    elif against is not None:
        baselines = build_baseline_columns(against, [name for name, _ in columns])
        columns += baselines
        baseline_names = [name for name, _ in baselines]
    settings = {
        "folds": _options.validate_count("folds", folds),
        "horizon": None if horizon is None else _options.validate_count("horizon", horizon),
        "against": baseline_names,
        "level": level,
    }
    threads = regressor._threads
    native_result = _native.Backtest(_native.Table(columns), roles, options, settings, threads)
    result = Backtest(native_result, input_data.index, threads)
    emit_warnings(result["warnings"])
    return result
