"""One window of a backtest: what was known at its cutoff, and what came of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from flockcast.errors import InputError
from flockcast.panel import Panel

LEAST_HISTORY = 2


@dataclass(frozen=True, eq=False, repr=False)
class Window:
    """Every array has one row for each series of the panel, NaN where a series took no part."""

    history: slice  # the periods that were fitted on
    actual: np.ndarray  # (n, h), NaN where not scored
    points: Mapping[str, np.ndarray]  # method -> (n, h)
    intervals: Mapping[str, np.ndarray]  # column, such as "flockcast-lo-80" -> (n, h)
    scales: np.ndarray  # (2, n): the history's mean absolute and mean squared change
    members: pd.DataFrame  # the grouping's table
    churn: Mapping[str, Any]  # this window's row of `Backtest.churn`
    weights: Mapping[str, float]


def histories(
    panel: Panel, h: int, n_windows: int, step_size: int, input_size: int | None
) -> list[slice]:
    """The periods that each window is fitted on. The last window ends with the data."""
    n_periods = len(panel.calendar)
    first = n_periods - h - (n_windows - 1) * step_size
    if first < LEAST_HISTORY:
        raise InputError(_too_short(n_periods, h, n_windows, step_size, n_periods - first))
    stops = range(first, n_periods - h + 1, step_size)
    return [slice(max(0, stop - (input_size or stop)), stop) for stop in stops]


def _too_short(n_periods: int, h: int, n_windows: int, step_size: int, held_out: int) -> str:
    spare = n_periods - LEAST_HISTORY
    remedies = []
    if spare >= h:
        remedies.append(f"n_windows={(spare - h) // step_size + 1}")
    if step_size == h and spare >= n_windows:
        remedies.append(f"h={spare // n_windows}")
    remedy = f"Use at most {' or '.join(remedies)}." if remedies else "Give a longer history."
    return (
        f"The data has {n_periods:,} periods, but n_windows={n_windows} and h={h} hold out "
        f"{held_out:,}, and at least {LEAST_HISTORY} must come before those. {remedy}"
    )
