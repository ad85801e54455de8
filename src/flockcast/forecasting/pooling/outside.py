"""Pools with members beyond the panel, as when a dataset is fitted one partition at a time."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from flockcast.panel import Panel


class Outside(NamedTuple):
    """Each series' pool at one level, and what the pools' other members add to them, (K, T)."""

    codes: np.ndarray
    sold: np.ndarray
    expected: np.ndarray


# Gives the levels by name, for a panel and the mark of its series that go below zero.
Lender = Callable[[Panel, np.ndarray], Mapping[str, Outside]]
lender: ContextVar[Lender | None] = ContextVar("lender", default=None)
