"""Undo a pivot: years by months, two rows of headings, or blocks under titles of their own."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from flockcast.errors import InputError, option
from flockcast.panel.options import ReadOptions
from flockcast.reading.dates.spellings import calendar_part, is_year, looks_like_date, year_parts
from flockcast.reading.layouts.columns import holds_months, holds_years
from flockcast.reading.layouts.roles import named_target
from flockcast.reading.table import TOTAL, RawTable, is_blank
from flockcast.reading.values.keys import as_text, joined
from flockcast.runtime.wording import quoted, some

Pair = tuple[Hashable, ...]

_FEW_COLUMNS = 100
VALUE, SECTION = "value", "section"


def _one_measure(table: RawTable, measures: Sequence[Hashable], options: ReadOptions) -> Hashable:
    """Which of the figures that stand under each date is the one to read."""
    names = RawTable(pd.DataFrame(columns=list(measures)))
    chosen = names.named("target_col", options.target_col) or named_target(names, measures)
    if len(measures) > 1 and len(chosen) != 1:
        raise InputError(
            f"Each date has the columns {some(measures)}. Name the one to read with ",
            option("target_col") + ".",
        )
    if len(measures) > 1:
        table.notes.append(f"Read {quoted(chosen[0])} of the {some(measures, 5)} under each date.")
    return (chosen or measures)[0]


def _under_times(
    table: RawTable, pairs: Sequence[Pair], options: ReadOptions
) -> dict[Pair, Hashable | None]:
    """The name of each of `pairs` whose first heading is a year or a date, or None to drop it."""
    yearly = [pair for pair in pairs if is_year(pair[0])]
    if parts := year_parts(list(dict.fromkeys(lower for _, lower in yearly))):
        return {(year, k): f"{year} {parts[k]}" if k in parts else None for year, k in yearly}
    dated = yearly or [pair for pair in pairs if looks_like_date(pair[0])]
    if 2 * len(dated) <= len(pairs):
        return {}
    measure = _one_measure(table, list(dict.fromkeys(lower for _, lower in dated)), options)
    return {(date, lower): date if lower == measure else None for date, lower in dated}


def with_one_header(table: RawTable, options: ReadOptions) -> tuple[RawTable, ReadOptions]:
    """`table` with one name for each column that has two headings, such as (2024, "Jan")."""
    pairs = [name for name in table.names if isinstance(name, tuple) and len(name) == 2]
    if not pairs or looks_like_date(table.frame.index[0]):
        return table, options
    names = _under_times(table, pairs, options) or {
        pair[::-1]: name
        for pair, name in _under_times(table, [pair[::-1] for pair in pairs], options).items()
    }
    if not names and table.kind == "frame":
        return table, options
    options = replace(options, target_col=()) if names else options

    def single(name: Hashable) -> Hashable | None:
        if not isinstance(name, tuple):
            return name
        if name in names:
            return names[name]
        words = [word for word in name if not is_blank(word)]
        if names and any(TOTAL.fullmatch(str(word)) for word in words):
            return None
        return words[-1] if names and words else joined(words)

    kept = {k: own for k, name in enumerate(table.names) if (own := single(name)) is not None}
    columns = pd.Index(list(kept.values()), object, tupleize_cols=False)
    return replace(table, frame=table.frame.iloc[:, list(kept)].set_axis(columns, axis=1)), options


def _melted(table: RawTable, headings: dict[Hashable, str], name: str, by_column: bool) -> RawTable:
    """A row for each filled cell under `headings`, in the order of the time."""
    cells = table.frame[list(headings)]
    filled = cells.notna().to_numpy()
    rows, columns = np.nonzero(filled.T)[::-1] if by_column else np.nonzero(filled)
    others = [n for n in table.names if n not in headings and not TOTAL.fullmatch(str(n))]
    flat = pd.concat([column for _, column in cells.items()], ignore_index=True)
    frame = table.frame[others].iloc[rows].copy()
    frame[name] = np.array(list(headings.values()), object)[columns]
    frame[VALUE] = flat.array.take(columns * len(cells) + rows)
    return replace(table, frame=frame)


def _without_totals(table: RawTable, time: Hashable, labels: Sequence[Hashable]) -> RawTable:
    """`table` less the rows that say they are totals, in or in place of the column `time`."""
    cells = table.frame[list(labels)].astype(object).map(as_text)
    says_total = cells.map(lambda cell: bool(TOTAL.fullmatch(cell)))
    totals = np.flatnonzero(says_total[time] | (says_total.any(axis=1) & (cells[time] == "")))
    table.note_left_out(totals, "of totals")
    return table.without(totals)


def unpivoted(table: RawTable, options: ReadOptions) -> tuple[RawTable, ReadOptions] | None:
    """A table of years by months or the like, either way round, as a long one, or else None."""
    if (
        len(table.names) > _FEW_COLUMNS
        or table.repeated
        or options.target_col
        or VALUE in table.names
    ):
        return None
    years = [name for name in table.names if is_year(name)]
    free = [name for name in table.names if name not in {*years, *options.id_col}]
    found = [name for name in free if holds_years(table, name)]
    parts = year_parts(table.names) if found else {}  # other languages take a while to load
    free = [name for name in free if name not in parts]
    time_col: tuple[Hashable, Hashable]
    if parts and (found := [name for name in found if name not in parts]):
        year = min(found, key=lambda name: calendar_part(name) != "year")
        part = {"Q": "quarter", "P": "period", "W": "week"}.get(
            re.sub(r"\d+", "", next(iter(parts.values()))), "month"
        )
        long, time_col = (
            _melted(_without_totals(table, year, free), parts, part, by_column=False),
            (year, part),
        )
    elif len(years) > 1 and (found := [n for n in free if _holds_parts(table, n)]):
        headings = {year: str(year) for year in years}
        long, time_col = (
            _melted(_without_totals(table, found[0], free), headings, "year", by_column=True),
            ("year", found[0]),
        )
    else:
        return None
    return long, replace(options, time_col=time_col, target_col=(VALUE,), layout="long")


def _holds_parts(table: RawTable, name: Hashable) -> bool:
    """Whether a column holds the months, weeks, periods or quarters of a year."""
    cells = list(dict.fromkeys(table.sample(name)))
    if any(map(looks_like_date, cells)):
        return False
    if calendar_part(name) in ("month", "week", "period", "quarter"):
        return True
    return holds_months(table, name) or any(not str(cell).isdigit() for cell in year_parts(cells))


def with_sections(
    table: RawTable, labels: Sequence[Hashable], is_empty: np.ndarray
) -> RawTable | None:
    """`table` with its blocks' titles as a column, if the same labels stand in several blocks.

    A title is a row that `is_empty` of values and has one label.
    """
    if table.kind == "frame" or not is_empty.any() or SECTION in table.names:
        return None
    cells = table.frame[list(labels)].astype(object).map(as_text)
    is_title = is_empty & ((cells != "").sum(axis=1) == 1).to_numpy()
    is_title &= ~np.append(is_empty[1:], True)
    if not is_title.any() or not cells[~is_empty].duplicated().any():
        return None
    titles = cells.sum(axis=1).where(is_title).ffill()
    frame = table.frame.assign(**{SECTION: titles})[~is_title]
    if frame[[SECTION, *labels]].duplicated().any():
        return None
    table.notes.append(f"Kept the blocks {some(titles[is_title], 5)} apart, by a key {SECTION!r}.")
    return replace(table, frame=frame)
