"""Everything that multiplies a series' level: covariates, then each cycle of the calendar."""

from typing import NamedTuple

import numpy as np

from flockcast.forecasting.covariates import covariate_factors
from flockcast.forecasting.history import History
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.seasons import seasonal_factors
from flockcast.forecasting.task import Task

# The level and its dynamics are read from this many periods, or from 14 seasons if that is more.
_RECENT = 730


class Adjusted(NamedTuple):
    """Recent history with the factors divided out, and the factors to put back."""

    y: np.ndarray  # (series, periods)
    weight: np.ndarray  # 0 where unknown, and small where a small factor magnifies the noise
    future: np.ndarray  # (series, h)

    @classmethod
    def of(cls, history: History, factors: np.ndarray, season_length: int) -> "Adjusted":
        length = history.y.shape[1]
        span = slice(max(0, length - max(_RECENT, 14 * season_length)), length)
        y = history.y[:, span] / factors[:, span]
        weight = history.known[:, span] * factors[:, span].clip(0, 1)
        for row in np.flatnonzero(~weight.any(axis=1)):  # long silent: start from its last values
            last = np.flatnonzero(history.known[row])[-8:]
            y[row, 0], weight[row, 0] = history.y[row, last].sum() / factors[row, last].sum(), 1
        return cls(y, weight, factors[:, length:].copy())


def fit_factors(task: Task, history: History, pooling: Pooling) -> tuple[np.ndarray, np.ndarray]:
    """All factors, shaped (series, T + h), and the same without the slowest cycle."""
    length = history.y.shape[1]
    factors = np.ones((len(history.y), length + task.h), np.float32)
    if task.covariates:
        factors = covariate_factors(task, history, pooling)
    plainer = factors
    for cycle in task.cycles:
        if length > cycle.turn + 3 and (cycle.position[:length] >= 0).any():
            plainer = factors  # first, to free the ones before
            factors = seasonal_factors(history, plainer, cycle, pooling)
    return factors, plainer
