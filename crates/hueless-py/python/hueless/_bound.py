"""Lower bounds on the estimation error, and feature selection."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from hueless import _native, _options
from hueless._columns import InputData, generate_names
from hueless._results import Summary, emit_warnings
from hueless._values import is_time_index, to_pandas_object

if TYPE_CHECKING:
    from hueless._native import Path

Inputs = Sequence[str | int]


class BoundSummary(Summary):
    """The result of :func:`bound`.

    ``noise_floor`` is each target's estimated irreducible mean squared error, with its interval.
    """

    def __init__(self, native_result: _native.Bound) -> None:
        # Saved pickles store this attribute by name.
        self._found = native_result
        super().__init__(native_result.format_summary())

    def report(self, path: Path) -> None:
        """Write the HTML report."""
        self._found.write_report(path)


def bound(
    X: Any,
    targets: Any,
    time: Any = None,
    series: Any = None,
    *,
    weights: Sequence[float] | None = None,
    groups: Sequence[Inputs] | None = None,
    keep: Inputs | None = None,
    steps: int | None = None,
    order_only: bool = False,
    memory: str = "auto",
    signal: str = "polynomial",
    noise: str = "full",
    random_state: int | np.random.RandomState | None = 0,
    n_jobs: int | None = None,
) -> BoundSummary:
    """Rank the inputs, and compute lower bounds on the error of any estimator of ``targets``.

    The parameters are the options of ``hueless bound``. Inputs in ``groups`` and ``keep`` are names
    or 0-based indices. ``time`` and ``series`` are as for :class:`Regressor`.
    """
    if targets is None:
        raise ValueError("bound requires y to be passed, but the target y is None")
    input_data = InputData.from_arguments(X, targets, time, series, min_rows=2)
    roles = input_data.assign_roles()

    def resolve_names(inputs: Inputs | None) -> list[str]:
        items = [inputs] if isinstance(inputs, str) else [] if inputs is None else inputs
        return [name if isinstance(name, str) else roles.inputs[name] for name in items]

    options = {
        "weights": [] if weights is None else list(weights),
        "groups": [resolve_names(group) for group in groups or []],
        "keep": resolve_names(keep),
        "steps": None if steps is None else _options.validate_count("steps", steps),
        "order_only": bool(order_only),
        "memory": str(memory),
        "signal": str(signal),
        "noise": str(noise),
        "seed": _options.resolve_seed(random_state),
    }
    summary = BoundSummary(
        _native.Bound.compute(
            _native.Table(input_data.to_columns(roles, "bound")),
            roles,
            options,
            _options.resolve_thread_count(n_jobs),
        )
    )
    emit_warnings(summary.warnings)
    return summary


class BoundSelector(SelectorMixin, BaseEstimator):
    """Feature selection by the ranking of :func:`bound`.

    Parameters
    ----------
    n_features_to_select : int or None
        The number of inputs to select; a group counts as one. None selects the smallest subset
        that performs as well as all inputs.
    weights, groups, keep, memory, random_state, n_jobs
        As for :func:`bound`. Pass ``memory="off"`` if the next step sees one row at a time.

    Attributes
    ----------
    support_ : ndarray of bool
        The mask of selected inputs.
    summary_ : BoundSummary
        The ranking, and also the bounds and errors if ``n_features_to_select`` is None.
    """

    __metadata_request__fit: ClassVar = {"time": True, "series": True}

    def __init__(
        self,
        n_features_to_select: int | None = None,
        *,
        weights: Sequence[float] | None = None,
        groups: Sequence[Inputs] | None = None,
        keep: Inputs | None = None,
        memory: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.weights = weights
        self.groups = groups
        self.keep = keep
        self.memory = memory
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, time: Any = None, series: Any = None) -> Self:
        """Rank the inputs by their information about ``y``."""
        options = self.get_params()
        steps = options.pop("n_features_to_select")
        self.summary_ = bound(
            X, y, time, series, steps=steps, order_only=steps is not None, **options
        )
        validate_data(self, to_pandas_object(X), skip_check_array=True)
        # Select at least one input, since the next pipeline step cannot use an empty matrix.
        selected = self.summary_.sufficient or [
            name for step in self.summary_.steps[: steps or 1] for name in step["columns"]
        ]
        self.support_ = np.isin(
            getattr(self, "feature_names_in_", generate_names("x", self.n_features_in_)), selected
        )
        return self

    def transform(self, X: Any) -> Any:
        """Return the selected inputs. A DataFrame with a time index keeps that index."""
        X = to_pandas_object(X)
        if not isinstance(X, pd.DataFrame) or not is_time_index(X.index):
            return super().transform(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return X.loc[:, self.get_support()]

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_
