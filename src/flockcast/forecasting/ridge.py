"""Regression at three levels: the panel's coefficients, a step for a group, a step for a series."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np

from flockcast.runtime.jit import REORDER, kernel

Built = TypeVar("Built")
Penalty = float | np.ndarray

_KEPT_CELLS = 2**20
_RECENT = slice(-400, None)  # enough errors to show what series share


class Penalties(NamedTuple):
    """Prior precisions of the coefficients at each level. `alone` serves when nothing is pooled."""

    panel: Penalty
    group: Penalty
    series: Penalty
    alone: Penalty


class Moments(NamedTuple):
    """Each series' normal equations, and its weighted errors, which show what series share."""

    gram: np.ndarray  # (series, inputs, inputs)
    moment: np.ndarray  # (series, inputs, outputs)
    errors: np.ndarray  # (series, recent time)

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, weight: np.ndarray, errors: np.ndarray) -> "Moments":
        """From x (series, inputs, time or more), y (series, outputs, time) and their weights."""
        x, y, weight = (np.ascontiguousarray(each, np.float32) for each in (x, y, weight))
        gram, moment = (np.empty((*x.shape[:2], z.shape[1]), np.float32) for z in (x, y))
        _products(x, y, weight, gram, moment)
        return cls(gram, moment, np.sqrt(weight[:, _RECENT]) * errors[:, _RECENT])


