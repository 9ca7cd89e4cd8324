"""How any axes become N, C and space.

The window's axes become the spatial ones, in their order in memory. Of the others, the innermost
that one stride can span become C, and what is left is N.

    shape, axes              N   C   space
    (h, w), (0, 1)           1   1   h w
    (t, h, w, c), (1, 2)     t   c   h w      channels-last
    (d, h, w), (0,)          1   hw  d        channels-last
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ._arrays import Shape, dim_order_of, strides_in_order
from ._errors import InvalidArgumentError, UnsupportedError
from ._node import MAX_SPATIAL, MEMO_SIZE, Node
from ._views import Axes, check_axes, reshape, transpose

MAX_PIXEL = 16  # an innermost axis up to this long serves better as the channels than as a row


def _can_merge(axes: Sequence[int], shape: Shape, strides: Shape) -> bool:
    pairs = itertools.pairwise(axis for axis in axes if shape[axis] != 1)
    return all(strides[outer] == strides[inner] * shape[inner] for outer, inner in pairs)


class Folding(NamedTuple):
    """Every field but `order` lists axes of the caller's."""

    dim_order: Shape  # all, as they lie in memory
    batch: Shape
    channels: Shape
    spatial: Shape
    order: Shape  # the place of each spatial axis among those that the caller named

    @property
    def permutation(self) -> Shape:
        return self.batch + self.channels + self.spatial

    def dims(self, shape: Shape) -> Shape:
        n, c = (math.prod(shape[axis] for axis in axes) for axes in (self.batch, self.channels))
        return n, c, *([shape[axis] for axis in self.spatial] or [1])

    def unfolded(self, shape: Shape, dims: Shape) -> Shape:
        """The shape of a result with these dims, whose source has that shape."""
        source = self.dims(shape)
        if (len(dims), dims[:2]) != (len(source), source[:2]):
            raise InvalidArgumentError(f"a result of {dims} does not keep N and C of {source}")
        sizes = dict(zip(self.spatial, dims[2:], strict=False))
        return tuple(sizes.get(axis, size) for axis, size in enumerate(shape))

    def is_view(self, shape: Shape, strides: Shape) -> bool:
        return all(_can_merge(axes, shape, strides) for axes in (self.batch, self.channels))


@functools.lru_cache(MEMO_SIZE)
def fold(shape: Shape, strides: tuple[Shape, ...], axes: Shape, ordered: bool) -> Folding:
    """For arrays of one shape, each with its strides. The first gives the order in memory."""
    if len(axes) > MAX_SPATIAL:
        raise UnsupportedError(
            f"a window spans at most {MAX_SPATIAL} axes, not {len(axes)}; make several calls"
        )
    dim_order = dim_order_of(shape, strides[0])
    if not axes:
        spatial = dim_order[-1:]
    elif ordered:
        spatial = axes
    else:  # an axis of one element would make the shortest of rows, so it goes first
        spatial = tuple(sorted(axes, key=lambda axis: (shape[axis] != 1, dim_order.index(axis))))
    channels: list[int] = []
    for axis in reversed(dim_order):
        if axis in spatial:
            if channels:
                break
        elif shape[axis] != 1:
            if not all(_can_merge([axis, *channels], shape, each) for each in strides):
                break
            channels.insert(0, axis)
    batch = tuple(axis for axis in dim_order if axis not in spatial and axis not in channels)
    order = tuple(map(axes.index, spatial)) if axes else ()
    return Folding(dim_order, batch, tuple(channels), spatial, order)


def window_axes(ndim: int, axes: Axes | None) -> Shape:
    """By default those after N and C, or all of a row or a plane."""
    if axes is None:
        if ndim > 2 + MAX_SPATIAL:
            raise InvalidArgumentError(f"ndim is {ndim}; name the window's axes with axes=")
        axes = range(2 if ndim > 2 else 0, ndim)
    checked = check_axes(axes, ndim)
    if not checked:
        raise InvalidArgumentError("a window needs at least one axis")
    return checked


def with_unit_axes(src: Node, axes: Shape) -> Shape:
    """The window's axes, and then others along which it has one tap.

    So windows along different axes of a value see it alike, with no permute to split their stage.
    """
    shape, dim_order = src.traits.shape, src.traits.dim_order
    others = [axis for axis in dim_order if axis not in axes]
    if len(shape) > 3 and min(axes) >= 2:
        return *axes, *(axis for axis in others if axis >= 2)
    innermost = dim_order[-1]
    if innermost in others and (shape[innermost] <= MAX_PIXEL or len(shape) > 3):
        others.pop()
    spare = [axis for axis in reversed(others) if shape[axis]]
    return *axes, *spare[: max(MAX_SPATIAL - len(axes), 0)]


def along(
    function: Callable[..., Sequence[Node]], nodes: Sequence[Node], axes: Shape, ordered: bool
) -> Sequence[Node]:
    """Calls `function(order, *folded)` between permutes and reshapes."""
    traits = nodes[0].traits
    shape = traits.shape
    spatial = tuple(range(2, len(shape)))
    if axes and (axes if ordered else tuple(sorted(axes))) == spatial:
        return function(tuple(map(axes.index, spatial)), *nodes)
    strides = strides_in_order(shape, traits.dim_order)
    folding = fold(shape, (strides,), axes, ordered)
    # A reshape that merges axes would end a stage, so C takes only one.
    folding = folding._replace(
        batch=folding.batch + folding.channels[:-1], channels=folding.channels[-1:]
    )
    order = folding.permutation
    folded = [reshape(transpose(node, order), folding.dims(shape)) for node in nodes]
    results = []
    for made in function(folding.order, *folded):
        whole = folding.unfolded(shape, made.traits.shape)
        unmerged = reshape(made, [whole[axis] for axis in order])
        result = transpose(unmerged, [*map(order.index, range(len(order)))])
        if result is not made:
            result.traits = result.traits._replace(
                channels_last=traits.channels_last, unusual_dim_order=traits.unusual_dim_order
            )
        results.append(result)
    return results
