"""What the solver returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flockcast.runtime.views import Plottable
from flockcast.runtime.wording import at_most


def gap_clause(gap: float | None) -> str:
    """The end of a sentence about an answer, or nothing if it has no bound."""
    return "" if gap is None else f", within {at_most(gap)} of the best possible"


def relative_gap(value: float, bound: float) -> float:
    """The distance from `value` to `bound`, as a share of `value`."""
    if value == bound:
        return 0.0
    return abs((bound - value) / value) if value else float("inf")


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Plottable):
    """Exemplars and groups, with the evidence for how good they are.

    Attributes:
        exemplars: Ascending positions, shaped (K,).
        labels: Each point's group, 0 to K - 1, shaped (n,).
        converged: Whether the messages settled.
        n_iter: Sweeps since the messages last started from zero.
        net_similarity: The exemplars' preferences plus the other points' weighted similarities.
        upper_bound: No answer has a higher net similarity. None without polish or bound.
        preference: The preference used: a number, or an array shaped (n,). With `n_groups`,
            the one at which the messages were passed.
        similarity: Each point's unweighted similarity to its exemplar, NaN for the exemplars.
        trace: The number of exemplars after each sweep, shaped (n_iter,).
        damping: The damping of the last run, which is higher than asked for after a retry.
    """

    exemplars: np.ndarray
    labels: np.ndarray
    converged: bool
    n_iter: int
    net_similarity: float
    upper_bound: float | None
    preference: float | np.ndarray
    similarity: np.ndarray
    trace: np.ndarray
    damping: float

    @property
    def gap(self) -> float | None:
        """The most that any answer could gain, as a share of the net similarity."""
        if self.upper_bound is None:
            return None
        return relative_gap(self.net_similarity, self.upper_bound)

    def to_frame(self) -> pd.DataFrame:
        """One row a point: `point, group, exemplar, similarity`."""
        return pd.DataFrame(
            {
                "point": np.arange(len(self.labels)),
                "group": self.labels,
                "exemplar": self.exemplars[self.labels],
                "similarity": self.similarity,
            }
        )

    def __repr__(self) -> str:
        return (
            f"Solution({len(self.exemplars):,} groups of {len(self.labels):,} points, "
            f"net similarity {self.net_similarity:.6g}{gap_clause(self.gap)}, "
            f"{'converged' if self.converged else 'not converged'} after {self.n_iter} sweeps)"
        )
