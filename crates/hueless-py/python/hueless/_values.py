"""Conversion of any frame or column to pandas, and then to the extension module's values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from hueless._native import Array, Values

# Results of `pandas.api.types.infer_dtype` for columns of Python objects.
NUMERIC_TYPES = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
DATE_TYPES = {"datetime", "datetime64", "date"}
MAX_EXACT_INTEGER = 2**53


def _to_pandas_column(column: nw.Series[Any]) -> pd.Series:
    dtype = column.dtype
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        utc = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        zoned = pd.DatetimeIndex(utc, tz="UTC").tz_convert(dtype.time_zone)
        return pd.Series(zoned, name=column.name)
    if isinstance(dtype, nw.Categorical | nw.Enum):
        return pd.Series(column.to_list(), dtype="category", name=column.name)
    if dtype.is_integer() and column.null_count():
        return pd.Series(column.to_list(), dtype=object, name=column.name)
    return pd.Series(column.to_numpy(), name=column.name, copy=False)


def to_pandas_object(data: Any) -> Any:
    """Convert another library's frame or column to pandas. Return other objects unchanged."""
    if data is None or isinstance(data, np.ndarray | pd.DataFrame | pd.Series | pd.Index):
        return data
    wrapped = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        wrapped = wrapped.collect()
    if isinstance(wrapped, nw.DataFrame):
        return pd.DataFrame({name: _to_pandas_column(wrapped[name]) for name in wrapped.columns})
    if isinstance(wrapped, nw.Series):
        return _to_pandas_column(wrapped)
    # narwhals does not accept an unchunked Arrow array.
    return data.to_pandas(integer_object_nulls=True) if hasattr(data, "buffers") else data


def is_time_index(index: pd.Index | None) -> bool:
    return index is not None and (
        index.dtype.kind in "Mm" or index.inferred_type in {*DATE_TYPES, "period"}
    )


def get_zone_name(time: Any) -> str | None:
    """Return the IANA name of the time zone of ``time``, such as Europe/Berlin."""
    dtype = getattr(time, "dtype", None)
    zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)
    # Arrow gives the name, zoneinfo has a key, and pytz has a zone.
    return zone if isinstance(zone, str) else getattr(zone, "key", getattr(zone, "zone", None))


def _to_seconds(column: pd.Series) -> Array:
    epoch = pd.Timestamp(0, unit="s") if column.dtype.kind == "M" else pd.Timedelta(0, unit="s")
    return np.asarray((column - epoch).dt.total_seconds(), dtype=np.float64)


def _format_label(value: object) -> str:
    """Format ``value`` so that 2 and 2.0 match, since a NaN converts a column to floats."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _to_labels(column: pd.Series) -> list[str | None]:
    codes, levels = pd.factorize(column)
    # A missing value has the code -1.
    labels: list[str | None] = np.array([*map(_format_label, levels), None], dtype=object)[
        codes
    ].tolist()
    return labels


def to_native_values(column: Any) -> Values:
    if type(column) is np.ndarray and column.dtype.kind in "bf":
        return np.require(column, np.float64, ["ALIGNED"])
    has_none = isinstance(column, list | tuple) and any(value is None for value in column)
    column = pd.Series(column, dtype=object if has_none else None, copy=False)
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind in "Mm":
        column = column.array.__arrow_array__().to_pandas()
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    inferred = pd.api.types.infer_dtype(column) if column.dtype == object else None
    if inferred == "timedelta":
        column = pd.to_timedelta(column)
    # pandas has no dtype for mixed UTC offsets, so such times are passed as text.
    if (
        inferred in DATE_TYPES
        and len({getattr(time, "tzinfo", None) for time in column.dropna()}) < 2
    ):
        column = pd.to_datetime(column)
    if column.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if column.dtype.kind == "m":
        return _to_seconds(column)
    if column.dtype.kind == "M":
        local_seconds = _to_seconds(column.dt.tz_localize(None))
        if column.dt.tz is None:
            return local_seconds, None
        seconds = _to_seconds(column.dt.tz_convert(None))
        return seconds, np.nan_to_num(local_seconds - seconds).round().astype(np.int32)
    if column.dtype.kind not in "biuf" and inferred not in NUMERIC_TYPES:
        return _to_labels(column)
    numbers = np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))
    # Integers beyond float64 precision, such as IDs and epoch nanoseconds, are passed as text.
    is_integer = column.dtype.kind in "iu" or inferred == "integer"
    return (
        _to_labels(column) if is_integer and (abs(numbers) >= MAX_EXACT_INTEGER).any() else numbers
    )
