"""What `backtest` returns. Each table is worked out when it is first asked for."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from flockcast.backtesting.metrics import SCORES, Errors, interval_table, ratio, score_table
from flockcast.backtesting.totals import level_scores
from flockcast.backtesting.uncertainty import Comparison, Loss, compare
from flockcast.backtesting.verdict import Verdict, judge, pairs
from flockcast.backtesting.window import Window
from flockcast.errors import InputError
from flockcast.forecasting.totals import Level
from flockcast.grouping import Grouping
from flockcast.panel import Panel
from flockcast.panel.lookup import key_codes, key_table
from flockcast.runtime.checks import whole_number
from flockcast.runtime.views import Publishable
from flockcast.runtime.wording import tabulated

_MOST_KEY_VALUES = 500


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Publishable):
    """Forecasts from several cutoffs, their scores, and what they show.

    Attributes:
        panel: All the data.
        windows: Each window's arrays, earliest first.
        grouping: The groups of the last window.
        levels: The sets of key columns that `totals` scores.
        settings: The options that repeat this run.
        version: The flockcast version that made it.
        notes: What was left out of the scores, and what to bear in mind.
    """

    panel: Panel
    windows: tuple[Window, ...]
    grouping: Grouping
    levels: tuple[Level, ...]
    settings: Mapping[str, Any]
    version: str
    notes: tuple[str, ...]

    @property
    def h(self) -> int:
        return self.windows[0].actual.shape[1]

    @property
    def methods(self) -> tuple[str, ...]:
        return tuple(self.windows[0].points)

    @property
    def cutoffs(self) -> list[Any]:
        """The last date that each window was fitted on."""
        return list(self._cutoffs)

    @property
    def fingerprint(self) -> str:
        return self.panel.fingerprint

    @property
    def baseline(self) -> str:
        """The method that the others are measured against: `per_series`, if it was run."""
        others = [method for method in self.methods if method != "flockcast"] or self.methods
        return "per_series" if "per_series" in self.methods else others[0]

    @property
    def focus(self) -> str:
        """The method that `gains_by` and `worst` are about: `flockcast`, if it was run."""
        others = [method for method in self.methods if method != self.baseline] or self.methods
        return "flockcast" if "flockcast" in self.methods else others[-1]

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
        """Scores for each "window", "step", "group" or "series", one row a method."""
        if part == "window":
            return self._scores(np.arange(len(self.windows))[:, None], "cutoff", self._cutoffs)
        if part == "series":
            return self._by_series.copy()
        if part == "group":
            return score_table(self._errors, self._labels).reset_index(names="group")
        if part == "step":
            tables = [
                score_table(Errors.by_method(self.windows, slice(step, step + 1)), step + 1)
                for step in range(self.h)
            ]
            return pd.concat(tables).reset_index(names="step")
        raise InputError(
            f'Scores are by "window", "step", "group" or "series", not {part!r}. '
            "For a column of your own, call scores_by_key."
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
        """Where pooling helps and hurts: `focus` beside `baseline`, by the parts of `scores_by`."""
        return self._gains(self.scores_by(part))

    def gains_by_key(self, column: str) -> pd.DataFrame:
        """As `gains_by`, for each value of a key column."""
        return self._gains(self.scores_by_key(column))

    def worst(self, count: int = 12) -> pd.DataFrame:
        """The series with the highest RMSSE under `focus`, worst first."""
        scores = self.scores_by("series")
        own = scores[scores["method"] == self.focus].dropna(subset="rmsse")
        worst = own.nlargest(whole_number("count", count), "rmsse")
        return worst[["unique_id", "rmsse", "wape", "bias"]].reset_index(drop=True)

    @cached_property
    def interval_scores(self) -> pd.DataFrame:
        """`method, level, coverage, pinball, scaled_pinball, width, rows`, for each interval."""
        return interval_table(self.windows)

    @cached_property
    def totals(self) -> pd.DataFrame:
        """Scores of the summed forecasts at each level that the `totals` option named."""
        return level_scores(self.panel, self.windows, self.levels)

    def compare(self, method: str, against: str) -> Comparison:
        """How the RMSSE of `method` differs from that of `against`, with a 95% interval."""
        for name in (method, against):
            if name not in self.methods:
                raise InputError(f"{name!r} was not run. Choose from {', '.join(self.methods)}.")
        losses, step_size = self._losses, self.settings["step_size"]
        return compare(method, against, losses[method], losses[against], step_size)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """The comparisons behind the verdict, with the fields of `Comparison` as columns."""
        return self._compared(pairs(self._ranked))

    @cached_property
    def standings(self) -> pd.DataFrame:
        """Every method compared with `baseline`, which is among them, lowest error first."""
        return self._compared((method, self.baseline) for method in self._ranked)

    @cached_property
    def verdict(self) -> Verdict:
        """In plain words: whether pooling and grouping helped, and which method to use."""
        n_scored = sum(not np.isnan(window.actual).all() for window in self.windows)
        return judge(self._ranked, self.compare, n_scored)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """Every window's grouping, after a `cutoff` column. A group keeps its id throughout."""
        return self._by_cutoff([window.members for window in self.windows])

    @cached_property
    def churn(self) -> pd.DataFrame:
        """One row a window: how its groups fit and changed, with plain refits beside them."""
        return self._by_cutoff([pd.DataFrame([window.churn]) for window in self.windows])

    @cached_property
    def weights(self) -> pd.DataFrame:
        """`cutoff, component, weight`: what the `flockcast` blend was made of in each window."""
        shares = [list(window.weights.items()) for window in self.windows]
        return self._by_cutoff([pd.DataFrame(s, columns=["component", "weight"]) for s in shares])

    @cached_property
    def flows(self) -> pd.DataFrame:
        """How many series went from each group to each group between neighbouring windows."""
        moves = [np.empty((0, 4), np.int64)]
        for place, (before, after) in enumerate(pairwise(self._labels)):
            both = np.column_stack([before, after])[(before >= 0) & (after >= 0)]
            routes, counts = np.unique(both, axis=0, return_counts=True)
            moves.append(np.column_stack([np.full(len(counts), place), routes, counts]))
        window, source, target, count = np.concatenate(moves).T
        return pd.DataFrame(
            {
                "from_cutoff": self._cutoffs[window],
                "to_cutoff": self._cutoffs[window + 1],
                "from_group": source,
                "to_group": target,
                "n_series": count,
            }
        )

    def to_frame(self) -> pd.DataFrame:
        """A copy of `scores`."""
        return self.scores.copy()

    def __repr__(self) -> str:
        return (
            f"Backtest of {len(self.panel.ids):,} series: windows={len(self.windows)}, h={self.h}\n"
            f"{tabulated(self.scores)}\n{self.verdict}"
        )

    @cached_property
    def _cutoffs(self) -> pd.Index:
        return self.panel.calendar.dates[[window.history.stop - 1 for window in self.windows]]

    @cached_property
    def _labels(self) -> np.ndarray:
        """Each series' group id in each window, (W, n), or -1."""
        labels = np.full((len(self.windows), len(self.panel.ids)), -1)
        for row, window in zip(labels, self.windows, strict=True):
            row[self.panel.ids.get_indexer(window.members["unique_id"])] = window.members["group"]
        return labels

    @cached_property
    def _errors(self) -> dict[str, Errors]:
        return Errors.by_method(self.windows)

    @cached_property
    def _by_series(self) -> pd.DataFrame:
        return self._scores(np.arange(len(self.panel.ids)), "unique_id", self.panel.ids)

    @cached_property
    def _losses(self) -> dict[str, Loss]:
        return {
            method: Loss.of(np.stack([w.points[method] - w.actual for w in self.windows]), of.rmsse)
            for method, of in self._errors.items()
        }

    @cached_property
    def _ranked(self) -> list[str]:
        return self.scores.sort_values(["rmsse", "wape"], kind="stable")["method"].tolist()

    def _scores(self, codes: np.ndarray, name: str, labels: pd.Index) -> pd.DataFrame:
        table = score_table(self._errors, codes)
        return table.set_axis(labels[table.index].rename(name)).reset_index()

    def _gains(self, scores: pd.DataFrame) -> pd.DataFrame:
        own = scores.loc[scores["method"] == self.focus, [scores.columns[0], "n_series", "rmsse"]]
        base = scores.loc[scores["method"] == self.baseline, "rmsse"].to_numpy()
        change = ratio(own["rmsse"].to_numpy(), base) - 1
        return own.assign(baseline_rmsse=base, change=change).reset_index(drop=True)

    def _compared(self, chosen: Iterable[tuple[str, str]]) -> pd.DataFrame:
        records = [asdict(self.compare(*pair)) for pair in chosen]
        return pd.DataFrame(records, columns=[field.name for field in fields(Comparison)])

    def _by_cutoff(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        # An empty table has no dtypes of its own, and would spoil those of the rest.
        joined = pd.concat([t for t in tables if len(t)] or tables, ignore_index=True)
        joined.insert(0, "cutoff", self._cutoffs.repeat([len(table) for table in tables]))
        return joined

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
