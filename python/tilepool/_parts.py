"""Slices and concats, which the compiler makes without copies."""

from __future__ import annotations

import functools
import operator
from array import array
from collections.abc import Sequence
from types import EllipsisType

from . import _native
from ._arithmetic import convert
from ._errors import InvalidArgumentError, UnsupportedError
from ._node import Node, apply
from ._types import promote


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
    if not -ndim <= axis < ndim:
        raise InvalidArgumentError(f"axis {axis} is out of range for {ndim} axes")
    from_end = operator.index(axis) % ndim - ndim
    type_ = functools.reduce(promote, (part.traits.type for part in parts))
    return apply((_concat, from_end), tuple(convert(part, type_) for part in parts))
