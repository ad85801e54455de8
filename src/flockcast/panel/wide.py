"""Read a table with a column for each series, or a column for each date."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from flockcast.errors import InputError
from flockcast.panel.calendar import Calendar, show_time
from flockcast.panel.cells import Cells, settle_absent
from flockcast.panel.columns import calendar_part, find_keys, is_numeric
from flockcast.panel.dates import TimeParser, looks_like_date
from flockcast.panel.extras import read_extras
from flockcast.panel.keys import Keyed, as_written, identify, joined
from flockcast.panel.limits import check_size
from flockcast.panel.numbers import read_numbers
from flockcast.panel.options import ReadOptions
from flockcast.panel.panel import Panel
from flockcast.panel.rhythm import lay_out
from flockcast.panel.table import TOTAL, UNNAMED, Table, is_blank
from flockcast.panel.timeline import Timeline
from flockcast.panel.wording import quoted, some

_NUMBERED = re.compile(r"(?i)(?:d|day|w|wk|week|t|p|period|m|month)?[ _]?\d{1,9}")


def date_headers(table: Table) -> list[Hashable]:
    """The column names that are spelled as dates."""
    spaced = table.names[:: len(table.names) // 50 + 1]  # spares a test of 30,000 series names
    return list(filter(looks_like_date, table.names)) if any(map(looks_like_date, spaced)) else []


def numbered_headers(table: Table) -> list[Hashable]:
    """The column names that may be years, serial dates or steps, such as 1990 or "d_7"."""
    return [name for name in table.names if _NUMBERED.fullmatch(str(name))]


def _adds_up(total: np.ndarray, parts: np.ndarray) -> bool:
    """Whether `total` is the sum of the rows of `parts`, give or take their rounding."""
    total, summed = np.nan_to_num(total), np.nansum(parts, axis=0)
    return bool(total.any() and np.abs(total - summed).sum() <= 0.01 * np.abs(total).sum())


def _totals(labels: Sequence[str], block: np.ndarray) -> np.ndarray:
    """Which rows of `block` are named like a total, and are that of the table or of a section."""
    named = np.array([bool(TOTAL.fullmatch(label)) for label in labels])
    totals, start = np.zeros(len(block), bool), 0
    for row in np.flatnonzero(named):
        totals[row] = _adds_up(block[row], block[start:row]) or _adds_up(block[row], block[~named])
        start = row + 1
    return totals


def _place(
    block: np.ndarray,
    filled: np.ndarray,
    series: Keyed,
    places: np.ndarray,
    calendar: Calendar,
    options: ReadOptions,
    notes: list[str],
) -> np.ndarray:
    """The (n, T) values for a `block` with a row for each of `series.rows`, a column for each place."""
    shape = len(series.ids), len(calendar)
    check_size(*shape)
    if block.shape == shape and np.array_equal(places, np.arange(shape[1])):
        values, present = np.array(block, order="C"), filled
    else:
        rows, columns = np.nonzero(filled & (places >= 0))
        cells = Cells.of(series.rows[rows], places[columns], shape)
        values, present = cells.spread(block[rows, columns], options.aggregate), cells.present
    settle_absent(values, present, options, notes)
    return values


def _first_repeat(codes: np.ndarray) -> tuple[int, int] | None:
    repeats = np.flatnonzero(pd.Index(codes).duplicated() & (codes >= 0))
    return (int(np.argmax(codes == codes[repeats[0]])), int(repeats[0])) if len(repeats) else None


def _series_columns(table: Table, options: ReadOptions) -> list[Hashable]:
    names = list(options.target_col) or [
        name for name in table.names if name not in options.time_col
    ]
    if repeated := [
        name for name in table.frame.columns[table.frame.columns.duplicated()] if name in names
    ]:
        raise InputError(
            f"Several columns are named {quoted(repeated[0])}. Give each series its own name."
        )
    if options.target_col:
        return names
    dtypes, head = table.frame.dtypes, table.frame.iloc[:: len(table) // 5 + 1].to_numpy(object)
    figures = {
        name
        for name, cells in zip(table.names, head.T, strict=True)
        if all(str(c).replace(".", "", 1).isdigit() for c in cells)
    }

    def is_series(name: Hashable) -> bool:
        if UNNAMED.fullmatch(str(name)) or (
            table.kind != "frame" and calendar_part(name) and " " not in str(name)
        ):
            return False
        return (
            dtypes[name].kind in "biuf"
            or name in figures
            or is_numeric(table, name)
            or not table.sample(name)
        )

    series = list(filter(is_series, names))
    if not series:
        raise InputError(
            f"No column holds numbers. The columns are {some(table.names)}. Check separator and target_col."
        )
    if len(series) < len(names):
        kept = set(series)
        table.notes.append(
            f"Left out columns that are not series: {some([n for n in names if n not in kept], 8)}."
        )
    return series


def read_series_across(timeline: Timeline) -> Panel:
    """The panel in a table with a row for each time and a column for each series."""
    table, codes, times, options = timeline
    names = _series_columns(table, options)
    calendar, places = lay_out(times, options, timeline.locate, table.notes)
    if not options.aggregate and (pair := _first_repeat(places[codes])):
        raise InputError(
            f"{show_time(times[codes[pair[0]]])} stands twice, in {table.row(pair[0])} and {table.row(pair[1])}. "
            'To add such rows up, give aggregate="sum". If a column tells series apart, name it with id_col.'
        )
    block, filled = read_numbers(table, names, options), table.frame[names].notna().to_numpy().T
    if table.kind != "frame" and (totals := _totals([str(name) for name in names], block)).any():
        table.notes.append(
            f"Left out the total {some([names[k] for k in np.flatnonzero(totals)], 5)}."
        )
        names, block, filled = (
            [names[k] for k in np.flatnonzero(~totals)],
            block[~totals],
            filled[~totals],
        )
    if table.kind != "frame":
        ids = as_written(names, table)
    else:
        ids = pd.Index([joined(name) if isinstance(name, tuple) else name for name in names])
    series = Keyed(np.arange(len(ids), dtype=np.int32), ids, pd.DataFrame())
    values = _place(block, filled, series, places[codes], calendar, options, table.notes)
    return Panel(
        values, ids, calendar, notes=tuple(table.notes), options=replace(options, target_col=())
    )


def _without_footers(table: Table, dated: Sequence[Hashable], options: ReadOptions) -> Table:
    """Leave out totals, and lines of text under the table."""
    labels = table.frame.drop(columns=list(dated)).to_numpy(object)
    words = [
        [cell.strip() for cell in row if isinstance(cell, str) and not is_blank(cell)]
        for row in labels
    ]
    block = read_numbers(replace(table, notes=[]), dated, options)
    names = [next(filter(TOTAL.fullmatch, row), "") for row in words]
    totals = _totals(names, block.T)
    if labels.shape[1] and all(map(is_blank, labels[-1])):
        totals[-1] = _totals([*names[:-1], "total"], block.T)[-1]
    last = np.flatnonzero(~np.isnan(block).all(axis=0)).max(initial=-1)
    numbers = table.frame.index.to_numpy()
    apart = last + 1 < len(table) and numbers[last + 1] > numbers[last] + 1  # after a blank row
    footers = [
        k
        for k in range(last + 1, len(table))
        if apart
        or (labels.shape[1] > 1 and len(words[k]) == 1)
        or re.match(r"```|\*|\w+:", "".join(words[k]))
    ]
    table.without(np.flatnonzero(totals), "of totals")
    table.without(footers, "of text under the table")
    return table.without([*np.flatnonzero(totals), *footers])


def read_dates_across(table: Table, dated: Sequence[Hashable], options: ReadOptions) -> Panel:
    """The panel in a table with a row for each series and the columns `dated` for its dates."""
    if len(set(dated)) < len(dated):
        twice = pd.Index(dated)[pd.Index(dated).duplicated()][0]
        raise InputError(
            f"Several columns are headed {quoted(twice)}. Keep one column for each date."
        )
    are_years = all(re.fullmatch(r"(1[6-9]|2[01])\d\d", str(name)) for name in dated)
    parser = TimeParser(
        "year" if are_years else "the header",
        table.notes,
        options.dayfirst,
        options.weeks,
        table.kind != "frame",
    )
    times = parser.parse(pd.Index(dated))
    between = table.names[table.names.index(dated[0]) : table.names.index(dated[-1])]
    unread = [dated[k] for k in np.flatnonzero(pd.isna(times))]
    unread += [
        name
        for name in set(between) - set(dated)
        if re.search(r"\d", str(name))
        and not TOTAL.fullmatch(str(name))
        and not UNNAMED.fullmatch(str(name))
    ]
    if unread:
        raise InputError(
            f"The column heading {quoted(unread[0])} is not a date. Write dates like 2024-01-31."
        )
    calendar, places = lay_out(
        times,
        options,
        lambda time: f"the heading {quoted(dated[int(np.argmax(times == time))])}",
        table.notes,
    )
    if not options.aggregate and (pair := _first_repeat(places)):
        raise InputError(
            f"{quoted(dated[pair[0]])} and {quoted(dated[pair[1]])} are one date. Keep one column for each."
        )
    if table.kind != "frame":
        table = _without_footers(table, dated, options)
    if not len(table):
        raise InputError("No row holds any values. Check the export.")
    is_date = set(dated)
    free = [name for name in table.names if name not in is_date and not TOTAL.fullmatch(str(name))]
    id_col = options.id_col or find_keys(table, free, None) or tuple(free[:1])
    if id_col:
        series = identify(table, id_col, sort=False)
    else:
        series = Keyed(
            np.arange(len(table), dtype=np.int32), pd.RangeIndex(len(table)), pd.DataFrame()
        )
    if not options.aggregate and (pair := _first_repeat(series.rows)):
        raise InputError(
            f"{quoted(series.ids[series.rows[pair[0]]])} stands twice, in {table.row(pair[0])} and {table.row(pair[1])}. "
            'To add such rows up, give aggregate="sum". If they are different series, name every key column with id_col.'
        )
    block, filled = (
        read_numbers(table, dated, options).T,
        table.frame[list(dated)].notna().to_numpy(),
    )
    values = _place(block, filled, series, places, calendar, options, table.notes)
    keys, _ = read_extras(
        table, [name for name in free if name not in id_col], series, None, options
    )
    options = replace(options, id_col=id_col, dayfirst=parser.dayfirst, weeks=parser.weeks)
    return Panel(values, series.ids, calendar, keys, notes=tuple(table.notes), options=options)
