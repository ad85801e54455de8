"""The groups that each window pools within."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from flockcast.errors import InputError
from flockcast.forecasting.filters import local_mean
from flockcast.forecasting.pooling import ALONE, ONE_POOL, Pooling, within
from flockcast.forecasting.task import Task
from flockcast.forecasting.windows import Window
from flockcast.grouping import Grouping, GroupSettings, find_groups
from flockcast.panel import Panel
from flockcast.preprocess import Preprocessing
from flockcast.similarity import Correlation
from flockcast.similarity.custom import NotSaved, Table

_SHAPE_PERIODS = 400
_HALF_SURE = 12
_BY_SHAPE = GroupSettings(Correlation(), Preprocessing(difference=0))


class Found(NamedTuple):
    """One window's groups, a second opinion, and the row of each series' exemplar or -1.

    Steps favour sharp, shared spikes, so the second opinion regroups on slower shapes.
    """

    group: Pooling
    shape: Pooling
    exemplars: np.ndarray

    def sources(self) -> dict[str, Pooling]:
        """Every way of pooling that a method may draw on, by name."""
        mixed = self.group.shuffled()
        return {
            "group": self.group,
            "shape": self.shape,
            "shuffled group": mixed,
            "shuffled shape": mixed if self.shape is self.group else self.shape.shuffled(),
            "panel": ONE_POOL,
            "series": ALONE,
        }


@dataclass(frozen=True, eq=False)
class Groups:
    """Labels, exemplars' rows and lags for the whole panel, and the settings that find them again.

    Groups that cannot be found again, such as the user's own, have no settings.
    """

    labels: np.ndarray
    exemplars: np.ndarray
    lags: np.ndarray
    settings: GroupSettings | None = None
    categories: np.ndarray | None = None

    @classmethod
    def of(cls, groups: Grouping | np.ndarray, panel: Panel) -> "Groups":
        if not isinstance(groups, Grouping):
            return cls(groups, np.full(len(groups), -1), np.zeros(len(groups), np.int64))
        ids, settings = panel.ids, groups.settings
        found = groups.labels_for(ids), groups.exemplar_rows(ids), groups.lags_for(ids)
        if (found[0] < 0).all() and groups.n_groups:
            raise InputError(
                f"The groups hold none of these series: they have ids such as {groups.ids[0]!r}, "
                f"and the data has {ids[0]!r}. Group this data, or omit groups."
            )
        keyed = all(name in panel.keys for name in settings.by)
        if isinstance(settings.similarity, Table | NotSaved) or not keyed:
            return cls(*found)
        return cls(*found, settings, settings.categories(panel))

    def in_window(self, window: Window) -> Found:
        """A rehearsal finds its groups afresh, to judge them on data that did not form them."""
        task, rows, settings = window.task, window.rows, self.settings
        labels, lags = self.labels[rows], self.lags[rows]
        exemplars = pd.Index(rows).get_indexer(self.exemplars[rows])
        if settings is None:
            given = within(labels).led_by(exemplars, lags)
            return Found(given, given, exemplars)
        categories = None if self.categories is None else self.categories[rows]
        m = settings.season_length or task.season_length
        if window.actual is not None:
            again = find_groups(task.y, settings, m, categories, quick=True)
            labels, lags = again.labels, again.lags
            exemplars = np.append(again.exemplars, -1)[labels]
        # A few points can match the wrong group by chance.
        known = np.isfinite(task.y).sum(axis=1, keepdims=True, dtype=np.float32)
        sure = 1 / (1 + (_HALF_SURE / known) ** 4)
        first = second = within(labels, sure).led_by(exemplars, lags)
        if first.labels is not None:
            by_shape = replace(_BY_SHAPE, n_groups=settings.n_groups, quantile=settings.quantile)
            labels = find_groups(_shapes(task), by_shape, m, categories, quick=True).labels
            second = within(labels, sure).led_by(exemplars, lags)
        return Found(first, second, exemplars)


def _shapes(task: Task) -> np.ndarray:
    """Recent values over their local level, square-rooted so that a spike counts for less."""
    y = task.y[:, -_SHAPE_PERIODS:]
    known = np.isfinite(y)
    y = np.where(known, y - np.fmin.reduce(y, axis=1, keepdims=True).clip(None, 0), 0)
    y = (y / (y.max(axis=1, keepdims=True) + 1e-300)).astype(np.float32)
    width = max(task.season_length, 12, y.shape[1] // 8)
    level = local_mean(y, known.astype(np.float32), width)
    return np.where(known, np.sqrt(y / (level.clip(0) + 1e-9)), np.nan)
