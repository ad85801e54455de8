"""What the innovations of a pair of series say about a lead between them."""

import numpy as np

from flockcast.leadlag.prewhitening import Innovations
from flockcast.runtime.jit import REORDER, kernel

FEWEST_SHARED = 16
# The shifts that count as short, and the score that keeps a lag in the run around a peak.
_NEAR, _IN_RUN = 12, 3.0
# An overlap with less than this share of a series' usual variance is discounted.
_QUIET = 0.4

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
def _correlate(a: np.ndarray, has_a: np.ndarray, b: np.ndarray, has_b: np.ndarray) -> tuple:
    """Correlation, shared periods, and how far uneven volatility inflates the first's variance."""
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
    inflation = max(1.0, aabb * shared / scale / (1 + 2 * r * r))
    # Where a sparse series' spikes all lie outside the overlap, only its filter's echo is compared.
    return r, shared, inflation * max(1.0, _QUIET * shared / min(aa, bb))


@kernel
def _at_lag(rows: np.ndarray, known: np.ndarray, i: int, k: int, lag: int) -> tuple:
    """`_correlate` of row `i` with row `k` `lag` periods later, or earlier if `lag` is negative."""
    if lag < 0:
        i, k, lag = k, i, -lag
    end = rows.shape[1] - lag
    return _correlate(rows[i, :end], known[i, :end], rows[k, lag:], known[k, lag:])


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
    weight = 1 - 0.55 * np.exp(-(together**2 + backward**2) / 8)
    return min(
        abs(causal), np.sign(causal) * (forward - weight * backward) / np.sqrt(1 + weight**2)
    )


@kernel
def _dependence(innovations: Innovations, i: int, k: int, lag: int, products: float) -> float:
    """How far cycles that whitening missed inflate the variance of the correlation at `lag`.

    It is measured on surrogates: the same two series at shifts where the lead cannot show.
    """
    _, causal, _, known, power, fitted_share = innovations
    # Parseval's sum gives the squared correlations at every circular shift at once.
    own = products**2 / (_dot(known[i], known[i]) * _dot(known[k], known[k]))
    everywhere = _dot(power[i], power[k]) - own
    # A drifting cycle shows only at short shifts. So few give a noisy variance, so it is halved.
    size = 0.0
    for shift in range(1, _NEAR + 1):
        r, shared, _ = _at_lag(causal, known, i, k, -shift * np.sign(lag))
        size += abs(r) * np.sqrt(shared) / _NEAR
    nearby = np.pi / 2 * size**2 / 2
    return max(everywhere, nearby, 1 / (1 - min(fitted_share[i], fitted_share[k])))


@kernel
def _best_leads(innovations: Innovations, max_lag: int, leads: np.ndarray) -> None:
    causal, aligned, known = innovations.causal, innovations.aligned, innovations.known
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
        dependence = _dependence(innovations, i, k, best, r * shared)
        ahead, _, inflation = _at_lag(aligned, known, i, k, best)
        behind, mirrored, _ = _at_lag(aligned, known, i, k, -best)
        lead.score = _one_way(
            _score(r, shared, volatility, dependence),
            _score(ahead, shared, inflation, dependence),
            _score(behind, mirrored, inflation, dependence),
            together,
        )
        lead.correlation, lead.lag = r, abs(best)
        if best < 0:
            lead.leader, lead.follower = k, i


def best_leads(
    innovations: Innovations, ones: np.ndarray, others: np.ndarray, max_lag: int
) -> np.ndarray:
    """The strongest lead within each pair of rows, either way round (dtype LEAD)."""
    leads = np.zeros(len(ones), LEAD)
    leads["leader"], leads["follower"] = ones, others
    _best_leads(innovations, max_lag, leads)
    return leads


@kernel
def _middle_lag(innovations: Innovations, i: int, k: int, peak: int, sign: float, most: int) -> int:
    """The centre of the run of clear lags around `peak`. A lead that is spread has a flat top."""
    total = moment = 0.0
    for step in (1, -1):
        lag = peak if step == 1 else peak - 1
        while 1 <= lag <= most:
            r, shared, _ = _at_lag(innovations.aligned, innovations.known, i, k, lag)
            if lag != peak and sign * r * np.sqrt(shared) < _IN_RUN:
                break
            total, moment, lag = total + r * r, moment + lag * r * r, lag + step
    return round(moment / total) if total else peak


@kernel
def measure(
    leads: np.ndarray, innovations: Innovations, max_lag: int
) -> tuple[np.ndarray, np.ndarray]:
    """Settle the lag and correlation of `leads`, in place.

    Gives each pair's correlation in the same period, and for each half of its shared history the
    lead's correlation and score, shaped (leads, 2, 2).
    """
    whole, known = innovations.whole, innovations.known
    same_period, out = np.empty(len(leads)), np.empty((len(leads), 2, 2))
    for e, lead in enumerate(leads):
        i, k = lead.leader, lead.follower
        lead.lag = _middle_lag(innovations, i, k, lead.lag, np.sign(lead.correlation), max_lag)
        r = _at_lag(whole, known, i, k, lead.lag)[0]
        rows = innovations.causal
        if r / lead.correlation > 0.5:  # otherwise a few unrelated innovations have drowned it
            lead.correlation, rows = r, whole
        same_period[e] = _at_lag(rows, known, i, k, np.int64(0))[0]

        end = whole.shape[1] - lead.lag
        a, has_a, b, has_b = whole[i, :end], known[i, :end], whole[k, -end:], known[k, -end:]
        remaining, middle = _dot(has_a, has_b) / 2, 0
        while remaining > 0:
            remaining -= has_a[middle] * has_b[middle]
            middle += 1
        for half in range(2):
            part = slice(middle * half, end if half else middle)
            r, shared, _ = _correlate(a[part], has_a[part], b[part], has_b[part])
            out[e, half, 0], out[e, half, 1] = r, r * np.sqrt(shared)
    return same_period, out


def correlograms(
    rows: np.ndarray, known: np.ndarray, ones: np.ndarray, others: np.ndarray, max_lag: int
) -> np.ndarray:
    """Each pair's correlation with the first ahead by `-max_lag` to `max_lag` periods."""
    lags, pairs = range(-max_lag, max_lag + 1), zip(ones.tolist(), others.tolist(), strict=True)
    values = [_at_lag(rows, known, i, k, lag)[0] for i, k in pairs for lag in lags]
    return np.reshape(values, (len(ones), len(lags)))


@kernel
def mediated(
    leads: np.ndarray, thirds: np.ndarray, whole: np.ndarray, known: np.ndarray, max_lag: int
) -> np.ndarray:
    """How much of each lead's correlation passes through a third series, at any lag of it.

    Innovations are white, so the third series' lags are separate regressors whose shares add.
    """
    out = np.zeros(len(leads))
    for e, lead in enumerate(leads):
        for lag in range(1, max_lag + 1):
            into = _at_lag(whole, known, lead.leader, thirds[e], lead.lag - lag)[0]
            out[e] += into * _at_lag(whole, known, thirds[e], lead.follower, lag)[0]
    return out
