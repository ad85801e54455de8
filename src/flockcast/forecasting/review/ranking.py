"""Run every check on a forecast, and rank the series by the volume at stake."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from flockcast.errors import DataWarning, Message, option
from flockcast.forecasting.review.alarms import Alarms, units
from flockcast.forecasting.review.departures import departures
from flockcast.forecasting.review.surprises import surprises
from flockcast.grouping import Grouping
from flockcast.panel import Panel
from flockcast.panel.calendar import show_time
from flockcast.reading.published import read_published
from flockcast.runtime.types import Tabular
from flockcast.runtime.wording import count

# Causes come before their symptoms, since a series is listed under the first that it has.
REASONS = (
    "suspect load",
    "dead",
    "new",
    "sudden zeros",
    "bulk order",
    "return",
    "shock",
    "revision",
    "left its group",
    "lasting bias",
    "outside interval",
)
_LARGE_REVISION = 0.2  # of the larger of the two forecasts
_YOUNG = 8  # periods, or the horizon if that is longer


class OneStep(Protocol):
    """The forecasts of the last k periods, each made one period before: (n, k)."""

    @property
    def mean(self) -> np.ndarray: ...
    @property
    def sd(self) -> np.ndarray: ...


class Reviewable(Protocol):
    """The part of a `Forecast` that a review reads."""

    history: Panel
    grouping: Grouping | None
    methods: tuple[str, ...]

    @property
    def status(self) -> pd.Series: ...
    @property
    def outliers(self) -> pd.DataFrame: ...
    @property
    def recent(self) -> OneStep | None: ...
    def __getitem__(self, column: str, /) -> pd.Series: ...


class _Earlier(NamedTuple):
    """The previous run: its forecasts of this run's periods, and how many periods it knew."""

    points: np.ndarray
    origin: int


def review(forecast: Reviewable, previous: Tabular | None = None) -> pd.DataFrame:
    """`unique_id, reason, size, detail`: one row for each series that needs a look, largest first.

    `previous` is the last run's forecast: a frame, a file or the command's output folder.
    """
    history, recent = forecast.history, forecast.recent
    method = "flockcast" if "flockcast" in forecast.methods else forecast.methods[0]
    steps, dates = pd.factorize(forecast["ds"])
    points, h = np.full((len(history), len(dates)), np.nan), len(dates)
    points[history.ids.get_indexer(forecast["unique_id"]), steps] = forecast[method]
    earlier = _Earlier(np.full_like(points, np.nan), len(history.calendar) - 1)
    if previous is not None:
        earlier = _earlier(history, previous, method, h)

    status = forecast.status.reindex(history.ids).to_numpy()
    selling = list(_odd_values(history, forecast.outliers, earlier.origin))
    noise = np.zeros(len(history))
    if recent is not None and recent.sd.size:
        selling += surprises(history.demand, recent.mean, recent.sd, h)
        noise = np.nan_to_num(recent.sd[:, -1])
    if forecast.grouping is not None:
        selling.append(departures(history.demand, forecast.grouping.labels_for(history.ids), h))
    # The zeros of a dead or a closed series are no surprise.
    stopped = np.isin(status, ("dead", "closed"))
    found = [alarms._replace(flagged=alarms.flagged & ~stopped) for alarms in selling]
    found += [_dead(history, status == "dead", h), _new(history, status == "new", points)]
    found.append(_revisions(points, earlier.points, noise))
    return _ranked(history.ids, found)


def sums_by_reason(listed: pd.DataFrame) -> pd.DataFrame:
    """Each reason's number of series in a review as `size`, and their volume as `sum`."""
    return listed.groupby("reason", observed=True)["size"].agg(["size", "sum"])


def _earlier(history: Panel, previous: Tabular, method: str, h: int) -> _Earlier:
    table = read_published(history, previous, "previous", h=h)
    origin, steps = table.origins.max(), table.periods - len(history.calendar)
    shared = (table.origins[table.windows] == origin) & (steps >= 0)
    points = np.full((len(history), h), np.nan)
    values = table.points.get(method, next(iter(table.points.values())))
    points[table.series[shared], steps[shared]] = values[shared]
    notes = [Message(option("previous"), ": ", note) for note in table.notes]
    if not shared.any():
        notes.append(option("previous") + " has none of this forecast's dates to show a revision.")
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=4)
    return _Earlier(points, min(origin, len(history.calendar) - 1))


