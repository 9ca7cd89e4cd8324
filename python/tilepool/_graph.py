"""The functions that start a graph, and those that join several values."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from . import _arithmetic, _gradients, _native, _parts
from ._arrays import Array
from ._enums import Layout
from ._errors import InvalidArgumentError
from ._node import source
from ._types import type_of
from ._value import Operand, Value, to_node, to_term


def placeholder(
    shape: Sequence[int], dtype: DTypeLike = np.float32, *, channels_last: bool = False
) -> Value:
    """An input for a dense array. The shape has C second, even if C is last in memory."""
    layout = Layout.NSPC if channels_last and len(shape) >= 3 else Layout.NCSP
    return Value(source((type_of(dtype), layout, tuple(map(operator.index, shape)), ())))


def placeholder_like(example: Array) -> Value:
    """An input for arrays with this one's dtype, shape and strides."""
    return Value(source(_native.describe_array(example)))


def constant(elements: Array) -> Value:
    """A copy of an array, which every run reads."""
    return Value(_arithmetic.constant(elements))


def where(condition: Operand, a: Operand, b: Operand) -> Value:
    """`a` where the condition is not zero, else `b`."""
    return Value(_arithmetic.select(to_node(condition), to_term(a), to_term(b)))


def concat(parts: Sequence[Operand], axis: int) -> Value:
    return Value(_parts.concat([to_node(part) for part in parts], axis))


def gradients(
    outputs: Sequence[Value],
    inputs: Sequence[Value],
    output_gradients: Sequence[Operand] | None = None,
) -> list[Value]:
    """The float32 gradient at each of `inputs`. Those of the outputs default to ones."""
    if isinstance(outputs, Value) or isinstance(inputs, Value):
        raise TypeError("outputs and inputs must be sequences of values")
    seeds = [] if output_gradients is None else list(output_gradients)
    count, wanted = len(outputs), len(inputs)
    if not count or not wanted or (output_gradients is not None and len(seeds) != count):
        raise InvalidArgumentError(
            f"there are {count} outputs, {len(seeds)} output gradients and {wanted} inputs"
        )
    ends, starts, given = ([*map(to_node, values)] for values in (outputs, inputs, seeds))
    return [Value(node) for node in _gradients.gradients(ends, starts, given)]
