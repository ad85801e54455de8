"""What the pooled regression sees: distances from a base level, over the series' own noise."""

from functools import partial
from typing import NamedTuple

import numpy as np

from flockcast.forecasting.factors import Adjusted
from flockcast.forecasting.filters import running_means
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.ridge import add_rows, kept
from flockcast.runtime.blocks import row_blocks
from flockcast.similarity.source import Index

# The base level, then the means whose distances from it are inputs. Speed 0 is the plain mean.
_SPEEDS = np.array([0.15, 1.0, 0.5, 0.3, 0.05, 0.0])
_NOISE_SPEEDS = np.array([0.08, 0.0])
_SHARED = [0, 2, 3]  # the distances whose panel and group means are inputs too
_LEADER_STEPS = 6


class Origins(NamedTuple):
    """Every period of a block of series, as a place to forecast from."""

    x: np.ndarray  # (series, inputs, periods)
    base: np.ndarray  # (series, periods)
    scale: np.ndarray  # (series, periods)
    seen: np.ndarray  # (series, periods): known values so far


class Inputs:
    """Builds `Origins` block by block. The last inputs are a leader's values at `lead_steps`."""

    def __init__(self, adjusted: Adjusted, sparsity: np.ndarray, pooling: Pooling) -> None:
        self.adjusted, self.sparsity, self.pooling = adjusted, sparsity, pooling
        (n, length), lags = adjusted.y.shape, pooling.lags
        reach = -1 if lags is None else int(lags.max())
        self.lead_steps = np.linspace(0, reach, 1 + min(reach, _LEADER_STEPS)).round().astype(int)
        self.own = kept(partial(_own_inputs, adjusted, sparsity, pooling.pooled), (n, length))
        self.levels = [np.zeros(n, np.int64)] if pooling.pooled else []
        self.levels += [] if pooling.labels is None else [pooling.labels]
        self.sums = [np.zeros((g.max() + 1, 4, length), np.float32) for g in self.levels]
        for rows in row_blocks((n, length)) if self.levels else ():
            votes = self._votes(self.own(rows), rows)
            for sums, labels in zip(self.sums, self.levels, strict=True):
                add_rows(sums, votes, labels[rows])

    def of(self, rows: slice) -> Origins:
        own = self.own(rows)
        columns = [own.x]
        if self.levels:
            panel = self.sums[0][:, :-1] / (self.sums[0][:, -1:] + 1)
            columns.append(np.broadcast_to(panel, (len(own.x), *panel.shape[1:])))
        if len(self.levels) > 1:
            mates = self.sums[1][self.levels[1][rows]] - self._votes(own, rows)
            columns.append((mates[:, :-1] - panel * mates[:, -1:]) / (mates[:, -1:] + 2))
        if self.pooling.leaders is not None and self.pooling.lags is not None:
            columns.append(self._ahead(self.pooling.leaders[rows], self.pooling.lags[rows]))
        return own._replace(x=np.concatenate(columns, axis=1))

    def _votes(self, own: Origins, rows: slice) -> np.ndarray:
        voting = ((self.adjusted.weight[rows] > 0) & (own.seen > 1))[:, None]
        return np.concatenate([own.x[:, _SHARED].clip(-4, 4) * voting, voting], axis=1)

    def _ahead(self, leaders: np.ndarray, lags: np.ndarray) -> np.ndarray:
        """The leader's path over the steps that its member has yet to take."""
        own = _own_inputs(self.adjusted, self.sparsity, True, leaders)
        then, lags = np.arange(own.base.shape[1]) - lags[:, None], lags[:, None]

        def at(values: np.ndarray, step: np.ndarray | int = 0) -> np.ndarray:
            return np.take_along_axis(values, (then + step).clip(0), axis=1)

        last_known = own.base + own.x[:, 0] * own.scale
        path = np.stack([at(last_known, np.minimum(step, lags)) for step in self.lead_steps], 1)
        usable = (lags > 0) & (at(own.seen) > 1)
        return ((path - at(own.base)[:, None]) * (usable / at(own.scale))[:, None]).clip(-20, 20)


def _own_inputs(adjusted: Adjusted, sparsity: np.ndarray, pooled: bool, rows: Index) -> Origins:
    y, weight, sparse = adjusted.y[rows], adjusted.weight[rows], sparsity[rows]
    means, known = running_means(y, weight, _SPEEDS), weight > 0
    base, seen = means[:, 0], np.cumsum(known, axis=1, dtype=np.float32)
    surprise = y.copy()
    surprise[:, 1:] -= means[:, 3, :-1]
    noise = running_means(surprise**2, weight * (seen > 1), _NOISE_SPEEDS)[:, :, -1:]
    steady = np.sqrt(noise[:, 0] + 0.2 * noise[:, 1]) + 1e-6
    # A sparse count's noise follows its level. Scaling its past by today's noise would favour the
    # series that went on to sell little, and forecast them all low.
    size = np.abs(y).sum(axis=1, keepdims=True) / np.maximum((y != 0).sum(axis=1), 1)[:, None]
    size = size.astype(np.float32) + 1e-6
    level = np.abs(0.25 * base + 0.75 * means[:, -1]) + 0.25 * size
    dispersion = noise[:, 1] / (np.abs(means[:, -1, -1:]) + 1e-6)
    so_far = np.sqrt(level * (dispersion + 0.01 * size)) + 1e-6
    scale = steady + sparse * (so_far - steady)

    x = np.empty((len(y), len(_SPEEDS) + 1, y.shape[1]), np.float32)
    x[:, :-2] = (means[:, 1:] - base[:, None]) / scale[:, None]
    height = base / scale
    usual = np.sqrt(np.einsum("nt,nt->n", height * known, height)[:, None] / seen[:, -1:])
    # Two ways to drift: in step with the noise, and in step with the level. For sparse counts the
    # second is the variance, which makes the fitted sales add up to the actual ones.
    x[:, -2] = height / (usual + 1e-6) ** (1 - sparse)
    x[:, -1] = (1 - sparse) * height.clip(-30, 30) / 10 + sparse * 2 * so_far / size
    if not pooled:  # a few sales cannot show a drift
        x[:, -2:] *= 1 - sparse[:, None]
    return Origins(x, base, scale, seen)
