"""The scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from hueless import _native, _options
from hueless._columns import InputData, Roles, build_weight_column, generate_names
from hueless._results import (
    Interval,
    Summary,
    build_curve_frame,
    build_interval_columns,
    emit_warnings,
)
from hueless._stream import Stream
from hueless._values import get_zone_name, to_pandas_object

if TYPE_CHECKING:
    from hueless._native import Array, Path, Values

Period = Literal["day", "month", "year", "series"]
ROUTED_METADATA = {"time": True, "series": True}


class Regressor(RegressorMixin, BaseEstimator):
    """Nonlinear regression for time series with autocorrelated residuals.

    The parameters are the options of ``hueless fit``. NaN is a missing value.

    Parameters
    ----------
    method : {"auto", "ml", "two-stage", "ols"}
        The estimator. "ml" fits one network and its noise model by maximum likelihood.
    hidden : "auto" or int
        The number of hidden tanh units; 0 is linear regression.
    states : "auto" or int
        The state dimension of the state-space models, which need ``time``; 0 disables them.
    order : "auto" or int
        The autoregressive (AR) order of the noise; 0 is white noise.
    decay : "auto" or float
        The weight decay (L2 penalty); 0 is the unpenalized likelihood.
    memory : {"auto", "off"}
        Whether to model input dynamics (lagged effects), which need ``time``.
    cycle : None, str or list of str
        Any of "day", "week" and "year": calendar cycles to add as seasonal inputs.
    category : None, str or list of str
        Numeric columns to treat as categorical.
    cumulative : None, str or list of str
        Cumulative columns, such as meters, to difference. "none" disables the check for them.
    zone : None or str
        The time zone of cycles, periods and naive times. None is the zone of ``time``.
    family : {"auto", "real", "positive", "counts"}
        The distribution family of the outputs. "positive" and "counts" are non-negative.
    bounds : None or (float or None, float or None)
        The lower and upper limits of the outputs, outside which no result lies. A limit of None is
        set by a floor or ceiling in the data, and an infinite one disables that.
    robust : bool
        Estimate a robust location instead of the mean, for data with outliers or outages.
    allow_drift : {"auto", "off"}
        Whether the noise may include a slow stochastic trend. This is ``--drift``, renamed because
        ``drift`` is a method.
    optimizer : {"lm", "cg"}
        Levenberg-Marquardt or conjugate gradient.
    random_state : int, RandomState or None
        The random seed.
    n_jobs : int or None
        The number of threads; None is all cores. Results do not depend on it.

    Attributes
    ----------
    n_features_in_ : int
        The number of inputs.
    feature_names_in_ : ndarray of str
        The input names, if ``X`` had column names.

    Notes
    -----
    ``time`` is numbers or datetimes, one per row, or the name of a column of ``X``. Without it, a
    pandas index of times is the time, and otherwise rows are consecutive steps. ``series`` labels
    independent time series, or names such columns. Both are routed as metadata by default.
    """

    __metadata_request__fit: ClassVar = ROUTED_METADATA
    __metadata_request__predict: ClassVar = ROUTED_METADATA
    # Before scikit-learn 1.8, a pipeline passes sample_weight on even when it is None.
    __metadata_request__score: ClassVar = {**ROUTED_METADATA, "sample_weight": True}

    def __init__(
        self,
        method: str = "auto",
        *,
        hidden: int | Literal["auto"] = "auto",
        states: int | Literal["auto"] = "auto",
        order: int | Literal["auto"] = "auto",
        decay: float | Literal["auto"] = "auto",
        memory: str = "auto",
        cycle: str | Sequence[str] | None = None,
        category: str | Sequence[str] | None = None,
        cumulative: str | Sequence[str] | None = None,
        zone: str | None = None,
        family: str = "auto",
        bounds: tuple[float | None, float | None] | None = None,
        robust: bool = False,
        allow_drift: str = "auto",
        optimizer: str = "lm",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.hidden = hidden
        self.states = states
        self.order = order
        self.decay = decay
        self.memory = memory
        self.cycle = cycle
        self.category = category
        self.cumulative = cumulative
        self.zone = zone
        self.family = family
        self.bounds = bounds
        self.robust = robust
        self.allow_drift = allow_drift
        self.optimizer = optimizer
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        # The training data are kept only for the report, and must not be pickled.
        return {name: value for name, value in super().__getstate__().items() if name != "_table"}

    def _set_fitted_model(self, model: _native.Model, is_1d: bool) -> Self:
        self.model_, self._flat = model, is_1d
        inputs = model.get_roles()[0]
        self.n_features_in_ = len(inputs)
        if inputs != generate_names("x", len(inputs)):
            self.feature_names_in_ = np.array(inputs, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    @property
    def _model(self) -> _native.Model:
        check_is_fitted(self)
        return self.model_

    @property
    def _threads(self) -> int:
        return _options.resolve_thread_count(self.n_jobs)

    def _build_table(
        self, X: Any, y: Any, time: Any, series: Any
    ) -> tuple[_native.Table, pd.Index | None]:
        roles = Roles(*self._model.get_roles())
        input_data = InputData.from_arguments(X, y, time, series)
        return _native.Table(input_data.to_columns(roles, type(self).__name__)), input_data.index

    def _resolve_input_name(self, input: str | int) -> str:
        return input if isinstance(input, str) else self._model.get_roles()[0][input]

    def _format_result(self, columns: Sequence[Array], index: pd.Index | None) -> Any:
        values = columns[0] if self._flat else np.column_stack(columns)
        if index is None:
            return values
        names = self._model.get_roles()[1]
        return (
            pd.Series(values, index, name=names[0], copy=False)
            if self._flat
            else pd.DataFrame(values, index, names)
        )

    def _prepare_fit(
        self, X: Any, y: Any, time: Any, series: Any, sample_weight: Any
    ) -> tuple[InputData, Roles, list[tuple[str, Values]], dict[str, Any]]:
        """Convert the arguments of a fit to the form that the extension module accepts."""
        if y is None:
            raise ValueError("Regressor requires y to be passed, but the target y is None")
        input_data = InputData.from_arguments(X, y, time, series, min_rows=2)
        roles = input_data.assign_roles()
        columns = input_data.to_columns(roles, type(self).__name__)
        weights = build_weight_column(
            sample_weight, len(input_data.outputs[0]), [name for name, _ in columns]
        )
        options = {
            "method": str(self.method),
            "hidden": _options.validate_count_or_auto("hidden", self.hidden),
            "states": _options.validate_count_or_auto("states", self.states),
            "order": _options.validate_count_or_auto("order", self.order),
            "decay": _options.validate_number_or_auto("decay", self.decay),
            "memory": str(self.memory),
            "cycles": _options.parse_choices(self.cycle),
            "categories": list(
                dict.fromkeys(
                    [
                        *input_data.find_categorical_inputs(roles.inputs),
                        *_options.parse_names(self.category),
                    ]
                )
            ),
            "cumulative": _options.parse_names(self.cumulative),
            "zone": get_zone_name(input_data.time) if self.zone is None else str(self.zone),
            "family": str(self.family),
            "bounds": _options.validate_bounds(self.bounds),
            "robust": bool(self.robust),
            "drift": str(self.allow_drift),
            "weights": weights[0][0] if weights else None,
            "optimizer": str(self.optimizer),
            "seed": _options.resolve_seed(self.random_state),
        }
        return input_data, roles, columns + weights, options

    def fit(
        self, X: Any, y: Any, time: Any = None, series: Any = None, sample_weight: Any = None
    ) -> Self:
        """Fit the mean function and the noise model.

        Text and categorical columns of a DataFrame are categorical inputs. A row's noise variance
        is inversely proportional to its ``sample_weight``.
        """
        _, roles, columns, options = self._prepare_fit(X, y, time, series, sample_weight)
        table = _native.Table(columns)
        self._set_fitted_model(
            _native.Model.fit(table, roles, options, self._threads),
            is_1d=np.asarray(to_pandas_object(y)).ndim == 1,
        )
        self._table = table
        emit_warnings(self.summary().warnings)
        return self

    def predict(self, X: Any, time: Any = None, series: Any = None, *, steady: bool = False) -> Any:
        """Predict the mean at each row from the inputs only; NaN where an input is missing.

        A model with input dynamics needs ``time``, unless ``steady`` requests the steady state.
        """
        roles, input_data = (
            Roles(*self._model.get_roles()),
            InputData.from_arguments(X, None, time, series),
        )
        columns = input_data.to_columns(roles, type(self).__name__)
        values, messages = self._model.predict_values(columns, steady, self._threads)
        emit_warnings(messages)
        return self._format_result(values, input_data.index)

    def predict_interval(
        self,
        X: Any,
        time: Any = None,
        series: Any = None,
        *,
        level: float = 0.95,
        kind: Literal["observation", "curve"] = "observation",
        steady: bool = False,
    ) -> Interval:
        """Return prediction intervals, or confidence intervals for the mean if ``kind="curve"``."""
        if kind not in ("observation", "curve"):
            raise ValueError(f'kind must be "observation" or "curve", got {kind!r}')
        table, index = self._build_table(X, None, time, series)
        bands, messages = self._model.predict_intervals(
            table, kind == "curve", level, steady, self._threads
        )
        emit_warnings(messages)
        return Interval(
            *(
                self._format_result([band[bound_index] for band in bands], index)
                for bound_index in (1, 2)
            )
        )

    def _forecast(
        self, X: Any, y: Any, time: Any, series: Any, level: float, horizon: int
    ) -> list[Any]:
        table, index = self._build_table(X, y, time, series)
        bands, messages = self._model.forecast(
            table, level, _options.validate_count("horizon", horizon), self._threads
        )
        emit_warnings(messages, stacklevel=4)
        return [self._format_result(columns, index) for columns in zip(*bands, strict=True)]

    def forecast(
        self, X: Any, y: Any, time: Any = None, series: Any = None, *, horizon: int = 1
    ) -> Any:
        """Forecast each row from its inputs and from ``y`` at least ``horizon`` steps earlier.

        Trailing rows whose ``y`` is NaN are future time steps.
        """
        return self._forecast(X, y, time, series, 0.95, horizon)[0]

    def forecast_interval(
        self,
        X: Any,
        y: Any,
        time: Any = None,
        series: Any = None,
        *,
        horizon: int = 1,
        level: float = 0.95,
    ) -> Interval:
        """Return the prediction interval of each forecast."""
        return Interval(*self._forecast(X, y, time, series, level, horizon)[1:])

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, time: Any = None, series: Any = None
    ) -> float:
        """Return the R² of ``predict`` on the rows without missing values."""
        fitted = np.asarray(self.predict(X, time, series))
        observed = self._model.get_observed_values(
            self._build_table(X, y, time, series)[0], self._threads
        )
        y_true, y_pred = np.column_stack(observed), fitted.reshape(len(fitted), -1)
        is_complete = ~np.isnan(y_true + y_pred).any(axis=1)
        weights = None if sample_weight is None else np.asarray(sample_weight)[is_complete]
        return float(r2_score(y_true[is_complete], y_pred[is_complete], sample_weight=weights))

    def drift(self, X: Any, y: Any, time: Any = None, series: Any = None) -> str:
        """Test for drift: compare RMSE, bias and coverage on these rows with those of the fit."""
        return "\n".join(
            self._model.check_drift(self._build_table(X, y, time, series)[0], self._threads)
        )

    def total(
        self,
        X: Any,
        time: Any = None,
        series: Any = None,
        *,
        by: Period | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Return the sum of the predictions with its interval, per period and overall."""
        periods, row_counts, bands, messages = self._model.compute_totals(
            self._build_table(X, None, time, series)[0], level, by, self._threads
        )
        emit_warnings(messages)
        columns = build_interval_columns(
            self._model.get_roles()[1], bands, ["_total", "_lo", "_hi"]
        )
        return pd.DataFrame({"period": periods, **columns, "rows": row_counts})

    def compare(
        self,
        X: Any,
        y: Any,
        time: Any = None,
        series: Any = None,
        *,
        by: Period | None = None,
        level: float = 0.95,
        report: Path | None = None,
    ) -> pd.DataFrame:
        """Return measured minus expected with its interval, per period and overall.

        If ``report`` is a path, the HTML report is written there.
        """
        table, _ = self._build_table(X, y, time, series)
        columns, messages = self._model.compare(table, level, by, report, self._threads)
        emit_warnings(messages)
        return pd.DataFrame(columns)

    def episodes(
        self, X: Any, y: Any, time: Any = None, series: Any = None, *, level: float = 0.95
    ) -> pd.DataFrame:
        """Return the segments whose mean shift is larger than the noise explains, largest first.

        ``start`` and ``end`` are times, or row positions if there is no time.
        """
        roles, input_data = (
            Roles(*self._model.get_roles()),
            InputData.from_arguments(X, y, time, series),
        )
        table = _native.Table(input_data.to_columns(roles, type(self).__name__))
        first_rows, last_rows, columns = self._model.find_episodes(table, level, self._threads)
        times = (
            pd.RangeIndex(len(input_data.outputs[0]))
            if input_data.time is None
            else pd.Index(input_data.time)
        )
        labels = zip(roles.series, input_data.series, strict=False)
        return pd.DataFrame(
            {
                "start": times.take(first_rows),
                "end": times.take(last_rows),
                **columns,
                **{name: pd.Index(column).take(first_rows) for name, column in labels},
            }
        )

    def fill(
        self, X: Any, y: Any, time: Any = None, series: Any = None, *, level: float = 0.95
    ) -> pd.DataFrame:
        """Impute missing values of ``y`` from the inputs and the surrounding observations."""
        table, index = self._build_table(X, y, time, series)
        columns, messages = self._model.fill(table, level, self._threads)
        emit_warnings(messages)
        return pd.DataFrame(columns, index)

    def stream(self, state: Path | None = None) -> Stream:
        """Return a streaming predictor that resumes from ``state`` and saves to it on each call."""
        return Stream(self._model, state, self._threads)

    def curve(
        self, input: str | int, *, by: str | int | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Return the steady-state partial effect of ``input``, a name or a 0-based index.

        "day", "week" and "year" name the cycles. ``by`` conditions on a few values of a second
        input, or on each series.
        """
        if by is None:
            return build_curve_frame(
                self._model.compute_curve(self._resolve_input_name(input), level)
            )
        name, curves = self._model.compute_curves_by(
            self._resolve_input_name(input), self._resolve_input_name(by), level, self._threads
        )
        frames = [build_curve_frame(curve).assign(**{name: label}) for label, curve in curves]
        return pd.concat(frames, ignore_index=True)

    def response(self, input: str | int, *, size: float = 1.0, level: float = 0.95) -> pd.DataFrame:
        """Return each output's step response to a sustained increase of ``size`` in ``input``.

        A level of a categorical input is named ``column=level``.
        """
        lag_count, bands = self._model.compute_response(
            self._resolve_input_name(input), size, level
        )
        columns = build_interval_columns(
            self._model.get_roles()[1], bands, ["_response", "_lo", "_hi"]
        )
        return pd.DataFrame({"lag": range(lag_count), **columns})

    def summary(self, *, verbose: bool = False) -> Summary:
        """Return the summary of the fit. ``verbose`` adds the model comparison to its text."""
        return Summary(self._model.format_summary(verbose))

    def report(self, path: Path) -> None:
        """Write the HTML report. A loaded or unpickled model has no data to plot."""
        self._model.write_report(path, getattr(self, "_table", None), self._threads)

    def save(self, path: Path) -> None:
        """Write the model file, which the command line can also load."""
        self._model.save(path)

    def export(self, path: Path, *, prefix: str = "hueless", level: float = 0.95) -> None:
        """Export the mean function and its intervals as C99. C names start with ``prefix``."""
        self._model.export(path, prefix, level)


def load(path: Path) -> Regressor:
    """Load a model file, saved by Python or by the command line, as a fitted Regressor."""
    model = _native.Model.load(path)
    options = model.get_options()
    hyperparameters = {name: options[name] for name in ("hidden", "states", "order", "decay")}
    regressor = Regressor(
        options["method"],
        memory=options["memory"],
        cycle=options["cycles"] or None,
        category=options["categories"] or None,
        cumulative=options["cumulative"] or None,
        zone=options["zone"],
        family=options["family"],
        bounds=None if options["bounds"] == (None, None) else options["bounds"],
        robust=options["robust"],
        allow_drift=options["drift"],
        optimizer=options["optimizer"],
        random_state=options["seed"],
        **{name: value for name, value in hyperparameters.items() if value is not None},
    )
    return regressor._set_fitted_model(model, is_1d=len(model.get_roles()[1]) == 1)
