"""Find the time, key and target columns where they are obvious, and list candidates where not."""

import re
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from flockcast.errors import InputError
from flockcast.panel.dates import looks_like_date
from flockcast.panel.keys import combine, encode_labels
from flockcast.panel.numbers import is_flag, number_share
from flockcast.panel.table import UNNAMED, Table, plain
from flockcast.panel.wording import quoted, some

_TIMES = [
    "ds",
    "date",
    "datetime",
    "timestamp",
    "time",
    "day",
    "week",
    "month",
    "quarter",
    "year",
    "period",
    "step",
    "t",
    "datum",
]
_PARTS = {
    "year": r"(\w+ )?(year|yr|jahr)",
    "quarter": r"(\w+ )?(quarter|qtr)",
    "month": r"(\w+ )?(month|mon|monat)( (no|num|number|name))?",
    "week": r"(\w+ )?(week|wk|kw|woche)( ?(no|nr|num|number|of year))?",
    "day": r"day( of month)?",
    "hour": r"hour|hr",
    "weekday": r"weekday|day of week|dow",
}
# Keys that always tell series apart, then those that may only describe them. Both in id order.
_KEYS = [
    "store",
    "shop",
    "outlet",
    "branch",
    "site",
    "location",
    "warehouse",
    "product",
    "item",
    "sku",
    "article",
    "upc",
    "series",
    "id",
]
_LIKELY_KEYS = [
    "country",
    "state",
    "region",
    "province",
    "city",
    "market",
    "channel",
    "dept",
    "department",
    "category",
    "family",
    "brand",
    "name",
]
_SUFFIXES = ("id", "code", "key", "no", "nr", "nbr", "num", "number", "", "name")
_TARGETS = (
    {"y", "target"},
    {"units", "sales", "quantity", "qty", "demand", "sold", "volume", "value", "values"},
    {"revenue", "amount", "turnover", "count", "orders"},
)
_NOT_TARGETS = {
    "price",
    "cost",
    "id",
    "code",
    "rep",
    "channel",
    "region",
    "stock",
    "date",
    "forecast",
}


def calendar_part(name: Hashable) -> str | None:
    """Which part of a date a column of this name would hold, such as "year" or "week"."""
    fitting = [part for part, pattern in _PARTS.items() if re.fullmatch(pattern, plain(name))]
    return fitting[-1] if fitting else None


