"""The solver's entry point."""

import warnings
from numbers import Real
from typing import Any

import numpy as np

from flockcast.errors import ConvergenceWarning, InputError, NotConvergedError, whole_number
from flockcast.runtime.blocks import serial_blas, using
from flockcast.solver.assignment import assign, medoids, net_similarity
from flockcast.solver.count import votes_for_count
from flockcast.solver.graph import graph_around
from flockcast.solver.messages import Schedule, Votes, pass_messages
from flockcast.solver.neighbours import Neighbours
from flockcast.solver.polish import resize
from flockcast.solver.problem import Problem, pose
from flockcast.solver.refine import certified, polished
from flockcast.solver.solution import Solution


def affinity_propagation(
    S: Any,
    *,
    preference: Any = None,
    quantile: float | None = None,
    n_groups: int | None = None,
    damping: float = 0.9,
    max_iter: int = 1000,
    convergence_iter: int = 30,
    polish: bool = True,
    pinned: Any = None,
    barred: Any = None,
    weights: Any = None,
    bound: bool = True,
    client: Any = None,
) -> Solution:
    """Choose exemplars so that the net similarity is as high as possible.

    Args:
        S: Similarities shaped (n, n), where `S[i, k]` says how well `k` would serve `i`: an
            array, a SciPy sparse table, a `Source` or `Neighbours`. `-inf` or an absent sparse
            entry forbids a pair. The diagonal is not used.
        preference: What being an exemplar is worth: a number, or one for each point. Higher gives
            more groups. By default the median of the allowed similarities off the diagonal.
        quantile: Take this quantile for the preference in place of the median.
        n_groups: Give exactly this many groups. The net similarity and its bound then leave the
            diagonal out, unless `preference` has a value for each point.
        damping: The share of each message that is kept in a sweep, from 0.5 up to 1.
        max_iter: The most sweeps in a run. A run that does not settle is tried again with more
            damping, at most twice.
        convergence_iter: The sweeps for which the exemplars must stay the same.
        polish: Improve the answer with add, drop and swap moves. False gives scikit-learn's
            answer and no bound.
        pinned: Points that must be exemplars, as positions or a mask.
        barred: Points that must not be.
        weights: Positive numbers, shaped (n,), that multiply each point's similarities to the
            others. Preferences are not multiplied.
        bound: Compute `upper_bound`, and try the answers that come up on the way.
        client: A dask.distributed client, for the blocks of a `Source`.

    Raises:
        InputError: The table or an option cannot be used, or the constraints cannot be met.
        NotConvergedError: The messages never settled and `polish` is False. With polish this is
            a `ConvergenceWarning`, and the result has `converged=False`.
    """
    schedule = checked_schedule(damping, max_iter, convergence_iter)
    with using(client), serial_blas:
        neighbours = S if isinstance(S, Neighbours) else Neighbours(S)
        problem = pose(neighbours, preference, quantile, n_groups, pinned, barred, weights)
        votes, shift = vote(problem, schedule)
        unsettled = (
            f"The messages had not settled after {len(votes.trace)} sweeps "
            f"at damping {votes.damping:g}."
        )
        if not (votes.converged or polish):
            raise NotConvergedError(f"{unsettled} Raise max_iter, or use polish=True.")
        solution = conclude(problem, votes, shift, polish=polish, bound=bound)
    if not votes.converged:
        quality = (
            "" if solution.gap is None else f", within {solution.gap:.2%} of the best possible"
        )
        warnings.warn(
            f"{unsettled} This is the polished answer{quality}. A higher max_iter may help.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return solution


def checked_schedule(damping: Any, max_iter: Any, convergence_iter: Any) -> Schedule:
    """The options of message passing, or an `InputError`."""
    if not isinstance(damping, Real) or not 0.5 <= float(damping) < 1:
        raise InputError(f"damping must be at least 0.5 and below 1, not {damping!r}.")
    return Schedule(
        float(damping),
        whole_number("max_iter", max_iter),
        whole_number("convergence_iter", convergence_iter),
    )


def vote(problem: Problem, schedule: Schedule) -> tuple[Votes, float]:
    """The messages' answer, and the shift in preference at which they were passed."""
    if problem.count:
        return votes_for_count(problem, schedule)
    return pass_messages(problem, schedule), 0.0


def conclude(
    problem: Problem, votes: Votes, shift: float, *, polish: bool, bound: bool
) -> Solution:
    """Turn the messages' answer into a solution that meets every constraint."""
    chosen, upper_bound = (votes.chosen | problem.pinned) & ~problem.barred, None
    if polish:
        graph, standing = polished(problem, chosen)
        chosen = standing.chosen
        if bound:
            chosen, upper_bound = certified(problem, graph, standing)
    elif problem.count:
        chosen = resize(graph_around(problem, chosen, 1.0), chosen, problem.count)
    owner, similarity = assign(problem, chosen)
    if not problem.count:
        # The polish counts on a point's standing alone wherever that is better for it.
        alone = problem.weight * similarity < problem.preference if polish else owner < 0
        if (alone := alone & ~problem.barred).any():
            chosen = chosen | alone
            owner, similarity = assign(problem, chosen)
    if (owner < 0).any():
        raise InputError(
            f"No answer was found that gives point {owner.argmin()} an exemplar. Allow more pairs, "
            "bar fewer points, or ask for more groups."
        )
    if not polish:
        chosen = medoids(problem, chosen)
        owner, similarity = assign(problem, chosen)
    exemplars, net = np.flatnonzero(chosen), net_similarity(problem, chosen, similarity)
    preference = problem.preference + shift
    return Solution(
        exemplars=exemplars,
        labels=np.searchsorted(exemplars, owner),
        converged=votes.converged,
        n_iter=len(votes.trace),
        net_similarity=net,
        upper_bound=None if upper_bound is None else max(upper_bound, net),
        preference=preference if np.ptp(preference) else float(preference[0]),
        similarity=similarity,
        trace=votes.trace,
        damping=votes.damping,
    )
