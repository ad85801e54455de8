"""The forecasts that the blends are made of, for one way of pooling."""

from typing import Any, NamedTuple

import numpy as np

from flockcast.forecasting.dynamics import direct
from flockcast.forecasting.factors import adjust
from flockcast.forecasting.history import History
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.smoothing import holt_winters, theta, trend_share
from flockcast.runtime.tiles import untiled


class Ingredients(NamedTuple):
    """Forecasts by the model behind them, and the size of their likely error. All (series, h)."""

    forecasts: dict[str, np.ndarray]
    spread: np.ndarray


def ingredients(history: History, pooling: Pooling, model: Any = None) -> Ingredients:
    """Regression, Theta and damped smoothing, all between the same seasons and covariates.

    One pool also gives a regression without the slowest cycle, in case that is only noise.
    """
    (adjusted, plain), m, h = adjust(history, pooling), history.season_length, history.h
    y, weight, _, future = adjusted
    path = direct(adjusted, m, pooling, model if pooling.pooled else None)
    forecasts = {
        "regression": path.mean * future,
        "theta": untiled(theta(y, weight, h, share=trend_share(y, weight)), len(future)) * future,
        "damped": untiled(holt_winters(y, weight, h), len(future)) * future,
    }
    if pooling.is_one_pool:
        forecasts["unseasonal"] = forecasts["regression"]
    if plain is not None:
        forecasts["unseasonal"] = direct(plain, m, pooling, model).mean * plain.future
    # Counts' errors grow more slowly than their level.
    spread = path.spread * future**0.75 * history.unit * ~history.closed
    return Ingredients({name: history.restore(ahead) for name, ahead in forecasts.items()}, spread)


def own_history(made: Ingredients) -> np.ndarray:
    """The `per_series` method: a plain mean, since learned weights would use the other series."""
    return np.mean(list(made.forecasts.values()), axis=0)
