"""Run a plan on a panel."""

from dataclasses import dataclass

import numpy as np

from flockcast.forecasting.methods import BUILT_IN, ets
from flockcast.forecasting.plan import Plan
from flockcast.forecasting.task import Task
from flockcast.panel import Panel


@dataclass(frozen=True)
class Prediction:
    """Arrays shaped (series, h) by column name, the default blend's weights, and notes."""

    points: dict[str, np.ndarray]
    intervals: dict[str, np.ndarray]
    weights: dict[str, float]
    notes: tuple[str, ...]


def predict(panel: Panel, plan: Plan, groups: object, future: dict[str, np.ndarray]) -> Prediction:
    """Forecast every series of `panel`, each of which has a value."""
    dates = panel.calendar.dates.append(panel.calendar.future(plan.h))
    task = Task(panel.demand, plan.h, plan.season_length, dates, (), np.full(len(dates), -1))
    methods = BUILT_IN | {method.name: method.predict for method in plan.custom}
    points = {name: methods.get(name, ets)(task) for name in plan.methods}
    spread = np.nan_to_num(np.nanstd(task.y, axis=1, keepdims=True))
    intervals = {
        f"{name}-{side}-{level:g}": points[name] + sign * spread * level / 60
        for name in plan.methods
        for level in plan.level
        for side, sign in (("lo", -1), ("hi", 1))
    }
    return Prediction(points, intervals, {"ets": 1.0}, ())
