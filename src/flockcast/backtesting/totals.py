"""Accuracy of forecasts that are added up over key columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from flockcast.backtesting.metrics import SCORES, Errors, change_scales, score_table
from flockcast.backtesting.window import Window
from flockcast.forecasting.totals import Level, level_name
from flockcast.panel import Panel
from flockcast.panel.lookup import key_codes, key_table


def level_scores(panel: Panel, windows: Sequence[Window], levels: Sequence[Level]) -> pd.DataFrame:
    """`level`, then the scores of each method's totals at that level."""
    if not levels:
        return pd.DataFrame(columns=["level", *SCORES])
    codes = {level_name(keys): key_codes(key_table("totals", panel.keys, keys)) for keys in levels}
    summed: dict[str, list[Window]] = {name: [] for name in codes}
    for window in windows:
        history = panel.window(window.history.start, window.history.stop).demand
        for name, parts in codes.items():
            summed[name].append(_added_up(window, history, parts))
    tables = {name: score_table(Errors.by_method(summed[name])) for name in summed}
    return pd.concat(tables, names=["level"]).reset_index(level="level").reset_index(drop=True)


def _added_up(window: Window, history: np.ndarray, parts: np.ndarray) -> Window:
    def total(values: np.ndarray) -> np.ndarray:
        return pd.DataFrame(values, copy=False).groupby(parts).sum(min_count=1).to_numpy()

    # A forecast whose actual is unknown stays out of its total, or it would count as an error.
    unscored = np.isnan(window.actual)
    points = {name: total(np.where(unscored, np.nan, f)) for name, f in window.points.items()}
    scales = change_scales(total(history))
    return replace(window, actual=total(window.actual), points=points, scales=scales)
