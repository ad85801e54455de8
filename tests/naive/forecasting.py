"""Slow, plain references for the forecasting kernels, and small simulated panels."""

import numpy as np
import pandas as pd


def running_mean(x, weight, speed):
    means = []
    for t in range(len(x)):
        kept = [weight[s] * np.prod(1 - speed * weight[s + 1 : t + 1]) for s in range(t + 1)]
        means.append(np.dot(kept, x[: t + 1]) / sum(kept) if sum(kept) else 0.0)
    return np.array(means)


def centred_mean(x, width):
    kernel = np.ones(width) if width % 2 else np.r_[0.5, np.ones(width - 1), 0.5]
    return np.convolve(np.pad(x, len(kernel) // 2), kernel / width, "valid")


def other_turns(x, position, decay, both_ways):
    sums = np.zeros(len(position))
    for t in np.flatnonzero(position >= 0):
        same = np.flatnonzero(position[: len(x)] == position[t])
        sides = [same[same < t][::-1], same[same > t] if both_ways else same[:0]]
        sums[t] = sum(x[s] * decay**k for side in sides for k, s in enumerate(side))
    return sums


def wide(values, freq="MS", start="2019-01-01", **options):
    dates = pd.date_range(start, periods=values.shape[1], freq=freq, **options)
    return pd.DataFrame(values.T, index=dates)


def seasonal_groups(n=120, periods=54, m=12, groups=6, noise=0.25, seed=0):
    """Values, their expectations and labels, where each group has a season of its own."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % groups
    seasons = np.exp(rng.normal(0, 0.25, (groups, m)))[labels][:, np.arange(periods) % m]
    mean = rng.lognormal(4, 0.5, (n, 1)) * seasons
    return mean * (1 + noise * rng.normal(size=mean.shape)).clip(0), mean, labels


def table(ahead, column="flockcast"):
    """A forecast's column shaped (series, h)."""
    return ahead[column].to_numpy().reshape(ahead["unique_id"].nunique(), -1)


def miss(forecast, truth):
    """Root mean square error, relative to each series' mean."""
    return np.sqrt(np.mean(((forecast - truth) / np.abs(truth).mean(axis=1, keepdims=True)) ** 2))
