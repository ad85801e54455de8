"""Find the days and hours at which a series, or the whole panel, is closed."""

import numpy as np

from flockcast.forecasting.cycles import Cycle
from flockcast.forecasting.filters import centred_means, turn_sums
from flockcast.forecasting.task import Task
from flockcast.runtime.tiles import tiled, untiled

# A position is closed if its run of zeros had less than this chance of happening anyway.
_CHANCE = 1e-4


def closures(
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
        seen, sales = (turn_sums(tiled(each), cycle.position) for each in (usable, usable & sold))
        enough = seen >= tiled(np.maximum(needed, cycle.closes_after))
        found = untiled((sales == 0) & enough, len(sold))
        found[:, :length] &= ~sold
        closed |= found
    return closed


def panel_closures(task: Task) -> np.ndarray:
    """Periods in which next to nothing sold, and those to come that repeat them."""
    length = task.y.shape[1]
    shut = np.zeros(length + task.h, bool)
    if not any(cycle.closes_after for cycle in task.cycles):
        return shut
    known = np.isfinite(task.y).sum(axis=0)[None]
    selling = known - (task.y == 0).sum(axis=0)
    width = 4 * max(task.season_length, 7)
    sums = untiled(centred_means(tiled(np.vstack([selling, known])), width), 2)
    usual = known * sums[0] / (sums[1] + 1e-9)
    telling = usual >= 10  # among a few slow sellers, a day with no sale is only chance
    stopped = telling & (selling <= 0.05 * usual)
    shut = closures(~stopped, telling, task.cycles, shut)[0]
    shut[:length] = stopped[0]
    return shut
