"""A scikit-learn regressor in place of the pooled ridge regression."""

from typing import Any

import numpy as np

_MOST_EXAMPLES = 200_000


def examples(
    x: np.ndarray, trust: np.ndarray, weight: np.ndarray, steps: np.ndarray, share: float
) -> np.ndarray:
    """Rows of inputs, step and target. Drawn by weight, as not every regressor takes weights."""
    later = np.minimum(steps[:, None] + np.arange(trust.shape[1]), trust.shape[1])
    known = np.pad(trust, ((0, 0), (0, 1), (0, 0)))[:, later]
    chance = (known > 0) * weight[: len(x), None]
    chance *= min(2.0, share * _MOST_EXAMPLES / (chance.sum() + 1e-9))
    drawn = np.random.default_rng(0).random(chance.shape) < chance
    tile, place, period, lane = np.nonzero(drawn)
    target = x[:, -len(steps) :][drawn] / known[drawn]
    return np.column_stack([x[tile, : -len(steps), period, lane], steps[place], target])


def predicted_changes(
    model: Any, table: np.ndarray, last: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Fit a copy of `model` to the `examples` in `table`, and predict from the `last` inputs."""
    from sklearn.base import clone

    fitted = clone(model, safe=False).fit(table[:, :-1], table[:, -1])
    ahead = np.column_stack([last.repeat(len(steps), axis=0), np.tile(steps, len(last))])
    return np.reshape(fitted.predict(ahead), (len(last), len(steps)))
