"""The functions that start a graph, and those that join several values."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from . import _arithmetic, _gradients, _native, _views
from ._arrays import Array, readable
from ._enums import Layout
from ._errors import InvalidArgumentError, names_errors
from ._node import source
from ._types import type_of
from ._value import Operand, Value, to_node, to_node_or_number, wide_type


@names_errors
def placeholder(
    shape: Sequence[int], dtype: DTypeLike = np.float32, *, channels_last: bool = False
) -> Value:
    """An input for a dense array. The shape has C second, even if C is last in memory."""
    layout = Layout.NSPC if channels_last and len(shape) >= 3 else Layout.NCSP
    return Value(source((type_of(dtype), layout, tuple(map(operator.index, shape)), ())))


@names_errors
def placeholder_like(example: Array) -> Value:
    """An input for arrays with this one's dtype, shape and strides."""
    return Value(source(_native.describe_array(readable(example))))


@names_errors
def constant(elements: Array, dtype: DTypeLike | None = None) -> Value:
    """A copy of an array, which every run reads. By default, wide types are narrowed to 32 bits."""
    if dtype is None:
        return Value(_arithmetic.constant(elements))
    return Value(_arithmetic.exact_constant(elements, type_of(dtype)))


@names_errors
def where(condition: Operand, a: Operand, b: Operand) -> Value:
    """`a` where the condition is not zero, else `b`."""
    beside = wide_type((a, b))
    return Value(
        _arithmetic.where(
            to_node(condition), to_node_or_number(a, beside), to_node_or_number(b, beside)
        )
    )


@names_errors
def concat(parts: Sequence[Operand], axis: int) -> Value:
    beside = wide_type(parts)
    return Value(_views.concat([to_node(part, beside) for part in parts], axis))


@names_errors
def gradients(
    outputs: Sequence[Value],
    inputs: Sequence[Value],
    output_gradients: Sequence[Operand] | None = None,
) -> list[Value]:
    """The gradient at each of `inputs`. Those of the outputs default to ones.

    It is float32, or float64 for a float64 input.
    """
    if isinstance(outputs, Value) or isinstance(inputs, Value):
        raise TypeError("outputs and inputs must be sequences of values")
    seeds = [] if output_gradients is None else list(output_gradients)
    count, wanted = len(outputs), len(inputs)
    if not count or not wanted or (output_gradients is not None and len(seeds) != count):
        raise InvalidArgumentError(
            f"there are {count} outputs, {len(seeds)} output gradients and {wanted} inputs"
        )
    beside = wide_type(outputs)
    ends, starts, given = ([to_node(v, beside) for v in each] for each in (outputs, inputs, seeds))
    return [Value(node) for node in _gradients.gradients(ends, starts, given)]
