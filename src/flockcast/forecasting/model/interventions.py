"""Fill gaps, and take out outliers and level shifts, by what the model expects.

The statistics are those of de Jong and Penzer (1998). They allow for the seasons and events, so a
peak that recurs, or that a holiday explains, is never an outlier.
"""

from typing import NamedTuple

import numpy as np

from flockcast.forecasting.model.covariance import Covariances
from flockcast.forecasting.model.gaussian import Gaussian
from flockcast.forecasting.model.known import Known
from flockcast.runtime.jit import REORDER, kernel

OUTLIER = 3.0  # standard errors beyond which a value is pulled in
_SHIFT = 4.5  # the same for a level shift, which has more to lose from a false alarm
_SHORTEST_SHIFT = 3, 7  # periods, and days, that a level must hold to be more than outliers
_SETTLED = 21  # days that a promotion may last. A younger shift must be twice any earlier step
_PASSES = 6  # each takes the strongest finding and those nearly as strong
_NEARLY = 0.8


class Limits(NamedTuple):
    """What the calendar allows to be taken out.

    A dip or a peak is judged only in a series older than its entry in `seen_again` or in
    `peak_seen_again`. The rest are numbers of periods.
    """

    seen_again: np.ndarray
    peak_seen_again: np.ndarray
    shortest: int
    settled: int
    turn: int

    @classmethod
    def of(cls, cov: Covariances, shared: bool = False) -> "Limits":
        """A short peak that a pool has `shared` counts as an event, unless it is the latest."""
        span, turn, back = cov.periods.span, cov.periods.turn, np.arange(cov.periods.past)
        shortest = max(_SHORTEST_SHIFT[0], round(_SHORTEST_SHIFT[1] / span))
        # An event that is still on, and will not be back in the horizon, could only move the level.
        again = cov.seen_again * ((back >= shortest) | (back + cov.periods.h >= turn))
        peaks = np.maximum(
            again, shared * (span < _SETTLED) * (back > 0) * (back < turn) * (back + turn)
        )
        ages = again.astype(np.float32), peaks.astype(np.float32)
        return cls(*ages, shortest, round(_SETTLED / span), turn)


class Changes(NamedTuple):
    """How far gaps moved when they were `filled`, and the `spikes` and `shifts` to take out.

    Shifts are 0 at the latest level.
    """

    filled: np.ndarray
    spikes: np.ndarray
    shifts: np.ndarray


def clean(
    z: np.ndarray,
    known: Known,
    floor: np.ndarray,
    limits: Limits,
    gaussian: Gaussian,
    rows: np.ndarray,
) -> Changes:
    """The changes to some `rows` of `z`. `floor` is the least variance of each series' noise."""
    z, own, floor, tables = z[rows], known.take(rows), floor[rows], gaussian.precisions
    white, changes = gaussian.whiten(z, own.age), Changes(*np.zeros((3, *z.shape), np.float32))
    active = np.arange(len(z))
    for _ in range(_PASSES):
        _fill(active, white, *own, tables.spike, tables.columns, changes.filled)
        scores = white[active] @ gaussian.whitening
        found = _search(active, scores, white, z, *own[:2], floor, *tables, *limits, *changes[1:])
        if not len(active := active[:found]):
            break
    return changes


@kernel(fastmath=REORDER)
def _add(total: np.ndarray, times: float, values: np.ndarray) -> None:
    for t in range(len(total)):
        total[t] += times * values[t]


@kernel(fastmath=REORDER)
def _dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    total = np.float32(0)
    for t in range(len(first)):
        total += first[t] * second[t]
    return total


@kernel
def _fill(
    rows: np.ndarray,
    white: np.ndarray,
    ages: np.ndarray,
    gaps: np.ndarray,
    sizes: np.ndarray,
    precision: np.ndarray,
    columns: np.ndarray,
    filled: np.ndarray,
) -> None:
    """Move the gaps to their expected values, by conjugate gradients."""
    length = white.shape[1]
    at, change = np.empty(length, np.int64), np.empty(length, np.float32)
    downhill, direction = np.empty(length, np.float32), np.empty(length, np.float32)
    for i in rows:
        age, count, before = ages[i], 0, 0.0
        if sizes[i] == age or sizes[i] == 0:
            continue
        own, step = white[i, :age], change[:age]
        for t in range(age):
            at[count], direction[count] = t, 0
            count += gaps[i, t]
        enough = 1e-4 * _dot(own, own) / age
        for _ in range(min(count, _PASSES)):
            size = 0.0
            for g in range(count):
                score = _dot(own[at[g] :], columns[at[g], at[g] :])
                downhill[g] = -score / precision[age - 1, at[g]]
                size -= score * downhill[g]
            if size <= enough:
                break
            for t in range(age):
                step[t] = 0
            for g in range(count):
                direction[g] = downhill[g] + (size / before * direction[g] if before else 0)
                _add(step[at[g] :], direction[g], columns[at[g], at[g] :])
            far, before = np.float32(size / (_dot(step, step) + 1e-30)), size
            _add(own, far, step)
            for g in range(count):
                filled[i, at[g]] += far * direction[g]


