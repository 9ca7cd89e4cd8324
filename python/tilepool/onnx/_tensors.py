"""Ops that make, pick, join or place elements."""

import math
from collections.abc import Iterable

import numpy as np

from .._arrays import Shape
from .._errors import InvalidArgumentError, UnsupportedError
from .._graph import where
from .._pools import unpool
from .._types import F32
from .._value import Value
from .._views import check_axes, check_axis
from ._dtypes import ALL, S64, U8, elements_of
from ._node import Lowering, Node, Operator, same
from ._operands import Known, Operand, joined, replaced

_MAX_RANGES = 256  # of a Gather's indices, each of which is a slice
_PLAIN_CONSTANTS = {"value_float": F32, "value_floats": F32, "value_int": S64, "value_ints": S64}


def _constant(node: Node) -> Lowering:
    if len(node.attributes) != 1:
        raise InvalidArgumentError(f"it needs one attribute, not {len(node.attributes)}")
    [(name, given)] = node.attributes.items()
    if name != "value" and name not in _PLAIN_CONSTANTS:
        raise UnsupportedError(f"attribute {name} is not supported")
    elements = elements_of(given) if name == "value" else np.array(given, _PLAIN_CONSTANTS[name])
    return Lowering([elements.dtype], lambda: Known(elements))


def _concat(node: Node) -> Lowering:
    def build(*parts: Operand) -> Operand:
        ndim = len(parts[0].shape)
        axis = check_axis(node.attributes.get("axis", 1), ndim)
        if len({(len(p.shape), p.shape[:axis], p.shape[axis + 1 :]) for p in parts}) > 1:
            shapes = [part.shape for part in parts]
            raise InvalidArgumentError(f"shapes {shapes} differ in more than axis {axis}")
        return joined(parts, axis)

    return Lowering([node.moved_dtype(*range(len(node.inputs)))], build)


def _slice(node: Node) -> Lowering:
    def build(x: Operand, *given: Known | None) -> Operand:
        names = "starts", "ends", "axes", "steps"
        starts, ends, axes, steps = map(node.integers, names, (*given, None, None, None, None))
        assert starts is not None and ends is not None
        axes = check_axes(range(len(starts)) if axes is None else axes, len(x.shape))
        steps = (1,) * len(axes) if steps is None else steps
        if not len(starts) == len(ends) == len(axes) == len(steps) or 0 in steps:
            raise InvalidArgumentError("each of axes needs a start, an end and a step other than 0")
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
            size = x.shape[axis]
            x = x.take(axis, range(size)[max(start, -size) : end : step])
        return x

    return Lowering([node.moved_dtype()], build, parameters=[1, 2, 3, 4])


def _ranges(places: Iterable[int]) -> list[range]:
    ranges: list[range] = []
    for place in places:
        if ranges and ranges[-1].stop == place:
            ranges[-1] = range(ranges[-1].start, place + 1)
        else:
            ranges.append(range(place, place + 1))
    return ranges


def _gather(node: Node) -> Lowering:
    def build(x: Operand, indices: Known) -> Operand:
        axis = check_axis(node.attributes["axis"], len(x.shape))
        size, places = x.shape[axis], indices.elements.astype(S64)
        if ((places < -size) | (places >= size)).any():
            raise InvalidArgumentError(f"an index is outside axis {axis} of {x.shape}")
        if isinstance(x, Known):
            return Known(x.elements.take(places, axis))
        ranges = _ranges((places % size).ravel().tolist()) or [range(0)]
        if len(ranges) > _MAX_RANGES:
            raise UnsupportedError(
                f"indices in {len(ranges)} ranges are not supported; the most is {_MAX_RANGES}"
            )
        taken = joined([x.take(axis, each) for each in ranges], axis)
        return taken.reshape(replaced(x.shape, axis, *indices.shape))

    return Lowering([node.moved_dtype()], build, parameters=[1])


def _flat_places(indices: Operand, shape: Shape) -> Value:
    """The place of each update in the flattened data, or a negative one if it is outside."""
    depth = indices.shape[-1]
    rows = indices.reshape((math.prod(indices.shape[:-1]), depth))
    first: Value | None = None
    for axis, size in enumerate(shape[:depth]):
        index = rows.take(1, range(axis, axis + 1)).value.astype(S64)
        index = where(index < 0, index + size, index)
        if first is not None:
            is_inside = (first >= 0) & (index >= 0) & (index < size)
            index = where(is_inside, first * size + index, -1)
        first = index
    assert first is not None
    inner = math.prod(shape[depth:])
    return first if inner == 1 else first * inner + np.arange(inner, dtype=S64)


def _scatter_nd(node: Node) -> Lowering:
    """It unpools into one long row. PyTorch's exporter writes MaxUnpool as this op."""
    if (reduction := node.attributes.get("reduction", "none")) != "none":
        raise UnsupportedError(f"reduction {reduction} is not supported")

    def build(data: Operand, indices: Operand, updates: Operand) -> Value | Operand:
        depth = indices.shape[-1] if indices.shape else 0
        wanted = indices.shape[:-1] + data.shape[depth:]
        if not 0 < depth <= len(data.shape) or updates.shape != wanted:
            raise InvalidArgumentError(
                f"indices of {indices.shape} and updates of {updates.shape} for {data.shape}"
            )
        if 0 in updates.shape:
            return data
        if 0 in data.shape:
            raise InvalidArgumentError(f"an index is outside the empty shape {data.shape}")
        row, whole = (1, 1, math.prod(updates.shape)), (1, 1, math.prod(data.shape))
        places = _flat_places(indices, data.shape).reshape(row)

        def scattered(values: Operand) -> Value:
            stored = unpool(
                values.reshape(row).value._node, places._node, "plane", whole, label=node.label
            )
            return Value(stored).reshape(data.shape)

        if isinstance(data, Known) and not data.elements.view(U8).any():
            return scattered(updates)
        return where(scattered(Known(np.ones(row, U8))), scattered(updates), data.value)

    return Lowering([node.dtype(0, ALL)], build)


OPERATORS: dict[str, Operator] = {
    "Concat": _concat,
    "Constant": _constant,
    "Gather": _gather,
    "Identity": lambda node: Lowering([node.dtype(0)], same),
    "ScatterND": _scatter_nd,
    "Slice": _slice,
}
