"""Place series with exemplars that are already chosen, and judge how well they fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from flockcast.errors import InputError
from flockcast.grouping.fitting.partition import Partition
from flockcast.grouping.fitting.problem import Problem, finite_median
from flockcast.grouping.fitting.solver import Clustering
from flockcast.grouping.keys import Pool, first_members
from flockcast.grouping.settings import GroupSettings
from flockcast.grouping.state.record import GroupRecord, checksums
from flockcast.panel import Calendar, Panel
from flockcast.preprocess import FEWEST_POINTS

_SURROGATES = 300
_CHANCE_LEVEL = 0.95
_SAME_SERIES = 0.8  # of an exemplar's values must be unrevised, or its id now means another series


class Placement(NamedTuple):
    """Where each series of a panel belongs. Arrays are (n,); label -1 has a reason.

    `fit` is the similarity on a scale from 0, for unrelated series, to 1. `by_chance` marks the
    series whose fit noise could have reached.
    """

    labels: np.ndarray
    similarity: np.ndarray
    lags: np.ndarray
    reasons: np.ndarray
    fit: np.ndarray
    by_chance: np.ndarray

    def poor(self, usual_fit: float) -> np.ndarray:
        """Which series fit no better than chance, or under half as well as members usually do."""
        return self.by_chance | (self.fit < usual_fit / 2)


def on_dates(values: np.ndarray, dates: pd.Index, wanted: pd.Index) -> np.ndarray:
    """`values` (n, len(dates)) moved to the `wanted` dates, NaN where they have none."""
    if dates.equals(wanted):
        return values
    columns = dates.get_indexer(wanted)
    return np.where(columns >= 0, values[:, columns], np.nan)


def last_position(earlier: Calendar, calendar: Calendar) -> float:
    """Where the last date of `earlier` lies in `calendar`, or beyond it. NaN if it is off it."""
    if earlier.dates.equals(calendar.dates):
        return len(calendar) - 1.0
    found = calendar.dates.get_indexer(earlier.dates[-1:])
    return float((found if found[0] >= 0 else calendar.positions(earlier.dates[-1:]))[0])


def on_calendar(panel: Panel, calendar: Calendar) -> Panel:
    """`panel`, if its dates can be lined up with `calendar`. An array as long takes its dates."""
    own = panel.calendar
    if own.freq is None and calendar.freq and own.dates.equals(pd.RangeIndex(len(calendar))):
        return replace(panel, calendar=calendar)
    if (own.freq, own.stride) != (calendar.freq, calendar.stride):
        raise InputError(
            f"The groups were found on {calendar.rhythm} data, and this data is "
            f"{own.rhythm}. Give data in the same rhythm, or group it afresh."
        )
    if len({getattr(each.dates, "tz", None) is None for each in (own, calendar)}) > 1:
        raise InputError(
            "Only one of this data and the groups' data has a time zone, so their dates cannot "
            "be lined up. Use tz_localize to make this data like the other."
        )
    return panel


def assign(grouping: GroupRecord, panel: Panel) -> Placement:
    """Compare `panel` with the stored exemplars, carried on to its later dates if it holds them."""
    stored, dates = grouping.snapshot, grouping.calendar.dates
    panel = on_calendar(panel, grouping.calendar)
    demand = on_dates(panel.demand, panel.calendar.dates, dates)

    # An id alone proves nothing: the rows of any two arrays are both numbered from 0.
    rows = grouping.ids.get_indexer(panel.ids)
    known = np.flatnonzero(rows >= 0)
    values = on_dates(panel.values[known], panel.calendar.dates, dates)
    known = known[checksums(values) == stored.checksums[rows[known]]]
    held = np.full(len(panel), -1)
    held[known] = grouping.partition.labels[rows[known]]

    own = panel.ids.get_indexer(grouping.exemplars)
    telling = np.abs(demand[own]) + np.abs(stored.exemplar_values) > 0  # both known, not both 0
    agreed = telling & np.isclose(demand[own], stored.exemplar_values)
    own[agreed.sum(axis=1) < _SAME_SERIES * telling.sum(axis=1)] = -1
    held[own[own >= 0]] = np.flatnonzero(own >= 0)

    exemplar_values = stored.exemplar_values
    later = np.arange(len(panel.calendar)) > last_position(grouping.calendar, panel.calendar)
    if later.any() and (own >= 0).any():
        recent = panel.demand[:, later]
        exemplar_values = np.hstack(
            [exemplar_values, np.where(own[:, None] < 0, np.nan, recent[own])]
        )
        demand = np.hstack([demand, recent])
    elif not (panel.calendar.dates.equals(dates) or panel.calendar.dates.isin(dates).any()):
        raise InputError(
            f"This data ({panel.calendar.span}) shares no dates with the exemplars "
            f"({grouping.calendar.span}). Include the exemplars' own values for its dates."
        )
    # Under a user's table, chance is measured on the panel's own series.
    same = (
        exemplar_values is stored.exemplar_values and grouping.settings.similarity.name != "table"
    )
    levels = grouping.chance_levels if same else None
    place = partial(_by_exemplars, grouping, panel, demand, exemplar_values, own, levels=levels)
    return _placed(grouping, panel, held, place)


def follow(grouping: GroupRecord, panel: Panel) -> Placement:
    """Keep every known id in its group, and measure it on `panel`'s own dates and values."""
    own = panel.ids.get_indexer(grouping.exemplars)
    exemplar_values, absent = panel.demand[own], own < 0
    if absent.any():
        stored = grouping.snapshot.exemplar_values[absent]
        exemplar_values[absent] = on_dates(stored, grouping.calendar.dates, panel.calendar.dates)
    place = partial(_by_exemplars, grouping, panel, panel.demand, exemplar_values, own)
    return _placed(grouping, panel, grouping.labels_for(panel.ids), place)


