"""Methods that need no groups: the baselines, statsmodels' models, and the user's own."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from flockcast.forecasting.smoothing import DAMPED, holt_winters
from flockcast.forecasting.task import Task


@dataclass(frozen=True)
class Method:
    """A forecasting method of your own: `predict(task)` gives an array shaped (series, h)."""

    name: str
    predict: Callable[[Task], np.ndarray]


def seasonal_naive(task: Task) -> np.ndarray:
    """The latest value at the same point of the season, or else the latest value."""
    y, m = task.y, task.season_length
    ahead = np.repeat(_latest(y)[:, None], task.h, axis=1)
    for step in range(min(task.h, m)):
        same = y[:, (y.shape[1] + step) % m :: m]
        if same.size:
            found = _latest(same)[:, None]
            ahead[:, step::m] = np.where(np.isnan(found), ahead[:, step::m], found)
    return ahead


def _latest(y: np.ndarray) -> np.ndarray:
    return y[np.arange(len(y)), -1 - np.isfinite(y[:, ::-1]).argmax(axis=1)]


def ets(task: Task) -> np.ndarray:
    ahead = np.empty((len(task.y), task.h))
    weight = np.isfinite(task.y).astype(float)
    holt_winters(np.nan_to_num(task.y), weight, weight, DAMPED, 1, 1.0, ahead)
    return ahead


BUILT_IN = {"seasonal_naive": seasonal_naive, "ets": ets}
