"""Conversion of a call's arguments to named columns."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from hueless._values import is_time_index, to_native_values, to_pandas_object

if TYPE_CHECKING:
    from hueless._native import Values


class Roles(NamedTuple):
    """The column names, by role."""

    inputs: list[str]
    outputs: list[str]
    time: list[str]
    series: list[str]


def _make_unique(name: str, used_names: Collection[str]) -> str:
    return _make_unique(name + "_", used_names) if name in used_names else name


def _split_columns(data: Any, role: str, min_rows: int) -> tuple[list[Any], list[str] | None]:
    """Return the columns of a matrix or vector, and their names if all are strings."""
    if isinstance(data, pd.Series) and role == "y":
        data = data.to_frame()
    if isinstance(data, pd.DataFrame):
        has_names = all(isinstance(name, str) for name in data.columns)
        return [column for _, column in data.items()], list(data.columns) if has_names else None
    array = check_array(
        data,
        ensure_all_finite=False,
        ensure_2d=role == "X",
        ensure_min_samples=min_rows,
        input_name=role,
    )
    if isinstance(data, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(data), np.nan, array)
    return list(array.reshape(len(array), -1).T), None


def _get_series_columns(series: Any, X: Any) -> list[str]:
    """Return the column names in ``series``. A list with one item per row is labels instead."""
    is_list = isinstance(series, list | tuple) and all(isinstance(name, str) for name in series)
    if is_list and isinstance(X, pd.DataFrame) and len(series) != len(X):
        return list(series)
    return [series] if isinstance(series, str) else []


def generate_names(prefix: str, count: int) -> list[str]:
    """Return ``count`` default column names."""
    return ["y"] if (prefix, count) == ("y", 1) else [f"{prefix}{index}" for index in range(count)]


def build_weight_column(
    weights: Any, row_count: int, used_names: Collection[str]
) -> list[tuple[str, Values]]:
    """Return ``weights`` as one uniquely named column, or no column if it is None."""
    if weights is None:
        return []
    array = check_array(
        weights, ensure_2d=False, ensure_all_finite=False, dtype=float, input_name="sample_weight"
    )
    if array.shape != (row_count,):
        raise ValueError(f"sample_weight must have shape ({row_count},), got {array.shape}")
    return [(_make_unique("sample_weight", used_names), array)]


def build_baseline_columns(
    predictions: Any, used_names: Collection[str]
) -> list[tuple[str, Values]]:
    """Return external ``predictions`` as uniquely named columns."""
    columns, names = _split_columns(to_pandas_object(predictions), "y", 1)
    names = names or (["against"] if len(columns) == 1 else generate_names("against", len(columns)))
    return [
        (_make_unique(name, used_names), to_native_values(column))
        for name, column in zip(names, columns, strict=True)
    ]


@dataclass
class InputData:
    """The data arguments of one call, split into columns."""

    inputs: list[Any]
    input_names: list[str] | None
    outputs: list[Any]
    output_names: list[str] | None
    time: Any
    series: list[Any]
    index: pd.Index | None

    @classmethod
    def from_arguments(cls, X: Any, y: Any, time: Any, series: Any, min_rows: int = 1) -> InputData:
        index = X.index if isinstance(X, pd.DataFrame) else None
        X, y, time, series = map(to_pandas_object, (X, y, time, series))
        series_names = _get_series_columns(series, X)
        key_columns = [time, *series_names] if isinstance(time, str) else series_names
        for name in key_columns:
            if not isinstance(X, pd.DataFrame) or name not in X.columns:
                raise ValueError(f'X has no column named "{name}"')
        if series_names:
            series = X[series_names]
        if isinstance(time, str):
            time = X[time]
        elif time is None and is_time_index(index):
            time = index
        for role, argument in {"y": y, "time": time, "series": series}.items():
            # Rows are paired by position, so a permuted index would misalign them.
            if (
                index is not None
                and isinstance(argument, pd.Series | pd.DataFrame)
                and not argument.index.equals(index)
                and set(argument.index) == set(index)
            ):
                raise ValueError(f"{role} has the index of X in another order; align them first")
        inputs = _split_columns(X.drop(columns=key_columns) if key_columns else X, "X", min_rows)
        outputs = ([], None) if y is None else _split_columns(y, "y", min_rows)
        if isinstance(series, pd.DataFrame):
            labels = [column for _, column in series.items()]
        else:
            labels = [] if series is None else [series]
        return cls(*inputs, *outputs, time, labels, index)

    def assign_roles(self) -> Roles:
        """Assign unique column names for a new fit, keeping the caller's names where possible."""
        inputs = self.input_names or generate_names("x", len(self.inputs))
        used_names = list(inputs)

        def reserve_name(name: object, default: str) -> str:
            used_names.append(
                _make_unique(name if isinstance(name, str) and name else default, used_names)
            )
            return used_names[-1]

        outputs = [
            reserve_name(name, "y")
            for name in self.output_names or generate_names("y", len(self.outputs))
        ]
        time = [] if self.time is None else [reserve_name(getattr(self.time, "name", None), "time")]
        series = [reserve_name(getattr(labels, "name", None), "series") for labels in self.series]
        return Roles(inputs, outputs, time, series)

    def find_categorical_inputs(self, names: Sequence[str]) -> list[str]:
        pairs = zip(names, self.inputs, strict=True)
        return [name for name, column in pairs if isinstance(column.dtype, pd.CategoricalDtype)]

    def to_columns(self, roles: Roles, estimator_name: str) -> list[tuple[str, Values]]:
        """Return the columns named as in ``roles``, matched by name or else by position."""
        by_name = self.input_names is not None and (
            roles.inputs != generate_names("x", len(roles.inputs))
            or set(roles.inputs) <= set(self.input_names)
        )
        if not by_name and len(self.inputs) != len(roles.inputs):
            raise ValueError(
                f"X has {len(self.inputs)} features, "
                f"but {estimator_name} is expecting {len(roles.inputs)} features as input."
            )
        if self.outputs and len(self.outputs) != len(roles.outputs):
            raise ValueError(
                f"y has {len(self.outputs)} columns, but the model has {len(roles.outputs)} outputs"
            )
        if self.series and not roles.series:
            raise ValueError("the model was fitted without series; pass one time series at a time")
        if self.series and len(self.series) != len(roles.series):
            raise ValueError(f"the model's series are identified by the columns {roles.series}")
        if self.time is not None and self.time is not self.index and len(roles.time) > 1:
            raise ValueError(f"the model's time is in the columns {roles.time}; put them in X")

        inputs = (self.input_names or []) if by_name else roles.inputs
        outputs = (
            self.output_names
            if self.output_names and set(self.output_names) == set(roles.outputs)
            else roles.outputs
        )
        non_inputs = dict(zip(outputs, self.outputs, strict=False))
        # The index is used as the time only if X does not contain the model's time column.
        if (
            self.time is not None
            and len(roles.time) == 1
            and not (self.time is self.index and roles.time[0] in inputs)
        ):
            non_inputs[roles.time[0]] = self.time
        non_inputs.update(zip(roles.series, self.series, strict=False))
        columns = [
            pair for pair in zip(inputs, self.inputs, strict=True) if pair[0] not in non_inputs
        ]
        return [
            (name, to_native_values(column)) for name, column in [*columns, *non_inputs.items()]
        ]
