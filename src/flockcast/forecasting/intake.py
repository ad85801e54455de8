"""From a panel and a plan to the arrays that methods work on."""

import numpy as np

from flockcast.forecasting.cycles import calendar_cycles
from flockcast.forecasting.holidays import holiday_names
from flockcast.forecasting.plan import Plan
from flockcast.forecasting.task import Task, latest
from flockcast.panel import Panel
from flockcast.runtime import memory
from flockcast.runtime.blocks import row_blocks
from flockcast.runtime.jit import kernel
from flockcast.runtime.wording import count, some

_LONGEST_HISTORY = 1130  # three years of days
_SLIP = 20  # times a series' next largest value
_FEWEST_TO_JUDGE = 24  # values other than zero


def make_task(panel: Panel, plan: Plan, future: dict[str, np.ndarray]) -> tuple[Task, list[str]]:
    """The task for the panel's recent history, and notes on what it leaves out."""
    dates = panel.calendar.dates.append(panel.calendar.future(plan.h))
    cycles = calendar_cycles(dates, plan.season_length, holiday_names(plan.holidays, dates))
    n, length = panel.shape
    start = max(0, length - max([_LONGEST_HISTORY, *(3 * cycle.turn + 35 for cycle in cycles)]))
    need = n * (
        (40 + 16 * len(plan.covariates)) * (length - start) + 200 * plan.h * len(plan.methods)
    )
    memory.require(need, "This forecast", "Shorten the horizon, or split the series.")

    y, notes = panel.demand[:, start:], []
    silent = np.isnan(y).all(axis=1)
    slipped = np.concatenate([_has_slip(y[rows]) for rows in row_blocks(y.shape)])
    if silent.any() or slipped.any():
        y = y.copy()
        y[silent, 0] = latest(panel.demand[silent])
        y[slipped, np.nanargmax(np.abs(y[slipped]), axis=1)] = np.nan
        y.flags.writeable = False
    if slipped.any():
        notes.append(
            f"Forecasts ignore {count(slipped.sum(), 'value')} over {_SLIP} times any other of the "
            f"same series, as a likely slip: see {some(panel.ids[slipped].tolist())}."
        )

    covariates = []
    for name in plan.covariates:
        parts = [panel.covariates[name][:, start:], future[name]]
        covariates.append(np.concatenate(parts, axis=1, dtype=np.float32))
        carry_known(covariates[-1], length - start)
    cut = tuple(cycle.cut(slice(start, None)) for cycle in cycles)
    return Task(y, plan.h, plan.season_length, dates[start:], tuple(covariates), cut), notes


def _has_slip(y: np.ndarray) -> np.ndarray:
    """Whether one value dwarfs the rest, as a barcode typed for a quantity does."""
    size = np.abs(y)
    large = size > np.fmax.reduce(size, axis=1, keepdims=True) / _SLIP
    return (large.sum(axis=1) == 1) & ((size > 0).sum(axis=1) >= _FEWEST_TO_JUDGE)


@kernel
def carry_known(x: np.ndarray, history: int) -> None:
    """Fill each NaN in place from the value before, or else from the history's first, or with 0."""
    for i in range(len(x)):
        value = 0.0
        for t in range(history):
            if np.isfinite(x[i, t]):
                value = x[i, t]
                break
        for t in range(x.shape[1]):
            if np.isfinite(x[i, t]):
                value = x[i, t]
            x[i, t] = value
