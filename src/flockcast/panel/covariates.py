"""A panel's other numeric columns, kept compactly until one is asked for."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False, repr=False)
class Covariates(Mapping[str, np.ndarray]):
    """Maps a name to a read-only float64 array of shape (n, T), NaN where unknown.

    `stored` holds each column in its own dtype, and as one broadcast value a series where it never
    varies. Cells outside `present` had no row, so they read as unknown whatever is stored there.
    """

    stored: Mapping[str, np.ndarray]
    present: np.ndarray | None = None

    def __getitem__(self, name: str) -> np.ndarray:
        values = np.asarray(self.stored[name], np.float64)
        values = values.view() if self.present is None else np.where(self.present, values, np.nan)
        values.flags.writeable = False
        return values

    def __contains__(self, name: object) -> bool:
        return name in self.stored

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)

    def __repr__(self) -> str:
        return f"Covariates({list(self)})"

    def only(self, names: Iterable[str]) -> "Covariates":
        """Just the columns `names`. Nothing is copied."""
        return Covariates({name: self.stored[name] for name in names}, self.present)

    def part(self, index: Any) -> "Covariates":
        """Every column cut by one numpy `index`."""
        stored = {name: values[index] for name, values in self.stored.items()}
        return Covariates(stored, None if self.present is None else self.present[index])
