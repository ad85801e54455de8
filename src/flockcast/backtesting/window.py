"""One window: what was forecast at a cutoff, and what came of it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flockcast.panel import Panel


@dataclass(frozen=True, eq=False, repr=False)
class Cells:
    """Forecasts beside their actuals, with a row for each series or for each total."""

    actual: np.ndarray  # (n, h), NaN where not scored
    points: Mapping[str, np.ndarray]  # method -> (n, h)
    scales: np.ndarray  # (2, n): the history's mean absolute and mean squared change
    shares: np.ndarray  # (n,): each row's share of its level's volume before the cutoff


class QuantileScore(NamedTuple):
    """How one quantile did in one window. The figures after `pinball` are weighted by volume."""

    level: str
    periods: int
    method: str
    quantile: float
    rows: int
    pinball: float
    scaled_pinball: float
    achieved: float
    short: float  # the share of actuals strictly below the quantile
    mean: float  # of the quantile itself
    weight: float  # the sum of the rows' shares of volume


@dataclass(frozen=True, eq=False, repr=False)
class Window(Cells):
    """The cells of every series of the panel, NaN where a series took no part."""

    history: slice  # the periods up to the cutoff that count
    cutoff: Hashable
    intervals: Mapping[str, np.ndarray]  # column, such as "flockcast-lo-80" -> (n, h)
    launched: np.ndarray  # (n,): the sales of each series that began after the cutoff
    volume: np.ndarray  # (n,): what each scored series sold lately, before the cutoff
    totals: Cells
    quantile_scores: tuple[QuantileScore, ...] = ()


def shown_demand(panel: Panel, start: int, h: int) -> np.ndarray:
    """The `h` periods from `start`: NaN where unknown, out of stock or past the data's end."""
    values, ahead = np.full((len(panel), h), np.nan), np.s_[:, start : start + h]
    sales = panel.sales[ahead]  # of the whole panel: a few periods cannot show that a series died
    in_stock = True if panel.stockouts is None else ~panel.stockouts[ahead]
    np.copyto(values[:, : sales.shape[1]], sales, where=in_stock)
    return values
