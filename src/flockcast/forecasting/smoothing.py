"""Exponential smoothing, Theta and TSB, on tiles of series and a whole grid of settings at once.

Forecasts are averaged over the grid by likelihood, which is steadier than picking one setting.
"""

from itertools import product

import numpy as np

from flockcast.forecasting.factors import NOTHING
from flockcast.runtime.jit import kernel
from flockcast.runtime.lanes import lanes
from flockcast.runtime.tiles import zeros

_HALF_LIFE = 100  # periods over which an error's say in the choice of settings halves
_KEPT = 0.5 ** (1 / _HALF_LIFE)
_MOST_EVIDENCE = 60.0  # errors are not independent, so no history makes one setting certain
_TRENDS = ((0.0, 0.0), (0.03, 0.98), (0.1, 0.95), (0.3, 0.85), (0.2, 1.0))
_LEVEL_GAINS = (0.01, 0.03, 0.07, 0.12, 0.2, 0.35, 0.6, 0.95)


def grid(trends: tuple[tuple[float, float], ...], season_gains: tuple[float, ...]) -> np.ndarray:
    """Rows alpha, beta, phi and gamma, from (beta / alpha, phi) pairs and gamma / (1 - alpha)."""
    settings = [
        (alpha, alpha * share, phi, (1 - alpha) * gain)
        for alpha, (share, phi), gain in product(_LEVEL_GAINS, trends, season_gains)
    ]
    return np.array(settings, np.float32).T.copy()


LEVEL_ONLY = grid(((0.0, 0.0),), (0.0,))
DAMPED = grid(_TRENDS, (0.0,))
SEASONAL = grid(_TRENDS, (0.0, 0.15))


def holt_winters(
    y: np.ndarray,
    weight: np.ndarray,
    h: int,
    settings: np.ndarray = DAMPED,
    m: int = 1,
    start_weight: float = 1.0,
) -> np.ndarray:
    """Additive damped Holt-Winters forecasts (tiles, h, WIDTH), from tiles of finite `y`.

    `weight` from 0 to 1 scales a value's updates, and 0 skips it. The first value counts as
    `start_weight` values, so by default the gains start 1/2, 1/3, ... until alpha takes over.
    """
    (count, length, _), size = y.shape, settings.shape[1]
    states, evidence = zeros(count, 3 + (m > 1) * m, size), zeros(count)
    _filter(y, weight, settings, start_weight, states, evidence)
    level, trend, loss = states[:, 0], states[:, 1], states[:, 2] + 1e-20
    certainty = 0.5 * np.minimum(evidence, _MOST_EVIDENCE)[:, None]
    say = np.exp(-np.minimum(certainty * np.log(loss / loss.min(axis=1, keepdims=True)), 30))
    say /= say.sum(axis=1, keepdims=True)
    damping = np.cumsum(settings[2] ** np.arange(1, h + 1, dtype=np.float32)[:, None], axis=0)
    ahead = (say * level).sum(axis=1, keepdims=True) + damping @ (say * trend)
    if m > 1:
        ahead += np.einsum("bmgw,bgw->bmw", states[:, 3:], say)[:, (length + np.arange(h)) % m]
    return ahead


def theta(
    y: np.ndarray,
    weight: np.ndarray,
    h: int,
    settings: np.ndarray = LEVEL_ONLY,
    start_weight: float = 1.0,
    share: float | np.ndarray = 0.5,
) -> np.ndarray:
    """Simple smoothing with a drift of `share` of the linear trend. Time stands still in a gap."""
    level, drift = zeros(*y.shape[:2]), zeros(len(y))
    drift[...] = share
    _detrend(y, weight, drift, level)
    ahead = holt_winters(level, weight, h, settings, 1, start_weight)
    return ahead + drift[:, None] * np.arange(1, h + 1, dtype=np.float32)[:, None]


