"""The strongest peer: the average of five GRUs, one per fold, with a shared early stop."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

from protocol import MAX_ROWS

UNIT_COUNT = 16
FOLD_COUNT = 5
# Every dataset is padded to one shape, so that JAX compiles once.
MAX_INPUTS = 12
# The first half of a window is burn-in, and is excluded from the loss.
WINDOW_STEPS = 192
BATCH_SIZE = 12
ROUND_COUNT = 24
UPDATES_PER_ROUND = 25
LEARNING_RATE_SCHEDULE = optax.cosine_decay_schedule(0.015, ROUND_COUNT * UPDATES_PER_ROUND, 0.05)
OPTIMIZER = optax.chain(
    optax.clip_by_global_norm(1.0), optax.adamw(LEARNING_RATE_SCHEDULE, weight_decay=0.03)
)

Weights = dict[str, jax.Array]


def initialize_weights(key: jax.Array) -> Weights:
    shapes_and_scales = {
        "gate_input": ((MAX_INPUTS, 3, UNIT_COUNT), 0.25),
        "gate_recurrent": ((UNIT_COUNT, 3, UNIT_COUNT), 0.15),
        "output": ((UNIT_COUNT,), 0.05),
        "skip": ((MAX_INPUTS + 1,), 0.0),
    }
    keys = dict(zip(shapes_and_scales, jax.random.split(key, len(shapes_and_scales)), strict=True))
    weights = {
        name: scale * jax.random.normal(keys[name], shape, "float32")
        for name, (shape, scale) in shapes_and_scales.items()
    }
    log_time_constants = jnp.log(jnp.geomspace(1.5, 100, UNIT_COUNT, dtype="float32"))
    return {**weights, "bias": jnp.zeros((3, UNIT_COUNT), "float32").at[0].set(-log_time_constants)}


def simulate_gru(weights: Weights, x: jax.Array) -> jax.Array:
    """Return the output at each step, for `x` of shape (steps, sequences, inputs)."""

    def update_state(state: jax.Array, input_term: jax.Array) -> tuple[jax.Array, jax.Array]:
        recurrent_term = jnp.tensordot(state, weights["gate_recurrent"], 1)
        gates = jax.nn.sigmoid(input_term[:, :2] + recurrent_term[:, :2])
        candidate = jnp.tanh(input_term[:, 2] + gates[:, 1] * recurrent_term[:, 2])
        state += gates[:, 0] * (candidate - state)
        return state, state

    input_terms = jnp.tensordot(x, weights["gate_input"], 1) + weights["bias"]
    initial_state = jnp.zeros((x.shape[1], UNIT_COUNT), "float32")
    states = jax.lax.scan(update_state, initial_state, input_terms)[1]
    return states @ weights["output"] + x @ weights["skip"][1:] + weights["skip"][0]


@jax.jit
def train_fold(
    key: jax.Array, x: jax.Array, y: jax.Array, loss_mask: jax.Array, row_count: int
) -> jax.Array:
    """Train on the rows in `loss_mask`, and return every row's prediction after each round."""
    burn_in = WINDOW_STEPS // 2

    def compute_loss(weights: Weights, rows: jax.Array) -> jax.Array:
        squared_errors = loss_mask[rows] * (simulate_gru(weights, x[rows]) - y[rows]) ** 2
        return squared_errors[burn_in:].mean()

    def update_weights(carry: tuple, key: jax.Array) -> tuple[tuple, None]:
        weights, optimizer_state = carry
        centers = jax.random.randint(key, (BATCH_SIZE,), -burn_in // 2, row_count - burn_in // 2)
        rows = jnp.clip(centers + jnp.arange(-burn_in, burn_in)[:, None], 0, MAX_ROWS)
        gradient = jax.grad(compute_loss)(weights, rows)
        updates, optimizer_state = OPTIMIZER.update(gradient, optimizer_state, weights)
        return (optax.apply_updates(weights, updates), optimizer_state), None

    def train_round(carry: tuple, key: jax.Array) -> tuple[tuple, jax.Array]:
        carry = jax.lax.scan(update_weights, carry, jax.random.split(key, UPDATES_PER_ROUND))[0]
        padded_x = x[jnp.maximum(jnp.arange(-burn_in, MAX_ROWS), 0), None]
        return carry, simulate_gru(carry[0], padded_x)[burn_in:, 0]

    weights = initialize_weights(key)
    round_keys = jax.random.split(key, ROUND_COUNT)
    return jax.lax.scan(train_round, (weights, OPTIMIZER.init(weights)), round_keys)[1]


def fit_predict_gru(x: np.ndarray, y: np.ndarray, is_train: np.ndarray) -> np.ndarray:
    row_count = len(y)
    padding = (0, MAX_ROWS + 1 - row_count)
    inputs = np.zeros((MAX_ROWS + 1, MAX_INPUTS), "float32")
    inputs[:row_count, : x.shape[1]] = x
    outputs = np.pad(np.where(is_train, y, 0), padding).astype("float32")
    fold_predictions, errors_by_round = [], np.zeros(ROUND_COUNT)
    for fold, validation_rows in enumerate(np.array_split(np.flatnonzero(is_train), FOLD_COUNT)):
        loss_mask = np.pad(is_train, padding).astype("float32")
        # Negative indices are clipped to row 0, which would otherwise count many times.
        loss_mask[validation_rows] = loss_mask[0] = 0
        key = jax.random.key(fold)
        predictions = np.asarray(train_fold(key, inputs, outputs, loss_mask, row_count))
        fold_predictions.append(predictions)
        errors_by_round += np.mean(
            (predictions[:, validation_rows] - y[validation_rows]) ** 2, axis=1
        )
    return np.mean(fold_predictions, axis=0, dtype=float)[errors_by_round.argmin(), :row_count]
