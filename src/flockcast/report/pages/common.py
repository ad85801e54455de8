"""What every page says about its data: the scope, the series to search, and the closing notes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from flockcast import __version__
from flockcast.errors import InputError
from flockcast.panel import Panel
from flockcast.panel.calendar import rhythm_name
from flockcast.report import wording
from flockcast.report.catalogue import catalogue
from flockcast.report.charts import series
from flockcast.report.charts.chart import Chart
from flockcast.report.content import Catalogue, Column, Facts, Figure, Notes, Opens, Section, Table
from flockcast.runtime.checks import listed
from flockcast.runtime.wording import at_most, count, some

# More points than this blur together in a small chart.
MAX_PERIODS = 208
MAX_CARDS = 60
PLOTTED = 8
_MAX_KEYS = 4


def scope(panel: Panel) -> list[str]:
    first, last = wording.dates(panel.calendar.dates[[0, -1]])
    rhythm = rhythm_name(panel.calendar.freq).partition(" (")[0]
    return [f"{len(panel):,} series", rhythm, f"{first} to {last}"]


def recent(panel: Panel, rows: np.ndarray, periods: int = MAX_PERIODS) -> Chart:
    return series.history(panel.calendar.dates[-periods:], panel.values[rows, -periods:])


def lead_in(panel: Panel, h: int) -> int:
    """How many periods to show before a forecast: enough to judge it by, without dwarfing it."""
    return min(max(4 * h, 3 * panel.calendar.season_length // 2, 24), MAX_PERIODS)


def volumes(panel: Panel) -> np.ndarray:
    """Each series' size in the periods that the charts show."""
    return np.nansum(np.abs(panel.values[:, -MAX_PERIODS:]), axis=1)


def largest_first(panel: Panel) -> np.ndarray:
    return np.argsort(-volumes(panel), kind="stable")


def chosen_rows(known: pd.Index, wanted: Any, default: np.ndarray, option: str) -> np.ndarray:
    """The positions that a `.plot()` option names, or else the first few of `default`."""
    if wanted is None:
        return default[:PLOTTED]
    wanted = list(listed(wanted))
    rows = known.get_indexer(wanted)
    if not len(rows) or (rows < 0).any():
        absent = [name for name, row in zip(wanted, rows, strict=True) if row < 0]
        raise InputError(
            f"{option} must name one or more of {some(known, 5)}. Not found: {some(absent, 5)}."
        )
    return rows


def telling_keys(panel: Panel) -> list[str]:
    """The key columns that sort series into kinds, rather than name or measure each one."""
    kinds = {name: panel.keys[name].nunique() for name in panel.keys}
    return [
        name
        for name, different in kinds.items()
        if 1 < different < len(panel) and not _is_measure(panel.keys[name])
    ][:_MAX_KEYS]


def key_columns(panel: Panel, rows: np.ndarray) -> list[Column]:
    return [Column(str(name), panel.keys[name].iloc[rows].tolist()) for name in telling_keys(panel)]


def series_catalogue(
    panel: Panel, rows: np.ndarray, columns: list[Column], first: str
) -> Catalogue:
    """The series at `rows`, each with its keys, `columns` and its recent history."""
    columns = [*key_columns(panel, rows), *columns]
    return catalogue("series", panel.ids[rows], columns, lambda n: recent(panel, rows[:n]), first)


def blank(title: str) -> Any:
    """A figure that says why there is nothing to draw."""
    return Chart(
        title, [], {"xaxis": {"visible": False}, "yaxis": {"visible": False}}, height=0
    ).figure()


def certificate(gap: float | None) -> Figure:
    if gap is None or not np.isfinite(gap):
        return Figure(wording.UNKNOWN, "Room to improve", "no bound was worked out")
    return Figure(at_most(gap), "Room to improve", "at most, for any choice of exemplars")


def convergence(converged: bool, sweeps: int) -> Figure:
    return Figure("Yes" if converged else "No", "Settled", f"after {count(sweeps, 'sweep')}")


def left_out(table: pd.DataFrame, intro: str) -> Section | None:
    if table.empty:
        return None
    columns = [
        Column("Series", table["unique_id"], opens="series"),
        Column("Reason", table["reason"]),
    ]
    return Section("Left out", "Series left out", intro, [Table(f"{len(table):,} series", columns)])


def closing(
    panel: Panel | None,
    notes: Iterable[str],
    settings: Mapping[str, Any],
    catalogues: Mapping[Opens, Catalogue],
) -> Section:
    """The last section of every page: the data, what to bear in mind, and how to run it again."""
    notes, read = list(notes), None
    run = {"flockcast version": __version__}
    if panel is not None:
        summary = panel.summary()
        read = Facts("The data", dict(summary.facts))
        notes = [*summary.notes, *notes]
        run["Data fingerprint"] = panel.fingerprint
    if omissions := [line for each in catalogues.values() for line in each.omissions]:
        notes.append(" ".join([*omissions, "The CSV tables written with it hold everything."]))
    blocks = [
        Notes("Notes", list(dict.fromkeys(notes)), wide=True) if notes else None,
        read,
        Facts("Settings", run | _flattened(settings)),
    ]
    intro = "What was read, and what this result was made with."
    return Section("Data", "Data notes and settings", intro, blocks)


def _is_measure(column: pd.Series) -> bool:
    return pd.api.types.is_float_dtype(column) and bool((column.dropna() % 1 != 0).any())


def _flattened(settings: Mapping[str, Any]) -> dict[str, str]:
    """The settings that are set, as text."""
    flat: dict[str, str] = {}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            inner = _flattened(value)
            flat |= {name if key == "name" else key: text for key, text in inner.items()}
        elif isinstance(value, Sequence) and not isinstance(value, str):
            flat |= {name: wording.shortened(", ".join(map(str, value)), 400)} if value else {}
        elif value is not None:
            flat[name] = str(value)
    return flat
