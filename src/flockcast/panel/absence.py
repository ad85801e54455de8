"""Tell which absent rows of a sales table mean that nothing sold, and which may be lost data.

Each test asks whether rows that went missing at random would leave such a pattern.
"""

import numpy as np

from flockcast.panel.cycles import are_no_chance, cycles, feasts, slots, spells, week_after_week
from flockcast.panel.lifecycle import CHANCE, Pace, periods_with_values

_SPELL = 3  # fewer periods in a row are a gap, unless they are quarters or years
_STOPPED_DAYS = 7  # rows may come this late
_CLOSED_DAYS = 10  # a run of holidays is shorter
_PAUSED_DAYS = 56  # a shorter pause is as likely an outage as an off season
_REGULARLY = 0.75  # the share of its Sundays, say, on which a series that closes on them is absent


def _cells(mask: np.ndarray, chosen: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The cells of the `chosen` ones of `spells(mask)`."""
    cells = np.zeros_like(mask)
    cells[mask] = np.repeat(chosen, lengths)
    return cells


def _rate(absent: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Each series' rate of absent rows, along the last axis. It is at least the panel's."""
    total = absent + present
    pooled = (absent.sum(axis=-1, keepdims=True) + 1) / (total.sum(axis=-1, keepdims=True) + 2)
    return np.maximum(absent / (total + 1), pooled)


def _long_spells(gaps: np.ndarray, n_rows: np.ndarray, pace: Pace) -> np.ndarray:
    """Rows that stop or pause for longer than the series' own short gaps explain."""
    rows, ends, lengths = spells(gaps)
    is_last = ends == gaps.shape[1]
    spell = min(_SPELL, pace.periods(_PAUSED_DAYS) + 1)
    scattered = np.bincount(rows, lengths * ((lengths < spell) & ~is_last), len(gaps))
    rate = _rate(scattered, n_rows)
    chance = rate[rows] ** lengths * np.where(is_last, 1, n_rows[rows])
    least = np.where(is_last, pace.periods(_STOPPED_DAYS), pace.periods(_PAUSED_DAYS))
    # A series that stops after a few rows has too few to show its rate, so the time alone tells.
    unlikely = (chance < CHANCE) | (is_last & (lengths >= pace.periods(_PAUSED_DAYS)))
    cells = _cells(gaps, (lengths >= np.maximum(least, spell)) & unlikely, lengths)
    if pace.year:  # an off season that has only just begun again
        cells[:, pace.year :] |= gaps[:, pace.year :] & cells[:, : -pace.year]
    return cells


def _recurring(gaps: np.ndarray, has_row: np.ndarray, pace: Pace) -> np.ndarray:
    """The `gaps` that come back at one phase of a cycle, such as every Sunday or Christmas."""
    rows, found = np.flatnonzero(gaps.sum(axis=1) > 1), np.zeros_like(gaps)
    left, seen = (np.ascontiguousarray(cells[rows].T, np.float32) for cells in (gaps, has_row))
    for phases in cycles(pace, gaps.shape[1]):
        if not left.any() or not (turns := slots(phases)).shape[0]:
            continue
        absent, present = turns @ left, turns @ seen
        total = absent + present
        needed = np.maximum(np.ceil(_REGULARLY * total), 2)
        suspect = absent >= needed
        # Rows lost at random are those outside the suspected phases, which would inflate the rate.
        rate = _rate(
            left.sum(axis=0) - (absent * suspect).sum(axis=0),
            seen.sum(axis=0) - (present * suspect).sum(axis=0),
        )
        # At most this likely: Chernoff's bound on the binomial's tail.
        share = (needed / np.maximum(total, needed)).clip(max=1 - 1e-6)
        chance = np.exp(
            total * (share * np.log(rate / share) + (1 - share) * np.log((1 - rate) / (1 - share)))
        )
        testable = (chance < CHANCE) & (total >= needed) & (share > rate)
        regular = testable & suspect
        if are_no_chance(regular.sum(), chance[testable].sum()):
            left[turns.T @ regular > 0] = 0
    found[rows] = gaps[rows] & (left.T == 0)
    return found


def _omits_zeros(values: np.ndarray, n_gaps: int) -> bool:
    """Whether counts run down to 1 often enough to explain the gaps, and yet stop short of 0."""
    ones = np.count_nonzero(values == 1)
    return bool(ones >= max(n_gaps / 10, 5) and np.count_nonzero(values == 0) <= ones / 20)


def _outages(gaps: np.ndarray, has_row: np.ndarray, pace: Pace) -> np.ndarray:
    """The periods in which no series has a row, beyond chance, and not every night or year."""
    dark = np.atleast_2d(~has_row.any(axis=0) & gaps.any(axis=0))
    _, ends, lengths = spells(dark)
    lit = np.count_nonzero(gaps & ~dark, axis=1) + lengths.size / len(gaps)
    log_rate = np.log((lit + 1) / (lit + has_row.sum(axis=1) + 2))
    chosen = lengths * (log_rate @ gaps[:, ends - 1]) + np.log(dark.size) < np.log(CHANCE)
    nightly = pace.periods(1) if pace.days < 1 else 0
    for lag in filter(None, (nightly, pace.year)):
        again = np.zeros_like(dark)
        again[:, lag:] = dark[:, :-lag]
        again[:, :-lag] |= dark[:, lag:]
        repeats = np.bincount(np.repeat(np.arange(len(ends)), lengths), again[dark], len(ends))
        recurs = 2 * repeats >= np.minimum(lengths, 2 * pace.periods(_STOPPED_DAYS))
        chosen &= ~recurs | (lengths >= lag)
    return _cells(dark, chosen, lengths)[0]


def _closures(gaps: np.ndarray, has_row: np.ndarray, pace: Pace) -> np.ndarray:
    """The `gaps` that recur, and other days on which most of the series that close are absent."""
    absent, rate = gaps.sum(axis=0), gaps.sum() / (gaps.sum() + has_row.sum())
    usual = (absent >= has_row.sum(axis=0)) & (rate**absent < CHANCE / 5)  # 5 feasts a year
    closed = _recurring(gaps, has_row, pace)
    if pace.starts is None or pace.days >= 2:  # business days are 1.4 days apart
        return closed
    closed |= week_after_week(gaps & ~closed, has_row, pace)
    closed |= gaps & usual & (feasts(pace.starts) >= 0)  # so many close then that once is believed
    if (closing := closed.any(axis=1)).any():
        shared = np.atleast_2d(gaps[closing].sum(axis=0) >= has_row[closing].sum(axis=0))
        lengths = spells(shared)[2]
        closed[closing] |= gaps[closing] & _cells(
            shared, lengths < _CLOSED_DAYS / pace.days, lengths
        )
    return closed


def after_first_row(values: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """The `absent` cells after each series' first row, less any dates laid out for the future."""
    gaps = np.logical_or.accumulate(~absent, axis=1) & absent
    gaps[:, periods_with_values(values) :] = False
    return gaps


def no_sales(values: np.ndarray, absent: np.ndarray, pace: Pace) -> np.ndarray:
    """Which of the `absent` cells of (n, T) `values` mean that nothing sold.

    Nothing but the arguments decides, so a window of them never learns from later rows.
    """
    gaps, has_row = after_first_row(values, absent), ~absent
    if not gaps.any():
        return gaps
    outage, n_rows = _outages(gaps, has_row, pace), has_row.sum(axis=1)
    pauses = _long_spells(gaps, n_rows, pace)
    outlasts = (pauses & ~outage).sum(axis=1) > (pauses & outage).sum(axis=1)
    zero = pauses & outlasts[:, None]
    inner = gaps & ~outage & np.logical_or.accumulate(has_row[:, ::-1], axis=1)[:, ::-1]
    n_inner = inner.sum(axis=1)
    if n_inner.sum() > n_rows.sum() or _omits_zeros(values, int((inner & ~zero).sum())):
        zero |= gaps & ~outage
    else:
        zero |= gaps & ~outage & (n_inner > n_rows)[:, None]
    if (gaps == zero).all():
        return zero
    return zero | _closures(gaps & ~pauses, has_row, pace)
