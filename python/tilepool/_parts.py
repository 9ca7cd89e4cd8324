"""Slices and concats, which the compiler makes without copies."""

import functools
from array import array
from collections.abc import Sequence
from types import EllipsisType

from . import _native
from ._arithmetic import convert
from ._errors import InvalidArgumentError, UnsupportedError
from ._node import Result, apply
from ._types import promote


def _cut(src: Result, from_end: int, begin: int, end: int) -> Result:
    return apply(
        lambda graph, rank, ids: _native.slice(graph, ids[0], rank + from_end, begin, end), [src]
    )[0]


def index(src: Result, keys: Sequence[slice | EllipsisType]) -> Result:
    ndim = len(src.shape)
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
        begin, end, _ = key.indices(src.shape[axis])
        if (begin, end) != (0, src.shape[axis]):
            src = _cut(src, axis - ndim, begin, max(begin, end))
        axis += 1
    return src


def concat(parts: Sequence[Result], axis: int) -> Result:
    ndims = sorted({len(part.shape) for part in parts})
    if len(ndims) != 1:
        raise InvalidArgumentError(f"concat needs parts with one number of axes, not {ndims}")
    ndim = ndims[0]
    if not -ndim <= axis < ndim:
        raise InvalidArgumentError(f"axis {axis} is out of range for {ndim} axes")
    from_end = axis % ndim - ndim
    type_ = functools.reduce(promote, (part.type for part in parts))
    return apply(
        lambda graph, rank, ids: _native.concat(graph, array("Q", ids), rank + from_end),
        [convert(part, type_) for part in parts],
    )[0]
