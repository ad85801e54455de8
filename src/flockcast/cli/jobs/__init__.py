"""Each command's own work: from a panel and options to tables, a page and a summary."""

from collections.abc import Callable
from pkgutil import resolve_name

from flockcast.cli.jobs.done import Done, Options
from flockcast.cli.terminal import Terminal
from flockcast.panel import Panel

_MODULES = {
    **dict.fromkeys(["backtest", "demo", "score"], "scoring"),
    **dict.fromkeys(["group", "assign", "represent"], "grouping"),
    "forecast": "forecasting",
    "leadlag": "leads",
}


def job(command: str) -> Callable[[Panel, Options, Terminal], Done]:
    """Imported only now, so that `inspect` and a fault in the data need not wait for it."""
    return resolve_name(f"flockcast.cli.jobs.{_MODULES[command]}:{command}")