@kernel
def _recurs(z: np.ndarray, at: int, width: int, turn: int) -> bool:
    """Whether the step after `at` is the edge of a season, with its like about a `turn` away."""
    own, like = 0.0, 0.0
    for centre in (at, at - turn, at + turn):
        for t in range(centre - 1, centre + 2):
            if width <= t + 1 <= len(z) - width and (centre != at or t == at):
                step = 0.0
                for k in range(width):
                    step += z[t - k] - z[t + 1 + k]
                own, like = (step, like) if centre == at else (own, max(like, step * own))
    return like > 0.5 * own * own


@kernel(fastmath=REORDER | {"nnan"})
def _huber(squares: np.ndarray, count: np.float32, least: float) -> float:
    """The mean of `count` squares, each capped as an outlier is. Their sum is at `least` this."""
    cap = np.float32(1e30)
    for _ in range(5):
        total = np.float32(0)
        for t in range(len(squares)):
            total += min(squares[t], cap)
        mean = max(float(total), least) / float(count)
        cap = np.float32(OUTLIER**2 * mean)
    return mean


@kernel(fastmath=REORDER | {"nnan"})
def _search(
    rows: np.ndarray,
    scores: np.ndarray,
    white: np.ndarray,
    raw: np.ndarray,
    ages: np.ndarray,
    gaps: np.ndarray,
    floor: np.ndarray,
    spike_precision: np.ndarray,
    step_precision: np.ndarray,
    columns: np.ndarray,
    seen_again: np.ndarray,
    peak_seen_again: np.ndarray,
    shortest: int,
    settled: int,
    turn: int,
    spikes: np.ndarray,
    shifts: np.ndarray,
) -> int:
    """Take each row's strongest outliers or its strongest shift out of `white`.

    The `rows` that had any are moved to the front, and counted.
    """
    found, zero = 0, np.float32(0)
    squares, judged = np.empty(len(columns), np.float32), np.empty(len(columns), np.float32)
    for j in range(len(rows)):
        i, score, age = rows[j], scores[j], ages[rows[j]]
        precision, step, own = spike_precision[age - 1], step_precision[age - 1], white[i, :age]
        count, total_precision, worst, old = zero, zero, zero, np.float32(age)
        for t in range(age):
            seen = zero if gaps[i, t] else np.float32(1)
            square, peak, dip = (
                seen * score[t] ** 2 / precision[t],
                peak_seen_again[t],
                seen_again[t],
            )
            squares[t], judged[t] = (
                square,
                square if old > (peak if score[t] > 0 else dip) else zero,
            )
            count, total_precision = count + seen, total_precision + seen * precision[t]
            worst = max(worst, judged[t])
        if count <= OUTLIER**2:  # too few for any to stand out
            continue
        noise = _huber(squares[:age], count, floor[i] * total_precision)
        # An edge spoils the two values beside it, but only one of the whitened ones.
        for t in range(age):
            squares[t] = own[t] * own[t]
        calm = min(noise, _huber(squares[:age], count - 1, floor[i] * total_precision))
        at, best, size, run, earlier = -1, float(_SHIFT**2 * calm), 0.0, 0.0, 0.0
        shifted = shifts[i, age - 1] != 0  # a spell's other edge may lie in an event
        for t in range(age - shortest):
            run += score[t]
            if t >= 2 * settled and run * run > earlier * step[t]:
                earlier = run * run / step[t]
            if (
                run * run > best * step[t]
                and t
                and (shifted or age > max(seen_again[t], seen_again[t + 1]))
                and not _recurs(raw[i, :age], t, shortest, turn)
            ):
                at, best, size = t, run * run / step[t], run / step[t]
        # What is left of a finding shrinks as it grows, and nothing jumps at the threshold.
        if at >= 0 and best > worst:
            size *= 1 - float(_SHIFT**2 * calm / best) ** 4
            least = shortest if best > 4 * earlier else max(shortest, settled)
            for t in range(age):
                if t <= at:
                    _add(own[t:], np.float32(-size), columns[t, t:])
                if at + 1 < least:  # too new to be a level, so it is a run of outliers
                    spikes[i, t] += size * (t <= at)
                else:
                    shifts[i, t] -= size * (t > at)
        elif worst > OUTLIER**2 * noise:
            bar = max(OUTLIER**2 * noise, _NEARLY**2 * worst)
            for t in range(age):
                if judged[t] >= bar:
                    spike = score[t] / precision[t] * (1 - OUTLIER**2 * noise / judged[t])
                    spikes[i, t] += spike
                    _add(own[t:], np.float32(-spike), columns[t, t:])
        else:
            continue
        rows[found], found = i, found + 1
    return found
