"""A backtest's scores worked out from its long table, one series and window at a time."""

import numpy as np
import pandas as pd


def scores(rows: pd.DataFrame, history: pd.DataFrame, method: str) -> dict[str, float]:
    """`rows` is any part of `.forecasts`, and `history` is the whole long frame."""
    rmsse, mase = [], []
    for (series, cutoff), cell in rows.groupby(["unique_id", "cutoff"], observed=True):
        past = history[(history.unique_id == series) & (history.ds <= cutoff)].sort_values("ds")
        change, error = np.diff(past.y.dropna()), (cell[method] - cell.y).to_numpy()
        if change.any():
            rmsse.append(np.sqrt(np.mean(error**2) / np.mean(change**2)))
            mase.append(np.mean(np.abs(error)) / np.mean(np.abs(change)))
    error, volume = rows[method] - rows.y, rows.y.abs().sum()
    return {
        "rmsse": np.mean(rmsse),
        "mase": np.mean(mase),
        "wape": error.abs().sum() / volume,
        "bias": error.sum() / volume,
        "rows": len(rows),
    }
