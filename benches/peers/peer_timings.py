"""Times hueless against one peer at a time. Each benchmark also checks that the results agree."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from scipy.optimize import OptimizeResult, minimize
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.regression.mixed_linear_model import MixedLM
from statsmodels.tsa.statespace.sarimax import SARIMAX
from statsmodels.tsa.statespace.structural import UnobservedComponents

import hueless
from workloads import (
    compute_centered_mse,
    compute_true_mean,
    simulate_ar_noise,
    simulate_arrays,
    time_call,
)

jax.config.update("jax_enable_x64", True)

GAMM_SCRIPT = """
suppressMessages(library(mgcv))
paths <- commandArgs(TRUE); train <- read.csv(paths[1])
timing <- system.time(model <- gamm(y ~ te(a, b), data = train, correlation = corAR1()))
cat(timing[["elapsed"]], predict(model$gam, read.csv(paths[2])))
"""


class Timing(NamedTuple):
    task: str
    peer_seconds: float
    hueless_seconds: float
    # How the two results compare.
    check: str


@dataclass
class Paths:
    binary: Path
    scratch: Path


def compute_ar1_cost(
    parameters: jax.Array, x: jax.Array, y: jax.Array, unit_count: int, has_linear_term: bool
) -> jax.Array:
    """Return the exact negative log-likelihood. `parameters` is the weights, atanh φ and log σ²."""
    hidden_weight_count = unit_count * (x.shape[1] + 1)
    hidden_weights = parameters[:hidden_weight_count].reshape(unit_count, -1)
    output_weights = parameters[hidden_weight_count:-2]
    activations = jnp.tanh(x @ hidden_weights[:, :-1].T + hidden_weights[:, -1])
    fitted = activations @ output_weights[:unit_count] + output_weights[-1]
    residuals = y - fitted - (x @ output_weights[unit_count:-1] if has_linear_term else 0)
    phi, log_variance = jnp.tanh(parameters[-2]), parameters[-1]
    innovations = residuals[1:] - phi * residuals[:-1]
    sum_of_squares = jnp.sum(innovations**2) + (1 - phi**2) * residuals[0] ** 2
    return 0.5 * (
        len(y) * (jnp.log(2 * jnp.pi) + log_variance)
        - jnp.log(1 - phi**2)
        + sum_of_squares / jnp.exp(log_variance)
    )


compute_cost_and_gradient = jax.jit(jax.value_and_grad(compute_ar1_cost), static_argnums=(3, 4))


def time_kernel(paths: Paths) -> Iterator[Timing]:
    problem_path = paths.scratch / "problem"
    for row_count in (10**power for power in range(2, 7)):
        command = [paths.binary.with_name("kernel"), str(row_count), problem_path]
        result = json.loads(subprocess.check_output(command))
        columns = np.fromfile(problem_path).reshape(-1, row_count)
        x, y, unit_count = jnp.array(columns[:-1].T), jnp.array(columns[-1]), result["unit_count"]
        parameters = jnp.array(
            [*result["weights"], np.arctanh(result["phi"]), np.log(result["variance"])]
        )
        evaluate = partial(compute_cost_and_gradient, parameters, x, y, unit_count, False)
        cost, gradient = evaluate()
        np.testing.assert_allclose(
            [cost, *gradient[:-2]], [result["cost"], *result["gradient"]], rtol=1e-7
        )
        peer_seconds, _ = time_call(lambda evaluate=evaluate: jax.block_until_ready(evaluate()))
        # Two multiply-adds per weight, and 30 operations per tanh with its derivative.
        flop_count = row_count * (4 * len(result["weights"]) + 30 * unit_count)
        for level in reversed(result["simd_levels"]):
            peak_fraction = flop_count / level["seconds"] / level["peak_flops"]
            bit_count = 64 * level["lane_count"]
            yield Timing(
                f"Likelihood and gradient, {row_count:,} rows, {bit_count}-bit SIMD; JAX",
                peer_seconds,
                level["seconds"],
                f"same values; {peak_fraction:.0%} of one core's peak",
            )


def make_stop_callback(target_cost: float) -> Callable[[OptimizeResult], None]:
    def stop_at_target(intermediate_result: OptimizeResult) -> None:
        if intermediate_result.fun <= target_cost:
            raise StopIteration

    return stop_at_target


def time_network_fit(_: Paths) -> Iterator[Timing]:
    """The peer stops within 1 of hueless's log-likelihood. Its compilation is not timed."""
    unit_count = 4
    for row_count in (1000, 10_000):
        x, y = simulate_arrays(row_count)
        regressor = hueless.Regressor("ml", hidden=unit_count, order=1, decay=0)
        hueless_seconds, model = time_call(partial(regressor.fit, x, y))
        target_cost = 1 - model.summary().log_likelihood + row_count * -np.log(y.std())
        data = jnp.array((x - x.mean(0)) / x.std(0)), jnp.array((y - y.mean()) / y.std())

        def evaluate_objective(parameters: np.ndarray, data: tuple[jax.Array, ...] = data) -> tuple:
            cost, gradient = compute_cost_and_gradient(parameters, *data, unit_count, True)
            return float(cost), np.asarray(gradient)

        initial_points = np.random.default_rng(0).normal(size=(7, 4 * unit_count + 5)) / 2
        evaluate_objective(initial_points[0])
        callback = make_stop_callback(target_cost)
        solve = partial(
            minimize, evaluate_objective, jac=True, method="L-BFGS-B", callback=callback
        )
        runs = [time_call(partial(solve, point), min_seconds=1e-9) for point in initial_points]
        success_count = sum(result.fun <= target_cost for _, result in runs)
        # Failed starts count towards the time, as they would for a user.
        peer_seconds = sum(seconds for seconds, _ in runs) / max(success_count, 1)
        yield Timing(
            f"4 units with AR(1) noise, {row_count:,} rows; JAX with L-BFGS",
            peer_seconds,
            hueless_seconds,
            f"{success_count} of its 7 starts reached hueless's likelihood",
        )


