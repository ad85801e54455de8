"""Arrays that add up across partitions. They are all that a worker sends back."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np

from flockcast.forecasting import Level, tables
from flockcast.forecasting.pooling.levels import level_codes
from flockcast.panel import Panel
from flockcast.runtime.memory import require


@dataclass(eq=False)
class Sums:
    """Named arrays with a row for each label. Rows of one label add up.

    Examples:
        >>> from flockcast.partitioned.sums import Sums
        >>> sums = Sums.of(["tea", "jam"], {"units": np.array([1.0, 2.0])})
        >>> sums.add(Sums.of(["jam", "rye"], {"units": np.array([10.0, 20.0])}))
        >>> list(sums.rows), sums["units"].tolist()
        (['tea', 'jam', 'rye'], [1.0, 12.0, 20.0])
    """

    rows: dict[str, int] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, labels: Sequence[str], arrays: Mapping[str, np.ndarray]) -> "Sums":
        return cls({label: row for row, label in enumerate(labels)}, dict(arrays))

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name][: len(self.rows)]

    @property
    def trimmed(self) -> dict[str, np.ndarray]:
        """Every array, without its spare rows."""
        return {name: self[name] for name in self.arrays}

    def take(self, labels: Sequence[str]) -> dict[str, np.ndarray]:
        """Every array's rows for `labels`."""
        rows = [self.rows[label] for label in labels]
        return {name: array[rows] for name, array in self.arrays.items()}

    def add(self, other: "Sums") -> None:
        """Add `other` in place."""
        rows = [self.rows.setdefault(label, len(self.rows)) for label in other.rows]
        for name in other.arrays:
            self.arrays.setdefault(name, other[name][:0].copy())
        for name, held in self.arrays.items():
            if len(held) < len(self.rows):  # with room to spare, so that copying stays linear
                size = max(len(self.rows), 3 * len(held) // 2)
                require(
                    size * held.itemsize * prod(held.shape[1:]),
                    "Adding up the totals",
                    "Ask for fewer.",
                )
                self.arrays[name] = np.zeros((size, *held.shape[1:]), held.dtype)
                self.arrays[name][: len(held)] = held
        for name in other.arrays:
            self.arrays[name][rows] += other[name]


def level_sums(
    panel: Panel, levels: Sequence[Level], arrays: Mapping[str, np.ndarray]
) -> dict[str, Sums]:
    """The sums of each level by its place, from `arrays` whose rows run level after level."""
    sums, start = {}, 0
    for place, keys in enumerate(levels):
        labels = total_labels(panel, keys)
        rows, start = slice(start, start + len(labels)), start + len(labels)
        sums[f"level {place}"] = Sums.of(labels, {name: a[rows] for name, a in arrays.items()})
    return sums


def total_labels(panel: Panel, keys: Level) -> list[str]:
    """A label for each total of a level, which is the same in every partition that has a part."""
    named = tables.first_keys(panel, keys, level_codes(panel, keys)).astype(object)
    values = named.where(named.notna(), None).to_numpy().tolist()
    # One blank makes a partition's whole numbers floats.
    whole = [[int(v) if isinstance(v, float) and v.is_integer() else v for v in r] for r in values]
    return [json.dumps(row, default=str) for row in whole]
