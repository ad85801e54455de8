"""Kernels that pick each row's highest entries and keep them in descending order."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from flockcast.solver.compiling import in_place, inner
from flockcast.solver.neighbours.tables import check_block

LOWEST = float(np.finfo(np.float64).min)


class Lists(NamedTuple):
    """Row `i` holds `column` and `value` from `start[i]`, for `length[i]` entries, best first.

    No entry left out of the row exceeds `floor[i]`, which is `-inf` once the row is complete.
    The diagonal and forbidden pairs are never listed.
    """

    start: np.ndarray  # int64 (n,)
    length: np.ndarray  # int64 (n,)
    floor: np.ndarray  # float64 (n,)
    column: np.ndarray  # int32 pool
    value: np.ndarray  # float64 pool


def sorting_room(size: int) -> tuple[np.ndarray, ...]:
    """Scratch for `_sort` on up to `size` entries."""
    key = np.empty(size, np.float32)
    return key, key.view(np.uint32), np.empty(2 * size + 768, np.uint64), np.empty(size)


@inner
def _sort(index: np.ndarray, value: np.ndarray, first: int, count: int, room: tuple) -> None:
    """Order `count` entries from `first` by descending value, stably.

    A radix sort on the leading bits of the distance from the top does nearly all the work,
    without the mispredicted branches of a comparison sort. Insertion settles the rest.
    """
    key, bits, work, spare = room
    at, size, one = uint64(first), uint64(count), uint64(1)
    if count > 24:
        top = value[at]
        for j in range(size):
            if value[at + j] > top:
                top = value[at + j]
        for j in range(size):
            key[j] = top - value[at + j]
        for j in range(768):
            work[j] = 0
        here, there, byte = uint64(768), uint64(768) + size, uint64(255)
        for j in range(size):
            code = uint64(bits[j]) >> uint64(7) & uint64(0xFFFFFF)
            work[here + j] = code << uint64(32) | j
            work[code & byte] += one
            work[uint64(256) + (code >> uint64(8) & byte)] += one
            work[uint64(512) + (code >> uint64(16))] += one
        for digit in range(3):
            bins, shift, total = uint64(256 * digit), uint64(32 + 8 * digit), there
            for j in range(bins, bins + uint64(256)):
                work[j], total = total, total + work[j]
            for j in range(here, here + size):
                slot = bins + (work[j] >> shift & byte)
                work[work[slot]] = work[j]
                work[slot] += one
            here, there = there, here
        for j in range(size):
            origin = at + (work[here + j] & uint64(0xFFFFFFFF))
            spare[j], bits[j] = value[origin], index[origin]
        for j in range(size):
            value[at + j], index[at + j] = spare[j], bits[j]
    for j in range(at + one, at + size):
        v = value[j]
        if v > value[j - one]:
            k, hole = index[j], uint64(j)
            while hole > at and v > value[hole - one]:
                value[hole], index[hole] = value[hole - one], index[hole - one]
                hole -= one
            value[hole], index[hole] = v, k


@in_place
def sort_rows(
    index: np.ndarray, value: np.ndarray, start: np.ndarray, length: np.ndarray, room: tuple
) -> None:
    """Order each row of a pool."""
    for i in range(len(start)):
        _sort(index, value, start[i], length[i], room)


@in_place
def _select(
    block: np.ndarray,
    columns: np.ndarray,
    own: np.ndarray,
    out: tuple,
    peaks: np.ndarray,
    live: np.ndarray,
    index: np.ndarray,
    value: np.ndarray,
    room: tuple,
) -> int:
    """Returns the first row that holds NaN or +inf, or -1."""
    out_index, out_value, out_count = out
    width, lanes, want = uint64(block.shape[1]), uint64(len(peaks)), out_index.shape[1]
    for i in range(len(block)):
        # Deal the row into lanes, and take each lane's peak in vector code. If over `want` peaks
        # reach a bar then so do that many entries, and only their lanes are read again.
        for j in range(lanes):
            peaks[j] = block[i, j]
        for left in range(lanes, width, lanes):
            for j in range(lanes if left + lanes < width else width - left):
                v, peak = block[i, uint64(left + j)], peaks[j]
                # Adding zero keeps this from becoming a masked store, which is slow on AMD.
                peaks[j] = (v if (v > peak) | (v != v) else peak) + np.float32(0)
        bar, low, high = LOWEST, np.inf, -np.inf
        for j in range(lanes):
            if not peaks[j] < np.inf:
                return i
            low = peaks[j] if -np.inf < peaks[j] < low else low
            high = peaks[j] if peaks[j] > high else high
        for _ in range(16 if lanes > want + 8 else 0):
            middle, count = low / 2 + high / 2, 0
            for j in range(lanes):
                count += peaks[j] >= middle
            if count <= want:
                high = middle
            else:
                bar = low = middle
                if count < 1.1 * want + 4:
                    break
        hit, size, skip = uint64(0), uint64(0), uint64(own[i])
        for j in range(lanes):
            live[hit] = j
            hit += uint64(peaks[j] >= bar)
        for left in range(uint64(0), width, lanes):
            for j in range(hit):
                column = uint64(left) + live[j]
                if column < width:
                    index[size], value[size] = column, block[i, column]
                    size += uint64((block[i, column] >= bar) & (column != skip))
        found = np.int64(size)
        _sort(index, value, np.int64(0), found, room)
        out_count[i] = found if found < want else want
        for place in range(out_count[i]):
            out_index[i, place], out_value[i, place] = columns[index[place]], value[place]
    return -1


def highest(
    block: np.ndarray, rows: np.ndarray, columns: np.ndarray, want: int
) -> tuple[np.ndarray, ...]:
    """Columns, values and counts of each row's `want` best entries off the table's diagonal.

    `rows` and the ascending int32 `columns` say where in the table the block lies.
    """
    height, width = block.shape
    place = np.searchsorted(columns, rows.astype(np.int32)).clip(max=width - 1)
    own = np.where(columns[place] == rows, place, -1)
    lanes = max(2 * want + 2, min(8 * want, width // 16)) // 32 * 32 + 32
    peaks = np.empty(width if lanes > 0.75 * width else lanes, block.dtype)
    live = np.empty(len(peaks) + 1, np.uint64)
    out = np.empty((height, want), np.int32), np.empty((height, want)), np.empty(height, np.int64)
    block = np.ascontiguousarray(block).view()
    block.flags.writeable = False  # one compiled signature serves read-only tables too
    index, value = np.empty(width + 1, np.int32), np.empty(width + 1)
    if _select(block, columns, own, out, peaks, live, index, value, sorting_room(width)) >= 0:
        check_block(block, rows, columns)
    return out


@in_place
def append_rows(lists: Lists, end: int, rows: np.ndarray, found: tuple, mark: np.ndarray) -> int:
    """Rewrite `rows` at the pool's `end`: their old entries, then the new ones among `found`.

    Messages are tied to list positions, so old entries keep their place and value. A value
    computed a second time may differ in its last bit, so new ones are capped at the old floor.
    """
    start, length, floor, index, value = lists
    found_index, found_value, found_count = found
    for place in range(len(rows)):
        i, first, count = rows[place], end, found_count[place]
        for j in range(start[i], start[i] + length[i]):
            index[end], value[end] = index[j], value[j]
            mark[index[j]] = i
            end += 1
        lowest = floor[i]
        for j in range(count):
            if found_value[place, j] < lowest:
                lowest = found_value[place, j]
            if mark[found_index[place, j]] != i:
                index[end], value[end] = found_index[place, j], lowest
                end += 1
        start[i], length[i] = first, end - first
        complete = count < found_index.shape[1] or length[i] == len(start) - 1
        floor[i] = -np.inf if complete else lowest
    return end


@in_place
def copy_rows(lists: Lists, start: np.ndarray, index: np.ndarray, value: np.ndarray) -> None:
    """Copy every row into a new pool, at `start`."""
    for i in range(len(start)):
        old, new = uint64(lists.start[i]), uint64(start[i])
        for j in range(uint64(lists.length[i])):
            index[new + j], value[new + j] = lists.column[old + j], lists.value[old + j]


@in_place
def scatter(
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    cursor: np.ndarray,
    index: np.ndarray,
    value: np.ndarray,
) -> None:
    """File loose entries under their rows, advancing each row's `cursor`."""
    for j in range(len(rows)):
        at = cursor[rows[j]]
        index[at], value[at] = columns[j], values[j]
        cursor[rows[j]] = at + 1
