"""The components' covariances, between the history and itself and between it and the future.

The history runs backwards in every matrix here. A series that began late is then a leading part of
the whole, and so is its Cholesky factor: one factorization serves series of every age, exactly.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from flockcast.forecasting.calendar.analogues import Analogues
from flockcast.forecasting.calendar.components import PRIORS, WANDER, YEARLY, Kind, Term, terms
from flockcast.forecasting.calendar.periods import YEAR, Periods
from flockcast.forecasting.model.regression import summing

DIFFUSE = 1e6  # the variance of a series' constant, which nothing is assumed of
_UNSEEN = 1e9  # the noise of a period that no series knows, so that its stand-in value is void
_MAJOR = ("easter", "christmas", "holiday")
_MARKS = (*_MAJOR, "around holiday", "sharp year", "date in month")
_MOVES = 35  # days by which Easter can come later than a year after the last
_IN_EVENT = 0.25  # of its largest variance
_NUGGET = 0.01  # the share of an event's variance that differs every time


class Readout(NamedTuple):
    """What is read from a fit, a row each: a label's value in one period.

    Row k has covariance `cross[k]` with the history. It is scaled by the variance `variance[k]`,
    and raises by `own[k]` the prior variance of the output that `adding` puts it into.
    """

    cross: np.ndarray
    own: np.ndarray
    variance: np.ndarray
    adding: sparse.csr_array


class Covariances:
    """For C variances, T past periods and h future ones.

    Attributes:
        names: The variances.
        prior, is_level: Their logs before any evidence, and which belong to the level.
        recurrences: How far each can be learned, from 0 to 1. A year needs a second one.
        past: Shaped (C, T, T).
        noise: Each past period's own variance: 1, unless it is `unseen` by every series.
        seen_again: For each past period, the age beyond which a series has seen its event in
            another year too. Until then, nothing can show that a peak there was an outlier.
        labels: The kind of each part of a forecast, with the level first.
        analogues: The past periods that are like each future one.
        events: The events whose effect is read, after the (labels, h) outputs of `readout`.
        ahead: Each future period's variance, and its covariance with the first: (2, C, h).
    """

    def __init__(
        self, periods: Periods, holidays: Mapping[str, np.ndarray], unseen: np.ndarray | None = None
    ) -> None:
        self.periods, found = periods, terms(periods, holidays)
        self.names = list(dict.fromkeys(term.variance for term in found))
        self.prior = np.array([PRIORS[name][periods.span <= 1] for name in self.names])
        self.is_level = np.isin(self.names, [t.variance for t in found if t.kind == "level"])
        years = periods.lengths[: periods.past].sum() / YEAR
        self.recurrences = np.where(np.isin(self.names, YEARLY), np.clip(years - 1, 0.02, 1), 1)

        past, future = np.arange(periods.past)[::-1], np.arange(periods.past, len(periods))
        self.past = np.zeros((len(self.names), len(past), len(past)))
        self.ahead = np.zeros((2, len(self.names), len(future)))
        for term in found:
            which, nugget = self.names.index(term.variance), _NUGGET * (term.kind == "event")
            self._add(term, past, self.past[which])
            self.past[which].flat[:: len(past) + 1] += nugget * self._own(term, past)
            self.ahead[0, which] += (1 + nugget) * self._own(term, future)
            self.ahead[1, which] += self._between(term, future, future[:1])[:, 0]
        self.noise = np.ones(len(past)) if unseen is None else np.where(unseen[::-1], _UNSEEN, 1.0)
        self.past32 = self.past.astype(np.float32)

        self.seen_again = self._seen_again(found, past)

        shown = [term for term in found if self._own(term, future).any()]
        self.labels: dict[str, Kind] = {term.label: term.kind for term in shown}
        marks = [([*self.labels].index(t.label), t) for t in shown if t.variance in _MARKS]
        self.analogues = Analogues.of(marks, periods.past)
        peaks = self._peaks(found)
        self.events = list(peaks)
        first = {label: k * len(future) for k, label in enumerate(self.labels)}
        rows = [(term, future, first[term.label] + np.arange(len(future))) for term in shown]
        for place, (period, holding) in enumerate(peaks.values(), len(first) * len(future)):
            rows += [(term, period, np.array([place])) for term in holding]
        self.readout = Readout(
            np.vstack([self._between(term, at, past) for term, at, _ in rows]),
            np.concatenate([self._own(term, at) for term, at, _ in rows]),
            np.concatenate([np.full(len(at), self.names.index(t.variance)) for t, at, _ in rows]),
            summing(np.concatenate([places for _, _, places in rows])),
        )

    def summed(self, variances: np.ndarray) -> np.ndarray:
        """The history's covariance matrix under each row of `variances`, (K, T, T)."""
        count, length = self.past.shape[:2]
        total = variances @ self.past.reshape(count, -1)
        total += DIFFUSE
        total[:, :: length + 1] += self.noise
        return total.reshape(-1, length, length)

    def _seen_again(self, found: list[Term], past: np.ndarray) -> np.ndarray:
        sizes = [self._own(term, past) for term in found if term.variance in _MAJOR]
        in_event = np.any([size > _IN_EVENT * size.max() for size in sizes], axis=0)
        back, year = np.arange(len(past)), YEAR / self.periods.span
        return (in_event & (back < year + _MOVES / self.periods.span)) * np.ceil(
            back + year
        ).astype(np.int64)

    def _peaks(self, found: list[Term]) -> dict[str, tuple[np.ndarray, list[Term]]]:
        """For each named event, the latest period that it fills most, and the events there."""
        events, peaks = [term for term in found if term.kind == "event"], {}
        whole = np.arange(len(self.periods))
        for label in dict.fromkeys(t.label for t in events if t.variance != "any holiday"):
            size = sum(self._own(term, whole) for term in events if term.label == label)
            period = np.flatnonzero(np.isclose(size, np.max(size), rtol=0.05))[-1:]
            peaks[label] = period, [term for term in events if self._own(term, period)[0] > 0]
        return peaks

    def _wandered(self, at: np.ndarray) -> np.ndarray:
        return 1 + at * self.periods.span / (WANDER * YEAR)

    def _own(self, term: Term, at: np.ndarray) -> np.ndarray:
        if term.basis is None:
            assert term.by_lag is not None
            return term.by_lag[abs(at - self.periods.past + 1)]
        size = np.square(term.basis[at], dtype=float).sum(axis=1)
        return size * self._wandered(at) if term.by_lag is None else size

    def _between(self, term: Term, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if term.by_lag is None:
            in_time = np.minimum.outer(self._wandered(rows), self._wandered(columns))
        else:
            in_time = term.by_lag[abs(rows[:, None] - columns)]
        if term.basis is None:  # pinned at the last period, where the constant takes over
            return (self._own(term, rows)[:, None] + self._own(term, columns) - in_time) / 2
        return in_time * (term.basis[rows].astype(float) @ term.basis[columns].astype(float).T)

    def _add(self, term: Term, past: np.ndarray, total: np.ndarray) -> None:
        if term.kind == "event":  # it touches few periods
            touched = np.flatnonzero(self._own(term, past))
            total[np.ix_(touched, touched)] += self._between(term, past[touched], past[touched])
        else:
            total += self._between(term, past, past)
