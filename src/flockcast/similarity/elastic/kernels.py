"""DTW of one series against a block of others at once, each in its own vector lane.

Series are rows with their known values first, and `lengths` counts those. The band is tslearn's:
cell (i, j) is open when j − i is within `radius` of the range from 0 to the lengths' difference.
All costs here are squared distances.
"""

import numpy as np
from numpy import uint64

from flockcast.runtime.jit import kernel
from flockcast.similarity.elastic.lanes import WIDTH, lanes, least, repeat

Array = np.ndarray

# Rows of the cost table filled in one pass over the columns. `_warp` is unrolled to match.
ROWS = 4


@kernel(inline="always")
def _build_walls(n: int, lengths: Array, radius: int, walls: Array) -> tuple[int, int, int, int]:
    """Set `walls[ROWS + j − i − low]` to infinity in the lanes where that cell is closed, else 0.

    Some lane is open for j − i from `low` to `high`, and every lane between the inner two.
    """
    shortest = longest = lengths[0]
    for m in lengths:
        shortest, longest = min(shortest, m), max(longest, m)
    low, high = -radius - max(0, n - shortest), radius + max(0, longest - n)
    for offset in range(low - ROWS, high + ROWS):
        lanes(walls)[ROWS + offset - low] = 0.0 if low <= offset <= high else np.inf
    if shortest < longest:
        for lane in range(len(lengths)):
            for offset in range(low, -radius - max(0, n - lengths[lane])):
                walls[ROWS + offset - low, lane] = np.inf
            for offset in range(radius + max(0, lengths[lane] - n) + 1, high + 1):
                walls[ROWS + offset - low, lane] = np.inf
    return low, high, -radius - max(0, n - longest), radius + max(0, shortest - n)


@kernel
def _cell(x: float, y: float, a: float, b: float, c: float) -> float:
    return (x - y) * (x - y) + min(least(a, b), c)


@kernel
def _warp(x: Array, block: Array, lengths: Array, radius: int, costs: Array, walls: Array) -> None:
    """Leave in `costs[m, lane]` the cost of `x` against that lane of `block`, of length m."""
    n, longest = len(x), 0
    low, high, inner_low, inner_high = _build_walls(n, lengths, radius, walls)
    block, costs, walls = lanes((block, costs, walls))
    zero, never = repeat(0.0, block), repeat(np.inf, block)
    for m in lengths:
        longest = max(longest, m)
    for j in range(longest + 1):
        costs[uint64(j)] = never

    # The first pass may start above the table, so that the last ends on its last row.
    for i in range((n - 1) % ROWS + 1 - ROWS, n, ROWS):
        x0 = repeat(x[i], block) if i >= 0 else never
        x1 = repeat(x[i + 1], block) if i >= -1 else never
        x2 = repeat(x[i + 2], block) if i >= -2 else never
        x3 = repeat(x[i + 3], block)
        # c0 to c3 hold the previous column. Every path starts from a zero at (-1, -1).
        start = max(0, i + low)
        corner = zero if i == 0 else costs[uint64(start)]
        c0 = zero if i == -1 else never
        c1 = zero if i == -2 else never
        c2 = zero if i == -3 else never
        c3 = never
        stop = min(longest, i + high + ROWS)
        j, clear_from, clear_to = start, i + inner_low + ROWS - 1, min(stop, i + inner_high + 1)
        while j < stop:
            # Most columns meet no wall. They get a loop of their own, which stays in registers.
            if clear_from <= j < clear_to:
                while j < clear_to:
                    y, above = block[uint64(j)], costs[uint64(j + 1)]
                    d0 = _cell(x0, y, corner, above, c0)
                    d1 = _cell(x1, y, c0, c1, d0)
                    d2 = _cell(x2, y, c1, c2, d1)
                    d3 = _cell(x3, y, c2, c3, d2)
                    corner, c0, c1, c2, c3, j = above, d0, d1, d2, d3, j + 1
                    costs[uint64(j)] = d3
            else:
                y, above, at = block[uint64(j)], costs[uint64(j + 1)], ROWS + j - i - low
                d0 = max(_cell(x0, y, corner, above, c0), walls[uint64(at)])
                d1 = max(_cell(x1, y, c0, c1, d0), walls[uint64(at - 1)])
                d2 = max(_cell(x2, y, c1, c2, d1), walls[uint64(at - 2)])
                d3 = max(_cell(x3, y, c2, c3, d2), walls[uint64(at - 3)])
                corner, c0, c1, c2, c3, j = above, d0, d1, d2, d3, j + 1
                costs[uint64(j)] = d3


@kernel
def warp_blocks(
    series: Array,
    lengths: Array,
    blocks: Array,
    block_lengths: Array,
    triangle: bool,
    radius: int,
    costs: Array,
    walls: Array,
    out: Array,
) -> None:
    """Fill `out` (rows, columns) with the cost of each series against each lane of `blocks`.

    With `triangle`, blocks that lie wholly below the diagonal are skipped.
    """
    for b in range(len(blocks)):
        block, ends = blocks[b], block_lengths[b * WIDTH : (b + 1) * WIDTH]
        for i in range(b * WIDTH + len(ends) if triangle else len(series)):
            _warp(series[i, : lengths[i]], block, ends, radius, costs, walls)
            for lane in range(len(ends)):
                out[i, b * WIDTH + lane] = costs[ends[lane], lane]


@kernel
def warp_picks(
    series: Array,
    lengths: Array,
    others: Array,
    order: Array,
    other_lengths: Array,
    block: Array,
    radius: int,
    costs: Array,
    walls: Array,
    out: Array,
) -> None:
    """As `warp_blocks`, with a length of the other series for each entry. 0 skips the entry.

    The others are gathered into lanes in `order`, which should put like lengths together.
    """
    picks, ends = np.empty(WIDTH, np.int64), np.empty(WIDTH, np.int64)
    for i in range(len(series)):
        k = 0
        while k < len(others):
            count = 0
            while k < len(others) and count < WIDTH:
                pick = uint64(order[uint64(k)])
                picks[count], ends[count] = pick, other_lengths[i, pick]
                count += other_lengths[i, pick] > 0
                k += 1
            if count == 0:
                break
            for lane in range(count):
                for t in range(ends[lane]):
                    block[t, lane] = others[uint64(picks[lane]), t]
            _warp(series[i, : lengths[i]], block, ends[:count], radius, costs, walls)
            for lane in range(count):
                out[i, picks[lane]] = costs[ends[lane], lane]
