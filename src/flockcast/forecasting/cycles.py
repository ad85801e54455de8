"""The calendar's recurring patterns: seasons, days of the month, holidays and trading days."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from dateutil.easter import easter

from flockcast.panel.calendar import DAY

# Days from Easter Sunday: the run-up, the weekend itself and the week after.
_EASTER_SPELLS = ((-9, -3), (-2, 1), (2, 8))


@dataclass(frozen=True, eq=False)
class Cycle:
    """Periods that share a `position` are expected to be alike. -1 is outside the cycle.

    Attributes:
        width: Periods in the moving average that a value is compared with.
        blurs: Widths at which neighbouring positions are also averaged.
        turn: Periods before the cycle comes round again, and so before it can be learned.
        decay: What an occurrence still counts for, one occurrence later.
        closes_after: Occurrences with no sale that can mark a position as closed. 0 is never.
        drivers: What makes one year's period differ from the next one's, shaped (count, periods).
    """

    position: np.ndarray
    width: int
    blurs: tuple[int, ...]
    turn: int
    decay: float
    closes_after: int
    drivers: np.ndarray

    def cut(self, span: slice) -> "Cycle":
        return replace(self, position=self.position[span], drivers=self.drivers[:, span])


def calendar_cycles(dates: pd.Index, m: int, holidays: pd.Series | None) -> tuple[Cycle, ...]:
    """The cycles of `dates`, quickest first. `holidays` gives a name by day."""
    steps = np.arange(len(dates))
    if not isinstance(dates, pd.DatetimeIndex):
        return (_season(steps % m, m),) if m > 1 else ()
    wall = dates.tz_localize(None)
    days = float(np.median(np.diff(wall[:9]) / DAY))
    if days <= 1:
        return _fine_cycles(wall, m, max(1, round(1 / days)), holidays)
    starts, ends = _period_days(wall, days)
    cycles = []
    if holidays is not None:
        named = _holiday_numbers(holidays, starts, ends)
        cycles.append(_cycle(named, max(9, m // 4), turn=0))
    if m > 1:
        yearly = abs(m * days - 365) < 15
        cycles.append(_season(steps % m, m, _drivers(starts, ends, days) if yearly else None))
    return tuple(cycles)


def _cycle(
    position: np.ndarray,
    width: int,
    blurs: tuple[int, ...] = (),
    *,
    turn: int,
    decay: float = 0.85,
    closes_after: int = 0,
    drivers: np.ndarray | None = None,
) -> Cycle:
    drivers = np.empty((0, len(position))) if drivers is None else drivers
    # Numbered densely, since a year has millions of possible positions for fine data.
    position = np.unique(np.append(position, -1), return_inverse=True)[1][:-1].astype(np.int64) - 1
    return Cycle(position, width, blurs, turn, decay, closes_after, drivers.astype(np.float32))


def _season(position: np.ndarray, m: int, drivers: np.ndarray | None = None) -> Cycle:
    blurs = () if m <= 7 else (3,) if m < 24 else (2, 7)
    return _cycle(position, m, blurs, turn=m, drivers=drivers)


def _fine_cycles(
    wall: pd.DatetimeIndex, m: int, per_day: int, holidays: pd.Series | None
) -> tuple[Cycle, ...]:
    """Daily and finer data. Positions follow the wall clock, so a clock change shifts nothing."""
    day = wall.normalize()
    slot = np.minimum(np.asarray((wall - day) / DAY * per_day + 1e-6, np.int64), per_day - 1)
    weekdays = 5 if per_day == 1 and len(wall) > 7 and wall.day_of_week.max() < 5 else 7
    week, year = weekdays * per_day, round(weekdays * 52.18 * per_day)
    month = year // 12

    def by_day(number: np.ndarray | pd.Index) -> np.ndarray:
        return np.where(number < 0, -1, np.asarray(number) * per_day + slot)

    cycles = []
    if m > 1 and per_day > 1:
        cycles.append(_cycle(slot, per_day, turn=per_day, decay=0.95, closes_after=7))
    if m > 1:
        cycles.append(_cycle(by_day(wall.day_of_week), week, turn=week, decay=0.97, closes_after=3))
    if m not in (1, per_day, week) and abs(m - year) > 2 * per_day:
        cycles.append(_season(np.arange(len(wall)) % m, m))
    within = (per_day // 4,) if per_day >= 8 else ()
    if m > 1:
        blurs = (*within, 3 * per_day)
        cycles.append(_cycle(by_day(wall.day - 1), month, blurs, turn=3 * month, decay=0.95))
    if holidays is not None:
        named = [_holiday_numbers(holidays, day + k * DAY, day + (k + 1) * DAY) for k in (0, 1, -1)]
        near = np.select([number >= 0 for number in named], [0, 1, 2], -1)
        which = np.where(near < 0, -1, 3 * np.choose(near.clip(0), named) + near)
        # Holidays at large come first, so that one never seen before is still expected.
        cycles.append(_cycle(by_day(near), month, within, turn=0, decay=0.97))
        cycles.append(_cycle(by_day(which), month, within, turn=0, closes_after=1))
    if m > 1:
        date = by_day((wall.month - 1) * 31 + wall.day - 1)
        cycles.append(_cycle(date, year, (*within, week, 4 * week), turn=year, closes_after=2))
    return tuple(cycles)


def _period_days(wall: pd.DatetimeIndex, days: float) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """Each period's first day, and the day after its last.

    As in pandas, a week is dated by its last day. A month is, if dated in its second half.
    """
    day = wall.normalize()
    if days < 28 or (len(set(np.diff(day[:9]))) == 1 and days < 365):
        return day - (round(days) - 1) * DAY, day + DAY
    months, month = round(days / 30.44), np.timedelta64(1, "M")
    first = day.to_numpy().astype("datetime64[M]") - (months - 1) * (day[0].day > 15) * month
    return pd.DatetimeIndex(first), pd.DatetimeIndex(first + months * month)


def _holiday_numbers(holidays: pd.Series, starts: pd.Index, ends: pd.Index) -> np.ndarray:
    """A number for the name of the first holiday in each period, or -1."""
    first, after = holidays.index.searchsorted(starts), holidays.index.searchsorted(ends)
    return np.where(after > first, np.append(pd.factorize(holidays)[0], -1)[first], -1)


def _drivers(starts: pd.DatetimeIndex, ends: pd.DatetimeIndex, days: float) -> np.ndarray:
    """Easter, and where a week falls in its month or which weekdays a month has five of."""
    every = pd.date_range(starts[0], ends[-1])
    sundays = pd.DatetimeIndex([easter(year) for year in range(every[0].year, every[-1].year + 1)])
    since = np.asarray((every - sundays[every.year - every[0].year]).days)
    weekly = days < 28
    phase = np.asarray((every.day - 1) / every.days_in_month if weekly else every.day_of_week / 7)
    daily = [wave(2 * np.pi * k * phase) for k in (1, 2) for wave in (np.sin, np.cos)]
    daily += [(since >= first) & (since <= last) for first, last in _EASTER_SPELLS]
    daily += [] if weekly else [np.ones(len(every))]  # leap days
    running = np.pad(np.cumsum(daily, axis=1), ((0, 0), (1, 0)))
    sums = running[:, every.get_indexer(ends)] - running[:, every.get_indexer(starts)]
    return sums / (7 if weekly else 2)
