"""Totals over key columns. They are sums of the series' forecasts, so they always add up."""

from typing import Any

import numpy as np
import pandas as pd

from flockcast.panel import Panel
from flockcast.panel.lookup import key_codes, key_table
from flockcast.runtime.checks import listed

Level = tuple[str, ...]


def total_levels(panel: Panel, totals: Any) -> tuple[Level, ...]:
    """The `totals` option as sets of key columns. The grand total, which has none, is added."""
    levels = () if totals is None else tuple(dict.fromkeys([*map(listed, listed(totals)), ()]))
    for keys in levels:
        key_table("totals", panel.keys, keys)
    return levels


def level_name(keys: Level) -> str:
    return "+".join(map(str, keys)) or "total"


def add_up(
    points: dict[str, np.ndarray], panel: Panel, dates: pd.Index, levels: tuple[Level, ...]
) -> pd.DataFrame:
    """`level`, the key columns, `ds`, and the sum of each of `points`, shaped (series, dates).

    A key column that is itself named "level" becomes `level_key`.
    """
    tables = []
    for keys in levels:
        table = key_table("totals", panel.keys, keys)
        codes = key_codes(table)
        # As objects, so that whole-number keys stay whole beside the blanks of other levels.
        rows = table.iloc[np.unique(codes, return_index=True)[1].repeat(len(dates))].astype(object)
        sums = {
            name: pd.DataFrame(values).groupby(codes).sum().to_numpy().ravel()
            for name, values in points.items()
        }
        summed = pd.DataFrame({"ds": dates.take(np.arange(len(rows)) % len(dates)), **sums})
        tables.append(pd.concat([rows.reset_index(drop=True), summed], axis=1))
    joined = pd.concat(tables, ignore_index=True)
    named = pd.Series([level_name(keys) for keys in levels], name="level")
    keyed = list(dict.fromkeys(name for keys in levels for name in keys))
    names = named.repeat([len(table) for table in tables]).reset_index(drop=True)
    columns = joined[[*keyed, "ds", *points]].rename(columns={"level": "level_key"})
    return pd.concat([names, columns], axis=1)
