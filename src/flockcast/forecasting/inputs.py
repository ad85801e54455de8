"""What the pooled regression sees: distances from a base level, over the series' own noise."""

from typing import NamedTuple

import numpy as np

from flockcast.forecasting.factors import NOTHING, Adjusted
from flockcast.forecasting.filters import running_mean
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.sums import GroupSums
from flockcast.runtime.jit import kernel
from flockcast.runtime.lanes import lanes
from flockcast.runtime.polynomials import exp, log
from flockcast.runtime.tiles import tile_blocks, tiled, untiled, zeros

_BASE_SPEED, _NOISE_SPEED = 0.15, 0.08
# The means whose distances from the base level are inputs. Speed 0 is the plain mean.
_SPEEDS = (1.0, 0.5, 0.3, 0.05, 0.0)
_OWN = len(_SPEEDS) + 2
_SHARED = (0, 2, 3)  # the distances whose panel and group means are inputs too
_LEADER_STEPS = 6


class Origins(NamedTuple):
    """Every period of a block of tiles, as a place to forecast from."""

    x: np.ndarray  # (tiles, inputs + targets, periods, WIDTH)
    base: np.ndarray
    scale: np.ndarray
    seen: np.ndarray  # known values so far
    votes: np.ndarray  # the shared distances, and then whether the series has any


class Inputs:
    """Builds `count` inputs block by block. The last are a leader's values at `lead_steps`."""

    def __init__(self, adjusted: Adjusted, pooling: Pooling, targets: int) -> None:
        self.adjusted, self.pooled, lags = adjusted, pooling.pooled, pooling.lags
        blocks, length = tile_blocks(adjusted.y), adjusted.y.shape[1]
        reach = -1 if lags is None else int(lags.max())
        self.lead_steps = np.linspace(0, reach, 1 + min(reach, _LEADER_STEPS)).round().astype(int)
        self.first_lead = _OWN + len(_SHARED) * (pooling.pooled + (pooling.labels is not None))
        self.count, size = self.first_lead + len(self.lead_steps), blocks[0].stop
        x, votes = zeros(size, self.count + targets, length), zeros(size, len(_SHARED) + 1, length)
        self.origins = Origins._make([x, *zeros(3, size, length), votes])
        self.groups = (
            None if pooling.labels is None else GroupSums(pooling.labels, votes.shape[1:3])
        )
        if pooling.pooled:
            self._ask(blocks)
        self.leads = zeros(len(adjusted.y), 0, length)
        if pooling.leaders is not None and lags is not None:
            self.leads = tiled(self._ahead(pooling.leaders, lags, blocks))

    def of(self, block: slice) -> Origins:
        """The next call writes over these."""
        origins = self._own(block)
        if self.groups is not None:
            _add_mates(self.groups.others(block, origins.votes), origins.x)
        origins.x[:, self.first_lead : self.count] = self.leads[block]
        return origins

    def _own(self, block: slice) -> Origins:
        y, weight, sparsity = (each[block] for each in self.adjusted[:3])
        origins = Origins._make(each[: len(y)] for each in self.origins)
        _observe(y, weight, sparsity, self.pooled, origins)
        return origins

    def _ask(self, blocks: list[slice]) -> None:
        """Sum every series' votes, and put the panel's means in their rows for good."""
        panel = np.zeros_like(self.origins.votes[0])
        for block in blocks:
            votes = self._own(block).votes
            panel += votes.sum(axis=0)
            if self.groups is not None:
                self.groups.add(block, votes)
        panel = panel.sum(axis=-1, keepdims=True)
        self.origins.x[:, _OWN : _OWN + len(_SHARED)] = panel[:-1] / (panel[-1] + 1)

    def _ahead(self, leaders: np.ndarray, lags: np.ndarray, blocks: list[slice]) -> np.ndarray:
        """Each leader's path over the steps that its member has yet to take."""
        traced = zeros(4, *self.adjusted.y.shape[:2])
        for block in blocks:
            x, base, scale, seen, _ = self._own(block)
            traced[:, block] = base + x[:, 0] * scale, base, scale, seen
        last_known, base, scale, seen = (untiled(each, len(lags)) for each in traced)
        then, lags = np.arange(base.shape[1]) - lags[:, None], lags[:, None]

        def at(values: np.ndarray, step: np.ndarray | int = 0) -> np.ndarray:
            return values[leaders[:, None], (then + step).clip(0)]

        path = np.stack([at(last_known, np.minimum(step, lags)) for step in self.lead_steps], 1)
        usable = (lags > 0) & (at(seen) > 1)
        return ((path - at(base)[:, None]) * (usable / at(scale))[:, None]).clip(-20, 20)


