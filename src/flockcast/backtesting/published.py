"""`flockcast.score`."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flockcast.backtesting.distribution import interval_ends, score_series
from flockcast.backtesting.notes import on_unscored
from flockcast.backtesting.pairing import paired
from flockcast.backtesting.roles import NAIVE
from flockcast.backtesting.scorecard import Scorecard
from flockcast.backtesting.totals import Totals, TotalsOption
from flockcast.backtesting.window import QuantileScore, Window, shown_demand
from flockcast.errors import InputError, Message, option
from flockcast.forecasting import naive_forecast
from flockcast.panel import Panel
from flockcast.panel.calendar import show_time
from flockcast.reading import as_panel
from flockcast.reading.published import Published, interval_column, quantile_column, read_published
from flockcast.runtime.checks import listed, whole_number
from flockcast.runtime.memory import require
from flockcast.runtime.types import Readable, Tabular
from flockcast.runtime.wording import count, quoted, some
from flockcast.version import __version__

_OWN_COLUMNS = ("unique_id", "ds", "cutoff", "y")  # of `Scorecard.forecasts`


class _Run(NamedTuple):
    """The forecasts of one cutoff, by column, shaped (n, h) and NaN where there is none."""

    cutoff: Hashable
    columns: dict[str, np.ndarray]


def score(
    forecasts: Tabular | Sequence[Tabular],
    actuals: Panel | Readable,
    baseline: str | None = None,
    *,
    columns: Iterable[str] | str | None = None,
    cutoff_col: Hashable | None = None,
    totals: TotalsOption = None,
    season_length: int | None = None,
) -> Scorecard:
    """Give a backtest's scores, verdict and page to forecasts that were made earlier or elsewhere.

    Seasonal naive is worked out at each cutoff, and scored beside them.

    Args:
        forecasts: A frame, a file or a command's output folder, or a list of those. Each has
            `unique_id` or the data's id columns, the dates, and a column for each forecast.
            Columns such as `mine-lo-80`, `mine-hi-80` and `mine-q-95` are intervals and quantiles.
        actuals: A `Panel`, or anything that `read` takes with no options. It should include the
            history before the cutoffs, by which errors are scaled.
        baseline: The column that the others are measured against, such as the forecast before
            people changed it. A blank in another column then means no change.
        columns: The columns to score. By default every column of numbers that has no other role.
        cutoff_col: The column with the last date that each forecast knew, by default "cutoff". A
            table without one was made just before its first date.
        totals: As in `backtest`.
        season_length: Periods in a season, for seasonal naive. By default from the frequency.

    Examples:
        >>> sales = fc.datasets.simulate(20, 60).panel
        >>> published = fc.forecast(sales.window(0, 56), h=4)
        >>> published["final"] = published["flockcast"] * 2
        >>> fc.score(published, sales, baseline="flockcast").verdict.use
        'flockcast'
    """
    panel = as_panel(actuals)
    season = panel.calendar.season_length if season_length is None else season_length
    season, summed = whole_number("season_length", season), Totals.of(panel, totals)
    named = listed(columns) and listed([*listed(baseline), *listed(columns)])
    sources = forecasts if isinstance(forecasts, list | tuple) else [forecasts]
    tables = [
        read_published(panel, source, "forecasts", columns=named, cutoff_col=cutoff_col)
        for source in sources
    ]
    notes = [note for table in tables for note in table.notes]
    scored = _methods(tables, baseline, notes)
    runs = _runs(panel, tables)
    notes += _fill_blanks(runs.values(), scored, baseline)
    level = tuple(sorted({each for table in tables for each in table.level}))
    quantiles = tuple(sorted({each for table in tables for each in table.quantiles}))

    if unknowing := [show_time(run.cutoff) for origin, run in runs.items() if not origin]:
        notes.append(
            f"The actuals start after the cutoff {', '.join(unknowing)}. So that window has no "
            "scaled errors, its steps count from their first date, and seasonal naive is left "
            "out. Include the history to get those."
        )
    windows = []
    for origin, (cutoff, bands) in runs.items():
        points = {name: bands.pop(name) for name in scored}
        history, h = panel.window(0, origin), points[scored[0]].shape[1]
        if NAIVE not in scored and not unknowing:
            naive = np.nan_to_num(naive_forecast(history, h, season))  # 0 with no history
            points[NAIVE] = np.where(np.isnan(points[scored[0]]), np.nan, naive)
        demand = shown_demand(panel, origin, h)
        window = paired(
            history.demand,
            demand,
            points,
            bands,
            summed,
            span=slice(0, origin),
            cutoff=cutoff,
            season_length=season,
        )
        windows.append(replace(window, quantile_scores=(*_bands(window, level, quantiles),)))
    if all(np.isnan(window.actual).all() for window in windows):
        raise _nothing_to_score(panel)

    settings = {
        "baseline": baseline,
        "columns": scored,
        "cutoff_col": cutoff_col,
        "totals": [list(keys) for keys in summed.levels],
        "season_length": season,
    }
    return Scorecard(
        panel=panel,
        windows=tuple(windows),
        summed=summed,
        level=level,
        quantiles=quantiles,
        named_baseline=baseline,
        settings=settings,
        version=__version__,
        notes=tuple(dict.fromkeys([*notes, *on_unscored(panel, windows)])),
    )


def _nothing_to_score(panel: Panel) -> InputError:
    return InputError(
        f"No forecast has a known actual: the actuals run from {panel.calendar.span}. "
        "Give actuals that reach past a cutoff."
    )


def _methods(tables: Sequence[Published], baseline: str | None, notes: list[str]) -> list[str]:
    """The columns to score. With no baseline to stand in, a column must be in every table."""
    if not tables:
        raise InputError(option("forecasts"), " is empty. Give a table of forecasts.")
    every = list(dict.fromkeys(name for table in tables for name in table.points))
    shared = [name for name in every if all(name in table.points for table in tables)]
    if baseline is not None and baseline not in shared:
        raise InputError(
            option("baseline", baseline),
            f" is not a column of forecasts in every table. Choose from {some(shared)}.",
        )
    if taken := [name for name in every if name in _OWN_COLUMNS]:
        raise InputError(f"A column of forecasts cannot be named {some(taken)}. Rename it.")
    if not shared:
        raise InputError(f"The tables share none of {some(every)}. Name the columns alike.")
    if baseline is None and (odd := [name for name in every if name not in shared]):
        notes.append(f"Left out {some(odd)}, which only some of the tables have.")
    return shared if baseline is None else every


def _runs(panel: Panel, tables: Sequence[Published]) -> dict[int, _Run]:
    """The forecasts by how many of the panel's periods they knew, earliest first."""
    origins = [table.origins[table.windows] for table in tables]
    steps = [table.periods - origin for table, origin in zip(tables, origins, strict=True)]
    if not (h := max(step.max(initial=-1) for step in steps) + 1):
        raise _nothing_to_score(panel)
    names = dict.fromkeys(name for table in tables for name in (*table.points, *table.bands))
    distinct = np.unique(np.concatenate(origins))
    need = 8 * len(panel) * h * len(distinct) * (len(names) + 3)
    require(need, f"Scoring {count(len(distinct), 'cutoff')}", "Score fewer at a time.")
    cubes = {name: np.full((len(distinct), len(panel), h), np.nan) for name in names}
    filled = np.zeros((len(distinct), len(panel), h), bool)
    cutoffs: dict[int, Hashable] = {}
    for table, origin, step in zip(tables, origins, steps, strict=True):
        cells, before = (np.searchsorted(distinct, origin), table.series, step), filled.sum()
        filled[cells] = True
        if filled.sum() - before < len(step):
            raise InputError(
                "Two forecasts of the same series and date have their cutoffs in the same period. "
                "Keep the later one, or give each a column of its own."
            )
        for name, values in (table.points | table.bands).items():
            cubes[name][cells] = values
        cutoffs |= dict(zip(table.origins, table.cutoffs, strict=True))
    return {
        int(origin): _Run(cutoffs[origin], {name: cube[place] for name, cube in cubes.items()})
        for place, origin in enumerate(distinct)
    }


