"""`fit`, `forecast`, and the `Model` between them."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from flockcast.errors import DataWarning, InputError, Message, option
from flockcast.forecasting import explanation, tables
from flockcast.forecasting.fitted import Fitted, fit_panel
from flockcast.forecasting.launches import with_new
from flockcast.forecasting.options import (
    KEYWORDS,
    ForecastKeywords,
    ForecastOptions,
    OutputKeywords,
    percentages,
    probabilities,
)
from flockcast.forecasting.pooling.groups import GroupsLike, own_labels
from flockcast.forecasting.pooling.levels import total_levels
from flockcast.forecasting.result import Forecast
from flockcast.grouping import Grouping, GroupOptions, group_quietly, worth_grouping
from flockcast.panel import Panel
from flockcast.reading import Covariate, as_panel, covariate_plan
from flockcast.runtime.blocks import using
from flockcast.runtime.types import Client, Readable, Tabular
from flockcast.runtime.wording import did_you_mean, some


class FitKeywords(ForecastKeywords, GroupOptions, total=False):
    """The options of a forecast, and those of `group` for how its groups are found."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fit to one history, from which any number of plans can be forecast. It pickles.

    Attributes:
        grouping: The groups that were found or given, or None if there were no real ones.
        left_out: `unique_id, reason` for the series that have no forecast.

    Examples:
        >>> sales = fc.datasets.simulate(20, 60).panel
        >>> model = fc.fit(sales, h=4)
        >>> list(model.predict(quantiles=[0.5]))
        ['unique_id', 'ds', 'flockcast', 'flockcast-q-50']
    """

    fitted: Fitted
    grouping: Grouping | None
    left_out: pd.DataFrame

    def __repr__(self) -> str:
        options = self.fitted.options
        return f"Model({self.fitted.panel!r}, h={options.h}, methods={list(options.names)})"

    @property
    def effects(self) -> pd.DataFrame:
        """Each covariate's and each event's `effect`, with a 95% interval from `lo` to `hi`.

        `scope` is "panel", "group" or "series". An "elasticity" is the percent change for 1% more
        of the `term`. An "uplift" is the share that one unit of it adds, so 0.3 is 30% more sales.
        """
        return explanation.effects(self.fitted)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out, or was not followed."""
        empty = self.left_out["unique_id"].tolist()
        note = f"No forecast for {len(empty):,} series with no value: {some(empty)}."
        return (note,) * bool(empty) + self.fitted.notes

    def predict(self, X_df: Tabular | None = None, **options: Unpack[OutputKeywords]) -> Forecast:
        """The forecast for the plan `X_df`. An option that is not given is as it was in `fit`."""
        _refuse_unknown(options, OutputKeywords.__annotations__)
        fitted, given = self.fitted, self.fitted.options
        panel = fitted.panel
        level = percentages(options.get("level", given.level))
        quantiles = probabilities(options.get("quantiles", given.quantiles))
        levels = total_levels(panel, options["totals"]) if "totals" in options else given.totals
        plan, notes = self._plan(X_df, options.get("otherwise", given.otherwise))
        made = fitted.predict(plan)
        columns, dates = tables.columns(made, level, quantiles), panel.calendar.future(given.h)
        ahead = Forecast(tables.long_table(panel.ids.to_frame(index=False), dates, columns))
        ahead.history, ahead.grouping, ahead.prediction = panel, self.grouping, made
        ahead.methods, ahead.level, ahead.quantiles = given.names, level, quantiles
        ahead.levels, ahead.left_out = levels, self.left_out
        ahead.totals = tables.totals_table(made, levels, level, quantiles) if levels else None
        ahead.notes = (*self.notes, *notes, *made.notes)
        ahead.settings = given.to_dict() | {
            "level": [*map(float, level)],
            "quantiles": [*map(float, quantiles)],
        }
        _warn([*notes, *made.notes])
        return ahead

    def _plan(
        self, X_df: Tabular | None, otherwise: Mapping[str, object] | None
    ) -> tuple[Mapping[Covariate, np.ndarray], list[str]]:
        panel, options = self.fitted.panel, self.fitted.options
        _require_plan(options, X_df, otherwise)
        if not options.covariates:
            return {}, []
        source = pd.DataFrame({"ds": []}) if X_df is None else X_df
        plan = covariate_plan(panel, source, options.covariates, options.h, otherwise)
        notes = [
            n
            for key, column in self.fitted.design.named.items()
            for n in column.check(plan[key], panel.ids)
        ]
        unknown = plan.unmatched
        if "unique_id" in unknown:
            unknown = unknown[~unknown["unique_id"].isin(self.left_out["unique_id"])]
        if len(unknown):
            named = f" has {len(unknown):,} series or keys with no history, which get no forecast: "
            first = some(unknown.iloc[:, 0].tolist(), 5)
            notes.append(
                Message(option("X_df"), f"{named}{first}. List them in ", option("new"), ".")
            )
        return plan, notes


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=3)


