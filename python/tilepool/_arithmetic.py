"""Elementwise nodes, with NumPy's broadcasting and with promotion of types."""

from __future__ import annotations

import ctypes
import functools
import math
import struct
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Array, as_array, is_dask
from ._enums import Binary, Eltwise, Type
from ._errors import InvalidArgumentError, UnsupportedError
from ._node import MEMO_SIZE, Node, apply, source
from ._types import DTYPES, FLOATS, UNSIGNED, WIDE, WIDE_INTEGERS, promote

NodeOrNumber: TypeAlias = Node | float
"""A Python number has no type of its own: it takes that of the value beside it."""

_COMMUTATIVE = {number for number, is_commutative in _native.BINARY_OPS.values() if is_commutative}
_LINEAR = {Binary.ADD, Binary.SUB, Binary.MUL}
_ARITHMETIC = _LINEAR | {Binary.DIV}
_RANGES = {
    type_: range(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    for type_, dtype in DTYPES.items()
    if dtype.kind in "iu"
}
_ALPHA_BETA = struct.Struct("dd")  # as numbers, the two zeros would be equal, and NaNs never


def elements_of(array: Array) -> NDArray[Any]:
    if is_dask(array):
        raise TypeError("a dask array cannot be a constant; pass it as an argument, or compute it")
    elements: NDArray[Any] = as_array(array)
    return elements


def exact_constant(array: Array, type_: Type | None = None) -> Node:
    """A copy, which keeps its type unless it is given another."""
    given = elements_of(array)
    copy = given.astype(given.dtype if type_ is None else DTYPES[type_], order="K")
    return source(_native.describe_array(copy), copy)


def constant(array: Array, beside: Type | None = None) -> Node:
    """A copy. The wide types, NumPy's defaults, are narrowed to 32 bits but beside a wide one."""
    given = elements_of(array)
    if beside in WIDE:
        return exact_constant(given)
    if given.dtype == np.float64:
        return exact_constant(given, Type.F32)
    if given.dtype.kind not in "iu" or given.dtype.itemsize < 4:
        return exact_constant(given)
    narrow = exact_constant(given, Type.S32)
    if np.any(narrow.constant != given):
        raise InvalidArgumentError(
            "an integer constant does not fit in int32; give tilepool.constant a dtype"
        )
    return narrow


@functools.lru_cache(MEMO_SIZE, typed=True)
def _scalar(number: float, _sign: float, type_: Type) -> Node:
    if type_ in FLOATS:
        return exact_constant(float(number), type_)
    if type_ in _RANGES and int(number) not in _RANGES[type_]:
        raise InvalidArgumentError(f"{number} does not fit in {DTYPES[type_]}; write a float")
    return exact_constant(number, type_)


def _as_node(operand: NodeOrNumber, type_: Type) -> Node:
    """The sign tells the two zeros apart, which are equal as keys."""
    return (
        operand if isinstance(operand, Node) else _scalar(operand, math.copysign(1, operand), type_)
    )


def _convert(graph: _native.Graph, _rank: int, ids: list[int], type_: Type, saturate: bool) -> int:
    return _native.convert(graph, ids[0], type_, saturate)


def convert(src: Node, type_: Type, saturate: bool = False) -> Node:
    if src.traits.type == type_ and not saturate:
        return src
    return apply((_convert, type_, bool(saturate)), (src,))


def unconverted(node: Node) -> Node:
    """The source of a conversion, or else the node itself."""
    return node.operands[0] if node.op[0] is _convert else node


def as_number(src: Node) -> Node:
    """In arithmetic, a bool counts as uint8."""
    return convert(src, Type.U8) if src.traits.type == Type.BOOL else src


def _is_float32(number: float) -> bool:
    """Whether it passes unchanged as an op's alpha or beta."""
    return ctypes.c_float(number).value == number or math.isnan(number)


def _eltwise(graph: _native.Graph, _rank: int, ids: list[int], op: Eltwise, bits: bytes) -> int:
    return _native.eltwise(graph, ids[0], op, *_ALPHA_BETA.unpack(bits))


def eltwise(src: Node, op: Eltwise, alpha: float = 0, beta: float = 0) -> Node:
    """Integers become f32 first."""
    try:
        bits = _ALPHA_BETA.pack(alpha, beta)
    except struct.error:
        raise TypeError(f"{op.name.lower()} takes numbers, not {alpha!r} and {beta!r}") from None
    if src.traits.type == Type.F64 and not (_is_float32(alpha) and _is_float32(beta)):
        raise UnsupportedError(
            f"{op.name.lower()} would round its parameter to float32; use x.astype(np.float32)"
        )
    operand = src if src.traits.type in FLOATS else convert(src, Type.F32)
    return apply((_eltwise, op, bits), (operand,))


def _result_type(a: NodeOrNumber, b: NodeOrNumber) -> Type:
    if isinstance(a, Node) and isinstance(b, Node):
        return promote(a.traits.type, b.traits.type)
    value = a if isinstance(a, Node) else b
    type_ = value.traits.type if isinstance(value, Node) else Type.S32
    if type_ in FLOATS:
        return type_
    if isinstance(a, float) or isinstance(b, float):
        return _float_for(type_)
    is_mask = isinstance(a, bool) or isinstance(b, bool)
    return Type.U8 if type_ == Type.BOOL and not is_mask else type_


def _float_for(integer: Type) -> Type:
    return Type.F64 if integer in WIDE_INTEGERS else Type.F32


def _holds(type_: Type, operand: NodeOrNumber) -> bool:
    """Beside a number of its own type, a narrow integer is computed in narrow lanes."""
    return isinstance(operand, int) and int(operand) in _RANGES.get(type_, ())


def _operands(a: NodeOrNumber, b: NodeOrNumber, type_: Type) -> tuple[Node, Node]:
    """A node has its first operand's type, and is exact on integers only if both are s32.

    Operands of a result that is wide or a bool both have its type.
    """
    if type_ in WIDE or type_ == Type.BOOL:
        return convert(_as_node(a, type_), type_), convert(_as_node(b, type_), type_)
    common = Type.F32 if type_ in FLOATS else Type.S32
    first, second = (
        _as_node(operand, type_ if _holds(type_, operand) else common) for operand in (a, b)
    )
    if first.traits.type != type_:
        is_mask = first.traits.type == Type.BOOL
        first = convert(first, type_ if is_mask else common)
    if first.traits.type == Type.S32 or second.traits.type in WIDE_INTEGERS:
        second = convert(second, common)
    return first, as_number(second)


def _as_linear(op: Binary, value: Node, number: float, is_first: bool) -> Node:
    """A pool applies this form in its registers. Adding -0 changes nothing, not even a -0."""
    if op == Binary.MUL:
        return eltwise(value, Eltwise.LINEAR, number, -0.0)
    if op == Binary.ADD:
        return eltwise(value, Eltwise.LINEAR, 1, number)
    alpha, beta = (1, -float(number)) if is_first else (-1, number)
    return eltwise(value, Eltwise.LINEAR, alpha, beta)


def _refuse_negation(op: Binary, number: float, is_first: bool) -> None:
    """A negated unsigned value would saturate to zeros, whatever it holds."""
    if (op == Binary.MUL and number < 0) or (op == Binary.SUB and number <= 0 and not is_first):
        raise InvalidArgumentError(
            "an unsigned or bool value cannot be negated; use min_pool for the minimum of each "
            "window, ~x for a mask, or else convert it with x.astype(np.int32)"
        )


def refuse_wide_integers(type_: Type) -> None:
    if type_ in WIDE_INTEGERS:
        raise UnsupportedError(
            f"{DTYPES[type_]} has minima and maxima, but no sums or averages; convert it with "
            "astype(np.float64) or astype(np.int32)"
        )


def _binary(graph: _native.Graph, _rank: int, ids: list[int], op: Binary) -> int:
    return _native.binary(graph, ids[0], ids[1], op)


def binary(op: Binary, a: NodeOrNumber, b: NodeOrNumber, truncate: bool = False) -> Node:
    """Integers are divided as f32, unless `truncate`."""
    type_ = _result_type(a, b)
    if type_ not in FLOATS and op in _ARITHMETIC:
        if op == Binary.DIV and not truncate:
            type_ = _float_for(type_)
        elif type_ == Type.BOOL:
            type_ = Type.U8
    if isinstance(a, Node) and isinstance(b, Node):
        is_second_larger = b.traits.size > a.traits.size
        if type_ in UNSIGNED and a.constant is not None and a.constant.ndim == 0:
            _refuse_negation(op, int(a.constant), is_first=False)
    else:
        is_second_larger = isinstance(b, Node)
        value, number = (b, a) if is_second_larger else (a, b)
        if op in _LINEAR and isinstance(value, Node) and not isinstance(number, Node):
            if type_ in FLOATS and type_ != Type.F64:
                return _as_linear(op, value, number, value is a)
            if type_ in UNSIGNED:
                _refuse_negation(op, number, value is a)
    if is_second_larger and op in _COMMUTATIVE:  # the first operand gives the layout
        a, b = b, a
    return convert(apply((_binary, op), _operands(a, b, type_)), type_)


def _as_mask(operand: NodeOrNumber) -> Node:
    if not isinstance(operand, Node) and operand not in (0, 1):
        raise InvalidArgumentError(
            f"it is logical, not bitwise, so {operand} must be True or False"
        )
    return convert(_as_node(operand, Type.BOOL), Type.BOOL)


def logical(op: Binary, a: NodeOrNumber, b: NodeOrNumber) -> Node:
    return binary(op, _as_mask(a), _as_mask(b))


def logical_not(src: Node) -> Node:
    return apply((_eltwise, Eltwise.NOT, _ALPHA_BETA.pack(0, 0)), (_as_mask(src),))


def wrapping_sub(a: Node, b: NodeOrNumber) -> Node:
    type_ = a.traits.type
    is_alike = b.traits.type == type_ if isinstance(b, Node) else isinstance(b, int)
    if type_ in FLOATS or type_ == Type.BOOL or not is_alike:
        other = DTYPES[b.traits.type] if isinstance(b, Node) else b
        raise InvalidArgumentError(
            f"it needs integers of one type, not {DTYPES[type_]} and {other}; use astype"
        )
    return apply((_binary, Binary.SUB_WRAP), (a, _as_node(b, type_)))


def _where(graph: _native.Graph, _rank: int, ids: list[int]) -> int:
    return _native.where(graph, *ids)


def where(condition: Node, a: NodeOrNumber, b: NodeOrNumber) -> Node:
    type_ = _result_type(a, b)
    is_untyped = not isinstance(a, Node) and not isinstance(b, Node)
    if is_untyped and type_ == Type.F32 and condition.traits.type == Type.F64:
        type_ = Type.F64
    if condition.traits.type in WIDE:
        condition = convert(condition, Type.BOOL)
    return convert(apply((_where,), (condition, *_operands(a, b, type_))), type_)


def _scaling(src: Node, scale: NodeOrNumber, zero_point: NodeOrNumber | None) -> tuple[Node, ...]:
    operands = as_number(src), _as_node(scale, Type.F32)
    if zero_point is None:
        return operands
    return *operands, _as_node(zero_point, Type.F32 if isinstance(zero_point, float) else Type.S32)


def _quantize(graph: _native.Graph, _rank: int, ids: list[int], type_: Type) -> int:
    return _native.quantize(graph, type_, *[*ids, 0][:3])


def quantize(src: Node, scale: NodeOrNumber, zero_point: NodeOrNumber | None, type_: Type) -> Node:
    return apply((_quantize, type_), _scaling(src, scale, zero_point))


def _dequantize(graph: _native.Graph, _rank: int, ids: list[int]) -> int:
    return _native.dequantize(graph, *[*ids, 0][:3])


def dequantize(src: Node, scale: NodeOrNumber, zero_point: NodeOrNumber | None) -> Node:
    return apply((_dequantize,), _scaling(src, scale, zero_point))