@kernel
def _observe(
    ys: np.ndarray, weights: np.ndarray, sparsity: np.ndarray, pooled: bool, origins: Origins
) -> None:
    """Fill `origins` with all that each series shows by itself."""
    ys, weights, sparsity, origins = lanes((ys, weights, sparsity, origins))
    for b in range(len(ys)):
        y, weight, sparse = ys[b], weights[b], sparsity[b]
        x, base, scale, seen = origins.x[b], origins.base[b], origins.scale[b], origins.seen[b]
        votes, plain = origins.votes[b], len(_SPEEDS) - 1
        for k in range(-1, len(_SPEEDS)):
            running_mean(y, weight, _SPEEDS[k] if k >= 0 else _BASE_SPEED, x[k] if k >= 0 else base)
        count = total = sales = lately = overall = 0.0
        recent = ever = 1e-30
        for t in range(len(y)):
            seen[t] = count = count + (weight[t] > 0)
            total, sales = total + weight[t] * abs(y[t]), sales + (abs(y[t]) > NOTHING)
            # Squared, or one sale at a season's low point would pass for a huge one.
            surprise, trust = y[t] - x[2, max(t - 1, 0)], weight[t] * weight[t] * (count > 1)
            square, kept = trust * surprise * surprise, 1 - _NOISE_SPEED * trust
            lately, recent = lately * kept + square, recent * kept + trust
            overall, ever = overall + square, ever + trust
        steady = np.sqrt(lately / recent + 0.2 * overall / ever) + 1e-6
        # A sparse count's noise follows its level. Scaling its past by today's noise would favour
        # the series that went on to sell little, and forecast them all low.
        size, squares = total / max(sales, 1) + 1e-6, 0.0
        dispersion = overall / ever / (abs(x[plain, -1]) + 1e-6) + 0.01 * size
        for t in range(len(y)):
            level = abs(0.25 * base[t] + 0.75 * x[plain, t]) + 0.25 * size
            so_far = np.sqrt(level * dispersion) + 1e-6
            scale[t] = steady + sparse * (so_far - steady)
            unit = 1 / scale[t]
            for k in range(len(_SPEEDS)):
                x[k, t] = (x[k, t] - base[t]) * unit
            # Two ways to drift: in step with the noise, and in step with the level. For sparse
            # counts the second is the variance, which makes the fitted sales add up to the actual.
            x[_OWN - 2, t] = height = base[t] * unit
            x[_OWN - 1, t] = (1 - sparse) * min(max(height, -30), 30) / 10
            x[_OWN - 1, t] += sparse * 2 * so_far / size
            squares += height * height * (weight[t] > 0)
            votes[-1, t] = voting = (weight[t] > 0) * (seen[t] > 1)
            for k in range(len(_SHARED)):
                votes[k, t] = min(max(x[_SHARED[k], t], -4), 4) * voting
        drifts = 1 - sparse * (not pooled)  # a few sales cannot show a drift
        share = drifts * exp(log(np.sqrt(squares / max(count, 1)) + 1e-6) * (sparse - 1))
        for t in range(len(y)):
            x[_OWN - 2, t] *= share
            x[_OWN - 1, t] *= drifts


@kernel
def _add_mates(mates: np.ndarray, x: np.ndarray) -> None:
    """How far the mean of the other members' votes lies from the panel's."""
    mates, x = lanes((mates, x))
    for b in range(len(x)):
        for k in range(len(_SHARED)):
            for t in range(x.shape[2]):
                apart = mates[b, k, t] - x[b, _OWN + k, t] * mates[b, -1, t]
                x[b, _OWN + len(_SHARED) + k, t] = apart / (mates[b, -1, t] + 2)
