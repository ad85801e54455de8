"""The totals that are scored: which they are, and their sums."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from flockcast.forecasting import Level, level_name, total_levels
from flockcast.panel import Panel
from flockcast.panel.lookup import key_codes
from flockcast.runtime.blocks import row_blocks

SERIES = "series"
TotalsOption = Hashable | Iterable[Hashable | Iterable[Hashable]] | None


@dataclass(frozen=True, eq=False)
class Totals:
    """The totals of all `levels`, numbered in one run, level after level."""

    levels: tuple[Level, ...]
    codes: np.ndarray  # (levels, n): each series' total at each level, from 0
    level_of: np.ndarray  # (totals,)

    @classmethod
    def of(cls, panel: Panel, totals: TotalsOption) -> "Totals":
        """Those that the option names, or else those by each key. The grand total comes last."""
        found = dict(_dividing_keys(panel)) if totals is None else {}
        levels = (*found, ()) if totals is None else total_levels(panel, totals)
        codes = np.stack(
            [found[keys] if keys in found else key_codes(panel.keys[[*keys]]) for keys in levels]
        )
        return cls(levels, codes, np.arange(len(levels)).repeat(codes.max(axis=1) + 1))

    @property
    def names(self) -> list[str]:
        """Each level's name."""
        return total_names(self.levels)

    @cached_property
    def summing(self) -> csc_array:
        """The matrix that takes the series to the totals."""
        firsts = np.searchsorted(self.level_of, np.arange(len(self.levels)))
        rows, n = (self.codes.T + firsts).ravel(), self.codes.shape[1]
        starts = len(self.levels) * np.arange(n + 1)
        return csc_array((np.ones(len(rows), np.float32), rows, starts), (len(self.level_of), n))

    def sum(self, values: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Each total of the rows `members` of (n, T) `values`. NaN where none is known."""
        sums = np.empty((len(self.level_of), values.shape[1]))
        for span in row_blocks(values.shape[::-1], 2**21):
            known = ~np.isnan(values[:, span]) & members[:, None]
            total = self.summing @ np.where(known, values[:, span], np.float64(0))
            sums[:, span] = np.where(self.summing @ known > 0, total, np.nan)
        return sums


def total_names(levels: Iterable[Level]) -> list[str]:
    """A key column cannot pass for the series or for the grand total."""
    taken = ((SERIES,), (level_name(()),))
    return ["by " * (keys in taken) + level_name(keys) for keys in levels]


def _dividing_keys(panel: Panel) -> Iterator[tuple[Level, np.ndarray]]:
    """Key columns whose totals have two series or more on average, and that repeat no other."""
    seen = set()
    for name, column in panel.keys.items():
        codes = key_codes(column)
        if 2 <= codes.max() + 1 <= len(panel) / 2 and codes.tobytes() not in seen:
            seen.add(codes.tobytes())
            yield (name,), codes
