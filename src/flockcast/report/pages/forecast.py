"""The forecast page: what needs a look, the totals, every series, and what moves them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from flockcast.backtesting import describe
from flockcast.forecasting import Forecast
from flockcast.panel import Calendar
from flockcast.reading.published import quantile_column
from flockcast.report import wording
from flockcast.report.catalogue import catalogue
from flockcast.report.charts.bars import bars
from flockcast.report.content import (
    Block,
    Card,
    Catalogue,
    Column,
    DataTable,
    EntryChart,
    Figure,
    Figures,
    Gallery,
    Opens,
    Page,
    Section,
    Summary,
)
from flockcast.report.pages import effects, selection
from flockcast.report.pages import review as reviewing
from flockcast.report.pages.ahead import Ahead, Horizon, Rows
from flockcast.report.pages.closing import closing, left_out_section
from flockcast.report.pages.membership import Membership
from flockcast.report.pages.totals import EVERYTHING, Level, Totals

if TYPE_CHECKING:
    from plotly.graph_objects import Figure as PlotlyFigure

_USUAL_LEVEL = 80


def summary(result: Forecast) -> Summary:
    return _summary(Ahead(result), result.review())


def page(result: Forecast, *, review: pd.DataFrame | None = None) -> Page:
    ahead, panel = Ahead(result), result.history
    review = result.review() if review is None else review
    rows, ids, totals = ahead.order, panel.ids[ahead.order], Totals(panel, result.levels)
    listed = [*totals.series_columns(rows), *ahead.figures(lambda values: values[rows])]
    columns = [*listed, reviewing.series_column(review, ids)]
    catalogues: dict[Opens, Catalogue] = {"total": _totals(ahead, totals)}
    if result.grouping is not None:
        membership = Membership(result.grouping.to_frame(), panel)
        columns += membership.series_columns(ids)
        catalogues["group"] = membership.catalogue([])
    catalogues["series"] = _series(ahead, columns)
    sections = [
        reviewing.section(review),
        _by_key(ahead, totals),
        _largest(ahead, listed),
        effects.section(result.effects, ahead.factors, ahead.covariates)
        if ahead.is_explained
        else None,
        _blend(result.weights) if ahead.is_explained else None,
        left_out_section(result.left_out, "These have no forecast."),
        closing(panel, result.notes, result.settings, catalogues),
    ]
    return Page(_summary(ahead, review), sections, catalogues)


def plot(result: Forecast, *, ids: object = None) -> "PlotlyFigure":
    ahead, known = Ahead(result), result.history.ids
    rows = selection.chosen_rows(known, ids, ahead.order, "ids")
    return ahead.chart(lambda values: values[rows]).grid(known[rows].astype(str))


def _series(ahead: Ahead, columns: list[Column]) -> Catalogue:
    """The series that were left out come last, with nothing but their reason."""
    left_out = ahead.result.left_out["unique_id"]

    def of(values: np.ndarray) -> np.ndarray:
        return np.pad(values[ahead.order], ((0, len(left_out)), (0, 0)), constant_values=np.nan)

    charts = [ahead.chart(of), *ahead.explanations(of, summed=False)]
    names = [*ahead.panel.ids[ahead.order], *left_out]
    return catalogue("series", names, columns, lambda _: charts, "the largest")


def _totals(ahead: Ahead, totals: Totals) -> Catalogue:
    levels = [ahead.result.summed(level.codes) for level in totals.levels]
    columns = {name: np.vstack([level[name] for level in levels]) for name in levels[0]}
    return totals.catalogue(
        ahead.figures(totals.summed),
        ahead.chart(totals.summed, columns),
        *ahead.explanations(totals.summed, summed=True),
    )


def _summary(ahead: Ahead, review: pd.DataFrame) -> Summary:
    def quantiles(ends: list[float]) -> np.ndarray:
        total = ahead.result.cumulative(ahead.h, by=[], quantiles=ends).iloc[0]
        return total[[quantile_column(ahead.methods[0], end) for end in ends]].to_numpy()

    everything = partial(np.nansum, keepdims=True)
    return first_screen(
        ahead, everything, quantiles, len(review), len(ahead.panel), ahead.panel.calendar
    )


def first_screen(
    ahead: Horizon,
    everything: Rows,
    quantiles: Callable[[list[float]], np.ndarray] | None,
    n_flagged: int,
    n_series: int,
    calendar: Calendar,
) -> Summary:
    """`everything` gives the grand total's row, and `quantiles` those of its whole horizon."""
    total, interval = wording.amount(everything(ahead.total)[0]), ""
    if quantiles is not None:
        level = min(ahead.options.level, default=_USUAL_LEVEL)
        low, high = map(wording.amount, quantiles([0.5 - level / 200, 0.5 + level / 200]))
        interval = f"{level:g}% interval {low} to {high}"
    first, last = wording.dates(ahead.dates[[0, -1]])
    headline = f"The forecast for the next {ahead.span} comes to {total} in all."
    figures = [
        Figure(total, "Forecast total", interval),
        *(Figure(each.texts(1)[0], each.label, each.hint) for each in ahead.changes(everything)),
        Figure(f"{n_flagged:,}", "Series to review", f"of {n_series:,}"),
    ]
    blocks: list[Block] = [Figures(figures), EntryChart("total", EVERYTHING, "All series together")]
    dates = first if ahead.h == 1 else f"{first} to {last}"
    gloss = f"This is {describe(ahead.methods[0])}, for {dates}."
    return Summary("Forecast", selection.span(n_series, calendar), headline, blocks, gloss)


def _largest(ahead: Ahead, columns: list[Column]) -> Section:
    ids = ahead.panel.ids[ahead.order]
    cards = [
        Card(str(name), wording.shortened(str(name), 80), wording.amount(ahead.total[row]), [])
        for name, row in zip(ids[: selection.MAX_CARDS], ahead.order, strict=False)
    ]
    caption = f"The largest series, each with its total for the next {ahead.span}."
    blocks: list[Block] = [
        Gallery("series", cards, caption, folded_at=6),
        DataTable("Every series, largest first", [Column("Series", ids, opens="series"), *columns]),
    ]
    intro = "Choose a series, or search for one, to see it in full."
    return Section("Series", "Series by series", intro, blocks)


def _level_table(ahead: Ahead, level: Level) -> DataTable:
    order = np.argsort(-np.abs(level.summed(ahead.total)), kind="stable")
    columns = [
        level.column(order),
        Column("Series", np.bincount(level.codes)[order], wording.whole),
        Column("Forecast", level.summed(ahead.total)[order], wording.amount),
        *ahead.changes(lambda values: level.summed(values)[order]),
    ]
    return DataTable(f"By {level.label}", columns, wide=False)


def _by_key(ahead: Ahead, totals: Totals) -> Section | None:
    tables = [_level_table(ahead, level) for level in totals.keyed]
    intro = f"These cover the next {ahead.span}. Choose one to see it by period, with its series."
    return Section("Totals", "Totals by your own keys", intro, tables) if tables else None


def _blend(weights: Mapping[str, float]) -> Section | None:
    used = sorted((item for item in weights.items() if item[1] >= 0.005), key=lambda item: -item[1])
    if len(used) < 2:
        return None
    names, shares = zip(*used, strict=True)
    chart = bars("Share of the blend", names, shares, wording.share, "")
    intro = (
        "A series’ forecast draws on its own history, and on series that behave like it. "
        "A backtest shows how far to trust it."
    )
    return Section("Blend", "What the forecast is made of", intro, [chart])
