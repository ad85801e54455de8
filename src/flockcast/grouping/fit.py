"""`fc.group`: from data and options to a `Grouping`."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from flockcast.errors import InputError, Message
from flockcast.grouping.fitting.borrowing import Cells
from flockcast.grouping.fitting.constraints import build_problem, first_problem, require_series
from flockcast.grouping.fitting.matching import predecessors
from flockcast.grouping.fitting.partition import (
    Basis,
    Partition,
    cluster,
    cluster_sample,
    suits_sample,
)
from flockcast.grouping.fitting.problem import Problem
from flockcast.grouping.fitting.steady import Earlier, steady_refit
from flockcast.grouping.keys import Pool
from flockcast.grouping.notes import warn_about, with_notes
from flockcast.grouping.result import Grouping
from flockcast.grouping.settings import GroupOptions, GroupSettings, Ids
from flockcast.grouping.state.changes import find_events
from flockcast.grouping.state.drift import discontinued_exemplars
from flockcast.grouping.state.record import Event
from flockcast.grouping.state.runs import Run
from flockcast.grouping.validation.selection import ranked_bases
from flockcast.panel import Panel
from flockcast.panel.lookup import key_codes
from flockcast.reading import as_panel
from flockcast.runtime.blocks import serial_blas, using
from flockcast.runtime.types import Client, Columns, Readable
from flockcast.similarity import SimilarityLike


class _Default:
    def __repr__(self) -> str:
        return "default"


# Tells an option that was not given, and so follows `previous`, from an explicit None.
_DEFAULT: Any = _Default()


def group(
    data: Panel | Readable,
    *,
    similarity: SimilarityLike | None = _DEFAULT,
    n_groups: int | None = _DEFAULT,
    preference: float | None = _DEFAULT,
    quantile: float | None = _DEFAULT,
    min_size: int | None = _DEFAULT,
    by: Columns | None = _DEFAULT,
    of: Columns | None = _DEFAULT,
    borrow: bool | None = _DEFAULT,
    previous: Grouping | None = None,
    pinned: Hashable | Ids = _DEFAULT,
    barred: Hashable | Ids = _DEFAULT,
    difference: int = _DEFAULT,
    seasonal: bool = _DEFAULT,
    log: bool = _DEFAULT,
    normalize: bool = _DEFAULT,
    season_length: int | None = _DEFAULT,
    radius: int | None = _DEFAULT,
    max_lag: int | None = _DEFAULT,
    client: Client | None = None,
) -> Grouping:
    """Group series by how they move, with a real series as each group's exemplar.

    Args:
        data: A `Panel`, or a path, frame or (n_series, n_times) array.
        similarity: "correlation" (the default), "rank", "dtw", "lagged", "softdtw", "gak", or a
            function or table of your own.
        n_groups: An exact count. Give at most one of this, `preference` and `quantile`.
        preference: What an exemplar scores in place of a similarity. Higher gives more groups.
        quantile: That preference as a quantile of all similarities. By default it is their median.
        min_size: Smaller groups are merged into others.
        by: One or more key columns. No group then mixes their values.
        of: One or more key columns. Their totals are grouped in place of the series.
        borrow: Whether series that are too noisy to compare may follow the totals of their keys.
            It is on by default.
        previous: An earlier grouping. Its exemplars, members and group ids stay unless the data
            clearly says otherwise, and options that are not given are taken from it.
        pinned: Ids that must be exemplars.
        barred: Ids that must not.
        difference: 0, 1 (the default) or 2 differences before series are compared.
        seasonal: Also subtract the value one season earlier.
        log: Compare relative changes.
        normalize: Give each series mean 0 and standard deviation 1. It is on by default.
        season_length: The periods in a season, if the dates do not tell.
        radius: How far "dtw" may warp.
        max_lag: The longest lag of "lagged".
        client: A dask.distributed client to compare series on.

    Examples:
        >>> sales = fc.datasets.simulate(n_series=120, n_periods=104).panel
        >>> groups = fc.group(sales, n_groups=4)
        >>> groups.is_real, groups.to_frame().shape
        (True, (120, 4))
        >>> len(fc.group(sales, of="product", n_groups=4).to_frame())
        19
    """
    options = {name: value for name, value in locals().items() if value is not _DEFAULT}
    data, previous, client = (options.pop(name) for name in ("data", "previous", "client"))
    with using(client):
        grouping = fit_strictly(data, previous, options)
    warn_about(grouping)
    return grouping


def group_quietly(
    data: Panel | Readable,
    *,
    previous: Grouping | None = None,
    client: Client | None = None,
    sampled: bool = False,
    **options: Unpack[GroupOptions],
) -> Grouping:
    """As `group`, for windows of a longer history: it makes do with what the data allows.

    Warnings go only to `.notes`. Pins that the data lacks are skipped, a count out of reach becomes
    the nearest within it, and data with no usable series gives no groups.

    With `sampled`, a large panel's exemplars come from a sample of its series. That gives fewer
    and larger groups, which pool as well, in a time that grows only in proportion to the panel.
    """
    with using(client), serial_blas:
        return _fit(data, previous, options, (), sampled)


def fit_strictly(
    data: Panel | Readable, previous: Grouping | None, options: Mapping[str, object]
) -> Grouping:
    """As `group`, but without raising the notes as warnings."""
    # Pins that are inherited may name series that have gone since. Those given now must exist.
    grouping = _fit(data, previous, options, {"n_groups", *options})
    require_series(grouping.ids, grouping.partition.reasons)
    # A chain of refits must not keep every earlier panel in memory.
    return replace(grouping, earlier_runs=tuple(grouping.earlier_runs))


def _fit(
    data: Panel | Readable,
    previous: Grouping | None,
    options: Mapping[str, object],
    strict: Collection[str],
    sampled: bool = False,
) -> Grouping:
    if previous is not None and not isinstance(previous, Grouping):
        raise InputError(
            f"previous must be a Grouping, not {type(previous).__name__}. "
            "Open a saved one with fc.load(path)."
        )
    settings = (GroupSettings() if previous is None else previous.settings).updated(**options)
    panel = settings.subject(as_panel(data))
    settings = settings.for_ids(panel.ids)
    if previous is not None and settings.similarity == previous.settings.similarity:
        problem = build_problem(panel, settings, strict)
    else:
        problem, settings = first_problem(panel, settings, strict)
    solved = partial(_solved, panel, problem, settings, sampled)
    if previous is None:
        return with_notes(_numbered(panel, settings, solved([])[0]))

    previous = previous.with_ids_like(panel.ids)
    labels = previous.labels_for(panel.ids)[problem.rows]
    differences = settings.differences(previous.settings)
    if panel.calendar.freq != previous.calendar.freq:
        differences.append(f"the data was {previous.calendar.rhythm}")
    if previous.n_groups and (labels < 0).all():
        differences.append("the two have no series in common")
    found, steadied = solved([] if differences else [previous.basis])
    plain = _numbered(panel, settings, found)
    if previous.n_groups and found.basis != previous.basis:
        differences.append(f"they compared {_subject(previous.basis)}, now {_subject(found.basis)}")
    if not differences:
        incumbents = problem.places(panel.ids.get_indexer(previous.exemplars))
        incumbents[discontinued_exemplars(previous, panel)] = -1
        found = steadied(Earlier(labels, incumbents))
    return with_notes(_succeed(previous, plain, found, differences))


def _solved(
    panel: Panel,
    problem: Problem,
    settings: GroupSettings,
    sampled: bool,
    earlier: list[Basis | None],
) -> tuple[Partition, Callable[[Earlier], Partition]]:
    """The plain groups on the best basis that can meet `settings`, and the way to steady them."""
    with serial_blas:
        for basis in ranked_bases(panel, problem.rows, settings, earlier):
            codes = key_codes(panel.keys[list(basis.keys)])[problem.rows]
            pool, season = Pool(panel.demand[problem.rows]), settings.season(panel.calendar)
            cells = Cells.of(problem, pool, codes, settings, season)
            if cells and (totals := cells.grouped(settings, basis.merged)):
                return cells.partition(totals, basis), partial(cells.refit, settings, totals, basis)
    if sampled and suits_sample(problem, settings):
        plain = cluster_sample(problem, settings)
        # The sample's preference would give the whole panel many more groups.
        settings = replace(settings, n_groups=len(plain.exemplars))
    else:
        plain = cluster(problem, settings)

    def steadied(start: Earlier) -> Partition:
        return Partition.of(problem, steady_refit(problem, settings, plain, start))

    return Partition.of(problem, plain), steadied


def _subject(basis: Basis | None) -> str:
    if basis is None:
        return "single series"
    return f"the totals by {basis.name}" if basis.merged else f"only {basis.name}"


def _numbered(panel: Panel, settings: GroupSettings, found: Partition) -> Grouping:
    """A first grouping, numbered from 0 for the largest group."""
    count = len(found.exemplars)
    return Grouping(
        panel.ids, panel.calendar, settings, found.by_size(), np.arange(count), count, panel=panel
    )


@dataclass(frozen=True, eq=False)
class _RunsOf:
    """A grouping's runs, worked out only when read. A backtest seldom reads them."""

    grouping: Grouping

    def __iter__(self) -> Iterator[Run]:
        return iter(self.grouping.runs)


def _succeed(
    previous: Grouping, plain: Grouping, found: Partition, differences: list[str]
) -> Grouping:
    """`found` as the successor of `previous`: with its group ids, and a log of the changes."""
    carried = predecessors(previous.labels_for(plain.ids), found.labels, found.exemplars)
    group_ids, born = np.append(previous.group_ids, -1)[carried], carried < 0
    group_ids[born] = previous.next_group_id + np.arange(born.sum())
    order = np.argsort(group_ids)
    notes = [
        "This refit is not comparable with the previous groups: "
        + Message("; ").join(differences)
        + ". It was made afresh, and only group ids were carried over."
    ] * bool(differences)
    grouping = replace(
        plain,
        partition=found.reordered(order),
        group_ids=group_ids[order],
        next_group_id=previous.next_group_id + int(born.sum()),
        action="refitted",
        comparable=not differences,
        notes=tuple(notes),
        earlier_runs=_RunsOf(previous),
        plain=plain,
    )
    events = [Event("not comparable", detail=why) for why in differences]
    return replace(grouping, events=events + find_events(previous, grouping))
