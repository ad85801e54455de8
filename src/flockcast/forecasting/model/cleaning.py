"""Clean a block of series under the classes that each belongs to."""

from functools import partial
from typing import NamedTuple

import numpy as np

from flockcast.forecasting.model.interventions import Limits, clean
from flockcast.forecasting.model.known import Known
from flockcast.forecasting.model.mixture import Mixture
from flockcast.runtime.jit import REORDER, kernel

ROUNDS = 4  # of cleaning, for a series from which the last took a large fault
_LARGE_FAULT = 0.1  # of the squared changes that are left


class Cleaned(NamedTuple):
    """Values with gaps filled, less `spikes` and `shifts`; and their classes' `shares` then."""

    z: np.ndarray
    spikes: np.ndarray
    shifts: np.ndarray
    shares: np.ndarray


def cleaned_by_class(
    mixture: Mixture,
    shares: np.ndarray,
    z: np.ndarray,
    known: Known,
    floor: np.ndarray,
    limits: Limits,
) -> Cleaned:
    """See `clean` for the arguments.

    A series that held a large fault chose its classes for that, so it is looked at again.
    """

    def once(z: np.ndarray, trusted: Known, floor: np.ndarray, shares: np.ndarray) -> list:
        return mixture.mean(shares, partial(clean, z, trusted, floor, limits))

    filled, spikes, shifts = once(z, known, floor, shares)
    faults = spikes + shifts
    moved = filled - faults
    cleaned, rows = Cleaned(z + moved, spikes, shifts, shares), np.arange(len(z))
    left, gaps, lone = cleaned.z, known.gaps, np.zeros(z.shape, bool)
    for done in range(1, ROUNDS + 1):
        if len(changed := rows[moved.any(axis=1)]):
            shares[changed] = mixture.posterior(cleaned.z[changed], known.take(changed))
        if done == ROUNDS or not len(rows := rows[again := is_large(faults, left)]):
            break
        # A fault's size is only estimated, so the next round takes its periods as unknown.
        own, age = spikes[rows], known.age[rows]
        largest = np.abs(own + shifts[rows]).max(axis=1, keepdims=True)
        lone = lone[again] | (np.abs(own) > largest / 2)
        gaps = gaps[again] | lone | spells(shifts[rows], age, limits.turn)
        trusted = Known(age, gaps, age - np.count_nonzero(gaps, axis=1))
        filled, spiked, shifted = once(cleaned.z[rows], trusted, floor[rows], shares[rows])
        moved = filled - spiked - shifted
        spiked -= filled * lone
        cleaned.z[rows] += moved
        spikes[rows] += spiked
        shifts[rows] += shifted
        faults, left = spiked + shifted, cleaned.z[rows]
    return cleaned


def spells(shifts: np.ndarray, age: np.ndarray, turn: int) -> np.ndarray:
    """Where a series left its level for under a year and came back. It shows no season there."""
    size = np.abs(shifts)
    away = size > size.max(axis=1, keepdims=True) / 2
    returned = ~away[np.arange(len(away)), age - 1, None]
    return away & returned & (away.sum(axis=1, keepdims=True) < turn)


def is_large(removed: np.ndarray, left: np.ndarray) -> np.ndarray:
    """Whether what was `removed` from each series is large beside what is `left`."""
    return _squared_changes(removed) > _LARGE_FAULT * _squared_changes(left)


@kernel(fastmath=REORDER)
def _squared_changes(z: np.ndarray) -> np.ndarray:
    totals = np.empty(len(z), np.float32)
    for i in range(len(z)):
        total = np.float32(0)
        for t in range(z.shape[1] - 1):
            total += (z[i, t + 1] - z[i, t]) ** 2
        totals[i] = total
    return totals


@kernel
def one_offs_of(spikes: np.ndarray) -> np.ndarray:
    """How far each row's highest and lowest run of outliers exceed the rest, which may recur."""
    one_offs = np.zeros(spikes.shape, np.float32)
    for i in range(len(spikes)):
        row = spikes[i]
        for sign in (np.float32(1), np.float32(-1)):
            first, top, rest = 0, np.float32(0), np.float32(0)
            for t in range(len(row)):
                if sign * row[t] > top:
                    first, top = t, sign * row[t]
            if not top:
                continue
            last = first
            while first > 0 and sign * row[first - 1] > top / 2:
                first -= 1
            while last + 1 < len(row) and sign * row[last + 1] > top / 2:
                last += 1
            for t in range(len(row)):
                if sign * row[t] > rest and not first <= t <= last:
                    rest = sign * row[t]
            for t in range(first, last + 1):
                one_offs[i, t] = sign * max(sign * row[t] - rest, 0)
    return one_offs
