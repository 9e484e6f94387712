"""A numba type for one row of a strip: LANES floats that add and multiply as a unit.

numba's own loops keep a running sum in memory, which slows a sparse product. This type is an
LLVM vector, which LLVM keeps in whatever registers the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from dgi.ops.strips import LANES

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ZEROS = ir.Constant(_VECTOR, None)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _instruction(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)`, which writes LLVM code, callable from a kernel."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = cgutils.unpack_tuple(builder, arguments[0])
            for index, kind in enumerate(signature.args[0]):
                if isinstance(kind, types.Array):
                    values[index] = context.make_array(kind)(context, builder, values[index])
                elif isinstance(kind, types.Number):
                    wanted = types.intp if isinstance(kind, types.Integer) else types.float32
                    values[index] = context.cast(builder, values[index], kind, wanted)
            return emit(builder, *values)

        return intrinsic(
            lambda _, *kinds: (returns(types.StarArgTuple.from_types(kinds)), generate)
        )

    return define


def _address(builder: Any, array: Any, row: Any, strip: Any) -> Any:
    row_stride, strip_stride, _ = cgutils.unpack_tuple(builder, array.strides)
    offset = builder.add(builder.mul(row, row_stride), builder.mul(strip, strip_stride))
    return cgutils.pointer_add(builder, array.data, offset, _VECTOR.as_pointer())


@_instruction(_lanes)
def load(builder: Any, array: Any, row: Any, strip: Any) -> Any:
    """Return the lanes `array[row, strip]`."""
    return builder.load(_address(builder, array, row, strip), align=4)


@_instruction(types.none)
def store(builder: Any, array: Any, row: Any, strip: Any, lanes: Any) -> None:
    """Set `array[row, strip] = lanes`."""
    builder.store(lanes, _address(builder, array, row, strip), align=4)


@_instruction(_lanes)
def fill(builder: Any, number: Any) -> Any:
    """Return lanes that all hold `number`."""
    first = builder.insert_element(_ZEROS, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, _ZEROS, ir.VectorType(ir.IntType(32), LANES)(None))


@_instruction(_lanes)
def where_positive(builder: Any, test: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where `test` is above zero, and `otherwise` in the rest."""
    return builder.select(builder.fcmp_ordered(">", test, _ZEROS), then, otherwise)


@_instruction(types.float32)
def total(builder: Any, lanes: Any) -> Any:
    """Return the sum of the lanes."""
    kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
    add = cgutils.get_or_insert_function(
        builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f32"
    )
    return builder.call(add, [ir.FloatType()(0), lanes], fastmath=["reassoc"])


def _define_operator(operation: Any, name: str) -> None:
    apply = _instruction(_lanes)(
        lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])
    )
    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.mul, "fmul")
