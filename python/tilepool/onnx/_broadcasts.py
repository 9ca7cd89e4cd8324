"""Elementwise ops of several tensors, which broadcast."""

import functools
import math
from collections.abc import Callable

import numpy as np

from .._arithmetic import binary
from .._enums import Binary
from .._errors import InvalidArgumentError, UnsupportedError
from .._graph import constant, where
from .._value import Value, to_term
from ._dtypes import BOOL, F32, FLOATS, NUMBERS, S32, U8
from ._integers import wrapped
from ._node import Lowering, Node, Operator, axis_among
from ._operands import Known, Operand, from_axis


def _second(node: Node, a: Operand, b: Operand) -> Value:
    """Before version 7, `axis` says where the second operand starts among the first's axes."""
    if not node.attributes.get("broadcast") or "axis" not in node.attributes or not b.shape:
        return b.value
    axis = axis_among(node.attributes["axis"], len(a.shape))
    if axis + len(b.shape) > len(a.shape) and set(b.shape) != {1}:
        raise InvalidArgumentError(f"shape {b.shape} does not fit {a.shape} from axis {axis}")
    return from_axis(b, axis, len(a.shape))


def _as_number(operand: Operand, other: Operand) -> float | None:
    """A lone constant, which a pool can then apply in its registers."""
    if not isinstance(operand, Known) or isinstance(other, Known):
        return None
    if operand.elements.size != 1 or len(operand.shape) > len(other.shape):
        return None
    number = float(operand.elements.item())
    return number if math.isfinite(number) else None


def _arithmetic(op: Binary) -> Operator:
    def lower(node: Node) -> Lowering:
        dtype = node.dtype(0, NUMBERS)

        def on_floats(a: Operand, b: Operand) -> Value:
            left, right = _as_number(a, b), _as_number(b, a)
            first = a.value if left is None else left
            second = _second(node, a, b) if right is None else right
            return Value(binary(op, to_term(first), to_term(second)))

        def on_integers(a: Operand, b: Operand) -> Value:
            first, second = a.value.astype(S32), _second(node, a, b).astype(S32)
            return wrapped(Value(binary(op, first._node, second._node, truncate=True)), dtype)

        return Lowering([dtype], on_floats if dtype in FLOATS else on_integers)

    return lower


def _comparison(op: Binary) -> Operator:
    def lower(node: Node) -> Lowering:
        def build(a: Operand, b: Operand) -> Value:
            return Value(binary(op, a.value._node, _second(node, a, b)._node)).astype(U8)

        node.dtype(0, NUMBERS | {BOOL})
        return Lowering([BOOL], build)

    return lower


def _extreme(pick: Callable[[Value, Value], Value]) -> Operator:
    def build(*operands: Operand) -> Value:
        return functools.reduce(pick, (each.value for each in operands))

    return lambda node: Lowering([node.dtype(0, NUMBERS)], build)


def _sum(is_mean: bool) -> Operator:
    def build(first: Operand, *others: Operand) -> Value:
        total = sum((each.value for each in others), start=first.value.astype(F32))
        return (total / (1 + len(others)) if is_mean else total).astype(first.value.dtype)

    return lambda node: Lowering([node.dtype(0, FLOATS)], build)


def _where(node: Node) -> Lowering:
    dtype = node.dtype(1, NUMBERS | {BOOL})
    return Lowering([dtype], lambda condition, a, b: where(condition.value, a.value, b.value))


# Folding a mean into the bias rounds it there. Up to this many deviations, that costs 2e-6 of one.
_MAX_FOLDED_DEVIATIONS = 16


def _batch_normalization(node: Node) -> Lowering:
    attributes, dtype = node.attributes, node.dtype(0, FLOATS)
    if attributes.get("training_mode") or not attributes.get("is_test", 1) or any(node.outputs[1:]):
        raise UnsupportedError("training mode is not supported")
    epsilon: float = attributes["epsilon"]
    if not all(map(node.is_constant, range(1, 5))):
        for place in range(1, 5):
            node.dtype(place, FLOATS)

    def build(x: Operand, *statistics: Operand) -> Value:
        ndim, channels = len(x.shape), x.shape[1:2] or (1,)
        shapes = [channels] if attributes.get("spatial", 1) else [channels, x.shape[1:]]
        for each in statistics:
            if each.shape not in shapes:
                raise InvalidArgumentError(f"a parameter of shape {each.shape} for X of {x.shape}")
        wide = x.value.astype(F32)
        known = [each.elements for each in statistics if isinstance(each, Known)]
        if len(known) < len(statistics):
            scale, bias, mean, variance = (from_axis(s, 1, ndim).astype(F32) for s in statistics)
            return ((wide - mean) * (scale / (variance + epsilon).sqrt()) + bias).astype(dtype)
        scales, biases, means, variances = (
            each.astype(np.float64).reshape(each.shape + (1,) * (ndim - 1 - each.ndim))
            for each in known
        )
        with np.errstate(all="ignore"):
            factors = scales / np.sqrt(variances + epsilon)
            if (abs(means) > _MAX_FOLDED_DEVIATIONS * np.sqrt(variances + epsilon)).any():
                return ((wide - constant(means)) * constant(factors) + constant(biases)).astype(
                    dtype
                )
            return (wide * constant(factors) + constant(biases - means * factors)).astype(dtype)

    return Lowering([dtype], build)


OPERATORS: dict[str, Operator] = {
    "Add": _arithmetic(Binary.ADD),
    "BatchNormalization": _batch_normalization,
    "Div": _arithmetic(Binary.DIV),
    "Equal": _comparison(Binary.EQ),
    "Greater": _comparison(Binary.GT),
    "GreaterOrEqual": _comparison(Binary.GE),
    "Less": _comparison(Binary.LT),
    "LessOrEqual": _comparison(Binary.LE),
    "Max": _extreme(Value.maximum),
    "Mean": _sum(is_mean=True),
    "Min": _extreme(Value.minimum),
    "Mul": _arithmetic(Binary.MUL),
    "Sub": _arithmetic(Binary.SUB),
    "Sum": _sum(is_mean=False),
    "Where": _where,
}
