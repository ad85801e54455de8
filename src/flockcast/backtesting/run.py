"""`flockcast.backtest`."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from inspect import signature
from threading import Lock
from typing import Unpack

import numpy as np

from flockcast.backtesting.forecaster import Forecaster, Watcher
from flockcast.backtesting.notes import on_covariates, on_groups, on_short_history, on_unscored
from flockcast.backtesting.overlap import overlapped, windows_at_once
from flockcast.backtesting.refits import Refits
from flockcast.backtesting.result import Backtest
from flockcast.backtesting.schedule import Schedule, known_in
from flockcast.backtesting.totals import Totals
from flockcast.backtesting.window import Window
from flockcast.errors import InputError, Message, option
from flockcast.forecasting import (
    STANDARD,
    USER_GROUPS,
    FitKeywords,
    ForecastKeywords,
    ForecastOptions,
    GroupsLike,
    own_labels,
    recorded,
)
from flockcast.grouping import Grouping, worth_grouping
from flockcast.panel import Panel
from flockcast.panel.covariates import Covariates
from flockcast.reading import as_panel
from flockcast.runtime.blocks import using
from flockcast.runtime.checks import listed, whole_number
from flockcast.runtime.memory import require
from flockcast.runtime.progress import track
from flockcast.runtime.types import Client, Readable
from flockcast.runtime.wording import did_you_mean
from flockcast.version import __version__

_REFUSED = {
    "X_df": "it reads the covariates from the data",
    "new": "a series joins the windows once it has a history",
    "previous": "those groups may have seen its future, so it refits from its own first window",
    "of": "it groups the series that it forecasts, and not their totals",
}


def backtest(
    data: Panel | Readable,
    h: int,
    *,
    n_windows: int = 3,
    step_size: int | None = None,
    input_size: int | None = None,
    refit_every: int = 1,
    lead_time: int | None = None,
    groups: GroupsLike | None = None,
    client: Client | None = None,
    **options: Unpack[FitKeywords],
) -> Backtest:
    """Forecast `h` periods from each of several past cutoffs, and compare the methods.

    Each window is grouped and fitted on the data up to its cutoff alone. Only `covariates`,
    `holidays` and `closed` are taken as known after it.

    Args:
        data: A `Panel`, or anything that `read` takes with no options.
        h: The periods to forecast from each cutoff.
        n_windows: How many cutoffs. The last lies `h` periods before the data ends.
        step_size: Periods between cutoffs, by default `h`.
        input_size: Fit on only this many periods before each cutoff, instead of on all.
        refit_every: Regroup every this many windows. In between, only new series are assigned.
        lead_time: Quantiles are also scored for the sum of this many periods, by default `h`.
        groups: Your own groups, which add the method `user_groups`: key columns' names, a mapping
            from `unique_id` to group, or one label a series.
        client: A dask.distributed client to work on.
        **options: Those of `forecast`, except `X_df` and `new`. By default `methods` are the six
            standard ones, and `totals` are those by each key.

    Examples:
        >>> result = fc.backtest(fc.datasets.simulate(20, 60).panel, h=4)
        >>> list(result.scores)
        ['method', 'rmsse', 'mase', 'wape', 'bias', 'rows']
    """
    windows = n_windows, step_size, input_size, refit_every
    return watched_backtest(None, data, h, *windows, lead_time, groups, client, **options)


def watched_backtest(
    watcher: Watcher | None,
    data: Panel | Readable,
    h: int,
    n_windows: int,
    step_size: int | None = None,
    input_size: int | None = None,
    refit_every: int = 1,
    lead_time: int | None = None,
    groups: GroupsLike | None = None,
    client: Client | None = None,
    **options: Unpack[FitKeywords],
) -> Backtest:
    """`backtest`, which keeps no fit, with a `watcher` to take what it needs from each."""
    _check_names(options)
    panel, methods = as_panel(data), _planned(options.get("methods"), groups)
    checked = ForecastOptions.of(panel, h, {**options, "methods": methods})
    step_size = checked.h if step_size is None else step_size
    schedule = Schedule(checked.h, n_windows, step_size, input_size, refit_every)
    spans, lead_time = schedule.histories(len(panel.calendar)), _lead_time(lead_time, checked.h)
    _require_memory(panel, checked, len(spans))
    summed = Totals.of(panel, options.get("totals"))
    labels = None if groups is None else own_labels(panel, groups)
    assert isinstance(panel.covariates, Covariates)
    known = replace(panel, covariates=panel.covariates.only(checked.covariates))  # less to copy
    forecaster = Forecaster(known, checked, labels, summed, lead_time, watcher)
    own = ForecastKeywords.__annotations__
    grouping = {k: v for k, v in options.items() if k not in own and v is not None}
    season = {"season_length": options.get("season_length")}
    refits = Refits(known, spans, schedule.refit_every, grouping | season)
    always = bool(grouping) or "exemplar" in checked.names  # as in `forecast`

    grouping_lock = Lock()  # each window's groups build on those before

    def run(place: int) -> tuple[Window, Mapping[str, float], tuple[str, ...], Grouping | None]:
        history, present = known_in(known, spans[place])
        found = None
        if always or (checked.uses_groups and worth_grouping(history)):
            with grouping_lock:
                found = refits.at(place, history).steady
        return *forecaster.run(spans[place], history, present, found), found

    # A user's code may not be safe in threads, and a cluster has the cores that count.
    ours = checked.model is None and set(checked.names) <= {*STANDARD}
    at_once = windows_at_once(known) if ours and client is None else 1
    with using(client):
        runs = track(overlapped(run, len(spans), at_once), "Windows", len(spans))
        windows, weights, said, grouped = zip(*runs, strict=True)
    if all(np.isnan(window.actual).all() for window in windows):
        raise InputError(
            "No series has both a history and a known value after a cutoff, so there is nothing "
            "to score. Raise ",
            option("n_windows"),
            ", or give data that runs to its last date.",
        )

    settings: dict[str, object] = {
        # Naming a grouping option, even at its default, would force groups on a repeat.
        **(refits.settings.to_dict() if grouping else {}),
        **{name: recorded(grouping[name]) for name in ("pinned", "barred") if name in grouping},
        **checked.to_dict(),
        **asdict(schedule),
        "lead_time": lead_time,
        "methods": list(windows[0].points),
        "groups": recorded(groups),
        "totals": [list(keys) for keys in summed.levels],
    }
    stated = checked.otherwise or {}
    latest = (*(grouped[-1].notes if grouped[-1] else ()), *said[-1])
    notes = [
        *on_short_history(panel, windows[0]),
        *on_unscored(panel, windows),
        *on_covariates(panel, windows, [n for n in checked.covariates if n not in stated]),
        *(on_groups(windows, grouped) if checked.uses_groups else ()),
        *(Message("Last window: " * (len(spans) > 1), note) for note in latest),
    ]
    return Backtest(
        panel=panel,
        windows=windows,
        summed=summed,
        level=checked.level,
        quantiles=checked.quantiles,
        named_baseline=None,
        settings=settings,
        version=__version__,
        notes=tuple(dict.fromkeys(notes)),
        refits=refits,
        pooled_in_groups=tuple(found is not None for found in grouped),
        pool_weights=weights,
    )


def _check_names(options: Mapping[str, object]) -> None:
    known = [*signature(backtest).parameters, *FitKeywords.__annotations__]
    for name, value in options.items():
        if name in _REFUSED and value is not None:
            raise InputError("A backtest takes no ", option(name), f": {_REFUSED[name]}.")
        if name not in (*known, *_REFUSED):
            hint = did_you_mean(name, known)
            raise InputError(f"{name!r} is not an option of fc.backtest or fc.group{hint}.")


def _lead_time(given: int | None, h: int) -> int:
    if given is not None and whole_number("lead_time", given) > h:
        raise InputError(option("lead_time", given), f" is longer than the horizon, {h}. Lower it.")
    return h if given is None else int(given)


def _require_memory(panel: Panel, options: ForecastOptions, n_windows: int) -> None:
    bands = 2 * len(options.level) + len(options.quantiles)
    need = 8 * len(panel) * options.h * n_windows * (1 + (len(options.methods) + 1) * (1 + bands))
    remedy = Message("Lower ", option("n_windows"), " or the horizon.")
    require(need, "Keeping this backtest's forecasts", remedy)


def _planned(methods: object, groups: object) -> list[object]:
    """The methods that the forecaster knows by name. It adds `user_groups` by itself."""
    if isinstance(groups, Grouping):
        raise InputError(
            "A backtest finds its own groups in each window, since a Grouping has seen the "
            "future. Give its options instead, such as ",
            option("n_groups"),
            ", or a column's name as ",
            option("groups"),
            ".",
        )
    chosen = STANDARD if methods is None else listed(methods)
    if USER_GROUPS in chosen and groups is None:
        raise InputError(
            f"{USER_GROUPS} needs your own groups. Name them with ", option("groups", "COLUMN"), "."
        )
    if chosen == (USER_GROUPS,):
        return ["per_group"]
    return [method for method in chosen if method != USER_GROUPS]
