"""Result types and their conversion to pandas."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

if TYPE_CHECKING:
    from hueless._native import Array, Bands, Curve


class HuelessWarning(UserWarning):
    """A non-fatal problem, which the command line prints as a warning or a note."""


class Interval(NamedTuple):
    """The lower and upper bounds of an interval, each shaped like a prediction."""

    low: Any
    high: Any


class Summary(dict[str, Any]):
    """The JSON summary as a dictionary, whose keys are also attributes.

    Its ``repr`` is the command line's text, and it renders as HTML in a notebook.
    """

    def __init__(self, renderings: Sequence[str]) -> None:
        json_text, self._text, self._html = renderings
        super().__init__(json.loads(json_text))

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return self._html


def emit_warnings(messages: Iterable[str], stacklevel: int = 3) -> None:
    for message in messages:
        warnings.warn(message, HuelessWarning, stacklevel=stacklevel)


def build_interval_columns(
    outputs: Sequence[str], bands: Bands, suffixes: Sequence[str]
) -> dict[str, Array]:
    """Return the columns of a result table, with the same names as on the command line."""
    return {
        name + suffix: values
        for name, band in zip(outputs, bands, strict=True)
        for suffix, values in zip(suffixes, band, strict=True)
    }


def build_curve_frame(curve: Curve) -> pd.DataFrame:
    name, values, is_calendar, levels, columns = curve
    grid = pd.to_datetime(values, unit="s") if is_calendar else levels or values
    return pd.DataFrame({name: grid, **columns})
