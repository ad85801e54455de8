"""A table as it was loaded, before any column has a role."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, Literal

import numpy as np
import pandas as pd

from flockcast.errors import InputError
from flockcast.runtime.wording import count, some

UNNAMED = re.compile(r"Unnamed: \d+")  # as pandas writes it, so that its exports are known too
TOTAL = re.compile(
    r"(grand |sub[- ]?)?(totals?|totale|totaal|sum|summe|gesamt\w*|合计|合計|итого)\W*|[^,]* total",
    re.IGNORECASE,
)
_GLANCE = 100  # rows and columns that are searched for the header


def tidy(text: str) -> str:
    """`text` without stray spaces, and with one spelling for each accent."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip(" \t\r\n\0\ufeff\u200b")


def plain(name: Any) -> str:
    """A column name as lower-case words: "store id" for "StoreID " or "store_id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tidy(str(name)))
    return " ".join(re.findall(r"[^\W_]+|%", spaced.casefold()))


def is_blank(cell: Any) -> bool:
    """Whether a cell holds nothing, or only spaces."""
    return not cell.strip() if isinstance(cell, str) else pd.isna(cell) is True


@dataclass(frozen=True)
class Table:
    """Cells under their column names. The index gives each row the number that its owner sees.

    Cells from a "csv" are all text, from a "sheet" of any type, and from a "frame" typed already.
    `notes` grows as reading goes on. `verbatim` columns were marked as text by their writer.
    """

    frame: pd.DataFrame
    kind: Literal["csv", "sheet", "frame"] = "frame"
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    verbatim: frozenset[Hashable] = frozenset()

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[Hashable]:
        return list(self.frame.columns)

    def column(self, name: Hashable) -> pd.Series:
        column = self.frame[name]
        if isinstance(column, pd.DataFrame):
            raise InputError(f"{column.shape[1]} columns are named {name!r}. Rename all but one.")
        return column

    def find(self, name: Hashable) -> Hashable | None:
        """The column that `name` means, whatever its letter case and spaces."""
        if name in self.frame.columns:
            return name
        wanted = plain(name).replace(" ", "")
        alike = {own for own in self.names if plain(own).replace(" ", "") == wanted}
        return alike.pop() if len(alike) == 1 else None

    def named(self, option: str, names: Sequence[Hashable]) -> tuple[Hashable, ...]:
        """The columns that `option` names, which must all be there."""
        found = [self.find(name) for name in names]
        if None in found:
            raise InputError(
                f"There is no column {names[found.index(None)]!r}, which {option} names. "
                f"The columns are {some(self.names)}."
            )
        return tuple(dict.fromkeys(found))

    def sample(self, name: Hashable) -> list[Any]:
        """Up to 200 of a column's cells that are not blank, from all along it."""
        column = self.frame.iloc[:, self.names.index(name)]
        if len(column) > 100_000:  # a stride would copy all of an Arrow column
            stretches = range(0, len(column), len(column) // 20 + 1)
            cells = pd.concat([column.iloc[k : k + 10] for k in stretches]).dropna()
        else:
            cells = column.iloc[:: len(column) // 200 + 1].dropna()
        cells = cells if len(cells) >= 20 else column.dropna().iloc[:200]
        return [cell for cell in cells.tolist() if not is_blank(cell)]

    def row(self, position: int) -> str:
        """How a message names the row at `position`."""
        index = self.frame.index
        return f"row {index[position]}" if index.is_unique else f"the row at position {position}"

    def note_left_out(self, positions: np.ndarray, why: str) -> None:
        if len(positions):
            numbers = some(self.frame.index[positions], 5)
            self.notes.append(f"Left out {count(len(positions), 'row')} {why}: {numbers}.")

    def without(self, positions: np.ndarray) -> "Table":
        """The table less some rows."""
        if not len(positions):
            return self
        keep = np.ones(len(self), bool)
        keep[positions] = False
        return replace(self, frame=self.frame[keep])


def header_position(rows: Sequence[Sequence[Any]]) -> int:
    """Which of a file's first rows names the columns. Any above it are titles."""
    rows = [row[:_GLANCE] for row in rows[:_GLANCE]]
    filled = [{k for k, cell in enumerate(row) if not is_blank(cell)} for row in rows]
    positions = [position for position, cells in enumerate(filled) if cells]
    if not positions:
        raise InputError("The file is empty. Export it again, with a header row and data.")
    # The first column is spared, since the corner of a table is often blank.
    in_use = set(sorted(set().union(*(filled[p] for p in positions[len(positions) // 2 :])))[1:])
    wide_enough = [p for p in positions if 2 * len(filled[p] & in_use) > len(in_use)]
    for position, below in zip_longest(wide_enough, wide_enough[1:]):
        cells = [str(rows[position][k]).strip() for k in sorted(filled[position])]
        if len(cells) <= 2 and re.fullmatch(r"#.*|.*:|sep=", cells[0]):
            continue
        # A line such as "Exported, 2024-06-01" can be as wide as a narrow table.
        stands_apart = below != position + 1 or any(cell[0].isdigit() for cell in cells)
        if below is None or not (stands_apart and _are_names(rows[below], in_use)):
            return position
    return positions[0]


def _are_names(row: Sequence[Any], in_use: set[int]) -> bool:
    cells = [str(cell).strip() for cell in row if not is_blank(cell)]
    is_full = len(set(cells)) == len(cells) > len(in_use)
    return is_full and all(cell[0].isalpha() and not re.search(r"\d\d", cell) for cell in cells)


def _are_blank(cells: pd.Series) -> np.ndarray:
    if cells.dtype == object:
        return np.fromiter(map(is_blank, cells), bool, len(cells))
    return cells.str.isspace().fillna(True).to_numpy(bool)


def _blank_rows(body: pd.DataFrame) -> np.ndarray:
    """Each column is looked at only in the rows that are blank so far."""
    positions = np.flatnonzero(_are_blank(body.iloc[:, 0])) if body.size else np.empty(0, int)
    for k in range(1, body.shape[1]):
        if not len(positions):
            break
        positions = positions[_are_blank(body.iloc[positions, k])]
    return positions


def under_header(table: Table, header: Sequence[Any], n_titles: int) -> Table:
    """Name the columns of a file's rows, and drop the rows and nameless columns that are blank."""
    if n_titles:
        table.notes.append(f"Skipped {count(n_titles, 'row')} above the header.")
    body = table.frame
    names = {
        k: f"Unnamed: {k}" if is_blank(name) else tidy(name) if isinstance(name, str) else name
        for k, name in enumerate(header)
        if not is_blank(name) or body[k].notna().any()
    }
    body = body[list(names)].set_axis(pd.Index(list(names.values()), dtype=object), axis=1)
    verbatim = frozenset(name for k, name in names.items() if k in table.verbatim)
    return replace(table, frame=body, verbatim=verbatim).without(_blank_rows(body))
