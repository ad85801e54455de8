"""The groups of each window: steady refits, with a record of what plain refits would have done."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from flockcast.backtesting.schedule import known_in
from flockcast.errors import InputError, option
from flockcast.grouping import Grouping, GroupSettings, carry, compare, group_quietly
from flockcast.panel import Panel
from flockcast.panel.lookup import require_ids
from flockcast.similarity import resolve


class Refit(NamedTuple):
    """One window's groups, those that fresh fits would have given, and its row of `churn`."""

    steady: Grouping
    plain: Grouping
    churn: dict[str, float]


class Refits:
    """The groups of each window, from its own history and the groups before it.

    They are found when first asked for, since a window of noisy series is forecast without them.
    """

    def __init__(
        self, panel: Panel, spans: Sequence[slice], every: int, options: Mapping[str, Any]
    ) -> None:
        self.panel, self.spans, self.every = panel, spans, every
        # Groups that leaned on the keys would not be a fair test of grouping.
        self.options: dict[str, Any] = {"borrow": False, **options}
        self.settings = _checked(panel, self.options)
        table = options.get("similarity")
        if isinstance(table, np.ndarray | list):
            # By id, since a window may hold only some of the series.
            self.options["similarity"] = resolve(table).for_ids(panel.ids)
        self.found: list[Refit] = []

    def at(self, place: int, history: Panel | None = None) -> Refit:
        """The groups of one window. `history` is its own, if that is at hand."""
        while (next_place := len(self.found)) <= place:
            at_hand = history if next_place == place else None
            self.found.append(
                self._next(at_hand or known_in(self.panel, self.spans[next_place])[0])
            )
        return self.found[place]

    def all(self) -> list[Refit]:
        return [self.at(place) for place in range(len(self.spans))]

    def _next(self, history: Panel) -> Refit:
        before = self.found[-1] if self.found else None
        if before is None or len(self.found) % self.every == 0:
            previous = before.steady if before else None
            steady = group_quietly(history, previous=previous, sampled=True, **self.options)
            plain = steady.plain or steady
        else:
            steady, plain = (
                carry(old, history, sampled=True) for old in (before.steady, before.plain)
            )
        refitted = steady.action != "assigned"  # losing an exemplar forces one
        afresh = _measures(before.plain if before else None, plain)
        churn = {
            "refitted": refitted,
            **_measures(before.steady if before else None, steady),
            "n_iter": steady.n_iter if refitted else 0,
            "converged": steady.converged,
            **{f"plain_{name}": value for name, value in afresh.items()},
        }
        return Refit(steady, plain, churn)


def _checked(panel: Panel, options: Mapping[str, Any]) -> GroupSettings:
    """Refuse what no window could honour, since each window makes do with the series it has."""
    settings = GroupSettings().updated(**options)
    for name in ("pinned", "barred"):
        if ids := getattr(settings, name):
            require_ids(name, panel.ids, ids)
    if (settings.n_groups or 0) > len(panel):
        raise InputError(
            option("n_groups", settings.n_groups),
            f" is more than the {len(panel):,} series. Lower it.",
        )
    return settings


def _measures(before: Grouping | None, now: Grouping) -> dict[str, float]:
    change = None if before is None else compare(before, now)
    return {
        "n_groups": now.n_groups,
        "coverage": now.coverage,
        "exemplar_churn": np.nan if change is None else change.exemplar_churn,
        "agreement": np.nan if change is None else change.agreement,
        "moved": np.nan if change is None else change.membership_changes,
    }