def _fill_blanks(runs: Iterable[_Run], methods: list[str], baseline: str | None) -> Iterator[str]:
    """Give every method the same rows, in place: blanks take the baseline, or blank the others."""
    unchanged, partial = dict.fromkeys(methods, 0), 0
    for _, columns in runs:
        for name in methods if baseline is not None else ():
            blank = np.isnan(columns[name]) & ~np.isnan(columns[str(baseline)])
            columns[name][blank] = columns[str(baseline)][blank]
            unchanged[name] += int(blank.sum())
        blanks = np.isnan([columns[name] for name in methods])
        partial += int((blanks.any(axis=0) & ~blanks.all(axis=0)).sum())
        for name in methods:
            columns[name][blanks.any(axis=0)] = np.nan
    for name, rows in unchanged.items():
        if rows:
            yield f"{quoted(name)} is blank in {count(rows, 'row')}, where the baseline stands."
    if partial:
        note = f"Left out {count(partial, 'row')} in which some forecasts are blank."
        remedy = Message(" If a blank means no change, name the ", option("baseline"), ".")
        yield note + remedy if baseline is None else note


def _bands(
    window: Window, level: Sequence[float], quantiles: Sequence[float]
) -> Iterator[QuantileScore]:
    """The scores of the columns of intervals and quantiles."""
    for method in window.points:
        names = {probability: quantile_column(method, probability) for probability in quantiles}
        names = {p: name for p, name in names.items() if name in window.intervals}
        for percent in level:
            for side, probability in zip(("lo", "hi"), interval_ends(percent), strict=True):
                names.setdefault(probability, interval_column(method, side, percent))
        for probability, name in sorted(names.items()):
            if name in window.intervals:
                yield from score_series(window, method, probability, window.intervals[name])
