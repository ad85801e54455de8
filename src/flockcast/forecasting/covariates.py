"""Known-future covariates as log-linear effects, shrunk from series to group to panel."""

import numpy as np

from flockcast.forecasting.cycles import Cycle
from flockcast.forecasting.filters import centred_mean, local_mean, other_turns
from flockcast.forecasting.history import History
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.ridge import (
    Moments,
    Penalties,
    group_sums,
    joined,
    nested_fit,
    ridge,
)
from flockcast.forecasting.task import Task
from flockcast.runtime.blocks import row_blocks

_PENALTIES = Penalties(panel=5, group=200, series=200, alone=10)
_LEAST_WIDTH = 26
_LARGEST_EFFECT = np.log(1000.0)


def covariate_factors(task: Task, history: History, pooling: Pooling) -> np.ndarray:
    """The covariates' joint factor, shaped (series, T + h)."""
    length, labels = history.y.shape[1], pooling.labels
    effect = np.zeros((len(history.y), length + task.h), np.float32)
    columns = [_standardized(values, history.known, pooling.pooled) for values in task.covariates]
    # What the other series are doing matters too: a rival's promotion takes sales away.
    rivals = [0.5 * values.mean(axis=0) for values in columns] if pooling.pooled else []
    if labels is not None:
        sizes = np.bincount(labels).astype(np.float32)[:, None]
        mates = [group_sums(values, labels) / sizes for values in columns]
    cycles = [cycle for cycle in task.cycles if 4 * cycle.turn <= length]
    width = max([_LEAST_WIDTH, *(4 * cycle.turn for cycle in cycles if not cycle.blurs)])

    def inputs(rows: slice) -> np.ndarray:
        own = [values[rows] for values in columns]
        near = [] if labels is None else [m[labels[rows]] - own[k] for k, m in enumerate(mates)]
        return np.stack(np.broadcast_arrays(*own, *rivals, *near), axis=1)

    blocks = row_blocks(effect.shape)
    for _ in range(2 if history.sparsity.any() else 1):
        parts, noises = [], []
        for rows in blocks:
            known, logs = history.known[rows], _working_logs(history, rows, effect[rows], width)
            both = _surprises(
                [logs, *inputs(rows)[..., :length].swapaxes(0, 1)], known, width, cycles
            )
            target, x = both[:, :1], both[:, 1:]
            gram, moment, recent = Moments.of(x, target, known, target[:, 0])
            left = known * (target - ridge(gram, moment, 5.0).transpose(0, 2, 1) @ x)[:, 0]
            parts.append(Moments(gram, moment, left[:, -recent.shape[1] :].copy()))
            noises.append(np.square(left).sum(axis=1) / known.sum(axis=1) + 1e-3)
        (gram, moment, errors), noise = (
            Moments(*joined(parts)),
            np.concatenate(noises)[:, None, None],
        )
        noise = (noise + np.median(noise)) / 2 if pooling.pooled else noise
        moments = Moments(gram / noise, moment / noise, errors)
        beta = nested_fit(moments, _PENALTIES, pooled=pooling.pooled, labels=labels)
        for rows in blocks:
            effect[rows] = (beta[rows].transpose(0, 2, 1) @ inputs(rows))[:, 0]
        effect -= _mean(effect, history.known)
        effect.clip(-_LARGEST_EFFECT, _LARGEST_EFFECT, out=effect)
    return np.exp(effect, out=effect)


def _surprises(
    columns: list[np.ndarray], known: np.ndarray, width: int, cycles: list[Cycle]
) -> np.ndarray:
    """Each column less its local level and its usual place in each cycle: (series, columns, T).

    Effects are read off these, so that a shared trend, or offers at weekends, are no effect.
    """
    share = known / (centred_mean(known, width) + 1e-9)
    left = [column * known for column in columns]
    for column in left:
        column -= share * centred_mean(column, width)
    for cycle in cycles:
        position = cycle.position[: known.shape[1]]
        share = known / (other_turns(known, position, 1.0, True) + 1e-9)
        for column in left:
            column -= share * other_turns(column, position, 1.0, True)
    return np.stack(left, axis=1)


def _mean(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    total = np.einsum("nt,nt->n", values[:, : known.shape[1]], known)
    return (total / known.sum(axis=1))[:, None]


def _standardized(values: np.ndarray, known: np.ndarray, pooled: bool) -> np.ndarray:
    """Centred on each series' history and of unit spread. Always-positive ones are logged first."""
    length = known.shape[1]
    least = values[:, :length].min(axis=1, keepdims=True)
    # A series that never had the covariate holds zeros, which say nothing about its kind.
    absent = ~values[:, :length].any(axis=1, keepdims=True)
    positive = (least > 0) & bool(not pooled or ((least > 0) | absent).all())
    values = np.log(np.maximum(values, least / 4), out=values.copy(), where=positive)
    values -= values[:, :1].copy()  # exactly 0 if it never varies
    values -= _mean(values, known)
    variance = _mean(np.square(values), known)
    spread = np.sqrt(variance.mean() if pooled else variance)
    values *= np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-12)
    return values


def _working_logs(history: History, rows: slice, effect: np.ndarray, width: int) -> np.ndarray:
    """Log sales. For sparse counts, where a log would distort every effect, its tangent instead."""
    y, known, sparsity = history.y[rows].clip(0), history.known[rows], history.sparsity[rows]
    effect = effect[:, : y.shape[1]] * sparsity
    factors = np.exp(effect)
    level, soft = local_mean(y / factors, known * factors, width), 0.05 + 4 * sparsity
    surprise = (1 + soft) * np.log(((y + 1e-6) / (level * factors + 1e-6) + soft) / (1 + soft))
    return effect + surprise + np.log(level + 0.05) * (1 - sparsity)
