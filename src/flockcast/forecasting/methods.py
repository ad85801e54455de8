"""Methods that stand alone: the baselines, statsmodels' models, and the user's own."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from flockcast.errors import InputError
from flockcast.forecasting.factors import adjust
from flockcast.forecasting.history import History
from flockcast.forecasting.ingredients import ingredients, own_history
from flockcast.forecasting.pooling import ALONE
from flockcast.forecasting.smoothing import DAMPED, SEASONAL, holt_winters, theta, tsb
from flockcast.forecasting.task import Task, latest
from flockcast.runtime.tiles import untiled

# statsmodels keeps a state for each position of a season, which is too slow for long ones.
_LONGEST_STATE = 24


@dataclass(frozen=True)
class Method:
    """A forecasting method: `predict(task)` gives an array shaped (series, h).

    A series that comes back with NaN gets the seasonal naive forecast, and is counted in a note.
    """

    name: str
    predict: Callable[[Task], np.ndarray]

    def run(self, task: Task) -> np.ndarray:
        ahead = np.array(self.predict(task), np.float64)
        if ahead.shape != (len(task.y), task.h):
            raise InputError(
                f"The method {self.name!r} gave an array shaped {ahead.shape}. "
                f"It must be (series, h), here {(len(task.y), task.h)}."
            )
        return ahead


def seasonal_naive(task: Task) -> np.ndarray:
    """The latest value at the same point of the season, or else the latest value."""
    y, m = task.y, task.season_length
    ahead = np.repeat(latest(y)[:, None], task.h, axis=1)
    for step in range(min(task.h, m)):
        same = y[:, (y.shape[1] + step) % m :: m]
        if same.size:
            found = latest(same)[:, None]
            ahead[:, step::m] = np.where(np.isnan(found), ahead[:, step::m], found)
    return ahead


def exemplar(task: Task, exemplars: np.ndarray) -> np.ndarray:
    """Each exemplar's `per_series` forecast, times a member's recent sales over the exemplar's.

    A series with no exemplar, or whose ratio to it means nothing, is forecast by itself.
    """
    recent, ahead = task.y[:, -max(task.season_length, 13) :], np.empty((len(task.y), task.h))
    both = np.isfinite(recent) & np.isfinite(recent[exemplars])
    ours, theirs = (np.where(both, y, 0).sum(axis=1) for y in (recent, recent[exemplars]))
    sales = np.fmin.reduce(task.y, axis=1) >= 0
    scalable = (exemplars >= 0) & (theirs > 0) & (ours >= 0) & (sales[exemplars] | ~sales)
    sources, place = np.unique(
        np.where(scalable, exemplars, np.arange(len(ahead))), return_inverse=True
    )
    ratio = np.divide(ours, theirs, out=np.ones(len(ahead)), where=scalable)
    made = ingredients(History.of(task.take(sources), pooled=False), ALONE)
    return own_history(made)[place] * ratio[:, None]


def _between_own_factors(smooth: Callable[..., np.ndarray], task: Task) -> np.ndarray:
    history = History.of(task, pooled=False)
    y, weight, _, future = adjust(history, ALONE)[0]
    return history.restore(untiled(smooth(y, weight, task.h), len(future)) * future)


def _ets(task: Task) -> np.ndarray:
    # Seasonal states on top of the factors let a season go on changing.
    m = task.season_length
    smooth = partial(holt_winters, settings=SEASONAL if m > 1 else DAMPED, m=m)
    return _between_own_factors(smooth, task)


def _by_statsmodels(fit: Callable[[np.ndarray, int, int], np.ndarray], task: Task) -> np.ndarray:
    """One fit a series, with its gaps interpolated. A series that cannot be fitted gets NaN."""
    ahead = np.full((len(task.y), task.h), np.nan)
    for row, values in enumerate(task.y):
        known = np.flatnonzero(np.isfinite(values))
        y = np.interp(np.arange(known[0], len(values)), known, values[known])
        m = task.season_length
        try:
            with warnings.catch_warnings(action="ignore"):
                ahead[row] = fit(
                    y, m if 1 < m <= min(_LONGEST_STATE, len(y) // 2 - 1) else 0, task.h
                )
        except (ValueError, IndexError, np.linalg.LinAlgError):
            continue
        ahead[row] = ahead[row].clip(0) if y.min() >= 0 else ahead[row]
    return ahead


def _statsmodels_ets(y: np.ndarray, m: int, h: int) -> np.ndarray:
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    season = {"seasonal": "add", "seasonal_periods": m} if m else {}
    model = ETSModel(pd.Series(y), trend="add", damped_trend=True, **season)
    return model.fit(disp=False).forecast(h).to_numpy()


def _statsmodels_arima(y: np.ndarray, m: int, h: int) -> np.ndarray:
    from statsmodels.tsa.arima.model import ARIMA

    season = (0, 1, 1, m) if m else (0, 0, 0, 0)
    return ARIMA(y, order=(0, 1, 1), seasonal_order=season).fit().forecast(h)


BUILT_IN = {
    method.name: method
    for method in (
        Method("seasonal_naive", seasonal_naive),
        Method("ets", _ets),
        Method("theta", partial(_between_own_factors, theta)),
        Method("intermittent", partial(_between_own_factors, tsb)),
        Method("statsmodels_ets", partial(_by_statsmodels, _statsmodels_ets)),
        Method("statsmodels_arima", partial(_by_statsmodels, _statsmodels_arima)),
    )
}
