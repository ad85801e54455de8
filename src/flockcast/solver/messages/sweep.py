"""One sweep of affinity propagation that stores few messages, and still gives the dense result.

Until pair (i, k) has been its row's best or has had a positive responsibility, its messages are

    r(i, k) = c * s(i, k) - history(i)        a(i, k) = base(k) <= 0

where `c` is the damped history of 1, `history` that of the row's maximum, and `base` that of the
availability a column offers to strangers. So only the head of each sorted row is explicit, and
the search for a row's two best can stop once similarities fall to the second best so far.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint32, uint64

from flockcast.solver.compiling import in_place
from flockcast.solver.neighbours.selection import Lists

SHORT_LIST, NO_ROOM = 1, 2
# Up to here, an entry that is only read joins the head too: that is cheaper than a cache miss.
NEAR = 64
SETTLED = 0.85  # until `c` is here, rows are read further down than they will be later


class Points(NamedTuple):
    """What is kept for each point, all shaped (n,)."""

    preference: np.ndarray
    weight: np.ndarray
    history: np.ndarray
    own_r: np.ndarray  # r(k, k)
    own_a: np.ndarray  # a(k, k)
    base: np.ndarray
    total: np.ndarray  # r(k, k) plus the column's positive responsibilities
    needed: np.ndarray  # the weighted similarity down to which the row had to be read
    stamp: np.ndarray  # half-sweeps done: availabilities, then responsibilities


class Heads(NamedTuple):
    """The explicit messages of the rows from `first` on, packed so that a sweep streams them."""

    first: int
    start: np.ndarray
    width: np.ndarray
    beyond: np.ndarray  # no weighted similarity past the head exceeds it
    column: np.ndarray
    s: np.ndarray
    r: np.ndarray
    a: np.ndarray
    usage: np.ndarray  # the end of the pool's used part, and the room that stalled rows want


@in_place(fastmath={"contract"})
def sweep_rows(
    lists: Lists,
    points: Points,
    heads: Heads,
    support: np.ndarray,
    sweep: int,
    damping: float,
    c: float,
    ceiling: float,
    worst: float,
) -> int:
    """Update some rows, and sum their positive responsibilities by column into `support`.

    A row whose list or pool runs out is left half done, and the result has the flag that says why.
    Calling again finishes such rows, changes no other, and sums in the same order.
    """
    list_start, length, floor, list_index, list_value = lists
    preference, weight, history, own_r, own_a, base, total, needed, stamp = points
    first, start, width, beyond, index, s, r, a, usage = heads
    c_next, stalled = damping * c + (1 - damping), 0
    usage[1] = 0
    for column in range(len(support)):
        support[column] = 0
    for row in range(uint64(len(start))):
        i = uint64(first) + row
        at, held = uint64(start[row]), uint64(width[row])
        # Availabilities are brought up to date a sweep late, so that each row is read once.
        keep = damping if stamp[i] == 2 * sweep else 1.0
        fresh, own = 1 - keep, own_a[i] + preference[i]
        best, second = own, worst
        for j in range(at, at + held):
            offer = total[uint32(index[j])] - (r[j] if r[j] > 0 else 0.0)
            a[j] = available = keep * a[j] + fresh * (offer if offer < 0 else 0.0)
            v = available + s[j]
            lower = v if v < best else best
            second = lower if lower > second else second
            best = v if v > best else best
        keep = damping if stamp[i] < 2 * sweep + 2 else 1.0
        fresh, past = 1 - keep, history[i]
        if fresh and (
            beyond[row] + ceiling > second or c_next * beyond[row] > keep * past + fresh * best
        ):
            stamp[i] = 2 * sweep + 1
            listed, size, w = uint64(list_start[i]), uint64(length[i]), weight[i]
            read, wanted = held, held
            while read < size and w * list_value[listed + read] + ceiling > second:
                v = base[uint32(list_index[listed + read])] + w * list_value[listed + read]
                read += uint64(1)
                if v > second:
                    second = v if v < best else best
                    if v > best:
                        best, wanted = v, read
            positive = (keep * past + fresh * best) / c_next
            needed[i] = second - ceiling if second - ceiling < positive else positive
            if w * floor[i] > needed[i]:
                stalled |= SHORT_LIST
                continue
            while wanted < size and w * list_value[listed + wanted] > positive:
                wanted += uint64(1)
            if wanted < read <= NEAR and c > SETTLED:
                wanted = read
            if wanted > held:
                wanted += (wanted >> uint64(3)) + uint64(2)
                wanted, end = wanted if wanted < size else size, uint64(usage[0])
                if end + wanted > uint64(len(index)):
                    stalled |= NO_ROOM
                    usage[1] += wanted
                    continue
                for j in range(wanted):
                    k, v = list_index[listed + j], w * list_value[listed + j]
                    index[end + j], s[end + j] = k, v
                    r[end + j] = r[at + j] if j < held else c * v - past
                    a[end + j] = a[at + j] if j < held else base[uint32(k)]
                at, held = end, wanted
                start[row], width[row], usage[0] = at, held, at + held
            beyond[row] = w * (list_value[listed + held] if held < size else floor[i])
        for j in range(at, at + held):
            rival = second if a[j] + s[j] == best else best
            r[j] = given = keep * r[j] + fresh * (s[j] - rival)
            support[uint32(index[j])] += given if given > 0 else 0.0
        own_r[i] = keep * own_r[i] + fresh * (preference[i] - (second if own == best else best))
        history[i], stamp[i] = keep * past + fresh * best, 2 * sweep + 2
    return stalled


@in_place
def sweep_columns(
    points: Points, supports: np.ndarray, damping: float, chosen: np.ndarray
) -> tuple[int, int, float]:
    """Finish a sweep. Returns the count of exemplars, how many changed, and the highest `base`."""
    own_r, own_a, base, total = points[3:7]
    count, changed, ceiling = 0, 0, -np.inf
    for k in range(len(chosen)):
        support = 0.0
        for part in range(len(supports)):
            support += supports[part, k]
        total[k] = own_r[k] + support
        base[k] = damping * base[k] + (1 - damping) * (total[k] if total[k] < 0 else 0.0)
        ceiling = base[k] if base[k] > ceiling else ceiling
        own_a[k] = damping * own_a[k] + (1 - damping) * support
        vote = own_a[k] + own_r[k] > 0
        changed += vote != chosen[k]
        chosen[k] = vote
        count += vote
    return count, changed, ceiling
