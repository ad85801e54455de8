"""Choose a fixed number of series to cover the rest. `shares` (m,) are weights that sum to 1."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from flockcast.grouping.fitting.partition import Partition
from flockcast.grouping.fitting.problem import Problem, in_blocks, members_by_label
from flockcast.grouping.fitting.solver import Clustering, Solver, to_nearest
from flockcast.grouping.settings import GroupSettings
from flockcast.grouping.validation.coherence import split
from flockcast.panel import Panel
from flockcast.runtime.blocks import map_blocks, serial_blas
from flockcast.runtime.progress import track
from flockcast.similarity import Source
from flockcast.solver import LEAST_GROUP

SAMPLE = 2500  # series among which other counts are tried
_RIVALS = 256  # members nearest to an exemplar from the sample, which may then replace it
_KMEANS_POINTS = 10_000
_KMEANS_RUNS = 4


def solver_for(problem: Problem, count: int) -> Solver:
    """A solver for `best_cover` at up to `count`. Swaps need only the head of each list."""
    return Solver.of(problem, count, depth=1 if LEAST_GROUP * count <= len(problem) else None)


def best_cover(solver: Solver, count: int, shares: np.ndarray, *, bound: bool) -> Clustering:
    """The `count` exemplars with the highest weighted coverage.

    For large groups, swaps alone do as well as messages and a bound, in a fraction of the time.
    """
    quick = LEAST_GROUP * count <= len(shares)
    if not np.ptp(shares):
        return solver.solve(n_groups=count, bound=bound, quick=quick)
    # The solver takes no weight of 0, and its bound is on the weighted sum, not a grouping's net.
    weights = np.maximum(shares * len(shares), 1e-9)
    choice = solver.solve(n_groups=count, weights=weights, bound=bound, quick=quick)
    return choice._replace(status=choice.status._replace(upper_bound=None))


def coverage_of(problem: Problem, choice: Clustering, shares: np.ndarray) -> float:
    """The weighted mean similarity of the series to their exemplars."""
    return float(Partition.of(problem, choice).similarity[problem.rows] @ shares)


def coverages(
    problem: Problem, counts: list[int], shares: np.ndarray, chosen: np.ndarray
) -> Iterator[float]:
    """The coverage of a good choice at each count, always measured on every series.

    In a large panel the choice is made in a weighted sample that includes `chosen`, and then
    each exemplar gives way to a better member of its group.
    """
    rows, sampled = np.arange(len(problem)), shares
    if len(problem) > (size := max(SAMPLE, 10 * max(counts, default=0))):
        draws = _draws(shares, size)
        heaviest = np.argsort(-shares, kind="stable")
        spare = heaviest[~np.isin(heaviest, problem.barred)][: max(counts, default=0)]
        rows = np.unique(np.concatenate([draws, chosen, spare]))
        sampled = np.bincount(draws, minlength=len(problem))[rows] / size
    solver = solver_for(problem.among(rows), max(counts, default=1))
    for count in track(counts, "Trying other counts", len(counts)):
        choice = best_cover(solver, count, sampled, bound=False)
        if len(rows) < len(problem):
            choice = _recentred(problem, to_nearest(problem, rows[choice.exemplars]), shares)
        yield coverage_of(problem, choice, shares)


def held_out_coverages(panel: Panel, settings: GroupSettings, shares: np.ndarray) -> list[float]:
    """How well the best picks of the first two thirds, and random ones, serve on the last third.

    `panel` is in canonical order, which is as good as a random one.
    """
    cut, season = split(panel.shape[1]), settings.season(panel.calendar)
    if settings.similarity.name == "table":  # it has no periods to hold out
        return [np.nan, np.nan]
    early = Problem.of(panel.demand[:, :cut], settings, season, settings.categories(panel))
    # A seasonal difference would reach back into the periods that made the choice.
    plain = replace(settings, preprocessing=replace(settings.preprocessing, seasonal=False))
    late = Problem.of(panel.demand[:, cut:], plain, season)
    shares, places = shares[early.rows], late.places(early.rows)
    count = max(settings.n_groups or 1, early.count_limits()[0]) if len(early) else 1
    if len(early) <= count or not shares.any():
        return [np.nan, np.nan]

    best = best_cover(solver_for(early, count), count, shares / shares.sum(), bound=False)
    random = to_nearest(replace(early, categories=None), np.arange(count))
    members = np.setdiff1d(np.flatnonzero(places >= 0), [*best.exemplars, *random.exemplars])
    if not shares[members].any():
        return [np.nan, np.nan]

    def served(choice: Clustering) -> float:
        picks = places[choice.exemplars[choice.labels[members]]]
        # A pick that has gone silent serves as a stranger would.
        picks = np.where(picks < 0, np.roll(places[members], 1), picks)
        return float(np.average(late.paired(places[members], picks), weights=shares[members]))

    return [served(best), served(random)]


def _draws(shares: np.ndarray, size: int) -> np.ndarray:
    """`size` positions, among which each series comes up as often as its share says."""
    return np.searchsorted(np.cumsum(shares), (np.arange(size) + 0.5) / size)


def _recentred(problem: Problem, choice: Clustering, shares: np.ndarray) -> Clustering:
    exemplars = choice.exemplars.copy()
    for k, members in enumerate(members_by_label(choice.labels, len(exemplars))):
        if exemplars[k] not in problem.pinned:
            near = members[np.argsort(-choice.similarity[members], kind="stable")[:_RIVALS]]
            rivals = np.union1d(np.setdiff1d(near, problem.barred), exemplars[k : k + 1])
            exemplars[k] = rivals[
                candidate_fits(problem, members, shares[members], rivals).argmax()
            ]
    return to_nearest(problem, exemplars)


def candidate_fits(
    problem: Problem, members: np.ndarray, shares: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """What `members`, ascending and weighted by their `shares`, would get from each candidate."""
    blocks = in_blocks(candidates, len(members))
    totals = np.concatenate(list(map_blocks(_from_others, blocks, problem.source, members, shares)))
    places = np.searchsorted(members, candidates) % len(members)
    if len(inside := np.flatnonzero(members[places] == candidates)):
        totals[inside] += shares[places[inside]] * problem.perfect[candidates[inside]]
    return totals


def _from_others(
    candidates: np.ndarray, source: Source, members: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    table = np.where(members[:, None] == candidates, 0, source.block(members, candidates))
    return np.maximum(shares, 1e-30) @ table  # 0 × -inf would hide a forbidden pair


def kmeans_members(series: np.ndarray, count: int, shares: np.ndarray) -> np.ndarray:
    """The series nearest to each centre of k-means."""
    from scipy.cluster.vq import kmeans, kmeans2, vq

    points = np.nan_to_num(series)
    # SciPy's k-means takes no weights, so series are repeated in their stead.
    drawn = points[_draws(shares, min(len(points) * (8 if np.ptp(shares) else 1), _KMEANS_POINTS))]
    count = min(count, len({row.tobytes() for row in drawn}))
    with serial_blas:
        starts = [
            kmeans2(drawn, count, 1, minit="++", seed=seed)[0] for seed in range(_KMEANS_RUNS)
        ]
        runs = [kmeans(drawn, start)[0] for start in starts]
        centres = min(runs, key=lambda run: np.square(vq(drawn, run)[1]).sum())
        return np.unique(vq(centres, points)[0])
