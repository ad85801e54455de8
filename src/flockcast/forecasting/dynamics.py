"""Where the adjusted level goes next: one direct regression for each horizon step."""

from typing import Any, NamedTuple

import numpy as np

from flockcast.forecasting.equations import add_equations
from flockcast.forecasting.factors import Adjusted
from flockcast.forecasting.history import tolerance
from flockcast.forecasting.inputs import Inputs, Origins
from flockcast.forecasting.nested import Evidence, Penalties, nested_fit
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.regressor import examples, predicted_changes
from flockcast.runtime.jit import kernel
from flockcast.runtime.lanes import lanes
from flockcast.runtime.tiles import tile_blocks, untiled, zeros

_PENALTIES = Penalties(panel=10, group=np.inf, series=1200, alone=20)
_LEADER_PENALTY = 20
_LEAST_SEEN = 6
_OUTLIER = 1.5
_UNKNOWN_VARIANCE = 0.25  # errors of half the level, when no series is long enough to say
_MOST_STEPS = 14


class Path(NamedTuple):
    """The adjusted level ahead, and the size of its likely error. Both are (series, h)."""

    mean: np.ndarray
    spread: np.ndarray


class _Ends(NamedTuple):
    """Each series' last origin, then sums over its examples at each step."""

    x: np.ndarray
    base: np.ndarray
    scale: np.ndarray
    seen: np.ndarray
    squares: np.ndarray
    evidence: np.ndarray  # the weight of the known changes
    shortfall: np.ndarray  # the root of all origins' weight over that


def fitted_steps(h: int) -> np.ndarray:
    """The steps that get a regression. On a long horizon, those between are interpolated."""
    if h <= _MOST_STEPS:
        return np.arange(1, h + 1)
    return np.unique(np.r_[1:6, np.geomspace(6, h, _MOST_STEPS - 5).round().astype(int)])


def direct(adjusted: Adjusted, m: int, pooling: Pooling, model: Any = None) -> Path:
    """Forecast the adjusted series by ridge regression, or by the scikit-learn `model`."""
    (n, h), (count, length, _) = adjusted.future.shape, adjusted.y.shape
    steps, blocks = fitted_steps(h), tile_blocks(adjusted.y)
    inputs = Inputs(adjusted, pooling, len(steps))
    p, q, limit = inputs.count, len(steps), tolerance(_OUTLIER, adjusted.sparsity)
    evidence, weight = Evidence.none(count, p, q, length), zeros(blocks[0].stop, length)
    last, sums, samples = zeros(count, p + 3), zeros(count, 3, q), []
    for block in blocks:
        origins, y, trust = inputs.of(block), adjusted.y[block], adjusted.weight[block]
        last[block, :p] = origins.x[:, :p, -1]
        last[block, p:] = np.stack([each[:, -1] for each in origins[1:4]], axis=1)
        kept = np.exp2(-1 / np.maximum(max(8, m), origins.seen[:, -1] / 6))
        errors = evidence.errors[block]
        _follow(y, trust, origins, steps, kept, limit[block], weight, sums[block], errors)
        add_equations(origins.x, weight, evidence.equations[block])
        if model is not None:
            samples.append(examples(origins.x, trust, weight, steps, 1 / len(blocks)))
    # One Gram matrix serves every step, so far steps, with fewer examples, come out shrunk. Half of
    # that is undone here, and the rest below as far as the changes are predictable.
    evidence.equations[:, :, p:] *= sums[:, None, 2]
    series = np.full(p, _PENALTIES.series)
    series[inputs.first_lead :] = _LEADER_PENALTY
    fit = nested_fit(evidence, n, _PENALTIES._replace(series=series), Pooling(pooling.pooled))
    end = _Ends(*np.split(untiled(last, n), range(p, p + 3), 1), *untiled(sums, n).swapaxes(0, 1))
    predictable = (untiled(fit.explained, n) / (end.squares + 1)).clip(0, 1)
    change = untiled((last[:, :p, None] * fit.beta).sum(axis=1), n)
    change = change * end.shortfall ** (predictable**2)
    if samples and len(table := np.concatenate(samples)) >= 20:
        change = predicted_changes(model, table, end.x, steps)
    between = np.array([np.interp(np.arange(1, h + 1), steps, row) for row in np.eye(q)])
    spread = _spread(end, predictable, steps)
    return Path(end.base + end.scale * (change @ between), spread @ between)


def _spread(end: _Ends, predictable: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The size of each step's errors. A short series takes the panel's, relative to its level."""
    left = end.squares * (1 - predictable).clip(0.05)
    variance = (left + 2 * (0.95 + 0.05 * steps)) / (end.evidence + 2)
    variance = end.scale**2 * np.maximum.accumulate(variance, axis=1)
    seasoned = end.seen[:, 0] >= _LEAST_SEEN
    usual = np.median(variance[seasoned], axis=0) if seasoned.any() else _UNKNOWN_VARIANCE
    return np.sqrt(variance + usual * 0.5 ** ((end.seen - 1) / 2) * (end.seen < 24))


@kernel
def _follow(
    y: np.ndarray,
    trust: np.ndarray,
    origins: Origins,
    steps: np.ndarray,
    kept: np.ndarray,
    limit: np.ndarray,
    weight: np.ndarray,
    sums: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Put what followed each origin, or 0 if that is unknown, in the last rows of its inputs.

    Also fills each origin's `weight`, the last three of `_Ends` as `sums`, and the latest `errors`.
    """
    y, trust, (x, base, scale, seen, _), kept = lanes((y, trust, origins, kept))
    limit, weight, sums, errors = lanes((limit, weight, sums, errors))
    length, early = y.shape[1], y.shape[1] - errors.shape[1]
    for b in range(len(y)):
        recency, total = 1.0, 0.0
        for t in range(length - 1, -1, -1):
            weight[b, t] = recency * (trust[b, t] > 0) * (seen[b, t] >= _LEAST_SEEN)
            recency, total = recency * kept[b], total + weight[b, t]
        for k in range(len(steps)):
            change, known, size, squares = x[b, k - len(steps)], 0.0, 0.0, 0.0
            for t in range(length):
                change[t], later = 0.0, t + steps[k]
                if later < length:
                    change[t] = (y[b, later] - base[b, t]) * trust[b, later] / scale[b, t]
                    known += weight[b, t] * trust[b, later]
                    size += weight[b, t] * abs(change[t])
            # One-off spikes are capped, by the usual size of this step's change.
            cap = limit[b] * max(1.25 * size / (known + 1e-9), 1)
            for t in range(length):
                change[t] = min(max(change[t], 0 - cap), cap)
                squares += weight[b, t] * change[t] * change[t]
                if t >= early:
                    errors[b, t - early] += change[t]
            sums[b, 0, k], sums[b, 1, k] = squares, known
            sums[b, 2, k] = np.sqrt((total + 1) / (known + 1))
        for t in range(early, length):
            errors[b, t - early] *= np.sqrt(weight[b, t])
