"""Casts and quantization."""

import math

import numpy as np
from onnx import TensorProto

from .._arrays import Shape
from .._errors import InvalidArgumentError, UnsupportedError
from .._types import BOOL, F32, DType
from .._value import Value
from .._views import check_axis
from ._dtypes import ALL, FLOAT8S, INTEGERS, NARROW_FLOATS, S32, U8, dtype_of, name_of
from ._integers import truncated, wrapped
from ._node import Lowering, Node, Operator, same
from ._operands import Known, Operand, from_axis, repeated, replaced

_QUANTIZED = FLOAT8S | {dtype for dtype in INTEGERS if dtype.itemsize <= 2}


def _supported(what: str, dtype: DType, supported: frozenset[DType]) -> DType:
    if dtype not in supported:
        raise UnsupportedError(f"type {name_of(dtype)} is not supported for {what}")
    return dtype


def _cast_to(node: Node, to: DType) -> Lowering:
    if node.dtype(0) == to and to not in FLOAT8S:
        return Lowering([to], same, arity=1)
    source = node.dtype(0, ALL)
    _supported("the result", to, ALL)
    saturate = to in FLOAT8S and bool(node.attributes.get("saturate", 1))

    def build(x: Operand) -> Value | Known:
        if 0 in x.shape:
            return Known(np.empty(x.shape, to))
        if to not in INTEGERS or source == BOOL:
            return x.value.astype(to, saturate=saturate)
        return wrapped(x.value, to) if source in INTEGERS else truncated(x.value, to)

    return Lowering([to], build, arity=1)


def _cast(node: Node) -> Lowering:
    to = node.attributes["to"]
    if isinstance(to, str):  # version 1
        if to not in TensorProto.DataType.keys():  # noqa: SIM118
            raise UnsupportedError(f"type {to} is not supported for the result")
        to = TensorProto.DataType.Value(to)
    return _cast_to(node, dtype_of(to))


def _by_blocks(parameter: Operand, shape: Shape, axis: int, block: int) -> Value:
    blocks = -(-shape[axis] // block)
    if block < 0 or parameter.shape != replaced(shape, axis, blocks):
        raise InvalidArgumentError(
            f"a scale or zero point of shape {parameter.shape} for block_size {block} in {shape}"
        )
    whole = repeated(parameter, axis, min(block, shape[axis]), interleave=True)
    return whole.take(axis, range(shape[axis])).value


def _spread(node: Node, parameter: Operand, x: Operand) -> Value:
    """A scale or a zero point: for the whole tensor, or for each place or block along `axis`."""
    if math.prod(parameter.shape) == 1:
        return parameter.reshape(()).value
    axis = check_axis(node.attributes.get("axis", 1), len(x.shape))
    if block := node.attributes.get("block_size"):
        return _by_blocks(parameter, x.shape, axis, block)
    if parameter.shape != (x.shape[axis],):
        raise InvalidArgumentError(
            f"a scale or zero point of shape {parameter.shape} for axis {axis} of {x.shape}"
        )
    return from_axis(parameter, axis, len(x.shape))


def _zero_point(node: Node, given: Operand | None, x: Operand) -> Value | None:
    if given is None or (isinstance(given, Known) and not given.elements.astype(F32).any()):
        return None
    return _spread(node, given, x)


def _type_attribute(node: Node, name: str, default: DType) -> DType:
    return dtype_of(node.attributes[name]) if node.attributes.get(name) else default


def _quantize(node: Node) -> Lowering:
    node.dtype(0, NARROW_FLOATS | {S32})
    precision = _type_attribute(node, "precision", node.dtype(1, NARROW_FLOATS))
    _supported("precision", precision, NARROW_FLOATS)
    to = _type_attribute(node, "output_dtype", node.dtype(2) if node.input(2) else U8)
    _supported("y", to, _QUANTIZED)
    if node.input(2) and node.dtype(2) != to:
        raise InvalidArgumentError(f"output_dtype is {name_of(to)}, but y_zero_point is not")

    def build(x: Operand, y_scale: Operand, y_zero_point: Operand | None = None) -> Value:
        real, scale = x.value.astype(precision), _spread(node, y_scale, x).astype(precision)
        zero = _zero_point(node, y_zero_point, x)
        if to in FLOAT8S:
            shifted = real / scale if zero is None else real / scale + zero.astype(F32)
            return shifted.astype(to, saturate=bool(node.attributes.get("saturate", 1)))
        if precision == F32:
            return real.quantize(scale, zero, to)
        return (real / scale).quantize(1, zero, to)  # the quotient is rounded to `precision` first

    return Lowering([to], build)


def _dequantize(node: Node) -> Lowering:
    node.dtype(0, _QUANTIZED | {S32})
    to = _supported(
        "y", _type_attribute(node, "output_dtype", node.dtype(1, NARROW_FLOATS)), NARROW_FLOATS
    )

    def build(x: Operand, x_scale: Operand, x_zero_point: Operand | None = None) -> Value:
        scale, zero = _spread(node, x_scale, x), _zero_point(node, x_zero_point, x)
        return x.value.dequantize(scale.astype(F32), zero).astype(to)

    return Lowering([to], build)


OPERATORS: dict[str, Operator] = {
    "Cast": _cast,
    "CastLike": lambda node: _cast_to(node, node.dtype(1)),
    "DequantizeLinear": _dequantize,
    "QuantizeLinear": _quantize,
}
