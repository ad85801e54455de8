"""The pairs that matter near a given answer, by row and by column, for the polish and the bound."""

from typing import NamedTuple

import numpy as np

from flockcast.solver.compiling import in_place
from flockcast.solver.neighbours.selection import Lists
from flockcast.solver.polish.assignment import Nearest, nearest
from flockcast.solver.problem import Problem

MAX_PAIRS = 16_000_000
MIN_DEPTH = 24
MARGIN = 1.5


class Graph(NamedTuple):
    """Weighted pairs. Leaving a pair out can only make an answer look worse than it is."""

    row_start: np.ndarray  # (n + 1,) rows run from best to worst
    row_index: np.ndarray
    row_value: np.ndarray
    column_start: np.ndarray  # (n + 2,) the last place only serves the filling
    column_index: np.ndarray
    column_value: np.ndarray
    floor: np.ndarray  # (n,) no usable pair that was left out exceeds it
    fallback: np.ndarray  # (n,) what a point gets when none of its pairs leads to an exemplar
    preference: np.ndarray
    pinned: np.ndarray
    barred: np.ndarray


@in_place
def _fill(lists: Lists, depth: np.ndarray, near: Nearest, weight: np.ndarray, graph: Graph) -> None:
    start, length, floor, index, value = lists
    row_start, row_index, row_value, column_start, column_index, column_value = graph[:6]
    n, end = len(start), 0
    for i in range(n):
        if not graph.pinned[i]:
            stop, missing, other = start[i] + depth[i], near.exemplar[i, 0], near.exemplar[i, 1]
            lowest = weight[i] * (value[stop] if depth[i] < length[i] else floor[i])
            for j in range(start[i], stop):
                k, v = index[j], weight[i] * value[j]
                if v <= graph.fallback[i]:
                    lowest = -np.inf
                    break
                if not graph.barred[k]:
                    row_index[end], row_value[end] = k, v
                    end += 1
                    missing, other = -1 if k == missing else missing, -1 if k == other else other
            graph.floor[i] = lowest if lowest > graph.fallback[i] else -np.inf
            # The two best exemplars always belong, however far down the row they lie.
            for place in range(2):
                k, v = other if place else missing, weight[i] * near.similarity[i, place]
                if k >= 0 and graph.floor[i] > -np.inf and v > graph.fallback[i]:
                    row_index[end], row_value[end] = k, v if v < lowest else lowest
                    end += 1
        row_start[i + 1] = end
    for j in range(end):
        column_start[row_index[j] + 2] += 1
    for k in range(n):
        column_start[k + 2] += column_start[k + 1]
    for i in range(n):
        for j in range(row_start[i], row_start[i + 1]):
            at = column_start[row_index[j] + 1]
            column_index[at], column_value[at] = i, row_value[j]
            column_start[row_index[j] + 1] = at + 1


def graph_around(problem: Problem, chosen: np.ndarray) -> Graph:
    """Rows that reach somewhat past their second exemplar, where that is affordable."""
    n, neighbours = problem.n, problem.neighbours
    limit = min(n - 1, max(MAX_PAIRS // n, MIN_DEPTH))
    group_size = len(neighbours.columns) / (problem.count or max(chosen.sum(), 1))
    least = min(limit, max(MIN_DEPTH, int(MARGIN * group_size)))
    near, lists = nearest(problem, chosen, 2), neighbours.lists
    # Without a fixed count, a point would rather be an exemplar than go below its preference.
    free = ~problem.barred & (problem.count == 0)
    useful = np.where(free, problem.preference / problem.weight, -np.inf)
    while True:
        depth = np.clip((MARGIN * (near.rank + 1)).astype(np.int64), least, limit)
        short = (lists.length < depth) & (lists.floor > useful) & ~problem.pinned
        wanted = np.maximum(depth, np.minimum(3 * lists.length, limit))
        if not neighbours.stored:  # a longer row must be computed again: once, and only if vital
            short &= (near.similarity[:, 0] < lists.floor) & (2 * lists.length < limit) & ~chosen
            wanted[:] = limit
        if not short.any():
            break
        lists = neighbours.extend(np.flatnonzero(short), wanted[short])
        near = nearest(problem, chosen, 2)
    depth = np.minimum(depth, lists.length)
    size = int(depth.sum()) + 2 * n
    graph = Graph(
        np.zeros(n + 1, np.int64), np.empty(size, np.uint32), np.empty(size),
        np.zeros(n + 2, np.int64), np.empty(size, np.uint32), np.empty(size),
        np.full(n, -np.inf),
        np.where(free, problem.preference, _penalty(problem, lists, depth, near)),
        problem.preference, problem.pinned, problem.barred,
    )  # fmt: skip
    _fill(lists, depth, near, problem.weight, graph)
    return graph


def _penalty(problem: Problem, lists: Lists, depth: np.ndarray, near: Nearest) -> float:
    """A value so low that no gain elsewhere makes up for leaving one point without an exemplar."""
    rows = np.flatnonzero(depth)
    far = near.similarity[near.similarity > -np.inf]
    ends = lists.value[np.array([lists.start, lists.start + depth - 1])[:, rows]]
    values = np.concatenate([ends.ravel(), far])
    if _stands_out(values):
        # A value such as -1e30 is meant to forbid, and sums with it would keep no other digit.
        every = np.concatenate([far, *(lists.value[lists.start[i] :][: depth[i]] for i in rows)])
        values = every[every > every.min()] if _stands_out(every) else values
    size = max(
        float(np.abs(values).max(initial=0)) * float(problem.weight.max()),
        float(np.abs(problem.preference).max()),
    )
    return -2 * (problem.n + 2) * min(size or 1.0, 1e250)


def _stands_out(values: np.ndarray) -> bool:
    """Whether the lowest value dwarfs all the others."""
    lowest = values.min(initial=0)
    return bool(np.abs(values[values > lowest]).max(initial=0) < -1e-5 * lowest)
