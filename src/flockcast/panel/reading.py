"""Turn a file, a frame or an array into a `Panel`."""

import os
from typing import Any

import numpy as np
import pandas as pd

from flockcast.panel.calendar import Calendar
from flockcast.panel.options import ReadOptions, listed
from flockcast.panel.panel import Panel


def read(
    source: Any,
    *,
    id_col: Any = "unique_id",
    time_col: Any = "ds",
    target_col: Any = "y",
    stockout_col: Any = None,
    **options: Any,
) -> Panel:
    """Read a long or wide frame, an array, a CSV or a Parquet file."""
    if isinstance(source, str | os.PathLike):
        parquet = str(source).endswith(".parquet")
        source = pd.read_parquet(source) if parquet else pd.read_csv(source, parse_dates=[time_col])
    if not isinstance(source, pd.DataFrame):
        source = pd.DataFrame(np.array(source, float).reshape(len(source), -1).T)
    settings = ReadOptions(listed(id_col), (time_col,), (target_col,), **options)
    if time_col not in source:
        calendar = _calendar(source.index)
        return Panel(source.to_numpy(float).T.copy(), source.columns, calendar, options=settings)
    parts = source[list(settings.id_col)]
    joined = parts.iloc[:, 0] if parts.shape[1] == 1 else parts.astype(str).agg("/".join, axis=1)
    rows, ids = pd.factorize(joined, sort=True)
    periods, dates = pd.factorize(source[time_col], sort=True)

    def spread(name: str) -> np.ndarray:
        cells = np.full((len(ids), len(dates)), np.nan)
        cells[rows, periods] = source[name].to_numpy(float)
        return cells

    others = [name for name in source if name not in ("unique_id", time_col, target_col)]
    by_series = source[others].groupby(rows)
    keys = by_series.first().loc[:, by_series.nunique().max() <= 1] if others else pd.DataFrame()
    numeric = {name: spread(name) for name in others if source[name].dtype.kind in "biuf"}
    stockouts = numeric.pop(stockout_col) > 0 if stockout_col else None
    return Panel(spread(target_col), ids, _calendar(dates), keys, numeric, stockouts, (), settings)


def _calendar(dates: pd.Index) -> Calendar:
    return Calendar(dates, pd.infer_freq(dates) if dates.dtype.kind == "M" else None)


def as_panel(data: Any) -> Panel:
    """`data` itself if it is a `Panel`, and otherwise `read(data)`."""
    return data if isinstance(data, Panel) else read(data)
