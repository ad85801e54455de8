"""Totals over key columns. They are sums of the series' forecasts, so they always add up."""

from typing import Any

import pandas as pd

from flockcast.forecasting.labels import key_table
from flockcast.panel import Panel


def add_up(frame: pd.DataFrame, panel: Panel, keys: Any) -> pd.DataFrame:
    """Sum a long frame's values by `keys`, cutoff and date. No keys gives the grand total."""
    table = key_table(panel, keys).iloc[panel.ids.get_indexer(frame["unique_id"])]
    times = [name for name in ("cutoff", "ds") if name in frame]
    bounds = frame.filter(regex=r"-(lo|hi)-[\d.]+$").columns  # a sum of bounds is no bound
    rows = frame.drop(columns=["unique_id", *bounds]).reset_index(drop=True)
    rows = pd.concat([table.reset_index(drop=True), rows], axis=1)
    return rows.groupby([*table, *times], dropna=False, observed=True).sum().reset_index()
