"""The model's components. Each is defined on days, and averaged over a period's days."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np
from dateutil.easter import easter

from flockcast.forecasting.calendar.periods import YEAR, Periods

Kind = Literal["level", "season", "event"]

# The log of each variance over the noise's, before any evidence: for weeks or longer, and for days.
PRIORS = {
    "transient": (-1.0, -1.0),
    "swing": (-2.0, -2.0),
    "level": (0.0, 0.0),
    "trend": (-1.5, -1.5),
    "drift": (-2.0, -2.0),
    "smooth year": (-0.5, -0.5),
    "sharp year": (-1.5, -2.5),
    "changing smooth year": (-1.5, -1.5),
    "changing sharp year": (-2.5, -3.5),
    "date": (-1.5, -3.0),
    "month": (-3.0, -4.0),
    "date in month": (-5.0, -5.0),
    "period length": (-1.0, -1.0),
    "cycle": (-1.0, -1.5),
    "changing cycle": (-3.0, -3.0),
    "time of day": (0.0, 0.0),
    "hour of week": (-2.0, -2.0),
    "easter": (-1.0, -1.0),
    "christmas": (0.0, 0.0),
    "holiday": (-1.5, -1.5),
    "around holiday": (-2.5, -2.5),
    "any holiday": (-2.0, -2.0),
}
YEARLY = ("smooth year", "sharp year", "changing smooth year", "changing sharp year", "date")

_TRANSIENT, _SWING = 3, 25  # periods for which a passing move lasts
_TREND, _DRIFT = 1, 10  # years for which a slope lasts
WANDER = 10  # years in which a pattern changes by as much as its own size
_CHANGING = 20  # turns for which a change in a short cycle lasts
_SMOOTH, _SHARP, _IN_MONTH = 22, 3.5, 2.5  # days to either side that share a season's value
# An event's first and last day, counted from its anchor: of its build-up, and of its own days.
_EASTER, _CHRISTMAS, _THANKSGIVING = ((-21, 3), (-3, 2)), ((-24, 10), (-3, 8)), (-4, 4)
_AROUND = (-4, 2)
_BUILD_UP = 2.0  # days to either side that share a build-up's value
_BUILD_UP_SHARE = 0.3  # its variance over that of the event's own days, in daily data


class Term(NamedTuple):
    """A covariance between periods s and t: `by_lag[|s - t|] * basis[s] @ basis[t]`.

    With no basis, `by_lag` is the variogram of a level that wanders. With no `by_lag`, the pattern
    wanders: it never fades, so a peak is forecast at its full height. Terms of one `variance`
    are learned together, and terms of one `label` are shown together. An `anchored` term holds the
    very days of a feast or holiday.
    """

    variance: str
    label: str
    kind: Kind
    by_lag: np.ndarray | None
    basis: np.ndarray | None = None
    anchored: bool = False


def terms(periods: Periods, holidays: Mapping[str, np.ndarray]) -> list[Term]:
    """Every term that can show in `periods`. `holidays` has each one's days, by name."""
    found = [*_levels(periods)]
    if periods.cycle > 1:
        found += _cycle(np.arange(len(periods)) % periods.cycle, periods.cycle, "season")
    if periods.bounds is not None and periods.span < YEAR / 2:
        found += _seasons(periods) if periods.seasonal else []
        found += _events(periods, holidays) if periods.real_days else []
    return [term for term in found if term.basis is None or term.basis.any()]


def _decay(count: int, lasts: float) -> np.ndarray:
    return np.exp(-np.minimum(np.arange(count) / lasts, 30))  # the cap avoids slow denormals


def _levels(periods: Periods) -> Iterator[Term]:
    count, year = len(periods), min(max(YEAR / periods.span, 4), YEAR)
    lag, flat = np.arange(count, dtype=float), np.ones((count, 1))
    yield Term("transient", "level", "level", _decay(count, _TRANSIENT), flat)
    if periods.span < 7:
        yield Term("swing", "level", "level", _decay(count, _SWING), flat)
    # Each is scaled to move by 1 in a year. A slope that fades is an integrated AR(1).
    yield Term("level", "level", "level", lag / year)
    for name, lasts in (("trend", _TREND), ("drift", _DRIFT)):
        turns = np.append(lag / year, 1) / lasts
        moved = turns + np.expm1(-turns)
        yield Term(name, "level", "level", moved[:-1] / moved[-1])


def _slots(position: np.ndarray) -> np.ndarray:
    codes = np.unique(position, return_inverse=True)[1]
    return np.eye(codes.max() + 1, dtype=np.float32)[codes]


def _cycle(position: np.ndarray, turn: float, label: str) -> list[Term]:
    """A value for each position, partly lasting and partly following the latest turns."""
    count, slots = len(position), _slots(position)
    return [
        Term("cycle", label, "season", np.ones(count), slots),
        Term("changing cycle", label, "season", _decay(count, _CHANGING * turn), slots),
    ]


def _averaged(periods: Periods, on_days: np.ndarray, share: float = 1.0) -> np.ndarray:
    """A basis on days as one on periods, scaled so that its largest variance is `share`."""
    basis = periods.averaging @ on_days.astype(np.float32)
    return basis * np.sqrt(share / max(np.square(basis).sum(axis=1).max(), 1e-9))


