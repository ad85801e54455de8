"""A numba type for a short vector that lives in registers: one lane for each series.

Left to itself the compiler keeps DTW's running cells in memory, and uses only half of a 512-bit
register. Explicit vectors are portable all the same: LLVM splits them to fit any processor.
numba's cache does not see edits here, so touch warping_kernels.py after one.
"""

from typing import Any

from llvmlite import ir
from numba import config, extending, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, register_model

_ASKED_FOR = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = get_host_cpu_features() if _ASKED_FOR is None else _ASKED_FOR
# Two registers of float32, so that one computes while the other waits for its result.
WIDTH = 32 if "+avx512f" in _FEATURES else 16

# numba's own annotations take a definition's first argument for one that callers pass.
intrinsic: Any = extending.intrinsic


class Lanes(types.Type):
    """`WIDTH` floats of one dtype."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype} x {WIDTH})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def _row_pointer(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    vector = context.get_value_type(Lanes(array_type.dtype))
    data = context.make_array(array_type)(context, builder, array).data
    start = builder.gep(data, [builder.mul(row, row.type(WIDTH))])
    return builder.bitcast(start, vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """`array[row]`, unchecked, from a C-ordered array shaped (rows, WIDTH)."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_row_pointer(context, builder, array, *args), align=4)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    """`array[row] = lanes`, unchecked."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        builder.store(args[2], _row_pointer(context, builder, array, *args[:2]), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, lanes), emit


@intrinsic
def splat(_: Any, like: Any, value: Any) -> Any:
    """`value` in every lane, in the dtype of the array `like`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = context.get_value_type(signature.return_type)(ir.Undefined)
        first = builder.insert_element(empty, args[1], ir.IntType(32)(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return Lanes(like.dtype)(like, like.dtype), emit


def _add_square(builder: Any, total: Any, a: Any, b: Any) -> Any:
    gap = builder.fsub(a, b)
    return builder.fadd(builder.fmul(gap, gap, flags=["contract"]), total, flags=["contract"])


def _pick(builder: Any, comparison: str, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


@intrinsic
def cell(_: Any, x: Any, y: Any, a: Any, b: Any, c: Any) -> Any:
    """`(x − y)² + min(a, b, c)`, where none of a, b and c is negative."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        # Such floats sort as their bits do, so one comparison can go to the idle integer units.
        bits = ir.VectorType(ir.IntType(a.dtype.bitwidth), WIDTH)
        left, right = (builder.bitcast(arg, bits) for arg in args[2:4])
        least = builder.select(builder.icmp_signed("<", left, right), left, right)
        least = _pick(builder, "<", builder.bitcast(least, args[4].type), args[4])
        return _add_square(builder, least, *args[:2])

    return x(x, y, a, b, c), emit


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    """`max(a, b)`."""
    return a(a, b), lambda _, builder, __, args: _pick(builder, ">", *args)


@intrinsic
def add_excess(_: Any, total: Any, y: Any, low: Any, high: Any) -> Any:
    """`total` plus the square of how far `y` lies outside the range from `low` to `high`."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        nearest = _pick(builder, "<", _pick(builder, ">", args[1], args[2]), args[3])
        return _add_square(builder, args[0], args[1], nearest)

    return total(total, y, low, high), emit
