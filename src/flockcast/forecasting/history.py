"""A task made ready for multiplicative models: one scale, no NaN, and closed days set aside."""

from dataclasses import dataclass

import numpy as np

from flockcast.forecasting.cycles import Cycle
from flockcast.forecasting.filters import centred_mean, other_turns
from flockcast.forecasting.ridge import joined
from flockcast.forecasting.task import Task
from flockcast.runtime.blocks import row_blocks

# A position is closed if its run of zeros had less than this chance of happening anyway.
_CHANCE = 1e-4


@dataclass(frozen=True, eq=False)
class History:
    """`y` is float32 (series, T), near 1 in size, and 0 where `known` is 0.

    `sparsity` runs from 0 for a series with no zeros to 1 for one with a fifth or more.
    The other columns, shaped (series, 1), and `closed`, shaped (series, h), undo the preparation.
    """

    y: np.ndarray
    known: np.ndarray
    sparsity: np.ndarray
    unit: np.ndarray
    shift: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray
    closed: np.ndarray

    @classmethod
    def of(cls, task: Task, *, pooled: bool) -> "History":
        """With `pooled`, a day on which the whole panel stops is closed for every series."""
        shut = _panel_closures(task) if pooled else np.zeros(task.y.shape[1] + task.h, bool)
        parts = [_prepare(task.y[rows], task.cycles, shut) for rows in row_blocks(task.y.shape)]
        return cls(*joined(parts))

    def restore(self, ahead: np.ndarray) -> np.ndarray:
        """Forecasts of `y`, shaped (series, h), in the units of the data."""
        return np.where(
            self.closed, 0.0, (ahead * self.unit - self.shift).clip(self.floor, self.ceiling)
        )


def tolerance(limit: float, sparsity: np.ndarray) -> np.ndarray:
    """An outlier limit, all but lifted for sparse counts, whose spikes are most of their demand."""
    return limit * (1 + 10 * sparsity)


def _prepare(y: np.ndarray, cycles: tuple[Cycle, ...], shut: np.ndarray) -> tuple[np.ndarray, ...]:
    length, known = y.shape[1], np.isfinite(y)
    y = np.where(known, y, 0.0)
    closed = _closures(y != 0, known, cycles, shut)
    known &= ~closed[:, :length] | ~(known & ~closed[:, :length]).any(axis=1, keepdims=True)
    y *= known
    count = known.sum(axis=1, keepdims=True)
    zeros = ((y == 0) & known).sum(axis=1, keepdims=True) / count
    negative = (y < 0).sum(axis=1, keepdims=True) / count
    least = y.min(axis=1, keepdims=True, where=known, initial=np.inf)
    most = y.max(axis=1, keepdims=True, where=known, initial=-np.inf)
    constant = (least == most) & (count >= 6)
    floor = np.where(constant, least, np.where(least < 0, -np.inf, 0.0))
    # Far above zero a ratio acts like a difference. A few returns among sales need no such lift.
    shift = np.where(negative > 0.05, 4 * np.maximum(most, -least), 0.0)
    y += shift * known
    unit = np.abs(y).sum(axis=1, keepdims=True) / count
    y /= np.where(unit > 0, unit, 1)
    floats = (values.astype(np.float32) for values in (y, known, np.minimum(5 * zeros, 1)))
    return *floats, unit, shift, floor, np.where(constant, most, np.inf), closed[:, length:]


def _closures(
    sold: np.ndarray, known: np.ndarray, cycles: tuple[Cycle, ...], shut: np.ndarray
) -> np.ndarray:
    """`shut`, and for each series the periods whose position in a cycle has never seen a sale."""
    length, closed = sold.shape[1], np.tile(shut, (len(sold), 1))
    for cycle in cycles:
        if not cycle.closes_after or length < cycle.turn:
            continue
        usable = known & ~closed[:, :length]
        idle = (usable & ~sold).sum(axis=1, keepdims=True) + 1
        if idle.max() == 1:
            break
        needed = np.log(_CHANCE) / np.log(idle / (usable.sum(axis=1, keepdims=True) + 2))
        seen, sales = (
            other_turns(flags.astype(np.float32), cycle.position, 1.0, True)
            for flags in (usable, usable & sold)
        )
        found = (sales == 0) & (seen >= np.maximum(needed, cycle.closes_after))
        found[:, :length] &= ~sold
        closed |= found
    return closed


def _panel_closures(task: Task) -> np.ndarray:
    """Periods in which next to nothing sold, and those to come that repeat them."""
    length = task.y.shape[1]
    shut = np.zeros(length + task.h, bool)
    if not any(cycle.closes_after for cycle in task.cycles):
        return shut
    known = np.isfinite(task.y).sum(axis=0)[None]
    selling = known - (task.y == 0).sum(axis=0)
    width = 4 * max(task.season_length, 7)
    sums = [centred_mean(counts.astype(np.float32), width) for counts in (selling, known)]
    usual = known * sums[0] / (sums[1] + 1e-9)
    telling = usual >= 10  # among a few slow sellers, a day with no sale is only chance
    stopped = telling & (selling <= 0.05 * usual)
    shut = _closures(~stopped, telling, task.cycles, shut)[0]
    shut[:length] = stopped[0]
    return shut
