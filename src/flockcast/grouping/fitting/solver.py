"""Put a problem to the solver, as often as needed, from one set of neighbour lists."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from flockcast.grouping.fitting.problem import Problem
from flockcast.solver import Neighbours, Subset, affinity_propagation, local_search, table_quantile
from flockcast.solver.neighbours.tables import SimilarityTable

# Copies of one series all tie, which is the solver's worst case. Fewer than this cost nothing.
_MANY_DUPLICATES = 32


class SolverStatus(NamedTuple):
    """How the solver fared. With `n_groups` there is no preference, and nets leave it out."""

    preference: float | None = None
    converged: bool = True
    n_iter: int = 0
    upper_bound: float | None = None


class Clustering(NamedTuple):
    """Groups of a `Problem`: exemplars (K,), then each series' label and similarity (m,)."""

    exemplars: np.ndarray
    labels: np.ndarray
    similarity: np.ndarray
    status: SolverStatus = SolverStatus()


def to_nearest(problem: Problem, exemplars: np.ndarray) -> Clustering:
    """Every series with the nearest of `exemplars`."""
    places, similarity = problem.nearest(np.arange(len(problem)), exemplars)
    places[exemplars, 0] = np.arange(len(exemplars))
    return Clustering(exemplars, places[:, 0], similarity[:, 0].astype(float))


@dataclass(frozen=True, eq=False)
class Solver:
    """Neighbour lists over points, each of which stands for one series or for identical ones."""

    problem: Problem
    neighbours: Neighbours
    points: np.ndarray  # (p,) the first series of each point
    point_of: np.ndarray  # (m,)

    @classmethod
    def of(cls, problem: Problem, fewest_points: int = 1, *, depth: int | None = None) -> "Solver":
        """List the neighbours, keeping enough points apart for `fewest_points` groups.

        `depth` is as in `Neighbours`.
        """
        points, point_of = _duplicates(problem)
        table = problem.source
        if fewest_points <= len(points) < len(problem):
            table = Subset(table, points)
        else:
            points = point_of = np.arange(len(problem))
        return cls(problem, Neighbours(table, depth), points, point_of)

    @classmethod
    def over(cls, problem: Problem, table: SimilarityTable) -> "Solver":
        """Use `table` (m, m) as the problem's similarities."""
        everyone = np.arange(len(problem))
        return cls(problem, Neighbours(table), everyone, everyone)

    def quantile(self, q: float) -> float:
        """The `q` quantile of the similarities between series, duplicates included."""
        if len(self.points) == len(self.problem):
            return self.neighbours.quantile(q)
        return table_quantile(self.problem.source, q)

    def solve(
        self,
        *,
        n_groups: int | None = None,
        preference: float | None = None,
        barred: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        charges: np.ndarray | None = None,
        bound: bool = True,
        quick: bool = False,
    ) -> Clustering:
        """The best groups at a count or a preference. `barred` replaces the problem's bars.

        With `weights` (m,), the aim is the weighted coverage, in which exemplars count too.
        `charges` (m,) are taken off each series' worth as an exemplar. `quick` passes no messages.
        """
        problem, points, point_of = self.problem, self.points, self.point_of
        allowed = np.delete(np.arange(len(problem)), problem.barred if barred is None else barred)
        worth: float | np.ndarray | None = preference
        own, totals = np.full(len(points), np.nan), None
        if weights is not None:
            own, totals = problem.to_themselves(points), np.bincount(point_of, weights)
            worth = totals * own
        elif len(points) < len(problem):
            totals = np.bincount(point_of)
            for point in np.flatnonzero(totals > 1):
                own[point] = problem.source.block(points[[point]], points[[point]])[0, 0]
            # As an exemplar, a point also serves its own duplicates.
            worth = (preference or 0.0) + (totals - 1) * np.nan_to_num(own)
        if charges is not None:
            worth = (0.0 if worth is None else worth) - charges[points]
        # A young series' similarities are discounted. So is its preference, or it would stay alone.
        discounts = max(preference or 0.0, 0.0) * problem.gap_shares[points]
        if discounts.any():
            worth = (0.0 if worth is None else worth) - discounts
        search = local_search if quick else partial(affinity_propagation, bound=bound, warn=False)
        found = search(
            self.neighbours,
            preference=worth,
            n_groups=n_groups,
            pinned=point_of[problem.pinned],
            barred=np.bincount(point_of[allowed], minlength=len(points)) == 0,
            weights=totals,
        )
        similarity = np.where(np.isnan(found.similarity), own, found.similarity)[point_of]
        # Results count every exemplar at the full preference, so the bound does too.
        limit = found.upper_bound and found.upper_bound + float(discounts[found.exemplars].sum())
        outcome = SolverStatus(preference, bool(found.converged), int(found.n_iter), limit)
        return Clustering(points[found.exemplars], found.labels[point_of], similarity, outcome)


def _duplicates(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of identical series, and every series' set, if some set is large."""
    series, everyone = problem.series, np.arange(len(problem))
    # Under lags or a user's own similarity, a copy need not be a series' best exemplar.
    if not problem.source.symmetric:
        return everyone, everyone
    bits = np.ascontiguousarray(series).view(np.uint32)
    digest = bits[:, :: max(1, bits.shape[1] // 32)].sum(axis=1, dtype=np.uint64)
    _, kind, counts = np.unique(digest, return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(counts[kind] >= _MANY_DUPLICATES)
    if not len(suspects):
        return everyone, everyone
    suspects = np.setdiff1d(suspects, np.union1d(problem.pinned, problem.barred))
    first, codes = everyone.copy(), problem.category_codes
    seen: dict[tuple[int, bytes], int] = {}
    for row in suspects.tolist():
        first[row] = seen.setdefault((codes[row], bits[row].tobytes()), row)
    points, point_of = np.unique(first, return_inverse=True)
    return (
        (points, point_of)
        if np.bincount(point_of).max() >= _MANY_DUPLICATES
        else (everyone, everyone)
    )
