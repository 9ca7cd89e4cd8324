"""ONNX's integer ops, which truncate and wrap, from nodes that round and saturate."""

import numpy as np

from .._arithmetic import binary, unconverted
from .._arrays import Shape
from .._enums import Binary
from .._graph import constant, where
from .._types import DType
from .._value import Value, to_node_or_number
from ._dtypes import S32, S64, U64, precision_of

_TOP_BIT = 2**63


def truncated(x: Value, dtype: DType) -> Value:
    x = x.astype(precision_of(x.dtype))
    nearest = x.round()
    return where(x < 0, nearest + (nearest < x), nearest - (nearest > x)).astype(dtype)


def widened(x: Value) -> Value:
    """The library truncates only the quotients of 32 bits and more."""
    return x.astype(S32) if x.dtype.itemsize < 4 else x


def quotient(a: Value, b: Value | int) -> Value:
    return Value(binary(Binary.DIV, a._node, to_node_or_number(b), truncate=True))


def remainder(a: Value, b: Value | int) -> Value:
    """It has the sign of `a`."""
    return a.wrapping_sub(quotient(a, b) * b)


def wrapped(x: Value, dtype: DType) -> Value:
    """The low bits of an integer, as this type."""
    if np.can_cast(x.dtype, dtype):
        return x.astype(dtype)
    if dtype == U64:
        x = x.astype(S64)
        return where(x < 0, (x - -_TOP_BIT).astype(U64) + _TOP_BIT, x.astype(U64))
    if dtype == S64:
        return where(x < _TOP_BIT, x.astype(S64), (x - _TOP_BIT).astype(S64) + -_TOP_BIT)
    limits = np.iinfo(dtype)
    period = 1 << limits.bits
    signed = S32 if limits.bits < 32 and np.can_cast(x.dtype, S32) else S64
    rest = remainder(x if x.dtype == U64 else x.astype(signed), period).astype(signed)
    rest += ((rest < int(limits.min)) - (rest > int(limits.max))) * period
    return rest.astype(dtype)


def arithmetic(op: Binary, a: Value, b: Value) -> Value:
    """What C defines to wrap does so, but for a product of uint64."""
    dtype = a.dtype
    if op in (Binary.ADD, Binary.SUB) and dtype not in (S32, S64):
        negated = constant(0, dtype).wrapping_sub(b) if op == Binary.ADD else b
        return a.wrapping_sub(negated)
    if op == Binary.MUL and dtype.kind == "u" and dtype.itemsize > 1:
        a, b = a.astype(U64), b.astype(U64)
    return wrapped(Value(binary(op, widened(a)._node, widened(b)._node, truncate=True)), dtype)


def total(x: Value, axes: Shape) -> Value:
    """The exact sum, in 64 bits, with the axes kept.

    The library sums up to int32, so a wider integer goes as three digits.
    """
    base, wide = 2**22, U64 if x.dtype == U64 else S64
    source = Value(unconverted(x._node))  # exporters widen a mask before they count it
    for each in source, x:
        if np.can_cast(each.dtype, S32) and np.can_cast(each.dtype, x.dtype):
            return each.sum(axes, True, dtype=wide)
    x = x.astype(wide)
    upper = quotient(x, base)
    top = quotient(upper, base)
    high, middle, low = (
        digit.astype(S32).sum(axes, True, dtype=wide)
        for digit in (top, upper - top * base, x.wrapping_sub(upper * base))
    )
    upper = high * base + middle + quotient(low, base)
    # One unit stays apart, so that no product saturates if the sum fits.
    unit = upper > 0
    return (upper - unit) * base + (unit * base + remainder(low, base))
