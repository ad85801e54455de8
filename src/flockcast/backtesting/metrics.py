"""RMSSE, MASE, WAPE and bias over any division of a backtest's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from flockcast.backtesting.window import Cells
from flockcast.runtime.blocks import map_threads, row_blocks

SCORES = ("method", "n_series", "rmsse", "mase", "wape", "bias", "rows")

# Changes this small beside a series' level are rounding, and would blow up a scaled error.
_ROUNDING = 1e-12


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """`top / bottom`, and NaN where `bottom` is not positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def change_scales(history: np.ndarray) -> np.ndarray:
    """Mean absolute and mean squared change from one known value to the next, shaped (2, n).

    Both are NaN for a series that never changed, so it has no scaled error.
    """
    if not history.shape[1]:
        return np.full((2, len(history)), np.nan)
    return np.hstack(list(map_threads(_block_scales, row_blocks(history.shape, 2**18), history)))


def _block_scales(rows: slice, history: np.ndarray) -> np.ndarray:
    values = history[rows]
    known = ~np.isnan(values)
    counts, run = known.sum(axis=1), values[known]  # every row's known values, end to end
    held, scales = counts > 0, np.full((2, len(values)), np.nan)
    starts = (counts.cumsum() - counts)[held]
    change = np.empty_like(run)
    np.subtract(run[1:], run[:-1], out=change[1:])
    change[starts] = 0
    sums = np.stack([np.add.reduceat(f(change, out=change), starts) for f in (np.abs, np.square)])
    means, level = ratio(sums, counts[held] - 1), np.maximum.reduceat(np.abs(run, out=run), starts)
    scales[:, held] = np.where(means[0] > _ROUNDING * level, means, np.nan)
    return scales


@dataclass(frozen=True, eq=False)
class Errors:
    """One method's errors, summed over the steps of each series or total in each window, (W, n)."""

    rows: np.ndarray
    volume: np.ndarray
    absolute: np.ndarray
    signed: np.ndarray
    rmsse: np.ndarray
    mase: np.ndarray

    @classmethod
    def by_method(cls, windows: Sequence[Cells], steps: slice = slice(None)) -> dict[str, "Errors"]:
        """Each method's errors over some `steps` of the horizon."""
        actual = np.stack([window.actual[:, steps] for window in windows])
        scales = np.stack([window.scales for window in windows])
        unscored = np.isnan(actual)
        rows, volume = _over_steps(~unscored), _over_steps(np.where(unscored, 0.0, np.abs(actual)))

        def of(method: str) -> "Errors":
            error = np.stack([window.points[method][:, steps] for window in windows]) - actual
            error[unscored] = 0
            absolute = _over_steps(np.abs(error))
            rmsse = np.sqrt(ratio(_over_steps(error**2), rows) / scales[:, 1])
            mase = ratio(absolute, rows) / scales[:, 0]
            return cls(rows, volume, absolute, _over_steps(error), rmsse, mase)

        return {method: of(method) for method in windows[0].points}


def _over_steps(cells: np.ndarray) -> np.ndarray:
    """`sum` is several times slower along so short an axis."""
    return np.einsum("wnh->wn", cells, dtype=np.result_type(cells, int))


def weighted_rmsse(windows: Sequence[Cells], errors: Errors) -> np.ndarray:
    """Each row's part in its level's RMSSE, weighted by volume: (W, n), NaN where it has none."""
    shares = np.stack([window.shares for window in windows])
    return np.where(shares > 0, shares * errors.rmsse, np.nan)


def level_table(
    windows: Sequence[Cells], errors: Mapping[str, Errors], level_of: np.ndarray, names: list[str]
) -> pd.DataFrame:
    """`level`, then the columns of `score_table`, and `wrmsse`."""
    table = score_table(errors, level_of)
    parts = {method: weighted_rmsse(windows, of) for method, of in errors.items()}

    def mean(level: int, method: str) -> float:
        own = parts[method][:, level_of == level]
        n_windows = (~np.isnan(own)).any(axis=1).sum()
        return np.nansum(own) / n_windows if n_windows else np.nan

    table["wrmsse"] = np.array([mean(*row) for row in table["method"].items()], float)
    return table.set_axis(pd.Index(names, name="level")[table.index]).reset_index()


def score_table(errors: Mapping[str, Errors], codes: np.ndarray | int = 0) -> pd.DataFrame:
    """Scores of each method in each part. `codes` broadcasts to (W, n) and numbers the parts.

    The index holds the part's code. Cells coded -1, and parts with no scored row, are left out.
    """
    rows = next(iter(errors.values())).rows
    codes = np.broadcast_to(codes, rows.shape)
    counted = (rows > 0) & (codes >= 0)
    part, parts = pd.factorize(codes[counted], sort=True)
    n = rows.shape[1]
    n_series = np.bincount(pd.unique(part * n + np.nonzero(counted)[1]) // n)

    def total(cells: np.ndarray) -> np.ndarray:
        return np.bincount(part, cells[counted])

    def mean(cells: np.ndarray) -> np.ndarray:
        known = ~np.isnan(cells)
        return ratio(total(np.where(known, cells, 0.0)), total(known))

    def scores(of: Errors) -> list[np.ndarray]:
        volume = total(of.volume)
        wape, bias = ratio(total(of.absolute), volume), ratio(total(of.signed), volume)
        return [n_series, mean(of.rmsse), mean(of.mase), wape, bias, total(rows).astype(np.int64)]

    by_method = zip(*map(scores, errors.values()), strict=True)
    columns = [list(errors) * len(parts), *(np.column_stack(score).ravel() for score in by_method)]
    return pd.DataFrame(dict(zip(SCORES, columns, strict=True)), parts.repeat(len(errors)))