def _placed(
    grouping: GroupRecord,
    panel: Panel,
    held: np.ndarray,
    by_exemplars: Callable[[np.ndarray], Placement],
) -> Placement:
    """`by_exemplars(held)`, but series that follow their keys take their totals' labels and fit."""
    if grouping.basis is None:
        return by_exemplars(held)
    totals = _by_totals(grouping, panel)
    held = np.where(held >= 0, held, totals.labels)
    series = by_exemplars(held)
    # A sparse exemplar may show nothing on these dates, which does not dissolve its group.
    labels = np.where((series.labels >= 0) & (held >= 0), held, series.labels)
    return series._replace(
        labels=labels,
        similarity=np.where(labels == series.labels, series.similarity, 0.0),
        fit=np.where(labels >= 0, totals.fit, np.nan),
        by_chance=totals.by_chance & (labels >= 0),
    )


def _by_totals(grouping: GroupRecord, panel: Panel) -> Placement:
    """Each series as its cell is placed: in its known group, or by the nearest group's total."""
    stored, count = grouping.snapshot, grouping.n_groups
    codes, names = pd.factorize(grouping.cells_of(panel))
    held = np.append(stored.cell_labels, -1)[pd.Index(stored.cells).get_indexer(names)]
    pool, labels = Pool(panel.demand), grouping.labels_for(panel.ids)
    # A few series say little about their group's total, so the stored one then serves.
    present = 2 * np.bincount(labels + 1, minlength=count + 1)[1:] >= grouping.partition.sizes
    earlier = on_dates(stored.group_totals, grouping.calendar.dates, panel.calendar.dates)
    group_totals = np.where(present[:, None], pool.totals(labels, count), earlier)
    cells, nowhere = panel.take(first_members(codes)), np.full(count, -1)
    placed = _by_exemplars(grouping, cells, pool.totals(codes), group_totals, nowhere, held)
    judged = np.append(present, True)[held]
    placed = placed._replace(
        labels=np.where(held >= 0, held, placed.labels),
        fit=np.where(judged, placed.fit, np.nan),
        by_chance=placed.by_chance & judged,
    )
    return Placement(*(column[codes] for column in placed))


