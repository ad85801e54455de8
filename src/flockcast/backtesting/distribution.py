"""Scores of quantiles and intervals: pinball loss, the service achieved, and coverage."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from flockcast.backtesting.totals import SERIES, Totals
from flockcast.backtesting.window import QuantileScore, Window
from flockcast.reading.published import interval_column

# The median, and the ends of the 80%, 90% and 95% intervals.
PROBABILITIES = (0.025, 0.05, 0.1, 0.5, 0.9, 0.95, 0.975)

# Quantiles of the sums by codes, or of the series, for each step or over the first periods.
Quantiles = Callable[[np.ndarray | None, int | None], np.ndarray]


class Rows(NamedTuple):
    """The series, or the totals of one level."""

    level: str
    actual: np.ndarray
    scale: np.ndarray
    shares: np.ndarray


def interval_ends(level: float) -> tuple[float, float]:
    """The probabilities at the ends of a central interval, rounded so that they can be matched."""
    return round(0.5 - level / 200, 10), round(0.5 + level / 200, 10)


def score_series(
    window: Window, method: str, probability: float, quantile: np.ndarray
) -> Iterator[QuantileScore]:
    """Score one `quantile` of the series, shaped (n, h)."""
    return _scores(_series(window), 1, method, [probability], quantile[..., None])


def score_distribution(
    window: Window,
    totals: Totals,
    method: str,
    probabilities: Sequence[float],
    quantiles: Quantiles,
    lead_time: int,
) -> Iterator[QuantileScore]:
    """Score a joint distribution at every level, period by period and summed over a lead time."""

    unscored = np.isnan(window.actual)
    members, cells = ~unscored.all(axis=1), window.totals
    unknown = totals.sum(np.where(unscored, window.points[method], 0.0), members)
    yield from score_rows(
        _series(window), method, probabilities, partial(quantiles, None), lead_time
    )
    for place, (name, codes) in enumerate(zip(totals.names, totals.codes, strict=True)):
        held = np.bincount(codes, members) > 0
        own = np.flatnonzero(totals.level_of == place)[held]
        dense = np.where(members, held.cumsum()[codes] - 1, len(own))  # the rest to a spare total
        # Where a member's demand is unknown, its mean forecast stands in for it.
        rows = Rows(name, cells.actual[own] + unknown[own], cells.scales[0, own], cells.shares[own])
        yield from score_rows(rows, method, probabilities, partial(quantiles, dense), lead_time)


def score_rows(
    rows: Rows,
    method: str,
    probabilities: Sequence[float],
    quantiles: Callable[[int | None], np.ndarray],
    lead_time: int,
) -> Iterator[QuantileScore]:
    """Score one level's `quantiles` of each step, and of the sum over the first periods."""
    size = len(rows.actual)
    yield from _scores(rows, 1, method, probabilities, quantiles(None)[:size])
    if lead_time > 1:
        summed = rows.actual[:, :lead_time].sum(axis=1, keepdims=True)
        rows = rows._replace(actual=summed, scale=rows.scale * lead_time)
        yield from _scores(
            rows, lead_time, method, probabilities, quantiles(lead_time)[:size, None]
        )


def _series(window: Window) -> Rows:
    return Rows(SERIES, window.actual, window.scales[0], window.shares)


def _scores(
    rows: Rows, periods: int, method: str, probabilities: Sequence[float], quantiles: np.ndarray
) -> Iterator[QuantileScore]:
    known = ~np.isnan(rows.actual + quantiles[..., 0])
    if not len(row := np.nonzero(known)[0]):
        return
    values = np.ascontiguousarray(quantiles[known].T, float)
    excess = rows.actual[known] - values
    share = rows.shares[row].sum()
    weights = rows.shares[row] if share else np.ones(len(row))
    weights, loss = weights / weights.sum(), _pinball(excess, np.array(probabilities)[:, None])
    scaled = np.where(weights > 0, weights / rows.scale[row], 0.0)
    means = (np.einsum("qc,c->q", each, weights) for each in (excess <= 0, excess < 0, values))
    scores = loss.mean(axis=1), np.einsum("qc,c->q", loss, scaled), *means
    for probability, *own in zip(probabilities, *scores, strict=True):
        yield QuantileScore._make([rows.level, periods, method, probability, len(row), *own, share])


def quantile_table(records: Iterable[QuantileScore]) -> pd.DataFrame:
    """Each quantile's scores, with every window counting alike."""
    names = list(QuantileScore._fields)
    by_quantile = pd.DataFrame([*records], columns=names).groupby(names[:4], sort=False)
    return by_quantile.agg(dict.fromkeys(names[4:], "mean") | {"rows": "sum"}).reset_index()


def coverage_table(quantiles: pd.DataFrame) -> pd.DataFrame:
    """The central intervals that the rows of `quantile_table` form."""
    keys = ["level", "periods", "method"]
    probability = quantiles["quantile"].astype(float)
    ends = quantiles.assign(promised=(2 * probability - 1).abs().round(9))
    both = ends[probability > 0.5].merge(
        ends[probability < 0.5], on=[*keys, "promised"], suffixes=("", "_lo")
    )
    both["coverage"] = both["achieved"] - both["short_lo"]
    both["width"] = both["mean"] - both["mean_lo"]
    return both[[*keys, "promised", "coverage", "width", "rows"]]


def interval_table(windows: Sequence[Window], levels: Sequence[float]) -> pd.DataFrame:
    """Coverage, pinball loss and width of the series' intervals, with every row counting alike."""
    actual = np.stack([window.actual for window in windows])
    scales = np.stack([window.scales[0] for window in windows])
    records: list[Sequence[object]] = []
    for method, level in product(windows[0].points, levels):
        names = [interval_column(method, side, level) for side in ("lo", "hi")]
        if not all(name in windows[0].intervals for name in names):
            continue
        lo, hi = (np.stack([window.intervals[name] for window in windows]) for name in names)
        scored = ~np.isnan(actual + lo + hi)
        if not scored.any():
            continue
        y, lo, hi = actual[scored], lo[scored], hi[scored]
        scale, (low, high) = scales[np.nonzero(scored)[:2]], interval_ends(level)
        loss, has_scale = (_pinball(y - lo, low) + _pinball(y - hi, high)) / 2, ~np.isnan(scale)
        scaled = (loss / scale)[has_scale].mean() if has_scale.any() else np.nan
        inside = (lo <= y) & (y <= hi)
        records.append(
            (method, float(level), inside.mean(), loss.mean(), scaled, (hi - lo).mean(), len(y))
        )
    columns = ["method", "level", "coverage", "pinball", "scaled_pinball", "width", "rows"]
    return pd.DataFrame(records, columns=columns)


def _pinball(excess: np.ndarray, probability: float | np.ndarray) -> np.ndarray:
    return np.maximum(probability * excess, (probability - 1) * excess)
