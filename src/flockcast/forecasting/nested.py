"""Regression at three levels: the panel's coefficients, a step for a group, a step for a series."""

from typing import NamedTuple

import numpy as np

from flockcast.forecasting.equations import ridge
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.sums import group_sums
from flockcast.runtime.tiles import tiled, untiled, zeros

Penalty = float | np.ndarray

_RECENT = 400  # enough errors to show what series share
_LEARNED_FROM = 200  # groups


class Penalties(NamedTuple):
    """Prior precisions of the coefficients at each level. `alone` serves when nothing is pooled."""

    panel: Penalty
    group: Penalty
    series: Penalty
    alone: Penalty


class Evidence(NamedTuple):
    """Each series' normal equations, and its latest weighted errors, which show what is shared."""

    equations: np.ndarray  # (tiles, p, p + q, WIDTH)
    errors: np.ndarray  # (tiles, periods, WIDTH)

    @classmethod
    def none(cls, tiles: int, p: int, q: int, periods: int) -> "Evidence":
        return cls(zeros(tiles, p, p + q), zeros(tiles, min(periods, _RECENT)))


class Fit(NamedTuple):
    """Coefficients (tiles, p, q, WIDTH), and the squares (tiles, q, WIDTH) that they explain."""

    beta: np.ndarray
    explained: np.ndarray


def nested_fit(evidence: Evidence, n: int, penalties: Penalties, pooling: Pooling) -> Fit:
    """Each level fits what those above it left."""
    equations, p = evidence.equations, evidence.equations.shape[1]
    prior, penalty = zeros(*equations[:, :, p:].shape[:-1]), penalties.alone
    if pooling.pooled:
        prior, penalty = _shared(evidence, n, penalties, pooling.labels), penalties.series
    beta = ridge(equations, penalty, prior)
    held_back = (beta - prior) * (penalty * np.ones(p)).astype(np.float32)[:, None, None]
    return Fit(beta, (beta * (equations[:, :, p:] + held_back)).sum(axis=1))


def _shared(
    evidence: Evidence, n: int, penalties: Penalties, groups: np.ndarray | None
) -> np.ndarray:
    """Each series' coefficients as the panel and its group have them."""
    labels = np.zeros(n, np.int64) if groups is None else groups
    # A series with next to no noise would outvote all the others.
    information = np.trace(evidence.equations, axis1=1, axis2=2) + 1e-20
    say = np.minimum(1, 5 * np.median(untiled(information, n)) / information)
    errors = evidence.errors * np.sqrt(say)[:, None]
    own = evidence.equations * say[:, None, None], errors, np.einsum("btw,btw->bw", errors, errors)
    sums = [group_sums(each, labels).sums for each in own]
    beta = _step(*(each.sum(axis=0, keepdims=True) for each in sums), penalty=penalties.panel)
    if groups is not None:
        p = beta.shape[1]
        sums[0][:, :, p:] -= sums[0][:, :, :p] @ beta
        beta = beta + _step(*sums, penalty=penalties.group)
    return tiled(beta[labels])


def _step(
    equations: np.ndarray, errors: np.ndarray, apart: np.ndarray, *, penalty: Penalty
) -> np.ndarray:
    """Coefficients (groups, p, q) from each group's summed equations, errors and squares."""
    # Members that err together are fewer witnesses than they seem: divide by the design effect.
    effect = np.maximum(np.square(errors).sum(axis=1) / (apart + 1e-12), 1)
    equations = equations / effect[:, None, None]
    return untiled(ridge(tiled(equations), _learned_penalty(equations, penalty)), len(equations))


def _learned_penalty(equations: np.ndarray, prior: Penalty) -> np.ndarray:
    """MacKay's evidence updates: an input that the groups do not need is held closer to zero."""
    sample = equations[:: 1 + len(equations) // _LEARNED_FROM]
    count, p, _ = sample.shape
    identity = np.broadcast_to(np.eye(p, dtype=np.float32), (count, p, p))
    with_inverse, penalty = tiled(np.concatenate([sample, identity], axis=2)), prior * np.ones(p)
    for _ in range(3):
        solved = ridge(with_inverse, penalty)
        variance = untiled(solved[:, np.arange(p), np.arange(-p, 0)], count)
        determined = np.maximum(1 - penalty * variance, 0).sum(axis=0)
        size = np.square(solved[:, :, :-p]).sum(axis=(0, 2, 3)) / (solved.shape[2] - p)
        # Loosening takes several groups: one alone would chase an input that hardly varies.
        penalty = np.maximum((determined + 1) / (size + 1 / prior), prior / count)
    return penalty
