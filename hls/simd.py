"""A Numba type for a fixed number of integers side by side, which compiles to vector instructions.

Numba's own loops widen to 64 bits and check for overlap at each start, which makes short ones slow.
An operand that is a plain integer stands for that integer in every place.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 32


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(f"Vector{WIDTH}x{bits}")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(ir.IntType(self.bits), WIDTH)


register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))


def _resized(builder: Any, x: Any, bits: int) -> Any:
    """Return a vector or an integer as a vector of `bits`."""
    given = getattr(x.type, "element", x.type)
    wanted = ir.IntType(bits) if given is x.type else Vector(bits).llvm
    x = x if given.width == bits else (builder.sext, builder.trunc)[given.width > bits](x, wanted)
    if isinstance(x.type, ir.VectorType):
        return x
    first = builder.insert_element(Vector(bits).llvm(None), x, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, Vector(32).llvm(None))


def _elementwise(build: Callable[..., Any]) -> Any:
    """Make an operation whose result is as wide as its first operand, which is a vector."""

    @intrinsic  # type: ignore[untyped-decorator]
    def operation(_: Any, *kinds: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, packed: Any) -> Any:
            operands = cgutils.unpack_tuple(builder, packed[0])
            return build(builder, *(_resized(builder, x, kinds[0].bits) for x in operands))

        return kinds[0](types.StarArgTuple.from_types(kinds)), emit

    return operation


def _operator(symbol: Any, build: Callable[..., Any]) -> None:
    operation = _elementwise(build)
    overload(symbol, inline="always")(
        lambda a, b: (lambda a, b: operation(a, b)) if isinstance(a, Vector) else None
    )


def _lesser(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.icmp_signed("<", a, b), then, otherwise)


for _symbol, _name in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.and_: "and_",
    operator.xor: "xor",
    operator.lshift: "shl",
    operator.rshift: "ashr",
}.items():
    _operator(_symbol, getattr(ir.IRBuilder, _name))

# A shift right that brings in zeros, which is quicker for 64 bits. Keep only the bits below those.
without_low_bits = _elementwise(ir.IRBuilder.lshr)
# where_negative(test, a, b), and clip(x, low, high).
where_negative = _elementwise(lambda ll, test, a, b: _lesser(ll, test, test.type(None), a, b))
clip = _elementwise(
    lambda ll, x, low, high: _lesser(ll, x, low, low, _lesser(ll, x, high, x, high))
)


@intrinsic  # type: ignore[untyped-decorator]
def widened(_: Any, x: Any) -> Any:
    return Vector(64)(x), lambda _, builder, __, operands: _resized(builder, operands[0], 64)


def _element(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, start: Any) -> Any:
    """Return `array[start : start + WIDTH]`. No bounds are checked, here or below."""
    vector = Vector(array.dtype.bitwidth)

    def emit(context: Any, builder: Any, _: Any, operands: Any) -> Any:
        pointer = _element(context, builder, array, *operands)
        return builder.load(builder.bitcast(pointer, vector.llvm.as_pointer()), align=4)

    return vector(array, start), emit


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, start: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, operands: Any) -> None:
        pointer = _element(context, builder, array, *operands[:2])
        vector = _resized(builder, operands[2], array.dtype.bitwidth)
        builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=4)

    return types.none(array, start, x), emit
