"""Add the pools' forecasts to a pooled fit, and blend that with the fit that has none."""

from dataclasses import replace
from functools import partial

import numpy as np

from flockcast.forecasting.distribution.errors import Source
from flockcast.forecasting.model.scale import recent_mean
from flockcast.forecasting.pooling.factors import Factor
from flockcast.forecasting.structure import Estimates, Structure
from flockcast.runtime.blocks import joined, map_threads, row_blocks

_OWN_SHARE = 0.4  # of a pooled forecast that is the series' own, if its errors are no larger


def with_factors(
    structure: Structure, factors: list[Factor], loadings: np.ndarray, alone: Structure
) -> Structure:
    """With what the pools are forecast to do, and to get wrong, at each series' loadings."""
    fitted = [Source._make(map(np.nan_to_num, Source.of(factor.fit))) for factor in factors]
    effect = alone.usual_effect
    own = alone.scale.inverse(alone.parts[:, 0] + effect, alone.smearing), alone.relative(effect)

    def block(rows: slice) -> tuple[np.ndarray, ...]:
        parts, (events, variance) = structure.parts[rows], (a[rows] for a in structure.events)
        sources = []
        for factor, source, loading in zip(factors, fitted, loadings[:, rows], strict=False):
            mean = partial(factor.pool.membership.mean, rows=rows)
            loading = loading * factor.shared[rows]
            parts = parts + loading[..., None] * factor.parts(rows, *own)
            events = events + loading * mean(factor.fit.events)
            variance = variance + np.square(loading) * mean(factor.fit.event_variance)
            sources.append((Source._make(map(mean, source)), loading))
        return parts, events, variance, *Source.summed(sources)

    parts, events, variance, *common = joined(map_threads(block, row_blocks(structure.z.shape)))
    return replace(
        structure, parts=parts, events=Estimates(events, variance), common=Source(*common)
    )


def own_share(pooled: Structure, alone: Structure) -> np.ndarray:
    """The weights of Bates and Granger, from each series' recent one-step errors."""
    assert pooled.common is not None
    errors, known = (
        (pooled.own.errors + pooled.common.errors, alone.own.errors),
        ~np.isnan(alone.own.errors),
    )
    with_pools, without = (np.square(recent_mean(np.square(each), known) + 1e-9) for each in errors)
    return _OWN_SHARE * with_pools / (_OWN_SHARE * with_pools + (1 - _OWN_SHARE) * without)


def blended(pooled: Structure, alone: Structure, share: np.ndarray) -> Structure:
    """`share` of `alone`, and the rest of `pooled`."""

    def mean(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first + share.reshape(-1, *[1] * (first.ndim - 1)) * (second - first)

    assert pooled.common is not None
    return replace(
        pooled,
        shifts=alone.shifts,
        parts=mean(pooled.parts, alone.parts),
        smearing=mean(pooled.smearing, alone.smearing),
        coefficients=Estimates._make(map(mean, pooled.coefficients, alone.coefficients)),
        events=Estimates._make(map(mean, pooled.events, alone.events)),
        own=Source._make(map(mean, pooled.own, alone.own)),
        common=pooled.common.scaled(1 - share),
    )
