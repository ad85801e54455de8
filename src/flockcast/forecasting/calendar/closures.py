"""Periods with no sales: those that the history shows to be closed, and those the user names."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from dateutil.easter import easter
from scipy import sparse

from flockcast.errors import InputError, Message, option
from flockcast.forecasting.calendar.holidays import Holidays
from flockcast.forecasting.calendar.periods import YEAR, Periods
from flockcast.panel import Panel
from flockcast.reading import read_dates, read_table, series_matching
from flockcast.runtime.blocks import row_blocks
from flockcast.runtime.types import Tabular
from flockcast.runtime.wording import count, some

_CHANCE = 0.005  # that a series which is never closed has some slot of one kind taken as closed
_EASTER_DAYS = (-2, 0, 1)  # Good Friday, Easter Sunday and Easter Monday
_SPAN = ("start", "end")


def _slots(periods: Periods, holidays: Holidays) -> Iterator[np.ndarray]:
    """Each way of telling the periods that recur: masks shaped (slots, periods)."""

    def masks(position: np.ndarray) -> np.ndarray:
        return np.unique(position)[:, None] == position

    if periods.cycle > 1:
        yield masks(np.arange(len(periods)) % periods.cycle)
    if periods.bounds is None or periods.span > 1:
        return
    if periods.seasonal:
        yield masks(periods.time_of_day)
        yield masks(periods.days.dayofweek.to_numpy() + periods.time_of_day)
    if holidays.shared:
        yield np.array([periods.days_from(days) == 0 for days in holidays.shared.values()])
    if periods.seasonal and periods.past * periods.span > YEAR:
        easters = np.array([easter(year) for year in periods.days.year.unique()])
        yield np.array(_EASTER_DAYS)[:, None] == periods.days_from(easters)
        yield masks(periods.day_of_year)


def seen_closed(y: np.ndarray, periods: Periods, holidays: Holidays) -> np.ndarray:
    """Where a series, or the whole panel, has never sold and that is too much for chance.

    The result is shaped (n, T + h).
    """
    closed = np.zeros((len(y), len(periods)), bool)
    kinds = [sparse.csr_array(masks, dtype=np.float32) for masks in _slots(periods, holidays)]
    if not kinds:
        return closed
    zero, sold = y == 0, np.abs(y) > 0
    if len(rows := np.flatnonzero(zero.any(axis=1) & sold.any(axis=1))):
        anywhere = sold.any(axis=0, keepdims=True)
        closed |= (everywhere := _never_sold(zero.any(axis=0) & ~anywhere, anywhere, kinds))
        for block in row_blocks((len(rows), len(periods))):
            quiet = zero[rows[block]] & ~everywhere[:, : periods.past]
            closed[rows[block]] |= _never_sold(quiet, sold[rows[block]], kinds)
    return closed


def _never_sold(zero: np.ndarray, sold: np.ndarray, kinds: list[sparse.csr_array]) -> np.ndarray:
    closed, past = np.zeros((len(zero), kinds[0].shape[1]), bool), zero.shape[1]
    sales = np.ascontiguousarray(sold.T, np.float32)
    for slots in kinds:
        quiet = np.ascontiguousarray((zero & ~closed[:, :past]).T, np.float32)
        inside = slots[:, :past] @ quiet
        elsewhere = quiet.sum(axis=0) - inside + 1
        log_chance = inside * np.log(elsewhere / (elsewhere + sales.sum(axis=0)))
        shut = (log_chance < np.log(_CHANCE / slots.shape[0])) & (inside > 1)
        if shut.any():
            closed |= (slots.T @ (shut & (slots[:, :past] @ sales == 0)).astype(np.float32)).T > 0
    return closed


def declared_closed(given: Tabular, panel: Panel, periods: Periods) -> tuple[np.ndarray, list[str]]:
    """The share of each period that the `closed` option covers, (n, T + h); and notes."""
    table = read_table(given).rename(
        columns=lambda c: str(c).lower() if str(c).lower() in _SPAN else c
    )
    if not set(_SPAN) & set(table):
        raise InputError(
            option("closed"), f" needs start and end columns. It has {some(table.columns)}."
        )
    first, last = (
        _positions(table.get(side, [None] * len(table)), side, panel, periods) for side in _SPAN
    )
    if (backwards := first >= last).any():
        raise InputError(
            f"Row {backwards.argmax() + 1} of ", option("closed"), " ends before it starts."
        )
    matches = series_matching(panel, table, "closed", ignore=_SPAN)
    if periods.bounds is None:
        edges = _steps(panel, periods)[:, None] + np.array([0, panel.calendar.stride])
    else:
        edges = periods.bounds.astype("M8[s]").astype(float)
    inside = np.minimum(last[:, None], edges[:, 1]) - np.maximum(first[:, None], edges[:, 0])
    rows, series = matches.pairs()
    held = sparse.csr_array((np.ones(len(rows)), (series, rows)), (len(panel), len(table)))
    share = np.minimum(held @ (inside / (edges[:, 1] - edges[:, 0])).clip(0), 1).astype(np.float32)
    if matches.unmatched.empty:
        return share, []
    first_keys = some(matches.unmatched.iloc[0].dropna().tolist())
    unmatched = count(len(matches.unmatched), "key")
    return share, [
        Message(option("closed"), f" has {unmatched} that no series has: see {first_keys}.")
    ]


def _steps(panel: Panel, periods: Periods) -> np.ndarray:
    dates = panel.calendar.dates.append(panel.calendar.future(periods.h))
    return dates[-len(periods) :].to_numpy(float)


def _positions(cells: pd.Series, side: str, panel: Panel, periods: Periods) -> np.ndarray:
    """The spans' starts or exclusive ends, in seconds or steps. A blank is open-ended."""
    is_end = side == "end"
    if periods.bounds is None:
        at = pd.to_numeric(pd.Series(cells).replace("", None)).to_numpy(float)
        at = at + is_end * panel.calendar.stride
    else:
        dates = read_dates(cells, f"the {side} of closed", panel.calendar)
        if is_end:  # the last day is closed whole
            dates = dates + pd.to_timedelta((dates == dates.normalize()).astype(int), "D")
        at = np.where(dates.isna(), np.nan, dates.to_numpy("M8[s]").astype(float))
    return np.where(np.isnan(at), np.inf if is_end else -np.inf, at)
