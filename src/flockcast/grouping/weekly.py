"""The weekly job: keep one saved grouping up to date, regrouping only when it must."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from flockcast.errors import InputError, Message, option
from flockcast.grouping.fit import fit_strictly, group_quietly
from flockcast.grouping.fitting.partition import Partition
from flockcast.grouping.notes import warn_about, with_notes
from flockcast.grouping.result import Grouping, load
from flockcast.grouping.settings import GroupOptions
from flockcast.grouping.state.changes import find_events
from flockcast.grouping.state.drift import Drift, measure_drift, record_run
from flockcast.grouping.state.placement import Placement, follow, last_position, on_calendar
from flockcast.grouping.state.record import Assessment, Stored
from flockcast.panel import Panel
from flockcast.reading import as_panel
from flockcast.runtime.blocks import using
from flockcast.runtime.types import Client, FilePath, Readable
from flockcast.runtime.wording import some


@dataclass(frozen=True, eq=False)
class StateUpdate:
    """What `update_state` did.

    grouping: the groups of the data's series.
    action: "created", "unchanged", "assigned" or "refitted".
    drift: the earlier groups on this data, where that decided between the last two.
    """

    grouping: Grouping
    action: str
    drift: Drift | None
    path: Path

    def save(self) -> None:
        """Write the state file, unless nothing has changed."""
        if self.action != "unchanged":
            self.grouping.save(self.path)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The grouping's tables for BI tools."""
        return self.grouping.tables()


def update_state(
    path: FilePath,
    data: Panel | Readable,
    *,
    refit: bool = False,
    save: bool = True,
    client: Client | None = None,
    **options: Unpack[GroupOptions],
) -> StateUpdate:
    """Create the grouping saved at `path`, or bring it up to date with `data`.

    Known series keep their groups and new ones are assigned. There is a steady refit only when one
    is due, an option has changed, or `refit` asks. A second call on the same data changes nothing.

    options: those of `fc.group`. One that is absent or None stays as it was saved.
    save: False leaves the writing to the result's `.save()`.
    """
    path, panel = Path(path), as_panel(data)
    given = {name: value for name, value in options.items() if value is not None}
    with using(client):
        if path.exists():
            saved = load(path)
            update = StateUpdate(*_advance(saved, panel, refit, given), path)
        else:
            update = StateUpdate(fit_strictly(panel, None, given), "created", None, path)
        if save:
            update.save()
    warn_about(update.grouping)
    return update


def _advance(
    saved: Grouping, data: Panel, asked: bool, options: Mapping[str, object]
) -> tuple[Grouping, str, Drift | None]:
    settings, drift = saved.settings.updated(**options), None
    panel = settings.subject(data)
    settings, saved = settings.for_ids(panel.ids), saved.with_ids_like(panel.ids)
    reason: str
    if changed := settings.differences(saved.settings, pins=True):
        reason = Message("; ").join(changed)
    else:
        saved = replace(saved, settings=settings)  # brings back a similarity of the user's own
        same_data = saved.fingerprint_of(panel) == saved.assessment.run.fingerprint
        if same_data and not (asked and saved.action == "assigned"):
            same = replace(saved, ids=panel.ids, calendar=panel.calendar, panel=panel)
            return same, "unchanged", None
        reason = "asked for"
    if not asked and settings.of == saved.settings.of:
        _check_succession(saved, panel)
    if not (asked or changed):
        placement = follow(saved, panel)
        drift = measure_drift(saved, saved.assessment.baseline, panel, placement)
        if not drift.refit_due and _has_keys(panel, saved):
            return _carried(saved, panel, placement, drift), "assigned", drift
        reason = Message("; ").join(drift.reasons) or "the data lacks the keys that were followed"
    # A job that repeats its options each week must outlive a pinned series.
    fresh = {
        name: value
        for name, value in options.items()
        if name not in ("pinned", "barred")
        or getattr(settings, name) != getattr(saved.settings, name)
    }
    return replace(fit_strictly(data, saved, fresh), reason=reason), "refitted", drift


def _has_keys(panel: Panel, grouping: Grouping) -> bool:
    return grouping.basis is None or set(grouping.basis.keys) <= set(panel.keys)


def _check_succession(saved: Grouping, panel: Panel) -> None:
    """Refuse data that looks like the wrong file, since the state would be lost to it."""
    remedy = "Check the file, use another state, or give " + option("refit", True) + "."
    calendar = on_calendar(panel, saved.calendar).calendar
    if last_position(saved.calendar, calendar) >= len(calendar):
        raise InputError(
            f"This data ({panel.calendar.span}) ends before the data that the state last saw "
            f"({saved.assessment.run.last_date}). ",
            remedy,
        )
    if (saved.labels_for(panel.ids) < 0).all():
        raise InputError(
            f"This data has none of the state's series: its ids are {some(panel.ids, 3)}, and the "
            f"state's are {some(saved.ids, 3)}. ",
            remedy,
        )


def carry(grouping: Grouping, panel: Panel, *, sampled: bool = False) -> Grouping:
    """The same groups on `panel`, with its new series assigned. It raises no warning.

    Groups cannot go on without their exemplars, so if `panel` lacks one this is a steady refit,
    and `sampled` is then as in `group_quietly`.
    """
    data, panel = panel, grouping.settings.subject(panel)
    rows = panel.ids.get_indexer(grouping.exemplars)
    season = grouping.settings.season(panel.calendar)
    scaling = grouping.settings.preprocessing.fit(panel.demand[rows], season)
    if (
        not grouping.n_groups
        or (rows < 0).any()
        or not (scaling.usable.all() and _has_keys(panel, grouping))
    ):
        return group_quietly(data, previous=grouping, sampled=sampled)
    placement = follow(grouping, panel)
    drift = measure_drift(grouping, grouping.assessment.baseline, panel, placement)
    return _carried(grouping, panel, placement, drift)


def _carried(old: Grouping, panel: Panel, placement: Placement, drift: Drift) -> Grouping:
    found = Partition(
        placement.labels,
        np.asarray(panel.ids.get_indexer(old.exemplars)),
        placement.lags,
        placement.similarity,
        placement.reasons,
        old.partition.has_lags,
        old.partition.status._replace(upper_bound=None),
        old.basis,
    )
    new = Grouping(
        panel.ids,
        panel.calendar,
        old.settings,
        found,
        old.group_ids,
        old.next_group_id,
        action="assigned",
        earlier_runs=old.runs,
        panel=panel,
    )
    baseline = old.assessment.baseline
    baseline = baseline._replace(turnover=baseline.turnover + drift.n_new + drift.n_gone)
    poor = placement.poor(baseline.fit)
    stored = Stored(assessment=Assessment(poor, baseline, record_run(new, poor)))
    return with_notes(replace(new, events=find_events(old, new), stored=stored))
