"""Many series on one calendar."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from flockcast.errors import InputError, Message, option
from flockcast.panel.absence import no_sales
from flockcast.panel.calendar import Calendar
from flockcast.panel.covariates import Covariates, Index
from flockcast.panel.lifecycle import gap_count, launch_positions, statuses, unlisted_off_seasons
from flockcast.panel.options import ReadOptions
from flockcast.panel.summary import Summary
from flockcast.runtime.blocks import row_blocks
from flockcast.runtime.views import Plottable
from flockcast.runtime.wording import count, some


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def _joined(names: Iterable[object]) -> str:
    return ", ".join(map(str, names))


@dataclass(frozen=True, eq=False, repr=False)
class Panel(Plottable):
    """`n` series over `T` periods. Make one with `flockcast.read`.

    Attributes:
        values: The values as they were read: float64 (n, T), read-only, NaN where there is none.
        ids: Each series' `unique_id`.
        calendar: The periods, with `dates`, `freq`, `season_length`, `future(h)` and `bounds(h)`.
        keys: One row a series, with its key columns and the columns that never vary within it.
        covariates: Maps the name of every other numeric column to float64 (n, T).
        stockouts: bool (n, T), or None if no column marks them.
        notes: What reading assumed or left out.
        options: How the data was read, with the columns that were found filled in.
        absent: bool (n, T), true where a table of sales had no row. `sales` judges those cells.
            It is None if there is nothing to judge.

    Examples:
        >>> panel = fc.read([[0, 0, 0, 0, 5, 7, 6, 8, 5, 7, 6, 8, 5, 7]])
        >>> panel.demand[0, 2:6].tolist()
        [nan, nan, 5.0, 7.0]
    """

    values: np.ndarray
    ids: pd.Index
    calendar: Calendar
    keys: pd.DataFrame = field(default_factory=pd.DataFrame)
    covariates: Mapping[str, np.ndarray] = field(default_factory=dict)
    stockouts: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    absent: np.ndarray | None = None

    def __post_init__(self) -> None:
        values = _read_only(np.asarray(self.values, np.float64))
        if values.shape != (len(self.ids), len(self.calendar)):
            raise InputError(
                f"The values have shape {values.shape}, but there are {len(self.ids)} ids and "
                f"{len(self.calendar)} dates. Give one row a series and one column a date."
            )
        ids = self.ids if isinstance(self.ids, pd.Index) else pd.Index(self.ids)
        settled = {"values": values, "ids": ids.rename("unique_id")}
        if self.keys.columns.empty:
            settled["keys"] = pd.DataFrame(index=pd.RangeIndex(len(values)))
        if not isinstance(self.covariates, Covariates):
            settled["covariates"] = Covariates(self.covariates)
        if self.stockouts is not None:
            settled["stockouts"] = _read_only(np.asarray(self.stockouts, bool))
        for name, value in settled.items():
            object.__setattr__(self, name, value)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        (n, periods), calendar = self.shape, self.calendar
        return f"Panel({n:,} series × {periods:,} periods, {calendar.rhythm}, {calendar.span})"

    @property
    def shape(self) -> tuple[int, int]:
        """The number of series and of periods."""
        return len(self.ids), len(self.calendar)

    @property
    def stockout_name(self) -> str:
        """The column in which `to_frame` marks stock-outs."""
        return str(self.options.stockout_col or "stockout")

    @property
    def _columns(self) -> Covariates:
        assert isinstance(self.covariates, Covariates)
        return self.covariates

    @cached_property
    def sales(self) -> np.ndarray:
        """`values` with 0 where an absent row means no sales: float64 (n, T), read-only.

        Only this panel's own periods decide, so a window never sees its future.
        """
        if self.absent is None or not self.absent.size:
            return self.values
        zero = no_sales(self.values, self.absent, self.calendar.pace)
        return _read_only(np.where(zero, 0.0, self.values)) if zero.any() else self.values

    @cached_property
    def demand(self) -> np.ndarray:
        """`sales` with stock-outs and zeros before a launch as NaN: float64 (n, T), read-only.

        Only this panel's own periods decide, so a window never sees its future.
        A series with any value keeps at least one. A range that came back a year after its first
        row has zeros for the off season before that row.
        """
        demand = self.sales
        if self.stockouts is not None and self.stockouts.any():
            in_stock = (~self.stockouts & ~np.isnan(demand)).any(axis=1, keepdims=True)
            demand = np.where(self.stockouts & in_stock, np.nan, demand)
        if self.options.launch_zeros == "drop" and demand.size:
            launch = launch_positions(demand, self.calendar.pace)
            if launch.any():
                demand = demand.copy() if demand is self.sales else demand
                demand[np.arange(demand.shape[1]) < launch[:, None]] = np.nan
        if self.options.missing != "unknown" and demand.size:
            for cells in unlisted_off_seasons(self.sales, self.calendar.pace):
                demand = demand.copy() if demand is self.sales else demand
                demand[cells] = 0
        return _read_only(demand)

    @cached_property
    def status(self) -> pd.Series:
        """By `unique_id`: "active", "discontinued", "all zero" or "empty"."""
        periods, season = len(self.calendar), self.calendar.season_length
        long_silence = max(6, min(periods // 10, 13 if season == 52 else 4 * season))
        pace, silences = self.calendar.pace, np.full(len(self), long_silence)
        if self.absent is not None:  # rows that stop say more than rows of zeros do
            silences[self.absent[:, -1]] = min(long_silence, max(3, pace.periods(28)))
        return pd.Series(statuses(self.sales, silences, pace), self.ids, name="status")

    @cached_property
    def fingerprint(self) -> str:
        """A short digest of the ids, dates, values and stock-outs, whatever file they came in."""
        digest = hashlib.sha256(repr([str(name) for name in self.ids.tolist()]).encode())
        digest.update(f"{self.calendar!r}".encode())
        for rows in row_blocks(self.shape):
            block = self.values[rows] + 0.0  # one 0, and one NaN
            digest.update(np.where(np.isnan(block), np.nan, block).tobytes())
        if self.stockouts is not None:
            digest.update(np.packbits(self.stockouts).tobytes())
        return digest.hexdigest()[:16]

    def _part(self, index: Index, **changes: Any) -> "Panel":
        return replace(
            self,
            values=self.values[index],
            covariates=self._columns.part(index),
            stockouts=None if self.stockouts is None else self.stockouts[index],
            absent=None if self.absent is None else self.absent[index],
            **changes,
        )

    def window(self, start: int | None, stop: int | None) -> "Panel":
        """The periods at positions `start` up to `stop`, as in a slice. Nothing is copied."""
        return self._part(np.s_[:, start:stop], calendar=self.calendar.window(start, stop))

    def take(self, rows: Sequence[int] | np.ndarray | slice) -> "Panel":
        """The series at `rows`: positions, a mask or a slice."""
        if not isinstance(rows, slice):
            rows = np.asarray(rows) if len(rows) else np.empty(0, np.intp)
        keys = self.keys.iloc[rows].reset_index(drop=True)
        part = self._part(rows, ids=self.ids[rows], keys=keys)
        if self.absent is not None:  # the whole panel shows best what an absent row means
            vars(part)["sales"] = _read_only(self.sales[rows])
        return part

    def with_series(self, keys: pd.DataFrame) -> "Panel":
        """This panel, then a series with no values for each row of `unique_id` and any keys."""
        below = ((0, len(keys)), (0, 0))
        own = keys[[name for name in self.keys if name in keys]]
        return replace(
            self,
            values=np.pad(self.values, below, constant_values=np.nan),
            ids=self.ids.append(pd.Index(keys["unique_id"])),
            keys=pd.concat([self.keys, own], ignore_index=True),
            covariates=self._columns.padded(self.shape, len(keys)),
            stockouts=None if self.stockouts is None else np.pad(self.stockouts, below),
            absent=None
            if self.absent is None
            else np.pad(self.absent, below, constant_values=True),
        )

    def to_frame(self, *, extras: bool = False) -> pd.DataFrame:
        """`unique_id, ds, y` for each known value. `extras` adds all the other columns."""
        known = ~np.isnan(self.values)
        rows, periods = np.nonzero(known)
        columns = {
            "unique_id": self.ids.take(rows),
            "ds": self.calendar.dates.take(periods),
            "y": self.values[known],
        }
        if extras:
            columns |= {name: self.keys[name].array.take(rows) for name in self.keys}
            varying = [name for name in self.covariates if name not in columns]
            columns |= {name: self.covariates[name][known] for name in varying}
            for name, text in self._columns.text.items():
                labels = pd.Categorical.from_codes(text.codes[known], text.labels)
                columns[name] = labels.remove_categories([""])
            if self.stockouts is not None:
                columns[self.stockout_name] = self.stockouts[known]
        return pd.DataFrame(columns, copy=False)

    def summary(self) -> Summary:
        """What was read: series, span, frequency, gaps, and what was left out and why."""
        calendar, options = self.calendar, self.options
        season = calendar.season_length
        roles = {"id": options.id_col, "time": options.time_col, "target": options.target_col}
        covariates = [*self.covariates, *self._columns.text]
        facts = {
            "Series": f"{len(self):,}",
            "Span": f"{calendar.span}, {count(len(calendar), 'period')}",
            "Frequency": calendar.rhythm + f", season of {season}" * (season > 1),
            "Periods": calendar.coverage,
            "Columns": "; ".join(f"{role}: {_joined(own)}" for role, own in roles.items() if own),
            **self._cell_facts(),
            "Attributes": _joined(name for name in self.keys if name not in options.id_col),
            "Covariates": _joined(name for name in covariates if name not in self.keys),
            **self._demand_facts(),
        }
        return Summary(tuple((label, text) for label, text in facts.items() if text), self.notes)

    def _cell_facts(self) -> dict[str, str]:
        known, settled = ~np.isnan(self.values), ~np.isnan(self.sales)
        gaps, within = gap_count(settled)
        has_values, filled = known.any(axis=1), settled & ~known
        late, early = (has_values & ~known[:, 0]).sum(), (has_values & ~known[:, -1]).sum()
        facts = {"Values": f"{known.sum():,} known, {(self.values == 0).sum():,} of them zero"}
        if filled.any():
            facts["No sales"] = Message(
                f"{count(filled.sum(), 'absent row')} of {filled.any(axis=1).sum():,} series, "
                "taken as zero (",
                option("missing", "unknown") + " does not)",
            )
        facts["Gaps"] = (
            f"{count(gaps, 'period')} within series ({gaps / within:.1%}), taken as unknown"
            if gaps
            else "none"
        )
        facts["Ragged"] = f"{late:,} start late, {early:,} end early" if late or early else ""
        return facts

    def _demand_facts(self) -> dict[str, str]:
        facts, left_out = {}, ~np.isnan(self.sales) & np.isnan(self.demand)
        if self.stockouts is not None:
            marked = count((left_out & self.stockouts).sum(), "period")
            facts["Stock-outs"] = f"{marked}, not demand"
            left_out &= ~self.stockouts
        if left_out.any():
            facts["Launches"] = Message(
                f"{count(left_out.sum(), 'zero')} before the launch of "
                f"{left_out.any(axis=1).sum():,} series, not demand (",
                option("launch_zeros", "keep") + " keeps them)",
            )
        for status in ("discontinued", "all zero", "empty"):
            if len(ids := self.ids[self.status.to_numpy() == status]):
                facts[status.capitalize()] = f"{len(ids):,} series: {some(ids, 5)}"
        return facts
