"""Ops that only make or move elements. On constants they take any type."""

from collections.abc import Iterable, Sequence

import numpy as np

from .._errors import InvalidArgumentError, UnsupportedError
from .._graph import concat
from .._value import Value
from ._dtypes import F32, MOVABLE, S64, elements_of
from ._node import Lowering, Node, Operator, axis_among, same
from ._operands import Known, Operand, check_shape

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
    is_constant = all(map(node.is_constant, range(len(node.inputs))))

    def build(*parts: Operand) -> Value | Known:
        ndim = len(parts[0].shape)
        axis = axis_among(node.attributes.get("axis", 1), ndim)
        if len({(len(p.shape), p.shape[:axis], p.shape[axis + 1 :]) for p in parts}) > 1:
            shapes = [part.shape for part in parts]
            raise InvalidArgumentError(f"shapes {shapes} differ in more than axis {axis}")
        known = [part.elements for part in parts if isinstance(part, Known)]
        if len(known) == len(parts):
            return Known(np.concatenate(known, axis))
        filled = [part for part in parts if part.shape[axis]] or parts
        return concat([part.value for part in filled], axis)

    return Lowering([node.dtype(0, None if is_constant else MOVABLE)], build)


def _refuse_steps(steps: Iterable[int]) -> None:
    for step in steps:
        if step != 1:
            raise UnsupportedError(f"a step of {step} is not supported")


def _cut(
    x: Operand,
    starts: Sequence[int],
    ends: Sequence[int],
    axes: Sequence[int] | None = None,
    steps: Sequence[int] | None = None,
) -> Value | Known:
    _refuse_steps(steps or ())
    ndim = len(x.shape)
    places = [axis_among(axis, ndim) for axis in (range(len(starts)) if axes is None else axes)]
    if not len(starts) == len(ends) == len(places) == len(set(places)):
        raise InvalidArgumentError("starts and ends need one entry for each of axes, which differ")
    cuts = dict(zip(places, map(slice, starts, ends), strict=True))
    keys = tuple(cuts.get(axis, slice(None)) for axis in range(ndim))
    if isinstance(x, Known):
        return Known(x.elements[keys])
    check_shape(tuple(len(range(size)[key]) for size, key in zip(x.shape, keys, strict=True)))
    return x.value[keys]


def _slice(node: Node) -> Lowering:
    dtype = node.dtype(0, None if all(s is None or s.known for s in node.inputs) else MOVABLE)
    if node.version < 10:
        settings = node.attributes["starts"], node.attributes["ends"], node.attributes.get("axes")
        return Lowering([dtype], lambda x: _cut(x, *settings))
    if (steps := node.input(4)) and steps.known:
        _refuse_steps(steps.known.elements.ravel().tolist())

    def build(x: Operand, starts: Known, ends: Known, *optional: Known | None) -> Value | Known:
        rest = (None if each is None else each.elements.ravel().tolist() for each in optional)
        return _cut(x, starts.elements.ravel().tolist(), ends.elements.ravel().tolist(), *rest)

    return Lowering([dtype], build, parameters=[1, 2, 3, 4])


OPERATORS: dict[str, Operator] = {
    "Concat": _concat,
    "Constant": _constant,
    "Identity": lambda node: Lowering([node.dtype(0)], same),
    "Slice": _slice,
}
