"""Tell series apart, and give each its `unique_id`."""

import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from flockcast.errors import InputError
from flockcast.panel.table import Table, tidy
from flockcast.panel.wording import quoted
from flockcast.panel.writing import unguarded

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")  # so that "007" stays text


class Coded(NamedTuple):
    """A column as int32 positions in its distinct values, and -1 where it is missing."""

    codes: np.ndarray
    values: pd.Index


class Keyed(NamedTuple):
    """Each row's series, the series' ids, and their key columns."""

    rows: np.ndarray
    ids: pd.Index
    parts: pd.DataFrame


def _changes(cells: Any) -> np.ndarray:
    """Where a cell of a pandas array may differ from the one before."""
    if isinstance(cells, pd.Categorical):
        cells = cells.codes
    elif isinstance(cells, pd.arrays.NumpyExtensionArray):
        cells = np.asarray(cells)
    try:
        differs = cells[1:] != cells[:-1]
    except TypeError:  # pd.NA among Python objects
        return np.ones(len(cells) - 1, bool)
    return differs if isinstance(differs, np.ndarray) else differs.to_numpy(bool, na_value=True)


def encode(column: pd.Series) -> Coded:
    """Number a column's values. Where they come in runs, only the head of each is hashed."""
    cells, lengths = column, None
    if len(column) > 1000 and _changes(column.array[:1000]).mean() < 0.2:
        starts = np.r_[0, np.flatnonzero(_changes(column.array)) + 1]
        cells, lengths = column.iloc[starts], np.diff(starts, append=len(column))
    codes, values = pd.factorize(cells)
    codes = codes.astype(np.int32)
    return Coded(
        codes if lengths is None else np.repeat(codes, lengths),
        pd.Index(values, column.dtype, tupleize_cols=False),
    )


def combine(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows of some columns of codes. Also gives a row that has each."""
    codes = np.zeros(len(columns[0]), np.int32)
    for column in columns:
        codes = encode(pd.Series(codes * (np.int64(column.max()) + 2) + column, copy=False)).codes
    return codes, first_rows(codes)


def first_rows(codes: np.ndarray) -> np.ndarray:
    """For each code from 0 up, the first row that has it."""
    starts = np.r_[0, np.flatnonzero(_changes(codes)) + 1][::-1]
    first = np.zeros(int(codes.max()) + 1, np.intp)
    first[codes[starts]] = starts
    return first


def as_written(values: Sequence[Any], table: Table, verbatim: bool = False) -> pd.Index:
    """The labels that a file's cells stand for: integers if all are plainly so, or else text."""
    labels = [None if pd.isna(value) else str(value) for value in values]
    if not verbatim:
        labels = [(label and tidy(label)) or None for label in labels]
    if table.kind == "csv":
        labels = [label and unguarded(label) for label in labels]
    else:  # a sheet says which of its cells are text
        verbatim = any(isinstance(value, str) for value in values)
    if not verbatim and all(label and _WHOLE.fullmatch(label) for label in labels):
        return pd.Index([int(str(label)) for label in labels], dtype=np.int64)
    return pd.Index(labels)


def encode_labels(table: Table, name: Hashable) -> Coded:
    """A column of ids or attributes. In a file, two spellings of one label become one."""
    try:
        coded = encode(table.column(name))
    except (TypeError, NotImplementedError):
        raise InputError(
            f"The cells of {quoted(name)} are not single values. Check id_col."
        ) from None
    if table.kind == "frame":
        return coded
    merged, labels = pd.factorize(as_written(coded.values.tolist(), table, name in table.verbatim))
    return Coded(np.append(merged, -1).astype(np.int32)[coded.codes], labels)


def taken(coded: Coded, rows: np.ndarray) -> pd.Series:
    """The values at `rows`, in their own dtype where none is missing."""
    codes, values = coded.codes[rows], coded.values
    if codes.min() < 0 and values.dtype.kind in "iu":
        values = values.astype("Int64")
    return pd.Series(
        values.array.take(codes, allow_fill=True), dtype=object if values.dtype == object else None
    )


def joined(parts: Sequence[Any]) -> str:
    """The `unique_id` of several keys, such as "north/tea". A slash in a key gets a backslash."""
    texts = [
        "" if pd.isna(part) else str(part).replace("\\", "\\\\").replace("/", "\\/")
        for part in parts
    ]
    while texts and not texts[-1]:
        texts.pop()
    return "/".join(texts)


def _ascending(ids: pd.Index) -> np.ndarray:
    try:
        return ids.argsort()
    except TypeError:  # ids such as 1 and "a" have no order of their own
        return ids.map(str).argsort()


def identify(table: Table, names: Sequence[Hashable], *, sort: bool = True) -> Keyed:
    """The series that the key columns `names` make."""
    columns = {name: encode_labels(table, name) for name in names}
    codes = [coded.codes for coded in columns.values()]
    if (blank := np.logical_and.reduce([column < 0 for column in codes])).any():
        raise InputError(
            f"There is no {' or '.join(map(quoted, names))} in {table.row(int(blank.argmax()))}. "
            "Give every row its id, or name other columns with id_col."
        )
    rows, first = (codes[0], first_rows(codes[0])) if len(names) == 1 else combine(codes)
    parts = pd.DataFrame({name: taken(coded, first) for name, coded in columns.items()})
    if len(names) == 1:
        ids = columns[names[0]].values
    else:
        ids = pd.Index([joined(key) for key in parts.itertuples(index=False)])
        for name in parts.columns[parts.isna().any()]:
            table.notes.append(f"{quoted(name)} is blank for {parts[name].isna().sum():,} series.")
    # Keys 1 and "1", or "" and a missing one, are written alike and so make one series.
    kept = np.flatnonzero(~ids.duplicated())
    kept = kept[_ascending(ids[kept])] if sort else kept
    places = ids[kept].get_indexer(ids).astype(np.int32)
    rows = rows if np.array_equal(places, np.arange(len(ids))) else places[rows]
    return Keyed(rows, ids[kept], parts.iloc[kept].reset_index(drop=True))
