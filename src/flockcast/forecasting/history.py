"""From a panel and the options to the values that the model is fitted on."""

from dataclasses import dataclass, replace

import numpy as np

from flockcast.forecasting.calendar.closures import (
    declared_closed,
    follow_lone_seasons,
    seen_closed,
)
from flockcast.forecasting.calendar.holidays import Holidays, read_holidays
from flockcast.forecasting.calendar.periods import Periods
from flockcast.forecasting.options import ForecastOptions
from flockcast.forecasting.simple.methods import latest
from flockcast.panel import Panel
from flockcast.runtime import memory

# The most periods that are fitted, by the least days in one. A fit costs the cube of their number.
_LONGEST = {28: 160, 7: 260, 1: 800, 0: 1200}
_CLOSURE_TIMES = 2  # as many periods are searched for closures
_RETURNS = 0.05  # a series with less of its values or its volume below 0 is sales with returns
_LIFT = 5  # ranges above zero, where a log is as good as a straight line
_BYTES_A_CELL, _BYTES_A_STEP = 70, 400


@dataclass(frozen=True, eq=False)
class History:
    """The last T periods of a panel, as the model sees them.

    Attributes:
        y: (n, T), never negative. NaN where unknown or closed, and for a return.
        lift: (n, 1), what was added to series that go below zero.
        exposure: (n, T + h), how much of an ordinary open period each one is.
        returns: (n, T), the negative values of series that are rarely negative.
        is_count: (n,), whether a series holds whole numbers only.
    """

    periods: Periods
    holidays: Holidays
    y: np.ndarray
    lift: np.ndarray
    exposure: np.ndarray
    returns: np.ndarray
    is_count: np.ndarray
    notes: tuple[str, ...]

    @classmethod
    def of(cls, panel: Panel, options: ForecastOptions) -> "History":
        periods, longer = _periods(panel, options)
        holidays = read_holidays(options.holidays, panel, options.h)
        past, h = periods.past, periods.h
        need = _BYTES_A_CELL * (1 + len(options.covariates)) * past + _BYTES_A_STEP * h * len(
            options.methods
        )
        memory.require(
            len(panel) * need, "This forecast", "Shorten the horizon, or split the series."
        )

        demand = panel.demand[:, -past:].copy()
        if len(silent := np.flatnonzero(np.isnan(demand).all(axis=1))):
            demand[silent, 0] = latest(panel.demand[silent])
        if holidays.shared and panel.absent is not None and periods.span <= 1:
            on = periods.share_on(np.concatenate([*holidays.shared.values()]))[:past] > 0
            begun = np.logical_or.accumulate(demand > 0, axis=1) & (panel.options.missing is None)
            demand[panel.absent[:, -past:] & on & begun] = 0
        returns, lift = demand < 0, np.zeros((len(demand), 1))
        rows = np.flatnonzero(returns.any(axis=1))
        signed = rows[_are_signed(demand[rows])]
        low, high = (f.reduce(demand[signed], axis=1, keepdims=True) for f in (np.fmin, np.fmax))
        lift[signed] = _LIFT * np.where(high > low, high - low, -low) - low
        is_count = ~(demand > np.floor(demand)).any(axis=1)
        returns[signed] = is_count[signed] = False

        # Closures cost little to find, and a yearly one needs every year that it can get.
        earlier = panel.demand[:, -longer.past : panel.shape[1] - past]
        seen = np.hstack([earlier, demand]) if earlier.size else demand
        closed = seen_closed(seen, longer, holidays)[:, -len(periods) :]
        exposure = ~closed * periods.exposure.astype(np.float32)
        if periods.seasonal:
            follow_lone_seasons(exposure, panel, h)
        notes: list[str] = []
        if options.closed is not None:
            share, notes = declared_closed(options.closed, panel, periods)
            exposure *= 1 - share
        if (exposure[:, :past] != 1).any():
            demand /= np.where(exposure[:, :past] > 0, exposure[:, :past], np.nan)
        demand[returns] = np.nan
        demand[signed] += lift[signed]
        return cls(periods, holidays, demand, lift, exposure, returns, is_count, tuple(notes))

    def without(self, periods: np.ndarray) -> "History":
        """With the marked `periods` or cells unknown, except in a series that has no others."""
        y = np.where(periods, np.nan, self.y)
        return replace(self, y=np.where(np.isnan(y).all(axis=1, keepdims=True), self.y, y))


def _are_signed(values: np.ndarray) -> np.ndarray:
    """Which rows go below zero too much for that to be returns."""
    negative, size = values < 0, np.abs(np.nan_to_num(values))
    by_volume = (size * negative).sum(axis=1) > _RETURNS * size.sum(axis=1)
    return by_volume & (negative.sum(axis=1) > _RETURNS * (~np.isnan(values)).sum(axis=1))


def _periods(panel: Panel, options: ForecastOptions) -> tuple[Periods, Periods]:
    """Those that are fitted, and those that are searched for closures."""
    calendar, m = panel.calendar, options.season_length
    bounds = calendar.bounds(options.h)
    span = Periods(len(calendar), options.h, bounds).span
    cycle = 1 if m == calendar.season_length else m
    longest = next(most for days, most in _LONGEST.items() if span >= days or not days)
    most, seasonal = max(longest, min(3 * cycle, _LONGEST[0])), m > 1 or m == calendar.season_length

    def last(past: int) -> Periods:
        recent = None if bounds is None else bounds[len(calendar) - past :]
        return Periods(past, options.h, recent, cycle, seasonal, calendar.has_real_days)

    return last(min(len(calendar), most)), last(min(len(calendar), _CLOSURE_TIMES * most))
