"""Find the frequency of dates, and each date's place on one calendar."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from flockcast.errors import InputError
from flockcast.panel.calendar import (
    DAY,
    Calendar,
    date_run,
    follows_clock,
    localize,
    rhythm_name,
    show_time,
)
from flockcast.panel.limits import check_periods
from flockcast.panel.options import ReadOptions
from flockcast.panel.resampling import resample

Locate = Callable[[Any], str]  # where in the data a time first stands, such as "row 12"

_TO_SUM = 'To sum rows into periods, give aggregate="sum" and a freq such as "D", "W" or "MS".'
_LOOSE = {"M": ("MS", "ME"), "Q": ("QS", "QE"), "Y": ("YS", "YE"), "A": ("YS", "YE"), "H": ("h",)}
_WORDS = {
    "hourly": "H",
    "daily": "D",
    "weekly": "W",
    "monthly": "M",
    "quarterly": "Q",
    "yearly": "Y",
}


class _Family(NamedTuple):
    """One way to count dates: which of them fit it, their counts, and the name of a step of n."""

    fits: np.ndarray
    ordinals: np.ndarray
    name: Callable[[int], str]


def _times(n: int, freq: str) -> str:
    return freq if n == 1 else f"{n}{freq}"


def _month_name(edge: str, first: pd.Timestamp, n: int) -> str:
    """`edge` is a frequency with a blank for its unit, such as "{}S" or "B{}E"."""
    if n % 12 == 0:
        return _times(n // 12, f"{edge.format('Y')}-{first.month_name()[:3].upper()}")
    if n % 3 == 0:
        anchors = ("DEC", "JAN", "FEB") if edge.endswith("S") else ("DEC", "OCT", "NOV")
        return _times(n // 3, f"{edge.format('Q')}-{anchors[first.month % 3]}")
    return _times(n, edge.format("M"))


def _commonest(values: Any) -> Any:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts.argmax()]


def _families(stamps: pd.DatetimeIndex) -> Iterator[_Family]:
    """From the coarsest to the finest."""
    wall = stamps.tz_localize(None)
    days = wall.to_numpy().astype("M8[D]")
    hour = wall.to_numpy() - days
    usual = hour == _commonest(hour)
    if usual.mean() >= 0.5:
        months = days.astype("M8[M]")
        starts, ends = months.astype("M8[D]"), (months + 1).astype("M8[D]") - 1
        day, weekday, count = wall.day.to_numpy(), wall.day_of_week.to_numpy(), months.astype(int)
        for edge, fits in (
            ("{}S", days == starts),
            ("{}E", days == ends),
            ("B{}S", days == np.busday_offset(starts, 0, "forward")),
            ("B{}E", days == np.busday_offset(ends, 0, "backward")),
            ("{}S", day == min(_commonest(day), 28)),
        ):
            yield _Family(usual & fits, count, partial(_month_name, edge, wall[fits.argmax()]))
        on_weekday = weekday == _commonest(weekday)
        weekly = f"W-{wall[on_weekday.argmax()].day_name()[:3].upper()}"
        yield _Family(usual & on_weekday, days.astype(int) // 7, partial(_times, freq=weekly))
        if len(wall) > 3:
            for freq, fits, late in (
                ("SMS", day == 1, day == 15),
                ("SME", day == 15, days == ends),
            ):
                yield _Family(usual & (fits | late), 2 * count + late, partial(_times, freq=freq))
        if len(set(weekday)) >= 5 and len(set(days)) > 5:
            workdays = np.busday_count(days[0], days)
            yield _Family(usual & (weekday < 5), workdays, partial(_times, freq="B"))
        yield _Family(usual, days.astype(int), partial(_times, freq="D"))
    tick = pd.Timedelta(1, stamps.unit)
    yield _Family(np.ones(len(stamps), bool), stamps.asi8, lambda n: to_offset(n * tick).freqstr)


def _positions(ordinals: np.ndarray) -> tuple[np.ndarray, int] | None:
    """Ascending `ordinals` as positions and a step, if they fill enough of such a calendar."""
    steps = np.diff(ordinals)
    step = int(np.gcd.reduce(steps))
    if not step:
        return None
    positions = (ordinals - ordinals[0]) // step
    # Shop hours and closed seasons leave much of a calendar empty, but in long stretches.
    regular = len(positions) > 0.3 * positions[-1] or (steps == step).mean() > 0.6
    return (positions, step) if regular else None


def _own_rhythm(stamps: pd.DatetimeIndex) -> tuple[str, np.ndarray] | None:
    """The frequency of sorted, distinct `stamps` and their positions, if they have one."""
    if len(stamps) > 1:
        for fits, ordinals, name in _families(stamps):
            if fits.all() and (found := _positions(ordinals)):
                return name(found[1]), found[0]
    return None


def fill_ratio(dates: pd.Series) -> float:
    """How much of their own calendar `dates` fill, or 0 if they keep no rhythm."""
    own = _own_rhythm(pd.DatetimeIndex(dates.dropna().unique()).sort_values())
    return len(own[1]) / (own[1][-1] + 1) if own else 0.0


def _irregular(stamps: pd.DatetimeIndex, locate: Locate) -> InputError:
    if len(stamps) == 1:
        return InputError(
            f"The only date is {show_time(stamps[0])}, which shows no frequency. Check time_col, or give freq."
        )
    for fits, ordinals, name in _families(stamps):
        if fits.sum() > 2 and (step := _commonest(np.diff(ordinals[fits]))):
            fits = fits & (ordinals % step == _commonest(ordinals[fits] % step))
            if 0.75 <= fits.mean() < 1 and _positions(ordinals[fits]):
                stray = stamps[fits.argmin()]
                return InputError(
                    f"Most dates are {rhythm_name(name(int(step)))}, but {show_time(stray)} in "
                    f"{locate(stray)} is not. Correct it. {_TO_SUM}"
                )
    shown = ", ".join(map(show_time, stamps[:4]))
    return InputError(
        f"The dates keep no one rhythm: {shown} and so on. If most periods just have no row, give freq. {_TO_SUM}"
    )


def _refuse_strays(times: pd.Index, locate: Locate) -> None:
    """Up to three times that lie far from all the others are typing mistakes or placeholders."""
    ticks = (times.asi8 if isinstance(times, pd.DatetimeIndex) else times.to_numpy()).astype(float)
    for n in range(1, min(3, len(ticks) - 3) + 1):
        for stray, rest, gap in (
            (-n, ticks[:-n], ticks[-n] - ticks[-n - 1]),
            (n - 1, ticks[n:], ticks[n] - ticks[n - 1]),
        ):
            # A late one would move the start of every forecast, so it is given less room.
            span, widest = rest[-1] - rest[0], np.diff(rest).max()
            least = (
                30 * DAY / pd.Timedelta(1, times.unit) if isinstance(times, pd.DatetimeIndex) else 0
            )
            if gap > max(20 * widest, least, span if stray >= 0 else 0):
                others = times[:-n] if stray < 0 else times[n:]
                raise InputError(
                    f"{show_time(times[stray])} in {locate(times[stray])} lies far from the other dates, "
                    f"which run from {show_time(others[0])} to {show_time(others[-1])}. Correct or remove it."
                )


def _offsets(freq: Any, stamps: pd.DatetimeIndex) -> list[pd.DateOffset]:
    """What `freq` may mean. A bare "W" or "M" takes its anchor from the data."""
    text = str(getattr(freq, "freqstr", freq)).strip()
    text = _WORDS.get(text.lower(), text)
    found = re.fullmatch(r"(\d*)([A-Za-z]+)(-\w+)?", text)
    if not found or (
        found[2] == "m" and found[1]
    ):  # "15m" is minutes to many, and months to pandas
        return []
    n, unit, anchor = found[1], found[2].upper() if len(found[2]) == 1 else found[2], found[3] or ""
    units = {"T": ("min",), "S": ("s",), **_LOOSE}.get(unit, (unit,))
    names = [f"{n}{each}{anchor}" for each in units]
    if unit == "W" and not anchor:
        names.append(f"{n}W-{stamps[0].day_name()[:3].upper()}")
    try:
        return [offset for offset in map(to_offset, names) if offset.n > 0]
    except (ValueError, OverflowError):
        return []


def _on_grid(stamps: pd.DatetimeIndex, offset: pd.DateOffset) -> tuple[Calendar, np.ndarray]:
    """The calendar of `offset` over `stamps`, and their positions, which are -1 off it."""
    first, last = stamps[0], stamps[-1]
    step = ((first + 12 * offset) - (first + 2 * offset)) / 10
    check_periods(
        int((last - first) / step), f"At {offset.freqstr}, {show_time(first)} to {show_time(last)}"
    )
    if follows_clock(offset):
        dates = pd.date_range(first, last, freq=offset, unit=stamps.unit)
    else:
        wall = stamps.tz_localize(None)
        dates = localize(pd.date_range(wall[0], wall[-1], freq=offset, unit=stamps.unit), stamps.tz)
    return Calendar(dates.rename("ds"), offset.freqstr), dates.get_indexer(stamps)


def _at_frequency(
    stamps: pd.DatetimeIndex, options: ReadOptions, locate: Locate, notes: list[str]
) -> tuple[Calendar, np.ndarray]:
    own, asked = _own_rhythm(stamps), f"freq={options.freq!r}"
    has = f"The dates are {rhythm_name(own[0])}" if own else "The dates keep no one rhythm"
    use = f'Give freq="{own[0]}", or leave it out.' if own else ""
    if not (offsets := _offsets(options.freq, stamps)):
        raise InputError(
            f'{asked} is not a frequency such as "15min", "h", "D", "W" or "MS". {has}. {use}'.strip()
        )
    for offset in offsets:
        if own and own[0] == offset.freqstr:
            return _own_calendar(stamps, *own)
        calendar, positions = _on_grid(stamps, offset)
        if own and len(stamps) > 3 and len(calendar) > 1.9 * (own[1][-1] + 1):
            raise InputError(f"{has}, and {asked} is finer, so most periods would be empty. {use}")
        if positions.min() >= 0:
            return calendar, positions
    if options.aggregate:
        return resample(stamps, offsets[0], own[0] if own else None, notes)
    stray = stamps[positions.argmin()]
    raise InputError(
        f"{has}, and {show_time(stray)} in {locate(stray)} does not fall on {asked}. "
        + f'{use} To sum rows into such periods, add aggregate="sum".'.strip()
    )


def _own_calendar(
    stamps: pd.DatetimeIndex, freq: str, positions: np.ndarray
) -> tuple[Calendar, np.ndarray]:
    periods = int(positions[-1]) + 1
    check_periods(periods, f"At {freq}, {show_time(stamps[0])} to {show_time(stamps[-1])}")
    dates = stamps if periods == len(stamps) else date_run(stamps[0], freq, periods)
    return Calendar(dates.rename("ds"), freq), positions


def _in_steps(steps: pd.Index, freq: Any) -> tuple[Calendar, np.ndarray]:
    ordinals = steps.to_numpy(np.int64)
    stride = int(np.gcd.reduce(np.diff(ordinals))) or 1
    if freq is not None:
        if not str(freq).isdigit() or not int(freq) or (len(steps) > 1 and stride % int(freq)):
            raise InputError(
                f"The times are integer steps of {stride}, so freq={freq!r} does not apply. Leave it out."
            )
        stride = int(freq)
    positions = (ordinals - ordinals[0]) // stride
    check_periods(int(positions[-1]) + 1, f"{steps[0]} to {steps[-1]}")
    dates = pd.Index(ordinals[0] + stride * np.arange(positions[-1] + 1), name="ds")
    return Calendar(dates, None, stride), positions


def lay_out(
    times: pd.Index, options: ReadOptions, locate: Locate, notes: list[str]
) -> tuple[Calendar, np.ndarray]:
    """The calendar of `times`, and the position of each on it: -1 in a period that is left out."""
    codes, distinct = pd.factorize(times, sort=True)
    _refuse_strays(distinct, locate)
    if not isinstance(distinct, pd.DatetimeIndex):
        calendar, positions = _in_steps(distinct, options.freq)
    elif options.freq is not None:
        calendar, positions = _at_frequency(distinct, options, locate, notes)
    elif own := _own_rhythm(distinct):
        calendar, positions = _own_calendar(distinct, *own)
    else:
        raise _irregular(distinct, locate)
    return calendar, positions.astype(np.int32)[codes]
