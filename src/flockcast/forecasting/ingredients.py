"""The forecasts that the blends are made of, for one way of pooling."""

from typing import Any, NamedTuple

import numpy as np

from flockcast.forecasting.dynamics import direct
from flockcast.forecasting.factors import adjust
from flockcast.forecasting.history import History
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.smoothing import holt_winters, judge_steps, theta
from flockcast.runtime.tiles import untiled


class Ingredients(NamedTuple):
    """Forecasts by the model behind them, and the size of their likely error. All (series, h)."""

    forecasts: dict[str, np.ndarray]
    spread: np.ndarray


def ingredients(history: History, pooling: Pooling, model: Any = None) -> Ingredients:
    """Regression, Theta and damped smoothing, all between the same seasons and covariates.

    One pool also gives regressions that trust those less, in case they are partly noise.
    """
    (adjusted, doubts), m, h = adjust(history, pooling), history.season_length, history.h
    (y, weight, _, future), n = adjusted, len(history.y)
    path = direct(adjusted, m, pooling, model if pooling.pooled else None)
    trend, momentum = judge_steps(y, weight)
    damped = untiled(holt_winters(y, weight, h), n)
    handover = _handover(untiled(momentum, n), pooling)
    forecasts = {
        "regression": (path.mean + handover * (damped - path.mean)) * future,
        "theta": untiled(theta(y, weight, h, share=trend), n) * future,
        "damped": damped * future,
    }
    if pooling.is_one_pool:
        forecasts["unseasonal"] = forecasts["regression"]
    for name, other in doubts.items():
        forecasts[name] = direct(other, m, pooling, model).mean * other.future
    # Counts' errors grow more slowly than their level.
    spread = path.spread * future**0.75 * history.unit * ~history.closed
    return Ingredients({name: history.restore(ahead) for name, ahead in forecasts.items()}, spread)


def _handover(momentum: np.ndarray, pooling: Pooling) -> np.ndarray:
    """How far each series' damped trend stands in for the regression, shaped (series, 1).

    Rough series teach the regression to expect a move to be undone, which does not suit a smooth
    one. But a pool that is mostly smooth teaches the right thing, and a leader knows better still.
    """
    unled = True if pooling.lags is None else pooling.lags == 0
    return (momentum * unled * (1 - pooling.pooled * momentum.mean() ** 2))[:, None]


def own_history(made: Ingredients) -> np.ndarray:
    """The `per_series` method: a plain mean, since learned weights would use the other series."""
    return np.mean(list(made.forecasts.values()), axis=0)
