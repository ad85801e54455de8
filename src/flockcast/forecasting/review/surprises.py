"""Checks of recent sales against the forecasts that were made one period before each."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from flockcast.forecasting.review.alarms import FALSE_ALARMS, Alarms, units
from flockcast.runtime.wording import count

_SHORTEST_BIAS = 4  # periods; fewer are a surprise, and not yet a bias
_MOST_SCORE = 2.0  # standard deviations that one period may add to the evidence of a bias


def surprises(demand: np.ndarray, mean: np.ndarray, sd: np.ndarray, h: int) -> Iterator[Alarms]:
    """`mean` and `sd` are those of the forecasts of the last k periods of `demand`, (n, k)."""
    if not mean.size:
        return
    y = demand[:, -mean.shape[1] :]
    at_most, at_least = tail_chances(demand, mean, sd)
    yield _sudden_zeros(demand, mean, sd, h)
    yield _lasting_bias(y, mean, special.ndtri((at_most + 1 - at_least) / 2), h)
    yield Alarms(
        "outside interval",
        np.minimum(at_most, at_least)[:, -1] < FALSE_ALARMS / 2,
        np.abs(y - mean)[:, -1],
        lambda row: (
            f"The last period had {units(y[row, -1])}, against a forecast of "
            f"{units(mean[row, -1])}: outside its {1 - FALSE_ALARMS:.1%} interval."
        ),
    )


def tail_chances(
    demand: np.ndarray, mean: np.ndarray, sd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chance of at most, and of at least, each of the last k values. NaN where not known.

    Counts are taken as negative binomial, other sales as gamma, and signed values as normal.
    """
    y, earlier = demand[:, -mean.shape[1] :], demand[:, : -mean.shape[1]]
    sd = np.where(sd > 0, sd, np.nan)
    sales = ~(earlier < 0).any(axis=1, keepdims=True) & (mean > 0) & (y >= 0)
    counts = sales & ~(demand > np.floor(demand)).any(axis=1, keepdims=True)
    at_most, at_least = special.ndtr((y - mean) / sd), special.ndtr((mean - y) / sd)

    value, m, variance = (each[sales & ~counts] for each in (y, mean, sd**2))
    at_most[sales & ~counts] = special.gammainc(m**2 / variance, value * m / variance)
    at_least[sales & ~counts] = special.gammaincc(m**2 / variance, value * m / variance)

    value, m, variance = (each[counts] for each in (y, mean, sd**2))
    p = np.minimum(m / variance, 0.999)  # at 1, the count would be Poisson
    size = m * p / (1 - p)
    at_most[counts] = special.betainc(size, value + 1, p)
    at_least[counts] = np.where(value > 0, special.betainc(value.clip(1), size, 1 - p), 1.0)

    # Real sales are zero more often than those curves allow, and a series' past shows how often.
    zeros = (earlier == 0).sum(axis=1) / (~np.isnan(earlier)).sum(axis=1).clip(1)
    return np.where(y == 0, np.maximum(at_most, zeros[:, None]), at_most), at_least


def _sudden_zeros(demand: np.ndarray, mean: np.ndarray, sd: np.ndarray, h: int) -> Alarms:
    y = demand[:, -mean.shape[1] :]
    since = np.logical_and.accumulate(~(np.abs(y[:, ::-1]) > 0), axis=1)[:, ::-1]
    run, before = since & (y == 0), ~since & (sd > 0)
    length, mean, sd = run.sum(axis=1), mean.copy(), sd.copy()
    # Forecasts soon follow the zeros. So a silence without precedent is judged by those before it.
    for row in np.flatnonzero((length > 0) & before.any(axis=1)):
        sales = np.flatnonzero(np.abs(demand[row]) > 0)
        if np.diff(np.cumsum(demand[row] == 0)[sales]).max(initial=0) < length[row] / 2:
            for values in (mean[row], sd[row]):
                values[run[row] & (sd[row] > 0)] = np.median(values[before[row]])
    due, at_most, rows = np.nansum(mean * run, axis=1), np.ones(y.shape), length > 0
    at_most[rows] = tail_chances(demand[rows], mean[rows], sd[rows])[0]
    chance = np.nanprod(np.where(run & (mean > 0), at_most, 1.0), axis=1)
    return Alarms(
        "sudden zeros",
        chance < FALSE_ALARMS,
        h * due / length.clip(1),
        lambda row: (
            f"Nothing sold in the last {count(length[row], 'period')}, "
            f"when about {units(due[row])} were due."
        ),
    )


def _lasting_bias(y: np.ndarray, mean: np.ndarray, scores: np.ndarray, h: int) -> Alarms:
    """The trailing run of periods whose errors lean furthest to one side, as in a CUSUM chart."""

    def trailing(values: np.ndarray) -> np.ndarray:
        return np.cumsum(np.where(np.isnan(scores), 0.0, values)[:, ::-1], axis=1)

    periods = trailing(np.ones(y.shape))
    lean = np.abs(trailing(scores.clip(-_MOST_SCORE, _MOST_SCORE))) / np.sqrt(periods.clip(1))
    lean[periods < _SHORTEST_BIAS] = 0
    best = np.arange(len(y)), lean.argmax(axis=1)
    sold, due, length = trailing(y)[best], trailing(mean)[best], periods[best]
    return Alarms(
        "lasting bias",
        lean[best] > -special.ndtri(FALSE_ALARMS / 2),
        h * np.abs(sold - due) / length.clip(1),
        lambda row: (
            f"Forecasts ran {'high' if due[row] > sold[row] else 'low'} over the last "
            f"{best[1][row] + 1} periods: {units(due[row])}, against {units(sold[row])} sold."
        ),
    )
