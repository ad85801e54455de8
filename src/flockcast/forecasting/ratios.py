"""Each period over its local level: the raw material of a season."""

from typing import NamedTuple

import numpy as np

from flockcast.forecasting.cycles import Cycle
from flockcast.forecasting.filters import centred_mean
from flockcast.forecasting.history import History
from flockcast.runtime.blocks import row_blocks

# The variance of a season that needs no evidence to be believed: swings of about 40%.
PLAUSIBLE = 0.15
_TINY = 1e-13


class Ratios(NamedTuple):
    """Ratios less 1 and their weights, shaped (series, T), then variances shaped (series, 1)."""

    ratio: np.ndarray
    weight: np.ndarray
    variance: np.ndarray  # of the ratios
    noise: np.ndarray  # of what the season so far leaves
    signal: np.ndarray  # the most that the season's own is likely to be
    recency: np.ndarray  # (T,), and 0 outside the cycle

    @classmethod
    def of(
        cls,
        history: History,
        earlier: np.ndarray,
        season: np.ndarray,
        cycle: Cycle,
        pooled: bool,
        before: "Ratios | None",
    ) -> "Ratios":
        """Ratios net of `earlier` factors, to a level that is also net of `season`."""
        n, length = history.y.shape
        half_life = max(cycle.width / (1 - cycle.decay), 60) if cycle.turn else length
        recency = np.exp2(-np.arange(length, 0, -1, dtype=np.float32) / half_life)
        recency *= cycle.position[:length] >= 0
        # A later round writes over the earlier one's arrays, which are large.
        ratio, weight = np.empty((2, n, length), np.float32) if before is None else before[:2]
        squares, counts, echoes = np.empty((3, n, 1), np.float32)
        for rows in row_blocks(ratio.shape):
            y, known = history.y[rows], history.known[rows]
            given, fitted = earlier[rows, :length], season[rows, :length]
            exposure = centred_mean(known * given * fitted, cycle.width) + 1e-9
            level = centred_mean(y, cycle.width) / exposure
            # A ratio says little where few periods set the level, or where little was expected.
            trust = known * (1.5 * centred_mean(known, cycle.width)).clip(0, 1)
            trust *= (2 * level).clip(0, 1) * given.clip(0, 1)
            ratio[rows], weight[rows] = y / (level.clip(1e-6) * given) - 1, trust
            trust *= recency
            left = ratio[rows] + 1 - fitted
            squares[rows, 0] = np.einsum("nt,nt,nt->n", trust, left, left)
            counts[rows, 0] = trust.sum(axis=1)
            if before is None:
                echoes[rows, 0] = _echo(ratio[rows], trust, cycle)
        if before is not None:
            noise = (squares + before.noise) / (counts + 1) + _TINY
            return cls(ratio, weight, before.variance, noise, before.signal, recency)
        # A few values can agree by chance, so a short series starts from the panel's variance.
        usual = np.median(squares / (counts + 1e-3))
        borrowed = 2 * pooled / (1 + counts / 4)
        variance = (squares + borrowed * usual) / (counts + borrowed + 1e-3) + _TINY
        signal = np.minimum(variance, np.maximum(echoes, PLAUSIBLE))
        return cls(ratio, weight, variance, variance, signal, recency)


def _echo(ratio: np.ndarray, weight: np.ndarray, cycle: Cycle) -> np.ndarray:
    """The covariance of ratios with those of other turns, less twice its standard error."""
    weighted = weight * ratio
    products = weighted * cycle.others(weighted)[:, : ratio.shape[1]]
    pairs = np.einsum("nt,nt->n", weight, cycle.others(weight)[:, : ratio.shape[1]]) + 1e-6
    return (products.sum(axis=1) - 2 * np.sqrt(np.einsum("nt,nt->n", products, products))) / pairs
