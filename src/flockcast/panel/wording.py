"""Phrases that messages and notes share."""

from collections.abc import Collection
from itertools import islice
from typing import Any


def quoted(value: Any) -> str:
    """A cell, id or column name for a message: text in quotes, and never very long."""
    if not isinstance(value, str):
        return str(value)
    return repr(str(value) if len(value) <= 60 else f"{value[:57]}...")


def some(values: Collection[Any], most: int = 20) -> str:
    """The first few of `values`, and how many more there are."""
    shown = ", ".join(quoted(value) for value in islice(values, most))
    return f"{shown} and {len(values) - most:,} more" if len(values) > most else shown or "none"


def count(number: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
