"""Seasonal factors, with the trust in the series, its group and the panel learned out of sample.

A period's ratio to its level is regressed on what each of those sources did at the same position
in the other turns of the cycle. No input contains its own target. So noise that merely made
series look alike, and put them in one group, earns the group no trust.
"""

import numpy as np

from flockcast.forecasting.cycles import Cycle
from flockcast.forecasting.filters import centred_mean
from flockcast.forecasting.history import History, tolerance
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.ratios import PLAUSIBLE, Ratios
from flockcast.forecasting.ridge import (
    Moments,
    Penalties,
    add_rows,
    joined,
    kept,
    nested_fit,
)
from flockcast.runtime.blocks import row_blocks

_SHAPES = Penalties(panel=5, group=25, series=25, alone=3)
_DRIVERS = Penalties(panel=50, group=100, series=100, alone=50)
_OUTLIER = 2.0
_LEAST_FACTOR = 0.03


def seasonal_factors(
    history: History, earlier: np.ndarray, cycle: Cycle, pooling: Pooling
) -> np.ndarray:
    """`earlier` factors, shaped (series, T + h), times those of one more cycle."""
    season, ratios = np.ones_like(earlier), None
    # A second round frees the level of the season near the history's ends. A quick cycle that has
    # turned many times has no need of it.
    settled = cycle.decay > 0.9 and 0 < 12 * cycle.turn <= history.y.shape[1]
    for _ in range(1 if settled else 2):
        ratios = Ratios.of(history, earlier, season, cycle, pooling.pooled, ratios)
        _refit(season, ratios, history.sparsity, cycle, pooling)
    return np.multiply(season, earlier, out=season)


def _refit(
    season: np.ndarray, ratios: Ratios, sparsity: np.ndarray, cycle: Cycle, pooling: Pooling
) -> None:
    """Replace `season` in place. Its present values tell the outliers apart."""
    length, blocks = len(ratios.recency), row_blocks(season.shape)
    inputs, parts = kept(_Inputs(ratios, cycle, pooling).of, season.shape), []
    for rows in blocks:
        ratio, noise = ratios.ratio[rows], ratios.noise[rows]
        left = ratio + 1 - season[rows, :length]
        weight = ratios.weight[rows] * ratios.recency / noise
        weight /= np.maximum(1, np.abs(left) / (tolerance(_OUTLIER, sparsity[rows]) * noise**0.5))
        parts.append(Moments.of(inputs(rows), ratio[:, None], weight, left))
    moments = Moments(*joined(parts))
    shapes = np.arange(moments.gram.shape[1])[::-1] >= len(cycle.drivers)
    penalties = Penalties(*(np.where(shapes, a, b) for a, b in zip(_SHAPES, _DRIVERS, strict=True)))
    beta = nested_fit(moments, penalties, pooled=pooling.pooled, labels=pooling.labels)
    for rows in blocks:
        season[rows] = 1 + (beta[rows].transpose(0, 2, 1) @ inputs(rows))[:, 0]
    season.clip(_LEAST_FACTOR, out=season)


class _Inputs:
    """The regression's inputs for a block of series, shaped (series, inputs, T + h).

    The group's are departures from the panel, and the series' own are departures from both. So a
    new product, which has no other turn, gets its group's season whole.
    """

    def __init__(self, ratios: Ratios, cycle: Cycle, pooling: Pooling) -> None:
        self.ratios, self.cycle, self.pooling = ratios, cycle, pooling
        length, self.reach = len(ratios.recency), np.sqrt(ratios.noise.clip(0, PLAUSIBLE))
        # The season already holds a driver's usual value, so only its departure from that is news.
        turns = cycle.others(np.ones((1, length), np.float32))
        usual = cycle.others(cycle.drivers[:, :length].copy()) / (turns + 1e-9)
        self.drivers = (cycle.drivers - usual) * (turns > 0)
        if not pooling.pooled:
            return
        self.reach = np.sqrt(self.reach * np.median(self.reach))
        typical = np.median(ratios.noise)
        say = 2 * typical / (ratios.noise[:, 0] + typical)
        total = np.einsum("n,nt,nt->t", say, ratios.weight, ratios.ratio)
        weight = say @ ratios.weight
        self.panel = total / (weight + 1e-9)
        self.panel_views = self._views(total[None], weight[None], max(1, typical / PLAUSIBLE))
        if pooling.labels is not None:
            self.sums = np.zeros((pooling.labels.max() + 1, 2, length), np.float32)
            for rows in row_blocks(ratios.ratio.shape):
                add_rows(self.sums, self._votes(rows), pooling.labels[rows])

    def of(self, rows: slice) -> np.ndarray:
        ratios, labels, sure = self.ratios, self.pooling.labels, self.pooling.sure
        weight, columns = ratios.weight[rows], []
        if self.pooling.pooled:
            columns.append(self.panel_views.repeat(len(weight), axis=0))
        if labels is not None:
            total, count = (self.sums[labels[rows]] - self._votes(rows)).swapaxes(0, 1)
            total = total * ratios.variance[rows] ** 0.5 * (1 if sure is None else sure[rows])
            columns.append(self._views(total, count.clip(0), 0.6))
        doubt, shared = ratios.noise[rows] / ratios.signal[rows], sum(x[:, 0] for x in columns)
        columns.append(self._views(weight * ratios.ratio[rows], weight, doubt, shared))
        return np.concatenate([*columns, self.drivers * self.reach[rows, None]], axis=1)

    def _votes(self, rows: slice) -> np.ndarray:
        """What `rows` add to their group's shape and to its weight: the less noisy, the more."""
        ratio, weight, variance, noise = (values[rows] for values in self.ratios[:4])
        weight = weight * (1 - 0.9 * noise / variance).clip(0.1)
        return np.stack([weight * (ratio - self.panel) / np.sqrt(variance), weight], axis=1)

    def _views(
        self,
        total: np.ndarray,
        weight: np.ndarray,
        doubt: np.ndarray | float,
        shared: np.ndarray | float = 0,
    ) -> np.ndarray:
        """A source's mean at the other turns less `shared`, its latest turns, and its blurs."""
        cycle, doubt = self.cycle, doubt + 1e-6
        totals, weights = cycle.others(total), cycle.others(weight)
        views = np.empty((len(total), 2 + len(cycle.blurs), len(cycle.position)), np.float32)
        total, weight = cycle.latest(total), cycle.latest(weight)
        views[:, 1] = (total - weight * totals / (weights + 1e-6)) / (weight + doubt)
        totals -= shared * weights
        views[:, 0] = mean = totals / (weights + doubt)
        for place, width in enumerate(cycle.blurs, 2):
            blurred = centred_mean(totals, width) / (centred_mean(weights, width) + doubt)
            views[:, place] = blurred - mean
        views *= cycle.position >= 0
        return views
