"""How sure it is that one series of a pair leads the other, as a normal score."""

import numpy as np

from flockcast.leadlag.surprises import Surprises
from flockcast.runtime.jit import REORDER, kernel

FEWEST_SHARED = 16

LEAD = np.dtype(
    [
        ("leader", np.int32),
        ("follower", np.int32),
        ("lag", np.int32),
        ("correlation", np.float32),
        ("score", np.float64),
    ]
)


@kernel(fastmath=REORDER)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = np.float32(0)
    for t in range(len(a)):
        total += a[t] * b[t]
    return float(total)


@kernel(fastmath=REORDER)
def _agreement(
    rows: np.ndarray, known: np.ndarray, leader: int, follower: int, lag: int, start: int, stop: int
) -> tuple[float, float, float]:
    """Correlation, shared periods, and how much shared volatility widens the correlation's noise.

    `start` and `stop` are periods of the leader.
    """
    a, has_a = rows[leader, start:stop], known[leader, start:stop]
    b, has_b = rows[follower, start + lag : stop + lag], known[follower, start + lag : stop + lag]
    ab = aa = bb = aabb = shared = np.float32(0)
    for t in range(len(a)):
        product = a[t] * b[t]
        ab += product
        aabb += product * product
        aa += a[t] * a[t] * has_b[t]
        bb += b[t] * b[t] * has_a[t]
        shared += has_a[t] * has_b[t]
    scale = float(aa) * float(bb)
    if not scale > 0:
        return 0.0, float(shared), 1.0
    r = max(-1.0, min(1.0, ab / np.sqrt(scale)))
    # 1 + 2r² is what normal variables give. A few coinciding spikes give far more.
    return r, float(shared), max(1.0, float(aabb) * shared / scale / (1 + 2 * r * r))


@kernel
def _score(r: float, shared: float, volatility: float, dependence: float) -> float:
    """A correlation in standard errors, with its sign."""
    if shared < FEWEST_SHARED:
        return 0.0
    freedom = max(shared / dependence - 3, 0.0)
    return np.sign(r) * np.sqrt(-freedom * np.log(1 - min(r * r / volatility, 0.999999)))


@kernel
def _best_leads(
    causal: np.ndarray,
    aligned: np.ndarray,
    known: np.ndarray,
    power: np.ndarray,
    spent: np.ndarray,
    max_lag: int,
    least: float,
    leads: np.ndarray,
) -> None:
    n_periods = causal.shape[1]
    for lead in leads:
        one, other = np.int64(lead.leader), np.int64(lead.follower)
        # The squared correlations summed over every circular shift: 1 for white noise, and
        # more where the two share a rhythm that whitening missed.
        shifts = _dot(power[one], power[other])
        sizes = _dot(known[one], known[one]) * _dot(known[other], known[other])
        floor = 1 / (1 - min(spent[one], spent[other]))
        r, shared, volatility = _agreement(
            aligned, known, one, other, 0 * max_lag, 0 * max_lag, n_periods
        )
        doubt = 1 - 0.4 * np.exp(-(_score(r, shared, volatility, floor) ** 2) / 8)
        for step in range(2 * max_lag):
            lag = step // 2 + 1
            i, k = (one, other) if step % 2 else (other, one)
            start, stop = 0 * lag, n_periods - lag
            r, shared, volatility = _agreement(causal, known, i, k, lag, start, stop)
            dependence = max(floor, shifts - (r * shared) ** 2 / sizes)
            score = abs(_score(r, shared, volatility, dependence))
            if score <= max(least, lead.score):
                continue
            # Whatever moves both at once shows equally in both directions. A lead does not.
            ahead, count, volatility = _agreement(aligned, known, i, k, lag, start, stop)
            forward = _score(ahead, count, volatility, dependence)
            behind, count, _ = _agreement(aligned, known, k, i, lag, start, stop)
            backward = _score(behind, count, volatility, dependence)
            score = min(score, np.sign(r) * (forward - doubt * backward) / np.sqrt(1 + doubt**2))
            if score > lead.score:
                lead.leader, lead.follower, lead.lag = i, k, lag
                lead.correlation, lead.score = r, score


def best_leads(
    surprises: Surprises, ones: np.ndarray, others: np.ndarray, max_lag: int, least: float
) -> np.ndarray:
    """The surest lead within each pair of rows, either way round, where it scores over `least`."""
    leads = np.zeros(len(ones), LEAD)
    leads["leader"], leads["follower"] = ones, others
    _best_leads(*surprises, max_lag, least, leads)
    return leads[leads["score"] > least]


@kernel
def _halves(causal: np.ndarray, known: np.ndarray, leads: np.ndarray, out: np.ndarray) -> None:
    for e in range(len(leads)):
        i, k, lag = np.int64(leads[e].leader), np.int64(leads[e].follower), np.int64(leads[e].lag)
        end = causal.shape[1] - lag
        remaining, middle = _dot(known[i, :end], known[k, lag:]) / 2, 0 * lag
        while remaining > 0:
            remaining -= known[i, middle] * known[k, middle + lag]
            middle += 1
        for half in range(2):
            r, shared, _ = _agreement(
                causal, known, i, k, lag, middle * half, end if half else middle
            )
            out[e, half], out[e, 2 + half] = r, r * np.sqrt(shared)


def halves(leads: np.ndarray, causal: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(edges, 4): correlations in the two halves of each pair's shared history, then as scores."""
    out = np.empty((len(leads), 4))
    _halves(causal, known, leads, out)
    return out
