"""Move rows into the cells of a series × period array."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flockcast.errors import InputError
from flockcast.panel.options import ReadOptions
from flockcast.panel.summary import gap_count
from flockcast.panel.table import Table
from flockcast.runtime.wording import count

_SMALL_COUNT = 10
_SAMPLE_CELLS = 100_000
_LOG_SPARSITY = 20  # more cells of series × time than this to a row, and the table is a log


@dataclass(frozen=True)
class Cells:
    """Where each row of a table goes in an array of `shape`."""

    shape: tuple[int, int]
    flat: np.ndarray  # each row's cell
    present: np.ndarray | None = None  # the cells that have a row; None for all
    shared: bool = False  # whether some cell has several rows
    in_order: bool = False  # whether the rows are just the cells, one after another
    borrowed: bool = True  # whether columns may be the caller's memory, which must not be kept

    @classmethod
    def of(
        cls, rows: np.ndarray, periods: np.ndarray, shape: tuple[int, int], borrowed: bool = True
    ) -> "Cells":
        flat = rows * np.int32(shape[1])  # the limit on cells keeps this within int32
        flat += periods
        if len(flat) == shape[0] * shape[1] and (flat[1:] > flat[:-1]).all():
            return cls(shape, flat, in_order=True, borrowed=borrowed)
        present = np.zeros(shape, bool)
        present.ravel()[flat] = True
        filled = int(np.count_nonzero(present))
        return cls(shape, flat, None if filled == present.size else present, filled < len(flat))

    def spread(self, column: np.ndarray, aggregate: str | None = None) -> np.ndarray:
        """An array with `column` in its cells. One without a row has NaN, or 0 if it cannot."""
        if self.in_order:
            return (column.copy() if self.borrowed else column).reshape(self.shape)
        size = self.shape[0] * self.shape[1]
        if not self.shared:
            cells = np.full(size, np.nan if column.dtype.kind == "f" else 0, column.dtype)
            cells[self.flat] = column
            return cells.reshape(self.shape)
        known = ~np.isnan(column)
        counts = np.bincount(self.flat[known], minlength=size)
        cells = np.bincount(self.flat[known], column[known], size).astype(float, copy=False)
        cells[counts == 0] = np.nan
        return (cells / np.maximum(counts, 1) if aggregate == "mean" else cells).reshape(self.shape)


def void_partial_sums(
    values: np.ndarray, partial: np.ndarray, options: ReadOptions, notes: list[str]
) -> None:
    """Make the sums that are `partial` unknown, in place: they lack a term, so would be low."""
    partial = partial & ~np.isnan(values)
    if options.aggregate == "sum" and partial.any():
        values[partial] = np.nan
        notes.append(
            f"Took {count(int(partial.sum()), 'sum')} as unknown, since a part of each is. If no "
            'value means that nothing sold, remove blank rows and give missing="zero".'
        )


def cells_with_gaps(
    cells: Cells, times: np.ndarray, options: ReadOptions, notes: list[str]
) -> np.ndarray:
    """Which cells lack a row that their series should have. `times` ranks each row's time.

    A table with a row for nearly every series and time has gaps. A log has only quiet spells.
    """
    gaps, width = np.zeros(cells.shape, bool), int(times.max()) + 1
    if options.aggregate != "sum" or options.missing == "zero" or width <= cells.shape[1]:
        return gaps
    if cells.shape[0] * width > _LOG_SPARSITY * len(times):
        return gaps
    rows, periods = np.divmod(cells.flat, cells.shape[1])
    seen, period_of = np.zeros((cells.shape[0], width), bool), np.full(width, -1)
    seen[rows, times], period_of[times] = True, periods
    absent, within = gap_count(seen)
    if np.count_nonzero(seen) < len(times):
        return gaps
    if absent > within / (2 if options.missing == "unknown" else 10):
        notes.append("In the sums, a time with no row for a series counts as nothing sold.")
        return gaps
    # After a series' first row, but not only before its last: a later row must not decide a sum.
    rows, times = np.nonzero(np.logical_or.accumulate(seen, axis=1) & ~seen & (period_of >= 0))
    gaps[rows, period_of[times]] = True
    return gaps


def first_repeat(places: np.ndarray) -> tuple[int, int] | None:
    """The first two rows that share one of `places`. A place of -1 is nowhere."""
    repeats = pd.Index(places).duplicated() & (places >= 0)
    second = int(repeats.argmax())
    return (int(np.argmax(places == places[second])), second) if repeats.any() else None


def repeated_rows(what: str, table: Table, pair: tuple[int, int]) -> InputError:
    """The error for two rows that belong in one cell."""
    return InputError(
        f"{what} twice, in {table.row(pair[0])} and {table.row(pair[1])}. To add such rows up, "
        'give aggregate="sum". If they are different series, name every key column with id_col.'
    )


def _are_small_counts(values: np.ndarray) -> bool:
    """Whole numbers with a median of 10 or less and no zero, as when only sales make a row."""
    if (values == 0).any():
        return False
    known = values[~np.isnan(values)]
    sample = known[:: len(known) // _SAMPLE_CELLS + 1]
    return bool(len(known) and np.median(sample) <= _SMALL_COUNT and (sample % 1 == 0).all())


def periods_with_values(values: np.ndarray) -> int:
    """How many periods there are up to the last in which some series has a value."""
    later = range(values.shape[1], 0, -1)
    return next((stop for stop in later if not np.isnan(values[:, stop - 1]).all()), 0)


def settle_absent(
    values: np.ndarray, present: np.ndarray | None, options: ReadOptions, notes: list[str]
) -> None:
    """Apply `missing` to the cells of `values` that had no row, in place, or ask for it."""
    if present is None or options.missing == "unknown":
        return
    if options.missing == "zero":
        # Up to the panel's end, not the series': a later row must not decide an earlier value.
        absent = np.logical_or.accumulate(present, axis=1) & ~present
        absent[:, periods_with_values(values) :] = False  # dates laid out for the future
        values[absent] = 0.0
        if absent.any():
            notes.append(f"Took {absent.sum():,} absent values, after each series' first, as zero.")
        return
    gaps, within = gap_count(present)
    if gaps <= within / 10:
        return
    if _are_small_counts(values):
        raise InputError(
            f"{gaps / within:.0%} of the dates within series are absent, and the values are small "
            'counts with no zero. If an absent date means that nothing sold, give missing="zero"; '
            'if it was not recorded, missing="unknown". A guess would bias every forecast.'
        )
    if (
        options.freq is None
        and gaps > 0.75 * within
        and not (present[:, 1:] & present[:, :-1]).any()
    ):
        raise InputError(
            "No series has two periods in a row, so their dates do not line up, as if weeks end on "
            'different days. Give a freq such as "W" with aggregate="sum", or missing="unknown".'
        )
