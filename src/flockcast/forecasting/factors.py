"""Everything that multiplies a series' level: covariates, then each cycle of the calendar."""

from typing import NamedTuple

import numpy as np

from flockcast.forecasting.covariates import covariate_factors
from flockcast.forecasting.history import History, Tiles
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.seasons import seasonal_factors
from flockcast.runtime.tiles import untiled, zeros

# The level and its dynamics are read from this many periods, or from 14 seasons if that is more.
_RECENT = 730
# Stands for zero, since a mean that decays all the way reaches floats that are slow to work with.
NOTHING = 1e-9


class Adjusted(NamedTuple):
    """Tiles of recent history with the factors divided out, and the factors to put back."""

    y: np.ndarray
    weight: np.ndarray  # 0 where unknown, and small where a small factor magnifies the noise
    sparsity: np.ndarray
    future: np.ndarray  # rows (series, h)

    @classmethod
    def of(cls, tiles: Tiles, factors: np.ndarray, season_length: int) -> "Adjusted":
        count, length, width = tiles.y.shape
        span = slice(max(0, length - max(_RECENT, 14 * season_length)), length)
        y, weight = zeros(2, count, length - span.start)
        np.add(np.divide(tiles.y[:, span], factors[:, span], out=y), NOTHING, out=y)
        np.multiply(np.minimum(factors[:, span], 1, out=weight), tiles.known[:, span], out=weight)
        for row in np.flatnonzero(untiled(weight.max(axis=1), tiles.n) == 0):
            b, lane = divmod(row, width)  # long silent: start from its last values
            last = b, np.flatnonzero(tiles.known[b, :, lane])[-8:], lane
            y[b, 0, lane], weight[b, 0, lane] = tiles.y[last].sum() / factors[last].sum(), 1
        return cls(y, weight, tiles.sparsity, untiled(factors[:, length:], tiles.n).copy())


def adjust(history: History, pooling: Pooling) -> tuple[Adjusted, dict[str, Adjusted]]:
    """The history without its factors and, for one pool, versions that trust them less.

    "unseasonal" leaves the slowest cycle in, and "muted" half of the covariates' effect.
    """
    tiles, m = history.tiles(), history.season_length
    (count, length, width), doubts = tiles.y.shape, {}
    if history.covariates.size:
        factors = effects = covariate_factors(history, tiles, pooling)
    else:
        factors = np.ones((count, length + history.h, width), np.float32)
    for cycle in history.cycles:
        if length > cycle.turn + 3 and (cycle.position[:length] >= 0).any():
            doubts["unseasonal"] = factors
            factors = seasonal_factors(tiles, factors, cycle, pooling)
    if not pooling.is_one_pool:
        return Adjusted.of(tiles, factors, m), {}
    if history.covariates.size:
        doubts["muted"] = factors / np.sqrt(effects)
    others = {name: Adjusted.of(tiles, each, m) for name, each in doubts.items()}
    return Adjusted.of(tiles, factors, m), others
