"""The odd values that a forecast did not follow, as a table and as notes."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from flockcast.forecasting.distribution.errors import Source
from flockcast.forecasting.history import History
from flockcast.forecasting.model.cleaning import spells
from flockcast.forecasting.model.fitting import Fit, Sales
from flockcast.forecasting.pooling.factors import Factor
from flockcast.panel import Panel
from flockcast.panel.calendar import show_time
from flockcast.runtime.wording import count, some

_SURE = 5.0  # standard deviations
_LARGE = 0.25  # of log sales; a smaller departure of the whole panel is not worth a word
_MANY_TIMES = 3.0  # the same for one series, as a ratio


def load_ratio(total: Factor | None) -> float | None:
    """The last period's sales over those expected, if the whole panel's are too far off to use."""
    if total is None:
        return None
    error = float(total.fit.errors[0, -1] + total.fit.one_offs[0, -1])
    earlier = np.abs(total.fit.errors[0, :-1])
    if np.isnan(earlier).all() or not abs(error) > _LARGE:
        return None
    # The model's own deviation is large at an event that it has not seen, and that is no fault.
    usual = max(np.nanmedian(earlier) / 0.6745, float(Source.of(total.fit).past[0, -1]) / 2)
    return float(total.scale.inverse(np.array(error))[0, 0]) if abs(error) > _SURE * usual else None


class Outliers(NamedTuple):
    """`unique_id, ds, y, expected, kind`, and notes that name each kind."""

    table: pd.DataFrame
    notes: list[str]


def outliers(
    panel: Panel, history: History, sales: Sales, fit: Fit, total: Factor | None
) -> Outliers:
    """`total` is the whole panel's factor, from before any of its periods were left out."""
    past, scale = history.periods.past, sales.scale
    dates, demand = panel.calendar.dates[-past:], panel.demand[:, -past:]
    rows = np.flatnonzero(np.abs(fit.one_offs).max(axis=1) > np.log(_MANY_TIMES))
    own, removed = scale.take(rows), fit.one_offs[rows]
    usual = own.inverse(sales.z[rows] - removed - np.nan_to_num(fit.errors[rows]))
    sure = (
        np.abs(removed)
        > _SURE * np.fmax(np.sqrt(own.noise_floor), _deviation(fit.errors[rows]))[:, None]
    )
    ratio = own.inverse(sales.z[rows]) / (usual + 1e-9)
    expected = (usual * own.unit - history.lift[rows]) * history.exposure[rows, :past]
    # A period that was left out has no forecast of its own, so the next one's stands in.
    coming = (
        scale.inverse(fit.parts[..., :1].sum(axis=1), fit.smearing) * scale.unit - history.lift
    )[:, 0]
    found, notes = [], []

    def add(kind: str, series: np.ndarray, periods: np.ndarray, values: np.ndarray | float) -> None:
        columns = {
            "unique_id": panel.ids[series],
            "ds": dates[periods],
            "y": demand[series, periods],
        }
        found.append(pd.DataFrame(columns | {"expected": values, "kind": kind}))

    for kind, odd in (("bulk order", ratio > _MANY_TIMES), ("shock", ratio < 1 / _MANY_TIMES)):
        at, periods = np.nonzero(sure & odd)
        add(kind, rows[at], periods, expected[at, periods])
    series, periods = np.nonzero(history.returns)
    add("return", series, periods, coming[series])
    for table, what in zip(found, ("bulk order", "sudden drop", "return"), strict=True):
        if len(table):
            last = table.sort_values("ds", ascending=False, kind="stable").head(3)
            named = ", ".join(
                f"{some([i])} on {show_time(d)}"
                for i, d in zip(last["unique_id"], last["ds"], strict=True)
            )
            notes.append(
                f"Forecasts do not follow {count(len(table), f'one-off {what}')}, such as {named}."
            )
    if (load := load_ratio(total)) is not None:
        series = np.flatnonzero(~np.isnan(demand[:, -1]))
        add("suspect load", series, np.full(len(series), past - 1), coming[series])
        notes.append(
            f"The whole panel sold {load:.0%} of what was expected on {show_time(dates[-1])}, as "
            "if that period were loaded in part or twice. Forecasts leave it out."
        )
    if total is not None:
        notes += _shocks(total, history.periods.turn, dates)
    return Outliers(pd.concat(found, ignore_index=True), notes)


def _deviation(errors: np.ndarray) -> np.ndarray:
    known = ~np.isnan(errors)
    return np.sqrt(np.nansum(np.square(errors), axis=1) / np.maximum(known.sum(axis=1), 1))


def lockdown(total: Factor | None, turn: int) -> np.ndarray:
    """The periods in which the whole panel left its level for a while, and then came back.

    A rise is taken for a season until another year has passed without it.
    """
    if total is None:
        return np.zeros(0, np.intp)
    fit = total.fit
    away = spells(fit.shifts[:1, ::-1], np.array([fit.shifts.shape[1]]), turn)[0, ::-1]
    apart = np.abs(np.nan_to_num(fit.errors[0]) + fit.one_offs[0] + fit.shifts[0])
    at = np.arange(len(away))
    if fit.shifts[0, away].sum() > 0 and not away[(at >= turn) | (at + turn < len(at))].any():
        return np.zeros(0, np.intp)
    return np.flatnonzero(away & (apart[away].sum() > _LARGE * away.sum()))


def _shocks(total: Factor, turn: int, dates: pd.Index) -> list[str]:
    lone = np.flatnonzero(np.abs(total.fit.one_offs[0, :-1]) > 2 * _LARGE)
    periods = np.union1d(lockdown(total, turn), lone)
    runs = np.split(periods, np.flatnonzero(np.diff(periods) > 1) + 1) if len(periods) else []
    named = [" to ".join(dict.fromkeys(show_time(dates[t]) for t in run[[0, -1]])) for run in runs]
    note = f"The whole panel left its usual level on {', '.join(named[-3:])}, as in a lockdown. "
    return [note + "Forecasts do not repeat that."] if named else []
