"""Forecasts and their intervals, laid over what happened. One row a series."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from flockcast.report.charts import theme
from flockcast.report.charts.chart import Chart, Trace, times
from flockcast.report.charts.methods import method_label, method_style
from flockcast.report.charts.series import band, line, over_time


class Outlook(NamedTuple):
    """What was forecast from one cutoff: (rows, h) arrays, named as a forecast's columns are."""

    dates: pd.Index
    columns: Mapping[str, np.ndarray]


def forecasts(
    dates: pd.Index, actual: np.ndarray, outlooks: Sequence[Outlook], methods: Sequence[str]
) -> Chart:
    """A line for each of `methods` in each outlook, and the intervals of the first method."""
    bands, lines = [], []
    for number, outlook in enumerate(outlooks):
        once = {"showlegend": False} if number else {}
        bands += [trace | once for trace in _intervals(outlook, methods[0])]
        lines += [trace | once for trace in _points(outlook, methods)]
    happened = line(times(dates), actual, "Actual", theme.SLATE, 1.2)
    return Chart(
        "Actuals and forecasts",
        [*bands, happened, *lines],
        over_time(dates.union(outlooks[-1].dates)),
    )


def _intervals(outlook: Outlook, method: str) -> list[Trace]:
    low, high, columns = f"{method}-lo-", f"{method}-hi-", outlook.columns
    levels = [name.removeprefix(low) for name in columns if name.startswith(low)]
    x, traces = times(outlook.dates), []
    # The widest is palest, and lies beneath the rest.
    for depth, level in enumerate(sorted(levels, key=float, reverse=True)):
        opacity = 0.36 * (depth + 1) / len(levels)
        traces += band(
            x, columns[low + level], columns[high + level], f"{level}% interval", opacity
        )
    return traces


def _points(outlook: Outlook, methods: Sequence[str]) -> list[Trace]:
    traces = []
    for position, method in enumerate(methods):
        style = method_style(method, position)["line"]
        # Its usual ink would be lost beside the actuals.
        colour = theme.VERMILION if method == "per_series" else style["color"]
        width = 1.3 if position else 2.2
        trace = line(
            times(outlook.dates), outlook.columns[method], method_label(method), colour, width
        )
        trace["line"]["dash"] = "dot" if position and style["dash"] != "solid" else "solid"
        traces.append(trace | {"legendrank": 2 + position})
    return traces[::-1]
