"""Correlation as grouping uses it: one matrix product, with or without gaps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flockcast.preprocess import unit_rows
from flockcast.runtime.jit import REORDER, kernel
from flockcast.similarity.measure import Similarity

# Over this many shared periods, chance alone seldom takes a correlation above 0.4.
_LONG_ENOUGH = 26


@kernel(fastmath=REORDER, _nrt=False)
def _correlate(x: np.ndarray, y: np.ndarray, enough: int, out: np.ndarray) -> None:
    for i in range(len(out)):
        # Sums about a shared period lose no digits to a high level, and are 0 for a constant.
        first, periods = np.uint64(0), np.uint64(x.shape[1])
        while first < periods and not (x[i, first] == x[i, first] and y[i, first] == y[i, first]):
            first += np.uint64(1)
        count, sx, sy, xx, yy, xy = 0, 0.0, 0.0, 0.0, 0.0, 0.0
        for t in range(first, periods):
            a, b = x[i, t] - x[i, first], y[i, t] - y[i, first]
            both = (a == a) & (b == b)
            a, b, count = a if both else 0.0, b if both else 0.0, count + both
            sx, sy, xx, yy, xy = sx + a, sy + b, xx + a * a, yy + b * b, xy + a * b
        out[i] = 0.0
        if xx > 0 and yy > 0:
            spreads = (xx - sx * sx / count) ** 0.5 * (yy - sy * sy / count) ** 0.5
            out[i] = (xy - sx * sy / count) / spreads * (count / enough if count < enough else 1.0)


def paired_correlation(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The correlation of `x[i]` with `y[i]` on shared periods, shrunk only if those are few."""
    x, y = (np.array(side, np.float64, order="C") for side in np.broadcast_arrays(x, y))
    _correlate(x, y, min(x.shape[1], _LONG_ENOUGH), out := np.empty(len(x)))
    return out


@dataclass(frozen=True)
class Correlation(Similarity):
    """Pearson's correlation, weighted by the share of periods that both series have.

    Examples:
        >>> series = np.array([[1.0, 2, 3, 4], [8, 6, 4, 2]])
        >>> fc.similarity.Correlation().between(series[:1], series).round(3).tolist()
        [[1.0, -1.0]]
    """

    name = "correlation"
    symmetric = True
    discounts_gaps = True

    def prepare(self, series: np.ndarray) -> np.ndarray:
        return unit_rows(series)

    def compare(self, members: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
        return members @ exemplars.T

    def pair_cost(self, n_periods: int) -> float:
        return n_periods / 40

    def paired(self, members: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
        return paired_correlation(members, exemplars)


@dataclass(frozen=True)
class RankCorrelation(Correlation):
    """Spearman's correlation, which one spike cannot sway. Ties share their mean rank.

    Examples:
        >>> steady, spiked = np.array([[[1.0, 2, 3, 4]], [[1, 2, 3, 900]]])
        >>> fc.similarity.RankCorrelation().between(steady, spiked).round(3).tolist()
        [[1.0]]
    """

    name = "rank"

    def prepare(self, series: np.ndarray) -> np.ndarray:
        return unit_rows(_ranks(series))

    def paired(self, members: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
        return paired_correlation(_ranks(members), _ranks(exemplars))


def _ranks(series: np.ndarray) -> np.ndarray:
    return pd.DataFrame(series).rank(axis=1).to_numpy()
