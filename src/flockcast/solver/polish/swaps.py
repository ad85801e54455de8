"""Swap exemplars over the whole table, a strip of candidates at a time.

With a few large groups nearly every pair matters, so neighbour lists save nothing and can mislead.
Plain rows, read in vector code, price every swap exactly.
"""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from flockcast.runtime.blocks import map_threads, spans
from flockcast.solver.compiling import in_place
from flockcast.solver.neighbours.tables import SparseTable
from flockcast.solver.problem import Problem

LEAST_GROUP = 25  # points, from which this beats the lists
MOST_NANOSECONDS = 2e9  # for one pass over a table that must be computed
STRIP = 128
TRIES = 4


def suits_swaps(problem: Problem) -> bool:
    """Whether the count is fixed, the groups are large, and the table is cheap to read whole."""
    neighbours, n = problem.neighbours, problem.n
    cheap = neighbours.stored or n * n * neighbours.source.pair_cost < MOST_NANOSECONDS
    large = 0 < LEAST_GROUP * problem.count <= n
    return large and cheap and not isinstance(neighbours.source, SparseTable)


def best_swapped(problem: Problem, hint: np.ndarray | None = None) -> np.ndarray | None:
    """The best of several searches, one from near `hint`. None if each leaves some point out."""
    starts = []
    for seed in range(TRIES if problem.neighbours.stored else 1):
        draws = np.random.default_rng(seed).random(problem.n)
        others = draws if seed or hint is None else ~hint
        starts.append(np.lexsort((draws, others, problem.barred, ~problem.pinned))[: problem.count])
    exemplars, value = max(map_threads(_Swaps(problem).improve, starts), key=lambda found: found[1])
    return np.isin(np.arange(problem.n), exemplars) if value > -np.inf else None


class _Swaps:
    """Local searches of one problem. Threads may share it.

    A point is given its best similarity as that to itself, so that an exemplar serves itself
    unbidden. The `bonus` for choosing it makes up the difference from its preference.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.best = problem, problem.best_similarities
        self.bonus = problem.preference - problem.weight * self.best
        allowed = np.flatnonzero(~problem.barred & ~problem.pinned)
        self.strips = [allowed[part] for part in spans(len(allowed), STRIP)]
        stored = problem.neighbours.stored
        self.tables = list(map_threads(self._columns, self.strips)) if stored else None

    def improve(self, exemplars: np.ndarray) -> tuple[np.ndarray, float]:
        """A local optimum and its net similarity, which is -inf if the start leaves a point out."""
        problem, exemplars, idle = self.problem, np.sort(exemplars), 0
        served = self._columns(exemplars).T.copy()
        value, ranks = self._value(exemplars, served)
        weight, leaving = problem.weight.astype(served.dtype), self.bonus[:, None].copy()
        entering, leaving[problem.pinned] = self.bonus.copy(), np.inf
        entering[exemplars] = -np.inf
        for columns, table in self._passes() if value > -np.inf else ():
            idle += 1
            while True:
                prices = np.zeros((len(exemplars) + 1, len(columns)), served.dtype)
                _price(table, weight, *ranks, prices)
                gains = prices[:-1] - leaving[exemplars] + (prices[-1] + entering[columns])
                place, column = divmod(gains.argmax(), len(columns))
                if not gains[place, column] > problem.tolerance:
                    break
                old, row = exemplars[place], served[place].copy()
                exemplars[place], served[place] = columns[column], table[:, column]
                trial = self._value(exemplars, served)
                if not trial[0] > value + problem.tolerance:  # the gain was float32's rounding
                    exemplars[place], served[place] = old, row
                    break
                entering[old], entering[exemplars[place]] = self.bonus[old], -np.inf
                (value, ranks), idle = trial, 1
            if idle >= len(self.strips):
                break
        return exemplars, value

    def _passes(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each strip of candidates with its columns, round and round."""
        for strips in cycle([self.strips] if self.strips else []):
            yield from zip(strips, self.tables or map_threads(self._columns, strips), strict=True)

    def _columns(self, columns: np.ndarray) -> np.ndarray:
        source, run = self.problem.neighbours.source, slice(columns[0], columns[-1] + 1)
        table = source.block(
            slice(0, source.n), run if run.stop - run.start == len(columns) else columns
        )
        table = np.array(table, order="C")
        table[columns, np.arange(len(columns))] = self.best[columns]
        return table

    def _value(self, exemplars: np.ndarray, served: np.ndarray) -> tuple[float, tuple]:
        owner = np.zeros(self.problem.n, np.int32)
        top, backup = np.full((2, self.problem.n), -np.inf, served.dtype)
        _rank(served, owner, top, backup)
        return float(self.problem.weight @ top + self.bonus[exemplars].sum()), (owner, top, backup)


@in_place
def _rank(served: np.ndarray, owner: np.ndarray, top: np.ndarray, backup: np.ndarray) -> None:
    """Each point's best exemplar and two best similarities, from `served` (exemplars, points)."""
    for e in range(len(served)):
        for i in range(len(top)):
            value, held = served[e, i], top[i]
            owner[i] = max(owner[i], np.int32(e) if value > held else np.int32(0))
            backup[i], top[i] = max(backup[i], min(value, held)), max(value, held)


@in_place
def _price(
    table: np.ndarray,
    weight: np.ndarray,
    owner: np.ndarray,
    top: np.ndarray,
    backup: np.ndarray,
    prices: np.ndarray,
) -> None:
    """What each exemplar's members lose if a column takes its place. Last, what all points gain."""
    gain = prices[-1]
    for i in range(len(table)):
        row, loss, w, high, low = table[i], prices[owner[i]], weight[i], top[i], backup[i]
        for k in range(len(row)):
            gain[k] += w * (max(row[k], high) - high)
        for k in range(len(row)):
            loss[k] += w * (min(max(row[k], low), high) - high)
