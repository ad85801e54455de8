"""Affinity propagation that stores few messages and still gives the dense algorithm's result.

Until pair (i, k) has been its row's best or has had a positive responsibility, its messages are

    r(i, k) = c * s(i, k) - history(i)        a(i, k) = base(k) <= 0

where `c` is the damped history of 1, `history` that of the row's maximum, and `base` that of the
availability a column offers to strangers. So only a prefix of each sorted row is explicit, and
the search for a row's two best can stop once similarities fall to the second best so far.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import uint32, uint64

from flockcast.runtime.jit import kernel
from flockcast.runtime.progress import track
from flockcast.solver.neighbours import check_room
from flockcast.solver.problem import Problem
from flockcast.solver.selection import Lists

RETRIES = 2
WORK_PER_CALL = 20_000_000  # entries read before control returns to Python, and so to Ctrl-C
DONE, PAUSED, SHORT_LISTS, NO_ROOM = range(4)


@dataclass(frozen=True)
class Schedule:
    """How hard to damp, and when to stop."""

    damping: float
    max_iter: int
    convergence_iter: int


@dataclass(frozen=True)
class Votes:
    """The outcome of the last run of messages."""

    chosen: np.ndarray  # bool (n,)
    converged: bool
    damping: float
    trace: np.ndarray  # the number of exemplars after each sweep


class _State(NamedTuple):
    """A sweep reads side `sweep % 2` and writes the other, so one that stalls can be redone."""

    offset: np.ndarray  # (2, n + 1) where each row's explicit messages start
    history: np.ndarray  # (2, n)
    own_r: np.ndarray  # (2, n) r(k, k)
    own_a: np.ndarray  # (n,) a(k, k)
    base: np.ndarray  # (n,)
    total: np.ndarray  # (n,) r(k, k) plus the column's positive responsibilities
    support: np.ndarray  # (n,) those positive responsibilities, as a sweep sums them
    second: np.ndarray  # (n,) each row's second best in the latest sweep
    chosen: np.ndarray  # (n,)
    clock: np.ndarray  # sweeps done, and for how many `chosen` has held


@kernel
def _sweeps(
    lists: Lists,
    state: _State,
    r: np.ndarray,
    a: np.ndarray,
    preference: np.ndarray,
    weight: np.ndarray,
    worst: float,
    damping: float,
    patience: int,
    trace: np.ndarray,
) -> int:
    start, length, floor, index, value = lists
    offset, history, own_r, own_a, base, total, support, second_of, chosen, clock = state
    n, fresh, work, one = len(start), 1 - damping, 0, uint64(1)
    while clock[0] < len(trace):
        if work > WORK_PER_CALL:
            return PAUSED
        sweep = clock[0]
        old, new = uint64(sweep & 1), uint64(1 - (sweep & 1))
        c = 1 - damping ** np.float64(sweep)
        c_next = damping * c + fresh
        ceiling = -np.inf
        for k in range(n):
            support[k] = 0
            ceiling = base[k] if base[k] > ceiling else ceiling
        out, stalled = uint64(0), False
        for i in range(n):
            row, size, w = uint64(start[i]), uint64(length[i]), weight[i]
            at = uint64(offset[old, i])
            held = uint64(offset[old, i + 1]) - at
            if out + size > uint64(r.shape[1]):
                return NO_ROOM
            # Availabilities are brought up to date here, a sweep late, to read each row once.
            best, second, winner = own_a[i] + preference[i], worst, size
            for j in range(held):
                given = r[old, at + j]
                offer = total[uint32(index[row + j])] - (given if given > 0 else 0.0)
                available = damping * a[old, at + j] + fresh * (offer if offer < 0 else 0.0)
                a[new, out + j] = available
                v = available + w * value[row + j]
                if v > second:
                    if v > best:
                        best, second, winner = v, best, j
                    else:
                        second = v
            j = held
            while j < size and w * value[row + j] + ceiling > second:
                v = base[uint32(index[row + j])] + w * value[row + j]
                if v > second:
                    if v > best:
                        best, second, winner = v, best, j
                    else:
                        second = v
                j += one
            work += np.int64(j) + 8
            past = history[old, i]
            history[new, i] = now = damping * past + fresh * best
            second_of[i] = min(second - ceiling, now / c_next)
            stalled |= w * floor[i] > second_of[i]
            for j in range(held):
                r[new, out + j] = damping * r[old, at + j] + fresh * (w * value[row + j] - best)
            while held < size and (
                c_next * w * value[row + held] > now or (held <= winner and winner < size)
            ):
                s = w * value[row + held]
                r[new, out + held] = damping * (c * s - past) + fresh * (s - best)
                a[new, out + held] = base[index[row + held]]
                held += one
            rival = second if winner == size else best
            own_r[new, i] = damping * own_r[old, i] + fresh * (preference[i] - rival)
            if winner < size:
                r[new, out + winner] += fresh * (best - second)
            for j in range(held):
                given = r[new, out + j]
                support[uint32(index[row + j])] += given if given > 0 else 0.0
            out += held
            offset[new, i + 1] = out
        if stalled:
            return SHORT_LISTS
        count, changed = 0, sweep == 0
        for k in range(n):
            total[k] = own_r[new, k] + support[k]
            base[k] = damping * base[k] + fresh * (total[k] if total[k] < 0 else 0.0)
            own_a[k] = damping * own_a[k] + fresh * support[k]
            vote = own_a[k] + own_r[new, k] > 0
            changed |= vote != chosen[k]
            chosen[k] = vote
            count += vote
        trace[sweep] = count
        clock[0], clock[1] = sweep + 1, 1 if changed else clock[1] + 1
        if sweep >= patience and clock[1] >= patience and count > 0:
            return DONE
    return PAUSED


def _run(problem: Problem, preference: np.ndarray, worst: float, schedule: Schedule) -> Votes:
    n, neighbours, damping = problem.n, problem.neighbours, schedule.damping
    state = _State(
        np.zeros((2, n + 1), np.int64),
        *np.zeros((2, 2, n)),
        *np.zeros((5, n)),
        np.zeros(n, bool),
        np.zeros(2, np.int64),
    )
    r, a = np.empty((2, 2, 17 * n))
    trace = np.empty(schedule.max_iter, np.int32)
    lists, status = neighbours.lists, PAUSED
    for sweep in track(range(0, schedule.max_iter, 10), "Passing messages", len(trace[::10])):
        while status != DONE and state.clock[0] < len(part := trace[: sweep + 10]):
            status = _sweeps(
                lists, state, r, a, preference, problem.weight, worst,
                damping, schedule.convergence_iter, part,
            )  # fmt: skip
            if status == SHORT_LISTS:
                lists = _lengthen(problem, lists, state.second / problem.weight)
            elif status == NO_ROOM:
                side = state.clock[0] % 2
                used, size = state.offset[side, n], 3 * r.shape[1]
                check_room(32 * min(size, lists.length.sum()), "Passing messages")
                grown = np.empty((2, 2, size))
                grown[0, side, :used], grown[1, side, :used] = r[side, :used], a[side, :used]
                r, a = grown
        if status == DONE:
            break
    return Votes(state.chosen, status == DONE, damping, trace[: state.clock[0]].copy())


def _lengthen(problem: Problem, lists: Lists, needed: np.ndarray) -> Lists:
    """Extend the rows that ran out, and with them those about to, so that stalls are few."""
    rows = np.flatnonzero(lists.floor > -np.inf)
    start, length = lists.start[rows], lists.length[rows]
    share = 0.6 if problem.neighbours.stored else 0.9
    near = np.full(len(rows), np.inf)
    near[length > 0] = lists.value[(start + (share * length).astype(np.int64))[length > 0]]
    short = near >= needed[rows]
    return problem.neighbours.extend(rows[short], np.maximum(3 * length[short], 128))


def pass_messages(problem: Problem, schedule: Schedule) -> Votes:
    """Run until the exemplars settle, starting again with more damping if they do not."""
    scale = problem.scale()
    huge = 1e6 * scale * problem.n
    noise = np.random.default_rng(0).random(problem.n)
    jitter = 1e-5 if _has_ties(problem.neighbours.lists) else 1e-12
    for _ in range(1 + RETRIES * (schedule.max_iter > schedule.convergence_iter)):
        # Exact ties keep messages in balance for ever, so preferences are lowered by a hair.
        preference = problem.preference - jitter * scale * noise
        lowest = preference.min()
        preference[problem.pinned], preference[problem.barred] = huge, lowest - huge
        votes = _run(problem, preference, lowest - 2 * huge, schedule)
        if votes.converged:
            break
        damping = max(0.9, (1 + schedule.damping) / 2)
        schedule = Schedule(damping, schedule.max_iter, schedule.convergence_iter)
        jitter = max(1e-4, 30 * jitter)
    return votes


def _has_ties(lists: Lists) -> bool:
    """Whether equal values are common at the head of the lists."""
    start = lists.start[lists.length >= 3]
    first, second, third = lists.value[start + np.arange(3)[:, None]]
    return bool(np.count_nonzero((first == second) | (second == third)) > 0.02 * len(start))
