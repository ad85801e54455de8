"""Fit each method's structure, doing once the work that methods share."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from flockcast.forecasting.blending import blended, own_share, with_factors
from flockcast.forecasting.covariates import Design, Feature, Stored, carry_known
from flockcast.forecasting.history import History
from flockcast.forecasting.launches import Launches
from flockcast.forecasting.model.covariance import Covariances
from flockcast.forecasting.model.fitting import Fit, Regressor, Sales, fit_series
from flockcast.forecasting.model.mixture import Mixture
from flockcast.forecasting.pooling.factors import Factor, Leader, Members, Pool, fit_factors
from flockcast.forecasting.pooling.groups import Groups
from flockcast.forecasting.pooling.levels import FEWEST_TO_POOL
from flockcast.forecasting.pooling.lifecycle import levels_by_keys, revivals
from flockcast.forecasting.pooling.membership import Membership
from flockcast.forecasting.pooling.outside import Outside
from flockcast.forecasting.simple.regressor import Estimator, regressed_level
from flockcast.forecasting.structure import Estimates, Structure
from flockcast.runtime.blocks import map_threads

Levels = Mapping[str, np.ndarray]  # each series' pool, by the level's name

_PANEL, _GROUP = "whole panel", "group"


class Unpooled(NamedTuple):
    """Every series without common factors. `effect` is its covariates', over the history."""

    fit: Fit
    features: list[Feature]
    regressors: list[Regressor]
    effect: np.ndarray | None
    mixture: Mixture


