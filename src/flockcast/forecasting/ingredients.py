"""The forecasts that the blends are made of, for one way of pooling."""

from typing import Any, NamedTuple

import numpy as np

from flockcast.forecasting.dynamics import direct
from flockcast.forecasting.factors import Adjusted, fit_factors
from flockcast.forecasting.history import History
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.smoothing import holt_winters, theta, trend_share
from flockcast.forecasting.task import Task


class Ingredients(NamedTuple):
    """Forecasts by the model behind them, and the size of their likely error. All (series, h)."""

    forecasts: dict[str, np.ndarray]
    spread: np.ndarray


def ingredients(task: Task, pooling: Pooling, model: Any = None) -> Ingredients:
    """Regression, Theta and damped smoothing, all between the same seasons and covariates.

    One pool also gives a regression without the slowest cycle, in case that is only noise.
    """
    history, m = History.of(task, pooled=pooling.pooled), task.season_length
    factors, plainer = fit_factors(task, history, pooling)
    y, weight, future = adjusted = Adjusted.of(history, factors, m)
    path = direct(adjusted, history.sparsity, m, pooling, model if pooling.pooled else None)
    forecasts = {
        "regression": path.mean * future,
        "theta": theta(y, weight, task.h, share=trend_share(y, weight)) * future,
        "damped": holt_winters(y, weight, task.h) * future,
    }
    if pooling.is_one_pool:
        forecasts["unseasonal"] = forecasts["regression"]
        if plainer is not factors:
            plain = Adjusted.of(history, plainer, m)
            level = direct(plain, history.sparsity, m, pooling, model).mean
            forecasts["unseasonal"] = level * plain.future
    # Counts' errors grow more slowly than their level.
    spread = path.spread * future**0.75 * history.unit * ~history.closed
    return Ingredients({name: history.restore(ahead) for name, ahead in forecasts.items()}, spread)


def own_history(made: Ingredients) -> np.ndarray:
    """The `per_series` method: a plain mean, since learned weights would use the other series."""
    return np.mean(list(made.forecasts.values()), axis=0)