def time_linear_fit(_: Paths) -> Iterator[Timing]:
    for row_count in (10_000, 100_000):
        rng = np.random.default_rng(0)
        x = rng.normal(size=(row_count, 4))
        y = x @ [1, -1, 0.5, 0] + simulate_ar_noise(rng, row_count, (1.2, -0.4))
        regressor = hueless.Regressor("ml", hidden=0, order=2, decay=0)
        hueless_seconds, model = time_call(partial(regressor.fit, x, y))
        peer = SARIMAX(y, np.c_[np.ones(row_count), x], order=(2, 0, 0))
        peer_seconds, peer_fit = time_call(partial(peer.fit, disp=False))
        log_likelihood_gain = model.summary().log_likelihood - peer_fit.llf
        assert log_likelihood_gain > -1e-3, log_likelihood_gain
        yield Timing(
            f"Linear model with AR(2) noise, {row_count:,} rows; SARIMAX",
            peer_seconds,
            hueless_seconds,
            f"hueless's log-likelihood is {log_likelihood_gain:.1g} higher",
        )


def time_default_fit(_: Paths) -> Iterator[Timing]:
    peer = make_pipeline(StandardScaler(), MLPRegressor(random_state=0))
    for row_count in (1000, 10_000, 100_000):
        runs = [
            [
                time_call(partial(model.fit, *simulate_arrays(row_count, seed=seed)), 0.3)[0],
                compute_centered_mse(model.predict),
            ]
            for seed in range(3)
            for model in (peer, hueless.Regressor())
        ]
        means = np.reshape(runs, (-1, 2, 2)).mean(axis=0)
        (peer_seconds, peer_mse), (hueless_seconds, hueless_mse) = means
        yield Timing(
            f"Default fit, {row_count:,} rows; scikit-learn's default MLP",
            peer_seconds,
            hueless_seconds,
            f"MSE ratio {hueless_mse / peer_mse:.3f}",
        )


def time_gamm_fit(paths: Paths) -> Iterator[Timing]:
    if not shutil.which("Rscript"):
        print("skipping mgcv, because Rscript is not on PATH", file=sys.stderr)
        return
    (x, y), (test_x, _) = simulate_arrays(1000), simulate_arrays(2000, seed=1)
    train_path, test_path = paths.scratch / "train.csv", paths.scratch / "test.csv"
    pd.DataFrame(x, columns=["a", "b"]).assign(y=y).to_csv(train_path)
    pd.DataFrame(test_x, columns=["a", "b"]).to_csv(test_path)
    output = subprocess.check_output(["Rscript", "-e", GAMM_SCRIPT, train_path, test_path])
    peer_seconds, *peer_predictions = map(float, output.split())
    hueless_seconds, model = time_call(partial(hueless.Regressor().fit, x, y))
    true_mean = compute_true_mean(test_x)
    mse_ratio = np.var(model.predict(test_x) - true_mean) / np.var(peer_predictions - true_mean)
    yield Timing(
        "Default fit, 1,000 rows; mgcv's gamm with corAR1",
        peer_seconds,
        hueless_seconds,
        f"MSE ratio {mse_ratio:.2f}",
    )


