"""The one run of periods that all of a panel's series share."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import tzinfo
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from flockcast.errors import InputError, option
from flockcast.panel.fiscal import FiscalCalendar
from flockcast.panel.lifecycle import Pace
from flockcast.panel.limits import check_horizon, check_periods

DAY = pd.Timedelta(days=1)
_CENTURY = 36_500 * DAY  # a date further from a calendar is a placeholder, and has no position

# By the stem of a pandas frequency: its name, and how many such periods make a season.
_RHYTHMS = {
    "B": ("business days", 5),
    "D": ("daily", 7),
    "W": ("weekly", 52),
    "h": ("hourly", 24),
    **dict.fromkeys(["SMS", "SME"], ("twice a month", 24)),
    **dict.fromkeys(["MS", "ME", "BMS", "BME", "WOM", "LWOM"], ("monthly", 12)),
    **dict.fromkeys(["QS", "QE", "BQS", "BQE"], ("quarterly", 4)),
    **dict.fromkeys(["YS", "YE", "BYS", "BYE"], ("yearly", 1)),
}
_MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}
_DATED_BY_END = ("W", "SME", "ME", "QE", "YE", "BME", "BQE", "BYE", "LWOM")  # as pandas resamples


def stem(offset: pd.DateOffset) -> str:
    """A frequency without its multiple or its anchor: "W" for "2W-SAT"."""
    return offset.rule_code.split("-")[0]


def follows_clock(offset: pd.DateOffset) -> bool:
    """Whether steps are elapsed time. Days and longer keep their hour across a clock change."""
    return stem(offset) in ("h", "min", "s", "ms", "us", "ns")


def ends_periods(offset: pd.DateOffset) -> bool:
    """Whether pandas dates a period of this frequency by its last day, and not by its first."""
    return stem(offset) in _DATED_BY_END


def localize(wall: pd.DatetimeIndex, zone: tzinfo | None) -> pd.DatetimeIndex:
    """Wall-clock times in `zone`, even where a clock change skips or repeats one."""
    return wall.tz_localize(zone, ambiguous=np.ones(len(wall), bool), nonexistent="shift_forward")


def wall_clock(stamps: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """`stamps` without their zone. A day that a clock change starts at 01:00 is dated midnight."""
    wall = stamps.tz_localize(None)
    if stamps.tz is None:
        return wall
    return wall.where(localize(wall.normalize(), stamps.tz) != stamps, wall.normalize())


def date_run(first: pd.Timestamp, freq: str, periods: int) -> pd.DatetimeIndex:
    """`periods` dates from `first` on, in its zone, and as far past their anchors as it is."""
    offset = to_offset(freq)
    if follows_clock(offset):
        return pd.date_range(first, periods=periods, freq=offset, unit=first.unit)
    wall = first if first.tz is None else wall_clock(pd.DatetimeIndex([first]))[0]
    anchor = offset.rollback(wall)  # differs from `wall` for data dated, say, the 15th
    dates = pd.date_range(anchor, periods=periods, freq=offset, unit=first.unit)
    if wall != anchor:
        dates = (dates + (wall - anchor)).as_unit(first.unit)
    return dates if first.tz is None else localize(dates, first.tz)


def rhythm_name(freq: str | None) -> str:
    """A frequency in words, such as "weekly (W-SAT)"."""
    if freq is None:
        return "integer steps"
    offset = to_offset(freq)
    if offset.n == 1 and stem(offset) in _RHYTHMS:
        return f"{_RHYTHMS[stem(offset)][0]} ({freq})"
    return f"every {freq}"


def show_time(time: object) -> str:
    """A date or a step as a person would write it."""
    if isinstance(time, pd.Timestamp) and time == time.normalize():
        return str(time.date())
    return str(time)


def _edges(wall: pd.DatetimeIndex, offset: pd.DateOffset, by_end: bool) -> list[np.ndarray]:
    """The starts and exclusive ends of the periods that are dated `wall`."""
    if follows_clock(offset):
        return [wall - offset, wall] if by_end else [wall, wall + offset]
    days, step = wall.to_numpy().astype("M8[D]"), np.timedelta64(1, "D")
    if months := offset.n * _MONTHS.get(_RHYTHMS.get(stem(offset), ("",))[0], 0):
        first = days.astype("M8[M]") - np.timedelta64(by_end * (months - 1), "M")
        return [first, first + np.timedelta64(months, "M")]
    if stem(offset) == "B" and offset.n == 1:
        return [days, days + step]
    if length := offset.n * {"D": 1, "W": 7}.get(stem(offset), 0):  # many times faster than pandas
        other = days + (-length if by_end else length) * step
    else:
        other = (wall.normalize() + (-offset if by_end else offset)).to_numpy()
    return [other + step, days + step] if by_end else [days, other]


@dataclass(frozen=True, eq=False)
class Calendar:
    """The periods of a panel.

    Attributes:
        dates: Each period's date, its integer step, or its fiscal label.
        freq: The pandas frequency, or None for integer steps. Fiscal periods have the nearest one.
        stride: The difference between integer steps.
        dated_by: "start" or "end", where the data or the user said which day dates a period.
        fiscal: The rule of the periods, if they are fiscal.

    Examples:
        >>> weeks = fc.read({"ds": ["2024-01-06", "2024-01-13"], "y": [5, 7]}).calendar
        >>> weeks.bounds()[0].astype("M8[D]").astype(str).tolist()
        ['2023-12-31', '2024-01-07']
    """

    dates: pd.Index
    freq: str | None = None
    stride: int = 1
    dated_by: str | None = None
    fiscal: FiscalCalendar | None = None

    def __len__(self) -> int:
        return len(self.dates)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Calendar)
            and self.freq == other.freq
            and self.dates.equals(other.dates)
        )

    def __repr__(self) -> str:
        return f"Calendar({len(self):,} periods, {self.rhythm}, {self.span})"

    @property
    def rhythm(self) -> str:
        """The frequency in words."""
        return str(self.fiscal or rhythm_name(self.freq))

    @property
    def span(self) -> str:
        """The first and last date, in words."""
        if not len(self):
            return "no dates"
        return f"{show_time(self.dates[0])} to {show_time(self.dates[-1])}"

    @property
    def season_length(self) -> int:
        """Periods in a year, in a week for daily data, or in a day for finer data. 1 if none."""
        if self.freq is None:
            return 1
        offset = to_offset(self.freq)
        if follows_clock(offset):
            periods, left_over = divmod(DAY, pd.Timedelta(offset))
        else:
            periods, left_over = divmod(_RHYTHMS.get(stem(offset), ("", 1))[1], offset.n)
        return 1 if left_over else max(int(periods), 1)

    def window(self, start: int | None, stop: int | None) -> "Calendar":
        """The periods at positions `start` up to `stop`."""
        return replace(self, dates=self.dates[start:stop])

    @property
    def is_dated_by_end(self) -> bool:
        """Whether a date is its period's last day. Unless told, Mondays start their weeks."""
        if self.dated_by or self.freq is None:
            return self.dated_by == "end"
        return ends_periods(to_offset(self.freq)) and not self.freq.endswith("W-MON")

    @property
    def has_real_days(self) -> bool:
        """Whether `bounds` are true dates, as they are not for a fiscal year of unknown start."""
        return self.freq is not None and (self.fiscal is None or self.fiscal.end_month is not None)

    @property
    def coverage(self) -> str:
        """Which days weeks and fiscal periods stand for, in words. Other dates need no telling."""
        if self.fiscal and not self.has_real_days:
            lengths = "" if self.fiscal.weeks else " and taken as equal"
            return (
                f"on unknown days{lengths} (give "
                + option("fiscal_start")
                + " and "
                + option("fiscal_pattern")
                + " for holidays, lengths and a 53rd week)"
            )
        if self.fiscal:
            table = self.fiscal.periods
            year = table[table["year"] == table["year"][self._fiscal_dates.get_loc(self.dates[-1])]]
            days = f"{year['start'].iloc[0]:%Y-%m-%d} to {year['end'].iloc[-1] - DAY:%Y-%m-%d}"
            return f"the last year is taken as {days} (if not, give " + option("fiscal_start") + ")"
        if self.freq is None or stem(to_offset(self.freq)) != "W" or not len(self):
            return ""
        own, other = ("end", "start") if self.is_dated_by_end else ("start", "end")
        doubt = (
            "" if self.dated_by else ", as assumed (if not, give " + option("dated_by", other) + ")"
        )
        return f"{own} on their {self.dates[0].day_name()}s" + doubt

    @cached_property
    def pace(self) -> Pace:
        """How fast the periods pass in real time."""
        bounds = self.bounds()
        return Pace() if bounds is None else Pace.of(pd.DatetimeIndex(bounds[:, 0]))

    def bounds(self, h: int = 0) -> np.ndarray | None:
        """The real time that each period covers, and each of the `h` after the last.

        Returns:
            The start and the exclusive end by the wall clock, as datetime64[ns] shaped
            (len + h, 2). None for integer steps.
        """
        if self.freq is None:
            return None
        dates = self.dates.append(self.future(h)) if h else self.dates
        if self.fiscal:
            rows = self._fiscal_dates.get_indexer(dates)
            return self.fiscal.periods[["start", "end"]].to_numpy()[rows]
        edges = _edges(dates.tz_localize(None), to_offset(self.freq), self.is_dated_by_end)
        return np.stack([np.asarray(edge).astype("M8[ns]") for edge in edges], axis=1)

    def future(self, h: int) -> pd.Index:
        """The `h` dates after the last, in the same rhythm, zone and dtype."""
        if (h := check_horizon(h)) not in self._futures:
            self._futures[h] = self._after(h)
        return self._futures[h].copy()

    @cached_property
    def _futures(self) -> dict[int, pd.Index]:
        """Every stage of a forecast asks for the same dates."""
        return {}

    def _after(self, h: int) -> pd.Index:
        last = self.dates[-1]
        if self.freq is None:
            return pd.Index(int(last) + self.stride * np.arange(1, h + 1), name="ds")
        with suppress(OverflowError, ValueError):
            if not self.fiscal:
                return date_run(last, self.freq, h + 1)[1:].rename("ds")
            if len(later := self._fiscal_dates[self._fiscal_dates.get_loc(last) + 1 :]) >= h:
                return later[:h]
        raise InputError(
            f"{h:,} periods after {show_time(last)} is later than dates can go. "
            "Ask for a shorter horizon."
        )

    @cached_property
    def _fiscal_dates(self) -> pd.Index:
        assert self.fiscal is not None
        return self.fiscal.dates(self.is_dated_by_end).astype(self.dates.dtype)

    def positions(self, dates: pd.Index) -> np.ndarray:
        """How many periods after the first each of `dates` is, or NaN if it dates no period.

        They may lie before or after the calendar. Unlike fiscal labels, positions can be compared.
        """
        first, places = self.dates[0], np.full(len(dates), np.nan)
        if not len(dates) or (dates.dtype.kind == "M") != (self.dates.dtype.kind == "M"):
            return places
        if self.freq is None:
            steps = (pd.to_numeric(dates, errors="coerce").to_numpy(float) - first) / self.stride
            return np.where(steps % 1 == 0, steps, places)
        if dates.dtype.kind == "M" and None in (dates.tz, first.tz):
            dates = localize(dates.tz_localize(None), first.tz)
        if self.fiscal:
            run = self._fiscal_dates
        else:
            offset = to_offset(self.freq)
            step = ((first + 12 * offset) - (first + 2 * offset)) / 10
            earliest, latest = first - _CENTURY, self.dates[-1] + _CENTURY
            reach = (first - max(dates.min(), earliest), min(dates.max(), latest) - first)
            before, after = (int(1.1 * max(span / step, 0)) + 2 for span in reach)
            check_periods(before + after)
            run = date_run(first, (-offset).freqstr, before)[:0:-1].append(
                date_run(first, self.freq, after)
            )
        found = run.get_indexer(dates)
        return np.where(found < 0, places, found - run.get_loc(first))

    def state(self) -> dict[str, object]:
        """All but the dates, as JSON can hold it."""
        fiscal = self.fiscal and asdict(self.fiscal)
        return {
            "freq": self.freq,
            "stride": self.stride,
            "dated_by": self.dated_by,
            "fiscal": fiscal,
        }

    @classmethod
    def restored(cls, dates: pd.Index, state: Mapping[str, Any]) -> "Calendar":
        """The calendar of `dates` that had this `state`."""
        rule: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v
            for k, v in (state.get("fiscal") or {}).items()
        }
        return cls(dates, **{**state, "fiscal": FiscalCalendar(**rule) if rule else None})
