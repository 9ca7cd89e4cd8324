"""Elementwise nodes, with NumPy's broadcasting and with promotion of types."""

from __future__ import annotations

import functools
import math
import struct
from typing import TypeAlias

import numpy as np

from . import _native
from ._arrays import Array, from_dlpack
from ._enums import Binary, Eltwise, Type
from ._errors import InvalidArgumentError
from ._node import MEMO_SIZE, Node, apply, source
from ._types import FLOATS, promote

Term: TypeAlias = Node | float
"""A Python number has no type of its own: it takes that of the value beside it."""

_COMMUTATIVE = {number for number, is_commutative in _native.BINARY_OPS.values() if is_commutative}
_LINEAR = {Binary.ADD, Binary.SUB, Binary.MUL}
_ALPHA_BETA = struct.Struct("dd")  # as numbers, the two zeros would be equal, and NaNs never


def constant(array: Array, holds_indices: bool = False) -> Node:
    """A copy. NumPy's default float64 and its wide integers are narrowed to 32 bits.

    Indices keep their type, which their format decides.
    """
    is_foreign = hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray)
    given = from_dlpack(array) if is_foreign else np.asanyarray(array)
    if given.dtype == np.float64:
        given = given.astype(np.float32)
    elif given.dtype.kind in "iu" and given.dtype.itemsize > 1 and not holds_indices:
        narrow = given.astype(np.int32)
        if (narrow != given).any():
            raise InvalidArgumentError("an integer constant does not fit in int32")
        given = narrow
    elif given.dtype == object:
        raise TypeError(f"cannot make a constant of this {type(array).__name__}")
    copy = given.copy(order="K")
    return source(_native.describe_array(copy), copy)


@functools.lru_cache(MEMO_SIZE, typed=True)
def _scalar(number: float, _sign: float) -> Node:
    return constant(number)


def _as_node(term: Term, is_float: bool = False) -> Node:
    """The sign tells the two zeros apart, which are equal as keys."""
    if isinstance(term, Node):
        return term
    return _scalar(float(term) if is_float else term, math.copysign(1, term))


def _convert(graph: _native.Graph, _rank: int, ids: list[int], type_: Type, saturate: bool) -> int:
    return _native.convert(graph, ids[0], type_, saturate)


def convert(src: Node, type_: Type, saturate: bool = False) -> Node:
    if src.traits.type == type_ and not saturate:
        return src
    return apply((_convert, type_, bool(saturate)), (src,))


def _eltwise(graph: _native.Graph, _rank: int, ids: list[int], op: Eltwise, bits: bytes) -> int:
    return _native.eltwise(graph, ids[0], op, *_ALPHA_BETA.unpack(bits))


def eltwise(src: Node, op: Eltwise, alpha: float = 0, beta: float = 0) -> Node:
    """Integers become f32 first."""
    try:
        bits = _ALPHA_BETA.pack(alpha, beta)
    except struct.error:
        raise TypeError(f"{op.name.lower()} takes numbers, not {alpha!r} and {beta!r}") from None
    operand = src if src.traits.type in FLOATS else convert(src, Type.F32)
    return apply((_eltwise, op, bits), (operand,))


def _result_type(a: Term, b: Term) -> Type:
    if isinstance(a, Node) and isinstance(b, Node):
        return promote(a.traits.type, b.traits.type)
    value = a if isinstance(a, Node) else b
    type_ = value.traits.type if isinstance(value, Node) else Type.S32
    if type_ in FLOATS or not (isinstance(a, float) or isinstance(b, float)):
        return type_
    return Type.F32


def _operands(a: Term, b: Term, type_: Type) -> tuple[Node, Node]:
    """A node has its first operand's type, and is exact on integers only if both are s32."""
    is_float = type_ in FLOATS
    first, second = _as_node(a, is_float), _as_node(b, is_float)
    if first.traits.type != type_:
        first = convert(first, Type.F32 if is_float else Type.S32)
    if not is_float and first.traits.type == Type.S32:
        second = convert(second, Type.S32)
    return first, second


def _as_linear(op: Binary, value: Node, number: float, is_first: bool) -> Node:
    """A pool applies this form in its registers. Adding -0 changes nothing, not even a -0."""
    if op == Binary.MUL:
        return eltwise(value, Eltwise.LINEAR, number, -0.0)
    if op == Binary.ADD:
        return eltwise(value, Eltwise.LINEAR, 1, number)
    alpha, beta = (1, -float(number)) if is_first else (-1, number)
    return eltwise(value, Eltwise.LINEAR, alpha, beta)


def _refuse_negation(op: Binary, number: float, is_first: bool) -> None:
    """Of a uint8 value, whose result would saturate to zeros whatever it holds."""
    if (op == Binary.MUL and number < 0) or (op == Binary.SUB and number <= 0 and not is_first):
        raise InvalidArgumentError(
            "a uint8 or bool value cannot be negated; for the minimum of each window use "
            "255 - (255 - x).max_pool(...), or else convert it with x.astype(np.int32)"
        )


def _binary(graph: _native.Graph, _rank: int, ids: list[int], op: Binary) -> int:
    return _native.binary(graph, ids[0], ids[1], op)


def binary(op: Binary, a: Term, b: Term, truncate: bool = False) -> Node:
    """Integers are divided as f32, unless `truncate`."""
    type_ = _result_type(a, b)
    if type_ not in FLOATS and op == Binary.DIV and not truncate:
        type_ = Type.F32
    if isinstance(a, Node) and isinstance(b, Node):
        is_second_larger = b.traits.size > a.traits.size
        if type_ == Type.U8 and a.constant is not None and a.constant.ndim == 0:
            _refuse_negation(op, int(a.constant), is_first=False)
    else:
        is_second_larger = isinstance(b, Node)
        value, number = (b, a) if is_second_larger else (a, b)
        if op in _LINEAR and isinstance(value, Node) and not isinstance(number, Node):
            if type_ in FLOATS:
                return _as_linear(op, value, number, value is a)
            if type_ == Type.U8:
                _refuse_negation(op, number, value is a)
    if is_second_larger and op in _COMMUTATIVE:  # the first operand gives the layout
        a, b = b, a
    return convert(apply((_binary, op), _operands(a, b, type_)), type_)


def _select(graph: _native.Graph, _rank: int, ids: list[int]) -> int:
    return _native.where(graph, *ids)


def select(condition: Node, a: Term, b: Term) -> Node:
    type_ = _result_type(a, b)
    return convert(apply((_select,), (condition, *_operands(a, b, type_))), type_)


def _scaling(src: Node, scale: Term, zero_point: Term | None) -> tuple[Node, ...]:
    operands = src, _as_node(scale, is_float=True)
    return operands if zero_point is None else (*operands, _as_node(zero_point))


def _quantize(graph: _native.Graph, _rank: int, ids: list[int], type_: Type) -> int:
    return _native.quantize(graph, type_, *[*ids, 0][:3])


def quantize(src: Node, scale: Term, zero_point: Term | None, type_: Type) -> Node:
    return apply((_quantize, type_), _scaling(src, scale, zero_point))


def _dequantize(graph: _native.Graph, _rank: int, ids: list[int]) -> int:
    return _native.dequantize(graph, *[*ids, 0][:3])


def dequantize(src: Node, scale: Term, zero_point: Term | None) -> Node:
    return apply((_dequantize,), _scaling(src, scale, zero_point))
