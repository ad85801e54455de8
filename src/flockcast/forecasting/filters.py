"""Kernels that average each series along time. Arrays are float32, shaped (series, time)."""

import numpy as np

from flockcast.runtime.jit import kernel


@kernel
def running_means(x: np.ndarray, weight: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    """Exponentially weighted means up to each period, shaped (series, speeds, time).

    Old values fade only as fast as new weight arrives, so a gap leaves the means as they were.
    """
    n, length = x.shape
    means = np.empty((n, len(speeds), length), np.float32)
    totals, weights = np.empty(len(speeds)), np.empty(len(speeds))
    for i in range(n):
        for s in range(len(speeds)):
            totals[s], weights[s] = 0.0, 1e-30
        for t in range(length):
            w = weight[i, t]
            for s in range(len(speeds)):
                kept = 1 - speeds[s] * w
                totals[s] = totals[s] * kept + w * x[i, t]
                weights[s] = weights[s] * kept + w
                means[i, s, t] = np.float32(totals[s]) / np.float32(weights[s])
    return means


@kernel
def centred_mean(x: np.ndarray, width: int) -> np.ndarray:
    """The mean of `width` periods around each, with zeros beyond the ends.

    An even width takes half of each end period, so that it stays centred.
    """
    n, length = x.shape
    reach, short = width // 2, (width - 1) // 2
    means, sums = np.empty((n, length), np.float32), np.zeros(length + 2 * reach + 1)
    first, second = sums, sums[reach - short :]
    third, fourth = sums[reach + short + 1 :], sums[2 * reach + 1 :]
    inner, after, share = sums[reach + 1 :], sums[reach + length + 1 :], 0.5 / width
    for i in range(n):
        total, row, out = 0.0, x[i], means[i]
        for t in range(length):
            total += row[t]
            inner[t] = total
        for t in range(reach):
            after[t] = total
        for t in range(length):
            out[t] = share * ((fourth[t] - first[t]) + (third[t] - second[t]))
    return means


def local_mean(x: np.ndarray, weight: np.ndarray, width: int) -> np.ndarray:
    """The weighted mean of `width` periods around each, or 0 where they have no weight."""
    return centred_mean(x * weight, width) / (centred_mean(weight, width) + 1e-9)


@kernel
def other_turns(x: np.ndarray, position: np.ndarray, decay: float, both_ways: bool) -> np.ndarray:
    """For each period, the decayed sum of `x` at the other periods of the same position.

    `position` may run past `x` into the future. Without `both_ways` only earlier periods count.
    """
    n, length = x.shape
    places = 0
    for t in range(len(position)):
        places = max(places, position[t] + 1)
    sums, carried = np.zeros((n, len(position)), np.float32), np.empty(places)
    for i in range(n):
        row, out = x[i], sums[i]
        for p in range(places):
            carried[p] = 0.0
        for t in range(len(position)):
            if position[t] >= 0:
                place = np.uint64(position[t])
                out[t] = carried[place]
                if t < length:
                    carried[place] = carried[place] * decay + row[t]
        for p in range(places):
            carried[p] = 0.0
        for back in range(length if both_ways else 0):
            now = np.uint64(length - 1 - back)
            if position[now] >= 0:
                place = np.uint64(position[now])
                out[now] += carried[place]
                carried[place] = carried[place] * decay + row[now]
    return sums


@kernel
def carry_known(x: np.ndarray, history: int) -> None:
    """Fill each NaN in place from the value before, or else from the history's first, or with 0."""
    for i in range(len(x)):
        value = 0.0
        for t in range(history):
            if np.isfinite(x[i, t]):
                value = x[i, t]
                break
        for t in range(x.shape[1]):
            if np.isfinite(x[i, t]):
                value = x[i, t]
            x[i, t] = value
