"""Key columns as cells of series, and the totals of those cells."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from flockcast.panel import Panel
from flockcast.panel.lookup import key_codes, key_table
from flockcast.reading.values.keys import joined

Keys = tuple[Hashable, ...]

# The least mean size of the cells of one key, and of two. Smaller ones pool next to nothing.
_CELL_SIZES = {1: 2, 2: 4}
_PAIRED_KEYS = 6  # pairs grow as the square of this


def cell_names(table: pd.DataFrame) -> np.ndarray:
    """Each row of key values as text, which outlasts a change of dtype. A blank is a value too."""
    codes = key_codes(table)
    distinct = table.iloc[first_members(codes)].astype(object)
    rows = distinct.where(distinct.notna(), None).itertuples(index=False)
    return np.array([repr([None if v is None else str(v) for v in row]) for row in rows], str)[
        codes
    ]


def first_members(codes: np.ndarray) -> np.ndarray:
    """The first position of each code, in ascending order of the codes."""
    return np.unique(codes, return_index=True)[1]


def key_sets(keys: pd.DataFrame, *, pairs: bool = True) -> Iterator[tuple[Keys, np.ndarray]]:
    """Each key column, and each pair of them, that sorts series into kinds, with its codes (n,)."""
    single = {}
    for name in keys:
        codes = key_codes(keys[name])
        if 1 <= codes.max(initial=0) < len(keys) / _CELL_SIZES[1] and not _is_measure(keys[name]):
            single[name] = codes
            yield (name,), codes
    for (a, first), (b, second) in combinations(list(single.items())[: _PAIRED_KEYS * pairs], 2):
        codes = pd.factorize(first * (second.max() + 1) + second)[0]
        # Where one key nests in the other, the pair adds nothing.
        if max(first.max(), second.max()) < codes.max() < len(keys) / _CELL_SIZES[2]:
            yield (a, b), codes


def _is_measure(column: pd.Series) -> bool:
    return pd.api.types.is_float_dtype(column) and bool((column.dropna() % 1 != 0).any())


def sum_by(codes: np.ndarray, values: np.ndarray, count: int | None = None) -> np.ndarray:
    """The sums (count, T) of the rows of `values` that carry each code. Code -1 is in no sum."""
    from scipy.sparse import csc_matrix

    rows = np.flatnonzero(codes >= 0)
    shape = codes.max(initial=-1) + 1 if count is None else count, len(codes)
    ones = np.ones(len(rows), np.result_type(values, np.float32))
    return csc_matrix((ones, codes[rows], np.append(0, np.cumsum(codes >= 0))), shape) @ values


class Pool:
    """Series made ready to be summed for comparing. A gap counts as the series' mean.

    In a plain sum, every launch and stock-out would look like a move of the whole total.
    """

    def __init__(self, demand: np.ndarray) -> None:
        self.known = ~np.isnan(demand)
        self.filled = np.where(self.known, demand, 0.0)
        means = self.filled.sum(axis=1) / np.maximum(self.known.sum(axis=1), 1)
        np.copyto(self.filled, means[:, None], where=~self.known)

    def totals(self, codes: np.ndarray, count: int | None = None) -> np.ndarray:
        """One total for each code, NaN in periods when none of its series is known."""
        sums = sum_by(codes, self.filled, count)
        if not self.known.all():
            sums[sum_by(codes, self.known, count) == 0] = np.nan
        return sums


def price_column(panel: Panel) -> str | None:
    """The covariate that holds prices: of those with "price" in their name, the plainest."""
    return min(
        (name for name in panel.covariates if "price" in str(name).lower()),
        key=lambda name: len(str(name)),
        default=None,
    )


def total_rows(panel: Panel, of: Sequence[Hashable]) -> tuple[np.ndarray, pd.Index]:
    """The row of each series' total (n,), and the ids of the totals, named as `fc.read` would."""
    table = key_table("of", panel.keys, of)
    codes = key_codes(table)
    distinct = table.iloc[first_members(codes)]
    if len(of) == 1 and distinct.notna().all(axis=None):
        ids = pd.Index(distinct.iloc[:, 0].tolist(), tupleize_cols=False)
    else:
        ids = pd.Index([joined(row) for row in distinct.itertuples(index=False)])
    merged, ids = pd.factorize(ids, sort=True)  # 1 and "1" are written alike
    return merged[codes], ids


def totals_of(panel: Panel, of: Sequence[Hashable]) -> Panel:
    """The panel of totals by the keys `of`, with the keys that each keeps and its mean price."""
    codes, ids = total_rows(panel, of)
    first = first_members(codes)

    def summed(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        known = ~np.isnan(values)
        counts = sum_by(codes, known)
        return np.where(counts > 0, sum_by(codes, np.where(known, values, 0.0)), np.nan), counts

    columns = {name: key_codes(panel.keys[[name]]) for name in panel.keys}
    kept = [name for name, column in columns.items() if (column == column[first][codes]).all()]
    price = price_column(panel)
    return Panel(
        summed(panel.values)[0],
        ids,
        panel.calendar,
        panel.keys[kept].iloc[first].reset_index(drop=True),
        {} if price is None else {price: np.divide(*summed(panel.covariates[price]))},
        notes=panel.notes,
        options=panel.options,
    )