def _mostly(test: Any, cells: Sequence[Any]) -> bool:
    few = cells[:: len(cells) // 12 + 1]
    return 2 * sum(map(bool, map(test, few))) > len(few)


def is_numeric(table: Table, name: Hashable) -> bool:
    """Whether a column is meant to hold numbers, even if a few of its cells do not."""
    if (dtype := table.column(name).dtype).kind in "biufcmM" or isinstance(
        dtype, pd.CategoricalDtype
    ):
        return dtype.kind in "biuf"
    return number_share(table.sample(name)) >= 0.5


def _outer_columns(table: Table) -> list[Hashable]:
    """Of thousands of columns, only those near an edge or with a telling name can be the time."""
    names = list(dict.fromkeys(table.names))
    return [
        n for k, n in enumerate(names) if min(k, len(names) - k) < 25 or str(n).lower() in _TIMES
    ]


def _dated_columns(table: Table, names: Sequence[Hashable]) -> tuple[Hashable, ...]:
    dated = [name for name in names if _mostly(looks_like_date, table.sample(name))]
    if len(dated) > 1:
        by_name = [name for word in _TIMES[:9] for name in dated if plain(name) == word]
        if not by_name:
            raise InputError(f"Several columns hold dates: {some(dated)}. Name one with time_col.")
        dated = by_name[:1]
    clocks = [
        name
        for name in names
        if name not in dated
        and (calendar_part(name) == "hour" or plain(name) in ("time", "zeit", "uhrzeit"))
        and _mostly(lambda cell: re.match(r"\s*\d\d?([:.]\d\d|$)", str(cell)), table.sample(name))
    ]
    if dated and any(
        re.search(r"\d:(?!00:00)|(?<![:0])0?[1-9]:|[12]0:", str(cell))
        for cell in table.sample(dated[0])
    ):
        return (dated[0],)  # it has its own time of day
    return (*dated, *clocks[:1]) if dated else ()


def find_time(table: Table) -> tuple[Hashable, ...]:
    """The column or columns that hold the time, or none."""
    names = _outer_columns(table)
    if exact := [name for name in names if plain(name) == "ds"]:
        return (exact[0],)
    if dated := _dated_columns(table, names):
        return dated
    parts = {calendar_part(name): name for name in reversed(names)}
    for wanted in (("month", "day", "hour"), ("month", "day"), ("week",), ("month",), ("quarter",)):
        if all(part in parts for part in ("year", *wanted)):
            written = [str(cell) for cell in table.sample(parts[wanted[0]])]
            if not any(cell.isdigit() and int(cell) > 54 for cell in written):  # a running count
                return tuple(parts[part] for part in ("year", *wanted))
    named = [name for word in _TIMES for name in names if plain(name) == word]
    named += [
        name
        for name in names
        if {"date", "week", "month", "period", "time"} & set(plain(name).split())
    ]
    return tuple(named[:1])


def _key_rank(name: Hashable, words: Sequence[str]) -> tuple[int, int] | None:
    """For a name such as "StoreID": the place of its word in `words`, and of its suffix."""
    found = re.fullmatch(
        f"({'|'.join(words)})({'|'.join(_SUFFIXES)})", plain(name).replace(" ", "")
    )
    return (words.index(found[1]), _SUFFIXES.index(found[2])) if found else None


def _named_keys(names: Collection[Hashable], words: Sequence[str]) -> list[Hashable]:
    """One column for each word, so a product's code and not also its name, which may change."""
    ranks = {name: rank for name in names if (rank := _key_rank(name, words))}
    best: dict[int, Hashable] = {}
    for name in sorted(ranks, key=ranks.__getitem__):
        best.setdefault(ranks[name][0], name)
    return list(best.values())


def has_key_name(name: Hashable) -> bool:
    """Whether a name is that of a key, such as "unique_id", "Store" or "region_code"."""
    return plain(name) == "unique id" or bool(_key_rank(name, _KEYS + _LIKELY_KEYS))


def _is_label(table: Table, name: Hashable) -> bool:
    if re.search(r" (id|code)$", plain(name)):
        return True
    cells = table.sample(name)
    is_text = all(isinstance(cell, str | int) for cell in cells) and not is_numeric(table, name)
    return bool(cells) and is_text and not is_flag(cells) and not _mostly(looks_like_date, cells)


def find_keys(
    table: Table, free: Sequence[Hashable], times: np.ndarray | None, is_log: bool = False
) -> tuple[Hashable, ...]:
    """Which of the `free` columns tell series apart. `times` are codes, or None for a row a series.

    Columns named like a store or a product always do. Other labels join them only as far as is
    needed to leave one row for each series and time, which in a log nothing can show.
    """
    if exact := [name for name in free if plain(name) == "unique id"]:
        return (exact[0],)
    sure, likely = _named_keys(free, _KEYS), _named_keys(free, _LIKELY_KEYS)
    others = [name for name in free if name not in sure + likely and not calendar_part(name)]
    likely += sorted((name for name in others if _is_label(table, name)), key=plain)
    codes: dict[Hashable, np.ndarray] = {}

    def usable(name: Hashable) -> bool:
        codes[name], labels = encode_labels(table, name)
        numbers_the_rows = times is not None and len(labels) > max(len(table) / 2, 3)
        return len(labels) > 0 and not (
            numbers_the_rows and (name not in sure or plain(name) == "id")
        )

    def repeats(names: Sequence[Hashable]) -> int:
        base = np.zeros(len(table), np.int32) if times is None else times
        series = combine([codes[name] for name in names])[0] if names else 0
        cells = series * (np.int64(base.max()) + 1) + base
        return int((np.diff(np.sort(cells, kind="stable")) == 0).sum())

    sure = [name for name in sure if usable(name)]
    if sure and (is_log or not likely or not repeats(sure)):
        return tuple(sure)
    likely = [name for name in likely if usable(name)]
    if is_log and len(likely) > 1:
        raise InputError(f"The series could be told apart by {some(likely)}. Choose with id_col.")
    if not sure and (is_log or not repeats([])):
        return tuple(likely[:1] if is_log or times is None else filter(has_key_name, likely[:1]))
    # A remark on one of two rows does not make a series, so a label must settle many rows.
    chosen, slack = sure + likely, 0 if times is None else len(table) // 10
    fewest = repeats(chosen)
    for name in reversed(likely):
        if repeats([other for other in chosen if other != name]) <= fewest + (
            0 if has_key_name(name) else slack
        ):
            chosen.remove(name)
    return tuple(chosen if fewest <= slack or not sure else sure)


def named_target(table: Table, free: Sequence[Hashable], *, exact: bool = False) -> list[Hashable]:
    """The columns whose names say most clearly that they hold what is to be forecast."""
    words = {name: set(plain(name).split()) for name in free}
    for tier in _TARGETS:
        whole = [name for name in free if words[name] and words[name] <= tier]
        if tier is not _TARGETS[0] and not exact:
            whole = whole or [n for n in free if words[n] & tier and not words[n] & _NOT_TARGETS]
        if whole:
            return whole
    return []


def find_target(table: Table, free: Sequence[Hashable]) -> Hashable:
    """The one column of the `free` ones that holds the values."""
    if "y" in free:
        return "y"
    free = [
        name
        for name in free
        if not (has_key_name(name) or calendar_part(name) or UNNAMED.fullmatch(str(name)))
    ]
    numeric = [name for name in free if is_numeric(table, name)]
    candidates = named_target(table, numeric) or named_target(table, free, exact=True)
    if not candidates and len(numeric) == 1 and not set(plain(numeric[0]).split()) & _NOT_TARGETS:
        candidates = numeric
    if len(candidates) == 1:
        return candidates[0]
    if not numeric:
        raise InputError(
            f"No column holds numbers. The columns are {some(table.names)}. Name the values with target_col."
        )
    raise InputError(
        f"It is not clear which column holds the values: {some(numeric, 30)}. "
        f"Name it with target_col, as in target_col={quoted((candidates or numeric)[0])}."
    )
