"""The Lagrangian bound: no answer can have a higher net similarity.

For any prices `u`, one a point, the net similarity is at most the sum of the prices plus the worth
of the best columns, where

    worth(k) = preference(k) - u(k) + sum over i != k of max(0, s(i, k) - u(i))

The best columns are those of positive worth, or with a fixed count the largest. Prices never go
below the graph's floors, so the pairs that it leaves out add nothing and the bound stays valid.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from flockcast.solver.compiling import in_place, inner
from flockcast.solver.polish.graph import Graph
from flockcast.solver.polish.moves import SearchState

WORK_PER_CALL = 50_000_000
MEMORY = 0.9  # of the running means
# The step grows while the bound falls, and shrinks after PATIENCE steps in which it does not.
FIRST_STEP = 0.1
PATIENCE = 5
SHRINK = 0.6
GROW = 1.1
CANDIDATE_SHARE = 1e-4


class _Descent(NamedTuple):
    best: np.ndarray  # the prices behind the lowest bound so far
    price: np.ndarray  # the prices on trial
    direction: np.ndarray  # a running mean of subgradients
    share: np.ndarray  # a running mean of each column's being among the best
    worth: np.ndarray
    control: np.ndarray  # the lowest bound, the step size, and steps since the last fall


@inner
def _largest(values: np.ndarray, size: int, rank: int) -> float:
    """The value of the given rank among the first `size`, which are reordered (quickselect)."""
    low, high = 0, size - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] > pivot:
                i += 1
            while values[j] < pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        if j < rank:
            low = i
        if rank < i:
            high = j
    return values[rank]


@in_place
def _descend(
    graph: Graph, descent: _Descent, free: int, target: float, steps: int, slope: np.ndarray
) -> tuple[int, int]:
    """Steps of the volume algorithm. `free` unpinned columns are taken, or if -1 all that gain.

    Returns the steps still to take, and the entries read.
    """
    row_start, row_index, row_value, column_start, column_index, column_value = graph[:6]
    best, price, direction, share, worth, control = descent
    n, work = len(price), 0
    while steps and control[0] > target and work < WORK_PER_CALL:
        steps, bound = steps - 1, 0.0
        for k in range(n):
            worth[k] = graph.preference[k] - price[k]
            bound += price[k]
        for i in range(n):
            j, stop, u = uint64(row_start[i]), uint64(row_start[i + 1]), price[i]
            while j < stop and row_value[j] > u:
                worth[row_index[j]] += row_value[j] - u
                j += uint64(1)
            work += np.int64(j) - row_start[i] + 16
        bar, ties = 0.0 if free < 0 else np.inf, 0
        if free > 0:
            size, ties = np.int64(0), free
            for k in range(n):
                slope[size] = worth[k]
                size += not (graph.pinned[k] or graph.barred[k])
            bar = _largest(slope, size, free - 1)
            for k in range(free):
                ties -= slope[k] > bar
        for i in range(n):
            slope[i] = -1.0
        first = control[0] == np.inf
        keep = 0.0 if first else MEMORY
        for k in range(n):
            take = graph.pinned[k]
            if not (take or graph.barred[k]):
                take = worth[k] > bar or (worth[k] == bar and ties > 0)
                ties -= take and worth[k] == bar
            share[k] = keep * share[k] + (1 - keep) * take
            if take:
                bound += worth[k]
                slope[k] += 1
                work += column_start[k + 1] - column_start[k]
                for at in range(uint64(column_start[k]), uint64(column_start[k + 1])):
                    slope[column_index[at]] += column_value[at] > price[column_index[at]]
        fell, agreement, norm = bound < control[0], 0.0, 1e-9
        for i in range(n):
            if fell:
                best[i] = price[i]
            direction[i] = keep * direction[i] + (1 - keep) * slope[i]
            if direction[i] > 0 or best[i] > graph.floor[i]:
                agreement += direction[i] * slope[i]
                norm += direction[i] * direction[i]
        if fell:
            control[0], control[2] = bound, 0
            if agreement > 0 and control[1] < 2:
                control[1] *= GROW
        else:
            control[2] += 1
            if control[2] >= PATIENCE:
                control[1], control[2] = control[1] * SHRINK, 0
        step = control[1] * (control[0] - target) / (norm if norm > 1 else 1.0)
        for i in range(n):
            u = best[i] + step * direction[i]
            price[i] = u if u > graph.floor[i] else graph.floor[i]
    return steps, work


def _opening_prices(graph: Graph, state: SearchState, count: int) -> np.ndarray:
    """Prices at which the members of each group share half of what its exemplar costs."""
    chosen, owner, top, backup, loss, _ = state
    listed, first = np.diff(graph.row_start) > 0, top.copy()
    first[listed] = graph.row_value[graph.row_start[:-1][listed]]
    cost = np.append(np.maximum(first - graph.preference, 0), 0)
    if count:
        cost[:-1] = min(loss[:-1][chosen].min(), np.abs(top).sum() / count)
    room = np.where(chosen, 0, top - np.maximum(backup, graph.floor)).clip(0)
    total = np.bincount(owner, room, len(cost))
    share = np.divide(cost / 2, total, out=np.ones(len(cost)), where=total > np.abs(cost) / 2)
    return np.maximum(np.where(chosen, first, top - share[owner] * room), graph.floor)


class Relaxation:
    """A bound that falls as it is stepped, and the answers that it suggests on the way."""

    def __init__(self, graph: Graph, state: SearchState, count: int) -> None:
        self.count, self.rested = count, False
        self.free = count - int(graph.pinned.sum()) if count else -1
        # A point that can be its own exemplar has pairs below its preference left out.
        self.graph = graph._replace(floor=np.maximum(graph.floor, graph.fallback))
        price = _opening_prices(self.graph, state, count)
        n = len(price)
        direction, share, worth = np.zeros((3, n))
        control = np.array([np.inf, FIRST_STEP, 0])
        self.descent = _Descent(price.copy(), price, direction, share, worth, control)

    @property
    def bound(self) -> float:
        """The lowest bound so far."""
        return float(self.descent.control[0])

    @property
    def prices(self) -> np.ndarray:
        """The prices behind it."""
        return self.descent.best

    def step(self, target: float, steps: int) -> int:
        """Move the prices, aiming at the net similarity `target`. Returns the work done."""
        slope, work, self.rested = np.empty(len(self.descent.price)), 0, False
        while steps and self.bound > target:
            steps, spent = _descend(self.graph, self.descent, self.free, target, steps, slope)
            work += spent
        return work

    def suggestion(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Exemplars drawn by how often each was taken of late, and the candidates worth trying."""
        share, graph = self.descent.share, self.graph
        draws = np.random.default_rng(seed).random(len(share))
        # Every other draw is the likeliest answer, for as long as the shares still move.
        odds = share - (draws if seed % 2 or self.rested else 0.5)
        self.rested = True
        chosen = graph.pinned | (odds > 0)
        if self.count:
            chosen = np.zeros(len(share), bool)
            order = np.lexsort((-odds, share == 0, graph.barred, ~graph.pinned))
            chosen[order[: self.count]] = True
        return chosen, chosen | (share > CANDIDATE_SHARE)
