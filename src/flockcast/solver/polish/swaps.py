"""Swap exemplars over the whole table, a strip of candidates at a time.

With a few large groups nearly every pair matters, so neighbour lists save nothing and can mislead.
Plain rows, read in vector code, price every swap exactly.
"""

from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple

import numpy as np

from flockcast.runtime.blocks import map_threads, spans
from flockcast.runtime.jit import REORDER
from flockcast.solver.compiling import in_place, inner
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


class _Answer(NamedTuple):
    """K exemplars, and what each of the n points gets from them."""

    exemplars: np.ndarray
    served: np.ndarray  # (K, n) similarities
    owner: np.ndarray  # the place of a point's best exemplar
    top: np.ndarray
    backup: np.ndarray  # from its second best
    spare: np.ndarray  # room for a row of `served`


class _Terms(NamedTuple):
    """What the points count for, shaped (n,)."""

    weight: np.ndarray
    rounded_weight: np.ndarray  # in the table's dtype
    entering: np.ndarray  # the bonus for choosing a point, and -inf once it is chosen
    leaving: np.ndarray  # the same bonus, and inf if it is pinned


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
        top, backup, spare = np.empty((3, problem.n), served.dtype)
        answer = _Answer(exemplars, served, np.empty(problem.n, np.int32), top, backup, spare)
        entering, leaving = self.bonus.copy(), np.where(problem.pinned, np.inf, self.bonus)
        entering[exemplars] = -np.inf
        terms = _Terms(problem.weight, problem.weight.astype(served.dtype), entering, leaving)
        for columns, table in self._passes() if served.max(axis=0).min() > -np.inf else ():
            prices = np.empty((len(exemplars) + 1, len(columns)), served.dtype)
            swaps = _swap(table, columns, answer, terms, problem.tolerance, prices)
            idle = 1 if swaps else idle + 1
            if idle >= len(self.strips):
                break
        return exemplars, float(problem.weight @ served.max(axis=0) + self.bonus[exemplars].sum())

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


@inner(fastmath=REORDER)
def _rank(answer: _Answer, weight: np.ndarray) -> float:
    """Find each point's best exemplar and two best similarities. Returns what the points get."""
    _, served, owner, top, backup, _ = answer
    for i in range(len(top)):
        owner[i], top[i], backup[i] = 0, -np.inf, -np.inf
    for e in range(len(served)):
        for i in range(len(top)):
            value, held = served[e, i], top[i]
            owner[i] = max(owner[i], np.int32(e) if value > held else np.int32(0))
            backup[i], top[i] = max(backup[i], min(value, held)), max(value, held)
    total = 0.0
    for i in range(len(top)):
        total += weight[i] * top[i]
    return total


@inner
def _price(table: np.ndarray, weight: np.ndarray, answer: _Answer, prices: np.ndarray) -> None:
    """What each exemplar's members lose if a column takes its place. Last, what all points gain."""
    _, _, owner, top, backup, _ = answer
    for e in range(len(prices)):
        for k in range(prices.shape[1]):
            prices[e, k] = 0
    gain = prices[-1]
    for i in range(len(table)):
        row, loss, w, high, low = table[i], prices[owner[i]], weight[i], top[i], backup[i]
        for k in range(len(row)):
            gain[k] += w * (max(row[k], high) - high)
        for k in range(len(row)):
            loss[k] += w * (min(max(row[k], low), high) - high)


@in_place
def _swap(
    table: np.ndarray,
    columns: np.ndarray,
    answer: _Answer,
    terms: _Terms,
    tolerance: float,
    prices: np.ndarray,
) -> int:
    """Make the best swap with one of `columns` for as long as that gains, and count the swaps."""
    exemplars, served, _, _, _, spare = answer
    weight, rounded_weight, entering, leaving = terms
    value, swaps = _rank(answer, weight), 0
    while True:
        _price(table, rounded_weight, answer, prices)
        best, place, column = tolerance, -1, 0
        for e in range(len(exemplars)):
            for k in range(len(columns)):
                gain = prices[e, k] - leaving[exemplars[e]] + (prices[-1, k] + entering[columns[k]])
                if gain > best:
                    best, place, column = gain, e, k
        if place < 0:
            return swaps
        old, new = exemplars[place], columns[column]
        for i in range(len(spare)):
            spare[i], served[place, i] = served[place, i], table[i, column]
        trial = _rank(answer, weight)
        if not trial - value + entering[new] - leaving[old] > tolerance:  # float32's rounding
            for i in range(len(spare)):
                served[place, i] = spare[i]
            _rank(answer, weight)
            return swaps
        exemplars[place], entering[old], entering[new] = new, leaving[old], -np.inf
        value, swaps = trial, swaps + 1
