"""The page of a backtest, or of forecasts scored by `score`: the verdict, then its evidence."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from flockcast.backtesting import Backtest, Judged, Scorecard
from flockcast.errors import InputError, option
from flockcast.report import wording
from flockcast.report.catalogue import catalogue
from flockcast.report.charts import accuracy
from flockcast.report.charts.chart import Chart
from flockcast.report.charts.flows import group_flows
from flockcast.report.charts.forecasts import Outlook, forecasts, outlook_columns
from flockcast.report.content import (
    Advice,
    Block,
    Card,
    Catalogue,
    Column,
    DataTable,
    Figure,
    Figures,
    Gallery,
    Opens,
    Page,
    Section,
    Summary,
)
from flockcast.report.pages import calibration, evidence, selection, stability
from flockcast.report.pages.closing import closing, left_out_section
from flockcast.report.pages.membership import Membership
from flockcast.report.pages.totals import Totals
from flockcast.runtime.checks import one_of
from flockcast.runtime.wording import count

if TYPE_CHECKING:
    from plotly.graph_objects import Figure as PlotlyFigure

_WORST = 12
_WINDOWS_DRAWN = 6
_POOLING = (
    "Pooling means that a series’ forecast also learns from related series, such as the same "
    "product in other stores. A per-series forecast sees only its own past."
)


def summary(result: Scorecard) -> Summary:
    return first_screen(result, len(result.panel), len(result.windows), result.h)


def first_screen(result: Judged, n_series: int, n_windows: int, h: int) -> Summary:
    verdict, tested = result.verdict, evidence.is_backtest(result)
    span = wording.duration(h, result.calendar.freq)
    windows = f"{count(n_windows, 'test window' if tested else 'cutoff')} of {span}"
    findings = verdict.findings[: len(result.comparisons)]  # the rest are about the totals
    blocks: list[Block | None] = [
        _sizes(result),
        Advice("What to use", verdict.advice, evidence.answers(findings)),
        _standings(result) if result.standings["change"].count() > 1 else None,
        evidence.scores(result),
    ]
    return Summary(
        "Backtest report" if tested else "Forecast scores",
        [*selection.span(n_series, result.calendar), windows],
        verdict.headline,
        blocks,
        _POOLING if evidence.tests_pooling(result) else "",
    )


def page(result: Scorecard) -> Page:
    rows, totals = _worst_first(result), Totals(result.panel, result.levels)
    ids = result.panel.ids[rows]
    scored = result.gains_by("series").merge(result.worst(len(ids)).drop(columns="rmsse"))
    scored = scored.set_index("unique_id").reindex(ids)
    columns = [
        *totals.series_columns(rows),
        Column("Missed", scored["missed"], wording.amount, "units"),
        Column("Volume missed", scored["wape"], wording.percent, "WAPE"),
        Column("Bias", scored["bias"], wording.change),
        *evidence.gain_columns(result, scored),
    ]
    worst = _worst(scored, [Column("Series", ids, opens="series"), *columns])
    catalogues: dict[Opens, Catalogue] = {
        "total": totals.catalogue([], _forecasts(result, totals.summed, ()))
    }
    by_group, groups = None, []
    if isinstance(result, Backtest):
        membership = Membership(result.grouping.to_frame(), result.panel)
        by_group = result.gains_by("group").set_index("group").reindex(membership.groups.index)
        gains = evidence.gain_columns(result, by_group)
        catalogues["group"] = membership.catalogue(gains)
        columns += membership.series_columns(ids)
        which = "These are from the latest window. "
        if not any(result.pooled_in_groups):
            which += "They did not prove real, so no forecast used them. "
        groups = [
            membership.section(catalogues["group"], gains, which),
            stability.section(result) if len(by_group) else None,
        ]
    catalogues["series"] = catalogue(
        "series", ids, columns, lambda n: _series_chart(result, rows[:n]), "the most missed"
    )
    sections = [
        evidence.overrides(result),
        evidence.totals(result),
        evidence.over_time(result) if result.scores["rmsse"].count() else None,
        evidence.where_it_helps(result, by_group),
        calibration.section(result),
        *groups,
        worst,
        _unscored(result, ids[scored["missed"].isna()]),
        closing(result.panel, result.notes, result.settings, catalogues),
    ]
    return Page(summary(result), sections, catalogues)


def plot(result: Scorecard, *, kind: str | None = None, ids: object = None) -> "PlotlyFigure":
    kind = kind or ("methods" if ids is None else "series")
    if kind == "series":
        known = result.panel.ids
        rows = selection.chosen_rows(known, ids, _worst_first(result), "ids")
        return _series_chart(result, rows).grid(known[rows].astype(str))
    charts: dict[str, Callable[[Scorecard], Chart]] = {
        "methods": _standings,
        "windows": evidence.by_window,
        "steps": evidence.by_step,
        "bias": calibration.bias,
        "flows": _flows,
    }
    one_of("kind", kind, [*charts, "series"])
    return charts[kind](result).figure()


def _standings(result: Judged) -> Chart:
    return accuracy.standings(result.standings, result.baseline)


def _flows(result: Scorecard) -> Chart:
    if isinstance(result, Backtest) and (chart := group_flows(result.flows)):
        return chart
    raise InputError(
        "Flows need a backtest with groups in two windows or more. Raise ", option("n_windows"), "."
    )


def _sizes(result: Judged) -> Figures:
    """How large the errors are. The verdict only says how they compare."""
    scores = result.scores_by("level").set_index(["level", "method"])
    series, total = (scores.loc[level] for level in scores.index.unique("level")[[0, -1]])

    def figure(label: str, figures: pd.Series, shown: Callable[[float], str]) -> Figure:
        methods = dict.fromkeys([result.focus, result.baseline])
        note = ", against ".join(
            f"{shown(figures[method])} for {method}" if place else f"for {method}"
            for place, method in enumerate(methods)
        )
        return Figure(shown(figures[result.focus]), label, note)

    return Figures(
        [
            figure("Volume missed, series by series", series["wape"], wording.percent),
            figure("Volume missed in the grand total", total["wape"], wording.percent),
            figure("Bias, where plus is too high", series["bias"], wording.change),
        ]
    )


def _worst_first(result: Scorecard) -> np.ndarray:
    """Every series' row, by the volume missed. Those with no score come last."""
    ids = result.panel.ids
    worst = ids.get_indexer(result.worst(len(ids))["unique_id"])
    return np.concatenate([worst, np.setdiff1d(np.arange(len(ids)), worst)])


