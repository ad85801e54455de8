"""A forecast's options, checked once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from flockcast.errors import InputError
from flockcast.forecasting.methods import BUILT_IN, Method
from flockcast.panel import Panel
from flockcast.runtime.checks import is_number, listed, whole_number

POOLED = ("global_pool", "per_group", "random_groups", "flockcast")
STANDARD = ("seasonal_naive", "per_series", *POOLED)
RESERVED = ("unique_id", "ds", "cutoff", "y", "user_groups")


@dataclass(frozen=True)
class Plan:
    """What to forecast, and how. `custom` holds the user's own methods among `methods`."""

    h: int
    season_length: int
    methods: tuple[str, ...]
    covariates: tuple[str, ...]
    level: tuple[float, ...]
    holidays: Any
    model: Any
    custom: tuple[Method, ...]

    @property
    def uses_groups(self) -> bool:
        return not {"per_group", "random_groups", "flockcast", "exemplar"}.isdisjoint(self.methods)

    def to_dict(self) -> dict[str, Any]:
        """The options as plain values, for a result's settings."""
        return {
            "h": self.h,
            "season_length": self.season_length,
            "methods": list(self.methods),
            "covariates": list(self.covariates),
            "level": [float(percent) for percent in self.level],
            "holidays": recorded(self.holidays),
            "model": None if self.model is None else repr(self.model),
        }


def make_plan(
    panel: Panel,
    h: int,
    *,
    season_length: int | None = None,
    methods: Iterable[str | Method] | str | Method | None = None,
    covariates: Iterable[str] | str | None = None,
    level: Iterable[float] | float | None = None,
    holidays: Any = None,
    model: Any = None,
) -> Plan:
    """Check the options of `forecast` against `panel`."""
    h = whole_number("h", h)
    panel.calendar.future(h)  # refuses a horizon past the limit, before any work
    if season_length is None:
        season_length = panel.calendar.season_length
    if model is not None and not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(f"model must be a scikit-learn regressor, not {model!r}.")
    chosen = ("flockcast",) if methods is None else listed(methods)
    return Plan(
        h=h,
        season_length=whole_number("season_length", season_length),
        methods=_method_names(chosen),
        covariates=_covariates(panel, listed(covariates)),
        level=_levels(listed(level)),
        holidays=holidays,
        model=model,
        custom=tuple(method for method in chosen if isinstance(method, Method)),
    )


def recorded(option: Any) -> Any:
    """An option as plain text for the settings. A long one is only counted."""
    if option is None or isinstance(option, str):
        return option
    items = list(option) if isinstance(option, Iterable) else [option]
    by_id = isinstance(option, Mapping | pd.Series | pd.DataFrame)
    return f"{len(option):,} of your own" if by_id or len(items) > 20 else [*map(str, items)]


def _method_names(methods: tuple[Any, ...]) -> tuple[str, ...]:
    known = list(dict.fromkeys([*STANDARD, "exemplar", *BUILT_IN]))
    names: list[str] = []
    for method in methods:
        if isinstance(method, Method):
            if method.name in (*known, *RESERVED, *names):
                raise InputError(f"The name {method.name!r} is taken. Give the method another.")
            names.append(method.name)
        elif method in known:
            names.append(method)
        else:
            raise InputError(f"There is no method {method!r}. Choose from {', '.join(known)}.")
    if not names:
        raise InputError(f"methods is empty. Choose from {', '.join(known)}.")
    return tuple(names)


def _covariates(panel: Panel, names: tuple[Any, ...]) -> tuple[str, ...]:
    for name in names:
        if name not in panel.covariates:
            choices = ", ".join(map(str, panel.covariates)) or "none"
            raise InputError(
                f"The data has no numeric column {name!r} to use as a covariate. It has: {choices}."
            )
    return names


def _levels(levels: tuple[Any, ...]) -> tuple[float, ...]:
    for level in levels:
        if not (is_number(level) and 1 <= level < 100):
            raise InputError(f"A level is a percentage from 1 to below 100, such as 80: {level!r}.")
    return tuple(sorted(levels))
