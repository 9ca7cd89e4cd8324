"""What an op is given once shapes are known: a constant, a run's array, or another op's result.

An empty tensor has no elements that a run could change, so it is always a constant.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from .. import _native
from .._arrays import Shape
from .._errors import UnsupportedError
from .._graph import concat, placeholder_like, where
from .._node import MAX_RANK, source
from .._types import BOOL, DType
from .._value import Value
from ._dtypes import Elements

_MAX_SIZE = 2**48
_MAX_NUMPY_RANK = 32


def check_rank(rank: int, most: int = MAX_RANK) -> None:
    if rank > most:
        raise UnsupportedError(f"a tensor of {rank} axes is not supported; the most is {most}")


def check_size(shape: Shape) -> None:
    """NumPy would raise an error of its own."""
    check_rank(len(shape), _MAX_NUMPY_RANK)
    if math.prod(size or 1 for size in shape) > _MAX_SIZE:
        raise UnsupportedError(f"a tensor of shape {shape} is too large")


def _check_empty_axes(shape: Shape) -> None:
    if 0 in (shape[2:] if len(shape) > 2 else shape[-1:]):
        raise UnsupportedError(f"shape {shape} is not supported: only N and C may be empty")


def replaced(shape: Shape, axis: int, *sizes: int) -> Shape:
    return *shape[:axis], *sizes, *shape[axis + 1 :]


class Known:
    """Elements that are fixed when the plan is compiled."""

    def __init__(self, elements: Elements) -> None:
        self.elements: Elements = np.array(elements, order="C")
        self.shape: Shape = self.elements.shape
        self.dtype: DType = self.elements.dtype

    @functools.cached_property
    def value(self) -> Value:
        """Unlike `tilepool.constant`, it keeps its type, and all plans share its memory."""
        check_rank(len(self.shape))
        _check_empty_axes(self.shape)
        return Value(source(_native.describe_array(self.elements), self.elements))

    @property
    def integers(self) -> Shape:
        return tuple(map(int, self.elements.flat))

    def reshape(self, shape: Shape) -> Known:
        check_size(shape)
        return Known(self.elements.reshape(shape))

    def transpose(self, order: Shape) -> Known:
        return Known(self.elements.transpose(order))

    def take(self, axis: int, places: range) -> Known:
        return Known(self.elements.take(places, axis))

    def expand(self, shape: Shape) -> Known:
        check_size(shape)
        return Known(np.broadcast_to(self.elements, shape))


class Computed:
    """A tensor whose elements a run gives. It has the methods of `Known`.

    With more axes than a value may have, it is `stored` flat, and only some ops take it.
    """

    def __init__(self, stored: Value, shape: Shape | None = None) -> None:
        self._stored = stored
        self.shape: Shape = stored.shape if shape is None else shape
        self.dtype: DType = stored.dtype

    @property
    def stored(self) -> Value:
        return self._stored

    @property
    def value(self) -> Value:
        check_rank(len(self.shape))
        return self.stored

    def reshape(self, shape: Shape) -> Computed:
        check_size(shape)
        return Computed(self.stored.reshape(-1 if len(shape) > MAX_RANK else shape), shape)

    def transpose(self, order: Shape) -> Computed:
        return Computed(self.value.transpose(order))

    def take(self, axis: int, places: range) -> Operand:
        """A step is the stride of a window of one tap, and a flip is a symmetric border."""
        if not places:
            return Known(np.empty(replaced(self.shape, axis, 0), self.dtype))
        before, count = (slice(None),) * axis, len(places)
        low, high = sorted((places[0], places[-1]))
        x = self.value[(*before, slice(low, high + 1))]
        if count > 1 and abs(places.step) > 1:
            x = x.max_pool(1, abs(places.step), axes=axis)
        if count > 1 and places.step < 0:
            x = x.pad([(count, 0)], "symmetric", axes=axis)[(*before, slice(count))]
        return Computed(x)

    def expand(self, shape: Shape) -> Operand:
        """`where` broadcasts, and keeps the bits of any type."""
        check_size(shape)
        if 0 in shape:
            return Known(np.empty(shape, self.dtype))
        x = self.reshape((1,) * (len(shape) - len(self.shape)) + self.shape).value
        for axis, size in enumerate(shape):
            if x.shape[axis] != size:
                x = where(from_axis(Known(np.ones(size, BOOL)), axis, len(shape)), x, x)
        return Computed(x)


class Fed(Computed):
    """An input of the model. It gets a placeholder only if an op reads its elements."""

    def __init__(self, example: Elements) -> None:
        self._example, self.shape, self.dtype = example, example.shape, example.dtype
        self.placeholder: Value | None = None

    @property
    def stored(self) -> Value:
        if self.placeholder is None:
            check_rank(len(self.shape))
            self.placeholder = placeholder_like(self._example)
        return self.placeholder


Operand: TypeAlias = Known | Computed


def from_axis(operand: Operand, axis: int, ndim: int) -> Value:
    """A value that broadcasts with its first axis at `axis` of `ndim`."""
    return operand.reshape(operand.shape + (1,) * (ndim - axis - len(operand.shape))).value


def broadcastable(*values: Value) -> list[Value]:
    """Gives them one rank where they need it. A pool's result gains axes only by a reshape."""
    ndim = max(each.ndim for each in values)
    for each in values:
        _check_empty_axes((1,) * (ndim - each.ndim) + each.shape)
    return [
        each.reshape((1,) * (ndim - each.ndim) + each.shape)
        if each._node.traits.has_fixed_rank
        else each
        for each in values
    ]


def repeated(x: Operand, axis: int, count: int, interleave: bool = False) -> Operand:
    """As np.tile along one axis, or with `interleave` as np.repeat."""
    if count == 1:
        return x
    shape, split = replaced(x.shape, axis, x.shape[axis] * count), axis + interleave
    check_size(shape)
    outer, inner = math.prod(x.shape[:split]), math.prod(x.shape[split:])
    return x.reshape((outer, 1, inner)).expand((outer, count, inner)).reshape(shape)


def joined(parts: Sequence[Operand], axis: int) -> Operand:
    filled = [part for part in parts if part.shape[axis]] or parts[:1]
    known = [part.elements for part in filled if isinstance(part, Known)]
    if len(known) == len(filled):
        return Known(np.concatenate(known, axis))
    if len(filled) == 1:
        return filled[0]
    return Computed(concat([part.value for part in filled], axis))
