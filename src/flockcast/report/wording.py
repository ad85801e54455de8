"""Numbers and dates as a reader sees them."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

UNKNOWN = "–"

_PERIODS = {
    "h": "hour",
    "D": "day",
    "B": "business day",
    "W": "week",
    "MS": "month",
    "ME": "month",
    "QS": "quarter",
    "QE": "quarter",
    "YS": "year",
    "YE": "year",
}


def sentence_case(words: str) -> str:
    return words if words.startswith("flockcast") else words[:1].upper() + words[1:]


def period_name(freq: str | None) -> str:
    """What to call one period: "week" for "W-SAT", and "period" where no word fits."""
    return _PERIODS.get((freq or "").partition("-")[0], "period")


def text(value: Any) -> str:
    return UNKNOWN if pd.isna(value) is True else str(value)


def whole(value: Any) -> str:
    return _formatted(value, ",.0f")


def amount(value: Any) -> str:
    """A quantity of any size: whole from 100 up, and three significant digits below."""
    return whole(value) if not pd.isna(value) and abs(value) >= 100 else _formatted(value, ".3g")


def score(value: Any) -> str:
    return _formatted(value, ",.3f")


def fit(value: Any) -> str:
    return _formatted(value, ",.2f")


def share(value: Any) -> str:
    return _formatted(value, ",.0%")


def percent(value: Any) -> str:
    return _formatted(value, ",.1%")


def change(value: Any) -> str:
    """A signed percentage."""
    shown = _formatted(value, "+,.1%")
    return "0.0%" if shown == "+0.0%" else shown


def probability(value: Any) -> str:
    return "under 0.1%" if value < 0.001 else percent(value)


def yes_no(value: Any) -> str:
    return UNKNOWN if pd.isna(value) else "yes" if value else "no"


def dates(moments: Iterable[Any]) -> list[str]:
    """Dates such as "7 Mar 2026", with the time if any has one. Integer steps stay numbers."""
    index = pd.Index(list(moments))
    if not isinstance(index, pd.DatetimeIndex):
        return [f"step {step}" for step in index]
    timed = bool((index != index.normalize()).any())
    return [f"{at.day} {at:%b %Y}" + (f" {at:%H:%M}" if timed else "") for at in index]


def shortened(name: str, width: int) -> str:
    """Cut from the middle, since ids often differ only at their ends."""
    if len(name) <= width:
        return name
    return name[: width // 2] + "…" + name[width // 2 + 1 - width :]


def _formatted(value: Any, spec: str) -> str:
    if pd.isna(value) or not math.isfinite(value):
        return UNKNOWN
    # "z" turns a negative that rounds to zero into zero.
    spec = "+z" + spec[1:] if spec.startswith("+") else "z" + spec
    return format(float(value), spec).replace("-", "−")
