"""A numba type for a short vector that lives in registers: one lane for each series.

Left to itself the compiler keeps DTW's running cells in memory, and uses only half of a 512-bit
register. Explicit vectors are portable all the same: LLVM splits them to fit any processor.
numba's cache does not see edits here, so touch warping_kernels.py after one.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, models, register_model

# Two registers of float32, so that one computes while the other waits for its result.
WIDTH = 32 if binding.get_host_cpu_features().get("avx512f") else 16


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


@intrinsic
def add_square(_: Any, total: Any, a: Any, b: Any) -> Any:
    """`total + (a - b) ** 2`."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        gap = builder.fsub(args[1], args[2])
        return builder.fadd(builder.fmul(gap, gap, flags=["contract"]), args[0], flags=["contract"])

    return total(total, a, b), emit


@intrinsic
def clip(_: Any, lanes: Any, low: Any, high: Any) -> Any:
    """The nearest value to `lanes` from `low` to `high`."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        value, least, most = args
        value = builder.select(builder.fcmp_ordered(">", value, least), value, least)
        return builder.select(builder.fcmp_ordered("<", value, most), value, most)

    return lanes(lanes, low, high), emit


def _picker(comparison: str) -> Any:
    # Floats that are not negative sort as their bits do, and integer comparisons are quicker.
    @intrinsic
    def pick(_: Any, a: Any, b: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
            bits = ir.VectorType(ir.IntType(a.dtype.bitwidth), WIDTH)
            left, right = (builder.bitcast(arg, bits) for arg in args)
            chosen = builder.select(builder.icmp_signed(comparison, left, right), left, right)
            return builder.bitcast(chosen, args[0].type)

        return a(a, b), emit

    return pick


cheaper, dearer = _picker("<"), _picker(">")
