"""The pages of a run by partitions. They show sums, and leave single series to the tables."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np
import pandas as pd

from flockcast.panel import Panel
from flockcast.partitioned.scores import SplitScores
from flockcast.partitioned.totals import SplitForecast, SummedLevel
from flockcast.report import wording
from flockcast.report.catalogue import catalogue
from flockcast.report.content import Catalogue, Column, DataTable, Opens, Page, Section
from flockcast.report.pages import backtest, calibration, evidence, forecast, review
from flockcast.report.pages.ahead import Horizon
from flockcast.report.pages.closing import closing
from flockcast.report.pages.totals import total_name
from flockcast.runtime.wording import count


def page(
    result: SplitForecast | SplitScores, *, partitions: pd.DataFrame, notes: Sequence[str]
) -> Page:
    """`partitions` has each one's `partition` and `n_series`."""
    n_series = int(partitions["n_series"].sum())
    made = (
        _forecast(result, n_series)
        if isinstance(result, SplitForecast)
        else _backtest(result, n_series)
    )
    settings = result.options.to_dict()
    if isinstance(result, SplitScores):
        settings |= {"methods": result.methods, "n_windows": len(result.histories)}
    last = [_partitions(partitions), closing(None, notes, settings, made.catalogues)]
    return replace(made, sections=[*made.sections, *last])


def _backtest(result: SplitScores, n_series: int) -> Page:
    summary = backtest.first_screen(result, n_series, len(result.histories), result.options.h)
    over_time = evidence.over_time(result) if result.scores["rmsse"].count() else None
    return Page(summary, [evidence.totals(result), over_time, calibration.section(result)], {})


def _forecast(result: SplitForecast, n_series: int) -> Page:
    """Each total stands as a series of its own, the broadest first."""
    order = np.argsort(
        [len(level.sums.rows) + bool(level.keys) for level in result.levels], kind="stable"
    )
    levels, columns = [result.levels[at] for at in order], [result.columns[at] for at in order]
    texts = [[[*map(wording.text, row)] for row in level.values] for level in levels]
    names = [
        total_name(level.keys, row) for level, own in zip(levels, texts, strict=True) for row in own
    ]
    past, sizes = (
        np.concatenate([level.sums[name] for level in levels]) for name in ("past", "series")
    )
    panel = Panel(past, pd.Index(names), result.calendar.window(-past.shape[1], None))
    stacked = {name: np.vstack([own[name] for own in columns]) for name in columns[0]}
    ahead = Horizon(panel, stacked, result.options.names, result.options)

    chart = replace(
        ahead.chart(np.asarray), caption="Unknown values count as nothing in past totals."
    )
    listed = [Column("Series", sizes, wording.whole), *ahead.figures(np.asarray)]
    catalogues: dict[Opens, Catalogue] = {
        "total": catalogue("total", names, listed, lambda _: chart, "the broadest")
    }
    tables, start = [], 1
    for level, own in zip(levels[1:], texts[1:], strict=True):
        ranks = np.argsort(-np.abs(ahead.total[start : start + len(own)]), kind="stable")
        label, rows, start = " and ".join(map(str, level.keys)), start + ranks, start + len(own)
        shown = [
            Column(
                label,
                [", ".join(own[at]) for at in ranks],
                opens="total",
                targets=[names[at] for at in rows],
            ),
            Column("Series", sizes[rows], wording.whole),
            Column("Forecast", ahead.total[rows], wording.amount),
            *ahead.changes(itemgetter(rows)),
        ]
        tables.append(DataTable(f"By {label}", shown, wide=False))

    flagged = result.sums["review"]
    reasons = pd.DataFrame(flagged.trimmed, [*flagged.rows], ["size", "sum"])
    grand = partial(_whole_horizon, levels[0], ahead) if result.is_joint else None
    summary = forecast.first_screen(
        ahead, itemgetter([0]), grand, int(reasons["size"].sum()), n_series, result.calendar
    )
    where = "The review table beside this page names each series."
    intro = f"These cover the next {ahead.span}. Choose one to see it by period."
    sections = [
        Section("Review", "What needs a look", where, [review.by_reason(reasons)])
        if len(reasons)
        else None,
        Section("Totals", "Totals by your own keys", intro, tables) if tables else None,
    ]
    return Page(summary, sections, catalogues)


def _whole_horizon(total: SummedLevel, ahead: Horizon, chances: list[float]) -> np.ndarray:
    return total.quantiles(ahead.methods[0], chances, None, ahead.h)[0]


def _partitions(table: pd.DataFrame) -> Section:
    columns = [
        Column("Partition", table["partition"]),
        Column("Series", table["n_series"], wording.whole),
        Column("File number", table["part"], wording.whole),
    ]
    intro = "Single series are in the tables beside this page, with a file for each partition."
    blocks = [DataTable(count(len(table), "partition"), columns, wide=False)]
    return Section("Partitions", "How the data was split", intro, blocks)
