"""Set the forecasts of one cutoff beside what happened, for the series and for their totals."""

from collections.abc import Hashable, Mapping

import numpy as np

from flockcast.backtesting.metrics import change_scales, ratio
from flockcast.backtesting.totals import Totals
from flockcast.backtesting.window import Cells, Window


def paired(
    past: np.ndarray,
    demand: np.ndarray,
    points: Mapping[str, np.ndarray],
    intervals: Mapping[str, np.ndarray],
    totals: Totals,
    *,
    span: slice,
    cutoff: Hashable,
    season_length: int,
) -> Window:
    """`past` is the demand in the periods `span`. The others are (n, h). NaN is no value."""
    forecast = np.logical_and.reduce([~np.isnan(values) for values in points.values()])
    actual = np.where(forecast, demand, np.nan)
    scored = ~np.isnan(actual)
    members = scored.sum(axis=1) > 0

    # A published total answers for the launches that it missed, unless it was of some series only.
    unseen = np.isnan(past).all(axis=1) & ~forecast.any(axis=1)
    whole = (members | unseen | ~(np.abs(demand) > 0).any(axis=1)).all()
    missed = (unseen[:, None] & forecast.any(axis=0) & whole) & ~np.isnan(demand)
    counted = members | missed.any(axis=1)

    # Volume is taken before the cutoff: weights that follow the actuals reward high forecasts.
    lately = max(demand.shape[1], season_length)
    volume = np.nansum(np.abs(past[:, -lately:]), axis=1) * members
    scales = change_scales(past)
    total_actual = totals.sum(np.where(missed, demand, actual), counted)
    total_scales = change_scales(totals.sum(past, members))
    total_volume = totals.sum(volume[:, None], members)[:, 0]
    side_by_side = np.hstack([np.where(scored, values, 0.0) for values in points.values()])
    sums = dict(zip(points, np.hsplit(totals.sum(side_by_side, counted), len(points)), strict=True))
    return Window(
        actual=actual,
        points=points,
        scales=scales,
        shares=volume_shares(volume, scales, np.zeros(len(volume), int)),
        history=span,
        cutoff=cutoff,
        intervals=intervals,
        launched=np.where(missed, demand, 0.0).sum(axis=1),
        volume=volume,
        totals=Cells(
            total_actual,
            sums,
            total_scales,
            volume_shares(total_volume, total_scales, totals.level_of),
        ),
    )


def volume_shares(volume: np.ndarray, scales: np.ndarray, level_of: np.ndarray) -> np.ndarray:
    """Shares of each level's volume, among the rows that have a scaled error."""
    volume = np.where(np.isnan(scales[0]), 0.0, volume)
    return np.nan_to_num(ratio(volume, np.bincount(level_of, volume)[level_of]))
