"""From the messages' answer to the best one found: polish, then bound and restart."""

import numpy as np

from flockcast.runtime.progress import track
from flockcast.solver.assignment import medoids
from flockcast.solver.bound import Relaxation
from flockcast.solver.graph import Graph, graph_around
from flockcast.solver.polish import Standing, improve, resize
from flockcast.solver.problem import Problem

MARGIN = 1.5
ROUNDS = 20
STEPS = 25


def _tolerance(problem: Problem) -> float:
    return 1e-9 * problem.scale()


def polished(problem: Problem, chosen: np.ndarray) -> tuple[Graph, Standing]:
    """A local optimum, with the graph in which it was found."""
    tolerance = _tolerance(problem)
    for _ in range(ROUNDS):
        graph = graph_around(problem, chosen, MARGIN)
        if problem.count:
            chosen = resize(graph, chosen, problem.count)
        standing, _ = improve(graph, chosen, problem.count > 0, tolerance)
        moved, chosen = (standing.chosen != chosen).any(), standing.chosen
        # If every row reaches its second exemplar, the moves were priced as on the whole table.
        if not moved or (standing.backup >= graph.floor).all():
            break
    return graph, standing


def certified(problem: Problem, graph: Graph, standing: Standing) -> tuple[np.ndarray, float]:
    """Lower the bound, and polish the answers that it suggests. Returns the best, and the bound."""
    tolerance, relaxation = _tolerance(problem), Relaxation(graph, standing, problem.count)
    chosen, value = standing.chosen, standing.top.sum()
    for turn in track(range(12), "Bounding", 12):
        relaxation.step(value, STEPS)
        if relaxation.bound - value <= tolerance * problem.n:
            break
        if turn >= 4:
            trial, _ = improve(
                graph, relaxation.suggestion(turn % 2 == 1), problem.count > 0, tolerance
            )
            if trial.top.sum() > value + tolerance:
                chosen, value = trial.chosen, trial.top.sum()
    return chosen, relaxation.bound
