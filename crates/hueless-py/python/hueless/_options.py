"""Validation and conversion of scikit-learn style parameters."""

from collections.abc import Iterable
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np
from joblib import cpu_count
from sklearn.utils import check_random_state

MAX_COUNT = 2**63 - 1


def validate_count(name: str, value: Any) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not 0 <= int(value) <= MAX_COUNT
    ):
        raise ValueError(f"{name} must be a non-negative integer, got {value!r}")
    return int(value)


def validate_count_or_auto(name: str, value: Any) -> int | None:
    return None if value in ("auto", None) else validate_count(name, value)


def validate_number_or_auto(name: str, value: Any) -> float | None:
    if value in ("auto", None):
        return None
    if not isinstance(value, Real):
        raise ValueError(f'{name} must be "auto" or a number, got {value!r}')
    return float(value)


def validate_bounds(value: Any) -> tuple[float | None, float | None]:
    limits = list(value) if isinstance(value, Iterable) else [None, None] if value is None else []
    if len(limits) != 2 or not all(limit is None or isinstance(limit, Real) for limit in limits):
        raise ValueError(f"bounds must be None or a pair of numbers or None, got {value!r}")
    low, high = (None if limit is None else float(limit) for limit in limits)
    return low, high


def parse_choices(value: str | Iterable[str] | None) -> list[str]:
    """Convert a comma-separated string or an iterable to a list."""
    return value.split(",") if isinstance(value, str) else [str(choice) for choice in value or []]


def parse_names(value: str | Iterable[str] | None) -> list[str]:
    """Convert one name, which may contain commas, or an iterable to a list."""
    return [value] if isinstance(value, str) else parse_choices(value)


def resolve_seed(random_state: int | np.random.RandomState | None) -> int:
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31 - 1))
    return validate_count("random_state", random_state)


def resolve_thread_count(n_jobs: int | None) -> int:
    """Convert ``n_jobs`` as joblib does, except that None means all cores."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer, got {n_jobs!r}")
    requested = -1 if n_jobs is None else int(n_jobs)
    return requested if requested > 0 else max(_get_core_count() + 1 + requested, 1)


@cache
def _get_core_count() -> int:
    return int(cpu_count())
