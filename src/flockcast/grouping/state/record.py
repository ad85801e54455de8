"""What a grouping consists of, and what it keeps of its data. `Grouping` adds the verbs."""

import zlib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from flockcast.grouping.description import Descriptions, describe
from flockcast.grouping.fitting.partition import Basis, Partition
from flockcast.grouping.keys import Pool, cell_names
from flockcast.grouping.settings import GroupSettings, Ids
from flockcast.grouping.state.runs import Run
from flockcast.grouping.validation.reliability import Reliability, measure_reliability
from flockcast.panel import Calendar, Panel
from flockcast.panel.lookup import find_ids
from flockcast.runtime.blocks import row_blocks


class Event(NamedTuple):
    """One row of the change log."""

    event: str
    group: int | None = None
    unique_id: Hashable = None
    previous_group: int | None = None
    previous_exemplar: Hashable = None
    detail: str = ""


class Snapshot(NamedTuple):
    """What a grouping keeps of its data, so that it can place series without it."""

    exemplar_values: np.ndarray  # (K, T) demand
    exemplar_categories: np.ndarray  # (K,) values of `by` as text
    checksums: np.ndarray  # (n,) of each series' values
    # The rest are empty unless the series follow their keys' totals.
    cells: np.ndarray = np.empty(0, str)  # (C,) values of those keys and of `by`, as text
    cell_labels: np.ndarray = np.empty(0, np.int64)  # (C,)
    group_totals: np.ndarray = np.empty((0, 0))  # (K, T)


class Baseline(NamedTuple):
    """What the last fit achieved, and how many series have come or gone since."""

    fit: float
    poor_share: float
    n_series: int
    n_stranded: int  # exemplars that are discontinued while their members go on
    turnover: int = 0


class Assessment(NamedTuple):
    """How well the series of one run fit their groups."""

    poor: np.ndarray  # (n,) whether each series fits poorly
    baseline: Baseline
    run: Run


class Stored(NamedTuple):
    """Parts that are already known, as after loading. The rest come from the data on first use."""

    snapshot: Snapshot | None = None
    assessment: Assessment | None = None
    reliability: Reliability | None = None
    descriptions: Descriptions | None = None


