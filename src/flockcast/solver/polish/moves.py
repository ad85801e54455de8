"""Improve an answer by adding, dropping and swapping exemplars until no such move gains."""

from typing import NamedTuple

import numpy as np

from flockcast.solver.compiling import in_place, inner
from flockcast.solver.polish.graph import Graph

WORK_PER_CALL = 30_000_000  # entries read before control returns to Python, and so to Ctrl-C


class SearchState(NamedTuple):
    """What every point gets from the `chosen` exemplars, and what each move is worth."""

    chosen: np.ndarray  # bool (n,)
    owner: np.ndarray  # a point's exemplar: itself if it is one, and n if it has none
    top: np.ndarray  # what the point gets
    backup: np.ndarray  # what it would get without its exemplar
    loss: np.ndarray  # (n + 1,) the cost of dropping an exemplar
    gain: np.ndarray  # the worth of adding a point


@inner
def _settle(graph: Graph, state: SearchState, points: np.ndarray, count: int) -> int:
    """Look up the two best exemplars of the first `count` points. Returns the entries read."""
    row_start, row_index, row_value = graph[:3]
    chosen, owner, top, backup, loss, _ = state
    n, work = len(chosen), 0
    for place in range(count):
        i = points[place]
        loss[owner[i]] -= top[i] - backup[i]
        best, first, second = n, graph.fallback[i], graph.fallback[i]
        if chosen[i]:
            best, first = i, graph.preference[i]
        j, stop = np.uint64(row_start[i]), np.uint64(row_start[i + 1])
        while j < stop:
            if chosen[row_index[j]]:
                if best < n:
                    second = row_value[j]
                    break
                best, first = int(row_index[j]), row_value[j]
            j += np.uint64(1)
        work += np.int64(j) - row_start[i] + 4
        owner[i], top[i], backup[i] = best, first, second
        loss[best] += first - second
    return work


@in_place
def _search(
    graph: Graph,
    state: SearchState,
    fixed: bool,
    tolerance: float,
    cursor: np.ndarray,
    points: np.ndarray,
    refund: np.ndarray,
) -> int:
    """Visit candidates in turn from `cursor[0]`, making each one's best move if it gains.

    `cursor[1]` counts the visits since the last move. Returns the entries read.
    """
    column_start, column_index, column_value = graph[3:6]
    chosen, owner, top, backup, loss, gains = state
    n, cheapest = len(chosen), -1
    work = _settle(graph, state, points, n)
    limit = work + WORK_PER_CALL
    while cursor[1] < n and work < limit:
        k = cursor[0]
        cursor[0], cursor[1] = k + 1 if k + 1 < n else 0, cursor[1] + 1
        if graph.pinned[k] or graph.barred[k] or (fixed and chosen[k]):
            continue
        enter, leave, worth = -1, k, -loss[k]
        if not chosen[k]:
            # An exemplar's refund is the part of its loss that k would make good.
            gain, touched = graph.preference[k] - top[k], 1
            points[0] = owner[k]
            refund[owner[k]] = top[k] - backup[k]
            for j in range(np.uint64(column_start[k]), np.uint64(column_start[k + 1])):
                i, v = column_index[j], column_value[j]
                if v > backup[i]:
                    if v > top[i] and not chosen[i]:
                        gain += v - top[i]
                        v = top[i]
                    points[touched] = owner[i]
                    touched += refund[owner[i]] == 0
                    refund[owner[i]] += v - backup[i]
            work += column_start[k + 1] - column_start[k] + 4
            gains[k] = gain
            enter, leave, worth = k, -1, gain
            if fixed:
                if cheapest < 0:
                    for e in range(n):
                        free = chosen[e] and not graph.pinned[e]
                        if free and (cheapest < 0 or loss[e] < loss[cheapest]):
                            cheapest = e
                leave, worth = cheapest, gain - loss[cheapest] if cheapest >= 0 else -np.inf
            for place in range(touched):
                e = points[place]
                if e < n and not graph.pinned[e]:
                    swap = gain + (refund[e] - loss[e])
                    if swap > worth + tolerance / 2 or (e == leave and swap > worth):
                        leave, worth = e, swap
                refund[e] = 0
        if worth > tolerance:
            cursor[1], cheapest = 0, -1
            for side in range(2):
                e = leave if side else enter
                if e >= 0:
                    chosen[e], points[0], count = side == 0, e, np.int64(1)
                    for j in range(column_start[e], column_start[e + 1]):
                        points[count] = column_index[j]
                        count += column_value[j] >= backup[column_index[j]]
                    work += _settle(graph, state, points, count)
    return work


def improve(
    graph: Graph, chosen: np.ndarray, fixed: bool, tolerance: float
) -> tuple[SearchState, int]:
    """A local optimum from `chosen`, by swaps alone if the count is `fixed`, and the work it took.

    With an infinite `tolerance` nothing moves, and the state only prices the moves.
    """
    n, chosen = len(chosen), chosen.copy()
    cursor, work, reached = np.zeros(2, np.int64), 0, -np.inf
    while True:
        top, backup, gain = np.zeros((3, n))
        state = SearchState(chosen, np.full(n, n), top, backup, np.zeros(n + 1), gain)
        # A tolerance below the rounding in sums of fallbacks would let moves cycle.
        least = max(tolerance, 1e-13 * -graph.fallback.min())
        work += _search(graph, state, fixed, least, cursor, np.arange(n + 2), np.zeros(n + 1))
        if cursor[1] >= n or not top.sum() > reached:
            return state, work
        reached = top.sum()


def resize(graph: Graph, chosen: np.ndarray, count: int) -> np.ndarray:
    """Add the most useful points or drop the least useful exemplars, until there are `count`."""
    chosen = chosen.copy()
    while excess := int(chosen.sum()) - count:
        state, _ = improve(graph, chosen, False, np.inf)
        movable = np.flatnonzero(chosen & ~graph.pinned if excess > 0 else ~chosen & ~graph.barred)
        cost = state.loss[movable] if excess > 0 else -state.gain[movable]
        # Prices hold for one move at a time, so only a share of the moves is made at once.
        chosen[movable[np.argsort(cost, kind="stable")[: 1 + abs(excess) // 3]]] = excess < 0
    return chosen
