"""The `forecast` job."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import flockcast as fc
from flockcast.cli.jobs.done import Done, Options
from flockcast.cli.jobs.grouping import find_or_update
from flockcast.cli.jobs.settling import settle
from flockcast.cli.options import FURTHER_TABLES, GROUPING, SIMILARITY, STATE
from flockcast.cli.terminal import Terminal
from flockcast.errors import InputError
from flockcast.panel import Panel
from flockcast.panel.calendar import show_time
from flockcast.runtime.checks import whole_number
from flockcast.runtime.memory import require
from flockcast.runtime.wording import count

if TYPE_CHECKING:  # other commands need not wait for the forecaster to load
    from flockcast.forecasting import Forecast

ORDER_TO = (0.5, 0.95)  # the quantiles over a lead time, unless others are asked for
_PATH_ROW_BYTES = 80  # with its id and date, and the copy that is written


def forecast(panel: Panel, options: Options, terminal: Terminal) -> Done:
    settle(panel, options, 1, terminal)
    asked = asked_tables(panel, options)
    grouped = _groups(panel, options, terminal)
    with terminal.stage("Forecasting"):
        ahead = fc.forecast(panel, **options)
        review = ahead.review(asked.get("previous"))
        tables = {"forecasts": dated(ahead), "review": review, "outliers": ahead.outliers}
        tables |= {"effects": ahead.effects, **further_tables(ahead, asked)}
        if ahead.totals is not None:
            tables["totals"] = ahead.totals
        if ahead.grouping is not None:
            tables |= grouped.tables if grouped else ahead.grouping.tables()
    sums = pd.DataFrame(ahead).groupby("ds", sort=False)[list(ahead.methods)].sum()
    shown = sums.set_axis(sums.index.map(show_time)).add_prefix("total ").reset_index()
    lines = [
        *(grouped.lines if grouped else []),
        f"Forecast {len(ahead) // len(sums):,} series for {count(len(sums), 'period')}, "
        f"{shown['ds'].iloc[0]} to {shown['ds'].iloc[-1]}.",
    ]
    if len(reasons := review["reason"].value_counts()):
        listed = ", ".join(f"{reason} ({number:,})" for reason, number in reasons.items())
        lines.append(f"The review lists {len(review):,} series that need a look: {listed}.")
    page, save = partial(ahead.to_html, review=review), grouped.save if grouped else None
    return Done(tables, page, shown, lines, ahead.notes, save, total_formats(shown.iloc[:, 1:]))


def total_formats(totals: pd.DataFrame) -> dict[str, str]:
    return dict.fromkeys(totals, ",.0f" if totals.abs().max(axis=None) > 1e3 else ",.2f")


def asked_tables(panel: Panel, options: Options) -> Options:
    """Take out the options of the further tables, and check them before the fit takes its time."""
    asked = {o.keyword: options.pop(o.keyword) for o in FURTHER_TABLES if o.keyword in options}
    if "previous" in asked and not asked["previous"].exists():
        raise InputError(f"There is no {asked['previous']}. On a first run, leave out --previous.")
    if "paths" in asked:
        rows = whole_number("paths", asked["paths"]) * len(panel) * options["h"]
        require(_PATH_ROW_BYTES * rows, "The table of paths", "Lower --paths.")
        asked["seed"] = whole_number("seed", asked.get("seed", 0), 0)
    elif "seed" in asked:
        raise InputError("--seed is for the draws of --paths. Give that too.")
    if (lead := asked.get("periods")) is not None and lead not in panel.keys:
        if not (lead.isdecimal() and 1 <= int(lead) <= options["h"]):
            raise InputError(
                f"--lead-time takes a number from 1 to the horizon, {options['h']}, or a column "
                f"with one number for each series, and not {lead!r}."
            )
        asked["periods"] = int(lead)
    return asked


def _groups(panel: Panel, options: Options, terminal: Terminal) -> Done | None:
    """Find or update the groups, if any option asks to. Those options give way to `groups`."""
    finders = [o for o in (*SIMILARITY, *GROUPING, *STATE) if o.keyword in options]
    finding = {o.keyword: options[o.keyword] for o in finders}
    if not (finders := [o for o in finders if o.keyword != "season_length"]):
        return None
    if "groups" in options:
        raise InputError(
            f"--groups gives the groups, so {finders[0].flags[0]} has none to find. Drop one."
        )
    for finder in finders:
        del options[finder.keyword]
    if "state" not in finding:  # a state keeps its own settings
        finding.setdefault("borrow", False)
    options["groups"], grouped = find_or_update(panel, finding, terminal)
    return grouped


def further_tables(ahead: "Forecast", asked: Options) -> dict[str, pd.DataFrame]:
    tables = {}
    if asked.get("components"):
        tables["components"] = ahead.components()
    if (lead := asked.get("periods")) is not None:
        chances = ahead.quantiles or ORDER_TO
        tables["cumulative"] = ahead.cumulative(lead, quantiles=chances)
        if ahead.levels:
            tables["cumulative_totals"] = _cumulative_totals(ahead, lead, chances)
    if "paths" in asked:
        paths = ahead.paths(asked["paths"], asked["seed"])
        path, row = np.divmod(np.arange(paths.size), len(ahead))
        cells = {name: ahead[name].array.take(row) for name in ("unique_id", "ds")}
        tables["paths"] = pd.DataFrame({"path": path + 1, **cells, "y": paths.ravel()})
    return tables


def _cumulative_totals(
    ahead: "Forecast", lead: int | str, chances: tuple[float, ...]
) -> pd.DataFrame:
    """Laid out as `totals` is, with `periods` in place of `ds`."""
    assert ahead.totals is not None
    tables = [
        ahead.cumulative(lead, list(keys), chances)
        .astype(dict.fromkeys(keys, object))
        .rename(columns={"level": "level_key"})
        for keys in ahead.levels
    ]
    names = ahead.totals["level"].unique()
    joined = pd.concat(tables, keys=names, names=["level"]).reset_index("level")
    sums = list(tables[-1])  # the grand total has no keys
    return joined[[*joined.columns.drop(sums), *sums]].reset_index(drop=True)


def dated(ahead: "Forecast") -> pd.DataFrame:
    """With the cutoff and the keys, the table can be published as it is, and scored later."""
    panel = ahead.history
    table = pd.DataFrame(ahead).assign(cutoff=panel.calendar.dates[-1])
    keys = panel.keys.drop(columns="unique_id", errors="ignore")
    keys = keys.rename(columns={name: f"own_{name}" for name in table})
    return table.join(keys.take(panel.ids.get_indexer(table["unique_id"])).set_axis(table.index))
