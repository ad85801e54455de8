"""One forecasting problem, as arrays."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Task:
    """What a method is given. Every series has at least one known value.

    Attributes:
        y: History shaped (series, T), NaN where unknown.
        h: Steps to forecast.
        season_length: Periods in a season, or 1 for none.
        dates: The T dates of the history, then the h to forecast.
        known: Covariates, each shaped (series, T + h), NaN where unknown.
        holidays: For each of the T + h dates, the number of its holiday, or -1.
    """

    y: np.ndarray
    h: int
    season_length: int
    dates: pd.Index
    known: tuple[np.ndarray, ...]
    holidays: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Task":
        """The same problem for some of the series."""
        return replace(self, y=self.y[rows], known=tuple(values[rows] for values in self.known))

    def between(self, start: int, stop: int, h: int) -> "Task":
        """Forecast `h` steps from the periods `start` to `stop` alone."""
        span = slice(start, stop + h)
        known = tuple(values[:, span] for values in self.known)
        y = self.y[:, start:stop]
        return Task(y, h, self.season_length, self.dates[span], known, self.holidays[span])
