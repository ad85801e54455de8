"""Run a plan on a panel: rehearse, forecast, blend and calibrate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flockcast.forecasting.groups import Found, Groups
from flockcast.forecasting.history import History
from flockcast.forecasting.ingredients import Ingredients, own_history
from flockcast.forecasting.intake import make_task
from flockcast.forecasting.intervals import Record, bounds
from flockcast.forecasting.methods import BUILT_IN, exemplar, seasonal_naive
from flockcast.forecasting.plan import Plan
from flockcast.forecasting.pooling import ONE_POOL
from flockcast.forecasting.recipes import RECIPES, Made, blend
from flockcast.forecasting.shards import Shard, reunited, shards
from flockcast.forecasting.task import Task
from flockcast.forecasting.windows import Recall, Window, rehearsals
from flockcast.grouping import Grouping
from flockcast.panel import Panel
from flockcast.runtime import progress
from flockcast.runtime.blocks import map_blocks, serial_blas

_FEWEST_TO_POOL = 3


@dataclass(frozen=True)
class Prediction:
    """Arrays shaped (series, h) by column name, the default blend's weights, and notes."""

    points: dict[str, np.ndarray]
    intervals: dict[str, np.ndarray]
    weights: dict[str, float]
    notes: tuple[str, ...]


def predict(
    panel: Panel,
    plan: Plan,
    groups: Grouping | np.ndarray | None,
    future: dict[str, np.ndarray],
    recall: Recall | None = None,
) -> Prediction:
    """Forecast every series of `panel`, each of which has a value.

    `groups` may be None unless `plan.uses_groups`. `future` holds each covariate's next values,
    shaped (series, h); a NaN takes the value before it.
    """
    task, notes = make_task(panel, plan, future)
    blended = [name for name in plan.methods if name in RECIPES]
    windows = [Window(task, np.arange(len(panel)))]
    windows += rehearsals(task) if blended or plan.level else []
    if recall is not None:
        recall.resume(windows)
    if blended and len(panel) < _FEWEST_TO_POOL:
        notes.append(f"With {len(panel)} series there was next to nothing to pool.")
    with serial_blas:
        found = [Found(ONE_POOL, ONE_POOL, window.rows) for window in windows]
        if groups is not None and plan.uses_groups:
            found = Groups.of(groups, panel).in_windows(windows)
        made = _ingredients(plan, windows, found)
        points, weights = {}, {}
        intervals: dict[str, np.ndarray] = {}
        for name in plan.methods:
            if name in RECIPES:
                forecasts, weights[name] = blend(name, windows, made)
            else:
                forecasts = [
                    _single(name, plan, windows[place].task, made[place], found[place].exemplars)
                    for place in range(len(windows) if plan.level else 1)
                ]
            if failed := int((~np.isfinite(forecasts[0])).any(axis=1).sum()):
                notes.append(
                    f"{name} failed on {failed:,} series, which get seasonal_naive instead."
                )
            forecasts = [_or_naive(*pair) for pair in zip(forecasts, windows, strict=False)]
            points[name] = forecasts[0]
            intervals |= _intervals(name, plan.level, forecasts, windows, made)
    return Prediction(points, intervals, weights.get("flockcast", {}), tuple(notes))


def _ingredients(plan: Plan, windows: list[Window], found: list[Found]) -> list[Made]:
    """For each window, the ingredients from every source that the plan's methods draw on."""
    needed = {source for name in plan.methods for source, _ in RECIPES.get(name, ())}
    needed |= {"series"} if "per_series" in plan.methods else set()
    needed |= {"panel"} if plan.level else set()
    sources = [{k: v for k, v in each.sources().items() if k in needed} for each in found]
    fits = {
        (k, pooling.key): shards(windows[k].task.y.shape, pooling)
        for k, chosen in enumerate(sources)
        for pooling in chosen.values()
        if pooling.key not in windows[k].done
    }
    jobs = [(k, shard) for (k, _), parts in fits.items() for shard in parts]
    kinds = dict.fromkeys((k, shard.pooling.pooled) for k, shard in jobs)
    histories = {(k, pooled): History.of(windows[k].task, pooled=pooled) for k, pooled in kinds}
    work = progress.track(map_blocks(_make, jobs, histories, plan.model), "Forecasting", len(jobs))
    made = iter(list(work))
    for (k, key), parts in fits.items():
        windows[k].done[key] = reunited(parts, [next(made) for _ in parts])
    return [
        {name: window.done[pooling.key] for name, pooling in chosen.items()}
        for window, chosen in zip(windows, sources, strict=True)
    ]


def _make(job: tuple[int, Shard], histories: dict[Any, History], model: Any) -> Ingredients:
    window, shard = job
    return shard.run(histories[window, shard.pooling.pooled], model)


def _single(name: str, plan: Plan, task: Task, made: Made, exemplars: np.ndarray) -> np.ndarray:
    if name == "per_series":
        return own_history(made["series"])
    if name == "exemplar":
        return exemplar(task, exemplars)
    return (BUILT_IN | {method.name: method for method in plan.custom})[name].run(task)


def _or_naive(forecast: np.ndarray, window: Window) -> np.ndarray:
    failed = ~np.isfinite(forecast).all(axis=1)
    if failed.any():
        forecast[failed] = seasonal_naive(window.task.take(failed))
    return forecast


def _intervals(
    name: str,
    levels: tuple[float, ...],
    forecasts: list[np.ndarray],
    windows: list[Window],
    made: list[Made],
) -> dict[str, np.ndarray]:
    if not levels:
        return {}
    records = [
        Record(window.rows, window.actual, forecast, each["panel"].spread)
        for window, forecast, each in zip(windows, forecasts, made, strict=True)
        if window.actual is not None
    ]
    point, y = forecasts[0], windows[0].task.y
    least = np.fmin.reduce(y, axis=1, keepdims=True)
    counts, columns = (least == 0) & (y == 1).any(axis=1, keepdims=True), {}
    for level, (lower, upper) in zip(
        levels, bounds(point, made[0]["panel"].spread, records, levels), strict=True
    ):
        # For a count that has been zero, a bound of 0.2 would shut out a likely value.
        zero = (least >= 0) & (lower < 0) | counts & (lower < 0.5)
        columns[f"{name}-lo-{level:g}"] = np.minimum(np.where(zero, 0.0, lower), point)
        columns[f"{name}-hi-{level:g}"] = upper
    return columns
