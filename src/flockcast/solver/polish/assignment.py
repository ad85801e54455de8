"""Give each point its best exemplar, and each group its best member."""

from typing import NamedTuple

import numpy as np

from flockcast.runtime.blocks import map_threads, spans
from flockcast.solver.compiling import in_place
from flockcast.solver.neighbours.selection import Lists
from flockcast.solver.problem import Problem


class Nearest(NamedTuple):
    """Each point's best exemplars other than itself, best first, shaped (n, how many)."""

    exemplar: np.ndarray  # -1 where there is none
    similarity: np.ndarray  # -inf where there is none
    rank: np.ndarray  # (n,) the place of the last one in the point's list, or the list's length


@in_place
def _read_lists(lists: Lists, chosen: np.ndarray, out: Nearest) -> None:
    start, length, _, index, value = lists
    exemplar, similarity, rank = out
    last = exemplar.shape[1] - 1
    for i in range(len(start)):
        found, rank[i] = 0, length[i]
        for j in range(start[i], start[i] + length[i]):
            if found > last and value[j] < similarity[i, last]:
                break
            if chosen[index[j]]:
                if found <= last:
                    exemplar[i, found], similarity[i, found] = index[j], value[j]
                    if found == last:
                        rank[i] = j - start[i]
                    found += 1
                elif index[j] < exemplar[i, last]:  # ties go to the lowest index
                    exemplar[i, last] = index[j]


def nearest(problem: Problem, chosen: np.ndarray, how_many: int = 1) -> Nearest:
    """From the lists where they reach far enough, and otherwise from the source."""
    n, lists, source = problem.n, problem.neighbours.lists, problem.neighbours.source
    out = Nearest(
        np.full((n, how_many), -1), np.full((n, how_many), -np.inf), np.empty(n, np.int64)
    )
    _read_lists(lists, chosen, out)
    exemplars = np.flatnonzero(chosen)
    unsure = np.flatnonzero((out.similarity[:, -1] <= lists.floor) & (lists.floor > -np.inf))

    def look_up(part: slice) -> None:
        rows = unsure[part]
        block, each = source.block(rows, exemplars), np.arange(len(rows))
        block[each[chosen[rows]], np.searchsorted(exemplars, rows[chosen[rows]])] = -np.inf
        for place in range(how_many):
            best = block.argmax(axis=1)
            out.similarity[rows, place] = values = block[each, best]
            out.exemplar[rows, place] = np.where(values > -np.inf, exemplars[best], -1)
            block[each, best] = -np.inf

    if len(exemplars):
        list(map_threads(look_up, spans(len(unsure), max(16, 2**19 // len(exemplars)))))
    return out


def assign(problem: Problem, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's exemplar (-1 if none is allowed), and similarity to it (NaN for exemplars)."""
    found = nearest(problem, chosen)
    return (
        np.where(chosen, np.arange(problem.n), found.exemplar[:, 0]),
        np.where(chosen, np.nan, found.similarity[:, 0]),
    )


def net_similarity(problem: Problem, chosen: np.ndarray, similarity: np.ndarray) -> float:
    """The objective, from the similarities that `assign` gave."""
    return float(np.where(chosen, problem.preference, problem.weight * similarity).sum())


def medoids(problem: Problem, chosen: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """Replace each exemplar by the member that serves its group best, as scikit-learn does."""
    order = np.argsort(owner, kind="stable")
    exemplars = np.flatnonzero(chosen & ~problem.pinned)
    edges = np.searchsorted(owner[order], [exemplars, exemplars + 1]).T
    result = chosen & problem.pinned
    for first, stop in edges:
        result[_medoid(problem, order[first:stop])] = True
    return result


def _medoid(problem: Problem, members: np.ndarray) -> int:
    if len(members) == 1:
        return members[0]

    def column_sums(part: slice) -> np.ndarray:
        rows = members[part]
        block = problem.neighbours.source.block(rows, members) * problem.weight[rows, None]
        block.flat[part.start :: len(members) + 1] = 0
        return block.sum(axis=0)

    parts = spans(len(members), max(16, 2**19 // len(members)))
    sums = column_sums(parts[0]) if len(parts) == 1 else sum(map_threads(column_sums, parts))
    score = np.where(problem.barred[members], -np.inf, sums + problem.preference[members])
    # Ties go to the lowest index, whichever way rounding has tipped them.
    return members[(score >= score.max() - problem.tolerance).argmax()]
