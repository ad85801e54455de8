"""Whom a series may learn from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Pooling:
    """`pooled` lets a series learn from the whole panel, and `labels` from its own group too.

    Attributes:
        labels: 0..K-1 for each series.
        sure: From 0 to 1, how surely each series belongs to its group.
        leaders: For each series, the row of the series that runs ahead of it.
        lags: By how many steps, or 0 if none does.
    """

    pooled: bool
    labels: np.ndarray | None = None
    sure: np.ndarray | None = None
    leaders: np.ndarray | None = None
    lags: np.ndarray | None = None

    @property
    def is_one_pool(self) -> bool:
        return self.pooled and self.labels is None and self.lags is None

    @cached_property
    def key(self) -> tuple[bool | bytes | None, ...]:
        """Equal for two ways of pooling that are the same."""
        arrays = self.labels, self.sure, self.leaders, self.lags
        return self.pooled, *(None if each is None else each.tobytes() for each in arrays)

    def led_by(self, leaders: np.ndarray, lags: np.ndarray) -> "Pooling":
        """The same, with leaders where they run ahead. A leader of -1 is none."""
        lags = np.where(leaders >= 0, lags, 0)
        return replace(self, leaders=leaders.clip(0), lags=lags) if lags.any() else self

    def shuffled(self) -> "Pooling":
        """Groups of the same sizes, with the series dealt among them at random."""
        mixed = self
        if self.labels is not None:
            mixed = replace(mixed, labels=self.labels[_shuffle(len(self.labels))])
        if self.leaders is not None and self.lags is not None:
            order = _shuffle(len(self.lags))
            mixed = mixed.led_by(np.argsort(order)[self.leaders[order]], self.lags[order])
        return mixed


ALONE = Pooling(False)
ONE_POOL = Pooling(True)


def within(labels: np.ndarray, sure: np.ndarray | None = None) -> Pooling:
    """Pool within `labels`. A series labelled -1 stands alone, and one group is just the pool."""
    if labels.max() <= labels.clip(0).min():
        return ONE_POOL
    apart = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
    return Pooling(True, np.unique(apart, return_inverse=True)[1].astype(np.int64), sure)


def _shuffle(n: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(n)