def _bumps(distance: np.ndarray, width: float) -> np.ndarray:
    apart = np.square(distance.astype(np.float32) / np.float32(width))
    return np.exp(-0.5 * np.minimum(apart, 25)) * (apart < 25)


def _circle(turned: np.ndarray, days: float, width: float) -> np.ndarray:
    """Overlapping bumps around a cycle of so many `days`, at each fraction `turned` of it."""
    count = round(days / width)
    return _bumps(((turned[:, None] - np.arange(count) / count + 0.5) % 1 - 0.5) * days, width)


def _seasons(periods: Periods) -> Iterator[Term]:
    days, span, count = periods.days, periods.span, len(periods)
    lasting = np.ones(count)
    weekday = days.day_of_week.to_numpy()
    if span < 1:
        hours = _slots(periods.time_of_day)
        yield Term("time of day", "time of day", "season", lasting, hours)
        yield Term("swing", "time of day", "season", _decay(count, _CHANGING / span), hours)
        yield Term(
            "hour of week", "weekday", "season", lasting, _slots(weekday + periods.time_of_day)
        )
    if span <= 1:
        yield from _cycle(weekday, 7 / span, "weekday")
    elif (periods.lengths % 7).any():
        trading = _averaged(periods, _slots(weekday) - 1 / 7)
        yield Term("cycle", "weekday", "season", lasting, trading)
        if span > 7 and (periods.exposure == 1).all():
            length = np.log(periods.lengths / periods.lengths.mean())[:, None]
            longest = max(abs(length).max(), 1e-9)
            yield Term("period length", "period length", "season", lasting, length / longest)
    if span < 28 and periods.real_days and count * span > 60:
        month = _circle(((days.day - 0.5) / days.days_in_month).to_numpy(), YEAR / 12, _IN_MONTH)
        yield Term("month", "day of month", "season", None, _averaged(periods, month))
        if span <= 1:
            to_end = (days.days_in_month - days.day).to_numpy()[:, None] == np.arange(3)
            dates = _averaged(periods, np.hstack([_slots(days.day.to_numpy()), to_end]))
            yield Term("date in month", "day of month", "season", None, dates)
    if periods.lengths.sum() > YEAR:
        day = periods.day_of_year
        for name, width in (("smooth year", _SMOOTH), ("sharp year", _SHARP)):
            year = _circle(np.arange(365) / 365, YEAR, width)[day]
            yield Term(name, "year", "season", lasting, basis := _averaged(periods, year))
            yield Term(f"changing {name}", "year", "season", None, basis)
        if not 1 < span < 28:
            yield Term("date", "year", "season", lasting, _averaged(periods, _slots(day)))


def _events(periods: Periods, holidays: Mapping[str, np.ndarray]) -> Iterator[Term]:
    daily = periods.span <= 1
    years = range(periods.days[0].year - 1, periods.days[-1].year + 2)

    def window(
        variance: str, label: str, anchors: object, days: tuple[int, int], smooth: bool = False
    ) -> Term:
        apart = periods.days_from(np.asarray(anchors))[:, None] - np.arange(days[0], days[1] + 1)
        basis = _bumps(apart, _BUILD_UP) if smooth else apart == 0
        share = _BUILD_UP_SHARE if smooth and daily else 1.0
        return Term(variance, label, "event", None, _averaged(periods, basis, share), not smooth)

    if periods.seasonal and 1583 < years[0] < years[-1] < 4099:
        easters, christmases = [*map(easter, years)], [f"{year}-12-25" for year in years]
        yield window("easter", "Easter", easters, _EASTER[0], smooth=True)
        yield window("easter", "Easter", easters, _EASTER[1])
        yield window("christmas", "Christmas", christmases, _CHRISTMAS[0], smooth=True)
        yield window("christmas", "Christmas", christmases, _CHRISTMAS[1])
    for name, days in holidays.items():
        if "thanksgiving" in name.lower():  # Black Friday is no public holiday
            yield window("christmas", name, days, _THANKSGIVING)
        if periods.span >= 28 and len(set(days.astype("M8[M]").astype(int) % 12)) == 1:
            continue  # it is part of its month
        yield window("around holiday", name, days, _AROUND, smooth=not daily)
        yield window("holiday", name, days, (0, 0))
        firsts = np.setdiff1d(days, days + 1)
        if (length := round(len(days) / len(firsts))) > 1:  # a feast's first day is not its fourth
            yield window("holiday", name, firsts, (0, length - 1))
    if holidays and daily:
        # What holidays share lets one that was never seen be forecast from the others.
        apart = periods.days_from(np.concatenate([*holidays.values()]))
        weekday = periods.days.day_of_week.to_numpy()
        on, eve = apart == 0, apart == -1
        shared = [on, on & (weekday < 5), eve, eve & ~np.isin(weekday, (4, 5)), apart == 1]
        basis = np.column_stack([*shared, on[:, None] * _slots(weekday) / 2])
        yield Term("any holiday", "holidays", "event", None, _averaged(periods, basis))
