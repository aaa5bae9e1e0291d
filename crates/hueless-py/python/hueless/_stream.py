"""Streaming prediction."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import pandas as pd

from hueless import _native, _options
from hueless._columns import InputData, Roles
from hueless._results import emit_warnings

if TYPE_CHECKING:
    from hueless._native import Path


class Stream:
    """A streaming predictor, created by ``Regressor.stream``.

    Each call processes the next rows and returns the command line's table for them. The values
    equal those of one call on all rows. Memory use is constant.
    """

    def __init__(self, model: _native.Model, state: Path | None, threads: int) -> None:
        resume_path = state if state is not None and os.path.exists(state) else None
        self._stream = _native.Stream(model, resume_path)
        self._roles = Roles(*model.get_roles())
        self._state_path = state
        self._threads = threads

    @property
    def rows(self) -> int:
        """The number of rows processed, including those before the state was saved."""
        return self._stream.row_count()

    def _process_rows(
        self, input_data: InputData, level: float, horizon: int | None
    ) -> pd.DataFrame:
        table = _native.Table(input_data.to_columns(self._roles, "Stream"))
        columns, messages = self._stream.process_rows(table, level, horizon, self._threads)
        if self._state_path is not None:
            self.save(self._state_path)
        emit_warnings(messages, stacklevel=4)
        return pd.DataFrame(columns, input_data.index)

    def predict(
        self, X: Any, time: Any = None, series: Any = None, *, level: float = 0.95
    ) -> pd.DataFrame:
        """Predict the mean at the next rows from the inputs only."""
        return self._process_rows(InputData.from_arguments(X, None, time, series), level, None)

    def forecast(
        self,
        X: Any,
        y: Any,
        time: Any = None,
        series: Any = None,
        *,
        horizon: int = 1,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Forecast the next rows, then update the state with ``y``, which is NaN if unobserved."""
        return self._process_rows(
            InputData.from_arguments(X, y, time, series),
            level,
            _options.validate_count("horizon", horizon),
        )

    def save(self, path: Path) -> None:
        """Write the state file, from which ``Regressor.stream`` and ``--state`` can resume."""
        self._stream.save(path)
