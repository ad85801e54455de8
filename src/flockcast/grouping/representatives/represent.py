"""A few real series that stand for a whole panel, as on a dashboard."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Unpack

import numpy as np
import pandas as pd

from flockcast.errors import InputError, option
from flockcast.grouping.fitting.constraints import first_problem, require_series
from flockcast.grouping.fitting.partition import Partition
from flockcast.grouping.fitting.problem import Problem, members_by_label
from flockcast.grouping.fitting.solver import to_nearest
from flockcast.grouping.notes import warn_about, with_notes
from flockcast.grouping.representatives.covering import (
    best_cover,
    candidate_fits,
    coverage_of,
    coverages,
    held_out_coverages,
    kmeans_members,
    solver_for,
)
from flockcast.grouping.representatives.weights import Weights, series_weights, summed_weights
from flockcast.grouping.result import Grouping
from flockcast.grouping.settings import COUNT_OPTIONS, ComparisonOptions, GroupSettings
from flockcast.grouping.state.changes import id_column
from flockcast.grouping.validation.trials import affordable
from flockcast.panel import Panel
from flockcast.reading import as_panel
from flockcast.runtime.blocks import serial_blas, using
from flockcast.runtime.checks import whole_number
from flockcast.runtime.types import Client, Readable
from flockcast.runtime.views import Publishable
from flockcast.runtime.wording import tabulated

_CURVE_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)


@dataclass(frozen=True, eq=False, repr=False)
class Representatives(Publishable):
    """The result of `fc.represent`.

    Attributes:
        coverage: The weighted mean similarity of the series to their representatives.
        weighted_by: The name of the weights, or None if every series counts alike.
        grouping: The same choice as groups, to assign new series to or to save.
    """

    coverage: float
    weighted_by: str | None
    grouping: Grouping
    panel: Panel
    problem: Problem
    weights: np.ndarray

    @property
    def count(self) -> int:
        """The number of representatives."""
        return self.grouping.n_groups

    @property
    def notes(self) -> tuple[str, ...]:
        """The warnings that came with this result."""
        return self.grouping.notes

    @property
    def members(self) -> pd.DataFrame:
        """Each series with its representative, in the columns of `Grouping.to_frame`."""
        return self.grouping.to_frame()

    @cached_property
    def table(self) -> pd.DataFrame:
        """`to_frame` without its words. The runners-up are sought on first use."""
        with serial_blas:
            return _describe(self.grouping, self.problem, self.weights)

    def to_frame(self) -> pd.DataFrame:
        """`unique_id, n_series, share, weight_share, fit, runner_up, runner_up_fit, group`,
        and in words what the series that each stands for hold, and their shape: `holds, shape`.

        `fit` is the coverage of the series that this one stands for, itself included. The
        runner-up is the one among them that would do best in its place.
        """
        return self.table.assign(**self.grouping.descriptions.columns)

    @cached_property
    def curve(self) -> pd.DataFrame:
        """`count, coverage` at a range of counts. A large panel's are chosen in a sample."""
        fewest, most = self.problem.count_limits()
        counts = {*_CURVE_COUNTS, self.count // 2, self.count * 3 // 2, self.count * 2}
        others = sorted(count for count in counts - {self.count} if fewest <= count <= most)
        chosen = self.problem.places(self.grouping.partition.exemplars)
        coverage = dict(
            zip(others, coverages(self.problem, others, self.weights, chosen), strict=True)
        )
        coverage[self.count] = self.coverage
        curve = pd.DataFrame(sorted(coverage.items()), columns=["count", "coverage"])
        return curve.cummax()  # what some count reaches, any higher count can reach too

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """`method, coverage`: this choice beside the largest series and k-means' members."""
        problem, coverage = replace(self.problem, categories=None), {"flockcast": self.coverage}
        size = (
            self.weights if self.weighted_by else series_weights(self.panel, "volume", problem.rows)
        )
        rivals = {
            "largest series": np.argsort(-size, kind="stable")[: self.count],
            "k-means' nearest members": kmeans_members(problem.series, self.count, self.weights),
        }
        for method, rows in rivals.items():
            coverage[method] = coverage_of(problem, to_nearest(problem, rows), self.weights)
        return pd.DataFrame(coverage.items(), columns=["method", "coverage"])

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """`method, coverage` on the last third of the history, for picks made on the rest.

        The methods are flockcast's choice and as many series drawn at random. Series keep the pick
        that they had, and the picks themselves do not count. NaN if no periods can be held out.
        """
        settings = self.grouping.settings
        rows = affordable(self.problem.rows, settings, self.panel.shape[1])
        figures = held_out_coverages(self.panel.take(rows), settings, self.weights[: len(rows)])
        return pd.DataFrame({"method": ["flockcast", "random series"], "coverage": figures})

    @property
    def is_real(self) -> bool:
        """Whether this many groups of the series hold on periods that did not form them."""
        return self.grouping.is_real

    @property
    def reliability(self) -> pd.DataFrame:
        """The figures behind `is_real`, as in `Grouping.reliability`."""
        return self.grouping.reliability

    @property
    def verdict(self) -> str:
        """How well the picks stand for the panel on held-out periods, in words."""
        ours, random = self.held_out["coverage"]
        words = (
            f"On periods that did not choose them, such picks have a similarity of {ours:z.2f} to "
            f"the series that they stand for, against {random:z.2f} for random picks. "
        )
        return (
            words * bool(np.isfinite(ours))
            + f"Their groups are {self.grouping.validation.headline}."
        )

    def __repr__(self) -> str:
        weighted = f", weighted by {self.weighted_by}" if self.weighted_by else ""
        return (
            f"Representatives({self.count:,} of {len(self.problem):,} series, "
            f"coverage {self.coverage:.3f}{weighted})\n{self.verdict}\n"
            f"{tabulated(self.table, 30)}"
        )


def represent(
    data: Panel | Readable,
    count: int = 12,
    *,
    weights: Weights = None,
    client: Client | None = None,
    **options: Unpack[ComparisonOptions],
) -> Representatives:
    """Choose the `count` series that best stand for all of `data`.

    Args:
        data: A `Panel`, or a path, frame or (n_series, n_times) array.
        count: How many to choose.
        weights: None for all alike; "volume"; "revenue" (a column of that name, or the values times
            a `price` column); another column, summed over time; or numbers, by id or in the data's
            order. Under `of`, a name is summed by total, and numbers are those of the totals.
        client: A dask.distributed client to compare series on.
        **options: Those of `fc.group` for the similarity and preprocessing, and `of`, `by`,
            `pinned` and `barred`.

    Examples:
        >>> sales = fc.datasets.simulate(n_series=120, n_periods=104).panel
        >>> int(fc.represent(sales, 4, weights="revenue").to_frame()["n_series"].sum())
        120
    """
    count = whole_number("count", count)
    if fixed := [
        name for name in (*COUNT_OPTIONS, "min_size", "borrow") if options.get(name) is not None
    ]:
        raise InputError(
            "represent takes no ",
            option(fixed[0]),
            ". Give ",
            option("count"),
            ", or use fc.group.",
        )
    settings = GroupSettings().updated(**{**options, "n_groups": count, "borrow": False})
    source = as_panel(data)
    panel = settings.subject(source)
    settings = settings.for_ids(panel.ids)
    with using(client), serial_blas:
        problem, settings = first_problem(panel, settings)
        require_series(panel.ids, problem.reasons)
        given = summed_weights(source, weights, settings.of) if settings.of else weights
        shares = series_weights(panel, given, problem.rows)
        choice = best_cover(solver_for(problem, count), count, shares, bound=True)
        found = Partition.of(problem, choice).by_size(np.bincount(problem.rows, shares, len(panel)))
        grouping = Grouping(
            panel.ids, panel.calendar, settings, found, np.arange(count), count, panel=panel
        )
    grouping = with_notes(grouping, sizes=False)
    warn_about(grouping)
    name = weights if weights is None or isinstance(weights, str) else "the weights given"
    coverage = coverage_of(problem, choice, shares)
    return Representatives(coverage, name, grouping, panel, problem, shares)


def _describe(grouping: Grouping, problem: Problem, shares: np.ndarray) -> pd.DataFrame:
    found = grouping.partition
    similarity = found.similarity[problem.rows]
    chosen = problem.places(found.exemplars)
    free = np.ones(len(problem), bool)
    free[chosen] = free[problem.barred] = False
    weight_shares, own_fits, runners, runner_fits = [], [], [], []
    for members in members_by_label(found.labels[problem.rows], grouping.n_groups):
        total = shares[members].sum()
        within = shares[members] / total if total else np.full(len(members), 1 / len(members))
        runner, runner_fit = _runner_up(problem, members, within, free)
        weight_shares.append(total)
        own_fits.append(similarity[members] @ within)
        runners.append(runner)
        runner_fits.append(runner_fit)
    ids = grouping.ids
    names = pd.Series(ids[problem.rows[runners]], dtype=ids.dtype)
    if -1 in runners:
        names = id_column([None if row < 0 else ids[problem.rows[row]] for row in runners], ids)
    return pd.DataFrame(
        {
            "unique_id": pd.Series(grouping.exemplars, dtype=grouping.ids.dtype),
            "n_series": found.sizes,
            "share": found.sizes / len(problem),
            "weight_share": weight_shares,
            "fit": own_fits,
            "runner_up": names,
            "runner_up_fit": runner_fits,
            "group": grouping.group_ids.copy(),
        },
        copy=False,
    )


def _runner_up(
    problem: Problem, members: np.ndarray, shares: np.ndarray, free: np.ndarray
) -> tuple[int, float]:
    """The `free` member that covers `members` best, or else any free series: (position, fit)."""
    candidates = members[free[members]] if free[members].any() else np.flatnonzero(free)
    if not len(candidates):
        return -1, np.nan
    offers = candidate_fits(problem, members, shares, candidates)
    best = offers.argmax()
    return (int(candidates[best]), float(offers[best])) if offers[best] > -np.inf else (-1, np.nan)
