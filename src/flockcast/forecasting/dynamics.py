"""Where the adjusted level goes next: one direct regression for each horizon step."""

from typing import Any, NamedTuple

import numpy as np

from flockcast.forecasting.factors import Adjusted
from flockcast.forecasting.history import tolerance
from flockcast.forecasting.inputs import Inputs, Origins
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.ridge import Moments, Penalties, joined, nested_fit
from flockcast.runtime.blocks import row_blocks

_PENALTIES = Penalties(panel=10, group=np.inf, series=1200, alone=20)
_LEADER_PENALTY = 20
_LEAST_SEEN = 6
_OUTLIER = 1.5
_UNKNOWN_VARIANCE = 0.25  # errors of half the level, when no series is long enough to say
_MOST_STEPS = 14
_MODEL_ROWS = 200_000


class Path(NamedTuple):
    """The adjusted level ahead, and the size of its likely error. Both are (series, h)."""

    mean: np.ndarray
    spread: np.ndarray


class _Examples(NamedTuple):
    origins: Origins
    change: np.ndarray  # (series, steps, periods): what followed each origin, 0 if unknown
    known: np.ndarray  # the same shape
    weight: np.ndarray  # (series, periods)
    evidence: np.ndarray  # (series, steps): the weight of the known changes


class _Ends(NamedTuple):
    """Each series' last origin, then sums over its examples, shaped (series, steps)."""

    x: np.ndarray
    base: np.ndarray
    scale: np.ndarray
    seen: np.ndarray
    squares: np.ndarray
    evidence: np.ndarray
    shortfall: np.ndarray  # the root of all origins' weight over the evidence

    @classmethod
    def of(cls, examples: _Examples) -> "_Ends":
        origins, change, _, weight, evidence = examples
        x, (base, scale, seen) = origins.x[:, :, -1].copy(), (a[:, -1:].copy() for a in origins[1:])
        shortfall = np.sqrt((weight.sum(axis=1, keepdims=True) + 1) / (evidence + 1))
        return cls(x, base, scale, seen, _weighted_sums(change**2, weight), evidence, shortfall)


def fitted_steps(h: int) -> np.ndarray:
    """The steps that get a regression. On a long horizon, those between are interpolated."""
    if h <= _MOST_STEPS:
        return np.arange(1, h + 1)
    return np.unique(np.r_[1:6, np.geomspace(6, h, _MOST_STEPS - 5).round().astype(int)])


def direct(
    adjusted: Adjusted, sparsity: np.ndarray, m: int, pooling: Pooling, model: Any = None
) -> Path:
    """Forecast the adjusted series by ridge regression, or by the scikit-learn `model`."""
    inputs, h = Inputs(adjusted, sparsity, pooling), adjusted.future.shape[1]
    steps, blocks = fitted_steps(h), row_blocks(adjusted.y.shape)
    parts, ends, samples = [], [], []
    for rows in blocks:
        examples = _examples(inputs.of(rows), adjusted, rows, steps, m, sparsity[rows])
        ends.append(end := _Ends.of(examples))
        origins, change, _, weight, _ = examples
        gram, moment, errors = Moments.of(origins.x, change, weight, change.mean(axis=1))
        parts.append(Moments(gram, moment * end.shortfall[:, None], errors))
        if model is not None:
            samples.append(_sample(examples, steps, len(blocks)))
    moments, end = Moments(*joined(parts)), _Ends(*joined(ends))
    series = np.full(end.x.shape[1], _PENALTIES.series)
    series[len(series) - len(inputs.lead_steps) :] = _LEADER_PENALTY
    beta = nested_fit(moments, _PENALTIES._replace(series=series), pooled=pooling.pooled)
    explained = np.einsum("npk,npk->nk", beta, 2 * moments.moment - moments.gram @ beta)
    # One Gram matrix serves every step, so far steps, with fewer examples, come out shrunk. Half of
    # that is undone above, and the rest as far as the changes are predictable, as on a clean trend.
    predictable = (explained / (end.squares + 1)).clip(0, 1)
    change = np.einsum("np,npk->nk", end.x, beta) * end.shortfall ** (predictable**2)
    if samples and len(table := np.concatenate(samples)) >= 20:
        change = _by_model(model, table, end.x, steps)
    between = np.array([np.interp(np.arange(1, h + 1), steps, row) for row in np.eye(len(steps))])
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


def _examples(
    origins: Origins,
    adjusted: Adjusted,
    rows: slice,
    steps: np.ndarray,
    m: int,
    sparsity: np.ndarray,
) -> _Examples:
    y, trust = adjusted.y[rows], adjusted.weight[rows]
    n, length = y.shape
    change, known = np.zeros((2, n, len(steps), length), np.float32)
    for place, step in enumerate(steps[steps < length]):
        change[:, place, :-step], known[:, place, :-step] = y[:, step:], trust[:, step:]
    change -= origins.base[:, None]
    change *= known
    change /= origins.scale[:, None]
    half_life = np.maximum(max(8, m), origins.seen[:, -1:] / 6)
    weight = np.exp2(-np.arange(length - 1, -1, -1, dtype=np.float32) / half_life)
    weight *= (trust > 0) & (origins.seen >= _LEAST_SEEN)
    evidence = _weighted_sums(known, weight)
    # One-off spikes are capped, by the usual size of each step's change.
    usual = 1.25 * _weighted_sums(np.abs(change), weight) / (evidence + 1e-9)
    cap = (tolerance(_OUTLIER, sparsity) * np.maximum(usual, 1))[..., None]
    np.minimum(np.maximum(change, -cap, out=change), cap, out=change)
    return _Examples(origins, change, known, weight, evidence)


def _weighted_sums(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return (values @ weight[..., None])[..., 0]


def _sample(examples: _Examples, steps: np.ndarray, blocks: int) -> np.ndarray:
    """Rows of inputs, step and target. Drawn by weight, as not every regressor takes weights."""
    chance = (examples.known > 0) * examples.weight[:, None]
    chance *= min(2.0, _MODEL_ROWS / blocks / (chance.sum() + 1e-9))
    drawn = np.random.default_rng(0).random(chance.shape) < chance
    series, place, period = np.nonzero(drawn)
    target = examples.change[drawn] / examples.known[drawn]
    return np.column_stack([examples.origins.x[series, :, period], steps[place], target])


def _by_model(model: Any, table: np.ndarray, last: np.ndarray, steps: np.ndarray) -> np.ndarray:
    from sklearn.base import clone

    fitted = clone(model, safe=False).fit(table[:, :-1], table[:, -1])
    ahead = np.column_stack([last.repeat(len(steps), axis=0), np.tile(steps, len(last))])
    return np.reshape(fitted.predict(ahead), (len(last), len(steps)))
