"""Tell which way a table is laid out."""

from dataclasses import replace

import pandas as pd

from flockcast.errors import InputError
from flockcast.panel.columns import find_time, has_key_name, is_numeric, named_target
from flockcast.panel.dates import looks_like_date
from flockcast.panel.long import read_long
from flockcast.panel.options import ReadOptions
from flockcast.panel.panel import Panel
from flockcast.panel.table import UNNAMED, Table, plain
from flockcast.panel.timeline import Timeline, read_timeline
from flockcast.panel.wide import (
    date_headers,
    numbered_headers,
    read_dates_across,
    read_series_across,
)
from flockcast.panel.wording import some

_INDEX = "(index)"
_FEW_COLUMNS = 60


def _with_index(table: Table) -> Table:
    """The frame's index as a column."""
    frame = table.frame.copy(deep=False)
    frame.columns = frame.columns.astype(object)
    frame = pd.concat([frame.index.to_frame(name=_INDEX), frame], axis=1)
    return replace(table, frame=frame)


def _resolved(table: Table, options: ReadOptions) -> ReadOptions:
    """`options` with each column under the name that the table has for it."""
    roles = {
        role: table.named(role, getattr(options, role))
        for role in ("id_col", "time_col", "target_col")
    }
    stockouts = (
        () if options.stockout_col is None else table.named("stockout_col", [options.stockout_col])
    )
    named = [name for names in (*roles.values(), stockouts) for name in names]
    if twice := [name for name in named if named.count(name) > 1]:
        raise InputError(
            f"The column {twice[0]!r} is named for two roles. Give each its own column."
        )
    return replace(
        options,
        id_col=roles["id_col"],
        time_col=roles["time_col"],
        target_col=roles["target_col"],
        stockout_col=stockouts[0] if stockouts else None,
    )


def _is_long(timeline: Timeline) -> bool:
    table, _, times, options = timeline
    if options.layout:
        return options.layout == "long"
    if options.id_col or options.target_col or options.stockout_col is not None:
        return bool(options.id_col) or len(options.target_col) <= 1
    free = [name for name in table.names if name not in options.time_col]
    if "unique_id" in free:
        return True
    if len(free) > _FEW_COLUMNS and len(table) < 2 * len(times):
        return False
    free = [name for name in free if table.names.count(name) == 1]
    labels = [name for name in free if not is_numeric(table, name) and table.sample(name)]
    if len(table) >= 1.5 * len(times):
        return bool(labels) or any(map(has_key_name, free)) or not options.aggregate
    # With about one row a time, the table is wide unless its names say that it is not.
    targets = named_target(table, free, exact=True)
    if any(map(has_key_name, labels)) or (labels and options.aggregate):
        return True
    if options.time_col == (_INDEX,) or len(targets) != 1:
        return False
    return plain(targets[0]) != "y" or plain(options.time_col[0]) == "ds"


def _no_time(table: Table) -> InputError:
    hint = ", or give separator" if len(table.names) == 1 and table.kind == "csv" else ""
    return InputError(
        f"Found no dates or time steps, in a column or in the header. The columns are "
        f"{some(table.names)}. Name the time with time_col{hint}."
    )


def _read_rows(table: Table, options: ReadOptions) -> Panel:
    timeline = read_timeline(table, options.time_col, options)
    if _is_long(timeline):
        return read_long(timeline)
    if options.id_col or options.stockout_col is not None:
        raise InputError(
            'With layout="wide" each column is a series, so id_col and stockout_col do not apply.'
        )
    return read_series_across(timeline)


def read_panel(table: Table, options: ReadOptions) -> Panel:
    """The panel in a table of any layout."""
    index = table.frame.index
    indexed_by_date = table.kind == "frame" and looks_like_date(index[0])
    if (
        indexed_by_date
        and options.time_col in ((), (index.name,))
        and not {"ds", index.name} & set(table.names)
    ):
        table = _with_index(table)
        return _read_rows(table, _resolved(table, replace(options, time_col=(_INDEX,))))
    options = _resolved(table, options)
    if options.time_col:
        return _read_rows(table, options)
    may_be_across = (
        not options.target_col and options.stockout_col is None and options.layout != "long"
    )
    dated = date_headers(table) if may_be_across and "ds" not in table.names else []
    if len(dated) > 2:
        return read_dates_across(table, dated, options)
    if time_col := find_time(table):
        return _read_rows(table, replace(options, time_col=time_col))
    numbered = numbered_headers(table) if may_be_across else []
    first = table.names[0]
    if UNNAMED.fullmatch(str(first)) and is_numeric(table, first) and len(dated) < 2:
        return _read_rows(table, replace(options, time_col=(first,)))  # an index of steps, as saved
    if len(dated) == 2 or 2 < len(numbered) < len(table.names):
        return read_dates_across(table, dated or numbered, options)
    is_block = (
        all(dtype.kind in "biuf" for dtype in table.frame.dtypes) and index.dtype.kind in "iu"
    )
    if (
        table.kind == "frame"
        and is_block
        and not any(map(has_key_name, table.names[:_FEW_COLUMNS]))
    ):
        return _read_rows(_with_index(table), replace(options, time_col=(_INDEX,)))
    raise _no_time(table)
