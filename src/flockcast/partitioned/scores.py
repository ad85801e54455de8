"""A backtest's scores and verdict, from the sums of all its partitions."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from flockcast.backtesting import Judged
from flockcast.backtesting.distribution import Rows, quantile_table, score_rows
from flockcast.backtesting.forecaster import scored_quantiles
from flockcast.backtesting.metrics import SCORES, Errors, change_scales, level_table, ratio
from flockcast.backtesting.pairing import volume_shares
from flockcast.backtesting.totals import SERIES, total_names
from flockcast.backtesting.uncertainty import Losses, losses_of
from flockcast.backtesting.verdict import Evidence
from flockcast.backtesting.window import Cells, QuantileScore
from flockcast.forecasting import ForecastOptions, Level
from flockcast.panel import Calendar
from flockcast.partitioned.distribution import summed_quantiles
from flockcast.partitioned.scoring import BY_VOLUME
from flockcast.partitioned.sums import Sums


@dataclass(frozen=True, eq=False)
class SplitScores(Judged):
    """The tables that a `Backtest` has under these names, but for those of single series."""

    sums: Mapping[str, Sums]
    options: ForecastOptions
    calendar: Calendar
    histories: Sequence[slice]
    lead_time: int
    named_baseline = None

    @property
    def methods(self) -> tuple[str, ...]:
        return tuple(self.sums["windows"].rows)

    @property
    def levels(self) -> tuple[Level, ...]:
        return self.options.totals

    @cached_property
    def scores(self) -> pd.DataFrame:
        summed = {name: own.sum(axis=1) for name, own in self.sums["windows"].trimmed.items()}
        return self._scores(summed).drop(columns="n_series")

    def scores_by(self, part: str) -> pd.DataFrame:
        """Scores for each "window", "step" or "level", one row a method."""
        if part == "level":
            own = self.sums["windows"]
            weighted = pd.DataFrame(ratio(own["weighted"], own["weight"])).mean(axis=1)
            series = self.scores.assign(level=SERIES, n_series=self._n_scored[1], wrmsse=weighted)
            return pd.concat([series[self.totals.columns], self.totals], ignore_index=True)
        sums = self.sums[f"{part}s"].trimmed
        places = np.flatnonzero(sums["rows"].any(axis=0))
        tables = [self._scores({name: own[:, at] for name, own in sums.items()}) for at in places]
        name = "step" if part == "step" else "cutoff"
        labels = places + 1 if part == "step" else self.calendar.dates[self._origins[places] - 1]
        return pd.concat(tables, keys=labels, names=[name]).reset_index(name).reset_index(drop=True)

    @cached_property
    def totals(self) -> pd.DataFrame:
        return level_table(
            self._cells, self._total_errors, self._level_of, total_names(self.levels)
        )

    @cached_property
    def interval_scores(self) -> pd.DataFrame:
        sums = self.sums["intervals"]
        table = pd.DataFrame([*map(json.loads, sums.rows)], columns=["method", "level"])
        for name in ("coverage", "pinball", "scaled_pinball", "width"):
            table[name] = ratio(sums[name], sums["scaled" if name == "scaled_pinball" else "rows"])
        return table.assign(rows=sums["rows"].astype(np.int64))

    def _scores(self, sums: Mapping[str, np.ndarray]) -> pd.DataFrame:
        scaled = (ratio(sums[name], sums["scaled"]) for name in ("rmsse", "mase"))
        shares = (ratio(sums[name], sums["volume"]) for name in ("absolute", "signed"))
        n_series, rows = (sums[name].astype(np.int64) for name in ("series", "rows"))
        columns = self.methods, n_series, *scaled, *shares, rows
        return pd.DataFrame(dict(zip(SCORES, columns, strict=True)))

    @property
    def _origins(self) -> np.ndarray:
        return np.array([span.stop for span in self.histories])

    @property
    def _n_scored(self) -> tuple[int, int]:
        return self.sums["windows"]["rows"].any(axis=0).sum(), self.sums["whole"]["series"][0]

    @cached_property
    def _evidence(self) -> Evidence:
        return super()._evidence._replace(no_groups=not self.sums["whole"]["grouped"][0])

    @cached_property
    def _losses(self) -> Losses:
        return Losses(self.methods, *(self.sums["whole"][n][0] for n in ("by_date", "products")))

    @cached_property
    def _total_losses(self) -> Losses:
        return losses_of(self._cells, self._total_errors, weighted=True)

    @cached_property
    def _total_errors(self) -> dict[str, Errors]:
        return Errors.by_method(self._cells)

    @property
    def _levels(self) -> list[Sums]:
        return [self.sums[f"level {place}"] for place in range(len(self.levels))]

    @cached_property
    def _level_of(self) -> np.ndarray:
        return np.arange(len(self.levels)).repeat([len(own.rows) for own in self._levels])

    def _window(self, at: int) -> dict[str, np.ndarray]:
        """The sums of every total, level after level. Only `actual` if nothing was forecast."""
        names = [name for name in self._levels[0].arrays if name.startswith(f"{at} ")]
        return {n.partition(" ")[2]: np.concatenate([s[n] for s in self._levels]) for n in names}

    @cached_property
    def _cells(self) -> list[Cells]:
        cells = []
        for sums in map(self._window, range(len(self.histories))):
            actual = _known(sums["actual"])
            if not sums.get("members", np.zeros(1)).any():
                actual, scales = actual * np.nan, np.full((2, len(actual)), np.nan)
                points, volume = dict.fromkeys(self.methods, actual), np.zeros(len(actual))
            else:
                scales, volume = change_scales(_known(sums["past"])), sums["volume"]
                points = {method: sums[f"mean {method}"] for method in self.methods}
            cells.append(
                Cells(actual, points, scales, volume_shares(volume, scales, self._level_of))
            )
        return cells

    @cached_property
    def _quantiles(self) -> pd.DataFrame:
        table = quantile_table([*self._series_quantiles(), *self._total_quantiles()])
        order = pd.Index(self.methods).get_indexer(table["method"]).argsort(kind="stable")
        return table.iloc[order].reset_index(drop=True)

    def _series_quantiles(self) -> Iterator[QuantileScore]:
        sums = self.sums["quantiles"]
        weighted = [ratio(sums[name], sums["weight"]) for name in BY_VOLUME]
        figures = sums["rows"].astype(np.int64), sums["pinball"] / sums["rows"], *weighted
        for label, *own in zip(sums.rows, *figures, sums["weight"], strict=True):
            yield QuantileScore._make([SERIES, *json.loads(label)[1:], *own])

    def _total_quantiles(self) -> Iterator[QuantileScore]:
        methods, chances = scored_quantiles(self.options, self.methods)
        for at, cells in enumerate(self._cells):
            sums = self._window(at)
            for place, name in enumerate(total_names(self.levels) if "members" in sums else ()):
                held = (self._level_of == place) & (sums["members"] > 0)
                own = {key: values[held] for key, values in sums.items()}
                for method in methods:
                    actual = cells.actual[held] + own[f"unscored {method}"]
                    rows = Rows(name, actual, cells.scales[0, held], cells.shares[held])
                    quantiles = partial(summed_quantiles, own, method, chances)
                    yield from score_rows(rows, method, chances, quantiles, self.lead_time)


def _known(counted: np.ndarray) -> np.ndarray:
    return np.where(counted[:, 1] > 0, counted[:, 0], np.nan)
