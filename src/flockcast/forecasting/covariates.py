"""Known-future covariates as log-linear effects, shrunk from series to group to panel."""

import numpy as np

from flockcast.forecasting.equations import add_equations, fitted, ridge
from flockcast.forecasting.filters import Turns, centred_mean, other_turns
from flockcast.forecasting.history import History, Tiles
from flockcast.forecasting.nested import Evidence, Penalties, nested_fit
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.sums import group_sums
from flockcast.runtime.jit import kernel
from flockcast.runtime.lanes import lanes
from flockcast.runtime.polynomials import exp, log
from flockcast.runtime.tiles import tile_blocks, tiled, untiled, zeros

_PENALTIES = Penalties(panel=5, group=200, series=200, alone=10)
_OWN_PENALTY = 5.0  # for the fit that only measures a series' noise
_LEAST_WIDTH = 26
_MOST_BEYOND = float(np.log(2))  # its own largest effect so far, for a series by itself
_LARGEST_EFFECT = float(np.log(1000))


class _Inputs:
    """A block's own covariates, the panel's and its groups', with a row left for the target."""

    def __init__(self, history: History, pooling: Pooling, tiles: int) -> None:
        self.own, self.groups = tiled(history.covariates), None
        _, kinds, periods, _ = self.own.shape
        self.count = kinds * (1 + pooling.pooled + (pooling.labels is not None))
        self.x = zeros(tiles, self.count + 1, periods)
        # What the other series are doing matters too: a rival's promotion takes sales away.
        self.rivals = 0.5 * history.usual_covariates[..., None] if pooling.pooled else None
        if pooling.labels is not None:
            self.groups = group_sums(self.own, pooling.labels)
            self.groups.sums /= np.bincount(pooling.labels)[:, None, None]

    def of(self, block: slice) -> np.ndarray:
        own = self.own[block]
        x, kinds = self.x[: len(own)], own.shape[1]
        x[:, :kinds] = own
        if self.rivals is not None:
            x[:, kinds : 2 * kinds] = self.rivals
        if self.groups is not None:
            x[:, 2 * kinds : -1] = self.groups.others(block, own.copy())
        return x


def covariate_factors(history: History, tiles: Tiles, pooling: Pooling) -> np.ndarray:
    """Tiles of the covariates' joint factor, over T + h periods."""
    (count, length, _), blocks = tiles.y.shape, tile_blocks(tiles.y)
    inputs, effect = _Inputs(history, pooling, blocks[0].stop), zeros(count, length + history.h)
    cycles = [cycle for cycle in history.cycles if 4 * cycle.turn <= length]
    width = max([_LEAST_WIDTH, *(4 * cycle.turn for cycle in cycles if not cycle.blurs)])
    # Effects are read off what a local level and each cycle leave, so that a shared trend, or
    # offers at weekends, are no effect.
    turns = [Turns.of(np.full(1, -1)), *(Turns.of(cycle.position) for cycle in cycles)]
    work, seen = zeros(4, length), tiles.known.sum(axis=1) + 1e-9
    for _ in range(2 if tiles.sparsity.any() else 1):
        evidence, noise = Evidence.none(count, inputs.count, 1, length), zeros(count)
        for block in blocks:
            x, known, equations = inputs.of(block), tiles.known[block], evidence.equations[block]
            _working_logs(
                tiles.y[block], known, tiles.sparsity[block], effect[block], width, work, x
            )
            for place, turn in enumerate(turns):
                _less_usual(known, 0 if place else width, turn, work, x)
            add_equations(x, known, equations)
            fitted(x, ridge(equations, _OWN_PENALTY), left := np.empty_like(known))
            left = known * (x[:, -1, :length] - left)
            evidence.errors[block] = left[:, -evidence.errors.shape[1] :]
            noise[block] = np.einsum("btw,btw->bw", left, left) / seen[block] + 1e-3
        noise = (noise + np.median(untiled(noise, tiles.n))) / 2 if pooling.pooled else noise
        evidence.equations[...] /= noise[:, None, None]
        beta = nested_fit(evidence, tiles.n, _PENALTIES, pooling).beta
        for block in blocks:
            fitted(inputs.of(block), beta[block], new := effect[block])
            total = np.einsum("btw,btw->bw", new[:, :length], tiles.known[block])
            new -= (total / seen[block])[:, None]
            new.clip(-_LARGEST_EFFECT, _LARGEST_EFFECT, out=new)
    if not pooling.pooled:
        most = effect[:, :length].max(axis=1, keepdims=True) + _MOST_BEYOND
        np.minimum(effect[:, length:], most, out=effect[:, length:])
    return np.exp(effect, out=effect)


@kernel
def _working_logs(
    y: np.ndarray,
    known: np.ndarray,
    sparsity: np.ndarray,
    effect: np.ndarray,
    width: int,
    work: np.ndarray,
    x: np.ndarray,
) -> None:
    """Put log sales in the last row of `x`. A log distorts sparse counts: they get its tangent."""
    y, known, sparsity, effect, work, x = lanes((y, known, sparsity, effect, work, x))
    sales, expected, sold, exposure = work[0], work[1], work[2], work[3]
    for b in range(len(x)):
        out, sparse, soft = x[b, -1], sparsity[b], 0.05 + 4 * sparsity[b]
        for t in range(len(sales)):
            out[t] = exp(effect[b, t] * sparse)
            sales[t], expected[t] = max(y[b, t], 0), known[b, t] * out[t]
        for side in range(2):
            centred_mean(work[side], width, work[2 + side])
        for t in range(len(sales)):
            level = max(sold[t], 0) / (exposure[t] + 1e-9)
            surprise = log(((sales[t] + 1e-6) / (level * out[t] + 1e-6) + soft) / (1 + soft))
            out[t] = (
                effect[b, t] * sparse + (1 + soft) * surprise + log(level + 0.05) * (1 - sparse)
            )


@kernel
def _less_usual(
    known: np.ndarray, width: int, turns: Turns, work: np.ndarray, x: np.ndarray
) -> None:
    """Take from each row of `x` its mean over `width` periods or, if that is 0, at other turns."""
    known, turns, work, x = lanes((known, turns, work, x))
    share, usual, row = work[0], work[1], work[2]
    for b in range(len(x)):
        for a in range(-1, x.shape[1]):  # first the weights themselves
            for t in range(len(row)):
                row[t] = known[b, t] * x[b, a, t] if a >= 0 else known[b, t]
            if width:
                centred_mean(row, width, usual)
            else:
                other_turns(row, turns, 1.0, width == 0, usual)
            for t in range(len(row)):
                if a < 0:
                    share[t] = known[b, t] / (usual[t] + 1e-9)
                else:
                    x[b, a, t] = row[t] - share[t] * usual[t]
