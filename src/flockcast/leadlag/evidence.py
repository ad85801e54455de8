"""What the surprises of a pair of series say about a lead between them."""

import numpy as np

from flockcast.leadlag.surprises import Surprises
from flockcast.runtime.jit import REORDER, kernel

FEWEST_SHARED = 16
_NEAR = 12

# `score` is in standard errors.
LEAD = np.dtype(
    [
        ("leader", np.int64),
        ("follower", np.int64),
        ("lag", np.int64),
        ("correlation", np.float64),
        ("score", np.float64),
    ]
)


@kernel(fastmath=REORDER)
def _dot(a: np.ndarray, b: np.ndarray) -> np.float64:
    total = np.float32(0)
    for t in range(len(a)):
        total += a[t] * b[t]
    return np.float64(total)


@kernel(fastmath=REORDER)
def _agreement(a: np.ndarray, has_a: np.ndarray, b: np.ndarray, has_b: np.ndarray) -> tuple:
    """Correlation, shared periods, and how far shared volatility inflates the first's variance."""
    ab = aa = bb = aabb = count = np.float32(0)
    for t in range(len(a)):
        product = a[t] * b[t]
        ab += product
        aabb += product * product
        aa += a[t] * a[t] * has_b[t]
        bb += b[t] * b[t] * has_a[t]
        count += has_a[t] * has_b[t]
    scale, shared = np.float64(aa) * np.float64(bb), np.float64(count)
    if not scale > 0:
        return 0.0, shared, 1.0
    r = max(-1.0, min(1.0, ab / np.sqrt(scale)))
    # Normal variables give 1 + 2r². A few spikes that coincide give far more.
    return r, shared, max(1.0, aabb * shared / scale / (1 + 2 * r * r))


@kernel
def _at_lag(rows: np.ndarray, known: np.ndarray, i: int, k: int, lag: int) -> tuple:
    """`_agreement` of row `i` with row `k` `lag` periods later, or earlier if `lag` is negative."""
    if lag < 0:
        i, k, lag = k, i, -lag
    end = rows.shape[1] - lag
    return _agreement(rows[i, :end], known[i, :end], rows[k, lag:], known[k, lag:])


@kernel
def _score(r: float, shared: float, volatility: float, dependence: float) -> float:
    """A correlation in standard errors, with its sign."""
    if shared < FEWEST_SHARED:
        return 0.0
    freedom = max(shared / dependence - 3, 0.0)
    return np.sign(r) * np.sqrt(-freedom * np.log(1 - min(r * r / volatility, 0.999999)))


@kernel
def _one_way(causal: float, forward: float, backward: float, together: float) -> float:
    """The lesser of a lead's own score and its score against its mirror image.

    Whatever moves two series at once shows equally in both directions, and a lead does not. The
    mirror image only adds noise where nothing does, so it counts in full once it, or the score
    of moving `together`, is clearly not zero.
    """
    doubt = 1 - 0.55 * np.exp(-(together**2 + backward**2) / 8)
    return min(abs(causal), np.sign(causal) * (forward - doubt * backward) / np.sqrt(1 + doubt**2))


@kernel
def _dependence(surprises: Surprises, i: int, k: int, lag: int, products: float) -> float:
    """How far rhythms that whitening missed inflate the variance of the correlation at `lag`.

    It is measured on surrogates: the same two series at shifts where the lead cannot show.
    """
    causal, _, known, power, spent = surprises
    # Parseval's sum gives the squared correlations at every circular shift at once.
    own = products**2 / (_dot(known[i], known[i]) * _dot(known[k], known[k]))
    everywhere = _dot(power[i], power[k]) - own
    # A drifting cycle shows only at short shifts. So few give a noisy variance, so it is halved.
    size = 0.0
    for shift in range(1, _NEAR + 1):
        r, shared, _ = _at_lag(causal, known, i, k, -shift * np.sign(lag))
        size += abs(r) * np.sqrt(shared) / _NEAR
    nearby = np.pi / 2 * size**2 / 2
    return max(everywhere, nearby, 1 / (1 - min(spent[i], spent[k])))


@kernel
def _best_leads(surprises: Surprises, max_lag: int, leads: np.ndarray) -> None:
    causal, aligned, known = surprises.causal, surprises.aligned, surprises.known
    for lead in leads:
        i, k, best = lead.leader, lead.follower, np.int64(0)
        r, shared, _ = _at_lag(aligned, known, i, k, best)
        together = r * np.sqrt(shared)

        # Volatility is highest at the true lag, so it has no say in choosing the lag.
        strongest = 0.0
        for lag in range(-max_lag, max_lag + 1):
            r, shared, _ = _at_lag(causal, known, i, k, lag)
            root = np.sqrt(shared)
            if lag and shared >= FEWEST_SHARED and abs(r) * root > strongest:
                forward = _at_lag(aligned, known, i, k, lag)[0]
                backward = _at_lag(aligned, known, i, k, -lag)[0]
                strength = _one_way(r * root, forward * root, backward * root, together)
                if strength > strongest:
                    strongest, best = strength, np.int64(lag)
        if not best:
            continue

        r, shared, volatility = _at_lag(causal, known, i, k, best)
        dependence = _dependence(surprises, i, k, best, r * shared)
        ahead, _, swell = _at_lag(aligned, known, i, k, best)
        behind, mirrored, _ = _at_lag(aligned, known, i, k, -best)
        lead.score = _one_way(
            _score(r, shared, volatility, dependence),
            _score(ahead, shared, swell, dependence),
            _score(behind, mirrored, swell, dependence),
            together,
        )
        lead.correlation, lead.lag = r, abs(best)
        if best < 0:
            lead.leader, lead.follower = k, i


def best_leads(
    surprises: Surprises, ones: np.ndarray, others: np.ndarray, max_lag: int
) -> np.ndarray:
    """The strongest lead within each pair of rows, either way round (dtype LEAD)."""
    leads = np.zeros(len(ones), LEAD)
    leads["leader"], leads["follower"] = ones, others
    _best_leads(surprises, max_lag, leads)
    return leads


@kernel
def halves(leads: np.ndarray, causal: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(leads, 2, 2): the correlation and its score in each half of a pair's shared history."""
    out = np.empty((len(leads), 2, 2))
    for e, lead in enumerate(leads):
        end = causal.shape[1] - lead.lag
        a, has_a = causal[lead.leader, :end], known[lead.leader, :end]
        b, has_b = causal[lead.follower, lead.lag :], known[lead.follower, lead.lag :]
        remaining, middle = _dot(has_a, has_b) / 2, 0
        while remaining > 0:
            remaining -= has_a[middle] * has_b[middle]
            middle += 1
        for half in range(2):
            part = slice(middle * half, end if half else middle)
            r, shared, _ = _agreement(a[part], has_a[part], b[part], has_b[part])
            out[e, half, 0], out[e, half, 1] = r, r * np.sqrt(shared)
    return out


@kernel
def carried(
    leads: np.ndarray, thirds: np.ndarray, causal: np.ndarray, known: np.ndarray, max_lag: int
) -> np.ndarray:
    """How much of each lead's correlation passes through a third series, at any lag of it.

    Surprises are white, so the third series' lags are separate regressors whose shares add.
    """
    out = np.zeros(len(leads))
    for e, lead in enumerate(leads):
        for lag in range(1, max_lag + 1):
            into = _at_lag(causal, known, lead.leader, thirds[e], lead.lag - lag)[0]
            out[e] += into * _at_lag(causal, known, thirds[e], lead.follower, lag)[0]
    return out