def judge_steps(y: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each series' share of the trend for Theta, and its momentum from 0 to 1.

    The share is Theta's half, rising to all where the steps leave no doubt of a drift. Momentum
    begins about where three steps go as far as a random walk's, and is 1 on a straight line.
    """
    total, mean, variance, one, three = sums = zeros(5, len(y))
    _step_moments(y, weight, sums)
    evidence = np.maximum(total - 2, 0) * mean**2
    reach = np.log((three + 1e-12) / (one + 1e-6))
    momentum = (2 * reach - 1).clip(0, 1) * total / (total + 4)
    return 0.5 + 0.5 * evidence / (evidence + 25 * variance + 1e-20), momentum


def tsb(
    y: np.ndarray,
    weight: np.ndarray,
    h: int,
    settings: np.ndarray = LEVEL_ONLY,
    start_weight: float = 1.0,
) -> np.ndarray:
    """Teunter, Syntetos and Babai's method: the smoothed chance of a sale times its size."""
    sold = (np.abs(y) > NOTHING).astype(np.float32)
    chance = holt_winters(sold, weight, h, settings, 1, start_weight)
    return chance * holt_winters(y, weight * sold, h, settings, 1, start_weight)


@kernel
def _detrend(y: np.ndarray, weight: np.ndarray, drift: np.ndarray, out: np.ndarray) -> None:
    """Multiply `drift` by the recent slope, and fill `out` with `y` as if at its last date."""
    y, weight, drift, out = lanes((y, weight, drift, out))
    for b in range(len(y)):
        time, recency, total, centre, mean, spread, products = 0.0, 1.0, 1e-30, 0.0, 0.0, 0.0, 0.0
        for t in range(y.shape[1] - 1, -1, -1):
            say, apart = weight[b, t] * recency, time - centre
            total += say
            centre, mean = centre + apart * say / total, mean + (y[b, t] - mean) * say / total
            spread += say * apart * (time - centre)
            products += say * apart * (y[b, t] - mean)
            out[b, t], known = time, weight[b, t] > 0
            time, recency = time - known, recency * (1 - known * (1 - _KEPT))
        drift[b] *= products / (spread + 100)  # so that a handful of values cannot set a slope
        for t in range(y.shape[1]):
            out[b, t] = y[b, t] - drift[b] * out[b, t]


@kernel
def _step_moments(y: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    """The recent steps' weight, mean and variance, and the summed sizes of one and of three."""
    y, weight, out = lanes((y, weight, out))
    for b in range(len(y)):
        total = mean = squares = one = three = 0.0
        for t in range(1, y.shape[1]):
            say, step = weight[b, t] * weight[b, t - 1] * _KEPT, y[b, t] - y[b, t - 1]
            total, apart = total * _KEPT + say, step - mean
            mean += apart * say / (total + 1e-30)
            squares = squares * _KEPT + say * apart * (step - mean)
            if t >= 3:
                say *= weight[b, t - 3]
                one = one * _KEPT + say * abs(step)
                three = three * _KEPT + say * abs(y[b, t] - y[b, t - 3])
        out[0, b], out[1, b], out[2, b] = total, mean, squares / (total + 1e-6)
        out[3, b], out[4, b] = one, three


@kernel
def _filter(
    y: np.ndarray,
    weight: np.ndarray,
    settings: np.ndarray,
    start_weight: float,
    states: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """Leave in `states` each setting's level, trend, recent squared error and any season."""
    y, weight, states, evidence = lanes((y, weight, states, evidence))
    alpha, beta, phi, gamma = settings[0], settings[1], settings[2], settings[3]
    m = states.shape[1] - 3
    for b in range(len(y)):
        level, trend, loss = states[b, 0], states[b, 1], states[b, 2]
        first, seen = y[b, -1], 0.0
        for t in range(y.shape[1] - 1, -1, -1):
            first = np.where(weight[b, t], y[b, t], first)
        for g in range(len(level)):
            level[g] = first
        for t in range(y.shape[1]):
            w = weight[b, t] * (seen > 0)
            seen += np.where(seen, w, start_weight * weight[b, t])
            evidence[b] += w
            least, now = 1 / (seen + 1e-30), states[b, 3 + t % m if m else 0]
            for g in range(len(level)):
                slope = phi[g] * trend[g]
                error = y[b, t] - level[g] - slope
                if m:
                    error -= now[g]
                    now[g] += gamma[g] * w * error
                loss[g] = loss[g] * _KEPT + w * error * error
                level[g] += slope + max(least, alpha[g]) * (w * error)
                trend[g] = slope + beta[g] * (w * error)
