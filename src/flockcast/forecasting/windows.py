"""The forecast that was asked for, and its rehearsals on earlier windows of the same history."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flockcast.forecasting.task import Task

_LEAST_HISTORY = 8
_ERRORS_WANTED = 300
# Weights and interval shapes are settled long before this many series or cells have had a say.
_MOST_SERIES, _MOST_CELLS = 4_000, 3_000_000
_NOISE_PERIODS = 400


@dataclass(frozen=True, eq=False)
class Window:
    """A task for some `rows` of the panel, and for a rehearsal the values that followed."""

    task: Task
    rows: np.ndarray
    actual: np.ndarray | None = None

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
        past, actual = task.y[sample, :stop], task.y[sample, stop : stop + h]
        rows = sample[(np.isfinite(past).sum(axis=1) >= 4) & np.isfinite(actual).any(axis=1)]
        if len(rows):
            windows.append(
                Window(task.earlier(stop, h).take(rows), rows, task.y[rows, stop : stop + h])
            )
    return windows
