"""Covariates as regressors: their own effect, the dip after them, and that on neighbours."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from flockcast.errors import InputError, option
from flockcast.forecasting.calendar.closures import closes
from flockcast.forecasting.history import History
from flockcast.forecasting.model.fitting import Sales
from flockcast.forecasting.model.known import Rows
from flockcast.forecasting.model.regression import summing
from flockcast.forecasting.model.scale import MEMORY
from flockcast.panel import Panel
from flockcast.reading import Covariate, covariate_history
from flockcast.runtime.jit import kernel
from flockcast.runtime.wording import count, quoted, some

_RARE_ZEROS = 0.05  # with fewer, and never a negative value, a zero is a price that was left blank
_OTHER_UNITS = 5.0  # a plan that is typically this many times off its history is in other units
_PRICE_LIKE = 0.4  # a price's log moves less than this, and a temperature's more
_EVIDENCE = 3.0  # standard errors by which an indirect effect must show, to be worth its time


@dataclass(frozen=True, eq=False)
class Column:
    """A covariate's history (n, T), as `(log or plain value - centre) / spread` within `limits`.

    0 is the baseline: no promotion for a flag or a discount, and otherwise the series' own mean.
    """

    name: str
    past: np.ndarray
    logged: bool
    centre: np.ndarray
    spread: float
    limits: tuple[float, float]

    @classmethod
    def of(cls, name: str, values: np.ndarray) -> "Column":
        values = values.astype(np.float32)
        known = ~np.isnan(values)
        lowest, highest = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        flag = ((values == lowest) | (values == highest) | ~known).all() and lowest <= 0
        logged = lowest >= 0 and not flag and (values == 0).sum() < _RARE_ZEROS * known.sum()
        if logged:
            values = np.log(np.where(values > 0, values, np.float32("nan")))
        carry_known(values)
        centre = values.mean(axis=1, keepdims=True) * bool(logged or lowest != 0)
        low, high = (
            float(np.fmin.reduce(values, axis=None)),
            float(np.fmax.reduce(values, axis=None)),
        )
        spread = 1.0 if logged or not high > low else high - low
        past = np.nan_to_num((values - centre) / np.float32(spread))
        # An effect is followed for one more range beyond what was seen.
        return cls(name, past, bool(logged), centre, spread, (2 * low - high, 2 * high - low))

    @cached_property
    def usual(self) -> np.ndarray:
        """Each series' mean over the history, (n, 1)."""
        return self.past.mean(axis=1, keepdims=True)

    @cached_property
    def _is_price(self) -> bool:
        return self.logged and bool(self.past.std() < _PRICE_LIKE)

    def check(self, plan: np.ndarray, ids: pd.Index) -> list[str]:
        """Refuse a `plan` that cannot be meant, and note what of it will not be followed."""
        name = quoted(self.name)
        if self._is_price and (plan <= 0).any():
            row, step = np.argwhere(plan <= 0)[0]
            raise InputError(
                option("X_df"),
                f" gives {name} as {plan[row, step]:g} for {quoted(ids[row])} at step {step + 1}, "
                "and it is read as a price. Give the real value, or close the period with ",
                option("closed"),
                ".",
            )
        values, (low, high) = self._logs(plan), self.limits
        beyond = (values < low) | (values > high)
        if self.logged:
            apart = pd.Series((values - self.centre).mean(axis=1)).median()
            wrong = abs(apart) > np.log(_OTHER_UNITS)
        else:
            wrong = high > low and np.abs(values).max() > _OTHER_UNITS * max(high, -low)
        if wrong:
            ever = np.exp(self.centre) if self.logged else self.past * self.spread + self.centre
            raise InputError(
                option("X_df"),
                f" has {name} from {plan.min():.4g} to {plan.max():.4g}, and the history "
                f"{np.nanmin(ever):.4g} to {np.nanmax(ever):.4g}. Give both in the same units.",
            )
        if not beyond.any():
            return []
        why = "is far outside its history, and is held in" if high > low else "never varied before"
        return [f"The planned {name} {why}: see {some(ids[beyond.any(axis=1)].tolist(), 5)}."]

    def _logs(self, plan: np.ndarray) -> np.ndarray:
        """A price of 0 is unknown. Anything else that reaches 0 is as low as it has been."""
        if not self.logged:
            return plan
        zero = np.nan if self._is_price else np.exp(sum(self.limits) / 2 - np.ptp(self.limits) / 6)
        return np.log(np.where(plan <= 0, zero, plan))

    def ahead(self, plan: np.ndarray) -> np.ndarray:
        """`plan` (n, h) on this column's scale. A NaN takes the value before it."""
        values = self._logs(plan).clip(*self.limits)
        unseen = np.isnan(self.centre)  # a new series has only its plan to go by
        own = pd.DataFrame(values[unseen[:, 0]]).mean(axis=1).to_numpy()
        centre = self.centre.copy()
        centre[unseen] = own * bool(np.nansum(np.abs(self.centre)))
        joined = np.hstack([self.past[:, -1:], (values - centre) / self.spread], dtype=np.float32)
        carry_known(joined)
        return joined[:, 1:]


@kernel
def carry_known(x: np.ndarray) -> None:
    """Fill each NaN in place from the value before it, or else from the row's first."""
    for i in range(len(x)):
        value = x[i, 0]
        for t in range(x.shape[1]):
            if not np.isnan(x[i, t]):
                value = x[i, t]
                break
        for t in range(x.shape[1]):
            if not np.isnan(x[i, t]):
                value = x[i, t]
            x[i, t] = value