@dataclass(frozen=True, eq=False, repr=False)
class GroupRecord:
    """The fields of a `Grouping`, and the ways to look series up in them."""

    ids: pd.Index
    calendar: Calendar
    settings: GroupSettings
    partition: Partition
    group_ids: np.ndarray
    next_group_id: int
    action: str = "created"
    reason: str = ""
    comparable: bool = True
    notes: tuple[str, ...] = ()
    events: list[Event] = field(default_factory=list)
    earlier_runs: Iterable[Run] = ()
    panel: Panel | None = None
    stored: Stored = field(default_factory=Stored)

    @property
    def n_groups(self) -> int:
        """The number of groups."""
        return len(self.group_ids)

    @property
    def exemplars(self) -> pd.Index:
        """The `unique_id` of each group's exemplar, in the order of `group_ids`."""
        return self.ids[self.partition.exemplars]

    @property
    def basis(self) -> Basis | None:
        """The keys whose totals the series follow, or None if single series were compared."""
        return self.partition.basis

    @property
    def coverage(self) -> float:
        """The mean of the table's `similarity` column."""
        return self.partition.coverage

    @property
    def converged(self) -> bool:
        """Whether the solver's messages settled."""
        return self.partition.status.converged

    @property
    def n_iter(self) -> int:
        """How many sweeps of messages the solver made."""
        return self.partition.status.n_iter

    @property
    def preference(self) -> float | None:
        """The preference that was used, or None under `n_groups`."""
        return self.partition.status.preference

    def to_frame(self) -> pd.DataFrame:
        """`unique_id, group, exemplar, similarity`, and `lag` under a lagged similarity."""
        found = self.partition
        return self._table(self.ids, found.labels, found.similarity, found.lags)

    def with_ids_like(self, ids: pd.Index) -> Self:
        """The same groups, with 7 as "7" or the reverse if that is how `ids` have it.

        A file's ids are integers only while all of them are, so one new "X9" turns them to text.
        """
        kinds = self.ids.inferred_type, ids.inferred_type
        if kinds == ("integer", "string"):
            own = self.ids.astype(str)
        elif kinds == ("string", "integer"):
            names = zip(self.ids.tolist(), find_ids(ids, self.ids) >= 0, strict=True)
            own = pd.Index([int(name) if found else name for name, found in names])
        else:
            return self
        own = own.rename(self.ids.name)
        return replace(self, ids=own, panel=self.panel and replace(self.panel, ids=own))

    def labels_for(self, ids: Ids) -> np.ndarray:
        """A label from 0 to `n_groups` − 1 for each id, or -1 if it is in no group."""
        return np.append(self.partition.labels, -1)[self.ids.get_indexer(ids)]

    def groups_for(self, ids: Ids) -> np.ndarray:
        """The stable group id for each id, or -1 if it is in no group."""
        return np.append(self.group_ids, -1)[self.labels_for(ids)]

    def exemplar_rows(self, ids: Ids) -> np.ndarray:
        """For each id, the position of its exemplar among `ids`, or -1."""
        return np.append(pd.Index(ids).get_indexer(self.exemplars), -1)[self.labels_for(ids)]

    def lags_for(self, ids: Ids) -> np.ndarray:
        """For each id, the periods by which its exemplar leads it, or 0."""
        return np.append(self.partition.lags, 0)[self.ids.get_indexer(ids)]

    @cached_property
    def snapshot(self) -> Snapshot:
        """What later calls need of the data. It is worked out on first use, to keep fits quick."""
        if self.stored.snapshot is not None:
            return self.stored.snapshot
        assert self.panel is not None
        panel, exemplars = self.panel, self.partition.exemplars
        categories = self.settings.category_names(panel.take(exemplars))
        plain = Snapshot(panel.demand[exemplars], categories, checksums(panel.values))
        if self.basis is None:
            return plain
        labels = self.partition.labels
        cells, first = np.unique(self.cells_of(panel)[labels >= 0], return_index=True)
        totals = Pool(panel.demand).totals(labels, self.n_groups)
        return plain._replace(
            cells=cells, cell_labels=labels[labels >= 0][first], group_totals=totals
        )

    @cached_property
    def chance_levels(self) -> dict[int, tuple[float, float]]:
        """How noise scores against the snapshot's exemplars, by season length, once measured."""
        return {}

    def cells_of(self, panel: Panel) -> np.ndarray:
        """Each series' cell under `basis`, as text. Without those keys each series is its own."""
        names = list(dict.fromkeys([*self.settings.by, *(self.basis.keys if self.basis else ())]))
        if set(names) <= set(panel.keys):
            return cell_names(panel.keys[names])
        return np.arange(len(panel)).astype(str)

    @cached_property
    def validation(self) -> Reliability:
        """The held-out test behind `is_real`. It is made on first use."""
        if self.stored.reliability is not None:
            return self.stored.reliability
        if self.panel is None:
            return Reliability(untested="they were saved before flockcast tested its groups")
        return measure_reliability(self.panel, self.settings, self.basis)

    @cached_property
    def descriptions(self) -> Descriptions:
        """The `holds` and `shape` of `summary`. They are worked out on first use."""
        if self.stored.descriptions is not None:
            return self.stored.descriptions
        if self.panel is None:
            return Descriptions(*np.full((2, self.n_groups), ""))
        return describe(self.panel, self.partition.labels, self.n_groups)

    def fingerprint_of(self, panel: Panel) -> str:
        """A digest of all that these groups read from `panel`."""
        if not (self.basis or self.settings.by):
            return panel.fingerprint
        cells = self.cells_of(panel) if self.basis else self.settings.category_names(panel)
        return f"{panel.fingerprint}-{zlib.crc32(''.join(cells).encode()):08x}"

    def _table(
        self,
        ids: pd.Index,
        labels: np.ndarray,
        similarity: np.ndarray,
        lags: np.ndarray,
        **extras: np.ndarray,
    ) -> pd.DataFrame:
        rows = np.flatnonzero(labels >= 0)
        exemplars = self.ids[self.partition.exemplars[labels[rows]]]
        extras = {"lag": lags, **extras} if self.partition.has_lags else extras
        columns = {
            "unique_id": pd.Series(ids[rows], dtype=ids.dtype),
            "group": self.group_ids[labels[rows]],
            "exemplar": pd.Series(exemplars, dtype=exemplars.dtype),
            "similarity": similarity[rows],
        }
        return pd.DataFrame(
            columns | {name: each[rows] for name, each in extras.items()}, copy=False
        )


def checksums(values: np.ndarray) -> np.ndarray:
    """One number for each row, by which the same values can be recognised later."""
    sums = np.empty(len(values), np.uint32)
    for rows in row_blocks(values.shape):
        plain = np.fmin(values[rows], np.inf, order="C")  # a gap has many spellings, as has zero
        plain += 0.0
        sums[rows] = list(map(zlib.crc32, plain.astype("<f8", copy=False)))
    return sums
