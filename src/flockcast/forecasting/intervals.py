"""Prediction intervals, calibrated on the errors of earlier windows."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from flockcast.runtime.blocks import joined

_BIN_ERRORS = 400  # errors that a band of steps or a class of series should have to itself
_OWN_ERRORS = 150  # errors at which a series' own record counts as much as the pool's
_NORMAL_ERRORS = 15  # errors at which the record counts as much as the normal curve
_UNTESTED = 1.25  # a model's errors on its own training data flatter it


class Record(NamedTuple):
    """An earlier window: the rows that took part, and three arrays shaped (rows, steps)."""

    rows: np.ndarray
    actual: np.ndarray
    forecast: np.ndarray
    spread: np.ndarray


def bounds(
    forecast: np.ndarray, spread: np.ndarray, records: list[Record], levels: tuple[float, ...]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Lower and upper bounds around `forecast`, shaped (series, h), for each of `levels`.

    Errors are counted in units of `spread`. Their size is learned by step and by series, and
    their shape by how noisy a forecast is for its size, since small counts err mostly upwards.
    """
    n, h = forecast.shape
    rows, steps, noisiness, errors = _errors(records)
    size = np.minimum(np.abs(errors), 5 * np.abs(errors).mean() if len(errors) else 0) + 1e-9
    by_step = _relative(size, steps, h, _BIN_ERRORS)
    by_series = _relative(size / by_step[steps], rows, n, _OWN_ERRORS)
    unit = by_series[:, None] * by_step
    scaled = errors / unit[rows, steps]

    classes = int(np.clip(len(errors) // _BIN_ERRORS, 1, 8))
    edges = np.quantile(noisiness, np.arange(1, classes) / classes) if classes > 1 else np.empty(0)
    tails = np.array([(0.5 - level / 200, 0.5 + level / 200) for level in levels])
    normal = _UNTESTED * np.vectorize(NormalDist().inv_cdf)(tails)
    table, members = np.tile(normal, (classes, 1, 1)), np.searchsorted(edges, noisiness)
    for kind in np.unique(members):
        sample = scaled[members == kind]
        # A far tail needs more errors before the record can speak for it.
        trust = len(sample) / (len(sample) + _NORMAL_ERRORS * 0.1 / tails[:, :1])
        table[kind] += trust * (np.quantile(sample, tails) - normal)
    lower = np.minimum.accumulate(table[..., 0].clip(None, 0), axis=1)
    upper = np.maximum.accumulate(table[..., 1].clip(0), axis=1)
    kinds, width = np.searchsorted(edges, _noisiness(forecast, spread)), spread * unit
    return [
        (forecast + width * lower[kinds, place], forecast + width * upper[kinds, place])
        for place in range(len(levels))
    ]


def _noisiness(forecast: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return spread / (np.abs(forecast) + spread + 1e-300)


def _errors(records: list[Record]) -> list[np.ndarray]:
    """Row, step, noisiness and standardized error of every known value."""
    parts = [(np.empty(0, int), np.empty(0, int), np.empty(0), np.empty(0))]
    for rows, actual, forecast, spread in records:
        known = np.isfinite(actual) & (spread > 0)
        places, steps = np.nonzero(known)
        errors = (actual - forecast)[known] / spread[known]
        parts.append((rows[places], steps, _noisiness(forecast, spread)[known], errors))
    return joined(parts)


def _relative(size: np.ndarray, labels: np.ndarray, count: int, doubt: float) -> np.ndarray:
    """Each label's mean `size` over the overall mean, shrunk towards 1."""
    if not len(size):
        return np.ones(count)
    totals = np.bincount(labels, size / size.mean(), count)
    return (totals + doubt) / (np.bincount(labels, minlength=count) + doubt)
