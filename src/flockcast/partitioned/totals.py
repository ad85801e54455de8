"""The forecasts of totals that span partitions, with their quantiles."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
from scipy import sparse

from flockcast.forecasting import Forecast, ForecastOptions, Level, Prediction, level_name, tables
from flockcast.forecasting.model.regression import summing
from flockcast.forecasting.pooling.levels import level_codes
from flockcast.forecasting.review import sums_by_reason
from flockcast.panel import Calendar
from flockcast.partitioned.distribution import joint_sums, summed_quantiles
from flockcast.partitioned.sums import Sums, level_sums
from flockcast.reading.published import quantile_column
from flockcast.runtime.views import Publishable

_PAST = 371  # periods of each total's sales, which is a year of days in whole weeks


def forecast_sums(
    ahead: Forecast, review: pd.DataFrame, levels: Sequence[Level], joint: bool
) -> dict[str, Sums]:
    """One partition's part in the review, and in each level's totals: `joint`, or only means."""
    made, panel = ahead.prediction, ahead.prediction.fitted.panel
    each = [summing(level_codes(panel, keys)) for keys in levels]
    total = sparse.vstack(each, "csr")
    arrays = {"series": total @ np.ones(len(panel))}
    arrays["past"] = total @ np.nan_to_num(panel.sales[:, -_PAST:]).astype(np.float32)
    for method, points in made.points.items():
        arrays[f"mean {method}"] = total @ points
        arrays |= joint_sums(made, method, total) if joint else {}
    reasons = sums_by_reason(review)
    flagged = Sums.of([*reasons.index], {n: own.to_numpy(float) for n, own in reasons.items()})
    return level_sums(panel, levels, arrays) | {"review": flagged}


@dataclass(frozen=True, eq=False)
class SummedLevel:
    """One level's totals, with as much of a `Prediction` as its columns are made from."""

    keys: Level
    sums: Sums
    points: dict[str, np.ndarray]

    @property
    def values(self) -> list[list[object]]:
        """Each total's values of `keys`."""
        return [*map(json.loads, self.sums.rows)]

    def quantiles(
        self, method: str, probabilities: Sequence[float], _: None, periods: int | None = None
    ) -> np.ndarray:
        return summed_quantiles(self.sums.trimmed, method, probabilities, periods)


@dataclass(frozen=True, eq=False)
class SplitForecast(Publishable):
    """What the forecasts of all the partitions add up to."""

    sums: Mapping[str, Sums]
    options: ForecastOptions
    calendar: Calendar

    @property
    def method(self) -> str:
        """The one that is published: `flockcast`, or else the first."""
        return "flockcast" if "flockcast" in self.options.names else self.options.names[0]

    @property
    def is_joint(self) -> bool:
        """Whether the partitions sent more than their means."""
        return f"errors {self.method}" in self.levels[0].sums.arrays

    @cached_property
    def levels(self) -> list[SummedLevel]:
        """Those of the option `totals`, of which the grand total is one."""
        own = [(keys, self.sums[f"level {at}"]) for at, keys in enumerate(self.options.totals)]
        names = self.options.names
        return [SummedLevel(keys, s, {m: s[f"mean {m}"] for m in names}) for keys, s in own]

    @cached_property
    def columns(self) -> list[dict[str, np.ndarray]]:
        """Each level's means, intervals and quantiles, (totals, h)."""
        asked = self.options.level, self.options.quantiles
        return [tables.columns(cast(Prediction, level), *asked) for level in self.levels]

    @cached_property
    def totals(self) -> pd.DataFrame:
        """As `Forecast.totals`."""
        return self._table(self.calendar.future(self.options.h), self.columns)

    def cumulative_totals(self, periods: int, chances: Sequence[float]) -> pd.DataFrame:
        """As `totals`, summed over a lead time of `periods`."""
        method, columns = self.method, []
        for level in self.levels:
            values = level.quantiles(method, chances, None, periods).T
            named = {quantile_column(method, p): v for p, v in zip(chances, values, strict=True)}
            columns.append({method: level.points[method][:, :periods].sum(axis=1)} | named)
        return self._table(pd.Index([periods]), columns).rename(columns={"ds": "periods"})

    def _table(self, dates: pd.Index, columns: Sequence[Mapping[str, np.ndarray]]) -> pd.DataFrame:
        parts = []
        for level, made in zip(self.levels, columns, strict=True):
            named = pd.DataFrame(level.values, columns=list(level.keys), dtype=object)
            named = named.rename(columns={"level": "level_key"})
            named.insert(0, "level", level_name(level.keys))
            parts.append(tables.long_table(named, dates, made))
        joined = pd.concat(parts, ignore_index=True)
        return joined[[*joined.columns.drop(["ds", *made]), "ds", *made]]