def _series_chart(result: Scorecard, rows: np.ndarray) -> Chart:
    return _forecasts(result, lambda values: values[rows], result.level)


def _forecasts(
    result: Scorecard, of: Callable[[np.ndarray], np.ndarray], levels: Sequence[float]
) -> Chart:
    """`of` picks or sums the rows of an array by series."""
    windows = result.windows[-_WINDOWS_DRAWN:]
    methods = list(dict.fromkeys([result.focus, result.baseline]))
    outlooks = []
    for window in windows:
        arrays = {**window.points, **window.intervals}
        wanted = [name for name in outlook_columns(methods, levels) if name in arrays]
        columns = {name: of(arrays[name]) for name in wanted}
        outlooks.append(Outlook(window.cutoff, result.dates_of(window), columns))
    start = max(windows[0].history.stop - selection.lead_in(result.panel, result.h), 0)
    span = slice(start, windows[-1].history.stop + result.h)
    dates, actual = result.panel.calendar.dates[span], of(result.panel.sales[:, span])
    return forecasts(dates, actual, outlooks, methods, levels)


def _worst(scored: pd.DataFrame, columns: list[Column]) -> Section | None:
    cards = [
        Card(
            str(row.Index),
            wording.shortened(str(row.Index), 80),
            f"{wording.amount(row.missed)} missed",
            [
                f"{wording.share(row.wape)} of its volume, bias {wording.change(row.bias)}"
                if np.isfinite(row.wape)
                else "Every actual was zero"
            ],
        )
        for row in scored.dropna(subset="missed").iloc[:_WORST].itertuples()
    ]
    intro = (
        "The forecasts missed the most volume in these. Look for promotions, stock-outs, launches "
        "and faults in the data."
    )
    blocks: list[Block] = [
        Gallery("series", cards, folded_at=6),
        DataTable("Every series", columns),
    ]
    return Section("Worst series", "The series missed by most", intro, blocks) if cards else None


def _unscored(result: Scorecard, ids: pd.Index) -> Section | None:
    reasons = np.where(
        ids.isin(result.launches["unique_id"]),
        "began after the cutoff, so it had no forecast",
        "had no period with both a forecast and an actual",
    )
    table = pd.DataFrame({"unique_id": ids, "reason": reasons})
    return left_out_section(table, "These have no score of their own.")
