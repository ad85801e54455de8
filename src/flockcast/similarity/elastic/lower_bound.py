"""Two lower bounds on DTW, in 16-bit integers, of which a register holds twice as many as floats.

LB_Keogh is cheap and prunes smooth series. It prunes nothing on noisy ones, whose distances all lie
close together, so the second bound is DTW's own recurrence, which comes within a percent or two.
Each shortcut can only lower a result: squares round down, differences and sums saturate, and the
band has no walls, so it is a little wider.
"""

import math
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy import uint64

from flockcast.runtime.jit import kernel
from flockcast.similarity.elastic.gaps import known_counts
from flockcast.similarity.elastic.lanes import WIDTH, Lanes, check_tile, intrinsic
from flockcast.similarity.elastic.tiles import tiled, zeros

Array = np.ndarray

_LARGEST = _NEVER = 2**15 - 1  # of the values, and of the costs
_ROWS = 4  # of the cost table, filled in one pass over the columns
_FEW = WIDTH // 4  # so few pairs of a block cost less to compute than to bound

_SHORTS = Lanes(cast(Any, types.uint16))
_VECTOR, _WIDE = (ir.VectorType(ir.IntType(bits), WIDTH) for bits in (16, 32))


def _address(context: Any, builder: Any, kind: Any, tile: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, tile).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


def _llvm(builder: Any, name: str, a: Any, b: Any) -> Any:
    signature = ir.FunctionType(_VECTOR, [_VECTOR, _VECTOR])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}i16")
    return builder.call(function, [a, b])


@intrinsic
def _load(_: Any, tile: Any, row: Any) -> Any:
    """One row of a contiguous 16-bit array shaped (rows, WIDTH)."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, tile, *args), align=2)

    return _SHORTS(tile, types.intp), emit


@intrinsic
def _store(_: Any, tile: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, tile, *args[:2]), align=2)

    return types.none(tile, types.intp, _SHORTS), emit


@intrinsic
def _repeat(_: Any, value: Any) -> Any:
    return _SHORTS(_SHORTS), lambda _, __, ___, args: args[0]


@intrinsic
def _clip(_: Any, y: Any, lower: Any, upper: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return _llvm(builder, "smin", _llvm(builder, "smax", *args[:2]), args[2])

    return _SHORTS(y, _SHORTS, _SHORTS), emit


@intrinsic
def _cell(_: Any, x: Any, y: Any, a: Any, b: Any, c: Any) -> Any:
    """`((x − y)² >> 16) + min(a, b, c)`, where `c` is the one that is known last."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        x, y, a, b, c = args
        gap = builder.sext(_llvm(builder, "ssub.sat", x, y), _WIDE)
        square = builder.trunc(builder.lshr(builder.mul(gap, gap), _WIDE([16] * WIDTH)), _VECTOR)
        # Were both minima of one kind, LLVM would reorder them and keep `c` waiting for two.
        best = _llvm(builder, "umin", _llvm(builder, "smin", a, b), c)
        return _llvm(builder, "sadd.sat", square, best)

    return _SHORTS(x, y, a, b, c), emit


@kernel(inline="always")
def _keogh(lower: Array, upper: Array, block: Array, m: int, costs: Array) -> None:
    """Leave in `costs[m]` what the block's first `m` rows cost outside an envelope."""
    total = _repeat(0)
    for j in range(m):
        y = _load(block, j)
        total = _cell(y, _clip(y, lower[j], upper[j]), total, total, total)
    _store(costs, m, total)


@kernel(inline="always")
def _recurrence(x: Array, block: Array, m: int, low: int, high: int, costs: Array) -> None:
    """Leave the last row of the cost table in `costs[1:]`.

    The block's first `m` rows are used, and cell (i, j) is open for j − i from `low` to `high`.
    """
    never, origin, single = _repeat(_NEVER), _repeat(0), len(x) % _ROWS
    for j in range(m + 1):
        _store(costs, j, never)
    for i in range(single):
        x0, corner, c0, origin = _repeat(x[i]), origin, never, never
        for j in range(min(m, i + high + 1)):
            above = _load(costs, j + 1)
            corner, c0 = above, _cell(x0, _load(block, j), corner, above, c0)
            _store(costs, j + 1, c0)
    for i in range(single, len(x), _ROWS):
        x0, x1, x2, x3 = _repeat(x[i]), _repeat(x[i + 1]), _repeat(x[i + 2]), _repeat(x[i + 3])
        start, stop = max(0, i + low), min(m, i + high + _ROWS)
        corner = _load(costs, start) if i else origin
        c0 = c1 = c2 = c3 = never
        for j in range(start, stop):
            y, above = _load(block, j), _load(costs, j + 1)
            d0 = _cell(x0, y, corner, above, c0)
            d1 = _cell(x1, y, c0, d0, c1)
            d2 = _cell(x2, y, c1, d1, c2)
            d3 = _cell(x3, y, c2, d2, c3)
            corner, c0, c1, c2, c3 = above, d0, d1, d2, d3
            _store(costs, j + 1, d3)


