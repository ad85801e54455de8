"""The level of series that have stopped selling, or have not yet begun."""

from collections.abc import Sequence

import numpy as np

from flockcast.forecasting.model.regression import summing
from flockcast.runtime.jit import kernel

_SILENCE = 7.0  # expected periods with a sale that a run of zeros must have missed
_DEAD = 0.05  # below this share of its old sales, a series is not expected back
_PRIOR_SILENCES = 20  # that never ended, so that a few chance revivals do not count
_SWEEPS = 20
_PRIOR_SERIES = 0.5  # at the panel's mean, in each key's effect
_NEIGHBOURS = 3  # the power of a correlation, as the weight of a like store or product


def revivals(ratio: np.ndarray, h: int) -> tuple[np.ndarray, np.ndarray]:
    """What each series sold before its latest run of zeros, (n, 1), and the share due back, (n, h).

    The share is what the panel's earlier silences of about that length went on to sell.
    """
    n, length = ratio.shape
    sold, seen = np.zeros((2, length.bit_length() + 1, h))
    before, run = np.zeros(n), np.zeros(n, np.int64)
    _silences(ratio, sold, seen, before, run)
    # The share can only rise with time. It lies between the two rising bounds of what was seen.
    share = sold / (seen + _PRIOR_SILENCES)
    least = np.minimum.accumulate(share[:, ::-1], axis=1)[:, ::-1]
    share = np.minimum((np.maximum.accumulate(share, axis=1) + least) / 2, 1)
    share *= share[:, -1:] >= _DEAD
    return before[:, None], share[np.log2(np.maximum(run, 1)).astype(int)]


@kernel
def _silences(
    ratio: np.ndarray, sold: np.ndarray, seen: np.ndarray, before: np.ndarray, runs: np.ndarray
) -> None:
    n, length = ratio.shape
    for i in range(n):
        total, sales, count, run, kind = 0.0, 0.0, 0.0, 0, -1
        for t in range(length):
            if ratio[i, t] > 0:
                total, sales, count, run, kind = (
                    total + ratio[i, t],
                    sales + 1,
                    count + run + 1,
                    0,
                    -1,
                )
            elif ratio[i, t] == 0 and count:
                run += 1
                doublings = int(np.log2(run + 0.5))
                # Each silence counts once for each doubling of its length, at the middle of that.
                if (
                    run * sales > _SILENCE * count
                    and doublings > kind
                    and run >= 1.5 * 2**doublings
                ):
                    kind, later = doublings, ratio[i, t + 1 : t + 1 + sold.shape[1]]
                    # One line that came back far larger than it was must not speak for all.
                    back, since = 0.0, 0
                    for value in later:
                        if value > 0 or (since and value == 0):
                            back, since = back + value, since + 1
                    usual = max(total / count, back / max(since, 1) / 2)
                    for step in range(len(later)):
                        if not np.isnan(later[step]):
                            sold[kind, step] += later[step] / usual
                            seen[kind, step] += 1
        before[i], runs[i] = total / max(count, 1), run


def levels_by_keys(
    level: np.ndarray, known: np.ndarray, pools: Sequence[np.ndarray]
) -> tuple[np.ndarray, float]:
    """Every series' level as its pools' effects tell it, and the variance of the log about that."""
    logs = np.log(np.where(known, level, 1))
    fitted = np.full(len(level), logs[known].mean())
    sums = [summing(codes) * known for codes in pools]
    effects = [np.zeros(total.shape[0]) for total in sums]
    for _ in range(_SWEEPS):
        for k, (codes, total) in enumerate(zip(pools, sums, strict=True)):
            step = (total @ (logs - fitted) - _PRIOR_SERIES * effects[k]) / (
                total.sum(axis=1) + _PRIOR_SERIES
            )
            effects[k], fitted = effects[k] + step, fitted + step[codes]
    free = max(known.sum() - sum(len(each) - 1 for each in effects), known.sum() / 4)
    variance = (np.square(logs - fitted)[known].sum() + 1) / (free + 1)
    if len(pools) > 1:
        fitted += _from_neighbours(logs - fitted, known, pools)
    return np.exp(fitted) * level[known].sum() / np.exp(fitted[known]).sum(), float(variance)


def _from_neighbours(
    left: np.ndarray, known: np.ndarray, pools: Sequence[np.ndarray]
) -> np.ndarray:
    """Stores whose other products depart alike from the effects will do so in this one too."""
    crossed = [(a, b) for a in pools for b in pools if len(np.unique(a * len(a) + b)) == len(a)]
    guess = np.zeros(len(left))
    for rows, columns in crossed[:2]:
        table, seen = np.zeros((2, rows.max() + 1, columns.max() + 1))
        table[rows, columns], seen[rows, columns] = left * known, known
        wanted, at = np.unique(rows[~known], return_inverse=True)
        unit = table / np.sqrt(np.square(table).sum(axis=1, keepdims=True) + 1e-9)
        alike = (unit[wanted] @ unit.T).clip(0) ** _NEIGHBOURS
        guess[~known] += (alike @ table / (alike @ seen + 0.05))[at, columns[~known]] / 2
    return guess
