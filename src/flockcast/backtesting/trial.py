"""Group and forecast one window, from its own history alone."""

from dataclasses import replace

import numpy as np
import pandas as pd

from flockcast.backtesting.metrics import change_scales
from flockcast.backtesting.refits import Refits
from flockcast.backtesting.window import Window
from flockcast.errors import InputError
from flockcast.forecasting import Plan, Recall, predict
from flockcast.panel import Panel
from flockcast.panel.covariates import Covariates

USER_GROUPS = "user_groups"


def run_window(
    panel: Panel,
    span: slice,
    plan: Plan,
    labels: np.ndarray | None,
    refits: Refits,
    refit: bool,
    recall: Recall,
) -> tuple[Window, tuple[str, ...]]:
    """The window fitted on the periods `span`, and the notes of its groups and forecasts."""
    assert isinstance(panel.covariates, Covariates)
    known = replace(panel, covariates=panel.covariates.only(plan.covariates))  # less to copy
    history = known.window(span.start, span.stop)
    ahead = known.window(span.stop, span.stop + plan.h)
    present = ~np.isnan(history.values).all(axis=1)
    if not present.any():
        raise InputError(
            f"No series has a value from {history.calendar.span}, which one window is fitted on. "
            "Lower n_windows, or raise input_size."
        )
    if not present.all():
        history, ahead = history.take(present), ahead.take(present)

    def widened(values: np.ndarray) -> np.ndarray:
        full = np.full((len(panel), values.shape[1]), np.nan)
        full[present] = values
        return full

    grouping, churn = refits.advance(history, refit)
    future = {name: ahead.covariates[name] for name in plan.covariates}
    made = predict(history, plan, grouping, future, recall)
    points, intervals = dict(made.points), dict(made.intervals)
    if labels is not None:
        # Numbered afresh, so that a series that starts later cannot shift the numbers.
        own = pd.factorize(labels[present])[0]
        again = predict(
            history, replace(plan, methods=("per_group",), custom=()), own, future, recall
        )
        points[USER_GROUPS] = again.points["per_group"]
        intervals |= {k.replace("per_group", USER_GROUPS): v for k, v in again.intervals.items()}

    actual = ahead.values
    if ahead.stockouts is not None:
        actual = np.where(ahead.stockouts, np.nan, actual)
    window = Window(
        history=span,
        actual=widened(actual),
        points={name: widened(values) for name, values in points.items()},
        intervals={name: widened(values) for name, values in intervals.items()},
        scales=widened(change_scales(history.demand).T).T,
        members=grouping.to_frame(),
        churn=churn,
        weights=made.weights,
    )
    return window, (*grouping.notes, *made.notes)
