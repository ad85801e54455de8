"""Tell a launch or a discontinued line from a chance run of zeros, or from an off season."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from flockcast.runtime.blocks import row_blocks

CHANCE = 0.005  # a run less likely than this is not put down to chance
YEAR_DAYS = 365.25
_DRIFT = 1 / 12  # the share of a year by which a season's start may move, as Easter does
_BLOCK_CELLS = 2**21

log_gamma = np.vectorize(math.lgamma, otypes=[float])


class Pace(NamedTuple):
    """When each period starts by the wall clock, if that is known, and its mean length in days."""

    starts: pd.DatetimeIndex | None = None
    days: float = 7.0  # integer steps are judged as weeks are

    @classmethod
    def of(cls, starts: pd.DatetimeIndex) -> "Pace":
        if len(starts) < 2:
            return cls()
        return cls(starts, (starts[-1] - starts[0]) / pd.Timedelta(days=len(starts) - 1))

    def periods(self, days: float) -> int:
        """How many periods make `days`. It is at least 1."""
        return max(round(days / self.days), 1)

    @property
    def year(self) -> int:
        """The periods in a year, or 0 if a year has no seasons to see."""
        return 0 if self.starts is None or self.days > YEAR_DAYS / 3 else self.periods(YEAR_DAYS)


def _opening_is_no_chance(quiet: np.ndarray, selling: np.ndarray, slack: float = 0) -> np.ndarray:
    """For each row, whether the quiet periods before its first sale are too many for chance.

    The rate of quiet periods is learned from those after that sale, and its uncertainty is kept
    (a beta-binomial), so that a few late sales do not pass for a launch. A seasonal line has a
    spell between its sales that is as long, or shorter by up to `slack` periods.
    """
    sales = np.cumsum(selling, axis=1, dtype=np.int32)
    run = (quiet & (sales == 0)).sum(axis=1)
    a, b = quiet.sum(axis=1) - run + 1, np.maximum(sales[:, -1], 1)
    log_chance = log_gamma(a + run) - log_gamma(a) + log_gamma(a + b) - log_gamma(a + b + run)
    unlikely = (log_chance < math.log(CHANCE)) & (sales[:, -1] > 0)
    for row in np.flatnonzero(unlikely):
        between = np.bincount(sales[row, quiet[row]], minlength=sales[row, -1] + 1)[1:-1]
        longest = between.max(initial=0)
        unlikely[row] = longest + min(slack, longest / 2) < run[row]
    return unlikely


def _off_season(sold: np.ndarray, year: int) -> int:
    """How long the off season is, by one series' periods from its first sale on. 0 if it has none.

    It runs from the last sale of the first season to the anniversary of the first sale.
    """
    drift = math.ceil(_DRIFT * year)
    seen = sold[: year - drift]
    selling = np.abs(seen) > 0
    season = len(seen) - int(selling[::-1].argmax())
    quiet = int(np.count_nonzero(seen[season:] == 0))
    rate = (season - selling.sum() + 1) / (season + 2)
    stopped = quiet >= drift and (rate**quiet < CHANCE or quiet > season)
    return year - season if stopped else 0


def launch_positions(values: np.ndarray, pace: Pace) -> np.ndarray:
    """For each row of (n, T) `values`, the period of its launch, or 0 if it shows none.

    A seasonal line is launched one off season before its first sale.
    """
    launch, week = np.zeros(len(values), np.intp), pace.periods(7)  # under a week is a closure
    for span in row_blocks(values.shape, _BLOCK_CELLS):
        late = span.start + np.flatnonzero(~(np.abs(values[span, 0]) > 0))
        block = values[late]
        zero, selling = block == 0, np.abs(block) > 0
        first_sale = selling.argmax(axis=1)
        rows = np.flatnonzero(zero.any(axis=1) & (zero.argmax(axis=1) + week <= first_sale))
        for row in rows[_opening_is_no_chance(zero[rows], selling[rows])]:
            first = first_sale[row]
            off_season = _off_season(block[row, first:], pace.year) if pace.year else 0
            from_the_start = off_season and first - off_season < _DRIFT * pace.year
            launch[late[row]] = 0 if from_the_start else first - off_season
    return launch


def unlisted_off_seasons(values: np.ndarray, pace: Pace) -> Iterator[tuple[int, slice]]:
    """Each line that came back a year after its first value, and the off season before that value.

    Such a line was launched with its off season, as in `launch_positions`, but has no rows for it.
    """
    year, drift = pace.year, math.ceil(_DRIFT * pace.year)
    late = np.flatnonzero(np.isnan(values[:, 0])) if year else np.empty(0, np.intp)
    first = np.isnan(values[late]).argmin(axis=1)
    due = (first > 0) & (first + year - drift < values.shape[1])
    late, first = late[due], first[due]
    quiet = values[late, first + year - drift - 1] == 0
    for row, start in zip(late[quiet], first[quiet], strict=True):
        sale = start + int((values[row, start:] > 0).argmax())
        if (values[row, sale + year - drift : sale + year + drift + 1] > 0).any():
            yield row, slice(max(sale - _off_season(values[row, sale:], year), 0), start)


def lone_seasons(values: np.ndarray, pace: Pace, ahead: int) -> Iterator[tuple[int, slice, float]]:
    """Each line seen for one season that is due back `ahead`: its row, that season, and its chance.

    The chance is the share of such lines in the panel that did come back. Rows of zeros before
    a line's season count as one more that did. A line that is likelier gone is left out.
    """
    (year, length), drift = (pace.year, values.shape[1]), math.ceil(_DRIFT * pace.year)
    if not year or length < year + drift:
        return
    selling = values > 0
    first = selling.argmax(axis=1)
    rows = np.flatnonzero((first + year < length + ahead) & (first + year // 2 + drift < length))
    rows = rows[values[rows, np.minimum(first[rows] + year - drift, length) - 1] == 0]
    edges = np.minimum(first[rows, None] + [0, year // 2 + 1, year - drift, year + drift], length)
    places = (edges + (length + 1) * np.arange(len(rows))[:, None]).ravel()
    padded = np.pad(selling[rows], ((0, 0), (0, 1))).ravel()  # an empty span reads the padding
    season, off, again, _ = np.add.reduceat(padded, places, dtype=np.int32).reshape(-1, 4).T
    lone = (season >= max(drift - 1, 2)) & (off == 0)
    known = lone & ((again > 0) | (first[rows] + year + drift <= length))
    returned, tried = np.count_nonzero(again[known]), np.count_nonzero(known)
    for row in rows[lone & ~known]:
        sales = np.flatnonzero(selling[row])
        listed = np.count_nonzero(values[row, : sales[0]] == 0) >= drift
        chance = (returned + listed) / (tried + 1)
        if chance > 0.5 and 2 * len(sales) > sales[-1] - sales[0]:
            yield row, slice(sales[0], sales[-1] + 1), chance


def statuses(values: np.ndarray, long_silence: np.ndarray, pace: Pace) -> np.ndarray:
    """For each row of (n, T) `values`: "active", "discontinued", "all zero" or "empty"."""
    status, length = np.full(len(values), "active", object), values.shape[1]
    for span in row_blocks(values.shape, _BLOCK_CELLS):
        backward = np.abs(values[span, ::-1]) > 0
        rows = np.flatnonzero(backward.argmax(axis=1) >= long_silence[span])
        selling, silent = backward[rows], values[span][rows]
        first_row, first_sale = np.isnan(silent).argmin(axis=1), selling[:, ::-1].argmax(axis=1)
        launch = np.maximum(launch_positions(silent, Pace(days=pace.days)), first_row)
        launched = np.arange(length)[::-1] >= launch[:, None]
        ended = _opening_is_no_chance(~selling & launched, selling, _DRIFT * pace.year)
        # After one short season, a line that was on the books a year ago may yet come back.
        season = length - selling.argmax(axis=1) - first_sale
        due = first_sale + (1 + _DRIFT) * pace.year >= length
        listed = first_row + _DRIFT * pace.year <= first_sale
        waiting = due & listed & (2 * season <= pace.year + 2) & (silent[:, -1] == 0)
        status[span][rows[ended & ~waiting]] = "discontinued"
        status[span][~backward.any(axis=1)] = "all zero"
        status[span][np.isnan(values[span]).all(axis=1)] = "empty"
    return status


def gap_count(known: np.ndarray) -> tuple[int, int]:
    """The cells between each row's first and last known one: how many are not known, and all."""
    spans = known.shape[1] - known.argmax(axis=1) - known[:, ::-1].argmax(axis=1)
    within = int(spans[known.any(axis=1)].sum())
    return within - int(np.count_nonzero(known)), within


def periods_with_values(values: np.ndarray) -> int:
    """How many periods there are up to the last in which some series has a value."""
    later = range(values.shape[1], 0, -1)
    return next((stop for stop in later if not np.isnan(values[:, stop - 1]).all()), 0)
