"""`fc.group`: from data and options to a `Grouping`."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from flockcast.errors import ConvergenceWarning, DataWarning, GroupingWarning, InputError
from flockcast.grouping.changes import Event, find_events, forebears
from flockcast.grouping.partition import Partition, choose
from flockcast.grouping.problem import Problem
from flockcast.grouping.result import Grouping, left_out_note
from flockcast.grouping.settings import GroupSettings
from flockcast.grouping.steady import steady
from flockcast.panel import Panel, as_panel
from flockcast.panel.calendar import rhythm_name
from flockcast.panel.wording import some
from flockcast.runtime.blocks import using


class _Default:
    def __repr__(self) -> str:
        return "default"


# Tells an option that was not given, and so follows `previous`, from an explicit None.
_DEFAULT: Any = _Default()
_FEW_SERIES = 10  # too few for the sizes of their groups to mean anything


def group(
    data: Any,
    *,
    similarity: Any = _DEFAULT,
    n_groups: int | None = _DEFAULT,
    preference: float | None = _DEFAULT,
    quantile: float | None = _DEFAULT,
    min_size: int | None = _DEFAULT,
    by: Any = _DEFAULT,
    previous: Grouping | None = None,
    pinned: Any = _DEFAULT,
    barred: Any = _DEFAULT,
    difference: int = _DEFAULT,
    seasonal: bool = _DEFAULT,
    log: bool = _DEFAULT,
    normalize: bool = _DEFAULT,
    season_length: int | None = _DEFAULT,
    radius: int | None = _DEFAULT,
    max_lag: int | None = _DEFAULT,
    client: Any = None,
) -> Grouping:
    """Group series by how they move, with a real series as each group's exemplar.

    data: a `Panel`, or a path, frame or (n_series, n_times) array.
    similarity: "correlation" (the default), "rank", "dtw" (with `radius`), "lagged" (with
        `max_lag`), "softdtw", "gak", or a function or table of your own.
    n_groups, preference, quantile: at most one. An exact count; what an exemplar scores in place
        of a similarity, where higher gives more groups; or that preference as a quantile of all
        similarities. By default it is their median.
    min_size: smaller groups are merged into others.
    by: one or more key columns. No group then mixes their values.
    previous: an earlier grouping. Its exemplars, members and group ids stay unless the data clearly
        says otherwise, and options that are not given are taken from it.
    pinned, barred: ids that must be exemplars, or must not.
    difference (1), seasonal (False), log (False), normalize (True), season_length: the steps taken
        before series are compared.
    client: a dask.distributed client to compare series on.
    """
    options = {name: value for name, value in locals().items() if value is not _DEFAULT}
    grouping = group_quietly(**options)
    require_groups(grouping)
    warn_about(grouping, stacklevel=3)
    return grouping


def group_quietly(
    data: Any, *, previous: Grouping | None = None, client: Any = None, **options: Any
) -> Grouping:
    """As `group`, but warnings go only to `.notes`, and data with no usable series is no error."""
    if previous is not None and not isinstance(previous, Grouping):
        raise InputError(
            f"previous must be a Grouping, not {type(previous).__name__}. "
            "Open a saved one with fc.load(path)."
        )
    settings = (GroupSettings() if previous is None else previous.settings).updated(**options)
    panel = as_panel(data)
    # Pins that were inherited may name series that have gone since. Those given now must exist.
    strict = [name for name in ("pinned", "barred") if name in options]
    with using(client):
        problem = pose(panel, settings, strict)
        choice = choose(problem, settings)
        plain = _numbered(panel, settings, Partition.of(problem, choice))
        if previous is None:
            return _with_notes(plain)
        differences = settings.differences(previous.settings)
        if panel.calendar.freq != previous.calendar.freq:
            differences.append(f"the data was {rhythm_name(previous.calendar.freq)}")
        if not differences:
            labels = previous.labels_for(panel.ids)[problem.rows]
            sitting = panel.ids[problem.rows].get_indexer(previous.exemplars)
            choice = steady(problem, settings, choice, labels, sitting)
        found = Partition.of(problem, choice)
        return _with_notes(_succeed(previous, plain, found, differences))


def pose(panel: Panel, settings: GroupSettings, strict: Any = ("pinned", "barred")) -> Problem:
    """The problem that `settings` make of `panel`, or an `InputError` if they conflict."""
    settings = replace(settings, similarity=settings.similarity.for_ids(panel.ids))
    season = settings.season(panel.calendar)
    problem = Problem.of(panel.demand, settings, season, settings.categories(panel))
    if not len(problem):
        return problem
    if both := [name for name in settings.pinned if name in settings.barred]:
        raise InputError(f"{some(both, 5)} cannot be both pinned and barred. Choose one.")
    places = {name: _places(panel, problem, settings, name, name in strict) for name in _PINS}
    problem = replace(problem, **places)

    room = problem.room(settings.min_size)
    where = f" in some value of {some(settings.by)}" if settings.by else ""
    if not room.all():
        raise InputError(f"Every series{where} is barred, so none can be its exemplar.")
    if (problem.per_category(problem.pinned) > room).any():
        raise InputError(
            f"There are too few series{where} to give each pinned exemplar "
            f"min_size={settings.min_size} of them. Pin fewer, or lower min_size."
        )
    fewest, most = problem.count_limits(settings.min_size)
    if settings.n_groups is not None and not fewest <= settings.n_groups <= most:
        limits = [name for name in ("by", *_PINS) if getattr(settings, name)]
        limits += [f"min_size={settings.min_size}"] * (settings.min_size > 1)
        raise InputError(
            f"n_groups={settings.n_groups} is not possible: the {len(problem):,} series that can "
            f"be compared{' under ' * bool(limits)}{' and '.join(limits)} "
            f"make {fewest:,} to {most:,} groups. Choose a count in that range."
        )
    return problem


_PINS = ("pinned", "barred")


def _places(
    panel: Panel, problem: Problem, settings: GroupSettings, option: str, strict: bool
) -> np.ndarray:
    """Where the pinned or barred ids lie among the usable series."""
    names = pd.Index(getattr(settings, option), dtype=object, tupleize_cols=False)
    rows = panel.ids.get_indexer(names) if len(names) else np.empty(0, np.int64)
    if strict and (rows < 0).any():
        raise InputError(
            f"{option} names {some(names[rows < 0], 5)}, which the data does not have. "
            f"Its ids look like {some(panel.ids[:3])}."
        )
    rows = rows[rows >= 0]
    unusable = rows[problem.reasons[rows] != ""]
    if strict and option == "pinned" and len(unusable):
        raise InputError(
            f"{some(panel.ids[unusable[:1]])} cannot be pinned, since it cannot be compared "
            f"({problem.reasons[unusable[0]]}). Pin another series."
        )
    return np.searchsorted(problem.rows, np.setdiff1d(rows, unusable))


def _numbered(panel: Panel, settings: GroupSettings, found: Partition) -> Grouping:
    """A first grouping, numbered from 0 for the largest group."""
    found, count = found.reordered(np.argsort(-found.sizes, kind="stable")), len(found.exemplars)
    return Grouping(
        panel.ids, panel.calendar, settings, found, np.arange(count), count, panel=panel
    )


def _succeed(
    previous: Grouping, plain: Grouping, found: Partition, differences: list[str]
) -> Grouping:
    """`found` as the successor of `previous`: with its group ids, and a log of the changes."""
    carried = forebears(previous.labels_for(plain.ids), found.labels, found.exemplars)
    group_ids, born = np.append(previous.group_ids, -1)[carried], carried < 0
    group_ids[born] = previous.next_group_id + np.arange(born.sum())
    order = np.argsort(group_ids)
    notes = [
        f"This refit is not comparable with the previous groups: {'; '.join(differences)}. "
        "It was made afresh, and only group ids were carried over."
    ] * bool(differences)
    grouping = replace(
        plain,
        partition=found.reordered(order),
        group_ids=group_ids[order],
        next_group_id=previous.next_group_id + int(born.sum()),
        action="refitted",
        comparable=not differences,
        notes=tuple(notes),
        earlier_runs=previous.runs,
        plain=plain,
    )
    events: list[Event] = [("not comparable", None, None, None, None, why) for why in differences]
    return replace(grouping, events=events + find_events(previous, grouping))


def require_groups(grouping: Grouping) -> None:
    """Refuse a grouping that holds no series."""
    if not grouping.n_groups:
        raise InputError(
            f"There is nothing to group. {left_out_note(grouping.left_out)} "
            "Give series that vary, over more periods, or try difference=0."
        )


def warn_about(grouping: Grouping, stacklevel: int) -> None:
    """Raise each of the grouping's notes as a warning of its kind."""
    kinds = {note: kind for kind, note in _concerns(grouping)}
    for note in grouping.notes:
        warnings.warn(note, kinds.get(note, GroupingWarning), stacklevel=stacklevel)


