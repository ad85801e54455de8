"""Which periods of each series are known, and its values as the model takes them: latest first."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flockcast.runtime.jit import kernel

Rows = np.ndarray | slice


class Known(NamedTuple):
    """`age` counts the periods since a series' first value, and `size` counts its values.

    `gaps` marks the unknown periods within its age, latest first.
    """

    age: np.ndarray
    gaps: np.ndarray
    size: np.ndarray

    @classmethod
    def of(cls, known: np.ndarray) -> "Known":
        """From a mask in the order of time. A series with no value has an age of 1, in a gap."""
        count, length = np.count_nonzero(known, axis=1), known.shape[1]
        age = np.where(count > 0, length - known.argmax(axis=1), 1)
        return cls(age, (np.arange(length) < age[:, None]) & ~known[:, ::-1], count)

    def take(self, rows: Rows) -> "Known":
        return Known(self.age[rows], self.gaps[rows], self.size[rows])

    @property
    def seen(self) -> np.ndarray:
        """The known periods, latest first."""
        return (np.arange(self.gaps.shape[1]) < self.age[:, None]) & ~self.gaps

    def latest_first(self, values: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each of p `values` (n, T) backwards, less its latest known value; and those, (p, n).

        Gaps are bridged by straight lines, and the periods before the first value hold 0.
        """
        out = np.empty((len(values), *self.gaps.shape), np.float32)
        latest = np.empty(out.shape[:2], np.float32)
        for each, backwards, last in zip(values, out, latest, strict=True):
            _bridge(np.ascontiguousarray(each, np.float32), *self, backwards, last)
        return out, latest


@kernel
def _bridge(
    values: np.ndarray,
    ages: np.ndarray,
    gaps: np.ndarray,
    sizes: np.ndarray,
    out: np.ndarray,
    latest: np.ndarray,
) -> None:
    n, length = values.shape
    for i in range(n):
        row, age, before = out[i], ages[i], 0
        while before < age and gaps[i, before]:
            before += 1
        latest[i] = last = values[i, length - 1 - before] if sizes[i] else np.float32(0)
        for s in range(length):
            # An unsigned index cannot wrap around, which lets the loop vectorize.
            value = values[i, np.uint64(length - 1 - s)] - last
            row[s] = value if before <= s < age else np.float32(0)
        if sizes[i] < age:
            for s in range(before + 1, age):
                if not gaps[i, s]:
                    for gap in range(before + 1, s):
                        row[gap] = row[s] + (row[before] - row[s]) * (s - gap) / (s - before)
                    before = s
