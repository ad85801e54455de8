"""Seasonal factors, with the trust in the series, its group and the panel learned out of sample.

A period's ratio to its level is regressed on what each of those sources did at the same position
in the other turns of the cycle. No input contains its own target. So noise that merely made
series look alike, and put them in one group, earns the group no trust.
"""

from dataclasses import dataclass

import numpy as np

from flockcast.forecasting.cycles import Cycle
from flockcast.forecasting.filters import centred_mean, other_turns
from flockcast.forecasting.history import History
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.ridge import Moments, Penalties, add_rows, kept, nested_fit, row_blocks

_SHAPES = Penalties(panel=5, group=25, series=25, alone=3)
_DRIVERS = Penalties(panel=50, group=100, series=100, alone=50)
_OUTLIER = 2.0
_LEAST_FACTOR = 0.03


@dataclass(frozen=True)
class _Ratios:
    """Each period over its level, less 1, and how much that says. Variances are (series, 1)."""

    ratio: np.ndarray
    weight: np.ndarray
    variance: np.ndarray  # of the ratios
    noise: np.ndarray  # of what the season leaves

    def votes(self, rows: slice, panel: np.ndarray) -> np.ndarray:
        """What `rows` add to their group's shape and its weight: the less noisy, the more."""
        weight = self.weight[rows] * (1 - 0.9 * self.noise[rows] / self.variance[rows]).clip(0.1)
        shape = weight * (self.ratio[rows] - panel) / np.sqrt(self.variance[rows])
        return np.stack([shape, weight], axis=1)


def seasonal_factors(
    history: History, earlier: np.ndarray, cycle: Cycle, pooling: Pooling
) -> np.ndarray:
    """`earlier` factors, shaped (series, T + h), times those of one more cycle."""
    length = history.y.shape[1]
    recency = 0.5 ** (np.arange(length, 0, -1, dtype=np.float32) / max(5 * cycle.width, 60))
    recency *= cycle.position[:length] >= 0
    factors, ratios = earlier, None
    # Each round's level is free of the last one's season. That matters near a history's ends.
    for _ in range(2):
        ratios = _ratios(history, earlier, factors, cycle, recency, ratios)
        factors = earlier * _fit(ratios, cycle, pooling, recency, factors / earlier)
    return factors


def _ratios(
    history: History,
    earlier: np.ndarray,
    factors: np.ndarray,
    cycle: Cycle,
    recency: np.ndarray,
    before: _Ratios | None,
) -> _Ratios:
    length = history.y.shape[1]
    ratio, weight = np.empty_like(history.y), np.empty_like(history.y)
    noise = np.empty((len(ratio), 1), np.float32)
    for rows in row_blocks(ratio.shape):
        y, known = history.y[rows], history.known[rows]
        given, fitted = earlier[rows, :length], factors[rows, :length]
        level = centred_mean(y, cycle.width) / (centred_mean(known * fitted, cycle.width) + 1e-9)
        # A ratio says little where few periods set the level, or where little was expected.
        trust = known * (1.5 * centred_mean(known, cycle.width)).clip(0, 1)
        trust *= (2 * level).clip(0, 1) * given.clip(0, 1)
        expected = level.clip(1e-6) * given
        ratio[rows], weight[rows] = y / expected - 1, trust
        trust *= recency
        left = ratio[rows] + 1 - fitted / given
        prior, count = (1e-4, 1e-3) if before is None else (before.noise[rows], 1)
        squares = np.einsum("nt,nt,nt->n", trust, left, left)[:, None]
        noise[rows] = (squares + prior) / (trust.sum(axis=1, keepdims=True) + count) + 1e-8
    return _Ratios(ratio, weight, noise if before is None else before.variance, noise)


