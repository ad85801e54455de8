"""Fit the model to many series: learn its variances on a sample, then work through blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flockcast.forecasting.model.cleaning import ROUNDS, cleaned_by_class, is_large, one_offs_of
from flockcast.forecasting.model.gaussian import Gaussian, Leftovers
from flockcast.forecasting.model.interventions import Limits
from flockcast.forecasting.model.known import Known, Rows
from flockcast.forecasting.model.mixture import Mixture
from flockcast.forecasting.model.recurrence import add_recurring, common_peaks, discount_events
from flockcast.forecasting.model.regression import Coefficients, regress
from flockcast.forecasting.model.scale import Scale, recency
from flockcast.grouping import canonical_order
from flockcast.runtime import progress
from flockcast.runtime.blocks import joined, map_blocks, row_blocks

Regressor = Callable[[Rows], np.ndarray]  # gives the history of some series' regressor

_SAMPLE = 400  # series from which the variances are learned


@dataclass(frozen=True, eq=False)
class Sales:
    """Series on the model's scale: `z` is shaped (n, T), and NaN where unknown.

    Samples are the first in `order`. Series are `shared` if each is the common factor of several.
    """

    z: np.ndarray
    scale: Scale
    known: Known
    order: np.ndarray
    shared: bool

    @classmethod
    def of(cls, y: np.ndarray, ranks: np.ndarray | None = None) -> "Sales":
        """Shared series come with their `ranks`. Any others are put in order by their values."""
        scale = Scale._make(joined(Scale.of(y[rows]) for rows in row_blocks(y.shape)))
        ratio = scale.relative(y)
        order = (
            canonical_order(ratio[:, -_SAMPLE:]) if ranks is None else ranks.argsort(kind="stable")
        )
        order = order[np.argsort(scale.unit[order, 0] <= 0, kind="stable")]
        return cls(scale.forward(ratio), scale, Known.of(~np.isnan(y)), order, ranks is not None)


class Fit(NamedTuple):
    """What is known of n series once their regressors are taken out, all on the model's scale.

    Variances are over the noise's, except for the events'. Time runs forwards.
    """

    parts: np.ndarray  # (n, labels, h): they add up to the forecast
    variance: np.ndarray  # (n, h)
    response: np.ndarray  # (n, h): what is left of a surprise after each step
    events: np.ndarray  # (n, events)
    event_variance: np.ndarray
    smearing: np.ndarray  # (n, 1)
    errors: np.ndarray  # (n, T): one step ahead, with the outliers that may recur; or NaN
    error_variance: np.ndarray
    one_offs: np.ndarray  # (n, T): the outliers that are not expected again
    shifts: np.ndarray  # (n, T): how far the level then lay from today's, by shifts alone
    calendar: np.ndarray  # (n, T) if asked for: the history's seasons and events
    coefficients: np.ndarray  # (n, p)
    coefficient_variance: np.ndarray


def fit_series(
    start: Mixture,
    sales: Sales,
    regressors: Sequence[Regressor] = (),
    levels: Sequence[np.ndarray] | None = (),
    calendar: bool = False,
) -> tuple[Fit, Mixture]:
    """Fit every series, with the classes that are learned from `start`.

    `levels` pool the coefficients. With None nothing is pooled, and no class is learned.
    """
    blocks, sample, mixture = row_blocks(sales.z.shape), sales.order[:_SAMPLE], start
    cov = start.covariances
    coefficients = Coefficients(*np.zeros((2, len(sales.z), len(regressors)), np.float32))
    limits, common = Limits.of(cov, sales.shared), np.full(cov.periods.past, sales.shared)
    if levels is not None:
        if regressors:
            products, count = _products(sample, start.typical, sales, regressors)
            coefficients.mean[sample] = regress(products, count, ()).mean
        z, _, known = _departures(sample, sales, regressors, coefficients)
        mixture, shares = mixture.improved(z, known, mixture.weighed(z, known)[1])
    if regressors:
        products, count = joined(map_blocks(_products, blocks, mixture.typical, sales, regressors))
        coefficients = regress(products, count, levels)
    if levels is not None:
        z, _, known = _departures(sample, sales, regressors, coefficients)
        floor = sales.scale.take(sample).noise_floor
        for _ in range(ROUNDS):
            z, spikes, shifts, shares = cleaned_by_class(mixture, shares, z, known, floor, limits)
            common |= common_peaks(spikes)
            mixture, shares = mixture.improved(z, known, shares)
            if is_large(shifts, z).mean() <= 0.5:  # or most classes were learned from faults
                break
    shared = mixture, limits, common, sales, regressors, coefficients, calendar
    fits = progress.track(map_blocks(_fit_block, blocks, *shared), "Forecasting", len(blocks))
    return Fit._make([*joined(fits), *coefficients]), mixture


def _products(
    rows: Rows, reference: Gaussian, sales: Sales, regressors: Sequence[Regressor]
) -> tuple[np.ndarray, np.ndarray]:
    known = sales.known.take(rows)
    values, _ = known.latest_first([*(regressor(rows) for regressor in regressors), sales.z[rows]])
    white = np.stack([reference.whiten(each, known.age) for each in values], axis=1)
    return (white @ white.swapaxes(1, 2)).astype(float), known.size


def _departures(
    rows: Rows, sales: Sales, regressors: Sequence[Regressor], coefficients: Coefficients
) -> tuple[np.ndarray, np.ndarray, Known]:
    """The series less their regressors and their latest values, latest first; and those values."""
    z, known = sales.z[rows].copy(), sales.known.take(rows)
    for regressor, coefficient in zip(regressors, coefficients.mean[rows].T, strict=True):
        z -= coefficient[:, None] * regressor(rows)
    backwards, latest = known.latest_first([z])
    return backwards[0], latest.T, known


def _fit_block(
    block: slice,
    mixture: Mixture,
    limits: Limits,
    common: np.ndarray,
    sales: Sales,
    regressors: Sequence[Regressor],
    coefficients: Coefficients,
    calendar: bool,
) -> tuple[np.ndarray, ...]:
    cov, scale = mixture.covariances, sales.scale.take(block)
    raw, latest, known = _departures(block, sales, regressors, coefficients)
    cleaned = cleaned_by_class(
        mixture, mixture.posterior(raw, known), raw, known, scale.noise_floor, limits
    )
    z, spikes, shifts, shares = cleaned
    # Before its launch a series is taken as flat, so that its first errors are honest ones.
    unjudged = np.arange(z.shape[1]) >= known.age[:, None] - 1
    np.copyto(z, z[np.arange(len(z)), known.age - 1, None], where=unjudged)
    unjudged |= known.gaps

    def work(gaussian: Gaussian, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        own, values, (to_errors, error_variance) = known.take(rows), z[rows], gaussian.forward
        white, projection = gaussian.whiten(values, own.age), gaussian.projection
        noise = gaussian.noise(white, own)
        return (
            white @ projection.weights.T,
            projection.step_variance[own.age - 1],
            projection.response[None],
            projection.event_variance[own.age - 1] * noise,
            values @ to_errors.T,
            error_variance[None],
            white @ gaussian.calendar.T if calendar else white[:1, :0],
            *gaussian.leftovers(white, own.age, noise),
        )

    outputs, variance, response, event_variance, *past = mixture.mean(shares, work)
    errors, error_variance, pattern, *left = past
    steps = len(cov.labels) * cov.periods.h
    parts = outputs[:, :steps].reshape(len(z), len(cov.labels), -1)
    parts[:, 0] += latest
    # A day's drift against the weeks can be read as a steep slope. No pattern exceeds the past.
    seasonal, reach = np.abs(parts[:, 1:].sum(axis=1)), np.ptp(z, axis=1, keepdims=True)
    parts[:, 1:] *= np.minimum(reach / (seasonal + 1e-20), 1)[:, None]

    weight, one_offs = ~unjudged * recency(z.shape[1])[::-1].copy(), one_offs_of(spikes)
    weight /= weight.sum(axis=1, keepdims=True) + 1e-30
    # An error at an event that was never seen says nothing of an ordinary period's noise.
    ordinary = errors * np.sqrt(np.minimum(variance[:, :1] / error_variance, 1))
    ordinary += spikes - one_offs - np.einsum("nt,nt->n", ordinary, weight)[:, None]
    grown = np.exp(np.minimum(ordinary / (1 + scale.offset), 10)) - 1
    # By the level expected, so that the fits add up to the sales, however wrong they were near 0.
    level = (z - errors) / (1 + scale.offset)
    weight *= np.exp((level - level.max(axis=1, keepdims=True)).clip(-30))
    weight /= weight.sum(axis=1, keepdims=True) + 1e-30
    smearing = 1 + np.einsum("nt,nt->n", grown, weight)[:, None]
    errors += spikes
    np.copyto(errors, np.nan, where=unjudged)
    found = raw, cleaned, Leftovers(*left)
    repeated = add_recurring(parts, *found, known, cov.analogues, limits, common)
    discount_events(cov, parts, errors[:, ::-1], known.age)
    errors -= one_offs
    errors[repeated] = one_offs[repeated] = 0
    past = [each[:, ::-1] for each in (errors, error_variance, one_offs, shifts, pattern)]
    return parts, variance, response, outputs[:, steps:], event_variance, smearing, *past
