"""An interval for the difference between two methods, when series and dates share shocks.

Thousands of series in one window are nearer to one trial than to thousands: a holiday or a level
shift hits them all, and the steps of one forecast all inherit its origin. So the windows are the
trials. What the series and the dates show can only put a floor under the standard error.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from flockcast.backtesting.metrics import Errors, ratio, weighted_rmsse
from flockcast.backtesting.window import Cells

CONFIDENCE = 0.95
NOTICEABLE = 0.001  # a smaller difference is not called one, however steady it is
Outcome = Literal["better", "worse", "unclear"]

# Two methods that differ by less have made the same forecasts, up to rounding.
_ROUNDING = 1e-6
_MOST_PERSISTENCE = 0.8


@dataclass(frozen=True, eq=False)
class Losses:
    """What comparisons need of M methods' RMSSE. Both arrays are sums over the series.

    Attributes:
        by_date: (M, W, h), each date's part in the RMSSE.
        products: (M + 1, W, M + 1, W), of each series' RMSSE by method and window. The last
            method stands for 1 wherever there is a scaled error.
    """

    methods: Sequence[str]
    by_date: np.ndarray
    products: np.ndarray

    @classmethod
    def of(cls, errors: Iterable[np.ndarray], rmsse: Mapping[str, np.ndarray]) -> "Losses":
        """From each method's errors, (W, n, h) and NaN where not scored, and its RMSSE, (W, n)."""
        cells = np.stack([*rmsse.values()])
        cells = np.concatenate([np.nan_to_num(cells), ~np.isnan(cells[:1])])
        flat = cells.reshape(-1, cells.shape[2])
        products = (flat @ flat.T).reshape(cells.shape[:2] * 2)
        return cls([*rmsse], np.stack([*map(_by_date, errors, rmsse.values())]), products)


def losses_of(
    windows: Sequence[Cells], errors: Mapping[str, Errors], weighted: bool = False
) -> Losses:
    """Of the RMSSE in `errors`, or of its parts that are `weighted` by volume."""
    rmsse = {m: weighted_rmsse(windows, of) if weighted else of.rmsse for m, of in errors.items()}
    return Losses.of((np.stack([w.points[m] - w.actual for w in windows]) for m in errors), rmsse)


def _by_date(error: np.ndarray, rmsse: np.ndarray) -> np.ndarray:
    # A root moves half as fast as the mean under it. So half of each cell's RMSSE is shared
    # out by squared error and half evenly, which gives every date its true influence.
    halves = (
        np.einsum("wnh,wn->wh", shares, np.nan_to_num(ratio(rmsse / 2, shares.sum(axis=-1))))
        for shares in (np.nan_to_num(error**2), ~np.isnan(error))
    )
    return np.add(*halves)


@dataclass(frozen=True)
class Comparison:
    """How the RMSSE of `method` differs from that of `against`: -0.04 is 4% less error.

    Attributes:
        change: The ratio of the two errors, less 1.
        lo: Its lower bound, with 95% confidence. NaN with only one scored window.
        hi: Its upper bound.
        outcome: "better", "worse" or "unclear".
        windows_won: In how many windows `method` had the lower error.
    """

    method: str
    against: str
    change: float
    lo: float
    hi: float
    outcome: Outcome
    windows_won: int


