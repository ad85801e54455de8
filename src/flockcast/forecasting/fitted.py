"""Every method's fit to one panel, and its prediction for a plan, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from flockcast.forecasting.covariates import Column, Design, carry_known
from flockcast.forecasting.distribution.errors import OneStep
from flockcast.forecasting.distribution.joint import Joint
from flockcast.forecasting.ensemble import Ensemble
from flockcast.forecasting.history import History
from flockcast.forecasting.launches import Launches
from flockcast.forecasting.model.covariance import Covariances
from flockcast.forecasting.options import POOLED, ForecastOptions
from flockcast.forecasting.outliers import Outliers, load_ratio, lockdown, outliers
from flockcast.forecasting.pooling.factors import Members
from flockcast.forecasting.pooling.groups import Groups
from flockcast.forecasting.pooling.levels import FEWEST_TO_POOL, key_levels
from flockcast.forecasting.pooling.membership import guided
from flockcast.forecasting.pooling.outside import lender
from flockcast.forecasting.simple.methods import (
    SMOOTHERS,
    STANDALONE,
    Method,
    Task,
    exemplar,
    latest,
    seasonal_naive,
)
from flockcast.forecasting.structure import Structure
from flockcast.grouping import Grouping
from flockcast.panel import Panel
from flockcast.reading import Covariate, covariate_history
from flockcast.runtime.blocks import serial_blas

USER_GROUPS = "user_groups"
_OFF_CENTRE = 1.18  # an interval about another point needs more than its distance from the mean


@dataclass(frozen=True, eq=False)
class Fitted:
    """A structure for each method that is the model's, and for "per_series" if another needs it."""

    panel: Panel
    options: ForecastOptions
    history: History
    design: Design
    groups: Groups
    launches: Launches
    labels: Mapping[str, str]
    events: Sequence[str]
    structures: Mapping[str, Structure]
    outliers: Outliers
    notes: tuple[str, ...]

    @property
    def main(self) -> str:
        """The structure that explanations and the other methods' intervals come from."""
        return "flockcast" if "flockcast" in self.structures else next(iter(self.structures))

    @cached_property
    def status(self) -> pd.Series:
        """By `unique_id`: "active", "dead", "closed" for the whole horizon, or "new"."""
        dead = ~self.structures[self.main].adjustment.any(axis=1) | (
            self.panel.status == "all zero"
        )
        closed = ~self.history.exposure[:, -self.options.h :].any(axis=1)
        status = np.select([self.launches.new, closed, dead], ["new", "closed", "dead"], "active")
        return pd.Series(status, self.panel.ids, name="status")

    def predict(self, plan: Mapping[Covariate, np.ndarray]) -> "Prediction":
        """`plan` holds each covariate's next values, (n, h). A NaN takes the value before it."""
        return Prediction(self, plan, self.design.ahead(plan))


def fit_panel(
    panel: Panel,
    options: ForecastOptions,
    groups: Grouping | np.ndarray | None = None,
    user_groups: np.ndarray | None = None,
    launches: Launches | None = None,
) -> Fitted:
    """Fit every series of `panel`. Each has a value, or is among the new ones of `launches`.

    With no `groups`, the grouped methods have one group. `user_groups` adds a method of that name.
    """
    launches = launches or Launches.none(len(panel))
    history, design, stopped = _prepared(panel, options, launches)
    keys = key_levels(panel)

    outside = lend(panel, history.lift[:, 0] != 0) if (lend := lender.get()) else {}

    def structure(name: str) -> Structure:
        within = None if name == "global_pool" else pooled[name]
        own, beyond = (keys, outside) if name == "flockcast" else ({}, {})
        return ensemble.pooled(own, within, keys, beyond)

    with serial_blas:
        ensemble = Ensemble(history, design, stopped, launches, options.model)
        found = Groups.of(groups, panel, ensemble.sales)
        pooled = {name: found for name in POOLED[::-1] if name in options.names}
        if "flockcast" in pooled and found.shares is not None:
            shares = guided(found.shares, ensemble.sales.z, keys.values())
            pooled["flockcast"] = found._replace(shares=shares)
        if "random_groups" in pooled:
            pooled["random_groups"] = found.shuffled(ensemble.sales.order)
        if user_groups is not None:
            pooled[USER_GROUPS] = Groups.of(user_groups, panel, ensemble.sales)
        if pooled:
            structure(next(iter(pooled)))
        # A fault of the whole panel is plain in its total, and may not be in any one series.
        total, unusable = ensemble.panel_total, np.zeros(history.periods.past, bool)
        unusable[lockdown(total, history.periods.turn)] = True
        unusable[-1] |= load_ratio(total) is not None
        if unusable.any():
            history = history.without(unusable)
            ensemble = Ensemble(history, design, stopped, launches, options.model)
        structures = {name: structure(name) for name in pooled}
        if not pooled or {"per_series", "exemplar", *SMOOTHERS} & {*options.names}:
            structures["per_series"] = ensemble.per_series(keys)
        for name in SMOOTHERS.keys() & options.names:
            structures[name] = ensemble.smoothed(SMOOTHERS[name], structures["per_series"])
    cov: Covariances = ensemble.cov
    odd = outliers(panel, history, ensemble.sales, ensemble.any_fit(), total)
    notes = [*history.notes, *design.notes, *odd.notes]
    if pooled and len(panel) < FEWEST_TO_POOL and not outside:
        notes.append(f"With {len(panel)} series there was nothing to pool.")
    parts = history, design, found, launches, cov.labels, cov.events, structures
    return Fitted(panel, options, *parts, odd, tuple(notes))


