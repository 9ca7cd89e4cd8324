"""Ops that read shapes, change them, or make tensors from them."""

import math
from collections.abc import Callable

import numpy as np

from .._arrays import Shape
from .._errors import InvalidArgumentError
from .._types import F32, F64
from .._views import check_axes
from ._dtypes import INTEGERS, S64, elements_of, precision_of
from ._node import Lowering, Node, Operator
from ._operands import Known, Operand, check_size, repeated


def _sizes(name: str, given: Known) -> Shape:
    if min(given.integers, default=0) < 0:
        raise InvalidArgumentError(f"{name} is {list(given.integers)}; none may be negative")
    return given.integers


def _shape(node: Node) -> Lowering:
    part = slice(node.attributes.get("start"), node.attributes.get("end"))
    return Lowering([S64], lambda x: Known(np.array(x.shape[part], S64)), reads_elements=False)


def _size(_node: Node) -> Lowering:
    return Lowering([S64], lambda x: Known(np.array(math.prod(x.shape), S64)), reads_elements=False)


def _reshaping(find: Callable[..., Shape]) -> Operator:
    """`find` takes the node, the input's shape and any second input."""

    def lower(node: Node) -> Lowering:
        def build(x: Operand, given: Known | None = None) -> Operand:
            return x.reshape(find(node, x.shape, given))

        return Lowering([node.moved_dtype()], build, parameters=[1])

    return lower


def _reshaped(node: Node, shape: Shape, given: Known | None) -> Shape:
    asked = node.integers("shape", given) or ()
    sizes = list(asked)
    if not node.attributes.get("allowzero"):
        sizes[: len(shape)] = (new or old for new, old in zip(asked, shape, strict=False))
    if sizes.count(-1) == 1 and (others := -math.prod(sizes)) > 0:
        sizes[sizes.index(-1)] = math.prod(shape) // others
    if math.prod(sizes) != math.prod(shape) or min(sizes, default=0) < 0:
        raise InvalidArgumentError(f"shape {shape} cannot become {list(asked)}")
    return tuple(sizes)


def _flattened(node: Node, shape: Shape, _given: None) -> Shape:
    axis = node.attributes["axis"]
    if abs(axis) > len(shape):
        raise InvalidArgumentError(f"axis {axis} is out of range for {len(shape)} axes")
    return math.prod(shape[:axis]), math.prod(shape[axis:])


def _squeezed(node: Node, shape: Shape, given: Known | None) -> Shape:
    listed = node.integers("axes", given)
    if listed is None:
        return tuple(size for size in shape if size != 1)
    axes = check_axes(listed, len(shape))
    if any(shape[axis] != 1 for axis in axes):
        raise InvalidArgumentError(f"axes {list(listed)} of shape {shape} must have size 1")
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def _unsqueezed(node: Node, shape: Shape, given: Known | None) -> Shape:
    listed = node.integers("axes", given) or ()
    ndim, sizes = len(shape) + len(listed), iter(shape)
    axes = check_axes(listed, ndim)
    return tuple(1 if axis in axes else next(sizes) for axis in range(ndim))


def _transpose(node: Node) -> Lowering:
    def build(x: Operand) -> Operand:
        axes = list(range(len(x.shape)))
        order = node.attributes.get("perm", axes[::-1])
        if sorted(order) != axes:
            raise InvalidArgumentError(f"perm is {order}; it needs each of {len(axes)} axes once")
        return x.transpose(tuple(order))

    return Lowering([node.moved_dtype()], build)


def _expand(node: Node) -> Lowering:
    def build(x: Operand, shape: Known) -> Operand:
        check_size(_sizes("shape", shape))
        try:
            whole = np.broadcast_shapes(x.shape, shape.integers)
        except ValueError:
            raise InvalidArgumentError(
                f"shape {x.shape} does not broadcast with {list(shape.integers)}"
            ) from None
        return x.expand(whole)

    return Lowering([node.moved_dtype()], build, parameters=[1])


def _tile(node: Node) -> Lowering:
    def build(x: Operand, repeats: Known, only: Known | None = None) -> Operand:
        """Version 1 repeats `only` one axis."""
        counts, ndim = _sizes("repeats", repeats), len(x.shape)
        axes = check_axes(only.integers if only else range(ndim), ndim)
        if len(counts) != len(axes):
            raise InvalidArgumentError(f"repeats is {list(counts)} for shape {x.shape}")
        for axis, count in zip(axes, counts, strict=True):
            x = repeated(x, axis, count)
        return x

    return Lowering([node.moved_dtype()], build, parameters=[1, 2])


def _constant_of_shape(node: Node) -> Lowering:
    given = node.attributes.get("value")
    fill = np.zeros((), F32) if given is None else elements_of(given)
    if fill.size != 1:
        raise InvalidArgumentError(f"value has shape {fill.shape}; it must have one element")
    scalar = Known(fill.reshape(()))
    return Lowering([fill.dtype], lambda x: scalar.expand(_sizes("input", x)), parameters=[0])


def _range(node: Node) -> Lowering:
    dtype = node.dtype(0)
    wide = S64 if dtype in INTEGERS else F64

    def build(*given: Known) -> Known:
        if any(each.elements.size != 1 for each in given):
            raise InvalidArgumentError("start, limit and delta must be scalars")
        start, limit, delta = (each.elements.astype(wide).item() for each in given)
        span = limit - start
        if wide == F64:  # ONNX's shape inference rounds it, which may change the length
            with np.errstate(over="ignore"):
                span = float(precision_of(dtype).type(span))
        if not delta or not math.isfinite(span / delta + delta):
            raise InvalidArgumentError(f"there is no range from {start} to {limit} by {delta}")
        steps = -(-span // delta) if wide == S64 else math.ceil(span / delta)
        check_size((max(steps, 0),))
        return Known((start + np.arange(max(steps, 0), dtype=wide) * delta).astype(dtype))

    return Lowering([dtype], build, parameters=[0, 1, 2])


OPERATORS: dict[str, Operator] = {
    "ConstantOfShape": _constant_of_shape,
    "Expand": _expand,
    "Flatten": _reshaping(_flattened),
    "Range": _range,
    "Reshape": _reshaping(_reshaped),
    "Shape": _shape,
    "Size": _size,
    "Squeeze": _reshaping(_squeezed),
    "Tile": _tile,
    "Transpose": _transpose,
    "Unsqueeze": _reshaping(_unsqueezed),
}
