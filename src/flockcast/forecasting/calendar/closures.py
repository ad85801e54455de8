"""Periods with no sales: those that the history shows to be closed, and those the user names."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from flockcast.errors import InputError, Message, option
from flockcast.forecasting.calendar.holidays import Holidays
from flockcast.forecasting.calendar.periods import Periods
from flockcast.panel import Panel
from flockcast.panel.cycles import are_no_chance, cycles, slots, week_after_week
from flockcast.panel.lifecycle import CHANCE, Pace, lone_seasons
from flockcast.reading import read_dates, read_table, series_matching
from flockcast.runtime.blocks import row_blocks
from flockcast.runtime.types import Tabular
from flockcast.runtime.wording import count, some

_MANY = 4  # holidays: more than Christmas and New Year, on which even others close
_SPAN = ("start", "end")


def _kinds(periods: Periods, on: list[np.ndarray], pace: Pace | None) -> Iterator[sparse.csr_array]:
    """Each way of telling the periods that recur, shaped (slots, periods)."""
    if periods.cycle > 1:
        yield slots(np.arange(len(periods)) % periods.cycle)
    named = np.select(on, range(len(on)), -1) if on else None
    if pace:
        yield from map(slots, cycles(pace, periods.past, named))
    elif named is not None:
        yield slots(named)


def _all_holidays(on: list[np.ndarray], past: int) -> Iterator[sparse.csr_array]:
    """One slot for them all, once many have been seen, so that it can speak for the others."""
    if sum(days[:past].any() for days in on) >= _MANY:
        yield slots(np.where(np.any(on, axis=0), 0, -1))


def seen_closed(y: np.ndarray, periods: Periods, holidays: Holidays) -> np.ndarray:
    """Where a series, or the whole panel, does not sell and that is too much for chance.

    The result is shaped (n, T + h).
    """
    closed, past, pace = np.zeros((len(y), len(periods)), bool), periods.past, None
    if periods.bounds is not None and periods.span <= 1 and periods.seasonal:
        pace = Pace.of(pd.DatetimeIndex(periods.bounds[:, 0]))
    on = [periods.days_from(days) == 0 for days in holidays.shared.values() if periods.span <= 1]
    kinds = [kind for kind in _kinds(periods, on, pace) if kind.shape[0]]
    if not kinds:
        return closed
    zero, sold = y == 0, np.abs(y) > 0
    if len(rows := np.flatnonzero(zero.any(axis=1) & sold.any(axis=1))):
        anywhere = sold.any(axis=0, keepdims=True)
        whole = [*_all_holidays(on, past), *kinds]
        closed |= (everywhere := _never_sold(zero.any(axis=0) & ~anywhere, anywhere, whole))
        for own in (rows[block] for block in row_blocks((len(rows), len(periods)))):
            closed[own] |= _never_sold(zero[own] & ~everywhere[:, :past], sold[own], kinds)
            if pace:
                quiet = zero[own] & ~closed[own, :past]
                closed[own] |= week_after_week(quiet, sold[own], pace, periods.h)
    return closed


def follow_lone_seasons(exposure: np.ndarray, panel: Panel, h: int) -> None:
    """Open each range that was seen for one season in that season only, and again a year on.

    The model cannot tell one season from a passing level, so its shape goes into `exposure`.
    """
    pace = panel.calendar.pace
    for row, season, chance in lone_seasons(panel.demand, pace, h):
        sales = pd.Series(panel.demand[row, season]).clip(0)
        usual = sales.rolling(max(pace.periods(7), 3), min_periods=1, center=True).mean()
        shape = np.zeros(panel.shape[1])
        shape[season] = usual.ffill() / usual.mean()
        ahead = chance * np.resize(shape[-pace.year :], h)
        exposure[row] *= np.append(shape, ahead)[-exposure.shape[1] :]


def _never_sold(zero: np.ndarray, sold: np.ndarray, kinds: list[sparse.csr_array]) -> np.ndarray:
    closed, past = np.zeros((len(zero), kinds[0].shape[1]), bool), zero.shape[1]
    at_first, n_sales = zero.sum(axis=1), sold.sum(axis=1)
    n_zeros = at_first.copy()
    for turn, kind in enumerate(kinds * 2):  # once some closures are known, others stand out
        seen, due = kind[:, :past], (n_zeros > 1) & ((turn < len(kinds)) | (n_zeros < at_first))
        most = np.diff(seen.indptr).max()
        least = np.maximum(n_zeros - most, 0) + 1
        # Most sparse series have too many zeros for even the largest slot to stand out.
        rows = np.flatnonzero(due & ((least / (least + n_sales)) ** most < CHANCE))
        shut = _shut(zero[rows] & ~closed[rows, :past], sold[rows], seen)
        if len(rows := rows[(found := shut.any(axis=0))]):
            closed[rows] |= (kind.T @ shut[:, found]).T > 0
            n_zeros[rows] = (zero[rows] & ~closed[rows, :past]).sum(axis=1)
    return closed


def _shut(zero: np.ndarray, sold: np.ndarray, kind: sparse.csr_array) -> np.ndarray:
    """Which slots are closed, (slots, n): each beyond chance, or so many that together they are."""
    zeros, sales = (kind @ np.ascontiguousarray(each.T, np.float32) for each in (zero, sold))
    elsewhere = zero.sum(axis=1, dtype=np.float32) - zeros + 1
    chance = (elsewhere / (elsewhere + sold.sum(axis=1, dtype=np.float32))) ** (zeros + sales)
    testable = (zeros + sales > 1) & (chance < CHANCE)
    suspect = testable & (sales == 0)
    if len(rows := np.flatnonzero(suspect.any(axis=0))):
        # Zeros come in runs, as in a stock-out, so slots in a row are one finding.
        periods = kind.T @ suspect[:, rows] > 0
        runs = (periods[1:] > periods[:-1]).sum(axis=0) + periods[0]
        found = suspect[:, rows].sum(axis=0) * runs / periods.sum(axis=0)
        together = are_no_chance(found, (chance * testable)[:, rows].sum(axis=0))
        suspect[:, rows] &= together | (chance[:, rows] < CHANCE / kind.shape[0])
    return suspect


def closes(flagged: np.ndarray, y: np.ndarray) -> bool:
    """Whether as good as nothing sold in the `flagged` cells, and that is too much for chance."""
    zero, sold = y == 0, np.abs(y) > 0
    zeros = (zero & flagged).sum(axis=1)
    if (sold & flagged).sum() > CHANCE * zeros.sum():
        return False
    elsewhere = zero.sum(axis=1) - zeros + 1
    return bool(zeros @ np.log(elsewhere / (elsewhere + sold.sum(axis=1))) < np.log(CHANCE))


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