def _prepared(
    panel: Panel, options: ForecastOptions, launches: Launches
) -> tuple[History, Design, np.ndarray]:
    """What is fitted, and which series have stopped."""
    history = History.of(panel, options)
    history = replace(history, lift=launches.applied(history.lift))
    design = Design.of(panel, history, options.covariates, options.otherwise)
    if design.closing:
        history = history.without(np.equal(design.open_share(), 0))
    stopped = (panel.status == "discontinued").to_numpy() & (latest(history.y) == 0)
    return history, design, stopped & (history.lift[:, 0] == 0) & (history.y > 0).any(axis=1)


def pool_members(panel: Panel, options: ForecastOptions) -> tuple[Members, np.ndarray]:
    """What each series would put into its pools, and whether it goes below zero."""
    launches = Launches.none(len(panel))
    history, design, stopped = _prepared(panel, options, launches)
    with serial_blas:
        ensemble = Ensemble(history, design, stopped, launches, None)
        effect = ensemble.unpooled(key_levels(panel)).effect if options.covariates else None
        return ensemble.members(effect), history.lift[:, 0] != 0


def naive_forecast(panel: Panel, h: int, season_length: int) -> np.ndarray:
    """The seasonal naive forecast, (n, h). It is NaN for a series with no value."""
    return seasonal_naive(Task(panel.demand, h, season_length, panel.calendar.dates))


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a fit expects under one plan. `points` holds each method's means, (n, h)."""

    fitted: Fitted
    plan: Mapping[Covariate, np.ndarray]
    scaled_plan: Mapping[Column, np.ndarray]
    points: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _joints: dict[str, Joint] = field(default_factory=dict)

    def __post_init__(self) -> None:
        fitted = self.fitted
        extra = [USER_GROUPS] if USER_GROUPS in fitted.structures else []
        for method in (*fitted.options.methods, *extra):
            if isinstance(method, Method) or method not in fitted.structures:
                name = method.name if isinstance(method, Method) else method
                self.points[name] = self._simple(method, name)
            else:
                self.points[method] = self._structural(method)

    @cached_property
    def exposure(self) -> np.ndarray:
        usual = self.fitted.history.exposure[:, -self.fitted.options.h :]
        return usual * self.fitted.design.open_share(self.scaled_plan)

    def _structural(self, name: str) -> np.ndarray:
        structure, fitted = self.fitted.structures[name], self.fitted
        sales = structure.relative(sum(structure.effects(self.scaled_plan))) * structure.scale.unit
        return (sales - fitted.history.lift) * self.exposure

    @cached_property
    def _task(self) -> Task:
        panel, options = self.fitted.panel, self.fitted.options
        past = covariate_history(panel, options.covariates, np.float32, options.otherwise)
        covariates = [
            np.hstack([values, self.plan[key]], dtype="f4") for key, values in past.items()
        ]
        for values in covariates:
            carry_known(values)
        dates = panel.calendar.dates.append(panel.calendar.future(options.h))
        return Task(panel.demand, options.h, options.season_length, dates, tuple(covariates))

    def _simple(self, method: str | Method, name: str) -> np.ndarray:
        """A series with no history has only the model's forecast."""
        fitted = self.fitted
        if name == "exemplar":
            return exemplar(self._task, self._structural("per_series"), fitted.groups.exemplars)
        points, rows = self._structural(fitted.main), np.flatnonzero(~fitted.launches.new)
        task = self._task.take(rows) if fitted.launches.new.any() else self._task
        made = (method if isinstance(method, Method) else STANDALONE[name]).run(task)
        if len(failed := np.flatnonzero(~np.isfinite(made).all(axis=1))):
            self.notes.append(
                f"{name} failed on {len(failed):,} series, which get seasonal_naive instead."
            )
            made[failed] = seasonal_naive(task.take(failed))
        points[rows] = made
        return points

    def joint(self, method: str) -> Joint:
        """A method that is not the model's has its errors, and the distance between the two."""
        if method not in self._joints:
            fitted, points = self.fitted, self.points[method]
            name = method if method in fitted.structures else fitted.main
            structure, is_count = fitted.structures[name], fitted.history.is_count
            effect = sum(structure.effects(self.scaled_plan))
            variance = (
                structure.errors.variance(structure.relative(effect), effect) + structure.doubt
            )
            variance *= structure.adjustment > 0
            sd = np.sqrt(variance) * structure.scale.unit * self.exposure
            sd = np.hypot(sd, _OFF_CENTRE * (points - self._structural(name)))
            is_count = np.where(fitted.launches.new, is_count[~fitted.launches.new].all(), is_count)
            lift = np.maximum(
                fitted.history.lift * self.exposure, np.where(points < 0, 5 * sd - points, 0)
            )
            self._joints[method] = Joint(points + lift, sd, lift, is_count, structure.errors)
        return self._joints[method]

    def quantiles(
        self,
        method: str,
        probabilities: Sequence[float],
        codes: np.ndarray | None = None,
        periods: np.ndarray | int | None = None,
    ) -> np.ndarray:
        """(K, h, q) for the series or their sums by `codes`; or (K, q) over the first `periods`."""
        with serial_blas:
            return self.joint(method).quantiles(probabilities, codes, periods)

    def recent(self) -> OneStep:
        """The main structure's one-step forecasts of the last periods, in the data's units."""
        structure, history = self.fitted.structures[self.fitted.main], self.fitted.history
        mean, sd = structure.errors.recent
        exposure = history.exposure[:, history.periods.past - mean.shape[1] : history.periods.past]
        unit = structure.scale.unit
        return OneStep((mean * unit - history.lift) * exposure, sd * unit * exposure)