class Ensemble:
    """`stopped` marks the series that are no longer sold."""

    def __init__(
        self,
        history: History,
        design: Design,
        stopped: np.ndarray,
        launches: Launches,
        model: Estimator | None,
    ) -> None:
        self.history, self.design, self.model = history, design, model
        self.stopped, self.new, self.launches = stopped, launches.new, launches
        unseen = np.isnan(history.y).all(axis=0)
        unseen[: unseen.argmin()] = False  # no series reads these, but a pool from outside may
        self.cov = Covariances(history.periods, history.holidays.shared, unseen)
        self.sales = Sales.of(history.y)
        self.panel_total: Factor | None = None
        self._unpooled: dict[tuple[str, ...], Unpooled] = {}
        self._pooled: dict[tuple[object, ...], Structure] = {}

    def _fit(self, features: list[Feature], levels: Levels | None) -> Unpooled:
        stored = [Stored(feature.of(feature.column.past)) for feature in features]
        codes, calendar = (
            None if levels is None else [*levels.values()],
            levels is None or self.model is not None,
        )
        start = Mixture.fixed(self.cov) if levels is None else self._initial
        fit, mixture = fit_series(start, self.sales, stored, codes, calendar)
        pairs = zip(stored, fit.coefficients.T, strict=True)
        effect = (
            reduce(np.add, (beta[:, None] * each.values for each, beta in pairs))
            if stored
            else None
        )
        return Unpooled(fit, features, [*stored], effect, mixture)

    @cached_property
    def _initial(self) -> Mixture:
        return Mixture.initial(self.cov)

    @cached_property
    def by_itself(self) -> Unpooled:
        """With nothing learned from any other series."""
        return self._fit(self.design.features(self.sales, None), None)

    def unpooled(self, keys: Levels) -> Unpooled:
        """With priors from the panel. Keys matter to it only through the covariates."""
        kind = tuple(keys) if self.design.named or self.design.holidays else ()
        if kind not in self._unpooled:
            self._unpooled[kind] = self._fit(self.design.features(self.sales, keys), keys)
        return self._unpooled[kind]

    def per_series(self, keys: Levels) -> Structure:
        fit, features, *_ = self.by_itself
        alone = Structure.of(fit, self.sales.scale, self.sales.z, features)
        return self._launched(self._stopped(alone, revive=False), keys)

    def any_fit(self) -> Fit:
        """A fit without common factors that has been made already."""
        return (next(iter(self._unpooled.values()), None) or self.by_itself).fit

    def smoothed(self, smoother: Callable[..., np.ndarray], alone: Structure) -> Structure:
        """`alone`, with `smoother` forecasting what is left of a series without its own factors."""
        fit, effect = self.by_itself.fit, self.by_itself.effect
        scale, known = self.sales.scale, ~np.isnan(self.sales.z)
        factor = scale.inverse(fit.calendar + (0 if effect is None else effect)) + 1e-6
        adjusted = np.nan_to_num(scale.relative(self.history.y) / factor)
        level = smoother(adjusted, known * np.minimum(factor, 1), alone.parts.shape[2]).clip(0)
        parts, kept = alone.parts.copy(), (self.new | self.stopped)[:, None]
        parts[:, 0] = np.where(kept, parts[:, 0], 0)
        adjustment = np.where(kept, alone.adjustment, level)
        return replace(
            alone, parts=parts, smearing=np.ones_like(alone.smearing), adjustment=adjustment
        )

    def pooled(
        self, keys: Levels, groups: Groups | None, all_keys: Levels, outside: Mapping[str, Outside]
    ) -> Structure:
        """Pooled over the panel, within `keys`, within `groups`, and with series `outside`.

        `all_keys` place new series.
        """
        levels = {_PANEL: np.zeros(len(self.new), np.intp), **keys}
        if groups is not None and not any(
            np.array_equal(groups.labels, c) for c in levels.values()
        ):
            levels[_GROUP] = groups.labels if groups.shares is None else groups.shares
        led = groups if groups is not None and groups.lags.any() else None
        kind = (*(held.tobytes() for held in levels.values()), led is None, len(outside))
        if kind not in self._pooled:
            self._pooled[kind] = self._launched(
                self._pool(self.unpooled(keys), levels, led, outside), all_keys
            )
        return self._pooled[kind]

    @cached_property
    def _dead(self) -> np.ndarray:
        return self.stopped & ~self._revivals[1].any(axis=1) if self.stopped.any() else self.stopped

    def members(self, effect: np.ndarray | None) -> Members:
        """What each series puts into its pools. `effect` is that of its covariates."""
        centred = None if effect is None else effect - effect.mean(axis=1)[:, None]
        return Members.of(self.sales, centred, self._dead)

    def _pool(
        self, unpooled: Unpooled, levels: Levels, led: Groups | None, outside: Mapping[str, Outside]
    ) -> Structure:
        sales, past = self.sales, self.history.periods.past
        alone = Structure.of(unpooled.fit, sales.scale, sales.z, unpooled.features)
        if (sales.scale.unit > 0).sum() < FEWEST_TO_POOL and not outside:
            return self._stopped(self._regressed(alone, unpooled), revive=False)
        members, dead = self.members(unpooled.effect), self._dead
        signed = self.history.lift[:, 0] != 0  # lifted values do not move in proportion to sales
        apart = [Membership(held).apart(signed) for held in levels.values()]
        pools = [*map_threads(Pool.of, apart, members)]
        pools += [Pool.of(Membership(each.codes), members, each) for each in outside.values()]
        factors = fit_factors(self._initial, pools, sales.order)
        self.panel_total = self.panel_total or factors[0]
        leaders = [] if led is None else [self._leader(unpooled, led)]
        if led is not None and _GROUP in levels:  # fellow followers fit the past, not the future
            factors[len(levels) - 1] = replace(
                factors[len(levels) - 1], unused=led.lags[:, None] > 0
            )
        regressors: list[Regressor] = [*unpooled.regressors, *factors, *leaders]
        fit, _ = fit_series(
            unpooled.mixture, sales, regressors, [c for c in levels.values() if c.ndim == 1][1:]
        )
        loadings = fit.coefficients[:, len(unpooled.features) :].T[..., None]
        pooled = with_factors(
            Structure.of(fit, sales.scale, sales.z, alone.features), factors, loadings, alone
        )
        for leader in leaders:
            pooled.parts[:, 0] += loadings[-1] * leader.path[:, past:]

        share = own_share(pooled, alone) * (~np.isnan(sales.z)).mean(
            axis=1, keepdims=True, dtype="f4"
        )
        sizes = dict(
            zip(
                [*levels, *outside, "leader"],
                np.abs(loadings).mean(axis=(1, 2)).tolist(),
                strict=False,
            )
        )
        whole = (sum(sizes.values()) + 1e-9) / (1 - float(share.mean()))
        weights = {name: size / whole for name, size in sizes.items()}
        blend = replace(
            blended(pooled, alone, share),
            weights={"own history": 1 - sum(weights.values())} | weights,
        )
        blend = self._stopped(self._regressed(blend, unpooled), revive=True)
        # A pool knows nothing of what a leader has done, so a follower keeps its forecast.
        noise = np.square(alone.own.ahead) * (1 if led is None else led.lags[:, None] == 0)
        # Only a pool that is all here can be made to add up.
        for factor in sorted(factors[: len(levels)], key=lambda each: -len(each.ahead)):
            moved = factor.reconciled(
                blend.relative(blend.usual_effect),
                self.history.exposure[:, past:] * ~dead[:, None],
                noise,
            )
            blend = replace(blend, adjustment=blend.adjustment * moved)
        return blend

    def _leader(self, unpooled: Unpooled, groups: Groups) -> Leader:
        own = np.hstack([self.sales.z, unpooled.fit.parts.sum(axis=1)])
        carry_known(own)
        return Leader.of(own, self.history.periods.past, groups.exemplars, groups.lags)

    def _regressed(self, structure: Structure, unpooled: Unpooled) -> Structure:
        """With the user's regressor forecasting the level."""
        if self.model is None:
            return structure
        fit, parts = unpooled.fit, structure.parts.copy()
        adjusted = self.sales.z - fit.calendar - fit.one_offs - fit.shifts
        adjusted -= 0 if unpooled.effect is None else unpooled.effect
        level = regressed_level(self.model, adjusted, parts.shape[2])
        parts[:, 0] += np.nan_to_num(level - fit.parts[:, 0])
        return replace(structure, parts=parts)

    def _stopped(self, structure: Structure, revive: bool) -> Structure:
        """With series that have stopped at the share of their old sales that is due back."""
        rows = self.stopped[:, None]
        if not rows.any():
            return structure
        before, share = self._revivals
        expected = (before * share * revive).astype(np.float32)
        parts = np.where(rows[..., None], 0, structure.parts)
        parts[:, 0] = np.where(rows, self.sales.scale.forward(expected), parts[:, 0])
        return replace(
            structure,
            parts=parts,
            smearing=np.where(rows, 1, structure.smearing),
            coefficients=Estimates._make(each * ~rows for each in structure.coefficients),
            adjustment=structure.adjustment * ~(rows & (expected == 0)),
            doubt=rows * expected * (before - expected).clip(0).astype(np.float32),
        )

    def _launched(self, structure: Structure, keys: Levels) -> Structure:
        """With each new series at the level of the one it is like, or that its keys point to."""
        if not self.new.any():
            return structure
        like, unit = self.launches.like, structure.scale.unit[:, 0]
        level = structure.relative().mean(axis=1) * unit
        if not (known := (level > 0) & ~self.stopped).any():
            return structure
        guess, variance = levels_by_keys(level, known, [*keys.values()])
        # A series that has stopped lends the level that it had, and any other its whole forecast.
        guess = np.where(like >= 0, (self._revivals[0][:, 0] * unit)[like], guess)
        copies = (like >= 0) & ~self.stopped[like]
        structure = structure.copied(np.where(copies, like, np.arange(len(like))))
        relative = structure.relative()
        unit = np.where(
            self.new & ~copies, guess / (relative.mean(axis=1) + 1e-9), structure.scale.unit[:, 0]
        )
        doubt = self.new[:, None] * np.square(relative) * np.float32(np.expm1(min(variance, 2)))
        scale = structure.scale._replace(unit=(unit * self.launches.scale)[:, None])
        return replace(structure, scale=scale, doubt=structure.doubt + doubt)

    @cached_property
    def _revivals(self) -> tuple[np.ndarray, np.ndarray]:
        return revivals(self.sales.scale.relative(self.history.y), self.history.periods.h)
