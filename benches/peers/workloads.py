"""Simulated datasets and timing helpers."""

from collections.abc import Callable
from time import perf_counter
from typing import TypeVar

import numpy as np
from scipy.signal import lfilter

Result = TypeVar("Result")


def time_call(function: Callable[[], Result], min_seconds: float = 1.0) -> tuple[float, Result]:
    """Call `function` for at least `min_seconds`. Return the median time and the last result."""
    durations: list[float] = []
    while sum(durations) < min_seconds:
        start = perf_counter()
        result = function()
        durations.append(perf_counter() - start)
    return float(np.median(durations)), result


def format_duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def simulate_ar_noise(
    rng: np.random.Generator, row_count: int, phi: tuple[float, ...] = (0.9,)
) -> np.ndarray:
    noise = lfilter([1], [1, *(-np.array(phi))], rng.normal(size=row_count + 500))[500:]
    return 0.5 * noise / noise.std()


def compute_true_mean(x: np.ndarray) -> np.ndarray:
    """Return a damped sine of the first two inputs, plus quadratic terms of inputs 2 to 8."""
    a, b = x[:, 0], x[:, min(1, x.shape[1] - 1)]
    return 1.5 * np.sin(5 * a) * np.exp(-b) + 2 * b**2 + 0.5 * (x[:, 2:8] ** 2).sum(axis=1)


def simulate_arrays(
    row_count: int, input_count: int = 2, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(row_count, input_count))
    return x, compute_true_mean(x) + simulate_ar_noise(rng, row_count)


def compute_centered_mse(
    predict: Callable[[np.ndarray], np.ndarray], input_count: int = 2
) -> float:
    """Return the variance of `predict` minus the true mean, on test inputs."""
    x = np.random.default_rng(12345).uniform(size=(2000, input_count))
    return float(np.var(predict(x) - compute_true_mean(x)))
