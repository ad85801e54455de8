"""Series over time. Each chart takes one row a series, and so stands for many."""

from typing import Any

import numpy as np
import pandas as pd

from flockcast.report.charts import theme
from flockcast.report.charts.chart import Chart, Trace, literal, times

_VALUE = "%{y:,.5~r}"


def history(dates: pd.Index, values: np.ndarray) -> Chart:
    """What happened."""
    return Chart(
        "Series", [line(times(dates), values, "Actual", theme.BLUE, 1.4)], over_time(dates)
    )


def flock(dates: pd.Index, exemplars: np.ndarray, low: np.ndarray, high: np.ndarray) -> Chart:
    """Each exemplar over the range of its members, all standardized."""
    x = times(dates)
    exemplar = line(x, exemplars, "Exemplar", theme.BLUE, 1.5, "%{y:+.1f}")
    traces = [*band(x, low, high, "Middle 80% of members", 0.36, "%{y:+.1f}"), exemplar]
    return Chart("Each exemplar over its members’ range", traces, _standardized(dates))


def overlay(dates: pd.Index, followers: np.ndarray, leaders: np.ndarray) -> Chart:
    """Followers with their leaders, which are standardized and already moved by their lags."""
    x = times(dates)
    traces = [
        line(x, leaders, "Leader, moved later by its lead", theme.ORANGE, 1.5, "%{y:+.1f}"),
        line(x, followers, "Follower", theme.BLUE, 1.5, "%{y:+.1f}"),
    ]
    return Chart("Each pair at its lag", traces, _standardized(dates))


def line(
    x: list[Any], y: np.ndarray, name: str, colour: str, width: float, shown: str = _VALUE
) -> Trace:
    # A value with no known neighbour has no line to it, and would vanish without a marker.
    known = np.pad(np.isfinite(y), ((0, 0), (1, 1)))
    isolated = (known[:, 1:-1] & ~known[:, :-2] & ~known[:, 2:]).any()
    return {
        "type": "scatter",
        "mode": "lines+markers" if isolated else "lines",
        "name": literal(name),
        "x": x,
        "y": y,
        "line": {"color": colour, "width": width},
        "marker": {"size": 7 if len(x) == 1 else width + 0.6},
        "cliponaxis": False,
        "hovertemplate": shown,
        "legendrank": 1,
    }


def band(
    x: list[Any], low: np.ndarray, high: np.ndarray, name: str, opacity: float, shown: str = _VALUE
) -> list[Trace]:
    edge = {
        "type": "scatter",
        "mode": "lines" if len(x) > 1 else "markers",
        "name": literal(name),
        "x": x,
        "connectgaps": True,
        "cliponaxis": False,
        "line": {"width": 0, "color": theme.SKY},
        "marker": {"symbol": "line-ew-open", "size": 10, "color": theme.SKY},
        "legendrank": 100,
    }
    fill = {"fill": "tonexty", "fillcolor": theme.tinted(theme.SKY, opacity)}
    return [
        edge | {"y": low, "showlegend": False, "hovertemplate": f"from {shown}"},
        edge | fill | {"y": high, "hovertemplate": f"up to {shown}"},
    ]


def over_time(dates: pd.Index) -> dict[str, Any]:
    """The layout of a chart that spans `dates`."""
    axis: dict[str, Any] = (
        {"type": "date"} if isinstance(dates, pd.DatetimeIndex) else {"tickformat": "d"}
    )
    if len(dates) > 1:
        axis["range"] = times(dates[[0, -1]])
    return {"hovermode": "x unified", "xaxis": axis}


def _standardized(dates: pd.Index) -> dict[str, Any]:
    return over_time(dates) | {"yaxis": {"showticklabels": False, "showgrid": False}}