def _fit(
    ratios: _Ratios, cycle: Cycle, pooling: Pooling, recency: np.ndarray, season: np.ndarray
) -> np.ndarray:
    """The cycle's factors, given the last round's `season`, which tells outliers apart."""
    length, blocks = len(recency), row_blocks(season.shape)
    inputs = kept(_Inputs(ratios, cycle, pooling).of, season.shape)
    parts = []
    for rows in blocks:
        ratio, noise = ratios.ratio[rows], ratios.noise[rows]
        left = ratio + 1 - season[rows, :length]
        weight = ratios.weight[rows] * recency / noise
        weight /= np.maximum(1, np.abs(left) / (_OUTLIER * np.sqrt(noise)))
        parts.append(Moments.of(inputs(rows)[:, :, :length], ratio[:, None], weight, left))
    moments = Moments.join(parts)
    counts = [moments.gram.shape[1] - len(cycle.drivers), len(cycle.drivers)]
    penalties = Penalties(
        *(np.repeat(np.array(pair), counts) for pair in zip(_SHAPES, _DRIVERS, strict=True))
    )
    beta = nested_fit(moments, penalties, pooled=pooling.pooled, labels=pooling.labels)
    for rows in blocks:
        season[rows] = 1 + (beta[rows].transpose(0, 2, 1) @ inputs(rows))[:, 0]
    return season.clip(_LEAST_FACTOR, out=season)


class _Inputs:
    """The regression's inputs for a block of series, shaped (series, inputs, T + h)."""

    def __init__(self, ratios: _Ratios, cycle: Cycle, pooling: Pooling) -> None:
        self.ratios, self.cycle, self.pooling = ratios, cycle, pooling
        length, self.reach = ratios.ratio.shape[1], np.sqrt(ratios.noise)
        # The season already holds a driver's usual value, so only its departure from that is news.
        turns = self._others(np.ones((1, length), np.float32))
        usual = self._others(cycle.drivers[:, :length].copy()) / (turns + 1e-9)
        self.drivers = (cycle.drivers - usual) * (turns > 0)
        if not pooling.pooled:
            return
        typical = np.median(ratios.noise)
        self.reach = np.sqrt(self.reach * np.sqrt(typical))
        say = 2 * typical / (ratios.noise[:, 0] + typical)
        total, weight = (
            np.einsum("n,nt,nt->t", say, ratios.weight, ratios.ratio),
            say @ ratios.weight,
        )
        self.panel, self.panel_views = (
            total / (weight + 1e-9),
            self._views(total[None], weight[None], 1),
        )
        self.sums = [np.zeros((g.max() + 1, 2, length), np.float32) for g in pooling.partitions]
        for rows in row_blocks(ratios.ratio.shape) if self.sums else ():
            votes = ratios.votes(rows, self.panel)
            for sums, labels in zip(self.sums, pooling.partitions, strict=True):
                add_rows(sums, votes, labels[rows])

    def of(self, rows: slice) -> np.ndarray:
        ratios, partitions = self.ratios, self.pooling.partitions
        weight, variance = ratios.weight[rows], ratios.variance[rows]
        own = self._views(weight * ratios.ratio[rows], weight, ratios.noise[rows] / variance)
        columns = [own]
        if self.pooling.pooled:
            own -= self.panel_views
            columns.append(np.broadcast_to(self.panel_views, own.shape))
        if partitions:
            mates = sum(sums[g[rows]] for sums, g in zip(self.sums, partitions, strict=True))
            mates = mates / np.float32(len(partitions)) - ratios.votes(rows, self.panel)
            columns.append(self._views(mates[:, 0] * np.sqrt(variance), mates[:, 1].clip(0), 0.6))
        return np.concatenate([*columns, self.drivers * self.reach[rows, None]], axis=1)

    def _others(self, x: np.ndarray) -> np.ndarray:
        return other_turns(x, self.cycle.position, self.cycle.decay, True)

    def _views(
        self, total: np.ndarray, weight: np.ndarray, doubt: np.ndarray | float
    ) -> np.ndarray:
        """A source's mean at the other turns, how its latest turns differ, and its blurs."""
        cycle, doubt = self.cycle, doubt + 1e-6
        totals, weights = self._others(total), self._others(weight)
        views = np.empty((len(total), 2 + len(cycle.blurs), len(cycle.position)), np.float32)
        views[:, 0] = mean = totals / (weights + doubt)
        total, weight = (
            other_turns(x, cycle.position, cycle.decay**5, False) for x in (total, weight)
        )
        views[:, 1] = (total - mean * weight) / (weight + doubt)
        for place, width in enumerate(cycle.blurs, 2):
            views[:, place] = (
                centred_mean(totals, width) / (centred_mean(weights, width) + doubt) - mean
            )
        views *= cycle.position >= 0
        return views
