"""A numba type for a short vector that lives in registers: one lane for each series.

A recurrence along time is serial, but series are independent. So a kernel is written as if for one
series, and runs on `WIDTH` of them at once:

    x = lanes(tile)              # (T, WIDTH) floats, seen as T vectors
    total = 0.0
    for t in range(len(x)):
        total += max(x[t], 0.0)  # a number stands for itself in every lane

Comparisons give 1.0 or 0.0. LLVM splits the vectors to fit any processor, whereas its own
vectorizer keeps running values in memory, and uses only half of a 512-bit register.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

_ASKED_FOR = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = get_host_cpu_features() if _ASKED_FOR is None else _ASKED_FOR
# Two registers of float32, so that one computes while the other waits for its result.
WIDTH = 32 if "+avx512f" in _FEATURES else 16

_NUMBER = types.Number | types.Boolean
_TUPLE: Any = types.BaseTuple

# numba's own annotations take a definition's first argument for one that callers pass.
intrinsic: Any = extending.intrinsic


class Lanes(types.Type):
    """`WIDTH` floats of one dtype. Where the two dtypes meet, the result is float64."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype} x {WIDTH})")

    def can_convert_from(self, _: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if isinstance(other, Lanes | _NUMBER) else None

    def unify(self, _: Any, other: types.Type) -> "Lanes | None":
        return _widest((self, other))


def _widest(kinds: tuple[types.Type, ...]) -> Lanes | None:
    vectors = [kind for kind in kinds if isinstance(kind, Lanes)]
    if vectors and all(isinstance(kind, Lanes | _NUMBER) for kind in kinds):
        return max(vectors, key=lambda kind: kind.dtype.bitwidth)
    return None


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, WIDTH))


@lower_cast(types.Boolean, Lanes)
@lower_cast(types.Number, Lanes)
def _repeat(context: Any, builder: Any, source: Any, target: Lanes, value: Any) -> Any:
    empty, index = context.get_value_type(target)(ir.Undefined), ir.IntType(32)
    value = context.cast(builder, value, source, target.dtype)
    first = builder.insert_element(empty, value, index(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(index, WIDTH)(None))


@lower_cast(Lanes, Lanes)
def _resize(context: Any, builder: Any, source: Lanes, target: Lanes, value: Any) -> Any:
    convert = builder.fpext if target.dtype.bitwidth > source.dtype.bitwidth else builder.fptrunc
    return convert(value, context.get_value_type(target))


def _as_lanes(kind: Any) -> Any:
    if isinstance(kind, _TUPLE):
        members = [_as_lanes(member) for member in kind.types]
        return types.BaseTuple.from_types(members, getattr(kind, "instance_class", None))
    if isinstance(kind, types.Array) and isinstance(kind.dtype, types.Float) and kind.ndim > 1:
        assert kind.layout == "C", "tiles must be contiguous"
        return types.Array(Lanes(kind.dtype), kind.ndim - 1, "C", aligned=False)
    return kind


def _view(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    if isinstance(source, _TUPLE):
        parts = zip(source.types, target, cgutils.unpack_tuple(builder, value), strict=True)
        return context.make_tuple(builder, target, [_view(context, builder, *p) for p in parts])
    if source == target:
        context.nrt.incref(builder, source, value)
        return value
    old = context.make_array(source)(context, builder, value)
    new = context.make_array(target)(context, builder)
    shape, strides = (cgutils.unpack_tuple(builder, each)[:-1] for each in (old.shape, old.strides))
    data = builder.bitcast(old.data, new.data.type)
    context.populate_array(
        new, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return new._getvalue()


@intrinsic
def lanes(_: Any, tiles: Any) -> Any:
    """A kernel's argument shaped (..., WIDTH), as an array of vectors shaped (...).

    In a tuple this converts each float array of two or more dimensions. The view does not keep its
    array alive, so Python must hold that, and allocate the scratch space too.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _view(context, builder, tiles, signature.return_type, args[0])

    return _as_lanes(tiles)(tiles), emit


@intrinsic
def widened(_: Any, value: Any) -> Any:
    """`value` as float64 lanes, for sums that float32 would spoil."""
    return Lanes(types.float64)(Lanes(types.float64)), lambda _, __, ___, args: args[0]


@intrinsic
def repeat(_: Any, value: Any, like: Any) -> Any:
    """The number `value` in every lane, in the dtype of the array of vectors `like`."""
    return like.dtype(like.dtype, like), lambda _, __, ___, args: args[0]


@intrinsic
def least(_: Any, a: Any, b: Any) -> Any:
    """`min` of lanes that are not negative. They sort as their bits do, on the integer units."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        bits = ir.VectorType(ir.IntType(a.dtype.bitwidth), WIDTH)
        left, right = (builder.bitcast(arg, bits) for arg in args)
        smaller = builder.select(builder.icmp_signed("<", left, right), left, right)
        return builder.bitcast(smaller, args[0].type)

    return a(a, a), emit


def _arithmetic(name: str, builder: Any, a: Any, b: Any) -> Any:
    return getattr(builder, name)(a, b, flags=["contract"])


def _compare(sign: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered(sign, a, b), a.type)


def _pick(sign: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _where(builder: Any, condition: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("!=", condition, a.type(None)), a, b)


def _call(name: str, builder: Any, a: Any) -> Any:
    name = f"llvm.{name}.v{WIDTH}{a.type.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(a.type, [a.type]), name
    )
    return builder.call(function, [a])


def _define(function: Callable[..., Any], arity: int, emit: Callable[..., Any]) -> None:
    """Teach numba `function` on lanes, and on lanes mixed with numbers."""

    class Typing(AbstractTemplate):
        key = function

        def generic(self, args: tuple[types.Type, ...], _: Any) -> Any:
            kind = _widest(args) if len(args) == arity else None
            return kind and kind(*[kind] * arity)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, *[Lanes] * arity)(lambda _, builder, __, args: emit(builder, *args))


for _name in ("add", "sub", "mul", "truediv"):
    for _function in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define(_function, 2, partial(_arithmetic, f"f{_name.removeprefix('true')}"))
for _function, _sign in {operator.lt: "<", operator.gt: ">", operator.ge: ">="}.items():
    _define(_function, 2, partial(_compare, _sign))
_define(min, 2, partial(_pick, "<"))
_define(max, 2, partial(_pick, ">"))
_define(abs, 1, partial(_call, "fabs"))
_define(np.sqrt, 1, partial(_call, "sqrt"))
_define(np.where, 3, _where)
