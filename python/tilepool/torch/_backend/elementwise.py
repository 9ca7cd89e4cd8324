"""Rules for elementwise ops. Integers wrap in PyTorch and saturate here, so they only convert."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch

from ..._errors import UnsupportedError
from ..._graph import where
from ..._value import Value
from .rules import rule
from .terms import Operand, Term, broadcast_shape, constant, converted, expanded, with_ndim

aten, prims = torch.ops.aten, torch.ops.prims

COMPARISONS = {
    getattr(getattr(aten, name), overload): getattr(operator, name)
    for name in ("eq", "ne", "lt", "le", "gt", "ge")
    for overload in ("Tensor", "Scalar")
}
"""They compute in their operands' dtype, and not in their result's."""


def need_floats(dtype: torch.dtype) -> None:
    if not dtype.is_floating_point or dtype.itemsize == 1:
        raise UnsupportedError(f"it computes in {dtype}")


def _map(function: Callable[..., Value], dtype: torch.dtype, *operands: Operand) -> Term:
    """Calls the function on values of one dtype and one number of axes."""
    shape = broadcast_shape(operands)
    terms = [each if isinstance(each, Term) else constant(each, dtype) for each in operands]
    values = [with_ndim(converted(term, dtype), len(shape)).value for term in terms]
    return Term(function(*values), shape)


def _in_opmath(function: Callable[..., Value], dtype: torch.dtype, *operands: Operand) -> Term:
    """As PyTorch, it computes 16-bit floats in float32, and rounds once."""
    need_floats(dtype)
    wide = torch.promote_types(dtype, torch.float32)
    rounded = [converted(x, dtype) if isinstance(x, Term) and x.ndim else x for x in operands]
    return converted(_map(function, wide, *rounded), dtype)


def _arithmetic(function: Callable[..., Value], dtype: torch.dtype, a: Operand, b: Operand) -> Term:
    """A number stays one, so that the library can fold it into the op."""
    if not isinstance(b, Term):
        return _in_opmath(lambda x: function(x, float(b)), dtype, a)
    if not isinstance(a, Term):
        first = constant(a, dtype).number  # PyTorch rounds this one to the dtype
        return _in_opmath(lambda x: function(first, x), dtype, b)
    return _in_opmath(function, dtype, a, b)


@rule("map", aten.add.Tensor, aten.add.Scalar)
def _add(dtype: torch.dtype, a: Operand, b: Operand, alpha: float) -> Term:
    return _arithmetic(lambda x, y: x + (y if alpha == 1 else y * alpha), dtype, a, b)


@rule("map", aten.sub.Tensor, aten.sub.Scalar)
def _sub(dtype: torch.dtype, a: Operand, b: Operand, alpha: float) -> Term:
    return _arithmetic(lambda x, y: x - (y if alpha == 1 else y * alpha), dtype, a, b)


@rule("map", aten.mul.Tensor, aten.mul.Scalar)
def _mul(dtype: torch.dtype, a: Operand, b: Operand) -> Term:
    if dtype == torch.bool:
        return _map(operator.and_, dtype, a, b)
    return _arithmetic(operator.mul, dtype, a, b)


@rule("map", aten.div.Tensor, aten.div.Scalar, prims.div.default)
def _div(dtype: torch.dtype, a: Operand, b: Operand) -> Term:
    if not isinstance(b, Term) and abs(math.frexp(b)[0]) == 0.5 and 2**-64 < abs(b) < 2**64:
        return _mul(dtype, a, 1 / b)  # which is exact for a power of 2, and faster
    return _arithmetic(operator.truediv, dtype, a, b)


# PyTorch's special cases, whose results at zeros and infinities are not all those of C's pow.
_POWERS: dict[float, Callable[[Value], Value]] = {
    1: lambda x: x,
    2: Value.square,
    3: lambda x: x * x * x,
    0.5: lambda x: x.sqrt(),
    -0.5: lambda x: 1.0 / x.sqrt(),
    -1: lambda x: 1.0 / x,
    -2: lambda x: 1.0 / x.square(),
}


@rule("map", aten.pow.Tensor_Scalar)
def _pow(dtype: torch.dtype, base: Term, exponent: float) -> Term:
    is_special = exponent in _POWERS and (dtype != torch.float16 or abs(exponent) != 0.5)
    return _in_opmath(_POWERS[exponent] if is_special else lambda x: x**exponent, dtype, base)


def _float_rule(function: Callable[..., Value], *ops: Any) -> None:
    rule("map", *ops)(lambda dtype, *operands: _in_opmath(function, dtype, *operands))


for _name in "abs", "exp", "log", "relu", "round", "sigmoid", "sqrt", "tanh":
    _float_rule(getattr(Value, _name), getattr(aten, _name).default)
_float_rule(operator.neg, aten.neg.default)
_float_rule(_POWERS[-1], aten.reciprocal.default)
_float_rule(_POWERS[-0.5], aten.rsqrt.default)
_float_rule(lambda x: (x > 0) - (x < 0), aten.sign.default)
_float_rule(Value.maximum, aten.maximum.default, aten.clamp_min.default, aten.clamp_min.Tensor)
_float_rule(Value.minimum, aten.minimum.default, aten.clamp_max.default, aten.clamp_max.Tensor)


def _comparison(function: Callable[[Value, Value], Value]) -> Callable[..., Term]:
    def build(dtype: torch.dtype, a: Operand, b: Operand) -> Term:
        need_floats(dtype)
        return converted(_map(function, dtype, a, b), torch.bool)

    return build


for _op, _function in COMPARISONS.items():
    rule("map", _op)(_comparison(_function))


def _logical_rule(function: Callable[..., Value], *ops: Any) -> None:
    def build(dtype: torch.dtype, *operands: Operand) -> Term:
        if dtype != torch.bool:
            raise UnsupportedError(f"it computes in {dtype}")
        return _map(function, dtype, *operands)

    rule("map", *ops)(build)


_logical_rule(operator.and_, aten.logical_and.default, aten.bitwise_and.Tensor)
_logical_rule(operator.or_, aten.logical_or.default, aten.bitwise_or.Tensor)
_logical_rule(operator.xor, aten.logical_xor.default, aten.bitwise_xor.Tensor)
_logical_rule(operator.invert, aten.logical_not.default, aten.bitwise_not.default)


@rule("map", aten.isnan.default)
def _isnan(dtype: torch.dtype, x: Term) -> Term:
    return converted(Term(x.value != x.value, x.shape), dtype)


@rule("map", aten.where.self)
def _where(dtype: torch.dtype, condition: Term, a: Term, b: Term) -> Term:
    shape = broadcast_shape([condition, a, b])
    terms = condition, converted(a, dtype), converted(b, dtype)
    return Term(where(*(with_ndim(term, len(shape)).value for term in terms)), shape)


@rule("map", prims.convert_element_type.default, aten.clone.default)
def _convert(dtype: torch.dtype, x: Term, *_: object) -> Term:
    result = converted(x, dtype)
    if result is not x and dtype != torch.bool:
        need_floats(dtype)
    return result


@rule("map", aten.copy.default, shape_only="self")
def _copy(dtype: torch.dtype, shape: list[int], source: Term, *_: object) -> Term:
    return expanded(_convert(dtype, source), shape)
