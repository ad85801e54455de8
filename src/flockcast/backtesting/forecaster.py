"""Forecast one window from its own history alone. Only this file runs the forecaster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from flockcast.backtesting.distribution import PROBABILITIES, interval_ends, score_distribution
from flockcast.backtesting.pairing import paired
from flockcast.backtesting.roles import focus_of
from flockcast.backtesting.totals import Totals
from flockcast.backtesting.window import QuantileScore, Window, shown_demand
from flockcast.forecasting import ForecastOptions, Prediction, columns, fit_panel
from flockcast.grouping import Grouping
from flockcast.panel import Panel
from flockcast.reading import Covariate, covariate_history, covariate_values

# Sees each window with the prediction behind it, which is of the series that are marked present.
Watcher = Callable[[Window, Prediction, np.ndarray], object]


@dataclass(frozen=True, eq=False)
class Forecaster:
    """What all the windows of a backtest share. `labels` are the user's own groups, if any."""

    panel: Panel
    options: ForecastOptions
    labels: np.ndarray | None
    totals: Totals
    lead_time: int
    watcher: Watcher | None

    def run(
        self, span: slice, history: Panel, present: np.ndarray, grouping: Grouping | None
    ) -> tuple[Window, Mapping[str, float], tuple[str, ...]]:
        """The window fitted on `history`, with the weights and the notes of its fit.

        `history` holds the periods `span` of the series `present`.
        """
        options, stop = self.options, span.stop
        # Numbered afresh, so that a series that starts later cannot shift the numbers.
        own = None if self.labels is None else pd.factorize(self.labels[present])[0]
        fitted = fit_panel(history, options, grouping, own)
        made = fitted.predict(self._plan(stop, present, list(fitted.design.named)))
        named = columns(made, options.level, options.quantiles)
        bands = {name: _widened(present, values) for name, values in named.items()}
        points = {name: bands.pop(name) for name in made.points}
        window = paired(
            _widened(present, history.demand),
            shown_demand(self.panel, stop, options.h),
            points,
            bands,
            self.totals,
            span=span,
            cutoff=history.calendar.dates[-1],
            season_length=options.season_length,
        )
        window = replace(window, quantile_scores=(*self._distribution(window, made, present),))
        if self.watcher:
            self.watcher(window, made, present)
        return window, fitted.structures[fitted.main].weights, (*fitted.notes, *made.notes)

    def _plan(
        self, stop: int, present: np.ndarray, covariates: Sequence[Covariate]
    ) -> dict[Covariate, np.ndarray]:
        ahead = self.panel.window(stop, stop + self.options.h)
        stated = self.options.otherwise or {}
        numeric = [name for name in stated if name in ahead.covariates]
        plan = covariate_values(ahead, covariates) | covariate_history(
            ahead, numeric, otherwise=stated
        )
        return {covariate: plan[covariate][present] for covariate in covariates}

    def _distribution(
        self, window: Window, made: Prediction, present: np.ndarray
    ) -> Iterator[QuantileScore]:
        methods, chances = scored_quantiles(self.options, tuple(made.points))

        def quantiles(method: str, codes: np.ndarray | None, periods: int | None) -> np.ndarray:
            if codes is None:
                return _widened(present, made.quantiles(method, chances, None, periods))
            return made.quantiles(method, chances, codes[present], periods)

        for method in methods:
            own = partial(quantiles, method)
            yield from score_distribution(window, self.totals, method, chances, own, self.lead_time)


def scored_quantiles(
    options: ForecastOptions, methods: tuple[str, ...]
) -> tuple[tuple[str, ...], list[float]]:
    """The methods whose distributions are scored, and at which probabilities."""
    ends = (end for level in options.level for end in interval_ends(level))
    chances = sorted({*PROBABILITIES, *ends, *options.quantiles})
    return methods if options.quantiles else (focus_of(methods),), chances


def _widened(present: np.ndarray, values: np.ndarray) -> np.ndarray:
    """With a row of NaN for each series that is not present."""
    if present.all():
        return values
    full = np.full((len(present), *values.shape[1:]), np.nan)
    full[present] = values
    return full
