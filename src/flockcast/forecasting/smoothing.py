"""Exponential smoothing, Theta and TSB. A series runs against a whole grid of settings at once.

Forecasts are averaged over the grid by likelihood, which is steadier than picking one setting.
"""

from itertools import product

import numpy as np

from flockcast.runtime.jit import REORDER, kernel

# A start that counts as this many observations: early gains are 1/2, 1/3, ... until alpha rules.
START_WEIGHT = 1.0
LEVEL_GAINS = (0.01, 0.03, 0.07, 0.12, 0.2, 0.35, 0.6, 0.95)


def grid(trends: tuple[tuple[float, float], ...], season_gains: tuple[float, ...]) -> np.ndarray:
    """Rows alpha, beta, phi and gamma, from (beta / alpha, phi) pairs and gamma / (1 - alpha)."""
    settings = [
        (alpha, alpha * share, phi, (1 - alpha) * gain)
        for alpha, (share, phi), gain in product(LEVEL_GAINS, trends, season_gains)
    ]
    return np.array(settings).T.copy()


LEVEL_ONLY = grid(((0.0, 0.0),), (0.0,))
DAMPED = grid(((0.0, 0.0), (0.03, 0.98), (0.1, 0.95), (0.3, 0.85)), (0.0,))
SEASONAL = grid(((0.0, 0.0), (0.03, 0.98), (0.1, 0.95), (0.3, 0.85)), (0.0, 0.15))


@kernel(fastmath=REORDER)
def holt_winters(
    y: np.ndarray,
    weight: np.ndarray,
    precision: np.ndarray,
    settings: np.ndarray,
    m: int,
    start_weight: float,
    ahead: np.ndarray,
) -> None:
    """Additive damped Holt-Winters in error-correction form, into `ahead` shaped (series, h).

    `weight` from 0 to 1 scales an observation's updates, and 0 skips it. `precision` weighs its
    squared error when the settings are compared.
    """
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
                least, counted = 1 / seen, w * precision[i, t]
                for g in range(count):
                    slope = phi[g] * trend[g]
                    error = value - level[g] - slope - now[g]
                    loss[g] += counted * error * error
                    level[g] += slope + w * max(alpha[g], least) * error
                    trend[g] = slope + w * beta[g] * error
                    now[g] += w * gamma[g] * error
        best, total = 1e300, 0.0
        for g in range(count):
            loss[g] += 1e-30
            best = min(best, loss[g])
        for g in range(count):
            loss[g] = np.exp(-0.5 * min(evidence, 60.0) * np.log(loss[g] / best))
            total += loss[g]
        for step in range(ahead.shape[1]):
            now, mean = season[(length + step) % m], 0.0
            for g in range(count):
                trend[g] *= phi[g]
                level[g] += trend[g]
                mean += loss[g] * (level[g] + now[g])
            ahead[i, step] = mean / total
