"""`flockcast.forecast`."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from flockcast.errors import DataWarning, InputError
from flockcast.forecasting.engine import predict
from flockcast.forecasting.labels import own_labels
from flockcast.forecasting.methods import Method
from flockcast.forecasting.plan import make_plan
from flockcast.forecasting.result import Forecast
from flockcast.grouping import Grouping
from flockcast.panel import as_panel
from flockcast.runtime.blocks import using


def forecast(
    data: Any,
    h: int,
    *,
    season_length: int | None = None,
    methods: Iterable[str | Method] | str | None = None,
    groups: Any = None,
    similarity: Any = "correlation",
    covariates: Iterable[str] | str | None = None,
    X_df: Any = None,
    level: Iterable[float] | float | None = None,
    holidays: Any = None,
    model: Any = None,
    totals: Any = None,
    client: Any = None,
) -> Forecast:
    """Forecast the `h` periods after the panel's last date, for every series that has a value."""
    whole = as_panel(data)
    plan = make_plan(
        whole,
        h,
        season_length=season_length,
        methods=methods,
        covariates=covariates,
        level=level,
        holidays=holidays,
        model=model,
    )
    valued = np.isfinite(whole.values).any(axis=1)
    if not valued.any():
        raise InputError("No series has a value, so there is nothing to forecast.")
    panel = whole if valued.all() else whole.take(valued)
    if groups is not None and not isinstance(groups, Grouping):
        groups = own_labels(whole, groups)[valued]
    future = panel.future_values(X_df, plan.covariates, h) if plan.covariates else {}
    with using(client):
        made = predict(panel, plan, groups, future)
    ahead = Forecast(
        {
            "unique_id": panel.ids.repeat(plan.h),
            "ds": panel.calendar.future(plan.h).take(np.tile(np.arange(plan.h), len(panel))),
            **{name: values.ravel() for name, values in (made.points | made.intervals).items()},
        }
    )
    ahead.history, ahead.grouping = panel, groups if isinstance(groups, Grouping) else None
    ahead.methods, ahead.level = plan.methods, plan.level
    ahead.weights, ahead.notes = made.weights, made.notes
    for note in ahead.notes:
        warnings.warn(note, DataWarning, stacklevel=2)
    return ahead