def time_random_effects_fit(_: Paths) -> Iterator[Timing]:
    rng = np.random.default_rng(0)
    labels, x = np.repeat(np.arange(1000), 100), rng.normal(size=100_000)
    intercepts, slopes = rng.normal(size=1000), 1 + 0.5 * rng.normal(size=1000)
    y = intercepts[labels] + slopes[labels] * x + rng.normal(size=len(x))
    regressor = hueless.Regressor(hidden=0, order=0, allow_drift="off")
    hueless_seconds, model = time_call(partial(regressor.fit, x[:, None], y, series=labels))
    design = np.c_[np.ones(len(x)), x]
    peer_seconds, peer_fit = time_call(lambda: MixedLM(y, design, labels, design).fit())
    summary = model.summary()
    random_effects = summary.details[0]["series"]
    variances = random_effects["level_variance"], random_effects["slope_variances"][0][1]
    np.testing.assert_allclose(
        [summary.effects[0]["slope"], *variances],
        [peer_fit.fe_params[1], *np.diag(peer_fit.cov_re)],
        rtol=0.02,
    )
    task = "Random intercepts and slopes, 1,000 series of 100 rows; MixedLM"
    yield Timing(task, peer_seconds, hueless_seconds, "same estimates")


def time_trend_fit(_: Paths) -> Iterator[Timing]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100_000, 1))
    y = 2 * x[:, 0] + 0.05 * rng.normal(size=len(x)).cumsum() + rng.normal(size=len(x))
    hueless_seconds, model = time_call(partial(hueless.Regressor(hidden=0).fit, x, y))
    peer = UnobservedComponents(y, "local linear trend", exog=x)
    peer_seconds, peer_fit = time_call(partial(peer.fit, disp=False, cov_type="none"))
    slope, peer_slope = model.summary().effects[0]["slope"], peer_fit.params[-1]
    yield Timing(
        "Linear model with a local linear trend, 100,000 rows; UnobservedComponents",
        peer_seconds,
        hueless_seconds,
        f"a true slope of 2 is estimated as {slope:.3f}, and as {peer_slope:.3f} by the peer",
    )


def time_prediction(_: Paths) -> Iterator[Timing]:
    for input_count, unit_count in ((4, 8), (16, 32)):
        x, y = simulate_arrays(2000, input_count)
        test_x, _ = simulate_arrays(1_000_000, input_count, seed=1)
        models = (
            MLPRegressor(hidden_layer_sizes=(unit_count,), activation="tanh", random_state=0),
            hueless.Regressor("ml", hidden=unit_count),
        )
        peer_seconds, hueless_seconds = (
            time_call(partial(model.fit(x, y).predict, test_x))[0] for model in models
        )
        yield Timing(
            f"`predict`, 1,000,000 rows, {input_count} inputs, {unit_count} units; scikit-learn",
            peer_seconds,
            hueless_seconds,
            "same network size",
        )


def time_csv_reading(paths: Paths) -> Iterator[Timing]:
    """hueless also parses the dates, which pandas leaves as text."""
    x, y = simulate_arrays(1_000_000, 8)
    table, csv_path = pd.DataFrame(np.c_[x, y]).add_prefix("x"), paths.scratch / "large.csv"
    dated_table = table.round(4).assign(time=pd.date_range("2020", periods=len(y), freq="min"))
    for name, content in {"4 decimals and dates": dated_table, "17 digits": table}.items():
        content.to_csv(csv_path, index=False)
        peer_seconds, peer_table = time_call(partial(pd.read_csv, csv_path), 3)
        command = [paths.binary.with_name("read"), csv_path]
        runs = np.array([subprocess.check_output(command).split() for _ in range(9)], dtype=float)
        np.testing.assert_allclose(runs[0, 1:], peer_table.sum(numeric_only=True))
        task = f"Reading 1,000,000 rows of {name}; pandas"
        yield Timing(task, peer_seconds, np.median(runs[:, 0]), "same sums")


# The keys are values of `--only`.
BENCHMARKS = {
    "kernel": time_kernel,
    "network": time_network_fit,
    "linear": time_linear_fit,
    "default": time_default_fit,
    "gamm": time_gamm_fit,
    "series": time_random_effects_fit,
    "drift": time_trend_fit,
    "predict": time_prediction,
    "reading": time_csv_reading,
}
