"""Nonlinear regression for time series with autocorrelated residuals."""

import logging

from hueless._backtest import Backtest, backtest
from hueless._bound import BoundSelector, BoundSummary, bound
from hueless._native import VERSION
from hueless._regressor import Regressor, load
from hueless._results import HuelessWarning, Interval, Summary
from hueless._stream import Stream

logging.getLogger("hueless").addHandler(logging.NullHandler())

__version__ = VERSION
__all__ = [
    "Backtest",
    "BoundSelector",
    "BoundSummary",
    "HuelessWarning",
    "Interval",
    "Regressor",
    "Stream",
    "Summary",
    "backtest",
    "bound",
    "load",
]
