"""Reductions over any axes, and the places of extremes along one."""

import itertools
import math
from typing import Literal

import numpy as np

from .._arrays import Shape
from .._errors import InvalidArgumentError
from .._node import MAX_RANK
from .._pooling import Pooling
from .._types import BOOL, DType
from .._value import Value
from .._views import Reduction, check_axes, check_axis
from ._dtypes import FLOATS, INTEGERS, NUMBERS, S32, S64
from ._integers import quotient, total, wrapped
from ._node import Lowering, Node, Operator
from ._operands import Computed, Known, Operand


def _reduced_shape(node: Node, shape: Shape, axes: Shape) -> Shape:
    kept = (axis for axis in range(len(shape)) if node.attributes["keepdims"] or axis not in axes)
    return tuple(1 if axis in axes else shape[axis] for axis in kept)


def _of_no_elements(reduction: Reduction, dtype: DType) -> float:
    if dtype in FLOATS:
        return {"sum": 0, "mean": math.nan, "max": -math.inf, "min": math.inf}[reduction]
    lowest, highest = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return {"max": lowest, "min": highest}.get(reduction, 0)


def _merged(x: Operand, axes: Shape) -> tuple[Operand, Shape]:
    """Neighbours that are both reduced, or both kept, become one axis."""
    groups = [list(group) for _, group in itertools.groupby(range(len(x.shape)), axes.__contains__)]
    sizes = tuple(math.prod(x.shape[axis] for axis in group) for group in groups)
    return x.reshape(sizes), tuple(place for place, group in enumerate(groups) if group[0] in axes)


def _reduced(reduction: Reduction, x: Value, axes: Shape) -> Value:
    if reduction in ("max", "min") or x.dtype not in INTEGERS:
        return x._reduce(axes, reduction, keepdims=True)
    exact = total(x, axes)
    if reduction == "mean":
        return quotient(exact, math.prod(x.shape[axis] for axis in axes)).astype(x.dtype)
    return exact.astype(S32) if x.dtype == S32 else wrapped(exact, x.dtype)


def _reduce(reduction: Reduction) -> Operator:
    def lower(node: Node) -> Lowering:
        dtype = node.dtype(0, NUMBERS | {BOOL})

        def build(x: Operand, given: Known | None = None) -> Operand:
            listed, ndim = node.integers("axes", given), len(x.shape)
            if not listed and node.attributes.get("noop_with_empty_axes"):
                return x
            axes = check_axes(listed or range(ndim), ndim)
            shape = _reduced_shape(node, x.shape, axes)
            if 0 in x.shape:
                return Known(np.full(shape, _of_no_elements(reduction, dtype), dtype))
            if ndim > MAX_RANK:
                x, axes = _merged(x, axes)
            return Computed(_reduced(reduction, x.value, axes)).reshape(shape)

        return Lowering([dtype], build, parameters=[1])

    return lower


def _place_of(kind: Literal["max", "min"]) -> Operator:
    def lower(node: Node) -> Lowering:
        def build(x: Operand) -> Value | Known:
            axis = check_axis(node.attributes["axis"], len(x.shape))
            size, shape = x.shape[axis], _reduced_shape(node, x.shape, (axis,))
            if not size:
                raise InvalidArgumentError(f"axis {axis} of shape {x.shape} is empty")
            if 0 in shape:
                return Known(np.empty(shape, S64))
            from_end = node.attributes.get("select_last_index")
            ordered = x.take(axis, range(size)[::-1]) if from_end else x
            _, places = ordered.value.pool_with_indices(Pooling(kind), axes=axis)
            return (size - 1 - places if from_end else places).reshape(shape)

        node.dtype(0, NUMBERS)
        return Lowering([S64], build)

    return lower


OPERATORS: dict[str, Operator] = {
    "ArgMax": _place_of("max"),
    "ArgMin": _place_of("min"),
    "ReduceMax": _reduce("max"),
    "ReduceMean": _reduce("mean"),
    "ReduceMin": _reduce("min"),
    "ReduceSum": _reduce("sum"),
}