def _with_notes(grouping: Grouping) -> Grouping:
    return replace(grouping, notes=(*grouping.notes, *(note for _, note in _concerns(grouping))))


def _concerns(grouping: Grouping) -> Iterator[tuple[type[Warning], str]]:
    sizes, settings = grouping.partition.sizes, grouping.settings
    if sizes.sum() < len(grouping.ids):
        yield DataWarning, left_out_note(grouping.left_out)
    if not grouping.converged:
        yield (
            ConvergenceWarning,
            (
                "Message passing never settled, so these groups come from local search. "
                f"They are {grouping.certificate}."
            ),
        )
    if lost := [name for name in settings.pinned if name not in grouping.exemplars]:
        yield GroupingWarning, f"Pinned, but missing from the data or unusable: {some(lost, 5)}."
    if short := int((sizes < settings.min_size).sum()):
        yield (
            GroupingWarning,
            (
                f"{short:,} of the groups stay below min_size={settings.min_size}, "
                "since no other series may join them."
            ),
        )
    if sizes.sum() < _FEW_SERIES:
        return
    if (tiny := int((sizes <= 2).sum())) > len(sizes) / 2:
        yield (
            GroupingWarning,
            (
                f"{tiny:,} of the {len(sizes):,} groups have only one or two members. "
                "For larger groups, set min_size, or lower n_groups, quantile or preference."
            ),
        )
    if sizes.max() >= 0.9 * sizes.sum() and settings.n_groups != 1:
        yield (
            GroupingWarning,
            (
                f"One group holds {sizes.max():,} of the {sizes.sum():,} series. "
                "To tell them apart, raise n_groups, quantile or preference, or try seasonal=True."
            ),
        )
