"""A task made ready for multiplicative models: one scale, no NaN, and closed days set aside."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from flockcast.forecasting.closures import closures, panel_closures
from flockcast.forecasting.cycles import Cycle
from flockcast.forecasting.task import Task
from flockcast.runtime.blocks import joined, map_threads, row_blocks
from flockcast.runtime.tiles import tiled

_BY_SERIES = ("y", "known", "sparsity", "unit", "shift", "floor", "ceiling", "closed", "covariates")


class Tiles(NamedTuple):
    """A history's `n` series as the kernels take them."""

    y: np.ndarray
    known: np.ndarray
    sparsity: np.ndarray
    n: int


@dataclass(frozen=True, eq=False)
class History:
    """`y` is float32 (series, T), near 1 in size, and 0 where it is not `known`.

    `sparsity` runs from 0 for a series with no zeros to 1 for one with a fifth or more. The columns
    after it, and `closed`, shaped (series, h), undo the preparation. `covariates` are standardized
    and shaped (series, count, T + h), and `usual_covariates` is their mean over the whole panel.
    """

    y: np.ndarray
    known: np.ndarray
    sparsity: np.ndarray
    unit: np.ndarray
    shift: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray
    closed: np.ndarray
    covariates: np.ndarray
    usual_covariates: np.ndarray
    h: int
    season_length: int
    cycles: tuple[Cycle, ...]

    @classmethod
    def of(cls, task: Task, *, pooled: bool) -> "History":
        """With `pooled`, a day on which the whole panel stops is closed for every series."""
        n, length = task.y.shape
        shut = panel_closures(task) if pooled else np.zeros(length + task.h, bool)
        parts: Any = joined(map_threads(_prepare, row_blocks(task.y.shape), task, shut))
        covariates = np.empty((n, len(task.covariates), length + task.h), np.float32)
        for place, values in enumerate(task.covariates):
            _standardize(values, parts[1], pooled, covariates[:, place])
        rest: Any = covariates, covariates.mean(axis=0), task.h, task.season_length, task.cycles
        return cls(*parts, *rest)

    def take(self, rows: np.ndarray | slice) -> "History":
        return replace(self, **{name: getattr(self, name)[rows] for name in _BY_SERIES})

    def tiles(self) -> Tiles:
        return Tiles(tiled(self.y), tiled(self.known), tiled(self.sparsity), len(self.y))

    def restore(self, ahead: np.ndarray) -> np.ndarray:
        """Forecasts of `y`, shaped (series, h), in the units of the data."""
        return np.where(
            self.closed, 0.0, (ahead * self.unit - self.shift).clip(self.floor, self.ceiling)
        )


def tolerance(limit: float, sparsity: np.ndarray) -> np.ndarray:
    """An outlier limit, all but lifted for sparse counts, whose spikes are most of their demand."""
    return limit * (1 + 10 * sparsity)


def _prepare(rows: slice, task: Task, shut: np.ndarray) -> tuple[np.ndarray, ...]:
    length, known = task.y.shape[1], np.isfinite(task.y[rows])
    y = np.where(known, task.y[rows], 0.0)
    closed = closures(y != 0, known, task.cycles, shut)
    known &= ~closed[:, :length] | ~(known & ~closed[:, :length]).any(axis=1, keepdims=True)
    y *= known
    count = known.sum(axis=1, keepdims=True)
    zeros = ((y == 0) & known).sum(axis=1, keepdims=True) / count
    negative = (y < 0).sum(axis=1, keepdims=True) / count
    least = y.min(axis=1, keepdims=True, where=known, initial=np.inf)
    most = y.max(axis=1, keepdims=True, where=known, initial=-np.inf)
    constant = (least == most) & (count >= 6)
    floor = np.where(constant, least, np.where(least < 0, -np.inf, 0.0))
    # Far above zero a ratio acts like a difference. A few returns among sales need no such lift.
    shift = np.where(negative > 0.05, 4 * np.maximum(most, -least), 0.0)
    y += shift * known
    unit = np.abs(y).sum(axis=1, keepdims=True) / count
    y /= np.where(unit > 0, unit, 1)
    prepared = y.astype(np.float32), known, np.minimum(5 * zeros[:, 0], 1)
    return *prepared, unit, shift, floor, np.where(constant, most, np.inf), closed[:, length:]


def _standardize(values: np.ndarray, known: np.ndarray, pooled: bool, out: np.ndarray) -> None:
    """Centre on each series' history, at unit spread. Always-positive ones are logged first."""
    length = known.shape[1]
    least = values[:, :length].min(axis=1, keepdims=True)
    # A series that never had the covariate holds zeros, which say nothing about its kind.
    absent = ~values[:, :length].any(axis=1, keepdims=True)
    positive = (least > 0) & bool(not pooled or ((least > 0) | absent).all())

    def centre(rows: slice) -> np.ndarray:
        share = known[rows] / known[rows].sum(axis=1, keepdims=True, dtype=np.float32)
        own = values[rows].copy()
        np.log(np.maximum(own, least[rows] / 4), out=own, where=positive[rows])
        own -= own[:, :1].copy()  # exactly 0 if it never varies
        out[rows] = own = own - np.einsum("nt,nt->n", own[:, :length], share)[:, None]
        return np.einsum("nt,nt->n", np.square(own[:, :length]), share)

    variance = np.concatenate(list(map_threads(centre, row_blocks(values.shape))))
    spread = np.sqrt(variance.mean(keepdims=True) if pooled else variance)[:, None]
    out *= np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-12)
    # An effect is not carried further beyond the values that it was learned on than they span.
    low, high = (
        end(out[:, :length], None if pooled else 1, keepdims=True) for end in (np.min, np.max)
    )
    np.clip(out[:, length:], 2 * low - high, 2 * high - low, out=out[:, length:])
