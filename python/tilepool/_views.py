"""The nodes of views, concats and reductions, with NumPy's ways to name axes."""

from __future__ import annotations

import functools
import math
import operator
from array import array
from collections.abc import Sequence
from types import EllipsisType
from typing import Literal, TypeAlias, get_args

from . import _native
from ._arithmetic import as_number, convert, refuse_wide_integers
from ._arrays import Shape, usual_dim_order
from ._enums import Type
from ._errors import InvalidArgumentError, UnsupportedError
from ._node import Node, ancestry, apply, reshaped
from ._types import FLOATS, WIDE_INTEGERS, promote, sum_type

Axes: TypeAlias = int | Sequence[int]
"""Negative ones count from the end."""

Reduction: TypeAlias = Literal["sum", "mean", "max", "min"]

_REDUCTIONS = {
    name: _native.ENUMERATORS[f"TP_REDUCE_{name.upper()}"] for name in get_args(Reduction)
}


def integers(name: str, given: Axes) -> Shape:
    try:
        if isinstance(given, (tuple, list, range)) or getattr(given, "ndim", False):
            return tuple(map(operator.index, given))  # type: ignore[arg-type]
        return (operator.index(given),)  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"{name} is {given!r}; it must hold integers") from None


def check_axis(axis: int, ndim: int) -> int:
    """Returns it counted from the start."""
    if not -ndim <= axis < ndim:
        raise InvalidArgumentError(f"axis {axis} is out of range for {ndim} axes")
    return operator.index(axis) % ndim


def check_axes(given: Axes, ndim: int) -> Shape:
    listed = integers("axes", given)
    axes = tuple([check_axis(axis, ndim) for axis in listed])
    if len(set(axes)) < len(axes):
        raise InvalidArgumentError(f"axes is {listed}; name each axis once")
    return axes


def _permute(graph: _native.Graph, rank: int, ids: list[int], order: Shape) -> int:
    extra = rank - len(order)
    return _native.permute(graph, ids[0], (*range(extra), *(extra + axis for axis in order)))


def transpose(src: Node, given: Axes) -> Node:
    """The result is channels-last if that leaves the source's elements in their order."""
    ndim = len(src.traits.shape)
    order = check_axes(given, ndim)
    if len(order) != ndim:
        raise InvalidArgumentError(f"axes is {order}; it needs all {ndim} axes")
    if order == tuple(range(ndim)):
        return src
    node = apply((_permute, order), (src,))
    in_memory = tuple(map(order.index, src.traits.dim_order))
    is_last = ndim > 2 and in_memory == usual_dim_order(ndim, True)
    node.traits = node.traits._replace(channels_last=is_last).in_order(in_memory)
    return node


def has_permutes(outputs: Sequence[Node]) -> bool:
    return any(node.op[0] is _permute for node in ancestry(outputs))


def reshape(src: Node, given: Axes) -> Node:
    shape, size = integers("shape", given), math.prod(src.traits.shape)
    known = -math.prod(shape)
    if shape.count(-1) == 1 and known > 0 and size % known == 0:
        shape = tuple(size // known if length == -1 else length for length in shape)
    if math.prod(shape) != size or min(shape, default=0) < 0:
        raise InvalidArgumentError(f"shape {src.traits.shape} cannot become {shape}")
    return src if shape == src.traits.shape else reshaped(src, shape)


def _slice(
    graph: _native.Graph, rank: int, ids: list[int], from_end: int, begin: int, end: int
) -> int:
    return _native.slice(graph, ids[0], rank + from_end, begin, end)


def _concat(graph: _native.Graph, rank: int, ids: list[int], from_end: int) -> int:
    return _native.concat(graph, array("Q", ids), rank + from_end)


def index(src: Node, keys: Sequence[slice | EllipsisType]) -> Node:
    ndim = len(src.traits.shape)
    ellipses = sum(key is Ellipsis for key in keys)
    if ellipses > 1 or len(keys) - ellipses > ndim:
        raise IndexError(f"too many indices for {ndim} axes")
    axis = 0
    for key in keys:
        if key is Ellipsis:
            axis += ndim - len(keys) + 1
            continue
        if not isinstance(key, slice) or key.step not in (None, 1):
            raise UnsupportedError(f"an index must be a slice with no step, not {key!r}")
        begin, end, _ = key.indices(src.traits.shape[axis])
        if (begin, end) != (0, src.traits.shape[axis]):
            src = apply((_slice, axis - ndim, begin, max(begin, end)), (src,))
        axis += 1
    return src


def concat(parts: Sequence[Node], axis: int) -> Node:
    ndims = sorted({len(part.traits.shape) for part in parts})
    if len(ndims) != 1:
        raise InvalidArgumentError(f"concat needs parts with one number of axes, not {ndims}")
    ndim = ndims[0]
    from_end = check_axis(axis, ndim) - ndim
    type_ = functools.reduce(promote, (part.traits.type for part in parts))
    return apply((_concat, from_end), tuple(convert(part, type_) for part in parts))


def _reduce(
    graph: _native.Graph, rank: int, ids: list[int], reduction: int, from_end: Shape, type_: int
) -> int:
    mask = sum(1 << (rank + axis) for axis in from_end)
    return _native.reduce(graph, ids[0], reduction, mask, type_)


def _reduced_type(reduction: Reduction, type_: Type) -> Type:
    if type_ in FLOATS or reduction in ("max", "min"):
        return type_
    return sum_type(type_) if reduction == "sum" else Type.F32


def reduce(
    src: Node, reduction: Reduction, axis: Axes | None, keepdims: bool, type_: Type | None
) -> Node:
    shape = src.traits.shape
    axes = tuple(range(len(shape))) if axis is None else check_axes(axis, len(shape))
    if reduction in ("sum", "mean"):
        if src.traits.type in WIDE_INTEGERS and (reduction == "mean" or type_ in FLOATS):
            src = convert(src, Type.F64)
        refuse_wide_integers(src.traits.type)
    type_ = type_ or _reduced_type(reduction, src.traits.type)
    if reduction in ("sum", "mean"):
        src = as_number(src)
    if not axes:
        return convert(src, type_)
    from_end = tuple(sorted(each - len(shape) for each in axes))
    kept = apply((_reduce, _REDUCTIONS[reduction], from_end, type_), (src,))
    return kept if keepdims else reshape(kept, [n for i, n in enumerate(shape) if i not in axes])
