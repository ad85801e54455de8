"""The table that `forecast` returns."""

import os
from typing import Any, ClassVar

import pandas as pd

from flockcast.grouping import Grouping
from flockcast.panel import Panel
from flockcast.runtime.views import renderer


class Forecast(pd.DataFrame):
    """A frame of `unique_id, ds` and a column a method. Frames derived from it are plain ones.

    Attributes:
        history: The panel that was forecast.
        grouping: The groups that flockcast found or was given, or None.
        methods: The names of the point forecasts' columns.
        level: The levels of the intervals.
        weights: The share of each ingredient in the `flockcast` column.
        totals: `level`, the key columns, `ds` and each method's sum, if totals were asked for.
        notes: What was left out, or could not be pooled.
        settings: The options that it was made with, as plain values.
    """

    _metadata: ClassVar = [
        "history",
        "grouping",
        "methods",
        "level",
        "weights",
        "totals",
        "notes",
        "settings",
    ]

    history: Panel
    grouping: Grouping | None
    methods: tuple[str, ...]
    level: tuple[float, ...]
    weights: dict[str, float]
    totals: pd.DataFrame | None
    notes: tuple[str, ...]
    settings: dict[str, Any]

    def plot(self, **options: Any) -> Any:
        """Draw some series with their forecasts and intervals, and return the figure."""
        return renderer("plot")(self, **options)

    def to_html(self, path: str | os.PathLike[str] | None = None, **options: Any) -> str | None:
        """Write a self-contained page to `path`. With no path, give pandas' HTML table."""
        if path is None:
            return super().to_html(**options)
        return renderer("write_page")(self, path, **options)
