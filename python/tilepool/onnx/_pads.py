"""Pad. Its cells are real elements, so a pool that follows takes them as taps."""

import math

import numpy as np

from .._errors import InvalidArgumentError, UnsupportedError
from .._graph import where
from .._pooling import Border
from .._types import BOOL, F64
from .._value import Value
from .._views import check_axes
from ._dtypes import ALL
from ._node import Lowering, Node, Operator
from ._operands import Known, Operand, from_axis

_MODES = "constant", "edge", "reflect", "wrap"

_Widths = list[tuple[int, int]]  # before and after each axis


def _widths(node: Node, ndim: int, pads: Known | None, axes: Known | None) -> _Widths:
    listed = node.integers("paddings" if node.version == 1 else "pads", pads) or ()
    padded = check_axes(axes.integers if axes else range(ndim), ndim)
    if len(listed) != 2 * len(padded):
        raise InvalidArgumentError(f"pads is {list(listed)}; it needs {2 * len(padded)} entries")
    widths = [(0, 0)] * ndim
    for place, axis in enumerate(padded):
        widths[axis] = listed[place], listed[len(padded) + place]
    return widths


def _bordered(x: Value, widths: _Widths, mode: Border, fill: float) -> Value:
    """Two axes with no pads serve as N and C, as they would for a pool between transposes."""
    plain = [axis for axis, pair in enumerate(widths) if not any(pair)]
    if len(plain) == x.ndim:
        return x
    if len(plain) < 2:
        for axis, pair in enumerate(widths):
            x = x.pad([pair], mode, fill, axes=axis) if any(pair) else x
        return x
    outer = [0, 1] if plain[:2] == [0, 1] else [plain[0], plain[-1]]
    order = outer + [axis for axis in range(x.ndim) if axis not in outer]
    padded = x.transpose(order).pad([widths[axis] for axis in order[2:]], mode, fill)
    return padded.transpose([*map(order.index, range(x.ndim))])


def _filled(x: Operand, widths: _Widths, fill: Operand) -> Value:
    """A border holds a double. Any other constant_value is selected, an axis at a time."""
    if isinstance(fill, Known):
        number = fill.elements.astype(F64).item()
        if fill.dtype.kind not in "iu" or number == fill.elements.item():
            return _bordered(x.value, widths, "constant", number)
    y = _bordered(x.value, widths, "constant", 0)
    for axis, pair in enumerate(widths):
        if any(pair):
            is_inside = Known(np.pad(np.ones(x.shape[axis], BOOL), pair))
            y = where(from_axis(is_inside, axis, y.ndim), y, fill.value)
    return y


def _pad(node: Node) -> Lowering:
    dtype, mode = node.dtype(0, ALL), node.attributes["mode"]
    if mode not in _MODES:
        raise UnsupportedError(f"mode {mode} is not supported")

    def build(
        x: Operand,
        pads: Known | None = None,
        fill: Operand | None = None,
        axes: Known | None = None,
    ) -> Value | Operand:
        widths = _widths(node, len(x.shape), pads, axes)
        shape = tuple(size + sum(pair) for size, pair in zip(x.shape, widths, strict=True))
        if min(shape, default=0) < 0:
            raise InvalidArgumentError(f"pads take more than all of shape {x.shape}")
        if fill is None or mode != "constant":
            fill = Known(np.array(node.attributes.get("value", 0)).astype(dtype))
        if math.prod(fill.shape) != 1:
            raise InvalidArgumentError(f"constant_value is {fill.shape}; it must be a scalar")
        fill = fill.reshape(())
        for axis, (before, after) in enumerate(widths):
            x = x.take(axis, range(max(-before, 0), x.shape[axis] - max(-after, 0)))
        if 0 in x.shape:
            if mode != "constant" and 0 not in shape:
                raise InvalidArgumentError(f"mode {mode} has no elements to repeat")
            return fill.expand(shape)
        widths = [(max(before, 0), max(after, 0)) for before, after in widths]
        if mode == "constant":
            return _filled(x, widths, fill)
        return _bordered(x.value, widths, mode, 0)

    return Lowering([dtype], build, parameters=[1, 3])


OPERATORS: dict[str, Operator] = {"Pad": _pad}
