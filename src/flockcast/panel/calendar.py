"""The one run of periods that all of a panel's series share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from flockcast.errors import InputError
from flockcast.panel.limits import check_horizon

DAY = pd.Timedelta(days=1)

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


def stem(offset: pd.DateOffset) -> str:
    """A frequency without its multiple or its anchor: "W" for "2W-SAT"."""
    return offset.rule_code.split("-")[0]


def follows_clock(offset: pd.DateOffset) -> bool:
    """Whether steps are elapsed time. Days and longer keep their hour across a clock change."""
    return stem(offset) in ("h", "min", "s", "ms", "us", "ns")


def localize(wall: pd.DatetimeIndex, zone: Any) -> pd.DatetimeIndex:
    """Wall-clock times in `zone`, even where a clock change skips or repeats one."""
    return wall.tz_localize(zone, ambiguous=np.ones(len(wall), bool), nonexistent="shift_forward")


def date_run(first: pd.Timestamp, freq: str, periods: int) -> pd.DatetimeIndex:
    """`periods` dates from `first` on, in its zone, and as far past their anchors as it is."""
    offset = to_offset(freq)
    if follows_clock(offset):
        return pd.date_range(first, periods=periods, freq=offset, unit=first.unit)
    wall = first.tz_localize(None)
    anchor = offset.rollback(wall)  # differs from `wall` for data dated, say, the 15th
    dates = pd.date_range(anchor, periods=periods, freq=offset, unit=first.unit) + (wall - anchor)
    return localize(dates.as_unit(first.unit), first.tz)


def rhythm_name(freq: str | None) -> str:
    """A frequency in words, such as "weekly (W-SAT)"."""
    if freq is None:
        return "integer steps"
    offset = to_offset(freq)
    if offset.n == 1 and stem(offset) in _RHYTHMS:
        return f"{_RHYTHMS[stem(offset)][0]} ({freq})"
    return f"every {freq}"


def show_time(time: Any) -> str:
    """A date or a step as a person would write it."""
    if isinstance(time, pd.Timestamp) and time == time.normalize():
        return str(time.date())
    return str(time)


@dataclass(frozen=True, eq=False)
class Calendar:
    """Evenly spaced `dates`, and their pandas frequency. `freq` is None for integer steps."""

    dates: pd.Index
    freq: str | None = None
    stride: int = 1  # between integer steps

    def __len__(self) -> int:
        return len(self.dates)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Calendar)
            and self.freq == other.freq
            and self.dates.equals(other.dates)
        )

    def __repr__(self) -> str:
        return f"Calendar({len(self):,} periods, {rhythm_name(self.freq)}, {self.span})"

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
        return Calendar(self.dates[start:stop], self.freq, self.stride)

    def future(self, h: int) -> pd.Index:
        """The `h` dates after the last, in the same rhythm, zone and dtype."""
        h, last = check_horizon(h), self.dates[-1]
        if self.freq is None:
            return pd.Index(int(last) + self.stride * np.arange(1, h + 1), name="ds")
        try:
            return date_run(last, self.freq, h + 1)[1:].rename("ds")
        except (OverflowError, ValueError) as error:
            raise InputError(
                f"{h:,} periods after {show_time(last)} is later than dates can go. "
                "Ask for a shorter horizon."
            ) from error
