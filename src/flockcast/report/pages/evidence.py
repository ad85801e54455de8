"""The sections of a backtest or a scorecard on accuracy."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from flockcast.backtesting import Backtest, Finding, Judged, Scorecard, describe
from flockcast.report import wording
from flockcast.report.charts import accuracy, theme
from flockcast.report.charts.bars import signed_bars
from flockcast.report.charts.chart import Chart
from flockcast.report.charts.methods import method_label
from flockcast.report.content import Advice, Answer, Block, Column, DataTable, Section
from flockcast.report.pages.selection import telling_keys
from flockcast.report.pages.totals import total_name

_BARS = 12
# The extremes among groups smaller than this are mostly luck.
_TELLING_SIZE = 5


def is_backtest(result: Judged) -> bool:
    """Whether the forecasts were made for the test, and not published earlier."""
    return isinstance(result, Backtest) or not isinstance(result, Scorecard)


def tests_pooling(result: Judged) -> bool:
    return is_backtest(result) and (result.focus, result.baseline) == ("flockcast", "per_series")


def answers(findings: Iterable[Finding]) -> list[Answer]:
    return [
        Answer(each.question, each.short, each.outcome, f"{wording.sentence_case(each.detail)}.")
        for each in findings
    ]


def scores(result: Judged) -> DataTable:
    table = result.standings.merge(result.scores, on="method")
    others = table["method"] != result.baseline
    ranges = [
        f"{wording.change(row.lo)} to {wording.change(row.hi)}" if np.isfinite(row.lo) else ""
        for row in table.assign(lo=table["lo"].where(others)).itertuples()
    ]
    change = Column(
        "Change in error",
        table["change"].where(others),
        wording.change,
        f"against {result.baseline}",
        tones=table["outcome"].tolist(),
        notes=ranges,
    )
    columns = [
        _methods(result, table),
        *([change] if others.any() else []),
        Column("Error", table["rmsse"], wording.score, "RMSSE"),
        Column("Absolute error", table["mase"], wording.score, "MASE"),
        Column("Share of volume missed", table["wape"], wording.percent, "WAPE"),
        Column("Bias", table["bias"], wording.change, "+ is too high"),
    ]
    caption = (
        "Lower is better. An error of 1 is as large as a series’ usual change from one period to "
        f"the next. {result.verdict.basis}"
    )
    return DataTable("Scores", columns, caption, folded_at=20)


def gain_columns(result: Scorecard, gains: pd.DataFrame) -> list[Column]:
    error = Column("Error", gains["rmsse"], wording.score, "RMSSE")
    if result.focus == result.baseline:
        return [error]
    hint = f"against {result.baseline}"
    return [error, Column("Change in error", gains["change"], wording.change, hint)]


def by_window(result: Judged) -> Chart:
    errors = _errors(result, "window")
    return accuracy.error_lines(
        "Error by window", errors, wording.dates(errors.index), "Data up to"
    )


def by_step(result: Judged) -> Chart:
    errors = _errors(result, "step")
    axis = f"{wording.period_name(result.calendar.freq).capitalize()}s ahead"
    return accuracy.error_lines("Error by horizon", errors, [str(s) for s in errors.index], axis)


def over_time(result: Judged) -> Section:
    blocks: list[Block | None] = [by_window(result), by_step(result)]
    intro = (
        "Each window compares what was forecast from the data up to a date with what then "
        "happened. Lower is better."
    )
    return Section("Accuracy", "Does it hold across windows and horizons?", intro, blocks)


def where_it_helps(result: Scorecard, by_group: pd.DataFrame | None) -> Section | None:
    if result.focus == result.baseline:
        return None
    blocks: list[Block | None] = [None if by_group is None else _group_gains(by_group)]
    keys = [key for key in telling_keys(result.panel) if key in result.key_columns]
    by_key = {key: result.gains_by_key(key).set_index("key").rename(wording.text) for key in keys}
    blocks += [_gains(f"By {key}", gains) for key, gains in by_key.items()]
    if by_key:
        parts = pd.concat(by_key).sort_values("n_series", ascending=False, kind="stable")
        names = [total_name([key], [value]) for key, value in parts.index]
        columns = [
            Column("Key", parts.index.get_level_values(0)),
            Column("Value", parts.index.get_level_values(1), opens="total", targets=names),
            Column("Series", parts["n_series"], wording.whole),
            *gain_columns(result, parts),
        ]
        blocks.append(DataTable("By your own keys", columns, folded_at=8, wide=False))
    intro = (
        f"The error of {describe(result.focus)}, against that of {describe(result.baseline)}. "
        "Parts with few series swing by chance, so read these as hints rather than as proof."
    )
    title = f"Where {'pooling' if tests_pooling(result) else result.focus} helps and hurts"
    return Section("Where", title, intro, blocks) if any(blocks) else None


def totals(result: Judged) -> Section | None:
    table = result.scores_by("level")
    own = table[table["method"] == result.focus].set_index("level")
    if own["n_series"].max() < 2:
        return None
    errors = table.pivot(index="level", columns="method", values="wrmsse").reindex(own.index)
    lowest = errors.round(3).eq(errors.round(3).min(axis=1), axis=0)
    columns = [
        Column("Level", own.index),
        Column("Count", own["n_series"], wording.whole),
        Column("Volume missed", own["wape"], wording.percent, result.focus),
        Column("Bias", own["bias"], wording.change, result.focus),
        *(
            Column(
                method,
                errors[method],
                wording.score,
                "error",
                tones=np.where(lowest[method], "better", ""),
            )
            for method in result.standings["method"]
        ),
    ]
    caption = "The error is the RMSSE, weighted by volume. The lowest at each level is marked."
    findings = result.verdict.findings[len(result.comparisons) :]
    blocks = [
        Advice("", "", answers(findings), wide=True) if findings else None,
        DataTable("Accuracy of totals", columns, caption, folded_at=20),
    ]
    intro = "Noise cancels in a sum, but an error that many series share does not."
    return Section("Totals", "How good are the totals?", intro, blocks)


def overrides(result: Scorecard) -> Section | None:
    table = result.overrides
    if table.empty:
        return None
    added = table["value_added"]
    tones = np.select([added > 0, added < 0], ["better", "worse"], "")
    columns = [
        Column("Forecast", table["method"]),
        Column("Changes", table["direction"]),
        Column("Count", table["rows"], wording.whole),
        Column("Helped", table["helped"], wording.share, "of the changes"),
        Column("Missed before", table["baseline_missed"], wording.amount, "units"),
        Column("Missed after", table["missed"], wording.amount, "units"),
        Column("Value added", added, wording.amount, "units", tones=tones),
    ]
    intro = (
        f"The periods in which a forecast differs from {result.baseline}, and what came of that."
    )
    blocks = [DataTable("Upward and downward changes", columns)]
    return Section("Overrides", "What the overrides added", intro, blocks)


def _methods(result: Judged, table: pd.DataFrame) -> Column:
    methods = table["method"].tolist()
    return Column(
        "Method",
        [method_label(method) for method in methods],
        tones=["strong" if method == result.verdict.use else "" for method in methods],
        notes=["" if describe(method) == method else method for method in methods],
    )


def _errors(result: Judged, part: str) -> pd.DataFrame:
    table = result.scores_by(part)
    errors = table.pivot(index=table.columns[0], columns="method", values="rmsse")
    return errors.loc[table.iloc[:, 0].unique(), result.standings["method"]]


def _group_gains(by_group: pd.DataFrame) -> Chart | None:
    sizeable = by_group[by_group["n_series"] >= _TELLING_SIZE]
    groups = sizeable if len(sizeable) >= _BARS else by_group
    which = "" if len(groups) == len(by_group) else f" with {_TELLING_SIZE} series or more"
    return _gains("By group", groups.rename("Group {}".format), which)


def _gains(title: str, gains: pd.DataFrame, which: str = "") -> Chart | None:
    change = gains["change"].dropna().sort_values(kind="stable")
    if len(change) < 2:
        return None
    caption = f"Less error for {(change < 0).sum():,} of {len(change):,}{which}."
    if len(change) > _BARS:
        between = pd.Series({f"… {len(change) - _BARS:,} more": np.nan})
        change = pd.concat([change.iloc[: _BARS // 2], between, change.iloc[-_BARS // 2 :]])
    return signed_bars(
        title, list(change.index), change, {"Helps": theme.BETTER, "Hurts": theme.WORSE}, caption
    )
