"""Who leads whom, as a network laid out on a line of time."""

import numpy as np
import pandas as pd

from flockcast.report import wording
from flockcast.report.charts import theme
from flockcast.report.charts.chart import Chart, literal, ranked_axis

_SERIES, _EDGES = 26, 45
_SIGNS = (
    (1, "Moves the same way", theme.BLUE, "solid"),
    (-1, "Moves the opposite way", theme.VERMILION, "dash"),
)


def network(edges: pd.DataFrame, period: str) -> Chart:
    """The surest direct edges: a row a series, and an arrow as long as its lag."""
    direct = edges[edges["direct"]] if edges["direct"].any() else edges
    head = direct.iloc[:_EDGES]
    ends, names = pd.factorize(head[["leader", "follower"]].to_numpy(object).ravel())
    fits = (ends.reshape(-1, 2) < _SERIES).all(axis=1)
    shown = head[fits]
    used, ends = np.unique(ends.reshape(-1, 2)[fits].ravel(), return_inverse=True)
    names, ends = names[used], ends.reshape(-1, 2)
    x, y = _places(ends, shown["lag"].to_numpy(float), len(names))
    traces = []
    for sign, name, colour, dash in _SIGNS:
        chosen = ends[np.sign(shown["correlation"].to_numpy()) == sign]
        if not len(chosen):
            continue
        breaks = np.full((len(chosen), 1), np.nan)
        traces.append(
            {
                "type": "scatter",
                "mode": "lines+markers",
                "name": name,
                "x": np.hstack([x[chosen], breaks]).ravel(),
                "y": np.hstack([y[chosen], breaks]).ravel(),
                "line": {"color": colour, "width": 1.3, "dash": dash},
                "marker": {
                    "symbol": "arrow",
                    "angleref": "previous",
                    "standoff": 5,
                    "size": [0, 10, 0] * len(chosen),
                    "opacity": 1,
                    "line": {"width": 0},
                },
                "hoverinfo": "skip",
            }
        )
    hovers = [literal(name) for name in names]
    for (leader, follower), edge in zip(ends, shown.itertuples(), strict=True):
        hovers[follower] += (
            f"<br>{edge.lag} behind {literal(names[leader], 40)}, "
            f"correlation {wording.fit(edge.correlation)}"
        )
    marker = {
        "size": 9,
        "color": np.where(np.isin(range(len(x)), ends[:, 1]), "white", theme.INK).tolist(),
        "line": {"color": theme.INK, "width": 1.5},
    }
    traces.append(
        {
            "type": "scatter",
            "mode": "markers",
            "x": x,
            "y": y,
            "marker": marker,
            "hovertext": hovers,
            "hoverinfo": "text",
        }
    )
    layout = {
        "xaxis": {
            "title": {"text": f"{period.capitalize()}s behind the first mover"},
            "showgrid": True,
            "dtick": max(1, round(x.max() / 8)),
        },
        "yaxis": ranked_axis(names[np.argsort(y)]) | {"showgrid": True},
    }
    caption = "Each arrow runs from a leader to a follower. A dashed one moves the opposite way."
    if len(shown) < len(edges):
        caption += f" These are the {len(shown)} surest direct leads, of {len(edges):,} in all."
    return Chart("The network", traces, layout, caption, max(200, 70 + 19 * len(names)), wide=True)


def _places(ends: np.ndarray, lags: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The times that agree best with all the lags, and rows that keep linked series together."""
    incidence = np.eye(n)[ends[:, 1]] - np.eye(n)[ends[:, 0]]
    time = np.linalg.lstsq(incidence, lags, rcond=None)[0]
    family = np.arange(n)
    for a, b in ends:
        family[np.isin(family, family[[a, b]])] = family[[a, b]].min()
    time = (time - pd.Series(time).groupby(family).transform("min").to_numpy()).round(3)
    return time, np.argsort(np.lexsort((time, family)))