def _by_exemplars(
    grouping: GroupRecord,
    panel: Panel,
    demand: np.ndarray,
    exemplar_values: np.ndarray,
    own: np.ndarray,
    held: np.ndarray,
    levels: dict[int, tuple[float, float]] | None = None,
) -> Placement:
    """Series keep a `held` label or take the nearest. `own` gives each exemplar's row, or -1.

    `levels` keeps what `_chance` found for these same `exemplar_values`.
    """
    count = grouping.n_groups
    problem = _joint_problem(grouping, panel, demand, exemplar_values, own)
    # Exemplars with nothing to show on these dates have dropped out.
    usable = problem.rows[problem.rows < count]
    if not len(usable):
        raise InputError(
            f"No exemplar has enough values to compare on these dates ({panel.calendar.span}). "
            "Give more of the history, with the exemplars in it."
        )
    exemplars, place_of = np.arange(len(usable)), np.full(count + 1, -1)
    place_of[usable] = exemplars
    held = np.append(np.arange(count), held)[problem.rows]
    labels = place_of[held]
    # An exemplar stays in its group, both as stored and as a series of the panel.
    leaders = np.flatnonzero((own >= 0) & (place_of[:-1] >= 0))
    rows = count + own[leaders]
    leading = np.isin(problem.rows, np.append(usable, rows))
    scores = np.where(leading, 0.0, problem.to_exemplars(np.where(leading, -1, labels), exemplars))
    if len(free := np.flatnonzero(np.isinf(scores))):
        places, best = problem.nearest(free, exemplars)
        labels[free], scores[free] = places[:, 0], best[:, 0]

    found = Partition.of(problem, Clustering(exemplars, labels, scores))
    n_periods = problem.series.shape[1]
    shared, gapped = np.full(len(problem), n_periods), problem.gapped | problem.gapped[labels]
    lacking = np.isnan(problem.series[gapped]) | np.isnan(problem.series[labels[gapped]])
    shared[gapped] -= lacking.sum(axis=1)
    # A table's entry is the pair's own similarity, unless gaps discount it or it was set above.
    redo = np.flatnonzero(gapped | (scores == 0) | np.isinf(scores))
    paired = scores.copy()
    paired[redo] = problem.paired(redo, labels[redo])
    season = grouping.settings.season(panel.calendar)
    levels = {} if levels is None else levels
    if season not in levels:
        levels[season] = _chance(problem, exemplar_values[usable], grouping.settings, season)
    unrelated, chance = levels[season]
    span = max(float(found.similarity[usable].mean() - unrelated), 1e-12)
    fit, by_chance = np.full(len(found.labels), np.nan), np.zeros(len(found.labels), bool)
    fit[problem.rows] = (paired - unrelated) / span
    # Chance matches are stronger on a shorter overlap, as its square root.
    by_chance[problem.rows] = (paired - unrelated) * np.sqrt(
        shared / n_periods
    ) < chance - unrelated

    reasons = problem.reasons.copy()
    reasons[problem.rows[(held < 0) & (shared < FEWEST_POINTS)]] = "too few dates in common"
    reasons[problem.rows[np.isinf(scores)]] = "no group in its category"
    found.similarity[rows], found.lags[rows] = found.similarity[leaders], 0
    fit[rows], by_chance[rows] = 1.0, False

    placed = reasons == ""
    labels = np.where(placed, usable[found.labels], -1)
    scores, fit = (np.where(placed, column, np.nan) for column in (found.similarity, fit))
    columns = labels, scores, found.lags * placed, reasons, fit, by_chance & placed
    return Placement(*(column[count:] for column in columns))


def _joint_problem(
    grouping: GroupRecord,
    panel: Panel,
    demand: np.ndarray,
    exemplar_values: np.ndarray,
    own: np.ndarray,
) -> Problem:
    """The exemplars, and after them the panel's series, as one set to compare within."""
    settings, categories = grouping.settings.for_ids(grouping.exemplars.append(panel.ids)), None
    if settings.by:
        names = settings.category_names(panel)
        leading = names[own] if (own >= 0).all() else grouping.snapshot.exemplar_categories
        categories = pd.factorize(np.append(leading, names))[0]
    values = np.vstack([exemplar_values, demand])
    return Problem.of(values, settings, settings.season(panel.calendar), categories)


def _chance(
    problem: Problem, exemplar_values: np.ndarray, settings: GroupSettings, season: int
) -> tuple[float, float]:
    """The similarity of unrelated series, and what the best exemplar rarely gives to noise."""
    rng, exemplars = np.random.default_rng(0), np.arange(len(exemplar_values))
    if problem.similarity.name == "table":  # it cannot score made-up series
        strangers = rng.integers(len(problem), size=_SURROGATES)
        unrelated = finite_median(problem.source.block(strangers, exemplars))
        return unrelated, unrelated
    models = np.resize(rng.permutation(exemplars), _SURROGATES)[:, None]
    # Sorting puts each row's gaps last, so that draws can come from the values before them.
    ranked, known = np.sort(exemplar_values, axis=1), (~np.isnan(exemplar_values)).sum(axis=1)
    draws = rng.random((_SURROGATES, ranked.shape[1])) * known[models]
    noise = ranked[models, draws.astype(int)]
    scaling = settings.preprocessing.fit(noise, season)
    series = scaling.transform(noise)[scaling.usable]
    table = problem.similarity.between(series, problem.series[exemplars])
    unrelated = finite_median(table)
    best = np.append(table.max(axis=1, initial=unrelated), unrelated)
    return unrelated, float(np.quantile(best, _CHANCE_LEVEL))
