"""`Grouping`: what `fc.group` returns."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from flockcast.errors import DataWarning, InputError
from flockcast.grouping.fitting.constraints import left_out_note, left_out_table
from flockcast.grouping.hierarchy import Hierarchy, build_hierarchy
from flockcast.grouping.state import placement, storage
from flockcast.grouping.state.changes import change_log
from flockcast.grouping.state.drift import (
    Drift,
    assess_fit,
    measure_drift,
)
from flockcast.grouping.state.record import Assessment, GroupRecord
from flockcast.grouping.state.runs import Run, history
from flockcast.grouping.validation.reliability import verdict
from flockcast.panel import Panel
from flockcast.reading import as_panel
from flockcast.runtime.blocks import serial_blas, using
from flockcast.runtime.types import Client, FilePath, Readable
from flockcast.runtime.views import Publishable
from flockcast.runtime.wording import at_most, count
from flockcast.similarity import SimilarityLike
from flockcast.solver import relative_gap


@dataclass(frozen=True, eq=False, repr=False)
class Grouping(GroupRecord, Publishable):
    """Groups of series, each with a real series as its exemplar. Made by `fc.group` or `fc.load`.

    Attributes:
        ids: Every series of the data, those left out included. Under `of`, every total.
        settings: The options that were used.
        group_ids: The stable number of each group, ascending. A label is a position in it.
        action: "created", "refitted" or "assigned".
        reason: Why the weekly job refitted.
        notes: The warnings that came with this result.
        comparable: False if this is a refit under other settings than its predecessor's.
        panel: The data, or None once loaded.
        plain: After a refit, the groups as they were before they were steadied.

    Examples:
        >>> groups = fc.group(fc.datasets.simulate(n_series=120, n_periods=104).panel)
        >>> groups.verdict
        'These groups are real. ...'
        >>> groups.reliability["labels"].tolist()
        ['groups', 'shuffled', 'store', 'product', 'category']
    """

    plain: "Grouping | None" = None

    @property
    def is_real(self) -> bool:
        """Whether groups found this way hold on periods that did not form them.

        False also if that could not be tested. The test is a second, quick fit, made on first use.
        """
        return self.validation.is_real

    @property
    def reliability(self) -> pd.DataFrame:
        """`labels, coherence, lo, hi` on held-out periods: groups, shuffled labels and keys."""
        return self.validation.to_frame()

    @property
    def verdict(self) -> str:
        """`is_real` and its evidence in words, with what was compared."""
        return verdict(self.validation, self.settings, self.basis)

    @property
    def net_similarity(self) -> float:
        """The members' similarities to their exemplars, plus the preference for each exemplar."""
        return self.partition.net_similarity

    @property
    def upper_bound(self) -> float | None:
        """No choice of exemplars has a higher net similarity. None if no fit saw this data."""
        bound = self.partition.status.upper_bound
        # Sums of float32 similarities, taken in two orders, can cross in their last digits.
        return None if bound is None else max(bound, self.net_similarity)

    @property
    def gap(self) -> float | None:
        """How far the bound lies above the net similarity, as a share of it."""
        if self.upper_bound is None:
            return None
        return relative_gap(self.net_similarity, self.upper_bound)

    @property
    def certificate(self) -> str:
        """The gap in words."""
        if self.gap is None:
            return "not certified on this data"
        subject = "with exemplars " if self.basis else ""
        return f"{subject}within {at_most(self.gap)} of the best possible"

    @property
    def left_out(self) -> pd.DataFrame:
        """`unique_id, reason` for each series that could not be compared."""
        return left_out_table(self.ids, self.partition.reasons)

    @property
    def churn(self) -> pd.DataFrame:
        """What changed since `previous`, one row an event. Empty after a first fit."""
        return change_log(self.events, self.ids)

    @property
    def history(self) -> pd.DataFrame:
        """One row for each run that led here, with `jumps` naming the figures that jumped."""
        return history(self.runs)

    @property
    def runs(self) -> tuple[Run, ...]:
        """The rows of `history`, as records."""
        return (*self.earlier_runs, self.assessment.run)

    def summary(self) -> pd.DataFrame:
        """`group, exemplar, size, coverage`, and in words what each `holds` and its `shape`."""
        found = self.partition
        columns = {"group": self.group_ids, "exemplar": self.exemplars, "size": found.sizes}
        return pd.DataFrame(
            columns | {"coverage": found.group_coverages} | self.descriptions.columns
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables for BI tools, by name. Their columns are the same under every option."""
        grouped = self.partition.labels >= 0
        extras = {"lag": self.partition.lags[grouped], "poor_fit": self.assessment.poor[grouped]}
        return {
            "groups": self.to_frame().assign(**extras),
            "exemplars": self.summary(),
            "churn": self.churn,
            "runs": self.history,
            "left_out": self.left_out,
        }

    def assign(self, data: Panel | Readable, *, client: Client | None = None) -> pd.DataFrame:
        """Give each series of `data` its nearest exemplar, without a refit.

        The result has the columns of `to_frame`, and `poor_fit` for a series that fits no exemplar
        well. Dates are lined up with the exemplars'. A series that was grouped keeps its group if
        its values on the fitted dates are unchanged. One that cannot be compared has no row: a
        warning names it, as does `.attrs["left_out"]`.
        """
        panel = self.settings.subject(as_panel(data))
        groups = self.with_ids_like(panel.ids)
        with using(client), serial_blas:
            placed = placement.assign(groups, panel)
        poor = placed.poor(self.assessment.baseline.fit)
        columns = placed.labels, placed.similarity, placed.lags
        table = groups._table(panel.ids, *columns, poor_fit=poor)
        lost = placed.labels < 0
        table.attrs["left_out"] = dict(zip(panel.ids[lost], placed.reasons[lost], strict=True))
        if lost.any():
            warnings.warn(left_out_note(panel.ids, placed.reasons), DataWarning, stacklevel=2)
        return table

    def drift(self, data: Panel | Readable, *, client: Client | None = None) -> Drift:
        """How well these groups describe newer `data`, and whether a refit is due."""
        panel = placement.on_calendar(self.settings.subject(as_panel(data)), self.calendar)
        groups = self.with_ids_like(panel.ids)
        with using(client):
            return measure_drift(
                groups, self.assessment.baseline, panel, placement.follow(groups, panel)
            )

    def hierarchy(self) -> Hierarchy:
        """The groups merged two at a time, to be cut at any smaller count."""
        return build_hierarchy(self)

    def save(self, path: FilePath) -> None:
        """Write one file for `fc.load`. An earlier file stays whole until the new one is."""
        storage.write(self, self.assessment, path)

    @cached_property
    def assessment(self) -> Assessment:
        """Which series fit poorly, the baseline for drift, and this run's row of the history."""
        return self.stored.assessment or assess_fit(self)

    def __repr__(self) -> str:
        grouped = self.partition.sizes.sum()
        tested, settings = self.validation, self.settings
        own, chance = tested.groups.coherence, tested.shuffled.coherence
        figures = f" (held-out coherence {own:z.2f}, shuffled {chance:z.2f})"
        subject = f"totals by {' × '.join(map(str, settings.of))}" if settings.of else "series"
        how = f"by {settings.similarity.name}"
        if self.basis is not None:
            how = (
                f"{how} of their totals by {self.basis.name}"
                if self.basis.merged
                else f"by {self.basis.name}"
            )
        parts = [
            tested.headline + figures * (not tested.untested),
            f"{grouped:,} {subject} in {count(self.n_groups, 'group')} {how}",
            f"coverage {self.coverage:.3f}",
            self.certificate,
        ]
        parts += [f"{len(self.ids) - grouped:,} left out"] * int(grouped < len(self.ids))
        parts += ["not converged"] * (not self.converged)
        parts += ["not comparable with the previous groups"] * (not self.comparable)
        return f"Grouping({', '.join(parts)})"


def load(path: FilePath, *, similarity: SimilarityLike | None = None) -> Grouping:
    """Open a grouping written by `Grouping.save`.

    A function or table of your own is not saved. Pass it as `similarity` to use it again.

    Examples:
        >>> fc.group(fc.datasets.simulate(n_series=60).panel, n_groups=3).save("groups.fc")
        >>> fc.load("groups.fc").n_groups
        3
    """
    grouping = storage.read(path, Grouping)
    if similarity is None:
        return grouping
    settings = grouping.settings.updated(similarity=similarity).for_ids(grouping.ids)
    if differences := settings.differences(grouping.settings):
        raise InputError(
            "These groups need the similarity they were found by: ", differences[0], "."
        )
    return replace(grouping, settings=settings)
