"""DTW of one series against a block of others at once, each in its own vector lane.

Series are rows with their known values first, and `lengths` counts those. The band is tslearn's:
cell (i, j) is open when j − i is within `radius` of the range from 0 to the lengths' difference.
All costs here are squared distances.
"""

import numpy as np

from flockcast.runtime.jit import kernel
from flockcast.similarity.lanes import WIDTH, add_square, cheaper, clip, dearer, load, splat, store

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
        store(walls, ROWS + offset - low, splat(walls, 0.0 if low <= offset <= high else np.inf))
    if shortest < longest:
        for lane in range(len(lengths)):
            for offset in range(low, -radius - max(0, n - lengths[lane])):
                walls[ROWS + offset - low, lane] = np.inf
            for offset in range(radius + max(0, lengths[lane] - n) + 1, high + 1):
                walls[ROWS + offset - low, lane] = np.inf
    return low, high, -radius - max(0, n - longest), radius + max(0, shortest - n)


@kernel
def _warp(x: Array, block: Array, lengths: Array, radius: int, costs: Array, walls: Array) -> None:
    """Leave in `costs[m, lane]` the cost of `x` against that lane of `block`, of length m."""
    n, longest = len(x), 0
    low, high, inner_low, inner_high = _build_walls(n, lengths, radius, walls)
    zero, never = splat(block, 0.0), splat(block, np.inf)
    for m in lengths:
        longest = max(longest, m)
    for j in range(longest + 1):
        store(costs, j, never)

    # The first pass may start above the table, so that the last ends on its last row.
    for i in range((n - 1) % ROWS + 1 - ROWS, n, ROWS):
        x0 = splat(block, x[i]) if i >= 0 else never
        x1 = splat(block, x[i + 1]) if i >= -1 else never
        x2 = splat(block, x[i + 2]) if i >= -2 else never
        x3 = splat(block, x[i + 3])
        # c0 to c3 hold the previous column. Every path starts from a zero at (-1, -1).
        start = max(0, i + low)
        corner = zero if i == 0 else load(costs, start)
        c0 = zero if i == -1 else never
        c1 = zero if i == -2 else never
        c2 = zero if i == -3 else never
        c3 = never
        for j in range(start, min(longest, i + high + ROWS)):
            y, above = load(block, j), load(costs, j + 1)
            if i + inner_low + ROWS - 1 <= j <= i + inner_high:
                d0 = add_square(cheaper(cheaper(corner, above), c0), x0, y)
                d1 = add_square(cheaper(cheaper(c0, c1), d0), x1, y)
                d2 = add_square(cheaper(cheaper(c1, c2), d1), x2, y)
                d3 = add_square(cheaper(cheaper(c2, c3), d2), x3, y)
            else:
                at = ROWS + j - i - low
                d0 = dearer(add_square(cheaper(cheaper(corner, above), c0), x0, y), load(walls, at))
                d1 = dearer(add_square(cheaper(cheaper(c0, c1), d0), x1, y), load(walls, at - 1))
                d2 = dearer(add_square(cheaper(cheaper(c1, c2), d1), x2, y), load(walls, at - 2))
                d3 = dearer(add_square(cheaper(cheaper(c2, c3), d2), x3, y), load(walls, at - 3))
            corner, c0, c1, c2, c3 = above, d0, d1, d2, d3
            store(costs, j + 1, d3)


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
    other_lengths: Array,
    wanted: Array,
    block: Array,
    radius: int,
    costs: Array,
    walls: Array,
    out: Array,
) -> None:
    """As `warp_blocks` for the `wanted` entries alone, whose series are gathered into lanes."""
    picks, ends = np.empty(WIDTH, np.int64), np.empty(WIDTH, np.int64)
    for i in range(len(series)):
        k = 0
        while k < len(others):
            count = 0
            while k < len(others) and count < WIDTH:
                picks[count], ends[count] = k, other_lengths[k]
                count += wanted[i, k]
                k += 1
            if count == 0:
                break
            for lane in range(count):
                for t in range(others.shape[1]):
                    block[t, lane] = others[np.uint64(picks[lane]), t]
            _warp(series[i, : lengths[i]], block, ends[:count], radius, costs, walls)
            for lane in range(count):
                out[i, picks[lane]] = costs[ends[lane], lane]


@kernel
def keogh_bounds(lower: Array, upper: Array, blocks: Array, out: Array) -> None:
    """LB_Keogh: fill `out` (rows, blocks, WIDTH) with each lane's cost outside a row's envelope."""
    for b in range(len(blocks)):
        block = blocks[b]
        for i in range(len(lower)):
            total = splat(block, 0.0)
            for t in range(lower.shape[1]):
                y = load(block, t)
                nearest = clip(y, splat(block, lower[i, t]), splat(block, upper[i, t]))
                total = add_square(total, y, nearest)
            store(out, i * len(blocks) + b, total)
