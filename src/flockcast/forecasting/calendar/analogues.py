"""The past periods that stand at the same point of a season or an event as a future one."""

from typing import NamedTuple

import numpy as np

from flockcast.forecasting.calendar.components import Term

_TIMES = 3  # of the latest analogues are kept
_ALIKE = 0.6  # the least correlation of a period with its analogue


class Analogues(NamedTuple):
    """Past `periods` (m, 3), latest first and -1 for none, that are like a step under a label.

    They are `anchored` if a feast or holiday is what makes them alike.
    """

    periods: np.ndarray
    steps: np.ndarray
    labels: np.ndarray
    anchored: np.ndarray

    @classmethod
    def of(cls, terms: list[tuple[int, Term]], past: int) -> "Analogues":
        """From the terms that tell one period from the next, each after its label."""
        found = [(np.zeros((0, _TIMES), int), *np.zeros((2, 0), int), np.zeros(0, bool))]
        for label, term in terms:
            assert term.basis is not None
            unit = term.basis / (np.linalg.norm(term.basis, axis=1, keepdims=True) + 1e-20)
            # The search starts at the first step, so that a period is no analogue of its neighbour.
            alike = np.pad(unit[past:] @ unit[past::-1].T, ((0, 0), (0, _TIMES + 1)))
            best = (alike[:, 1:-1] > alike[:, :-2].clip(_ALIKE)) & (alike[:, 1:-1] >= alike[:, 2:])
            steps = np.flatnonzero(best.any(axis=1))
            at = np.argsort(~best[steps], axis=1, kind="stable")[:, :_TIMES]
            at[~best[steps[:, None], at]] = -1
            found.append(
                (at, steps, np.full(len(steps), label), np.full(len(steps), term.anchored))
            )
        return cls._make(map(np.concatenate, zip(*found, strict=True)))
