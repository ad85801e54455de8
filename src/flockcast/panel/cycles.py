"""The periods that recur together, such as Sundays or Christmas Days. Shops close by them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from dateutil.easter import easter

from flockcast.panel.lifecycle import CHANCE, YEAR_DAYS, Pace, log_gamma

if TYPE_CHECKING:
    from scipy import sparse

_FALSE_DISCOVERIES = 0.2  # the share of recurring closures that chance may account for
_FIXED_FEASTS = (101, 1225)  # New Year's Day and Christmas Day, as month and day
_EASTER_FEASTS = (-2, 0, 1)  # Good Friday, Easter Sunday and Easter Monday


def _after_easter(days: pd.DatetimeIndex) -> np.ndarray:
    sundays = pd.to_datetime([easter(year) for year in range(days[0].year, days[-1].year + 1)])
    return (days - sundays[days.year - days[0].year]).days.to_numpy()


def feasts(days: pd.DatetimeIndex) -> np.ndarray:
    """Which feast each day is, or -1. Christmas and New Year count as one, to be seen twice."""
    fixed, moved = np.isin(days.month * 100 + days.day, _FIXED_FEASTS), _after_easter(days)
    on = [fixed, *(moved == offset for offset in _EASTER_FEASTS)]
    return np.select(on, range(len(on)), -1)


def cycles(pace: Pace, past: int, holidays: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """Each period's phase from 0 up, or -1 for none, in each cycle that `past` periods can show.

    The likeliest causes come first, as several may explain the same few days. `holidays` numbers
    those that the user named.
    """
    if (starts := pace.starts) is None:
        yield from (np.arange(past) % cycle for cycle in (7, 12, 52))
        return
    if pace.days >= 7:
        yield (starts.day_of_year.to_numpy() + pace.days / 2) // pace.days % max(pace.year, 1)
        return
    weekday = starts.day_of_week.to_numpy()
    if pace.days < 1:
        yield (minute := (starts.hour * 60 + starts.minute).to_numpy())
        yield weekday * 1440 + minute
    yield weekday
    if holidays is not None:
        yield holidays
    yield feasts(starts)
    if past * pace.days > YEAR_DAYS:
        month, day = starts.month.to_numpy() * 100, starts.day.to_numpy()
        left = starts.days_in_month.to_numpy() - day
        yield month + day
        yield (moved := _after_easter(starts)) - moved.min()
        yield month + weekday * 10 + left // 7  # such as the last Monday of May
        yield month + weekday * 10 + (day - 1) // 7  # or the fourth Thursday of November


def slots(phases: np.ndarray) -> "sparse.csr_array":
    """A row for each phase that comes more than once, with a 1 at each of its periods."""
    from scipy import sparse  # slow to import, and most tables have no gaps to explain

    kinds, codes, counts = np.unique(phases, return_inverse=True, return_counts=True)
    ones = np.ones(len(codes), np.float32)
    return sparse.csr_array((ones, (codes, np.arange(len(codes)))))[(counts > 1) & (kinds >= 0)]


def are_no_chance(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Whether so many findings are unlikely by a Poisson count, and few of them can be false."""
    log_chance = found * np.log(np.maximum(expected, 1e-30)) - log_gamma(found + 1)
    return (expected < _FALSE_DISCOVERIES * found) & (log_chance < np.log(CHANCE))


def spells(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, the end and the length of each run of True, in the order of the cells."""
    edges = np.flatnonzero(np.diff(mask, axis=1, prepend=False, append=False))
    rows, ends = np.divmod(edges[1::2], mask.shape[1] + 1)
    return rows, ends, edges[1::2] - edges[::2]


def week_after_week(quiet: np.ndarray, busy: np.ndarray, pace: Pace, ahead: int = 0) -> np.ndarray:
    """The spells in which one time of the week is `quiet`, as when a shop gives up its Sundays.

    A spell is judged by the rest of its own weeks, and by that time in all the other weeks. One
    that has not ended lasts through the periods `ahead`, so the result is (n, T + ahead).
    """
    (n, past), week = quiet.shape, pace.periods(7)
    found, n_quiet = np.zeros((n, past + ahead), bool), quiet.sum(axis=1)
    some = np.flatnonzero((n_quiet > 1) & (n_quiet < busy.sum(axis=1)))
    weeks = -(-past // week)  # counted back from the last period
    before = weeks * week - past
    still, active = (
        np.pad(cells[some], ((0, 0), (before, 0))).reshape(-1, weeks, week).swapaxes(1, 2)
        for cells in (quiet, busy)
    )
    slot, end, length = spells(~active.reshape(-1, weeks))
    slot, end, length = (each[length > 2] for each in (slot, end, length))
    row, time = np.divmod(slot, week)

    def counts(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In each spell, in the rest of its weeks, and at its time in the other weeks."""
        own = np.pad(cells, ((0, 0), (0, 0), (1, 0))).cumsum(axis=2, dtype=np.int32)
        whole, inside = own.sum(axis=1), own[row, time, end] - own[row, time, end - length]
        return (
            inside,
            whole[row, end] - whole[row, end - length] - inside,
            own[row, time, -1] - inside,
        )

    (inside, *stills), (_, *actives) = counts(still), counts(active)
    (beside, other), (busy_beside, busy_other) = stills, actives
    rate = np.maximum((beside + 1) / (beside + busy_beside + 2), other / (other + busy_other + 1))
    lasting = end == weeks
    for at in np.flatnonzero(rate**inside * np.where(lasting, week, past) < CHANCE):
        start = (end[at] - length[at]) * week + time[at] - before
        stop = None if lasting[at] else end[at] * week - before
        found[some[row[at]], start + week * (start < 0) : stop : week] = True
    found[:, :past] &= quiet
    return found
