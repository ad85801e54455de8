"""The section of a backtest or a scorecard on bias, intervals and quantiles."""

from functools import partial

import pandas as pd

from flockcast.backtesting import Judged
from flockcast.report import wording
from flockcast.report.charts import theme
from flockcast.report.charts.bars import signed_bars
from flockcast.report.charts.chart import Chart
from flockcast.report.charts.methods import method_label
from flockcast.report.content import Block, Column, DataTable, Notes, Section

_PARTS = ["method", "level", "periods"]


def section(result: Judged) -> Section:
    tables = [_intervals(result), _coverage(result), _quantiles(result)]
    blocks: list[Block | None] = [bias(result) if result.scores["bias"].count() else None, *tables]
    if not any(tables):
        blocks.append(Notes("Interval coverage", ["These forecasts have no intervals to score."]))
    intro = (
        "Forecasts that run high build up stock, and those that run low lose sales. "
        "Safety stock relies on intervals that are as wide as they should be."
    )
    return Section("Bias", "Bias, intervals and quantiles", intro, blocks)


def bias(result: Judged) -> Chart:
    table = result.standings.merge(result.scores, on="method")
    return signed_bars(
        "Bias",
        [method_label(method) for method in table["method"]],
        table["bias"],
        {"Forecast too little": theme.PURPLE, "Forecast too much": theme.ORANGE},
        "All forecasts together against all actuals. Plus is too high.",
    )


def _intervals(result: Judged) -> DataTable | None:
    table = result.standings[["method"]].merge(result.interval_scores)
    if table.empty:
        return None
    columns = [
        Column("Method", [method_label(method) for method in table["method"]]),
        Column("Promised", table["level"] / 100, wording.share),
        Column("Inside", table["coverage"], wording.percent),
        Column("Width", table["width"], wording.amount),
        Column("Pinball", table["scaled_pinball"], wording.score, "scaled"),
    ]
    caption = "The share of actuals that fell inside each interval, beside the share promised."
    return DataTable("Interval coverage", columns, caption, wide=False)


def _coverage(result: Judged) -> DataTable | None:
    if result.coverage.empty:
        return None
    inside = _pivoted(result.coverage, "promised", "coverage")
    columns = [
        Column(f"{wording.ordinary_percent(p)} interval", inside[p], wording.percent, "held")
        for p in inside
    ]
    caption = "The share of actuals inside each interval, weighted by volume."
    parts = _parts(result, inside.index)
    return DataTable("Coverage at each level", [*parts, *columns], caption, wide=False)


def _quantiles(result: Judged) -> DataTable | None:
    if result.quantile_scores.empty:
        return None
    achieved, pinball = (
        _pivoted(result.quantile_scores, "quantile", score)
        for score in ("achieved", "scaled_pinball")
    )
    columns = [
        *_parts(result, achieved.index),
        *(Column(wording.ordinary_percent(q), achieved[q], wording.percent) for q in achieved),
        Column("Pinball", pinball.mean(axis=1), wording.score, "scaled, mean"),
    ]
    caption = (
        "The share of actuals at or below each quantile, which is the service that ordering to it "
        "would have given. Slow sellers pass the low quantiles by selling nothing. "
        "A lower pinball loss is better."
    )
    return DataTable("What each quantile achieved", columns, caption)


def _pivoted(table: pd.DataFrame, across: str, score: str) -> pd.DataFrame:
    order = pd.MultiIndex.from_frame(table[_PARTS].drop_duplicates())
    return table.pivot(index=_PARTS, columns=across, values=score).reindex(order)


def _parts(result: Judged, index: pd.MultiIndex) -> list[Column]:
    method, level, periods = (index.get_level_values(part) for part in _PARTS)
    span = partial(wording.duration, freq=result.calendar.freq)
    columns = [Column("Level", level), Column("Summed over", periods, span)]
    return columns if method.nunique() == 1 else [Column("Method", method), *columns]