def _revisions(points: np.ndarray, earlier: np.ndarray, noise: np.ndarray) -> Alarms:
    """Changes that are large beside the forecast, and beside the noise of the sales."""
    shared = ~np.isnan(points + earlier)
    periods = shared.sum(axis=1)
    now, before = (np.where(shared, each, 0.0).sum(axis=1) for each in (points, earlier))
    large = np.maximum(
        _LARGE_REVISION * np.abs([now, before]).max(axis=0), 2 * noise * periods**0.5
    )
    return Alarms(
        "revision",
        np.abs(now - before) > large,
        np.abs(now - before),
        lambda row: (
            f"The forecast of the {count(periods[row], 'period')} that both runs cover "
            f"went from {units(before[row])} to {units(now[row])}."
        ),
    )


def _dead(history: Panel, dead: np.ndarray, h: int) -> Alarms:
    """At stake is the old rate of sales, less as the silence grows, so that old news sinks."""
    dates, sold = history.calendar.dates, np.nan_to_num(np.abs(history.demand[dead]))
    silence, size = (sold[:, ::-1] > 0).argmax(axis=1), np.zeros(len(dead))
    life = (len(dates) - (sold > 0).argmax(axis=1) - silence).clip(1)
    size[dead] = h * sold.sum(axis=1) / life * np.minimum(1, h / silence.clip(1))

    def detail(row: int) -> str:
        sales = np.flatnonzero(np.abs(history.demand[row]) > 0)
        when = f"last sold on {show_time(dates[sales[-1]])}" if len(sales) else "never sold"
        return f"It {when}, and is taken as dead."

    return Alarms("dead", dead, size, detail)


def _new(history: Panel, unseen: np.ndarray, points: np.ndarray) -> Alarms:
    """Series with no history, and those that began lately in a panel that is much older."""
    age = np.logical_or.accumulate(~np.isnan(history.demand), axis=1).sum(axis=1)
    young = age <= min(max(points.shape[1], _YOUNG), len(history.calendar) // 4)
    return Alarms(
        "new",
        unseen | young,
        np.abs(np.nansum(points, axis=1)),
        lambda row: f"It is new, with {count(age[row], 'period')} of history.",
    )


def _odd_values(history: Panel, outliers: pd.DataFrame, since: int) -> Iterator[Alarms]:
    """The values since the previous run that the model set aside."""
    fresh = outliers[history.calendar.dates.get_indexer(outliers["ds"]) >= since]
    for kind, odd in fresh.groupby("kind", observed=True):
        rows = history.ids.get_indexer(odd["unique_id"])
        size = np.bincount(rows, (odd["y"] - odd["expected"]).abs(), len(history))
        details = {
            row: f"On {show_time(date)} it had {units(y)}, where {units(expected)} was expected. "
            "The forecast ignores that."
            for row, date, y, expected in zip(
                rows, odd["ds"], odd["y"], odd["expected"], strict=True
            )
        }
        yield Alarms(kind, np.isin(np.arange(len(history)), rows), size, details.__getitem__)


def _ranked(ids: pd.Index, found: list[Alarms]) -> pd.DataFrame:
    found = sorted(found, key=lambda alarms: REASONS.index(alarms.reason))
    flagged = np.array([alarms.flagged for alarms in found])
    size = np.where(flagged, [alarms.size for alarms in found], 0.0).max(axis=0)
    rows = np.flatnonzero(flagged.any(axis=0))
    rows = rows[np.argsort(-size[rows], kind="stable")]
    reasons = [[alarms for alarms in found if alarms.flagged[row]] for row in rows.tolist()]
    details = (
        " ".join(alarms.detail(row) for alarms in own)
        for row, own in zip(rows.tolist(), reasons, strict=True)
    )
    return pd.DataFrame(
        {
            "unique_id": ids[rows],
            "reason": pd.array([own[0].reason for own in reasons], str),
            "size": size[rows],
            "detail": pd.array(list(details), str),
        }
    )
