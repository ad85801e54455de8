"""Look at every partition before any is fitted, and put them all on one calendar."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from flockcast.errors import InputError, option
from flockcast.forecasting import Level
from flockcast.panel import Calendar, Panel
from flockcast.panel.calendar import show_time
from flockcast.panel.covariates import Covariates, TextColumn
from flockcast.partitioned.dataset import Partition, rows_of, spread
from flockcast.partitioned.pools import spanning_levels
from flockcast.reading import read
from flockcast.runtime.types import Client
from flockcast.runtime.wording import some


class _Outline(NamedTuple):
    calendar: Calendar
    keys: list[Hashable]  # with the blank columns
    ids: np.ndarray  # their hashes, or none if the ids spell out the partition
    last: Hashable  # the last date with a value


@dataclass(frozen=True, eq=False)
class Layout:
    """What all the partitions share: the options of `read`, the calendar and the key columns.

    `keys` has those columns with their types, and no rows. `spanning` holds the levels whose
    pools have members in several partitions.
    """

    reading: Mapping[str, Any]
    calendar: Calendar
    keys: pd.DataFrame
    spanning: Sequence[Level]

    def panel(self, part: Partition) -> Panel:
        """The partition's series, over the whole dataset's periods."""
        own = read(rows_of([part]), **self.reading)
        # `read` leaves out a column that is blank throughout, as a key may be in one partition.
        blank = self.keys.drop(columns=own.keys.columns, errors="ignore").reindex(own.keys.index)
        return self._aligned(replace(own, keys=own.keys.join(blank)))

    def outline(self, sample: Panel) -> Panel:
        """One series with the columns and periods of them all, to check options against."""
        return self.with_shared_keys(self._aligned(sample.take([0])))

    def with_shared_keys(self, panel: Panel) -> Panel:
        """Without the columns that pass for keys here but vary elsewhere, as a price may."""
        return replace(panel, keys=panel.keys[self.keys.columns])

    def _aligned(self, own: Panel) -> Panel:
        start = self.calendar.dates.get_loc(own.calendar.dates[0])
        return _widened(own.window(0, len(self.calendar) - start), self.calendar, start)


def survey(
    parts: Sequence[Partition], found: Panel, reading: Mapping[str, Any], client: Client | None
) -> Layout:
    """Read each partition with the columns that were `found` in a sample, and compare them."""
    roles = {name: getattr(found.options, name) for name in ("id_col", "time_col", "target_col")}
    if found.options.id_col:  # a table with a column for each series has no such roles to keep
        reading = {**reading, **{name: own for name, own in roles.items() if own}}
    calendar, keys, ids, ends = None, [*found.keys], [], []
    for part, own in zip(parts, spread(client, "Checks", _outline, parts, reading), strict=True):
        with part.named():
            calendar = _joined(calendar or own.calendar, own.calendar)
        keys = [name for name in keys if name in own.keys]
        ids.append(own.ids)
        ends.append(own.last)
    assert calendar is not None
    _require_whole_series(parts, ids)
    last = max(ends, key=calendar.dates.get_loc)
    early = [at for at, end in enumerate(ends) if end != last]
    if early and reading.get("missing") is None:
        raise InputError(
            f"The data runs to {show_time(last)}, but {parts[early[0]]} ends on "
            f"{show_time(ends[early[0]])}. Partitions that end early: {len(early):,}. If an "
            "absent row means that nothing sold, give ",
            option("missing", "zero") + "; if it was not recorded, " + option("missing", "unknown"),
            ".",
        )
    calendar = calendar.window(0, calendar.dates.get_loc(last) + 1)
    shared = found.keys[keys]
    return Layout(reading, calendar, shared.iloc[:0], spanning_levels(shared, [*parts[0].keys]))


def _outline(part: Partition, reading: Mapping[str, Any]) -> _Outline:
    with part.named():
        rows = rows_of([part])
        panel = read(rows, **reading)
    blank = [name for name in rows if name not in panel.keys and rows[name].isna().all()]
    spelled_out = part.keys.keys() <= {*panel.options.id_col}
    ids = pd.util.hash_array(panel.ids[: 0 if spelled_out else None].astype(str).to_numpy(object))
    last = panel.calendar.dates[~np.isnan(panel.values).all(axis=0)][-1]
    return _Outline(panel.calendar, [*panel.keys, *blank], ids, last)


def _joined(one: Calendar, other: Calendar) -> Calendar:
    """The periods from the first of either to the last of either."""
    if one == other:
        return one
    if (one.rhythm, one.stride, one.dates.dtype.kind) == (
        other.rhythm,
        other.stride,
        other.dates.dtype.kind,
    ):
        first, second = (one, other) if one.dates[0] <= other.dates[0] else (other, one)
        beyond = first.positions(second.dates[-1:])[0] + 1 - len(first)
        dates = first.dates.append(first.future(int(beyond))) if beyond > 0 else first.dates
        if second.dates.isin(dates).all():
            return replace(first, dates=dates)
    raise InputError(
        f"Its dates ({other.rhythm}, {other.span}) do not line up with those before it "
        f"({one.rhythm}, {one.span}). Date them alike, or give ",
        option("freq") + ", with " + option("aggregate", "sum") + " if dates must be moved.",
    )


def _require_whole_series(parts: Sequence[Partition], ids: list[np.ndarray]) -> None:
    hashes = np.concatenate(ids)
    hashes.sort()
    if len(repeated := hashes[1:][hashes[1:] == hashes[:-1]]):
        holders = [str(part) for part, own in zip(parts, ids, strict=True) if repeated[0] in own]
        raise InputError(
            f"One series has rows in several partitions: {some(holders, 3)}. Split by a key that "
            "never changes within a series, or name all of a series' keys with ",
            option("id_col") + ".",
        )


def _widened(panel: Panel, calendar: Calendar, start: int) -> Panel:
    """`panel`, which begins at `start` of `calendar`, with no rows in the other periods."""
    after = len(calendar) - start - len(panel.calendar)
    if not start and not after:
        return panel

    def pad(values: np.ndarray, blank: float) -> np.ndarray:
        return np.pad(values, ((0, 0), (start, after)), constant_values=blank)

    own, values = panel.covariates, pad(panel.values, np.nan)
    assert isinstance(own, Covariates)
    if after and panel.options.missing == "zero":
        values[~np.isnan(values).all(axis=1), -after:] = 0
    covariates = Covariates(
        {name: pad(stored, 0) for name, stored in own.stored.items()},
        pad(np.ones(panel.shape, bool) if own.present is None else own.present, False),
        {name: TextColumn(pad(text.codes, -1), text.labels) for name, text in own.text.items()},
    )
    return replace(
        panel,
        values=values,
        calendar=calendar,
        covariates=covariates,
        stockouts=None if panel.stockouts is None else pad(panel.stockouts, False),
        absent=None if panel.absent is None else pad(panel.absent, True),
    )
