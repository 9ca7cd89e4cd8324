"""Elementwise nodes, with NumPy's broadcasting and with promotion of types."""

from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Array, refuse_lazy_negation
from ._errors import InvalidArgumentError
from ._node import Result, apply, size, source
from ._types import Type, promote

Term: TypeAlias = Result | float
"""A Python number has no type of its own: it takes that of the value beside it."""

Eltwise = IntEnum(
    "Eltwise",
    "RELU LINEAR CLIP TANH SIGMOID ABS SQUARE SQRT EXP LOG POW ELU SOFTPLUS GELU_ERF GELU_TANH "
    "SWISH MISH HARDSIGMOID HARDSWISH ROUND",
    start=0,
)
Binary = IntEnum("Binary", "ADD SUB MUL DIV MAX MIN EQ NE LT LE GT GE", start=256)

_COMMUTATIVE = {Binary.ADD, Binary.MUL, Binary.MAX, Binary.MIN, Binary.EQ, Binary.NE}


def _from_dlpack(array: Array) -> NDArray[Any]:
    refuse_lazy_negation(array)
    try:
        return np.from_dlpack(array)
    except (RuntimeError, BufferError):  # NumPy lacks bfloat16 and float8, so a plan copies them
        from ._plan import Plan
        from ._value import Value

        value = Value(source(_native.describe_array(array)))
        copy: NDArray[Any] = Plan(value, value)(array)
        return copy


def constant(array: Array) -> Result:
    """A copy. NumPy's default float64 and its wide integers are narrowed to 32 bits."""
    is_foreign = hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray)
    given = _from_dlpack(array) if is_foreign else np.asanyarray(array)
    if given.dtype == np.float64:
        given = given.astype(np.float32)
    elif given.dtype.kind in "iu" and given.dtype.itemsize > 1:
        narrow = given.astype(np.int32)
        if (narrow != given).any():
            raise InvalidArgumentError("an integer constant does not fit in int32")
        given = narrow
    elif given.dtype == object:
        raise TypeError(f"cannot make a constant of this {type(array).__name__}")
    copy = given.copy(order="K")
    return source(_native.describe_array(copy), copy)


def convert(src: Result, type_: Type, saturate: bool = False) -> Result:
    if src.type == type_ and not saturate:
        return src
    return apply(lambda graph, _, ids: _native.convert(graph, ids[0], type_, saturate), [src])[0]


def to_float(src: Result) -> Result:
    return src if src.type.is_float else convert(src, Type.F32)


def eltwise(src: Result, op: Eltwise, alpha: float = 0, beta: float = 0) -> Result:
    """Integers become f32 first."""
    operands = [to_float(src)]
    return apply(lambda graph, _, ids: _native.eltwise(graph, ids[0], op, alpha, beta), operands)[0]


def _result_type(a: Term, b: Term) -> Type:
    types = [term.type for term in (a, b) if isinstance(term, Result)]
    type_ = promote(types[0], types[-1]) if types else Type.S32
    has_fraction = isinstance(a, float) or isinstance(b, float)
    return Type.F32 if has_fraction and not type_.is_float else type_


def _operands(a: Term, b: Term, type_: Type) -> list[Result]:
    """A node has its first operand's type, and is exact on integers only if both are s32."""
    wide = Type.F32 if type_.is_float else Type.S32
    first, second = (
        term if isinstance(term, Result) else constant(float(term) if type_.is_float else term)
        for term in (a, b)
    )
    if first.type != type_:
        first = convert(first, wide)
    return [first, convert(second, wide) if first.type == Type.S32 else second]


def _as_linear(op: Binary, a: Term, b: Term) -> Result | None:
    """A pool applies this form in its registers. Adding -0 changes nothing, not even a -0."""
    value, number = (a, b) if isinstance(a, Result) else (b, a)
    if not isinstance(value, Result) or isinstance(number, Result):
        return None
    if op == Binary.MUL:
        return eltwise(value, Eltwise.LINEAR, number, -0.0)
    if op == Binary.ADD:
        return eltwise(value, Eltwise.LINEAR, 1, number)
    if op == Binary.SUB:
        alpha, beta = (1, -float(number)) if value is a else (-1, number)
        return eltwise(value, Eltwise.LINEAR, alpha, beta)
    return None


def _weight(term: Term) -> int:
    return size(term.shape) if isinstance(term, Result) else 0


def binary(op: Binary, a: Term, b: Term, *, truncate: bool = False) -> Result:
    """Integers are divided as f32, unless `truncate`."""
    type_ = _result_type(a, b)
    if op == Binary.DIV and not truncate and not type_.is_float:
        type_ = Type.F32
    if type_.is_float and (linear := _as_linear(op, a, b)):
        return linear
    if op in _COMMUTATIVE and _weight(b) > _weight(a):  # the first operand gives the layout
        a, b = b, a
    operands = _operands(a, b, type_)
    made = apply(lambda graph, _, ids: _native.binary(graph, ids[0], ids[1], op), operands)
    return convert(made[0], type_)


def select(condition: Result, a: Term, b: Term) -> Result:
    type_ = _result_type(a, b)
    operands = [condition, *_operands(a, b, type_)]
    return convert(apply(lambda graph, _, ids: _native.where(graph, *ids), operands)[0], type_)


def _scaling(src: Result, scale: Term, zero_point: Term | None) -> list[Result]:
    terms = [scale if isinstance(scale, Result) else constant(float(scale))]
    if zero_point is not None:
        terms.append(zero_point if isinstance(zero_point, Result) else constant(zero_point))
    return [src, *terms]


def quantize(src: Result, scale: Term, zero_point: Term | None, type_: Type) -> Result:
    return apply(
        lambda graph, _, ids: _native.quantize(graph, type_, *[*ids, 0][:3]),
        _scaling(src, scale, zero_point),
    )[0]


def dequantize(src: Result, scale: Term, zero_point: Term | None) -> Result:
    return apply(
        lambda graph, _, ids: _native.dequantize(graph, *[*ids, 0][:3]),
        _scaling(src, scale, zero_point),
    )[0]
