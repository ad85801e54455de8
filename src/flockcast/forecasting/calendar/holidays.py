"""The `holidays` option, as the days of each holiday."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from flockcast.errors import InputError, option
from flockcast.panel import Panel
from flockcast.reading import read_dates, series_matching
from flockcast.runtime.wording import some

HolidaysLike: TypeAlias = str | Iterable[date | str] | Mapping[date | str, str] | pd.DataFrame

_FORMS = (
    'Give a country code such as "US" or "DE-BY", a list of dates, a mapping from date to name, '
    "or a frame with columns ds and holiday."
)
_QUALIFIER = re.compile(r"(?i)\s*\([^()]*\b(?:observed|estimated|substituted)\b[^()]*\)|\*$")
_ENGLISH = "en_US"  # or names would follow the machine's locale


class LocalHoliday(NamedTuple):
    """A holiday that only some series keep: each pair is a series' row and one of its days."""

    name: str
    rows: np.ndarray
    days: np.ndarray


class Holidays(NamedTuple):
    """The days of each holiday that every series keeps, by name, and the others."""

    shared: dict[str, np.ndarray]
    local: list[LocalHoliday]


def read_holidays(given: HolidaysLike | None, panel: Panel, h: int) -> Holidays:
    """For the years of the panel and its next `h` periods."""
    if given is None:
        return Holidays({}, [])
    bounds = panel.calendar.bounds(h)
    if bounds is None:
        raise InputError(option("holidays"), " needs dates, and this data has integer steps.")
    if not panel.calendar.has_real_days:
        raise InputError(
            option("holidays"), " needs each period's days. Read with ", option("fiscal_start"), "."
        )
    years = range(pd.Timestamp(bounds[0, 0]).year - 1, pd.Timestamp(bounds[-1, 1]).year + 2)
    table = _table(_of_country(given) if isinstance(given, str) else given, panel, years)
    days = read_dates(table["ds"], "holidays", panel.calendar).to_numpy("M8[D]")
    if np.isnat(days).any():
        raise InputError("A row of ", option("holidays"), f" has no date. {_FORMS}")
    rows_of = defaultdict(list)
    for row, joined in enumerate(table["holiday"].fillna("holiday").astype(str)):
        for name in joined.split("; "):
            rows_of[_QUALIFIER.sub("", name).strip()].append(row)
    keys = table.drop(columns=["ds", "holiday"])
    local = keys.notna().any(axis=1).to_numpy()
    found = Holidays({}, [])
    for name, listed in sorted(rows_of.items()):
        rows = np.array(listed)
        if local[rows].any():
            at, series = series_matching(panel, keys.iloc[rows], "holidays").pairs()
            found.local.append(LocalHoliday(name, series, days[rows][at]))
        else:
            found.shared[name] = np.unique(days[rows])
    if (
        local.any()
        and not (matches := series_matching(panel, keys[local], "holidays")).matched.any()
    ):
        first = some(matches.unmatched.iloc[0].dropna().tolist())
        raise InputError(option("holidays"), f" has keys, such as {first}, that no series has.")
    return found


def _table(given: HolidaysLike, panel: Panel, years: range) -> pd.DataFrame:
    """`ds`, `holiday` and any key columns."""
    if isinstance(given, pd.DataFrame) and not given.columns.empty:
        known = {str(name).strip().lower() for name in ("unique_id", *panel.keys)}
        keys = [name for name in given if str(name).strip().lower() in known]
        others = given.drop(columns=keys)
        days = others.get("ds", others.iloc[:, 0])
        others = others.drop(columns=days.name)
        names = others.get("holiday", "holiday" if others.columns.empty else others.iloc[:, 0])
        return given[keys].assign(ds=days, holiday=names)
    if isinstance(given, Mapping):
        for year in years:
            given.get(date(year, 1, 1))  # the holidays package fills in a year on demand
        return pd.DataFrame({"ds": list(given), "holiday": list(given.values())})
    if pd.api.types.is_list_like(given):
        return pd.DataFrame({"ds": list(given), "holiday": "holiday"})
    raise InputError(option("holidays"), f" cannot be read. {_FORMS}")


def _of_country(code: str) -> HolidaysLike:
    import holidays

    country, _, region = code.strip().partition("-")
    try:
        regions = {
            name.upper(): name for name in holidays.country_holidays(country.upper()).subdivisions
        }
        subdivision = regions.get(region.upper(), region) or None
        return holidays.country_holidays(country.upper(), subdiv=subdivision, language=_ENGLISH)
    except NotImplementedError as error:
        raise InputError(f"There are no holidays for {code!r}. {_FORMS}") from error
