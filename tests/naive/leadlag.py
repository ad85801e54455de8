"""Panels whose leads are known, for the tests and the benchmark. Every one is simulated."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from flockcast.panel import Calendar, Panel

SEASONS = {"D": 7, "W-SUN": 52, "MS": 12, "h": 24}


def ar(shocks, memory):
    """AR(1) rows. `memory` is one number, or one a row."""
    memory = np.broadcast_to(memory, len(shocks))
    return np.array([lfilter([1], [1, -m], row) for m, row in zip(memory, shocks, strict=True)])


def random_walks(rng, n, length, season):
    return (rng.normal(0, 0.2, (n, 1)) + rng.standard_normal((n, length))).cumsum(axis=1)


def common_factor(rng, n, length, season):
    """Unequal loadings and unequal memories make the cleaner series predict the noisier."""
    factor = ar(rng.standard_normal((1, length)), rng.choice([0.5, 0.8, 0.95, 1.0]))
    own = ar(rng.standard_normal((n, length)), rng.uniform(0, rng.choice([0.01, 0.5, 1.0]), n))
    return rng.choice([0.3, 1, 3]) * rng.uniform(0.2, 1.5, (n, 1)) * factor + own


def heavy_tails(rng, n, length, season):
    return ar(rng.standard_t(rng.choice([1, 2, 3]), (n, length)), rng.choice([0, 0.7, 1]))


def sparse_counts(rng, n, length, season):
    rate = rng.choice([0.03, 0.1, 0.4]) * rng.lognormal(0, 0.7, (n, 1))
    lumps = rng.geometric(rng.choice([1, 0.3]), (n, length))
    return (rng.poisson(rate, (n, length)) * lumps).astype(float)


def _profile(rng, season):
    if rng.random() < 0.5:
        return rng.standard_normal(season)
    return 1.4 * np.sin(2 * np.pi * np.arange(season) / season)


def shared_season(rng, n, length, season):
    pattern = _profile(rng, season)[np.arange(length) % season]
    noise = ar(rng.standard_normal((n, length)), rng.choice([0, 0.6, 1]))
    return rng.choice([0.4, 1, 4]) * rng.uniform(0.5, 1.5, (n, 1)) * pattern + noise


def shifted_season(rng, n, length, season):
    """One season that peaks a few periods earlier in some series than in others."""
    pattern = _profile(rng, season)[(np.arange(length) + rng.integers(0, 5, (n, 1))) % season]
    return rng.choice([0.4, 1, 4]) * pattern + rng.standard_normal((n, length))


def seasonal_counts(rng, n, length, season):
    pattern = _profile(rng, season)[np.arange(length) % season]
    rate = rng.choice([0.1, 1, 20]) * rng.lognormal(0, 0.7, (n, 1)) * np.exp(pattern)
    return rng.poisson(rate).astype(float)


def shared_volatility(rng, n, length, season):
    storms = np.exp(ar(0.3 * rng.standard_normal((1, length)), 0.95))
    return (storms * rng.standard_normal((n, length))).cumsum(axis=1)


NULLS = {
    null.__name__: null
    for null in (
        random_walks,
        common_factor,
        heavy_tails,
        sparse_counts,
        shared_season,
        shifted_season,
        seasonal_counts,
        shared_volatility,
    )
}


def with_gaps(rng, values):
    """A tenth of the cells missing, and a third of the series starting late or ending early."""
    n, length = values.shape
    start, stop = (rng.random((2, n, 1)) < 0.18) * rng.integers(0, length // 2, (2, n, 1))
    time = np.arange(length)
    missing = (rng.random(values.shape) < 0.1) | (time < start) | (time >= length - stop)
    return np.where(missing, np.nan, values)


def on_calendar(values, freq):
    """A panel of `values` at `freq`, or with integer steps for None."""
    length = values.shape[1]
    dates = (
        pd.date_range("1990-01-01", periods=length, freq=freq) if freq else pd.RangeIndex(length)
    )
    return Panel(values, pd.RangeIndex(len(values)), Calendar(dates, freq))


def null_panel(kind, seed):
    """A panel with no leads, of a random size, frequency and gappiness, and a max_lag for it."""
    rng = np.random.default_rng([list(NULLS).index(kind), seed])
    n, length = rng.choice([5, 20, 50, 150]), rng.choice([60, 120, 240, 500, 1000])
    freq = str(rng.choice([name for name, season in SEASONS.items() if 2 * season <= length]))
    values = NULLS[kind](rng, n, length, SEASONS[freq])
    if rng.random() < 0.4:
        values = with_gaps(rng, values)
    return on_calendar(values, freq if rng.random() < 0.5 else None), int(rng.choice([2, 6, 12]))


def planted(rng, n=50, length=240, pairs=10, correlation=0.5, max_lag=8):
    """White shocks, in which row 2i leads row 2i + 1, and the set of (leader, follower, lag)."""
    shocks = rng.standard_normal((n, length + max_lag))
    truth = {(2 * i, 2 * i + 1, int(rng.integers(1, max_lag + 1))) for i in range(pairs)}
    for leader, follower, lag in truth:
        shocks[follower] *= np.sqrt(1 - correlation**2)
        shocks[follower, lag:] += correlation * shocks[leader, :-lag]
    return shocks[:, max_lag:], truth


def found(result):
    """A result's edges as a set of (leader, follower, lag)."""
    return set(result.edges[["leader", "follower", "lag"]].itertuples(index=False, name=None))
