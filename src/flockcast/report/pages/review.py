"""The forecast page's first section: the series that need a person's look."""

import pandas as pd

from flockcast.forecasting.review import sums_by_reason
from flockcast.report import wording
from flockcast.report.content import Block, Card, Column, DataTable, Gallery, Notes, Section

_CARDS = 12


def section(review: pd.DataFrame) -> Section:
    """`review` is what `Forecast.review` gives."""
    intro = "The most volume at stake comes first. Choose a series to see it in full."
    blocks: list[Block] = [_ranked(review), _gallery(review), by_reason(sums_by_reason(review))]
    if review.empty:
        intro = "Every series was checked against its recent sales."
        blocks = [Notes("Nothing stands out", [], wide=True)]
    return Section("Review", "What needs a look", intro, blocks)


def series_column(review: pd.DataFrame, ids: pd.Index) -> Column:
    """Each series' reason, by which a search finds it too."""
    return Column("Review", review.set_index("unique_id")["reason"].reindex(ids))


def _ranked(review: pd.DataFrame) -> DataTable:
    columns = [
        Column("Series", review["unique_id"], opens="series"),
        Column("Reason", review["reason"]),
        Column("At stake", review["size"], wording.amount, "units"),
        Column("What was seen", review["detail"]),
    ]
    return DataTable(f"{len(review):,} series", columns, in_views="Why it needs a look")


def _gallery(review: pd.DataFrame) -> Gallery:
    cards = [
        Card(str(row.unique_id), wording.shortened(str(row.unique_id), 80), row.reason, [])
        for row in review.iloc[:_CARDS].itertuples()
    ]
    return Gallery("series", cards, folded_at=3)


def by_reason(sums: pd.DataFrame) -> DataTable:
    """`sums` is what `sums_by_reason` gives."""
    sums = sums.sort_values("sum", ascending=False, kind="stable")
    columns = [
        Column("Reason", sums.index),
        Column("Series", sums["size"], wording.whole),
        Column("At stake", sums["sum"], wording.amount, "units"),
    ]
    return DataTable("By reason", columns)
