"""The forecast that was asked for, and its rehearsals on earlier windows of the same history."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from flockcast.forecasting.task import Task

_LEAST_HISTORY, _LEAST_SEEN = 8, 4
_ERRORS_WANTED = 300
# Weights and interval shapes are settled long before this many series or cells have had a say.
_MOST_SERIES, _MOST_CELLS = 4_000, 3_000_000
_NOISE_PERIODS = 400


@dataclass(frozen=True, eq=False)
class Window:
    """A task for some `rows` of the panel, and for a rehearsal the values that followed.

    `done` holds the searches and fits that have been made on this task, by what was asked.
    """

    task: Task
    rows: np.ndarray
    actual: np.ndarray | None = None
    done: dict[Any, Any] = field(default_factory=dict)

    @cached_property
    def noise(self) -> tuple[np.ndarray, np.ndarray]:
        """Each series' typical one-step change, and whether it is a sparse count."""
        y = self.task.y[:, -_NOISE_PERIODS:]
        steps = np.diff(y, axis=1)
        squares = np.nansum(steps**2, axis=1) / np.maximum(np.isfinite(steps).sum(axis=1), 1)
        return np.sqrt(squares), (y == 0).sum(axis=1) > 0.1 * np.isfinite(y).sum(axis=1)


def rehearsals(task: Task) -> list[Window]:
    """The two windows before the end, or up to six if the panel is small."""
    n, length = task.y.shape
    h = min(task.h, length // 4)
    most = min(_MOST_SERIES, max(100, _MOST_CELLS // length))
    sample = np.arange(n) if n <= most else np.sort(np.random.default_rng(0).choice(n, most, False))
    windows = []
    for back in range(1, 1 + int(np.clip(_ERRORS_WANTED // (n * h), 2, 6))) if h else ():
        stop = length - back * h
        if stop < max(_LEAST_HISTORY, length // 2):
            break
        seen = np.isfinite(task.y[sample, :stop]).sum(axis=1)
        rows, actual = sample[seen > 0], task.y[sample[seen > 0], stop : stop + h]
        actual[seen[seen > 0] < _LEAST_SEEN] = np.nan
        if np.isfinite(actual).any():
            windows.append(Window(task.earlier(stop, h).take(rows), rows, actual))
    return windows


class Recall:
    """Spares a backtest the work that it would repeat, as its windows rehearse on one another.

    Only a task that is the same to the last bit is recalled, so no forecast changes.
    """

    def __init__(self) -> None:
        self.windows: list[Window] = []

    def resume(self, windows: list[Window]) -> None:
        """Give `windows` what was done on the same tasks before, and forget all others."""
        for window in windows:
            for known in self.windows:
                if window.task.equals(known.task):
                    window.done.update(known.done)
        self.windows = [window for window in windows if len(window.rows) <= _MOST_SERIES]