def compare(method: str, against: str, losses: Losses, origins: np.ndarray) -> Comparison:
    """Compare two methods in windows whose cutoffs lie at the positions `origins`."""
    pair = [losses.methods.index(name) for name in (method, against)]
    ours, theirs = losses.by_date[pair]
    a, b = float(ours.sum()), float(theirs.sum())
    scored = np.flatnonzero(losses.products[-1, :, -1].diagonal())
    won = int((ours.sum(axis=1) < theirs.sum(axis=1) * (1 - _ROUNDING)).sum())
    if not len(scored):
        change = np.nan
    elif abs(a - b) <= _ROUNDING * b:
        change = 0.0
    else:
        change = a / b - 1 if b else np.inf

    lo = hi = np.nan
    if len(scored) > 1:
        lo = hi = change  # stands if one of the two made no error at all
        if a and b:
            # To first order, the log of the ratio errs by the sum of the two shares' differences.
            rows = np.array([*pair, -1])
            products = losses.products[np.ix_(rows, scored, rows, scored)]
            by_series = _between_series(products, np.array([1 / a, -1 / b]))
            margin = _margin(*by_series, (ours / a - theirs / b)[scored], origins[scored])
            lo, hi = (float((1 + change) * np.exp(side) - 1) for side in (-margin, margin))
    outcome: Outcome = "unclear"
    if abs(change) >= NOTICEABLE and (hi < 0 or lo > 0):
        outcome = "better" if change < 0 else "worse"
    return Comparison(method, against, change, lo, hi, outcome, won)


def _margin(passing: float, lasting: float, by_date: np.ndarray, origins: np.ndarray) -> float:
    dated, echo = _between_dates(by_date)
    shared = _window_correlation(origins, by_date.shape[1], echo)
    spread, freedom = _between_windows(by_date.sum(axis=1), shared)
    floor = np.sqrt(max(passing, dated))
    error = max(np.sqrt(spread), floor)
    # Student's t on three windows is exact but wide, because their spread is so poorly known. The
    # floor is known well, so the part of the error that it explains gets more degrees of freedom.
    strict, eased = stdtrit([freedom, 2 * freedom + 1], (1 + CONFIDENCE) / 2)
    return float(np.hypot(strict * (error - floor) + eased * floor, 2 * np.sqrt(lasting)))


def _window_correlation(origins: np.ndarray, h: int, echo: float) -> np.ndarray:
    """Windows move together if they share dates, or if a date's shock echoes into the next."""
    gaps, lags = np.abs(origins[:, None] - origins), np.arange(1 - h, h)
    distinct = np.unique(gaps)
    covariance = echo ** np.abs(distinct[:, None] + lags) @ (h - np.abs(lags))
    return covariance[np.searchsorted(distinct, gaps)] / covariance[0]


def _between_windows(sums: np.ndarray, shared: np.ndarray) -> tuple[float, float]:
    """The variance of the total of `sums`, which correlate as `shared`, and its freedom."""
    centred = shared - shared.mean(axis=0)
    variance = ((sums - sums.mean()) ** 2).sum() / np.trace(centred)
    return variance * shared.sum(), np.trace(centred) ** 2 / np.trace(centred @ centred)


def _between_series(products: np.ndarray, contrast: np.ndarray) -> tuple[float, float]:
    """Variance from each series' own luck: within a window, and lasting from window to window."""
    means = contrast @ products[:2, :, 2].diagonal(axis1=1, axis2=2) / products[2, :, 2].diagonal()
    centring = np.vstack([np.outer(contrast, np.ones_like(means)), -means])
    covariance = np.einsum("aw,awbv,bv->wv", centring, products, centring)
    passing = max(0.0, np.trace(covariance))
    return passing, max(0.0, covariance.sum() - passing)


def _between_dates(cells: np.ndarray) -> tuple[float, float]:
    """Variance from shocks to dates, and the echo: how far neighbouring dates move together."""
    n_windows, h = cells.shape
    shocks = cells - cells.mean(axis=1, keepdims=True)
    shocks -= shocks.mean(axis=0)  # a pattern over the horizon that every window repeats is no luck
    power = (shocks**2).sum()
    if not power:
        return 0.0, 0.0
    # Removing each window's mean lowers the autocorrelation by about 1/h.
    echo = np.clip((shocks[:, 1:] * shocks[:, :-1]).sum() / power + 1 / h, 0, _MOST_PERSISTENCE)
    independent = power * n_windows * h / ((n_windows - 1) * (h - 1))
    return independent * (1 + echo) / (1 - echo), echo
