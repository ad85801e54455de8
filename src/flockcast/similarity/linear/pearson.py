"""Correlation as grouping uses it: one matrix product, with or without gaps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flockcast.preprocess import moments, unit_rows
from flockcast.similarity.measure import Similarity

# Over this many shared periods, chance alone seldom takes a correlation above 0.4.
_LONG_ENOUGH = 26


def paired_correlation(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The correlation of `x[i]` with `y[i]` on shared periods, shrunk only if those are few."""
    # Adding the other side times zero gives each the other's gaps.
    (count, _, x_spread, dx), (_, _, y_spread, dy) = moments(x + 0 * y), moments(y + 0 * x)
    shared = np.maximum(count, min(x.shape[1], _LONG_ENOUGH))
    spreads = x_spread * y_spread
    return np.einsum("it,it->i", dx, dy) / np.where(spreads > 0, spreads * shared, np.inf)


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
