"""Pages, plots and notebook views of results. Results reach these through `runtime.views`."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

from flockcast.errors import InputError
from flockcast.report.charts.alignment import plot_alignment
from flockcast.report.markup import fragment_html, page_html
from flockcast.runtime.atomic import replacing

__all__ = ["notebook_view", "plot", "plot_alignment", "write_page"]

# Each result's module in `pages`. It has `plot` and `summary`, and `page` if the result has one.
# Going by name spares a page the import of every other verb.
_PAGES = {
    "Backtest": "backtest",
    "Forecast": "forecast",
    "Grouping": "grouping",
    "Hierarchy": "hierarchy",
    "LeadLag": "leadlag",
    "Panel": "panel",
    "PreferenceScan": "scan",
    "Representatives": "representatives",
    "Solution": "solution",
}


def plot(result: Any, **options: Any) -> Any:
    """A Plotly figure of `result`. docs/reports.md lists each result's options."""
    return _view(result, "plot")(result, **options)


def notebook_view(result: Any) -> str:
    """A short HTML summary of `result`, with no scripts."""
    return fragment_html(_view(result, "summary")(result))


def write_page(result: Any, path: str | os.PathLike[str]) -> None:
    """Write `result` as one self-contained HTML page. A failure leaves `path` as it was."""
    html = page_html(_view(result, "page")(result))
    with replacing(path) as draft:
        draft.write_bytes(html.encode("utf-8", "replace"))


def _view(result: Any, view: str) -> Callable[..., Any]:
    for kind in type(result).__mro__:
        if kind.__name__ in _PAGES:
            module = import_module(f"flockcast.report.pages.{_PAGES[kind.__name__]}")
            if hasattr(module, view):
                return getattr(module, view)
    raise InputError(
        f"A {type(result).__name__} has no {view}. Pass the result of a verb such as fc.backtest."
    )
