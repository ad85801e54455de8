"""From scores to comparisons and a verdict, whether or not the series themselves are at hand."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import asdict, fields
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from flockcast.backtesting.distribution import coverage_table
from flockcast.backtesting.roles import focus_of, usual_baseline
from flockcast.backtesting.totals import Level, total_names
from flockcast.backtesting.uncertainty import Comparison, Losses, compare
from flockcast.backtesting.verdict import (
    Evidence,
    Verdict,
    judge,
    series_comparisons,
    total_comparisons,
)
from flockcast.errors import InputError
from flockcast.panel import Calendar
from flockcast.runtime.views import Publishable


class Judged(Publishable, ABC):
    """A subclass gives the scores, as `Scorecard` describes them."""

    named_baseline: str | None

    if TYPE_CHECKING:  # each may be a field or a property

        @property
        def calendar(self) -> Calendar: ...
        @property
        def methods(self) -> tuple[str, ...]: ...
        @property
        def levels(self) -> tuple[Level, ...]: ...
        @property
        def scores(self) -> pd.DataFrame: ...
        @property
        def totals(self) -> pd.DataFrame: ...
        @property
        def interval_scores(self) -> pd.DataFrame: ...
        @property
        def _quantiles(self) -> pd.DataFrame: ...
        @property
        def _losses(self) -> Losses: ...
        @property
        def _total_losses(self) -> Losses: ...
        @property
        def _origins(self) -> np.ndarray: ...

    @abstractmethod
    def scores_by(self, part: str) -> pd.DataFrame:
        """Scores for each "window", "step" or "level", one row a method."""

    @property
    @abstractmethod
    def _n_scored(self) -> tuple[int, int]:
        """How many windows, and how many series, have a scored row."""

    @property
    def baseline(self) -> str:
        """What the others are measured against: the one named, `per_series`, or seasonal naive."""
        return self.named_baseline or usual_baseline(self.methods)

    @property
    def focus(self) -> str:
        """The method that `gains_by` and `worst` are about: `flockcast`, or else the last."""
        return focus_of(self.methods, self.named_baseline)

    @cached_property
    def quantile_scores(self) -> pd.DataFrame:
        """Each quantile's pinball loss and `achieved` service, by level and by periods summed."""
        scores = ["achieved", "pinball", "scaled_pinball", "rows"]
        return self._quantiles[["level", "periods", "method", "quantile", *scores]]

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """What intervals `promised` and their `coverage`, by level and by periods summed."""
        return coverage_table(self._quantiles)

    def compare(self, method: str, against: str, *, totals: bool = False) -> Comparison:
        """How the RMSSE of `method` differs from that of `against`, with a 95% interval.

        With `totals`, the error is the mean of the `wrmsse` of the levels of totals.
        """
        for name in (method, against):
            if name not in self.methods:
                raise InputError(f"{name!r} was not run. Choose from {', '.join(self.methods)}.")
        losses = self._total_losses if totals else self._losses
        return compare(method, against, losses, self._origins)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """The comparisons of series behind the verdict, with the fields of `Comparison`."""
        return _tabled(series_comparisons(self._evidence))

    @cached_property
    def total_comparisons(self) -> pd.DataFrame:
        """As `comparisons`, for the totals."""
        return _tabled(total_comparisons(self._evidence))

    @cached_property
    def standings(self) -> pd.DataFrame:
        """Every method compared with `baseline`, which is among them, lowest error first."""
        return _tabled(self.compare(method, self.baseline) for method in self._evidence.ranked)

    @cached_property
    def verdict(self) -> Verdict:
        """In plain words: what helped, on the series and the totals, and which method to use."""
        return judge(self._evidence)

    @cached_property
    def _evidence(self) -> Evidence:
        ranked = self.scores.sort_values(["rmsse", "wape"], kind="stable")["method"].tolist()
        n_windows, n_series = self._n_scored
        evidence = Evidence(ranked, self.focus, self.named_baseline, n_windows, self.compare)
        if n_series < 2:
            return evidence  # the totals of one series say nothing more
        phrases = {
            name: f"the totals by {' and '.join(map(str, keys))}" if keys else "the grand total"
            for name, keys in zip(total_names(self.levels), self.levels, strict=True)
        }
        by_level: dict[str, dict[str, float]] = {}
        for level, method, error in self.totals[["level", "method", "wrmsse"]].to_numpy():
            by_level.setdefault(phrases[level], {})[method] = error
        return evidence._replace(on_totals=partial(self.compare, totals=True), by_level=by_level)


def _tabled(comparisons: Iterable[Comparison]) -> pd.DataFrame:
    columns = [field.name for field in fields(Comparison)]
    return pd.DataFrame(map(asdict, comparisons), columns=columns)
