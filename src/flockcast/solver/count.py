"""Message passing for a given number of groups."""

from dataclasses import replace

import numpy as np

from flockcast.solver.messages import Schedule, Votes
from flockcast.solver.problem import Problem
from flockcast.solver.refine import polished
from flockcast.solver.tables import SparseTable
from flockcast.solver.twins import votes_without_twins

SAMPLE_LEAST = 400
SAMPLE_PER_GROUP = 30


def votes_for_count(problem: Problem, schedule: Schedule) -> Votes:
    """About `problem.count` exemplars, from messages at a preference that suits that count.

    Messages are many when groups are large, and here they only give the swaps a start. So with
    large groups they pass among a seeded sample of the points.
    """
    order = np.random.default_rng(0).permutation(problem.n)
    order = order[np.lexsort((problem.barred[order], ~problem.pinned[order]))]
    size = max(SAMPLE_LEAST, SAMPLE_PER_GROUP * problem.count)
    if problem.n > size and not isinstance(problem.neighbours.source, SparseTable):
        rest = np.random.default_rng(1).permutation(order[problem.count :])
        points = np.sort(np.concatenate([order[: problem.count], rest[: size - problem.count]]))
        votes = votes_for_count(problem.among(points), schedule).spread(points, problem.n)
        return replace(votes, shift=votes.shift * problem.n / size)
    chosen = np.zeros(problem.n, bool)
    chosen[order[: problem.count]] = True
    shift = _break_even(problem, chosen)
    free = replace(problem, preference=problem.preference + shift, count=0)
    return replace(votes_without_twins(free, schedule), shift=shift)


def _break_even(problem: Problem, chosen: np.ndarray) -> float:
    """The preference at which a good answer of this count gains by neither an add nor a drop."""
    graph, standing = polished(problem, chosen)
    gains = standing.gain[~standing.chosen & ~problem.barred]
    losses = standing.loss[:-1][standing.chosen & ~problem.pinned]
    prices = [extreme(side) for extreme, side in ((np.max, gains), (np.min, losses)) if len(side)]
    # A price that includes the penalty for a point left without an exemplar says nothing.
    prices = [price for price in prices if price < (standing.top.min() - graph.fallback[0]) / 2]
    return -float(np.mean(prices)) if prices else 0.0
