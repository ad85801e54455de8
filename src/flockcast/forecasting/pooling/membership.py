"""Which pools of one level each series is in: one outright, or several by shares."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from flockcast.forecasting.model.known import Rows
from flockcast.forecasting.model.regression import summing
from flockcast.runtime.blocks import joined, map_threads, row_blocks

_CHANGES = 10  # independent changes that a series' history counts as, at most
_BY_LUCK = 2.0  # twice what a squared correlation times its count of changes comes to by chance
_SAMPLE = 2_000
_SWEEPS = 10


@dataclass(frozen=True, eq=False)
class Membership:
    """`held` is each series' pool, (n,); or its shares of the pools, (n, K), which add up to 1."""

    held: np.ndarray

    @property
    def is_soft(self) -> bool:
        return self.held.ndim == 2

    @cached_property
    def _summing(self) -> np.ndarray | sparse.csr_array:
        return self.held.T if self.is_soft else summing(self.held)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Each pool's sum of its members' `values`."""
        return self._summing @ values

    def mean(self, values: np.ndarray, rows: Rows = slice(None)) -> np.ndarray:
        """For each series, the mean of its pools' `values`."""
        return np.tensordot(self.held[rows], values, 1) if self.is_soft else values[self.held[rows]]

    def own(self, factors: np.ndarray) -> np.ndarray:
        """The weight of a series' own value in the `mean` of `total`s times `factors`."""
        return np.square(self.held) @ factors if self.is_soft else factors[self.held]

    def first(self, order: np.ndarray) -> np.ndarray:
        """The place in `order` of each pool's first member."""
        if self.is_soft:
            return np.zeros(self.held.shape[1], np.intp)
        return np.unique(self.held[order], return_index=True)[1]

    def apart(self, marked: np.ndarray) -> "Membership":
        """With the `marked` series in pools of their own."""
        if not self.is_soft:
            return Membership(np.unique(2 * self.held + marked, return_inverse=True)[1])
        shares = np.hstack([self.held * ~marked[:, None], self.held * marked[:, None]])
        return Membership(shares[:, shares.any(axis=0)])


def softened(labels: np.ndarray, z: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each series' shares of the groups and of none, by tempered EM from their `labels`.

    One more series can redraw hard groups. These hardly move, and groups of noise dissolve.
    """
    changes = np.diff(z)
    known = (~np.isnan(changes)).astype(np.float32)
    count, x = known.sum(axis=1, keepdims=True), np.nan_to_num(changes, copy=False)
    x -= known * x.sum(axis=1, keepdims=True) / np.maximum(count, 1)
    x /= np.linalg.norm(x, axis=1, keepdims=True) + 1e-20
    sample = order[:_SAMPLE]
    groups, first = np.unique(labels[sample], return_inverse=True)
    shares = np.eye(len(groups), dtype=np.float32)[first]
    own = x[sample], known[sample]
    for _ in range(_SWEEPS - 1):  # the last takes in every series
        shares = _shares(*own, shares, shares.T @ own[0], shares.sum(axis=0))[0]
    sums, sizes = shares.T @ own[0], shares.sum(axis=0)
    inside = np.zeros((len(x), len(groups)), np.float32)
    inside[sample] = shares

    def block(rows: slice) -> tuple[np.ndarray]:
        shares, evidence = _shares(x[rows], known[rows], inside[rows], sums, sizes)
        # A series that is like no group would only dilute them, so the last pool takes those.
        rest = 1 / (1 + np.square(evidence / _BY_LUCK))
        return (np.hstack([shares * (1 - rest), rest]),)

    return joined(map_threads(block, row_blocks(x.shape)))[0]


def _shares(
    x: np.ndarray, known: np.ndarray, inside: np.ndarray, sums: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By the correlation with each group's `sums`, less the share of the series `inside` them.

    With them comes the mean squared correlation, times the count of changes.
    """
    count, along = known.sum(axis=1, keepdims=True), x @ sums.T - inside
    squares = known @ np.square(sums).T - inside * (2 * along + inside)
    fit = np.minimum(np.square(np.maximum(along, 0)) / (np.maximum(squares, 0) + 1e-3), 0.98)
    shares = np.exp(np.log(1 - fit) * np.minimum(count / 2, _CHANGES) / -2) * np.sqrt(sizes + 1e-3)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares, np.einsum("nk,nk->n", shares, fit)[:, None] * count


def guided(shares: np.ndarray, z: np.ndarray, keys: Iterable[np.ndarray]) -> np.ndarray:
    """`shares`, with a young series' drawn to those of its mates by the most telling key."""
    mature = np.minimum((~np.isnan(z)).sum(axis=1, keepdims=True) / (2 * _CHANGES), 1)
    if (mature == 1).all():
        return shares
    best, chosen, said = 0.0, shares, shares * np.square(mature)
    for key in map(Membership, keys):
        others = (key.mean(key.total(said)) - said).clip(0) + 1e-3 * shares
        others /= others.sum(axis=1, keepdims=True)
        if (agreement := (others * said).sum()) > best:
            best, chosen = agreement, others
    return (chosen + mature * (shares - chosen)).astype(np.float32)
