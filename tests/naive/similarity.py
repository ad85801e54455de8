"""Slow, plain references for the similarities, and series to try them on."""

import numpy as np
import pandas as pd


def with_gaps(series, seed=0, share=0.1):
    """A copy in which a third of the series start late, and another third have scattered gaps."""
    rng = np.random.default_rng(seed)
    series = series.copy()
    for row in series[::3]:
        row[: rng.integers(1, len(row) - 2)] = np.nan
    for row in series[1::3]:
        row[rng.random(len(row)) < share] = np.nan
    return series


def dtw(x, y, radius=None):
    x, y = sorted((x[~np.isnan(x)].tolist(), y[~np.isnan(y)].tolist()), key=len)
    radius = len(y) if radius is None else radius
    costs = {(-1, -1): 0.0}
    for i, a in enumerate(x):
        for j in range(max(0, i - radius), min(len(y), i + len(y) - len(x) + radius + 1)):
            before = (costs.get(cell, np.inf) for cell in [(i - 1, j), (i, j - 1), (i - 1, j - 1)])
            costs[i, j] = (a - y[j]) ** 2 + min(before)
    return costs[len(x) - 1, len(y) - 1] ** 0.5


def cropped_dtw(x, y, radius):
    """The distance that grouping uses, as docs/similarity.md states it."""
    start = max(np.flatnonzero(~np.isnan(side))[0] for side in (x, y))
    n, m = (np.sum(~np.isnan(side[start:])) for side in (x, y))
    cost, share = (
        (dtw(x[start:], y[start:], radius) ** 2, max(n, m) / len(x)) if n and m else (0, 1 / len(x))
    )
    return np.sqrt((cost + 3 * (1 - share) * (np.nanvar(x) + np.nanvar(y))) / share)


def dtw_table(series, radius=None):
    table = np.zeros((len(series), len(series)))
    for i, k in zip(*np.triu_indices(len(series), 1), strict=True):
        table[i, k] = table[k, i] = -dtw(series[i], series[k], radius)
    return table


def correlation(series, min_overlap=2):
    return pd.DataFrame(series.T).corr(min_periods=min_overlap).to_numpy()


def correlation_by_lag(series, max_lag):
    """`[lag - 1, i, k]` is the correlation of series i with series k as it was `lag` earlier."""
    n = len(series)
    both = (np.vstack([series[:, lag:], series[:, :-lag]]) for lag in range(1, max_lag + 1))
    return np.array([correlation(stack)[:n, n:] for stack in both])
