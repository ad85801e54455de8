"""The jobs that judge forecasts: `backtest`, `demo` and `score`."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

import flockcast as fc
from flockcast.cli.jobs.done import Done, Options
from flockcast.cli.jobs.settling import settle
from flockcast.cli.terminal import Terminal
from flockcast.errors import InputError
from flockcast.panel import Panel
from flockcast.runtime.wording import count

if TYPE_CHECKING:  # other commands need not wait for the forecaster to load
    from flockcast.backtesting import Comparison, Judged, Scorecard

SUMMED_TABLES = (
    "scores",
    "scores_by_window",
    "scores_by_step",
    "comparisons",
    "total_scores",
    "total_comparisons",
    "interval_scores",
    "quantile_scores",
    "coverage",
)


def backtest(panel: Panel, options: Options, terminal: Terminal) -> Done:
    settle(panel, options, options.get("n_windows", 3), terminal)
    with terminal.stage("Backtesting"):
        result = fc.backtest(panel, **{"level": [80], **options})
        tables = {
            **_score_tables(result),
            "groups": result.groups,
            "churn": result.churn,
            "scores_by_group": result.scores_by("group"),
        }
    return replace(judged(result, tables, result.to_html), notes=result.notes)


def demo(panel: Panel, options: Options, terminal: Terminal) -> Done:
    settings = {"h": 4, "n_windows": 6, "groups": "department"}
    return backtest(panel, settings, terminal)


def score(panel: Panel, options: Options, terminal: Terminal) -> Done:
    if "forecasts" not in options:
        raise InputError("Name the forecasts to score with --forecasts.")
    with terminal.stage("Scoring"):
        result = fc.score(actuals=panel, **options)
        tables = {**_score_tables(result), "overrides": result.overrides}
    # Under another name, since the published forecasts may lie in the same folder.
    tables["scored"] = tables.pop("forecasts")
    added = [
        f"{row.method} changed {count(row.rows, 'forecast')}, and {row.helped:.0%} for the better. "
        f"The volume missed in those went from {row.baseline_missed:,.0f} to {row.missed:,.0f}."
        for row in result.overrides.query("direction == 'all' and rows > 0").itertuples()
    ]
    done = judged(result, tables, result.to_html)
    return replace(done, lines=[*done.lines, *added], notes=result.notes)


def summed_tables(result: "Judged") -> dict[str, pd.DataFrame]:
    """The tables that need no single series."""
    tables = {f"scores_by_{part}": result.scores_by(part) for part in ("window", "step")}
    tables["total_scores"] = result.totals
    return {
        name: tables[name] if name in tables else getattr(result, name) for name in SUMMED_TABLES
    }


def _score_tables(result: "Scorecard") -> dict[str, pd.DataFrame]:
    return summed_tables(result) | {
        "forecasts": result.forecasts,
        "launches": result.launches,
        "scores_by_series": result.scores_by("series"),
        "scores_by_key": result.key_scores,
    }


def judged(result: "Judged", tables: dict[str, pd.DataFrame], page: Callable[..., object]) -> Done:
    standings, change = result.standings.merge(result.scores), f"vs {result.baseline}"
    shown = standings[["method", "rmsse", "mase", "wape", "bias"]].assign(
        **{change: [_change(result.compare(name, result.baseline)) for name in standings["method"]]}
    )
    verdict = result.verdict
    width = max((len(finding.question) for finding in verdict.findings), default=0)
    answers = [
        f"  {finding.question:<{width}}  {finding.short:<21}{_change(finding.comparison)}"
        for finding in verdict.findings
    ]
    lines = [verdict.headline, "", *answers, "", verdict.advice]
    return Done(tables, page, shown, lines)


def _change(comparison: "Comparison") -> str:
    """Such as "-4.0% (-6.1% to -1.8%)"."""
    if comparison.method == comparison.against or pd.isna(comparison.change):
        return ""
    interval = (
        "" if pd.isna(comparison.lo) else f" ({comparison.lo:+z.1%} to {comparison.hi:+z.1%})"
    )
    return f"{comparison.change:+z.1%}{interval}"
