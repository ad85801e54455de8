"""Whom a series may learn from."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Pooling:
    """`pooled` lets a series learn from the whole panel, and each partition from its own group.

    Attributes:
        partitions: Labels 0..K-1 for each series. The first is the grouping that users see.
        leaders: For each series, the row of the series that runs ahead of it.
        lags: By how many steps, or 0 if none does.
        sure: From 0 to 1, how surely each series belongs to its groups, shaped (series, 1).
    """

    pooled: bool
    partitions: tuple[np.ndarray, ...] = ()
    leaders: np.ndarray | None = None
    lags: np.ndarray | None = None
    sure: np.ndarray | None = None

    @property
    def labels(self) -> np.ndarray | None:
        return self.partitions[0] if self.partitions else None

    @property
    def is_one_pool(self) -> bool:
        return self.pooled and not self.partitions and self.lags is None

    def shuffled(self) -> "Pooling":
        """The same groups' sizes, with the series dealt among them at random."""
        if self.is_one_pool:
            return self
        n = len(self.partitions[0] if self.lags is None else self.lags)
        order = np.random.default_rng(0).permutation(n)
        partitions = tuple(labels[order] for labels in self.partitions)
        if self.leaders is None or self.lags is None:
            return replace(self, partitions=partitions)
        leaders = np.argsort(order)[self.leaders[order]]
        return replace(self, partitions=partitions, leaders=leaders, lags=self.lags[order])


ALONE = Pooling(False)
ONE_POOL = Pooling(True)


def within(
    *partitions: np.ndarray, leaders: np.ndarray | None = None, lags: np.ndarray | None = None
) -> Pooling:
    """Pool within these labels. A series labelled -1 stands alone; one group is just the pool."""
    dense = []
    for labels in partitions:
        apart = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
        dense.append(np.unique(apart, return_inverse=True)[1].astype(np.int64))
    useful = tuple(dense) if partitions[0].max() > partitions[0].clip(0).min() else ()
    if leaders is not None and lags is not None and (lags[leaders >= 0] > 0).any():
        return Pooling(True, useful, leaders.clip(0), np.where(leaders >= 0, lags, 0))
    return Pooling(True, useful) if useful else ONE_POOL
