"""Fit a very large panel as several samples of itself, each of which holds its groups whole.

A few thousand series say all that the panel as a whole has to say. Samples keep memory flat, and
give a cluster as many tasks as it has threads.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from flockcast.forecasting.history import History
from flockcast.forecasting.ingredients import Ingredients, ingredients
from flockcast.forecasting.pooling import Pooling

# A sample has about this many series, or this many cells if that takes more.
_SERIES, _CELLS = 4_000, 2_000_000
_PIECES = 8  # a group that would fill more than this share of a sample is cut into pieces


class Shard(NamedTuple):
    """The first `size` of `rows` are forecast. The others are there only as their leaders."""

    rows: np.ndarray | slice
    size: int
    pooling: Pooling

    def run(self, history: History, model: Any) -> Ingredients:
        made = ingredients(history.take(self.rows), self.pooling, model)
        forecasts = {name: values[: self.size] for name, values in made.forecasts.items()}
        return Ingredients(forecasts, made.spread[: self.size])


def shards(shape: tuple[int, ...], pooling: Pooling) -> list[Shard]:
    """Seeded samples of about one size, which cover every series once."""
    n, length = shape
    count = n // max(_SERIES, _CELLS // length)
    if count < 2:
        return [Shard(slice(None), n, pooling)]
    rng, labels = np.random.default_rng(0), pooling.labels
    labels = np.arange(n) if labels is None else labels
    cuts = -(-np.bincount(labels) * count * _PIECES // n)
    pieces = rng.permutation(cuts.sum())[np.cumsum(cuts)[labels] - 1 - rng.integers(cuts[labels])]
    places = (np.cumsum(np.bincount(pieces))[pieces] - 1) * count // n
    return [_shard(np.flatnonzero(places == place), pooling) for place in range(count)]


def _shard(members: np.ndarray, pooling: Pooling) -> Shard:
    rows = members
    if pooling.leaders is not None and pooling.lags is not None:
        rows = np.append(members, np.setdiff1d(pooling.leaders[members], members))
        place = np.zeros(len(pooling.lags), np.int64)
        place[rows] = np.arange(len(rows))
        lags = np.pad(pooling.lags[members], (0, len(rows) - len(members)))
        pooling = replace(pooling, leaders=place[pooling.leaders[rows]], lags=lags)
    if pooling.labels is not None:
        labels = np.unique(pooling.labels[rows], return_inverse=True)[1]
        sure = None if pooling.sure is None else pooling.sure[rows]
        pooling = replace(pooling, labels=labels, sure=sure)
    return Shard(rows, len(members), pooling)


def reunited(parts: list[Shard], made: list[Ingredients]) -> Ingredients:
    """What each of the `parts` has `made`, in the panel's order."""
    if len(parts) == 1:
        return made[0]
    order = np.argsort(np.concatenate([np.asarray(part.rows)[: part.size] for part in parts]))
    forecasts = {
        name: np.concatenate([each.forecasts[name] for each in made])[order]
        for name in made[0].forecasts
    }
    return Ingredients(forecasts, np.concatenate([each.spread for each in made])[order])
