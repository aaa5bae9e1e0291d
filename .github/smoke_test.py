"""Checks that the installed wheel can fit, predict, save and load a model."""

import tempfile
from pathlib import Path

import numpy as np

import hueless

rng = np.random.default_rng(0)
x = rng.uniform(-1, 1, size=(400, 2))
true_mean = np.tanh(3 * x[:, 0]) + x[:, 1]
model = hueless.Regressor().fit(x, true_mean + rng.normal(scale=0.1, size=len(x)))

predictions = model.predict(x)
rmse = np.sqrt(np.mean((predictions - true_mean) ** 2))
assert rmse < 0.05, rmse
low, high = model.predict_interval(x)
np.testing.assert_array_less(low, predictions)
np.testing.assert_array_less(predictions, high)

with tempfile.TemporaryDirectory() as directory:
    model_path = Path(directory, "model.hueless")
    model.save(model_path)
    np.testing.assert_array_equal(hueless.load(model_path).predict(x), predictions)
print(model.summary())
