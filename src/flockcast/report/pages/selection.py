"""Which of a panel's series and periods a page shows, and the keys that describe them."""

import numpy as np
import pandas as pd

from flockcast.errors import InputError, option
from flockcast.panel import Calendar, Panel
from flockcast.report import wording
from flockcast.report.charts import series
from flockcast.report.charts.chart import Chart
from flockcast.runtime.checks import listed
from flockcast.runtime.wording import some

# More points than this blur together in a small chart.
MAX_PERIODS = 208
MAX_CARDS = 60
PLOTTED = 8


def scope(panel: Panel) -> list[str]:
    return span(len(panel), panel.calendar)


def span(n_series: int, calendar: Calendar) -> list[str]:
    first, last = wording.dates(calendar.dates[[0, -1]])
    return [f"{n_series:,} series", calendar.rhythm.partition(" (")[0], f"{first} to {last}"]


def recent(panel: Panel, rows: np.ndarray, periods: int = MAX_PERIODS) -> Chart:
    return series.history(panel.calendar.dates[-periods:], panel.sales[rows, -periods:])


def lead_in(panel: Panel, h: int) -> int:
    """How many periods to show before a forecast: enough to judge it by, without dwarfing it."""
    return min(max(4 * h, 3 * panel.calendar.season_length // 2, 24), MAX_PERIODS)


def year_before(panel: Panel, h: int) -> np.ndarray:
    """The position of the period a year before each of the next `h`, or -1 if there is none."""
    bounds, known = panel.calendar.bounds(h), len(panel.calendar)
    if bounds is None:
        return np.full(h, -1)
    starts, ends = bounds.T
    # 52 weeks keep the weekday, and from a month's middle they reach the same month.
    wanted = (starts + (ends - starts) / 2)[known:] - np.timedelta64(364, "D")
    places = np.searchsorted(starts, wanted, side="right") - 1
    return np.where(places < known, places, -1)


def volumes(panel: Panel) -> np.ndarray:
    """Each series' size in the periods that the charts show."""
    return np.nansum(np.abs(panel.sales[:, -MAX_PERIODS:]), axis=1)


def largest_first(panel: Panel) -> np.ndarray:
    return np.argsort(-volumes(panel), kind="stable")


def chosen_rows(known: pd.Index, wanted: object, default: np.ndarray, name: str) -> np.ndarray:
    """The positions that a `.plot()` option names, or else the first few of `default`."""
    if wanted is None:
        return default[:PLOTTED]
    wanted = list(listed(wanted))
    rows = known.get_indexer(wanted)
    if not len(rows) or (rows < 0).any():
        absent = [each for each, row in zip(wanted, rows, strict=True) if row < 0]
        raise InputError(
            option(name),
            f" must name one or more of {some(known, 5)}. Not found: {some(absent, 5)}.",
        )
    return rows


def telling_keys(panel: Panel, most: int = 4) -> list[str]:
    """The key columns that sort series into kinds, rather than name or measure each one."""
    kinds = {name: panel.keys[name].nunique() for name in panel.keys}
    return [
        name
        for name, different in kinds.items()
        if 1 < different < len(panel) and not _is_measure(panel.keys[name])
    ][:most]


def _is_measure(column: pd.Series) -> bool:
    return pd.api.types.is_float_dtype(column) and bool((column.dropna() % 1 != 0).any())
