"""The usable series of a panel as the solver sees them: one table, with its constraints."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from flockcast.grouping.settings import GroupSettings
from flockcast.runtime.blocks import joined, map_blocks, map_threads, row_blocks
from flockcast.similarity import Similarity, Source
from flockcast.similarity.source import Index

_BLOCK_CELLS = 2**21
_SCRAMBLE = 1e6  # digits this far down are unrelated to a series' shape, yet well above rounding


class WithinCategories(Source):
    """A table in which pairs from different categories are forbidden, and never computed."""

    def __init__(self, inner: Source, categories: np.ndarray) -> None:
        self.inner, self.categories = inner, categories
        self.n, self.symmetric = inner.n, inner.symmetric

    def block(self, rows: Index, columns: Index, floor: np.ndarray | None = None) -> np.ndarray:
        everyone = np.arange(self.n)
        rows, columns = everyone[rows], everyone[columns]
        of_rows, of_columns = self.categories[rows], self.categories[columns]
        table = np.full((len(rows), len(columns)), -np.inf, np.float32)
        for category in np.intersect1d(of_rows, of_columns):
            i, k = np.flatnonzero(of_rows == category), np.flatnonzero(of_columns == category)
            part = self.inner.block(rows[i], columns[k], None if floor is None else floor[i])
            table = table.astype(np.result_type(table, part), copy=False)
            table[np.ix_(i, k)] = part
        return table


@dataclass(frozen=True, eq=False)
class Problem:
    """m usable series out of n. Apart from `rows`, positions count the usable series alone."""

    rows: np.ndarray  # (m,) positions among all n
    reasons: np.ndarray  # (n,) why a series is left out, or ""
    series: np.ndarray  # (m, T') after preprocessing
    similarity: Similarity
    categories: np.ndarray | None = None
    pinned: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    barred: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        settings: GroupSettings,
        season_length: int,
        categories: np.ndarray | None = None,
        order: np.ndarray | None = None,
    ) -> "Problem":
        """Preprocess `values` (n, T), and set aside the series that cannot be compared.

        The others keep their order, or take `order`, a permutation of all n.
        """
        scaling = settings.preprocessing.fit(values, season_length)
        rows = np.flatnonzero(scaling.usable) if order is None else order[scaling.usable[order]]
        series = scaling.transform(values)
        return cls(
            rows,
            scaling.reasons,
            series if order is None and len(rows) == len(series) else series[rows],
            settings.similarity.take(rows),
            None if categories is None else pd.factorize(categories[rows])[0],
        )

    def among(self, members: np.ndarray) -> "Problem":
        """The same problem for some of the series, ascending, as if there were no others."""
        return Problem(
            np.arange(len(members)),
            self.reasons[self.rows[members]],
            self.series[members],
            self.similarity.take(members),
            None if self.categories is None else self.categories[members],
            np.flatnonzero(np.isin(members, self.pinned)),
            np.flatnonzero(np.isin(members, self.barred)),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def places(self, rows: np.ndarray) -> np.ndarray:
        """Where each of `rows`, positions among all n, lies among the usable series, or -1."""
        places = np.full(len(self.reasons) + 1, -1)
        places[self.rows] = np.arange(len(self))
        return places[rows]

    @cached_property
    def source(self) -> Source:
        source = self.similarity.source(self.series)
        codes = self.category_codes
        return WithinCategories(source, codes) if (codes != codes[:1]).any() else source

    @cached_property
    def gapped(self) -> np.ndarray:
        """Whether each series lacks some period."""
        return np.isnan(np.einsum("it->i", self.series))

    @cached_property
    def gap_shares(self) -> np.ndarray:
        """The share of each series' similarities that its gaps take away."""
        if not self.similarity.discounts_gaps:
            return np.zeros(len(self))
        return np.isnan(self.series).mean(axis=1)

    @property
    def category_codes(self) -> np.ndarray:
        """0, 1, ... for each series, with one category for all if none were given."""
        return np.zeros(len(self), np.int64) if self.categories is None else self.categories

    def count_limits(self, min_size: int = 1) -> tuple[int, int]:
        """The fewest and the most groups that categories, pins, bars and `min_size` allow."""
        fewest = np.maximum(self.per_category(self.pinned), 1).sum()
        return int(fewest), int(self.room(min_size).sum())

    def room(self, min_size: int) -> np.ndarray:
        """The most groups that each category can hold. Even the smallest category is a group."""
        sizes = np.bincount(self.category_codes)
        return np.minimum(np.maximum(sizes // min_size, 1), sizes - self.per_category(self.barred))

    def per_category(self, members: np.ndarray) -> np.ndarray:
        """How many of `members` lie in each category."""
        codes = self.category_codes
        return np.bincount(codes[members], minlength=codes.max(initial=-1) + 1)

    def nearest(
        self, members: np.ndarray, candidates: np.ndarray, count: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each member's `count` best candidates, unordered: (their places in it, similarities)."""
        blocks = in_blocks(members, len(candidates))
        parts = list(map_blocks(_nearest, blocks, self.source, candidates, count))
        return np.concatenate([p[0] for p in parts]), np.concatenate([p[1] for p in parts])

    def to_exemplars(self, labels: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
        """Each series' similarity to `exemplars[label]`, and -inf where its label is -1."""
        similarity = np.full(len(self), -np.inf)
        for k, members in enumerate(members_by_label(labels, len(exemplars))):
            if len(members):
                similarity[members] = self.source.block(members, exemplars[k : k + 1])[:, 0]
        return similarity

    def paired(self, members: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
        """The similarity of each member to its exemplar, with no discount for a short history."""

        def part(rows: slice) -> np.ndarray:
            own, other = members[rows], exemplars[rows]
            return self.similarity.take(own, other).paired(self.series[own], self.series[other])

        blocks = row_blocks((len(members), self.series.shape[1]))
        return np.concatenate([np.empty(0), *map_threads(part, blocks)])

    def to_themselves(self, members: np.ndarray) -> np.ndarray:
        """The similarity of a perfect match, which is what an exemplar scores in its own group."""
        if self.has_lags:  # the table has no entry for lag 0
            return np.ones(len(members))
        own = self.paired(members, members)
        for place in np.flatnonzero(~np.isfinite(own)):  # a user's table may forbid its diagonal
            row = self.source.block(members[place : place + 1], slice(None))
            own[place] = np.nan_to_num(row.max(), neginf=0.0)
        return own

    @cached_property
    def perfect(self) -> np.ndarray:
        """`to_themselves` for every series."""
        return self.to_themselves(np.arange(len(self)))

    @cached_property
    def has_lags(self) -> bool:
        return self.similarity.lags(self.series[:1], self.series[:1]) is not None


def canonical_order(values: np.ndarray) -> np.ndarray:
    """A pseudo-random order of the rows of `values` (n, T) that depends on their values alone.

    The solver's ties and seeded starts follow position, so this frees groups from ids and row
    order. Units play no part, and an added row leaves the order of the others as it was.
    """
    weights = np.random.default_rng(0).random(values.shape[1])

    def digest(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        gaps = np.isnan(values[rows])
        known = np.where(gaps, 0.0, values[rows])
        shape = np.einsum("it,t->i", known, weights)
        size = np.abs(known, out=known).sum(axis=1)
        shape /= np.where(size > 0, size, 1)
        gapped = gaps.any(axis=1)
        shape[gapped] += np.einsum("it,t->i", gaps[gapped], weights)
        return size, np.nan_to_num(shape) * _SCRAMBLE % 1

    if not len(values):
        return np.empty(0, np.intp)
    return np.lexsort(joined(map_threads(digest, row_blocks(values.shape))))


def in_blocks(positions: np.ndarray, n_others: int) -> list[np.ndarray]:
    """`positions` in runs that are each one task, when compared with `n_others` series."""
    return [positions[rows] for rows in row_blocks((len(positions), n_others), _BLOCK_CELLS)]


def _nearest(
    members: np.ndarray, source: Source, candidates: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    table = source.block(members, candidates)
    if count == 1:
        places = table.argmax(axis=1)[:, None]
    else:
        places = np.argpartition(-table, min(count, len(candidates)) - 1, axis=1)[:, :count]
    return places, np.take_along_axis(table, places, axis=1)


def finite_median(table: np.ndarray) -> float:
    """The median of the pairs that are not forbidden, or 0 if all are."""
    allowed = table[np.isfinite(table)]
    return float(np.median(allowed)) if len(allowed) else 0.0


def members_by_label(labels: np.ndarray, count: int) -> list[np.ndarray]:
    """The positions that carry each label from 0 to `count` − 1."""
    order = np.argsort(labels, kind="stable")
    edges = np.searchsorted(labels[order], np.arange(count + 1)).tolist()
    return [order[start:stop] for start, stop in pairwise(edges)]
