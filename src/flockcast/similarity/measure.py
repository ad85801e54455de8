"""What every similarity offers. A new one needs only a name and `compare`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from flockcast.errors import InputError
from flockcast.runtime.blocks import map_blocks, spans
from flockcast.runtime.memory import require
from flockcast.runtime.progress import track
from flockcast.similarity.source import Index, Source


@dataclass(frozen=True)
class Similarity(ABC):
    """A way to score how well one series would serve as the exemplar of another.

    Series are the rows of an array (n, T) on one calendar, NaN where unknown. A pair's score
    depends on that pair alone, so `source` and `between` always agree.
    """

    name: ClassVar[str]
    symmetric: ClassVar[bool] = True

    def prepare(self, series: np.ndarray) -> np.ndarray:
        """The work done once for each series: one row of features for each row of `series`."""
        return series

    @abstractmethod
    def compare(self, members: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
        """A new table (len(members), len(exemplars)) from prepared rows. Higher is more alike."""

    def pair_cost(self, n_periods: int) -> float:
        """Rough nanoseconds for one pair, from which blocks of work are sized."""
        return float(n_periods) ** 2

    def source(self, series: np.ndarray) -> Source:
        """The n × n table of `series`, to be computed block by block."""
        return SeriesSource(self, series)

    def between(self, members: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
        """The table (len(members), len(exemplars)) for two sets of series on one calendar."""
        if members.shape[1] != exemplars.shape[1]:
            raise InputError(
                f"Series of {members.shape[1]} and {exemplars.shape[1]} periods are not on one "
                "calendar. Pad the shorter ones with NaN."
            )
        shape = len(members), len(exemplars)
        require(8 * shape[0] * shape[1], "This table", "Compare fewer series at a time.")
        cost = self.pair_cost(members.shape[1]) * len(exemplars)
        blocks = spans(len(members), int(np.clip(1e8 / max(cost, 1), 1, 4096)))
        parts = map_blocks(_rows, blocks, self, self.prepare(members), self.prepare(exemplars))
        tables = list(track(parts, "Comparing series", len(blocks)))
        return np.concatenate(tables) if tables else np.empty(shape, np.float32)

    def lags(self, members: np.ndarray, exemplars: np.ndarray) -> np.ndarray | None:
        """By how many periods `exemplars[i]` leads `members[i]`, or None if lags play no part."""
        return None

    def take(self, rows: Index, columns: Index | None = None) -> "Similarity":
        """This similarity for some of the series, by position. Only a user's table changes."""
        return self

    def for_ids(
        self, ids: Sequence[Any], exemplar_ids: Sequence[Any] | None = None
    ) -> "Similarity":
        """This similarity for the series named, in that order. Only a user's table changes."""
        return self

    def settings(self) -> dict[str, Any]:
        """The name and options, as JSON-able values that `resolve` takes back."""
        return {"name": self.name, **asdict(self)}


def _rows(
    rows: slice, similarity: Similarity, members: np.ndarray, exemplars: np.ndarray
) -> np.ndarray:
    return similarity.compare(members[rows], exemplars)


class SeriesSource(Source):
    """The table of a `Similarity` over one set of series."""

    def __init__(self, similarity: Similarity, series: np.ndarray) -> None:
        self.similarity, self.features = similarity, similarity.prepare(series)
        self.n, self.symmetric = len(series), similarity.symmetric
        self.pair_cost = similarity.pair_cost(series.shape[1])

    def block(self, rows: Index, columns: Index, floor: np.ndarray | None = None) -> np.ndarray:
        return self.similarity.compare(self.features[rows], self.features[columns])
