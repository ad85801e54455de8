"""Exponential smoothing, Theta and TSB. A series runs against a whole grid of settings at once.

Forecasts are averaged over the grid by likelihood, which is steadier than picking one setting.
"""

from itertools import product

import numpy as np

from flockcast.runtime.jit import REORDER, kernel

_HALF_LIFE = 100  # periods over which an error's say in the choice of settings halves
_MOST_EVIDENCE = 60.0  # errors are not independent, so no history makes one setting certain
_TRENDS = ((0.0, 0.0), (0.03, 0.98), (0.1, 0.95), (0.3, 0.85), (0.2, 1.0))
_LEVEL_GAINS = (0.01, 0.03, 0.07, 0.12, 0.2, 0.35, 0.6, 0.95)


def grid(trends: tuple[tuple[float, float], ...], season_gains: tuple[float, ...]) -> np.ndarray:
    """Rows alpha, beta, phi and gamma, from (beta / alpha, phi) pairs and gamma / (1 - alpha)."""
    settings = [
        (alpha, alpha * share, phi, (1 - alpha) * gain)
        for alpha, (share, phi), gain in product(_LEVEL_GAINS, trends, season_gains)
    ]
    return np.array(settings).T.copy()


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
    """Additive damped Holt-Winters forecasts shaped (series, h), from finite `y` (series, T).

    `weight` from 0 to 1 scales a value's updates, and 0 skips it. The first value counts as
    `start_weight` values, so by default the gains start 1/2, 1/3, ... until alpha takes over.
    """
    ahead = np.empty((len(y), h))
    y, weight = (np.ascontiguousarray(values, np.float32) for values in (y, weight))
    _filter(y, weight, _recency(y.shape[1]), settings, m, start_weight, ahead)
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
    time = np.cumsum(weight > 0, axis=1, dtype=np.float32)
    time -= time[:, -1:].copy()
    say = weight * np.exp2(time / _HALF_LIFE)
    centred = time - (say * time).sum(axis=1, keepdims=True) / say.sum(axis=1, keepdims=True)
    say *= centred
    # The constant keeps a handful of values from setting a slope.
    drift = share * np.einsum("nt,nt->n", say, y) / (np.einsum("nt,nt->n", say, centred) + 100)
    level = holt_winters(y - drift[:, None] * time, weight, h, settings, 1, start_weight)
    return level + drift[:, None] * np.arange(1, h + 1)


def trend_share(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Theta's half of the trend, rising to all of it where the steps leave no doubt of a drift."""
    paired = weight[:, 1:] * weight[:, :-1] * _recency(y.shape[1] - 1).astype(np.float32)
    steps, total = np.diff(y, axis=1), paired.sum(axis=1) + 1e-6
    mean = np.einsum("nt,nt->n", paired, steps) / total
    steps -= mean[:, None]
    variance = np.einsum("nt,nt,nt->n", paired, steps, steps) / total
    evidence = np.maximum(total - 2, 0) * mean**2
    return 0.5 + 0.5 * evidence / (evidence + 25 * variance + 1e-20)


def tsb(
    y: np.ndarray,
    weight: np.ndarray,
    h: int,
    settings: np.ndarray = LEVEL_ONLY,
    start_weight: float = 1.0,
) -> np.ndarray:
    """Teunter, Syntetos and Babai's method: the smoothed chance of a sale times its size."""
    chance = holt_winters(y != 0, weight, h, settings, 1, start_weight)
    return chance * holt_winters(y, weight * (y != 0), h, settings, 1, start_weight)


def _recency(length: int) -> np.ndarray:
    return np.exp2(-np.arange(length, 0, -1) / _HALF_LIFE)


@kernel(fastmath=REORDER)
def _filter(
    y: np.ndarray,
    weight: np.ndarray,
    recency: np.ndarray,
    settings: np.ndarray,
    m: int,
    start_weight: float,
    ahead: np.ndarray,
) -> None:
    alpha, beta, phi, gamma = settings[0], settings[1], settings[2], settings[3]
    count, length = len(alpha), y.shape[1]
    level, trend, loss = np.zeros(count), np.zeros(count), np.zeros(count)
    season = np.zeros((m, count))
    for i in range(len(y)):
        seen, evidence = 0.0, 0.0
        for t in range(length):
            w, value, now = weight[i, t], y[i, t], season[t % m]
            if seen == 0 and (w > 0 or t == length - 1):
                for g in range(count):
                    level[g], trend[g], loss[g] = value, 0.0, 0.0
                    for position in range(m):
                        season[position, g] = 0.0
                seen = start_weight * w
            elif seen > 0:
                seen += w
                evidence += w
                least, counted = 1 / seen, w * recency[t]
                for g in range(count):
                    slope = phi[g] * trend[g]
                    error = value - level[g] - slope - now[g]
                    loss[g] += counted * error * error
                    level[g] += slope + w * max(alpha[g], least) * error
                    trend[g] = slope + w * beta[g] * error
                    now[g] += w * gamma[g] * error
        best, total = 1e300, 0.0
        for g in range(count):
            loss[g] += 1e-20
            best = min(best, loss[g])
        for g in range(count):
            loss[g] = np.exp(-0.5 * min(evidence, _MOST_EVIDENCE) * np.log(loss[g] / best))
            total += loss[g]
        for step in range(ahead.shape[1]):
            now, mean = season[(length + step) % m], 0.0
            for g in range(count):
                trend[g] *= phi[g]
                level[g] += trend[g]
                mean += loss[g] * (level[g] + now[g])
            ahead[i, step] = mean / total
