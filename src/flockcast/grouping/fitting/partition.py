"""Groups as plain arrays: from a table of values to labels and exemplars."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from flockcast.grouping.fitting.min_size import fill_small, merge_small, rebalance, required_sizes
from flockcast.grouping.fitting.problem import Problem, canonical_order, members_by_label
from flockcast.grouping.fitting.solver import Clustering, Solver, SolverStatus, to_nearest
from flockcast.grouping.keys import Keys, first_members
from flockcast.grouping.settings import GroupSettings
from flockcast.runtime.blocks import map_blocks
from flockcast.runtime.progress import track
from flockcast.solver import STORED_POINTS, table_quantile

# How often the exemplars of groups below min_size are barred before groups are topped up.
_RETRIES = 6
SAMPLE = 1000  # series among which `cluster_sample` chooses exemplars
_PART_SIZE = 1000  # series in a batch of small categories


class Basis(NamedTuple):
    """The key columns whose totals the series follow.

    Attributes:
        keys: One or two key columns. Series that share their values share a group.
        merged: Whether totals that move alike were grouped too, or each is a group of its own.
    """

    keys: Keys
    merged: bool

    @property
    def name(self) -> str:
        """Such as "store × dept"."""
        return " × ".join(map(str, self.keys))


@dataclass(frozen=True, eq=False)
class Partition:
    """K groups of n series. `exemplars` is (K,) positions, and every other array is (n,).

    A series that is left out has label -1, similarity NaN and a reason.
    """

    labels: np.ndarray
    exemplars: np.ndarray
    lags: np.ndarray
    similarity: np.ndarray
    reasons: np.ndarray
    has_lags: bool = False
    status: SolverStatus = field(default_factory=SolverStatus)
    basis: Basis | None = None

    @classmethod
    def of(cls, problem: Problem, choice: Clustering) -> "Partition":
        """Spread a choice among the usable series back over all of them."""
        n, rows = len(problem.reasons), problem.rows
        labels, lags, similarity = np.full(n, -1), np.zeros(n, np.int64), np.full(n, np.nan)
        if not len(rows):
            return cls(labels, rows, lags, similarity, problem.reasons)
        exemplars = rows[choice.exemplars]
        labels[rows], similarity[rows] = choice.labels, choice.similarity
        similarity[exemplars] = problem.to_themselves(choice.exemplars)
        if has_lags := problem.has_lags:
            leaders = problem.series[choice.exemplars[choice.labels]]
            lags[rows] = np.asarray(problem.similarity.lags(problem.series, leaders))
            lags[exemplars] = 0
        return cls(labels, exemplars, lags, similarity, problem.reasons, has_lags, choice.status)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels + 1, minlength=len(self.exemplars) + 1)[1:]

    @property
    def coverage(self) -> float:
        """The mean similarity of the grouped series to their exemplars."""
        return float(self.similarity[self.labels >= 0].mean()) if len(self.exemplars) else np.nan

    @property
    def group_coverages(self) -> np.ndarray:
        """`coverage` for each group."""
        totals = np.bincount(self.labels + 1, self.similarity, len(self.exemplars) + 1)
        return totals[1:] / self.sizes

    @property
    def net_similarity(self) -> float:
        members = self.labels >= 0
        members[self.exemplars] = False
        preferences = len(self.exemplars) * (self.status.preference or 0.0)
        return float(self.similarity[members].sum()) + preferences

    def by_size(self, weights: np.ndarray | None = None) -> "Partition":
        """The same groups, from the largest in count or in `weights` (n,), then by first member."""
        grouped = self.labels >= 0
        sizes = (
            self.sizes if weights is None else np.bincount(self.labels[grouped], weights[grouped])
        )
        return self.reordered(np.lexsort((first_members(self.labels[grouped]), -sizes)))

    def reordered(self, order: np.ndarray) -> "Partition":
        """The same groups, with group `order[k]` now labelled k."""
        labels = np.append(np.argsort(order), -1)[self.labels]
        return replace(self, labels=labels, exemplars=self.exemplars[order])


def find_groups(
    values: np.ndarray,
    settings: GroupSettings,
    season_length: int,
    categories: np.ndarray | None = None,
    quick: bool = False,
) -> Partition:
    """Group the rows of `values` (n, T), within `categories` (n,) if given.

    A count that cannot be had becomes the nearest that can. Pins and bars name ids, so they play
    no part here. `quick` finds the groups by local search alone, with no bound.
    """
    problem = Problem.of(values, settings, season_length, categories, canonical_order(values))
    return Partition.of(problem, cluster(problem, settings, quick=quick))


def cluster(problem: Problem, settings: GroupSettings, *, quick: bool = False) -> Clustering:
    """The best groups under `settings`."""
    if len(problem) < 2:
        everyone = np.arange(len(problem))
        return Clustering(everyone, everyone, np.zeros(len(problem)), SolverStatus(upper_bound=0.0))
    if (
        problem.categories is not None
        and settings.n_groups is None
        and len(problem) > STORED_POINTS
    ):
        return _in_parts(problem, settings, quick)
    return cluster_with(Solver.of(problem, settings.n_groups or 1), settings, quick=quick)


def suits_sample(problem: Problem, settings: GroupSettings) -> bool:
    """Whether the series outnumber the sample, and no option speaks of their groups."""
    asked = settings.n_groups, settings.preference, settings.quantile, problem.categories
    constrained = settings.min_size > 1 or len(problem.pinned) or len(problem.barred)
    return len(problem) > SAMPLE and not constrained and all(each is None for each in asked)


def cluster_sample(problem: Problem, settings: GroupSettings) -> Clustering:
    """The best groups of the first series, joined by the others. Their order is a random one."""
    found = cluster(problem.among(np.arange(SAMPLE)), settings)
    status = found.status._replace(preference=None, upper_bound=None)
    return to_nearest(problem, found.exemplars)._replace(status=status)


def cluster_with(solver: Solver, settings: GroupSettings, *, quick: bool = False) -> Clustering:
    """As `cluster`, from neighbours that are already listed."""
    problem, min_size = solver.problem, settings.min_size
    if settings.n_groups is not None:
        fewest, most = problem.count_limits(min_size)
        choice = solver.solve(n_groups=max(fewest, min(settings.n_groups, most)), quick=quick)
        return choice if min_size == 1 else _without_small(choice, solver, min_size)
    preference = _preference(settings, solver.quantile)
    choice = solver.solve(preference=preference, quick=quick)
    if min_size == 1:
        return choice
    choice = rebalance(problem, merge_small(problem, choice, min_size), min_size, keep_count=False)
    return fill_small(problem, choice, min_size)


def _preference(settings: GroupSettings, quantile: Callable[[float], float]) -> float:
    if settings.preference is not None:
        return settings.preference
    return quantile(0.5 if settings.quantile is None else settings.quantile)


def _in_parts(problem: Problem, settings: GroupSettings, quick: bool) -> Clustering:
    """Categories share nothing but the preference, so they can be solved apart, and anywhere."""
    preference = _preference(settings, partial(table_quantile, problem.source))
    codes = problem.category_codes
    batches = np.unique(np.cumsum(np.bincount(codes)) // _PART_SIZE, return_inverse=True)[1]
    parts = members_by_label(batches[codes], batches[-1] + 1)
    settings = GroupSettings(preference=preference, min_size=settings.min_size)
    solved = map_blocks(_cluster_part, [problem.among(rows) for rows in parts], settings, quick)
    leader, similarity, statuses = np.empty_like(codes), np.empty(len(codes)), []
    for choice, rows in zip(track(solved, "Grouping categories", len(parts)), parts, strict=True):
        leader[rows], similarity[rows] = rows[choice.exemplars[choice.labels]], choice.similarity
        statuses.append(choice.status)
    _, converged, sweeps, bounds = zip(*statuses, strict=True)
    status = SolverStatus(preference, all(converged), max(sweeps), None if quick else sum(bounds))
    exemplars, labels = np.unique(leader, return_inverse=True)
    return Clustering(exemplars, labels, similarity, status)


def _cluster_part(problem: Problem, settings: GroupSettings, quick: bool) -> Clustering:
    # A copy, so that what it prepares for comparing is freed when this part is done.
    return cluster_with(Solver.of(replace(problem)), settings, quick=quick)


def _without_small(choice: Clustering, solver: Solver, min_size: int) -> Clustering:
    """As many groups as `choice` has, none of them below `min_size`."""
    problem, status, count = solver.problem, choice.status, len(choice.exemplars)
    barred, codes, tried = problem.barred, problem.category_codes[solver.points], [choice]
    for _ in range(_RETRIES):
        small = np.bincount(choice.labels) < required_sizes(problem, choice.exemplars, min_size)
        outliers = np.setdiff1d(np.flatnonzero(small[choice.labels]), problem.pinned)
        barred = np.union1d(barred, outliers)
        allowed = codes[~np.isin(solver.points, barred)]
        if not len(outliers) or len(allowed) < count or not np.isin(codes, allowed).all():
            break
        tried.append(choice := solver.solve(n_groups=count, barred=barred, bound=False))
    filled = [
        fill_small(problem, rebalance(problem, each, min_size, keep_count=True), min_size)
        for each in tried
    ]
    best = max(filled, key=lambda each: np.delete(each.similarity, each.exemplars).sum())
    return best._replace(status=status)
