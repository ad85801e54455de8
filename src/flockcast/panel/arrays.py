"""Read an array with a row for each series."""

from typing import Any

import numpy as np
import pandas as pd

from flockcast.errors import InputError
from flockcast.panel.calendar import Calendar
from flockcast.panel.cells import settle_absent
from flockcast.panel.limits import check_size
from flockcast.panel.numbers import named_unknowns
from flockcast.panel.options import ReadOptions
from flockcast.panel.panel import Panel

_SHAPES = "Give one shaped (n_series, n_times) or (n_series, n_times, 1)."


def _rectangular(source: Any) -> np.ndarray:
    """Series of unequal length are padded at the end, as tslearn does."""
    if isinstance(source, list | tuple) and len({np.shape(row) for row in source}) > 1:
        rows = [np.asarray(row, float).ravel() for row in source]
        periods = max(map(len, rows))
        check_size(len(rows), periods)
        return np.array([np.pad(r, (0, periods - len(r)), constant_values=np.nan) for r in rows])
    return np.asanyarray(source)


def read_array(source: Any, options: ReadOptions) -> Panel:
    """The panel in an array or nested lists. Ids and time steps count from 0."""
    for name in ("id_col", "time_col", "target_col", "stockout_col", "freq", "aggregate", "sheet"):
        if getattr(options, name) not in (None, ()):
            raise InputError(
                f"An array has no columns or dates, so {name} does not apply. "
                "Leave it out, or give a frame."
            )
    try:
        array = _rectangular(source)
    except ValueError as error:
        raise InputError(f"The rows do not make an array ({error}). {_SHAPES}") from None
    if not array.size or not (array.ndim in (1, 2) or array.shape[2:] == (1,)):
        raise InputError(f"An array of shape {array.shape} is not a set of series. {_SHAPES}")
    n, periods = (1, len(array)) if array.ndim == 1 else array.shape[:2]
    check_size(n, periods)
    try:
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its dtype is {array.dtype}")
        values = np.asarray(np.ma.filled(array.astype(np.float64, order="C"), np.nan)).reshape(
            n, periods
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The array must hold real numbers, with NaN for unknown: {error}."
        ) from None
    notes: list[str] = []
    if options.missing == "zero":
        settle_absent(values, ~np.isnan(values), options, notes)
    if unknowns := named_unknowns(options):
        values[np.isin(values, unknowns)] = np.nan
    if np.isinf(values).any():
        row, step = np.argwhere(np.isinf(values))[0]
        raise InputError(
            f"Series {row} is {values[row, step]} at step {step}. Use NaN for an unknown value."
        )
    calendar = Calendar(pd.Index(np.arange(periods), name="ds"))
    return Panel(values, pd.Index(np.arange(n)), calendar, notes=tuple(notes), options=options)
