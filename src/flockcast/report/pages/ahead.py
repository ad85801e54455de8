"""A forecast as arrays, from which the charts and figures of its series and totals are made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from flockcast.forecasting import Forecast, ForecastOptions
from flockcast.panel import Panel
from flockcast.report import wording
from flockcast.report.charts.chart import Chart
from flockcast.report.charts.explanation import explanation, named_factors
from flockcast.report.charts.forecasts import Outlook, forecasts, last_year
from flockcast.report.content import Column
from flockcast.report.pages import selection

Arrays = Mapping[str, np.ndarray]
# Picks or sums the rows of an array that has a row a series.
Rows = Callable[[np.ndarray], np.ndarray]

_KINDS = {
    "season": "Season",
    "event": "Events",
    "covariate": "Covariates",
    "adjustment": "Adjustments",
}
_LIFTS = ("event", "covariate")
_VISIBLE = 0.0005  # a factor nearer to 1 would be shown as 0.0%


class Horizon:
    """`columns` are shaped (series, h), and `total` is each series' sum over the horizon."""

    def __init__(
        self, panel: Panel, columns: Arrays, methods: Sequence[str], options: ForecastOptions
    ) -> None:
        self.panel, self.columns, self.options, self.h = panel, columns, options, options.h
        self.methods = sorted(methods, key=lambda method: method != "flockcast")
        self.dates = panel.calendar.future(self.h)
        self.span = wording.duration(self.h, panel.calendar.freq)
        self.total = columns[self.methods[0]].sum(axis=1)
        self.order = np.argsort(-np.abs(self.total), kind="stable")
        self._latest = np.arange(-self.h, 0) + len(panel.calendar)
        self._year_before = selection.year_before(panel, self.h)

    def chart(self, of: Rows, columns: Arrays | None = None) -> Chart:
        """Give `columns` for totals, whose intervals are not the sums of their series'."""
        dates, sales = self.panel.calendar.dates, self.panel.sales
        past, known = slice(-selection.lead_in(self.panel, self.h), None), self._year_before >= 0
        earlier = sales[:, self._year_before[known]]
        return forecasts(
            dates[past],
            of(sales[:, past]),
            [self._outlook(columns or {name: of(each) for name, each in self.columns.items()})],
            self.methods,
            self.options.level,
            self.options.quantiles,
            [last_year(self.dates[known], of(earlier))] if known.any() else [],
        )

    def figures(self, of: Rows) -> list[Column]:
        latest = pd.DataFrame(self._sales(self._latest)).sum(axis=1, min_count=1).to_numpy()
        columns = [Column(f"Next {self.span}", of(self.total), wording.amount, "forecast")]
        if self._latest[0] >= 0:
            columns.append(Column(f"Last {self.span}", of(latest), wording.amount, "actual"))
        return columns + self.changes(of)

    def changes(self, of: Rows) -> list[Column]:
        """Each compares only the series with no gap, since a gap would pass for a rise."""
        bases = [
            ("Change", f"from the last {self.span}", self._latest),
            ("Yearly change", "from a year before", self._year_before),
        ]
        columns = []
        for label, hint, periods in bases:
            before = self._sales(periods).sum(axis=1)
            both = np.isfinite(before + self.total)
            if both.any():
                now, then = (of(np.where(both, each, np.nan)) for each in (self.total, before))
                change = (now - then) / np.where(then != 0, np.abs(then), np.nan)
                hint += "" if both.all() else ", leaving out gaps"
                columns.append(Column(label, change, wording.change, hint))
        return columns

    def _sales(self, periods: np.ndarray) -> np.ndarray:
        return np.where(periods >= 0, self.panel.sales[:, periods.clip(0)], np.nan)

    def _outlook(self, columns: Arrays) -> Outlook:
        return Outlook(self.panel.calendar.dates[-1], self.dates, columns)


class Ahead(Horizon):
    """The horizon of a `result` that is at hand, and so can be explained."""

    def __init__(self, result: Forecast) -> None:
        panel, fitted = result.history, result.prediction.fitted.options
        dates, columns = panel.calendar.future(fitted.h), {}
        # By label, since the user may have sorted or trimmed the frame in place.
        cells = panel.ids.get_indexer(result["unique_id"]), dates.get_indexer(result["ds"])
        for name in result.select_dtypes("number").columns.drop(
            ["unique_id", "ds"], errors="ignore"
        ):
            columns[name] = np.full((len(panel), fitted.h), np.nan)
            columns[name][cells] = result[name]
        options = replace(fitted, level=result.level, quantiles=result.quantiles)
        super().__init__(panel, columns, result.methods, options)
        self.result, self.covariates = result, options.covariates

    @property
    def is_explained(self) -> bool:
        """The factors, effects and weights are those of the default method alone."""
        return self.methods[0] == "flockcast"

    @cached_property
    def factors(self) -> Arrays:
        """The factors that move some series within the horizon."""
        values, kinds = self.result.factors
        return {
            name: factor
            for name, factor in values.items()
            if kinds[name] != "level" and (np.abs(factor - 1) >= _VISIBLE).any()
        }

    def explanations(self, of: Rows, *, summed: bool) -> list[Chart]:
        """Factors cannot be added up, so a total has only its level, baseline and uplift."""
        if not self.is_explained:
            return []
        values, kinds = self.result.factors
        parts = {"level": values["level"], "forecast": self.columns["flockcast"]}
        if any(kinds[name] in _LIFTS for name in self.factors):
            parts["baseline"] = reduce(
                np.multiply, (v for name, v in values.items() if kinds[name] not in _LIFTS)
            )
        outlook = self._outlook({name: of(each) for name, each in parts.items()})
        if summed or not self.factors:
            return [explanation(outlook, {})]
        by_kind = {
            label: of(reduce(np.multiply, own))
            for kind, label in _KINDS.items()
            if (own := [each for name, each in self.factors.items() if kinds[name] == kind])
        }
        named = {f"{name} ({kinds[name]})": of(each) for name, each in self.factors.items()}
        return [explanation(outlook, by_kind), named_factors(self._outlook(named))]
