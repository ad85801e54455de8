"""What simulated series have in common: their calendar, seasons, shocks and campaigns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

MAX_LEAD = 3
PROMOTION_RATE = 0.04


@dataclass(frozen=True)
class Market:
    """Effects on log demand, one column a period."""

    seasons: np.ndarray  # (groups, T)
    shocks: np.ndarray  # (groups, T + MAX_LEAD): a leader reads ahead
    footfall: np.ndarray  # (stores, T)
    campaigns: np.ndarray  # (groups, slots) bool
    slots: np.ndarray  # (T,) a promotion runs for one slot: a week, or a period if that is longer


def persistent(
    rng: np.random.Generator, shape: tuple[int, int], memory: float, spread: float
) -> np.ndarray:
    """Stationary AR(1) rows with lag-one correlation `memory` and standard deviation `spread`."""
    path = rng.standard_normal(shape[::-1]) * spread
    path[1:] *= np.sqrt(1 - memory**2)
    for t in range(1, len(path)):
        path[t] += memory * path[t - 1]
    return path.T


def _cycle(rng: np.random.Generator, n_groups: int, phase: np.ndarray, size: float) -> np.ndarray:
    """A smooth curve for each group over `phase` (in turns), partly shared by all the groups."""
    harmonics = np.arange(1, 4)[:, None]
    angles = 2 * np.pi * harmonics * phase
    waves = np.vstack([np.sin(angles) / harmonics, np.cos(angles) / harmonics])
    weights = 0.6 * rng.standard_normal(6) + 0.8 * rng.standard_normal((n_groups, 6))
    return size * weights @ waves


def _seasons(rng: np.random.Generator, n_groups: int, dates: pd.DatetimeIndex) -> np.ndarray:
    day = dates.day_of_year.to_numpy()
    step = (dates[1:] - dates[:-1]).min()
    seasons = _cycle(rng, n_groups, day / 365.25, 0.15)
    christmas = np.exp(-0.5 * ((day - 354) / 6) ** 2)
    seasons += rng.uniform(-0.1, 0.5, (n_groups, 1)) * christmas
    if step < pd.Timedelta(days=7):
        seasons += _cycle(rng, n_groups, dates.day_of_week.to_numpy() / 7, 0.15)
    if step < pd.Timedelta(days=1):
        seasons += _cycle(rng, n_groups, (dates.hour + dates.minute / 60).to_numpy() / 24, 0.4)
    return seasons


def make_market(
    rng: np.random.Generator, dates: pd.DatetimeIndex, n_groups: int, n_stores: int
) -> Market:
    """Draw everything that more than one series feels."""
    n_periods = len(dates)
    _, slots = np.unique((dates - dates[0]).days // 7, return_inverse=True)
    economy = persistent(rng, (1, n_periods), 0.95, 0.05)
    return Market(
        seasons=_seasons(rng, n_groups, dates),
        shocks=persistent(rng, (n_groups, n_periods + MAX_LEAD), 0.8, 0.3),
        footfall=economy + persistent(rng, (n_stores, n_periods), 0.6, 0.04),
        campaigns=rng.random((n_groups, slots[-1] + 1)) < PROMOTION_RATE,
        slots=slots,
    )
