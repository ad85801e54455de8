"""Seasonal factors, with the trust in the series, its group and the panel learned out of sample.

A period's ratio to its level is regressed on what each of those sources did at the same position
in the other turns of the cycle. No input contains its own target. So noise that merely made
series look alike, and put them in one group, earns the group no trust.
"""

import numpy as np

from flockcast.forecasting.cycles import Cycle
from flockcast.forecasting.equations import add_equations, fitted
from flockcast.forecasting.history import Tiles, tolerance
from flockcast.forecasting.nested import Evidence, Penalties, nested_fit
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.ratios import Ratios
from flockcast.forecasting.witnesses import Witnesses
from flockcast.runtime.jit import kernel
from flockcast.runtime.lanes import lanes
from flockcast.runtime.tiles import tile_blocks, zeros

_SHAPES = Penalties(panel=5, group=25, series=25, alone=3)
_DRIVERS = Penalties(panel=50, group=100, series=100, alone=50)
_OUTLIER = 2.0
_LEAST_FACTOR = 0.03


def seasonal_factors(
    tiles: Tiles, earlier: np.ndarray, cycle: Cycle, pooling: Pooling
) -> np.ndarray:
    """Tiles of `earlier` factors over T + h periods, times those of one more cycle."""
    season, ratios = np.ones_like(earlier), None
    # A second round frees the level of the season near the history's ends. A quick cycle that has
    # turned many times has no need of it.
    settled = cycle.decay > 0.9 and 0 < 12 * cycle.turn <= tiles.y.shape[1]
    for _ in range(1 if settled else 2):
        ratios = Ratios.of(tiles, earlier, season, cycle, pooling.pooled, ratios)
        _refit(season, ratios, tiles, cycle, pooling)
    return np.multiply(season, earlier, out=season)


def _refit(
    season: np.ndarray, ratios: Ratios, tiles: Tiles, cycle: Cycle, pooling: Pooling
) -> None:
    """Replace `season` in place. Its present values tell the outliers apart."""
    witnesses, length = Witnesses(ratios, tiles.n, cycle, pooling), len(ratios.recency)
    evidence, blocks = Evidence.none(len(season), witnesses.count, 1, length), tile_blocks(season)
    limit = tolerance(_OUTLIER, tiles.sparsity) * np.sqrt(ratios.noise)
    weight = zeros(blocks[0].stop, length)
    for block in blocks:
        x = witnesses.of(block)
        _weigh(ratios.take(block), season[block], limit[block], x, weight, evidence.errors[block])
        add_equations(x, weight, evidence.equations[block])
    shapes = np.arange(witnesses.count)[::-1] >= len(cycle.drivers)
    penalties = Penalties(*(np.where(shapes, a, b) for a, b in zip(_SHAPES, _DRIVERS, strict=True)))
    beta = nested_fit(evidence, tiles.n, penalties, pooling).beta
    for block in blocks:
        fitted(witnesses.of(block), beta[block], new := season[block])
        np.maximum(np.add(new, 1, out=new), _LEAST_FACTOR, out=new)


@kernel
def _weigh(
    ratios: Ratios,
    season: np.ndarray,
    limit: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Put the targets in the last row of `x`, and fill in their weights and latest errors."""
    ratios, season, limit, x, weight, errors = lanes((ratios, season, limit, x, weight, errors))
    first = weight.shape[1] - errors.shape[1]
    for b in range(len(x)):
        precision, reach = 1 / ratios.noise[b], 1 / limit[b]
        for t in range(weight.shape[1]):
            x[b, -1, t] = ratio = ratios.ratio[b, t]
            left, trust = ratio + 1 - season[b, t], ratios.weight[b, t] * ratios.recency[t]
            weight[b, t] = trust * precision / max(abs(left) * reach, 1)
            if t >= first:
                errors[b, t - first] = np.sqrt(weight[b, t]) * left
