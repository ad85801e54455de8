"""Give each row of a table its time, and deal with the rows that have none."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from flockcast.errors import InputError
from flockcast.panel.calendar import Calendar
from flockcast.panel.columns import calendar_part
from flockcast.panel.dates import TimeParser, looks_like_date
from flockcast.panel.keys import Coded, combine, encode, taken
from flockcast.panel.numbers import number_share
from flockcast.panel.options import ReadOptions
from flockcast.panel.placing import lay_out
from flockcast.panel.table import TOTAL, Table, is_blank
from flockcast.panel.wording import quoted

_PART_ORDER = ("year", "quarter", "month", "week", "day", None, "hour")


class Timeline(NamedTuple):
    """The rows that have a time, as codes into `times`. `options` has what the dates settled."""

    table: Table
    codes: np.ndarray
    times: pd.Index
    options: ReadOptions

    def lay_out(self) -> tuple[Calendar, np.ndarray]:
        """The calendar, and each row's position on it: -1 in a period that is left out."""
        return lay_out(self.times, self.codes, self.table.row, self.options, self.table.notes)


def _written(part: str | None, cell: Any) -> str:
    """One column's share of a time that is spread over several, such as "w5" of "2024 w5"."""
    if is_blank(cell):
        return "blank"
    text = str(cell).strip().removesuffix(".0").removesuffix(" 00:00:00")
    if text.isdigit():
        return {"quarter": "q{}", "week": "w{}", "hour": "{}:00"}.get(part or "", "{}").format(text)
    return text


def _encode_time(table: Table, names: Sequence[Hashable]) -> Coded:
    if len(names) == 1:
        return encode(table.column(names[0]))
    parts = {name: part if (part := calendar_part(name)) in _PART_ORDER else None for name in names}
    if "year" in parts.values():
        names = sorted(names, key=lambda name: _PART_ORDER.index(parts[name]))
    columns = [encode(table.column(name)) for name in names]
    codes, first = combine([column.codes for column in columns])
    pieces = [
        [_written(parts[name], cell) for cell in taken(column, first)]
        for name, column in zip(names, columns, strict=True)
    ]
    return Coded(codes, pd.Index([" ".join(piece) for piece in zip(*pieces, strict=True)]))


def _without_undated(table: Table, undated: np.ndarray, names: Sequence[Hashable]) -> Table:
    """Leave out totals, and rows with no figures such as footnotes. Any other is an error."""
    totals = []
    for position in undated:
        row = table.frame.iloc[position]
        cells = [cell for cell in row.tolist() if not is_blank(cell)]
        share = number_share(cells)
        bare_last = share == 1 and position == len(table) - 1 and table.kind != "frame"
        written = " ".join(str(row[name]) for name in names if not is_blank(row[name]))
        if any(TOTAL.fullmatch(str(cell).strip()) for cell in cells) or (bare_last and not written):
            totals.append(position)
        elif share:
            column = " and ".join(map(quoted, names))
            problem = (
                f"{quoted(written)} in {column} is not a date" if written else f"{column} is blank"
            )
            raise InputError(
                f"In {table.row(position)}, {problem}. "
                "Write dates like 2024-01-31, or check time_col"
                + (
                    " and weeks."
                    if "week" in map(calendar_part, names) and len(names) > 1
                    else " and dayfirst."
                )
            )
    table.note_left_out(np.array(totals, int), "of totals")
    table.note_left_out(np.setdiff1d(undated, totals), "with no date and no figures")
    return table.without(undated)


def read_timeline(table: Table, names: Sequence[Hashable], options: ReadOptions) -> Timeline:
    """The times in the column or columns `names`."""
    if table.kind != "frame" and looks_like_date(names[0]):
        raise InputError(
            f"The file has no header: its first row holds {quoted(names[0])}. "
            "Add a row of column names."
        )
    label = " and ".join(map(str, names))
    parser = TimeParser.of(label, table, options)
    try:
        codes, written = _encode_time(table, names)
    except (TypeError, NotImplementedError):
        raise InputError(f"The cells of {label!r} are not single values. Check time_col.") from None
    times = parser.parse(written) if len(written) else written
    unread = np.asarray(pd.isna(times))
    if unread.any() or codes.min() < 0:
        undated = np.append(unread, True)[codes]
        table = _without_undated(table, np.flatnonzero(undated), names)
        codes, times = (np.cumsum(~unread, dtype=np.int32) - 1)[codes[~undated]], times[~unread]
    if not len(table):
        raise InputError(f"No row has a date in {label!r}. Check time_col.")
    return Timeline(
        table,
        codes,
        times,
        replace(options, time_col=tuple(names), dayfirst=parser.dayfirst, weeks=parser.weeks),
    )
