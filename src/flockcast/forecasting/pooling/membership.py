"""Which pools of one level each series is in: one outright, or several by shares."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from flockcast.forecasting.model.known import Rows
from flockcast.forecasting.model.regression import summing

_EVIDENCE = 16  # independent changes that a series' history counts as, at most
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


def softened(labels: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Each series' shares of the groups, (n, K), by tempered EM from their `labels`.

    One more series can redraw hard groups. These hardly move, and groups of noise dissolve.
    """
    changes = np.diff(z)
    known = (~np.isnan(changes)).astype(np.float32)
    count, x = known.sum(axis=1, keepdims=True), np.nan_to_num(changes, copy=False)
    x -= known * x.sum(axis=1, keepdims=True) / np.maximum(count, 1)
    x /= np.linalg.norm(x, axis=1, keepdims=True) + 1e-20
    shares = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    evidence = np.minimum(count / 2, _EVIDENCE) / 2
    for _ in range(_SWEEPS):
        sums = shares.T @ x
        # The squared correlation with each group's other members, over the series' own periods.
        along = x @ sums.T - shares
        squares = known @ np.square(sums).T - shares * (2 * along + shares)
        fit = np.square(along.clip(0)) / (squares.clip(0) + 1e-3)
        shares = (1 - fit.clip(max=0.98)) ** -evidence * np.sqrt(shares.sum(axis=0) + 1e-3)
        shares /= shares.sum(axis=1, keepdims=True)
    return shares


def guided(shares: np.ndarray, z: np.ndarray, keys: Iterable[np.ndarray]) -> np.ndarray:
    """`shares`, with a young series' drawn to those of its mates by the most telling key."""
    mature = np.minimum((~np.isnan(z)).sum(axis=1, keepdims=True) / (2 * _EVIDENCE), 1)
    best, said = 0.0, shares * np.square(mature)
    if (mature == 1).all():
        return shares
    chosen = shares
    for key in map(Membership, keys):
        others = (key.mean(key.total(said)) - said).clip(0) + 1e-3 * shares
        others /= others.sum(axis=1, keepdims=True)
        if (agreement := (others * said).sum()) > best:
            best, chosen = agreement, others
    return (chosen + mature * (shares - chosen)).astype(np.float32)
