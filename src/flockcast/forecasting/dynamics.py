"""Where the adjusted level goes next: one direct regression for each horizon step."""

from typing import Any, NamedTuple

import numpy as np

from flockcast.forecasting.factors import Adjusted
from flockcast.forecasting.inputs import Inputs, Origins
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.ridge import Moments, Penalties, nested_fit, row_blocks

_PENALTIES = Penalties(panel=10, group=np.inf, series=600, alone=20)
_LEADER_PENALTY = 20
_LEAST_SEEN = 6
_OUTLIER = 1.5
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
        examples = _examples(inputs.of(rows), adjusted, rows, steps, m)
        (x, base, scale, _), change, known, weight = examples
        evidence = (known @ weight[..., None])[..., 0]
        change = _capped(change, weight, evidence, sparsity[rows])
        gram, moment, errors = Moments.of(x, change, weight, change.mean(axis=1))
        # One Gram matrix serves every step. Far steps have fewer examples, which shrinks their
        # coefficients; half of that is undone.
        short = np.sqrt((weight.sum(axis=1, keepdims=True) + 1) / (evidence + 1))[:, None]
        parts.append(Moments(gram, moment * short, errors))
        squares = (np.square(change) @ weight[..., None])[..., 0]
        ends.append(
            (x[:, :, -1].copy(), base[:, -1:].copy(), scale[:, -1:].copy(), squares, evidence)
        )
        if model is not None:
            samples.append(_sample(examples._replace(change=change), steps, len(blocks)))
    last, base, scale, squares, evidence = (np.concatenate(c) for c in zip(*ends, strict=True))
    moments = Moments.join(parts)
    series = np.full(last.shape[1], _PENALTIES.series)
    series[len(series) - inputs.from_leader :] = _LEADER_PENALTY
    beta = nested_fit(moments, _PENALTIES._replace(series=series), pooled=pooling.pooled)
    change = np.einsum("np,npk->nk", last, beta)
    if samples and len(table := np.concatenate(samples)) >= 20:
        change = _by_model(model, table, last, steps)
    explained = np.einsum("npk,npk->nk", beta, 2 * moments.moment - moments.gram @ beta)
    variance = (np.maximum(squares - explained, 0.05 * squares) + 2) / (evidence + 2)
    spread = np.sqrt(np.maximum.accumulate(variance, axis=1))
    between = np.array([np.interp(np.arange(1, h + 1), steps, row) for row in np.eye(len(steps))])
    return Path(base + scale * (change @ between), scale * (spread @ between))


def _examples(
    origins: Origins, adjusted: Adjusted, rows: slice, steps: np.ndarray, m: int
) -> _Examples:
    y, weight = adjusted.y[rows], adjusted.weight[rows]
    n, length = y.shape
    change, known = np.zeros((2, n, len(steps), length), np.float32)
    for place, step in enumerate(steps[steps < length]):
        change[:, place, :-step], known[:, place, :-step] = y[:, step:], weight[:, step:]
    change -= origins.base[:, None]
    change *= known
    change /= origins.scale[:, None]
    half_life = np.maximum(max(12, 2 * m), origins.seen[:, -1:] / 4)
    recency = np.exp2(-np.arange(length - 1, -1, -1, dtype=np.float32) / half_life)
    return _Examples(
        origins, change, known, recency * ((weight > 0) & (origins.seen >= _LEAST_SEEN))
    )


def _capped(
    change: np.ndarray, weight: np.ndarray, evidence: np.ndarray, sparsity: np.ndarray
) -> np.ndarray:
    """Limit one-off spikes. Not for sparse counts, whose spikes are most of their demand."""
    usual = 1.25 * (np.abs(change) @ weight[..., None])[..., 0] / (evidence + 1e-9)
    cap = (_OUTLIER * np.maximum(usual, 1) * (1 + 10 * sparsity))[..., None]
    return np.minimum(np.maximum(change, -cap, out=change), cap, out=change)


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
