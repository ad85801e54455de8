"""Forecasts' scores, and what they show. Each table is worked out when it is first asked for."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from flockcast.backtesting.distribution import interval_table, quantile_table
from flockcast.backtesting.judged import Judged
from flockcast.backtesting.metrics import (
    SCORES,
    Errors,
    level_table,
    ratio,
    score_table,
)
from flockcast.backtesting.overrides import override_table
from flockcast.backtesting.roles import NAIVE
from flockcast.backtesting.totals import SERIES, Level, Totals
from flockcast.backtesting.uncertainty import Losses, losses_of
from flockcast.backtesting.window import Cells, Window
from flockcast.errors import InputError
from flockcast.panel import Calendar, Panel
from flockcast.panel.lookup import key_codes, key_table
from flockcast.runtime.checks import whole_number
from flockcast.runtime.wording import tabulated

_MOST_KEY_VALUES = 500


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard(Judged):
    """Forecasts from one cutoff or several, their scores, and what they show.

    Attributes:
        panel: All the data.
        windows: Each window's arrays, earliest first.
        summed: The totals that are scored.
        level: The percentages of the intervals in `forecasts`.
        quantiles: The probabilities of the quantiles in `forecasts`.
        named_baseline: The column that `score` was told to measure the others against, or None.
        settings: The options that repeat this run.
        version: The flockcast version that made it.
        notes: What was left out of the scores, and what to bear in mind.
    """

    panel: Panel
    windows: tuple[Window, ...]
    summed: Totals
    level: tuple[float, ...]
    quantiles: tuple[float, ...]
    named_baseline: str | None
    settings: Mapping[str, object]
    version: str
    notes: tuple[str, ...]

    @property
    def h(self) -> int:
        """The periods in a window."""
        return self.windows[0].actual.shape[1]

    @property
    def methods(self) -> tuple[str, ...]:
        """The names of the forecasts that were scored."""
        return tuple(self.windows[0].points)

    @property
    def calendar(self) -> Calendar:
        """The periods of all the data."""
        return self.panel.calendar

    @property
    def levels(self) -> tuple[Level, ...]:
        """The sets of key columns that `totals` scores."""
        return self.summed.levels

    @property
    def cutoffs(self) -> list[Hashable]:
        """The last date that each window's forecasts knew."""
        return [window.cutoff for window in self.windows]

    @property
    def fingerprint(self) -> str:
        """A short digest of the data."""
        return self.panel.fingerprint

    def dates_of(self, window: Window) -> pd.Index:
        """The `h` dates after the cutoff of one of `windows`."""
        calendar = self.panel.calendar
        return calendar.dates.append(calendar.future(self.h))[window.history.stop :][: self.h]

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """Every scored row: `unique_id, ds, cutoff, y`, a column a method, and any intervals."""
        return self._long(np.arange(len(self.panel.ids)))

    def forecasts_for(self, ids: Iterable[Hashable]) -> pd.DataFrame:
        """The rows of `forecasts` for some series, without building the whole table."""
        return self._long(np.flatnonzero(self.panel.ids.isin(list(ids))))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row a method: `method, rmsse, mase, wape, bias, rows`."""
        return score_table(self._errors).drop(columns="n_series").reset_index(drop=True)

    def scores_by(self, part: str) -> pd.DataFrame:
        """Scores for each "window", "step", "series" or "level", or a backtest's "group"."""
        if part == "window":
            return self._scores(np.arange(len(self.windows))[:, None], "cutoff", self._cutoffs)
        if part == "series":
            return self._by_series.copy()
        if part == "level":
            series = level_table(
                self.windows, self._errors, np.zeros(len(self.panel), int), [SERIES]
            )
            return pd.concat([series, self.totals], ignore_index=True)
        if part == "step":
            tables = [
                score_table(Errors.by_method(self.windows, slice(step, step + 1)), step + 1)
                for step in range(self.h)
            ]
            return pd.concat(tables).reset_index(names="step")
        raise InputError(
            'Scores are by "window", "step", "series", "level" or, in a backtest, "group", '
            f"not {part!r}. For a column of your own, call scores_by_key."
        )

    def scores_by_key(self, column: str) -> pd.DataFrame:
        """Scores of the series that share each value of a key column, which stands in `key`."""
        table = key_table("column", self.panel.keys, [column])
        return self._scores(key_codes(table), "key", pd.Index(table[column].drop_duplicates()))

    @cached_property
    def key_columns(self) -> tuple[str, ...]:
        """The key columns that divide the series into few enough parts to read."""
        most = min(_MOST_KEY_VALUES, len(self.panel.ids) - 1)
        counts = self.panel.keys.nunique(dropna=False)
        return tuple(counts.index[counts.between(2, most)])

    @cached_property
    def key_scores(self) -> pd.DataFrame:
        """`scores_by_key` for all of `key_columns`, after a `column` column. Keys are text."""
        tables = [
            self.scores_by_key(column).assign(column=column).astype({"key": "string"})
            for column in self.key_columns
        ]
        joined = pd.concat(tables or [pd.DataFrame()], ignore_index=True)
        return joined.reindex(columns=["column", "key", *SCORES])

    def gains_by(self, part: str) -> pd.DataFrame:
        """Where `focus` gains and loses against `baseline`, by the parts of `scores_by`."""
        return self._gains(self.scores_by(part))

    def gains_by_key(self, column: str) -> pd.DataFrame:
        """As `gains_by`, for each value of a key column."""
        return self._gains(self.scores_by_key(column))

    def worst(self, count: int = 12) -> pd.DataFrame:
        """The series in which `focus` missed the most volume, which `missed` gives."""
        own = self._by_series[self._by_series["method"] == self.focus]
        errors = self._errors[self.focus]
        own = own.assign(missed=errors.absolute.sum(axis=0)[errors.rows.any(axis=0)])
        worst = own.nlargest(whole_number("count", count), "missed")
        return worst[["unique_id", "rmsse", "wape", "bias", "missed"]].reset_index(drop=True)

    @cached_property
    def totals(self) -> pd.DataFrame:
        """Scores of the summed forecasts at each level. `wrmsse` is weighted by volume."""
        return level_table(self._sums, self._total_errors, self.summed.level_of, self.summed.names)

    @cached_property
    def launches(self) -> pd.DataFrame:
        """`cutoff, unique_id, sales` of series that began inside a window, and had no forecast."""
        sales = np.stack([window.launched for window in self.windows])
        window, row = np.nonzero(sales)
        ids = self.panel.ids[row]
        return pd.DataFrame(
            {"cutoff": self._cutoffs[window], "unique_id": ids, "sales": sales[window, row]}
        )

    @cached_property
    def interval_scores(self) -> pd.DataFrame:
        """`method, level, coverage, pinball, scaled_pinball, width, rows` of interval columns."""
        return interval_table(self.windows, self.level)

    @cached_property
    def overrides(self) -> pd.DataFrame:
        """What the changes to a named baseline added, upward and downward. Empty without one."""
        changed = [method for method in self.methods if method not in (self.baseline, NAIVE)]
        return override_table(self.windows, changed if self.named_baseline else [], self.baseline)

    def to_frame(self) -> pd.DataFrame:
        """A copy of `scores`."""
        return self.scores.copy()

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__} of {len(self.panel):,} series: "
            f"windows={len(self.windows)}, h={self.h}\n"
            f"{tabulated(self.scores)}\n{self.verdict}"
        )

    @cached_property
    def _cutoffs(self) -> pd.Index:
        return pd.Index(self.cutoffs, self.panel.calendar.dates.dtype)

    @property
    def _sums(self) -> list[Cells]:
        return [window.totals for window in self.windows]

    @cached_property
    def _total_errors(self) -> dict[str, Errors]:
        return Errors.by_method(self._sums)

    @cached_property
    def _quantiles(self) -> pd.DataFrame:
        return quantile_table(score for window in self.windows for score in window.quantile_scores)

    @cached_property
    def _errors(self) -> dict[str, Errors]:
        return Errors.by_method(self.windows)

    @cached_property
    def _by_series(self) -> pd.DataFrame:
        return self._scores(np.arange(len(self.panel.ids)), "unique_id", self.panel.ids)

    @cached_property
    def _losses(self) -> Losses:
        return losses_of(self.windows, self._errors)

    @cached_property
    def _total_losses(self) -> Losses:
        return losses_of(self._sums, self._total_errors, weighted=True)

    @property
    def _origins(self) -> np.ndarray:
        return np.array([window.history.stop for window in self.windows])

    @property
    def _n_scored(self) -> tuple[int, int]:
        rows = self._errors[self.focus].rows
        return rows.any(axis=1).sum(), rows.any(axis=0).sum()

    def _scores(self, codes: np.ndarray, name: str, labels: pd.Index) -> pd.DataFrame:
        table = score_table(self._errors, codes)
        return table.set_axis(labels[table.index].rename(name)).reset_index()

    def _gains(self, scores: pd.DataFrame) -> pd.DataFrame:
        own = scores.loc[scores["method"] == self.focus, [scores.columns[0], "n_series", "rmsse"]]
        base = scores.loc[scores["method"] == self.baseline, "rmsse"].to_numpy()
        change = ratio(own["rmsse"].to_numpy(), base) - 1
        return own.assign(baseline_rmsse=base, change=change).reset_index(drop=True)

    def _long(self, rows: np.ndarray) -> pd.DataFrame:
        columns = [{"y": w.actual, **w.points, **w.intervals} for w in self.windows]

        def cube(name: str) -> np.ndarray:
            return np.stack([window[name][rows] for window in columns], axis=1)

        scored = ~np.isnan(cube("y"))
        row, window, step = np.nonzero(scored)
        stops = np.array([w.history.stop for w in self.windows])
        return pd.DataFrame(
            {
                "unique_id": self.panel.ids[rows[row]],
                "ds": self.panel.calendar.dates[stops[window] + step],
                "cutoff": self._cutoffs[window],
                **{name: cube(name)[scored] for name in columns[0]},
            }
        )
