"""The real days that each period covers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

YEAR = 365.2425  # days
_DAY = np.timedelta64(1, "D")
_UNEVEN = 1.15  # longest period over shortest; calendar months reach 1.11, and 4-4-5 months 1.25


@dataclass(frozen=True, eq=False)
class Periods:
    """The `past` periods of the history, and then `h` more.

    Attributes:
        bounds: Each period's start and exclusive end, shaped (past + h, 2). None for integer steps.
        cycle: The length of a season that the calendar does not imply, or 1.
        seasonal: False if the seasons are switched off.
        real_days: False if the bounds have the right lengths but not the right dates.
    """

    past: int
    h: int
    bounds: np.ndarray | None = None
    cycle: int = 1
    seasonal: bool = True
    real_days: bool = True

    def __len__(self) -> int:
        return self.past + self.h

    @cached_property
    def _edges(self) -> np.ndarray:
        assert self.bounds is not None
        return self.bounds

    @cached_property
    def lengths(self) -> np.ndarray:
        """Each period's length in days. An integer step counts as a week."""
        if self.bounds is None:
            return np.full(len(self), 7.0)
        return (self.bounds[:, 1] - self.bounds[:, 0]) / _DAY

    @cached_property
    def span(self) -> float:
        """The usual length of a period, in days."""
        return float(np.median(self.lengths))

    @property
    def turn(self) -> int:
        """The periods in a year, or in the season that the user gave."""
        return self.cycle if self.cycle > 1 else max(round(YEAR / self.span), 1)

    @property
    def exposure(self) -> np.ndarray:
        """What sales are divided by, where periods are as uneven as a fiscal calendar's."""
        uneven = self.span > 7 and self.lengths.max() > _UNEVEN * self.lengths.min()
        return self.lengths / self.span if uneven else np.ones(len(self))

    @cached_property
    def _cover(self) -> tuple[np.ndarray, np.ndarray]:
        first = self._edges[:, 0].astype("M8[D]")
        counts = np.maximum(np.rint(self.lengths), 1).astype(int)
        period = np.repeat(np.arange(len(self)), counts)
        return period, first[period] + np.arange(len(period)) - (counts.cumsum() - counts)[period]

    @cached_property
    def days(self) -> pd.DatetimeIndex:
        """Every day of every period, in order. A day stands once for each of its hours."""
        return pd.DatetimeIndex(self._cover[1])

    @cached_property
    def averaging(self) -> sparse.csr_array:
        """Takes values on `days` to their mean over each period."""
        period = self._cover[0]
        share = (1 / np.bincount(period)[period]).astype(np.float32)
        return sparse.csr_array((share, (period, np.arange(len(period)))))

    @property
    def time_of_day(self) -> np.ndarray:
        """When each period starts, as a fraction of its day."""
        return (self._edges[:, 0] - self._edges[:, 0].astype("M8[D]")) / _DAY

    @property
    def day_of_year(self) -> np.ndarray:
        """From 0 to 364 for each of `days`. A leap day counts as 28 February."""
        day = self.days.day_of_year.to_numpy()
        return day - 1 - (self.days.is_leap_year & (day > 59))

    def days_from(self, anchors: np.ndarray) -> np.ndarray:
        """For each of `days`, how many days it lies after the nearest of `anchors`."""
        days, anchors = self._cover[1], np.sort(np.asarray(anchors, "M8[D]"))
        later = anchors.searchsorted(days)
        before, after = (days - anchors[k.clip(0, len(anchors) - 1)] for k in (later - 1, later))
        return np.where(abs(before) <= abs(after), before, after).astype(int)

    def share_on(self, days: np.ndarray) -> np.ndarray:
        """The share of each period that falls on `days`."""
        return self.averaging @ (self.days_from(days) == 0).astype(np.float32)
