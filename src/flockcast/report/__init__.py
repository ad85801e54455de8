"""Pages, plots and notebook views of results. Results reach these through `runtime.views`."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pandas as pd

from flockcast.errors import InputError
from flockcast.report.charts.alignment import plot_alignment
from flockcast.report.content import Page
from flockcast.report.markup import fragment_html, page_html
from flockcast.runtime.atomic import replacing
from flockcast.runtime.types import FilePath
from flockcast.runtime.views import Plottable

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from flockcast.forecasting import Forecast
    from flockcast.grouping import Grouping
    from flockcast.panel import Panel

__all__ = ["notebook_view", "plot", "plot_alignment", "write_assignments", "write_page"]

# Each result's module in `pages`. It has `plot` and `summary`, and `page` if the result has one.
# Going by name spares a page the import of every other verb.
_PAGES = {
    "Forecast": "forecast",
    "Grouping": "grouping",
    "Hierarchy": "hierarchy",
    "LeadLag": "leadlag",
    "Panel": "panel",
    "PreferenceScan": "scan",
    "Representatives": "representatives",
    "Scorecard": "backtest",
    "Solution": "solution",
    "SplitForecast": "partitions",
    "SplitScores": "partitions",
}


def plot(result: "Plottable | Forecast", **options: object) -> "Figure":
    """A Plotly figure of `result`. docs/reports.md lists each result's options."""
    return _view(result, "plot")(result, **options)


def notebook_view(result: "Plottable | Forecast") -> str:
    """A short HTML summary of `result`, with no scripts."""
    return fragment_html(_view(result, "summary")(result))


def write_page(result: "Plottable | Forecast", path: FilePath, **options: object) -> None:
    """Write `result` as one self-contained HTML page. A failure leaves `path` as it was."""
    _write(_view(result, "page")(result, **options), path)


def write_assignments(
    placed: pd.DataFrame, grouping: "Grouping", panel: "Panel", path: FilePath
) -> None:
    """Write the page for `placed`, which is `grouping.assign(panel)`."""
    _write(_module("assignments").page(placed, grouping, panel), path)


def _write(page: Page, path: FilePath) -> None:
    html = page_html(page)
    with replacing(path) as draft:
        draft.write_bytes(html)


def _module(name: str) -> ModuleType:
    return import_module(f"flockcast.report.pages.{name}")


def _view(result: "Plottable | Forecast", view: str) -> Callable[..., Any]:
    for kind in type(result).__mro__:
        if kind.__name__ in _PAGES:
            module = _module(_PAGES[kind.__name__])
            if hasattr(module, view):
                return getattr(module, view)
    raise InputError(
        f"A {type(result).__name__} has no {view}. Pass the result of a verb such as fc.backtest."
    )
