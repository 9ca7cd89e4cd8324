"""Elementwise ops of several tensors, which broadcast."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from .._arithmetic import binary
from .._enums import Binary
from .._errors import InvalidArgumentError, UnsupportedError
from .._graph import constant, where
from .._types import BOOL
from .._value import Value
from .._views import check_axis
from ._dtypes import FLOATS, INTEGERS, NUMBERS, precision_of
from ._integers import arithmetic, remainder, widened
from ._node import Lowering, Node, Operator
from ._operands import Known, Operand, broadcastable, from_axis


def _pair(node: Node, a: Operand, b: Operand) -> list[Value]:
    """Before version 7, `axis` says where the second operand starts among the first's axes."""
    if not node.attributes.get("broadcast") or "axis" not in node.attributes or not b.shape:
        return broadcastable(a.value, b.value)
    axis = check_axis(node.attributes["axis"], len(a.shape))
    if axis + len(b.shape) > len(a.shape) and set(b.shape) != {1}:
        raise InvalidArgumentError(f"shape {b.shape} does not fit {a.shape} from axis {axis}")
    return broadcastable(a.value, from_axis(b, axis, len(a.shape)))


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
            first, second = _pair(node, a, b)
            operands = (
                first._node if left is None else left,
                second._node if right is None else right,
            )
            return Value(binary(op, *operands))

        def on_integers(a: Operand, b: Operand) -> Value:
            return arithmetic(op, *_pair(node, a, b))

        return Lowering([dtype], on_floats if dtype in FLOATS else on_integers)

    return lower


def _mod(node: Node) -> Lowering:
    dtype = node.dtype(0, INTEGERS)

    def build(a: Operand, b: Operand) -> Value:
        dividend, divisor = map(widened, _pair(node, a, b))
        if dtype.kind == "u":
            return remainder(dividend, divisor).astype(dtype)
        # The lowest integer over -1 would saturate.
        rest = remainder(dividend, where(divisor == -1, 1, divisor))
        if not node.attributes["fmod"]:
            rest = where((rest != 0) & ((rest < 0) ^ (divisor < 0)), rest + divisor, rest)
        return rest.astype(dtype)

    return Lowering([dtype], build)


def _predicate(op: Binary) -> Operator:
    def lower(node: Node) -> Lowering:
        def build(a: Operand, b: Operand) -> Value:
            first, second = _pair(node, a, b)
            return Value(binary(op, first._node, second._node)).astype(BOOL)

        node.dtype(0, NUMBERS | {BOOL})
        return Lowering([BOOL], build)

    return lower


def _values(operands: Sequence[Operand]) -> list[Value]:
    return broadcastable(*(each.value for each in operands))


def _extreme(pick: Callable[[Value, Value], Value]) -> Operator:
    def build(*operands: Operand) -> Value:
        return functools.reduce(pick, _values(operands))

    return lambda node: Lowering([node.dtype(0, NUMBERS)], build)


def _sum(is_mean: bool) -> Operator:
    def build(*operands: Operand) -> Value:
        first, *others = _values(operands)
        total = sum(others, start=first.astype(precision_of(first.dtype)))
        return (total / len(operands) if is_mean else total).astype(first.dtype)

    return lambda node: Lowering([node.dtype(0, FLOATS)], build)


def _where(node: Node) -> Lowering:
    dtype = node.dtype(1, NUMBERS | {BOOL})
    return Lowering([dtype], lambda *operands: where(*_values(operands)))


# Folding a mean into the bias rounds it there. Up to this many deviations, that costs 2e-6 of one.
_MAX_FOLDED_DEVIATIONS = 16


def _batch_normalization(node: Node) -> Lowering:
    attributes, dtype = node.attributes, node.dtype(0, FLOATS)
    if attributes.get("training_mode") or not attributes.get("is_test", 1) or any(node.outputs[1:]):
        raise UnsupportedError("training mode is not supported")
    epsilon: float = attributes["epsilon"]
    precision = precision_of(dtype)

    def build(x: Operand, *statistics: Operand) -> Value:
        ndim, channels = len(x.shape), x.shape[1:2] or (1,)
        shapes = [channels] if attributes.get("spatial", 1) else [channels, x.shape[1:]]
        for each in statistics:
            if each.shape not in shapes:
                raise InvalidArgumentError(f"a parameter of shape {each.shape} for X of {x.shape}")
        wide = x.value.astype(precision)
        known = [each.elements for each in statistics if isinstance(each, Known)]
        if len(known) < len(statistics):
            scale, bias, mean, variance = (
                from_axis(each, 1, ndim).astype(precision) for each in statistics
            )
            return ((wide - mean) * (scale / (variance + epsilon).sqrt()) + bias).astype(dtype)
        scales, biases, means, variances = (
            each.astype(np.float64).reshape(each.shape + (1,) * (ndim - 1 - each.ndim))
            for each in known
        )
        with np.errstate(all="ignore"):
            factors = scales / np.sqrt(variances + epsilon)
            if (abs(means) > _MAX_FOLDED_DEVIATIONS * np.sqrt(variances + epsilon)).any():
                wide = wide - constant(means, precision)
            else:
                biases = biases - means * factors
            return (wide * constant(factors, precision) + constant(biases, precision)).astype(dtype)

    return Lowering([dtype], build)


OPERATORS: dict[str, Operator] = {
    "Add": _arithmetic(Binary.ADD),
    "And": _predicate(Binary.AND),
    "BatchNormalization": _batch_normalization,
    "Div": _arithmetic(Binary.DIV),
    "Equal": _predicate(Binary.EQ),
    "Greater": _predicate(Binary.GT),
    "GreaterOrEqual": _predicate(Binary.GE),
    "Less": _predicate(Binary.LT),
    "LessOrEqual": _predicate(Binary.LE),
    "Max": _extreme(Value.maximum),
    "Mean": _sum(is_mean=True),
    "Min": _extreme(Value.minimum),
    "Mod": _mod,
    "Mul": _arithmetic(Binary.MUL),
    "Or": _predicate(Binary.OR),
    "Sub": _arithmetic(Binary.SUB),
    "Sum": _sum(is_mean=False),
    "Where": _where,
    "Xor": _predicate(Binary.XOR),
}