def _refuse_unknown(given: Iterable[str], known: Iterable[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"There is no option {name!r} here{did_you_mean(name, known)}.")


def _require_plan(
    options: ForecastOptions, X_df: Tabular | None, otherwise: Mapping[str, object] | None
) -> None:
    if X_df is not None and not options.covariates:
        raise InputError(
            option("X_df"), " is used only for the columns named in ", option("covariates"), "."
        )
    if X_df is None and (lacking := [n for n in options.covariates if n not in (otherwise or {})]):
        raise InputError(
            f"The future values of {some(lacking)} are missing. Give them as ",
            option("X_df"),
            f", for each of the next {options.h} periods.",
        )


def real_groups(panel: Panel, grouping: Mapping[str, Any], always: bool = False) -> Grouping | None:
    """Groups found without the key columns, unless by default they would only be noise."""
    chosen = {name: value for name, value in grouping.items() if value is not None}
    if not always and chosen.keys() <= {"season_length"} and not worth_grouping(panel):
        return None
    chosen.setdefault("borrow", False)
    return group_quietly(panel, sampled=True, **chosen)


def fit(
    data: Panel | Readable,
    h: int,
    *,
    groups: Grouping | GroupsLike | None = None,
    client: Client | None = None,
    **options: Unpack[FitKeywords],
) -> Model:
    """Fit the model once, to forecast the next `h` periods under any plan.

    It takes the options of `forecast`, except for the plan `X_df`, which goes to `Model.predict`.
    """
    _refuse_unknown(options, FitKeywords.__annotations__)
    whole = as_panel(data)
    checked = ForecastOptions.of(whole, h, options)
    grouping = {k: v for k, v in options.items() if k not in KEYWORDS and v is not None}
    valued = np.isfinite(whole.values).any(axis=1)
    if not valued.any():
        raise InputError("No series has a value, so there is nothing to forecast.")
    if groups is not None and grouping:
        raise InputError(
            option("groups"),
            " gives the groups, so ",
            option(next(iter(grouping))),
            " has none to find. Drop one.",
        )
    if "quantile" in grouping:
        raise InputError(
            "For a forecast's quantiles give ",
            option("quantiles"),
            ". For the preference of its groups, find them with group and pass them as ",
            option("groups"),
            ".",
        )
    if "of" in grouping or (isinstance(groups, Grouping) and groups.settings.of):
        raise InputError(
            "Groups of totals, made with ", option("of"), ", do not hold single series."
        )
    found: Grouping | np.ndarray | None = None
    if isinstance(groups, Grouping):
        found = groups.with_ids_like(whole.ids)
    elif groups is not None:
        found = own_labels(whole, groups)[valued]
    panel, launches = with_new(whole if valued.all() else whole.take(valued), checked.new)
    with using(client):
        if groups is None and checked.uses_groups:
            grouping["season_length"] = options.get("season_length")
            found = real_groups(whole, grouping, always="exemplar" in checked.names)
        fitted = fit_panel(panel, checked, found, launches=launches)
    empty = whole.ids[~valued].difference(panel.ids[launches.new], sort=False)
    left_out = pd.DataFrame({"unique_id": empty, "reason": "It has no value."})
    model = Model(fitted, found if isinstance(found, Grouping) else None, left_out)
    _warn(model.notes)
    return model


def forecast(
    data: Panel | Readable,
    h: int,
    *,
    X_df: Tabular | None = None,
    groups: Grouping | GroupsLike | None = None,
    client: Client | None = None,
    **options: Unpack[FitKeywords],
) -> Forecast:
    """Forecast the `h` periods after the panel's last date, for every series that has a value.

    Args:
        data: A `Panel`, or anything that `read` takes with no options.
        h: The number of periods.
        X_df: The covariates' future values: a frame or file with `ds`, the covariates, and
            `unique_id` or any of the key columns.
        groups: What to pool within, in place of groups found here: a `Grouping`, key columns'
            names, a mapping or a table from `unique_id` to `group`, or one label a series.
        client: A dask.distributed client to work on.
        **options: Those below, and those of `group`, such as `similarity` and `n_groups`.

    Keyword Args:
        level (list[float]): Percentages for prediction intervals, such as `[80, 95]`.
        quantiles (list[float]): Probabilities for quantiles, such as `[0.5, 0.95]`.
        totals (list): Key columns to add up over, into `.totals`: a name, or a list of names or of
            tuples of names. The grand total is always among them.
        covariates (list[str]): Columns whose future values are known, such as price.
        otherwise (dict): A covariate's value wherever `X_df` gives none, such as `{"promo": 0}`.
        holidays (str | DataFrame): A country such as "US" or "DE-BY", dates, a mapping from date to
            name, or a frame with `ds`, `holiday` and any key columns.
        closed (DataFrame): Spans with no sales: any key columns, `start` and `end`.
        new (DataFrame): Series with no history: their keys, and optionally `like` and `scale`.
        season_length (int): Periods in a season, by default from the frequency. 1 is no season.
        methods (list): Names or `Method` objects, each of which gets a column. By default
            "flockcast". The others are seasonal_naive, per_series, global_pool, per_group,
            random_groups, exemplar, ets, theta, intermittent, statsmodels_ets and
            statsmodels_arima.
        model (Estimator): A scikit-learn regressor to forecast the level with.

    Examples:
        >>> ahead = fc.forecast(fc.datasets.simulate(20, 60).panel, h=4, level=80)
        >>> list(ahead)
        ['unique_id', 'ds', 'flockcast', 'flockcast-lo-80', 'flockcast-hi-80']
    """
    panel = as_panel(data)
    _require_plan(ForecastOptions.of(panel, h, options), X_df, options.get("otherwise"))
    return fit(panel, h, groups=groups, client=client, **options).predict(X_df)
