"""One forecasting problem, as arrays."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flockcast.forecasting.cycles import Cycle


@dataclass(frozen=True, eq=False)
class Task:
    """What a method is given. Every series has at least one known value.

    Attributes:
        y: History shaped (series, T), NaN where unknown.
        h: Steps to forecast.
        season_length: Periods in a season, or 1 for none.
        dates: The T dates of the history, then the h to forecast.
        covariates: Each shaped (series, T + h), NaN where unknown.
        cycles: The calendar's recurring patterns over those dates.
    """

    y: np.ndarray
    h: int
    season_length: int
    dates: pd.Index
    covariates: tuple[np.ndarray, ...] = ()
    cycles: tuple[Cycle, ...] = ()

    def take(self, rows: np.ndarray | slice) -> "Task":
        """The same problem for some of the series."""
        covariates = tuple(values[rows] for values in self.covariates)
        return replace(self, y=self.y[rows], covariates=covariates)

    def equals(self, other: "Task") -> bool:
        """Whether two tasks of one plan hold the same dates and values."""
        pairs = zip((self.y, *self.covariates), (other.y, *other.covariates), strict=True)
        same = self.dates.equals(other.dates)
        return same and all(np.array_equal(*pair, equal_nan=True) for pair in pairs)

    def earlier(self, stop: int, h: int) -> "Task":
        """Forecast `h` steps from the first `stop` periods alone."""
        span = slice(stop + h)
        covariates = tuple(values[:, span] for values in self.covariates)
        cycles = tuple(cycle.cut(span) for cycle in self.cycles)
        return Task(self.y[:, :stop], h, self.season_length, self.dates[span], covariates, cycles)


def latest(y: np.ndarray) -> np.ndarray:
    """Each row's last known value, or NaN."""
    return y[np.arange(len(y)), -1 - np.isfinite(y[:, ::-1]).argmax(axis=1)]