class Feature(NamedTuple):
    """A column itself, its value `lag` periods before, or its mean over a series' neighbours."""

    column: Column
    role: Literal["own", "after", "neighbours"] = "own"
    lag: int = 1
    level: str = ""
    codes: np.ndarray | None = None

    @property
    def label(self) -> str:
        name = self.column.name
        return {"own": name, "after": f"after {name}"}.get(self.role, f"{name} of {self.level}")

    def of(self, values: np.ndarray) -> np.ndarray:
        """From the column's `values` for every series, over any run of periods."""
        if self.role == "after":
            padded = np.pad(values, ((0, 0), (self.lag, 0)), "edge")
            return sliding_window_view(padded[:, :-1], self.lag, axis=1).mean(axis=2)
        if self.codes is not None:
            others = np.maximum(np.bincount(self.codes) - 1, 1).astype(np.float32)
            return ((summing(self.codes) @ values)[self.codes] - values) / others[self.codes, None]
        return values

    def ahead(self, plan: np.ndarray) -> np.ndarray:
        """From the column's future values, on its scale."""
        return self.of(np.hstack([self.column.past[:, -self.lag :], plan]))[:, -plan.shape[1] :]


@dataclass(frozen=True, eq=False)
class Stored:
    """A regressor that is held whole."""

    values: np.ndarray

    def __call__(self, rows: Rows) -> np.ndarray:
        return self.values[rows]


@dataclass(frozen=True, eq=False)
class Design:
    """The named covariates; and holidays that only some series keep, with their future values.

    `closing` has each flag that closes a series, with the value at which it does.
    """

    named: dict[Covariate, Column]
    holidays: list[tuple[Column, np.ndarray]]
    closing: dict[Column, int]
    lag: int
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        panel: Panel,
        history: History,
        names: tuple[str, ...],
        otherwise: Mapping[str, object] | None,
    ) -> "Design":
        periods, named, notes = history.periods, {}, []
        for key, values in covariate_history(panel, names, np.float32, otherwise).items():
            named[key] = Column.of(str(key), recent := values[:, -periods.past :])
            if named[key].logged and (blank := recent == 0).any():
                notes.append(
                    f"Took {count(int(blank.sum()), 'zero')} in the past {quoted(str(key))} as "
                    f"blank: see {some(panel.ids[blank.any(axis=1)].tolist(), 5)}."
                )
        holidays = []
        for name, rows, days in history.holidays.local:
            on = np.zeros((len(panel), len(periods)), np.float32)
            for day in np.unique(days):
                on[np.unique(rows[days == day])] += periods.share_on(day[None]) * max(
                    periods.span, 1
                )
            column = Column(name, on[:, : periods.past], False, np.zeros((len(on), 1)), 1.0, (0, 1))
            holidays.append((column, on[:, periods.past :]))
        closing = {
            column: value
            for column in (*named.values(), *dict(holidays))
            if not column.logged and ((column.past == 0) | (column.past == 1)).all()
            for value in (0, 1)
            if closes(column.past == value, panel.demand[:, -periods.past :])
        }
        return cls(named, holidays, closing, 7 if periods.span == 1 else 1, tuple(notes))

    def open_share(self, plan: Mapping[Column, np.ndarray] | None = None) -> np.ndarray | int:
        """How much of each period the flags leave open, in the history or under a scaled `plan`."""
        return prod(
            np.abs((column.past if plan is None else plan[column]).clip(0, 1) - value)
            for column, value in self.closing.items()
        )

    def ahead(self, plan: Mapping[Covariate, np.ndarray]) -> dict[Column, np.ndarray]:
        """Every column's future values, on its scale."""
        named = {column: column.ahead(plan[key]) for key, column in self.named.items()}
        return named | dict(self.holidays)

    def features(self, sales: Sales, levels: Mapping[str, np.ndarray] | None) -> list[Feature]:
        """Each column, and the indirect effects that the panel shows. None pools nothing."""
        own = [Feature(column) for column in (*self.named.values(), *dict(self.holidays))]
        found = [feature for feature in own if feature.column not in self.closing]
        if levels is None or not self.named:
            return found
        panel = np.zeros(len(sales.z), np.intp)
        changes = np.nan_to_num(np.diff(sales.z[:, -MEMORY:]))
        changes /= np.sqrt(np.square(changes).mean(axis=1, keepdims=True) + 1e-9)

        def moves(feature: Feature) -> np.ndarray:
            return np.diff(feature.of(feature.column.past[:, -MEMORY:])) * (changes != 0)

        direct = [moves(feature) for feature in own]
        for column in self.named.values():
            rivals = [Feature(column, "neighbours", 1, f"same {k}", c) for k, c in levels.items()]
            others = Feature(column, "neighbours", 1, "other series", panel)
            given = list(direct)
            for choices in ([Feature(column, "after", self.lag)], [others], rivals):
                evidence = [_evidence(changes, moves(each), given) for each in choices]
                if max(evidence, default=0) > _EVIDENCE:
                    found.append(choices[int(np.argmax(evidence))])
                    given.append(moves(found[-1]))
        return found


def _evidence(changes: np.ndarray, moves: np.ndarray, given: list[np.ndarray]) -> float:
    """The t statistic of one slope for the whole panel, beyond each series' slopes on `given`."""
    others, size = np.stack(given, axis=1), np.square(moves).sum()
    products = others @ others.transpose(0, 2, 1) + 1e-4 * np.eye(len(given), dtype=np.float32)
    moves = moves - (np.linalg.solve(products, others @ moves[..., None]) * others).sum(axis=1)
    if np.square(moves).sum() <= 0.01 * size:
        return 0.0
    by_period = (changes * moves).sum(axis=0)  # series err together, so each period counts once
    return float(
        abs(by_period.sum()) / (np.sqrt(np.square(by_period - by_period.mean()).sum()) + 1e-9)
    )