def joined(blocks: Iterable[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """Each array of the blocks' tuples, end to end."""
    return [np.concatenate(column) for column in zip(*blocks, strict=True)]


def kept(build: Callable[[slice], Built], shape: tuple[int, ...]) -> Callable[[slice], Built]:
    """`build`, remembered for each block unless the panel is so large that memory matters more."""
    if shape[0] * shape[1] > _KEPT_CELLS:
        return build
    remembered = cache(lambda start, stop: build(slice(start, stop)))
    return lambda rows: remembered(rows.start, rows.stop)


def group_sums(values: np.ndarray, labels: np.ndarray, count: int = 0) -> np.ndarray:
    """Sums of `values` over the rows of each label, for at least `count` labels."""
    sums = np.zeros((max(count, labels.max() + 1), *values.shape[1:]), np.float32)
    add_rows(sums, values, labels)
    return sums


def add_rows(sums: np.ndarray, values: np.ndarray, labels: np.ndarray) -> None:
    """Add each row of `values` to the row of float32 `sums` that its label names."""
    flat = np.ascontiguousarray(values, np.float32).reshape(len(values), -1)
    _add_rows(sums.reshape(len(sums), -1), flat, labels)


def nested_fit(
    moments: Moments, penalties: Penalties, *, pooled: bool, labels: np.ndarray | None = None
) -> np.ndarray:
    """Coefficients shaped (series, inputs, outputs). Each level fits what those above it left."""
    gram, moment, _ = moments
    beta = np.zeros_like(moment)
    if pooled:
        # A series with next to no noise would outvote all the others.
        information = np.einsum("npp->n", gram)[:, None, None] + 1e-20
        say = np.minimum(1, 5 * np.median(information) / information)
        moments = Moments(gram * say, moment * say, moments.errors * np.sqrt(say[:, 0]))
        beta += _shared_step(moments, beta, np.zeros(len(gram), np.int64), penalties.panel)
    if labels is not None:
        beta += _shared_step(moments, beta, labels, penalties.group)
    return beta + ridge(gram, moment - gram @ beta, penalties.series if pooled else penalties.alone)


def _shared_step(
    moments: Moments, beta: np.ndarray, labels: np.ndarray, penalty: Penalty
) -> np.ndarray:
    gram, moment, errors = moments
    # Members that err together are fewer witnesses than they seem: divide by the design effect.
    together = np.square(group_sums(errors, labels)).sum(axis=1)
    apart = np.bincount(labels, np.einsum("nt,nt->n", errors, errors)) + 1e-12
    effect = np.maximum(together / apart, 1)[:, None, None]
    gram, left = (
        group_sums(gram, labels) / effect,
        group_sums(moment - gram @ beta, labels) / effect,
    )
    return ridge(gram, left, _learned_penalty(gram, left, penalty))[labels]


def _learned_penalty(gram: np.ndarray, left: np.ndarray, prior: Penalty) -> np.ndarray:
    """MacKay's evidence updates: an input that the groups do not need is held closer to zero."""
    sample = slice(None, None, 1 + len(gram) // 200)
    gram, left = gram[sample], left[sample]
    penalty, identity = prior * np.ones(gram.shape[1]), np.eye(gram.shape[1]) + np.zeros_like(gram)
    for _ in range(3):
        inverse = ridge(gram, identity, penalty)
        determined = (1 - penalty * np.einsum("gpp->gp", inverse)).clip(0).sum(axis=0)
        penalty = (determined + 1) / (
            np.square(inverse @ left).mean(axis=2).sum(axis=0) + 1 / prior
        )
        # Loosening takes several groups: one alone would chase an input that hardly varies.
        penalty = np.maximum(penalty, prior / len(gram))
    return penalty


def ridge(gram: np.ndarray, moment: np.ndarray, penalty: Penalty) -> np.ndarray:
    """Solve `(gram + diag(penalty)) beta = moment` for each leading index."""
    beta = np.array(moment, np.float32, order="C")
    _solve(np.ascontiguousarray(gram, np.float32), penalty * np.ones(gram.shape[1]), beta)
    return beta


@kernel(fastmath=REORDER)
def _products(
    x: np.ndarray, y: np.ndarray, weight: np.ndarray, gram: np.ndarray, moment: np.ndarray
) -> None:
    """Weighted products of each series' rows, three at a time so that each load serves several."""
    p, outputs, length = x.shape[1], y.shape[1], y.shape[2]
    held = np.empty((3, length), np.float32)
    first, second, third = held[0], held[1], held[2]
    for i in range(len(x)):
        for a in range(0, p, 3):
            b, c = min(a + 1, p - 1), min(a + 2, p - 1)
            for t in range(length):
                first[t] = weight[i, t] * x[i, a, t]
                second[t] = weight[i, t] * x[i, b, t]
                third[t] = weight[i, t] * x[i, c, t]
            for k in range(a, p + outputs):
                other = x[i, k] if k < p else y[i, k - p]
                u = v = w = np.float32(0)
                for t in range(length):
                    u += first[t] * other[t]
                    v += second[t] * other[t]
                    w += third[t] * other[t]
                if k < p:
                    gram[i, a, k], gram[i, b, k], gram[i, c, k] = u, v, w
                    gram[i, k, a], gram[i, k, b], gram[i, k, c] = u, v, w
                else:
                    moment[i, a, k - p], moment[i, b, k - p], moment[i, c, k - p] = u, v, w


@kernel
def _add_rows(sums: np.ndarray, values: np.ndarray, labels: np.ndarray) -> None:
    for i in range(len(values)):
        total, row = sums[labels[i]], values[i]
        for t in range(len(row)):
            total[t] += row[t]


@kernel(fastmath=REORDER)
def _solve(gram: np.ndarray, penalty: np.ndarray, beta: np.ndarray) -> None:
    """Gaussian elimination in float64. For many tiny systems it beats a LAPACK call each."""
    n, p, outputs = beta.shape
    system = np.empty((p, p + outputs))
    for i in range(n):
        for a in range(p):
            for b in range(p):
                system[a, b] = gram[i, a, b]
            for k in range(outputs):
                system[a, p + k] = beta[i, a, k]
            # The last term outweighs the rounding in a float32 Gram matrix.
            system[a, a] += penalty[a] + 2e-6 * gram[i, a, a]
        for a in range(p):
            inverse = 1 / max(system[a, a], penalty[a])
            for b in range(a + 1, p):
                share = system[a, b] * inverse
                for c in range(np.uint64(b), np.uint64(p + outputs)):
                    system[b, c] -= share * system[a, c]
            system[a, a] = inverse
        for a in range(p - 1, -1, -1):
            for k in range(outputs):
                value = system[a, p + k]
                for b in range(np.uint64(a + 1), np.uint64(p)):
                    value -= system[a, b] * system[b, p + k]
                beta[i, a, k] = system[a, p + k] = value * system[a, a]