@kernel(inline="always")
def _drop(picks: Array, costs: Array, limits: Array, lengths: Array) -> int:
    """Zero the `lengths` of the lanes whose cost exceeds their limit, and count the others."""
    left = 0
    for lane in range(len(picks)):
        k = uint64(picks[lane])
        lengths[k] *= costs[uint64(lengths[k]), lane] <= limits[k]
        left += lengths[k] > 0
    return left


@kernel
def _prune(
    series: Array,
    lower: Array,
    upper: Array,
    lengths: Array,
    blocks: Array,
    order: Array,
    radius: int,
    limits: Array,
    costs: Array,
    other_lengths: Array,
) -> None:
    """Zero `other_lengths[i, k]` where a bound exceeds `limits[i, k]`. Lanes follow `order`."""
    check_tile(blocks)
    check_tile(costs)
    for i in range(len(series)):
        n, limit, ends = lengths[i], limits[i], other_lengths[i]
        for b in range(len(blocks)):
            block, picks = blocks[b], order[b * WIDTH : (b + 1) * WIDTH]
            shortest, longest, left = len(block), 0, 0
            for k in picks:
                m = ends[uint64(k)]
                if m and limit[uint64(k)] < _NEVER:
                    shortest, longest, left = min(shortest, m), max(longest, m), left + 1
            if shortest == longest == n:  # otherwise the band is wider than the envelope
                _keogh(lower[i], upper[i], block, n, costs)
                left = _drop(picks, costs, limit, ends)
            if longest and left > _FEW:
                low, high = -radius - max(0, n - shortest), radius + max(0, longest - n)
                _recurrence(series[i, :n], block, longest, low, high, costs)
                _drop(picks, costs, limit, ends)


def _running(pick: np.ufunc, rows: Array, radius: int) -> Array:
    """The least or greatest value within `radius` periods. SciPy's filters are slower."""
    edge, reach = rows.T.copy(), 0
    while reach < radius:
        step, before = min(reach + 1, radius - reach), edge.copy()
        pick(edge[step:], before[:-step], out=edge[step:])
        pick(edge[:-step], before[step:], out=edge[:-step])
        reach += step
    return edge.T.copy()


def prune(series: Array, others: Array, radius: int, other_lengths: Array, limits: Array) -> None:
    """Zero the `other_lengths` of the pairs whose squared distance is sure to exceed `limits`.

    Series are closed up, and each entry's other series is cut to `other_lengths`, which is int32.
    """
    largest = max(np.fmax.reduce(np.abs(side), axis=None, initial=0) for side in (series, others))
    # The finest steps at which every value fits, and so does every limit.
    reach = max(largest, math.sqrt(limits.max(where=limits < np.inf, initial=0) / 1.95))
    if not 1e-12 < reach < 1e12:  # float32 would lose the squares
        return
    scale = _LARGEST / float(reach)
    x, y = (np.rint(np.nan_to_num(side) * scale).astype(np.int16) for side in (series, others))
    # Rounding moves a difference d by at most 1, and (d + 1)² <= (1 + 1/500) d² + 501. A path has
    # under 2T cells.
    length, factor = series.shape[1], (1 + 1 / 500) * scale**2 / 2**16
    steps = (limits * factor + (2 * length * 501 / 2**16 + 1)).clip(0, _NEVER).astype(np.uint16)
    order = np.argsort(known_counts(others))
    envelope = _running(np.minimum, x, radius), _running(np.maximum, x, radius)
    blocks, costs = tiled(y[order], np.int16), zeros(length + 1, dtype=np.uint16)
    _prune(x, *envelope, known_counts(series), blocks, order, radius, steps, costs, other_lengths)
